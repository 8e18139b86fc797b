//! The definitions of ops that mix lanes, in terms of simpler ops.

use smallvec::SmallVec;

use crate::{Algebra, Op, Scalar, Type, Value, term};

type Parts = SmallVec<Value, 4>;
type Terms<'a> = &'a mut dyn Algebra;

/// The lanes of a vector, or the columns of a matrix.
fn parts(terms: Terms, value: Value) -> Parts {
    let ty = terms.type_of(value);
    (0..if ty.is_matrix() { ty.columns() } else { ty.lanes() }).map(|index| terms.lane(value, index)).collect()
}

/// A vector or matrix from a function of each lane's or column's index.
fn tabulate(terms: Terms, ty: Type, mut part: impl FnMut(Terms, u32) -> Value) -> Value {
    let count = if ty.is_matrix() { ty.columns() } else { ty.lanes() };
    let parts: Parts = (0..count).map(|index| part(terms, index)).collect();
    terms.construct(ty, &parts)
}

/// A matrix from a function of each of `matrix`'s columns.
fn map_columns(terms: Terms, ty: Type, matrix: Value, column: impl Fn(Terms, Value) -> Value) -> Value {
    tabulate(terms, ty, |terms, index| {
        let old = terms.lane(matrix, index);
        column(terms, old)
    })
}

fn reduce(terms: Terms, op: Op, values: &[Value]) -> Value {
    values[1..].iter().fold(values[0], |total, &value| terms.op(op, &[total, value]))
}

fn reduce_lanes(terms: Terms, op: Op, vector: Value) -> Value {
    let lanes = parts(terms, vector);
    reduce(terms, op, &lanes)
}

fn scale(terms: Terms, vector: Value, factor: Value) -> Value {
    let factor = terms.splat(terms.type_of(vector), factor);
    terms.op(Op::FMul, &[vector, factor])
}

/// `op` of a value and a constant integer.
fn with_bits(terms: Terms, op: Op, value: Value, bits: u32) -> Value {
    let constant = terms.bits(terms.type_of(value), bits.into());
    terms.op(op, &[value, constant])
}

pub(super) fn any(terms: Terms, _: Type, _: u32, args: &[Value]) -> Value {
    reduce_lanes(terms, Op::Or, args[0])
}

pub(super) fn all(terms: Terms, _: Type, _: u32, args: &[Value]) -> Value {
    reduce_lanes(terms, Op::And, args[0])
}

pub(super) fn dot(terms: Terms, _: Type, _: u32, args: &[Value]) -> Value {
    let products = terms.op(Op::FMul, args);
    reduce_lanes(terms, Op::FAdd, products)
}

/// An integer dot product. A scalar operand is four packed bytes.
pub(super) fn int_dot<const A: bool, const B: bool>(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let [a, b] = [(args[0], A), (args[1], B)].map(|(operand, signed)| {
        let vector = if terms.type_of(operand).is_scalar() { unpack(terms, operand, 4, signed) } else { operand };
        let (from, to) = (terms.type_of(vector), ty.with_lanes(terms.type_of(vector).lanes()));
        if from == to {
            vector
        } else {
            terms.apply(if signed { Op::SConvert } else { Op::UConvert }, to, 0, &[vector])
        }
    });
    let products = terms.op(Op::IMul, &[a, b]);
    reduce_lanes(terms, Op::IAdd, products)
}

pub(super) fn dot_add(terms: Terms, ty: Type, signs: u32, args: &[Value]) -> Value {
    let dots = [int_dot::<false, false>, int_dot::<true, false>, int_dot::<false, true>, int_dot::<true, true>];
    let dot = dots[signs as usize % 4](terms, ty, 0, args);
    terms.op(Op::IAdd, &[dot, args[2]])
}

pub(super) fn half_pair(terms: Terms, ty: Type, which: u32, args: &[Value]) -> Value {
    let pairs: Parts = args.iter().map(|&word| terms.apply(Op::Repack, Type::F16.with_lanes(2), 0, &[word])).collect();
    let result = terms.op(crate::PAIRED_OPS[which as usize], &pairs);
    terms.apply(Op::Repack, ty, 0, &[result])
}

/// `a * d - b * c`.
fn minor(terms: Terms, [a, b, c, d]: [Value; 4]) -> Value {
    let (left, right) = (terms.op(Op::FMul, &[a, d]), terms.op(Op::FMul, &[b, c]));
    terms.op(Op::FSub, &[left, right])
}

