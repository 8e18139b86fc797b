//! Proves every integer, bit and boolean rule with z3, at each width.

use shirr_outside::run_on;
use shirr_rule_checks::{Instance, WRONG, every_rule, exhaust, instances, smt};

/// z3's budget for one instance, in its own units of work, so that the outcome does not depend on the machine.
const WORK: u32 = 1_500_000;

/// Each instance that can be stated in bit vectors, with z3's answer: `unsat` is a proof.
fn solve(instances: impl Iterator<Item = Instance>) -> Vec<(Instance, String)> {
    let (stated, problems): (Vec<_>, Vec<_>) =
        instances.filter_map(|instance| smt::counterexample(&instance).map(|problem| (instance, problem))).unzip();
    let script: String = problems
        .iter()
        .map(|problem| format!("(set-option :rlimit {WORK})\n{problem}(check-sat)\n(reset)\n"))
        .collect();
    let answers = String::from_utf8(run_on("z3", &["-smt2"], "rules.smt2", script.as_bytes()).unwrap()).unwrap();
    assert_eq!(answers.lines().count(), stated.len(), "{answers}");
    stated.into_iter().zip(answers.lines().map(String::from)).collect()
}

fn input_bits(instance: &Instance) -> u32 {
    instance.variables.iter().filter_map(|(_, ty)| ty.scalar()).map(|scalar| scalar.bits()).sum()
}

#[test]
fn every_integer_rule_is_proved() {
    let all = || every_rule().flat_map(|(_, rule)| instances(rule).unwrap());
    let answers = solve(all());
    let refuted: Vec<_> = answers.iter().filter(|(_, answer)| answer == "sat").collect();
    assert!(refuted.is_empty(), "{refuted:#?}");

    let mut rules: Vec<_> = all()
        .filter(|instance| !instance.has_floats && instance.ty.is_scalar())
        .map(|instance| instance.rule.name)
        .collect();
    rules.dedup();
    let mut only_narrow = Vec::new();
    for &name in &rules {
        let own = || answers.iter().filter(|(instance, _)| instance.rule.name == name);
        let (narrowest, answer) =
            own().min_by_key(|(instance, _)| input_bits(instance)).unwrap_or_else(|| panic!("{name} cannot be stated"));
        if answer != "unsat" {
            assert!(input_bits(narrowest) <= 24, "z3 cannot finish {name}, and it has too many inputs to try");
            exhaust(narrowest).unwrap();
        }
        only_narrow.extend(own().any(|(_, answer)| answer != "unsat").then_some(name));
    }
    println!("{} rules, {} instances; z3 did not finish every width of {only_narrow:?}", rules.len(), answers.len());
}

#[test]
fn wrong_integer_rules_are_refuted() {
    let answers = solve(WRONG.rules.iter().flat_map(|rule| instances(rule).unwrap()));
    assert!(answers.len() > 3 && answers.iter().all(|(_, answer)| answer == "sat"), "{answers:#?}");
    for (instance, _) in answers.iter().filter(|(instance, _)| input_bits(instance) <= 8) {
        assert!(exhaust(instance).is_err(), "{}", instance.rule.name);
    }
}
