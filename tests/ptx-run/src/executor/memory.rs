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

/// A thread at some time. Time passes at each barrier and between blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub thread: u32,
    pub time: u32,
    /// When the thread's block started.
    pub block_start: u32,
}

impl Moment {
    /// Whether no barrier lies between an earlier access and this one.
    fn races_with(self, earlier: Option<Self>) -> bool {
        earlier.is_some_and(|other| {
            other.time < self.block_start || (other.time == self.time && other.thread != self.thread)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Use { Read, ReadOnly, Write, Update }

/// What has been done to a byte of global memory.
#[derive(Clone, Copy, Debug, Default)]
struct History {
    read: Option<Moment>,
    written: Option<Moment>,
    is_updated: bool,
    is_read_only: bool,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub space: Space,
    pub alignment: usize,
    pub bytes: Vec<u8>,
    /// Whether two threads used a byte of it without a barrier between them, and not both to read or to update.
    pub has_race: bool,
    history: Vec<History>,
}

impl Segment {
    pub fn new(space: Space, alignment: usize, bytes: Vec<u8>) -> Self {
        Self {
            space,
            alignment,
            has_race: false,
            history: vec![History::default(); if space == Space::Global { bytes.len() } else { 0 }],
            bytes,
        }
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
    pub fn access(&mut self, offset: usize, size: usize, usage: Use, now: Moment) -> Result<&mut [u8]> {
        let (space, start) = (self.space, offset - self.alignment);
        if !offset.is_multiple_of(size) {
            fail!(Fault, "a misaligned access to {size} bytes at {start} of a {space:?} allocation");
        }
        if matches!(usage, Use::Write | Use::Update) && space == Space::Const {
            fail!(Fault, "a store to constant memory");
        }
        for history in self.history.iter_mut().skip(start).take(size) {
            self.has_race |= now.races_with(history.written) || (usage == Use::Write && now.races_with(history.read));
            match usage {
                Use::Read => history.read = Some(now),
                Use::ReadOnly => history.is_read_only = true,
                Use::Write => history.written = Some(now),
                Use::Update => history.is_updated = true,
            }
            if history.is_read_only && (history.written.is_some() || history.is_updated) {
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
