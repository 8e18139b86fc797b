//! What must hold for every program and for every input. The seeded tests and the fuzzers both check these.

use std::ops::Range;
use std::path::Path;

use shirr::ir::interpret::{Comparison, Reference};
use shirr::ir::{self, ErrorKind, Op, Type, spirv::StorageClass};
use shirr::{FloatMode, Level, Module, Options, Target};
use shirr_lower::legalize::{self, legalize, merge_accesses};

use crate::file::Section;
use crate::generate::{Profile, Program, bytes_from_seed, generate};
use crate::shrink::{shrink, test_file};
use crate::{Checked, observe, precision, read_back, read_printed, with_specs};

/// After so many findings, the rest are likely to be the same.
const MAX_FINDINGS: usize = 6;

/// Something that must hold for every generated program, under each of some sets of options.
#[derive(Clone, Copy)]
pub struct Property<'a> {
    /// The programs that it is about.
    pub profile: Profile,
    /// Each set of options, as in a test file.
    pub options: &'a [&'a str],
    /// Whether each program meets just one of them, because the check is slow.
    pub takes_turns: bool,
    /// Compiles the program, and holds the outcome against the run of the program as it was.
    pub check: &'a (dyn Fn(&Program, &Options, &Reference) -> Checked<Comparison> + Sync),
}

/// Optimization keeps the results, bit for bit under `strict`, and its output reads back from text.
pub const OPTIMIZE: Property = Property {
    profile: Profile::Interpreter,
    options: &["-O --float strict", "-Os --float strict", "-O3 --float strict", "-O", "-Os", "-O3"],
    takes_turns: false,
    check: &|program, options, reference| {
        let module = read_printed(&String::from_utf8_lossy(compile(program, options, "")?.output.bytes()))?;
        compare_with_precision(program, options, reference, &module)
    },
};

/// The SPIR-V that is written reads back, and gives the same results.
pub const ROUND_TRIP: Property = Property {
    profile: Profile::Interpreter,
    options: &["-t spirv -O0 --float strict", "-t spirv -O --float strict", "-t spirv -Os"],
    takes_turns: false,
    check: &|program, options, reference| {
        let module = read_back(compile(program, options, "")?.output.bytes())
            .map_err(|error| format!("the SPIR-V does not read back: {error}"))?;
        compare_with_precision(program, options, reference, &module)
    },
};

/// Each scalar target compiles the program or names what it lacks, and the legalization that they share keeps the results.
pub const LOWER: Property = Property {
    profile: Profile::Interpreter,
    options: &["-t dxil -O0", "-t dxil -O", "-t ptx -O0", "-t ptx -O"],
    takes_turns: false,
    check: &|program, options, reference| {
        let options = Options { freeze_constants: true, ..with_specs(options, &program.inputs) };
        let source = Module::from_ir(program.module.clone()).map_err(|error| error.to_string())?;
        match observe(&source, &options, "", &[]) {
            Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error.to_string()),
            _ => {}
        }
        let target = Interpreted { is_wide: matches!(options.target, Target::Ptx(_)) };
        let optimized = compile(program, &Options { target: Target::Ir, ..options }, "optimize")?.ir;
        let mut module = optimized.ok_or("nothing was optimized")?;
        legalize(&mut module, &target, &mut ()).map_err(|error| error.to_string())?;
        merge_accesses(&mut module, &target);
        ir::verify(&module).map_err(|error| format!("after legalization: {error}"))?;
        Ok(reference.compare(&module, false))
    },
};

fn compare_with_precision(
    program: &Program,
    options: &Options,
    reference: &Reference,
    output: &ir::Module,
) -> Checked<Comparison> {
    let exact = options.float == FloatMode::Strict;
    match reference.compare(output, exact) {
        Comparison::Same => precision::check(program, output, exact).map(|()| Comparison::Same),
        other => Ok(other),
    }
}

/// A scalar target whose every instruction the interpreter knows.
struct Interpreted {
    /// Whether offsets have 64 bits and variables are addressed too, as in PTX.
    is_wide: bool,
}

impl legalize::Target for Interpreted {
    fn offset_type(&self, space: StorageClass) -> Option<Type> {
        use StorageClass::*;
        match space {
            StorageBuffer | Uniform | PushConstant => Some(if self.is_wide { Type::U64 } else { Type::U32 }),
            Function | Private | Workgroup if self.is_wide => Some(Type::U32),
            _ => None,
        }
    }

    fn can_access(&self, _: StorageClass, vector: Type, alignment: u32) -> bool {
        !self.is_wide
            || (vector.lanes() != 3 && alignment >= vector.lanes() * vector.scalar().map_or(0, ir::Scalar::bytes))
    }

    fn is_native(&self, op: Op, _: Type, _: Type) -> bool {
        matches!(op.info().meaning, ir::Meaning::Lane(_)) && op.is(ir::Traits::LANEWISE)
    }
}

