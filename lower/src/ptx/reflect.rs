//! The signature of each kernel, gathered from the input so that optimization never changes it.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use shirr_ir::spirv::{ExecutionModel, StorageClass};
use shirr_ir::{Body, EntryPoint, Func, Global, Layout, Module, Op, Result, Type, TypeData, Value, bail, error};
use shirr_rewrite::passes::{self, Inlining};

use super::names;

/// The most threads that a block may have, in all and along each axis.
const MAX_BLOCK: (u64, [u32; 3]) = (1024, [1024, 1024, 64]);
/// The most bytes of parameters that every architecture and driver takes.
const MAX_PARAMETER_BYTES: u64 = 4096;

/// How to launch the kernel of one compute entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The name to look up in the loaded module: the entry point's, unless PTX cannot spell that.
    pub name: String,
    /// The entry point's name in the input.
    pub entry_point: String,
    /// The block size that every launch must have.
    pub block_size: [u32; 3],
    /// What a launch passes, in order.
    pub parameters: Vec<Parameter>,
}

/// One parameter of a [`Kernel`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The name of the variable that it serves; empty if the input has none.
    pub name: String,
    /// What to pass.
    pub kind: ParameterKind,
}

/// Where a resource is bound in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
}

/// What a [`Parameter`] is. All but push constants are 64 bits wide. With `array`, the binding is a descriptor array,
/// and the parameter is a device pointer to one such value for each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum ParameterKind {
    /// A device pointer, aligned to 16 bytes.
    Buffer { binding: Binding, array: bool },
    /// A surface object.
    Surface { binding: Binding, array: bool },
    /// A texture object, which holds the state of `sampler` if that is bound separately.
    Texture { binding: Binding, sampler: Option<Binding>, array: bool },
    /// The push constants by value, in their declared layout.
    PushConstants { size: u32 },
    /// The length of a buffer in bytes.
    Length { binding: Binding, array: bool },
}

impl ParameterKind {
    /// Parameters come in the order of this key.
    pub(super) fn rank(self) -> (u8, Option<Binding>, Self) {
        match self {
            Self::Buffer { binding, .. } | Self::Surface { binding, .. } | Self::Texture { binding, .. } => {
                (0, Some(binding), self)
            }
            Self::PushConstants { .. } => (1, None, self),
            Self::Length { binding, .. } => (2, Some(binding), self),
        }
    }
}

/// The kernel of each compute entry point. Call it after specialization and before optimization.
///
/// # Errors
/// If there is no compute entry point, or one has a block size or a resource that CUDA lacks.
pub fn reflect(module: &Module) -> Result<Vec<Kernel>> {
    if !module.entry_points.iter().any(is_compute) {
        let Some(entry) = module.entry_points.first() else { bail!(Unsupported, "PTX needs an entry point") };
        bail!(Unsupported, "`{}` is a {:?} shader, and PTX has only compute shaders", entry.name, entry.stage);
    }
    let (layout, mut flattened) = (Layout::new(module), None);
    let mut taken = HashSet::new();
    let mut kernels = Vec::new();
    for (index, entry) in module.entry_points.iter().enumerate().filter(|(_, entry)| is_compute(entry)) {
        let mut uses = Uses::of(module, entry);
        if uses.untraced {
            let flat = match &mut flattened {
                Some(flat) => flat,
                none => none.insert(flatten(module)?),
            };
            let traced = Uses::of(flat, &flat.entry_points[index]);
            uses.pairs.extend(traced.pairs);
            uses.measured.extend(traced.measured);
        }
        let mut name = names::identifier(&entry.name);
        while !taken.insert(name.clone()) {
            name = format!("{name}_{index}");
        }
        let (block_size, parameters) = (block_size(module, entry)?, uses.parameters(module, &layout)?);
        kernels.push(Kernel { name, entry_point: entry.name.clone(), block_size, parameters });
    }
    Ok(kernels)
}

pub(super) fn is_compute(entry: &EntryPoint) -> bool {
    entry.stage == ExecutionModel::GLCompute
}

/// A copy in which no resource passes through a call or a local variable.
fn flatten(module: &Module) -> Result<Module> {
    let mut copy = module.clone();
    passes::inline(&mut copy, Inlining::Pointers)?;
    passes::promote(&mut copy);
    Ok(copy)
}

fn block_size(module: &Module, entry: &EntryPoint) -> Result<[u32; 3]> {
    let Some(size) = module.known_workgroup_size(entry).filter(|size| !size.contains(&0)) else {
        bail!(Invalid, "`{}` has no fixed workgroup size of at least one invocation", entry.name);
    };
    let (threads, sides) = MAX_BLOCK;
    if size.iter().zip(sides).any(|(&side, most)| side > most) || size.map(u64::from).iter().product::<u64>() > threads
    {
        bail!(
            Limit,
            "the workgroup size of `{}` is {size:?}; CUDA allows {threads} threads within {sides:?}",
            entry.name
        );
    }
    Ok(size)
}

/// The functions that `root` may run, each after those that it calls.
pub(super) fn callees_first(module: &Module, root: Func) -> Vec<Func> {
    let (mut order, mut seen) = (Vec::new(), HashSet::<Func>::from_iter([root]));
    let calls = |function: Func| module.functions[function].body.insts().iter().filter(|inst| inst.op == Op::Call);
    let mut stack = vec![(root, calls(root))];
    while let Some((function, rest)) = stack.last_mut() {
        match rest.map(|call| Func::from_u32(call.imm)).find(|&callee| seen.insert(callee)) {
            Some(callee) => stack.push((callee, calls(callee))),
            None => {
                order.push(*function);
                stack.pop();
            }
        }
    }
    order
}

