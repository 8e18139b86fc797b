//! What runs give is tested by the data files under `tests/files`. These tests are about stopping and comparing.

use super::*;
use crate::parse;

fn shader(body: &str) -> crate::Module {
    let declarations = "buffer @a: [u32]; buffer @b: [u32]; buffer @f: [f32]; global @tile: Workgroup [u32; 16]";
    parse(&format!("{declarations}\ncompute @main(16) {{ %i = load @LocalInvocationIndex; {body} }}")).unwrap()
}

#[test]
fn a_run_says_why_it_stopped() {
    for (body, why) in [
        (
            "%c = ult %i, 8; if %c; barrier 2, 2, 0; end",
            "undefined behaviour: a barrier that not every invocation reaches",
        ),
        (
            "%c = ult %i, 8; if %c; barrier 2, 2, 0; else; barrier 2, 2, 0; end",
            "undefined behaviour: a barrier that not every invocation reaches",
        ),
        ("%x = load @tile[%i]; %c = ieq %x, 0; if %c; end", "undefined behaviour: a branch on an undefined value"),
        ("store @tile[16], 1", "undefined behaviour: a store through a stray pointer"),
        ("unreachable", "undefined behaviour: reaching `unreachable`"),
        ("%l = loop; continue %l; end", "it does not finish within the interpreter's budget"),
        ("opaque EmitVertex()", "the interpreter cannot run OpEmitVertex"),
    ] {
        let module = shader(body);
        let stop = run(&module, &module.entry_points[0], &Inputs { budget: 10_000, ..Inputs::default() }).unwrap_err();
        assert_eq!(stop.to_string(), why);
    }
}

/// The first difference that any of a few seeds shows.
fn difference(before: &str, after: &str, exact: bool) -> Option<String> {
    (0..5).find_map(|seed| match compare(&shader(before), &shader(after), seed, exact) {
        Comparison::Same => None,
        Comparison::Differs(how) => Some(how),
        Comparison::CannotRun(why) => panic!("{why}"),
    })
}

#[test]
fn comparison_finds_miscompiles() {
    for (before, after, how) in [
        (
            "store @a[0, %i], %i",
            "store @a[0, %i], 0",
            "entry point `main`: byte 4 of set 0, binding 0 (`a`) is 0 instead of 1",
        ),
        // A load moves past a store to a buffer that may be the same.
        (
            "store @a[0, %i], 77; %x = load @b[0, %i]; %y = iadd %x, 1; store @b[0, %i], %y",
            "%x = load @b[0, %i]; store @a[0, %i], 77; %y = iadd %x, 1; store @b[0, %i], %y",
            "instead of 78",
        ),
        ("%c = ine %i, 0; if %c; %q = udiv 9, %i; end", "%q = udiv 9, %i", "only the output makes a division by zero"),
        (
            "%s = reduce.iadd %i; %c = ult %i, 3; if %c; store @a[0, %i], %s; end",
            "%c = ult %i, 3; if %c; %s = reduce.iadd %i; store @a[0, %i], %s; end",
            "is 3 instead of 120",
        ),
        (
            "%x = load @f[0, %i]; %y = fmul %x, 3; store @f[0, %i], %y",
            "%x = load @f[0, %i]; %y = fmul %x, 3.01; store @f[0, %i], %y",
            "`f`",
        ),
    ] {
        let found = difference(before, after, false);
        assert!(found.as_ref().is_some_and(|found| found.contains(how)), "{after}: {found:?}");
    }
}

#[test]
fn comparison_allows_what_the_language_does() {
    let quotient =
        |how: &str| format!("%x = load @f[0, %i]; %y = {how}; %z = fsub %y, %x; %w = bitcast %z; store @a[0, %i], %w");
    let (divided, multiplied) = (quotient("fdiv %x, 1.1"), quotient("fmul %x, 0.90909094"));
    assert_eq!(difference(&divided, &multiplied, false), None);
    assert!(difference(&divided, &multiplied, true).is_some());
    // Near zero, this function's result hardly moves with its operand, but a device may still round it differently.
    let power = |then: &str| {
        format!(
            "%x = load @f[0, %i]; %s = fmul %x, 0.001; %y = exp2 %s; %z = {then}; %w = bitcast %z; store @a[0, %i], %w"
        )
    };
    assert_eq!(difference(&power("copy %y"), &power("fmul %y, 1.0000001"), false), None);
    // A device may flush a subnormal number, and no other.
    let is_zero =
        |factor: &str| format!("%x = fmul 1e-20, {factor}; %c = feq %x, 0; %w = select %c, 1, 0; store @a[0, %i], %w");
    assert_eq!(difference(&is_zero("1e-20"), &is_zero("0"), false), None);
    assert!(difference(&is_zero("1e-10"), &is_zero("0"), false).is_some());
    assert_eq!(difference("%x = shl %i, 32; store @a[0, %i], %x", "store @a[0, %i], 5", true), None);
    assert_eq!(difference("store @a[0, 0], %i", "store @a[0, 0], 3", true), None);
}
