//! Legalized code is held against its input in the interpreter, for targets that lack as much as possible.

use shirr_ir::interpret::{Comparison, Inputs, Random, call, compare};
use shirr_ir::spirv::StorageClass;
use shirr_ir::*;
use shirr_lower::legalize::{Target, legalize, merge_accesses};

use crate::operands::{operand, signatures};

/// A target with only the arithmetic that nothing else can stand in for.
struct Bare {
    offset: Type,
    /// Whether variables keep their typed accesses, and no vector can be moved.
    is_typed: bool,
}

const BYTES: Bare = Bare { offset: Type::U64, is_typed: false };
const TYPED: Bare = Bare { offset: Type::U32, is_typed: true };

impl Target for Bare {
    fn offset_type(&self, space: StorageClass) -> Option<Type> {
        use StorageClass::*;
        match space {
            Uniform | StorageBuffer | PushConstant => Some(self.offset),
            PhysicalStorageBuffer => Some(Type::U64),
            Function | Private | Workgroup if !self.is_typed => Some(Type::U32),
            _ => None,
        }
    }

    fn can_access(&self, _: StorageClass, vector: Type, alignment: u32) -> bool {
        let size = vector.lanes() * vector.scalar().map_or(0, Scalar::bytes);
        !self.is_typed && vector.lanes() != 3 && size <= alignment.min(16)
    }

    fn is_native(&self, op: Op, result: Type, operand: Type) -> bool {
        use Op::*;
        let width = |ty: Type| ty.scalar().map_or(0, Scalar::bits);
        let is_narrow = |ty| matches!(width(ty), 8 | 16);
        let resizes = [result, operand].map(width).contains(&32) || !(is_narrow(result) || is_narrow(operand));
        let is_native = match op {
            UConvert | SConvert | FConvert | Bitcast => return resizes || op == Bitcast,
            IAdd | ISub | IMul | UDiv | URem | SDiv | SRem | And | Or | Xor | Shl | UShr | SShr | ULt | ULe | SLt
            | SLe => true,
            FAdd | FSub | FMul | FDiv | FEq | FLt | FLe | UToF | SToF | FToU | FToS | Copy => true,
            Select | IEq => !operand.is_bool(),
            BitCount | BitReverse | UHighestBit | Floor | Ceil | Trunc | RoundEven => width(operand) == 32,
            Sqrt | Exp2 | Log2 | Sin | Cos => width(operand) == 32,
            _ => false,
        };
        is_native && !is_narrow(result) && !is_narrow(operand)
    }
}

/// Checks what the module's documentation promises of each instruction.
fn assert_legal(module: &Module, target: &Bare) {
    for body in module.functions.values().map(|function| &function.body) {
        for (value, inst) in body.values().zip(body.insts()) {
            let (args, ty) = (body.args(value), |value| module.type_of(body, value));
            let is_legal = match inst.op {
                Op::Load | Op::Store | Op::Atomic => {
                    let (space, pointee) = module.types.pointee(ty(args[0])).unwrap();
                    let root = body.matches(args[0], Op::Offset).map(|offset| offset[0]);
                    let alignment = MemoryFields(inst.imm).alignment().unwrap_or(16);
                    root.is_some() == target.offset_type(space).is_some()
                        && root.is_none_or(|root| body.op_of(root) != Some(Op::Offset))
                        && (module.part_count(pointee).is_none() || target.can_access(space, pointee, alignment))
                }
                Op::Extract => !matches!(body.op_of(args[0]), None | Some(Op::Construct)) && ty(value).is_scalar(),
                Op::Construct => args.iter().all(|&arg| ty(arg).is_scalar()),
                Op::Call => args.iter().all(|&arg| module.part_count(ty(arg)).is_none()),
                op if op.is(Traits::LANEWISE) => {
                    let operand = ty(args[usize::from(op == Op::Select)]);
                    !operand.is_numeric() || (operand.is_scalar() && target.is_native(op, inst.ty, operand))
                }
                op => module.part_count(inst.ty).is_none() && matches!(op.info().meaning, Meaning::Elsewhere),
            };
            assert!(is_legal, "{value:?} is an illegal `{}` in\n{}", inst.op.name(), print(module));
        }
    }
}

