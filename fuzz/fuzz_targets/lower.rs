//! Generated programs give the same results once they are lowered.

#![no_main]

use shirr_fuzz::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(finding) = properties::LOWER.check(bytes) {
        panic!("\n{finding}");
    }
});
