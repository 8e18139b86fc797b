//! The GPU architectures, and the version of PTX that each needs.

use std::fmt;
use std::str::FromStr;

use shirr_ir::{Error, error};

/// A GPU architecture, such as `sm_90`. A driver also loads its PTX on every later one.
///
/// ```
/// let arch: shirr_lower::ptx::Arch = "sm_90".parse()?;
/// assert_eq!(arch.first_version(), (7, 8));
/// # Ok::<(), shirr_ir::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    number: u8,
    version: (u8, u8),
}

impl Arch {
    /// Every architecture, oldest first.
    pub const ALL: [Self; 12] = [
        Self { number: 75, version: (6, 3) },
        Self { number: 80, version: (7, 0) },
        Self { number: 86, version: (7, 1) },
        Self { number: 87, version: (7, 4) },
        Self { number: 88, version: (9, 0) },
        Self { number: 89, version: (7, 8) },
        Self { number: 90, version: (7, 8) },
        Self { number: 100, version: (8, 6) },
        Self { number: 103, version: (8, 8) },
        Self { number: 110, version: (9, 0) },
        Self { number: 120, version: (8, 7) },
        Self { number: 121, version: (8, 8) },
    ];

    /// The first version of PTX that knows the architecture, major and minor.
    pub fn first_version(self) -> (u8, u8) {
        self.version
    }

    /// Whether it has `redux`, `min.f16` and the packed conversions of sm_80.
    pub(super) fn is_ampere_or_later(self) -> bool {
        self.number >= 80
    }
}

impl Default for Arch {
    fn default() -> Self {
        Self::ALL[0]
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.number)
    }
}

impl FromStr for Arch {
    type Err = Error;

    /// Reads `sm_90`, in either letter case.
    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|arch| arch.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let known = Self::ALL.map(|arch| arch.to_string()).join(", ");
            error!(Options, "unknown architecture `{text}`; the known ones are {known}")
        })
    }
}
