//! The structural passes on shapes that explode if handled blindly, and the passes that only a target or option calls.

use shirr_ir::{ErrorKind, Module, Op, parse, print, verify};
use shirr_rewrite::Settings;
use shirr_rewrite::passes::{self, Inlining};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// A compute shader in which `%x` is unknown, and whose `body` must define `%y`.
fn shader(functions: &str, body: &str) -> Module {
    let main = format!("compute @main(1) {{\n%x = load @data[0, 0]\n{body}\nstore @data[0, 0], %y\n}}");
    parse(&format!("buffer @data: [u32]\n{functions}\n{main}")).unwrap()
}

/// Instructions and operands.
fn size(module: &Module) -> usize {
    let bodies = module.functions.values().map(|function| &function.body);
    bodies.flat_map(|body| body.values().map(|value| 1 + body.args(value).len())).sum()
}

fn count(module: &Module, op: Op) -> usize {
    module.functions.values().flat_map(|function| function.body.insts()).filter(|inst| inst.op == op).count()
}

fn simplified(mut module: Module) -> Module {
    passes::simplify(&mut module, &Settings::default(), &mut ()).unwrap();
    verify(&module).unwrap();
    module
}

/// `depth` functions above `@f0`, each with this body, in which `@inner` is the one below.
fn tower(depth: usize, body: &str) -> Module {
    let level = |below: usize| {
        format!("fn @f{}(%x: u32) -> u32 {{ {} }}", below + 1, body.replace("@inner", &format!("@f{below}")))
    };
    let functions = "fn @f0(%x: u32) -> u32 { %y = imul %x, %x; return %y }\n".to_owned() + &lines(depth, level);
    shader(&functions, &format!("%y = call @f{depth}, %x"))
}

#[test]
fn calls_that_double_or_nest_too_deeply_stay_or_are_refused() {
    let doubling = tower(40, "%a = call @inner, %x; %b = call @inner, %a; return %b");
    let nesting = tower(1100, "%c = ult 1, %x; if %c; %y = call @inner, %x; return %y; end; return %x");
    for (mut module, reason) in [(doubling, "instructions"), (nesting, "deep")] {
        let error = passes::inline(&mut module, Inlining::Everything).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.message().contains(reason), "{error}");
        let module = simplified(module);
        assert!(count(&module, Op::Call) > 0 && size(&module) < 100_000);
    }
}

#[test]
fn a_long_chain_of_calls_needs_no_stack() {
    let module = tower(5000, "%y = call @inner, %x; return %y");
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(|| simplified(module));
    assert_eq!(count(&thread.unwrap().join().unwrap(), Op::Call), 0);
}

#[test]
fn only_calls_with_pointers_are_inlined_for_a_target_that_has_calls() {
    let functions = "fn.dont_inline @read(%p: ptr<Function, u32>) -> u32 { %y = load %p; return %y }
        fn @square(%x: u32) -> u32 { %y = imul %x, %x; return %y }";
    let mut module = shader(functions, "%v = variable u32; store %v, %x; %a = call @read, %v; %y = call @square, %a");
    passes::inline(&mut module, Inlining::Pointers).unwrap();
    let text = print(&module);
    assert!(text.contains("call @square") && !text.contains("@read"), "{text}");
}

/// A block with `exits` exits, each after a store to a variable of its own.
fn many_exits(exits: usize, are_read_after: bool) -> Module {
    let declare = lines(exits, |i| format!("%v{i} = variable u32; store %v{i}, 0"));
    let leave = lines(exits, |i| {
        format!("store %v{i}, %x; %t{i} = load %v{i}; %c{i} = ieq %t{i}, {i}; if %c{i}; exit %b; end")
    });
    let read =
        lines(exits * usize::from(are_read_after), |i| format!("%r{i} = load %v{i}; store @data[0, {i}], %r{i}"));
    shader("", &format!("{declare}%b = block\n{leave}end\n{read}%y = iadd %x, 1"))
}

#[test]
fn promotion_never_gives_every_exit_every_variable() {
    for are_read_after in [false, true] {
        let mut module = many_exits(2000, are_read_after);
        (0..3).for_each(|_| _ = passes::promote(&mut module));
        verify(&module).unwrap();
        assert!(size(&module) < 600_000, "{}", size(&module));
        assert_eq!(count(&module, Op::Variable) > 0, are_read_after);
    }
}

#[test]
fn nested_unrolling_stops_at_its_budget() {
    let open =
        lines(8, |i| format!("%l{i} = loop.unroll 0; %i{i} = param; %c{i} = ule 32, %i{i}; if %c{i}; exit %l{i}; end"));
    let close = lines(8, |i| format!("%n{0} = iadd %i{0}, 1; continue %l{0}, %n{0}; end", 7 - i));
    let module = simplified(shader("", &format!("{open}store @data[0, %i7], %i0\n{close}%y = iadd %x, 1")));
    assert!(count(&module, Op::Store) > 32 && size(&module) < 100_000);
}

#[test]
fn a_new_default_stays_open_until_it_is_frozen() {
    let mut module = shader("spec @n: u32 = 1 [SpecId 7]\nconst @m: u32 = imul @n, 3", "%y = iadd %x, @m");
    passes::set_spec_defaults(&mut module, &[(7, 5)]).unwrap();
    assert!(print(&module).contains("spec @n: u32 = 5"));
    let error = passes::specialize(&mut module, &[(8, 0)], true).unwrap_err();
    assert_eq!(error.message(), "no specialization constant has SpecId 8; the module has 7 (n)");
    passes::specialize(&mut module, &[], true).unwrap();
    assert!(print(&module).contains("iadd %x, 15"));
}

#[test]
fn keeping_one_entry_point_drops_what_only_the_others_call() {
    let mut module = shader("fn @helper() { return }\ncompute @other(1) { call @helper }", "%y = iadd %x, 1");
    passes::keep_entry_point(&mut module, 1);
    assert_eq!((module.entry_points[0].name.as_str(), module.live_functions().len()), ("main", 1));
}
