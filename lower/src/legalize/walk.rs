//! The one walk over each function that splits its values and lowers its pointers.

use hashbrown::HashMap;
use shirr_ir::spirv::StorageClass;
use shirr_ir::{
    Algebra, Body, Const, Decorations, Effect, Flags, Func, GlobalVariable, Inst, Layout, Meaning, Member,
    MemoryFields, Module, Op, Result, SecondaryMap, StructData, Traits, Type, TypeData, Value,
};
use shirr_rewrite::Memory;

use super::Target;
use super::address::is_workgroup_block;
use super::survey::{Survey, global_qualifiers};
use super::values::{Legalizer, PARTS_PER_INSTRUCTION, SPARE_PARTS, Shared, Values};

/// How many instructions may lie between a load and the store that makes it a copy.
const COPY_DISTANCE: usize = 32;

pub(super) fn split_functions(module: &mut Module, target: &dyn Target, survey: &Survey) -> Result<()> {
    let functions = module.live_functions();
    let tables = make_tables(module, survey, &functions);
    let (layout, memory) = (Layout::new(module), Memory::new(module));
    let qualifiers = global_qualifiers(module, &memory);
    let blocks = module.globals.keys().filter(|&global| is_workgroup_block(module, global));
    let instructions: usize = module.functions.values().map(|function| function.body.len()).sum();
    let mut shared = Shared {
        target,
        workgroup_block: blocks.max_by_key(|&global| layout.size(module, module.globals[global].ty)),
        layout,
        memory,
        qualifiers,
        escaped_qualifiers: survey.escaped_qualifiers,
        budget: SPARE_PARTS + PARTS_PER_INSTRUCTION * (instructions + module.constants.count()),
    };
    let mut results = HashMap::new();
    for function in functions {
        module.rebuild(function, |copier| {
            let legal = Legalizer::new(copier, &mut shared);
            Walk { legal, results: &mut results, tables: &tables[function], uses: Vec::new() }.function(function)
        })?;
    }
    Ok(())
}

/// Makes a read-only global for each local variable that only holds a constant, and pairs the two.
fn make_tables(module: &mut Module, survey: &Survey, functions: &[Func]) -> SecondaryMap<Func, Vec<(Value, Const)>> {
    let (mut addresses, mut tables) = (HashMap::new(), SecondaryMap::<Func, Vec<_>>::new());
    for &function in functions {
        for &(variable, contents) in &survey.tables[function] {
            let address = addresses.entry(contents).or_insert_with(|| {
                let table = module.globals.push(GlobalVariable {
                    name: module.functions[function].body.origin(variable).name.expand(),
                    space: StorageClass::Private,
                    ty: module.constants.type_of(contents),
                    initializer: Some(contents),
                    decorations: Decorations::default(),
                });
                module.address(table)
            });
            tables[function].push((variable, *address));
        }
    }
    tables
}

struct Walk<'a, 's, 'm, 'old> {
    legal: Legalizer<'a, 's, 'm, 'old>,
    /// What each aggregate type is returned as.
    results: &'a mut HashMap<Type, Type>,
    /// The variables still to come that have become tables.
    tables: &'a [(Value, Const)],
    /// The use counts of the old body, once something needs them.
    uses: Vec<u32>,
}

impl Walk<'_, '_, '_, '_> {
    fn function(mut self, id: Func) -> Result<()> {
        let declared = std::mem::take(&mut self.legal.out.module.functions[id].params);
        let mut params = Vec::with_capacity(declared.len());
        for (index, (ty, decorations)) in declared.iter().enumerate() {
            let param = self.legal.unflatten(*ty, &mut |legal, ty| {
                params.push((ty, decorations.clone()));
                legal.out.push(Op::Param, ty, 0, &[])
            });
            self.legal.out.set(Value::local(index), param);
        }
        let result = self.result_type(self.legal.out.module.functions[id].result);
        let function = &mut self.legal.out.module.functions[id];
        (function.params, function.result) = (params, result);

        for value in self.legal.out.old.values().skip(declared.len()) {
            if self.legal.failure.is_some() {
                break;
            }
            self.legal.out.stand_in_for(value);
            let new = self.instruction(value, result);
            self.legal.out.set(value, new);
        }
        self.legal.failure.map_or(Ok(()), Err)
    }

