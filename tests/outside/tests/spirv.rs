//! The SPIR-V that shirr writes for each data-file test: `spirv-val` accepts it, and lavapipe gives the expected values.

use std::path::Path;

use libtest_mimic::{Arguments, Completion, Trial};
use shirr::{Level, Options, Target};
use shirr_fuzz::file::{Kernel, TestFile, test_files};
use shirr_outside::{Checked, device, disassemble, glsl, validate_with};

const LEVELS: [Level; 3] = [Level::None, Level::Speed, Level::Size];

fn main() -> std::io::Result<()> {
    let mut trials = vec![Trial::test("draw", || Ok(draw()?))];
    trials.extend(
        test_files()?.into_iter().map(|(name, path)| Trial::ignorable_test(name, move || Ok(check_file(&path)?))),
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn compile(module: &shirr::Module, options: &Options, level: Level) -> Checked<Vec<u8>> {
    let options = Options { target: Target::Spirv(Default::default()), level, ..options.clone() };
    let bytes = module.compile(&options).map_err(|error| error.to_string())?.into_bytes();
    // The tests of bit fields at other widths need what Vulkan 1.4 offers as `maintenance9`.
    validate_with(&bytes, &["--allow-vulkan-32-bit-bitwise"]).map(|()| bytes)
}

/// A file whose runs the device cannot do, such as those of other stages or subgroup sizes, is reported as ignored.
fn check_file(path: &Path) -> Checked<Completion> {
    let (file, mut is_checked, mut is_left_out) = (TestFile::open(path)?, false, false);
    for section in file.accepted_sections() {
        let module = file.unoptimized(section)?;
        let (runs, is_for_spirv) = (file.runs(&module, section)?, matches!(section.options.target, Target::Spirv(_)));
        if !module.entry_points.is_empty() && (is_for_spirv || !runs.is_empty()) {
            compile(&file.module().map_err(|error| error.to_string())?, &section.options, section.options.level)?;
            is_checked = true;
        }
        let options = Options { entry: None, stage: None, constants: Vec::new(), ..section.options.clone() };
        for run in &runs {
            let fitted = run.with_subgroup_size(&module, device::subgroup_size()?);
            match fitted.as_ref().map_or(Ok(None), |run| Kernel::new(&module, run))? {
                Some(kernel) => execute(&kernel, &options)
                    .map(|()| is_checked = true)
                    .map_err(|why| format!("{:?} {why}", run.start))?,
                None => is_left_out = true,
            }
        }
    }
    Ok(match (is_left_out, is_checked) {
        (true, _) => Completion::ignored_with("nothing failed, but not every run suits the device"),
        (_, false) => Completion::ignored_with("it has neither runs nor SPIR-V"),
        _ => Completion::Completed,
    })
}

fn execute(kernel: &Kernel, options: &Options) -> Checked {
    LEVELS.into_iter().try_for_each(|level| {
        let bytes = compile(&kernel.module, options, level)?;
        let outcome = kernel.judge(device::dispatch(&device::as_written(&bytes), &kernel.entry, &kernel.inputs)?);
        outcome.map_err(|why| format!("at {level:?}: {why}\n{}", disassemble(&bytes).unwrap_or_default()))
    })
}

/// A triangle that covers the target, with a varying, a texture, a derivative and a discard.
fn draw() -> Checked {
    use shirr::ir::Scalar;
    use shirr::ir::interpret::{Inputs, Slot};

    let vertex = "#version 450
        layout(location = 0) in vec2 corner;
        layout(location = 0) out vec2 uv;
        void main() { uv = corner; gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0); }";
    let fragment = "#version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(push_constant) uniform Push { float scale; };
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() {
            color = vec4(uv, texture(picture, uv).r * scale, dFdx(uv.x));
            if (uv.x > 0.5 && uv.y > 0.5) discard;
        }";
    let floats = |numbers: &[f32]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<u8>>();
    let memory = [
        (Slot::Input(device::at(0)), floats(&[0.0, 0.0, 2.0, 0.0, 0.0, 2.0])),
        (Slot::binding(0, 0), floats(&[[1.0; 4], [2.0; 4], [3.0; 4], [4.0; 4]].concat())),
        (Slot::Push, floats(&[10.0])),
    ];
    let inputs = Inputs { memory: memory.into(), invocations: 3, image_size: 2, ..Inputs::default() };
    let expected = [[0.25, 0.25, 10.0, 0.5], [0.75, 0.25, 20.0, 0.5], [0.25, 0.75, 30.0, 0.5], [0.0; 4]].concat();
    for level in LEVELS {
        let stage = |source, stage| {
            let module = shirr::Module::from_spirv(&glsl(source, stage, &[])?).map_err(|error| error.to_string())?;
            compile(&module, &Options::new(Target::Ir), level)
        };
        let outputs = device::draw(&stage(vertex, "vert")?, &stage(fragment, "frag")?, &inputs)?;
        let lane = |index: usize| outputs.lane(Slot::Output(device::at(0)), 4 * index, Scalar::F32);
        let found: Vec<f64> = (0..expected.len()).filter_map(lane).map(|bits| Scalar::F32.decode(bits)).collect();
        if found != expected {
            return Err(format!("at {level:?}: drew {found:?}, expected {expected:?}"));
        }
    }
    Ok(())
}
