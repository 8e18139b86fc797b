//! Sharing out the zeroing of workgroup memory.
//!
//! naga has the first invocation store zero to every workgroup variable while the others wait at a barrier. A driver
//! turns that into one store for each few words. Here each invocation takes its share of every array.

use shirr_ir::spirv::{BuiltIn, MemorySemantics, Scope, StorageClass};
use shirr_ir::{Algebra, Body, Builder, Effect, Func, Module, Op, Type, TypeData, Value};
use smallvec::SmallVec;

/// Up to this many stores for each invocation are written out, and more become a loop.
const MAX_WRITTEN_OUT: u32 = 16;
/// An array shorter than this is left to the first invocation.
const MIN_SHARED: u32 = 8;
/// How many levels of structs are searched for arrays.
const MAX_STRUCT_DEPTH: usize = 4;

/// `if id == 0 { stores } else { }; barrier`.
struct Zeroing {
    region: Value,
    /// `LocalInvocationIndex` or `LocalInvocationId`.
    id: Value,
    /// The `else`.
    stores_end: Value,
}

/// Shares out the zeroing at the start of an entry point's function. Returns whether the function changed.
pub fn share_zeroing(module: &mut Module, function: Func) -> bool {
    let Some(zeroing) = find(module, &module.functions[function].body) else { return false };
    let mut entries = module.entry_points.iter().filter(|entry| entry.function == function);
    let (Some(entry), None) = (entries.next(), entries.next()) else { return false };
    let Some([x, y, z]) = module.known_workgroup_size(entry) else { return false };
    let Some(size @ 2..=0xffff) = x.checked_mul(y).and_then(|plane| plane.checked_mul(z)) else { return false };
    module.rebuild(function, |out| {
        let old = out.old;
        let stores = (zeroing.region.index()..zeroing.stores_end.index()).map(Value::local);
        let stores = stores.filter(|&value| old[value].op == Op::Store);
        let mut left_over = Vec::new();
        for value in old.values() {
            if value == zeroing.region {
                out.stand_in_for(value);
                let id = out.get(zeroing.id);
                let index = flatten(out, id, [x, y]);
                for store in stores.clone() {
                    out.stand_in_for(store);
                    let mut share = Share { index, out, size, left_over: &mut left_over };
                    share.zero(old.args(store)[0], 0);
                }
                out.copy(value);
                left_over.iter().for_each(|&pointer| store_zero(out, pointer));
            } else if !(zeroing.region < value && value < zeroing.stores_end && old[value].op == Op::Store) {
                out.copy(value);
            }
        }
    });
    true
}

/// The pattern, if it comes before anything that could tell who stored.
fn find(module: &Module, body: &Body) -> Option<Zeroing> {
    let space = |pointer| module.types.pointee(module.type_of(body, pointer)).map(|(space, _)| space);
    let is_harmless = |&value: &Value| match body[value].op {
        Op::Load | Op::Store => space(body.args(value)[0]) != Some(StorageClass::Workgroup),
        op => matches!(op.effect(), Effect::Speculatable | Effect::Guarded | Effect::Pinned),
    };
    let region = body.values().find(|value| !is_harmless(value))?;
    let condition = body.matches(region, Op::If)?[0];
    let comparison = body.matches(condition, Op::AllLanes).map_or(condition, |args| args[0]);
    let &[id, zero] = body.matches(comparison, Op::IEq)? else { return None };
    let input = &module.globals[module.as_global(body.matches(id, Op::Load)?[0])?];
    let is_zeroing = |&store: &Value| match body.matches(store, Op::Store) {
        Some(&[pointer, stored]) if body[store].imm == 0 && !pointer.is_local() => {
            space(pointer) == Some(StorageClass::Workgroup)
                && stored.as_const().is_some_and(|id| module.constants.is_zero(id))
        }
        _ => false,
    };
    let exit = body.values().skip(region.index() + 1).find(|value| !is_zeroing(value))?;
    let rest = body.insts().get(exit.index()..exit.index() + 4)?;
    let is_bare = rest.iter().map(|inst| inst.op).eq([Op::Exit, Op::Else, Op::Exit, Op::End]);
    let &[execution, memory, semantics] = body.matches(exit.offset(4), Op::Barrier)? else { return None };
    let waits = [execution, memory].iter().all(|&scope| module.known(scope) == Some(Scope::Workgroup as u64))
        && module.known(semantics)? & u64::from(MemorySemantics::WORKGROUP_MEMORY.bits()) != 0;
    let is_id = matches!(input.decorations.built_in()?, BuiltIn::LocalInvocationIndex | BuiltIn::LocalInvocationId);
    let is_first = is_id && body[id].ty.element() == Type::U32 && module.constants.is_zero(zero.as_const()?);
    (is_bare && waits && is_first).then_some(Zeroing { region, id, stores_end: exit.offset(1) })
}

