//! The frame of a pass: read an old body in order, and write a new one.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::{Body, Builder, Func, Module, Value};

/// A [`Builder`] that remembers what each value of an old body has become.
#[derive(Debug)]
pub struct Copier<'m, 'old> {
    /// Writes the new body.
    pub builder: Builder<'m>,
    /// The body being read.
    pub old: &'old Body,
    became: Vec<Value>,
}

impl<'m, 'old> Copier<'m, 'old> {
    /// Starts an empty copy of `old`.
    pub fn new(module: &'m mut Module, old: &'old Body) -> Self {
        let builder = Builder { body: Body::with_capacity(old.len()), ..Builder::new(module) };
        Self { builder, old, became: vec![Value::NONE; old.len()] }
    }

    /// What an old value has become. Constants stay.
    #[inline]
    pub fn get(&self, old: Value) -> Value {
        self.became.get(old.index()).copied().unwrap_or(old)
    }

    /// Records what an old value has become.
    #[inline]
    pub fn set(&mut self, old: Value, new: Value) {
        self.became[old.index()] = new;
    }

    /// What the operands of an old instruction have become.
    #[inline]
    pub fn args(&self, old: Value) -> SmallVec<Value, 8> {
        // For one or two operands, this is shorter than `collect`.
        let mut args = SmallVec::new();
        self.old.args(old).iter().for_each(|&arg| args.push(self.get(arg)));
        args
    }

    /// Gives the instructions that follow the source position and flags of an old one.
    #[inline]
    pub fn stand_in_for(&mut self, old: Value) {
        self.builder.line = self.old.origin(old).line.expand();
        self.builder.flags = self.old[old].flags;
    }

    /// Copies an old instruction as it is, markers and exits included.
    #[inline]
    pub fn copy(&mut self, old: Value) -> Value {
        let Self { builder, became, .. } = self;
        let new = builder.body.push_copy(self.old, old, |old| became.get(old.index()).copied().unwrap_or(old));
        self.set(old, new);
        new
    }

    /// Copies an old instruction with other operands, which are values of the new body.
    #[inline]
    pub fn copy_with(&mut self, old: Value, args: &[Value]) -> Value {
        let inst = self.old[old];
        let imm = if inst.op.names_region() { self.get(inst.region()).index() as u32 } else { inst.imm };
        let new = self.builder.body.push(inst.op, inst.ty, imm, inst.flags, args.iter().copied());
        *self.builder.body.origin_mut(new) = self.old.origin(old);
        self.set(old, new);
        new
    }
}

impl<'m> Deref for Copier<'m, '_> {
    type Target = Builder<'m>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.builder
    }
}

impl DerefMut for Copier<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl Module {
    /// Replaces the body of `function` with what `pass` writes. Meanwhile the function's body in the module is empty.
    pub fn rebuild<T>(&mut self, function: Func, pass: impl FnOnce(&mut Copier) -> T) -> T {
        let old = std::mem::take(&mut self.functions[function].body);
        let mut copier = Copier::new(self, &old);
        let outcome = pass(&mut copier);
        copier.builder.finish(function);
        outcome
    }
}
