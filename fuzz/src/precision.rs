//! Whether `RelaxedPrecision` stays where the input put it.
//!
//! The interpreter computes at full precision whatever the decoration says, so a plain comparison cannot tell.

use std::collections::HashSet;

use shirr::ir::interpret::{Comparison, compare_on};
use shirr::ir::{Flags, Inst, Module, Op, Scalar};

use crate::Checked;
use crate::generate::Program;

const ARITHMETIC: [Op; 5] = [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::Fma];

/// Fails if the arithmetic of a source line has another precision in `output` than in `program`, or if a result
/// depends on a relaxed value only in `output`.
pub fn check(program: &Program, output: &Module, exact: bool) -> Checked {
    let given: HashSet<_> = floats(&program.module).map(|(inst, line)| (line, is_relaxed(&inst))).collect();
    for (inst, line) in floats(output).filter(|(inst, _)| ARITHMETIC.contains(&inst.op)) {
        if !given.contains(&(line, is_relaxed(&inst))) && given.contains(&(line, !is_relaxed(&inst))) {
            let change = if is_relaxed(&inst) { "spreads to" } else { "is lost on" };
            return Err(format!("relaxed precision {change} the `{}` of line {line}", inst.op.name()));
        }
    }
    if !output.functions.values().any(|function| function.body.insts().iter().any(is_relaxed)) {
        return Ok(());
    }
    let (before, after) = (without_relaxed_values(&program.module), without_relaxed_values(output));
    match compare_on(&before, &after, &after.entry_points[0], &program.inputs, exact) {
        Comparison::Differs(how) => Err(format!("relaxed precision spreads: without the values that have it, {how}")),
        _ => Ok(()),
    }
}

/// Each instruction that gives 32-bit floats and has a source line, with that line.
fn floats(module: &Module) -> impl Iterator<Item = (Inst, u32)> {
    module.functions.values().map(|function| &function.body).flat_map(move |body| {
        let floats = body.values().filter(|&value| body[value].ty.scalar() == Some(Scalar::F32));
        floats.filter_map(|value| Some((body[value], module.lines[body.origin(value).line.expand()?].line)))
    })
}

fn is_relaxed(inst: &Inst) -> bool {
    inst.flags.contains(Flags::RELAXED) && inst.ty.scalar() == Some(Scalar::F32)
}

/// The module with every relaxed value undefined, so that the interpreter tracks what depends on one.
fn without_relaxed_values(module: &Module) -> Module {
    let mut module = module.clone();
    for function in module.live_functions() {
        module.rebuild(function, |out| {
            for value in out.old.values() {
                out.copy(value);
                if is_relaxed(&out.old[value]) {
                    let undefined = out.builder.undef(out.old[value].ty);
                    out.set(value, undefined);
                }
            }
        });
    }
    module
}

#[cfg(test)]
mod tests {
    use shirr::ir::interpret::Inputs;

    use super::*;

    /// Two sums on lines 1 and 2, of which these are stored.
    fn module([first, second, stored]: [&str; 3]) -> Module {
        let sums = format!("line 1; %y = fadd{first} %x, 1; line 2; %z = fadd{second} %x, 1");
        let body = format!("%x = load @b[0]; {sums}; store @b[0], {stored}");
        shirr::ir::parse(&format!("buffer @b: f32; compute @main(1) {{ {body} }}")).unwrap()
    }

    #[test]
    fn a_lost_or_spread_decoration_is_found() {
        let cases = [
            (["", ".relaxed", "%y"], ["", ".relaxed", "%y"], None),
            (["", ".relaxed", "%z"], ["", ".relaxed", "%y"], None),
            (["", ".relaxed", "%z"], ["", "", "%z"], Some("is lost on the `fadd` of line 2")),
            (["", ".relaxed", "%z"], [".relaxed", ".relaxed", "%z"], Some("spreads to the `fadd` of line 1")),
            (["", ".relaxed", "%y"], ["", ".relaxed", "%z"], Some("spreads: without the values that have it")),
        ];
        for (before, after, complaint) in cases {
            let source = module(before);
            let program = Program { inputs: Inputs::seeded(&source, &source.entry_points[0], 0), module: source };
            let found = check(&program, &module(after), false).err();
            assert_eq!(found.is_some(), complaint.is_some(), "{before:?} to {after:?}: {found:?}");
            assert!(found.unwrap_or_default().contains(complaint.unwrap_or_default()));
        }
    }
}
