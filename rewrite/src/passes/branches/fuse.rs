//! Joining two diamonds that test one condition, with only arithmetic between them.

use shirr_ir::{Copier, Func, Module, Value};
use smallvec::SmallVec;

use super::alike::{Comparer, Pair, operand_pairs};
use super::diamond::{Diamond, diamonds};
use crate::Memory;
use crate::passes::inspect::{after_outputs, substitute};

/// How many instructions may lie between the two. They move above the first.
const MAX_BETWEEN: usize = 32;
/// How deep the conditions are compared.
const MAX_COMPARED_DEPTH: usize = 4;
/// The most results that the two may have together.
const MAX_RESULTS: usize = 1024;

/// Returns whether the function changed.
pub fn fuse_siblings(module: &mut Module, memory: &Memory, function: Func) -> bool {
    let body = &module.functions[function].body;
    let mut diamonds = diamonds(body);
    diamonds.sort_unstable_by_key(|diamond| diamond.region);
    let comparer = Comparer { module, memory, body };
    let mut pairs: Vec<[Diamond; 2]> = Vec::new();
    let mut is_second = vec![false; diamonds.len()];
    for (index, &first) in diamonds.iter().enumerate() {
        let after = after_outputs(body, first.end);
        let is_free = |value: Value| !body.args(value).iter().any(|&arg| first.end < arg && arg < after);
        let next = (0..MAX_BETWEEN)
            .map(|count| after.offset(count))
            .find(|&value| comparer.is_ordered(value) || !is_free(value));
        let Some(Ok(at)) = next.map(|next| diamonds.binary_search_by_key(&next, |diamond| diamond.region)) else {
            continue;
        };
        let second = diamonds[at];
        let conditions = [first, second].map(|diamond| body.args(diamond.region)[0]);
        let fits = body.outputs(first.end).len() + body.outputs(second.end).len() <= MAX_RESULTS;
        if !is_second[index]
            && fits
            && body[first.region].imm == body[second.region].imm
            && are_equal(comparer, conditions, MAX_COMPARED_DEPTH)
        {
            is_second[at] = true;
            pairs.push([first, second]);
        }
    }
    if !pairs.is_empty() {
        module.rebuild(function, |out| copy_fused(out, &pairs));
    }
    !pairs.is_empty()
}

/// Whether two values are the same pure function of the same values.
fn are_equal(comparer: Comparer, pair @ [a, b]: Pair, depth: usize) -> bool {
    let are_alike = || comparer.have_one_shape(pair) && !pair.iter().any(|&value| comparer.is_ordered(value));
    a == b
        || (depth > 0
            && are_alike()
            && operand_pairs(comparer.body, pair).all(|args| are_equal(comparer, args, depth - 1)))
}

enum Step {
    /// Copy from the first instruction up to the second.
    Copy(Value, Value),
    /// Give the results of a diamond the values that one of its arms gives.
    Bind(Diamond, usize),
    /// Leave the fused `if` with what one arm of each gives.
    Exit([Diamond; 2], usize),
    End([Diamond; 2]),
}

fn copy_fused(out: &mut Copier, pairs: &[[Diamond; 2]]) {
    let old = out.old;
    let mut steps = vec![Step::Copy(Value::local(0), old.next_value())];
    while let Some(step) = steps.pop() {
        match step {
            Step::Copy(from, to) => {
                let next = pairs
                    .get(pairs.partition_point(|[first, _]| first.region < from))
                    .filter(|[first, _]| first.region < to);
                let stop = next.map_or(to, |[first, _]| first.region);
                (from.index()..stop.index()).for_each(|index| _ = out.copy(Value::local(index)));
                let Some(&pair @ [first, second]) = next else { continue };
                let inside =
                    |diamond: Diamond, arm: usize| Step::Copy(diamond.arms()[arm].offset(1), diamond.exits()[arm]);
                let arm =
                    |arm| [inside(first, arm), Step::Bind(first, arm), inside(second, arm), Step::Exit(pair, arm)];
                let opening = Step::Copy(after_outputs(old, first.end), second.region.offset(1));
                steps.extend([Step::Copy(after_outputs(old, second.end), to), Step::End(pair)]);
                steps.extend(arm(1).into_iter().rev().chain([Step::Copy(second.middle, second.middle.offset(1))]));
                steps.extend(arm(0).into_iter().rev().chain([opening]));
            }
            Step::Bind(diamond, arm) => {
                for (result, given) in old.outputs(diamond.end).zip(out.args(diamond.exits()[arm])) {
                    let given = substitute(out, old[result].flags, given);
                    out.set(result, given);
                }
            }
            Step::Exit(pair, arm) => {
                let given: SmallVec<Value, 8> =
                    pair.iter().flat_map(|diamond| out.args(diamond.exits()[arm])).collect();
                out.copy_with(pair[1].exits()[arm], &given);
            }
            Step::End(pair) => {
                out.copy(pair[1].end);
                pair.iter().flat_map(|diamond| old.outputs(diamond.end)).for_each(|result| _ = out.copy(result));
            }
        }
    }
}
