//! Turns an entry point's inputs and outputs into locals, which it fills first and writes out last.

use hashbrown::HashMap;
use shirr_ir::spirv::{BuiltIn, Dim, ExecutionMode, StorageClass};
use shirr_ir::{
    Algebra, Body, Copier, EntryPoint, Flags, Global, Module, Op, Result, Scalar, Traits, Type, Value, bail,
};

use super::calls::{Build, Values, build};
use super::resources::Resources;
use super::signature::{Cell, Leaf, Signature};
use super::waves::lanes_below;
use super::{DxOp, Element, Entry, Interpolation, Options, Source, Stage, SystemValue};

/// Rewrites the function of `source`, and fills in the signatures of `entry`.
pub(super) fn lower(
    module: &mut Module,
    source: &EntryPoint,
    entry: &mut Entry,
    options: &Options,
    resources: &mut Resources,
) -> Result<()> {
    let old = std::mem::take(&mut module.functions[source.function].body);
    let variables = variables(module, source, &old)?;
    let mut inputs = Signature::inputs(entry.stage, options.bindings.vertex_inputs.as_deref());
    let mut outputs = Signature::outputs(entry.stage);
    let leaves = |output| {
        variables.iter().filter(move |variable| variable.output == output).flat_map(|variable| &variable.leaves)
    };
    inputs.declare(leaves(false).filter(|leaf| leaf.built_in.is_none()).collect())?;
    outputs.declare(leaves(true).filter(|leaf| leaf.built_in.is_none()).collect())?;
    if entry.stage == Stage::Compute && !(inputs.elements.is_empty() && outputs.elements.is_empty()) {
        bail!(Invalid, "a compute shader has an input or output with a location");
    }
    let per_sample =
        |leaf: &Leaf| leaf.sample || matches!(leaf.built_in, Some(BuiltIn::SampleId | BuiltIn::SamplePosition));
    entry.per_sample = entry.stage == Stage::Pixel && leaves(false).any(per_sample);

    let copier = Copier::new(module, &old);
    let mut lowering =
        Interface { copier, source, entry, options, resources, inputs, outputs, locals: HashMap::new(), helper: None };
    lowering.run(&variables).map_err(|error| lowering.copier.locate(error))?;
    let Interface { copier, inputs, outputs, .. } = lowering;
    copier.builder.finish(source.function);
    (entry.inputs, entry.outputs) = (inputs.elements, outputs.elements);
    Ok(())
}

/// An input or output variable.
struct Variable {
    global: Global,
    output: bool,
    /// Whether any instruction mentions it.
    used: bool,
    /// Without the built-ins that nothing mentions, since declaring one of those changes what the pipeline does.
    leaves: Vec<Leaf>,
}

fn variables(module: &Module, source: &EntryPoint, body: &Body) -> Result<Vec<Variable>> {
    let is_stage =
        |global: &Global| matches!(module.globals[*global].space, StorageClass::Input | StorageClass::Output);
    // For each variable, a bit for each mentioned member.
    let mut mentioned: std::collections::BTreeMap<Global, u64> =
        source.interface.iter().copied().filter(is_stage).map(|global| (global, 0)).collect();
    for value in body.values() {
        let args = body.args(value);
        for global in args.iter().filter_map(|&arg| module.as_global(arg)).filter(is_stage) {
            let in_block = body[value].op == Op::Access && module.types.as_struct(module.globals[global].ty).is_some();
            let member = args.get(1).and_then(|&index| module.known(index)).filter(|_| in_block);
            *mentioned.entry(global).or_default() |= member.map_or(u64::MAX, |member| 1 << member.min(63));
        }
    }
    let variable = |(global, members): (Global, u64)| {
        let declared = &module.globals[global];
        let mut leaves = Leaf::all(module, global)?;
        let whole = declared.initializer.is_some() && declared.decorations.built_in().is_some();
        leaves.retain(|leaf| {
            whole || leaf.built_in.is_none() || members >> leaf.path.first().map_or(0, |&at| at.min(63)) & 1 == 1
        });
        let used = members != 0 || declared.initializer.is_some();
        Ok(Variable { global, output: declared.space == StorageClass::Output, used, leaves })
    };
    mentioned.into_iter().map(variable).collect()
}

