//! Variables and buffers: where an invocation may read and write, and where its results go.

use shirr::Stage;
use shirr::ir::spirv::{MemoryAccess, Scope, StorageClass};
use shirr::ir::{Algebra, Atomic, Constant, Flags, MemoryFields, Op, Scalar, Type, Value};

use super::Generator;
use super::interface::{OWN_WORDS, RESULT_WORDS};

/// Memory that no other invocation writes.
#[derive(Clone, Copy)]
pub(super) struct Place {
    root: Value,
    /// If the root is a buffer of one array: the first element that is the invocation's own, and how many are.
    own: Option<(Value, u32)>,
    is_writable: bool,
}

impl Place {
    pub fn variable(root: Value) -> Self {
        Self { root, own: None, is_writable: true }
    }

    pub fn local(self) -> Option<Value> {
        Some(self.root).filter(|root| root.is_local())
    }
}

impl Generator<'_, '_> {
    pub(super) fn load_part(&mut self, name: &str, indices: &[Value]) -> Value {
        let root = self.global(name);
        let pointer = if indices.is_empty() { root } else { self.out.access(root, indices) };
        self.out.load(pointer)
    }

    /// `op` of a value and a number, as scaffolding.
    pub(super) fn scaffold(&mut self, name: &str, op: Op, value: Value, number: u32) -> Value {
        let number = self.out.u32(number);
        let value = self.out.op(op, &[value, number]);
        self.named(name, value)
    }

    pub(super) fn local_index(&mut self) -> Value {
        let index = self.load_part("local", &[]);
        self.named("local", index)
    }

    /// Finds the invocation's own memory, and offers its first values.
    pub(super) fn prologue(&mut self) {
        self.id = if self.plan.stage == Stage::GLCompute {
            let zero = self.out.u32(0);
            let group = self.load_part("group", &[zero]);
            let (group, local) = (self.named("group", group), self.local_index());
            let first = self.scaffold("first", Op::IMul, group, self.plan.size);
            self.offer(group, true);
            self.offer(local, false);
            for name in ["tile", "pairs"] {
                let root = self.global(name);
                let own = self.out.access(root, &[local]);
                let own = self.named(name, own);
                self.places.push(Place::variable(own));
            }
            self.out.op(Op::IAdd, &[first, local])
        } else {
            self.load_part("id", &[])
        };
        self.named("id", self.id);
        self.offer(self.id, false);
        self.recorded = self.choices.below(RESULT_WORDS / 2);
        self.first_result = self.scaffold("results", Op::IMul, self.id, RESULT_WORDS);
        let (words, pairs) = (
            self.scaffold("words", Op::IMul, self.id, OWN_WORDS),
            self.scaffold("pairs", Op::IMul, self.id, OWN_WORDS / 2),
        );
        let own = [
            ("a", words, OWN_WORDS),
            ("a_pairs", pairs, OWN_WORDS / 2),
            ("b", words, OWN_WORDS),
            ("f", words, OWN_WORDS),
            ("records", self.id, 1),
        ];
        let own = own.map(|(name, first, count)| (name, Some((first, count)), true));
        let whole = [
            ("source", false),
            ("params", false),
            ("args", false),
            ("state", true),
            ("table", false),
            ("scratch", true),
        ];
        for (name, own, is_writable) in
            whole.map(|(name, is_writable)| (name, None, is_writable)).into_iter().chain(own)
        {
            let root = self.global(name);
            self.places.push(Place { root, own, is_writable });
        }
        let constants = self.out.module.constants.iter();
        let specialized =
            constants.filter(|(_, constant)| matches!(constant, Constant::Spec(_) | Constant::Derived { .. }));
        for value in specialized.map(|(id, _)| id.into()).collect::<Vec<Value>>() {
            self.values.insert(0, super::Known { value, is_uniform: true });
        }
    }

    /// Gives the workgroup's variables their first contents, and offers a few values from the buffers.
    pub(super) fn start_main(&mut self) {
        for own in self.places.iter().filter_map(|place| place.local()).collect::<Vec<_>>() {
            let value = self.constant(self.out.pointee(own).1.signless());
            self.out.store(own, value);
        }
        let own = self.scaffold("own", Op::And, self.id, 15);
        for member in if self.plan.floats.is_empty() { &[0][..] } else { &[0, 2] } {
            let member = self.out.u32(*member);
            let value = self.load_part("source", &[member, own]);
            self.offer(value, false);
        }
        let zero = self.out.u32(0);
        let shared = self.load_part("params", &[zero]);
        self.offer(shared, true);
        if self.plan.stage != Stage::GLCompute {
            let input = self.load_part("in", &[]);
            self.offer(input, false);
        }
    }

