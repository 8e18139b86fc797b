//! What a lowered function asks of the device: a shader model, flags, resources and memory.

use std::collections::{BTreeMap, BTreeSet};

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Body, Constant, Global, Module, Op, Result, Scalar, Type, Value, bail};

use super::atomics::SYNC_GROUP;
use super::images::IMMEDIATE_OFFSETS;
use super::{
    Attribute, Call, Class, DxOp, Entry, Resource, ResourceKind, ShaderFlags, ShaderModel, Stage, Stages, SystemValue,
};

/// The most group-shared memory.
const MAX_SHARED_BYTES: u64 = 32 << 10;

/// The lowest shader model that has everything so far.
pub(super) struct Need {
    pub model: ShaderModel,
    asked: Option<ShaderModel>,
}

impl Need {
    pub fn new(asked: Option<ShaderModel>) -> Self {
        Self { model: ShaderModel::default(), asked }
    }

    /// Raises the model, or fails if the caller asked for a lower one.
    pub fn at_least(&mut self, minor: u8, what: impl std::fmt::Display) -> Result<()> {
        let model = ShaderModel(minor);
        if let Some(asked) = self.asked.filter(|&asked| asked < model) {
            bail!(Unsupported, "{what} needs shader model {model}, and {asked} was asked for");
        }
        self.model = self.model.max(model);
        Ok(())
    }
}

/// Fills in what the function of `entry` uses and needs. `asked` is the shader model that the caller chose.
///
/// Returns the storage images of more than one component that it reads.
pub(super) fn gather(
    module: &Module,
    body: &Body,
    entry: &mut Entry,
    resources: &mut [Resource],
    asked: Option<ShaderModel>,
) -> Result<BTreeSet<usize>> {
    let (need, (used, typed_loads, shared)) = (Need::new(asked), Default::default());
    let mut survey = Survey { module, body, entry, resources, need, used, typed_loads, shared };
    for value in body.values() {
        survey.instruction(value).map_err(|error| error.at(module.place(body.origin(value).line.expand())))?;
    }
    let bytes: u64 = survey.shared.values().sum();
    if bytes > MAX_SHARED_BYTES {
        bail!(Limit, "the shader has {bytes} bytes of workgroup memory, and Direct3D 12 allows {MAX_SHARED_BYTES}");
    }
    survey.entry.shared_bytes = bytes as u32;
    survey.entry.resources = survey.used.iter().copied().collect();
    survey.declarations()?;
    survey.entry.lowest_model = survey.need.model;
    Ok(survey.typed_loads)
}

struct Survey<'a> {
    module: &'a Module,
    body: &'a Body,
    entry: &'a mut Entry,
    resources: &'a mut [Resource],
    need: Need,
    used: BTreeSet<usize>,
    typed_loads: BTreeSet<usize>,
    /// The bytes of each group-shared array.
    shared: BTreeMap<Global, u64>,
}

