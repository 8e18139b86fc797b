//! A function's instructions as records, whose operands get their numbers when the module is written.

use shirr_ir::{Atomic, Constant, Flags, Hints, Op, Scalar, Type, Value};
use shirr_lower::dxil::{Block, Call, Function, Slot};

use super::bitstream::{Bitstream, signed};
use super::metadata::{Attachment, Nodes};
use super::tables::{Id, Literal, Shape, Symbol, Tables};

const FUNCTION_BLOCK: u32 = 12;
const ATTACHMENT_BLOCK: u32 = 16;
const BLOCK_COUNT: u32 = 1;
const ATTACHMENT: u32 = 11;

/// The codes of instructions' records.
#[derive(Clone, Copy)]
enum Code {
    Binary = 2,
    Cast = 3,
    Return = 10,
    Branch = 11,
    Switch = 12,
    Phi = 16,
    Alloca = 19,
    Load = 20,
    ExtractValue = 26,
    Compare = 28,
    Select = 29,
    Call = 34,
    AtomicModify = 38,
    ElementPointer = 43,
    Store = 44,
    CompareExchange = 46,
}

const FAST_MATH: u32 = 31;
const SEQUENTIALLY_CONSISTENT: u32 = 6;
const ACROSS_THREADS: u32 = 1;
/// Says that a call's record has the function's type.
const EXPLICIT_CALL_TYPE: u32 = 1 << 15;
const EXPLICIT_ALLOCA_TYPE: u32 = 1 << 6;

/// The record for an op that is one instruction, and the number that tells it from the others of that record.
fn spelling(op: Op, widens: bool) -> (Code, u32) {
    use Op::*;
    match op {
        IAdd | FAdd => (Code::Binary, 0),
        ISub | FSub => (Code::Binary, 1),
        IMul | FMul => (Code::Binary, 2),
        UDiv => (Code::Binary, 3),
        SDiv | FDiv => (Code::Binary, 4),
        URem => (Code::Binary, 5),
        SRem => (Code::Binary, 6),
        Shl => (Code::Binary, 7),
        UShr => (Code::Binary, 8),
        SShr => (Code::Binary, 9),
        And => (Code::Binary, 10),
        Or => (Code::Binary, 11),
        Xor => (Code::Binary, 12),
        FEq => (Code::Compare, 1),
        FLt => (Code::Compare, 4),
        FLe => (Code::Compare, 5),
        FNe => (Code::Compare, 6),
        FUnordEq => (Code::Compare, 9),
        FUnordLt => (Code::Compare, 12),
        FUnordLe => (Code::Compare, 13),
        FUnordNe => (Code::Compare, 14),
        IEq => (Code::Compare, 32),
        INe => (Code::Compare, 33),
        ULt => (Code::Compare, 36),
        ULe => (Code::Compare, 37),
        SLt => (Code::Compare, 40),
        SLe => (Code::Compare, 41),
        UConvert | SConvert if !widens => (Code::Cast, 0),
        UConvert => (Code::Cast, 1),
        SConvert => (Code::Cast, 2),
        FToU => (Code::Cast, 3),
        FToS => (Code::Cast, 4),
        UToF => (Code::Cast, 5),
        SToF => (Code::Cast, 6),
        FConvert => (Code::Cast, if widens { 8 } else { 7 }),
        Bitcast => (Code::Cast, 11),
        _ => unreachable!("LLVM has no instruction for `{}`", op.name()),
    }
}

/// The operations of `atomicrmw`, with their numbers.
const ATOMICS: [(Atomic, u32); 10] = {
    use Atomic::*;
    [(Exchange, 0), (IAdd, 1), (ISub, 2), (And, 3), (Or, 5), (Xor, 6), (SMax, 7), (SMin, 8), (UMax, 9), (UMin, 10)]
};

#[derive(Clone, Copy)]
enum Field {
    Number(u32),
    /// A value, as its distance from this instruction's.
    Relative(Symbol),
    Absolute(Symbol),
    /// A phi's operand, which may not have been written yet.
    Incoming(Value),
}

use Field::Number;

/// A function that is ready to be written.
pub(super) struct Records {
    block_count: usize,
    /// For each instruction, its code, how many fields it has, and how many values come before it.
    records: Vec<(Code, u32, u32)>,
    fields: Vec<Field>,
    /// What each instruction of the IR is.
    symbols: Vec<Symbol>,
    /// Each has an instruction's index, a kind and a node.
    attachments: Vec<[u32; 3]>,
}

