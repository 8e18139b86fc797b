//! Choosing one node for each class, counting a shared value once.
//!
//! Two starting points are improved by a local search with exact reference counts: the input itself, and the choice
//! that an estimate of cost over use count makes. Each patch in which they still differ is then taken from the input,
//! unless the other is cheaper there.

use egg::Id;
use smallvec::SmallVec;

use super::choices::Choices;
use super::patches::better_patches;

/// How many times the local search sweeps over the classes.
const SWEEPS: usize = 2;
/// How many reference counts the search may touch for each node of the graph.
const STEPS_PER_NODE: isize = 64;
/// How many users a class may have, for the search to try to do without it.
const MAX_USERS: u32 = 8;

/// The chosen way to get each class's value.
#[derive(Clone)]
pub(super) struct Selection<'c> {
    pub choices: &'c Choices,
    picks: Vec<u8>,
    /// How many chosen ways use each class; always 1 for a certain one.
    references: Vec<u32>,
    total: i64,
    steps_left: isize,
    /// Classes that have just come to life or died.
    stack: Vec<Id>,
}

impl<'c> Selection<'c> {
    /// The cheapest selection found.
    pub fn best(choices: &'c Choices) -> Self {
        if choices.open.is_empty() {
            return Self::new(choices, vec![0; choices.len()]);
        }
        let mut input = Self::new(choices, choices.near_input());
        let mut estimated = Self::new(choices, choices.cheapest_shares(|_| false));
        input.improve(choices.open.clone());
        estimated.improve(estimated.unsettled(&input.picks, &input.references));
        let better = better_patches(&input, &estimated);
        better.iter().for_each(|&id| input.picks[usize::from(id)] = estimated.pick(id));
        if better.is_empty() { input } else { Self::new(choices, input.picks) }
    }

    fn new(choices: &'c Choices, picks: Vec<u8>) -> Self {
        let mut references: Vec<u32> = choices.is_certain.iter().map(|&is_certain| is_certain.into()).collect();
        for id in choices.undecided().rev() {
            if references[usize::from(id)] > 0 {
                choices
                    .way(id, picks[usize::from(id)])
                    .1
                    .iter()
                    .for_each(|&operand| references[usize::from(operand)] += 1);
            }
        }
        let steps_left = STEPS_PER_NODE * choices.len() as isize;
        Self { choices, picks, references, total: 0, steps_left, stack: Vec::new() }
    }

    /// Whether the output needs a class. A leaf counts if any way uses it.
    #[inline]
    pub fn is_live(&self, id: Id) -> bool {
        self.references[usize::from(id)] > 0
    }

    /// What is chosen for a class.
    #[inline]
    pub fn pick(&self, id: Id) -> u8 {
        self.picks[usize::from(id)]
    }

    /// The weighted price and the uncertain operands of what is chosen for a class.
    #[inline]
    pub fn chosen(&self, id: Id) -> (i64, &'c [Id]) {
        self.choices.way(id, self.pick(id))
    }

