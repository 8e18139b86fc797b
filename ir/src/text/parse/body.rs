//! Reads the instructions of a function.

use hashbrown::HashMap;
use spirv::StorageClass;

use super::{Parser, PendingBody};
use crate::text::literals::Context;
use crate::text::modifiers::{Mnemonic, read_op};
use crate::verify::matrix_result;
use crate::*;

/// A region whose `end` is still to come.
struct Open {
    region: Value,
    /// Whether it has its `else` or `default`, or needs none.
    is_complete: bool,
}

struct BodyParser<'p, 'a> {
    parser: &'p mut Parser<'a>,
    result: Type,
    body: Body,
    labels: HashMap<&'a str, Value>,
    open: Vec<Open>,
    /// The latest exit from each region.
    exits: HashMap<Value, Value>,
    line: Option<Line>,
    /// The token that starts the current statement, and the one that started each instruction.
    start: usize,
    positions: Vec<usize>,
}

impl<'a> Parser<'a> {
    /// Reads a body into its function, and returns the position of each instruction among the tokens.
    pub(super) fn body(&mut self, PendingBody { function, params, position }: PendingBody<'a>) -> Result<Vec<usize>> {
        self.tokens.position = position;
        let mut this = BodyParser {
            result: self.module.functions[function].result,
            parser: self,
            body: Body::default(),
            labels: HashMap::new(),
            open: Vec::new(),
            exits: HashMap::new(),
            line: None,
            start: position,
            positions: Vec::new(),
        };
        for (index, (label, flags)) in params.into_iter().enumerate() {
            let value = this.push(Op::Param, this.parser.module.functions[function].params[index].0, 0, &[]);
            this.body[value].flags = flags;
            this.define(label, value)?;
        }
        this.statements()?;
        let BodyParser { body, positions, .. } = this;
        self.module.functions[function].body = body;
        match self.promised.first() {
            Some(&(label, position)) => Err(self.tokens.locate(error!(Invalid, "`{label}` is not declared"), position)),
            None => Ok(positions),
        }
    }
}

