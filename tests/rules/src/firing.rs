//! Showing that the e-graph applies a rule to its own left side. One that another rule always beats is dead weight.

use std::cell::Cell;

use shirr_ir::{Algebra, Builder, Function, Module, Number, Op, Term, Type, Value, Watcher};
use shirr_rewrite::{Candidate, Cost, CostModel, FIRST_CONSTANT_SLOT, FloatMode, RuleSet, Settings, UNIT};

use crate::Instance;
use crate::sampling::satisfying;
use crate::typing::walk;

/// How many values of the constants are tried.
const TRIES: usize = 60;

struct WithRules([&'static RuleSet; 1]);

impl CostModel for WithRules {
    fn price(&self, _: &Candidate) -> Cost {
        UNIT
    }

    fn rules(&self) -> &[&'static RuleSet] {
        &self.0
    }
}

/// The e-graph asks whether to skip a rule once it has matched and its guards are proved.
struct Listener {
    rule: &'static str,
    has_matched: Cell<bool>,
}

impl Watcher for Listener {
    fn skips(&self, name: &str) -> bool {
        self.has_matched.set(self.has_matched.get() || name == self.rule);
        false
    }

    fn watches_rules(&self) -> bool {
        true
    }
}

/// A function that returns the left side. A variable that a guard mentions is one of two constants that differ by `flip`, so that
/// the analyses know enough about it.
fn left_side(instance: &Instance, numbers: &[Number], flip: u64) -> Module {
    let mut guarded = Vec::new();
    instance.rule.guards.iter().for_each(|guard| walk(guard, &mut |term| guarded.push(*term)));
    let params: Vec<Type> = instance.variables.iter().flat_map(|&(_, ty)| [ty, Type::BOOL]).collect();
    let mut module = Module::default();
    let function = module.functions.push(Function::new(None, &params, instance.ty));
    let mut builder = Builder::with_params(&mut module, function);
    let values = instance.variables.iter().zip(numbers).enumerate().map(|(index, (&(slot, ty), number))| match slot {
        FIRST_CONSTANT_SLOT.. => builder.constant(number),
        _ if guarded.contains(&Term::Variable(slot)) => {
            let (one, other) = (builder.constant(number), builder.bits(ty, number.bits[0] ^ flip));
            builder.op(Op::Select, &[Value::local(2 * index + 1), one, other])
        }
        _ => Value::local(2 * index),
    });
    let slots = instance.slots(&values.collect::<Vec<_>>());
    let result = builder.term(&instance.rule.from, instance.ty, &slots);
    builder.statement(Op::Return, 0, &[result]);
    builder.finish(function);
    module
}

/// Whether the e-graph, given `set`, applies the rule to some instance of its pattern.
pub fn fires(set: &'static RuleSet, instance: &Instance) -> bool {
    let mut listener = Listener { rule: instance.rule.name, has_matched: Cell::new(false) };
    let settings = Settings { float: FloatMode::Fast, ..Settings::default() };
    satisfying(instance).zip([1, 64].repeat(TRIES / 2)).any(|(numbers, flip)| {
        let outcome = shirr_rewrite::select(
            &mut left_side(instance, &numbers, flip),
            &settings,
            &WithRules([set]),
            &mut listener,
        );
        outcome.is_ok() && listener.has_matched.get()
    })
}
