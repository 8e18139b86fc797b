//! Types and values to try each lanewise op on.

use shirr_ir::interpret::Random;
use shirr_ir::{Kind, Op, Scalar};

/// The bits of an operand of `op`. Vulkan leaves open a huge exponent, `acosh` far below one, and the angle of what is not finite.
pub fn operand(random: &mut Random, op: Op, scalar: Scalar) -> u64 {
    match (op, number(random, scalar)) {
        (Op::Ldexp, _) if scalar.is_int() => (random.below(253) as i64 - 126) as u64 & scalar.mask(),
        (Op::UBitExtract | Op::SBitExtract | Op::BitInsert, _) if scalar == Scalar::U32 && random.below(2) == 0 => {
            random.below(6)
        }
        (Op::Atan2, bits) if !scalar.decode(bits).is_finite() => scalar.encode(3.0),
        (Op::Acosh, bits) => scalar.encode(scalar.decode(bits).abs()),
        (_, bits) => bits,
    }
}

/// The bits of a number that is often an edge case.
fn number(random: &mut Random, scalar: Scalar) -> u64 {
    let sign = [1.0, -1.0][random.below(2) as usize];
    let fraction = random.below(1 << 24) as f64 / f64::from(1 << 24);
    let special = [0.0, 0.5, 1.0, 1.5, 2.5, 1e-40, 1e-310, 4.6e15, 3e38, f64::INFINITY, f64::NAN];
    scalar.mask()
        & match (scalar.is_float(), random.below(4)) {
            (true, 0) => scalar.encode(sign * special[random.below(special.len() as u64) as usize]),
            (true, 1) => scalar.encode(sign * fraction),
            (true, _) => scalar.encode(sign * fraction * 2f64.powi(random.below(26) as i32 - 20)),
            (false, 0) => random.bits(),
            (false, 1) => (1u64 << random.below(scalar.bits().into())).wrapping_sub(random.below(3)),
            (false, _) => (sign * random.below(u64::from(scalar.bits()) + 1) as f64) as i64 as u64,
        }
}

/// The operand and result types to try an op at.
pub fn signatures(op: Op) -> Vec<(Vec<Scalar>, Scalar)> {
    let choices = |kind: Kind, main: Scalar| -> Vec<Scalar> {
        let fits = |scalar: &Scalar| match kind {
            Kind::Int => scalar.is_int(),
            Kind::Float => scalar.is_float(),
            Kind::Bool => *scalar == Scalar::Bool,
            Kind::Bits => !scalar.is_float(),
            Kind::Index => *scalar == Scalar::U32,
            Kind::Same => *scalar == main,
            _ => true,
        };
        Scalar::ALL.into_iter().filter(|scalar| !scalar.is_signed() && fits(scalar)).collect()
    };
    let (info, first) = (op.info(), usize::from(op == Op::Select));
    let signatures = choices(info.operands[first], Scalar::U32).into_iter().flat_map(|main| {
        let pick = |(at, &kind): (usize, &Kind)| {
            if at == first { main } else { *choices(kind, main).iter().rev().nth(1).unwrap_or(&choices(kind, main)[0]) }
        };
        let operands: Vec<Scalar> = info.operands.iter().enumerate().map(pick).collect();
        choices(info.result, main).into_iter().map(move |result| (operands.clone(), result))
    });
    let is_half_bits = matches!(op, Op::ToHalfBits | Op::FromHalfBits);
    let needs_words = is_half_bits || op == Op::Quantize;
    let is_transcendental = (Op::Exp2..=Op::Atanh).contains(&op);
    let is_valid = |(operands, result): &(Vec<Scalar>, Scalar)| {
        (!needs_words || (operands[0].bits(), result.bits()) == (32, 32))
            && !(is_transcendental && *result == Scalar::F64)
    };
    signatures.filter(is_valid).collect()
}
