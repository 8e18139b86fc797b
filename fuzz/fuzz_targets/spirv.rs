//! Any bytes as SPIR-V: every target compiles or refuses them.

#![no_main]

use shirr::ir::interpret::Random;
use shirr_fuzz::{damage, properties};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(finding) = properties::survives(shirr::Module::from_spirv(bytes)) {
        panic!("\n{finding}");
    }
});

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = Random(seed.into());
    if size == 0 || random.below(4) == 0 {
        return libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
    }
    damage::spirv(&mut bytes[..size], &mut random);
    size
});
