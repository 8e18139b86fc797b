//! Turns a mnemonic into what it does. Every word of it must be understood.

use std::fmt;

use super::images::{Lookup, Transfer};
use super::memory::Space;
use super::syntax::Operand;
use super::{floats, integers};
use crate::{Result, fail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Class { Bits, Unsigned, Signed, Float, HalfPair }

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub fn named(word: &str) -> Option<Self> {
        let (class, bits) = match (word, word.split_at_checked(1)?) {
            ("pred", _) => return Some(Self { class: Class::Bits, bits: 1 }),
            ("f16x2", _) => (Class::HalfPair, "32"),
            (_, ("b", bits)) => (Class::Bits, bits),
            (_, ("u", bits)) => (Class::Unsigned, bits),
            (_, ("s", bits)) => (Class::Signed, bits),
            (_, ("f", bits)) => (Class::Float, bits),
            _ => return None,
        };
        Some(Self { class, bits: bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? })
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::HalfPair)
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The integer in the low bits of a register.
    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits;
        if self.class == Class::Signed { ((bits << spare) as i64 >> spare).into() } else { (bits & self.mask()).into() }
    }
}

/// The words of a mnemonic that nothing has accounted for yet.
pub struct Words<'t>(Vec<&'t str>);

impl<'t> Words<'t> {
    /// Takes the first word that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&'t str) -> Option<T>) -> Option<T> {
        let at = self.0.iter().position(|word| meaning(word).is_some())?;
        meaning(self.0.remove(at))
    }

    /// Takes the first word that is among these, which spaces separate.
    pub fn one_of(&mut self, choices: &str) -> Option<&'t str> {
        self.take(|word| choices.split(' ').any(|choice| choice == word).then_some(word))
    }

    pub fn has(&mut self, word: &str) -> bool {
        self.one_of(word).is_some()
    }

    pub fn ty(&mut self) -> Option<Type> {
        self.take(Type::named)
    }

    pub fn lanes(&mut self) -> usize {
        self.one_of("v2 v4").map_or(1, |word| if word == "v2" { 2 } else { 4 })
    }
}

type Function = dyn Fn([u64; 4]) -> u64;

/// A function of up to four operands' bits.
pub struct Pure(pub Box<Function>);

impl Pure {
    pub fn of(function: impl Fn([u64; 4]) -> u64 + 'static) -> Option<Self> {
        Some(Self(Box::new(function)))
    }
}

impl fmt::Debug for Pure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pure")
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub ty: Type,
    pub lanes: usize,
    /// Whether the instruction promises that nothing writes here during the launch.
    pub is_read_only: bool,
    /// Whether it may be waiting for another thread's write.
    pub is_strong: bool,
}

/// Something that the threads of a mask do together. The mask is the last operand.
#[derive(Debug)]
pub enum Collective {
    Sync,
    /// `up`, `down`, `bfly` or `idx`.
    Shuffle(fn(lane: i32, operand: i32, segment: i32) -> i32, bool),
    /// The result for the ballot of a predicate, and the threads that took part.
    Vote(fn(ballot: u32, members: u32) -> u32),
    Match {
        all: bool,
        mask: u64,
    },
    Reduce(Pure),
}

#[derive(Debug)]
pub enum Action {
    Compute(Pure),
    /// A `mov` between a register and a vector of this many bits.
    Pack(u32),
    Unpack(u32),
    Load(Access),
    Store(Access),
    /// With the new contents as a function of the old and of the operands, and whether the old are a result.
    Atomic(Access, Pure, bool),
    Lookup(Lookup),
    Transfer(Transfer),
    /// Side 0, 1 or 2 of an image, or 3 for its layers, 4 its levels and 5 its samples.
    Query {
        query: usize,
        is_texture: bool,
    },
    Branch,
    Call,
    Return,
    Exit,
    Trap,
    /// Every access is performed at once, so a fence has nothing to do.
    Fence,
    Barrier,
    ActiveMask,
    /// With the mnemonic, which all the threads must share.
    Warp(Collective, String),
}

pub fn decode(mnemonic: &str, operands: &[Operand]) -> Result<Action> {
    let mut words = Words(mnemonic.split('.').collect());
    let name = words.0.remove(0);
    match action(name, &mut words, mnemonic, operands) {
        Some(action) if words.0.is_empty() => Ok(action),
        _ => fail!(Text, "the executor does not know `{mnemonic}`"),
    }
}

