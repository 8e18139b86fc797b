//! One walk over each legalized function, which turns its instructions into machine instructions.
//!
//! The walk may be wasteful: [`tidy`] drops what nothing reads. A device function is generated anew for each kernel
//! that calls it, so that it knows the block size, the float modes and the parameters of its kernel.

mod arithmetic;
mod atomics;
mod built_ins;
mod calls;
mod coalesce;
mod control;
mod convergence;
mod conversions;
mod division;
mod formats;
mod memory;
mod subgroups;
mod surfaces;
mod textures;
mod tidy;
mod values;
mod variables;

use hashbrown::HashMap;
use shirr_ir::{Algebra, Body, Effect, EntryPoint, Error, Func, Layout, Module, Op, Regions, Result, Value, bail};
use shirr_rewrite::FloatMode;

pub(super) use arithmetic::has_instruction;

use super::program::*;
use super::reflect::callees_first;
use super::{Kernel, Options, names};
use arithmetic::Floats;
use calls::{Callee, Need};
use control::Target;
use convergence::Convergence;
use values::Slot;
use variables::{Footprint, Statics};

/// Generates `kernels`, one for each entry point of a legalized module.
pub(super) fn generate(module: &Module, kernels: Vec<Kernel>, float: FloatMode, options: &Options) -> Result<Program> {
    let program = Program { arch: options.arch, version: options.arch.first_version(), ..Program::default() };
    let mut unit = Unit { options, layout: Layout::new(module), program, statics: Statics::default() };
    for (entry, kernel) in module.entry_points.iter().zip(&kernels) {
        let mut launch = Launch::new(&mut unit, entry, kernel, float)?;
        for function in callees_first(module, entry.function) {
            Generator::new(module, function, &mut unit, &mut launch).run(function)?;
        }
    }
    let program = unit.program;
    Ok(Program { kernels, ..program })
}

/// What all kernels share.
struct Unit<'u> {
    options: &'u Options,
    layout: Layout,
    program: Program,
    statics: Statics,
}

impl Unit<'_> {
    /// A new symbol that resembles `name`.
    fn symbol(&mut self, name: &str) -> Symbol {
        self.exact_symbol(names::internal(name, self.program.symbols.len()))
    }

    fn exact_symbol(&mut self, identifier: String) -> Symbol {
        self.program.symbols.push(identifier);
        Symbol(self.program.symbols.len() as u32 - 1)
    }
}

/// What a kernel shares with its device functions.
struct Launch<'u> {
    kernel: &'u Kernel,
    root: Func,
    /// The symbol of each of the kernel's parameters.
    parameters: Vec<Symbol>,
    floats: Floats,
    callees: HashMap<Func, Callee>,
    footprint: Footprint,
}

impl<'u> Launch<'u> {
    fn new(unit: &mut Unit, entry: &EntryPoint, kernel: &'u Kernel, float: FloatMode) -> Result<Self> {
        let parameters = kernel.parameters.iter().map(|parameter| unit.symbol(&parameter.name)).collect();
        let (floats, footprint) = (Floats::of(entry, float)?, Footprint::default());
        Ok(Self { kernel, root: entry.function, parameters, floats, callees: HashMap::new(), footprint })
    }
}

/// Generates one function.
///
/// A [`Value`] here is an instruction of the body, a constant of the module, or a temporary, numbered after the body.
struct Generator<'g, 'u> {
    module: &'g Module,
    body: &'g Body,
    unit: &'g mut Unit<'u>,
    launch: &'g mut Launch<'u>,
    is_kernel: bool,
    regions: Regions,
    out: Function,
    slots: Vec<Slot>,
    /// The parts of composite values.
    parts: Vec<Value>,
    /// What the function takes from its kernel, in the order first asked for.
    needs: Vec<(Need, Value)>,
    /// What an exit may leave, outermost first.
    targets: Vec<Target>,
    convergence: Convergence,
    /// The lanes that run the current instruction together, wherever a subgroup operation may ask.
    mask: Value,
    /// How the current instruction rounds.
    floats: Floats,
    /// The sums of a pointer and an offset since the last marker.
    sums: Vec<([Value; 2], Base)>,
    use_counts: Vec<u32>,
    /// The first failure in a place that cannot return one.
    failure: Option<Error>,
}

