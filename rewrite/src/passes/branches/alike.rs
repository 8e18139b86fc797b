//! Whether one instruction can do the work of two that stand in different arms.

use shirr_ir::spirv::{Decoration, StorageClass};
use shirr_ir::{Body, Effect, Module, Op, Traits, Type, TypeData, Value};
use smallvec::SmallVec;

use crate::Memory;

/// How many instructions may compute a pointer or handle, and how many operands an instruction may have.
const MAX_ADDRESS_DEPTH: usize = 6;
const MAX_OPERANDS: usize = 8;

/// A value of the first arm, and its counterpart in the second.
pub type Pair = [Value; 2];
pub type Pairs = SmallVec<Pair, 8>;

/// A body, with what is needed to compare its instructions.
#[derive(Clone, Copy)]
pub struct Comparer<'a> {
    pub module: &'a Module,
    pub memory: &'a Memory,
    pub body: &'a Body,
}

pub fn operand_pairs(body: &Body, [a, b]: Pair) -> impl Iterator<Item = Pair> {
    body.args(a).iter().zip(body.args(b)).map(|(&a, &b)| [a, b])
}

impl Comparer<'_> {
    /// Whether two values are instructions that differ in nothing but their few operands.
    pub fn have_one_shape(&self, [a, b]: Pair) -> bool {
        let body = self.body;
        let shape = |it: Value| (body[it].op, body[it].ty, body[it].imm, body[it].flags, body.args(it).len());
        a.is_local() && b.is_local() && shape(a) == shape(b) && body.args(a).len() <= MAX_OPERANDS
    }

    /// Whether an instruction must keep its place among the others of which this is true.
    pub fn is_ordered(&self, value: Value) -> bool {
        match self.body[value].op {
            Op::Load | Op::ImageRead => {
                let source = self.memory.source(self.module, self.body, value);
                source.footprint != 0 || source.is_volatile
            }
            op => !matches!(op.effect(), Effect::Speculatable | Effect::Guarded),
        }
    }

    /// Whether a value is no number, so that it is computed again where it is needed and never becomes a result.
    pub fn is_address(&self, value: Value) -> bool {
        let ty = self.module.type_of(self.body, value);
        ty != Type::VOID && ty.scalar().is_none()
    }

    /// If one instruction can stand for both: the operands in which they, and their addresses, differ.
    pub fn differences(&self, pair: Pair) -> Option<Pairs> {
        let mut differing = Pairs::new();
        let is_shareable = self.have_one_shape(pair) && self.is_shareable(pair);
        (is_shareable && self.match_operands(pair, 0, &mut differing)).then_some(differing)
    }

    fn is_shareable(&self, pair: Pair) -> bool {
        let is_volatile = |&read: &Value| self.memory.source(self.module, self.body, read).is_volatile;
        match self.body[pair[0]].op {
            _ if self.is_address(pair[0]) => false,
            Op::Load | Op::ImageRead => !pair.iter().any(is_volatile),
            Op::Store | Op::ImageWrite => true,
            op => matches!(op.effect(), Effect::Speculatable | Effect::Guarded),
        }
    }

    fn match_operands(&self, pair: Pair, depth: usize, differing: &mut Pairs) -> bool {
        operand_pairs(self.body, pair).enumerate().all(|(position, operands @ [a, b])| {
            if self.is_address(a) {
                return self.match_addresses(operands, depth + 1, differing);
            }
            differing.extend((a != b).then_some(operands));
            a == b || self.may_differ(pair[0], position, operands)
        })
    }

    fn match_addresses(&self, pair @ [a, b]: Pair, depth: usize, differing: &mut Pairs) -> bool {
        let Self { module, body, .. } = *self;
        if a == b && body.op_of(a).is_none_or(|op| op == Op::Variable) {
            return true;
        }
        if depth > MAX_ADDRESS_DEPTH || !self.have_one_shape(pair) || pair.iter().any(|&it| self.is_ordered(it)) {
            return false;
        }
        let is_free = |(position, index): (usize, &Value)| !index.is_local() || self.may_diverge(a, position);
        let can_repeat = match body[a].op {
            Op::Access => body.args(a).iter().enumerate().skip(1).all(is_free),
            Op::Load => module.types[body[a].ty] == TypeData::Sampler || module.types.as_image(body[a].ty).is_some(),
            op => matches!(op, Op::Combine | Op::ImageOf),
        };
        can_repeat && self.match_operands(pair, depth, differing)
    }

    /// Whether the operand of `user` at `position` may be a result that chooses between these two.
    fn may_differ(&self, user: Value, position: usize, operands: Pair) -> bool {
        let [ty, other] = operands.map(|value| self.module.type_of(self.body, value));
        match self.body[user].op {
            _ if ty != other => false,
            Op::Store => position == 1,
            Op::ImageWrite if position == 2 => true,
            Op::FConvert | Op::UConvert | Op::SConvert => true,
            // Code is better for knowing a constant, and some operands must be one.
            _ if !operands.iter().all(|value| value.is_local()) => false,
            // Of an image instruction, only the coordinate.
            op => op.effect() == Effect::Speculatable || op.is(Traits::LANEWISE) || position == 1,
        }
    }

    /// Whether an `access` may have another index at `position` in each invocation. One that picks a descriptor may
    /// not, and it may be uniform within an arm only.
    fn may_diverge(&self, access: Value, position: usize) -> bool {
        let types = &self.module.types;
        let is_block = |ty| {
            let kinds = [Decoration::Block, Decoration::BufferBlock];
            types.as_struct(ty).is_some_and(|data| kinds.into_iter().any(|kind| data.decorations.has(kind)))
        };
        match types.pointee(self.module.type_of(self.body, self.body.args(access)[0])) {
            Some((StorageClass::Function | StorageClass::Private | StorageClass::Workgroup, _)) => true,
            Some((StorageClass::StorageBuffer | StorageClass::Uniform, whole)) => {
                position > 1 || !types.part(whole, 0).is_some_and(is_block)
            }
            _ => false,
        }
    }
}
