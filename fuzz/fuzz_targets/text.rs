//! Any text as IR: what is read prints and reads back, and every target compiles or refuses it.

#![no_main]

use shirr::ir::interpret::Random;
use shirr_fuzz::{damage, properties};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(finding) = properties::text_survives(text) {
        panic!("\n{finding}");
    }
});

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = Random(seed.into());
    let text = damage::text(&String::from_utf8_lossy(&bytes[..size]), &mut random);
    if size == 0 || text.len() > max_size || random.below(4) == 0 {
        return libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
    }
    bytes[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
});
