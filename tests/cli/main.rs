//! The `shirr` program, as its users run it.

mod batches;
mod files;
mod reports;
mod spirv_opt;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use shirr::{Level, Module, Options, Target};

const BLUR: &str = include_str!("../../examples/shaders/blur.wgsl");
const LIT: &str = include_str!("../../examples/shaders/lit.wgsl");

/// A kernel with a resource and a constant that it uses, and one of each that it does not.
const KERNEL: &str = "
    version 1.4
    spec @scale: u32 = 3 [SpecId 0]
    spec @spare: f32 = 0.5 [SpecId 7]
    buffer @data: [u32]
    buffer @idle: [u32]
    compute @main(8) {
      %a = load @data[0, 0]
      %b = imul %a, @scale
      %c = udiv %a, 8
      %d = iadd %b, %c
      store @data[0, 1], %d
      %unused = load @idle[0, 0]
      %also_unused = fneg @spare
    }";

/// Text IR as SPIR-V, with nothing optimized.
fn spirv(text: &str) -> Vec<u8> {
    let options = Options { level: Level::None, ..Options::new(Target::Spirv(Default::default())) };
    Module::from_text(text).unwrap().compile(&options).unwrap().into_bytes()
}

/// A scratch folder to run in. It starts with `kernel.spv`, `blur.wgsl` and `lit.wgsl`.
struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("kernel.spv", spirv(KERNEL)).write("blur.wgsl", BLUR).write("lit.wgsl", LIT);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The files in and below a folder, sorted and with `/` between names.
    fn list(&self, name: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(name)).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files
            .map(|file| file.path().strip_prefix(self.path(name)).unwrap().to_string_lossy().replace('\\', "/"))
            .collect()
    }

    /// Arguments are divided at spaces; `~` is a space within one.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shirr"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace().map(|word| word.replace('~', " ")));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn pipe(&self, arguments: &str, stdin: &[u8]) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        // The program may end without reading.
        _ = child.stdin.take().unwrap().write_all(stdin);
        let output = child.wait_with_output().unwrap();
        Ran { status: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    #[track_caller]
    fn succeed(&self, arguments: &str) -> Ran {
        let ran = self.pipe(arguments, &[]);
        assert_eq!(ran.status, Some(0), "shirr {arguments}: {}", ran.stderr);
        ran
    }

    /// What a successful run prints.
    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        String::from_utf8(self.succeed(arguments).stdout).unwrap()
    }

    /// Checks the status and message of a run that fails, and that it leaves every file as it was.
    #[track_caller]
    fn refuse(&self, arguments: &str, status: i32, message: &str) {
        let contents = || self.list("").into_iter().map(|name| (self.read(&name), name)).collect::<Vec<_>>();
        let (before, ran) = (contents(), self.pipe(arguments, &[]));
        assert!(ran.status == Some(status) && ran.stderr.contains(message), "shirr {arguments}: {ran:?}");
        assert!(contents() == before && ran.stdout.is_empty(), "shirr {arguments} wrote something");
    }
}

#[test]
fn the_target_follows_the_name_of_the_output() {
    let folder = Folder::new();
    let starts = [("a.spv", "\x03\x02\x23\x07"), ("a.bin", "\x03\x02\x23\x07"), ("a.DXIL", "DXBC"), ("a.cso", "DXBC")];
    for (name, start) in starts {
        folder.succeed(&format!("blur.wgsl -o {name}"));
        assert!(folder.read(name).starts_with(start.as_bytes()), "{name}");
    }
    for (name, word) in [("a.ptx", ".entry blur"), ("a.spvasm", "OpEntryPoint"), ("a.ir", "entry GLCompute")] {
        folder.succeed(&format!("blur.wgsl -o {name}"));
        assert!(String::from_utf8(folder.read(name)).unwrap().contains(word), "{name}");
    }
}

#[test]
fn options_reach_the_compiler() {
    let folder = Folder::new();
    for (plain, option) in [
        ("kernel.spv", "-O0"),
        ("kernel.spv", "-O 0"),
        ("kernel.spv", "--spec 0=0x10"),
        ("kernel.spv", "--spec scale=5"),
        ("kernel.spv -t ir", "--no-alias"),
        ("blur.wgsl", "--spec sigma=0.5"),
        ("lit.wgsl", "--float strict"),
        ("lit.wgsl", "--entry shade"),
        ("lit.wgsl", "--stage vertex"),
        ("lit.wgsl -t dxil --entry place", "--flip-y"),
        ("blur.wgsl -t dxil", "--shader-model 6.5"),
        ("blur.wgsl -t dxil --shader-model 6.6", "--wave-size 32"),
        ("blur.wgsl -t dxil --shader-model 6.6", "--library"),
        ("blur.wgsl -t ptx", "--arch sm_90"),
    ] {
        assert!(folder.succeed(plain).stdout != folder.succeed(&format!("{plain} {option}")).stdout, "{option}");
    }
}

#[test]
fn short_options_mean_the_same_beside_long_ones() {
    let folder = Folder::new();
    for arguments in ["blur.wgsl", "-O3 -Os blur.wgsl -qj1 -t ptx -o a -o -", "-h"] {
        assert!(folder.succeed(arguments).stdout == folder.succeed(&format!("{arguments} --quiet")).stdout);
    }
}

#[test]
fn bad_usage_is_refused_before_any_work() {
    let folder = Folder::new();
    folder.write("empty/readme.txt", "");
    for (arguments, message) in [
        ("", "no input"),
        ("blur.wgsl --frobnicate", "--frobnicate"),
        ("blur.wgsl -O4", "'4'"),
        ("blur.wgsl -j 0", "--jobs"),
        ("blur.wgsl --spec sigma", "ID=VALUE"),
        ("blur.wgsl --spec sigma=1,5", "`1,5` is not"),
        ("blur.wgsl -t dxil --shader-model 5.1", "5.1"),
        ("blur.wgsl -t dxil --binding-map none.txt", "none.txt"),
        ("blur.wgsl lit.wgsl -o out.spv", "--out-dir"),
        ("blur.wgsl -t spirv,ptx", "--out-dir"),
        ("blur.wgsl -o out.spv --out-dir out", "cannot be used with"),
        ("- --out-dir out", "standard input"),
        ("empty --out-dir out", "holds no"),
        ("@none.txt", "none.txt"),
        ("blur.wgsl -o a.spv --reflect a.spv", "both"),
    ] {
        folder.refuse(arguments, 2, message);
    }
}

#[test]
fn options_that_do_not_fit_the_module_list_what_would() {
    let folder = Folder::new();
    for (arguments, message) in [
        ("lit.wgsl --entry main", "no entry point `main`; the module has `place` (Vertex), `shade` (Fragment)"),
        ("lit.wgsl --stage compute", "no GLCompute entry point"),
        ("lit.wgsl -t dxil", "`place`"),
        ("kernel.spv --spec 5=1", "constant `5`; the module has 0 (`scale`), 7 (`spare`)"),
        ("kernel.spv --spec 0=-1", "-1 does not fit constant `0`, which is u32"),
        ("blur.wgsl --spec radius=1", "`sigma`"),
        ("blur.wgsl --spec sigma=1e40", "does not fit"),
    ] {
        folder.refuse(&format!("{arguments} -o out"), 1, message);
    }
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(Folder::new().text(&format!("--completions {shell}")).contains("out-dir"), "{shell}");
    }
}
