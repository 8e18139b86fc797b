//! Computing once what two branches compute alike.
//!
//! A diamond's result is a function of its condition and of the two values that its arms give. So two calls of one
//! branching function on the same operands get the same number, which the e-graph alone cannot tell.

use shirr_ir::{Func, Module, Regions, Value};

use super::diamond::diamonds;
use crate::Memory;
use crate::numbering::Numbering;

/// Replaces each result that an earlier diamond gave already. Returns whether there were any.
pub fn merge_repeated_results(module: &mut Module, memory: &Memory, function: Func) -> bool {
    let body = &module.functions[function].body;
    let diamonds = diamonds(body);
    // Copies of one computation are equally long.
    let with_results = diamonds.iter().filter(|diamond| body.outputs(diamond.end).len() > 0);
    let mut lengths: Vec<_> = with_results.map(|it| it.exits().map(|exit| exit.index() - it.region.index())).collect();
    lengths.sort_unstable();
    if lengths.windows(2).all(|pair| pair[0] != pair[1]) {
        return false;
    }
    let selections = diamonds.iter().map(|diamond| (diamond.end, diamond.exits()));
    let (numbering, regions) = (Numbering::new(module, memory, body, selections), Regions::new(body));
    // For each number, the latest result that stays.
    let mut latest: Vec<Value> = body.values().collect();
    let mut replacements: Vec<Value> = latest.clone();
    let mut changed = false;
    for result in diamonds.iter().flat_map(|diamond| body.outputs(diamond.end)) {
        let earlier = &mut latest[numbering.of(result).index()];
        if regions.is_visible(*earlier, result) {
            (replacements[result.index()], changed) = (*earlier, true);
        } else {
            *earlier = result;
        }
    }
    let body = &mut module.functions[function].body;
    for value in body.values().take_while(|_| changed) {
        body.args_mut(value).iter_mut().for_each(|arg| *arg = *replacements.get(arg.index()).unwrap_or(arg));
    }
    changed
}
