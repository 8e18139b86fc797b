//! Bytes as words and words as instructions; and what a file is, if it is not SPIR-V.

use std::ffi::CStr;

use shirr_ir::spirv::{MAGIC_NUMBER, Op as Opcode};
use shirr_ir::{Error, Place, Result, bail, error, grammar};
use smallvec::SmallVec;

use super::MAX_MODULE_BYTES;

/// Where the first instruction is.
pub const HEADER_WORDS: usize = 5;

/// The words of a module, in this machine's byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    if bytes.len() > MAX_MODULE_BYTES {
        bail!(Limit, "the module has {} bytes, and the limit is {MAX_MODULE_BYTES}", bytes.len());
    }
    let (chunks, rest) = bytes.as_chunks::<4>();
    let words: Vec<u32> = match chunks.first() {
        Some(&first) if first == MAGIC_NUMBER.to_le_bytes() => {
            chunks.iter().map(|&it| u32::from_le_bytes(it)).collect()
        }
        Some(&first) if first == MAGIC_NUMBER.to_be_bytes() => {
            chunks.iter().map(|&it| u32::from_be_bytes(it)).collect()
        }
        _ => bail!(Invalid, "{}", identify(bytes)),
    };
    if !rest.is_empty() || words.len() < HEADER_WORDS {
        let error = error!(Invalid, "the module is cut short: {} bytes are not a header and whole words", bytes.len());
        return Err(error.at(Place::Word(words.len())));
    }
    Ok(words)
}

/// What something without SPIR-V's magic number seems to be, and what to do about it.
fn identify(bytes: &[u8]) -> &'static str {
    match bytes {
        [] => "the input is empty",
        [b'D', b'X', b'B', b'C', ..] | [b'B', b'C', 0xc0, 0xde, ..] => {
            "this is DXIL, DXBC or LLVM bitcode, not SPIR-V: compile its source with `dxc -spirv`"
        }
        _ if MAGIC_NUMBER.to_le_bytes().starts_with(bytes) => "the module is cut short inside its magic number",
        _ => crate::languages::identify(&String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 16)]))
            .map_or("this is not SPIR-V: it does not start with the magic number 0x07230203", |it| it.advice),
    }
}

/// A whole module, header included.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a [u32]);

impl<'a> Words<'a> {
    pub fn version(self) -> Result<(u8, u8)> {
        match self.0[1].to_be_bytes() {
            [0, 1, minor @ 0..=6, 0] => Ok((1, minor)),
            [0, 1, minor, 0] => Err(error!(UnknownGrammar, "SPIR-V 1.{minor} is newer than 1.6")),
            _ => Err(error!(Invalid, "{:#x} is no SPIR-V version", self.0[1])),
        }
        .map_err(|error| error.at(Place::Word(1)))
    }

    /// The instruction at an offset, if it lies within the module.
    #[inline]
    pub fn checked(self, at: usize) -> Result<Instruction<'a>> {
        let (opcode, count) = (self.0[at] & 0xffff, self.0[at] as usize >> 16);
        match self.0.get(at + 1..at + count) {
            Some(operands) => Ok(Instruction { at, opcode, operands }),
            None => Err(bad_length(at, count)),
        }
    }

    /// The instruction at an offset that the outline found.
    #[inline]
    pub fn at(self, at: u32) -> Instruction<'a> {
        let (at, first) = (at as usize, self.0[at as usize]);
        Instruction { at, opcode: first & 0xffff, operands: &self.0[at + 1..at + (first >> 16) as usize] }
    }
}

#[cold]
fn bad_length(at: usize, count: usize) -> Error {
    let message =
        if count == 0 { "an instruction has no words" } else { "the module is cut short inside an instruction" };
    error!(Invalid, "{message}").at(Place::Word(at))
}

/// One instruction.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// Its offset in the module.
    pub at: usize,
    pub opcode: u32,
    /// Every word but the first.
    pub operands: &'a [u32],
}

impl Instruction<'_> {
    /// The offset of the next instruction.
    #[inline]
    pub fn end(self) -> usize {
        self.at + 1 + self.operands.len()
    }

    #[inline]
    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode == opcode as u32
    }

    #[inline]
    pub fn known_opcode(self) -> Result<Opcode> {
        super::forms::opcode(self.opcode).ok_or_else(|| error!(UnknownGrammar, "unknown opcode {}", self.opcode))
    }

    /// Says that an error is in this instruction.
    #[cold]
    pub fn blame(self, error: Error) -> Error {
        match grammar::instruction(self.opcode) {
            Some(row) if error.place().is_none() => {
                Error::new(error.kind(), format!("Op{}: {}", row.opname, error.message()))
            }
            _ => error,
        }
        .at(Place::Word(self.at))
    }
}

/// The first `N` operands, and the rest.
#[inline]
pub fn split<const N: usize>(operands: &[u32]) -> Result<([u32; N], &[u32])> {
    operands.split_first_chunk().map(|(first, rest)| (*first, rest)).ok_or_else(|| miscounted("few"))
}

/// Exactly `N` operands.
#[inline]
pub fn exactly<const N: usize>(operands: &[u32]) -> Result<[u32; N]> {
    operands.try_into().map_err(|_| miscounted(if operands.len() < N { "few" } else { "many" }))
}

#[cold]
fn miscounted(how: &str) -> Error {
    error!(Invalid, "too {how} operands")
}

/// The string that the operands start with, and the rest.
pub fn string(operands: &[u32]) -> Result<(Box<str>, &[u32])> {
    // The last word of a string is padded with zeros, so its top byte is one.
    let last =
        operands.iter().position(|word| word >> 24 == 0).ok_or_else(|| error!(Invalid, "a string has no end"))?;
    let (words, rest) = operands.split_at(last + 1);
    let mut bytes: SmallVec<[u8; 4], 16> = smallvec::from_elem([0; 4], words.len());
    bytes.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    let bytes = CStr::from_bytes_until_nul(bytes.as_flattened()).unwrap_or_default().to_bytes();
    Ok((str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), Box::from), rest))
}

/// The number that one or two words hold.
pub fn number(words: &[u32]) -> u64 {
    words.iter().rev().fold(0, |high, &word| high << 32 | u64::from(word))
}