impl<'a> BodyParser<'_, 'a> {
    fn invalid(&self, message: impl std::fmt::Display) -> Error {
        self.parser.tokens.locate(error!(Invalid, "{message}"), self.start)
    }

    fn type_of(&self, value: Value) -> Type {
        self.parser.module.type_of(&self.body, value)
    }

    fn push(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let value = self.body.push(op, ty, imm, Flags::empty(), args.iter().copied());
        self.body.origin_mut(value).line = self.line.into();
        self.positions.push(self.start);
        value
    }

    fn define(&mut self, label: &'a str, value: Value) -> Result<()> {
        self.body.origin_mut(value).name = self.parser.name(label).into();
        match self.labels.insert(label, value) {
            Some(_) => Err(self.invalid(format_args!("`{label}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn statements(&mut self) -> Result<()> {
        self.parser.tokens.skip_blank_lines();
        loop {
            self.start = self.parser.tokens.position;
            match self.parser.tokens.peek() {
                "}" if self.open.is_empty() => break,
                "}" => return Err(self.parser.tokens.expected("`end`")),
                "line" => self.source_line()?,
                _ => self.instruction()?,
            }
            self.parser.tokens.end_statement()?;
        }
        if !self.is_terminated() {
            self.push(Op::Return, Type::VOID, 0, &[]);
        }
        Ok(())
    }

    fn source_line(&mut self) -> Result<()> {
        let parser = &mut *self.parser;
        parser.tokens.take();
        if parser.tokens.eat("none") {
            self.line = None;
            return Ok(());
        }
        let file = parser.tokens.string().ok().map(|file| parser.module.text(&file));
        let line = parser.tokens.word("a line number")?;
        let column = if parser.tokens.eat(":") { parser.tokens.word("a column")? } else { 0 };
        let has_op_line = parser.tokens.eat("op_line");
        let mut debug = |keyword| parser.tokens.eat(keyword).then(|| parser.constant(None)).transpose();
        let (debug_line, debug_scope) = (debug("debug_line")?, debug("debug_scope")?);
        self.line =
            Some(parser.module.lines.intern(SourceLine { file, line, column, has_op_line, debug_line, debug_scope }));
        Ok(())
    }

    fn is_terminated(&self) -> bool {
        self.body.insts().last().is_some_and(|inst| inst.op.effect() == Effect::Terminator || inst.op == Op::Switch)
    }

    /// Supplies what may be left out before a marker: the arm's plain exit, and an empty `else` or `default`.
    fn close_arm(&mut self, marker: Op) -> Result<u32> {
        let Some(Open { region, is_complete }) = self.open.pop() else {
            return Err(self.invalid(format_args!("`{}` is outside every region", marker.name())));
        };
        let imm = region.index() as u32;
        if !self.is_terminated() {
            self.push(Op::Exit, Type::VOID, imm, &[]);
        }
        if marker != Op::End {
            self.open.push(Open { region, is_complete: is_complete || marker != Op::Case });
        } else if !is_complete {
            self.push(if self.body[region].op == Op::If { Op::Else } else { Op::Default }, Type::VOID, imm, &[]);
            self.push(Op::Exit, Type::VOID, imm, &[]);
        }
        Ok(imm)
    }

    fn instruction(&mut self) -> Result<()> {
        let (mut label, mut ty) = (None, None);
        if self.parser.tokens.peek().starts_with('%') {
            label = Some(self.parser.tokens.take());
            ty = if self.parser.tokens.eat(":") { Some(self.parser.ty()?) } else { None };
            self.parser.tokens.expect("=")?;
        }
        let mut read = read_op(self.parser.tokens.take()).map_err(|message| self.parser.tokens.invalid(message))?;
        let op = read.op;
        if op == Op::Variable && !self.parser.tokens.at_end_of_statement() {
            let contents = self.parser.ty()?;
            ty = Some(self.parser.module.types.pointer(StorageClass::Function, contents));
        }
        read.imm = self.immediate(op)?.unwrap_or(read.imm);
        let args = self.operands(&read, ty)?;
        let ty = match ty.or_else(|| self.implied_type(&read, &args)) {
            None if label.is_some() => {
                return Err(self.invalid("the operands imply no result type: write it after the name"));
            }
            ty => ty.unwrap_or(Type::VOID),
        };
        let value = self.push(op, ty, read.imm, &args);
        self.body[value].flags = read.flags;
        if op.opens_region() {
            self.open.push(Open { region: value, is_complete: matches!(op, Op::Block | Op::Loop) });
        } else if op == Op::Exit {
            self.exits.insert(self.body[value].region(), value);
        }
        label.map_or(Ok(()), |label| self.define(label, value))
    }

    /// The immediate of an op that names a region, a function or an opaque instruction.
    fn immediate(&mut self, op: Op) -> Result<Option<u32>> {
        let imm = match op {
            Op::Exit | Op::Continue => self.local()?.index() as u32,
            Op::Call => self.parser.function_id()?.as_u32(),
            Op::Opaque | Op::OpaqueExit | Op::Note => {
                self.parser.opaque().map(|inst| self.parser.module.opaques.push(inst))?.as_u32()
            }
            _ => return op.names_region().then(|| self.close_arm(op)).transpose(),
        };
        if !self.parser.tokens.at_end_of_statement() {
            self.parser.tokens.expect(",")?;
        }
        Ok(Some(imm))
    }

    fn local(&mut self) -> Result<Value> {
        let label = self.parser.tokens.label('%')?;
        let value = self.labels.get(label).copied();
        value.ok_or_else(|| self.parser.tokens.invalid(format_args!("`{label}` is not defined before this")))
    }

    fn plain_value(&mut self) -> Result<Value> {
        if self.parser.tokens.peek().starts_with('%') {
            self.local()
        } else {
            self.parser.constant(None).map(Value::from)
        }
    }

    /// A value with a label. Indices in brackets after it are short for an `access`.
    fn labelled_value(&mut self) -> Result<Value> {
        let mut args = vec![self.plain_value()?];
        if !self.parser.tokens.eat("[") {
            return Ok(args[0]);
        }
        while args.len() == 1 || (args.len() < MAX_ARGS && self.parser.tokens.eat(",")) {
            args.push(self.plain_value()?);
        }
        self.parser.tokens.expect("]")?;
        let ty = self
            .access_type(&args, 1)
            .ok_or_else(|| self.parser.tokens.invalid("these indices do not fit the pointer"))?;
        Ok(self.push(Op::Access, ty, 0, &args))
    }

    /// Reads the operands with labels first, and then the literals, whose types may depend on them.
    fn operands(&mut self, read: &Mnemonic, result: Option<Type>) -> Result<Vec<Value>> {
        let (mut args, mut types, mut literals) = (Vec::new(), Vec::new(), Vec::new());
        let mut more = !self.parser.tokens.at_end_of_statement();
        while more {
            let value = self.parser.tokens.peek().starts_with(['%', '@']).then(|| self.labelled_value()).transpose()?;
            if value.is_none() {
                literals.push((args.len(), self.parser.tokens.position));
                self.parser.tokens.skip_operand();
            }
            args.push(value.unwrap_or(Value::NONE));
            types.push(value.map(|value| self.type_of(value)));
            more = self.parser.tokens.eat(",");
        }
        if args.len() > MAX_ARGS {
            return Err(self.parser.tokens.locate(error!(Limit, "more than {MAX_ARGS} operands"), self.start));
        }
        let selector = || self.body.args(self.open.last()?.region).first().map(|&selector| self.type_of(selector));
        let (end, outer) =
            (self.parser.tokens.position, if read.op == Op::Case { selector() } else { Some(self.result) });
        for (index, position) in literals {
            let context =
                Context { module: &self.parser.module, op: read.op, imm: read.imm, result, outer, operands: &types };
            let expected = context.literal_type(index);
            self.parser.tokens.position = position;
            args[index] = self.parser.constant(expected)?.into();
            types[index] = Some(self.type_of(args[index]));
            if !self.parser.tokens.eat(",") {
                self.parser.tokens.end_statement()?;
            }
        }
        self.parser.tokens.position = end;
        Ok(args)
    }

    fn access_type(&mut self, args: &[Value], first_index: usize) -> Option<Type> {
        let (space, whole) = self.parser.module.types.pointee(self.type_of(*args.first()?))?;
        let module = &mut self.parser.module;
        let step = |ty, &index| module.types.part(ty, module.known(index).unwrap_or(0) as u32);
        let part = args.get(first_index..)?.iter().try_fold(whole, step)?;
        Some(module.types.pointer(space, part))
    }

    /// The value that the next `param` starts with, or that the next `result` gets from an exit.
    fn next_output(&self, op: Op) -> Option<Value> {
        let index = self.body.insts().iter().rev().take(MAX_ARGS).position(|inst| inst.op != op)?;
        let marker = Value::local(self.body.len() - 1 - index);
        let source = if op == Op::Param { marker } else { *self.exits.get(&self.body[marker].region())? };
        self.body.args(source).get(index).copied()
    }

    /// The result type that an instruction has unless it says otherwise.
    fn implied_type(&mut self, &Mnemonic { op, imm, count, .. }: &Mnemonic, args: &[Value]) -> Option<Type> {
        if let Op::Access | Op::PointerAccess = op {
            return self.access_type(args, if op == Op::Access { 1 } else { 2 });
        }
        let module = &self.parser.module;
        let operand = |index: usize| args.get(index).map(|&arg| module.type_of(&self.body, arg));
        let numeric = || operand(0).filter(|ty| ty.is_numeric());
        let vector_of = |lanes: u32| numeric().filter(|_| (2..=4).contains(&lanes)).map(|ty| ty.with_lanes(lanes));
        let texels = |lanes| Some(Type::vector(module.types.as_image(operand(0)?)?.texel, lanes));
        match op {
            Op::Param | Op::Result => self.next_output(op).map(|value| self.type_of(value)),
            Op::Call => Some(module.functions[Func::from_u32(imm)].result),
            Op::Opaque => Some(module.opaques[Opaque::from_u32(imm)].result_type.unwrap_or(Type::VOID)),
            Op::Atomic if imm == Atomic::Store as u32 => Some(Type::VOID),
            Op::Load | Op::Atomic | Op::AtCentroid | Op::AtSample | Op::AtOffset => {
                Some(module.types.pointee(operand(0)?)?.1)
            }
            Op::Extract => module.types.part(operand(0)?, imm),
            Op::Shuffle => vector_of(count),
            Op::Construct => vector_of(args.iter().map(|&arg| self.type_of(arg).lanes()).sum()),
            Op::Sample | Op::SampleLod if imm & ImageArgs::COMPARE != 0 => texels(1),
            Op::Sample | Op::SampleLod | Op::Gather | Op::Fetch | Op::ImageRead => texels(4),
            Op::Combine => operand(0).map(|image| self.parser.module.types.intern(TypeData::SampledImage(image))),
            Op::ImageOf if let TypeData::SampledImage(image) = module.types[operand(0)?] => Some(image),
            Op::Bitcast => {
                let (ty, from) = (numeric()?, numeric()?.scalar()?);
                Some(ty.with_scalar(if from.is_float() { from.unsigned() } else { Scalar::float(from.bits())? }))
            }
            Op::UConvert | Op::SConvert | Op::FConvert => None,
            _ => match op.info().result {
                Kind::Index => Some(Type::U32),
                Kind::Int => Some(numeric()?.with_scalar(Scalar::U32)),
                Kind::Float => Some(numeric()?.with_scalar(Scalar::F32)),
                Kind::Any => matrix_result(op, operand(0)?, operand(1)),
                _ => op.result_type(operand),
            },
        }
    }
}
