//! The pipeline: read, verify, specialize, optimize, lower, emit.

use shirr_ir::{Module, Result, Watcher};
use shirr_rewrite::{CostModel, Level, passes};

use crate::describe::describe;
use crate::specialize::specialize;
use crate::supervisor::supervise;
use crate::{ConstantKey, ConstantValue, Options, Reflection, Target};

/// Reads a module and verifies it, so that every later pass may trust it.
pub(crate) fn read(reader: impl FnOnce() -> Result<Module>) -> Result<Module> {
    let module = supervise("read", false, &mut (), |_| reader())?;
    supervise("verify", false, &mut (), |_| shirr_ir::verify(&module))?;
    Ok(module)
}

/// Takes a verified module the rest of the way. `constants` are the values that its reader has not used up.
pub(crate) fn compile(
    mut module: Module,
    constants: &[(ConstantKey, ConstantValue)],
    options: &Options,
    watcher: &mut dyn Watcher,
) -> Result<Output> {
    let settings = options.settings(&module);
    watcher.after("read", &module)?;
    supervise("specialize", options.check_passes, watcher, |watcher| {
        watcher.require("specialize", &mut module, |module| specialize(module, options, constants))?;
        if options.strip_nonsemantic {
            watcher.require("strip-nonsemantic", &mut module, passes::strip_nonsemantic)?;
        }

        // Taken from the input, so that optimization never changes a kernel's parameters.
        #[cfg(feature = "ptx")]
        let kernels = match options.target {
            Target::Ptx(_) => shirr_lower::ptx::reflect(&module)?,
            _ => Vec::new(),
        };

        watcher.before("optimize");
        shirr_rewrite::optimize(&mut module, &settings, cost_model(options), watcher)?;
        watcher.after("optimize", &module)?;

        watcher.before("reflect");
        let reflection = if options.reflect { describe(&module) } else { Reflection::default() };
        let mut output = Output { bytes: Vec::new(), reflection, warnings: Vec::new() };
        if options.strip_debug {
            watcher.require("strip-debug", &mut module, passes::strip_debug)?;
        }

        watcher.before("lower");
        output.bytes = match &options.target {
            Target::Ir => shirr_ir::print(&module).into_bytes(),
            Target::Spirv(target) => {
                let program = shirr_lower::spirv::lower(module, &settings, watcher)?;
                watcher.before("emit");
                target.admit(shirr_emit::spirv::emit(&program)?)?
            }
            #[cfg(feature = "dxil")]
            Target::Dxil(target) => {
                let program = shirr_lower::dxil::lower(module, &settings, target, watcher)?;
                watcher.before("emit");
                let container = shirr_emit::dxil::emit(&program);
                output.reflection.dxil = Some(program.metadata);
                container
            }
            #[cfg(feature = "ptx")]
            Target::Ptx(target) => {
                let program = shirr_lower::ptx::lower(module, kernels, &settings, target, watcher)?;
                watcher.before("emit");
                let bytes = shirr_emit::ptx::emit(&program);
                output.reflection.kernels = program.kernels;
                bytes
            }
        };
        Ok(output)
    })
}

/// The prices for the first run of the e-graph. The scalar targets bring their own for the second.
fn cost_model(options: &Options) -> &'static dyn CostModel {
    match (&options.target, options.level) {
        (Target::Spirv(_), Level::Size) => &shirr_lower::spirv::Size,
        _ => &shirr_lower::Machine,
    }
}

/// A compiled module.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    bytes: Vec<u8>,
    reflection: Reflection,
    warnings: Vec<String>,
}

impl Output {
    pub(crate) fn unchanged(bytes: Vec<u8>, warning: String) -> Self {
        Self { bytes, reflection: Reflection::default(), warnings: vec![warning] }
    }

    /// What to give to the driver or write to a file. PTX and IR are UTF-8 text.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same bytes, without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The bytes as 32-bit words, which is how Vulkan and wgpu take SPIR-V.
    pub fn words(&self) -> Vec<u32> {
        self.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    /// Its entry points, bindings and layouts. Empty for a module that was passed on unchanged.
    pub fn reflection(&self) -> &Reflection {
        &self.reflection
    }

    /// What the caller should know although the output is right, such as that it could not be optimized.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
