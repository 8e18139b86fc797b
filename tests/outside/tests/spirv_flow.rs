//! Programs that are almost nothing but regions and exits to anywhere. Their SPIR-V must be valid, and must take each
//! invocation along the same path in the same company. `FLOW_PROGRAMS` sets how many there are.

use shirr::ir::interpret::run;
use shirr::{Level, Module, Options, Target, Watcher};
use shirr_fuzz::generate::{Profile, Program, paths};
use shirr_outside::{Checked, device, disassemble, validate};

const PROGRAMS: u64 = 150;

/// Leaves out every optional pass, so that each level's lowering sees the regions as they were written.
struct OnlyLowering;

impl Watcher for OnlyLowering {
    fn skips(&self, _: &str) -> bool {
        true
    }
}

fn check(Program { module, inputs }: &Program, level: Level, watcher: &mut dyn Watcher, on_device: bool) -> Checked {
    let interpret = |module: shirr::Result<shirr::ir::Module>| {
        let module = module.map_err(|error| error.to_string())?;
        run(&module, &module.entry_points[0], inputs).map(|outputs| outputs.memory).map_err(|stop| stop.to_string())
    };
    let expected = interpret(Ok(module.clone()))?;
    let options = Options { level, ..Options::new(Target::Spirv(Default::default())) };
    let output = Module::from_ir(module.clone()).and_then(|module| module.compile_watched(&options, watcher));
    let bytes = output.map_err(|error| error.to_string())?.into_bytes();
    validate(&bytes)?;
    let is_same = interpret(shirr_front::read_spirv(&bytes))? == expected
        && (!on_device || device::dispatch(&bytes, "main", inputs)?.memory == expected);
    if is_same { Ok(()) } else { Err(format!("the results differ\n{}", disassemble(&bytes)?)) }
}

#[test]
fn any_exit_is_spelled() {
    let mut failures = Vec::new();
    for seed in 0..std::env::var("FLOW_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap()) {
        let program = paths(seed, [Profile::Interpreter, Profile::Device][seed as usize % 2]);
        let ways: [(_, &mut dyn Watcher); 3] = [
            (Level::None, &mut ()),
            (Level::Size, &mut OnlyLowering),
            ([Level::Speed, Level::Size][seed as usize / 2 % 2], &mut ()),
        ];
        for (index, (level, watcher)) in ways.into_iter().enumerate() {
            // Each program that suits the device runs there in one of the ways.
            let on_device = seed % 6 == 2 * index as u64 + 1;
            if let Err(why) = check(&program, level, watcher, on_device) {
                println!("seed {seed}, {level:?}, way {index}: {}", why.lines().next().unwrap_or_default());
                failures.push(format!("{}\n{why}", shirr::ir::print(&program.module)));
            }
        }
    }
    if let Some(shortest) = failures.iter().min_by_key(|failure| failure.len()) {
        panic!("the shortest of {} failures:\n{shortest}", failures.len());
    }
}
