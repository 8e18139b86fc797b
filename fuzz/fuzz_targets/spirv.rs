//! Any bytes as SPIR-V: every target compiles or refuses them.

#![no_main]

use shirr_fuzz::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(finding) = properties::survives(shirr::Module::from_spirv(bytes)) {
        panic!("\n{finding}");
    }
});

// Most changes to single bytes break the framing. Putting an id or a small number in the place of a word reaches further.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let (mut random, count) = (shirr::ir::interpret::Random(seed.into()), size as u64 / 4);
    if count < 8 || random.below(4) == 0 {
        return libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
    }
    let words = bytes.as_chunks_mut::<4>().0;
    let (to, from) = (random.below(count) as usize, random.below(count) as usize);
    words[to] = match random.below(3) {
        0 => words[from],
        1 => (random.below(16) as u32).to_le_bytes(),
        _ => u32::from_le_bytes(words[to]).wrapping_add(random.below(5) as u32).wrapping_sub(2).to_le_bytes(),
    };
    size
});