    /// A pointer to some part of a place, and whether its contents are the same in every invocation.
    fn pointer(&mut self, to_write: bool) -> (Value, bool) {
        let places: Vec<_> = self.places.iter().copied().filter(|place| place.is_writable || !to_write).collect();
        let place = if self.choices.one_in(2) {
            self.choices.pick(&places)
        } else {
            self.choices.recent(places.iter().copied()).unwrap_or(places[0])
        };
        let (space, mut ty) = self.out.pointee(place.root);
        let mut indices = Vec::new();
        if let Some((first, count)) = place.own {
            let offset = self.index(count);
            let index = self.out.op(Op::IAdd, &[first, offset]);
            indices.extend([self.out.u32(0), self.named("at", index)]);
            ty = self.out.module.types.part(self.parts(ty)[0], 0).unwrap_or(ty);
        }
        // An aggregate with a layout has a type that no variable may have.
        let has_layout = !matches!(space, StorageClass::Function | StorageClass::Private | StorageClass::Workgroup);
        while !ty.is_scalar() && ((has_layout && ty.scalar().is_none()) || !self.choices.one_in(3)) {
            let (parts, is_struct) = (self.parts(ty), self.out.module.types.as_struct(ty).is_some());
            let member = self.choices.below(parts.len() as u32);
            indices.push(if is_struct { self.out.u32(member) } else { self.index(parts.len() as u32) });
            ty = parts[member as usize];
        }
        let is_uniform = !place.is_writable && indices.iter().all(|&index| self.is_same_everywhere(index));
        (if indices.is_empty() { place.root } else { self.out.access(place.root, &indices) }, is_uniform)
    }

    pub(super) fn load(&mut self) {
        let (pointer, is_uniform) = self.pointer(false);
        let value = self.out.load(pointer);
        if self.out.pointee(pointer).0 == StorageClass::StorageBuffer && self.choices.one_in(16) {
            self.out.body[value].imm = MemoryFields::new(MemoryAccess::VOLATILE, None).0;
        }
        self.offer(value, is_uniform);
    }

    pub(super) fn store(&mut self) {
        let (pointer, _) = self.pointer(true);
        let value = self.value(self.out.pointee(pointer).1);
        self.out.store(pointer, value);
    }

    /// Reads a word, writes some other place, and reads the word again.
    pub(super) fn reload(&mut self) {
        let (pointer, _) = self.pointer(true);
        let before = self.out.load(pointer);
        self.offer(before, false);
        self.store();
        let after = self.out.load(pointer);
        self.offer(after, false);
        self.record(after);
    }

    /// Reads a word before and after a write to the same word of a buffer that may be the same.
    pub(super) fn overwrite_twin(&mut self) {
        let (offset, first) = (self.index(OWN_WORDS), self.scaffold("words", Op::IMul, self.id, OWN_WORDS));
        let index = self.out.op(Op::IAdd, &[first, offset]);
        let (indices, value) = ([self.out.u32(0), self.named("at", index)], self.value(Type::U32));
        let [read, written] = self.choices.pick(&[["a", "b"], ["b", "a"]]).map(|name| {
            let root = self.global(name);
            self.out.access(root, &indices)
        });
        let before = self.out.load(read);
        self.out.store(written, value);
        let after = self.out.load(read);
        [before, after].into_iter().for_each(|value| _ = self.offer(value, false));
    }

    /// A load or a division that is defined only behind its guard.
    pub(super) fn guarded(&mut self) {
        let (divides, operand, other) = (self.choices.one_in(2), self.value(Type::U32), self.value(Type::U32));
        let is_safe = if divides {
            self.scaffold("safe", Op::INe, operand, 0)
        } else {
            self.scaffold("safe", Op::ULt, operand, 16)
        };
        let (region, member) = (self.out.open(Op::If, 0, &[is_safe]), self.out.u32(0));
        let value = if divides {
            self.out.op(Op::UDiv, &[other, operand])
        } else {
            self.load_part("source", &[member, operand])
        };
        self.join(region, value, other);
    }

    /// A load from one of several buffers, which may differ from one invocation to the next.
    pub(super) fn pick_descriptor(&mut self) {
        if self.plan.version < 5 {
            return;
        }
        let (blocks, index, member) = (self.global("blocks"), self.index(4), self.out.u32(0));
        self.out.flags = if self.is_same_everywhere(index) { Flags::empty() } else { Flags::NON_UNIFORM };
        let index = self.out.op(Op::Copy, &[index]);
        let pointer = self.out.access(blocks, &[index, member]);
        self.named("descriptor", index);
        self.out.flags = Flags::empty();
        let value = self.out.load(pointer);
        self.offer(value, false);
    }

