//! Any text as IR: what is read prints and reads back, and every target compiles or refuses it.

#![no_main]

use shirr_fuzz::properties;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(finding) = properties::text_survives(text) {
        panic!("\n{finding}");
    }
});
