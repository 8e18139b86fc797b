//! Starts invocations, gives them their built-ins, and lets subgroups take turns.

use hashbrown::HashMap;
use spirv::{BuiltIn, Decoration, ExecutionModel, StorageClass};

use super::control::Subgroup;
use super::datum::{Datum, Pointer};
use super::memory::Memory;
use super::ports::{freeze, used_globals};
use super::subgroup::ballot_lanes;
use super::{Inputs, Mode, Outputs, Random, Step, Stop, Varying};
use crate::*;

const MAX_INVOCATIONS: u64 = 1024;

/// Runs a compute, vertex or fragment entry point of a verified module.
pub fn run(module: &Module, entry: &EntryPoint, inputs: &Inputs) -> Result<Outputs, Stop> {
    run_in(Mode::default(), module, entry, inputs)
}

/// Runs one invocation of a function, of a verified module, whose parameters are numbers.
pub fn call(module: &Module, function: Func, args: &[Number], inputs: &Inputs) -> Result<Outputs, Stop> {
    let params = module.functions[function].params.iter().map(|param| param.0.signless());
    if module.functions[function].body.is_empty() || !params.eq(args.iter().map(|arg| arg.ty)) {
        return Err(Stop::Unsupported("a function with these arguments".into()));
    }
    let module = freeze(module, &inputs.specs);
    let mut machine = Machine::new(Mode::default(), &module, inputs, [1; 3])?;
    machine.workgroup(function, args)?;
    Ok(machine.finish())
}

pub(super) fn run_in(mode: Mode, module: &Module, entry: &EntryPoint, inputs: &Inputs) -> Step<Outputs> {
    let module = freeze(module, &inputs.specs);
    let (size, groups) = match entry.stage {
        ExecutionModel::GLCompute => (module.known_workgroup_size(entry).unwrap_or([0; 3]), inputs.groups),
        ExecutionModel::Vertex | ExecutionModel::Fragment => ([inputs.invocations, 1, 1], [1; 3]),
        stage => return Err(Stop::Unsupported(format!("a {stage:?} shader"))),
    };
    let is_block = |global: &&GlobalVariable| {
        module.types.as_struct(global.ty).is_some_and(|data| data.decorations.has(Decoration::Block))
    };
    let used = used_globals(&module, entry.function).into_iter().map(|global| &module.globals[global]);
    if used.filter(|global| global.space == StorageClass::Workgroup).filter(is_block).count() > 1 {
        return Err(Stop::Unsupported("workgroup blocks that overlap".into()));
    }
    let mut machine = Machine::new(mode, &module, inputs, size)?;
    let count = groups.iter().fold(1, |count: u32, &axis| count.saturating_mul(axis));
    for index in 0..count {
        machine.group = spread(if mode.is_reversed { count - 1 - index } else { index }, groups);
        machine.workgroup(entry.function, &[])?;
    }
    Ok(machine.finish())
}

/// The coordinates of cell `index` of a grid.
fn spread(index: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
}

/// What the subgroups of a run share.
pub(super) struct Machine<'m> {
    pub module: &'m Module,
    pub inputs: &'m Inputs,
    pub layout: Layout,
    pub mode: Mode,
    pub random: Random,
    pub memory: Memory,
    pub constants: SecondaryMap<Const, Option<Datum>>,
    pub regions: SecondaryMap<Func, Option<Regions>>,
    /// No function runs twice at once, so each local variable needs just one allocation.
    pub variables: HashMap<(Func, Value), Pointer>,
    globals: SecondaryMap<Global, Option<Pointer>>,
    /// How many invocations a workgroup has.
    pub invocations: usize,
    size: [u32; 3],
    group: [u32; 3],
    budget: u64,
    pub fault: Option<&'static str>,
    pub outputs: Outputs,
}

impl<'m> Machine<'m> {
    fn new(mode: Mode, module: &'m Module, inputs: &'m Inputs, size: [u32; 3]) -> Step<Self> {
        let invocations = size.iter().fold(1, |count: u64, &axis| count.saturating_mul(axis.into()));
        if !(1..=MAX_INVOCATIONS).contains(&invocations) || ![4, 8, 16, 32, 64].contains(&inputs.subgroup_size) {
            return Err(Stop::Unsupported("workgroups or subgroups of this size".into()));
        }
        Ok(Self {
            module,
            inputs,
            layout: Layout::new(module),
            mode,
            random: Random(mode.jitter.unwrap_or(0)),
            memory: Memory::new(inputs),
            constants: SecondaryMap::new(),
            regions: SecondaryMap::new(),
            variables: HashMap::new(),
            globals: SecondaryMap::new(),
            invocations: invocations as usize,
            size,
            group: [0; 3],
            budget: inputs.budget,
            fault: None,
            outputs: Outputs::default(),
        })
    }

