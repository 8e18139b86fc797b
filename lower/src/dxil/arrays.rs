//! Local, group-shared and constant data as flat arrays.
//!
//! DXIL has neither nested arrays nor casts between pointers. So a variable becomes one array for each type of scalar
//! that is read or written in it, and an access counts the scalars of its type that come before it.

use hashbrown::{HashMap, HashSet};
use shirr_ir::spirv::{Decoration, StorageClass};
use shirr_ir::{
    Algebra, Body, Const, Constant, GlobalVariable, MemoryFields, Module, Op, Parts, Result, Type, TypeData, Value,
    bail,
};
use smallvec::SmallVec;

use super::calls::{Build, Values};
use super::operations::{Lowering, lacks_type};

/// The most scalars in one array.
const MAX_LENGTH: u32 = 1 << 28;

/// The arrays that variables have become. A variable is a local of the old body, or the address of a global.
#[derive(Default)]
pub(super) struct Arrays {
    /// The types of scalar that each local of the current function is accessed as.
    wanted: HashMap<Value, SmallVec<Type, 2>>,
    /// The variables with atomics on floats, which hold those floats as integers.
    float_atomics: HashSet<Value>,
    arrays: HashMap<(Value, Type), Value>,
    /// For a struct and a type of scalar, how many come before each member, and then how many there are.
    starts: HashMap<(Type, Type), Vec<u32>>,
}

impl Arrays {
    /// Prepares for a function. Returns the private variables other than tables, which become locals too.
    pub fn survey(&mut self, module: &Module, body: &Body) -> Vec<Value> {
        self.wanted.clear();
        self.arrays.retain(|_, array| !array.is_local());
        for value in body.values().filter(|&value| matches!(body[value].op, Op::Load | Op::Store | Op::Atomic)) {
            let pointer = body.args(value)[0];
            let Some((space, scalar)) = module.types.pointee(module.type_of(body, pointer)) else { continue };
            let variable = body.base_pointer(pointer);
            let is_table =
                || module.as_global(variable).is_some_and(|global| module.globals[global].initializer.is_some());
            if space == StorageClass::Function || space == StorageClass::Private && !is_table() {
                let wanted = self.wanted.entry(variable).or_default();
                wanted.extend(Some(scalar.signless()).filter(|scalar| scalar.is_scalar() && !wanted.contains(scalar)));
            } else if (space, body[value].op, scalar) == (StorageClass::Workgroup, Op::Atomic, Type::F32)
                && self.float_atomics.insert(variable)
            {
                // An earlier entry point of a library may have made it an array of floats.
                self.arrays.remove(&(variable, scalar));
            }
        }
        let mut privates: Vec<Value> = self.wanted.keys().copied().filter(|variable| !variable.is_local()).collect();
        privates.sort_unstable();
        privates
    }

    /// How many scalars of one type another type holds.
    fn count(&mut self, module: &Module, ty: Type, scalar: Type) -> u32 {
        match module.types[ty] {
            TypeData::Struct(id) => self.start(module, ty, scalar, module.types.structs[id].members.len()),
            TypeData::Array { element, .. } => {
                self.count(module, element, scalar).saturating_mul(module.part_count(ty).unwrap_or(u32::MAX))
            }
            _ if ty.element().signless() == scalar => ty.lanes() * ty.columns(),
            _ => 0,
        }
    }

    /// How many scalars of one type come before a member of a struct.
    fn start(&mut self, module: &Module, ty: Type, scalar: Type, member: usize) -> u32 {
        if !self.starts.contains_key(&(ty, scalar)) {
            let mut starts = vec![0u32];
            for member in module.types.as_struct(ty).iter().flat_map(|data| &data.members) {
                starts.push(starts[starts.len() - 1].saturating_add(self.count(module, member.ty, scalar)));
            }
            self.starts.insert((ty, scalar), starts);
        }
        self.starts[&(ty, scalar)][member]
    }

    /// The type of the array for the scalars of one type in `variable`, which holds a `whole`.
    fn array_type(&mut self, module: &mut Module, variable: Value, whole: Type, scalar: Type) -> Result<Type> {
        let length = self.count(module, whole, scalar).max(1);
        if length > MAX_LENGTH {
            bail!(Limit, "a variable holds more than {MAX_LENGTH} scalars");
        }
        let element = match scalar {
            Type::BOOL | Type::U8 => Type::U32,
            Type::F32 if self.float_atomics.contains(&variable) => Type::U32,
            _ => scalar,
        };
        let length = Some(module.constants.u32(length));
        Ok(module.types.intern(TypeData::Array { element, length, stride: None }))
    }

