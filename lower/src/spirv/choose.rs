//! Chooses the form and the operands of each instruction. One that all its users absorb is left out.

use hashbrown::HashMap;
use shirr_ir::spirv::Op as S;
use shirr_ir::{Body, Effect, Flags, Func, Member, Module, Op, Shuffle, Spelling, StructData, Type, Value};
use shirr_rewrite::passes::is_storage_only;
use smallvec::SmallVec;

use super::signs::{self, Classes, Sign};
use super::{Block, Branch, Choice, Form, Function, Operand, values};

/// The most indices that a chain of accesses, extracts or inserts is merged into.
const MAX_PATH: usize = 16;

/// The struct types that instructions with two results give.
#[derive(Default)]
pub struct Pairs(HashMap<[Type; 2], Type>);

impl Pairs {
    fn get(&mut self, module: &mut Module, types: [Type; 2]) -> Type {
        let members = || types.map(|ty| Member { name: None, ty, decorations: Default::default() }).into();
        *self
            .0
            .entry(types)
            .or_insert_with(|| module.types.declare(StructData { members: members(), ..Default::default() }))
    }
}

struct Chooser<'a> {
    module: &'a mut Module,
    function: Function,
    /// What is asked of each operand.
    demands: Vec<Sign>,
    classes: Classes,
}

/// Makes every choice about the instructions in `blocks`.
pub fn choose(module: &mut Module, pairs: &mut Pairs, id: Func, body: Body, blocks: Vec<Block>) -> Function {
    let params = module.functions[id].params.len() as u32;
    let runs = blocks.iter().flat_map(|block| [&block.phis].into_iter().chain(&block.code));
    let mut order = Vec::with_capacity(body.len());
    [&(0..params)].into_iter().chain(runs).for_each(|run| order.extend(values(run)));

    let omitted = |inst: &shirr_ir::Inst| Choice { form: Form::Omitted, ty: inst.ty, has_twin: false, operands: 0..0 };
    let choices = body.insts().iter().map(omitted).collect();
    let (classes, capacity) = (Classes::new(body.len()), 2 * body.len());
    let function =
        Function { id, body, blocks, variables: Vec::new(), choices, operands: Vec::with_capacity(capacity) };
    let mut chooser = Chooser { module, function, demands: Vec::with_capacity(capacity), classes };
    for &value in &order {
        let start = chooser.demands.len() as u32;
        let form = chooser.form(value);
        let choice = &mut chooser.function.choices[value.index()];
        (choice.form, choice.operands) = (form, start..chooser.demands.len() as u32);
    }
    for (index, &(ty, _)) in chooser.module.functions[id].params.iter().enumerate() {
        chooser.classes.fixed[index] = Sign::of(ty);
    }
    chooser.omit_unused(&order);
    chooser.finish(pairs, &order)
}

