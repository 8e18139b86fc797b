//! Runs the PTX that shirr prints, and holds it against expected values or against the input in the interpreter.

mod files;
mod launch;

use ptx_run::{Device, ErrorKind};
use shirr::ir::interpret::{Comparison, Inputs, Stop, compare_with};
use shirr::{FloatMode, Level, Module, Options, Output, Target, ir};

pub use files::check_file;
pub use launch::Compiled;

/// The PTX of a module, beside its unoptimized IR.
pub struct Translation {
    /// The input, with its specialization constants frozen.
    pub source: ir::Module,
    output: Output,
    is_exact: bool,
}

impl Translation {
    /// Compiles for PTX, under `options` whatever their target.
    pub fn new(module: &Module, options: &Options) -> shirr::Result<Self> {
        let is_ptx = matches!(options.target, Target::Ptx(_));
        let target = if is_ptx { options.target.clone() } else { Target::Ptx(Default::default()) };
        let output = module.compile(&Options { target, ..options.clone() })?;
        let plain = Options { target: Target::Ir, level: Level::None, freeze_constants: true, ..options.clone() };
        let source = ir::parse(&String::from_utf8_lossy(module.compile(&plain)?.bytes()))?;
        // Even under `strict`, the functions of GLSL are only as exact as Vulkan asks.
        let is_approximate = |word: &str| String::from_utf8_lossy(output.bytes()).contains(word);
        Ok(Self { source, is_exact: options.float == FloatMode::Strict && !is_approximate(".approx") && !is_approximate("tex."), output })
    }

    /// Each kernel with its entry point.
    pub fn kernels(&self) -> impl Iterator<Item = (Compiled<'_>, &ir::EntryPoint)> {
        let text = str::from_utf8(self.output.bytes()).unwrap_or_default();
        self.output.reflection().kernels.iter().filter_map(move |kernel| {
            let is_source = |entry: &&ir::EntryPoint| entry.name == kernel.entry_point && entry.stage == shirr::Stage::GLCompute;
            Some((Compiled { text, kernel, source: &self.source }, self.source.entry_points.iter().find(is_source)?))
        })
    }

    /// Compares one of [`Self::kernels`] with its entry point, and counts the bytes that the interpreter saw change.
    pub fn compare(&self, device: &dyn Device, (kernel, entry): (Compiled, &ir::EntryPoint), inputs: &Inputs) -> (Comparison, usize) {
        let mut inputs = Inputs { subgroup_size: 32, ..inputs.clone() };
        kernel.round_texels(&mut inputs);
        let (mut failure, mut changed) = (None, 0);
        let comparison = compare_with(&self.source, entry, &inputs, self.is_exact, |expected| {
            let pairs = inputs.memory.iter().filter_map(|(slot, before)| Some(before.iter().zip(expected.memory.get(slot)?)));
            changed = pairs.flatten().filter(|(before, after)| after.is_some_and(|after| after != **before)).count();
            kernel.run(device, &inputs, expected).map_err(|error| Stop::Unsupported(failure.insert(error).to_string()))
        });
        let comparison = match failure {
            Some(error) if error.kind == ErrorKind::Unsupported => Comparison::CannotRun(error.message),
            Some(error) => Comparison::Differs(error.message),
            None => comparison,
        };
        (comparison, changed)
    }
}
