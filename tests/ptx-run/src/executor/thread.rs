//! One thread, which runs until it has to wait for others.

use super::decode::{Access, Action};
use super::memory::{Segment, Space, Use, get, put};
use super::syntax::{Function, Instruction, Module, Operand, Special};
use super::{JUNK, Machine};
use crate::{Result, fail};

/// How many strong loads and atomics a thread performs before the others get a turn, in case it is spinning.
const PATIENCE: u32 = 256;
const MAX_CALL_DEPTH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// At a barrier, or at something that its warp does together.
    Waiting,
    Exited,
}

struct Frame<'m> {
    function: &'m Function,
    next: usize,
    registers: Vec<u64>,
    first_segment: usize,
}

pub struct Thread<'m> {
    pub state: State,
    /// The line of the last instruction that it started.
    pub line: usize,
    module: &'m Module,
    /// Its index in the block, the block's size, the block's index in the grid, and the grid's size.
    place: [[u32; 3]; 4],
    lane: u32,
    frame: Frame<'m>,
    callers: Vec<Frame<'m>>,
    /// Local and parameter memory.
    stack: Vec<Segment>,
}

impl<'m> Thread<'m> {
    pub fn new(
        module: &'m Module,
        kernel: &'m Function,
        arguments: &[Vec<u8>],
        place: [[u32; 3]; 4],
        lane: u32,
    ) -> Result<Self> {
        let mut stack = Vec::new();
        let frame = enter(kernel, &mut stack);
        let mut thread = Self { state: State::Ready, line: 0, module, place, lane, frame, callers: Vec::new(), stack };
        thread.receive(&kernel.parameters, arguments)?;
        Ok(thread)
    }

