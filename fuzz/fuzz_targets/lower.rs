//! Generated programs give the same results once they are lowered.

#![no_main]

use shirr_fuzz::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(finding) = properties::LOWER.check(bytes).and_then(|_| shirr_fuzz::ptx::EXECUTE.check(bytes)) {
        panic!("\n{finding}");
    }
});
