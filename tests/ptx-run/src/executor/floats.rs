//! Float instructions and conversions, as the PTX ISA defines them.
//!
//! An approximate instruction gives the nearest result here, so the hardware's own error is not modelled.

use half::f16;

use super::decode::{Class, Pure, Type, Words};

#[derive(Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
enum Rounding { Nearest, Zero, Down, Up }

impl Rounding {
    fn named(word: &str) -> Option<Self> {
        let at = ["rn", "rz", "rm", "rp"].iter().position(|&name| name == word)?;
        Some([Self::Nearest, Self::Zero, Self::Down, Self::Up][at])
    }

    fn to_integer(self, number: f64) -> f64 {
        [f64::round_ties_even, f64::trunc, f64::floor, f64::ceil][self as usize](number)
    }
}

/// The number in the low bits of a register.
pub fn read(bits: u64, width: u32, flush: bool) -> f64 {
    let (number, is_subnormal) = match width {
        16 => (f16::from_bits(bits as u16).to_f64(), bits & 0x7c00 == 0),
        32 => (f32::from_bits(bits as u32).into(), bits & 0x7f80_0000 == 0),
        _ => (f64::from_bits(bits), false),
    };
    if flush && is_subnormal { 0f64.copysign(number) } else { number }
}

/// How a result is made.
#[derive(Clone, Copy)]
struct Format {
    width: u32,
    rounding: Rounding,
    flush: bool,
    saturate: bool,
}

impl Format {
    fn decode(width: u32, words: &mut Words) -> Option<Self> {
        let rounding = words.take(Rounding::named).unwrap_or(Rounding::Nearest);
        let format = Self { width, rounding, flush: words.has("ftz"), saturate: words.has("sat") };
        (width != 64 || rounding == Rounding::Nearest).then_some(format)
    }

    fn write(self, mut number: f64) -> u64 {
        if self.saturate {
            number = if number > 0.0 { number.min(1.0) } else { 0.0 };
        }
        let (digits, least, largest) = match self.width {
            64 => return number.to_bits(),
            _ if number.is_nan() => return u64::MAX >> (65 - self.width),
            32 => (24, -126, f32::MAX.into()),
            _ => (11, -14, f16::MAX.to_f64()),
        };
        if number.is_finite() {
            let exponent = (number.to_bits() >> 52 & 0x7ff) as i64 - 1023;
            let unit = f64::from_bits(((exponent.max(least) - digits + 1 + 1023) as u64) << 52);
            number = self.rounding.to_integer(number / unit) * unit;
            // Only a rounding away from zero reaches infinity.
            if number.abs() > largest && self.rounding.to_integer(0.75f64.copysign(number)) == 0.0 {
                number = largest.copysign(number);
            }
        }
        let encode = |number| {
            if self.width == 32 { (number as f32).to_bits().into() } else { f16::from_f64(number).to_bits().into() }
        };
        if self.flush { encode(read(encode(number), self.width, true)) } else { encode(number) }
    }

    /// `a * b + c`. A narrow result is rounded to odd here, so that rounding it again does no harm.
    fn fused(self, a: f64, b: f64, c: f64) -> f64 {
        if self.width == 64 {
            return a.mul_add(b, c);
        }
        let (product, sum) = (a * b, a * b + c);
        let rest = sum - product;
        to_odd(sum, (product - (sum - rest)) + (c - rest))
    }
}

/// `number + error`, where the error is under half a unit, rounded to odd.
fn to_odd(number: f64, error: f64) -> f64 {
    match error {
        _ if number.to_bits() & 1 == 1 || !number.is_finite() => number,
        _ if error > 0.0 => number.next_up(),
        _ if error < 0.0 => number.next_down(),
        _ => number,
    }
}

/// The smaller operand. A NaN gives way to a number, and -0 is below +0.
fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || (!b.is_nan() && b.total_cmp(&a).is_lt()) { b } else { a }
}

