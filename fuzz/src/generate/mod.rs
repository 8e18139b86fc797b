//! Makes programs that are valid, that terminate, and in which no two invocations race.
//!
//! Arithmetic is drawn from the op table and from the patterns of the rewrite rules. Operands are kept away from what an
//! op leaves undefined. Each invocation writes only its own part of memory, and the values that it computes end up there.
//! Values with a name are scaffolding, such as indices and counters, that shrinking must leave alone.

mod arithmetic;
mod choices;
mod cooperation;
mod flow;
mod images;
mod interface;
mod memory;
mod paths;
mod values;

use shirr::Stage;
use shirr::ir::interpret::{Inputs, Random};
use shirr::ir::{Builder, Func, Line, Module, Scalar, SourceLine, Value};

use choices::Choices;

/// How many steps the interpreter may take on a program.
const BUDGET: u64 = 400_000;

/// Where a program is meant to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// In the interpreter: any stage, with NaNs, infinities, relaxed precision and one buffer bound twice.
    Interpreter,
    /// On a device too: a compute shader on ordinary numbers, whose results do not depend on the size of a subgroup.
    Device,
}

/// A module with one entry point, and inputs on which its behaviour is defined.
#[derive(Clone, Debug)]
pub struct Program {
    /// The module, which is valid under Vulkan's rules.
    pub module: Module,
    /// What it runs on.
    pub inputs: Inputs,
}

/// The bytes that [`generate`] would make a typical program of.
pub fn bytes_from_seed(seed: u64) -> Vec<u8> {
    let mut random = Random(seed);
    (0..300 << random.below(4)).map(|_| random.bits() as u8).collect()
}

/// The program of a seed, of the kind that is almost nothing but regions and exits. [`generate`] makes one now and then.
pub fn paths(seed: u64, profile: Profile) -> Program {
    paths::program(Choices::new(&bytes_from_seed(seed)), profile)
}

/// Makes a program from any bytes. More bytes make a larger one.
pub fn generate(bytes: &[u8], profile: Profile) -> Program {
    let mut choices = Choices::new(bytes);
    if choices.one_in(16) {
        return paths::program(choices, profile);
    }
    let plan = Plan::new(&mut choices, profile);
    let input_seed = choices.bits(2);
    let mut module = interface::declare(&plan);
    let main = module.entry_points[0].function;
    let mut helpers = Vec::new();
    for _ in 0..choices.pick(&[0, 0, 1, 2, 3]) {
        let helper = Generator::new(&mut module, &mut choices, &plan, &helpers).helper();
        helpers.push(helper);
    }
    Generator::new(&mut module, &mut choices, &plan, &helpers).main(main);
    let inputs = interface::inputs(&module, &plan, input_seed);
    Program { module, inputs }
}

/// What one program may use. Leaving some features out and stressing others makes the rest meet more often.
#[derive(Debug)]
struct Plan {
    profile: Profile,
    stage: Stage,
    /// How many invocations a workgroup has.
    size: u32,
    /// The minor version of SPIR-V.
    version: u8,
    integers: Vec<Scalar>,
    floats: Vec<Scalar>,
    has_subgroups: bool,
    has_matrices: bool,
    has_lines: bool,
    no_alias: bool,
    /// One in so many float ops is `precise`.
    precise_odds: u32,
    /// One in so many 32-bit floats has `RelaxedPrecision`, if any has.
    relaxed_odds: Option<u32>,
    /// The statements to draw from, each as often as it is listed.
    statements: Vec<flow::Statement>,
}