/// Where in the pixel an input is read: an operation, and its arguments after the column.
type Sampling<'a> = Option<(DxOp, &'a [Value])>;

struct Interface<'a> {
    copier: Copier<'a, 'a>,
    source: &'a EntryPoint,
    entry: &'a Entry,
    options: &'a Options,
    resources: &'a mut Resources,
    inputs: Signature,
    outputs: Signature,
    /// The local for the address of each variable.
    locals: HashMap<Value, Value>,
    /// A local that says whether the invocation is a helper.
    helper: Option<Value>,
}

impl Interface<'_> {
    fn run(&mut self, variables: &[Variable]) -> Result<()> {
        let old = self.copier.old;
        for variable in variables.iter().filter(|variable| variable.used || variable.output) {
            let local = self.local(variable, None)?;
            self.locals.insert(self.copier.module.address(variable.global).into(), local);
            if variable
                .leaves
                .iter()
                .any(|leaf| leaf.built_in == Some(BuiltIn::HelperInvocation) && leaf.path.is_empty())
            {
                self.helper = Some(local);
            }
        }
        if self.helper.is_none() && old.insts().iter().any(|inst| inst.op == Op::IsHelper) {
            let (local, first) = (self.copier.variable(Type::BOOL), self.starts_as_helper());
            self.copier.store(local, first);
            self.helper = Some(local);
        }
        let returns = old.insts().iter().filter(|inst| inst.op == Op::Return).count();
        let ends_in_return = returns == 1 && old.insts().last().is_some_and(|last| last.op == Op::Return);
        let whole =
            (!ends_in_return && self.entry.stage != Stage::Compute).then(|| self.copier.open(Op::Block, 0, &[]));
        for value in old.values() {
            match (old[value].op, whole) {
                (Op::Return, Some(whole)) => self.copier.exit(whole, &[]),
                (Op::Return, None) => self.finish(variables)?,
                _ => self.instruction(value, variables)?,
            }
        }
        if let Some(whole) = whole {
            self.copier.end(whole, &[]);
            self.finish(variables)?;
        }
        // The runtime tells from the signature alone that a shader runs for each sample.
        let is_sampled =
            |input: &Element| matches!(input.interpolation, Interpolation::Sample | Interpolation::NoPerspectiveSample);
        if self.entry.per_sample && !self.inputs.elements.iter().any(is_sampled) {
            self.inputs.system_cell(SystemValue::SampleIndex, &Leaf::of_type(Type::U32), 0)?;
        }
        Ok(())
    }

    fn instruction(&mut self, value: Value, variables: &[Variable]) -> Result<()> {
        let inst = self.copier.old[value];
        if inst.op.is(Traits::LANEWISE) && inst.ty.is_numeric() {
            self.copier.copy(value);
            return Ok(());
        }
        self.copier.stand_in_for(value);
        let mut args = self.copier.args(value);
        args.iter_mut().filter(|arg| !arg.is_local()).for_each(|arg| *arg = *self.locals.get(arg).unwrap_or(arg));
        match (inst.op, self.helper) {
            (Op::AtCentroid | Op::AtSample | Op::AtOffset, _) => {
                let new = self.interpolate(value, variables)?;
                self.copier.set(value, new);
                return Ok(());
            }
            (Op::IsHelper, Some(helper)) => {
                let new = self.copier.load(helper);
                self.copier.set(value, new);
                return Ok(());
            }
            (Op::Demote, Some(helper)) => {
                let yes = self.copier.bits(Type::BOOL, 1);
                self.copier.store(helper, yes);
            }
            (Op::Note, _) => return Ok(()),
            (Op::ImageRead, _) => args[1] = self.attachment_coordinate(args[0], args[1])?,
            _ => {}
        }
        let new = self.copier.copy_with(value, &args);
        if matches!(inst.op, Op::Access | Op::Copy | Op::Select | Op::Param | Op::Result)
            && let Some((StorageClass::Input | StorageClass::Output, pointee)) =
                self.copier.module.types.pointee(inst.ty)
        {
            self.copier.body[new].ty = self.copier.module.types.pointer(StorageClass::Function, pointee);
        }
        Ok(())
    }

    /// A new local with the first value of a variable.
    fn local(&mut self, variable: &Variable, sampling: Sampling) -> Result<Value> {
        let declared = self.copier.module.globals[variable.global].clone();
        let local = self.copier.variable(declared.ty);
        if let Some(initializer) = declared.initializer {
            self.copier.store(local, initializer.into());
        }
        for leaf in variable.leaves.iter().filter(|_| !variable.output) {
            let lanes = (0..leaf.ty.lanes()).map(|lane| self.read(leaf, lane, sampling)).collect::<Result<Values>>()?;
            let (pointer, value) = (self.pointer(local, leaf), self.copier.construct(leaf.ty, &lanes));
            self.copier.store(pointer, value);
        }
        Ok(local)
    }

    fn pointer(&mut self, local: Value, leaf: &Leaf) -> Value {
        let path: Values = leaf.path.iter().map(|&index| self.copier.u32(index)).collect();
        if path.is_empty() { local } else { self.copier.access(local, &path) }
    }

    /// Reads the whole variable elsewhere in the pixel, and takes the part that is asked for. The rest is dead code.
    fn interpolate(&mut self, value: Value, variables: &[Variable]) -> Result<Value> {
        let (old, args) = (self.copier.old, self.copier.args(value));
        let (mut root, mut path) = (old.args(value)[0], Values::new());
        while let Some([base, indices @ ..]) = old.matches(root, Op::Access) {
            path.splice(..0, indices.iter().map(|&index| self.copier.get(index)));
            root = *base;
        }
        let global = self.copier.module.as_global(root);
        let Some(variable) = variables.iter().find(|variable| Some(variable.global) == global && !variable.output)
        else {
            bail!(Unsupported, "`{}` of something other than an input variable", old[value].op.name());
        };
        let (op, rest): (_, Values) = match old[value].op {
            Op::AtCentroid => (DxOp::EvalCentroid, Values::new()),
            Op::AtSample => (DxOp::EvalSampleIndex, [self.copier.coerce(args[1], Type::U32)].into_iter().collect()),
            _ => {
                // Offsets are in sixteenths of a pixel.
                let snap = |lane| {
                    let offset = self.copier.lane(args[1], lane);
                    build!(self.copier, (SMin [U32 (FToS (Floor (FMul a 16)))] 7), offset)
                };
                (DxOp::EvalSnapped, (0..2).map(snap).collect())
            }
        };
        let local = self.local(variable, Some((op, &rest)))?;
        let pointer = if path.is_empty() { local } else { self.copier.access(local, &path) };
        Ok(self.copier.load(pointer))
    }

    /// An input attachment is a texture that is read at the pixel's own position.
    fn attachment_coordinate(&mut self, image: Value, coordinate: Value) -> Result<Value> {
        let image = self.copier.module.types.as_image(self.copier.type_of(image));
        if image.is_none_or(|image| image.dim != Dim::DimSubpassData) {
            return Ok(coordinate);
        }
        let position = [self.position(0)?, self.position(1)?].map(|at| self.copier.convert(Op::FToU, Scalar::U32, at));
        Ok(self.copier.construct(Type::U32.with_lanes(2), &position))
    }

    fn read(&mut self, leaf: &Leaf, lane: u32, sampling: Sampling) -> Result<Value> {
        let Some(built_in) = leaf.built_in else {
            let cell = self.inputs.user_cell(leaf, lane);
            let vertex = leaf.vertex.map(|vertex| [self.copier.u32(vertex)]);
            let sampling =
                sampling.filter(|_| self.inputs.elements[cell.0 as usize].interpolation != Interpolation::Flat);
            return Ok(self
                .load_input(cell, vertex.as_ref().map(|vertex| (DxOp::AttributeAtVertex, &vertex[..])).or(sampling)));
        };
        let value = self.built_in(built_in, leaf, lane, sampling)?;
        if self.copier.type_of(value) != leaf.ty.element().signless() {
            bail!(Invalid, "the built-in {built_in:?} has the wrong type");
        }
        Ok(value)
    }

    fn load_input(&mut self, (id, column): Cell, sampling: Sampling) -> Value {
        let absent = [self.copier.absent()];
        let (op, rest) = sampling.unwrap_or((DxOp::LoadInput, &absent));
        let args: Values =
            [id, 0, column].map(|number| self.copier.u32(number)).into_iter().chain(rest.iter().copied()).collect();
        let machine =
            if matches!(op, DxOp::LoadInput | DxOp::AttributeAtVertex) { Op::Machine } else { Op::MachineConvergent };
        self.copier.call_as(machine, op, self.inputs.elements[id as usize].scalar.into(), &args)
    }

    fn system_input(&mut self, value: SystemValue, leaf: &Leaf, lane: u32, sampling: Sampling) -> Result<Value> {
        let cell = self.inputs.system_cell(value, leaf, lane)?;
        Ok(self.load_input(cell, sampling))
    }

    fn position(&mut self, lane: u32) -> Result<Value> {
        let mut leaf = Leaf::of_type(Type::F32);
        leaf.sample = self.entry.per_sample;
        self.system_input(SystemValue::Position, &leaf, lane, None)
    }

    /// The element makes the shader run for each sample, and an operation reads it.
    fn sample_index(&mut self) -> Result<Value> {
        self.inputs.system_cell(SystemValue::SampleIndex, &Leaf::of_type(Type::U32), 0)?;
        Ok(self.query(DxOp::SampleIndex, 0))
    }

    fn starts_as_helper(&mut self) -> Value {
        build!(self.copier, (IEq a 0), self.query(DxOp::Coverage, 0))
    }

    /// An operation that gives an integer, for an axis if it takes one.
    fn query(&mut self, op: DxOp, axis: u32) -> Value {
        let axis = [self.copier.u32(axis)];
        self.copier.call_as(Op::Machine, op, Type::U32, &axis[..op.info().params.len()])
    }

    fn supplied(&mut self, index: u32) -> Result<Value> {
        self.resources.supplied_word(&mut self.copier, Source::SystemValues, index)
    }

    /// A lane of a built-in input, with Vulkan's meaning.
    fn built_in(&mut self, built_in: BuiltIn, leaf: &Leaf, lane: u32, sampling: Sampling) -> Result<Value> {
        use {BuiltIn as B, Stage::*, SystemValue as V};
        let (stage, threads) = (self.entry.stage, self.entry.threads.unwrap_or([1; 3]));
        let mut system = |value| self.system_input(value, leaf, lane, sampling.filter(|_| leaf.ty.is_float()));
        Ok(match (built_in, stage) {
            (B::VertexIndex, Vertex) => build!(self.copier, (IAdd a b), system(V::VertexID)?, self.supplied(0)?),
            (B::InstanceIndex, Vertex) => build!(self.copier, (IAdd a b), system(V::InstanceID)?, self.supplied(1)?),
            (B::BaseVertex, Vertex) => self.supplied(0)?,
            (B::BaseInstance, Vertex) => self.supplied(1)?,
            (B::FragCoord, Pixel) if lane == 3 => build!(self.copier, (FDiv 1 a), self.position(lane)?),
            (B::FragCoord, Pixel) => self.position(lane)?,
            (B::FrontFacing, Pixel) => build!(self.copier, (INe a 0), system(V::IsFrontFace)?),
            (B::PrimitiveId, Pixel) => system(V::PrimitiveID)?,
            (B::Layer, Pixel) => system(V::RenderTargetArrayIndex)?,
            (B::ViewportIndex, Pixel) => system(V::ViewportArrayIndex)?,
            (B::ClipDistance, Pixel) => system(V::ClipDistance)?,
            (B::CullDistance, Pixel) => system(V::CullDistance)?,
            (B::BaryCoordKHR | B::BaryCoordNoPerspKHR, Pixel) => system(V::Barycentrics)?,
            (B::SampleId, Pixel) => self.sample_index()?,
            (B::SamplePosition, Pixel) => build!(self.copier, (Fract a), self.position(lane)?),
            (B::SampleMask, Pixel) if leaf.position.0 > 0 => self.copier.u32(0),
            (B::SampleMask, Pixel) if self.entry.per_sample => {
                build!(self.copier, (And a (Shl 1 b)), self.query(DxOp::Coverage, 0), self.sample_index()?)
            }
            (B::SampleMask, Pixel) => self.query(DxOp::Coverage, 0),
            (B::HelperInvocation, Pixel) => self.starts_as_helper(),
            // Direct3D's points are one pixel wide.
            (B::PointCoord, Pixel) => self.copier.literal(Type::F32, 0.5),
            (B::ViewIndex, Vertex | Pixel) => self.query(DxOp::ViewID, 0),
            (B::DeviceIndex, _) => self.copier.u32(0),
            (B::GlobalInvocationId, Compute) if lane < 3 => self.query(DxOp::ThreadId, lane),
            (B::WorkgroupId, Compute) if lane < 3 => self.query(DxOp::GroupId, lane),
            (B::LocalInvocationId, Compute) if lane < 3 => self.query(DxOp::ThreadIdInGroup, lane),
            (B::LocalInvocationIndex, Compute) => self.query(DxOp::FlattenedThreadIdInGroup, 0),
            (B::NumWorkgroups, Compute) if lane < 3 => self.supplied(lane)?,
            (B::WorkgroupSize, Compute) if lane < 3 => self.copier.u32(threads[lane as usize]),
            (B::SubgroupSize, _) => self.query(DxOp::WaveGetLaneCount, 0),
            (B::SubgroupLocalInvocationId, _) => self.query(DxOp::WaveGetLaneIndex, 0),
            (B::SubgroupId, Compute) => {
                let thread = self.query(DxOp::FlattenedThreadIdInGroup, 0);
                build!(self.copier, (UDiv a b), thread, self.query(DxOp::WaveGetLaneCount, 0))
            }
            (B::NumSubgroups, Compute) => {
                let last = self.copier.u32(threads.iter().product::<u32>() - 1);
                build!(self.copier, (IAdd (UDiv a b) 1), last, self.query(DxOp::WaveGetLaneCount, 0))
            }
            (B::SubgroupEqMask | B::SubgroupGeMask | B::SubgroupGtMask | B::SubgroupLeMask | B::SubgroupLtMask, _) => {
                self.lane_mask(built_in, lane)
            }
            _ => bail!(Unsupported, "DXIL has no input {built_in:?} in a {stage} shader"),
        })
    }

    /// A word of the mask of the lanes in a range that starts or ends at this one.
    fn lane_mask(&mut self, built_in: BuiltIn, word: u32) -> Value {
        let (this, count) = (self.query(DxOp::WaveGetLaneIndex, 0), self.query(DxOp::WaveGetLaneCount, 0));
        let (zero, next) = (self.copier.u32(0), build!(self.copier, (IAdd a 1), this));
        let [start, end] = match built_in {
            BuiltIn::SubgroupEqMask => [this, next],
            BuiltIn::SubgroupGeMask => [this, count],
            BuiltIn::SubgroupGtMask => [next, count],
            BuiltIn::SubgroupLeMask => [zero, next],
            _ => [zero, this],
        }
        .map(|bound| lanes_below(&mut self.copier, bound, word));
        self.copier.op(Op::Xor, &[start, end])
    }

    /// Writes every output, and returns.
    fn finish(&mut self, variables: &[Variable]) -> Result<()> {
        self.copier.flags = Flags::empty();
        // The next stage may read a varying that was never given a value, and Direct3D wants that written.
        for variable in
            variables.iter().filter(|variable| variable.output && (variable.used || self.entry.stage == Stage::Vertex))
        {
            let local = self.locals[&Value::from(self.copier.module.address(variable.global))];
            for leaf in &variable.leaves {
                let pointer = self.pointer(local, leaf);
                let whole = self.copier.load(pointer);
                (0..leaf.ty.lanes()).try_for_each(|lane| self.write(leaf, whole, lane))?;
            }
        }
        self.copier.statement(Op::Return, 0, &[]);
        Ok(())
    }

    fn write(&mut self, leaf: &Leaf, whole: Value, lane: u32) -> Result<()> {
        let (id, column) = match leaf.built_in.map(|built_in| self.system_output(built_in, leaf)).transpose()? {
            None => self.outputs.user_cell(leaf, lane),
            Some(Some(value)) => self.outputs.system_cell(value, leaf, lane)?,
            Some(None) => return Ok(()),
        };
        let element = &self.outputs.elements[id as usize];
        let mut value = self.copier.lane(whole, lane);
        let is_whole = element.system_value != SystemValue::Position || leaf.ty.lanes() == 4;
        if self.copier.type_of(value) != Type::from(element.scalar).signless() || !is_whole {
            bail!(Invalid, "the built-in for {} has the wrong type", element.semantic);
        }
        if self.options.flip_y && element.system_value == SystemValue::Position && lane == 1 {
            self.copier.flags = Flags::FROZEN;
            value = self.copier.op(Op::FNeg, &[value]);
            self.copier.flags = Flags::empty();
        }
        let [id, row, column] = [id, 0, column].map(|number| self.copier.u32(number));
        self.copier.call(DxOp::StoreOutput, leaf.ty, &[id, row, column, value]);
        Ok(())
    }

    /// What a built-in output becomes, unless it has no effect.
    fn system_output(&self, built_in: BuiltIn, leaf: &Leaf) -> Result<Option<SystemValue>> {
        use {BuiltIn as B, Stage::*, SystemValue as V};
        let has = |mode| self.source.mode(mode).is_some();
        // Direct3D's conservative depth would move the position to the centroid.
        let conservative =
            |mode| has(mode) && self.inputs.elements.iter().all(|input| input.system_value != V::Position);
        Ok(Some(match (built_in, self.entry.stage) {
            (B::Position, Vertex) => V::Position,
            (B::PointSize, Vertex) => return Ok(None),
            (B::ClipDistance, Vertex) => V::ClipDistance,
            (B::CullDistance, Vertex) => V::CullDistance,
            (B::Layer, Vertex) => V::RenderTargetArrayIndex,
            (B::ViewportIndex, Vertex) => V::ViewportArrayIndex,
            (B::FragDepth, Pixel) if has(ExecutionMode::EarlyFragmentTests) => return Ok(None),
            (B::FragDepth, Pixel) if conservative(ExecutionMode::DepthGreater) => V::DepthGreaterEqual,
            (B::FragDepth, Pixel) if conservative(ExecutionMode::DepthLess) => V::DepthLessEqual,
            (B::FragDepth, Pixel) => V::Depth,
            (B::SampleMask, Pixel) if leaf.position.0 > 0 => return Ok(None),
            (B::SampleMask, Pixel) => V::Coverage,
            (B::FragStencilRefEXT, Pixel) => V::StencilRef,
            (_, stage) => bail!(Unsupported, "DXIL has no output {built_in:?} in a {stage} shader"),
        }))
    }
}