impl Records {
    pub fn new(function: &Function, tables: &mut Tables, nodes: &mut Nodes) -> Self {
        let (blocks, size) = (&function.blocks, function.body.len());
        let (records, fields, symbols) =
            (Vec::with_capacity(size), Vec::with_capacity(5 * size), vec![Symbol::Local(0); size]);
        let records = Self { block_count: blocks.len(), records, fields, symbols, attachments: Vec::new() };
        let mut writer = Writer { out: records, function, tables, nodes, first_field: 0, values: 0 };
        // A phi has an operand for each edge, and each case of a switch is one.
        let mut edges: Vec<(usize, usize, &[Value])> = Vec::new();
        for (source, block) in blocks.iter().enumerate() {
            for edge in block.edges.iter().filter(|edge| !edge.args.is_empty()) {
                let count = if block.choice.is_some() { edge.cases.len().max(1) } else { 1 };
                edges.extend(std::iter::repeat_n((edge.target, source, &edge.args[..]), count));
            }
        }
        edges.sort_by_key(|edge| edge.0);
        let mut edges = &edges[..];
        for (index, block) in blocks.iter().enumerate() {
            let incoming = edges.split_off(..edges.partition_point(|edge| edge.0 <= index)).unwrap_or_default();
            block.params.iter().enumerate().for_each(|(at, &param)| writer.phi(param, at, incoming));
            block.code.iter().for_each(|&value| writer.instruction(value));
            writer.terminator(index, block);
        }
        writer.out
    }

    pub fn len(&self) -> usize {
        self.fields.len()
    }

    pub fn write(&self, tables: &Tables, stream: &mut Bitstream) {
        stream.block(FUNCTION_BLOCK, |stream| {
            stream.record(BLOCK_COUNT, [self.block_count as u64]);
            let mut fields = &self.fields[..];
            for &(code, count, values) in &self.records {
                let (this, own) =
                    (tables.number(Symbol::Local(values)), fields.split_off(..count as usize).unwrap_or_default());
                let distance = |symbol| i64::from(this) - i64::from(tables.number(symbol));
                let number = |field: &Field| match (*field, code) {
                    (Number(number), _) => number.into(),
                    (Field::Absolute(symbol), _) => tables.number(symbol).into(),
                    (Field::Incoming(value), _) => signed(distance(self.symbols[value.index()])),
                    (Field::Relative(symbol), Code::Phi) => signed(distance(symbol)),
                    (Field::Relative(symbol), _) => distance(symbol) as u64,
                };
                stream.record(code as u32, own.iter().map(number));
            }
            if !self.attachments.is_empty() {
                stream.block(ATTACHMENT_BLOCK, |stream| {
                    for list in self.attachments.chunk_by(|a, b| a[0] == b[0]) {
                        let pairs = list.iter().flat_map(|&[_, kind, node]| [kind, node]);
                        stream.record(ATTACHMENT, [list[0][0]].into_iter().chain(pairs).collect::<Vec<_>>());
                    }
                });
            }
        });
    }
}

struct Writer<'a, 'p> {
    out: Records,
    function: &'a Function,
    tables: &'a mut Tables<'p>,
    nodes: &'a mut Nodes,
    /// Where the fields of the next record start.
    first_field: usize,
    values: u32,
}

impl Writer<'_, '_> {
    fn type_of(&self, value: Value) -> Type {
        self.tables.program.module.type_of(&self.function.body, value)
    }

    #[inline]
    fn symbol(&mut self, value: Value) -> Symbol {
        value.as_const().map_or_else(|| self.out.symbols[value.index()], |id| self.tables.constant(id))
    }

    #[inline]
    fn operands(&mut self, values: &[Value]) {
        for &value in values {
            let symbol = self.symbol(value);
            self.out.fields.push(Field::Relative(symbol));
        }
    }

    #[inline]
    fn numbers(&mut self, numbers: &[u32]) {
        self.out.fields.extend(numbers.iter().copied().map(Number));
    }

    /// Ends a record whose instruction has no value.
    #[inline]
    fn statement(&mut self, code: Code) {
        let count = self.out.fields.len() - std::mem::replace(&mut self.first_field, self.out.fields.len());
        self.out.records.push((code, count as u32, self.values));
    }

    /// Ends the record that defines `value`.
    #[inline]
    fn define(&mut self, code: Code, value: Value) {
        self.statement(code);
        self.out.symbols[value.index()] = Symbol::Local(self.values);
        self.values += 1;
    }

