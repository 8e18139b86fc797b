//! PTX from NVRTC and from shirr, run on the executor and held against lavapipe. NVRTC's proves the executor, and
//! shirr's is then judged with no help from the interpreter.
//!
//! With the feature `gpu`, the same runs go to a real device, as do those of the test files, and kernels are timed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use libtest_mimic::{Arguments, Completion, Trial};
use ptx_run::{Argument, Device, Launch};
use shirr::ir::interpret::{Inputs, Outputs, Random, Slot};
use shirr::ptx::{Kernel, ParameterKind};
use shirr::{FloatMode, Module, Options, Target};
use shirr_fuzz::file::{TestFile, test_files};
use shirr_fuzz::ptx::{Compiled, Translation, check_file, check_seeded};
use shirr_outside::{Checked, cuda_device, device, glsl, nvrtc};

/// Shaders that are GLSL after one prelude and CUDA after the other.
const TWINS: [&str; 6] = ["integers", "floats", "memory", "warps", "textures", "surfaces"];
/// The binding whose floats need only be near.
const NEAR: u32 = 3;

/// A kernel that is written in both WGSL and CUDA, and how to launch it on a problem with a side of `n`.
struct Workload {
    name: &'static str,
    buffers: usize,
    shape: fn(n: u32) -> ([u32; 3], Vec<u32>),
}

const HALF: u32 = 0.5f32.to_bits();

/// Each shape is the grid and the scalar parameters.
const WORKLOADS: [Workload; 6] = [
    Workload { name: "saxpy", buffers: 2, shape: |n| ([n * n / 256, 1, 1], vec![n * n - 3, HALF]) },
    Workload { name: "reduction", buffers: 2, shape: |n| ([n * n / 256, 1, 1], vec![n * n - 3]) },
    Workload { name: "scan", buffers: 2, shape: |n| ([n * n / 256, 1, 1], vec![n * n - 3]) },
    Workload { name: "matmul", buffers: 3, shape: |n| ([n / 16, n / 16, 1], vec![n]) },
    Workload { name: "stencil", buffers: 2, shape: |n| ([n / 16, n / 16, 1], vec![n, n, HALF]) },
    Workload { name: "nbody", buffers: 2, shape: |n| ([n / 32, 1, 1], vec![8 * n - 3, HALF]) },
];

fn main() -> std::io::Result<()> {
    let mut trials = Vec::from(TWINS.map(|name| Trial::test(format!("twins/{name}"), move || Ok(twin(name)?))));
    trials.extend(WORKLOADS.map(|load| Trial::test(format!("kernels/{}", load.name), move || Ok(load.check()?))));
    if cfg!(feature = "gpu") {
        trials.extend(
            test_files()?.into_iter().map(|(name, path)| Trial::ignorable_test(name, move || Ok(test_file(path)?))),
        );
    }
    // A timed kernel needs the device to itself.
    let arguments = Arguments { test_threads: cfg!(feature = "gpu").then_some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit()
}

fn say(error: impl ToString) -> String {
    error.to_string()
}

fn read(name: &str) -> Checked<String> {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).map_err(|why| format!("{name}: {why}"))
}

fn test_file(path: PathBuf) -> Checked<Completion> {
    let (device, file) = (cuda_device()?, TestFile::open(&path)?);
    let count = check_file(&device, &file)? + check_seeded(&device, &file)?;
    Ok(if count > 0 { Completion::Completed } else { Completion::ignored_with("it has nothing that a GPU can run") })
}

/// Compares words, or floats within a share of their size.
fn agree(found: &[u8], expected: &[u8], tolerance: Option<f32>) -> Checked {
    let words = found.as_chunks().0.iter().zip(expected.as_chunks().0);
    for (index, (&found, &expected)) in words.enumerate().filter(|(_, words)| words.0 != words.1) {
        let ([a, b], [x, y]) = ([found, expected].map(f32::from_le_bytes), [found, expected].map(u32::from_le_bytes));
        if !tolerance.is_some_and(|tolerance| (a - b).abs() <= tolerance * b.abs().max(1.0)) {
            return Err(format!("word {} of row {} is {x:#x} ({a:?}), not {y:#x} ({b:?})", index % 64, index / 64));
        }
    }
    if found.len() == expected.len() { Ok(()) } else { Err("the lengths differ".into()) }
}

