//! Which accesses may touch the same memory.

use shirr_ir::spirv::{BuiltIn, Decoration, StorageClass};
use shirr_ir::{Body, Global, GlobalVariable, MemoryFields, Module, Op, SecondaryMap, Type, TypeData, Value};

/// A set of disjoint parts of memory. Accesses whose sets do not meet never overlap. There are only 64 parts, so in a
/// large module several variables share one.
pub type Footprint = u64;

/// Function and private variables.
const OWN: Footprint = 0xff_ffff;
/// Workgroup variables, outputs and the like.
const GROUP: Footprint = 0xff_ffff << 24;
/// Buffers and images.
const DEVICE: Footprint = 0xffff << 48;

/// Part `index` of a run of parts.
fn part(run: Footprint, index: usize) -> Footprint {
    1 << (run.trailing_zeros() + index as u32 % run.count_ones())
}

/// What a pointer or image leads to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// Empty if nothing writes it while the shader runs.
    pub footprint: Footprint,
    /// Whether every access must be performed, because the memory is volatile or coherent.
    pub is_volatile: bool,
}

/// The alias analysis of a module.
#[derive(Debug)]
pub struct Memory {
    globals: SecondaryMap<Global, Target>,
    /// What a pointer of unknown origin must be assumed to lead to.
    any_is_volatile: bool,
}

/// Whether a member, at any depth, is volatile or coherent. Types are visited once, in order of their ids.
fn volatile_types(module: &Module) -> Vec<bool> {
    let mut volatile = vec![false; module.types.count()];
    let marks = |decorations: &shirr_ir::Decorations| {
        decorations.has(Decoration::Volatile) || decorations.has(Decoration::Coherent)
    };
    if module.types.structs.values().flat_map(|data| &data.members).any(|member| marks(&member.decorations)) {
        // A struct that a pointer refers to is declared before its members' types, hence the second walk.
        for index in (0..volatile.len()).chain(0..volatile.len()) {
            let inner = |ty: Type| volatile[ty.as_u32() as usize];
            volatile[index] = match module.types[Type::from_u32(index as u32)] {
                TypeData::Array { element, .. } => inner(element),
                TypeData::Struct(id) => {
                    module.types.structs[id].members.iter().any(|m| marks(&m.decorations) || inner(m.ty))
                }
                _ => false,
            };
        }
    }
    volatile
}

/// Whether the variable, or every member of its block, has a decoration.
fn is_declared(module: &Module, global: &GlobalVariable, decoration: Decoration) -> bool {
    let block = module.types.as_struct(module.types.innermost(global.ty));
    global.decorations.has(decoration)
        || block.is_some_and(|block| block.members.iter().all(|m| m.decorations.has(decoration)))
}

fn footprint(module: &Module, index: usize, global: &GlobalVariable) -> Footprint {
    let contents = module.types.innermost(global.ty);
    let block_is = |decoration| module.types.as_struct(contents).is_some_and(|block| block.decorations.has(decoration));
    let resource = || match global.decorations.binding() {
        Some((set, binding)) if module.no_alias || is_declared(module, global, Decoration::Restrict) => {
            part(DEVICE, (set as usize).wrapping_mul(7).wrapping_add(binding as usize))
        }
        _ => DEVICE,
    };
    match global.space {
        StorageClass::Private => part(OWN, index),
        // Blocks of workgroup memory all start at the same address.
        StorageClass::Workgroup if block_is(Decoration::Block) => GROUP,
        StorageClass::StorageBuffer => resource(),
        StorageClass::Uniform if block_is(Decoration::BufferBlock) => resource(),
        StorageClass::UniformConstant if module.types.as_image(contents).is_some_and(|image| image.storage) => {
            resource()
        }
        StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::PushConstant | StorageClass::Input => 0,
        StorageClass::Workgroup | StorageClass::Output => part(GROUP, index),
        _ => GROUP | DEVICE,
    }
}