    /// Attaches metadata to the next instruction.
    fn attach(&mut self, attachment: Attachment) {
        let [kind, node] = self.nodes.attachment(self.tables, attachment);
        self.out.attachments.push([self.out.records.len() as u32, kind, node]);
    }

    fn phi(&mut self, param: Value, at: usize, incoming: &[(usize, usize, &[Value])]) {
        let ty = self.tables.ty(self.type_of(param));
        self.numbers(&[ty.0]);
        for &(_, source, args) in incoming {
            let field =
                if args[at].is_local() { Field::Incoming(args[at]) } else { Field::Relative(self.symbol(args[at])) };
            self.out.fields.extend([field, Number(source as u32)]);
        }
        self.define(Code::Phi, param);
    }

    fn terminator(&mut self, index: usize, block: &Block) {
        let Function { body, blocks } = self.function;
        let hints = |region: Value| body[region].imm & (Hints::EAGER | Hints::KEEP);
        let back = block.edges.iter().filter(|edge| edge.target <= index).find_map(|edge| blocks[edge.target].header);
        if let Some(region) = back.filter(|&region| hints(region) == Hints::KEEP) {
            self.attach(Attachment::KeepLoop(region.index()));
        }
        if let Some(choice) = block.choice.filter(|&choice| hints(choice) != 0) {
            self.attach(if hints(choice) == Hints::EAGER { Attachment::Flatten } else { Attachment::Branch });
        }
        let Some(choice) = block.choice.filter(|&choice| body[choice].op == Op::Switch) else {
            self.out.fields.extend(block.edges.iter().map(|edge| Number(edge.target as u32)));
            self.operands(block.choice.map_or(&[], |choice| body.args(choice)));
            return self.statement(if block.edges.is_empty() { Code::Return } else { Code::Branch });
        };
        let ty = self.tables.ty(self.type_of(body.args(choice)[0]));
        self.numbers(&[ty.0]);
        self.operands(body.args(choice));
        self.numbers(&[block.edges[0].target as u32]);
        for (edge, &case) in block.edges.iter().flat_map(|edge| edge.cases.iter().map(move |case| (edge, case))) {
            let case = self.symbol(case);
            self.out.fields.extend([Field::Absolute(case), Number(edge.target as u32)]);
        }
        self.statement(Code::Switch);
    }

    fn instruction(&mut self, value: Value) {
        let (inst, args) = (self.function.body[value], self.function.body.args(value));
        let code = match inst.op {
            _ if let Some(call) = Call::of(&inst) => return self.call(value, call),
            Op::Variable | Op::Access | Op::Load | Op::Store | Op::Atomic => return self.memory(value),
            Op::Select => {
                self.operands(&[args[1], args[2], args[0]]);
                Code::Select
            }
            Op::Extract => {
                self.operands(args);
                self.numbers(&[inst.imm]);
                Code::ExtractValue
            }
            _ => {
                let (operand, bits) = (self.type_of(args[0]), |ty: Type| ty.scalar().map(Scalar::bits));
                let (code, number) = spelling(inst.op, bits(inst.ty) > bits(operand));
                self.operands(args);
                if matches!(code, Code::Cast) {
                    let ty = self.tables.ty(inst.ty);
                    self.numbers(&[ty.0, number]);
                } else {
                    let is_fast = operand.is_float() && !inst.flags.contains(Flags::PRECISE);
                    self.numbers(&[number, FAST_MATH][..1 + usize::from(is_fast)]);
                }
                code
            }
        };
        self.define(code, value);
    }

    /// The type of what a pointer points to.
    fn contents(&mut self, pointer: Value) -> Id {
        let (body, module) = (&self.function.body, &self.tables.program.module);
        if let Some(&[array, _]) = body.matches(pointer, Op::Access) {
            let array = self.contents(array);
            let Shape::Array(_, element) = self.tables.types[array] else { unreachable!("an access is into an array") };
            return element;
        }
        match self.symbol(pointer) {
            Symbol::Variable(index) if !pointer.is_local() => self.tables.variables[index as usize].contents,
            _ => self.tables.ty(module.types.pointee(body[pointer].ty).expect("a variable").1),
        }
    }

    /// One more than the logarithm of a type's alignment.
    fn alignment(&self, ty: Id) -> u32 {
        match self.tables.types[ty] {
            Shape::Int(bits) | Shape::Float(bits) => (bits / 8).ilog2() + 1,
            Shape::Array(_, element) => self.alignment(element),
            _ => 3,
        }
    }

