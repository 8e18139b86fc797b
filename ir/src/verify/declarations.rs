//! Checks everything outside the bodies of functions.

use spirv::{BuiltIn, ExecutionMode, StorageClass};

use super::{Check, Checker, MAX_TYPE_DEPTH, Use, require};
use crate::*;

/// The usual storage class and the type of the built-in variables that have just one type.
pub(crate) fn built_in_variable(built_in: BuiltIn) -> Option<(StorageClass, Type)> {
    use BuiltIn::*;
    let ty = match built_in {
        GlobalInvocationId | LocalInvocationId | WorkgroupId | NumWorkgroups => Type::U32.with_lanes(3),
        LocalInvocationIndex | SubgroupSize | SubgroupLocalInvocationId | SubgroupId | NumSubgroups => Type::U32,
        VertexIndex | InstanceIndex | BaseVertex | BaseInstance | SampleId | ViewIndex => Type::U32,
        SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => Type::U32.with_lanes(4),
        Position | FragCoord => Type::F32.with_lanes(4),
        PointCoord | SamplePosition => Type::F32.with_lanes(2),
        PointSize | FragDepth => Type::F32,
        FrontFacing | HelperInvocation => Type::BOOL,
        _ => return None,
    };
    let is_output = matches!(built_in, Position | PointSize | FragDepth);
    Some((if is_output { StorageClass::Output } else { StorageClass::Input }, ty))
}

/// Whether these constants make up a composite of type `ty`.
pub(crate) fn parts_fit(module: &Module, ty: Type, parts: &[Const]) -> bool {
    super::operands::parts_fit(module, ty, parts.iter().map(|&part| module.constants.type_of(part)))
}

pub(super) fn check(module: &Module) -> Result<Checker<'_>> {
    let about = |what: &'static str| move |complaint| error!(Invalid, "{what} {complaint}");
    Ids(module).check_all().map_err(about("the module"))?;
    let checker = Checker { module, is_sized: measure_types(module)? };
    for ty in (Type::VOID.index()..module.types.count()).map(Type::new) {
        checker.check_type(ty).map_err(about("a type"))?;
    }
    for (id, _) in module.constants.iter() {
        checker.check_constant(id)?;
    }
    let named = |kind: &str, name: &str, complaint: &str| match name {
        "" => error!(Invalid, "a nameless {kind} {complaint}"),
        _ => error!(Invalid, "the {kind} `{name}` {complaint}"),
    };
    for global in module.globals.values() {
        checker.check_global(global).map_err(|complaint| named("variable", module.name(global.name), complaint))?;
    }
    for function in module.functions.values() {
        checker
            .check_signature(function)
            .map_err(|complaint| named("function", module.name(function.name), complaint))?;
    }
    for entry in &module.entry_points {
        check_entry_point(module, entry).map_err(|complaint| named("entry point", &entry.name, complaint))?;
    }
    let is_size = |size: Const| module.constants.type_of(size) == Type::U32.with_lanes(3);
    require(module.workgroup_size.is_none_or(is_size), "is not three 32-bit integers")
        .map_err(about("the workgroup size"))?;
    Ok(checker)
}

/// Checks that ids are in range, so that all else may index.
struct Ids<'m>(&'m Module);

