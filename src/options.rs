//! What to compile for, and what the compiler may change.

use shirr_rewrite::{FloatMode, Level, Settings};

use crate::{ConstantKey, ConstantValue, Stage};

/// What to compile to, with that target's own options.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target {
    /// A SPIR-V module of the input's version.
    Spirv(crate::spirv::Options),
    /// A signed DXIL container.
    #[cfg(feature = "dxil")]
    Dxil(crate::dxil::Options),
    /// PTX text with one kernel for each compute entry point.
    #[cfg(feature = "ptx")]
    Ptx(crate::ptx::Options),
    /// The optimized module in the text form that [`Module::from_text`](crate::Module::from_text) reads.
    Ir,
}

impl Target {
    /// Whether a module with several entry points needs an output for each.
    pub fn holds_one_entry_point(&self) -> bool {
        match self {
            #[cfg(feature = "dxil")]
            Self::Dxil(options) => !options.library,
            _ => false,
        }
    }

    /// Whether the output can still be specialized when a pipeline is made.
    pub(crate) fn has_constants(&self) -> bool {
        matches!(self, Self::Spirv(_) | Self::Ir)
    }
}

/// How to compile a [`Module`](crate::Module).
///
/// ```
/// use shirr::{Level, Options, Target};
///
/// let options = Options { level: Level::Size, ..Options::new(Target::Spirv(Default::default())) }
///     .with_constant("radius", 4)
///     .with_constant(7, true);
/// assert_eq!(options.constants.len(), 2);
/// ```
#[derive(Clone, Debug)]
pub struct Options {
    /// What to compile to.
    pub target: Target,
    /// How hard to optimize, and for what.
    pub level: Level,
    /// Which float rewrites are allowed.
    pub float: FloatMode,
    /// Promise that no two bindings overlap. WGSL promises this by itself.
    pub no_alias: bool,
    /// Keep only the entry point of this name.
    pub entry: Option<String>,
    /// Keep only the entry point of this stage. SPIR-V lets entry points of different stages share a name.
    pub stage: Option<Stage>,
    /// Specialization constants and WGSL overrides to replace by these values. An unknown key is an error.
    pub constants: Vec<(ConstantKey, ConstantValue)>,
    /// New default values, by `SpecId`, for constants that a pipeline may still override. An unknown id is ignored.
    pub defaults: Vec<(u32, ConstantValue)>,
    /// Replace every other specialization constant by its default. DXIL and PTX always do.
    pub freeze_constants: bool,
    /// Keep resources that no instruction uses.
    pub preserve_bindings: bool,
    /// Keep all that an entry point lists as its interface, which from SPIR-V 1.4 on includes resources.
    pub preserve_interface: bool,
    /// Drop names, sources and line information.
    pub strip_debug: bool,
    /// Drop non-semantic instructions, such as `debugPrintf`, and HLSL's reflection decorations.
    pub strip_nonsemantic: bool,
    /// Check the IR's invariants after every pass. On by default in debug builds of shirr.
    pub check_passes: bool,
    /// Gather the [`Reflection`](crate::Reflection), which is otherwise left empty. On by default.
    pub reflect: bool,
}

impl Options {
    /// The defaults for a target: [`Level::Speed`] and [`FloatMode::Relaxed`], with nothing specialized or stripped.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            level: Level::default(),
            float: FloatMode::default(),
            no_alias: false,
            entry: None,
            stage: None,
            constants: Vec::new(),
            defaults: Vec::new(),
            freeze_constants: false,
            preserve_bindings: false,
            preserve_interface: false,
            strip_debug: false,
            strip_nonsemantic: false,
            check_passes: cfg!(debug_assertions),
            reflect: true,
        }
    }

    /// Keeps only the entry point of this name.
    #[must_use]
    pub fn with_entry(self, name: impl Into<String>) -> Self {
        Self { entry: Some(name.into()), ..self }
    }

    /// Gives a specialization constant or WGSL override its value, by id or by name.
    #[must_use]
    pub fn with_constant(mut self, key: impl Into<ConstantKey>, value: impl Into<ConstantValue>) -> Self {
        self.constants.push((key.into(), value.into()));
        self
    }

    pub(crate) fn settings(&self, module: &shirr_ir::Module) -> Settings {
        let lists_resources = module.header.version >= (1, 4);
        let preserve_bindings = self.preserve_bindings || (self.preserve_interface && lists_resources);
        Settings { level: self.level, float: self.float, preserve_bindings }
    }

    /// The SPIR-V options if any equivalent module would do, or else the change that is asked for.
    pub(crate) fn without_change(&self) -> Result<&crate::spirv::Options, &'static str> {
        let Target::Spirv(target) = &self.target else { return Err("translate it") };
        let demands = [
            (self.entry.is_some() || self.stage.is_some(), "choose an entry point"),
            (!self.constants.is_empty() || !self.defaults.is_empty() || self.freeze_constants, "specialize it"),
            (self.strip_debug || self.strip_nonsemantic, "strip it"),
        ];
        demands.into_iter().find_map(|(demanded, change)| demanded.then_some(change)).map_or(Ok(target), Err)
    }
}
