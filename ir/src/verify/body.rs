//! Checks the regions of a body and the visibility of its values, in one walk.

use super::{Check, Checker, Use, require};
use crate::*;

/// A region whose `end` is still to come.
struct Frame {
    region: Value,
    /// How many values were visible, and how many cases were pending, when it opened.
    visible: usize,
    cases: usize,
    /// Whether it has its `else` or `default`, or needs none.
    is_complete: bool,
    first_exit: Option<Value>,
}

/// Checks one body after another, reusing its tables.
pub(super) struct Walker<'m> {
    checker: Checker<'m>,
    /// The type of each value so far; `void` once its arm has ended.
    types: Vec<Type>,
    visible: Vec<Value>,
    frames: Vec<Frame>,
    cases: Vec<u64>,
    operand_types: Vec<Type>,
    /// The position after the parameters or results that were last announced.
    outputs_end: usize,
}

impl<'m> Walker<'m> {
    pub fn new(checker: Checker<'m>) -> Self {
        let (types, operand_types) = (Vec::new(), Vec::new());
        Self {
            checker,
            types,
            visible: Vec::new(),
            frames: Vec::new(),
            cases: Vec::new(),
            operand_types,
            outputs_end: 0,
        }
    }

    /// Checks a body that is not empty, and lists its calls.
    pub fn check(&mut self, function: &Function, calls: &mut Vec<Value>) -> Result<(), (Value, Error)> {
        let body = &function.body;
        self.types.clear();
        self.visible.clear();
        self.types.reserve(body.len());
        self.visible.reserve(body.len());
        let malformed = |value: Value| move |complaint| (value, error!(Invalid, "{complaint}"));
        let params = function.params.iter().map(|param| param.0.signless());
        self.expect_outputs(body, 0, Op::Param, params).map_err(malformed(Value::local(0)))?;
        let mut is_terminated = false;
        for (value, inst) in body.values().zip(body.insts()) {
            let (op, args) = (inst.op, body.args(value));
            self.gather(inst, args, body.origin(value)).map_err(malformed(value))?;
            let used = Use { op, ty: inst.ty, imm: inst.imm, args, types: &self.operand_types };
            self.checker.check_operands(used).map_err(|complaint| (value, self.checker.describe(used, complaint)))?;

            let divides = op.effect() == Effect::Marker && !op.opens_region();
            if divides != is_terminated {
                let complaint = if divides {
                    "this arm has no terminator"
                } else {
                    "nothing may follow a terminator or precede a first case"
                };
                return Err(malformed(value)(complaint));
            }
            is_terminated = op.effect() == Effect::Terminator || op == Op::Switch;
            if op.opens_region() && self.frames.len() == MAX_REGION_DEPTH {
                return Err((value, error!(Limit, "control flow nests more than {MAX_REGION_DEPTH} deep")));
            }
            if matches!(op.effect(), Effect::Marker | Effect::Terminator | Effect::Pinned) {
                self.check_control(function, value).map_err(malformed(value))?;
            } else if op == Op::Call {
                calls.push(value);
            }
            self.types.push(inst.ty);
            self.visible.push(value);
        }
        require(is_terminated && self.frames.is_empty(), "the function ends inside an arm")
            .map_err(malformed(Value::local(body.len() - 1)))
    }

    /// Checks an instruction's ids, and looks up the types of its operands.
    #[inline]
    fn gather(&mut self, inst: &Inst, args: &[Value], origin: Origin) -> Check {
        let module = self.checker.module;
        let is_in_range = inst.ty.index() < module.types.count()
            && origin.line.expand().is_none_or(|line| line.index() < module.lines.len())
            && origin.name.expand().is_none_or(|name| name.index() < module.texts.len());
        require(is_in_range, "an instruction mentions an id that is not defined")?;
        require(inst.ty == inst.ty.signless(), "an instruction has a signed type")?;
        self.operand_types.clear();
        for &arg in args {
            self.operand_types.push(match arg.as_const() {
                None => (self.types.get(arg.index()).copied().filter(|&ty| ty != Type::VOID))
                    .ok_or("an operand has no value, or is not visible from here")?,
                Some(id) => self.checker.constant_operand(id)?,
            });
        }
        Ok(())
    }

    /// Checks that parameters or results of these types start at `first`.
    fn expect_outputs(
        &mut self,
        body: &Body,
        first: usize,
        op: Op,
        types: impl ExactSizeIterator<Item = Type>,
    ) -> Check {
        self.outputs_end = first + types.len();
        let outputs = body.insts()[first..].iter().take_while(|inst| inst.op == op).map(|inst| inst.ty);
        let complaint = if op == Op::Param {
            "the parameters do not match their declaration"
        } else {
            "the results do not match the exits"
        };
        require(outputs.eq(types), complaint)
    }

