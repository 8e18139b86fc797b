//! Programs that are almost nothing but regions and exits to anywhere.

use std::fmt::Write;

use shirr::ir::interpret::Random;

const MAX_DEPTH: usize = 5;

/// An open region, with the counter that bounds it if it is a loop.
struct Region {
    id: u32,
    counter: Option<u32>,
}

/// Writes text IR that threads a hash of the path taken through every region.
struct Generator {
    random: Random,
    text: String,
    open: Vec<Region>,
    next: u32,
    fuel: u32,
    /// Whether the hash includes which invocations are together.
    votes: bool,
}

impl Generator {
    fn define(&mut self, what: String) -> u32 {
        self.next += 1;
        _ = writeln!(self.text, "%{} = {what}", self.next);
        self.next
    }

    fn line(&mut self, line: impl AsRef<str>) {
        _ = writeln!(self.text, "{}", line.as_ref());
    }

    fn mix(&mut self, hash: u32) -> u32 {
        let mut salt = self.random.below(1 << 20).to_string();
        if self.votes {
            let mask = self.define("ballot true".into());
            salt = format!("%{}", self.define(format!("extract.0 %{mask}")));
        }
        let sum = self.define(format!("iadd %{hash}, {salt}"));
        self.define(format!("imul %{sum}, 0x9e3779b1"))
    }

    /// Two bits of the hash.
    fn dice(&mut self, hash: u32) -> u32 {
        let at = 8 + self.random.below(22);
        self.define(format!("ubit_extract %{hash}, {at}, 2"))
    }

    /// Some statements, and then an exit: most often of the innermost region.
    fn arm(&mut self, mut hash: u32) {
        for _ in 0..self.random.below(3) + u64::from(self.open.len() < 2) * 2 {
            let nests = self.fuel > 0 && self.open.len() < MAX_DEPTH && self.random.below(3) > 0;
            hash = if nests { self.region(hash) } else { self.mix(hash) };
        }
        let outwards = if self.random.below(2) == 0 { 0 } else { self.random.below(self.open.len() as u64) };
        match self.open[self.open.len() - 1 - outwards as usize] {
            _ if self.random.below(24) == 0 => self.line(format!("store @out[0, %lane], %{hash}; return")),
            Region { id, counter: Some(counter) } if self.random.below(4) > 0 => {
                let next = self.define(format!("iadd %{counter}, 1"));
                self.line(format!("continue %{id}, %{next}, %{hash}"));
            }
            Region { id, .. } => self.line(format!("exit %{id}, %{hash}")),
        }
    }

    fn region(&mut self, hash: u32) -> u32 {
        self.fuel -= 1;
        let dice = self.dice(hash);
        match self.random.below(8) {
            0 | 1 => self.arms("block".into(), &[""], hash),
            2 if !self.votes => self.arms(format!("switch %{dice}"), &["case 0", "case 1, 3", "default"], hash),
            3 => self.repeat(hash),
            _ => {
                let mut condition = self.define(format!("ult %{dice}, 2"));
                if self.random.below(4) == 0 {
                    condition = self.define(format!("not %{condition}"));
                }
                let hint = if self.random.below(12) == 0 { ".dont_flatten" } else { "" };
                self.arms(format!("if{hint} %{condition}"), &["", "else"], hash);
            }
        }
        self.line("end");
        self.next += 1;
        self.line(format!("%{}: u32 = result", self.next));
        self.next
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
        let tests_first = self.random.below(2) == 0;
        self.open.push(Region { id, counter: tests_first.then_some(counter) });
        if tests_first {
            self.line(format!("if %{done}; exit %{id}, %{hash}; end"));
            self.arm(hash);
        } else {
            self.fuel += 1;
            let (hash, next) = (self.region(hash), self.define(format!("iadd %{counter}, 1")));
            let (exit, again) = (format!("exit %{id}, %{hash}"), format!("continue %{id}, %{next}, %{hash}"));
            match self.random.below(2) {
                0 => self.line(format!("if %{done}; {exit}; end; {again}")),
                _ => self.line(format!("if %{done}; {exit}; else; {again}; end; unreachable")),
            }
        }
        self.open.pop();
    }
}

/// Text IR in which 32 invocations each store a hash of their path to the buffer at binding 0. With an even seed, the
/// hash also tells which invocations ran each step together.
pub fn program(seed: u64) -> String {
    let text = "buffer @out: [u32]\ncompute @main(32) {\n%lane = load @LocalInvocationIndex\n".into();
    let mut generator = Generator {
        random: Random(seed),
        text,
        open: vec![],
        next: 0,
        fuel: 3 + seed as u32 % 24,
        votes: seed.is_multiple_of(2),
    };
    let hash = generator.define("imul %lane, 0x85ebca6b".into());
    generator.arms("block".into(), &[""], hash);
    generator.text + "end\n%hash: u32 = result\nstore @out[0, %lane], %hash\n}"
}
