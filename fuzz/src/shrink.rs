//! Makes a program that shows a bug as small as it can, and writes it as a test file.

use std::fmt::Write;

use shirr::ir::interpret::{Reference, Slot};
use shirr::ir::{
    Algebra, Body, Copier, Effect, Func, Module, Op, Regions, Scalar, Value, format_scalar, print, verify,
};

use crate::generate::Program;

/// One way to make a function smaller.
#[derive(Clone, Copy)]
enum Cut {
    /// Drops every whole statement in a range of positions. Their values become constants.
    Range(Value, Value),
    /// Puts an operand in the place of an instruction.
    Operand(Value, Value),
    /// Puts the inside of an arm, which has this marker, in the place of its region.
    Arm(Value),
}

/// Whether the generator needs this instruction to keep the program free of races and undefined behaviour.
fn is_scaffolding(body: &Body, value: Value) -> bool {
    body.origin(value).name.is_some()
}

fn stand_in(out: &mut Copier, value: Value) {
    let ty = out.old[value].ty;
    let constant = if ty.scalar().is_some() { out.literal(ty, 1.0) } else { out.module.constants.zero(ty).into() };
    out.set(value, constant);
}

fn cut_range(out: &mut Copier, regions: &Regions, from: Value, to: Value) {
    let mut skipped_until = Value::local(0);
    for value in out.old.values() {
        let inst = out.old[value];
        let is_chosen = (from..to).contains(&value) && !is_scaffolding(out.old, value);
        let is_statement = !matches!(inst.op.effect(), Effect::Marker | Effect::Terminator | Effect::Pinned);
        if value < skipped_until {
            continue;
        } else if is_chosen && inst.op.opens_region() && regions.end(value) < to {
            let end = regions.end(value);
            out.old.outputs(end).for_each(|result| stand_in(out, result));
            skipped_until = end.offset(1 + out.old.outputs(end).len());
        } else if is_chosen && is_statement && inst.ty.scalar().is_some() {
            stand_in(out, value);
        } else if !(is_chosen && is_statement && inst.ty == shirr::ir::Type::VOID) {
            out.copy(value);
        }
    }
}

/// Turns the arm's region into a block that holds only that arm.
fn keep_arm(out: &mut Copier, regions: &Regions, arm: Value) {
    let region = out.old.region_of(arm);
    for value in out.old.values() {
        if value == region {
            let block = out.open(Op::Block, 0, &[]);
            out.set(region, block);
        } else if !regions.contains(region, value) || (arm < value && value < regions.next(arm)) {
            out.copy(value);
        }
    }
}

fn remove_unused(module: &mut Module, function: Func) {
    module.rebuild(function, |out| {
        let mut is_used = vec![false; out.old.len()];
        for value in out.old.values().rev() {
            let op = out.old[value].op;
            is_used[value.index()] |= !op.is_removable() || matches!(op, Op::Param | Op::Result);
            let args = if is_used[value.index()] { out.old.args(value) } else { &[] };
            args.iter().filter(|arg| arg.is_local()).for_each(|arg| is_used[arg.index()] = true);
        }
        out.old.values().filter(|value| is_used[value.index()]).for_each(|value| _ = out.copy(value));
    });
}

fn apply(module: &Module, function: Func, cut: Cut) -> Module {
    let mut module = module.clone();
    module.rebuild(function, |out| match cut {
        Cut::Range(from, to) => cut_range(out, &Regions::new(out.old), from, to),
        Cut::Arm(arm) => keep_arm(out, &Regions::new(out.old), arm),
        Cut::Operand(user, operand) => {
            out.old
                .values()
                .for_each(|value| if value == user { out.set(user, out.get(operand)) } else { _ = out.copy(value) });
        }
    });
    remove_unused(&mut module, function);
    shirr_rewrite::passes::remove_unreachable_functions(&mut module);
    module
}

/// The cuts that start at an instruction, with ranges of this length.
fn cuts(module: &Module, body: &Body, value: Value, length: usize) -> Vec<Cut> {
    let (inst, mut cuts) = (body[value], vec![Cut::Range(value, value.offset(length))]);
    if length > 1 || is_scaffolding(body, value) {
        return cuts;
    }
    if inst.op.opens_region() {
        cuts.push(Cut::Range(value, Regions::new(body).end(value).offset(1)));
    }
    if matches!(inst.op, Op::If | Op::Else | Op::Case | Op::Default)
        && !is_scaffolding(body, if inst.op == Op::If { value } else { inst.region() })
    {
        cuts.push(Cut::Arm(value));
    }
    let operands =
        body.args(value).iter().filter(|&&arg| inst.ty.scalar().is_some() && module.type_of(body, arg) == inst.ty);
    cuts.extend(operands.map(|&operand| Cut::Operand(value, operand)));
    cuts
}