    fn finish(mut self) -> Outputs {
        self.outputs.discarded.sort_unstable();
        self.outputs.discarded.dedup();
        Outputs { memory: self.memory.finish(), fault: self.fault, ..self.outputs }
    }

    pub fn spend(&mut self, steps: u64) -> Step {
        self.budget = self.budget.checked_sub(steps).ok_or(Stop::Exhausted)?;
        Ok(())
    }

    pub fn global(&mut self, global: Global) -> Step<Pointer> {
        let pointer = self.globals[global].map_or_else(|| self.bind(global), Ok)?;
        Ok(*self.globals[global].insert(pointer))
    }

    fn workgroup(&mut self, function: Func, args: &[Number]) -> Step {
        self.memory.start_workgroup();
        self.constants.clear();
        self.globals.clear();
        self.variables.clear();
        // An output has its initializer's value even if the shader never touches it.
        let module = self.module;
        let interface =
            module.entry_points.iter().filter(|entry| entry.function == function).flat_map(|entry| &entry.interface);
        for global in interface.copied().chain(used_globals(module, function)) {
            if module.globals[global].space == StorageClass::Output {
                self.global(global)?;
            }
        }
        let size = self.inputs.subgroup_size as usize;
        let firsts = (0..self.invocations).step_by(size);
        let mut subgroups: Vec<_> =
            firsts.map(|first| Subgroup::new(first, size.min(self.invocations - first))).collect();
        subgroups.iter_mut().for_each(|subgroup| subgroup.start(self, function, args));
        if self.mode.is_reversed {
            subgroups.reverse();
        }
        loop {
            let barriers = subgroups.iter_mut().map(|subgroup| subgroup.resume(self)).collect::<Step<Vec<_>>>()?;
            if barriers.iter().any(|barrier| *barrier != barriers[0]) {
                return Err(Stop::Undefined("a barrier that not every invocation reaches"));
            }
            if barriers[0].is_none() {
                return Ok(());
            }
        }
    }

    /// The lanes of a built-in that follows from an invocation's place in the run.
    fn built_in(&self, built_in: BuiltIn, index: u32) -> Option<[u64; 4]> {
        use BuiltIn::*;
        let (local, size) = (spread(index, self.size), self.inputs.subgroup_size);
        let vector = |[x, y, z]: [u32; 3]| [x, y, z, 0].map(u64::from);
        let scalar = |value: u32| [value.into(); 4];
        let mask = |bits: u64| ballot_lanes(bits & u64::MAX >> (64 - size));
        let own = 1u64 << (index % size);
        Some(match built_in {
            LocalInvocationId => vector(local),
            WorkgroupId => vector(self.group),
            NumWorkgroups => vector(self.inputs.groups),
            GlobalInvocationId => {
                vector([0, 1, 2].map(|axis| self.group[axis].wrapping_mul(self.size[axis]).wrapping_add(local[axis])))
            }
            LocalInvocationIndex | VertexIndex => scalar(index),
            InstanceIndex | BaseVertex | BaseInstance | HelperInvocation | ViewIndex | SampleId => scalar(0),
            SubgroupSize => scalar(size),
            SubgroupLocalInvocationId => scalar(index % size),
            SubgroupId => scalar(index / size),
            NumSubgroups => scalar((self.invocations as u32).div_ceil(size)),
            SubgroupEqMask => mask(own),
            SubgroupLtMask => mask(own - 1),
            SubgroupLeMask => mask((own - 1) | own),
            SubgroupGeMask => mask(!(own - 1)),
            SubgroupGtMask => mask(!((own - 1) | own)),
            FragCoord => {
                let [x, y] = [index / 4 * 2 + index % 2, index / 2 % 2].map(|pixel| f64::from(pixel) + 0.5);
                [x, y, 0.25, 0.5].map(|number| Scalar::F32.encode(number))
            }
            _ => return None,
        })
    }

    /// Fills in an input that the interpreter supplies.
    pub fn built_in_input(&mut self, varying: Varying, ty: Type) -> Step<Option<Pointer>> {
        let Varying::BuiltIn(built_in) = varying else { return Ok(None) };
        if self.built_in(built_in, 0).is_none() || !ty.is_numeric() {
            return Ok(None);
        }
        let pointer = self.allocate_private(ty)?;
        for index in 0..self.invocations {
            let lanes = self.built_in(built_in, index as u32).unwrap_or_default();
            self.store(pointer, &Datum::from_lanes(ty, lanes.map(Some)), index)?;
        }
        Ok(Some(pointer))
    }
}
