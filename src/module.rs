//! A shader that has been read, and the ways in.

use shirr_ir::{self as ir, Error, ErrorKind, Result, Watcher, bail};

use crate::pipeline::{self, Output};
use crate::{Options, Stage};

/// A shader module that has been read and checked. Compiling leaves it as it is, and threads may share it.
#[derive(Clone, Debug)]
pub struct Module(Contents);

#[derive(Clone, Debug)]
enum Contents {
    Ir(Box<ir::Module>),
    /// Each set of overrides makes a module of its own.
    #[cfg(feature = "wgsl")]
    Wgsl(std::sync::Arc<shirr_front::wgsl::Source>),
    /// SPIR-V that is newer than the grammar, whose ids cannot be told from its numbers.
    Unknown(Vec<u8>, Error),
}

impl Module {
    /// Reads a SPIR-V module of either byte order.
    ///
    /// A module with instructions that are newer than shirr is accepted, but can only be passed on unchanged.
    pub fn from_spirv(bytes: &[u8]) -> Result<Self> {
        match pipeline::read(|| shirr_front::read_spirv(bytes)) {
            Err(error) if error.kind() == ErrorKind::UnknownGrammar => Ok(Self(Contents::Unknown(bytes.into(), error))),
            read => read.map(Self::verified),
        }
    }

    /// Parses and validates WGSL. Its overrides take their values from [`Options::constants`], or else their defaults.
    #[cfg(feature = "wgsl")]
    pub fn from_wgsl(text: &str) -> Result<Self> {
        let source = crate::supervisor::supervise("read", false, &mut (), |_| shirr_front::wgsl::Source::parse(text))?;
        Ok(Self(Contents::Wgsl(source.into())))
    }

    /// Reads the text form of the IR, as [`Target::Ir`](crate::Target::Ir) writes it.
    pub fn from_text(text: &str) -> Result<Self> {
        pipeline::read(|| ir::parse(text)).and_then(Self::admitted)
    }

    /// Checks a module that was made with an [`ir::Builder`], and declares the capabilities that its ops need.
    pub fn from_ir(module: ir::Module) -> Result<Self> {
        pipeline::read(|| Ok(module)).and_then(Self::admitted)
    }

    /// Takes in IR that no reader made. The verifier allows what lowering writes, but only that lowering knows its meaning.
    fn admitted(mut module: ir::Module) -> Result<Self> {
        let mut ops = module.functions.values().flat_map(|function| function.body.insts()).map(|inst| inst.op.info());
        if let Some(op) =
            ops.find(|op| op.spelling == ir::Spelling::Machine && matches!(op.meaning, ir::Meaning::Elsewhere))
        {
            bail!(Invalid, "`{}` is only for lowered code, which cannot be compiled again", op.name);
        }
        shirr_lower::spirv::declare_capabilities(&mut module);
        Ok(Self::verified(module))
    }

    fn verified(module: ir::Module) -> Self {
        Self(Contents::Ir(Box::new(module)))
    }

    /// The name and stage of each entry point.
    pub fn entry_points(&self) -> Vec<(&str, Stage)> {
        match &self.0 {
            Contents::Ir(module) => module.entry_points.iter().map(|entry| (&entry.name[..], entry.stage)).collect(),
            #[cfg(feature = "wgsl")]
            Contents::Wgsl(source) => source.entry_points(),
            Contents::Unknown(..) => Vec::new(),
        }
    }

    /// Compiles the module. The same options give the same bytes, on any thread and platform.
    pub fn compile(&self, options: &Options) -> Result<Output> {
        self.compile_watched(options, &mut ())
    }

    /// As [`Self::compile`], with a watcher that may look at the module after each pass, and skip passes and rules.
    pub fn compile_watched(&self, options: &Options, watcher: &mut dyn Watcher) -> Result<Output> {
        self.clone().into_output(options, watcher)
    }

    /// As [`Self::compile_watched`], but saves a copy of a module that is compiled only once.
    pub fn into_output(self, options: &Options, watcher: &mut dyn Watcher) -> Result<Output> {
        match self.0 {
            Contents::Ir(module) => pipeline::compile(*module, &options.constants, options, watcher),
            #[cfg(feature = "wgsl")]
            Contents::Wgsl(source) => {
                let module = pipeline::read(|| crate::specialize::with_overrides(&source, options))?;
                pipeline::compile(module, &[], options, watcher)
            }
            Contents::Unknown(bytes, why) => match options.without_change() {
                Ok(target) => {
                    Ok(Output::unchanged(target.admit(bytes)?, format!("{why}; the module is left as it is")))
                }
                Err(change) => bail!(UnknownGrammar, "{why}, so shirr cannot {change}"),
            },
        }
    }
}
