//! The PTX that shirr prints, on the executor.

use ptx_run::Executor;
use shirr::{FloatMode, Module, Options, Target};
use shirr_fuzz::file::{TestFile, test_files};
use shirr_fuzz::ptx::{Translation, check_file, check_seeded};
use shirr_ir::interpret::{Comparison, Inputs, Random, Slot};
use shirr_ir::{Op, Scalar, Traits, Type};

use crate::operands::{operand, signatures};

#[test]
fn test_files_give_their_values_and_behave_as_their_input() {
    let (mut runs, mut kernels, mut failures) = (0, 0, Vec::new());
    for (_, path) in test_files().unwrap() {
        // These use what the executor or the interpreter lacks.
        if path.parent().is_some_and(|folder| folder.ends_with("ptx/text")) {
            continue;
        }
        let file = TestFile::open(&path).unwrap();
        // The files that are about PTX must not be passed over.
        let is_about_ptx = path.parent().is_some_and(|folder| folder.ends_with("ptx"));
        let device = Executor::default();
        match check_file(&device, &file).and_then(|runs| Ok((runs, check_seeded(&device, &file)?))) {
            Ok((0, 0)) if is_about_ptx => failures.push(format!("{}: nothing ran", path.display())),
            Ok(counts) => (runs, kernels) = (runs + counts.0, kernels + counts.1),
            Err(why) => failures.push(format!("{}: {why}", path.display())),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(runs >= 100 && kernels >= 20, "only {runs} runs and {kernels} kernels");
}

/// A kernel that applies `op` to elements of buffers. Integers lie in 64 bits, so that narrow ones get junk above them.
fn kernel(op: Op, operands: &[Scalar], result: Scalar, lanes: u32) -> String {
    let name = |scalar| shirr_ir::Module::default().type_name(Type::vector(scalar, lanes));
    let stored = |scalar: Scalar| name(if scalar.is_float() { scalar } else { Scalar::U64 });
    let (mut buffers, mut body) = (String::new(), String::new());
    for (index, &scalar) in operands.iter().enumerate() {
        let narrowing = match scalar {
            Scalar::Bool => "ine %loaded{index}, 0",
            Scalar::U8 | Scalar::U16 | Scalar::U32 => "uconvert %loaded{index}",
            _ => "copy %loaded{index}",
        };
        buffers += &format!("buffer @in{index}: [{}]\n", stored(scalar));
        body += &format!("%loaded{index} = load @in{index}[0, %i]\n");
        body += &format!("%{index}: {} = {}\n", name(scalar), narrowing.replace("{index}", &index.to_string()));
    }
    let widening = match result {
        Scalar::Bool => "select %result, 1, 0",
        Scalar::U8 | Scalar::U16 | Scalar::U32 => "uconvert %result",
        _ => "copy %result",
    };
    let args: Vec<_> = (0..operands.len()).map(|index| format!("%{index}")).collect();
    let (op, args, result, stored) = (op.name(), args.join(", "), name(result), stored(result));
    format!(
        "{buffers}buffer @out: [{stored}]
        compute @main({INVOCATIONS}) {{
          %i = load @LocalInvocationIndex
          {body}%result: {result} = {op} {args}
          %wide: {stored} = {widening}
          store @out[0, %i], %wide
        }}"
    )
}

const INVOCATIONS: usize = 96;

#[test]
fn every_lanewise_op_gives_its_value_at_every_type() {
    let (mut random, mut tried, mut failures) = (Random(2), 0, Vec::new());
    let options = Options { float: FloatMode::Strict, no_alias: true, ..Options::new(Target::Ptx(Default::default())) };
    for &op in Op::ALL.iter().filter(|op| op.is(Traits::LANEWISE)) {
        for (operands, result) in signatures(op) {
            let lanes = if result == Scalar::F16 { 2 } else { 1 };
            let Ok(module) = Module::from_text(&kernel(op, &operands, result, lanes)) else { continue };
            let mut inputs = Inputs::default();
            for (binding, &scalar) in (0..).zip(operands.iter().chain([&result])) {
                let (width, junk) = if scalar.is_float() { (scalar.bytes() as usize, 0) } else { (8, !scalar.mask()) };
                let junk = if scalar == Scalar::Bool { 0 } else { junk };
                let lane =
                    |_| (operand(&mut random, op, scalar) | random.bits() & junk).to_le_bytes().into_iter().take(width);
                inputs
                    .memory
                    .insert(Slot::binding(0, binding), (0..INVOCATIONS * lanes as usize).flat_map(lane).collect());
            }
            let mut translation = Translation::new(&module, &options).unwrap_or_else(|error| panic!("{op:?}: {error}"));
            // These may round otherwise, or give either zero.
            translation.is_exact &=
                !(Op::FMin..=Op::NClamp).contains(&op) && !(Op::Asin..=Op::Atanh).contains(&op) && op != Op::FMad;
            match translation.compare(&Executor::default(), translation.kernels().next().unwrap(), &inputs) {
                (Comparison::Same, 1..) => tried += 1,
                (other, _) => failures.push(format!("{op:?} of {operands:?} to {result:?}: {other:?}")),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(tried > 400, "only {tried} kernels ran");
}