impl<'g, 'u> Generator<'g, 'u> {
    fn new(module: &'g Module, function: Func, unit: &'g mut Unit<'u>, launch: &'g mut Launch<'u>) -> Self {
        let body = &module.functions[function].body;
        let (code, operands) = (Vec::with_capacity(2 * body.len()), Vec::with_capacity(4 * body.len()));
        Self {
            module,
            body,
            is_kernel: function == launch.root,
            floats: launch.floats,
            unit,
            launch,
            regions: Regions::new(body),
            out: Function { code, operands, ..Function::default() },
            slots: body.insts().iter().map(|inst| Slot::empty(inst.ty)).collect(),
            parts: Vec::new(),
            needs: Vec::new(),
            targets: Vec::new(),
            convergence: Convergence::default(),
            mask: Value::NONE,
            sums: Vec::new(),
            use_counts: Vec::new(),
            failure: None,
        }
    }

    fn run(mut self, function: Func) -> Result<()> {
        self.enter_function(self.module.functions[function].result);
        for value in self.body.values() {
            self.floats = self.launch.floats.at(&self.body[value]);
            let outcome = self.instruction(value);
            if let Some(error) = self.failure.take().or(outcome.err()) {
                return Err(error.at(self.module.place(self.body.origin(value).line.expand())));
            }
        }
        self.leave_function();
        self.declare(function);
        tidy::tidy(&mut self.out);
        self.unit.program.functions.push(self.out);
        self.failure.map_or(Ok(()), Err)
    }

    fn instruction(&mut self, value: Value) -> Result<()> {
        let (inst, args) = (self.body[value], self.body.args(value));
        let result = match inst.op {
            _ if matches!(inst.op.effect(), Effect::Marker | Effect::Terminator) => return self.control(value),
            Op::Param if self.targets.len() == 1 => self.parameter(inst.ty),
            Op::Param | Op::Result => return Ok(()),
            Op::Call => self.call(value),
            Op::Variable => self.local(value),
            Op::Access | Op::Combine | Op::ImageOf | Op::TexelPointer => self.resource(value)?,
            Op::Offset => self.offset(inst.ty, args[0], args[1]),
            Op::BufferSize => self.buffer_size(args[0]).map(|size| self.resize(size, inst.ty, false))?,
            Op::Load => self.load(value)?,
            Op::Store => self.store(value),
            Op::Atomic => self.atomic(value)?,
            Op::Barrier | Op::Fence => return self.synchronize(value),
            Op::SampleLod | Op::Gather | Op::Fetch => self.lookup(value)?,
            Op::ImageSize | Op::ImageLevels | Op::ImageSamples => self.query(value)?,
            Op::ImageRead => self.image_read(value)?,
            Op::ImageWrite => self.image_write(value)?,
            Op::Sample | Op::ImageLod | Op::Derivative => {
                bail!(Unsupported, "PTX has no derivatives, which `{}` needs", inst.op.name())
            }
            op if op.effect() == Effect::Convergent => self.subgroup(value)?,
            op => self.apply(op, inst.ty, inst.imm, args),
        };
        self.bind(value, result);
        Ok(())
    }

    /// Appends an instruction whose first `results` operands are written.
    fn push(&mut self, opcode: Opcode, results: usize, operands: &[Operand]) {
        let start = self.out.operands.len() as u32;
        self.out.operands.extend_from_slice(operands);
        let operands = start..self.out.operands.len() as u32;
        self.out.code.push(Instruction { guard: None, opcode, results: results as u8, operands });
    }

    /// Records a failure, to be reported once the current instruction is done.
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Whether anything reads an instruction's value.
    fn is_used(&mut self, value: Value) -> bool {
        if self.use_counts.is_empty() {
            self.use_counts = self.body.use_counts();
        }
        self.use_counts[value.index()] > 0
    }
}