fn legalized(module: &Module, target: &Bare) -> Module {
    let mut module = module.clone();
    legalize(&mut module, target, &mut ()).unwrap();
    verify(&module).unwrap_or_else(|error| panic!("{error}\n{}", print(&module)));
    assert_legal(&module, target);
    module
}

/// Merging needs equal offsets to be one value, as they are after selection.
fn merged(mut module: Module, target: &Bare) -> Module {
    shirr_rewrite::select(&mut module, &Default::default(), &shirr_lower::Machine, &mut ()).unwrap();
    merge_accesses(&mut module, target);
    verify(&module).unwrap_or_else(|error| panic!("{error}\n{}", print(&module)));
    module
}

/// Checks that a shader behaves the same on both targets, and how many lines hold each text on the first.
fn check(source: &str, counts: &[(usize, &str)]) {
    let module = parse(source).unwrap();
    for target in [&TYPED, &BYTES] {
        let after = merged(legalized(&module, target), target);
        let text = print(&after);
        [0, 3]
            .into_iter()
            .for_each(|seed| assert_eq!(compare(&module, &after, seed, true), Comparison::Same, "\n{text}"));
        for &(count, pattern) in counts.iter().filter(|_| !target.is_typed) {
            assert_eq!(text.lines().filter(|line| line.contains(pattern)).count(), count, "`{pattern}` in\n{text}");
        }
    }
}

/// How far a result may be from the nearest: nothing for most ops, and well within Vulkan's bound for the rest.
fn tolerance(op: Op, scalar: Scalar, expected: f64, operands: &[f64]) -> f64 {
    let unit = [1e-3, f32::EPSILON.into(), f64::EPSILON].get(scalar as usize).copied().unwrap_or(0.0);
    unit * match op {
        Op::Asin | Op::Acos | Op::Atan | Op::Atan2 | Op::Tan | Op::Sqrt | Op::Rsqrt => 4.0 * expected.abs(),
        Op::Sinh | Op::Cosh | Op::Tanh => (16.0 + 2.0 * operands[0].abs().min(100.0)) * expected.abs(),
        Op::Asinh | Op::Acosh | Op::Atanh => 4.0 * expected.abs().max(1.0),
        Op::Fma => (operands[0] * operands[1]).abs() + expected.abs(),
        _ => 0.0,
    }
}

#[test]
fn every_lanewise_op_is_built_from_the_fewest() {
    let (mut random, mut tried) = (Random(1), 0);
    let is_primitive = |op: &&Op| op.is(Traits::LANEWISE) && matches!(op.info().meaning, Meaning::Lane(_));
    for &op in Op::ALL.iter().filter(is_primitive).filter(|&&op| op != Op::Copy) {
        for (operands, result) in signatures(op) {
            let mut module = Module::default();
            let types: Vec<Type> = operands.iter().map(|&scalar| scalar.into()).collect();
            let function = module.functions.push(Function::new(None, &types, result.into()));
            let mut builder = Builder::with_params(&mut module, function);
            let value = builder.push(op, result.into(), 0, &builder.body.values().collect::<Vec<_>>());
            builder.statement(Op::Return, 0, &[value]);
            builder.finish(function);
            if verify(&module).is_err() {
                continue;
            }
            let module = legalized(&module, &BYTES);
            for _ in 0..if module.functions[function].body.len() > types.len() + 2 { 120 } else { 0 } {
                let args: Vec<_> =
                    operands.iter().map(|&ty| Number::splat(ty.into(), operand(&mut random, op, ty))).collect();
                let Some(expected) = evaluate(op, result.into(), 0, &args.iter().collect::<Vec<_>>()) else { continue };
                let found = call(&module, function, &args, &Inputs::default()).unwrap().result[0].1;
                let numbers: Vec<f64> = args.iter().zip(&operands).map(|(arg, ty)| ty.decode(arg.bits[0])).collect();
                let (a, b) = (result.decode(expected.bits[0]), result.decode(found.unwrap_or(0)));
                let bound = tolerance(op, result, a, &numbers);
                let is_open = (op == Op::Fma && !b.is_finite())
                    || (matches!(op, Op::FMin | Op::FMax | Op::NMin | Op::NMax) && a == b);
                let is_close = (a.is_nan() && b.is_nan()) || (bound > 0.0 && (a - b).abs() <= bound + 1e-38);
                assert!(
                    found == Some(expected.bits[0]) || is_close || is_open,
                    "{op:?} of {operands:?} {numbers:?} is {b}, not {a}"
                );
                tried += 1;
            }
        }
    }
    assert!(tried > 15_000, "only {tried} values were tried");
}

