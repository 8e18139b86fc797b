//! Choosing one node for each class, counting a shared value once.
//!
//! Two starting points are improved by a local search with exact reference counts: the input itself, and the choice
//! that an estimate of cost over use count makes. Each patch in which they still differ is then taken from the input,
//! unless the other is cheaper there.

use egg::Id;
use shirr_ir::Value;
use smallvec::SmallVec;

use super::graph::{Alternative, Graph};
use super::patches::better_patches;
use super::survey::Survey;

/// How many times the local search sweeps over the classes.
const SWEEPS: usize = 2;
/// How many reference counts the search may touch for each node of the graph.
const STEPS_PER_NODE: usize = 64;
/// How many users a class may have, for the search to try to do without it.
const MAX_USERS: u32 = 8;
/// What a loop multiplies the price of its instructions by, for up to [`MAX_LOOP_DEPTH`] loops.
const LOOP_WEIGHT: i64 = 2;
const MAX_LOOP_DEPTH: u32 = 3;

/// The chosen way to get each class's value.
#[derive(Clone)]
pub(super) struct Selection<'g, 'a> {
    pub graph: &'g Graph<'a>,
    weights: &'g [i64],
    /// 0 for the class's first node, or one more than the index of an alternative.
    picks: Vec<u8>,
    references: Vec<u32>,
    total: i64,
    steps_left: usize,
    stack: Vec<Id>,
}

/// The weight of each class's price: more in a loop, unless the class is the same on every trip.
pub(super) fn weights(graph: &Graph, survey: &Survey) -> Vec<i64> {
    let weight = |id: Id| {
        let around = |position: Value| Some(survey.loops[position.index()]).filter(|&region| region != Value::NONE);
        let loops = std::iter::successors(around(Value::local(graph[id].home as usize)), |&region| around(region));
        let stays = |region: &Value| region.index() <= graph[id].ready as usize;
        LOOP_WEIGHT.pow(loops.take(16).filter(stays).take(MAX_LOOP_DEPTH as usize).count() as u32)
    };
    let is_in_loop = |id: Id| graph.context.is_for_speed && survey.loops[graph[id].home as usize] != Value::NONE;
    (0..graph.len()).map(Id::from).map(|id| if is_in_loop(id) { weight(id) } else { 1 }).collect()
}

impl<'g, 'a> Selection<'g, 'a> {
    /// The cheapest selection found for these roots.
    pub fn best(graph: &'g Graph<'a>, weights: &'g [i64], roots: &[Id]) -> Self {
        let open: Vec<Id> = (0..graph.len()).map(Id::from).filter(|&id| !graph.alternatives(id).is_empty()).collect();
        let mut input = Self::new(graph, weights, vec![0; graph.len()], roots);
        if open.is_empty() {
            return input;
        }
        let (cautious, hopeful) = input.estimates(roots);
        for &id in open.iter().filter(|&&id| input.references[usize::from(id)] == 0) {
            input.picks[usize::from(id)] = cautious[usize::from(id)];
        }
        let mut estimated = Self::new(graph, weights, hopeful, roots);
        input.improve(&open);
        estimated.improve(&open);
        let mut is_changed = false;
        for id in better_patches(&input, &estimated) {
            (input.picks[usize::from(id)], is_changed) = (estimated.picks[usize::from(id)], true);
        }
        if is_changed { Self::new(graph, weights, input.picks, roots) } else { input }
    }

    fn new(graph: &'g Graph<'a>, weights: &'g [i64], picks: Vec<u8>, roots: &[Id]) -> Self {
        let (references, steps_left) = (vec![0; graph.len()], STEPS_PER_NODE * graph.len());
        let mut selection = Self { graph, weights, picks, references, total: 0, steps_left, stack: roots.to_vec() };
        selection.count(1);
        selection
    }

    /// Whether the output needs a class.
    pub fn is_live(&self, id: Id) -> bool {
        self.references[usize::from(id)] > 0
    }

