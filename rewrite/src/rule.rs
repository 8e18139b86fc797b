//! What a rule is. The rules themselves are in `rules/`, and a target's in `shirr-lower`.

use shirr_ir::{Op, Term, set_bits};

bitflags::bitflags! {
    /// The ways in which a float rule may change a result. A rule that needs none is exact.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Freedoms: u8 {
        /// The two sides are equal over the reals, but round differently.
        const ROUNDING = 1;
        /// The sign of a zero may change.
        const ZERO_SIGN = 1 << 1;
        /// The sides differ for NaN or infinite operands, or terms cancel.
        const FINITE = 1 << 2;
    }
}

/// An equation, applied from left to right. Write one with [`rules!`](crate::rules!).
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// Its name, for `--explain` and `--skip`.
    pub name: &'static str,
    /// The pattern. Commuted forms match too, and `k`, `m`, `n` and `j` match only constants.
    pub from: Term,
    /// The replacement.
    pub to: Term,
    /// Boolean terms that the analyses must prove true in every lane.
    pub guards: &'static [Term],
    /// What it may change.
    pub needs: Freedoms,
    /// Whether the replacement is always better, so that the pattern is not kept as an alternative.
    pub simplifies: bool,
}

/// A summary of what a class holds, or of what a pattern's operands must hold: a bit for each op, and one for constants.
pub(crate) type Shapes = u64;

/// The shape of a constant.
pub(crate) const CONSTANT_SHAPE: Shapes = 1 << 63;

/// The shape of a node. Several ops share each bit.
pub(crate) const fn shape(op: Op) -> Shapes {
    1 << (op as u8 % 63)
}

/// The first slot of the variables that match only constants.
pub const FIRST_CONSTANT_SLOT: u8 = 8;

/// Rules, indexed at build time by the op at the root of their pattern and by the shapes of its operands.
#[derive(Debug)]
pub struct RuleSet {
    /// Every rule, in order of priority.
    pub rules: &'static [Rule],
    by_root: [u128; Op::ALL.len()],
    wants: [Shapes; 128],
}

impl RuleSet {
    /// Indexes up to 128 rules.
    pub const fn new(rules: &'static [Rule]) -> Self {
        assert!(rules.len() <= 128, "split the rules by topic");
        let (mut by_root, mut wants, mut index) = ([0; Op::ALL.len()], [0; 128], 0);
        while index < rules.len() {
            let Term::Apply(root, _, mut operands) = rules[index].from else { panic!("a pattern starts with an op") };
            by_root[root as usize] |= 1 << index;
            while let [operand, rest @ ..] = operands {
                wants[index] |= match *operand {
                    Term::Apply(op, ..) | Term::Typed(_, &Term::Apply(op, ..)) => shape(op),
                    Term::Variable(0..FIRST_CONSTANT_SLOT) | Term::Typed(..) => 0,
                    _ => CONSTANT_SHAPE,
                };
                operands = rest;
            }
            index += 1;
        }
        Self { rules, by_root, wants }
    }

    /// The rules whose pattern starts with `op`, each with the shapes that it needs among the operands.
    pub(crate) fn starting_with(&self, op: Op) -> impl Iterator<Item = (&'static Rule, Shapes)> {
        set_bits(self.by_root[op as usize]).map(|index| (&self.rules[index], self.wants[index]))
    }
}

/// A [`RuleSet`], one line to a rule. Both sides and the guards are [`term!`](shirr_ir::term)s.
///
/// `=>` replaces the left side at once. `<=>` keeps both sides and lets the cost model choose.
///
/// ```
/// static RULES: shirr_rewrite::RuleSet = shirr_rewrite::rules! {
///     udiv_pow2: (UDiv x k) => (UShr x (LowestBit k)), if (IEq (And k (ISub k 1)) 0), if (INe k 0);
///     fuse:      (FAdd (FMul x y) z) <=> (Fma x y z), needs ROUNDING;
/// };
/// assert_eq!(RULES.rules[1].name, "fuse");
/// ```
#[macro_export]
macro_rules! rules {
    ($($name:ident: $from:tt $(=> $better:tt)? $(<=> $other:tt)? $(, if $guard:tt)* $(, needs $($need:ident)+)?;)*) => {
        $crate::RuleSet::new(&[$($crate::Rule {
            name: stringify!($name),
            from: $crate::term!($from),
            to: $crate::term!($($better)? $($other)?),
            guards: &[$($crate::term!($guard)),*],
            needs: $crate::Freedoms::empty()$($(.union($crate::Freedoms::$need))+)?,
            simplifies: stringify!($($other)?).is_empty(),
        }),*])
    };
}