impl Survey<'_> {
    fn feature(&mut self, flag: ShaderFlags, minor: u8, what: &str) -> Result<()> {
        self.entry.flags |= flag;
        self.need.at_least(minor, what)
    }

    fn instruction(&mut self, value: Value) -> Result<()> {
        let (inst, args) = (self.body[value], self.body.args(value));
        let is_short = |ty: Type| matches!(ty.element(), Type::U16 | Type::F16);
        if is_short(inst.ty) || args.iter().any(|&arg| !arg.is_local() && is_short(self.module.type_of(self.body, arg)))
        {
            self.feature(ShaderFlags::NATIVE_16_BIT, 2, "a 16-bit value")?;
        }
        match inst.op {
            Op::Atomic if inst.ty == Type::U64 => self.feature(ShaderFlags::SHARED_ATOMICS_64, 6, "a 64-bit atomic"),
            Op::Access => self.array(args[0]),
            _ => Call::of(&inst).map_or(Ok(()), |call| self.call(call, args)),
        }
    }

    fn array(&mut self, array: Value) -> Result<()> {
        let Some(global) = self.module.as_global(array) else { return Ok(()) };
        let variable = &self.module.globals[global];
        if variable.space == StorageClass::Workgroup {
            if self.entry.stage != Stage::Compute {
                bail!(Invalid, "workgroup memory is not in a {} shader", self.entry.stage);
            }
            let element = self.module.types.part(variable.ty, 0).and_then(Type::scalar).map_or(0, Scalar::bytes);
            self.shared
                .insert(global, u64::from(element) * u64::from(self.module.part_count(variable.ty).unwrap_or(0)));
        }
        Ok(())
    }

    fn number(&self, value: Value) -> usize {
        self.module.known(value).unwrap_or(0) as usize
    }

    /// The resource that a handle is of.
    fn resource(&mut self, handle: Value) -> &mut Resource {
        &mut self.resources[self.number(self.body.args(handle)[1])]
    }

    /// What follows from an operation's row.
    fn operation(&mut self, Call { op, overload }: Call) -> Result<()> {
        let (info, stage) = (op.info(), self.entry.stage);
        let Some(model) = info.model(stage, overload) else {
            bail!(Invalid, "DXIL's {op:?} is not in a {stage} shader")
        };
        // Before they were introduced, these two were spelled as the operations of typed buffers.
        if !matches!(op, DxOp::RawBufferLoad | DxOp::RawBufferStore) {
            self.need.at_least(model.0, format_args!("DXIL's {op:?}, as this {stage} shader uses it,"))?;
        }
        self.entry.uses_derivatives |= info.stages == Stages::Derivatives;
        if info.attribute == Attribute::Wave || matches!(op, DxOp::WaveGetLaneIndex | DxOp::WaveGetLaneCount) {
            self.entry.flags |= ShaderFlags::WAVE_OPS;
        }
        Ok(())
    }

    fn call(&mut self, call @ Call { op, overload }: Call, args: &[Value]) -> Result<()> {
        self.operation(call)?;
        let number = |at: usize| self.module.known(args[at]).unwrap_or(0) as usize;
        match op {
            DxOp::CreateHandle => {
                self.used.insert(number(1));
                if is_writable_multisampled(&self.resources[number(1)]) {
                    self.feature(ShaderFlags::WRITABLE_MULTISAMPLED, 7, "a multisampled storage image")?;
                }
            }
            DxOp::TextureStoreSample => self.entry.flags |= ShaderFlags::ADVANCED_TEXTURE_OPS,
            DxOp::Barrier => self.entry.synchronizes |= number(0) as u32 & SYNC_GROUP != 0,
            DxOp::ViewID => self.entry.flags |= ShaderFlags::VIEW_ID,
            DxOp::Fma => self.entry.flags |= ShaderFlags::DOUBLE_EXTENSIONS,
            DxOp::StoreOutput => self.entry.outputs[number(0)].used |= 1 << number(2),
            DxOp::LoadInput
            | DxOp::EvalSnapped
            | DxOp::EvalSampleIndex
            | DxOp::EvalCentroid
            | DxOp::AttributeAtVertex => {
                self.entry.inputs[number(0)].used |= 1 << number(2);
                if op == DxOp::AttributeAtVertex {
                    self.entry.flags |= ShaderFlags::BARYCENTRICS;
                }
            }
            DxOp::AtomicBinOp | DxOp::AtomicCompareExchange if overload == Some(Scalar::U64) => {
                self.resource(args[0]).atomics_64 = true;
                if self.resource(args[0]).texel.is_some() {
                    self.entry.flags |= ShaderFlags::TYPED_ATOMICS_64;
                }
            }
            DxOp::TextureLoad | DxOp::BufferLoad => {
                let resource = self.resource(args[0]);
                if resource.register.class == Class::Uav && resource.texel.is_some_and(|texel| texel.words() > 1) {
                    self.typed_loads.insert(self.number(self.body.args(args[0])[1]));
                }
            }
            DxOp::CalculateLOD if self.resource(args[1]).comparison => {
                self.need.at_least(8, "the level of detail for a comparison sampler")?;
            }
            _ if op.info().is_sample() => self.sample(op, args)?,
            _ => {}
        }
        Ok(())
    }

    fn sample(&mut self, op: DxOp, args: &[Value]) -> Result<()> {
        let is_absent = |arg: Value| arg.as_const().is_some_and(|id| self.module.constants[id] == Constant::Undef);
        let has_clamp = !matches!(op, DxOp::SampleLevel | DxOp::SampleCmpLevel | DxOp::SampleCmpLevelZero);
        self.entry.flags |= match op {
            DxOp::SampleCmpLevel => ShaderFlags::ADVANCED_TEXTURE_OPS,
            DxOp::SampleCmpBias | DxOp::SampleCmpGrad => ShaderFlags::COMPARE_WITH_BIAS_OR_GRADIENT,
            _ => ShaderFlags::empty(),
        };
        if has_clamp && !is_absent(args[args.len() - 1]) {
            self.entry.flags |= ShaderFlags::TILED_RESOURCES;
        }
        for &offset in &args[6..9] {
            match self.module.known(offset).map(|bits| Scalar::U32.sign_extend(bits)) {
                Some(texels) if !IMMEDIATE_OFFSETS.contains(&texels) => {
                    bail!(Unsupported, "DXIL's samples have offsets from -8 to 7, and this one has {texels}")
                }
                None if offset.is_local() => {
                    self.feature(ShaderFlags::ADVANCED_TEXTURE_OPS, 7, "an offset that is not constant")?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn declarations(&mut self) -> Result<()> {
        match self.entry.wave_size {
            Some(size) if size.is_range() => self.need.at_least(8, "a range of wave sizes")?,
            Some(_) => self.need.at_least(6, "a wave size")?,
            None => {}
        }
        if self.entry.denormals.is_some() {
            self.need.at_least(2, "a denormal mode")?;
        }
        let elements = self.entry.inputs.iter().chain(&self.entry.outputs);
        for (value, scalar) in elements.map(|element| (element.system_value, element.scalar)).collect::<Vec<_>>() {
            match value {
                _ if scalar.bits() == 16 => self.feature(ShaderFlags::NATIVE_16_BIT, 2, "a 16-bit input or output")?,
                SystemValue::Barycentrics => self.feature(ShaderFlags::BARYCENTRICS, 1, "SV_Barycentrics")?,
                SystemValue::StencilRef => self.entry.flags |= ShaderFlags::STENCIL_REF,
                SystemValue::RenderTargetArrayIndex | SystemValue::ViewportArrayIndex
                    if self.entry.stage == Stage::Vertex =>
                {
                    self.entry.flags |= ShaderFlags::LAYER_OR_VIEWPORT;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The flags that follow from a type that an instruction has or takes.
pub(super) fn type_flags(op: Op, ty: Type) -> ShaderFlags {
    match ty {
        Type::F64 if matches!(op, Op::FDiv | Op::UToF | Op::SToF | Op::FToU | Op::FToS) => {
            ShaderFlags::DOUBLES | ShaderFlags::DOUBLE_EXTENSIONS
        }
        Type::F64 => ShaderFlags::DOUBLES,
        Type::U64 => ShaderFlags::INT64,
        Type::F16 | Type::U16 => ShaderFlags::LOW_PRECISION,
        _ => ShaderFlags::empty(),
    }
}

/// The flags that follow from the resources that a container declares.
pub(super) fn resource_flags(resources: &[Resource]) -> ShaderFlags {
    let uavs = || resources.iter().filter(|resource| resource.register.class == Class::Uav);
    let mut flags = ShaderFlags::empty();
    flags.set(ShaderFlags::MANY_UAVS, uavs().map(|uav| u64::from(uav.count.unwrap_or(u32::MAX))).sum::<u64>() > 8);
    flags.set(ShaderFlags::WRITABLE_MULTISAMPLED, resources.iter().any(is_writable_multisampled));
    flags.set(
        ShaderFlags::RAW_BUFFERS,
        resources
            .iter()
            .any(|resource| matches!(resource.kind, ResourceKind::RawBuffer | ResourceKind::StructuredBuffer)),
    );
    flags
}

fn is_writable_multisampled(resource: &Resource) -> bool {
    resource.register.class == Class::Uav
        && matches!(resource.kind, ResourceKind::Texture2DMS | ResourceKind::Texture2DMSArray)
}
