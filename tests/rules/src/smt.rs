//! Stating an integer rule in SMT-LIB, as a search for a counterexample.

use std::collections::HashMap;
use std::fmt::Write;

use shirr_ir::{Algebra, Number, Op, Scalar, Traits, Type, Value};

use crate::Instance;

/// Each primitive op: its value, and when that is defined. `A` to `D` are the operands, `W` is the width and `M` the least
/// signed value. Booleans are vectors of one bit. Every other op is expanded by the op table's definition.
const PRIMITIVES: &[(Op, &str, &str)] = &[
    (Op::IAdd, "(bvadd A B)", "true"),
    (Op::ISub, "(bvsub A B)", "true"),
    (Op::IMul, "(bvmul A B)", "true"),
    (Op::UDiv, "(bvudiv A B)", "(distinct B Z)"),
    (Op::URem, "(bvurem A B)", "(distinct B Z)"),
    (Op::SDiv, "(bvsdiv A B)", "(and (distinct B Z) (or (distinct A M) (distinct B (bvnot Z))))"),
    (Op::SRem, "(bvsrem A B)", "(and (distinct B Z) (or (distinct A M) (distinct B (bvnot Z))))"),
    (Op::UMulHigh, "((_ extract H N) (bvmul ((_ zero_extend N) A) ((_ zero_extend N) B)))", "true"),
    (Op::SMulHigh, "((_ extract H N) (bvmul ((_ sign_extend N) A) ((_ sign_extend N) B)))", "true"),
    (Op::UMin, "(ite (bvult A B) A B)", "true"),
    (Op::UMax, "(ite (bvult A B) B A)", "true"),
    (Op::SMin, "(ite (bvslt A B) A B)", "true"),
    (Op::SMax, "(ite (bvslt A B) B A)", "true"),
    (Op::And, "(bvand A B)", "true"),
    (Op::Or, "(bvor A B)", "true"),
    (Op::Xor, "(bvxor A B)", "true"),
    (Op::Not, "(bvnot A)", "true"),
    (Op::Shl, "(bvshl A B)", "(bvult B W)"),
    (Op::UShr, "(bvlshr A B)", "(bvult B W)"),
    (Op::SShr, "(bvashr A B)", "(bvult B W)"),
    (Op::IEq, "(ite (= A B) #b1 #b0)", "true"),
    (Op::INe, "(ite (= A B) #b0 #b1)", "true"),
    (Op::ULt, "(ite (bvult A B) #b1 #b0)", "true"),
    (Op::ULe, "(ite (bvule A B) #b1 #b0)", "true"),
    (Op::SLt, "(ite (bvslt A B) #b1 #b0)", "true"),
    (Op::SLe, "(ite (bvsle A B) #b1 #b0)", "true"),
    (Op::UBitExtract, "(bvand (bvlshr A B) (bvnot (bvshl (bvnot Z) C)))", "(and (bvule B W) (bvule C (bvsub W B)))"),
    (
        Op::SBitExtract,
        "(bvashr (bvshl A (bvsub W (bvadd B C))) (bvsub W C))",
        "(and (distinct C Z) (bvule B W) (bvule C (bvsub W B)))",
    ),
    (
        Op::BitInsert,
        "(bvxor A (bvand (bvxor A (bvshl B C)) (bvshl (bvnot (bvshl (bvnot Z) D)) C)))",
        "(and (bvule C W) (bvule D (bvsub W C)))",
    ),
];

/// The [`Algebra`] of formulas. Value `i` is the constant `vi`, and `di` says whether it is defined.
#[derive(Default)]
struct Formulas {
    text: String,
    types: Vec<Type>,
    /// The scalars that each vector stands for.
    vectors: HashMap<Value, Vec<Value>>,
    /// Whether something was met that bit vectors do not model here.
    is_incomplete: bool,
}

fn width(ty: Type) -> u32 {
    ty.scalar().map_or(0, Scalar::bits)
}

fn literal(bits: u64, width: u32) -> String {
    format!("(_ bv{bits} {width})")
}

impl Formulas {
    fn define(&mut self, ty: Type, value: &str, defined: &str) -> Value {
        let index = self.types.len();
        self.is_incomplete |= !ty.is_scalar();
        self.types.push(ty);
        let _ = writeln!(self.text, "(define-fun v{index} () (_ BitVec {}) {value})", width(ty));
        let _ = writeln!(self.text, "(define-fun d{index} () Bool {defined})");
        Value::local(index)
    }