    /// Appends the scalars of one type that a constant holds.
    fn gather(&mut self, module: &mut Module, id: Const, [scalar, element]: [Type; 2], parts: &mut Parts) {
        let count = self.count(module, module.constants.type_of(id), scalar) as usize;
        match module.constants[id].clone() {
            _ if count == 0 => {}
            Constant::Composite(inner) => {
                inner.iter().for_each(|&part| self.gather(module, part, [scalar, element], parts))
            }
            Constant::Scalar(bits) => parts.push(module.constants.intern(element, Constant::Scalar(bits))),
            _ => parts.extend(std::iter::repeat_n(module.constants.zero(element), count)),
        }
    }

    fn of_global(&mut self, module: &mut Module, variable: Value, scalar: Type) -> Result<Value> {
        let old = module.as_global(variable).map(|global| module.globals[global].clone());
        let Some(old) = old.filter(|old| matches!(old.space, StorageClass::Workgroup | StorageClass::Private)) else {
            bail!(Unsupported, "DXIL has no such pointer: it reaches only resources, locals and workgroup variables");
        };
        if old.decorations.has(Decoration::Aliased) && old.space == StorageClass::Workgroup {
            bail!(Unsupported, "DXIL has no group-shared variables that overlap");
        }
        let ty = self.array_type(module, variable, old.ty, scalar)?;
        let initializer = old.initializer.map(|id| {
            if !matches!(module.constants[id], Constant::Composite(_) | Constant::Scalar(_)) {
                return module.constants.zero(ty);
            }
            let (mut parts, element) = (Parts::new(), module.types.part(ty, 0).unwrap_or(scalar));
            self.gather(module, id, [scalar, element], &mut parts);
            module.constants.intern(ty, Constant::Composite(parts))
        });
        let global = module.globals.push(GlobalVariable { ty, initializer, decorations: Default::default(), ..old });
        Ok(module.address(global).into())
    }
}

impl Lowering<'_> {
    pub fn declare_local(&mut self, variable: Value) -> Result<Value> {
        let whole = self.pointee(variable).1;
        for scalar in self.arrays.wanted.remove(&variable).unwrap_or_default() {
            let ty = self.arrays.array_type(self.copier.module, variable, whole, scalar)?;
            self.arrays.arrays.insert((variable, scalar), self.copier.variable(ty));
        }
        Ok(Value::NONE)
    }

    /// The element of a flat array that a pointer of the old body leads to.
    pub fn array_element(&mut self, pointer: Value) -> Result<Value> {
        let (scalar, mut variable, mut path) = (self.pointee(pointer).1.signless(), pointer, Values::new());
        while let Some([base, indices @ ..]) = self.copier.old.matches(variable, Op::Access) {
            path.insert_from_slice_copy(0, indices);
            variable = *base;
        }
        let array = match self.arrays.arrays.get(&(variable, scalar)) {
            Some(&array) => array,
            None if !scalar.is_scalar() => return Err(lacks_type(self.copier.module, scalar)),
            None => {
                let array = self.arrays.of_global(self.copier.module, variable, scalar)?;
                *self.arrays.arrays.entry((variable, scalar)).or_insert(array)
            }
        };
        let (mut ty, mut dynamic, mut constant) = (self.pointee(variable).1, self.copier.u32(0), 0u32);
        for index in path {
            let (index, module) = (self.copier.get(index), &*self.copier.module);
            let known = module.known(index).map(|index| index as u32);
            let part = module.types.part(ty, known.unwrap_or(0)).unwrap_or(Type::VOID);
            let stride = self.arrays.count(module, part, scalar);
            match (known, module.types[ty]) {
                (Some(member), TypeData::Struct(_)) => {
                    constant = constant.wrapping_add(self.arrays.start(module, ty, scalar, member as usize));
                }
                (Some(index), _) => constant = constant.wrapping_add(index.wrapping_mul(stride)),
                (None, _) => {
                    let index = self.copier.coerce(index, Type::U32);
                    dynamic = self.copier.scaled_sum(index, stride, dynamic);
                }
            }
            ty = part;
        }
        let constant = self.copier.u32(constant);
        let index = self.copier.scaled_sum(constant, 1, dynamic);
        Ok(self.copier.access(array, &[index]))
    }

    /// A load or store.
    pub fn array_access(&mut self, value: Value) -> Result<Value> {
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value));
        let pointer = self.array_element(old[0])?;
        let element = self.copier.pointee(pointer).1;
        let ordered = if MemoryFields(inst.imm).must_be_performed() { MemoryFields::COHERENT } else { 0 };
        let imm = inst.imm & MemoryFields::READ_ONLY | ordered;
        if inst.op == Op::Load {
            let loaded = self.copier.push(Op::Load, element, imm, &[pointer]);
            return Ok(self.copier.coerce(loaded, inst.ty));
        }
        let stored = self.copier.get(old[1]);
        let stored = self.copier.coerce(stored, element);
        Ok(self.copier.statement(Op::Store, imm, &[pointer, stored]))
    }
}
