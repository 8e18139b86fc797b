//! Any bytes as SPIR-V: every target compiles or refuses them.

#![no_main]

use shirr_fuzz::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(finding) = properties::survives(shirr::Module::from_spirv(bytes)) {
        panic!("\n{finding}");
    }
});
