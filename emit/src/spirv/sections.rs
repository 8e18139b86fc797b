//! The sections of a module, which are filled side by side and joined at the end.

use shirr_ir::{Result, bail, spirv};
use smallvec::SmallVec;

/// The operands of one instruction.
pub type Words = SmallVec<u32, 12>;

/// The parts of a module, in the order that SPIR-V asks for.
#[derive(Clone, Copy)]
pub enum Section {
    Requirements,
    Imports,
    Entries,
    Modes,
    Strings,
    Sources,
    Names,
    Processes,
    Decorations,
    Declarations,
    Functions,
}

const COUNT: usize = Section::Functions as usize + 1;
/// What a declaration may add to before it finds that it has to wait for another.
const UNDONE: [Section; 3] = [Section::Names, Section::Decorations, Section::Declarations];

pub struct Sections {
    words: [Vec<u32>; COUNT],
    too_long: Option<spirv::Op>,
}

impl Sections {
    pub fn new(function_words: usize) -> Self {
        let mut words = [const { Vec::new() }; COUNT];
        words[Section::Functions as usize].reserve(function_words);
        Self { words, too_long: None }
    }

    /// Appends an instruction.
    #[inline]
    pub fn put(&mut self, section: Section, opcode: spirv::Op, operands: &[u32]) {
        if operands.len() >= usize::from(u16::MAX) {
            self.too_long = Some(opcode);
        }
        let words = &mut self.words[section as usize];
        words.push((operands.len() as u32 + 1) << 16 | opcode as u32);
        words.extend_from_slice(operands);
    }

    /// A point that [`Self::undo`] can return to.
    pub fn mark(&self) -> [usize; 3] {
        UNDONE.map(|section| self.words[section as usize].len())
    }

    pub fn undo(&mut self, mark: [usize; 3]) {
        for (section, length) in UNDONE.into_iter().zip(mark) {
            self.words[section as usize].truncate(length);
        }
    }

    pub fn finish(&self, header: [u32; 5]) -> Result<Vec<u8>> {
        if let Some(opcode) = self.too_long {
            bail!(Limit, "an Op{opcode:?} would be longer than the 65,535 words that SPIR-V allows");
        }
        let parts = || [&header[..]].into_iter().chain(self.words.iter().map(Vec::as_slice));
        let mut words: Vec<[u8; 4]> = Vec::with_capacity(parts().map(<[u32]>::len).sum());
        parts().for_each(|part| words.extend(part.iter().map(|word| word.to_le_bytes())));
        Ok(words.into_flattened())
    }
}

/// `before`, and then a literal string. SPIR-V's strings end at their first zero byte.
pub fn string(before: &[u32], text: &str) -> Words {
    let bytes = text.split('\0').next().unwrap_or(text).as_bytes();
    let (whole, rest) = bytes.as_chunks();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    let mut words = Words::from(before);
    words.extend(whole.iter().chain([&last]).map(|&chunk| u32::from_le_bytes(chunk)));
    words
}

/// The one or two words of a literal number.
pub fn number(scalar: shirr_ir::Scalar, bits: u64) -> impl Iterator<Item = u32> {
    let bits = if scalar.is_signed() { scalar.sign_extend(bits) as u64 } else { bits };
    [bits as u32, (bits >> 32) as u32].into_iter().take(scalar.bits().div_ceil(32) as usize)
}
