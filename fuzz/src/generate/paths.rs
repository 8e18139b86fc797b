//! Programs that are almost nothing but regions and exits to anywhere, for what each target makes of control flow.
//!
//! In other programs few exits are taken and most regions leave no trace. Here each of 32 invocations stores a hash of
//! the whole path that it took.

use std::fmt::Write;

use shirr::ir::interpret::{Inputs, Slot};
use shirr::ir::parse;

use super::choices::Choices;
use super::{BUDGET, Profile, Program};

const INVOCATIONS: usize = 32;
const MAX_DEPTH: usize = 5;

/// What each step adds to the hash.
#[derive(Clone, Copy, PartialEq)]
enum Salt {
    Constant,
    /// Which invocations run the step together.
    Vote,
    /// The same, in a hash that starts out uniform and only now and then takes in the invocation's index.
    MostlyUniformVote,
}

/// How common each construct is in one program.
#[derive(Clone, Copy)]
struct Habits {
    /// The most regions, and the most statements in an arm.
    regions: u32,
    statements: u32,
    /// How many of eight regions are switches.
    switches: u32,
    /// One exit in so many is a `return`.
    exits_per_return: u32,
}

const SPRAWLING: Habits = Habits { regions: 26, statements: 2, switches: 1, exits_per_return: 24 };
/// Arms that are empty or return make the edges that translators of basic blocks get wrong.
const ABRUPT: Habits = Habits { regions: 7, statements: 1, switches: 4, exits_per_return: 6 };

/// An open region, with the counter that bounds it if it is a loop.
struct Region {
    id: u32,
    counter: Option<u32>,
}

/// Writes text IR that threads a hash of the path taken through every region.
struct Generator<'a> {
    choices: Choices<'a>,
    text: String,
    open: Vec<Region>,
    next: u32,
    fuel: u32,
    salt: Salt,
    habits: Habits,
}