    /// What a function returns in place of a `ty`.
    fn result_type(&mut self, ty: Type) -> Type {
        if ty.is_numeric() || self.legal.count_parts(ty).is_none() {
            return ty;
        }
        *self.results.entry(ty).or_insert_with(|| {
            let mut members = Vec::new();
            self.legal.unflatten(ty, &mut |_, ty| {
                members.push(Member { name: None, ty, decorations: Decorations::default() });
                Value::NONE
            });
            match &members[..] {
                [] => Type::VOID,
                [only] => only.ty,
                _ => self.legal.out.module.types.declare(StructData { members, ..StructData::default() }),
            }
        })
    }

    fn instruction(&mut self, value: Value, returns: Type) -> Value {
        let legal = &mut self.legal;
        let old = legal.out.old;
        let (inst, args) = (old[value], legal.out.args(value));
        match inst.op {
            Op::Note => Value::NONE,
            Op::Param | Op::Result => legal.unflatten(inst.ty, &mut |legal, ty| legal.out.push(inst.op, ty, 0, &[])),
            Op::Loop | Op::Exit | Op::Continue => {
                let leaves = self.flatten(&args);
                self.legal.out.copy_with(value, &leaves)
            }
            Op::Return => self.leave(value, returns, &args),
            Op::Call => self.call(inst.ty, inst.imm, &args),
            Op::Variable => match self.tables {
                [(variable, table), rest @ ..] if *variable == value => {
                    self.tables = rest;
                    (*table).into()
                }
                _ => legal.out.copy_with(value, &[]),
            },
            Op::Load => legal.load(MemoryFields(inst.imm), &args, |legal| {
                let destination = copy_destination(old, value, &mut self.uses);
                destination.is_some_and(|to| is_same_or_apart(legal, old.args(value)[0], to))
            }),
            Op::Store => {
                legal.store(MemoryFields(inst.imm), &args);
                Value::NONE
            }
            Op::Access | Op::PointerAccess | Op::ArrayLength | Op::Atomic
                if legal.is_addressed(legal.type_of(args[0])) =>
            {
                self.through_address(value, args)
            }
            Op::Access => legal.typed_access(args[0], &args[1..]),
            Op::PointerCast => self.pointer_cast(inst.ty, args[0]),
            Op::Copy => self.copy(inst.ty, args[0]),
            Op::VoteEqual => self.vote_equal(value, args[0]),
            op if goes_lane_by_lane(op) => self.lane_by_lane(inst, args),
            op if is_arithmetic(op) => legal.apply(op, inst.ty, inst.imm, &args),
            _ => {
                let args: Values = args.iter().map(|&arg| legal.materialize(arg)).collect();
                let new = legal.out.copy_with(value, &args);
                legal.take_apart(new)
            }
        }
    }

    fn flatten(&mut self, values: &[Value]) -> Values {
        let mut leaves = Values::new();
        values.iter().for_each(|&value| self.legal.flatten(value, &mut leaves));
        leaves
    }

    fn leave(&mut self, value: Value, returns: Type, args: &[Value]) -> Value {
        let mut leaves = self.flatten(args);
        if leaves.len() > 1 {
            leaves = Values::from([self.legal.out.push(Op::Construct, returns, 0, &leaves)]);
        }
        self.legal.out.copy_with(value, &leaves)
    }

    fn vote_equal(&mut self, value: Value, operand: Value) -> Value {
        let lanes = self.flatten(&[operand]);
        let votes: Values = lanes.iter().map(|&lane| self.legal.out.copy_with(value, &[lane])).collect();
        votes[1..].iter().fold(votes[0], |all, &vote| self.legal.op(Op::And, &[all, vote]))
    }

    fn lane_by_lane(&mut self, inst: Inst, mut args: Values) -> Value {
        let mut lanes = self.flatten(&args[..1]).into_iter();
        self.legal.unflatten(inst.ty, &mut |legal, ty| {
            args[0] = lanes.next().unwrap_or(args[0]);
            legal.out.push(inst.op, ty, inst.imm, &args)
        })
    }

    fn call(&mut self, ty: Type, callee: u32, args: &[Value]) -> Value {
        let (args, result) = (self.flatten(args), self.result_type(ty));
        let call = self.legal.out.push(Op::Call, result, callee, &args);
        let whole = self.legal.take_apart(call);
        if result == ty {
            return whole;
        }
        let mut leaves = self.flatten(&[whole]).into_iter();
        self.legal.unflatten(ty, &mut |_, _| leaves.next().unwrap_or(call))
    }

