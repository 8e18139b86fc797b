//! Runs the PTX that shirr prints, and holds it against expected values or against the input in the interpreter.

mod files;
mod launch;

use ptx_run::{Device, ErrorKind, Executor};
use shirr::ir::Op;
use shirr::ir::interpret::{Comparison, Inputs, Reference};
use shirr::{FloatMode, Level, Module, Options, Output, Target, ir};

use crate::Checked;
use crate::generate::{Profile, Program};
use crate::properties::Property;

pub use files::{check_file, check_seeded};
pub use launch::Compiled;

/// The PTX of a compute shader gives the same results on the executor.
pub const EXECUTE: Property = Property {
    profile: Profile::Interpreter,
    options: &["-t ptx -O0 --float strict", "-t ptx -O --float strict", "-t ptx -O"],
    takes_turns: false,
    check: &|program, options, _| execute(&Executor::default(), program, options),
};

/// Holds the PTX of a generated program on a device against the program in the interpreter.
pub fn execute(device: &dyn Device, program: &Program, options: &Options) -> Checked<Comparison> {
    let options = crate::with_specs(options, &program.inputs);
    let translation =
        match Module::from_ir(program.module.clone()).and_then(|module| Translation::new(&module, &options)) {
            Err(error) if error.kind() == shirr::ErrorKind::Unsupported => {
                return Ok(Comparison::CannotRun(error.to_string()));
            }
            translation => translation.map_err(|error| error.to_string())?,
        };
    let kernel = translation.kernels().next().ok_or("there is no kernel")?;
    Ok(translation.compare(device, kernel, &program.inputs).0)
}

/// Even under `strict`, the functions of GLSL are only as exact as Vulkan asks, and a subgroup adds or multiplies in
/// any order.
fn has_open_rounding(inst: &ir::Inst) -> bool {
    match inst.op {
        Op::Reduce => ir::Reduction::unpack(inst.imm).is_some_and(|how| matches!(how.combine, Op::FAdd | Op::FMul)),
        op => (Op::Tan..=Op::Atanh).contains(&op),
    }
}

/// The PTX of a module, beside its unoptimized IR.
pub struct Translation {
    /// The input, with its specialization constants frozen.
    pub source: ir::Module,
    output: Output,
    /// Whether floats must have the same bits.
    pub is_exact: bool,
    /// Whether the inputs may be ones on which invocations race, so that a difference then proves nothing.
    pub may_race: bool,
}

impl Translation {
    /// Compiles for PTX, under `options` whatever their target.
    pub fn new(module: &Module, options: &Options) -> shirr::Result<Self> {
        let is_ptx = matches!(options.target, Target::Ptx(_));
        let target = if is_ptx { options.target.clone() } else { Target::Ptx(Default::default()) };
        let output = module.compile(&Options { target, ..options.clone() })?;
        let plain = Options { target: Target::Ir, level: Level::None, freeze_constants: true, ..options.clone() };
        let source = ir::parse(&String::from_utf8_lossy(module.compile(&plain)?.bytes()))?;
        let is_approximate = |word: &str| String::from_utf8_lossy(output.bytes()).contains(word);
        let mut insts = source.functions.values().flat_map(|function| function.body.insts());
        let rounds_freely = insts.any(has_open_rounding) || is_approximate(".approx") || is_approximate("tex.");
        Ok(Self { source, may_race: false, is_exact: options.float == FloatMode::Strict && !rounds_freely, output })
    }

    /// Each kernel with its entry point.
    pub fn kernels(&self) -> impl Iterator<Item = (Compiled<'_>, &ir::EntryPoint)> {
        let text = str::from_utf8(self.output.bytes()).unwrap_or_default();
        let has_levels = ["tex.level", "tex.grad", "mipmap"].iter().any(|word| text.contains(word));
        self.output.reflection().kernels.iter().filter_map(move |kernel| {
            let is_source =
                |entry: &&ir::EntryPoint| entry.name == kernel.entry_point && entry.stage == shirr::Stage::GLCompute;
            Some((
                Compiled { text, kernel, source: &self.source, has_levels },
                self.source.entry_points.iter().find(is_source)?,
            ))
        })
    }

    /// Compares one of [`Self::kernels`] with its entry point, and counts the bytes that the interpreter saw change.
    pub fn compare(
        &self,
        device: &dyn Device,
        (kernel, entry): (Compiled, &ir::EntryPoint),
        inputs: &Inputs,
    ) -> (Comparison, usize) {
        let mut inputs = Inputs { subgroup_size: 32, ..inputs.clone() };
        kernel.round_texels(&mut inputs);
        let reference = match Reference::new(&self.source, entry, &inputs) {
            Ok(reference) => reference,
            Err(stop) => return (Comparison::CannotRun(stop.to_string()), 0),
        };
        let comparison = match kernel.run(device, &inputs, &reference.outputs) {
            Ok((outputs, true))
                if self.may_race && reference.judge(&Ok(outputs.clone()), self.is_exact) != Comparison::Same =>
            {
                Comparison::CannotRun("its invocations race on a buffer".into())
            }
            Ok((outputs, _)) => reference.judge(&Ok(outputs), self.is_exact),
            Err(error) if error.kind == ErrorKind::Unsupported => Comparison::CannotRun(error.message),
            Err(error) => Comparison::Differs(error.message),
        };
        let after = &reference.outputs.memory;
        let bytes =
            inputs.memory.iter().flat_map(|(slot, before)| before.iter().zip(after.get(slot).into_iter().flatten()));
        (comparison, bytes.filter(|(before, after)| after.is_some_and(|after| after != **before)).count())
    }
}