/// Compiles a program with the verifier after every pass, and keeps the IR from after one of them.
pub fn compile(program: &Program, options: &Options, after: &str) -> Checked<crate::Observed> {
    let module = Module::from_ir(program.module.clone())
        .map_err(|error| format!("the generated program is invalid: {error}"))?;
    observe(&module, options, after, &[]).map_err(|error| error.to_string())
}

/// The run of a program as it is, unless an undefined value led it astray.
fn reference(program: &Program) -> Option<Reference<'_>> {
    let reference = Reference::new(&program.module, &program.module.entry_points[0], &program.inputs).ok()?;
    reference.outputs.fault.is_none().then_some(reference)
}

impl Property<'_> {
    /// Checks one program under one set of options. Gives whether the results could be compared.
    fn check_with(&self, program: &Program, reference: &Reference, options: &str) -> Checked<bool> {
        match (self.check)(program, &Section::new(options)?.options, reference)? {
            Comparison::Differs(how) => Err(how),
            outcome => Ok(outcome == Comparison::Same),
        }
    }

    fn failure(&self, program: &Program, options: &str) -> Option<String> {
        self.check_with(program, &reference(program)?, options).err()
    }

    /// Checks the programs of a range of seeds, and says how that went. Each finding is written to `STEM-SEED.ir`.
    pub fn campaign(&self, seeds: Range<u64>, stem: &Path) -> Checked<String> {
        let (mut compared, mut discarded, mut findings) = (0, 0, Vec::new());
        for seed in seeds {
            match self.check(&bytes_from_seed(seed)) {
                Ok(true) => compared += 1,
                Ok(false) => discarded += 1,
                Err(file) => {
                    let path = format!("{}-{seed}.ir", stem.display());
                    findings.push(format!("\n{path}: {}", file.lines().next().unwrap_or_default()));
                    let written = stem
                        .parent()
                        .map_or(Ok(()), std::fs::create_dir_all)
                        .and_then(|()| std::fs::write(&path, file));
                    written.map_err(|error| format!("{path}: {error}"))?;
                }
            }
            if findings.len() == MAX_FINDINGS {
                break;
            }
        }
        let tally = format!("{compared} programs passed, {discarded} could not be compared, {} failed", findings.len());
        if findings.is_empty() && compared >= discarded { Ok(tally) } else { Err(tally + &findings.concat()) }
    }

    /// Checks the program that `bytes` generate. Gives whether its results could be compared under any options; a
    /// finding is shrunk, and given as a test file.
    pub fn check(&self, bytes: &[u8]) -> Checked<bool> {
        let program = generate(bytes, self.profile);
        ir::verify(&program.module)
            .map_err(|error| format!("the generated program is invalid: {error}\n{}", ir::print(&program.module)))?;
        let Some(reference) = reference(&program) else { return Ok(false) };
        let turn = bytes.len() + bytes.iter().take(16).map(|&byte| usize::from(byte)).sum::<usize>();
        let options = if self.takes_turns { &self.options[turn % self.options.len()..][..1] } else { self.options };
        options.iter().try_fold(false, |any, options| match self.check_with(&program, &reference, options) {
            Ok(is_compared) => Ok(any || is_compared),
            Err(why) => {
                // A smaller program must fail in the same way, which the first words tell.
                let kind = |why: &str| why.chars().filter(char::is_ascii_alphabetic).take(4).collect::<String>();
                let small = shrink(program.clone(), if self.takes_turns { 200 } else { 1500 }, |smaller| {
                    self.failure(smaller, options).is_some_and(|other| kind(&other) == kind(&why))
                });
                Err(test_file(&small, options, &self.failure(&small, options).unwrap_or(why)))
            }
        })
    }
}

/// Whatever a reader made of some input, every target compiles it or refuses it, and none reports a fault of shirr's.
pub fn survives(read: shirr::Result<Module>) -> Checked {
    let targets = [
        Target::Spirv(Default::default()),
        Target::Dxil(Default::default()),
        Target::Ptx(Default::default()),
        Target::Ir,
    ];
    let outcomes = targets
        .into_iter()
        .flat_map(|target| [Level::None, Level::Speed].map(|level| Options { level, ..Options::new(target.clone()) }));
    let compile = |options: Options| observe(read.as_ref().map_err(Clone::clone)?, &options, "", &[]);
    match outcomes.map(compile).filter_map(Result::err).find(|error| error.kind() == ErrorKind::Internal) {
        Some(error) => Err(error.to_string()),
        None => Ok(()),
    }
}

/// Text that is accepted prints as text that reads back unchanged, and [`survives`] every target.
pub fn text_survives(text: &str) -> Checked {
    let Ok(module) = ir::parse(text) else { return Ok(()) };
    read_printed(&ir::print(&module))?;
    survives(Module::from_ir(module))
}
