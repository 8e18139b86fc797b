//! Whether `RelaxedPrecision` stays where the input put it.
//!
//! The interpreter computes at full precision whatever the decoration says, so a plain comparison cannot tell.

use shirr::ir::interpret::{Comparison, compare_on};
use shirr::ir::{Flags, Inst, Module, Op, Scalar};

use crate::Checked;
use crate::generate::Program;

/// Fails if compiling `program` into `output` lost the decoration, or spread it to a result that did not depend on it.
pub fn check(program: &Program, output: &Module, exact: bool) -> Checked {
    if has(output, is_full_arithmetic) && !has(&program.module, is_full_arithmetic) && has(&program.module, is_relaxed)
    {
        return Err("relaxed precision is lost: only the output has arithmetic at full precision".into());
    }
    if !has(output, is_relaxed) {
        return Ok(());
    }
    let (before, after) = (without_relaxed_values(&program.module), without_relaxed_values(output));
    match compare_on(&before, &after, &after.entry_points[0], &program.inputs, exact) {
        Comparison::Differs(how) => Err(format!("relaxed precision spreads: without the values that have it, {how}")),
        _ => Ok(()),
    }
}

fn has(module: &Module, test: fn(&Inst) -> bool) -> bool {
    module.functions.values().any(|function| function.body.insts().iter().any(test))
}

fn is_relaxed(inst: &Inst) -> bool {
    inst.flags.contains(Flags::RELAXED) && inst.ty.scalar() == Some(Scalar::F32)
}

fn is_full_arithmetic(inst: &Inst) -> bool {
    matches!(inst.op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma)
        && inst.ty.scalar() == Some(Scalar::F32)
        && !is_relaxed(inst)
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

    /// A sum and its square, each stored.
    fn module([sum, square]: [&str; 2]) -> Module {
        let body = format!(
            "%x = load @b[0]; %y = fadd{sum} %x, 1; store @b[1], %y; %z = fmul{square} %y, %y; store @b[2], %z"
        );
        shirr::ir::parse(&format!("buffer @b {{ x: f32, y: f32, z: f32 }}; compute @main(1) {{ {body} }}")).unwrap()
    }

    #[test]
    fn a_lost_or_spread_decoration_is_found() {
        let cases = [
            (["", ".relaxed"], ["", ".relaxed"], None),
            ([".relaxed", ""], [".relaxed", ""], None),
            ([".relaxed", ".relaxed"], ["", ".relaxed"], Some("is lost")),
            (["", ".relaxed"], [".relaxed", ".relaxed"], Some("spreads")),
            (["", ""], ["", ".relaxed"], Some("spreads")),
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
