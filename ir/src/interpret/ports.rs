//! Which slots a shader uses, and what their bytes mean.

use std::borrow::Cow;

use spirv::{Decoration, StorageClass};

use super::{Inputs, Slot, Varying};
use crate::*;

/// The most elements of a descriptor array that are bound.
const MAX_DESCRIPTORS: u32 = 16;
/// The largest variable, in bytes.
pub(super) const MAX_VARIABLE: u64 = 1 << 22;

/// A variable that a shader uses, and the slot behind it.
#[derive(Clone, Debug)]
pub struct Port {
    /// Where its contents are.
    pub slot: Slot,
    /// The variable's name, which may be empty.
    pub name: String,
    /// The offset and declared type of each scalar or pointer that comes once.
    pub head: Vec<(usize, Type)>,
    /// The same for what repeats: the first element of a runtime array, the first texel, or the first invocation's value.
    pub tail: Vec<(usize, Type)>,
    /// The size of what comes once.
    pub head_size: usize,
    /// The size of what repeats, or zero.
    pub stride: usize,
    /// How often it repeats, unless that is up to the caller.
    pub count: Option<usize>,
}

impl Port {
    /// The offset and declared type of every scalar or pointer, without end if something repeats.
    pub fn lanes(&self) -> impl Iterator<Item = (usize, Type)> + '_ {
        let repeats = 0..if self.stride == 0 || self.tail.is_empty() { 0 } else { usize::MAX };
        let element = move |index: usize| self.tail.iter().map(move |&(offset, ty)| (offset + index * self.stride, ty));
        self.head.iter().copied().chain(repeats.flat_map(element))
    }

    /// The size in bytes, given how often the caller would have it repeat.
    pub fn size(&self, count: usize) -> usize {
        self.head_size + self.stride * self.count.unwrap_or(count)
    }

    /// Fills `size` bytes with the bits that `lane` gives for each type, until it gives none.
    pub fn fill(&self, size: usize, mut lane: impl FnMut(Type) -> Option<u64>) -> Vec<u8> {
        let mut bytes = vec![0; size];
        for (offset, ty) in self.lanes().take_while(|lane| lane.0 < size) {
            let Some(bits) = lane(ty) else { break };
            let width = ty.scalar().map_or(8, Scalar::bytes) as usize;
            bytes[offset..].iter_mut().zip(&bits.to_le_bytes()[..width]).for_each(|(byte, value)| *byte = *value);
        }
        bytes
    }
}

/// The ports of a function and of all that it calls. Of the inputs, only specialization constants and sizes matter.
pub fn ports(module: &Module, function: Func, inputs: &Inputs) -> Vec<Port> {
    let module = &*freeze(module, &inputs.specs);
    let (layout, mut ports) = (Layout::new(module), Vec::new());
    for global in used_globals(module, function) {
        let variable = &module.globals[global];
        let (ty, descriptors) = descriptors(module, variable);
        let Some(port) = slot(module, variable, 0).and_then(|slot| port(module, &layout, slot, ty, inputs)) else {
            continue;
        };
        let slots = (0..descriptors.unwrap_or(1)).filter_map(|element| slot(module, variable, element));
        ports.extend(slots.map(|slot| Port { slot, name: module.name(variable.name).into(), ..port.clone() }));
    }
    ports
}

fn port(module: &Module, layout: &Layout, slot: Slot, ty: Type, inputs: &Inputs) -> Option<Port> {
    let lanes = |stored: Stored, offset: u64| {
        let mut lanes = Vec::new();
        (weight(module, stored.ty, &mut (MAX_VARIABLE as u32)).is_some()
            && offset + layout.size(module, stored) <= MAX_VARIABLE)
            .then(|| {
                layout.for_each_lane(module, stored, offset, &mut |offset, ty| lanes.push((offset as usize, ty)));
                lanes
            })
    };
    let mut port =
        Port { slot, name: String::new(), head: Vec::new(), tail: Vec::new(), head_size: 0, stride: 0, count: None };
    if let Some(image) = module.types.as_image(ty) {
        let channel = if image.texel.is_float() { Type::F32 } else { Type::U32 };
        port.tail = (0..4).map(|index| (4 * index, channel)).collect();
        (port.stride, port.count) = (16, Some(inputs.image_size.pow(stored_axes(image)) as usize));
    } else if let Slot::Input(_) | Slot::Output(_) = slot {
        port.tail = lanes(ty.into(), 0)?;
        (port.stride, port.count) = (layout.size(module, ty) as usize, Some(inputs.invocations as usize));
    } else {
        let last = module.types.as_struct(ty)?.members.len().checked_sub(1)?;
        (port.head, port.head_size) = (lanes(ty.into(), 0)?, layout.size(module, ty) as usize);
        let (offset, array) = layout.part(module, ty, last as u32);
        if let TypeData::Array { length: None, .. } = module.types[array.ty] {
            port.tail = lanes(layout.part(module, array, 0).1, offset)?;
            port.stride = layout.stride(module, array).min(MAX_VARIABLE) as usize;
        }
    }
    Some(port)
}

