//! The container around the parts, and its digest.

/// The magic number and the digest, which the digest does not cover.
const UNSIGNED_BYTES: usize = 20;
const HEADER_BYTES: usize = 32;

/// Writing the little-endian structures of a part.
pub(super) trait Bytes {
    /// Appends words.
    fn put(&mut self, words: &[u32]);

    /// Appends a string with its terminator, and returns where it starts.
    fn put_string(&mut self, text: &str) -> u32;

    /// Appends zeros up to a whole number of words.
    fn pad(&mut self);
}

impl Bytes for Vec<u8> {
    fn put(&mut self, words: &[u32]) {
        self.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    fn put_string(&mut self, text: &str) -> u32 {
        let start = self.len() as u32;
        self.extend(text.bytes().chain([0]));
        start
    }

    fn pad(&mut self) {
        self.resize(self.len().next_multiple_of(4), 0);
    }
}

/// Appends where each part will start if they all follow, and then the parts, each after its tag and size.
pub(super) fn put_parts<'a>(bytes: &mut Vec<u8>, parts: impl ExactSizeIterator<Item = (u32, &'a [u8])> + Clone) {
    bytes.put(&[parts.len() as u32]);
    let mut offset = bytes.len() + 4 * parts.len();
    for (_, part) in parts.clone() {
        bytes.put(&[offset as u32]);
        offset += 8 + part.len();
    }
    for (tag, part) in parts {
        bytes.put(&[tag, part.len() as u32]);
        bytes.extend(part);
    }
}

/// A whole container.
pub(super) fn sign(parts: &[(&[u8; 4], Vec<u8>)]) -> Vec<u8> {
    let size = HEADER_BYTES + parts.iter().map(|(_, part)| 12 + part.len()).sum::<usize>();
    let mut bytes = Vec::with_capacity(size);
    bytes.put(&[u32::from_le_bytes(*b"DXBC"), 0, 0, 0, 0, 1, size as u32]);
    put_parts(&mut bytes, parts.iter().map(|(tag, part)| (u32::from_le_bytes(**tag), &part[..])));
    let digest = digest(&bytes[UNSIGNED_BYTES..]);
    bytes.splice(4..UNSIGNED_BYTES, digest.iter().flat_map(|word| word.to_le_bytes()));
    bytes
}

/// MD5 with another ending: the last block has the length in bits first, and twice the length plus one last.
fn digest(message: &[u8]) -> [u32; 4] {
    let mut state = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];
    let (blocks, rest) = message.as_chunks::<64>();
    md5::block_api::compress(&mut state, blocks);

    let (mut spill, mut last) = ([0; 64], [0; 64]);
    let fits = rest.len() < 56;
    let tail = if fits { &mut last[4..] } else { &mut spill[..] };
    tail[..rest.len()].copy_from_slice(rest);
    tail[rest.len()] = 0x80;
    let length = message.len() as u32;
    last[..4].copy_from_slice(&(length << 3).to_le_bytes());
    last[60..].copy_from_slice(&(length << 1 | 1).to_le_bytes());
    md5::block_api::compress(&mut state, &[spill, last][usize::from(fits)..]);
    state
}

#[cfg(test)]
mod tests {
    /// Both endings, on either side of where they change.
    #[test]
    fn digests_are_known() {
        const KNOWN: [(usize, u128); 6] = [
            (0, 0x140d60f6b775e2ba4e4abed401b2e9a1),
            (55, 0x842e55534ba93daa93e94bd5af9b0c03),
            (56, 0x00f9cc964ff2ec81959d4a3f092ce63f),
            (63, 0x4400d428a41d0e75dc98b936693f7bfb),
            (64, 0xf42eb06ca921c878e435e3b8d4f92b13),
            (300, 0xed73ccefcfaa413c56f73fc45129d50c),
        ];
        for (length, expected) in KNOWN {
            let message: Vec<u8> = (0..length).map(|index| index as u8).collect();
            assert_eq!(
                super::digest(&message).map(u32::to_le_bytes).concat(),
                expected.to_be_bytes(),
                "{length} bytes"
            );
        }
    }
}
