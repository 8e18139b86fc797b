//! The SPIR-V of generated programs reads back and gives the same results.

#![no_main]

use shirr_fuzz::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(finding) = properties::ROUND_TRIP.check(bytes) {
        panic!("\n{finding}");
    }
});