pub(super) fn cross(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let (a, b) = (parts(terms, args[0]), parts(terms, args[1]));
    tabulate(terms, ty, |terms, lane| {
        let (next, last) = ((lane as usize + 1) % 3, (lane as usize + 2) % 3);
        minor(terms, [a[next], a[last], b[next], b[last]])
    })
}

pub(super) fn matrix_times_scalar(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    map_columns(terms, ty, args[0], |terms, column| scale(terms, column, args[1]))
}

pub(super) fn matrix_times_vector(terms: Terms, _: Type, _: u32, args: &[Value]) -> Value {
    let (columns, factors) = (parts(terms, args[0]), parts(terms, args[1]));
    let scaled: Parts = columns.iter().zip(factors).map(|(&column, factor)| scale(terms, column, factor)).collect();
    reduce(terms, Op::FAdd, &scaled)
}

pub(super) fn vector_times_matrix(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    map_columns(terms, ty, args[1], |terms, column| terms.op(Op::Dot, &[args[0], column]))
}

pub(super) fn matrix_times_matrix(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    map_columns(terms, ty, args[1], |terms, column| terms.op(Op::MatrixTimesVector, &[args[0], column]))
}

pub(super) fn outer_product(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    map_columns(terms, ty, args[1], |terms, factor| scale(terms, args[0], factor))
}

/// The elements of a matrix, by column and row.
fn elements(terms: Terms, matrix: Value) -> SmallVec<Parts, 4> {
    parts(terms, matrix).iter().map(|&column| parts(terms, column)).collect()
}

pub(super) fn transpose(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let old = elements(terms, args[0]);
    tabulate(terms, ty, |terms, column| tabulate(terms, ty.column(), |_, row| old[row as usize][column as usize]))
}

/// The determinant of the columns and rows whose bits are set, expanded along the first of those columns.
fn subdeterminant(terms: Terms, matrix: &[Parts], columns: u32, rows: u32) -> Value {
    let column = &matrix[columns.trailing_zeros() as usize];
    if columns.is_power_of_two() {
        return column[rows.trailing_zeros() as usize];
    }
    let mut total = None;
    for (position, row) in (0..4).filter(|row| rows >> row & 1 == 1).enumerate() {
        let rest = subdeterminant(terms, matrix, columns & (columns - 1), rows ^ 1 << row);
        let product = terms.op(Op::FMul, &[column[row], rest]);
        total = Some(total.map_or(product, |total| terms.op([Op::FAdd, Op::FSub][position % 2], &[total, product])));
    }
    total.unwrap_or(column[0])
}

pub(super) fn determinant(terms: Terms, _: Type, _: u32, args: &[Value]) -> Value {
    let matrix = elements(terms, args[0]);
    let every = (1 << matrix.len()) - 1;
    subdeterminant(terms, &matrix, every, every)
}

pub(super) fn inverse(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let (matrix, every) = (elements(terms, args[0]), (1 << ty.columns()) - 1);
    let (one, determinant) = (terms.literal(ty.element(), 1.0), subdeterminant(terms, &matrix, every, every));
    let reciprocal = terms.op(Op::FDiv, &[one, determinant]);
    let signed = [reciprocal, terms.op(Op::FNeg, &[reciprocal])];
    tabulate(terms, ty, |terms, column| {
        tabulate(terms, ty.column(), |terms, row| {
            let cofactor = subdeterminant(terms, &matrix, every ^ 1 << row, every ^ 1 << column);
            terms.op(Op::FMul, &[cofactor, signed[(row + column) as usize % 2]])
        })
    })
}

/// Integers of one type, each holding `width` bits and zeros above, side by side with the first lowest.
fn join(terms: Terms, fields: &[Value], width: u32) -> Value {
    (fields[1..].iter().zip(1..)).fold(fields[0], |word, (&field, index)| {
        let shifted = with_bits(terms, Op::Shl, field, index * width);
        terms.op(Op::Or, &[word, shifted])
    })
}

/// The equal fields of a 32-bit word, each extended to 32 bits.
fn unpack(terms: Terms, word: Value, count: u32, signed: bool) -> Value {
    tabulate(terms, Type::U32.with_lanes(count), |terms, index| {
        let (offset, width) = (terms.u32(index * 32 / count), terms.u32(32 / count));
        terms.op(if signed { Op::SBitExtract } else { Op::UBitExtract }, &[word, offset, width])
    })
}