    /// The instruction that it last started.
    pub fn current(&self) -> &'m Instruction {
        &self.frame.function.code[self.frame.next - 1]
    }

    pub fn read(&self, operand: &Operand) -> u64 {
        let below = (1u64 << self.lane) - 1;
        match *operand {
            Operand::Register(register) => self.frame.registers[register],
            Operand::Immediate(bits) => bits,
            Operand::Negated(register) => !self.frame.registers[register] & 1,
            Operand::Special(special, axis) => match special {
                Special::Lane => self.lane.into(),
                Special::Equal => below + 1,
                Special::Below => below,
                Special::UpTo => below << 1 | 1,
                Special::From => !below,
                Special::Above => !below << 1,
                Special::Thread | Special::BlockSize | Special::Block | Special::GridSize => {
                    self.place[special as usize][axis].into()
                }
            },
            Operand::Variable(index) => {
                let variable = &self.module.variables[index];
                variable.space.address(index, variable.alignment)
            }
            Operand::Frame(index) => {
                let segment = self.frame.first_segment + index;
                Space::Local.address(segment, self.stack[segment].alignment)
            }
            Operand::Sum(ref base, bytes) => self.read(base).wrapping_add(bytes),
            Operand::List(ref members) if members.len() == 1 => self.read(&members[0]),
            _ => JUNK,
        }
    }

    pub fn write(&mut self, operand: &Operand, bits: u64) {
        if let Operand::Register(register) = *operand {
            self.frame.registers[register] = bits & self.frame.function.registers[register];
        }
    }

    pub fn read_all(&self, operand: &Operand) -> Vec<u64> {
        operand.members().iter().map(|member| self.read(member)).collect()
    }

    pub fn write_all(&mut self, operand: &Operand, values: impl IntoIterator<Item = u64>) {
        operand.members().iter().zip(values).for_each(|(member, bits)| self.write(member, bits));
    }

    fn inputs(&self, operands: &[Operand]) -> [u64; 4] {
        std::array::from_fn(|index| operands.get(index).map_or(0, |operand| self.read(operand)))
    }

    pub fn run(&mut self, machine: &mut Machine) -> Result<()> {
        let mut patience = PATIENCE;
        while self.state == State::Ready && patience > 0 {
            let Some(instruction) = self.frame.function.code.get(self.frame.next) else {
                self.leave()?;
                continue;
            };
            (self.line, self.frame.next) = (instruction.line, self.frame.next + 1);
            machine.spend()?;
            if instruction.guard.as_ref().is_none_or(|guard| self.read(guard) == 1) {
                self.perform(instruction, machine)?;
                patience -= u32::from(matches!(
                    instruction.action,
                    Action::Load(Access { is_strong: true, .. }) | Action::Atomic(..)
                ));
            }
        }
        Ok(())
    }

    fn perform(&mut self, Instruction { action, operands, .. }: &'m Instruction, machine: &mut Machine) -> Result<()> {
        match (action, &operands[..]) {
            (Action::Compute(function), [result, inputs @ ..]) if !matches!(result, Operand::List(_)) => {
                self.write(result, function.0(self.inputs(inputs)));
            }
            (Action::Pack(bits), [whole, Operand::List(parts)]) => {
                let width = bits / parts.len() as u32;
                let field = |part| self.read(part) & u64::MAX >> (64 - width);
                self.write(whole, parts.iter().zip(0..).map(|(part, index)| field(part) << (index * width)).sum());
            }
            (Action::Unpack(bits), [parts, whole]) => {
                let (count, whole) = (parts.members().len() as u32, self.read(whole));
                self.write_all(parts, (0..count).map(|index| whole >> (index * bits / count)));
            }
            (Action::Load(access), [results, address]) => {
                let mut lanes = [0; 4];
                let bytes = self
                    .bytes(machine, access, address, if access.is_read_only { Use::ReadOnly } else { Use::Read })?
                    .chunks(access.ty.bytes());
                bytes.zip(&mut lanes).for_each(|(bytes, lane)| *lane = access.ty.integer(get(bytes)) as u64);
                self.write_all(results, lanes);
            }
            (Action::Store(access), [address, values]) => {
                let lanes = self.inputs(values.members());
                let bytes = self.bytes(machine, access, address, Use::Write)?.chunks_mut(access.ty.bytes());
                bytes.zip(lanes).for_each(|(bytes, lane)| put(bytes, lane));
            }
            (&Action::Atomic(ref access, ref update, has_result), _) => {
                let (result, rest) = operands.split_at(has_result.into());
                let [_, b, c, _] = self.inputs(rest);
                let bytes = self.bytes(machine, access, &rest[0], Use::Update)?;
                let old = get(bytes);
                put(bytes, update.0([old, b, c, 0]));
                result.iter().for_each(|result| self.write(result, old));
            }
            (Action::Lookup(lookup), [results, Operand::List(place), rest @ ..]) if place.len() == 2 => {
                let (image, sampler) = machine.object(self.read(&place[0]), true)?;
                let rest: Vec<_> =
                    rest.iter().map(|operand| (matches!(operand, Operand::List(_)), self.read_all(operand))).collect();
                let texel = lookup.perform(&machine.images[image], sampler, &self.read_all(&place[1]), &rest)?;
                self.write_all(results, texel);
            }
            (Action::Transfer(transfer), [first, second]) => {
                let (place, data) = if transfer.is_load() { (second, first) } else { (first, second) };
                let [surface, coordinates] = place.members() else { fail!(Text, "a surface needs coordinates") };
                let (surface, _) = machine.object(self.read(surface), false)?;
                let loaded = transfer.perform(
                    &mut machine.images[surface],
                    &self.read_all(coordinates),
                    &self.read_all(data),
                )?;
                self.write_all(data, loaded);
            }
            (&Action::Query { query, is_texture }, [result, handle, level @ ..]) => {
                let image = &machine.images[machine.object(self.read(handle), is_texture)?.0];
                self.write(result, super::images::query(image, query, self.inputs(level)[0] as u32).into());
            }
            (Action::Branch, &[Operand::Label(label)]) => {
                self.frame.next = self.frame.function.labels[label].unwrap_or(0)
            }
            (Action::Call, _) => self.call(operands)?,
            (Action::Return, []) => self.leave()?,
            (Action::Exit, []) => self.state = State::Exited,
            (Action::Trap, []) => fail!(Trap, "the kernel trapped"),
            (Action::Fence, []) => {}
            (Action::Barrier | Action::ActiveMask | Action::Warp(..), [_, ..]) => self.state = State::Waiting,
            _ => fail!(Text, "the operands do not fit the instruction"),
        }
        Ok(())
    }

    fn bytes<'a>(
        &'a mut self,
        machine: &'a mut Machine,
        access: &Access,
        address: &Operand,
        usage: Use,
    ) -> Result<&'a mut [u8]> {
        let (address, size) = (self.read(address), access.ty.bytes() * access.lanes);
        let placed = machine.placed.iter().find(|placed| placed.0.contains(&address));
        let (space, index, offset) =
            Space::locate(access.space, placed.map_or(address, |(given, own)| address - given.start + own));
        let segments =
            if matches!(space, Space::Local | Space::Param) { &mut self.stack } else { &mut machine.segments };
        let segment = segments.get_mut(index).filter(|segment| segment.space == space);
        match (segment.filter(|segment| segment.holds(offset, size)), &mut machine.nowhere) {
            (Some(segment), _) => segment.access(offset, size, usage, machine.now),
            (None, Some(nowhere)) => {
                nowhere.fill(0);
                Ok(&mut nowhere[..size])
            }
            (None, None) => fail!(Bounds, "{size} bytes at {address:#x} are out of bounds in {space:?} memory"),
        }
    }

    /// The bytes of each register, constant or `.param` variable.
    fn send(&self, operands: &[Operand]) -> Vec<Vec<u8>> {
        let bytes = |operand: &Operand| match *operand {
            Operand::Frame(index) => self.stack[self.frame.first_segment + index].bytes.clone(),
            _ => self.read(operand).to_le_bytes().into(),
        };
        operands.iter().map(bytes).collect()
    }

    fn receive(&mut self, operands: &[Operand], values: &[Vec<u8>]) -> Result<()> {
        if operands.len() != values.len() {
            fail!(Fault, "{} values are passed where {} are declared", values.len(), operands.len());
        }
        for (operand, value) in operands.iter().zip(values) {
            let &Operand::Frame(index) = operand else {
                self.write(operand, get(value));
                continue;
            };
            let bytes = &mut self.stack[self.frame.first_segment + index].bytes;
            let Some(value) = value.get(..bytes.len()) else {
                fail!(Fault, "a parameter of {} bytes gets fewer", bytes.len())
            };
            bytes.copy_from_slice(value);
        }
        Ok(())
    }

    fn call(&mut self, operands: &[Operand]) -> Result<()> {
        let (callee, arguments) = match operands {
            [.., Operand::Function(callee)] => (&self.module.functions[*callee], Vec::new()),
            [.., Operand::Function(callee), Operand::List(arguments)] => {
                (&self.module.functions[*callee], self.send(arguments))
            }
            _ => fail!(Text, "an indirect call"),
        };
        if self.callers.len() == MAX_CALL_DEPTH {
            fail!(Fault, "calls nest more than {MAX_CALL_DEPTH} deep");
        }
        let frame = enter(callee, &mut self.stack);
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.receive(&callee.parameters, &arguments)
    }

    fn leave(&mut self) -> Result<()> {
        let Some(caller) = self.callers.pop() else {
            self.state = State::Exited;
            return Ok(());
        };
        let results = self.send(&self.frame.function.results);
        self.stack.truncate(self.frame.first_segment);
        self.frame = caller;
        match &self.current().operands[0] {
            Operand::List(receivers) => self.receive(receivers, &results),
            _ => self.receive(&[], &results),
        }
    }
}

fn enter<'m>(function: &'m Function, stack: &mut Vec<Segment>) -> Frame<'m> {
    let first_segment = stack.len();
    stack.extend(function.frame.iter().map(Segment::of));
    Frame { function, next: 0, registers: function.registers.iter().map(|mask| JUNK & mask).collect(), first_segment }
}
