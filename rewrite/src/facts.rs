//! Known bits and unsigned ranges, and how ops carry them along.

use shirr_ir::{LaneInputs, Meaning, Op, Scalar};

/// What holds for the bits of every lane of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The bits that are known to be set.
    pub ones: u64,
    /// The bits that may be set.
    pub maybe: u64,
    /// The least value, read as unsigned.
    pub min: u64,
    /// The greatest value, read as unsigned.
    pub max: u64,
}

/// Every bit up to the highest set one.
fn smear(bits: u64) -> u64 {
    u64::MAX.unbounded_shr(bits.leading_zeros())
}

impl Facts {
    /// Nothing but the width.
    pub const fn any(scalar: Scalar) -> Self {
        Self { ones: 0, maybe: scalar.mask(), min: 0, max: scalar.mask() }
    }

    /// Exactly this value.
    pub const fn exactly(bits: u64) -> Self {
        Self { ones: bits, maybe: bits, min: bits, max: bits }
    }

    /// A value from `min` to `max`.
    pub fn range(min: u64, max: u64) -> Self {
        let varying = smear(min ^ max);
        Self { ones: min & !varying, maybe: min | varying, min, max }
    }

    fn bits(ones: u64, maybe: u64) -> Self {
        Self { ones, maybe, min: ones, max: maybe }
    }

