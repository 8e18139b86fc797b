//! Generated programs before the validators and executors of each target.
//!
//! `SHIRR_PROGRAMS` says how many programs each test takes, and `SHIRR_FIRST_SEED` which.

use std::path::Path;

use libtest_mimic::{Arguments, Trial};
use shirr::Options;
use shirr::ir::interpret::{Comparison, Reference};
use shirr_fuzz::generate::{Profile, Program};
use shirr_fuzz::properties::{Property, compile};
use shirr_fuzz::with_specs;
use shirr_outside::{Checked, cuda_device, device, dxil, run_on, validate};

type Check = fn(&Program, &Options, &Reference) -> Checked<Comparison>;

const SPIRV: &[&str] = &["-t spirv -O0", "-t spirv -O", "-t spirv -O", "-t spirv -Os", "-t spirv -O3"];

const DXIL: &[&str] = &["-t dxil -O0", "-t dxil -O", "-t dxil -O --float strict", "-t dxil -O3"];

const PTX: &[&str] = &["-t ptx -O0", "-t ptx -O", "-t ptx -O --float strict", "-t ptx -Os", "-t ptx -O3"];

const TESTS: &[(&str, Profile, &[&str], Check)] = &[
    ("spirv-val", Profile::Interpreter, SPIRV, |program, options, _| {
        valid_spirv(program, options).map(|_| Comparison::Same)
    }),
    ("vulkan", Profile::Device, SPIRV, on_vulkan),
    ("dxil-validator", Profile::Interpreter, DXIL, |program, options, _| {
        Ok(valid_dxil(program, options)?.map_or_else(Comparison::CannotRun, |_| Comparison::Same))
    }),
    ("dxil-spirv", Profile::Device, DXIL, through_dxil_spirv),
    ("cuda", Profile::Device, PTX, on_cuda),
];

fn main() {
    let number = |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first, count) = (number("SHIRR_FIRST_SEED", 0), number("SHIRR_PROGRAMS", 20));
    let trials = TESTS.iter().map(|&(name, profile, options, check)| {
        Trial::test(name, move || {
            let property = Property { profile, options, takes_turns: true, check: &check };
            let tally = property.campaign(first..first + count, &Path::new(env!("CARGO_TARGET_TMPDIR")).join(name))?;
            println!("{name}: {tally}");
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}

fn valid_spirv(program: &Program, options: &Options) -> Checked<Vec<u8>> {
    let bytes = compile(program, options, "")?.output.into_bytes();
    validate(&bytes).map(|()| bytes)
}

fn on_vulkan(program: &Program, options: &Options, reference: &Reference) -> Checked<Comparison> {
    // Left to itself, lavapipe drops a conversion to `f16` and back.
    let outputs = device::dispatch(&device::as_written(&valid_spirv(program, options)?), "main", &program.inputs)?;
    Ok(reference.judge(&Ok(outputs), false))
}

/// A valid container, or what DXIL lacks for the program.
fn valid_dxil(program: &Program, options: &Options) -> Checked<Result<Vec<u8>, String>> {
    let module = shirr::Module::from_ir(program.module.clone());
    match module.and_then(|module| module.compile(&with_specs(options, &program.inputs))) {
        Ok(output) => dxil::validate(output.bytes()).map(|()| Ok(output.into_bytes())),
        Err(error) if error.kind() == shirr::ErrorKind::Unsupported => Ok(Err(error.to_string())),
        Err(error) => Err(error.to_string()),
    }
}

/// A program that dxil-spirv cannot translate is not compared.
fn through_dxil_spirv(program: &Program, options: &Options, reference: &Reference) -> Checked<Comparison> {
    match valid_dxil(program, options)?.and_then(|container| dxil::translate(&container)) {
        Ok(translated) => {
            Ok(reference.judge(&Ok(dxil::dispatch(&device::as_written(&translated), &program.inputs)?), false))
        }
        Err(why) => Ok(Comparison::CannotRun(why)),
    }
}

fn on_cuda(program: &Program, options: &Options, _: &Reference) -> Checked<Comparison> {
    let outcome = shirr_fuzz::ptx::execute(&cuda_device()?, program, options)?;
    // A GPU's driver has assembled it already.
    if outcome == Comparison::Same && !cfg!(feature = "gpu") {
        run_on(
            "ptxas",
            &["-O0", "-arch=sm_75", "-o", "out"],
            "kernel.ptx",
            compile(program, options, "")?.output.bytes(),
        )?;
    }
    Ok(outcome)
}
