//! The state spaces. Each variable or buffer is a segment far from the others, so that no stray access goes unseen.

use super::JUNK;
use super::syntax::Variable;
use crate::{Result, fail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Space { Global, Shared, Const, Local, Param }

impl Space {
    const ALL: [Self; 5] = [Self::Global, Self::Shared, Self::Const, Self::Local, Self::Param];

    pub fn named(word: &str) -> Option<Self> {
        ["global", "shared", "const", "local", "param"].iter().position(|&name| name == word).map(|at| Self::ALL[at])
    }

    /// Where the space starts among generic addresses.
    pub fn window(self) -> u64 {
        (self as u64) << 56
    }

    fn segment_bits(self) -> u32 {
        if self == Self::Global { 36 } else { 20 }
    }

    /// The address of a segment, which is no better aligned than was asked.
    pub fn address(self, segment: usize, alignment: usize) -> u64 {
        ((segment as u64 + 1) << self.segment_bits()) + alignment as u64
    }

    /// The space, segment and offset of an address. An offset counts from the segment's alignment.
    pub fn locate(stated: Option<Self>, address: u64) -> (Self, usize, usize) {
        let space = stated.or(Self::ALL.get((address >> 56) as usize).copied()).unwrap_or(Self::Global);
        // The other spaces have 32-bit addresses.
        let address = if space == Self::Global { address } else { address & 0xffff_ffff };
        let bits = space.segment_bits();
        (space, ((address >> bits) as usize).wrapping_sub(1), (address & ((1 << bits) - 1)) as usize)
    }
}

const WRITTEN: u8 = 1;
const READ_AS_CONSTANT: u8 = 2;

#[derive(Clone, Debug)]
pub struct Segment {
    pub space: Space,
    pub alignment: usize,
    pub bytes: Vec<u8>,
    /// For each byte of global memory, what has been done to it.
    history: Vec<u8>,
}

impl Segment {
    pub fn new(space: Space, alignment: usize, bytes: Vec<u8>) -> Self {
        Self { space, alignment, history: vec![0; if space == Space::Global { bytes.len() } else { 0 }], bytes }
    }

    pub fn of(variable: &Variable) -> Self {
        let mut bytes = variable.contents.clone();
        bytes
            .resize(variable.size, if matches!(variable.space, Space::Global | Space::Const) { 0 } else { JUNK as u8 });
        Self::new(variable.space, variable.alignment, bytes)
    }

    pub fn holds(&self, offset: usize, size: usize) -> bool {
        offset >= self.alignment && offset - self.alignment + size <= self.bytes.len()
    }

    /// The bytes of one access that it holds, which must be aligned, and in keeping with any read-only access.
    pub fn access(&mut self, offset: usize, size: usize, writes: bool, is_read_only: bool) -> Result<&mut [u8]> {
        let (space, start) = (self.space, offset - self.alignment);
        if !offset.is_multiple_of(size) {
            fail!(Fault, "a misaligned access to {size} bytes at {start} of a {space:?} allocation");
        }
        if writes && space == Space::Const {
            fail!(Fault, "a store to constant memory");
        }
        for history in self.history.iter_mut().skip(start).take(size) {
            *history |= if writes { WRITTEN } else { READ_AS_CONSTANT * u8::from(is_read_only) };
            if *history == WRITTEN | READ_AS_CONSTANT {
                fail!(Fault, "byte {start} of a buffer is both written and read through the read-only cache");
            }
        }
        Ok(&mut self.bytes[start..start + size])
    }
}

pub fn get(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub fn put(bytes: &mut [u8], bits: u64) {
    bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte = new);
}