    fn memory(&mut self, value: Value) {
        let (inst, args) = (self.function.body[value], self.function.body.args(value));
        let ty = self.contents(args.first().copied().unwrap_or(value));
        match inst.op {
            Op::Variable => {
                let (word, one) = (self.tables.scalar(Scalar::U32), self.tables.bits(Scalar::U32, 1));
                let alignment = self.alignment(ty) | EXPLICIT_ALLOCA_TYPE;
                self.out.fields.extend([Number(ty.0), Number(word.0), Field::Absolute(one), Number(alignment)]);
                self.define(Code::Alloca, value);
            }
            Op::Access => self.element_pointer(value, ty),
            Op::Load => {
                self.operands(&args[..1]);
                self.numbers(&[ty.0, self.alignment(ty), 0]);
                self.define(Code::Load, value);
            }
            Op::Store => {
                self.operands(&args[..2]);
                self.numbers(&[self.alignment(ty), 0]);
                self.statement(Code::Store);
            }
            _ => self.atomic(value, ty),
        }
    }

    fn element_pointer(&mut self, value: Value, array: Id) {
        let args = self.function.body.args(value);
        let (base, zero, index) = (self.symbol(args[0]), self.tables.bits(Scalar::U32, 0), self.symbol(args[1]));
        if let (Symbol::Variable(variable), Symbol::Constant(_)) = (base, index) {
            let (space, element) = (self.tables.variables[variable as usize].space, self.contents(value));
            let [from, to] = [array, element].map(|pointee| self.tables.pointer(pointee, space));
            let word = self.tables.scalar(Scalar::U32);
            let address = Literal::Element(array, [(from, base), (word, zero), (word, index)]);
            self.out.symbols[value.index()] = self.tables.literal(to, address);
            return;
        }
        if self.function.body[value].flags.contains(Flags::NON_UNIFORM) {
            self.attach(Attachment::NonUniform);
        }
        self.numbers(&[0, array.0]);
        self.out.fields.extend([base, zero, index].map(Field::Relative));
        self.define(Code::ElementPointer, value);
    }

    fn atomic(&mut self, value: Value, ty: Id) {
        let (kind, args) = (Atomic::unpack(self.function.body[value].imm), self.function.body.args(value));
        if let Some(&(_, number)) = ATOMICS.iter().find(|row| Some(row.0) == kind) {
            self.operands(&[args[0], args[3]]);
            self.numbers(&[number, 0, SEQUENTIALLY_CONSISTENT, ACROSS_THREADS]);
            return self.define(Code::AtomicModify, value);
        }
        // The result is a pair, whose type must be in the table.
        let flag = self.tables.scalar(Scalar::Bool);
        self.tables.types.intern(Shape::Struct(String::new(), vec![ty, flag]));
        self.operands(&[args[0], args[5], args[4]]);
        self.numbers(&[0, SEQUENTIALLY_CONSISTENT, ACROSS_THREADS, SEQUENTIALLY_CONSISTENT, 0]);
        self.define(Code::CompareExchange, value);
        self.operands(&[value]);
        self.numbers(&[0]);
        self.define(Code::ExtractValue, value);
    }

    fn call(&mut self, value: Value, call: Call) {
        let (body, info) = (&self.function.body, call.op.info());
        let args = body.args(value);
        let resource = (info.params == [Slot::Resource]).then(|| self.contents(body.args(args[0])[0]));
        let (callee, opcode) = self.tables.callee(call, resource);
        if body[value].flags.contains(Flags::PRECISE) {
            self.attach(Attachment::Precise);
        }
        self.numbers(&[0, EXPLICIT_CALL_TYPE, self.tables.functions[callee].signature.0]);
        self.out.fields.extend([Symbol::Function(callee.0), opcode].map(Field::Relative));
        for (&arg, &slot) in args.iter().zip(info.params) {
            let symbol = match (arg.as_const().map(|id| &self.tables.program.module.constants[id]), slot) {
                (Some(Constant::Undef), _) => self.tables.absent(slot, call.overload),
                (Some(&Constant::Scalar(bits)), Slot::I8) => self.tables.bits(Scalar::U8, bits),
                (Some(&Constant::Scalar(index)), Slot::Binding | Slot::Properties) => {
                    self.tables.resource_constant(slot, index as usize)
                }
                _ => self.symbol(arg),
            };
            self.out.fields.push(Field::Relative(symbol));
        }
        if info.result == Slot::Void { self.statement(Code::Call) } else { self.define(Code::Call, value) }
    }
}
