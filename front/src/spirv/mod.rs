//! The SPIR-V reader.
//!
//! One walk over the words finds the annotations, functions and blocks (`outline`). A second reads what is declared
//! at module level (`declarations`, `types`). Then each function's graph is arranged into nested regions
//! (`structure`) and written in that order (`function`, `instructions`).

mod annotations;
mod binary;
mod debug;
mod declarations;
mod escapes;
mod forms;
mod function;
mod graph;
mod ids;
mod instructions;
mod opaque;
mod outline;
mod structure;
mod types;

use rspirv::binary::Disassemble;
use shirr_ir::{Builder, Module, Result, bail, error};

use self::annotations::Annotations;
use self::binary::Words;
use self::debug::DebugState;
use self::ids::Ids;

/// The size of the largest module that is read.
pub const MAX_MODULE_BYTES: usize = 256 << 20;
/// The largest id bound: SPIR-V's own limit. A module with more words than this may have as many ids as words.
pub const MAX_ID_BOUND: u32 = 4_194_303;
const MAX_COPIED_WORDS: usize = 1 << 20;

/// Reads a SPIR-V 1.0 to 1.6 shader module, in either byte order.
///
/// # Errors
/// If the bytes are anything else, or past a limit. [`UnknownGrammar`](shirr_ir::ErrorKind::UnknownGrammar) means that
/// the module may well be valid, but cannot be rewritten safely.
pub fn read_spirv(bytes: &[u8]) -> Result<Module> {
    read_words(&binary::words(bytes)?)
}

/// A SPIR-V module as assembly text, for people to read.
///
/// # Errors
/// If the bytes do not divide into instructions that the grammar knows.
pub fn disassemble(bytes: &[u8]) -> Result<String> {
    let module = rspirv::dr::load_words(binary::words(bytes)?).map_err(|why| error!(Invalid, "{why}"))?;
    Ok(module.disassemble() + "\n")
}

pub(crate) fn read_words(words: &[u32]) -> Result<Module> {
    let (words, mut module) = (Words(words), Module::default());
    module.header.version = words.version()?;
    module.header.capabilities.clear();
    let mut reader = Reader {
        words,
        ids: Ids::new(words)?,
        out: Builder::new(&mut module),
        annotations: Annotations::default(),
        debug: DebugState::default(),
        has_opaque_types: false,
        copied_words: 0,
    };
    let outline = reader.outline()?;
    reader.name_ids()?;
    reader.declarations(&outline)?;
    reader.functions(&outline)?;
    drop(reader);
    Ok(module)
}

/// The state of reading one module.
struct Reader<'a> {
    words: Words<'a>,
    ids: Ids,
    /// The module so far, and the body of the current function.
    out: Builder<'a>,
    annotations: Annotations<'a>,
    debug: DebugState<'a>,
    /// Whether any instruction could have an operand of a type that shirr only carries along.
    has_opaque_types: bool,
    copied_words: usize,
}

impl Reader<'_> {
    /// Counts words that the input states once for many things, so that a small input cannot fill the memory.
    fn count_copy(&mut self, words: usize) -> Result<()> {
        self.copied_words += words;
        if self.copied_words > MAX_COPIED_WORDS {
            bail!(Limit, "decoration groups and shared execution modes come to more than {MAX_COPIED_WORDS} words");
        }
        Ok(())
    }
}

/// The enumerant of the given SPIR-V type that a word stands for.
macro_rules! enumerant {
    ($kind:ident, $word:expr) => {
        shirr_ir::spirv::$kind::from_u32($word)
            .ok_or_else(|| shirr_ir::error!(UnknownGrammar, "unknown {} {}", stringify!($kind), $word))
    };
}
use enumerant;
