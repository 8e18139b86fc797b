//! What a rule is. The rules themselves are in `rules/`, and a target's in `shirr-lower`.

use shirr_ir::{Op, Term};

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

/// An equation, applied from left to right. Write one with [`rules!`](crate::rules).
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

/// Rules, indexed at build time by the op at the root of their pattern.
#[derive(Debug)]
pub struct RuleSet {
    /// Every rule, in order of priority.
    pub rules: &'static [Rule],
    by_root: [u128; Op::ALL.len()],
}

impl RuleSet {
    /// Indexes up to 128 rules.
    pub const fn new(rules: &'static [Rule]) -> Self {
        assert!(rules.len() <= 128, "split the rules by topic");
        let (mut by_root, mut index) = ([0; Op::ALL.len()], 0);
        while index < rules.len() {
            let Term::Apply(root, ..) = rules[index].from else { panic!("a pattern starts with an op") };
            by_root[root as usize] |= 1 << index;
            index += 1;
        }
        Self { rules, by_root }
    }

    /// The rules whose pattern starts with `op`.
    #[inline]
    pub fn rooted_at(&self, op: Op) -> impl Iterator<Item = &'static Rule> + use<> {
        let (rules, mut rest) = (self.rules, self.by_root[op as usize]);
        std::iter::from_fn(move || {
            let rule = rules.get(rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(rule)
        })
    }
}

/// A [`RuleSet`], one line to a rule. Both sides and the guards are [`term!`](shirr_ir::term)s.
///
/// `=>` replaces the left side at once. `<=>` keeps both sides and lets the cost model choose.
///
/// ```
/// static RULES: shirr_rewrite::RuleSet = shirr_rewrite::rules! {
///     udiv_pow2: (UDiv x k) => (UShr x (LowestBit k)), if (IEq (BitCount k) 1);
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