impl Memory {
    /// Analyses a module whose bodies are all in place.
    pub fn new(module: &Module) -> Self {
        let volatile_types = volatile_types(module);
        let mut globals = SecondaryMap::with_capacity(module.globals.len());
        for (index, (id, global)) in module.globals.iter().enumerate() {
            let is_volatile = volatile_types[global.ty.as_u32() as usize]
                || global.decorations.has(Decoration::Volatile)
                || global.decorations.has(Decoration::Coherent)
                || matches!(global.decorations.built_in(), Some(BuiltIn::HelperInvocation | BuiltIn::RayTmaxKHR));
            globals[id] = Target { footprint: footprint(module, index, global), is_volatile };
        }
        let any_is_volatile =
            volatile_types.contains(&true) || globals.values().any(|target: &Target| target.is_volatile);
        let mut memory = Self { globals, any_is_volatile };
        let written =
            module.functions.values().map(|function| memory.written_by(module, &function.body)).fold(0, |a, b| a | b);
        for target in memory.globals.values_mut().filter(|target| target.footprint & (written | !DEVICE) == 0) {
            target.footprint = 0;
        }
        memory
    }

    fn written_by(&self, module: &Module, body: &Body) -> Footprint {
        let stores = body.values().filter(|&value| !matches!(body[value].op, Op::Barrier | Op::Fence | Op::Call));
        stores.fold(0, |written, value| match body[value].op {
            Op::Atomic => written | self.target(module, body, body.args(value)[0]).footprint,
            _ => written | self.clobbers(module, body, value),
        })
    }

    /// What a pointer, or an image, leads to.
    pub fn target(&self, module: &Module, body: &Body, pointer: Value) -> Target {
        let mut base = body.base_pointer(pointer);
        let space = module.types.pointee(module.type_of(body, base)).map(|(space, _)| space);
        if space.is_none() && body.op_of(base) == Some(Op::Load) {
            base = body.base_pointer(body.args(base)[0]);
        }
        if let Some(global) = module.as_global(base) {
            return self.globals[global];
        }
        let footprint = match space {
            _ if body.op_of(base) == Some(Op::Variable) && space.is_some() => {
                return Target { footprint: part(OWN, base.index()), is_volatile: false };
            }
            Some(StorageClass::Function | StorageClass::Private) => OWN,
            _ => GROUP | DEVICE,
        };
        Target { footprint, is_volatile: self.any_is_volatile }
    }

    /// What a load or image read sees.
    pub fn source(&self, module: &Module, body: &Body, read: Value) -> Target {
        let Target { mut footprint, mut is_volatile } = self.target(module, body, body.args(read)[0]);
        let (inst, is_handle) = (body[read], module.types.as_image(body[read].ty).is_some());
        if inst.op == Op::Load {
            is_volatile = !is_handle && (is_volatile || MemoryFields(inst.imm).must_be_performed());
            if is_handle && footprint & OWN == 0 || inst.imm & MemoryFields::READ_ONLY != 0 {
                footprint = 0;
            }
        } else {
            use shirr_ir::spirv::ImageOperands as Mask;
            is_volatile |= inst.imm & (Mask::VOLATILE_TEXEL | Mask::MAKE_TEXEL_VISIBLE).bits() != 0;
        }
        Target { footprint, is_volatile }
    }

    /// The memory that may hold something else after an instruction, by its own write or by another invocation's that
    /// it makes visible.
    #[inline]
    pub fn clobbers(&self, module: &Module, body: &Body, value: Value) -> Footprint {
        match body[value].op {
            Op::Store if MemoryFields(body[value].imm).must_be_performed() => {
                GROUP | DEVICE | self.written(module, body, value)
            }
            Op::Store | Op::ImageWrite => self.written(module, body, value),
            Op::Atomic | Op::Barrier | Op::Fence => GROUP | DEVICE,
            Op::Call | Op::Opaque | Op::OpaqueExit | Op::MachineEffect => Footprint::MAX,
            _ => 0,
        }
    }

    fn written(&self, module: &Module, body: &Body, write: Value) -> Footprint {
        self.target(module, body, body.args(write)[0]).footprint
    }
}
