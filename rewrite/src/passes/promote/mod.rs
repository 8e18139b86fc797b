//! Turning local variables into values: aggregates are split, and stores meet in the results of regions.

mod carried;
mod parts;
mod scoped;

use shirr_ir::{Builder, Copier, Flags, Module, Op, Type, Value};
use smallvec::SmallVec;

use self::carried::Carried;
use self::parts::{PartId, Parts, Pointer};
use self::scoped::Scoped;
use super::fold::fold;
use super::inspect::{Mergeable, after_outputs, contains, substitute};

/// Splits local variables and replaces their loads and stores with values. Returns whether there were any to replace.
///
/// What stays in memory: a variable whose address escapes or that is accessed as volatile, a part with a dynamic index
/// (other than a vector), and a handle or logical pointer that would have to be a region's result. Run
/// [`clean`](super::clean) afterwards to fold the constants that appear.
pub fn promote(module: &mut Module) -> bool {
    let (mut mergeable, mut changed) = (None, false);
    for function in module.live_functions() {
        let body = &module.functions[function].body;
        if !contains(body, Op::Variable) {
            continue;
        }
        let mut parts = Parts::new(module, body);
        if parts.any_promoted() {
            let carried = Carried::new(body, &mut parts, mergeable.get_or_insert_with(|| Mergeable::new(module)));
            let contents = Scoped::new(vec![Value::NONE; parts.count()]);
            let homes = vec![Value::NONE; parts.count()];
            module.rebuild(function, |out| Promoter { out, parts: &parts, carried: &carried, contents, homes }.run());
            changed = true;
        }
    }
    changed
}

struct Promoter<'a, 'm, 'old> {
    out: &'a mut Copier<'m, 'old>,
    parts: &'a Parts,
    carried: &'a Carried,
    /// What each leaf holds here; [`Value::NONE`] before its first store.
    contents: Scoped,
    /// The new variable of each part that stays in memory.
    homes: Vec<Value>,
}

