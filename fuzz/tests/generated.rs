//! A quick, seeded sample of what the fuzzers check. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more or others.

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use shirr::ir::interpret::Random;
use shirr::{Level, Module, Options, Target, ir};
use shirr_fuzz::generate::{Profile, Program, bytes_from_seed, generate};
use shirr_fuzz::properties::{LOWER, OPTIMIZE, Property, ROUND_TRIP, compile, survives, text_survives};
use shirr_fuzz::{Checked, damage};

/// Checks a sample of values. Findings shrink themselves, as programs and not as the bytes that made them.
fn sample<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value) -> Checked) {
    let fixed = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Default::default()
    };
    let mut runner = TestRunner::new(proptest::test_runner::contextualize_config(fixed));
    if let Err(failure) = runner.run(&strategy, |value| check(value).map_err(TestCaseError::fail)) {
        panic!("{failure}");
    }
}

fn holds(property: Property) {
    let (compared, total) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    sample(48, any::<u64>(), |seed| {
        total.update(|total| total + 1);
        property
            .check(&bytes_from_seed(seed))
            .map(|is_compared| compared.update(|count| count + u32::from(is_compared)))
    });
    assert!(compared.get() * 4 >= total.get() * 3, "only {compared:?} of {total:?} programs could be compared");
}

fn program(seed: u64) -> Program {
    generate(&bytes_from_seed(seed)[..200], Profile::Interpreter)
}

#[test]
fn optimization_keeps_results() {
    holds(OPTIMIZE);
}

#[test]
fn spirv_reads_back() {
    holds(ROUND_TRIP);
}

#[test]
fn lowering_keeps_results() {
    holds(LOWER);
}

#[test]
fn damaged_spirv_is_compiled_or_refused() {
    sample(200, any::<u64>(), |seed| {
        let options = Options { level: Level::None, ..Options::new(Target::Spirv(Default::default())) };
        let mut bytes = compile(&program(seed), &options, "")?.output.into_bytes();
        damage::spirv(&mut bytes, &mut Random(seed));
        survives(Module::from_spirv(&bytes))
    });
}

#[test]
fn damaged_text_is_compiled_or_refused() {
    sample(200, any::<u64>(), |seed| {
        text_survives(&damage::text(&ir::print(&program(seed).module), &mut Random(seed)))
    });
}

#[test]
fn output_does_not_depend_on_the_run_or_the_thread() {
    sample(16, any::<u64>(), |seed| {
        let targets =
            [Target::Spirv(Default::default()), Target::Dxil(Default::default()), Target::Ptx(Default::default())];
        let program = generate(&bytes_from_seed(seed), Profile::Device);
        let outputs = || {
            targets.clone().map(|target| compile(&program, &Options::new(target), "").map(|observed| observed.output))
        };
        let elsewhere = std::thread::scope(|scope| scope.spawn(outputs).join()).map_err(|_| "a panic")?;
        if outputs() == elsewhere { Ok(()) } else { Err("the outputs differ".into()) }
    });
}

#[test]
fn repeating_one_decision_gives_a_small_program() {
    for byte in 0..=u8::MAX {
        let module = generate(&[byte; 200], Profile::Interpreter).module;
        ir::verify(&module).unwrap();
        assert!(module.functions.values().all(|function| function.body.len() < 20_000), "byte {byte}");
    }
}