impl Chooser<'_> {
    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&self.function.body, value)
    }

    #[inline]
    fn push(&mut self, value: Value, sign: Sign) {
        let ty = self.type_of(value);
        self.function.operands.push(Operand::Id(value, ty));
        self.demands.push(if ty.is_int() { sign } else { Sign::Any });
    }

    fn push_literals(&mut self, words: impl IntoIterator<Item = u32>) {
        self.function.operands.extend(words.into_iter().map(Operand::Literal));
        self.demands.resize(self.function.operands.len(), Sign::Any);
    }

    /// The operands chosen for `value`, if it is an `op` that a longer chain can be built on.
    fn chain(&self, value: Value, op: Op) -> Option<&[Operand]> {
        self.function.body.matches(value, op)?;
        Some(self.function.operands(value)).filter(|operands| operands.len() < MAX_PATH)
    }

    /// Pushes the operands of an instruction, and returns its form.
    #[inline]
    fn form(&mut self, value: Value) -> Form {
        let body = &self.function.body;
        let (inst, args) = (body[value], body.args(value));
        let scalar_of = |arg: Value| body.matches(arg, Op::Splat).map(|splat| splat[0]);
        let merged: SmallVec<Value, 8>;
        let (form, args): (_, &[Value]) = match (inst.op, args) {
            (Op::Extract, &[whole]) => return self.extract(value, whole, inst.imm),
            (Op::Insert, &[whole, part]) => return self.insert(whole, part, inst.imm),
            (Op::Opaque | Op::OpaqueExit | Op::Note, _) => return self.opaque(value),
            (Op::FMul, &[a, b]) if let Some(b) = scalar_of(b) => (Form::Core(S::VectorTimesScalar), &[a, b]),
            (Op::FMul, &[a, b]) if let Some(a) = scalar_of(a) => (Form::Core(S::VectorTimesScalar), &[b, a]),
            (Op::Select, &[condition, a, b]) if self.module.header.version >= (1, 4) => {
                (Form::Table, &[scalar_of(condition).unwrap_or(condition), a, b])
            }
            (Op::Splat, &[lane]) => {
                merged = smallvec::from_elem(lane, inst.ty.lanes() as usize);
                (Form::Core(S::CompositeConstruct), &merged)
            }
            (Op::Shuffle, _) => (Form::Core(S::VectorShuffle), args),
            (Op::Repack, _) => (Form::Core(S::Bitcast), args),
            (Op::Dot, &[a, _]) if self.type_of(a).is_scalar() => (Form::Core(S::FMul), args),
            (Op::AnyLane | Op::AllLanes | Op::Construct, &[only]) if self.type_of(only) == inst.ty => {
                (Form::Core(S::CopyObject), args)
            }
            (Op::Access, &[base, ref indices @ ..]) if let Some(chain) = self.chain(base, Op::Access) => {
                merged = chain.iter().filter_map(Operand::value).chain(indices.iter().copied()).collect();
                (Form::Table, &merged)
            }
            _ => (Form::Table, args),
        };
        for (index, &arg) in args.iter().enumerate() {
            let ty = self.module.type_of(body, arg);
            self.function.operands.push(Operand::Id(arg, ty));
            self.demands.push(if !ty.is_int() {
                Sign::Any
            } else if let Some(declared) = signs::declared_operand(self.module, body, self.function.id, value, index) {
                Sign::of(declared)
            } else {
                signs::demand(inst.op, index)
            });
        }
        if let Some(&[base, ..]) = body.matches(value, Op::Access)
            && body.op_of(base) == Some(Op::Access)
        {
            let inherited = body[base].flags & Flags::NON_UNIFORM;
            self.function.body[value].flags |= inherited;
        }
        if inst.op == Op::Shuffle {
            self.push_literals((0..inst.ty.lanes()).map(|lane| Shuffle(inst.imm).source(lane).unwrap_or(u32::MAX)));
        }
        if inst.ty.is_int() {
            self.classes.fixed[value.index()] = signs::result(self.module, &self.function.body, value);
        }
        form
    }

    fn opaque(&mut self, value: Value) -> Form {
        let body = &self.function.body;
        self.classes.fixed[value.index()] = signs::result(self.module, body, value);
        let declared = signs::opaque_operands(self.module, body[value].imm);
        let args: SmallVec<(Value, Type), 8> = body.args(value).iter().copied().zip(declared).collect();
        args.into_iter().for_each(|(arg, ty)| self.push(arg, Sign::of(ty)));
        Form::Table
    }

    /// The sign of the part of `whole` that `path` leads to.
    fn sign_of_part(&self, whole: Value, path: &[u32]) -> Sign {
        let ty = self.type_of(whole);
        let part = path.iter().try_fold(ty, |ty, &index| self.module.types.part(ty, index));
        if ty.is_vector() { Sign::Tied } else { part.map_or(Sign::Any, Sign::of) }
    }

    fn extract(&mut self, value: Value, mut whole: Value, index: u32) -> Form {
        let mut path: SmallVec<u32, 4> = SmallVec::new();
        if let Some([Operand::Id(outer, _), before @ ..]) = self.chain(whole, Op::Extract) {
            whole = *outer;
            path.extend(before.iter().filter_map(Operand::literal));
        }
        path.push(index);
        match self.sign_of_part(whole, &path) {
            Sign::Tied => {}
            fixed => self.classes.fixed[value.index()] = fixed,
        }
        self.push(whole, Sign::Tied);
        self.push_literals(path);
        Form::Core(S::CompositeExtract)
    }

    /// Taking a part out, changing it and putting it back is one insert with a longer path.
    fn insert(&mut self, whole: Value, mut part: Value, index: u32) -> Form {
        let (body, mut path) = (&self.function.body, SmallVec::<u32, 4>::from([index]));
        if let Some([Operand::Id(inner, _), Operand::Id(old, _), after @ ..]) = self.chain(part, Op::Insert)
            && body.matches(*old, Op::Extract) == Some(&[whole])
            && body[*old].imm == index
        {
            part = *inner;
            path.extend(after.iter().filter_map(Operand::literal));
        }
        self.push(part, self.sign_of_part(whole, &path));
        self.push(whole, Sign::Tied);
        self.push_literals(path);
        Form::Core(S::CompositeInsert)
    }

    /// Leaves out what nothing needs any more, and gathers what the rest asks of signs.
    fn omit_unused(&mut self, order: &[Value]) {
        let Function { body, blocks, choices, operands, .. } = &mut self.function;
        let mut is_used = vec![false; body.len()];
        for block in blocks.iter() {
            let tested =
                if let Branch::If(value) | Branch::Switch(value, _) = block.branch { Some(value) } else { None };
            for value in values(&block.phis).flat_map(|phi| body.args(phi)).chain(&tested).filter(|arg| arg.is_local())
            {
                is_used[value.index()] = true;
            }
        }
        for &value in order.iter().rev() {
            let choice = &mut choices[value.index()];
            if !is_used[value.index()] && body[value].op.effect() == Effect::Speculatable {
                (choice.form, choice.operands) = (Form::Omitted, 0..0);
            }
            for at in choice.operands.clone().map(|at| at as usize) {
                if let Some(arg) = operands[at].value().filter(|arg| arg.is_local()) {
                    is_used[arg.index()] = true;
                    self.classes.ask(value, arg, self.demands[at]);
                }
            }
        }
    }

    /// Gives results and operands their signs, and settles the forms that depend on them.
    fn finish(self, pairs: &mut Pairs, order: &[Value]) -> Function {
        let Self { module, mut function, demands, classes } = self;
        let is_signed = classes.decide();
        let mut last_pair = None;
        for &value in order {
            let (inst, choice) = (function.body[value], function.choice(value).clone());
            for at in choice.operands.map(|at| at as usize) {
                let Operand::Id(arg, ty) = &mut function.operands[at] else { continue };
                if !ty.is_int() {
                    continue;
                }
                let own = match arg.as_const() {
                    None => is_signed[arg.index()],
                    Some(id) => signs::fixed_type(module, id)
                        .map_or(is_signed[value.index()] || takes_offsets(inst.op), |fixed| fixed != *ty),
                };
                let wanted = match demands[at] {
                    Sign::Any => own,
                    Sign::Tied => is_signed[value.index()],
                    sign => sign == Sign::Signed,
                };
                *ty = if wanted { ty.signed() } else { *ty };
                if arg.is_local() && wanted != own {
                    function.choices[arg.index()].has_twin = true;
                }
            }
            if function.body.origin(value).name.is_some() && is_storage_only(module, inst.ty) {
                // The validator counts a name among the uses that such a value may not have.
                function.body.origin_mut(value).name = None.into();
            }
            let ty = if is_signed[value.index()] { inst.ty.signed() } else { inst.ty };
            let form = match (choice.form, inst.op, inst.op.info().spelling) {
                (Form::Omitted, ..) => Form::Omitted,
                (_, Op::Variable, _) => {
                    function.variables.push(value);
                    Form::Omitted
                }
                (_, Op::UConvert, _) if ty != inst.ty => Form::Core(S::SConvert),
                (_, _, Spelling::CorePart(..) | Spelling::GlslPart(..)) => {
                    let previous = last_pair.replace(value);
                    pair_form(module, pairs, &function.body, value, ty, previous)
                }
                (form, ..) => form,
            };
            let choice = &mut function.choices[value.index()];
            (choice.form, choice.ty) = (form, ty);
        }
        function
    }
}

