//! Integer and bit instructions, as the PTX ISA defines them.

use super::JUNK;
use super::decode::{Class, Pure, Type, Words};

pub fn arithmetic(name: &str, ty: Type, words: &mut Words) -> Option<Pure> {
    let (width, mask) = (ty.bits, ty.mask());
    let binary =
        |function: fn(i128, i128) -> i128| Pure::of(move |[a, b, ..]| function(ty.integer(a), ty.integer(b)) as u64);
    let shift = move |amount: u64| (amount as u32).min(width);
    match name {
        "add" => binary(|a, b| a + b),
        "sub" => binary(|a, b| a - b),
        "div" => binary(|a, b| a.checked_div(b).unwrap_or(JUNK.into())),
        "rem" => binary(|a, b| a.checked_rem(b).unwrap_or(JUNK.into())),
        "min" => binary(i128::min),
        "max" => binary(i128::max),
        "abs" => binary(|a, _| a.abs()),
        "neg" => binary(|a, _| -a),
        "and" => binary(|a, b| a & b),
        "or" => binary(|a, b| a | b),
        "xor" => binary(|a, b| a ^ b),
        "not" => binary(|a, _| !a),
        "cnot" => binary(|a, _| (a == 0).into()),
        "popc" => binary(|a, _| a.count_ones().into()),
        "mul" | "mad" => {
            let drop = if words.one_of("lo hi wide")? == "hi" { width } else { 0 };
            Pure::of(move |[a, b, c, _]| ((ty.integer(a).wrapping_mul(ty.integer(b)) >> drop) as u64).wrapping_add(c))
        }
        "sad" => Pure::of(move |[a, b, c, _]| (ty.integer(a).abs_diff(ty.integer(b)) as u64).wrapping_add(c)),
        "shl" => Pure::of(move |[a, b, ..]| (ty.integer(a) << shift(b)) as u64),
        "shr" => Pure::of(move |[a, b, ..]| (ty.integer(a) >> shift(b)) as u64),
        "shf" => {
            let (left, wraps) = (words.one_of("l r")? == "l", words.one_of("wrap clamp")? == "wrap");
            Pure::of(move |[a, b, c, _]| {
                let (both, amount) = (b << 32 | a & mask, if wraps { c as u32 & 31 } else { shift(c) });
                if left { both << amount >> 32 } else { both >> amount }
            })
        }
        "clz" => Pure::of(move |[a, ..]| ((a & mask).leading_zeros() - (64 - width)).into()),
        "brev" => Pure::of(move |[a, ..]| a.reverse_bits() >> (64 - width)),
        "bfind" => {
            let from_top = words.has("shiftamt");
            Pure::of(move |[a, ..]| {
                let found = ty.integer(a).max(!ty.integer(a)).checked_ilog2();
                found.map_or(u32::MAX, |bit| if from_top { width - 1 - bit } else { bit }).into()
            })
        }
        "bfe" => Pure::of(move |[a, position, length, _]| {
            let (position, length) = (position as u32 & 0xff, length as u32 & 0xff);
            let bit = |index: u32| a >> index & 1;
            let has_sign = ty.class == Class::Signed && length != 0;
            let sign = if has_sign { bit((position + length - 1).min(width - 1)) } else { 0 };
            (0..width).map(|i| if i < length && position + i < width { bit(position + i) } else { sign } << i).sum()
        }),
        "bfi" => Pure::of(move |[a, b, position, length]| {
            let field = (0..length & 0xff).map(|i| (i, i + (position & 0xff))).filter(|&(_, at)| at < width.into());
            field.fold(b, |result, (i, at)| result & !(1 << at) | (a >> i & 1) << at)
        }),
        "lop3" => Pure::of(|[a, b, c, table]| {
            (0..32).map(|i| (table >> ((a >> i & 1) << 2 | (b >> i & 1) << 1 | c >> i & 1) & 1) << i).sum()
        }),
        "prmt" => Pure::of(move |[a, b, c, _]| {
            let pick = |selector: u64| {
                let byte = (b << 32 | a & mask) >> (8 * (selector & 7)) & 0xff;
                if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff }
            };
            (0..4).map(|i| pick(c >> (4 * i)) << (8 * i)).sum()
        }),
        "dp4a" => {
            let [first, second] = [ty, words.ty()?].map(|ty| Type { bits: 8, ..ty });
            let product = move |a: u64, b: u64, i: u32| first.integer(a >> (8 * i)) * second.integer(b >> (8 * i));
            Pure::of(move |[a, b, c, _]| c.wrapping_add((0..4).map(|i| product(a, b, i)).sum::<i128>() as u64))
        }
        _ => None,
    }
}
