//! The limits of the SPIR-V target, on shaders that are too large to be test files.

use shirr::{ErrorKind, Level, Module, Options, Result, Target};

/// The size in bytes of a compute shader with this body, in which `%i` is a number and `%c` a condition.
fn size_of(body: &str) -> Result<usize> {
    let text = format!("buffer @b: [u32]\ncompute @main(1) {{\n%i = load @b[0, 0]; %c = ult %i, 7\n{body}\n}}");
    let options = Options { level: Level::None, ..Options::new(Target::Spirv(Default::default())) };
    Ok(Module::from_text(&text)?.compile(&options)?.bytes().len())
}

fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[track_caller]
fn assert_refused(body: &str, why: &str) {
    let error = size_of(body).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.message().contains(why), "{error}");
}

#[test]
fn fallthrough_grows_in_proportion() {
    let tower = |count| {
        let cases = repeat(count, |at| format!("case {at}; exit %b{at}"));
        let bodies = repeat(count, |at| format!("end; store @b[0, {at}], %i"));
        size_of(&format!("{}switch %i\n{cases}end\n{bodies}", repeat(count, |at| format!("%b{at} = block")))).unwrap()
    };
    assert!(tower(400) < 11 * tower(40));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    // Each of these `if`s is left early, and so is wrapped in a switch.
    let nest = |count| {
        repeat(count, |at| format!("%r{at} = if %c; if %c; if %c; exit %r{at}; end; store @b[0, 1], 1; end"))
            + &"end; store @b[0, 2], 2\n".repeat(count)
    };
    assert!(size_of(&nest(500)).is_ok());
    assert_refused(&nest(520), "nest more than 1023 deep");
}

#[test]
fn flags_past_the_limit_are_refused() {
    let (loops, exits) =
        (repeat(300, |at| format!("%l{at} = loop")), repeat(300, |at| format!("if %c; exit %l{at}; end")));
    assert_refused(&(loops + &exits + &repeat(300, |at| format!("continue %l{}; end", 299 - at))), "flags");
}

#[test]
fn an_instruction_that_is_too_long_is_refused() {
    assert_refused(&format!("%{} = iadd %i, 1; store @b[0, 0], %{0}", "x".repeat(1 << 18)), "65,535 words");
}
