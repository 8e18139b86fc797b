//! Files as people save them, ordinary mistakes, and outputs that cannot be written.

use crate::{BLUR, Folder, KERNEL, spirv};

#[test]
fn other_ways_to_save_an_input_give_the_same_output() {
    let folder = Folder::new();
    let big_endian: Vec<u8> = spirv(KERNEL).chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    for (clean, name, contents) in [
        ("blur.wgsl", "bom.wgsl", format!("\u{feff}{BLUR}").into_bytes()),
        ("blur.wgsl", "crlf.wgsl", BLUR.replace('\n', "\r\n").into()),
        ("blur.wgsl", "größe 模糊.WGSL", BLUR.into()),
        ("kernel.spv", "big.spv", big_endian),
        ("kernel.spv", "KERNEL2.SPV", spirv(KERNEL)),
        ("kernel.spv", "kernel.comp.bin", spirv(KERNEL)),
    ] {
        folder.write(name, &contents);
        let expected = folder.succeed(clean).stdout;
        assert!(folder.succeed(&name.replace(' ', "~")).stdout == expected, "{name}");
        assert!(folder.pipe("-", &contents).stdout == expected, "{name} on standard input");
    }
    assert!(folder.pipe("- --from ir -O0", KERNEL.as_bytes()).stdout == spirv(KERNEL));
}

#[test]
fn a_wrong_kind_of_file_is_named_and_the_old_output_stays() {
    let folder = Folder::new();
    folder.write("out.spv", "an earlier output");
    let utf16: Vec<u8> = format!("\u{feff}{BLUR}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, contents, message) in [
        ("empty.spv", vec![], "empty"),
        ("empty.wgsl", vec![], "no entry point"),
        ("empty.ir", vec![], "no entry point"),
        ("short.spv", spirv(KERNEL)[..101].into(), "short.spv: "),
        ("utf16.wgsl", utf16, "UTF-16"),
        ("latin1.wgsl", b"\n\n// gr\xf6\xdfe".into(), "line 3: not UTF-8"),
        ("a.frag", b"#version 450\nvoid main() {}".into(), "GLSL"),
        ("a.hlsl", b"[numthreads(1, 1, 1)] void main() {}".into(), "HLSL"),
        ("a.spvasm", folder.succeed("kernel.spv -t spvasm").stdout, "spirv-as"),
        ("a.dxil", folder.succeed("kernel.spv -t dxil").stdout, "DXIL"),
        ("a.txt", BLUR.into(), "WGSL"),
    ] {
        folder.write(name, contents).refuse(&format!("{name} -o out.spv"), 1, message);
    }
}

#[test]
fn a_module_from_the_future_is_passed_on_unless_it_must_change() {
    let folder = Folder::new();
    let mut future = spirv(KERNEL);
    let unknown_opcode = (1u32 << 16 | 0x7ffe).to_le_bytes();
    future.splice(future.len() - 8..future.len() - 8, unknown_opcode);
    let ran = folder.write("future.spv", &future).succeed("future.spv");
    assert!(
        ran.stdout == future && ran.stderr.starts_with("warning: future.spv: ") && ran.stderr.contains("32766"),
        "{ran:?}"
    );
    for option in ["--spec 0=1", "--strip-debug", "--entry main", "-t dxil"] {
        folder.refuse(&format!("future.spv {option}"), 1, "so shirr cannot");
    }
}

#[test]
fn only_an_output_in_the_same_language_may_replace_its_input() {
    let folder = Folder::new();
    for arguments in [
        "blur.wgsl -o ./blur.wgsl",
        "kernel.spv -t ptx -o kernel.spv",
        "kernel.spv --out-dir .",
        "blur.wgsl --reflect blur.wgsl",
    ] {
        folder.refuse(arguments, 2, "would replace the input");
    }
    let optimized = folder.succeed("kernel.spv").stdout;
    folder.succeed("kernel.spv -o kernel.spv");
    assert!(folder.read("kernel.spv") == optimized);
}

#[test]
fn an_output_that_cannot_be_written_is_an_error() {
    let folder = Folder::new();
    folder.write("taken/file", "");
    for arguments in ["-o absent/a.spv", "-o taken", "--out-dir taken/file"] {
        folder.refuse(&format!("blur.wgsl {arguments}"), 1, "cannot write");
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = folder.command("blur.wgsl").stdout(writer).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to standard output"));
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Command;

    use crate::Folder;

    #[test]
    fn an_output_keeps_its_link_and_mode() {
        let folder = Folder::new();
        folder.write("real.spv", "old");
        fs::set_permissions(folder.path("real.spv"), Permissions::from_mode(0o640)).unwrap();
        symlink("real.spv", folder.path("link.spv")).unwrap();
        folder.succeed("blur.wgsl -o link.spv");
        folder.succeed("blur.wgsl -o new.spv");
        let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
        assert!(folder.path("link.spv").is_symlink() && folder.read("real.spv") == folder.read("new.spv"));
        assert_eq!((mode("real.spv"), mode("new.spv")), (0o640, mode("blur.wgsl")));
    }

    /// A limit on the size of files stands in for a full disk.
    #[test]
    fn a_write_that_fails_halfway_leaves_the_old_output() {
        let folder = Folder::new();
        folder.write("out.spv", "old");
        let script = format!("trap '' XFSZ; ulimit -f 1; '{}' blur.wgsl -o out.spv", env!("CARGO_BIN_EXE_shirr"));
        let output = Command::new("sh").current_dir(folder.path("")).args(["-c", &script]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write out.spv"), "{output:?}");
        assert_eq!((output.status.code(), folder.read("out.spv"), folder.list("").len()), (Some(1), b"old".into(), 4));
    }
}