/// Takes the number of a type's parts, at every depth, from `fuel`, unless there are too many.
fn weight(module: &Module, ty: Type, fuel: &mut u32) -> Option<()> {
    *fuel = fuel.checked_sub(1)?;
    (0..module.part_count(ty).unwrap_or(0)).try_for_each(|index| weight(module, module.types.part(ty, index)?, fuel))
}

/// How many coordinates pick a texel in memory. Layers and samples are one more axis each, and a cube is a volume.
fn stored_axes(image: Image) -> u32 {
    image.axes() + u32::from(image.arrayed) + u32::from(image.multisampled)
}

/// The type of one descriptor of a variable, and how many are bound if it is an array of them.
pub(super) fn descriptors(module: &Module, variable: &GlobalVariable) -> (Type, Option<u32>) {
    match module.types[variable.ty] {
        TypeData::Array { element, .. } if variable.decorations.binding().is_some() => {
            (element, Some(module.part_count(variable.ty).map_or(MAX_DESCRIPTORS, |count| count.min(MAX_DESCRIPTORS))))
        }
        _ => (variable.ty, None),
    }
}

pub(super) fn slot(module: &Module, variable: &GlobalVariable, element: u32) -> Option<Slot> {
    let varying = |decorations: &Decorations| {
        let [component, index] =
            [Decoration::Component, Decoration::Index].map(|kind| decorations.literal(kind).unwrap_or(0));
        let location =
            decorations.literal(Decoration::Location).map(|location| Varying::Location { location, component, index });
        decorations.built_in().map(Varying::BuiltIn).or(location)
    };
    let varying = || {
        varying(&variable.decorations)
            .or_else(|| varying(&module.types.as_struct(variable.ty)?.members.first()?.decorations))
    };
    match variable.space {
        StorageClass::PushConstant => Some(Slot::Push),
        StorageClass::Input => varying().map(Slot::Input),
        StorageClass::Output => varying().map(Slot::Output),
        _ => variable.decorations.binding().map(|(set, binding)| Slot::Binding { set, binding, element }),
    }
}

/// The variables that a function and its callees mention, in the order of their ids.
pub(super) fn used_globals(module: &Module, function: Func) -> Vec<Global> {
    let mut globals = crate::Reach::new(module).globals(module, function, &[]);
    globals.sort_unstable();
    globals
}

/// The module with known values in place of its specialization constants, on which sizes may depend.
pub(super) fn freeze<'m>(module: &'m Module, values: &[(u32, u64)]) -> Cow<'m, Module> {
    let mut frozen = Cow::Borrowed(module);
    for (id, constant) in module.constants.iter() {
        let ty = module.constants.type_of(id);
        let known = match *constant {
            Constant::Spec(spec) => {
                let SpecConstant { default, ref decorations, .. } = module.specs[spec];
                let given = values.iter().find(|value| Some(value.0) == decorations.literal(Decoration::SpecId));
                Some(frozen.to_mut().constants.number(&Number::splat(ty, given.map_or(default, |value| value.1))))
            }
            Constant::Derived { op: Op::Extract, imm, ref args } => frozen.to_mut().constants.part(args[0], imm, ty),
            Constant::Derived { op, imm, ref args } => {
                let constants = &mut frozen.to_mut().constants;
                let numbers: Option<Vec<_>> = args.iter().map(|&arg| constants.as_number(arg)).collect();
                numbers
                    .and_then(|numbers| evaluate(op, ty, imm, &numbers.iter().collect::<Vec<_>>()))
                    .map(|number| constants.number(&number))
            }
            _ => None,
        };
        if let Some(constant) = known.map(|known| frozen.constants[known].clone()) {
            frozen.to_mut().constants.redefine(id, constant);
        }
    }
    frozen
}
