//! Keeps offsets and strides off the types of workgroup, private and local variables, where Vulkan forbids them.
//!
//! A type that no buffer uses is simply written without them. One that a buffer shares gets a plain counterpart, and a
//! value is copied from one to the other where it has to cross.

use hashbrown::HashMap;
use shirr_ir::spirv::{self, Capability, Decoration, StorageClass};
use shirr_ir::{
    Algebra, Const, Constant, Copier, Decorations, EntityRef, Module, Op, Opaque, Operand, Type, TypeData, Types, Value,
};

/// Whether a decoration of a struct or member belongs to an explicit layout.
pub fn is_layout(decoration: Decoration) -> bool {
    use Decoration::*;
    matches!(decoration, Offset | MatrixStride | RowMajor | ColMajor | Block | BufferBlock)
}

/// Retypes what must not share a type with a buffer. Returns, by type, whether it is to be written without layout.
pub fn separate(module: &mut Module) -> Vec<bool> {
    for global in module.globals.keys().collect::<Vec<_>>() {
        module.address(global);
    }
    let [in_plain, in_laid_out] = [true, false].map(|plain| used_in(module, plain));
    let is_shared = |ty: Type| in_plain[ty.index()] && in_laid_out[ty.index()] && has_own_layout(&module.types, ty);
    let shared: Vec<bool> = (0..module.types.count()).map(|index| is_shared(Type::new(index))).collect();
    let mut without_layout: Vec<bool> =
        in_plain.iter().zip(in_laid_out).map(|(&plain, laid_out)| plain && !laid_out).collect();
    if shared.contains(&true) {
        let mut retyper = Retyper { shared, plain: HashMap::new(), converted: HashMap::new() };
        retyper.retype_module(module);
        without_layout.resize(module.types.count(), false);
    }
    without_layout
}

fn forbids_layout(module: &Module, space: StorageClass) -> bool {
    match space {
        StorageClass::Workgroup => !module.header.capabilities.contains(&Capability::WorkgroupMemoryExplicitLayoutKHR),
        StorageClass::Function | StorageClass::Private => module.header.version >= (1, 5),
        _ => false,
    }
}

fn has_own_layout(types: &Types, ty: Type) -> bool {
    let has_any = |decorations: &Decorations| decorations.0.iter().any(|&(kind, _)| is_layout(kind));
    let members = types
        .as_struct(ty)
        .map(|data| data.members.iter().map(|member| &member.decorations).chain([&data.decorations]));
    matches!(types[ty], TypeData::Array { stride: Some(_), .. }) || members.is_some_and(|mut all| all.any(has_any))
}

/// By type, whether it is stored in memory that forbids a layout, or else in memory that may need one.
fn used_in(module: &Module, plain: bool) -> Vec<bool> {
    let types = &module.types;
    let is_wanted = |space| {
        let is_local = matches!(space, StorageClass::Function | StorageClass::Private);
        if plain { forbids_layout(module, space) } else { !forbids_layout(module, space) && !is_local }
    };
    let pointers = (Type::VOID.index()..types.count()).filter_map(|index| types.pointee(Type::new(index)));
    let mut pending: Vec<Type> = pointers.filter(|&(space, _)| is_wanted(space)).map(|(_, pointee)| pointee).collect();
    let mut is_used = vec![false; types.count()];
    while let Some(ty) = pending.pop() {
        if !std::mem::replace(&mut is_used[ty.index()], true) {
            match types[ty] {
                TypeData::Array { element, .. } => pending.push(element),
                TypeData::Struct(id) => pending.extend(types.structs[id].members.iter().map(|member| member.ty)),
                _ => {}
            }
        }
    }
    is_used
}

/// Its methods recurse only as deep as types nest.
struct Retyper {
    /// By original type, whether it has a layout and is stored in both kinds of memory.
    shared: Vec<bool>,
    plain: HashMap<Type, Type>,
    converted: HashMap<(Const, Type), Const>,
}

impl Retyper {
    /// A type like `ty` that holds no shared type.
    fn plain(&mut self, module: &mut Module, ty: Type) -> Type {
        if let Some(&plain) = self.plain.get(&ty) {
            return plain;
        }
        let is_shared = self.shared.get(ty.index()) == Some(&true);
        let plain = match module.types[ty] {
            TypeData::Array { element: old, length, .. } => match self.plain(module, old) {
                element if element == old && !is_shared => ty,
                element => module.types.intern(TypeData::Array { element, length, stride: None }),
            },
            TypeData::Struct(id) => {
                let (mut data, mut differs) = (module.types.structs[id].clone(), is_shared);
                data.decorations.0.retain(|&(kind, _)| !is_layout(kind));
                for member in &mut data.members {
                    member.decorations.0.retain(|&(kind, _)| !is_layout(kind));
                    let plain = self.plain(module, member.ty);
                    differs |= std::mem::replace(&mut member.ty, plain) != plain;
                }
                if differs { module.types.declare(data) } else { ty }
            }
            _ => ty,
        };
        self.plain.insert(ty, plain);
        plain
    }