#[test]
fn matrices_of_either_order_are_read_and_written() {
    let source = "
        struct $B [Block] { rows: f32x3x2 [Offset 0, RowMajor, MatrixStride 16], columns: f32x3x2 [Offset 48, MatrixStride 16], i: u32 [Offset 80] }
        global @b: StorageBuffer $B [Binding 0]
        compute @main(1) {
          %rows = load @b[0]; %columns = load @b[1]; %i = load @b[2]; %j = and %i, 1
          store @b[1], %rows; store @b[0], %columns
          %column = load @b[0, %j]; %twice = fadd %column, %column; store @b[0, 0], %twice
          %lane = load @b[0, %j, %j]; store @b[1, %j, 2], %lane
        }";
    check(source, &[]);
}

#[test]
fn aggregates_pass_through_regions_and_calls() {
    let source = "
        struct $S { flag: bool, pair: [f32x2; 2], n: i32 }
        buffer @b { n: u32, v: f32x2, w: f32x4, rest: [u32] }
        fn @step(%s: $S, %p: ptr<Function, $S>) -> $S {
          %n = extract.2 %s; %m = iadd %n, 3; %t = insert.2 %s, %m; store %p, %s; return %t
        }
        compute @main(1) {
          %p = variable $S; %n = load @b[0]; %v = load @b[1]; %odd = ult %n, 2
          %pair: [f32x2; 2] = construct %v, f32x2(1, 2); %first: $S = construct %odd, %pair, %n
          %l = loop %first
            %s = param; %next = call @step, %s, %p; %k = extract.2 %next; %done = ult 50, %k
            if %done; exit %l, %next; end
            continue %l, %next
          end
          %last = result; %old = load %p; %flag = extract.0 %old; %either = select %flag, %last, %old
          %count = extract.2 %either; %length = array_length.3 @b; store @b[3, 0], %count; store @b[3, 1], %length
          %lane = and %n, 3; %w = load @b[2]; %x = extract_dynamic %w, %lane; %y = insert_dynamic %w, %x, 1
          %z: f32x4 = shuffle.5.0.1.4 %y, %v; store @b[2], %z
        }";
    check(source, &[(1, "buffer_size")]);
}

#[test]
fn large_arrays_are_copied_and_cleared_by_loops() {
    let source = "
        buffer @b { from: [u32; 1100], to: [u32; 1100], last: u32 }
        compute @main(1) {
          %kept = load @b[0]; store @b[0], zero
          %copied = load @b[1]; store @b[0], %copied
          %last = extract.1099 %kept; store @b[2], %last; store @b[1], %kept
        }";
    check(source, &[(4, "loop"), (5, "store")]);
}

#[test]
fn a_copy_that_overlaps_itself_reads_before_it_writes() {
    let source = "
        buffer @a { words: [u32; 70], last: u32 } [Binding 0]
        buffer @b { first: u32, words: [u32; 70] } [Binding 0]
        compute @main(1) { %words = load @a[0]; store @b[1], %words }";
    check(source, &[(0, "loop")]);
}

