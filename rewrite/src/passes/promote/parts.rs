//! Splitting each local variable as far as its constant indices go.

use std::ops::{Index, IndexMut, Range};

use shirr_ir::{Body, MemoryFields, Module, Op, Type, Value};

/// A variable is split into at most this many parts, at most [`MAX_DEPTH`] levels down.
const MAX_PARTS: u32 = 512;
const MAX_DEPTH: u8 = 8;

/// The position of a [`Part`] among [`Parts`].
pub type PartId = u32;

/// A variable, or a member, element or column of a part.
#[derive(Clone)]
pub struct Part {
    pub ty: Type,
    pub variable: Value,
    /// Empty for a leaf.
    pub children: Range<PartId>,
    /// Whether it cannot become a value. Such a part is a variable of its own, unless its parent is in memory too.
    pub in_memory: bool,
    root: PartId,
    depth: u8,
    /// For a root, how many parts lie below it.
    descendants: u32,
}

/// What an instruction points to.
#[derive(Clone, Copy)]
pub enum Pointer {
    /// No local variable.
    Other,
    Whole(PartId),
    /// The lane of a vector that this index picks.
    Lane(PartId, Value),
    /// Somewhere in a part that stays in memory.
    Inside(PartId),
}

impl Pointer {
    pub fn part(self) -> Option<PartId> {
        match self {
            Self::Other => None,
            Self::Whole(part) | Self::Lane(part, _) | Self::Inside(part) => Some(part),
        }
    }
}

/// The parts of a function's variables.
pub struct Parts {
    parts: Vec<Part>,
    pointers: Vec<Pointer>,
}

impl Parts {
    pub fn new(module: &Module, body: &Body) -> Self {
        let mut this = Self { parts: Vec::new(), pointers: vec![Pointer::Other; body.len()] };
        for (value, inst) in body.values().zip(body.insts()) {
            let args = body.args(value);
            let escaping = match inst.op {
                Op::Note => continue,
                Op::Variable => {
                    let (root, ty) = (this.count() as PartId, module.types.pointee(inst.ty).map_or(inst.ty, |to| to.1));
                    let (children, variable) = (0..0, value);
                    this.parts.push(Part { ty, variable, children, in_memory: false, root, depth: 0, descendants: 0 });
                    this.pointers[value.index()] = Pointer::Whole(root);
                    continue;
                }
                Op::Access => {
                    let base = this.pointer(args[0]);
                    this.pointers[value.index()] =
                        args[1..].iter().fold(base, |at, &index| this.step(module, at, index));
                    continue;
                }
                Op::Load | Op::Store if !MemoryFields(inst.imm).must_be_performed() => &args[1..],
                _ => args,
            };
            for &arg in escaping {
                if let Some(root) = this.pointer(arg).part().map(|part| this[part].root) {
                    this[root].in_memory = true;
                }
            }
        }
        for parent in 0..this.count() as PartId {
            if this[parent].in_memory {
                this[parent].children.clone().for_each(|child| this[child].in_memory = true);
            }
        }
        this
    }

    /// Where one more index leads.
    fn step(&mut self, module: &Module, from: Pointer, index: Value) -> Pointer {
        let Pointer::Whole(part) = from else { return from };
        if self[part].ty.is_vector() {
            return Pointer::Lane(part, index);
        }
        // Only one index is in bounds for an array of one.
        let only = || (module.part_count(self[part].ty) == Some(1)).then_some(0);
        if let Some(index) = module.known(index).or_else(only) {
            self.split(module, part);
            if index < self[part].children.len() as u64 {
                return Pointer::Whole(self[part].children.start + index as PartId);
            }
        }
        self[part].in_memory = true;
        Pointer::Inside(part)
    }

    fn split(&mut self, module: &Module, part: PartId) {
        let Part { ty, variable, root, depth, in_memory, ref children, .. } = self[part];
        let count = module.part_count(ty).unwrap_or(u32::MAX);
        if in_memory || !children.is_empty() || depth == MAX_DEPTH || count > MAX_PARTS - self[root].descendants {
            return;
        }
        self[root].descendants += count;
        let first = self.count() as PartId;
        self[part].children = first..first + count;
        let child =
            |ty| Part { ty, variable, children: 0..0, in_memory: false, root, depth: depth + 1, descendants: 0 };
        self.parts.extend((0..count).filter_map(|index| module.types.part(ty, index)).map(child));
    }

    pub fn count(&self) -> usize {
        self.parts.len()
    }

    /// Whether any variable can be split or become a value.
    pub fn any_promoted(&self) -> bool {
        self.parts.iter().any(|part| !part.in_memory)
    }

    #[inline]
    pub fn pointer(&self, value: Value) -> Pointer {
        self.pointers.get(value.index()).copied().unwrap_or(Pointer::Other)
    }

    /// The part that `pointer` points to or into, unless that stays in memory.
    #[inline]
    pub fn promoted(&self, pointer: Value) -> Option<PartId> {
        self.pointer(pointer).part().filter(|&part| !self[part].in_memory)
    }

    /// Visits the leaves at or below `part` that become values.
    pub fn for_each_leaf(&self, part: PartId, visit: &mut impl FnMut(PartId)) {
        match &self[part] {
            Part { in_memory: true, .. } => {}
            Part { children, .. } if children.is_empty() => visit(part),
            Part { children, .. } => children.clone().for_each(|child| self.for_each_leaf(child, visit)),
        }
    }
}

impl Index<PartId> for Parts {
    type Output = Part;

    #[inline]
    fn index(&self, part: PartId) -> &Part {
        &self.parts[part as usize]
    }
}

impl IndexMut<PartId> for Parts {
    #[inline]
    fn index_mut(&mut self, part: PartId) -> &mut Part {
        &mut self.parts[part as usize]
    }
}