impl Ids<'_> {
    fn within(id: impl EntityRef, count: usize) -> Check {
        require(id.index() < count, "mentions an id that it does not define")
    }

    fn ty(&self, ty: Type) -> Check {
        require(!ty.is_matrix() || ty.lanes() > 1, "has a matrix whose columns are scalars")?;
        Self::within(ty, self.0.types.count())
    }

    fn constants(&self, ids: impl IntoIterator<Item = Const>) -> Check {
        ids.into_iter().try_for_each(|id| Self::within(id, self.0.constants.count()))
    }

    fn text(&self, text: Option<Text>) -> Check {
        text.map_or(Ok(()), |text| Self::within(text, self.0.texts.len()))
    }

    fn operands(&self, operands: &[Operand]) -> Check {
        operands.iter().try_for_each(|&operand| match operand {
            Operand::Word(_) => Ok(()),
            Operand::Type(ty) | Operand::Arg(ty) => self.ty(ty),
            Operand::Const(id, ty) => self.constants([id]).and(self.ty(ty)),
        })
    }

    fn declaration(&self, name: Option<Text>, ty: Type, decorations: &Decorations) -> Check {
        self.text(name).and(self.ty(ty))?;
        decorations.0.iter().try_for_each(|(_, operands)| self.operands(operands))
    }

    fn type_data(&self, ty: Type) -> Check {
        let part = |part: Type| self.ty(part).and(Self::within(part, ty.index()));
        match self.0.types[ty] {
            TypeData::Array { element, length, .. } => part(element).and(self.constants(length)),
            TypeData::Pointer { pointee: inner, .. } | TypeData::SampledImage(inner) => part(inner),
            TypeData::Struct(id) => Self::within(id, self.0.types.structs.len()),
            TypeData::Opaque(id) => Self::within(id, self.0.opaques.len()),
            _ => Ok(()),
        }
    }

    fn constant(&self, id: Const, constant: &Constant) -> Check {
        self.ty(self.0.constants.type_of(id))?;
        match *constant {
            Constant::Composite(ref parts) | Constant::Derived { args: ref parts, .. } => {
                parts.iter().try_for_each(|&part| Self::within(part, self.0.constants.count()))
            }
            Constant::Spec(spec) => Self::within(spec, self.0.specs.len()),
            Constant::Global(global) => Self::within(global, self.0.globals.len()),
            Constant::Function(function) => Self::within(function, self.0.functions.len()),
            Constant::String(text) | Constant::Import(text) => self.text(Some(text)),
            Constant::Opaque(opaque) => Self::within(opaque, self.0.opaques.len()),
            Constant::Scalar(_) | Constant::Zero | Constant::Undef => Ok(()),
        }
    }

    fn check_all(&self) -> Check {
        // Naming every field keeps a new one from being forgotten.
        #[rustfmt::skip]
        let Module {
            header: _, no_alias: _, loop_controls: _, texts: _,
            entry_points, types, constants, specs, globals, functions, workgroup_size, opaques, notes, lines,
        } = self.0;
        (Type::VOID.index()..types.count()).try_for_each(|index| self.type_data(Type::new(index)))?;
        constants.iter().try_for_each(|(id, constant)| self.constant(id, constant))?;
        self.constants(notes.iter().chain(workgroup_size).copied())?;
        for data in types.structs.values() {
            self.declaration(data.name, Type::VOID, &data.decorations)?;
            data.members.iter().try_for_each(|member| self.declaration(member.name, member.ty, &member.decorations))?;
        }
        specs.values().try_for_each(|spec| self.declaration(spec.name, spec.ty, &spec.decorations))?;
        for global in globals.values() {
            self.declaration(global.name, global.ty, &global.decorations).and(self.constants(global.initializer))?;
        }
        for function in functions.values() {
            self.declaration(function.name, function.result, &function.decorations)
                .and(self.constants(function.definition))?;
            function.params.iter().try_for_each(|(ty, decorations)| self.declaration(None, *ty, decorations))?;
        }
        for opaque in opaques.values() {
            self.declaration(None, opaque.result_type.unwrap_or(Type::VOID), &opaque.decorations)?;
            self.operands(&opaque.operands)?;
        }
        for entry in entry_points {
            Self::within(entry.function, functions.len())?;
            entry.interface.iter().try_for_each(|&global| Self::within(global, globals.len()))?;
            entry.modes.iter().try_for_each(|(_, operands)| self.operands(operands))?;
        }
        lines.iter().try_for_each(|(_, line)| {
            self.text(line.file).and(self.constants(line.debug_line.into_iter().chain(line.debug_scope)))
        })
    }
}

/// Part `index` of those that must be complete before `ty` is. A physical pointer may point to a struct around it.
fn inner_type(module: &Module, ty: Type, index: usize) -> Option<Type> {
    match module.types[ty] {
        TypeData::Struct(id) => module.types.structs[id].members.get(index).map(|member| member.ty),
        _ if index > 0 => None,
        TypeData::Pointer { space: StorageClass::PhysicalStorageBuffer, .. } => None,
        TypeData::Array { element: inner, .. }
        | TypeData::Pointer { pointee: inner, .. }
        | TypeData::SampledImage(inner) => Some(inner),
        _ => None,
    }
}