    fn check_control(&mut self, function: &Function, value: Value) -> Check {
        let (module, body) = (self.checker.module, &function.body);
        let inst = &body[value];
        let types_of = |value: Value| body.args(value).iter().map(|&arg| module.type_of(body, arg));
        let carries_same = |other: Value| types_of(other).eq(types_of(value));
        match inst.op {
            Op::Param | Op::Result => {
                require(value.index() < self.outputs_end, "a parameter or result is out of place")
            }
            Op::Return => {
                let expected = Some(function.result.signless()).filter(|&ty| ty != Type::VOID);
                require(types_of(value).eq(expected), "`return` does not give the function's result type")
            }
            Op::Exit | Op::Continue => {
                let found = self.frames.binary_search_by_key(&inst.region(), |frame| frame.region);
                let frame = &mut self.frames[found.or(Err("an exit names a region that it is not in"))?];
                if inst.op == Op::Exit {
                    return require(
                        carries_same(*frame.first_exit.get_or_insert(value)),
                        "exits from one region differ in their types",
                    );
                }
                require(body[frame.region].op == Op::Loop, "`continue` names a region that is no loop")?;
                require(carries_same(frame.region), "`continue` does not match the loop's parameters")
            }
            op if op.opens_region() => {
                let control = Hints(inst.imm).loop_control();
                require(
                    control.is_none_or(|index| index < module.loop_controls.len()),
                    "a loop control is not defined",
                )?;
                let (visible, cases, is_complete) =
                    (self.visible.len(), self.cases.len(), matches!(op, Op::Block | Op::Loop));
                self.frames.push(Frame { region: value, visible, cases, is_complete, first_exit: None });
                if op == Op::Loop {
                    self.expect_outputs(body, value.index() + 1, Op::Param, types_of(value))
                } else {
                    Ok(())
                }
            }
            op if op.names_region() => self.divide(body, value),
            _ => Ok(()),
        }
    }

    /// Checks an `else`, `case`, `default` or `end`.
    fn divide(&mut self, body: &Body, value: Value) -> Check {
        let (module, inst) = (self.checker.module, &body[value]);
        let frame = self.frames.last_mut().filter(|frame| frame.region == inst.region());
        let frame = frame.ok_or("a marker does not name the innermost region")?;
        self.visible.drain(frame.visible..).for_each(|value| self.types[value.index()] = Type::VOID);
        match (inst.op, body[frame.region].op) {
            (Op::Else, Op::If) | (Op::Default, Op::Switch) => {
                require(!std::mem::replace(&mut frame.is_complete, true), "a region has a second `else` or `default`")
            }
            (Op::Case, Op::Switch) => {
                let selector = module.type_of(body, body.args(frame.region)[0]);
                for &arg in body.args(value) {
                    let bits = module.known(arg).filter(|_| module.type_of(body, arg) == selector);
                    self.cases.push(bits.ok_or("a case is no constant of the selector's type")?);
                }
                require(!body.args(value).is_empty(), "a case has no values")
            }
            (Op::End, _) => {
                let Frame { cases, is_complete, first_exit, .. } = *frame;
                self.frames.pop();
                require(is_complete, "a region lacks its `else` or `default`")?;
                self.cases[cases..].sort_unstable();
                require(self.cases[cases..].is_sorted_by(|a, b| a < b), "a switch has two cases for one value")?;
                self.cases.truncate(cases);
                let Some(exit) = first_exit else {
                    self.outputs_end = value.index() + 1 + body.outputs(value).len();
                    return Ok(());
                };
                let types = body.args(exit).iter().map(|&arg| module.type_of(body, arg));
                self.expect_outputs(body, value.index() + 1, Op::Result, types)
            }
            _ => Err("a marker does not belong to this kind of region"),
        }
    }
}

impl Checker<'_> {
    /// The type of a constant that an instruction uses.
    #[inline]
    fn constant_operand(&self, id: Const) -> Result<Type, &'static str> {
        let module = self.module;
        require(id.index() < module.constants.count(), "an operand is a constant that is not defined")?;
        let ty = module.constants.type_of(id);
        // Addresses that are no longer used may be out of date, so they are checked here.
        if !ty.is_numeric()
            && let Constant::Global(global) = module.constants[id]
        {
            let GlobalVariable { space, ty: contents, .. } = module.globals[global];
            require(
                module.types.pointee(ty) == Some((space, contents)),
                "the address of a variable has another type than the variable",
            )?;
        }
        Ok(ty)
    }
}