impl Promoter<'_, '_, '_> {
    fn run(mut self) {
        let (old, parts, carried) = (self.out.old, self.parts, self.carried);
        let mut value = Value::local(0);
        while value < old.next_value() {
            let (inst, args) = (old[value], old.args(value));
            let mut next = value.offset(1);
            match inst.op {
                Op::Note => {}
                Op::Variable => self.declare(value),
                Op::Access if parts.promoted(args[0]).is_some() => self.access(value),
                Op::Load | Op::Store if parts.promoted(args[0]).is_some() => self.load_or_store(value),
                Op::Exit => self.copy_carrying(value, carried.results(parts, inst.region())),
                Op::Continue => self.copy_carrying(value, carried.params(parts, inst.region())),
                Op::Loop => {
                    self.copy_carrying(value, carried.params(parts, value));
                    next = self.outputs(value, Op::Param, carried.params(parts, value));
                }
                Op::End => {
                    self.out.copy(value);
                    next = self.outputs(value, Op::Result, carried.results(parts, inst.region()));
                }
                op => {
                    self.out.copy(value);
                    self.contents.pass(op);
                }
            }
            value = next;
        }
    }

    /// Copies an instruction with the contents of `leaves` as further operands.
    fn copy_carrying(&mut self, value: Value, leaves: impl Iterator<Item = PartId>) {
        let mut args = self.out.args(value);
        args.extend(leaves.map(|leaf| self.read(leaf)));
        self.out.copy_with(value, &args);
    }

    /// Copies the parameters or results after `marker`, adds one for each leaf, and returns the next old instruction.
    fn outputs(&mut self, marker: Value, op: Op, leaves: impl Iterator<Item = PartId>) -> Value {
        let old = self.out.old;
        self.contents.pass(old[marker].op);
        old.outputs(marker).for_each(|output| _ = self.out.copy(output));
        self.out.stand_in_for(marker);
        for leaf in leaves {
            self.out.flags = old[self.parts[leaf].variable].flags & Flags::RELAXED;
            self.contents.set(leaf, self.out.push(op, self.parts[leaf].ty, 0, &[]));
        }
        after_outputs(old, marker)
    }

    fn declare(&mut self, variable: Value) {
        match self.parts.promoted(variable) {
            Some(root) => self.declare_homes(variable, root),
            None => _ = self.out.copy(variable),
        }
    }

    fn declare_homes(&mut self, variable: Value, part: PartId) {
        if self.parts[part].in_memory {
            self.out.stand_in_for(variable);
            self.homes[part as usize] = self.out.variable(self.parts[part].ty);
        } else {
            self.parts[part].children.clone().for_each(|child| self.declare_homes(variable, child));
        }
    }

    /// An `access` from a promoted part is nothing, unless it leads into memory.
    fn access(&mut self, value: Value) {
        let args = self.out.args(value);
        let (Some(mut part), None) = (self.parts.promoted(self.out.old.args(value)[0]), self.parts.promoted(value))
        else {
            return;
        };
        let mut indices = &args[1..];
        while !self.parts[part].in_memory {
            part = self.parts[part].children.start + self.out.module.known(indices[0]).unwrap_or(0) as PartId;
            indices = &indices[1..];
        }
        self.out.stand_in_for(value);
        let home = self.homes[part as usize];
        let pointer = if indices.is_empty() { home } else { self.out.access(home, indices) };
        self.out.set(value, pointer);
    }

    fn load_or_store(&mut self, value: Value) {
        let (inst, args) = (self.out.old[value], self.out.old.args(value));
        let stored = args.get(1).map(|&stored| self.out.get(stored));
        self.out.stand_in_for(value);
        let loaded = match (self.parts.pointer(args[0]), stored) {
            (Pointer::Whole(part), None) => self.read(part),
            (Pointer::Whole(part), Some(stored)) => return self.write(part, stored),
            (Pointer::Lane(part, index), _) => {
                let (vector, ty, index) = (self.read(part), self.parts[part].ty, self.out.get(index));
                let lane = self.out.module.known(index).filter(|&lane| lane < ty.lanes().into());
                let changed = match (lane, stored) {
                    (Some(lane), None) => self.apply(Op::Extract, inst.ty, lane as u32, &[vector]),
                    (None, None) => self.apply(Op::ExtractDynamic, inst.ty, 0, &[vector, index]),
                    (Some(lane), Some(stored)) => self.apply(Op::Insert, ty, lane as u32, &[vector, stored]),
                    (None, Some(stored)) => self.apply(Op::InsertDynamic, ty, 0, &[vector, stored, index]),
                };
                if stored.is_some() {
                    return self.write(part, changed);
                }
                changed
            }
            (Pointer::Other | Pointer::Inside(_), _) => unreachable!("the pointer is to a promoted part"),
        };
        let loaded = substitute(self.out, inst.flags, loaded);
        self.out.set(value, loaded);
    }

    fn read(&mut self, part: PartId) -> Value {
        let data = &self.parts[part];
        if data.in_memory {
            self.out.load(self.homes[part as usize])
        } else if data.children.is_empty() {
            Some(self.contents.get(part)).filter(|&held| held != Value::NONE).unwrap_or_else(|| self.out.undef(data.ty))
        } else {
            let children: SmallVec<Value, 8> = data.children.clone().map(|child| self.read(child)).collect();
            self.apply(Op::Construct, data.ty, 0, &children)
        }
    }

    fn write(&mut self, part: PartId, value: Value) {
        let data = &self.parts[part];
        if data.in_memory {
            self.out.store(self.homes[part as usize], value);
        } else if data.children.is_empty() {
            self.contents.set(part, value);
        } else {
            for (child, index) in data.children.clone().zip(0..) {
                let piece = self.apply(Op::Extract, self.parts[child].ty, index, &[value]);
                self.write(child, piece);
            }
        }
    }

    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let Builder { module, body, .. } = &mut self.out.builder;
        fold(module, body, op, ty.signless(), imm, args).unwrap_or_else(|| self.out.push(op, ty, imm, args))
    }
}
