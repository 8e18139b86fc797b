//! However lanes leave their regions, each subgroup operation in the PTX names exactly those that run it together.
//! `FLOW_PROGRAMS` sets how many programs are tried.

use ptx_run::Executor;
use shirr::{Level, Module, Options, Target};
use shirr_fuzz::generate::{Profile, Program, paths};
use shirr_fuzz::ptx::Translation;
use shirr_ir::interpret::Comparison;

const PROGRAMS: u64 = 60;

#[test]
fn masks_follow_any_exits() {
    for seed in 0..std::env::var("FLOW_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap()) {
        let Program { module, inputs } = paths(seed, Profile::Interpreter);
        let (text, module) = (shirr_ir::print(&module), Module::from_ir(module).unwrap());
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