fn action(name: &str, words: &mut Words, mnemonic: &str, operands: &[Operand]) -> Option<Action> {
    let is_list = |index: usize| matches!(operands.get(index), Some(Operand::List(_)));
    if matches!(name, "bra" | "call" | "ret") {
        words.has("uni");
    }
    Some(match name {
        "bra" => Action::Branch,
        "call" => Action::Call,
        "ret" => Action::Return,
        "exit" => Action::Exit,
        "trap" => Action::Trap,
        "fence" | "membar" => {
            words.one_of("sc acq_rel");
            words.one_of("cta gl gpu sys").map(|_| Action::Fence)?
        }
        "bar" if words.has("warp") => words.has("sync").then(|| Action::Warp(Collective::Sync, mnemonic.into()))?,
        "bar" | "barrier" => {
            words.has("aligned");
            (words.has("sync") && operands.len() == 1).then_some(Action::Barrier)?
        }
        "activemask" => words.ty().map(|_| Action::ActiveMask)?,
        "shfl" | "vote" | "match" | "redux" if words.has("sync") => {
            Action::Warp(collective(name, words)?, mnemonic.into())
        }
        "mov" if is_list(0) => Action::Unpack(words.ty()?.bits),
        "mov" if is_list(1) => Action::Pack(words.ty()?.bits),
        "ld" | "ldu" => Action::Load(access(name, words)?),
        "st" => Action::Store(access(name, words)?),
        "atom" | "red" => {
            let access = access(name, words)?;
            Action::Atomic(access, update(words, access.ty, access.space)?, name == "atom")
        }
        "cvta" => {
            let (to, window, _) = (words.has("to"), words.take(Space::named)?.window(), words.ty()?);
            Action::Compute(Pure::of(move |[a, ..]| if to { a.wrapping_sub(window) } else { a.wrapping_add(window) })?)
        }
        "tex" | "tld4" => Action::Lookup(Lookup::decode(name, words)?),
        "suld" | "sust" | "sured" => Action::Transfer(Transfer::decode(name, words)?),
        "txq" | "suq" => {
            let queries = ["width", "height", "depth", "array_size", "num_mipmap_levels", "num_samples"];
            words.has("level");
            words.ty()?;
            let query = words.take(|word| queries.iter().position(|&query| query == word))?;
            Action::Query { query, is_texture: name == "txq" }
        }
        _ => Action::Compute(compute(name, words)?),
    })
}

fn compute(name: &str, words: &mut Words) -> Option<Pure> {
    let ty = words.ty()?;
    match name {
        "mov" => Pure::of(|[a, ..]| a),
        "selp" => Pure::of(|[a, b, c, _]| if c & 1 == 1 { a } else { b }),
        "cvt" => floats::convert(ty, words),
        "setp" => compare(ty, words),
        _ if ty.is_float() => floats::arithmetic(name, ty, words),
        _ => integers::arithmetic(name, ty, words),
    }
}

fn compare(ty: Type, words: &mut Words) -> Option<Pure> {
    // Bits 0 to 3: whether the test holds for less, equal, greater and unordered.
    let tests = "never lt eq le gt ne ge num nan ltu equ leu gtu neu geu";
    let unsigned = |word| ["lo", "ls", "hi", "hs"].iter().position(|&test| test == word).map(|at| [1, 3, 4, 6][at]);
    let holds = words.take(|word| tests.split(' ').position(|test| test == word).or(unsigned(word)))?;
    let (flush, combine) = (words.has("ftz"), words.one_of("and or xor").map(str::to_owned));
    (ty.class != Class::HalfPair).then_some(())?;
    Pure::of(move |[a, b, c, _]| {
        let order = match ty.class {
            Class::Float => floats::read(a, ty.bits, flush).partial_cmp(&floats::read(b, ty.bits, flush)),
            _ => Some(ty.integer(a).cmp(&ty.integer(b))),
        };
        let result = (holds >> order.map_or(3, |order| order as i32 + 1) & 1) as u64;
        match combine.as_deref() {
            None => result,
            Some("and") => result & c,
            Some("or") => result | c,
            Some(_) => result ^ c,
        }
    })
}

fn access(name: &str, words: &mut Words) -> Option<Access> {
    let is_strong = words.one_of("volatile relaxed acquire release acq_rel").is_some();
    words.one_of("cta gpu sys");
    words.one_of("ca cg cs lu cv wb wt");
    let is_read_only = words.has("nc") || name == "ldu";
    Some(Access { space: words.take(Space::named), lanes: words.lanes(), ty: words.ty()?, is_read_only, is_strong })
}

/// What an atomic, or a reduction over a warp or on a surface, does.
pub fn update(words: &mut Words, ty: Type, space: Option<Space>) -> Option<Pure> {
    let mask = ty.mask();
    match words.one_of("exch cas inc dec add min max and or xor")? {
        "exch" => Pure::of(|[_, b, ..]| b),
        "cas" => Pure::of(move |[old, b, c, _]| if old == b & mask { c } else { old }),
        "inc" => Pure::of(move |[old, b, ..]| if old >= b & mask { 0 } else { old + 1 }),
        "dec" => Pure::of(move |[old, b, ..]| if old == 0 || old > b & mask { b } else { old - 1 }),
        name if ty.is_float() => {
            let flushes = !words.has("noftz") && ty.bits == 32 && space != Some(Space::Shared);
            floats::arithmetic(name, ty, &mut Words(if flushes { vec!["ftz"] } else { Vec::new() }))
        }
        name => integers::arithmetic(name, ty, &mut Words(Vec::new())),
    }
}

fn collective(name: &str, words: &mut Words) -> Option<Collective> {
    let ty = words.ty()?;
    if name == "redux" {
        return update(words, ty, None).map(Collective::Reduce);
    }
    Some(match (name, words.one_of("up down bfly idx all any uni ballot")?) {
        ("shfl", "up") => Collective::Shuffle(|lane, operand, _| lane - operand, true),
        ("shfl", "down") => Collective::Shuffle(|lane, operand, _| lane + operand, false),
        ("shfl", "bfly") => Collective::Shuffle(|lane, operand, _| lane ^ operand, false),
        ("shfl", "idx") => Collective::Shuffle(|lane, operand, segment| lane & segment | operand & !segment, false),
        ("vote", "all") => Collective::Vote(|ballot, members| (ballot == members).into()),
        ("vote", "any") => Collective::Vote(|ballot, _| (ballot != 0).into()),
        ("vote", "uni") => Collective::Vote(|ballot, members| (ballot == 0 || ballot == members).into()),
        ("vote", "ballot") => Collective::Vote(|ballot, _| ballot),
        ("match", mode @ ("all" | "any")) => Collective::Match { all: mode == "all", mask: ty.mask() },
        _ => return None,
    })
}
