use super::*;
use crate::{Builder, ErrorKind, Function, Type, parse};

const DECLARATIONS: &str = "buffer @b { n: u32, rest: [f32] }; global @in: Input f32x2 [Location 0]
    global @texture: UniformConstant sampled<image<f32, 2D>>; fn @g(%x: u32) -> u32 { return %x }";

/// Bodies that the parser reads and the verifier refuses, with what it says.
const BODIES: &[(&str, &str)] = &[
    ("if %c; %y = iadd %i, 1; end; %z = iadd %y, 1", "not visible"),
    ("if %c; %y = iadd %i, 1; else; %z = iadd %y, 1; end", "not visible"),
    ("%r = block; end; exit %r", "a region that it is not in"),
    ("%r = block; continue %r; end", "no loop"),
    ("%l = loop 0; %p = param; continue %l, 1.0; end", "loop's parameters"),
    ("%l = loop 0, 0; %p = param; end", "parameters do not match"),
    ("%r = if %c; exit %r, 1; end", "exits from one region differ"),
    ("%r = block; exit %r, 1; end", "results do not match"),
    ("%y = iadd %i, 1; %r: u32 = result", "out of place"),
    ("return; %y = iadd %i, 1", "follow a terminator"),
    ("return %i", "result type"),
    ("switch %i; case 1; case 2, 1; end", "two cases"),
    ("switch %i; case %i; end", "no constant"),
    ("block; else; end", "this kind of region"),
    ("if %i; end", "do not fit"),
    ("%y = iadd %i", "number of operands"),
    ("%y: bool = flt %v, %v", "do not fit"),
    ("%y = select %c, %v, %v", "do not fit"),
    ("%y: f32 = extract.2 %v", "out of range"),
    ("%y = shuffle.0.4 %v, %v", "out of range"),
    ("%y: f32x4 = construct %v, 1", "do not fit"),
    ("%y: f64 = from_half_bits %i", "do not fit"),
    ("%y: u32 = to_half_bits f16(1)", "do not fit"),
    ("%y: u64 = bitcast %v", "do not fit"),
    ("%y: f32x2 = mat_vec f32x2x3(0), %v", "do not fit"),
    ("%y: ptr<StorageBuffer, u32> = access @b, %i", "not constant"),
    ("%y: ptr<Private, u32> = access @b, 0", "do not fit"),
    ("%y = load @b", "no size"),
    ("%y = array_length.0 @b", "do not fit"),
    ("store @in, %v", "read-only"),
    ("store @b[0], %v", "do not fit"),
    ("%y = atomic.fadd @b[0], 1, 0, 1", "do not fit"),
    ("barrier %i, 2, 0", "must be constant"),
    ("%y = reduce.fadd %i", "do not fit"),
    ("%y = derivative.9 %v", "no such variant"),
    ("%y = call @g, %v", "callee"),
    ("%t = load @texture; %y = sample %t, 0.5", "coordinate"),
    ("%t = load @texture; %y = sample_lod %t, %v", "level"),
    ("%t = load @texture; %y = sample.bias %t, %v", "operand mask"),
    ("%t = load @texture; %y = fetch %t, (0, 0)", "may not have a sampler"),
    ("opaque EmitStreamVertex(arg u32)", "do not fit"),
];

const MODULES: &[(&str, &str)] = &[
    ("fn @a() { call @b }; fn @b() { call @c }; fn @c() { call @b }", "may not recurse: `b` calls `c` calls `b`"),
    ("struct $S { inner: [$S; 2] }", "contains itself"),
    ("struct $S { next: ptr<Private, $S> }", "contains itself"),
    ("type $A = [u32; 0]", "length out of range"),
    ("type $A = [u32; 1.0]", "no integer"),
    ("type $A = image<f32, SubpassData, arrayed, storage>", "arrayed or sampled input attachment"),
    ("global @g: Private [u32]", "the variable `g` has no size"),
    ("global @g: Private u32 = f32(1)", "initializer"),
    ("global @g: Input f32 [BuiltIn GlobalInvocationId]", "built-in of the wrong type"),
    ("spec @s: u32 = 1; const @c: f32 = iadd @s, 1", "do not fit"),
    ("fn @f(%x: u32) {}; entry GLCompute \"f\" @f", "the entry point `f` has parameters"),
    ("fn @f() {}; entry GLCompute \"f\" @f [LocalSize 1]", "workgroup size"),
];

#[test]
fn malformed_text_is_refused() {
    let function = |body: &str| format!("{DECLARATIONS}; fn @f(%c: bool, %i: u32, %v: f32x2) {{ {body} }}");
    parse(&function("")).unwrap();
    let bodies = BODIES.iter().map(|&(body, message)| (function(body), message));
    for (text, message) in bodies.chain(MODULES.iter().map(|&(text, message)| (text.into(), message))) {
        let error = parse(&text).expect_err(&text);
        assert!(error.kind() == ErrorKind::Invalid && error.message().contains(message), "{text}: {error}");
    }
}

type Write = fn(&mut Builder);

/// The error for a body that text cannot spell.
fn refusal(write: Write) -> Error {
    let mut module = Module::default();
    let name = module.text("f");
    let function = module.functions.push(Function::new(Some(name), &[], Type::VOID));
    let mut builder = Builder::new(&mut module);
    write(&mut builder);
    builder.finish(function);
    verify(&module).unwrap_err()
}

#[test]
fn malformed_bodies_are_refused() {
    let cases: [(Write, &str); 6] = [
        (|b| _ = b.open(Op::Block, 0, &[]), "ends inside an arm"),
        (|b| _ = b.statement(Op::End, 7, &[]), "no terminator"),
        (|b| _ = b.statement(Op::Return, 0, &[Value::local(9)]), "not visible"),
        (|b| _ = b.statement(Op::Return, 0, &[crate::Const::from_u32(9).into()]), "not defined"),
        (|b| _ = b.push(Op::Variable, Type::from_u32(999), 0, &[]), "not defined"),
        (|b| _ = b.statement(Op::Call, u32::MAX, &[]), "callee"),
    ];
    for (write, message) in cases {
        let error = refusal(write).to_string();
        assert!(error.starts_with("in function `f`: ") && error.contains(message), "{error}");
    }
}

#[test]
fn nesting_has_limits() {
    let regions = |depth: usize| parse(&format!("fn @f() {{ {}{} }}", "block;".repeat(depth), "end;".repeat(depth)));
    let structs = |depth: usize| {
        let outer = (1..depth).map(|level| format!("struct $s{level} {{ inner: $s{} }}\n", level - 1));
        parse(&format!("struct $s0 {{ x: u32 }}\n{}", outer.collect::<String>()))
    };
    assert!(regions(crate::MAX_REGION_DEPTH).is_ok() && structs(MAX_TYPE_DEPTH).is_ok());
    assert_eq!(regions(crate::MAX_REGION_DEPTH + 1).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(structs(MAX_TYPE_DEPTH + 1).unwrap_err().kind(), ErrorKind::Limit);
}