fn size(module: &Module) -> usize {
    module.functions.values().map(|function| function.body.len()).sum()
}

/// Removes from a program what `fails` does not need, as far as so many attempts go.
pub fn shrink(mut program: Program, attempts: usize, fails: impl Fn(&Program) -> bool) -> Program {
    let mut attempts = 0..attempts;
    let mut length = size(&program.module).next_power_of_two();
    while length > 0 && !attempts.is_empty() {
        let before = size(&program.module);
        for function in program.module.live_functions() {
            let mut end = program.module.functions[function].body.len();
            while end > 0 {
                let (start, body) = (end.saturating_sub(length), &program.module.functions[function].body);
                let candidates = cuts(&program.module, body, Value::local(start), length).into_iter();
                let modules = candidates.map(|cut| apply(&program.module, function, cut));
                let smaller = modules.filter(|module| size(module) < size(&program.module) && verify(module).is_ok());
                let found = smaller
                    .map(|module| Program { module, inputs: program.inputs.clone() })
                    .find(|smaller| attempts.next().is_some() && fails(smaller));
                program = found.unwrap_or(program);
                end = start.min(program.module.functions[function].body.len());
            }
        }
        length = if length == 1 && size(&program.module) < before { 1 } else { length / 2 };
    }
    program
}

/// A list of values as the directives take it.
fn list(values: impl Iterator<Item = String>) -> String {
    let values: Vec<_> = values.collect();
    let run = |run: &[String]| if run.len() > 2 { format!("{}*{}", run[0], run.len()) } else { run.join(" ") };
    values.chunk_by(|a, b| a == b).map(run).collect::<Vec<_>>().join(" ")
}

/// The program as a test file that expects what the unoptimized program gives.
pub fn test_file(Program { module, inputs }: &Program, options: &str, why: &str) -> String {
    let mut text =
        format!("// Found: {}\n// options: {options}\n{}", why.lines().next().unwrap_or_default(), print(module));
    let Ok(reference) = Reference::new(module, &module.entry_points[0], inputs) else { return text };
    let specs: String = inputs.specs.iter().map(|(id, bits)| format!(" spec={id},{bits}")).collect();
    _ = writeln!(text, "// run: groups={} invocations={}{specs}", inputs.groups[0], inputs.invocations);
    let name = |slot: Slot| reference.ports.iter().find(|port| port.slot == slot).map(|port| &port.name);
    for (alias, target) in inputs.aliases.iter().filter_map(|(&alias, &target)| name(alias).zip(name(target))) {
        _ = writeln!(text, "// alias: @{alias} = @{target}");
    }
    let first = inputs.memory.iter().map(|(&slot, bytes)| (slot, bytes.iter().copied().map(Some).collect()));
    let first = shirr::ir::interpret::Outputs { memory: first.collect(), ..Default::default() };
    for (keyword, sign, state) in [("input", "=", &first), ("output", "==", &reference.outputs)] {
        for port in reference.ports.iter().filter(|port| name(port.slot) == Some(&port.name)) {
            let Some(bytes) = state
                .memory
                .get(&port.slot)
                .filter(|&bytes| keyword == "input" || first.memory.get(&port.slot) != Some(bytes))
            else {
                continue;
            };
            let lanes = port.lanes().take_while(|lane| lane.0 < bytes.len()).map(|(offset, ty)| {
                let scalar = ty.scalar().unwrap_or(Scalar::U64);
                let about =
                    if keyword == "output" && scalar.is_float() && !options.contains("strict") { "~" } else { "" };
                state
                    .lane(port.slot, offset, scalar)
                    .map_or("_".into(), |bits| format!("{about}{}", format_scalar(scalar, bits)))
            });
            let label = match port.slot {
                Slot::Binding { set, binding, element: element @ 1.. } => format!("{set}:{binding}:{element}"),
                _ => format!("@{}", port.name),
            };
            _ = writeln!(text, "// {keyword}: {label} {sign} {}", list(lanes));
        }
    }
    text
}
