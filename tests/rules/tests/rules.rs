//! The checks that need no solver.

use shirr_rewrite::Rule;
use shirr_rule_checks::{WRONG, every_rule, fires, instances, sample};

fn check(rule: &'static Rule) -> Result<(), String> {
    instances(rule)?.iter().try_for_each(sample)
}

#[test]
fn every_rule_holds_on_samples() {
    let faults: Vec<_> =
        every_rule().filter_map(|(_, rule)| Some(format!("{}: {}", rule.name, check(rule).err()?))).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_rule_fires_on_its_own_pattern() {
    let is_idle = |set, rule| !instances(rule).is_ok_and(|all| all.iter().any(|instance| fires(set, instance)));
    let idle: Vec<_> = every_rule().filter(|&(set, rule)| is_idle(set, rule)).map(|(_, rule)| rule.name).collect();
    assert!(idle.is_empty(), "{idle:?}");
}

#[test]
fn every_wrong_rule_is_caught() {
    for rule in WRONG.rules {
        assert!(check(rule).is_err_and(|fault| fault.contains("on the left")), "{} passed", rule.name);
    }
}
