//! A table whose changes last to the end of the arm that makes them.

use shirr_ir::{Op, Value};

use super::parts::PartId;

/// A value for each part.
pub struct Scoped {
    values: Vec<Value>,
    /// What each change overwrote.
    trail: Vec<(PartId, Value)>,
    /// The length of the trail when each open region began.
    marks: Vec<usize>,
}

impl Scoped {
    pub fn new(values: Vec<Value>) -> Self {
        Self { values, trail: Vec::new(), marks: Vec::new() }
    }

    #[inline]
    pub fn get(&self, part: PartId) -> Value {
        self.values[part as usize]
    }

    #[inline]
    pub fn set(&mut self, part: PartId, value: Value) {
        let old = std::mem::replace(&mut self.values[part as usize], value);
        if !self.marks.is_empty() {
            self.trail.push((part, old));
        }
    }

    /// Moves past an instruction. Only markers matter.
    #[inline]
    pub fn pass(&mut self, op: Op) {
        let mark = match op {
            Op::Block | Op::If | Op::Switch | Op::Loop => return self.marks.push(self.trail.len()),
            Op::Else | Op::Case | Op::Default => self.marks.last().copied(),
            Op::End => self.marks.pop(),
            _ => return,
        };
        for (part, old) in self.trail.drain(mark.unwrap_or(0)..).rev() {
            self.values[part as usize] = old;
        }
    }
}
