//! Lets a row of the op table state its meaning as an ordinary typed closure.

use crate::Scalar;

/// One lane of each operand of an op.
#[derive(Clone, Copy, Debug)]
pub struct LaneInputs {
    /// The bits of each operand, zero-extended.
    pub bits: [u64; 4],
    /// The type of each operand.
    pub types: [Scalar; 4],
    /// The type of the result.
    pub to: Scalar,
    /// The op's immediate.
    pub imm: u32,
}

/// A closure parameter: operand `index` read as unsigned, signed, float or boolean; or all of the inputs.
pub(super) trait FromLane {
    fn read(inputs: &LaneInputs, index: usize) -> Self;
}

/// A closure result.
pub(super) trait IntoLane {
    fn write(self, to: Scalar) -> Option<u64>;
}

macro_rules! conversions {
    ($($ty:ty: |$bits:ident, $from:pat_param| $read:expr, |$value:ident, $to:pat_param| $write:expr;)*) => {$(
        impl FromLane for $ty {
            fn read(inputs: &LaneInputs, index: usize) -> Self {
                let ($bits, $from) = (inputs.bits[index], inputs.types[index]);
                $read
            }
        }

        impl IntoLane for $ty {
            fn write(self, $to: Scalar) -> Option<u64> {
                let $value = self;
                Some($write)
            }
        }
    )*};
}

conversions! {
    u64: |bits, _| bits, |value, _| value;
    i64: |bits, from| from.sign_extend(bits), |value, _| value as u64;
    f64: |bits, from| from.decode(bits), |value, to| to.encode(value);
    bool: |bits, _| bits != 0, |value, _| value.into();
}

impl FromLane for LaneInputs {
    fn read(inputs: &LaneInputs, _: usize) -> Self {
        *inputs
    }
}

impl<T: IntoLane> IntoLane for Option<T> {
    fn write(self, to: Scalar) -> Option<u64> {
        self?.write(to)
    }
}

impl LaneInputs {
    /// The width of the first operand.
    pub(super) fn width(&self) -> u64 {
        self.types[0].bits().into()
    }

    /// The mask of a bit field, unless it runs past the width.
    pub(super) fn field(&self, offset: u64, count: u64) -> Option<u64> {
        (offset.checked_add(count)? <= self.width()).then(|| (((1u128 << count) - 1) << offset) as u64)
    }

    /// `divide(a, b)`, unless `b` is zero or the quotient overflows.
    pub(super) fn signed_division(&self, divide: fn(i64, i64) -> i64) -> Option<i64> {
        let (a, b) = (i64::read(self, 0), i64::read(self, 1));
        (b != 0 && (b != -1 || a != i64::MIN >> (64 - self.width()))).then(|| divide(a, b))
    }

    /// The float result for an integer. Going by way of `f64` would round twice.
    pub(super) fn float_from(&self, integer: i128) -> f64 {
        if self.to == Scalar::F32 { (integer as f32).into() } else { integer as f64 }
    }

    /// `a * b + c`, rounded once.
    pub(super) fn fused(&self, a: f64, b: f64, c: f64) -> f64 {
        if self.to == Scalar::F32 { libm::fmaf(a as f32, b as f32, c as f32).into() } else { libm::fma(a, b, c) }
    }

    /// `number` truncated, if the result type holds it.
    pub(super) fn integer_from(&self, number: f64, signed: bool) -> Option<u64> {
        let span = libm::exp2((self.to.bits() - u32::from(signed)).into());
        (if signed { -span } else { 0.0 }..span).contains(&libm::trunc(number)).then_some(number as i128 as u64)
    }
}

/// The position of the highest set bit, or -1.
pub(super) fn highest_bit(bits: u64) -> i64 {
    63 - i64::from(bits.leading_zeros())
}

/// A function of three bits, given by its truth table, at each position of three words.
pub(super) fn look_up_bits(table: u32, words: [u64; 3]) -> u64 {
    let matching =
        |row: u32| (0..3).fold(!0, |bits, at| bits & if row >> (2 - at) & 1 == 1 { words[at] } else { !words[at] });
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |bits, row| bits | matching(row))
}

/// Four of eight bytes, or their signs, as the nibbles of `selector` say.
pub(super) fn permute_bytes(bytes: u64, selector: u64) -> u64 {
    let pick = |index: u32| {
        let nibble = selector >> (4 * index);
        let byte = (bytes >> (8 * (nibble & 7))) as i8;
        u64::from((if nibble & 8 == 0 { byte } else { byte >> 7 }) as u8) << (8 * index)
    };
    (0..4).map(pick).sum()
}

/// The smaller operand, where -0 is below +0 and a NaN gives way to a number.
pub(super) fn minimum(a: f64, b: f64) -> f64 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_le()) { a } else { b }
}

/// The larger operand, where -0 is below +0 and a NaN gives way to a number.
pub(super) fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}
