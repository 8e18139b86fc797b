//! Gives each integer value a signed or an unsigned type, so that few casts are needed.
//!
//! Memory, aggregates, images and signatures fix a sign, and so do a few ops. Others only need an operand to match
//! their result, which ties the two into one class. Each class takes the sign that most of its members want. A value
//! that is also needed with the other sign gets one cast, its *twin*.

use shirr_ir::{Body, Const, Constant, Func, Module, Op, Operand as Declared, Type, Value};

/// What SPIR-V asks of an integer operand's or result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Any,
    /// That of the instruction's result.
    Tied,
    Signed,
    Unsigned,
}

impl Sign {
    /// The sign of a declared type.
    pub fn of(ty: Type) -> Self {
        if ty == ty.signless() { Self::Unsigned } else { Self::Signed }
    }
}

/// What `op` itself asks of operand `index`.
#[inline]
pub fn demand(op: Op, index: usize) -> Sign {
    use Op::*;
    match (op, index) {
        (SMulHigh | SDot, _) | (SUDot, 0) => Sign::Signed,
        (UDiv | URem | Carry | Borrow | UMulHigh | UDot | SUDot, _) => Sign::Unsigned,
        (Select | Copy | Splat | Shuffle | Construct | Extract | Insert | Param | Result | BitReverse, _) => Sign::Tied,
        (ExtractDynamic | UBitExtract | SBitExtract, 0) | (InsertDynamic | BitInsert, 0 | 1) => Sign::Tied,
        (
            Broadcast | BroadcastFirst | ReadLane | ReadXor | ReadUp | ReadDown | QuadBroadcast | QuadSwap | Reduce,
            _,
        ) => {
            if index == 0 {
                Sign::Tied
            } else {
                Sign::Unsigned
            }
        }
        (InverseBallot | BallotBit | BallotCount | BallotLowest | BallotHighest, _) => Sign::Unsigned,
        _ => Sign::Any,
    }
}

/// What a declaration asks of operand `index` of an instruction in `function`.
pub fn declared_operand(module: &Module, body: &Body, function: Func, value: Value, index: usize) -> Option<Type> {
    let inst = &body[value];
    let first = || module.type_of(body, body.args(value)[0]);
    let first_stored =
        if shirr_ir::Atomic::unpack(inst.imm) == Some(shirr_ir::Atomic::CompareExchange) { 4 } else { 3 };
    match inst.op {
        Op::Store if index == 1 => Some(module.types.pointee(first())?.1),
        Op::Atomic if index >= first_stored => Some(module.types.pointee(first())?.1),
        Op::ImageWrite if index == 2 => Some(module.types.as_image(first())?.texel.into()),
        Op::Construct if !inst.ty.is_numeric() => module.types.part(inst.ty, index as u32),
        Op::Call => Some(module.functions[Func::from_u32(inst.imm)].params[index].0),
        Op::Return => Some(module.functions[function].result),
        _ => None,
    }
}

/// The types that an opaque instruction's arguments were declared with.
pub fn opaque_operands(module: &Module, imm: u32) -> impl Iterator<Item = Type> {
    let operands = &module.opaques[shirr_ir::Opaque::from_u32(imm)].operands;
    operands.iter().filter_map(|operand| if let Declared::Arg(ty) = *operand { Some(ty) } else { None })
}

/// The sign that an instruction's integer result must have.
pub fn result(module: &Module, body: &Body, value: Value) -> Sign {
    use Op::*;
    let inst = &body[value];
    let first = || module.type_of(body, body.args(value)[0]);
    let declared = match inst.op {
        UDiv | URem | Carry | Borrow | UMulHigh | UDot | FToU | ArrayLength | PointerCast => Some(Type::U32),
        Ballot | BallotCount | BallotLowest | BallotHighest => Some(Type::U32),
        // A truncation can be spelled with either sign.
        UConvert if inst.ty.element() > first().element() => Some(Type::U32),
        SMulHigh | Exponent => Some(Type::I32),
        Load | Atomic => module.types.pointee(first()).map(|(_, pointee)| pointee),
        Sample | SampleLod | Gather | Fetch | ImageRead => {
            module.types.as_image(first()).map(|image| image.texel.into())
        }
        Call => Some(module.functions[Func::from_u32(inst.imm)].result),
        Opaque => module.opaques[shirr_ir::Opaque::from_u32(inst.imm)].result_type,
        _ => None,
    };
    declared.map_or(Sign::Any, Sign::of)
}

/// The only type that a constant can be declared with, if it cannot take either sign.
pub fn fixed_type(module: &Module, id: Const) -> Option<Type> {
    let ty = module.constants.type_of(id);
    match &module.constants[id] {
        Constant::Spec(spec) => Some(module.specs[*spec].ty),
        Constant::Derived { op: Op::Extract, imm, args } => module.types.part(module.constants.type_of(args[0]), *imm),
        Constant::Derived { .. } => Some(ty),
        Constant::Opaque(opaque) => module.opaques[*opaque].result_type,
        _ => None,
    }
}

/// Classes of values that are best given one sign.
pub struct Classes {
    parents: Vec<u32>,
    /// The sign that each value's definition fixes.
    pub fixed: Vec<Sign>,
    /// Whether each value has a user that needs it unsigned, and one that needs it signed.
    wanted: Vec<[bool; 2]>,
}

impl Classes {
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count as u32).collect(), fixed: vec![Sign::Any; count], wanted: vec![[false; 2]; count] }
    }

    #[inline]
    fn root(&mut self, value: usize) -> usize {
        let mut at = value;
        while self.parents[at] as usize != at {
            self.parents[at] = self.parents[self.parents[at] as usize];
            at = self.parents[at] as usize;
        }
        at
    }

    /// Records that `user` asks `sign` of the instruction `operand`.
    #[inline]
    pub fn ask(&mut self, user: Value, operand: Value, sign: Sign) {
        match sign {
            Sign::Any => {}
            Sign::Tied => {
                let (a, b) = (self.root(user.index()), self.root(operand.index()));
                self.parents[a.min(b)] = a.max(b) as u32;
            }
            _ => self.wanted[operand.index()][usize::from(sign == Sign::Signed)] = true,
        }
    }

    /// Whether each value is signed.
    pub fn decide(mut self) -> Vec<bool> {
        let mut votes = vec![0i32; self.parents.len()];
        for value in 0..votes.len() {
            let vote = match (self.fixed[value], self.wanted[value]) {
                (Sign::Signed, [false, _]) | (Sign::Any, [false, true]) => 1,
                (Sign::Unsigned, [_, false]) | (Sign::Any, [true, false]) => -1,
                _ => continue,
            };
            votes[self.root(value)] += vote;
        }
        let is_signed = |value| match self.fixed[value] {
            Sign::Any => votes[self.root(value)] > 0,
            fixed => fixed == Sign::Signed,
        };
        (0..votes.len()).map(is_signed).collect()
    }
}