    /// Takes a way into the counts or out of them, with whatever lives or dies by that.
    #[inline]
    fn count<const ADDS: bool>(&mut self, (mut price, mut operands): (i64, &'c [Id])) {
        loop {
            self.total += if ADDS { price } else { -price };
            self.steps_left -= operands.len() as isize;
            for &operand in operands {
                let references = &mut self.references[usize::from(operand)];
                *references = if ADDS { *references + 1 } else { *references - 1 };
                if *references == u32::from(ADDS) {
                    self.stack.push(operand);
                }
            }
            let Some(next) = self.stack.pop() else { return };
            (price, operands) = self.chosen(next);
        }
    }

    /// Changes what is chosen for a class.
    fn switch(&mut self, id: Id, pick: u8) {
        let old = std::mem::replace(&mut self.picks[usize::from(id)], pick);
        if old != pick && self.is_live(id) {
            self.count::<true>(self.choices.way(id, pick));
            self.count::<false>(self.choices.way(id, old));
        }
    }

    /// The weighted price of going back to a class's first node.
    pub fn saving(&mut self, id: Id) -> i64 {
        let (pick, total) = (self.pick(id), self.total);
        self.switch(id, 0);
        let saving = self.total - total;
        self.switch(id, pick);
        saving
    }

    /// Searches among the `open` classes, and then again around what that changed.
    fn improve(&mut self, mut open: Vec<Id>) {
        for sweep in 1..=SWEEPS {
            let before = (sweep < SWEEPS).then(|| (self.total, self.picks.clone(), self.references.clone()));
            open.iter().for_each(|&id| self.choose(id, |_| 0));
            self.retire_shared(&open);
            let Some((_, picks, references)) = before.filter(|before| before.0 != self.total) else { break };
            open = self.unsettled(&picks, &references);
        }
    }

    /// The open classes for which a search might end otherwise than it did with these picks and references.
    fn unsettled(&self, picks: &[u8], references: &[u32]) -> Vec<Id> {
        // Whether it costs something else now to gain or lose one use of a class.
        let mut differs = vec![false; picks.len()];
        let mut unsettled = Vec::new();
        for (id, index) in self.choices.undecided().map(|id| (id, usize::from(id))) {
            let (now, then) = (self.references[index], references[index]);
            let is_new = self.picks[index] != picks[index]
                || self.choices.all_operands(id).iter().any(|&operand| differs[usize::from(operand)]);
            differs[index] = now.min(2) != then.min(2) || (is_new && now <= 1);
            if now > 0 && self.choices.count(id) > 1 && (is_new || then == 0) {
                unsettled.push(id);
            }
        }
        unsettled
    }

    /// Tries every way to get a live class's value, and takes the cheapest of those that leave the least `to_avoid`. Of
    /// equally cheap ones the first wins, which keeps the input's form.
    fn choose(&mut self, id: Id, to_avoid: impl Fn(&Self) -> u32) {
        if !self.is_live(id) || self.steps_left <= 0 {
            return;
        }
        let current = self.pick(id);
        let mut best = (to_avoid(self), self.total, current);
        for pick in (0..self.choices.count(id)).filter(|&pick| pick != current) {
            self.switch(id, pick);
            best = best.min((to_avoid(self), self.total, pick));
        }
        self.switch(id, best.2);
    }

    /// Tries to do without each shared class. That pays only once all its users have chosen otherwise, so no single
    /// change finds it.
    fn retire_shared(&mut self, users: &[Id]) {
        for group in self.shared_operands(users).chunk_by(|a, b| a.0 == b.0) {
            let (shared, before) = (group[0].0, self.total);
            if group.len() != self.references[usize::from(shared)] as usize {
                continue;
            }
            let picks: SmallVec<_, 8> = group.iter().map(|&(_, user)| (user, self.pick(user))).collect();
            for &(user, _) in &picks {
                let left = self.references[usize::from(shared)];
                self.choose(user, |this| this.references[usize::from(shared)]);
                // Either it is gone, or this user cannot do without it.
                if !(1..left).contains(&self.references[usize::from(shared)]) {
                    break;
                }
            }
            if self.total >= before {
                picks.into_iter().rev().for_each(|(user, pick)| self.switch(user, pick));
            }
        }
    }

    /// Each shared class, in order, with each of `users` that it has. A user may reach it through classes that have none.
    fn shared_operands(&mut self, users: &[Id]) -> Vec<(Id, Id)> {
        let mut pairs = Vec::new();
        for &user in users.iter().filter(|&&id| self.references[usize::from(id)] > 0) {
            self.stack.extend(self.chosen(user).1);
            while let Some(id) = self.stack.pop() {
                match self.references[usize::from(id)] {
                    1 if self.choices.count(id) == 1 => self.stack.extend(self.chosen(id).1),
                    2..=MAX_USERS => pairs.push((id, user)),
                    _ => {}
                }
            }
        }
        pairs.sort_unstable();
        pairs
    }
}
