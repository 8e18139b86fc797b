//! The decisions that make up a program, read from bytes so that a fuzzer can mutate them.

/// A stream of decisions. Once the bytes are used up, every decision is the first and simplest one.
#[derive(Clone)]
pub(super) struct Choices<'a>(std::slice::Iter<'a, u8>);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.iter())
    }

    pub fn is_spent(&self) -> bool {
        self.0.len() == 0
    }

    pub fn bits(&mut self, bytes: u32) -> u64 {
        (0..bytes).fold(0, |bits, _| bits << 8 | u64::from(self.0.next().copied().unwrap_or(0)))
    }

    /// A number below `bound`, which is not zero.
    pub fn below(&mut self, bound: u32) -> u32 {
        self.bits(if bound > 64 { 2 } else { 1 }) as u32 % bound
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == count - 1
    }

    /// One of the options, of which there is at least one.
    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u32) as usize]
    }

    /// One of the candidates, most likely one of the last few.
    pub fn recent<T: Copy>(&mut self, candidates: impl Iterator<Item = T>) -> Option<T> {
        let candidates: Vec<T> = candidates.collect();
        let reach = candidates.len().min(self.pick(&[1, 2, 4, 64]));
        candidates.get(candidates.len().checked_sub(1 + self.below(reach.max(1) as u32) as usize)?).copied()
    }
}
