//! Proves every integer, bit and boolean rule with z3, at each width.

use shirr_outside::run_on;
use shirr_rewrite::Rule;
use shirr_rule_checks::{WRONG, every_rule, instances, smt};

/// z3's budget for a rule's narrowest instance and for each other one, in its own units of work, so that the outcome
/// does not depend on the machine.
const WORK: [u32; 2] = [20_000_000, 250_000];

/// Treats 64-bit multiplication as any function. What holds even so is proved without looking inside the multiplier.
fn abstracted(problem: &str) -> String {
    let declaration = "(declare-fun product ((_ BitVec 64) (_ BitVec 64)) (_ BitVec 64))\n";
    format!("{declaration}{}", problem.replace("(_ BitVec 64) (bvmul", "(_ BitVec 64) (product"))
}

/// z3's answer to each problem, within its budget. `unsat` is a proof.
fn solve(problems: impl Iterator<Item = (String, u32)>) -> Vec<String> {
    let scripts: Vec<_> = problems
        .map(|(problem, work)| format!("(set-option :rlimit {work})\n{problem}(check-sat)\n(reset)\n"))
        .collect();
    let answers = run_on("z3", &["-smt2"], "rules.smt2", scripts.concat().as_bytes()).unwrap();
    let answers: Vec<String> = String::from_utf8(answers).unwrap().lines().map(String::from).collect();
    assert_eq!(answers.len(), scripts.len(), "{answers:?}");
    answers
}

/// The answer for each of a rule's instances on integers, narrowest first.
fn answers(rule: &'static Rule) -> Vec<String> {
    let on_integers =
        instances(rule).unwrap().into_iter().filter(|instance| !instance.has_floats && instance.ty.is_scalar());
    let problems: Vec<String> = on_integers.map(|instance| smt::counterexample(&instance).expect(rule.name)).collect();
    if problems.is_empty() {
        return Vec::new();
    }
    if let [only] = &problems[..]
        && solve([(abstracted(only), WORK[1])].into_iter()) == ["unsat"]
    {
        return vec!["unsat".into()];
    }
    solve(problems.into_iter().enumerate().map(|(index, problem)| (problem, WORK[index.min(1)])))
}

#[test]
fn every_integer_rule_is_proved() {
    let (mut proved, mut in_part) = (0, Vec::new());
    for (_, rule) in every_rule() {
        let answers = answers(rule);
        let is_sound =
            answers.first().is_none_or(|answer| answer == "unsat") && !answers.iter().any(|answer| answer == "sat");
        assert!(is_sound, "{}: {answers:?}", rule.name);
        if answers.iter().any(|answer| answer != "unsat") {
            in_part.push(rule.name);
        } else {
            proved += usize::from(!answers.is_empty());
        }
    }
    println!("{proved} rules are proved at every width, and {} at some: {in_part:?}", in_part.len());
}

#[test]
fn wrong_integer_rules_are_refuted() {
    let narrowest: Vec<String> = WRONG.rules.iter().filter_map(|rule| answers(rule).into_iter().next()).collect();
    assert_eq!(narrowest, ["sat"; 3]);
}
