//! The words after an op's name that spell its immediate and flags: `atomic.iadd`, `load.volatile.nonuniform`.

use std::fmt::Write;

use spirv::{FPFastMathMode, FPRoundingMode, FunctionControl, GroupOperation, ImageOperands, MemoryAccess};

use crate::{Atomic, Derivative, Flags, FloatControls, Hints, ImageArgs, MemoryFields, Op, Reduction, Shuffle};

pub(super) const FLAGS: [(&str, Flags); 4] = [
    ("nonuniform", Flags::NON_UNIFORM),
    ("precise", Flags::PRECISE),
    ("relaxed", Flags::RELAXED),
    ("frozen", Flags::FROZEN),
];

/// A name for the immediates that have `value` under `mask`.
pub(super) struct Field {
    name: String,
    mask: u32,
    value: u32,
}

fn field(name: &str, mask: u32, value: u32) -> Field {
    Field { name: name.to_ascii_lowercase(), mask, value }
}

fn bit((name, bit): (&str, u32)) -> Field {
    field(name, bit, bit)
}

fn bits<T: bitflags::Flags<Bits = u32>>(set: T) -> impl Iterator<Item = Field> {
    set.iter_names().map(|(name, flag)| bit((name, flag.bits())))
}

fn variants<T>(all: &[(T, &str, spirv::Op)]) -> Vec<Field> {
    all.iter().zip(0..).map(|(row, imm)| field(row.1, !0, imm)).collect()
}

fn scans(shift: u32) -> impl Iterator<Item = Field> {
    use GroupOperation::*;
    let scans = [("inclusive", InclusiveScan), ("exclusive", ExclusiveScan), ("clustered", ClusteredReduce)];
    scans.into_iter().map(move |(name, group)| field(name, !0 << shift, (group as u32) << shift))
}

fn memory_fields() -> Vec<Field> {
    let aligned = |bytes: u32| MemoryFields::new(MemoryAccess::NONE, Some(bytes)).0;
    let alignments = (0..9).map(|log| field(&format!("align{}", 1 << log), aligned(1 << 31), aligned(1 << log)));
    let legalized = [("coherent", MemoryFields::COHERENT), ("read_only", MemoryFields::READ_ONLY)].map(bit);
    alignments.chain(bits(MemoryAccess::from_bits_truncate(0x3f))).chain(legalized).collect()
}

fn float_fields() -> Vec<Field> {
    use FPRoundingMode::*;
    let rounding =
        [RTE, RTZ, RTP, RTN].map(|mode| field(&format!("{mode:?}"), 0xf << 28, FloatControls::new(None, Some(mode)).0));
    let fast_math = bit(("fast_math", FloatControls::new(Some(FPFastMathMode::NONE), None).0));
    [fast_math].into_iter().chain(bits(FPFastMathMode::all())).chain(rounding).collect()
}

pub(super) fn function_fields() -> Vec<Field> {
    bits(FunctionControl::all()).collect()
}

fn fields(op: Op) -> Vec<Field> {
    match op {
        Op::Atomic => variants(Atomic::ALL),
        Op::Derivative => variants(Derivative::ALL),
        Op::Load | Op::Store => memory_fields(),
        Op::BallotCount => scans(0).collect(),
        Op::Reduce => {
            Reduction::SPELLINGS.iter().map(|row| field(row.0.name(), 0xff, row.0 as u32)).chain(scans(8)).collect()
        }
        Op::Sample | Op::SampleLod | Op::Gather | Op::Fetch | Op::ImageRead | Op::ImageWrite => {
            let own = [("compare", ImageArgs::COMPARE), ("projective", ImageArgs::PROJECTIVE)].map(bit);
            own.into_iter().chain(bits(ImageOperands::all())).collect()
        }
        Op::Loop => [("unroll", Hints::EAGER), ("dont_unroll", Hints::KEEP)].map(bit).into(),
        _ if op.opens_region() => [("flatten", Hints::EAGER), ("dont_flatten", Hints::KEEP)].map(bit).into(),
        _ if op.has_float_controls() => float_fields(),
        _ => Vec::new(),
    }
}

/// Writes the names that fit `imm`, then whatever they leave as a number.
pub(super) fn write_fields(out: &mut String, fields: &[Field], imm: u32) {
    let mut rest = imm;
    for field in fields {
        if imm & field.mask == field.value && rest & field.value == field.value {
            rest &= !field.value;
            _ = write!(out, ".{}", field.name);
        }
    }
    if rest != 0 {
        _ = write!(out, ".{rest}");
    }
}

pub(super) fn read_field(fields: &[Field], word: &str) -> Option<u32> {
    word.parse().ok().or_else(|| Some(fields.iter().find(|field| field.name == word)?.value))
}

/// Whether the immediate is an id, which is spelled like an operand.
fn names_something(op: Op) -> bool {
    op.names_region() || matches!(op, Op::Call | Op::Opaque | Op::OpaqueExit | Op::Note)
}

/// Writes an op with its modifiers. `lanes` are those of its result.
pub(super) fn write_op(out: &mut String, op: Op, imm: u32, flags: Flags, lanes: u32) {
    out.push_str(op.name());
    match op {
        Op::Shuffle => (0..lanes).for_each(|lane| match Shuffle(imm).source(lane) {
            Some(source) => _ = write!(out, ".{source}"),
            None => out.push_str(".undef"),
        }),
        Op::Extract | Op::Insert | Op::ArrayLength => _ = write!(out, ".{imm}"),
        _ if names_something(op) => {}
        _ if imm != 0 || matches!(op, Op::Atomic | Op::Derivative) => write_fields(out, &fields(op), imm),
        _ => {}
    }
    FLAGS.iter().filter(|row| flags.contains(row.1)).for_each(|row| _ = write!(out, ".{}", row.0));
}

/// An op with its modifiers, as read.
pub(super) struct Mnemonic {
    pub op: Op,
    pub imm: u32,
    pub flags: Flags,
    /// How many modifiers made up the immediate: for a shuffle, its lanes.
    pub count: u32,
}

pub(super) fn read_op(token: &str) -> Result<Mnemonic, String> {
    let mut words = token.split('.');
    let name = words.next().unwrap_or_default();
    let op = *Op::ALL.iter().find(|op| op.name() == name).ok_or_else(|| format!("there is no op `{name}`"))?;
    let mut read = Mnemonic { op, imm: 0, flags: Flags::empty(), count: 0 };
    for word in words {
        if let Some(row) = FLAGS.iter().find(|row| row.0 == word) {
            read.flags |= row.1;
            continue;
        }
        let bits = match op {
            Op::Shuffle if read.count < 4 => word
                .parse()
                .ok()
                .or((word == "undef").then_some(u8::MAX))
                .map(|lane| u32::from(lane) << (8 * read.count)),
            _ if op == Op::Shuffle || names_something(op) => None,
            _ => read_field(&fields(op), word),
        };
        read.imm |= bits.ok_or_else(|| format!("`{name}` has no modifier `{word}`"))?;
        read.count += 1;
    }
    Ok(read)
}
