//! Integer division by a constant, as a multiplication. The assembler would spend 14 instructions and more on it.

use shirr_ir::{Algebra, Op, Value, term};

use super::Generator;

/// The smallest `shift`, and with it the `multiplier`, for which `x * multiplier >> (width + shift)` is `x / divisor`
/// for every `x` below two to the `bits`. The multiplier has at most `bits + 1` bits.
fn reciprocal(divisor: u64, width: u32, bits: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidate = |shift: u32| {
        let below = u128::MAX >> (128 - width - shift);
        let excess = divisor - 1 - below % divisor;
        (excess <= 1 << (width + shift - bits)).then_some((below / divisor + 1, shift))
    };
    (0..=width).find_map(candidate).expect("the excess is less than the divisor")
}

impl Generator<'_, '_> {
    /// The value of `op`, if it divides 32- or 64-bit integers by a constant above 1.
    pub(super) fn divide_by_constant(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let (Op::UDiv | Op::URem | Op::SDiv | Op::SRem, &[dividend, divisor]) = (op, args) else { return None };
        let (scalar, signed) = (self.scalar(dividend), matches!(op, Op::SDiv | Op::SRem));
        let known = self.known(divisor).filter(|&bits| bits > 1 && scalar.bits() >= 32)?;
        let quotient = match signed {
            true if scalar.sign_extend(known) < 0 => return None,
            true => self.signed_quotient(dividend, known),
            false => self.unsigned_quotient(dividend, known),
        };
        let (ty, negated) = (scalar.into(), self.bits(scalar.into(), known.wrapping_neg()));
        Some(if matches!(op, Op::UDiv | Op::SDiv) {
            quotient
        } else {
            self.apply(Op::IMad, ty, 0, &[quotient, negated, dividend])
        })
    }

    fn shifted(&mut self, op: Op, value: Value, amount: u32) -> Value {
        if amount == 0 { value } else { self.with(op, value, amount.into()) }
    }

    fn unsigned_quotient(&mut self, mut dividend: Value, divisor: u64) -> Value {
        let (width, twos) = (self.scalar(dividend).bits(), divisor.trailing_zeros());
        if divisor.is_power_of_two() {
            return self.shifted(Op::UShr, dividend, twos);
        }
        let (mut multiplier, mut shift) = reciprocal(divisor, width, width);
        if multiplier >> width != 0 && twos > 0 {
            dividend = self.shifted(Op::UShr, dividend, twos);
            (multiplier, shift) = reciprocal(divisor >> twos, width, width - twos);
        }
        let high = self.with(Op::UMulHigh, dividend, multiplier as u64);
        if multiplier >> width == 0 {
            return self.shifted(Op::UShr, high, shift);
        }
        // The multiplier's top bit stands for one more `dividend`. Halving first keeps the sum in range.
        let half = self.term(&const { term!((IAdd (UShr (ISub a b) 1) b)) }, self.type_of(high), &[dividend, high]);
        self.shifted(Op::UShr, half, shift - 1)
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let (ty, width) = (self.type_of(dividend), self.scalar(dividend).bits());
        if divisor.is_power_of_two() {
            let args = [dividend, self.bits(ty, divisor - 1), self.u32(divisor.ilog2())];
            return self.term(&const { term!((SShr (Select (SLt a 0) (IAdd a b) a) c)) }, ty, &args);
        }
        let (multiplier, shift) = reciprocal(divisor, width, width - 1);
        let mut high = self.with(Op::SMulHigh, dividend, multiplier as u64);
        if multiplier >> (width - 1) != 0 {
            high = self.op(Op::IAdd, &[high, dividend]);
        }
        let (floor, is_negative) = (self.shifted(Op::SShr, high, shift), self.shifted(Op::UShr, dividend, width - 1));
        self.op(Op::IAdd, &[floor, is_negative])
    }
}

#[cfg(test)]
mod tests {
    use super::reciprocal;

    #[test]
    fn reciprocals_divide_every_dividend() {
        for (bits, divisor) in [9, 10].into_iter().flat_map(|bits| (3..1 << bits).map(move |divisor| (bits, divisor))) {
            let (multiplier, shift) = reciprocal(divisor, 10, bits);
            assert!(multiplier >> (bits + 1) == 0, "{divisor}");
            assert!((0..1 << bits).all(|x| (x * multiplier) >> (10 + shift) == x / u128::from(divisor)), "{divisor}");
        }
        assert_eq!(reciprocal(7, 32, 32), (0x1_2492_4925, 3));
        assert_eq!(reciprocal(u64::MAX - 2, 64, 64), ((1 << 62) + 1, 62));
    }
}
