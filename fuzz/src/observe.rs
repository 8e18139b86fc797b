//! Compiling while keeping the IR of one stage.

use shirr::ir::interpret::Inputs;
use shirr::{Level, Module, Options, Output, Result, Target, Watcher, ir};

/// Every optimization level.
pub const LEVELS: [Level; 4] = [Level::None, Level::Speed, Level::Size, Level::Full];

/// A compiled module, and its IR on the way.
#[derive(Debug)]
pub struct Observed {
    /// What the compiler gave.
    pub output: Output,
    /// The module after the pass that was asked for, if that pass ran.
    pub ir: Option<ir::Module>,
}

struct Observer<'a> {
    after: &'a str,
    skipped: &'a [String],
    ir: Option<ir::Module>,
}

impl Watcher for Observer<'_> {
    fn skips(&self, name: &str) -> bool {
        self.skipped.iter().any(|skipped| skipped == name)
    }

    fn watches_rules(&self) -> bool {
        !self.skipped.is_empty()
    }

    fn after(&mut self, pass: &'static str, module: &ir::Module) -> Result<()> {
        if pass == self.after {
            self.ir = Some(module.clone());
        }
        Ok(())
    }
}

/// Compiles with the verifier after every pass and without the `skipped` passes and rules, and keeps the module from
/// after the last pass named `after`.
pub fn observe(module: &Module, options: &Options, after: &str, skipped: &[String]) -> Result<Observed> {
    let mut observer = Observer { after, skipped, ir: None };
    let output = module.compile_watched(&Options { check_passes: true, ..options.clone() }, &mut observer)?;
    Ok(Observed { output, ir: observer.ir })
}

/// The options with the values that a run gives to specialization constants, for a target that freezes those.
pub fn with_specs(options: &Options, inputs: &Inputs) -> Options {
    Options { defaults: inputs.specs.iter().map(|&(id, bits)| (id, bits.into())).collect(), ..options.clone() }
}

/// The IR that the reader makes of a SPIR-V module.
pub fn read_back(spirv: &[u8]) -> Result<ir::Module> {
    let options = Options { level: Level::None, ..Options::new(Target::Spirv(Default::default())) };
    let observed = observe(&Module::from_spirv(spirv)?, &options, "read", &[])?;
    observed.ir.ok_or_else(|| ir::error!(Unsupported, "the module is only passed on"))
}

/// Reads what the printer wrote, which must print the same again.
pub fn read_printed(text: &str) -> crate::Checked<ir::Module> {
    let module = ir::parse(text).map_err(|error| format!("the text does not read back: {error}\n{text}"))?;
    if ir::print(&module) == text { Ok(module) } else { Err(format!("the text changes when it is read back:\n{text}")) }
}
