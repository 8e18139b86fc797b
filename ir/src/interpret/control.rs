//! A subgroup walking through regions and calls in lockstep.

use smallvec::SmallVec;

use super::datum::Datum;
use super::dispatch::Machine;
use super::ports::descriptors;
use super::{Step, Stop};
use crate::*;

/// A bit for each invocation of a subgroup.
pub(super) type Mask = u64;

/// An instruction's value: one for all invocations, or one for each.
#[derive(Clone, Debug, Default)]
pub(super) struct Register(pub SmallVec<Datum, 1>);

impl Register {
    pub fn get(&self, lane: usize) -> &Datum {
        self.0.get(lane).or(self.0.first()).unwrap_or(&Datum::Absent)
    }
}

impl From<Datum> for Register {
    fn from(datum: Datum) -> Self {
        Self([datum].into())
    }
}

/// A region or a call that invocations are in.
struct Frame {
    /// The function that holds the opening marker or the call, and its position.
    function: Func,
    start: Value,
    /// The invocations that came in, and those that have left by an exit or return.
    entered: Mask,
    left: Mask,
    /// The invocations that wait for their arm, or for the loop's next trip, and the marker that they go on from.
    waiting: SmallVec<(Value, Mask), 2>,
}

pub(super) struct Subgroup {
    /// The index in the workgroup of its first invocation.
    pub first: usize,
    pub size: usize,
    pub active: Mask,
    /// The invocations that were demoted.
    pub helpers: Mask,
    function: Func,
    position: Value,
    frames: Vec<Frame>,
    registers: SecondaryMap<Func, Vec<Register>>,
}

impl Subgroup {
    pub fn new(first: usize, size: usize) -> Self {
        let (function, registers) = (Func::new(0), SecondaryMap::new());
        Self {
            first,
            size,
            active: Mask::MAX >> (64 - size),
            helpers: 0,
            function,
            position: Value::NONE,
            frames: Vec::new(),
            registers,
        }
    }

    pub fn start(&mut self, machine: &mut Machine, function: Func, args: &[Number]) {
        self.enter(machine, function, args.iter().map(|arg| Datum::from(arg.clone()).into()).collect());
    }

    fn enter(&mut self, machine: &mut Machine, function: Func, args: SmallVec<Register, 4>) {
        let body = &machine.module.functions[function].body;
        machine.regions[function].get_or_insert_with(|| Regions::new(body));
        self.registers[function].resize_with(body.len(), Register::default);
        self.registers[function].iter_mut().zip(args).for_each(|(param, arg)| *param = arg);
        (self.function, self.position) = (function, Value::local(0));
    }

    /// Runs to the end, or to a barrier, which it returns.
    pub fn resume(&mut self, machine: &mut Machine) -> Step<Option<(Func, Value)>> {
        loop {
            while self.active == 0 {
                if !self.reconverge(machine) {
                    return Ok(None);
                }
            }
            let (body, value) = (&machine.module.functions[self.function].body, self.position);
            let (inst, args) = (&body[value], body.args(value));
            self.position = value.offset(1);
            machine.spend(1)?;
            match inst.op {
                Op::Param | Op::Result | Op::Note | Op::Fence => {}
                Op::Barrier if machine.module.known(args[0]) == Some(spirv::Scope::Subgroup as u64) => {}
                Op::Barrier if self.active.count_ones() as usize == self.size => {
                    return Ok(Some((self.function, value)));
                }
                Op::Barrier => return Err(Stop::Undefined("a barrier that not every invocation reaches")),
                Op::Unreachable => return Err(Stop::Undefined("reaching `unreachable`")),
                Op::Opaque | Op::OpaqueExit => {
                    let opcode = machine.module.opaques[Opaque::from_u32(inst.imm)].opcode;
                    return Err(Stop::Unsupported(format!("Op{opcode:?}")));
                }
                Op::Kill | Op::Terminate | Op::Demote => {
                    machine.outputs.discarded.extend(set_bits(self.active).map(|lane| (self.first + lane) as u32));
                    self.helpers |= self.active;
                    self.active = if inst.op == Op::Demote { self.active } else { 0 };
                }
                op if op == Op::Call || matches!(op.effect(), Effect::Marker | Effect::Terminator) => {
                    let operands = args.iter().map(|&arg| self.copy(machine, arg)).collect::<Step<_>>()?;
                    self.transfer(machine, value, operands)?;
                }
                _ => self.registers[self.function][value.index()] = self.compute(machine, value)?,
            }
        }
    }

