//! What each kind of instruction and of control flow is read as. The cases are in `forms.txt`.

use crate::{framed, read};

/// Each case: `== title`, declarations, `--`, the body of `%f`, `--`, and lines that the IR must have in this order.
const CASES: &str = include_str!("forms.txt");

fn cases() -> impl Iterator<Item = (&'static str, Vec<u8>, &'static str)> {
    CASES.split("== ").skip(1).map(|case| {
        let (title, rest) = case.split_once('\n').unwrap();
        let [declarations, body, expected] = rest.split("--\n").collect::<Vec<_>>()[..] else { panic!("{title}") };
        (title, framed(declarations, body), expected)
    })
}

/// The module of every case.
pub fn modules() -> impl Iterator<Item = Vec<u8>> {
    cases().map(|(_, bytes, _)| bytes)
}

#[test]
fn instructions_take_their_canonical_forms() {
    let mut failures = String::new();
    for (title, bytes, expected) in cases() {
        let text = read(&bytes).map_or_else(|error| error.to_string(), |module| shirr_ir::print(&module));
        let mut lines = text.lines();
        let wanted = expected.lines().map(str::trim).filter(|line| !line.is_empty());
        if let Some(missing) = wanted.into_iter().find(|wanted| !lines.any(|line| line.contains(wanted))) {
            failures += &format!("== {title}: no `{missing}` in\n{text}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn big_endian_modules_read_the_same() {
    for bytes in modules() {
        let swapped: Vec<u8> = bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
        assert_eq!(shirr_ir::print(&read(&swapped).unwrap()), shirr_ir::print(&read(&bytes).unwrap()));
    }
}

#[test]
fn disassembly_names_the_instructions() {
    let text = shirr_front::disassemble(&framed("", "OpReturnValue %n")).unwrap();
    assert!(text.contains("OpEntryPoint GLCompute %2 \"main\"") && text.contains("OpReturnValue"), "{text}");
}