#[test]
fn initializers_become_stores_or_tables() {
    let source = "
        buffer @b: [u32]
        global @table: Private [u32; 4] = (2, 3, 5, 7)
        global @counts: Private [u32; 2] = (10, 20)
        global @tile: Workgroup [[u32; 25]; 3] = zero
        global @few: Workgroup [u32; 3] = zero
        global @one: Workgroup u32 = 0
        compute @main(4) {
          %local = variable [u32; 4]; store %local, (11, 13, 17, 19)
          %i = load @LocalInvocationIndex; %j = and %i, 1; store @counts[%j], %i
          %0 = load @table[%i]; %1 = load %local[%i]; %2 = load @counts[1]; %3 = load @tile[2, 4]; %4 = load @few[2]; %5 = load @one
          %6 = iadd %0, %1; %7 = iadd %2, %3; %8 = iadd %4, %5; %9 = iadd %6, %7; %sum = iadd %8, %9; store @b[0, %i], %sum
        }";
    check(source, &[(0, "variable"), (2, "] = ("), (1, "barrier"), (1, "loop")]);
}

/// Four neighbouring words are copied, with `between` in the middle.
fn copying(header: &str, index: &str, between: &str) -> String {
    format!(
        "{header}
        buffer @a: [u32]
        buffer @b: [u32]
        compute @main(1) {{
          %n = load @a[0, 100]; %0 = {index}; %1 = iadd %0, 1; %2 = iadd %1, 1; %3 = iadd %0, 3
          %x = load @a[0, %0]; %y = load @a[0, %1]; store @b[0, %0], %y; store @b[0, %1], %x
          {between}
          %w = load @a[0, %3]; %z = load @a[0, %2]; store @b[0, %3], %z; store @b[0, %2], %w
        }}"
    )
}

#[test]
fn neighbours_merge_unless_something_forbids_it() {
    check(&copying("no_alias", "shl %n, 2", ""), &[(1, "u32x4 = construct"), (2, "load"), (1, "store")]);
    check(&copying("no_alias", "shl %n, 1", ""), &[(3, "load"), (2, "store")]);
    check(&copying("no_alias", "imul %n, 3", ""), &[(5, "load"), (4, "store")]);
    check(&copying("", "shl %n, 2", ""), &[(3, "load"), (2, "store")]);
    check(&copying("no_alias", "shl %n, 2", "fence Device, 72"), &[(3, "load"), (2, "store")]);
    check(&copying("no_alias", "shl %n, 2", "%v = load @b[0, %n]; store @a[0, %3], %v"), &[(4, "load"), (3, "store")]);
}

#[test]
fn loads_narrow_to_the_lanes_that_are_used() {
    let source = "
        buffer @b { v: f32x4, w: f32x4, sum: f32 }
        compute @main(1) {
          %v = load @b[0]; %z = extract.2 %v; %w = load.volatile @b[1]; %x = extract.0 %w; %sum = fadd %x, %z; store @b[2], %sum
        }";
    let module = parse(source).unwrap();
    let after = merged(legalized(&module, &BYTES), &BYTES);
    let loads = after.functions.values().flat_map(|function| function.body.insts()).filter(|inst| inst.op == Op::Load);
    let mut lanes: Vec<_> = loads.map(|load| load.ty.lanes()).collect();
    lanes.sort_unstable();
    assert_eq!(lanes, [1, 4]);
    assert_eq!(compare(&module, &after, 0, true), Comparison::Same);
}

#[test]
fn only_memory_that_nothing_can_write_is_read_only() {
    for (header, expected) in [("no_alias", true), ("", false)] {
        let module = legalized(&parse(&copying(header, "shl %n, 2", "")).unwrap(), &BYTES);
        let mut loads = module.functions.values().flat_map(|f| f.body.insts()).filter(|inst| inst.op == Op::Load);
        assert!(loads.all(|load| (load.imm & MemoryFields::READ_ONLY != 0) == expected));
    }
}

#[test]
fn an_aggregate_too_large_to_split_is_refused() {
    let mut module = parse("fn @f(%a: [[u32; 60000]; 60000]) { return }").unwrap();
    assert_eq!(legalize(&mut module, &BYTES, &mut ()).unwrap_err().kind(), ErrorKind::Limit);
}
