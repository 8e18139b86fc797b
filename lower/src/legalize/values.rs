//! What old values become. A scalar, a handle or a typed pointer is a value of the new body. A composite or a byte
//! address is a *stand-in*: an id past the end of any body, for which no instruction exists until something needs one.

use shirr_ir::{Algebra, Copier, Error, Global, Layout, MAX_ARGS, Op, SecondaryMap, Type, TypeData, Value, error};
use shirr_rewrite::Memory;
use smallvec::SmallVec;

use super::Target;
use super::address::Address;

pub(super) type Values = SmallVec<Value, 8>;

const FIRST_STAND_IN: usize = 1 << 30;

/// Splitting may visit this many parts of aggregates in one module, and [`PARTS_PER_INSTRUCTION`] more for each input
/// instruction.
pub(super) const SPARE_PARTS: usize = 1 << 19;
pub(super) const PARTS_PER_INSTRUCTION: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) enum StandIn {
    /// A composite, whose parts start at this position of [`Legalizer::parts`].
    Composite(u32),
    /// A pointer, as an index into [`Legalizer::addresses`].
    Pointer(u32),
    /// A large aggregate that is still in memory, at an address that nothing writes meanwhile.
    InMemory(u32),
}

/// What the functions of a module share.
pub(super) struct Shared<'a> {
    pub target: &'a dyn Target,
    pub layout: Layout,
    pub memory: Memory,
    /// The bits of `MemoryFields` for each global, and for a pointer from elsewhere.
    pub qualifiers: SecondaryMap<Global, u32>,
    pub escaped_qualifiers: u32,
    /// The largest workgroup block with an explicit layout. All such blocks start at one address.
    pub workgroup_block: Option<Global>,
    /// How many more parts of aggregates may be visited.
    pub budget: usize,
}

/// Writes the legal form of one function.
pub(super) struct Legalizer<'a, 's, 'm, 'old> {
    pub out: &'a mut Copier<'m, 'old>,
    pub shared: &'a mut Shared<'s>,
    /// The first failure. What is written after it is thrown away.
    pub failure: Option<Error>,
    pub addresses: Vec<Address>,
    stand_ins: Vec<(Type, StandIn)>,
    parts: Vec<Value>,
}

impl<'a, 's, 'm, 'old> Legalizer<'a, 's, 'm, 'old> {
    pub fn new(out: &'a mut Copier<'m, 'old>, shared: &'a mut Shared<'s>) -> Self {
        Self { out, shared, failure: None, addresses: Vec::new(), stand_ins: Vec::new(), parts: Vec::new() }
    }

    /// Records a failure, and gives something of type `ty` to go on with.
    #[cold]
    pub fn fail(&mut self, ty: Type, error: Error) -> Value {
        self.failure.get_or_insert(self.out.locate(error));
        self.out.undef(ty)
    }

    pub fn add_stand_in(&mut self, ty: Type, stand_in: StandIn) -> Value {
        self.stand_ins.push((ty.signless(), stand_in));
        Value::local(FIRST_STAND_IN + self.stand_ins.len() - 1)
    }

    #[inline]
    pub fn stand_in(&self, value: Value) -> Option<(Type, StandIn)> {
        self.stand_ins.get(value.index().wrapping_sub(FIRST_STAND_IN)).copied()
    }

    pub fn composite(&mut self, ty: Type, parts: &[Value]) -> Value {
        self.parts.extend_from_slice(parts);
        self.add_stand_in(ty, StandIn::Composite((self.parts.len() - parts.len()) as u32))
    }

    /// How many parts a composite has, which are charged to the budget. `None` for any other type.
    pub fn count_parts(&mut self, ty: Type) -> Option<u32> {
        if ty.is_numeric() {
            return ty.is_vector().then(|| ty.lanes());
        }
        let is_array = matches!(self.out.module.types[ty], TypeData::Array { .. });
        let count = self.out.module.part_count(ty).or(is_array.then_some(u32::MAX))?;
        let Some(left) = self.shared.budget.checked_sub(count as usize) else {
            self.shared.budget = 0;
            self.fail(ty, error!(Limit, "aggregate values that split into more than {SPARE_PARTS} parts"));
            return Some(0);
        };
        self.shared.budget = left;
        Some(count)
    }

    pub fn part_type(&self, ty: Type, index: u32) -> Type {
        self.out.module.types.part(ty, index).expect("a part of a composite")
    }

    /// A composite from a function of each part's index and type; `None` if `ty` is no composite.
    pub fn tabulate(&mut self, ty: Type, mut part: impl FnMut(&mut Self, u32, Type) -> Value) -> Option<Value> {
        let count = self.count_parts(ty)?;
        let parts: Values = (0..count).map(|index| part(self, index, self.part_type(ty, index))).collect();
        Some(if self.failure.is_some() { self.out.undef(ty) } else { self.composite(ty, &parts) })
    }

    /// A lane, column, element or member.
    pub fn part(&mut self, whole: Value, index: u32) -> Value {
        match self.stand_in(whole) {
            Some((_, StandIn::Composite(first))) => self.parts[(first + index) as usize],
            Some((_, StandIn::InMemory(address))) => {
                let part = self.part_address(self.addresses[address as usize], index);
                self.contents(part)
            }
            _ => {
                let ty = self.part_type(self.type_of(whole), index);
                let part = whole.as_const().and_then(|id| self.out.module.constants.part(id, index, ty));
                part.map_or_else(|| self.fail(ty, error!(Unsupported, "a constant that is not frozen")), Value::from)
            }
        }
    }

    /// Appends the scalars, handles and pointers of `value`.
    pub fn flatten(&mut self, value: Value, leaves: &mut Values) {
        match self.count_parts(self.type_of(value)) {
            Some(count) => (0..count).for_each(|index| {
                let part = self.part(value, index);
                self.flatten(part, leaves);
            }),
            None if leaves.len() < MAX_ARGS => leaves.push(self.materialize(value)),
            None => _ = self.fail(Type::U32, error!(Limit, "more than {MAX_ARGS} scalars passed at once")),
        }
    }

    /// A value of type `ty`, whose scalars, handles and pointers `leaf` gives in order.
    pub fn unflatten(&mut self, ty: Type, leaf: &mut impl FnMut(&mut Self, Type) -> Value) -> Value {
        self.tabulate(ty, |this, _, part| this.unflatten(part, leaf)).unwrap_or_else(|| leaf(self, ty))
    }

    /// A value of the new body for anything, built now if it is a stand-in.
    pub fn materialize(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if self.is_addressed(ty) {
            return self.escape(value, ty);
        }
        if self.stand_in(value).is_none() {
            return value;
        }
        let count = self.count_parts(ty).unwrap_or(0).min(MAX_ARGS as u32);
        let parts: Values = (0..count).map(|index| self.part(value, index)).collect();
        let parts: Values = parts.iter().map(|&part| self.materialize(part)).collect();
        match parts.iter().map(|part| part.as_const()).collect() {
            Some(parts) => self.out.module.constants.intern(ty, shirr_ir::Constant::Composite(parts)).into(),
            None => self.out.push(Op::Construct, ty, 0, &parts),
        }
    }

    /// The stand-in for a composite of the new body, which is read part by part. Anything else stays.
    pub fn take_apart(&mut self, value: Value) -> Value {
        let parts = self.tabulate(self.type_of(value), |this, index, ty| {
            let part = this.out.push(Op::Extract, ty, index, &[value]);
            this.take_apart(part)
        });
        parts.unwrap_or(value)
    }
}