fn twin(name: &str) -> Checked {
    let (device, text) = (cuda_device()?, read(&format!("twins/{name}.twin"))?);
    let spirv = glsl(&(read("twins/prelude.glsl")? + &text), "comp", &[])?;
    let options = Options { float: FloatMode::Strict, ..Options::new(Target::Ir) };
    let translation = Translation::new(&Module::from_spirv(&spirv).map_err(say)?, &options).map_err(say)?;
    let (ours, entry) = translation.kernels().next().ok_or("there is no kernel")?;
    let ours = Compiled { has_levels: false, ..ours };

    let (mut inputs, mut random) = (Inputs::seeded(ours.source, entry, 0), Random(7));
    inputs.groups = [1; 3];
    for (&slot, bytes) in &mut inputs.memory {
        match slot {
            Slot::Binding { binding: 0, .. } => bytes.fill_with(|| random.bits() as u8),
            Slot::Binding { binding: ..=NEAR, .. } => bytes.fill(0),
            // The interpreter gives a cube too few faces.
            _ => *bytes = bytes.iter().copied().cycle().take(bytes.len() * 3 / 2).collect(),
        }
    }
    let expected = device::dispatch(&spirv, "main", &inputs)?;

    let parameter = |kind| match kind {
        ParameterKind::Buffer { binding, .. }
        | ParameterKind::Texture { binding, .. }
        | ParameterKind::Surface { binding, .. } => format!("P{}", binding.binding),
        _ => String::new(),
    };
    let parameters: Vec<_> = ours.kernel.parameters.iter().map(|known| parameter(known.kind)).collect();
    let cuda = format!("#define PARAMETERS {}\n{}{text}", parameters.join(", "), read("twins/prelude.cuh")?);
    let kernel = Kernel { name: "twin".into(), ..ours.kernel.clone() };
    let check = |maker: &str, compiled: Compiled| {
        let (found, _) = compiled.run(&device, &inputs, &expected).map_err(|why| format!("{maker}: {why}"))?;
        // A GPU's filter has eight bits of weight.
        let tolerance = if name == "textures" { 1e-2 } else { 1e-3 };
        let bytes = |outputs: &Outputs, slot| outputs.memory[slot].iter().flatten().copied().collect::<Vec<u8>>();
        let is_output = |slot: &&Slot| matches!(slot, Slot::Binding { binding: 1 | NEAR | 16.., .. });
        inputs.memory.keys().filter(is_output).try_for_each(|slot| {
            let tolerance = (*slot == Slot::binding(0, NEAR)).then_some(tolerance);
            agree(&bytes(&found, slot), &bytes(&expected, slot), tolerance)
                .map_err(|why| format!("{maker}, {slot:?}: {why}"))
        })
    };
    for option in ["--fmad=false", "--use_fast_math"] {
        let text = nvrtc::compile(&cuda, &["-arch=compute_80", "-w", option])?;
        check(&format!("NVRTC {option}"), Compiled { text: &text, kernel: &kernel, ..ours })?;
    }
    check("shirr", ours)
}

impl Workload {
    fn check(&self) -> Checked {
        let (device, n) = (cuda_device()?, if cfg!(feature = "gpu") { 1024 } else { 32 });
        let module = Module::from_wgsl(&read(&format!("kernels/{}.wgsl", self.name))?).map_err(say)?;
        let ((grid, scalars), mut random) = ((self.shape)(n), Random(3));
        let floats = |_| (0..n * n).flat_map(|_| (random.below(256) as f32 / 256.0).to_le_bytes()).collect();
        let buffers: Vec<Vec<u8>> = (0..self.buffers).map(floats).collect();
        let push: Vec<u8> = scalars.iter().flat_map(|word| word.to_le_bytes()).collect();

        let slots = (0..).map(|binding| Slot::binding(0, binding));
        let memory = slots.zip(buffers.clone()).chain([(Slot::Push, push.clone())]).collect();
        let plain = Options { level: shirr::Level::None, ..Options::new(Target::Spirv(Default::default())) };
        let inputs = Inputs { memory, groups: grid, ..Inputs::default() };
        let expected = device::dispatch(module.compile(&plain).map_err(say)?.bytes(), "main", &inputs)?;
        let expected: Vec<u8> =
            expected.memory[&Slot::binding(0, self.buffers as u32 - 1)].iter().flatten().copied().collect();

        let output = module.compile(&Options::new(Target::Ptx(Default::default()))).map_err(say)?;
        let ours = &output.reflection().kernels[0];
        let time = |text: &str, kernel: &str, rest: Vec<Vec<u8>>| -> Checked<Option<Duration>> {
            let arguments =
                (0..self.buffers).map(Argument::Buffer).chain(rest.into_iter().map(Argument::Bytes)).collect();
            let (kernel, block, buffers) = (kernel.into(), ours.block_size, buffers.clone());
            let launch = Launch { kernel, grid, block, arguments, buffers, ..Launch::default() };
            let attempt = |_| {
                let mut launch = launch.clone();
                let time = device.run(text, &mut launch).map_err(say)?;
                agree(&launch.buffers[self.buffers - 1], &expected, (self.name != "scan").then_some(1e-3))
                    .map(|()| time)
            };
            let times = (0..if cfg!(feature = "gpu") { 10 } else { 1 }).map(attempt).collect::<Checked<Vec<_>>>()?;
            Ok(times.into_iter().flatten().min())
        };
        let theirs =
            nvrtc::compile(&read(&format!("kernels/{}.cu", self.name))?, &["-arch=compute_75", "--use_fast_math"])?;
        let theirs =
            time(&theirs, self.name, push.chunks(4).map(Vec::from).collect()).map_err(|why| format!("NVRTC: {why}"))?;
        let lengths = vec![u64::from(4 * n * n).to_le_bytes().to_vec(); ours.parameters.len() - self.buffers - 1];
        let ours = time(&String::from_utf8_lossy(output.bytes()), &ours.name, [vec![push], lengths].concat())?;
        if let Some((ours, theirs)) = ours.zip(theirs) {
            println!("shirr {ours:.1?}, NVRTC {theirs:.1?}");
        }
        Ok(())
    }
}