impl Plan {
    fn new(choices: &mut Choices, profile: Profile) -> Self {
        let stages = [Stage::GLCompute, Stage::GLCompute, Stage::GLCompute, Stage::Fragment, Stage::Vertex];
        let stage = choices.pick(if profile == Profile::Device { &stages[..1] } else { &stages });
        let has_subgroups = stage == Stage::GLCompute && choices.one_in(2);
        let sizes = [4, 4, 8, 16];
        let mut some_of = |usual: Scalar, others: &[Scalar]| {
            [usual; 3].into_iter().chain(others.iter().copied().filter(|_| choices.one_in(5))).collect()
        };
        let (integers, floats) = (
            some_of(Scalar::U32, &[Scalar::U64, Scalar::U16, Scalar::U8]),
            some_of(Scalar::F32, &[Scalar::F16, Scalar::F64]),
        );
        let drawn = |&(statement, weight): &(_, usize)| {
            std::iter::repeat_n(statement, weight * choices.pick(&[1, 1, 1, 1, 0, 0, 5]))
        };
        let statements = flow::STATEMENTS.iter().flat_map(drawn);
        Self {
            statements: [flow::STATEMENTS[0].0].into_iter().chain(statements).collect(),
            profile,
            stage,
            size: choices.pick(if has_subgroups && profile == Profile::Device { &sizes[..3] } else { &sizes }),
            version: choices.pick(&[3, 4, 5, 6, 6]),
            integers,
            floats: if choices.one_in(4) { Vec::new() } else { floats },
            has_subgroups,
            has_matrices: choices.one_in(2),
            has_lines: choices.one_in(4),
            no_alias: choices.one_in(3),
            precise_odds: choices.pick(&[60, 8, 2, 1]),
            relaxed_odds: choices
                .pick(&[None, None, None, None, None, Some(8), Some(2), Some(1)])
                .filter(|_| profile == Profile::Interpreter),
        }
    }
}

/// A value that later instructions may use.
#[derive(Clone, Copy)]
struct Known {
    value: Value,
    /// Whether it is the same in every invocation of a workgroup.
    is_uniform: bool,
}

/// Writes one function.
struct Generator<'a, 'b> {
    out: Builder<'a>,
    choices: &'a mut Choices<'b>,
    plan: &'a Plan,
    helpers: &'a [Func],
    /// What is visible from here.
    values: Vec<Known>,
    places: Vec<memory::Place>,
    regions: Vec<flow::Region>,
    /// Whether every invocation of the workgroup gets here together.
    is_uniform: bool,
    is_main: bool,
    /// Whether anything so far leaves a region from within another.
    has_early_exits: bool,
    /// The invocation's index in the whole run.
    id: Value,
    /// The index of the invocation's first word in the buffers that results go to.
    first_result: Value,
    /// Which of its words there was written last.
    recorded: u32,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(module: &'a mut Module, choices: &'a mut Choices<'b>, plan: &'a Plan, helpers: &'a [Func]) -> Self {
        let (values, places, regions) = (Vec::new(), Vec::new(), Vec::new());
        let (id, first_result) = (Value::NONE, Value::NONE);
        Self {
            out: Builder::new(module),
            choices,
            plan,
            helpers,
            values,
            places,
            regions,
            is_uniform: false,
            is_main: false,
            has_early_exits: false,
            id,
            first_result,
            recorded: 0,
        }
    }

    /// Marks a value as scaffolding.
    fn named(&mut self, name: &str, value: Value) -> Value {
        if value.is_local() {
            self.out.body.origin_mut(value).name = self.out.module.text(name).into();
        }
        value
    }

    /// A source position that nothing has yet.
    fn new_line(&mut self) -> Line {
        let (file, line) = (Some(self.out.module.text("generated.glsl")), self.out.module.lines.len() as u32 + 1);
        self.out.module.lines.intern(SourceLine { file, line, has_op_line: true, ..SourceLine::default() })
    }

    /// The address of the global variable with this name.
    fn global(&mut self, name: &str) -> Value {
        let module = &mut *self.out.module;
        let global = module.globals.keys().find(|&id| module.name(module.globals[id].name) == name);
        module.address(global.expect("a variable that the interface declares")).into()
    }
}
