//! Programs of regions and exits take each invocation along the same path. `FLOW_PROGRAMS` sets how many there are.
//!
//! LLVM runs the basic blocks as they are, and has the last word. dxil-spirv must first find a structure in them, and
//! now and then finds none or loses a value on the way.

use shirr::ir::interpret::{self, Slot};
use shirr::{Level, Module, Options};
use shirr_fuzz::generate::{Profile, Program, paths};
use shirr_outside::{Checked, dxc, dxil, run_on};

const PROGRAMS: usize = 60;

pub fn check() -> Checked {
    let count = std::env::var("FLOW_PROGRAMS").map_or(PROGRAMS, |count| count.parse().expect("a number"));
    let (slot, mut untranslated, mut mistranslated) = (Slot::binding(0, 0), Vec::new(), Vec::new());
    for (seed, level) in (0..).zip([Level::Speed, Level::None].into_iter().cycle()).take(count) {
        let Program { module: source, inputs } = paths(seed, Profile::Device);
        let outputs = interpret::run(&source, &source.entry_points[0], &inputs).map_err(|stop| stop.to_string())?;
        let expected = &outputs.memory[&slot];
        let module = Module::from_ir(source).map_err(|error| error.to_string())?;
        let output = crate::compile(&module, &Options { level, ..crate::options(Default::default()) })?;
        let found = run_with_llvm(output.bytes())?.into_iter().map(Some).collect();
        crate::same(&format!("seed {seed}"), &found, expected)?;
        match dxil::translate(output.bytes()) {
            Ok(spirv) if dxil::dispatch(&spirv, &inputs)?.memory[&slot] == *expected => {}
            Ok(_) => mistranslated.push(seed),
            Err(_) => untranslated.push(seed),
        }
    }
    println!("of {count} programs, dxil-spirv found no structure for {untranslated:?} and changed {mistranslated:?}");
    // Its users are ours too.
    let is_rare = 10 * untranslated.len() <= count && 500 * mistranslated.len() <= count;
    if is_rare { Ok(()) } else { Err("dxil-spirv fails on too many programs".into()) }
}

/// The buffer after the function that Microsoft's disassembler finds in a container has run.
fn run_with_llvm(container: &[u8]) -> Checked<Vec<u8>> {
    let listing = dxc::disassemble(container)?;
    let inside = listing.lines().skip_while(|line| !line.starts_with("define")).take_while(|&line| line != "}");
    let without_metadata = inside.map(|line| line.split_once(", !").map_or(line, |(instruction, _)| instruction));
    let lines: Vec<&str> = [include_str!("flow.ll")].into_iter().chain(without_metadata).chain(["}"]).collect();
    run_on("lli", &["-O0", "--entry-function=dispatch"], "flow.ll", lines.join("\n").as_bytes())
}
