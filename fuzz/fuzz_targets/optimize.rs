//! Generated programs give the same results at every level.

#![no_main]

use shirr_fuzz::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(finding) = properties::OPTIMIZE.check(bytes) {
        panic!("\n{finding}");
    }
});
