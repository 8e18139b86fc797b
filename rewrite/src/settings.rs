//! What the caller allows the optimizer to do.

/// How hard to optimize, and for what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Level {
    /// `-O0`: only what the target needs.
    None,
    /// `-O`: the cheapest machine code that a bounded search finds.
    #[default]
    Speed,
    /// `-Os`: the fewest instructions.
    Size,
    /// `-O3`: as [`Level::Speed`], with a larger search.
    Full,
}

/// Which float rewrites are allowed. `precise`, `Invariant` and float-control modes override all three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FloatMode {
    /// Keep every rounding.
    Strict,
    /// Regroup, fuse and use reciprocals as Vulkan and WGSL allow. Keep NaN tests, and never cancel terms.
    #[default]
    Relaxed,
    /// Also assume that every value is finite.
    Fast,
}

/// The target-independent options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// How hard to optimize.
    pub level: Level,
    /// Which float rewrites are allowed.
    pub float: FloatMode,
    /// Keep resources that no instruction uses.
    pub preserve_bindings: bool,
}