fn bitcast(terms: Terms, value: Value, scalar: Scalar) -> Value {
    if terms.type_of(value).element() == scalar.into() { value } else { terms.convert(Op::Bitcast, scalar, value) }
}

pub(super) fn repack(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let [from, to] = [terms.type_of(args[0]), ty].map(|ty| ty.scalar().unwrap_or(Scalar::U32));
    let source = bitcast(terms, args[0], from.unsigned());
    let source = parts(terms, source);
    let lanes = tabulate(terms, ty.with_scalar(to.unsigned()), |terms, lane| {
        if to.bits() < from.bits() {
            let bit = lane * to.bits();
            let shifted = with_bits(terms, Op::UShr, source[(bit / from.bits()) as usize], bit % from.bits());
            return terms.convert(Op::UConvert, to.unsigned(), shifted);
        }
        let count = (to.bits() / from.bits()) as usize;
        let narrow = source[lane as usize * count..][..count].iter();
        let wide: Parts = narrow.map(|&field| terms.convert(Op::UConvert, to.unsigned(), field)).collect();
        join(terms, &wide, from.bits())
    });
    bitcast(terms, lanes, to)
}

/// The integer that stands for 1.0 among `count` normalized fields of a word.
fn full_scale(count: u32, signed: bool) -> f64 {
    ((1u32 << (32 / count - u32::from(signed))) - 1).into()
}

pub(super) fn pack_normalized<const SIGNED: bool>(terms: Terms, _: Type, _: u32, args: &[Value]) -> Value {
    let ty = terms.type_of(args[0]);
    let [low, high, scale] =
        [if SIGNED { -1.0 } else { 0.0 }, 1.0, full_scale(ty.lanes(), SIGNED)].map(|number| terms.literal(ty, number));
    let clamped = terms.op(Op::FClamp, &[args[0], low, high]);
    let scaled = terms.op(Op::FMul, &[clamped, scale]);
    let rounded = terms.op(Op::RoundEven, &[scaled]);
    let mut fields = terms.convert(if SIGNED { Op::FToS } else { Op::FToU }, Scalar::U32, rounded);
    if SIGNED {
        fields = with_bits(terms, Op::And, fields, (1 << (32 / ty.lanes())) - 1);
    }
    let fields = parts(terms, fields);
    join(terms, &fields, 32 / ty.lanes())
}

pub(super) fn unpack_normalized<const SIGNED: bool>(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let fields = unpack(terms, args[0], ty.lanes(), SIGNED);
    let floats = terms.convert(if SIGNED { Op::SToF } else { Op::UToF }, Scalar::F32, fields);
    let (scale, low) = (terms.literal(ty, full_scale(ty.lanes(), SIGNED)), terms.literal(ty, -1.0));
    let normalized = terms.op(Op::FDiv, &[floats, scale]);
    if SIGNED { terms.op(Op::FMax, &[normalized, low]) } else { normalized }
}

pub(super) fn pack_halves(terms: Terms, _: Type, _: u32, args: &[Value]) -> Value {
    let fields = terms.convert(Op::ToHalfBits, Scalar::U32, args[0]);
    let fields = parts(terms, fields);
    join(terms, &fields, 16)
}

pub(super) fn unpack_halves(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let fields = [args[0], with_bits(terms, Op::UShr, args[0], 16)];
    tabulate(terms, ty, |terms, lane| terms.convert(Op::FromHalfBits, Scalar::F32, fields[lane as usize]))
}

pub(super) fn smooth_step(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let position = terms.term(&const { term!((FClamp (FDiv (FSub c a) (FSub b a)) 0 1)) }, ty, args);
    terms.term(&const { term!((FMul (FMul a a) (FSub 3 (FMul 2 a)))) }, ty, &[position])
}

pub(super) fn refract(terms: Terms, ty: Type, _: u32, args: &[Value]) -> Value {
    let (ratio, cosine) = (args[2], terms.op(Op::Dot, &args[..2]));
    let square = const { term!((FSub 1 (FMul (FMul a a) (FSub 1 (FMul b b))))) };
    let square = terms.term(&square, ty.element(), &[ratio, cosine]);
    let bent = const { term!((FSub (FMul a (Splat c)) (FMul b (Splat (FAdd (FMul c d) (Sqrt x)))))) };
    let bent = terms.term(&bent, ty, &[args[0], args[1], ratio, cosine, square]);
    terms.term(&const { term!((Select (Splat (FLt a 0)) 0 b)) }, ty, &[square, bent])
}
