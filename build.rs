//! Links the program at a fixed address on Linux. Otherwise the loader patches and copies some hundred pages of tables
//! at every start, which takes longer than compiling a small shader. The library is not affected.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |name, word| env::var(name).is_ok_and(|words| words.split(',').any(|other| other == word));
    let is_dynamic_linux = has("CARGO_CFG_TARGET_OS", "linux")
        && has("CARGO_CFG_TARGET_ENV", "gnu")
        && !has("CARGO_CFG_TARGET_FEATURE", "crt-static");
    if is_dynamic_linux {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
