//! The types at which a rule can match.

use shirr_ir::{Algebra, Kind, Number, Op, Scalar, Term, Traits, Type, VARIABLES, Value};
use shirr_rewrite::Rule;

/// A rule with a type for each variable.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The rule.
    pub rule: &'static Rule,
    /// The type of both sides.
    pub ty: Type,
    /// The slot and type of each variable.
    pub variables: Vec<(u8, Type)>,
    /// Whether any value in it is a float.
    pub has_floats: bool,
}

impl Instance {
    /// The left side, the right side and the guards in some algebra, given a value for each variable.
    pub fn build(&self, algebra: &mut impl Algebra, values: &[Value]) -> (Value, Value, Vec<Value>) {
        let slots = self.slots(values);
        let [from, to] = [self.rule.from, self.rule.to].map(|side| algebra.term(&side, self.ty, &slots));
        (from, to, self.rule.guards.iter().map(|guard| algebra.term(guard, Type::BOOL, &slots)).collect())
    }

    pub(crate) fn slots(&self, values: &[Value]) -> [Value; VARIABLES.len()] {
        let mut slots = [Value::NONE; _];
        self.variables.iter().zip(values).for_each(|(&(slot, _), &value)| slots[usize::from(slot)] = value);
        slots
    }
}

/// Calls `visit` on a term and everything in it.
pub(crate) fn walk(term: &Term, visit: &mut impl FnMut(&Term)) {
    visit(term);
    match term {
        Term::Typed(_, inner) => walk(inner, visit),
        Term::Apply(_, _, operands) => operands.iter().for_each(|operand| walk(operand, visit)),
        _ => {}
    }
}

/// The [`Algebra`] of types, which notes whether every op was used as its row allows.
struct Typer {
    types: Vec<Type>,
    is_sound: bool,
}

fn fits(kind: Kind, ty: Type, main: Type) -> bool {
    match kind {
        Kind::Int => ty.is_int(),
        Kind::Float => ty.is_float(),
        Kind::Bool => ty.is_bool(),
        Kind::Bits => ty.is_int() || ty.is_bool(),
        Kind::Same => ty == main,
        Kind::Element => ty == main.element(),
        Kind::Index => ty == Type::U32,
        Kind::Fixed(fixed) => ty == fixed,
        Kind::Any | Kind::Rest => true,
    }
}

fn is_well_typed(op: Op, ty: Type, args: &[Type]) -> bool {
    let (info, main) = (op.info(), args[usize::from(op == Op::Select)]);
    let bits = |ty: Type| ty.scalar().map_or(0, Scalar::bits) * ty.lanes();
    let same_lanes =
        |(&kind, arg): (&Kind, &Type)| kind == Kind::Index || (arg.is_numeric() && arg.lanes() == ty.lanes());
    let is_irregular_sound = match op {
        Op::Shl | Op::UShr | Op::SShr => args[1] == main,
        Op::Bitcast => bits(ty) == bits(main) && ty.is_float() != main.is_float(),
        Op::Repack => bits(ty) == bits(main) && ty.lanes() != main.lanes() && ty.is_int() && main.is_int(),
        Op::UConvert | Op::SConvert | Op::FConvert => ty != main,
        Op::ToHalfBits | Op::FromHalfBits => bits(ty) == 32 && bits(main) == 32,
        // Only targets have rules for these, and legalization leaves only the packed form.
        Op::SDot | Op::UDot | Op::SUDot => main == Type::U32,
        Op::Splat => ty.is_vector() && main == ty.element(),
        Op::Extract | Op::Dot | Op::Cross => !main.is_scalar(),
        Op::Transpose | Op::MatrixTimesScalar => main.is_matrix(),
        Op::MatrixTimesVector => main.is_matrix() && args[1] == main.column(),
        Op::VectorTimesMatrix => args[1].is_matrix() && main == args[1].column(),
        Op::MatrixTimesMatrix => main.is_matrix() && args[1] == main,
        _ => true,
    };
    is_irregular_sound
        && fits(info.result, ty, main)
        && info.operands.iter().zip(args).all(|(&kind, &arg)| fits(kind, arg, main))
        && (!op.is(Traits::LANEWISE) || info.operands.iter().zip(args).all(same_lanes))
}

impl Typer {
    fn record(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value::local(self.types.len() - 1)
    }