    /// What a value's type becomes: a pointer into memory that forbids a layout now points to a plain type.
    fn pointer(&mut self, module: &mut Module, ty: Type) -> Type {
        match module.types[ty] {
            TypeData::Pointer { space, pointee, stride } if forbids_layout(module, space) => {
                let pointee = self.plain(module, pointee);
                module.types.intern(TypeData::Pointer { space, pointee, stride })
            }
            _ => ty,
        }
    }

    /// The same constant as another type of the same shape.
    fn constant(&mut self, module: &mut Module, id: Const, to: Type) -> Option<Const> {
        if module.constants.type_of(id) == to.signless() {
            return Some(id);
        }
        if let Some(&converted) = self.converted.get(&(id, to)) {
            return Some(converted);
        }
        let mut constant = module.constants[id].clone();
        match &mut constant {
            Constant::Zero | Constant::Undef | Constant::Global(_) => {}
            Constant::Composite(parts) => {
                for (index, part) in parts.iter_mut().enumerate() {
                    *part = self.constant(module, *part, module.types.part(to, index as u32)?)?;
                }
            }
            _ => return None,
        }
        let converted = module.constants.intern(to, constant);
        self.converted.insert((id, to), converted);
        Some(converted)
    }

    fn retype_module(&mut self, module: &mut Module) {
        for id in module.globals.keys().collect::<Vec<_>>() {
            let shirr_ir::GlobalVariable { space, ty, initializer, .. } = module.globals[id];
            if forbids_layout(module, space) {
                let ty = self.plain(module, ty);
                let initializer = initializer.map(|old| self.constant(module, old, ty).unwrap_or(old));
                (module.globals[id].ty, module.globals[id].initializer) = (ty, initializer);
            }
        }
        for id in module.live_functions() {
            for index in 0..module.functions[id].params.len() {
                module.functions[id].params[index].0 = self.pointer(module, module.functions[id].params[index].0);
            }
            module.functions[id].result = self.pointer(module, module.functions[id].result);
            module.rebuild(id, |copier| copier.old.values().for_each(|value| self.retype(copier, value)));
        }
    }

    /// A value of the new body as the type `to`.
    fn convert(&mut self, copier: &mut Copier, value: Value, to: Type) -> Value {
        if copier.type_of(value) == to.signless() {
            return value;
        }
        match value.as_const().and_then(|id| self.constant(copier.module, id, to)) {
            Some(id) => id.into(),
            None => copier.push(Op::CopyLogical, to, 0, &[value]),
        }
    }

    /// Copies an instruction. What is loaded keeps its plain type for as long as it is only taken apart or stored.
    fn retype(&mut self, copier: &mut Copier, value: Value) {
        let (inst, mut args) = (copier.old[value], copier.args(value));
        let opaque = matches!(inst.op, Op::Opaque | Op::OpaqueExit | Op::Note)
            .then(|| copier.module.opaques[Opaque::from_u32(inst.imm)].clone());
        // An unusual decoration or operand makes even these opaque.
        let op = match opaque.as_ref().map(|opaque| opaque.opcode) {
            Some(spirv::Op::Load) => Op::Load,
            Some(spirv::Op::Store) => Op::Store,
            _ => inst.op,
        };
        copier.stand_in_for(value);
        for (index, &old) in copier.old.args(value).iter().enumerate() {
            let wanted = match (op, index) {
                (Op::Extract, _) => continue,
                (Op::CopyLogical, _) if copier.type_of(args[0]) == inst.ty => return copier.set(value, args[0]),
                (Op::CopyLogical, _) => continue,
                (Op::Store, 1) => copier.pointee(args[0]).1,
                _ => {
                    let ty = copier.module.type_of(copier.old, old);
                    self.pointer(copier.module, ty)
                }
            };
            args[index] = self.convert(copier, args[index], wanted);
        }
        let ty = match op {
            Op::Load => copier.pointee(args[0]).1,
            Op::Extract => copier.module.types.part(copier.type_of(args[0]), inst.imm).unwrap_or(inst.ty),
            _ => self.pointer(copier.module, inst.ty),
        };
        let new = copier.copy_with(value, &args);
        copier.body[new].ty = ty.signless();
        if let Some(mut opaque) = opaque {
            let declared =
                opaque.operands.iter_mut().filter_map(|it| if let Operand::Arg(ty) = it { Some(ty) } else { None });
            let found = args.iter().map(|&arg| copier.type_of(arg)).chain([ty]);
            for (declared, found) in declared.chain(&mut opaque.result_type).zip(found) {
                *declared = if declared.signless() == found.signless() { *declared } else { found };
            }
            copier.body[new].imm = copier.module.opaques.push(opaque).as_u32();
        }
    }
}
