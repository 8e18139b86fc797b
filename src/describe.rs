//! Gathers the [`Reflection`] of a module.

use shirr_ir::spirv::{Decoration, Dim, ExecutionMode, Op, StorageClass};
use shirr_ir::{self as ir, Const, Decorations, Global, Layout, Operand, SecondaryMap, Stored, Type, TypeData};

use crate::ConstantValue;
use crate::reflection::*;

/// Describes the interface of a verified module.
pub(crate) fn describe(module: &ir::Module) -> Reflection {
    let mut types =
        Describer { module, layout: Layout::new(module), indices: SecondaryMap::new(), structs: Vec::new() };
    let mut reach = ir::Reach::new(module);
    let used =
        module.entry_points.iter().map(|entry| distinct(reach.globals(module, entry.function, &entry.interface)));
    let used: Vec<_> = used.collect();
    let slot = |&global: &Global| Some((module.globals[global].decorations.binding()?, global));
    let slots = distinct(used.iter().flatten().filter_map(slot));
    let bindings = slots.iter().map(|&(slot, global)| types.binding(slot, &module.globals[global])).collect();
    let entry_points = module.entry_points.iter().zip(&used).map(|(entry, used)| {
        let in_space = |space| used.iter().map(|&id| &module.globals[id]).filter(move |global| global.space == space);
        let mut bindings: Vec<_> = used.iter().filter_map(|global| slots.binary_search(&slot(global)?).ok()).collect();
        bindings.sort_unstable();
        let axes = workgroup_axes(module, entry);
        EntryPoint {
            name: entry.name.clone(),
            stage: entry.stage,
            workgroup_size: axes.map(|axes| axes.map(|axis| axis.0)),
            workgroup_size_ids: axes.map_or([None; 3], |axes| axes.map(|axis| axis.1)),
            inputs: in_space(StorageClass::Input).flat_map(|global| types.varyings(global)).collect(),
            outputs: in_space(StorageClass::Output).flat_map(|global| types.varyings(global)).collect(),
            bindings,
            push_constants: in_space(StorageClass::PushConstant).next().map(|global| types.describe(global.ty.into())),
        }
    });
    let entry_points = entry_points.collect();
    Reflection { entry_points, bindings, constants: constants(module), structs: types.structs, ..Default::default() }
}

/// The specialization constants that have an id and have not been replaced by a value.
pub(crate) fn constants(module: &ir::Module) -> Vec<Constant> {
    let describe = |(_, constant): (Const, &ir::Constant)| {
        let &ir::Constant::Spec(spec) = constant else { return None };
        let ir::SpecConstant { name, ty, default, ref decorations } = module.specs[spec];
        let (id, scalar) = (decorations.literal(Decoration::SpecId)?, ty.scalar()?);
        Some(Constant { name: module.name(name).into(), id, scalar, default: ConstantValue::decode(scalar, default) })
    };
    let mut constants: Vec<_> = module.constants.iter().filter_map(describe).collect();
    constants.sort_by_key(|constant| constant.id);
    constants
}

fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

/// The default of an integer constant, and the id that overrides it.
fn default_and_id(module: &ir::Module, id: Const) -> Option<(u32, Option<u32>)> {
    match module.constants[id] {
        ir::Constant::Scalar(bits) => Some((bits.try_into().ok()?, None)),
        ir::Constant::Spec(spec) => {
            let spec = &module.specs[spec];
            Some((spec.default.try_into().ok()?, spec.decorations.literal(Decoration::SpecId)))
        }
        _ => None,
    }
}

fn workgroup_axes(module: &ir::Module, entry: &ir::EntryPoint) -> Option<[(u32, Option<u32>); 3]> {
    use ir::spirv::ExecutionModel::*;
    if !matches!(entry.stage, GLCompute | TaskEXT | MeshEXT | TaskNV | MeshNV) {
        return None;
    }
    let axes: Option<Vec<_>> = match module.workgroup_size.map(|size| &module.constants[size]) {
        Some(ir::Constant::Composite(parts)) => parts.iter().map(|&part| default_and_id(module, part)).collect(),
        Some(_) => None,
        None => (entry.mode(ExecutionMode::LocalSize).or(entry.mode(ExecutionMode::LocalSizeId))?.iter())
            .map(|operand| match *operand {
                Operand::Word(size) => Some((size, None)),
                Operand::Const(size, _) => default_and_id(module, size),
                _ => None,
            })
            .collect(),
    };
    axes?.try_into().ok()
}

/// Describes types, each struct once. It recurses on their nesting, which the verifier limits.
struct Describer<'m> {
    module: &'m ir::Module,
    layout: Layout,
    indices: SecondaryMap<ir::Struct, Option<usize>>,
    structs: Vec<Struct>,
}

