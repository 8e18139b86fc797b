//! Small changes to valid input. Most changes to single bytes are refused by the reader, and these reach further.

use shirr::ir::Op;
use shirr::ir::interpret::Random;

fn pick<T: Copy>(random: &mut Random, options: &[T]) -> Option<T> {
    options.get(random.below(options.len().max(1) as u64) as usize).copied()
}

/// Puts another word, a small number or a neighbouring number in the place of one word of a SPIR-V module.
pub fn spirv(bytes: &mut [u8], random: &mut Random) {
    let words = bytes.as_chunks_mut::<4>().0;
    let Some(other) = pick(random, words) else { return };
    let word = &mut words[random.below(words.len() as u64) as usize];
    *word = match random.below(3) {
        0 => other,
        1 => (random.below(16) as u32).to_le_bytes(),
        _ => u32::from_le_bytes(*word).wrapping_add(random.below(5) as u32).wrapping_sub(2).to_le_bytes(),
    };
}

/// Replaces one word of text IR by another of its kind or by an op, or one line by nothing or by two.
pub fn text(text: &str, random: &mut Random) -> String {
    let is_gap = |c: char| c.is_whitespace() || ",:;()[]{}<>".contains(c);
    let by_line = random.below(4) == 0;
    let pieces: Vec<&str> =
        if by_line { text.lines().collect() } else { text.split(is_gap).filter(|word| !word.is_empty()).collect() };
    let Some(old) = pick(random, &pieces) else { return text.into() };
    let kind = |word: &str| word.chars().next().map(|c| if c.is_ascii_digit() { '0' } else { c });
    let alike: Vec<&str> = pieces.iter().copied().filter(|&word| kind(word) == kind(old)).collect();
    let new = match (by_line, random.below(3)) {
        (true, 0) => None,
        (true, _) => pick(random, &pieces).map(|line| format!("{old}\n{line}")),
        (false, _) if Op::ALL.iter().any(|op| op.name() == old) => pick(random, Op::ALL).map(|op| op.name().into()),
        (false, 0) => pick(random, &pieces).map(String::from),
        (false, _) => pick(random, &alike).map(String::from),
    };
    let start = old.as_ptr().addr() - text.as_ptr().addr();
    [&text[..start], &new.unwrap_or_default(), &text[start + old.len()..]].concat()
}