impl Generator<'_> {
    fn define(&mut self, what: String) -> u32 {
        self.next += 1;
        _ = writeln!(self.text, "%{} = {what}", self.next);
        self.next
    }

    fn line(&mut self, line: impl AsRef<str>) {
        _ = writeln!(self.text, "{}", line.as_ref());
    }

    fn mix(&mut self, hash: u32) -> u32 {
        let mut salt = self.choices.below(1 << 16).to_string();
        if self.salt != Salt::Constant {
            let mask = self.define("ballot true".into());
            salt = format!("%{}", self.define(format!("extract.0 %{mask}")));
        }
        let mut sum = self.define(format!("iadd %{hash}, {salt}"));
        if self.salt == Salt::MostlyUniformVote && self.choices.one_in(5) {
            sum = self.define(format!("iadd %{sum}, %lane"));
        }
        self.define(format!("imul %{sum}, 0x9e3779b1"))
    }

    /// Two bits of the hash.
    fn dice(&mut self, hash: u32) -> u32 {
        let at = 8 + self.choices.below(22);
        self.define(format!("ubit_extract %{hash}, {at}, 2"))
    }

    /// Some statements, and then an exit: most often of the innermost region.
    fn arm(&mut self, mut hash: u32) {
        let Habits { statements, exits_per_return, .. } = self.habits;
        for _ in 0..self.choices.below(statements + 1) + u32::from(self.open.len() < 2) * statements {
            let nests = self.fuel > 0 && self.open.len() < MAX_DEPTH && self.choices.below(3) > 0;
            hash = if nests { self.region(hash) } else { self.mix(hash) };
        }
        let outwards = if self.choices.one_in(2) { 0 } else { self.choices.below(self.open.len() as u32) };
        match self.open[self.open.len() - 1 - outwards as usize] {
            _ if self.choices.one_in(exits_per_return) => self.line(format!("store @out[0, %lane], %{hash}; return")),
            Region { id, counter: Some(counter) } if self.choices.below(4) > 0 => {
                let next = self.define(format!("iadd %{counter}, 1"));
                self.line(format!("continue %{id}, %{next}, %{hash}"));
            }
            Region { id, .. } => self.line(format!("exit %{id}, %{hash}")),
        }
    }

    fn region(&mut self, hash: u32) -> u32 {
        self.fuel -= 1;
        let dice = self.dice(hash);
        match self.choices.below(8) {
            0 | 1 => self.arms("block".into(), &[""], hash),
            2 => self.repeat(hash),
            kind if self.salt == Salt::Constant && kind < 3 + self.habits.switches => self.switch(dice, hash),
            _ => {
                let mut condition = self.define(format!("ult %{dice}, 2"));
                if self.choices.one_in(4) {
                    condition = self.define(format!("not %{condition}"));
                }
                let hint = if self.choices.one_in(12) { ".dont_flatten" } else { "" };
                self.arms(format!("if{hint} %{condition}"), &["", "else"], hash);
            }
        }
        self.line("end");
        self.next += 1;
        self.line(format!("%{}: u32 = result", self.next));
        self.next
    }

    /// Now and then it has many labels that are never taken, since a target may treat a large switch differently.
    fn switch(&mut self, dice: u32, hash: u32) {
        let untaken: String = (4..self.choices.pick(&[0, 0, 40])).map(|label| format!(", {label}")).collect();
        let odd = format!("case 1, 3{untaken}");
        let mut markers = ["case 0", &odd, "default"];
        markers.rotate_left(self.choices.below(3) as usize);
        self.arms(format!("switch %{dice}"), &markers, hash);
    }

    fn arms(&mut self, opener: String, markers: &[&str], hash: u32) {
        let id = self.define(opener);
        self.open.push(Region { id, counter: None });
        for marker in markers {
            self.line(marker);
            self.arm(hash);
        }
        self.open.pop();
    }

    /// A loop of at most three trips that tests first, or one whose body is a region and that tests last.
    fn repeat(&mut self, hash: u32) {
        let id = self.define(format!("loop 0, %{hash}"));
        let [counter, hash] = [(); 2].map(|()| self.define("param".into()));
        let done = self.define(format!("ule 2, %{counter}"));
        let tests_first = self.choices.one_in(2);
        self.open.push(Region { id, counter: tests_first.then_some(counter) });
        if tests_first {
            self.line(format!("if %{done}; exit %{id}, %{hash}; end"));
            self.arm(hash);
        } else {
            self.fuel += 1;
            let (hash, next) = (self.region(hash), self.define(format!("iadd %{counter}, 1")));
            let (exit, again) = (format!("exit %{id}, %{hash}"), format!("continue %{id}, %{next}, %{hash}"));
            match self.choices.below(2) {
                0 => self.line(format!("if %{done}; {exit}; end; {again}")),
                _ => self.line(format!("if %{done}; {exit}; else; {again}; end; unreachable")),
            }
        }
        self.open.pop();
    }
}

pub(super) fn program(mut choices: Choices, profile: Profile) -> Program {
    // Without an extension, Vulkan does not promise which invocations are together.
    let salts = [Salt::Constant, Salt::Vote, Salt::MostlyUniformVote];
    let salt = choices.pick(if profile == Profile::Device { &salts[..1] } else { &salts });
    let habits = choices.pick(&[SPRAWLING, SPRAWLING, ABRUPT]);
    let fuel = 3 + choices.below(habits.regions - 2);
    let text = format!("buffer @out: [u32]\ncompute @main({INVOCATIONS}) {{\n%lane = load @LocalInvocationIndex\n");
    let mut generator = Generator { choices, text, open: Vec::new(), next: 0, fuel, salt, habits };
    let first = if salt == Salt::MostlyUniformVote { "load @WorkgroupId[0]" } else { "imul %lane, 0x85ebca6b" };
    let hash = generator.define(first.into());
    generator.arms("block".into(), &[""], hash);
    generator.line("end; %hash: u32 = result; store @out[0, %lane], %hash }");
    let memory = [(Slot::binding(0, 0), vec![0; 4 * INVOCATIONS])].into();
    Program {
        module: parse(&generator.text).expect("valid text"),
        inputs: Inputs { memory, budget: BUDGET, ..Inputs::default() },
    }
}
