//! The target-independent rules, by topic. `docs/rules.md` says how to write one and how each is checked.

mod bits;
mod compare;
mod float;
mod geometry;
mod integer;

use crate::RuleSet;

/// Every target-independent rule.
pub static ALL: &[&RuleSet] = &[&integer::RULES, &bits::RULES, &compare::RULES, &float::RULES, &geometry::RULES];