impl Describer<'_> {
    fn describe(&mut self, stored: Stored) -> DataType {
        let (module, Stored { ty, row_major, matrix_stride }) = (self.module, stored);
        match (module.types[ty], ty.scalar()) {
            (TypeData::Matrix { columns, .. }, Some(scalar)) => {
                let stride = matrix_stride.map_or(self.layout.stride(module, stored), u64::from);
                DataType::Matrix { scalar, columns, rows: ty.lanes(), row_major, stride }
            }
            (_, Some(scalar)) => DataType::Vector { scalar, lanes: ty.lanes() },
            (TypeData::Array { length, .. }, _) => DataType::Array {
                element: Box::new(self.describe(self.layout.part(module, stored, 0).1)),
                length: self.length(length),
                stride: self.layout.stride(module, stored),
            },
            (TypeData::Struct(id), _) => DataType::Struct(self.indices[id].unwrap_or_else(|| self.add_struct(ty, id))),
            (TypeData::Pointer { .. }, _) => DataType::Pointer,
            _ => module.types.as_image(ty).map_or(DataType::Handle, DataType::Image),
        }
    }

    fn length(&self, length: Option<Const>) -> Option<u32> {
        Some(default_and_id(self.module, length?)?.0)
    }

    fn add_struct(&mut self, ty: Type, id: ir::Struct) -> usize {
        let module = self.module;
        let declared = &module.types.structs[id];
        let members = declared.members.iter().zip(0..).map(|(member, index)| {
            let (offset, stored) = self.layout.part(module, ty, index);
            Member { name: module.name(member.name).into(), offset, ty: self.describe(stored) }
        });
        let (members, size) = (members.collect(), self.layout.size(module, ty));
        self.structs.push(Struct { name: module.name(declared.name).into(), size, members });
        *self.indices[id].insert(self.structs.len() - 1)
    }

    fn binding(&mut self, (set, binding): (u32, u32), global: &ir::GlobalVariable) -> Binding {
        let (module, mut ty, mut count) = (self.module, global.ty, Some(1));
        while let TypeData::Array { element, length, .. } = module.types[ty] {
            count = count.zip(self.length(length)).and_then(|(outer, inner)| inner.checked_mul(outer));
            ty = element;
        }
        let kind = binding_kind(module, global.space, ty);
        let is_read_only = |decorations: &Decorations| decorations.has(Decoration::NonWritable);
        let members = module.types.as_struct(ty).map(|block| &block.members);
        let writable =
            matches!(kind, BindingKind::StorageBuffer | BindingKind::StorageImage | BindingKind::StorageTexelBuffer)
                && !is_read_only(&global.decorations)
                && !members.is_some_and(|members| members.iter().all(|member| is_read_only(&member.decorations)));
        let (name, ty) = (module.name(global.name).into(), self.describe(ty.into()));
        Binding { name, set, binding, kind, count, writable, ty }
    }

    /// An input or output variable, or each of its members if it is a block.
    fn varyings(&mut self, global: &ir::GlobalVariable) -> Vec<Varying> {
        let module = self.module;
        let mut varying = |name, ty: Type, decorations: &Decorations| Varying {
            name: module.name(name).into(),
            location: decorations.literal(Decoration::Location),
            component: decorations.literal(Decoration::Component).unwrap_or(0),
            built_in: decorations.built_in(),
            flat: decorations.has(Decoration::Flat) || global.decorations.has(Decoration::Flat),
            ty: self.describe(ty.into()),
        };
        let Some(block) = module.types.as_struct(global.ty).filter(|ty| ty.decorations.has(Decoration::Block)) else {
            return vec![varying(global.name, global.ty, &global.decorations)];
        };
        let members = block.members.iter().map(|member| varying(member.name, member.ty, &member.decorations));
        let mut members: Vec<_> = members.collect();
        if let Some(first) = members.first_mut() {
            first.location = first.location.or(global.decorations.literal(Decoration::Location));
        }
        members
    }
}

fn binding_kind(module: &ir::Module, space: StorageClass, ty: Type) -> BindingKind {
    let is_buffer_block = module.types.as_struct(ty).is_some_and(|ty| ty.decorations.has(Decoration::BufferBlock));
    match (module.types[ty], module.types.as_image(ty).map(|image| (image.dim, image.storage))) {
        _ if space == StorageClass::StorageBuffer || is_buffer_block => BindingKind::StorageBuffer,
        _ if space == StorageClass::Uniform => BindingKind::UniformBuffer,
        (_, Some((Dim::DimBuffer, true))) => BindingKind::StorageTexelBuffer,
        (_, Some((Dim::DimBuffer, false))) => BindingKind::UniformTexelBuffer,
        (_, Some((Dim::DimSubpassData, _))) => BindingKind::InputAttachment,
        (TypeData::SampledImage(_), _) => BindingKind::CombinedImageSampler,
        (_, Some((_, true))) => BindingKind::StorageImage,
        (_, Some((_, false))) => BindingKind::SampledImage,
        (TypeData::Sampler, _) => BindingKind::Sampler,
        (TypeData::Opaque(id), _) if module.opaques[id].opcode == Op::TypeAccelerationStructureKHR => {
            BindingKind::AccelerationStructure
        }
        _ => BindingKind::Other,
    }
}
