//! Many short lists in two allocations.

use shirr_ir::{Body, Op, Value};

const END: u32 = u32::MAX;

/// A list for each instruction of a body.
pub struct Lists<T> {
    heads: Vec<u32>,
    links: Vec<(T, u32)>,
}

impl<T: Copy> Lists<T> {
    pub fn new(body: &Body) -> Self {
        Self { heads: vec![END; body.len()], links: Vec::new() }
    }

    pub fn push(&mut self, owner: Value, item: T) {
        let next = std::mem::replace(&mut self.heads[owner.index()], self.links.len() as u32);
        self.links.push((item, next));
    }

    /// The items of `owner`, newest first.
    pub fn of(&self, owner: Value) -> impl Iterator<Item = T> + Clone {
        let link = |at: u32| self.links.get(at as usize);
        std::iter::successors(link(self.heads[owner.index()]), move |(_, next)| link(*next)).map(|(item, _)| *item)
    }
}

/// The exits and continues that name each region.
pub fn edges(body: &Body) -> Lists<Value> {
    let mut edges = Lists::new(body);
    for value in body.values().filter(|&value| matches!(body[value].op, Op::Exit | Op::Continue)) {
        edges.push(body[value].region(), value);
    }
    edges
}
