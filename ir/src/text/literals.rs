//! How numbers and their types are spelled, and what type a bare literal has.

use crate::{EntityRef, Func, Inst, Kind, Module, Op, Scalar, Type};

const SCALAR_NAMES: [&str; 12] = ["f16", "f32", "f64", "bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];

/// The name of a scalar, vector or matrix type: `f32`, `f32x4`, or `f32x4x3` for three such columns.
pub(super) fn number_type_name(ty: Type, scalar: Scalar) -> String {
    let sizes = [ty.lanes(), ty.columns()].into_iter().filter(|&size| size > 1);
    sizes.fold(SCALAR_NAMES[scalar as usize].into(), |name, size| format!("{name}x{size}"))
}

pub(super) fn parse_number_type(name: &str) -> Option<Type> {
    let mut parts = name.split('x');
    let lane = parts.next()?;
    let scalar = Scalar::ALL[SCALAR_NAMES.iter().position(|&name| name == lane)?];
    parts.try_fold(Type::from(scalar), |ty, size| match size.parse() {
        Ok(size @ 2..=4) if ty.is_scalar() => Some(ty.with_lanes(size)),
        Ok(size @ 2..=4) if ty.is_float() => Some(Type::matrix(ty, size)),
        _ => None,
    })
}

/// Spells a lane as text IR does. A float always reads back to the same bits.
pub fn format_scalar(scalar: Scalar, bits: u64) -> String {
    let (number, signed) = (scalar.decode(bits), scalar.sign_extend(bits));
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        _ if number.is_nan() && bits == scalar.encode(number) => "nan".into(),
        _ if number.is_nan() => format!("{bits:#x}"),
        Scalar::F64 => format!("{number:?}"),
        Scalar::F16 | Scalar::F32 => format!("{:?}", number as f32),
        _ if scalar.is_signed() || (scalar.bits() >= 32 && (-0xffff..0).contains(&signed)) => signed.to_string(),
        _ if bits < 1 << 20 => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

/// The bits of a lane spelled as in text IR. Hexadecimal digits are bits, even for a float.
pub fn parse_scalar(scalar: Scalar, text: &str) -> Option<u64> {
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= scalar.mask());
    }
    match scalar {
        Scalar::Bool => text.parse::<bool>().ok().map(u64::from),
        Scalar::F32 => text.parse::<f32>().ok().map(|number| scalar.encode(number.into())),
        Scalar::F16 | Scalar::F64 => text.parse().ok().map(|number| scalar.encode(number)),
        _ => {
            let number = text.parse().ok().or(text.parse::<spirv::Scope>().ok().map(|scope| scope as i128))?;
            (-(1 << (scalar.bits() - 1))..1 << scalar.bits()).contains(&number).then(|| number as u64 & scalar.mask())
        }
    }
}

/// The type of a literal where nothing else implies one.
pub(super) fn default_type(literal: &str) -> Option<Type> {
    let fits = |&ty: &Type| ty.scalar().and_then(|scalar| parse_scalar(scalar, literal)).is_some();
    let is_integer = literal.parse::<i128>().is_ok();
    [Type::BOOL, Type::U32, Type::F32].into_iter().filter(|&ty| ty != Type::F32 || !is_integer).find(fits)
}

/// What is known about an instruction while its literals are read or written, from left to right.
pub(super) struct Context<'a> {
    pub module: &'a Module,
    pub op: Op,
    pub imm: u32,
    pub result: Option<Type>,
    /// What a `return` gives, or a `case` is compared with.
    pub outer: Option<Type>,
    pub operands: &'a [Option<Type>],
}

impl<'a> Context<'a> {
    pub fn of(module: &'a Module, inst: &Inst, outer: Option<Type>, operands: &'a [Option<Type>]) -> Self {
        Self { module, op: inst.op, imm: inst.imm, result: Some(inst.ty), outer, operands }
    }

    /// The type that a bare literal has as operand `index`.
    pub fn literal_type(&self, index: usize) -> Option<Type> {
        let (types, info) = (&self.module.types, self.op.info());
        let operand = |at: usize| *self.operands.get(at)?;
        let pointee = || Some(types.pointee(operand(0)?)?.1);
        let first = usize::from(self.op == Op::Select);
        let main = || {
            let sharing = (first..info.operands.len()).filter(|&at| at == first || info.operands[at] == Kind::Same);
            self.result.filter(|_| info.result == Kind::Same).or(sharing.filter_map(operand).next())
        };
        let ty = match (self.op, info.operands.get(index)) {
            (Op::Return | Op::Case, _) => self.outer?,
            (Op::Call, _) => self.module.functions.get(Func::new(self.imm as usize))?.params.get(index)?.0,
            (Op::Store, _) if index == 1 => pointee()?,
            (Op::Atomic, _) if index >= 3 && index + 2 >= self.operands.len() => pointee()?,
            (Op::Construct | Op::Splat, _) => types.part(self.result?, index as u32)?,
            (Op::Insert, _) if index == 1 => types.part(main()?, self.imm)?,
            (_, Some(Kind::Bool)) => main().filter(|ty| ty.is_numeric())?.with_scalar(Scalar::Bool),
            (_, Some(Kind::Element)) => main()?.element(),
            (_, Some(&Kind::Fixed(ty))) => ty,
            (_, Some(Kind::Int)) if index > 0 => {
                main().map(|ty| if ty.is_int() { ty } else { ty.with_scalar(Scalar::U32) })?
            }
            (_, Some(&kind)) if kind == Kind::Same || (index == first && kind != Kind::Index) => main()?,
            _ => return None,
        };
        Some(ty.signless())
    }
}
