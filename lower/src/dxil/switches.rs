//! Writes a `switch` as a `block` of tests, each of which guards one arm or several.
//!
//! A few labels are compared in turn. With many, a `switch` whose arms are empty gives the number of the arm, and the
//! tests halve the arms until one is left.

use shirr_ir::{Algebra, Copier, Op, Regions, Type, Value};

/// The most labels that are compared in turn.
const MAX_CHAIN: usize = 32;

/// The tests of one `switch`, while its arms are copied.
pub(super) struct Tests {
    /// The old `case` and `default` markers.
    arms: Vec<Value>,
    /// How many of them have started.
    started: usize,
    selector: Selector,
    /// The open `if`s, each with the number of the first arm that follows it.
    guards: Vec<(Value, usize)>,
}

#[derive(Clone, Copy)]
enum Selector {
    Label(Value),
    Arm(Value),
}

impl Tests {
    /// Opens the block that stands in for the switch.
    pub(super) fn open(copier: &mut Copier, regions: &Regions, switch: Value) -> Self {
        let old = copier.old;
        let arms: Vec<Value> = regions.arms_from(old, regions.next(switch)).collect();
        let (label, labels) = (copier.get(old.args(switch)[0]), arms.iter().map(|&arm| old.args(arm).len()));
        let selector = if labels.sum::<usize>() > MAX_CHAIN {
            Selector::Arm(number_of_arm(copier, label, &arms))
        } else {
            Selector::Label(label)
        };
        let block = copier.open(Op::Block, 0, &[]);
        copier.set(switch, block);
        Self { arms, started: 0, selector, guards: Vec::new() }
    }

    /// Closes the test that the next arm follows, and opens those that it is the first in.
    pub(super) fn start_arm(&mut self, copier: &mut Copier) {
        if let Some((guard, _)) = self.guards.pop() {
            copier.mark(Op::Else, guard, &[]);
            copier.exit(guard, &[]);
            copier.end(guard, &[]);
        }
        let first = self.started;
        self.started += 1;
        let mut end = self.guards.last().map_or(self.arms.len(), |&(_, end)| end);
        while end > first + 1 {
            let condition;
            (condition, end) = match self.selector {
                Selector::Label(label) => (takes_first(copier, label, &self.arms[first..]), first + 1),
                Selector::Arm(arm) => {
                    let middle = first.midpoint(end);
                    let bound = copier.u32(middle as u32);
                    (copier.op(Op::ULt, &[arm, bound]), middle)
                }
            };
            self.guards.push((copier.open(Op::If, 0, &[condition]), end));
        }
    }

    /// Whether the last arm has started, which needs no test.
    pub(super) fn are_done(&self) -> bool {
        self.started == self.arms.len()
    }
}

fn number_of_arm(copier: &mut Copier, label: Value, arms: &[Value]) -> Value {
    let (old, switch) = (copier.old, copier.open(Op::Switch, 0, &[label]));
    for (number, &arm) in (0..).zip(arms) {
        copier.mark(old[arm].op, switch, old.args(arm));
        let number = copier.u32(number);
        copier.exit(switch, &[number]);
    }
    copier.end(switch, &[Type::U32])[0]
}

/// Whether the first of these arms takes a label that no earlier arm took. The default takes what the others do not.
fn takes_first(copier: &mut Copier, label: Value, arms: &[Value]) -> Value {
    let old = copier.old;
    let (arms, compare, combine) =
        if old[arms[0]].op == Op::Case { (&arms[..1], Op::IEq, Op::Or) } else { (arms, Op::INe, Op::And) };
    let mut condition = None;
    for &case in arms.iter().flat_map(|&arm| old.args(arm)) {
        let test = copier.op(compare, &[label, case]);
        condition = Some(condition.map_or(test, |earlier| copier.op(combine, &[earlier, test])));
    }
    condition.unwrap_or_else(|| copier.bits(Type::BOOL, u64::from(combine == Op::And)))
}