/// The number of an invocation within a workgroup of this width and height.
fn flatten(out: &mut Builder, id: Value, [width, height]: [u32; 2]) -> Value {
    if out.type_of(id).is_scalar() {
        return id;
    }
    let last = out.lane(id, 2);
    [(1, height), (0, width)].into_iter().fold(last, |outer, (axis, length)| {
        let (inner, length) = (out.lane(id, axis), out.u32(length));
        let start = out.op(Op::IMul, &[outer, length]);
        out.op(Op::IAdd, &[start, inner])
    })
}

fn store_zero(out: &mut Builder, pointer: Value) {
    let zero = out.module.constants.zero(out.pointee(pointer).1);
    out.store(pointer, zero.into());
}

struct Share<'a, 'm> {
    out: &'a mut Builder<'m>,
    index: Value,
    /// How many invocations there are.
    size: u32,
    /// What the first invocation must still zero.
    left_over: &'a mut Vec<Value>,
}

impl Share<'_, '_> {
    fn zero(&mut self, pointer: Value, depth: usize) {
        let (module, ty) = (&*self.out.module, self.out.pointee(pointer).1);
        let (lengths, count) = dimensions(module, ty);
        if count >= MIN_SHARED {
            return self.zero_elements(pointer, &lengths, count);
        }
        match module.types.as_struct(ty).map(|data| data.members.len() as u32) {
            Some(members @ ..=16) if depth < MAX_STRUCT_DEPTH => {
                for member in 0..members {
                    let member = self.out.u32(member);
                    let part = self.out.access(pointer, &[member]);
                    self.zero(part, depth + 1);
                }
            }
            _ => self.left_over.push(pointer),
        }
    }

    /// Zeroes the `count` innermost elements of nested arrays, a workgroup's worth at a time.
    fn zero_elements(&mut self, array: Value, lengths: &[u32], count: u32) {
        let (rounds, rest) = (count / self.size, count % self.size);
        if rounds <= MAX_WRITTEN_OUT {
            for round in 0..rounds {
                let first = self.out.u32(round * self.size);
                self.zero_element(array, lengths, first);
            }
        } else {
            let [start, step, end] = [0, self.size, count - rest].map(|number| self.out.u32(number));
            let region = self.out.open(Op::Loop, 0, &[start]);
            let is_done = self.out.op(Op::ULe, &[end, region.offset(1)]);
            self.out.when(is_done, |out| out.exit(region, &[]));
            self.zero_element(array, lengths, region.offset(1));
            let next = self.out.op(Op::IAdd, &[region.offset(1), step]);
            self.out.mark(Op::Continue, region, &[next]);
            self.out.end(region, &[]);
        }
        if rest > 0 {
            let [first, rest] = [count - rest, rest].map(|number| self.out.u32(number));
            let has_one = self.out.op(Op::ULt, &[self.index, rest]);
            let Self { index, size, .. } = *self;
            self.out.when(has_one, |out| {
                Share { out, index, size, left_over: &mut Vec::new() }.zero_element(array, lengths, first)
            });
        }
    }

    /// Zeroes this invocation's element of those from `first`, a multiple of the workgroup's size.
    fn zero_element(&mut self, array: Value, lengths: &[u32], first: Value) {
        // Within a row that the workgroup divides, the row is the same for all.
        let in_one_row = lengths.len() > 1 && lengths[lengths.len() - 1].is_multiple_of(self.size);
        let mut position = if in_one_row { first } else { self.add_index(first) };
        let mut indices: SmallVec<Value, 4> = SmallVec::new();
        for &length in lengths[1..].iter().rev() {
            let length = self.out.u32(length);
            indices.push(self.out.op(Op::URem, &[position, length]));
            position = self.out.op(Op::UDiv, &[position, length]);
        }
        indices.push(position);
        if in_one_row {
            indices[0] = self.add_index(indices[0]);
        }
        indices.reverse();
        let element = self.out.access(array, &indices);
        store_zero(self.out, element);
    }

    fn add_index(&mut self, offset: Value) -> Value {
        self.out.op(Op::IAdd, &[self.index, offset])
    }
}

/// The known lengths of nested arrays, outermost first, and their product.
fn dimensions(module: &Module, mut ty: Type) -> (SmallVec<u32, 4>, u32) {
    let (mut lengths, mut count) = (SmallVec::new(), 1u32);
    while let TypeData::Array { element, .. } = module.types[ty]
        && let Some(length) = module.part_count(ty)
        && let Some(product @ ..0x8000_0000) = count.checked_mul(length)
    {
        lengths.push(length);
        (ty, count) = (element, product);
    }
    (lengths, count)
}
