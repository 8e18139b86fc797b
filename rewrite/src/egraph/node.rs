//! The language of the e-graph.

use egg::{Id, Language};
use shirr_ir::{Const, Flags, Op, Type, Value};
use smallvec::SmallVec;

/// What kind of thing a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Head {
    /// An instruction that floats.
    Op(Op),
    /// The module-level value whose id is the immediate.
    Constant,
    /// The value of the instruction, at the position in the immediate, that stays where it is.
    Pinned,
}

pub(super) type Args = SmallVec<Id, 4>;

/// As `Args::from`, without its loop for the usual lengths.
#[inline]
pub(super) fn args_from(ids: &[Id]) -> Args {
    match *ids {
        [a] => Args::inline([a]),
        [a, b] => Args::inline([a, b]),
        [] => Args::new(),
        _ => Args::from(ids),
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node {
    pub head: Head,
    pub flags: Flags,
    pub ty: Type,
    pub imm: u32,
    /// For a guarded op, the position that it must not rise above; otherwise 0.
    pub guard: u32,
    pub args: Args,
}

impl Node {
    pub fn new(op: Op, ty: Type, imm: u32, flags: Flags, args: Args) -> Self {
        Self { head: Head::Op(op), flags, ty, imm, guard: 0, args }
    }

    pub fn leaf(head: Head, ty: Type, imm: u32) -> Self {
        Self { head, flags: Flags::empty(), ty, imm, guard: 0, args: Args::new() }
    }

    #[inline]
    pub fn op(&self) -> Option<Op> {
        if let Head::Op(op) = self.head { Some(op) } else { None }
    }

    /// Whether it may be computed in half floats. They overflow so soon that the order of their products is rarely an accident.
    #[inline]
    pub fn may_be_half(&self) -> bool {
        self.ty.element() == Type::F16 || self.flags.contains(Flags::RELAXED)
    }

    #[inline]
    pub fn as_const(&self) -> Option<Const> {
        (self.head == Head::Constant).then(|| Const::from_u32(self.imm))
    }
}

// egg clones and hashes each node several times, and the derived forms go operand by operand.
impl Clone for Node {
    #[inline]
    fn clone(&self) -> Self {
        Self { args: args_from(&self.args), ..*self }
    }
}

impl std::hash::Hash for Node {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let op = self.op().map_or(u64::from(self.head == Head::Pinned) << 8, |op| op as u64);
        state.write_u64(op | u64::from(self.ty.as_u32()) << 9 | u64::from(self.imm ^ self.guard) << 32);
        let word = |id: Id| usize::from(id) as u64;
        match *self.args {
            [] => {}
            [a] => state.write_u64(word(a)),
            [a, b] => state.write_u64(word(a) << 32 | word(b)),
            ref args => args.hash(state),
        }
    }
}

impl Language for Node {
    type Discriminant = Head;

    fn discriminant(&self) -> Head {
        self.head
    }

    fn matches(&self, other: &Self) -> bool {
        let fields = |node: &Self| (node.head, node.flags, node.ty, node.imm, node.guard, node.args.len());
        fields(self) == fields(other)
    }

    #[inline]
    fn children(&self) -> &[Id] {
        &self.args
    }

    #[inline]
    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}

/// A class, as the [`Value`] that stands for it in the graph's [`Algebra`](shirr_ir::Algebra).
#[inline]
pub(super) fn handle(id: Id) -> Value {
    Value::local(id.into())
}

/// The class that a [`handle`] stands for.
#[inline]
pub(super) fn class_of(handle: Value) -> Id {
    handle.index().into()
}
