//! LLVM's bitstream: nested blocks of records, each a code and a list of numbers.

/// The width of the number that starts each item of a block. No abbreviations are defined, so it is one of three.
const ID_BITS: u32 = 2;
const END_BLOCK: u32 = 0;
const ENTER_BLOCK: u32 = 1;
const RECORD: u32 = 3;

pub(super) struct Bitstream {
    bytes: Vec<u8>,
    /// The bits that do not yet fill a word.
    pending: u64,
    pending_bits: u32,
}

impl Bitstream {
    pub fn new(capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.extend(b"BC\xc0\xde");
        Self { bytes, pending: 0, pending_bits: 0 }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    #[inline]
    fn fixed(&mut self, value: u32, bits: u32) {
        self.pending |= u64::from(value) << self.pending_bits;
        self.pending_bits += bits;
        if self.pending_bits >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    /// A number in chunks of `bits`, whose top bit says that another follows.
    #[inline]
    fn variable(&mut self, mut value: u64, bits: u32) {
        let more = 1 << (bits - 1);
        while value >= more {
            self.fixed((value & (more - 1) | more) as u32, bits);
            value >>= bits - 1;
        }
        self.fixed(value as u32, bits);
    }

    fn align(&mut self) {
        self.fixed(0, self.pending_bits.wrapping_neg() % 32);
    }

    pub fn block(&mut self, id: u32, contents: impl FnOnce(&mut Self)) {
        self.fixed(ENTER_BLOCK, ID_BITS);
        self.variable(id.into(), 8);
        self.variable(ID_BITS.into(), 4);
        self.align();
        self.fixed(0, 32);
        let start = self.bytes.len();
        contents(self);
        self.fixed(END_BLOCK, ID_BITS);
        self.align();
        let words = (self.bytes.len() - start) as u32 / 4;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
    }

    #[inline]
    pub fn record<T: Into<u64>>(&mut self, code: u32, fields: impl IntoIterator<Item = T, IntoIter: Clone>) {
        let fields = fields.into_iter();
        self.fixed(RECORD, ID_BITS);
        self.variable(code.into(), 6);
        self.variable(fields.size_hint().0 as u64, 6);
        fields.for_each(|field| self.variable(field.into(), 6));
    }

    /// A record of some numbers and then a string.
    pub fn text(&mut self, code: u32, numbers: &[u32], text: &str) {
        self.record(code, numbers.iter().copied().chain(text.bytes().map(u32::from)));
    }
}

/// A number with its sign in the lowest bit.
pub(super) fn signed(number: i64) -> u64 {
    number.unsigned_abs() << 1 | u64::from(number < 0)
}
