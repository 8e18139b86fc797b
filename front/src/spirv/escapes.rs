//! Values that leave a region by dominance alone.
//!
//! SPIR-V lets a value be used wherever its definition dominates, and the IR only to the end of its arm. So such a
//! value becomes a further result of each region that it leaves. Pointers and handles may not be results, and are
//! computed again where they are used.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Body, Copier, Func, MAX_ARGS, Module, Op, Opaque, Regions, Result, Value, bail, error, grammar};
use smallvec::SmallVec;

/// The longest chain of accesses that is computed again.
const MAX_CHAIN: usize = 255;
/// How many operands and instructions a repair may add: this many, and as many again for every thousand instructions.
const BUDGET: usize = 1 << 18;

/// Makes every operand in a function visible where it is used.
pub fn repair(module: &mut Module, function: Func) -> Result<()> {
    let body = &module.functions[function].body;
    if !has_escapes(body) {
        return Ok(());
    }
    let mut escapes = Escapes {
        regions: Regions::new(body),
        carried: Vec::new(),
        holders: body.values().collect(),
        budget: BUDGET + BUDGET * body.len() / 1000,
    };
    for user in body.values() {
        body.args(user).iter().try_for_each(|&arg| escapes.require(module, body, arg, user, 0))?;
    }
    escapes.carried.sort_unstable();
    escapes.holders = body.values().collect();
    module.rebuild(function, |copier| escapes.rewrite(copier))
}

/// Whether any operand is defined in an arm that has ended.
fn has_escapes(body: &Body) -> bool {
    let (mut visible, mut arms) = (vec![false; body.len()], Vec::new());
    for (value, inst) in body.values().zip(body.insts()) {
        if body.args(value).iter().any(|arg| visible.get(arg.index()) == Some(&false)) {
            return true;
        }
        match inst.op {
            Op::Block | Op::If | Op::Switch | Op::Loop => arms.push(value.index()),
            Op::Else | Op::Case | Op::Default | Op::End => {
                visible[arms.pop().unwrap_or(0)..value.index()].fill(false);
                arms.extend((inst.op != Op::End).then_some(value.index()));
            }
            _ => visible[value.index()] = true,
        }
    }
    false
}

struct Escapes {
    regions: Regions,
    /// Each region with a value that it has to hand out.
    carried: Vec<(Value, Value)>,
    /// For each value, the instruction after which its latest copy is visible: itself, or the `end` of a region.
    holders: Vec<Value>,
    budget: usize,
}

impl Escapes {
    fn is_visible(&self, value: Value, user: Value) -> bool {
        !value.is_local() || self.regions.is_visible(self.holders[value.index()], user)
    }

    fn spend(&mut self, count: usize) -> Result<()> {
        let left = self.budget.checked_sub(count);
        self.budget =
            left.ok_or_else(|| error!(Limit, "too many values are used outside the constructs that define them"))?;
        Ok(())
    }

    /// Notes what it takes for `user` to see `value`.
    fn require(&mut self, module: &Module, body: &Body, value: Value, user: Value, depth: usize) -> Result<()> {
        while !self.is_visible(value, user) {
            self.spend(1)?;
            let holder = self.holders[value.index()];
            let arm = self.regions.arm(holder).filter(|_| holder < user);
            let region = arm.map(|arm| if body[arm].op.opens_region() { arm } else { body[arm].region() });
            let Some(region) = region.filter(|&region| self.regions.end(region) < user) else {
                bail!(Invalid, "a value is used where its definition does not dominate");
            };
            if is_recomputed(module, body, value) {
                if depth == MAX_CHAIN {
                    bail!(Limit, "a pointer comes from a chain of more than {MAX_CHAIN} accesses");
                }
                return body.args(value).iter().try_for_each(|&arg| self.require(module, body, arg, user, depth + 1));
            }
            self.carried.push((region, value));
            self.holders[value.index()] = self.regions.end(region);
        }
        Ok(())
    }

    fn carried_by(&self, region: Value) -> std::ops::Range<usize> {
        self.carried.partition_point(|it| it.0 < region)..self.carried.partition_point(|it| it.0 <= region)
    }

    fn rewrite(&mut self, copier: &mut Copier) -> Result<()> {
        let (old, mut ended, mut args) = (copier.old, None, Vec::new());
        for user in old.values() {
            let inst = old[user];
            if let Some(end) = ended.take_if(|_| inst.op != Op::Result) {
                self.add_results(copier, end);
            }
            args.clear();
            args.extend(old.args(user).iter().map(|&arg| self.fetch(copier, arg, user)));
            if inst.op == Op::Exit {
                let carried = self.carried_by(inst.region());
                self.spend(carried.len())?;
                if args.len() + carried.len() > MAX_ARGS {
                    bail!(Limit, "more than {MAX_ARGS} values leave one construct");
                }
                // An exit that cannot see the value is on no path to a use of it.
                args.extend(self.carried[carried].iter().map(|&(_, value)| {
                    if self.is_visible(value, user) { copier.get(value) } else { copier.undef(old[value].ty) }
                }));
            } else if inst.op == Op::End {
                ended = Some(user);
            }
            copier.copy_with(user, &args);
        }
        Ok(())
    }

    fn add_results(&mut self, copier: &mut Copier, end: Value) {
        for &(_, value) in &self.carried[self.carried_by(copier.old[end].region())] {
            copier.stand_in_for(value);
            copier.flags -= shirr_ir::Flags::PRECISE;
            let ty = copier.old[value].ty;
            let result = copier.push(Op::Result, ty, 0, &[]);
            copier.set(value, result);
            self.holders[value.index()] = end;
        }
    }

    /// The new value that `user` takes for an old one. [`Self::require`] has bounded the recursion.
    fn fetch(&self, copier: &mut Copier, value: Value, user: Value) -> Value {
        if self.is_visible(value, user) {
            return copier.get(value);
        }
        let args: SmallVec<Value, 4> =
            copier.old.args(value).iter().map(|&arg| self.fetch(copier, arg, user)).collect();
        copier.copy_with(value, &args)
    }
}

/// Whether a value is a pointer or a handle that can be computed again.
fn is_recomputed(module: &Module, body: &Body, value: Value) -> bool {
    let inst = body[value];
    let space = |pointer: Value| module.types.pointee(module.type_of(body, pointer)).map(|(space, _)| space);
    match inst.op {
        Op::Access | Op::PointerAccess | Op::TexelPointer | Op::Combine | Op::ImageOf => true,
        Op::Load => space(body.args(value)[0]) == Some(StorageClass::UniformConstant),
        Op::Copy => inst.ty.scalar().is_none(),
        Op::Opaque => grammar::name(module.opaques[Opaque::from_u32(inst.imm)].opcode).contains("AccessChain"),
        _ => false,
    }
}
