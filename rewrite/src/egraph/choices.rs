//! What extraction has to decide, in a form that is quick to search.

use egg::Id;
use shirr_ir::Value;

use super::graph::Graph;
use super::survey::Survey;

/// What a loop multiplies the price of its instructions by, for up to [`MAX_LOOP_DEPTH`] loops.
const LOOP_WEIGHT: u32 = 2;
const MAX_LOOP_DEPTH: usize = 3;
/// How many loops around a class are looked at.
const MAX_LOOPS: usize = 16;

/// One way to get a class's value.
#[derive(Clone, Copy)]
struct Way {
    price: u32,
    /// Where its operands start. They end where the next way's start.
    operands: u32,
}

/// The ways to get each class that the output might need. A *pick* is 0 for a class's first node, or one more than the
/// index of an alternative.
pub(super) struct Choices {
    /// Whether the output needs a class whatever is chosen, or it is a leaf. Such operands are left out of every way.
    pub is_certain: Vec<bool>,
    /// The classes that have more than one way, in order.
    pub open: Vec<Id>,
    /// The classes that have any, in order.
    undecided: Vec<Id>,
    /// How many classes use each in the input.
    in_input: Vec<u32>,
    /// How many use it there, or would with some alternative.
    users: Vec<u32>,
    /// Where each class's ways start.
    starts: Vec<u32>,
    ways: Vec<Way>,
    operands: Vec<Id>,
}

/// The weight of a class's price: more in a loop, unless the class is the same on every trip.
pub(super) fn weight(graph: &Graph, survey: &Survey, id: Id) -> u32 {
    let around = |position: Value| Some(survey.loops[position.index()]).filter(|&region| region != Value::NONE);
    let Some(innermost) = around(Value::local(graph[id].home as usize)).filter(|_| graph.context.is_for_speed) else {
        return 1;
    };
    let loops = std::iter::successors(Some(innermost), |&region| around(region)).take(MAX_LOOPS);
    LOOP_WEIGHT
        .pow(loops.filter(|region| region.index() <= graph[id].ready as usize).take(MAX_LOOP_DEPTH).count() as u32)
}

impl Choices {
    pub fn new(graph: &Graph, survey: &Survey, roots: impl Iterator<Item = Id>) -> Self {
        let size = graph.len();
        let mut this = Self {
            is_certain: vec![false; size],
            open: Vec::new(),
            undecided: Vec::new(),
            in_input: vec![0; size],
            users: vec![0; size],
            starts: Vec::with_capacity(size + 1),
            ways: Vec::new(),
            operands: Vec::new(),
        };
        for root in roots.map(usize::from) {
            (this.is_certain[root], this.in_input[root], this.users[root]) = (true, 1, 1);
        }
        this.count_users(graph);
        for id in (0..size).map(Id::from) {
            this.starts.push(this.ways.len() as u32);
            let others = graph.alternatives(id).len();
            if this.users[usize::from(id)] > 0 && (others > 0 || !this.is_certain[usize::from(id)]) {
                this.undecided.push(id);
                if others > 0 {
                    this.open.push(id);
                }
                let weight = weight(graph, survey, id);
                for pick in 0..=others as u8 {
                    let (price, operands) = graph.way(id, pick);
                    this.ways.push(Way { price: price * weight, operands: this.operands.len() as u32 });
                    let uncertain = operands.iter().filter(|&&operand| !this.is_certain[usize::from(operand)]);
                    uncertain.for_each(|&operand| this.operands.push(operand));
                }
            }
        }
        this.starts.push(this.ways.len() as u32);
        this.ways.push(Way { price: 0, operands: this.operands.len() as u32 });
        this
    }

    /// Works down from the roots. Every operand is older than its user.
    fn count_users(&mut self, graph: &Graph) {
        let mut last_user = vec![u32::MAX; graph.len()];
        for index in (0..graph.len()).rev() {
            if self.users[index] == 0 {
                continue;
            }
            let (others, is_in_input) = (graph.alternatives(index.into()).len(), self.in_input[index] > 0);
            self.is_certain[index] |= graph.node(index.into()).op().is_none();
            let is_fixed = self.is_certain[index] && others == 0;
            for pick in 0..=others as u8 {
                for operand in graph.way(index.into(), pick).1.iter().map(|&id| usize::from(id)) {
                    let is_new = u32::from(std::mem::replace(&mut last_user[operand], index as u32) != index as u32);
                    self.users[operand] += is_new;
                    self.in_input[operand] += u32::from(pick == 0 && is_in_input);
                    self.is_certain[operand] |= is_fixed;
                }
            }
        }
    }

    /// How many classes there are.
    pub fn len(&self) -> usize {
        self.users.len()
    }

    /// The classes that have ways, in order.
    pub fn undecided(&self) -> impl DoubleEndedIterator<Item = Id> {
        self.undecided.iter().copied()
    }

    /// The operands of all of a class's ways that are not certain.
    pub fn all_operands(&self, id: Id) -> &[Id] {
        let [from, to] = [0, 1].map(|next| self.ways[self.starts[usize::from(id) + next] as usize].operands as usize);
        &self.operands[from..to]
    }

    /// How many ways a class has; 0 if there is nothing to decide about it.
    #[inline]
    pub fn count(&self, id: Id) -> u8 {
        (self.starts[usize::from(id) + 1] - self.starts[usize::from(id)]) as u8
    }

    /// The weighted price of a way, and those of its operands that are not certain.
    #[inline]
    pub fn way(&self, id: Id, pick: u8) -> (i64, &[Id]) {
        let at = self.starts[usize::from(id)] as usize + usize::from(pick);
        let (way, next) = (self.ways[at], self.ways[at + 1]);
        (way.price.into(), &self.operands[way.operands as usize..next.operands as usize])
    }

    /// Picks for a search that starts from the input. What that does not compute is chosen as if what it shares were free.
    pub fn near_input(&self) -> Vec<u8> {
        let stays = |index: usize| self.in_input[index] > 1 || (self.in_input[index] == 1 && self.users[index] > 2);
        let mut picks = self.cheapest_shares(stays);
        self.open
            .iter()
            .map(|&id| usize::from(id))
            .filter(|&index| self.in_input[index] > 0)
            .for_each(|index| picks[index] = 0);
        picks
    }

    /// For each class, the cheapest way if the cost of each operand that is not free is spread over all who might use it.
    pub fn cheapest_shares(&self, is_free: impl Fn(usize) -> bool) -> Vec<u8> {
        let (mut shares, mut picks) = (vec![0.0f32; self.len()], vec![0; self.len()]);
        for index in self.undecided().map(usize::from) {
            let cost = |pick: u8| {
                let (price, operands) = self.way(index.into(), pick);
                (price as f32 + operands.iter().map(|&id| shares[usize::from(id)]).sum::<f32>(), pick)
            };
            let others = (1..self.count(index.into())).map(cost);
            let (cost, pick) = others.fold(cost(0), |best, other| if other.0 < best.0 { other } else { best });
            shares[index] = if is_free(index) { 0.0 } else { cost / self.users[index] as f32 };
            picks[index] = pick;
        }
        picks
    }
}
