//! What the validator does not look at: the digests, the program's header and the lengths of the bitcode's blocks.

use md5::{Digest, Md5};
use shirr::dxil::{Metadata, Stage};
use shirr_outside::Checked;

use crate::same;

pub fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[index])
}

/// The contents of the part with this tag.
pub fn part<'c>(container: &'c [u8], tag: &str) -> Checked<&'c [u8]> {
    let mut starts = (0..word(container, 7) as usize).map(|index| &container[word(container, 8 + index) as usize..]);
    let start = starts.find(|start| start.starts_with(tag.as_bytes())).ok_or(format!("there is no part {tag}"))?;
    Ok(&start[8..][..word(start, 1) as usize])
}

pub fn check(container: &[u8], metadata: &Metadata) -> Checked {
    same("the container's size", word(container, 6) as usize, container.len())?;
    same("the digest", [1, 2, 3, 4].map(|index| word(container, index)), digest(&container[20..]))?;
    let program = part(container, "DXIL")?;
    let (bitcode, minor) = (&program[24..], u32::from(metadata.shader_model.minor()));
    let kind = match metadata.entries[0].stage {
        _ if metadata.library => 6,
        Stage::Pixel => 0,
        Stage::Vertex => 1,
        Stage::Compute => 5,
    };
    let header =
        [0x10000 * kind + 0x60 + minor, program.len() as u32 / 4, 0x4c49_5844, 0x100 + minor, 16, bitcode.len() as u32];
    same("the program's header", [0, 1, 2, 3, 4, 5].map(|index| word(program, index)), header)?;
    same("the bitcode's hash", &part(container, "HASH")?[4..], &Md5::digest(bitcode)[..])?;

    let mut reader = Reader { bytes: bitcode, position: 32 };
    same("the first item", reader.fixed(2), 1)?;
    reader.block()?;
    same("the bitcode's length", reader.position / 8, bitcode.len())
}

/// The digest, from the message padded as a whole.
fn digest(message: &[u8]) -> [u32; 4] {
    let (length, mut padded) = (message.len() as u32, [message, &[0x80]].concat());
    let is_short = message.len() % 64 < 56;
    let first = if is_short { message.len() / 64 * 64 } else { padded.len().next_multiple_of(64) };
    padded.resize(first + 56, 0);
    padded.splice(first..first, (8 * length).to_le_bytes());
    padded.extend((2 * length + 1).to_le_bytes());
    let mut state = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];
    md5::block_api::compress(&mut state, padded.as_chunks().0);
    state
}

/// Reads a bitstream that has no abbreviations.
struct Reader<'b> {
    bytes: &'b [u8],
    position: usize,
}

impl Reader<'_> {
    fn fixed(&mut self, bits: usize) -> usize {
        self.position += bits;
        (self.position - bits..self.position)
            .rev()
            .fold(0, |value, at| value << 1 | usize::from(self.bytes[at / 8] >> (at % 8) & 1))
    }

    fn variable(&mut self, bits: usize) -> usize {
        let (low, more) = (self.fixed(bits - 1), self.fixed(1));
        if more == 1 { self.variable(bits) << (bits - 1) | low } else { low }
    }

    fn block(&mut self) -> Checked {
        let (id, width) = (self.variable(8), self.variable(4));
        self.position = self.position.next_multiple_of(32);
        let end = 32 * self.fixed(32) + self.position;
        loop {
            match self.fixed(width) {
                0 => break,
                1 => self.block()?,
                3 => {
                    self.variable(6);
                    (0..self.variable(6)).for_each(|_| _ = self.variable(6));
                }
                other => return Err(format!("block {id} has abbreviation {other}")),
            }
        }
        self.position = self.position.next_multiple_of(32);
        same(&format!("the end of block {id}"), self.position, end)
    }
}
