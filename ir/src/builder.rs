//! Writing a function body.

use smallvec::SmallVec;
use spirv::StorageClass;

use crate::{Algebra, Body, Effect, Error, Flags, Func, Line, Module, Number, Op, Type, Value};

/// Appends instructions to a new body, exactly as asked. Arithmetic comes from [`Algebra`].
#[derive(Debug)]
pub struct Builder<'m> {
    /// The module whose types and constants the body uses.
    pub module: &'m mut Module,
    /// The instructions so far.
    pub body: Body,
    /// The source position that new instructions get.
    pub line: Option<Line>,
    /// The flags that new instructions get.
    pub flags: Flags,
}

impl<'m> Builder<'m> {
    /// Starts an empty body.
    pub fn new(module: &'m mut Module) -> Self {
        Self { module, body: Body::default(), line: None, flags: Flags::empty() }
    }

    /// Starts a body with the parameters of `function`, which are then `Value::local(0)` and so on.
    pub fn with_params(module: &'m mut Module, function: Func) -> Self {
        let mut builder = Self::new(module);
        for index in 0..builder.module.functions[function].params.len() {
            builder.push(Op::Param, builder.module.functions[function].params[index].0, 0, &[]);
        }
        builder
    }

    /// Makes the body that of `function`.
    pub fn finish(self, function: Func) {
        self.module.functions[function].body = self.body;
    }

    /// Appends any instruction.
    #[inline]
    pub fn push(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let value = self.body.push(op, ty, imm, self.flags, args.iter().copied());
        self.body.origin_mut(value).line = self.line.into();
        value
    }

    /// Appends an instruction that has no value, such as a store, a barrier or a `return`.
    #[inline]
    pub fn statement(&mut self, op: Op, imm: u32, args: &[Value]) -> Value {
        self.push(op, Type::VOID, imm, args)
    }

    /// Opens a `block` (no operands), an `if` (the condition), a `switch` (the selector) or a `loop` (the first
    /// value of each parameter). Parameter `i` is then `region.offset(1 + i)`.
    pub fn open(&mut self, op: Op, hints: u32, args: &[Value]) -> Value {
        let region = self.statement(op, hints, args);
        if op == Op::Loop {
            for &first in args {
                self.push(Op::Param, self.type_of(first), 0, &[]);
            }
        }
        region
    }

    /// Appends an `else`, `case`, `default`, `exit` or `continue` of `region`.
    #[inline]
    pub fn mark(&mut self, op: Op, region: Value, args: &[Value]) -> Value {
        self.statement(op, region.index() as u32, args)
    }

    /// Leaves `region` with these results.
    pub fn exit(&mut self, region: Value, results: &[Value]) {
        self.mark(Op::Exit, region, results);
    }

    /// Closes `region`, and returns its results.
    pub fn end(&mut self, region: Value, results: &[Type]) -> SmallVec<Value, 4> {
        self.mark(Op::End, region, &[]);
        results.iter().map(|&ty| self.push(Op::Result, ty, 0, &[])).collect()
    }

    /// Appends an `if` with no results and nothing in its `else`.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let region = self.open(Op::If, 0, &[condition]);
        then(self);
        if !self.is_terminated() {
            self.exit(region, &[]);
        }
        self.mark(Op::Else, region, &[]);
        self.exit(region, &[]);
        self.end(region, &[]);
    }

    /// Whether the current arm has its terminator.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.body.insts().last().is_some_and(|inst| inst.op.effect() == Effect::Terminator)
    }

    /// A new local variable, whose contents are undefined.
    pub fn variable(&mut self, ty: Type) -> Value {
        let pointer = self.module.types.pointer(StorageClass::Function, ty);
        self.push(Op::Variable, pointer, 0, &[])
    }

    /// A pointer to a part of what `base` points to.
    ///
    /// # Panics
    /// If `base` is no pointer, or the indices do not fit its type.
    pub fn access(&mut self, base: Value, indices: &[Value]) -> Value {
        let (space, whole) = self.pointee(base);
        let part = indices.iter().fold(whole, |ty, &index| {
            let index = self.module.known(index).unwrap_or(0) as u32;
            self.module.types.part(ty, index).expect("an index into a composite")
        });
        let ty = self.module.types.pointer(space, part);
        let args: SmallVec<Value, 8> = [base].iter().chain(indices).copied().collect();
        self.push(Op::Access, ty, 0, &args)
    }

    /// A plain load.
    pub fn load(&mut self, pointer: Value) -> Value {
        self.push(Op::Load, self.pointee(pointer).1, 0, &[pointer])
    }

    /// A plain store.
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.statement(Op::Store, 0, &[pointer, value]);
    }

    /// The address space and declared contents of a pointer.
    ///
    /// # Panics
    /// If `pointer` is no pointer.
    pub fn pointee(&self, pointer: Value) -> (StorageClass, Type) {
        self.module.types.pointee(self.type_of(pointer)).expect("a pointer")
    }

    /// An undefined value.
    pub fn undef(&mut self, ty: Type) -> Value {
        self.module.constants.undef(ty).into()
    }

    /// Adds the current source position to an error.
    pub fn locate(&self, error: Error) -> Error {
        error.at(self.module.place(self.line))
    }
}

impl Algebra for Builder<'_> {
    #[inline]
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        self.push(op, ty, imm, args)
    }

    fn constant(&mut self, number: &Number) -> Value {
        self.module.constants.number(number).into()
    }

    #[inline]
    fn bits(&mut self, ty: Type, bits: u64) -> Value {
        match ty.scalar() {
            Some(scalar) if ty.is_scalar() => self.module.constants.scalar(scalar, bits).into(),
            _ => self.constant(&Number::splat(ty, bits)),
        }
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&self.body, value)
    }
}