/// Whether constant operands may be texel offsets, which drivers expect to be signed.
fn takes_offsets(op: Op) -> bool {
    matches!(op, Op::Sample | Op::SampleLod | Op::Gather | Op::Fetch)
}

/// The form of an instruction that gives one member, of type `ty`, of a struct.
fn pair_form(
    module: &mut Module,
    pairs: &mut Pairs,
    body: &Body,
    value: Value,
    ty: Type,
    previous: Option<Value>,
) -> Form {
    let is_frexp = |value: Value| matches!(body[value].op, Op::Significand | Op::Exponent);
    if !is_frexp(value) {
        return Form::Pair(pairs.get(module, [ty, ty]));
    }
    let float = module.type_of(body, body.args(value)[0]);
    let usual = float.with_scalar(shirr_ir::Scalar::I32);
    let exponent = |value: Value| if body[value].op == Op::Exponent { body[value].ty.signed() } else { usual };
    let is_shared = previous.is_some_and(|other| {
        let between = || body.insts().get(other.index()..value.index());
        is_frexp(other)
            && body.args(other) == body.args(value)
            && exponent(other) == exponent(value)
            && between().is_some_and(|insts| insts.iter().all(|inst| inst.op.effect() != Effect::Marker))
    });
    if is_shared { Form::SamePair } else { Form::Pair(pairs.get(module, [float, exponent(value)])) }
}

impl Operand {
    fn value(&self) -> Option<Value> {
        if let Self::Id(value, _) = *self { Some(value) } else { None }
    }

    fn literal(&self) -> Option<u32> {
        if let Self::Literal(word) = *self { Some(word) } else { None }
    }
}