    /// A variable that is undefined except under a condition, and is read only under that condition.
    pub(super) fn late_store(&mut self) {
        let (condition, ty) = (self.condition(), self.numeric_type());
        let (value, variable) = (self.value(ty), self.out.variable(ty));
        self.out.when(condition, |out| out.store(variable, value));
        self.store();
        let (otherwise, region) = (self.value(ty), self.out.open(Op::If, 0, &[condition]));
        let loaded = self.out.load(variable);
        self.join(region, loaded, otherwise);
    }

    /// Ends the first arm of an `if` with one value and its second with another, and offers the result.
    fn join(&mut self, region: Value, then: Value, otherwise: Value) {
        self.out.exit(region, &[then]);
        self.out.mark(Op::Else, region, &[]);
        self.out.exit(region, &[otherwise]);
        let result = self.out.end(region, &[self.out.type_of(then)])[0];
        self.offer(result, false);
    }

    pub(super) fn variable(&mut self) -> Value {
        let ty = self.any_type();
        self.variable_of(ty)
    }

    pub(super) fn variable_of(&mut self, ty: Type) -> Value {
        let (value, variable) = (self.value(ty), self.out.variable(ty));
        self.out.store(variable, value);
        self.places.push(Place::variable(variable));
        variable
    }

    /// An atomic on the invocation's own word, or one that commutes on a counter that all share.
    pub(super) fn atomic(&mut self) {
        let ((own, _), counter) = (self.pointer(true), self.choices.below(4));
        let (space, ty) = self.out.pointee(own);
        let is_own = ty == Type::U32 && matches!(space, StorageClass::StorageBuffer | StorageClass::Workgroup);
        let (pointer, atomic) = if is_own {
            (own, self.choices.pick(&Atomic::ALL[..=Atomic::Xor as usize]).0)
        } else {
            let (counters, indices) = (self.global("counters"), [0, counter].map(|index| self.out.u32(index)));
            (
                self.out.access(counters, &indices),
                [Atomic::IAdd, Atomic::UMax, Atomic::Xor, Atomic::SMin][counter as usize],
            )
        };
        let scope = if is_own && space == StorageClass::Workgroup { Scope::Workgroup } else { Scope::Device };
        let mut args = vec![pointer, self.out.u32(scope as u32), self.out.u32(0)];
        match atomic {
            Atomic::Load => {}
            Atomic::CompareExchange => args.extend([args[2], self.value(Type::U32), self.value(Type::U32)]),
            _ => args.push(self.value(Type::U32)),
        }
        let old = self.out.push(
            Op::Atomic,
            if atomic == Atomic::Store { Type::VOID } else { Type::U32 },
            atomic as u32,
            &args,
        );
        if is_own && atomic != Atomic::Store {
            self.offer(old, false);
        }
    }

    /// Writes some lanes of a value to the buffers of results.
    pub(super) fn record(&mut self, value: Value) {
        let (ty, parts) = (self.out.type_of(value), self.parts(self.out.type_of(value)));
        if !parts.is_empty() {
            let first = self.choices.below(parts.len() as u32);
            for index in first..(first + 2).min(parts.len() as u32) {
                let part = self.out.apply(Op::Extract, parts[index as usize], index, &[value]);
                self.record(part);
            }
            return;
        }
        let word = match ty {
            // As an integer, it is compared exactly.
            Type::F32 if value.is_local() && self.out.body[value].flags == Flags::PRECISE => {
                self.out.convert(Op::Bitcast, Scalar::U32, value)
            }
            Type::U32 | Type::F32 => value,
            Type::BOOL => {
                let args = [value, self.out.u32(3), self.out.u32(2)];
                self.out.op(Op::Select, &args)
            }
            Type::U64 => {
                let halves = self.out.apply(Op::Repack, Type::U32.with_lanes(2), 0, &[value]);
                return self.record(halves);
            }
            _ if ty.is_float() => self.out.convert(Op::FConvert, Scalar::F32, value),
            _ => self.out.convert(Op::UConvert, Scalar::U32, value),
        };
        let buffer = self.global(if self.out.type_of(word) == Type::F32 { "float_results" } else { "results" });
        self.recorded += 1;
        let position = self.recorded % RESULT_WORDS;
        let indices = [self.out.u32(0), self.scaffold("result", Op::IAdd, self.first_result, position)];
        let pointer = self.out.access(buffer, &indices);
        self.out.store(pointer, word);
    }
}