/// Checks that types are finite and not too deep, and says of each whether it is sized.
fn measure_types(module: &Module) -> Result<Vec<bool>> {
    const UNSEEN: usize = usize::MAX;
    const ON_PATH: usize = usize::MAX - 1;
    let (first, count) = (Type::VOID.index() + 1, module.types.count());
    let (mut depths, mut spelled_depths, mut is_sized) = (vec![UNSEEN; count], vec![0; count], vec![true; count]);
    depths[..first].fill(0);
    is_sized[Type::VOID.index()] = false;
    let mut path = Vec::new();
    for root in (first..count).map(Type::new) {
        if let TypeData::Array { element: inner, .. } | TypeData::Pointer { pointee: inner, .. } = module.types[root] {
            spelled_depths[root.index()] = spelled_depths[inner.index()] + 1;
        }
        if depths[root.index()] == UNSEEN {
            path.push((root, 0, 0));
        }
        while let Some((ty, index, deepest)) = path.pop() {
            depths[ty.index()] = ON_PATH;
            let Some(inner) = inner_type(module, ty, index) else {
                depths[ty.index()] = deepest + 1;
                is_sized[ty.index()] &= !matches!(module.types[ty], TypeData::Array { length: None, .. });
                continue;
            };
            match depths[inner.index()] {
                ON_PATH => bail!(Invalid, "a struct contains itself"),
                UNSEEN => path.extend([(ty, index, deepest), (inner, 0, 0)]),
                depth => {
                    is_sized[ty.index()] &= is_sized[inner.index()] || module.types.pointee(ty).is_some();
                    path.push((ty, index + 1, deepest.max(depth)));
                }
            }
        }
        if depths[root.index()].max(spelled_depths[root.index()]) > MAX_TYPE_DEPTH {
            bail!(Limit, "types nest more than {MAX_TYPE_DEPTH} deep");
        }
    }
    Ok(is_sized)
}

fn check_entry_point(module: &Module, entry: &EntryPoint) -> Check {
    let function = &module.functions[entry.function];
    require(!function.body.is_empty(), "has no body")?;
    require(function.params.is_empty() && function.result == Type::VOID, "has parameters or a result")?;
    entry.modes.iter().try_for_each(|(mode, operands)| {
        let is_size = |operand: &Operand| match *operand {
            Operand::Word(_) => *mode == ExecutionMode::LocalSize,
            Operand::Const(id, _) => module.constants.type_of(id) == Type::U32,
            _ => false,
        };
        let gives_size = matches!(mode, ExecutionMode::LocalSize | ExecutionMode::LocalSizeId);
        require(!gives_size || (operands.len() == 3 && operands.iter().all(is_size)), "has a malformed workgroup size")
    })
}