    /// The alternative chosen for a class, unless its first node is.
    pub fn alternative(&self, id: Id) -> Option<&'g Alternative> {
        self.graph.alternatives(id).get(usize::from(self.picks[usize::from(id)]).checked_sub(1)?)
    }

    /// The operands of what is chosen for a class.
    pub fn operands(&self, id: Id) -> &'g [Id] {
        self.chosen(id).1
    }

    /// The weighted price and the operands of what is chosen for a class.
    #[inline]
    pub fn chosen(&self, id: Id) -> (i64, &'g [Id]) {
        self.option(id, self.picks[usize::from(id)])
    }

    /// Whether two selections chose the same for a class.
    pub fn agrees(&self, other: &Self, id: Id) -> bool {
        self.picks[usize::from(id)] == other.picks[usize::from(id)]
    }

    /// The weighted price and the operands of one way to get a class's value.
    #[inline]
    fn option(&self, id: Id, pick: u8) -> (i64, &'g [Id]) {
        let node = match pick.checked_sub(1).map(|index| &self.graph.alternatives(id)[usize::from(index)]) {
            Some(Alternative { id, is_alias: true, .. }) => return (0, std::slice::from_ref(id)),
            Some(alternative) => alternative.id,
            None => id,
        };
        (i64::from(self.graph[node].price) * self.weights[usize::from(id)], &self.graph.node(node).args)
    }

    /// Adds `change`, 1 or -1, to the count of each class on the stack, and of whatever lives or dies with it.
    fn count(&mut self, change: i32) {
        while let Some(id) = self.stack.pop() {
            self.steps_left = self.steps_left.saturating_sub(1);
            let references = &mut self.references[usize::from(id)];
            let was_live = *references > 0;
            *references = references.wrapping_add_signed(change);
            if was_live != (*references > 0) {
                let (price, operands) = self.chosen(id);
                self.total += price * i64::from(change);
                self.stack.extend(operands);
            }
        }
    }

    /// Changes what is chosen for a class.
    fn switch(&mut self, id: Id, pick: u8) {
        let old = std::mem::replace(&mut self.picks[usize::from(id)], pick);
        if old == pick || !self.is_live(id) {
            return;
        }
        for (pick, change) in [(pick, 1), (old, -1)] {
            let (price, operands) = self.option(id, pick);
            self.total += price * i64::from(change);
            self.stack.extend(operands);
            self.count(change);
        }
    }

    /// What going back to a class's first node would cost.
    pub fn saving(&mut self, id: Id) -> i64 {
        let (pick, total) = (self.picks[usize::from(id)], self.total);
        self.switch(id, 0);
        let saving = self.total - total;
        self.switch(id, pick);
        saving / self.weights[usize::from(id)]
    }

    fn improve(&mut self, open: &[Id]) {
        for _ in 0..SWEEPS {
            let before = self.total;
            for &id in open {
                if self.is_live(id) && self.steps_left > 0 {
                    self.choose(id, |_| 0);
                }
            }
            self.retire_shared(open);
            if self.total == before {
                break;
            }
        }
    }

    /// Tries to do without each shared class. That pays only once all its users have chosen otherwise, so no single
    /// change finds it.
    fn retire_shared(&mut self, open: &[Id]) {
        for group in self.shared_operands(open).chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
            let (shared, before) = (group[0].0, self.total);
            let picks: SmallVec<[_; 8]> =
                group.iter().map(|&(_, user)| (user, self.picks[usize::from(user)])).collect();
            for &(user, _) in &picks {
                if self.is_live(user) && self.is_live(shared) && self.steps_left > 0 {
                    self.choose(user, |this| this.references[usize::from(shared)]);
                }
            }
            if self.total >= before {
                picks.into_iter().rev().for_each(|(user, pick)| self.switch(user, pick));
            }
        }
    }

    /// Each shared class, in order, with each user that has a choice. A user may reach it through classes that have none.
    fn shared_operands(&mut self, open: &[Id]) -> Vec<(Id, Id)> {
        let mut pairs = Vec::new();
        for &user in open.iter().filter(|&&id| self.references[usize::from(id)] > 0) {
            self.stack.extend(self.operands(user));
            while let Some(id) = self.stack.pop() {
                match self.references[usize::from(id)] {
                    1 if self.graph.alternatives(id).is_empty() => self.stack.extend(self.operands(id)),
                    2..=MAX_USERS if !self.operands(id).is_empty() => pairs.push((id, user)),
                    _ => {}
                }
            }
        }
        pairs.sort_unstable();
        pairs
    }

    /// Tries every way to get a class's value, and takes the cheapest of those that leave the least `to_avoid`. Of equally cheap ones the first wins, which keeps the input's form.
    fn choose(&mut self, id: Id, to_avoid: impl Fn(&Self) -> u32) {
        let current = self.picks[usize::from(id)];
        let mut best = (to_avoid(self), self.total, current);
        for pick in (0..=self.graph.alternatives(id).len() as u8).filter(|&pick| pick != current) {
            self.switch(id, pick);
            best = best.min((to_avoid(self), self.total, pick));
        }
        self.switch(id, best.2);
    }

    /// For each class, the cheapest option if each operand's cost is spread over all who might use it. The first
    /// list takes what the input shares to be free, since it will most likely stay; the second only what no choice can avoid.
    fn estimates(&self, roots: &[Id]) -> (Vec<u8>, Vec<u8>) {
        let (graph, size) = (self.graph, self.graph.len());
        // A class's users are those in the input, and those that an alternative would add.
        let (mut users, mut last_user) = (self.references.clone(), vec![usize::MAX; size]);
        let mut is_certain = vec![false; size];
        roots.iter().for_each(|&root| is_certain[usize::from(root)] = true);
        for index in (0..size).rev() {
            if is_certain[index] && graph.alternatives(index.into()).is_empty() {
                self.operands(index.into()).iter().for_each(|&operand| is_certain[usize::from(operand)] = true);
            }
            if users[index] > 0 {
                for pick in 0..=graph.alternatives(index.into()).len() as u8 {
                    for operand in self.option(index.into(), pick).1.iter().map(|&id| usize::from(id)) {
                        let is_new = std::mem::replace(&mut last_user[operand], index) != index;
                        users[operand] += u32::from(is_new && (pick > 0 || self.references[index] == 0));
                    }
                }
            }
        }
        let stays = |index: usize| self.references[index] > 1 || (self.references[index] == 1 && users[index] > 2);
        (self.cheapest_shares(&users, stays), self.cheapest_shares(&users, |index| is_certain[index]))
    }

    fn cheapest_shares(&self, users: &[u32], is_free: impl Fn(usize) -> bool) -> Vec<u8> {
        let (graph, size) = (self.graph, self.graph.len());
        let (mut shares, mut picks) = (vec![0.0f64; size], vec![0; size]);
        for index in (0..size).filter(|&index| users[index] > 0) {
            let cost = |pick: u8| {
                let (price, operands) = self.option(index.into(), pick);
                (price as f64 + operands.iter().map(|&id| shares[usize::from(id)]).sum::<f64>(), pick)
            };
            let options = (1..=graph.alternatives(index.into()).len() as u8).map(cost);
            let (cost, pick) = options.fold(cost(0), |best, other| if other.0 < best.0 { other } else { best });
            shares[index] = if is_free(index) { 0.0 } else { cost / f64::from(users[index]) };
            picks[index] = pick;
        }
        picks
    }
}