/// The variable that a pointer or handle comes from, if it comes straight from one.
pub(super) fn origin(module: &Module, body: &Body, mut value: Value) -> Option<Global> {
    while matches!(body.op_of(value), Some(Op::Load | Op::Access | Op::Offset | Op::Copy | Op::ImageOf | Op::Combine)) {
        value = body.args(value)[0];
    }
    module.as_global(value)
}

/// A bound variable.
pub(super) struct Descriptor {
    pub binding: Binding,
    pub array: bool,
    /// The type of the variable, or of an array's elements.
    pub ty: Type,
}

impl Descriptor {
    pub(super) fn of(module: &Module, global: Global) -> Result<Self> {
        let variable = &module.globals[global];
        let Some((set, binding)) = variable.decorations.binding() else {
            bail!(Invalid, "the resource `{}` has no binding", module.name(variable.name));
        };
        let (array, ty) = match module.types[variable.ty] {
            TypeData::Array { element, .. } => (true, element),
            _ => (false, variable.ty),
        };
        Ok(Self { binding: Binding { set, binding }, array, ty })
    }
}

/// What an entry point and its callees do with global variables.
#[derive(Default)]
struct Uses {
    mentioned: BTreeSet<Global>,
    /// Each image with each separate sampler.
    pairs: BTreeSet<(Global, Global)>,
    /// Buffers whose length is read.
    measured: BTreeSet<Global>,
    /// Whether an operand of either kind came from somewhere less obvious than its variable.
    untraced: bool,
}

impl Uses {
    fn of(module: &Module, entry: &EntryPoint) -> Self {
        let mut uses = Self::default();
        for function in callees_first(module, entry.function) {
            let body = &module.functions[function].body;
            let bound = |value| origin(module, body, value).filter(|&global| Descriptor::of(module, global).is_ok());
            for value in body.values().filter(|&value| body[value].op != Op::Note) {
                let args = body.args(value);
                uses.mentioned.extend(args.iter().filter_map(|&arg| module.as_global(arg)));
                let traced = match body[value].op {
                    Op::Combine => bound(args[0]).zip(bound(args[1])).map(|pair| uses.pairs.insert(pair)),
                    Op::ArrayLength | Op::BufferSize => bound(args[0]).map(|buffer| uses.measured.insert(buffer)),
                    _ => continue,
                };
                uses.untraced |= traced.is_none();
            }
        }
        uses
    }

    fn parameters(&self, module: &Module, layout: &Layout) -> Result<Vec<Parameter>> {
        let mut found = BTreeMap::new();
        for &global in &self.mentioned {
            for kind in self.kinds(module, layout, global)? {
                let name = || module.name(module.globals[global].name).to_owned();
                found.entry(kind.rank()).or_insert_with(|| Parameter { name: name(), kind });
            }
        }
        let bytes = found.values().fold(0u64, |end, parameter| match parameter.kind {
            ParameterKind::PushConstants { size } => end.next_multiple_of(16) + u64::from(size),
            _ => end.next_multiple_of(8) + 8,
        });
        if bytes > MAX_PARAMETER_BYTES {
            bail!(Limit, "a kernel's parameters take {bytes} bytes; CUDA allows {MAX_PARAMETER_BYTES}");
        }
        Ok(found.into_values().collect())
    }

    /// The parameters that one variable needs.
    fn kinds(&self, module: &Module, layout: &Layout, global: Global) -> Result<Vec<ParameterKind>> {
        let variable = &module.globals[global];
        match variable.space {
            StorageClass::PushConstant => {
                let size = layout.size(module, variable.ty);
                return Ok(vec![ParameterKind::PushConstants { size: size.max(1).try_into().unwrap_or(u32::MAX) }]);
            }
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant => {}
            _ => return Ok(Vec::new()),
        }
        let Descriptor { binding, array, ty } = Descriptor::of(module, global)?;
        let refuse = |what: &str| error!(Unsupported, "`{}` is {what}, which PTX lacks", module.name(variable.name));
        Ok(match module.types[ty] {
            TypeData::Sampler if array => return Err(refuse("an array of samplers")),
            TypeData::Sampler => Vec::new(),
            TypeData::Image(image) if image.storage => vec![ParameterKind::Surface { binding, array }],
            TypeData::Image(_) | TypeData::SampledImage(_) => {
                let pairs = self.pairs.range((global, Global::from_u32(0))..).take_while(|pair| pair.0 == global);
                let samplers = pairs.map(|pair| Descriptor::of(module, pair.1).map(|sampler| Some(sampler.binding)));
                let mut samplers = samplers.collect::<Result<Vec<_>>>()?;
                if samplers.is_empty() {
                    samplers.push(None);
                }
                samplers.into_iter().map(|sampler| ParameterKind::Texture { binding, sampler, array }).collect()
            }
            TypeData::Opaque(id) => return Err(refuse(&format!("an Op{:?}", module.opaques[id].opcode))),
            TypeData::Array { .. } => return Err(refuse("an array of descriptor arrays")),
            _ => {
                let length = self.measured.contains(&global).then_some(ParameterKind::Length { binding, array });
                [ParameterKind::Buffer { binding, array }].into_iter().chain(length).collect()
            }
        })
    }
}