    /// Makes, takes apart or computes a vector, lane by lane. `None` for any other op.
    fn apply_to_lanes(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Option<Value> {
        let lanes = match op {
            Op::Extract => return Some(self.vectors.get(&args[0])?[imm as usize]),
            Op::Construct => args.to_vec(),
            _ if ty.is_vector() && op.is(Traits::LANEWISE) => {
                let mut lane = |index: u32| {
                    let operands: Vec<Value> = args.iter().map(|&arg| self.lane(arg, index)).collect();
                    self.apply(op, ty.element(), imm, &operands)
                };
                (0..ty.lanes()).map(&mut lane).collect()
            }
            _ => return None,
        };
        let vector = Value::local(self.types.len());
        self.types.push(ty);
        self.vectors.insert(vector, lanes);
        Some(vector)
    }

    /// An op that looks at each bit in turn: `step` combines a bit's position, its test and the result so far.
    fn scan(&self, value: Value, to: u32, first: u64, step: impl Fn(String, String, String) -> String) -> String {
        let test = |bit| format!("(= ((_ extract {bit} {bit}) v{}) #b1)", value.index());
        (0..width(self.type_of(value)))
            .fold(literal(first, to), |rest, bit| step(literal(bit.into(), to), test(bit), rest))
    }
}

impl Algebra for Formulas {
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        if let Some(value) = self.apply_to_lanes(op, ty, imm, args) {
            return value;
        }
        let (from, to, none) = (width(self.type_of(args[0])), width(ty), ty.scalar().map_or(0, Scalar::mask));
        let [a, b, c] = [0, 1, 2].map(|at| args.get(at).map_or(0, |arg| arg.index()));
        let (value, defined) = match (op, PRIMITIVES.iter().find(|row| row.0 == op)) {
            (_, Some(&(_, value, defined))) => (value.into(), defined),
            (Op::Select, _) => {
                return self.define(
                    ty,
                    &format!("(ite (= v{a} #b1) v{b} v{c})"),
                    &format!("(and d{a} (ite (= v{a} #b1) d{b} d{c}))"),
                );
            }
            (Op::UConvert | Op::SConvert, _) if to <= from => (format!("((_ extract {} 0) A)", to - 1), "true"),
            (Op::UConvert, _) => (format!("((_ zero_extend {}) A)", to - from), "true"),
            (Op::SConvert, _) => (format!("((_ sign_extend {}) A)", to - from), "true"),
            (Op::BitCount, _) => {
                let add = |_, test, rest| format!("(bvadd {rest} (ite {test} {} {}))", literal(1, to), literal(0, to));
                (self.scan(args[0], to, 0, add), "true")
            }
            (Op::UHighestBit, _) => {
                (self.scan(args[0], to, none, |bit, test, rest| format!("(ite {test} {bit} {rest})")), "true")
            }
            (Op::Logic3, _) => {
                let literal = |row: u32, bit: u32, letter| {
                    if row >> bit & 1 == 1 { format!(" {letter}") } else { format!(" (bvnot {letter})") }
                };
                let row =
                    |row| format!(" (bvand{}{}{})", literal(row, 2, 'A'), literal(row, 1, 'B'), literal(row, 0, 'C'));
                (format!("(bvor Z Z{})", (0..8).filter(|row| imm >> row & 1 == 1).map(row).collect::<String>()), "true")
            }
            (Op::Permute, _) => {
                let byte = |low: u32| {
                    let shift = format!("(concat (_ bv0 58) ((_ extract {} {low}) C) #b000)", low + 2);
                    let byte = format!("((_ extract 7 0) (bvlshr (concat B A) {shift}))");
                    format!(" (ite (= ((_ extract {0} {0}) C) #b1) (bvashr {byte} #x07) {byte})", low + 3)
                };
                (format!("(concat{})", [12, 8, 4, 0].map(byte).concat()), "true")
            }
            (Op::LowestBit, _) => {
                return self.term(&const { shirr_ir::term!((UHighestBit (And a (INeg a)))) }, ty, args);
            }
            _ if let Some(expanded) = self.expand(op, ty, imm, args) => return expanded,
            _ => {
                self.is_incomplete = true;
                (String::new(), "true")
            }
        };
        self.is_incomplete |=
            PRIMITIVES.iter().any(|row| row.0 == op) && args.iter().any(|&arg| width(self.type_of(arg)) != from);
        let fill = |letter: char| match letter {
            'A'..='D' => format!("v{}", args[letter as usize - 'A' as usize].index()),
            'Z' => literal(0, from),
            'W' => literal(from.into(), from),
            'M' => literal(1 << (from - 1), from),
            'N' => from.to_string(),
            'H' => (2 * from - 1).to_string(),
            _ => letter.into(),
        };
        let operands: String = args.iter().map(|arg| format!(" d{}", arg.index())).collect();
        let defined: String = defined.chars().map(fill).collect();
        self.define(ty, &value.chars().map(fill).collect::<String>(), &format!("(and {defined}{operands})"))
    }

    fn constant(&mut self, number: &Number) -> Value {
        self.define(number.ty, &literal(number.bits[0], width(number.ty)), "true")
    }

    fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }
}

/// Assertions that are satisfiable exactly if the instance is wrong: its guards hold and its left side is defined, but
/// its right side is undefined or different. `None` if it involves floats or a vector variable.
pub fn counterexample(instance: &Instance) -> Option<String> {
    let mut formulas = Formulas { is_incomplete: instance.has_floats, ..Formulas::default() };
    let variables = instance.variables.iter().map(|&(slot, ty)| {
        let _ = writeln!(formulas.text, "(declare-const x{slot} (_ BitVec {}))", width(ty));
        formulas.define(ty, &format!("x{slot}"), "true")
    });
    let variables: Vec<Value> = variables.collect();
    let (from, to, guards) = instance.build(&mut formulas, &variables);
    let guards: String = guards.iter().map(|guard| format!(" d{0} (= v{0} #b1)", guard.index())).collect();
    let (from, to) = (from.index(), to.index());
    (!formulas.is_incomplete)
        .then(|| format!("{}(assert (and d{from}{guards} (not (and d{to} (= v{from} v{to})))))\n", formulas.text))
}
