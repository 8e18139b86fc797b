//! Many inputs in one run.

use crate::{BLUR, Folder, KERNEL, LIT, spirv};

#[test]
fn a_folder_keeps_its_structure_and_is_not_read_back() {
    let folder = Folder::new();
    folder.write("in/a.v1.wgsl", BLUR).write("in/deep/er/B.WGSL", LIT).write("in/deep/c.ir", KERNEL);
    folder.write("in/notes.txt", "not a shader").write("in/._a.wgsl", "a resource fork");
    for _ in 0..2 {
        assert!(folder.succeed("in --out-dir in/out").stderr.starts_with("compiled 3 of 3 inputs in "));
        assert_eq!(folder.list("in/out"), ["a.v1.spv", "deep/c.spv", "deep/er/B.spv"]);
    }
    assert_eq!(folder.succeed("in --from ir --out-dir only --quiet").stderr, "");
    assert_eq!(folder.list("only"), ["deep/c.spv"]);
}

#[test]
fn a_list_keeps_its_structure_however_it_was_saved() {
    let folder = Folder::new();
    folder.write("src/a/x.wgsl", BLUR).write("src/b c/x.wgsl", BLUR).write("src/y.wgsl", BLUR);
    folder.write("list", "\u{feff}# shaders\r\n-t\rir\r\n\r\nsrc/a/x.wgsl \r\nsrc/b c/x.wgsl\r\n\"./src/y.wgsl\"");
    folder.succeed("@list --out-dir out");
    assert_eq!(folder.list("out"), ["a/x.ir", "b c/x.ir", "y.ir"]);
}

#[test]
fn a_bad_input_stops_nothing_and_is_listed_last() {
    let folder = Folder::new();
    folder.write("broken.wgsl", "\nfn f() { let x = ; }");
    let ran = folder.pipe("broken.wgsl absent.spv blur.wgsl kernel.spv --out-dir out", &[]);
    assert_eq!((ran.status, folder.list("out")), (Some(1), vec!["blur.spv".into(), "kernel.spv".into()]));
    let (summary, failures) = ran.stderr.split_once('\n').unwrap();
    assert!(summary.starts_with("compiled 2 of 4 inputs in ") && summary.ends_with("2 refused:"), "{summary}");
    assert!(
        failures.starts_with("error: broken.wgsl:2:18: ") && failures.contains("\nerror: absent.spv: "),
        "{failures}"
    );
}

#[test]
fn each_target_and_dxil_entry_point_has_its_file() {
    let folder = Folder::new();
    folder.succeed("blur.wgsl -t spirv,dxil,ptx,dxil --out-dir out");
    folder.succeed("lit.wgsl -t dxil --out-dir out");
    assert_eq!(folder.list("out"), ["blur.dxil", "blur.ptx", "blur.spv", "lit.place.dxil", "lit.shade.dxil"]);
    assert!(folder.read("out/lit.shade.dxil") == folder.succeed("lit.wgsl -t dxil --entry shade").stdout);
}

#[test]
fn names_of_entry_points_stay_in_the_folder_and_apart() {
    let folder = Folder::new();
    let module = r#"
        entry GLCompute "../up" @a () [LocalSize 1 1 1]
        entry GLCompute "main" @b () [LocalSize 1 1 1]
        entry Fragment "main" @c () [OriginUpperLeft]
        fn @a() {}
        fn @b() {}
        fn @c() {}"#;
    folder.write("m.spv", spirv(module)).succeed("m.spv -t dxil --out-dir out");
    assert_eq!(folder.list("out"), ["m.%2E%2E%2Fup.dxil", "m.main-compute.dxil", "m.main-fragment.dxil"]);
    folder.refuse("m.spv --entry main", 1, "more than one entry point `main`");
}

#[test]
fn names_that_would_collide_are_refused() {
    let folder = Folder::new();
    folder.write("other/blur.wgsl", BLUR).write("kernel.WGSL", BLUR).write("lit.shade.wgsl", BLUR);
    folder.refuse("blur.wgsl other/blur.wgsl --out-dir out", 2, "would both be written to");
    folder.refuse("kernel.spv kernel.WGSL --out-dir out", 2, "would both be written to");

    let ran = folder.pipe("lit.wgsl lit.shade.wgsl -t dxil --out-dir out", &[]);
    assert!(ran.status == Some(1) && ran.stderr.contains("the output of lit.shade.wgsl"), "{ran:?}");
    assert!(folder.read("out/lit.shade.dxil") == folder.succeed("blur.wgsl -t dxil").stdout);
}

#[test]
fn threads_and_order_change_no_byte() {
    let folder = Folder::new();
    folder.succeed("blur.wgsl lit.wgsl kernel.spv -t spirv,dxil --out-dir one -j 1");
    folder.succeed("kernel.spv lit.wgsl blur.wgsl -t dxil,spirv --out-dir four -j 4");
    assert_eq!((folder.list("one").len(), folder.list("one")), (7, folder.list("four")));
    for name in folder.list("one") {
        assert!(folder.read(&format!("one/{name}")) == folder.read(&format!("four/{name}")), "{name}");
    }
}
