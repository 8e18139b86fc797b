//! The options of the SPIR-V target.

use shirr_ir::{Result, bail};

/// What the consumer of the SPIR-V takes. A module that does not fit is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The newest version, major and minor. The output has the input's version, which for WGSL is 1.3 or later.
    pub max_version: Option<(u8, u8)>,
    /// The largest id bound. The default is [`UNIVERSAL_ID_BOUND`].
    pub max_id_bound: u32,
}

/// The id bound that every consumer of SPIR-V must take.
pub const UNIVERSAL_ID_BOUND: u32 = 0x3f_ffff;

impl Default for Options {
    fn default() -> Self {
        Self { max_version: None, max_id_bound: UNIVERSAL_ID_BOUND }
    }
}

impl Options {
    /// Returns a module of either byte order if its header fits.
    pub(crate) fn admit(&self, module: Vec<u8>) -> Result<Vec<u8>> {
        if let &[magic, version, _, bound, ..] = module.as_chunks().0 {
            let word = if magic[0] == 0x07 { u32::from_be_bytes } else { u32::from_le_bytes };
            let ([_, major, minor, _], bound) = (word(version).to_be_bytes(), word(bound));
            if let Some((a, b)) = self.max_version.filter(|&newest| (major, minor) > newest) {
                bail!(
                    Options,
                    "the module is SPIR-V {major}.{minor}, but the target environment takes at most {a}.{b}"
                );
            }
            if bound > self.max_id_bound {
                bail!(Limit, "the output needs {bound} ids, but the largest id bound is {}", self.max_id_bound);
            }
        }
        Ok(module)
    }
}