    fn copy(&self, machine: &mut Machine, value: Value) -> Step<Register> {
        value.as_const().map_or_else(
            || Ok(self.registers[self.function][value.index()].clone()),
            |id| machine.constant(id).map(Into::into),
        )
    }

    /// Once no invocation is active: goes on with those that wait in the innermost frame, or else with those that left it.
    fn reconverge(&mut self, machine: &Machine) -> bool {
        let Some(frame) = self.frames.last_mut() else { return false };
        self.function = frame.function;
        if let Some((marker, mask)) = frame.waiting.pop() {
            (self.position, self.active) = (marker.offset(1), mask);
        } else {
            let is_call = machine.module.functions[frame.function].body[frame.start].op == Op::Call;
            let end = if is_call { frame.start } else { machine.regions_of(frame.function).end(frame.start) };
            (self.position, self.active) = (end.offset(1), frame.left);
            self.frames.pop();
        }
        true
    }

    /// Gives the active invocations these values from `first` on. Unless `is_whole`, the others keep theirs.
    fn assign(&mut self, function: Func, first: Value, values: SmallVec<Register, 4>, is_whole: bool) {
        for (register, value) in self.registers[function][first.index()..].iter_mut().zip(values) {
            if is_whole {
                *register = value;
            } else {
                let rest = register.get(0).clone();
                register.0.resize(self.size, rest);
                set_bits(self.active).for_each(|lane| register.0[lane] = value.get(lane).clone());
            }
        }
    }

    /// Performs a call, an opening marker, or a terminator that goes somewhere.
    fn transfer(&mut self, machine: &mut Machine, value: Value, operands: SmallVec<Register, 4>) -> Step {
        let module = machine.module;
        let (function, active, inst) = (self.function, self.active, module.functions[self.function].body[value]);
        if inst.op == Op::Call || inst.op.opens_region() {
            let waiting = if let Op::If | Op::Switch = inst.op {
                self.arms(machine, value, &operands[0])?
            } else {
                SmallVec::new()
            };
            self.active = if waiting.is_empty() { active } else { 0 };
            self.frames.push(Frame { function, start: value, entered: active, left: 0, waiting });
            match inst.op {
                Op::Call => self.enter(machine, Func::from_u32(inst.imm), operands),
                Op::Loop => self.assign(function, value.offset(1), operands, true),
                _ => {}
            }
            return Ok(());
        }
        let is_target = |frame: &&mut Frame| {
            if inst.op == Op::Return { frame.function != function } else { frame.start == inst.region() }
        };
        match self.frames.iter_mut().rev().find(is_target) {
            None => operands.iter().for_each(|result| result.get(0).flatten(&mut machine.outputs.result)),
            Some(frame) if inst.op == Op::Continue => {
                let is_whole = frame.entered & !frame.left == active;
                let earlier = frame.waiting.pop().map_or(0, |(_, mask)| mask);
                frame.waiting.push((frame.start, earlier | active));
                self.assign(function, inst.region().offset(1), operands, is_whole);
            }
            Some(frame) => {
                frame.left |= active;
                let (owner, is_whole) = (frame.function, frame.entered == active);
                let first = if inst.op == Op::Return {
                    frame.start
                } else {
                    machine.regions_of(owner).end(frame.start).offset(1)
                };
                self.assign(owner, first, operands, is_whole);
            }
        }
        self.active = 0;
        Ok(())
    }

