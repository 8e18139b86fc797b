//! The values that a caller gives to specialization constants and WGSL overrides.

use std::fmt;
use std::str::FromStr;

use shirr_ir::{Error, Result, Scalar, error};

/// Names a specialization constant or WGSL override.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConstantKey {
    /// Its `SpecId`, `constant_id` or `@id`.
    Id(u32),
    /// Its name in the source.
    Name(String),
}

/// The value of a specialization constant or WGSL override. It must fit the constant's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConstantValue {
    /// For a boolean constant.
    Bool(bool),
    /// For an integer or float constant; 0 and 1 also serve a boolean one.
    Int(i128),
    /// For a float constant; a whole number also serves an integer one.
    Float(f64),
}

impl ConstantKey {
    /// Whether this is the key of the constant with this id and name.
    pub(crate) fn names(&self, id: Option<u32>, name: &str) -> bool {
        match self {
            Self::Id(own) => id == Some(*own),
            Self::Name(own) => name == own && !name.is_empty(),
        }
    }
}

impl ConstantValue {
    /// The value that `bits` stand for in this type.
    pub(crate) fn decode(scalar: Scalar, bits: u64) -> Self {
        match scalar {
            Scalar::Bool => Self::Bool(bits != 0),
            _ if scalar.is_float() => Self::Float(scalar.decode(bits)),
            _ if scalar.is_signed() => Self::Int(scalar.sign_extend(bits).into()),
            _ => Self::Int(bits.into()),
        }
    }

    /// The bits of this value in the type of the constant `key`.
    pub(crate) fn encode_for(self, key: &ConstantKey, scalar: Scalar) -> Result<u64> {
        let misfit = || {
            error!(Options, "{self} does not fit constant `{key}`, which is {}", format!("{scalar:?}").to_lowercase())
        };
        self.encode(scalar).ok_or_else(misfit)
    }

    fn encode(self, scalar: Scalar) -> Option<u64> {
        match self {
            Self::Bool(value) => (scalar == Scalar::Bool).then_some(value.into()),
            Self::Int(value) if scalar.is_float() => Self::Float(value as f64).encode(scalar),
            Self::Int(value) => {
                let lowest = if scalar.is_signed() { -(1 << (scalar.bits() - 1)) } else { 0 };
                (lowest..=lowest + i128::from(scalar.mask())).contains(&value).then_some(value as u64 & scalar.mask())
            }
            Self::Float(value) if scalar.is_float() => {
                Some(scalar.encode(value)).filter(|&bits| scalar.decode(bits).is_finite() == value.is_finite())
            }
            Self::Float(value) => Self::Int(value as i128).encode(scalar).filter(|_| value.fract() == 0.0),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ident::$variant:ident,)*) => {$(
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    u32 => ConstantKey::Id,
    &str => ConstantKey::Name,
    String => ConstantKey::Name,
    bool => ConstantValue::Bool,
    i32 => ConstantValue::Int,
    u32 => ConstantValue::Int,
    i64 => ConstantValue::Int,
    u64 => ConstantValue::Int,
    f32 => ConstantValue::Float,
    f64 => ConstantValue::Float,
}

impl FromStr for ConstantValue {
    type Err = Error;

    /// Reads `true`, `false`, a decimal or `0x` integer, or a float.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let integer = match text.split_once("0x") {
            Some((sign @ ("" | "-"), digits)) => i128::from_str_radix(&format!("{sign}{digits}"), 16),
            _ => text.parse(),
        };
        (text.parse().map(Self::Bool).ok())
            .or(integer.map(Self::Int).ok())
            .or(text.parse().map(Self::Float).ok())
            .ok_or_else(|| error!(Options, "`{text}` is not `true`, `false` or a number"))
    }
}

impl fmt::Display for ConstantKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl fmt::Display for ConstantValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_fit_their_type_or_are_refused() {
        let cases = [
            ("true", Scalar::Bool, Some(1)),
            ("False", Scalar::Bool, Some(0)),
            ("1", Scalar::Bool, Some(1)),
            ("2", Scalar::Bool, None),
            ("true", Scalar::U32, None),
            ("-1", Scalar::I32, Some(0xffff_ffff)),
            ("-1", Scalar::U32, None),
            ("-0x80", Scalar::I8, Some(0x80)),
            ("128", Scalar::I8, None),
            ("0xFFFFFFFFFFFFFFFF", Scalar::U64, Some(u64::MAX)),
            ("4294967296", Scalar::U32, None),
            ("3.0", Scalar::U32, Some(3)),
            ("3.5", Scalar::U32, None),
            ("nan", Scalar::U32, None),
            ("2", Scalar::F32, Some(0x4000_0000)),
            ("-0.0", Scalar::F32, Some(0x8000_0000)),
            ("1e5", Scalar::F16, None),
            ("inf", Scalar::F16, Some(0x7c00)),
        ];
        for (text, scalar, bits) in cases {
            assert_eq!(text.parse::<ConstantValue>().unwrap().encode(scalar), bits, "{text} as {scalar:?}");
        }
        assert!("1,5".parse::<ConstantValue>().is_err());
    }
}
