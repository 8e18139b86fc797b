//! Spares the program some of the loader's work on Linux, which takes longer than compiling a small shader. The library
//! is not affected.

use std::env;

const LINK_ARGUMENTS: [&str; 2] = [
    // At a fixed address, some hundred pages of tables need no patching.
    "-no-pie",
    // With the unwinder built in, as in a static build, libgcc_s need not be loaded.
    "-Wl,--push-state,--whole-archive,-lgcc_eh,--pop-state",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |name, word| env::var(name).is_ok_and(|words| words.split(',').any(|other| other == word));
    let is_dynamic_linux = has("CARGO_CFG_TARGET_OS", "linux")
        && has("CARGO_CFG_TARGET_ENV", "gnu")
        && !has("CARGO_CFG_TARGET_FEATURE", "crt-static");
    // Another linker, or one for another machine, may not have GCC's libraries.
    let is_usual_linker = env::var_os("RUSTC_LINKER").is_none() && env::var_os("HOST") == env::var_os("TARGET");
    if is_dynamic_linux && is_usual_linker {
        LINK_ARGUMENTS.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    }
}