    /// Sorts the active invocations into the arms of an `if` or `switch`, the first to run last.
    fn arms(&self, machine: &mut Machine, region: Value, selector: &Register) -> Step<SmallVec<(Value, Mask), 2>> {
        let (module, regions) = (machine.module, machine.regions_of(self.function));
        let body = &module.functions[self.function].body;
        let markers = regions.arms_from(body, region);
        let mut arms = SmallVec::<(Value, Mask), 2>::new();
        for lane in set_bits(self.active) {
            let bits = selector.get(lane).lane(0).ok_or(Stop::Undefined("a branch on an undefined value"))?;
            let takes = |&arm: &Value| match body[arm].op {
                Op::If => bits != 0,
                Op::Case => body.args(arm).iter().any(|&case| module.known(case) == Some(bits)),
                _ => false,
            };
            let otherwise = || markers.clone().find(|&arm| matches!(body[arm].op, Op::Else | Op::Default));
            let arm = markers.clone().find(takes).or_else(otherwise).unwrap_or(region);
            match arms.iter_mut().find(|known| known.0 == arm) {
                Some(known) => known.1 |= 1 << lane,
                None => arms.push((arm, 1 << lane)),
            }
        }
        arms.sort_unstable_by(|a, b| if machine.mode.is_reversed { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
        Ok(arms)
    }

    /// Performs an instruction that has nothing to do with control flow.
    fn compute(&self, machine: &mut Machine, value: Value) -> Step<Register> {
        let body = &machine.module.functions[self.function].body;
        let (inst, args) = (&body[value], body.args(value));
        let constants: SmallVec<Register, 4> = args
            .iter()
            .map(|&arg| if arg.is_local() { Ok(Register::default()) } else { self.copy(machine, arg) })
            .collect::<Step<_>>()?;
        let registers = &self.registers[self.function];
        let operands: SmallVec<&Register, 4> =
            args.iter().zip(&constants).map(|(arg, constant)| registers.get(arg.index()).unwrap_or(constant)).collect();
        let first = args.first().map_or(Type::VOID, |&arg| machine.module.type_of(body, arg));
        if inst.op == Op::Variable {
            return self.variable(machine, value, inst.ty);
        }
        if matches!(inst.op, Op::Load | Op::Store | Op::Atomic)
            && self.lacks_non_uniform(machine.module, value, operands[0])
        {
            machine.fault = machine.fault.or(Some("an access to different descriptors without NonUniform"));
        }
        let is_private =
            |datum: &Datum| matches!(datum, &Datum::Pointer(pointer) if !machine.memory.is_shared(pointer));
        let is_uniform = matches!(inst.op.effect(), Effect::Speculatable | Effect::Guarded)
            && operands.iter().all(|operand| operand.0.len() == 1)
            && !(inst.op == Op::Load && is_private(operands[0].get(0)));
        if is_uniform {
            return self
                .compute_lane(machine, inst, first, &operands, self.active.trailing_zeros() as usize)
                .map(Into::into);
        }
        let mut result =
            Register(smallvec::from_elem(Datum::Absent, if inst.ty == Type::VOID { 1 } else { self.size }));
        let mut order: SmallVec<usize, 32> = set_bits(self.active).collect();
        if machine.mode.is_reversed {
            order.reverse();
        }
        for lane in order {
            machine.spend(1)?;
            let datum = self.compute_lane(machine, inst, first, &operands, lane)?;
            if let Some(slot) = result.0.get_mut(lane) {
                *slot = datum;
            }
        }
        Ok(result)
    }

    /// Whether the active invocations reach different elements of a descriptor array, though nothing says that they may.
    fn lacks_non_uniform(&self, module: &Module, access: Value, pointers: &Register) -> bool {
        let body = &module.functions[self.function].body;
        let global = module.as_global(body.base_pointer(body.args(access)[0])).map(|global| &module.globals[global]);
        let Some(global) = global.filter(|global| descriptors(module, global).1.is_some()) else { return false };
        let descriptor = |lane: usize| match *pointers.get(lane) {
            Datum::Pointer(pointer) if global.space == spirv::StorageClass::UniformConstant => pointer.address(),
            Datum::Pointer(pointer) => pointer.view.into(),
            _ => 0,
        };
        let mut chain =
            std::iter::successors(Some(access), |&link| Some(body.args(link)[0]).filter(|link| link.is_local()));
        let first = descriptor(self.active.trailing_zeros() as usize);
        set_bits(self.active).any(|lane| descriptor(lane) != first)
            && !chain.any(|link| body[link].flags.contains(Flags::NON_UNIFORM))
    }

    fn variable(&self, machine: &mut Machine, value: Value, ty: Type) -> Step<Register> {
        let contents = machine.module.types.pointee(ty).map_or(ty, |(_, contents)| contents);
        let pointer = machine
            .variables
            .get(&(self.function, value))
            .copied()
            .map_or_else(|| machine.allocate_private(contents), Ok)?;
        machine.variables.insert((self.function, value), pointer);
        for lane in set_bits(self.active) {
            let bytes = machine.memory.bytes(pointer, self.first + lane);
            bytes.fill(None);
            let steps = bytes.len() as u64 / 256;
            machine.spend(steps)?;
        }
        Ok(Datum::Pointer(pointer).into())
    }

    /// One invocation's part of an instruction. `first` is the type of the first operand.
    fn compute_lane(
        &self,
        machine: &mut Machine,
        inst: &Inst,
        first: Type,
        operands: &[&Register],
        lane: usize,
    ) -> Step<Datum> {
        use Op::*;
        let args: SmallVec<&Datum, 4> = operands.iter().map(|operand| operand.get(lane)).collect();
        let (invocation, is_helper) = (self.first + lane, self.helpers >> lane & 1 == 1);
        match (inst.op, args.first()) {
            (Machine | MachineGuarded | MachineConvergent | MachineEffect, _) => {
                Err(Stop::Unsupported("a target's own instructions".into()))
            }
            (Access | PointerAccess | Offset | PointerCast | ArrayLength | BufferSize, _) => {
                machine.point(inst, first, &args)
            }
            (Load | AtCentroid | AtSample | AtOffset, Some(&&Datum::Pointer(pointer))) => {
                machine.load(pointer, invocation)
            }
            (Store, Some(&&Datum::Pointer(pointer))) if is_helper && machine.memory.is_shared(pointer) => {
                Ok(Datum::Absent)
            }
            (Store, Some(&&Datum::Pointer(pointer))) => {
                machine.store(pointer, args[1], invocation).map(|()| Datum::Absent)
            }
            (Atomic | ImageWrite, _) if is_helper => machine.undefined(inst.ty),
            (Atomic, Some(&&Datum::Pointer(pointer))) => machine.atomic(inst, pointer, &args, invocation),
            (Sample | ImageLod, _) => match self.slopes(operands[1], lane) {
                Some(slopes) => machine.image(inst, first, &args, slopes),
                None => machine.undefined(inst.ty),
            },
            (
                SampleLod | Gather | Fetch | ImageRead | ImageWrite | ImageSize | ImageLevels | ImageSamples
                | TexelPointer,
                _,
            ) => machine.image(inst, first, &args, 0.0),
            (op, _) if op.effect() == Effect::Convergent => self.cooperate(machine, inst, operands, lane),
            (op, _) => machine.pure(op, inst.ty, inst.imm, inst.flags, &args),
        }
    }
}

impl Machine<'_> {
    fn regions_of(&self, function: Func) -> &Regions {
        self.regions[function].as_ref().expect("a function that has been entered")
    }
}
