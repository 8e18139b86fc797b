//! However lanes leave their regions, each subgroup operation in the PTX names exactly those that run it together.
//! `FLOW_PROGRAMS` sets how many programs are tried.

use ptx_run::Executor;
use shirr::{Level, Module, Options, Target};
use shirr_fuzz::flow::program;
use shirr_fuzz::ptx::Translation;
use shirr_ir::interpret::{Comparison, Inputs, Slot};

const PROGRAMS: u64 = 40;

/// A program whose hash starts out the same in every lane, and depends on the lane only after every fifth vote.
fn mostly_uniform(text: &str) -> String {
    let text = text.replacen("imul %lane, 0x85ebca6b", "load @WorkgroupId[0]", 1);
    let mut votes = 0;
    let vary = |line: &str| match line.split_once(" = extract.0 ") {
        Some((name, ballot)) => {
            votes += 1;
            let lane = if votes % 5 == 0 { "%lane" } else { "0" };
            format!("{name}.1 = extract.0 {ballot}; {name} = iadd {name}.1, {lane}\n")
        }
        None => format!("{line}\n"),
    };
    text.lines().map(vary).collect()
}

#[test]
fn masks_follow_any_exits() {
    let inputs = Inputs { memory: [(Slot::binding(0, 0), vec![0; 128])].into(), ..Inputs::default() };
    for index in 0..std::env::var("FLOW_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap()) {
        let text = if index % 2 == 0 { program(2 * index) } else { mostly_uniform(&program(2 * index)) };
        let module = Module::from_text(&text).unwrap();
        for level in [Level::None, Level::Speed] {
            let options = Options { level, ..Options::new(Target::Ptx(Default::default())) };
            let translation = Translation::new(&module, &options).unwrap();
            let kernel = translation.kernels().next().unwrap();
            let ptx = kernel.0.text;
            let (comparison, _) = translation.compare(&Executor::default(), kernel, &inputs);
            assert!(matches!(comparison, Comparison::Same), "{comparison:?} at {level:?} for\n{text}\n{ptx}");
        }
    }
}
