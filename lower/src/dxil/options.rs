//! What a caller can ask of the DXIL target.

use std::fmt;
use std::str::FromStr;

use shirr_ir::{Error, Result, bail, error};

use super::BindingMap;

/// The options of the DXIL target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The shader model to write. Without one, the lowest that the shader needs.
    pub shader_model: Option<ShaderModel>,
    /// The wave sizes that compute shaders may run with.
    pub wave_size: Option<WaveSize>,
    /// Negate the Y of the position that a vertex shader writes.
    pub flip_y: bool,
    /// Where resources go, if not to the register of their binding in the space of their set.
    pub bindings: BindingMap,
    /// Write every entry point into one library container.
    pub library: bool,
}

/// A shader model from 6.0 to 6.8. It parses from `6.2` or `6_2`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShaderModel(pub(super) u8);

impl ShaderModel {
    /// The newest that shirr writes.
    pub const LATEST: Self = Self(8);

    /// Shader model `6.minor`, if shirr writes it.
    pub fn new(minor: u8) -> Option<Self> {
        (minor <= Self::LATEST.0).then_some(Self(minor))
    }

    /// The number after `6.`, which is also DXIL's after `1.`.
    pub fn minor(self) -> u8 {
        self.0
    }
}

impl fmt::Display for ShaderModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "6.{}", self.0)
    }
}

impl FromStr for ShaderModel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let minor = text.strip_prefix("6.").or(text.strip_prefix("6_")).and_then(|minor| minor.parse().ok());
        minor
            .and_then(Self::new)
            .ok_or_else(|| error!(Options, "`{text}` is no shader model from 6.0 to {}", Self::LATEST))
    }
}

/// How many lanes a wave may have. It parses from `SIZE`, `MIN,MAX` or `MIN,MAX,PREFERRED`.
///
/// One size needs shader model 6.6, and a range 6.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WaveSize {
    /// The fewest lanes.
    pub min: u32,
    /// The most lanes.
    pub max: u32,
    /// The size to use where the device has it.
    pub preferred: Option<u32>,
}

impl WaveSize {
    /// Whether more than one size is allowed.
    pub fn is_range(self) -> bool {
        self.min != self.max
    }

    pub(super) fn check(self) -> Result<Self> {
        let sizes = [self.min, self.preferred.unwrap_or(self.min), self.max];
        if let Some(size) = sizes.iter().find(|size| !size.is_power_of_two() || !(4..=128).contains(*size)) {
            bail!(Options, "a wave size is a power of two from 4 to 128, and {size} is not");
        }
        if !sizes.is_sorted() {
            bail!(Options, "wave sizes must be in order: minimum, then maximum, with the preferred one between them");
        }
        Ok(self)
    }
}

impl fmt::Display for WaveSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.min)?;
        let rest = [Some(self.max), self.preferred].into_iter().flatten().filter(|_| self.is_range());
        rest.into_iter().try_for_each(|size| write!(f, ",{size}"))
    }
}

impl FromStr for WaveSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
        match sizes.as_deref() {
            Some(&[size]) => Self { min: size, max: size, preferred: None },
            Some(&[min, max]) => Self { min, max, preferred: None },
            Some(&[min, max, preferred]) => Self { min, max, preferred: Some(preferred) },
            _ => bail!(Options, "`{text}` is no wave size: write SIZE, MIN,MAX or MIN,MAX,PREFERRED"),
        }
        .check()
    }
}
