//! NVIDIA's assembler takes the PTX that shirr prints, and makes about as little of it as of NVRTC's.

use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use shirr::ptx::{self, Arch};
use shirr::{ErrorKind, Level, Module, Options, Target};
use shirr_fuzz::file::{TestFile, test_files};
use shirr_outside::{Checked, nvrtc, run, run_on};

/// Each kernel of `kernels/`, with how many more machine instructions and registers than NVRTC's it may take.
const KERNELS: [(&str, usize, usize); 6] =
    [("saxpy", 6, 2), ("reduction", 12, 2), ("scan", 12, 2), ("matmul", 0, 0), ("stencil", 7, 0), ("nbody", 63, 0)];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut trials = Vec::new();
    trials.extend(test_files()?.into_iter().map(|(name, path)| {
        let is_family = name.starts_with("ptx");
        Trial::test(name, move || Ok(check_file(&path, is_family)?))
    }));
    trials.extend(Arch::ALL.map(|arch| Trial::test(format!("version/{arch}"), move || Ok(check_version(arch)?))));
    trials.extend(KERNELS.map(|kernel| Trial::test(format!("kernels/{}", kernel.0), move || Ok(compare(kernel)?))));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// `options`, for PTX on `arch`.
fn on(arch: Arch, options: &Options) -> Options {
    let given = if let Target::Ptx(given) = &options.target { given.clone() } else { Default::default() };
    Options { target: Target::Ptx(ptx::Options { arch, ..given }), ..options.clone() }
}

fn compile(module: &Module, options: &Options) -> shirr::Result<String> {
    module.compile(options).map(|output| String::from_utf8_lossy(output.bytes()).into())
}

/// The machine code of a module. A warning fails too.
fn assemble(text: &str, arch: Arch) -> Checked<Vec<u8>> {
    let args = ["--warning-as-error", "-arch", &arch.to_string(), "-o", "out"];
    run_on("ptxas", &args, "module.ptx", text.as_bytes()).map_err(|why| format!("{why}\n{text}"))
}

/// The files of PTX's own folder go to every architecture, and the others to the oldest if PTX can express them.
fn check_file(path: &Path, is_family: bool) -> Checked {
    let file = TestFile::open(path)?;
    for (index, section) in file.accepted_sections().enumerate() {
        let module = file.module().map_err(|error| error.to_string())?;
        let given = if let Target::Ptx(given) = &section.options.target { given.arch } else { Arch::default() };
        let archs = if is_family && index == 0 { &Arch::ALL[..] } else { &[given] };
        for (arch, level) in archs.iter().map(|&arch| (arch, section.options.level)).chain([(given, Level::None)]) {
            match compile(&module, &Options { level, ..on(arch, &section.options) }) {
                Ok(text) => drop(assemble(&text, arch)?),
                Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit) && !is_family => {}
                Err(error) => return Err(format!("for {arch} at {level:?}: {error}")),
            }
        }
    }
    Ok(())
}

/// The assembler takes the version that shirr states for an architecture, and not the one before.
fn check_version(arch: Arch) -> Checked {
    let module = Module::from_text("compute @main(1) {}").map_err(|error| error.to_string())?;
    let text = compile(&module, &on(arch, &Options::new(Target::Ir))).map_err(|error| error.to_string())?;
    assemble(&text, arch)?;
    let (major, minor) = arch.first_version();
    // The last of versions 6 and 8.
    let earlier = if minor > 0 { (major, minor - 1) } else { (major - 1, if major == 7 { 5 } else { 8 }) };
    match assemble(&text.replacen(&format!("{major}.{minor}"), &format!("{}.{}", earlier.0, earlier.1), 1), arch) {
        Err(why) if why.contains("does not support") => Ok(()),
        Err(why) => Err(why),
        Ok(_) => Err(format!("version {earlier:?} suffices")),
    }
}

/// The machine instructions, not counting padding, and the registers of a module's one kernel.
fn measure(text: &str, arch: Arch) -> Checked<(usize, usize)> {
    let folder = tempfile::tempdir().map_err(|why| why.to_string())?;
    let path = folder.path().join("module.cubin");
    std::fs::write(&path, assemble(text, arch)?).map_err(|why| why.to_string())?;
    let listing = String::from_utf8_lossy(&run(Command::new("nvdisasm").arg(path))?).into_owned();
    let is_instruction =
        |line: &&str| line.trim_start().starts_with("/*") && line.ends_with(';') && !line.contains("NOP");
    let registers = listing
        .split_once("EIATTR_REGCOUNT")
        .and_then(|(_, rest)| usize::from_str_radix(rest.split_once(".word\t0x")?.1.get(..8)?, 16).ok());
    Ok((listing.lines().filter(is_instruction).count(), registers.ok_or("the listing states no registers")?))
}

fn compare((name, more_instructions, more_registers): (&str, usize, usize)) -> Checked {
    let arch: Arch = "sm_90".parse().map_err(|error: shirr::Error| error.to_string())?;
    let source = |extension| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(name).with_extension(extension);
        std::fs::read_to_string(path).map_err(|why| why.to_string())
    };
    let ours =
        Module::from_wgsl(&source("wgsl")?).and_then(|module| compile(&module, &on(arch, &Options::new(Target::Ir))));
    let ours = measure(&ours.map_err(|error| error.to_string())?, arch)?;
    let theirs = measure(&nvrtc::compile(&source("cu")?, &["-arch=compute_90", "--use_fast_math"])?, arch)?;
    let figures = format!("{name}: instructions and registers {ours:?}, against NVRTC's {theirs:?}");
    println!("{figures}");
    if ours.0 <= theirs.0 + more_instructions && ours.1 <= theirs.1 + more_registers { Ok(()) } else { Err(figures) }
}