    /// The value, if only one fits.
    #[inline]
    pub fn known(&self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    /// Whether `bits` fit.
    pub fn admits(&self, bits: u64) -> bool {
        bits & self.ones == self.ones && bits & !self.maybe == 0 && (self.min..=self.max).contains(&bits)
    }

    /// What holds of a value that is one or the other.
    pub fn either(self, other: Self) -> Self {
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        Self { ones: self.ones & other.ones, maybe: self.maybe | other.maybe, min, max }
    }

    /// What holds of a value that is both. If none can be, the code is dead, and `self` serves.
    pub fn both(self, other: Self) -> Self {
        let (ones, maybe) = (self.ones | other.ones, self.maybe & other.maybe);
        let (min, max) = (self.min.max(other.min).max(ones), self.max.min(other.max).min(maybe));
        let prefix = Self::range(min, max);
        let (ones, maybe) = (ones | prefix.ones, maybe & prefix.maybe);
        if min > max || ones & !maybe != 0 { self } else { Self { ones, maybe, min, max } }
    }

    /// Whether the sign bit is clear.
    pub fn is_non_negative(&self, scalar: Scalar) -> bool {
        self.max <= scalar.mask() >> 1
    }

    /// How many low bits are known to be zero.
    fn low_zeros(&self) -> u32 {
        self.maybe.trailing_zeros()
    }

    /// What holds of `op`'s result, of lane type `to`, given each operand's lane type and facts.
    ///
    /// Nothing is concluded from the absence of undefined results, so that no bounds check goes on such grounds.
    pub fn of(op: Op, to: Scalar, imm: u32, operands: &[(Scalar, Self)]) -> Self {
        let any = Self::any(to);
        if let Meaning::Lane(lane) = op.info().meaning
            && operands.iter().all(|(_, facts)| facts.known().is_some())
        {
            let mut inputs = LaneInputs { bits: [0; 4], types: [to; 4], to, imm };
            for (at, (scalar, facts)) in operands.iter().enumerate() {
                (inputs.types[at], inputs.bits[at]) = (*scalar, facts.min);
            }
            return lane(&inputs).map_or(any, |bits| Self::exactly(bits & to.mask()));
        }
        let found = match *operands {
            [(from, a)] => Self::unary(op, from, to, a),
            [(from, a), (_, b)] if !from.is_float() => Self::binary(op, from, a, b),
            [(from, a), (_, b), (_, c)] => Self::ternary(op, from, a, b, c),
            _ => None,
        };
        found.unwrap_or(any)
    }

    fn unary(op: Op, from: Scalar, to: Scalar, a: Self) -> Option<Self> {
        let mask = to.mask();
        Some(match op {
            Op::Copy | Op::Splat | Op::Extract => a,
            Op::Not => Self { ones: !a.maybe & mask, maybe: !a.ones & mask, min: mask - a.max, max: mask - a.min },
            Op::UConvert if a.max <= mask => a,
            Op::UConvert => Self::bits(a.ones & mask, a.maybe & mask),
            Op::SConvert | Op::IAbs if a.is_non_negative(from) && a.max <= mask => a,
            Op::BitCount => Self::range(0, a.maybe.count_ones().into()),
            Op::ToHalfBits => Self::range(0, 0xffff),
            _ => return None,
        })
    }

    fn binary(op: Op, scalar: Scalar, a: Self, b: Self) -> Option<Self> {
        let (mask, width) = (scalar.mask(), u64::from(scalar.bits()));
        let non_negative = a.is_non_negative(scalar) && b.is_non_negative(scalar);
        let fits = |bits: Option<u64>| bits.filter(|&bits| bits <= mask);
        let aligned = |zeros: u32| Self::bits(0, mask.unbounded_shl(zeros) & mask);
        let bounded =
            |bits: Self, min: u64, max: Option<u64>| fits(max).map_or(bits, |max| bits.both(Self::range(min, max)));
        let decided = |yes: bool, no: bool| (yes || no).then(|| Self::exactly(yes.into()));
        let differ = a.max < b.min || b.max < a.min || a.ones & !b.maybe != 0 || b.ones & !a.maybe != 0;
        Some(match op {
            Op::And => Self::bits(a.ones & b.ones, a.maybe & b.maybe).both(Self::range(0, a.max.min(b.max))),
            Op::Or => Self::bits(a.ones | b.ones, a.maybe | b.maybe).both(Self::range(a.min.max(b.min), mask)),
            Op::Xor => Self::bits(a.ones & !b.maybe | b.ones & !a.maybe, (a.maybe | b.maybe) & !(a.ones & b.ones)),
            Op::IAdd => {
                let bits = match a.maybe & b.maybe {
                    0 => Self::bits(a.ones | b.ones, a.maybe | b.maybe),
                    _ => aligned(a.low_zeros().min(b.low_zeros())),
                };
                bounded(bits, a.min.wrapping_add(b.min), a.max.checked_add(b.max))
            }
            Op::ISub => {
                let max = (a.min >= b.max).then(|| a.max - b.min);
                bounded(aligned(a.low_zeros().min(b.low_zeros())), a.min.wrapping_sub(b.max), max)
            }
            Op::IMul => {
                bounded(aligned(a.low_zeros() + b.low_zeros()), a.min.wrapping_mul(b.min), a.max.checked_mul(b.max))
            }
            Op::Shl if b.max < width => {
                let bits = b.known().map_or(aligned(a.low_zeros() + b.min as u32), |by| {
                    Self::bits(a.ones << by & mask, a.maybe << by & mask)
                });
                bounded(bits, a.min << b.min, a.max.checked_mul(1 << b.max))
            }
            Op::UShr | Op::SShr if b.max < width && (op == Op::UShr || a.is_non_negative(scalar)) => {
                let range = Self::range(a.min >> b.max, a.max >> b.min);
                b.known().map_or(range, |by| range.both(Self::bits(a.ones >> by, a.maybe >> by)))
            }
            Op::UDiv if b.min > 0 => Self::range(a.min / b.max, a.max / b.min),
            Op::URem if b.min > 0 => Self::range(0, a.max.min(b.max - 1)),
            Op::UMin => a.either(b).both(Self::range(0, a.max.min(b.max))),
            Op::UMax => a.either(b).both(Self::range(a.min.max(b.min), mask)),
            Op::SMax if a.is_non_negative(scalar) != b.is_non_negative(scalar) => {
                Self::range(if a.is_non_negative(scalar) { a.min } else { b.min }, mask >> 1)
            }
            Op::ULt => decided(a.max < b.min, a.min >= b.max)?,
            Op::ULe => decided(a.max <= b.min, a.min > b.max)?,
            Op::IEq => decided(false, differ)?,
            Op::INe => decided(differ, false)?,
            _ if non_negative => Self::binary(unsigned_twin(op)?, scalar, a, b)?,
            _ => return None,
        })
    }

    fn ternary(op: Op, scalar: Scalar, a: Self, b: Self, c: Self) -> Option<Self> {
        let chain = |first, second| {
            let inner = Self::binary(first, scalar, a, b).unwrap_or(Self::any(scalar));
            Self::binary(second, scalar, inner, c)
        };
        match op {
            Op::Select => Some(a.known().map_or(b.either(c), |condition| if condition == 1 { b } else { c })),
            Op::UClamp if b.max <= c.min => chain(Op::UMax, Op::UMin),
            Op::SClamp if b.max <= c.min && c.is_non_negative(scalar) => chain(Op::SMax, Op::SMin),
            Op::IMad => chain(Op::IMul, Op::IAdd),
            Op::UBitExtract if b.max.saturating_add(c.max) <= scalar.bits().into() => {
                Some(Self::range(0, u64::MAX.unbounded_shr(64 - c.max as u32)))
            }
            _ => None,
        }
    }
}

/// The op that gives what `op` does when no operand is negative.
pub(crate) fn unsigned_twin(op: Op) -> Option<Op> {
    use Op::*;
    [(SLt, ULt), (SLe, ULe), (SMin, UMin), (SMax, UMax), (SDiv, UDiv), (SRem, URem), (SMod, URem)]
        .into_iter()
        .find_map(|(signed, unsigned)| (op == signed).then_some(unsigned))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use shirr_ir::{Kind, Number, Traits, Type, evaluate};

    use super::*;

    /// A byte, and facts that hold of it and of a few others.
    fn described_byte() -> impl Strategy<Value = (u64, Facts)> {
        let byte = || prop_oneof![0..9u64, 0..256u64, 250..256u64];
        (byte(), prop::collection::vec(byte(), 0..3)).prop_map(|(value, others)| {
            (value, others.into_iter().map(Facts::exactly).fold(Facts::exactly(value), Facts::either))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn facts_admit_every_result(bytes in prop::array::uniform4(described_byte())) {
            for &op in Op::ALL.iter().filter(|op| op.is(Traits::LANEWISE)) {
                let info = op.info();
                let to = match info.result {
                    _ if !matches!(info.operands[0], Kind::Int | Kind::Bits) => continue,
                    Kind::Bool => Scalar::Bool,
                    Kind::Same => Scalar::U8,
                    _ => Scalar::U16,
                };
                let bytes = &bytes[..info.operands.len()];
                let numbers: Vec<_> = bytes.iter().map(|&(bits, _)| Number::splat(Type::U8, bits)).collect();
                let operands: Vec<_> = bytes.iter().map(|&(_, facts)| (Scalar::U8, facts)).collect();
                if info.result != Kind::Float && let Some(result) = evaluate(op, to.into(), 0, &Vec::from_iter(&numbers)) {
                    let facts = Facts::of(op, to, 0, &operands);
                    prop_assert!(facts.admits(result.bits[0]), "{op:?} gave {result:?}, outside {facts:?}");
                }
            }
        }
    }
}