impl Checker<'_> {
    fn check_type(&self, ty: Type) -> Check {
        let Module { types, constants, .. } = self.module;
        match types[ty] {
            TypeData::Array { element, length, .. } => {
                require(element != Type::VOID, "is an array of void")?;
                let Some(length) = length else { return Ok(()) };
                let length_type = constants.type_of(length);
                require(length_type.is_int() && length_type.is_scalar(), "has a length that is no integer")?;
                require(constants[length] != Constant::Undef, "has an undefined length")?;
                require(
                    constants.as_scalar(length).is_none_or(|count| (1..=u32::MAX.into()).contains(&count)),
                    "has a length out of range",
                )
            }
            TypeData::Struct(id) => {
                require(types.structs[id].members.iter().all(|member| member.ty != Type::VOID), "has a void member")
            }
            TypeData::Image(image) => {
                require(image.texel != Scalar::Bool, "is an image of booleans")?;
                let is_attachment = image.dim == spirv::Dim::DimSubpassData;
                require(
                    !is_attachment || (image.storage && !image.arrayed),
                    "is an arrayed or sampled input attachment",
                )
            }
            TypeData::SampledImage(image) => {
                require(matches!(types[image], TypeData::Image(_)), "samples something that is no image")
            }
            TypeData::Opaque(id) => self.check_module_level(id),
            _ => Ok(()),
        }
    }

    fn check_module_level(&self, id: Opaque) -> Check {
        let has_args = self.module.opaques[id].operands.iter().any(|operand| matches!(operand, Operand::Arg(_)));
        require(!has_args, "mentions a value inside a function")
    }

    fn check_constant(&self, id: Const) -> Result<()> {
        let (module, ty) = (self.module, self.module.constants.type_of(id));
        // A constant that was specialized in place may have later parts, but those are known.
        let is_earlier = |part: &Const| *part < id || !matches!(module.constants[*part], Constant::Derived { .. });
        let fits = |ty: Type, bits: u64| ty.is_scalar() && ty.scalar().is_some_and(|scalar| bits <= scalar.mask());
        let outcome = match module.constants[id] {
            Constant::Scalar(bits) => require(fits(ty, bits), "does not fit its type"),
            Constant::Composite(ref parts) => {
                require(parts.iter().all(is_earlier) && parts_fit(module, ty, parts), "has parts that do not fit")
            }
            Constant::Zero => require(ty.scalar().is_none() && self.is_sized[ty.index()], "cannot be null"),
            Constant::Spec(spec) => {
                let spec = &module.specs[spec];
                require(spec.ty.signless() == ty && fits(ty, spec.default), "does not fit its specialization constant")
            }
            Constant::Derived { op, imm, ref args } => {
                let is_pure = op.effect() == Effect::Speculatable || op.is(Traits::LANEWISE);
                if is_pure && args.iter().all(is_earlier) {
                    return self.check_derived(op, ty, imm, args);
                }
                Err("is computed by an op that is not arithmetic, or from itself")
            }
            Constant::Global(_) => require(module.types.pointee(ty).is_some(), "is an address but no pointer"),
            Constant::Opaque(opaque) => self.check_module_level(opaque),
            Constant::Undef | Constant::Function(_) | Constant::String(_) | Constant::Import(_) => Ok(()),
        };
        outcome.map_err(|complaint| error!(Invalid, "a constant of type {} {complaint}", module.type_name(ty)))
    }

    fn check_derived(&self, op: Op, ty: Type, imm: u32, parts: &[Const]) -> Result<()> {
        let args: Vec<Value> = parts.iter().map(|&part| part.into()).collect();
        let types: Vec<Type> = parts.iter().map(|&part| self.module.constants.type_of(part)).collect();
        let inst = Use { op, ty, imm, args: &args, types: &types };
        self.check_operands(inst).map_err(|complaint| self.describe(inst, complaint))
    }

    fn check_global(&self, global: &GlobalVariable) -> Check {
        let module = self.module;
        require(global.ty != Type::VOID, "is void")?;
        require(
            !matches!(global.space, StorageClass::Function | StorageClass::PhysicalStorageBuffer),
            "is in a storage class without globals",
        )?;
        let needs_size = matches!(global.space, StorageClass::Private | StorageClass::Workgroup);
        require(!needs_size || self.is_sized[global.ty.index()], "has no size")?;
        let fits = |id: Const| module.constants.type_of(id) == global.ty.signless();
        require(global.initializer.is_none_or(fits), "has an initializer of another type")?;

        let innermost = module.types.innermost(global.ty);
        let members = module.types.as_struct(innermost).map_or(&[][..], |data| &data.members);
        let is_stage_variable = matches!(global.space, StorageClass::Input | StorageClass::Output);
        let parts = members.iter().filter(|_| is_stage_variable).map(|member| (member.ty, &member.decorations));
        parts.chain([(innermost, &global.decorations)]).try_for_each(|(ty, decorations)| {
            let expected = decorations.built_in().and_then(built_in_variable);
            require(expected.is_none_or(|(_, expected)| expected == ty.signless()), "is a built-in of the wrong type")
        })
    }

    fn check_signature(&self, function: &Function) -> Check {
        require(function.params.iter().all(|param| self.is_sized[param.0.index()]), "has a parameter without a size")?;
        require(function.result == Type::VOID || self.is_sized[function.result.index()], "has a result without a size")
    }
}