    /// An op whose first operand points into an addressed space.
    fn through_address(&mut self, value: Value, mut args: Values) -> Value {
        let legal = &mut self.legal;
        let (inst, mut address) = (legal.out.old[value], legal.address(args[0]));
        let indices = match inst.op {
            Op::ArrayLength => return legal.array_length(address, inst.imm),
            Op::Atomic => {
                args[0] = legal.pointer_to(&address, address.pointee.ty);
                args[1..].iter_mut().for_each(|arg| *arg = legal.materialize(*arg));
                let atomic = legal.out.copy_with(value, &args);
                return legal.take_apart(atomic);
            }
            Op::PointerAccess => {
                let stride = match legal.out.module.types[legal.type_of(args[0])] {
                    TypeData::Pointer { stride: Some(stride), .. } => stride.into(),
                    _ => legal.shared.layout.natural_stride(legal.out.module, address.pointee),
                };
                address = legal.stride_over(address, args[1], stride);
                &args[2..]
            }
            _ => &args[1..],
        };
        address = indices.iter().fold(address, |address, &index| legal.index(address, index));
        legal.mark_non_uniform(address.root);
        legal.pointer(inst.ty, address)
    }

    /// Casts only to and from `u64`.
    fn pointer_cast(&mut self, ty: Type, operand: Value) -> Value {
        let legal = &mut self.legal;
        let is_pair = legal.type_of(operand).is_vector();
        let operand =
            if is_pair { legal.apply(Op::Repack, Type::U64, 0, &[operand]) } else { legal.materialize(operand) };
        let cast = legal.out.push(Op::PointerCast, if ty.is_vector() { Type::U64 } else { ty }, 0, &[operand]);
        if ty.is_vector() { legal.apply(Op::Repack, ty, 0, &[cast]) } else { cast }
    }

    /// Only a copy that makes an index or a handle `NonUniform` stays.
    fn copy(&mut self, ty: Type, operand: Value) -> Value {
        let legal = &mut self.legal;
        if !legal.out.flags.contains(Flags::NON_UNIFORM) {
            return operand;
        }
        if legal.out.module.types.pointee(ty).is_some() {
            let root = if legal.is_addressed(ty) { legal.address(operand).root } else { operand };
            legal.mark_non_uniform(root);
            return operand;
        }
        let mut leaves = self.flatten(&[operand]).into_iter();
        self.legal.unflatten(ty, &mut |legal, ty| legal.out.push(Op::Copy, ty, 0, &[leaves.next().unwrap_or(operand)]))
    }
}

/// Whether this is a convergent op whose result has the type of its first operand.
fn goes_lane_by_lane(op: Op) -> bool {
    op.effect() == Effect::Convergent && op.info().result == shirr_ir::Kind::Same
}

fn is_arithmetic(op: Op) -> bool {
    use Op::*;
    op.is(Traits::LANEWISE)
        || !matches!(op.info().meaning, Meaning::Elsewhere)
        || matches!(op, CopyLogical | Construct | Splat | Extract | Insert | Shuffle | ExtractDynamic | InsertDynamic)
}

/// Whether two old pointers to one type cannot overlap in part, as they can in a buffer that is bound twice.
fn is_same_or_apart(legal: &Legalizer, a: Value, b: Value) -> bool {
    let (module, body) = (&*legal.out.module, legal.out.old);
    let [base, other] = [a, b].map(|pointer| body.base_pointer(pointer));
    let is_one_block = base == other
        && module.as_global(base).is_some_and(|id| module.types.as_struct(module.globals[id].ty).is_some());
    let space = module.types.pointee(module.type_of(body, a)).map(|(space, _)| space);
    let [a, b] = [a, b].map(|pointer| legal.shared.memory.target(module, body, pointer).footprint);
    is_one_block || a & b == 0 || matches!(space, Some(StorageClass::Function | StorageClass::Private))
}

/// Where a load is stored, if that is its only use and the next instruction with an effect.
fn copy_destination(body: &Body, load: Value, uses: &mut Vec<u32>) -> Option<Value> {
    if uses.is_empty() {
        *uses = body.use_counts();
    }
    let mut carrier = load;
    for next in body.values().skip(load.index() + 1).take(COPY_DISTANCE) {
        match (body[next].op, body.args(next)) {
            _ if uses[carrier.index()] != 1 => break,
            (Op::CopyLogical, &[source]) if source == carrier => carrier = next,
            (Op::Store, args) => return (args[1] == carrier).then_some(args[0]),
            (op, _) if !op.is_removable() => break,
            _ => {}
        }
    }
    None
}