pub fn arithmetic(name: &str, ty: Type, words: &mut Words) -> Option<Pure> {
    if ty.class == Class::HalfPair {
        let half = arithmetic(name, Type { class: Class::Float, bits: 16 }, words)?.0;
        return Pure::of(move |bits| half(bits.map(|x| x >> 16)) << 16 | half(bits) & 0xffff);
    }
    let (format, sign) = (Format::decode(ty.bits, words)?, 1 << (ty.bits - 1));
    let is_rough = words.one_of("approx full") == Some("approx");
    let function: fn(Format, f64, f64, f64) -> f64 = match name {
        "copysign" => return Pure::of(move |[a, b, ..]| a & sign | b & !sign),
        "testp" => return test(ty.bits, words),
        "add" => |format, a, b, _| format.fused(a, 1.0, b),
        "sub" => |format, a, b, _| format.fused(a, 1.0, -b),
        "mul" => |_, a, b, _| a * b,
        "fma" | "mad" => Format::fused,
        // The reciprocal of so large a divisor is flushed.
        "div" if is_rough => |_, a, b, _| if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b },
        "div" => |_, a, b, _| a / b,
        "rcp" => |_, a, _, _| 1.0 / a,
        "abs" => |_, a, _, _| a.abs(),
        "neg" => |_, a, _, _| -a,
        "min" => |_, a, b, _| minimum(a, b),
        "max" => |_, a, b, _| -minimum(-a, -b),
        "sqrt" => |_, a, _, _| a.sqrt(),
        "rsqrt" => |_, a, _, _| 1.0 / a.sqrt(),
        "sin" => |_, a, _, _| a.sin(),
        "cos" => |_, a, _, _| a.cos(),
        "lg2" => |_, a, _, _| a.log2(),
        "ex2" => |_, a, _, _| a.exp2(),
        "tanh" => |_, a, _, _| a.tanh(),
        _ => return None,
    };
    Pure::of(move |bits| {
        let [a, b, c, _] = bits.map(|bits| read(bits, format.width, format.flush));
        format.write(function(format, a, b, c))
    })
}

fn test(width: u32, words: &mut Words) -> Option<Pure> {
    let test: fn(f64) -> bool = match words.one_of("finite infinite number notanumber")? {
        "finite" => f64::is_finite,
        "infinite" => f64::is_infinite,
        "number" => |a| !a.is_nan(),
        _ => f64::is_nan,
    };
    Pure::of(move |[a, ..]| test(read(a, width, false)).into())
}

pub fn convert(to: Type, words: &mut Words) -> Option<Pure> {
    let from = words.ty()?;
    let to_integer = words.take(|word| Rounding::named(word.strip_suffix('i')?));
    let mut format = Format::decode(if to.class == Class::HalfPair { 16 } else { to.bits }, words)?;
    // `.ftz` concerns only a 32-bit operand or result.
    let flush = format.flush && from.bits == 32;
    format.flush &= format.width == 32;
    let number = move |bits| {
        let number = read(bits, from.bits, flush);
        to_integer.map_or(number, |rounding| rounding.to_integer(number))
    };
    let highest = i128::from(to.mask() >> u32::from(to.class == Class::Signed));
    let clamp =
        move |integer: i128| integer.clamp(if to.class == Class::Signed { !highest } else { 0 }, highest) as u64;
    match (from.is_float(), to.class) {
        (true, Class::HalfPair) => Pure::of(move |[a, b, ..]| format.write(number(a)) << 16 | format.write(number(b))),
        (true, Class::Float) => Pure::of(move |[a, ..]| format.write(number(a))),
        (true, _) => to_integer.and(Pure::of(move |[a, ..]| clamp(number(a) as i128))),
        (false, Class::Float) => Pure::of(move |[a, ..]| {
            let (exact, near) = (from.integer(a), from.integer(a) as f64);
            format.write(if to.bits == 64 { near } else { to_odd(near, (exact - near as i128) as f64) })
        }),
        (false, _) if format.saturate => Pure::of(move |[a, ..]| clamp(from.integer(a))),
        (false, _) => Pure::of(move |[a, ..]| to.integer(from.integer(a) as u64) as u64),
    }
}