    /// The types that a pattern can have, where its variables have the types recorded so far.
    fn admits(&self, term: &Term, ty: Type, slots: &[Value], universe: &[Type]) -> bool {
        match *term {
            Term::Variable(slot) => self.type_of(slots[usize::from(slot)]) == ty,
            Term::Literal(_) | Term::Width => ty.is_numeric(),
            Term::Typed(scalar, inner) => ty.scalar() == Some(scalar) && self.admits(inner, ty, slots, universe),
            Term::Apply(op, _, operands) => {
                let options = |operand| {
                    universe.iter().copied().filter(|&ty| self.admits(operand, ty, slots, universe)).collect()
                };
                product(operands.iter().map(options).collect()).iter().any(|args| {
                    is_well_typed(op, ty, args)
                        && op.result_type(|at| args.get(at).copied()).is_none_or(|implied| implied == ty)
                })
            }
        }
    }
}

impl Algebra for Typer {
    fn apply(&mut self, op: Op, ty: Type, _: u32, args: &[Value]) -> Value {
        let args: Vec<Type> = args.iter().map(|&arg| self.type_of(arg)).collect();
        self.is_sound &= is_well_typed(op, ty, &args);
        self.record(ty)
    }

    fn constant(&mut self, number: &Number) -> Value {
        self.record(number.ty)
    }

    fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }
}

/// Every way to take one item from each list.
pub(crate) fn product<T: Clone>(lists: Vec<Vec<T>>) -> Vec<Vec<T>> {
    lists.iter().fold(vec![Vec::new()], |prefixes, list| {
        prefixes
            .iter()
            .flat_map(|prefix| list.iter().map(move |item| [prefix, std::slice::from_ref(item)].concat()))
            .collect()
    })
}

/// The types to try together: one lane type and what the pattern's ops can make of it.
fn universes(ops: &[Op]) -> Vec<Vec<Type>> {
    let scalars = Scalar::ALL.into_iter().filter(|scalar| !scalar.is_signed()).map(Type::from);
    let converts = |op: &Op| op.is(Traits::LANEWISE) && !matches!(op.info().result, Kind::Same | Kind::Bool);
    if ops.iter().any(|op| converts(op) || *op == Op::Repack) {
        return vec![scalars.chain([Type::U32.with_lanes(2)]).collect()];
    }
    let has_index = ops.iter().any(|op| op.info().operands.contains(&Kind::Index));
    let has_vectors = ops.iter().any(|op| !op.is(Traits::LANEWISE));
    let around = |ty: Type| {
        let mut types = vec![ty, Type::BOOL];
        types.extend(has_index.then_some(Type::U32));
        types.extend([ty, Type::BOOL].into_iter().filter(|_| has_vectors).map(|ty| ty.with_lanes(3)));
        types.extend((has_vectors && ty.is_float()).then(|| Type::matrix(ty.with_lanes(3), 3)));
        types.sort();
        types.dedup();
        types
    };
    scalars.map(around).collect()
}

/// Every typing of a rule's pattern. Lanewise rules are taken on scalars only.
///
/// # Errors
/// If the pattern has no typing, or if the rest of the rule is ill-typed where the pattern matches.
pub fn instances(rule: &'static Rule) -> Result<Vec<Instance>, String> {
    let (mut slots, mut ops) = (Vec::new(), Vec::new());
    walk(&rule.from, &mut |term| match *term {
        Term::Variable(slot) if !slots.contains(&slot) => slots.push(slot),
        Term::Apply(op, ..) => ops.push(op),
        _ => {}
    });
    let mut found: Vec<Instance> = Vec::new();
    for universe in universes(&ops) {
        for types in product(vec![universe.clone(); slots.len()]) {
            for &ty in &universe {
                let variables = slots.iter().copied().zip(types.iter().copied()).collect();
                let mut instance = Instance { rule, ty, variables, has_floats: false };
                let mut typer = Typer { types: types.clone(), is_sound: true };
                let values: Vec<Value> = (0..types.len()).map(Value::local).collect();
                let is_new = || !found.iter().any(|other| (other.ty, &other.variables) == (ty, &instance.variables));
                if !typer.admits(&rule.from, ty, &instance.slots(&values), &universe) || !is_new() {
                    continue;
                }
                // The e-graph drops a replacement of another type.
                let to = typer.term(&rule.to, ty, &instance.slots(&values));
                if typer.type_of(to) == ty {
                    if !typer.is_sound {
                        return Err(format!("the replacement is ill-typed for {types:?}"));
                    }
                    instance.build(&mut typer, &values);
                    instance.has_floats = typer.types.iter().any(|ty| ty.element().is_float());
                    found.extend(typer.is_sound.then_some(instance));
                }
            }
        }
    }
    if found.is_empty() { Err("it has no typing".into()) } else { Ok(found) }
}
