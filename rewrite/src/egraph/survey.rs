//! What must be known of a function before it is read in order: uses, and what its loops do.

use shirr_ir::{Body, Effect, Inst, Module, Op, Regions, Value};

use crate::memory::{Footprint, Memory};
use crate::numbering::Numbering;

pub(super) struct Survey {
    pub regions: Regions,
    /// How often each value will be used once repeats are merged; 0 for a repeat. Going into a longer vector does not
    /// count, as it is mostly taken out again. Nor does going into a product with zero, which drivers drop.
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
            // How the fast approximations of `acos` and `asin` begin.
            Op::Sqrt
                if let Some(&[_, size]) = body.matches(body.args(value)[0], Op::FSub)
                    && body.op_of(size) == Some(Op::FAbs) =>
            {
                6
            }
            _ => sensitivity[value.index()].saturating_sub(1),
        };
        for arg in body.args(value).iter().filter(|arg| passed_on > 0 && arg.is_local() && body[**arg].ty.is_float()) {
            sensitivity[arg.index()] = sensitivity[arg.index()].max(passed_on);
        }
    }
    sensitivity
}

/// [`Survey::uses`] and [`Survey::is_inner`].
fn count_uses(module: &Module, body: &Body, numbering: &Numbering) -> (Vec<u32>, Vec<bool>) {
    let (mut uses, mut is_inner) = (vec![0u32; body.len()], vec![false; body.len()]);
    let mut is_needed = vec![false; body.len()];
    let is_sum = |op| matches!(op, Op::FAdd | Op::FSub);
    let is_zero = |arg: &Value| arg.as_const().is_some_and(|id| module.constants.as_splat(id) == Some(0));
    for value in body.values().rev().filter(|&value| numbering.of(value) == value) {
        let (Inst { op, ty, .. }, mut args) = (body[value], body.args(value));
        is_inner[value.index()] &= uses[value.index()] == 1;
        let floats = matches!(op.effect(), Effect::Speculatable | Effect::Guarded);
        if (floats && !is_needed[value.index()]) || (op == Op::FMul && args.iter().any(is_zero)) {
            continue;
        }
        // A splat or a swizzle names its one operand several times.
        if let (Op::Construct | Op::Shuffle, [first, rest @ ..]) = (op, args)
            && rest.iter().all(|&arg| numbering.of(arg) == numbering.of(*first))
        {
            args = &args[..1];
        }
        let packs = matches!(op, Op::Construct | Op::Insert) && ty.is_float();
        for arg in args.iter().filter(|arg| arg.is_local()).map(|&arg| numbering.of(arg)) {
            is_needed[arg.index()] = true;
            uses[arg.index()] += u32::from(!(packs && body[arg].ty.is_vector()));
            is_inner[arg.index()] =
                is_sum(op) || (matches!(op, Op::FMul | Op::FDiv | Op::FNeg) && !is_sum(body[arg].op));
        }
    }
    (uses, is_inner)
}

impl Survey {
    pub fn new(module: &Module, memory: &Memory, body: &Body) -> Self {
        let (numbering, size) = (Numbering::new(module, memory, body, std::iter::empty()), body.len());
        let (uses, is_inner) = count_uses(module, body, &numbering);
        let (mut clobbers, mut loops) = (vec![0; size], Vec::with_capacity(size));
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
