//! What must be known of a function before it is read in order: uses, and what its loops do.

use shirr_ir::{Body, Module, Op, Regions, Value};

use crate::memory::{Footprint, Memory};

pub(super) struct Survey {
    pub regions: Regions,
    /// How often each value is used. Going into a longer vector does not count, as it is mostly taken out again.
    pub uses: Vec<u32>,
    /// Whether an instruction's only use is in a larger sum or product, which is then regrouped as a whole.
    pub is_inner: Vec<bool>,
    /// Not zero where a float's last bits show: in a hash such as `fract(sin(dot(p, k)) * 43758.5)`, or at the steep
    /// ends of `acos`. Regrouping there is allowed, but would change the picture to save an instruction.
    pub sensitivity: Vec<u8>,
    /// What each instruction may write; for a `loop`, what any instruction in it may.
    pub clobbers: Vec<Footprint>,
    /// For each position, the innermost loop around it, or [`Value::NONE`].
    pub loops: Vec<Value>,
    /// Each `continue`, sorted by its loop.
    continues: Vec<(Value, Value)>,
}

/// A loop parameter that grows by `step` on every trip, and is below `limit` whenever it does.
pub(super) struct Counter {
    pub first: Value,
    pub limit: Value,
    pub step: u64,
    pub is_signed: bool,
}

/// Counts down from each op that magnifies rounding errors through the few instructions that feed it.
fn sensitivity(body: &Body) -> Vec<u8> {
    let mut sensitivity = vec![0u8; body.len()];
    for value in body.values().rev() {
        let passed_on = match body[value].op {
            Op::Fract | Op::FMod | Op::Acos | Op::Asin => 4,
            _ => sensitivity[value.index()].saturating_sub(1),
        };
        for arg in body.args(value).iter().filter(|arg| passed_on > 0 && arg.is_local() && body[**arg].ty.is_float()) {
            sensitivity[arg.index()] = sensitivity[arg.index()].max(passed_on);
        }
    }
    sensitivity
}

impl Survey {
    pub fn new(module: &Module, memory: &Memory, body: &Body) -> Self {
        let (mut uses, size) = (body.use_counts(), body.len());
        let packs = body
            .values()
            .filter(|&value| matches!(body[value].op, Op::Construct | Op::Insert) && body[value].ty.is_float());
        for part in packs
            .flat_map(|pack| body.args(pack))
            .filter(|part| body.op_of(**part).is_some() && body[**part].ty.is_vector())
        {
            uses[part.index()] -= 1;
        }
        let (mut is_inner, mut clobbers, mut loops) = (vec![false; size], vec![0; size], Vec::with_capacity(size));
        let (mut continues, mut innermost) = (Vec::new(), Value::NONE);
        for (value, inst) in body.values().zip(body.insts()) {
            loops.push(innermost);
            let mut written = memory.clobbers(module, body, value);
            clobbers[value.index()] = written;
            match inst.op {
                Op::Loop => innermost = value,
                Op::End if inst.region() == innermost => {
                    (written, innermost) = (clobbers[innermost.index()], loops[innermost.index()])
                }
                Op::Continue => continues.push((inst.region(), value)),
                Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNeg => {
                    let is_sum = |op| matches!(op, Op::FAdd | Op::FSub);
                    for &arg in body.args(value).iter().filter(|arg| arg.is_local()) {
                        is_inner[arg.index()] = uses[arg.index()] == 1 && (is_sum(inst.op) || !is_sum(body[arg].op));
                    }
                }
                _ => {}
            }
            if innermost != Value::NONE {
                clobbers[innermost.index()] |= written;
            }
        }
        continues.sort_unstable();
        Self { regions: Regions::new(body), uses, is_inner, sensitivity: sensitivity(body), clobbers, loops, continues }
    }

    /// Recognizes `for (i = first; i < limit; i += step)`, where the test is the first branch of the loop.
    pub fn counter(&self, body: &Body, module: &Module, param: Value) -> Option<Counter> {
        let region =
            Some(self.loops[param.index()]).filter(|&region| region != Value::NONE && body[param].ty.is_int())?;
        let index = param.index() - region.index() - 1;
        let from = self.continues.partition_point(|&(other, _)| other < region);
        let mut continues = self.continues[from..].iter().take_while(|(other, _)| *other == region);
        let (&(_, restart), None) = (continues.next()?, continues.next()) else { return None };
        let step = match *body.matches(body.args(restart)[index], Op::IAdd)? {
            [counter, step] if counter == param => module.known(step).filter(|&step| step > 0)?,
            _ => return None,
        };
        let is_branch =
            |&value: &Value| matches!(body[value].op, Op::If | Op::Switch | Op::Loop | Op::Exit | Op::Continue);
        let test = (0..32).map(|ahead| param.offset(ahead)).take_while(|&value| value <= restart).find(is_branch)?;
        let condition = body.matches(test, Op::If)?[0];
        let otherwise = self.regions.next(test).offset(1);
        let leaves =
            body[otherwise].op == Op::Return || (body[otherwise].op == Op::Exit && body[otherwise].region() <= region);
        let op = body.op_of(condition).filter(|op| leaves && matches!(op, Op::ULt | Op::SLt))?;
        let &[counter, limit] = body.args(condition) else { return None };
        (counter == param).then(|| Counter { first: body.args(region)[index], limit, step, is_signed: op == Op::SLt })
    }
}
