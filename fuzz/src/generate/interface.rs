//! What every generated program declares, and the inputs that it runs on.

use shirr::Stage;
use shirr::ir::interpret::{Inputs, Random, Slot, Varying, ports};
use shirr::ir::{Module, Scalar, Type, parse};

use super::values::interesting;
use super::{BUDGET, Plan, Profile};

/// How many words of `@a`, `@b` and `@f` an invocation owns.
pub(super) const OWN_WORDS: u32 = 8;
/// How many words of each buffer of results it owns.
pub(super) const RESULT_WORDS: u32 = 64;
/// How many texels of `@image` it owns.
pub(super) const OWN_TEXELS: u32 = 2;
pub(super) const IMAGE_SIZE: u32 = 8;
const GROUPS: u32 = 2;

const COMMON: &str = "
struct $Pair { key: i32, values: [f32x2; 2] }
struct $Record { count: u32, direction: f32x3, turn: f32x2x2, list: [i32; 3], bounds: u32x2 }
spec @n: u32 = 3 [SpecId 0]
spec @m: u32 = 3 [SpecId 1]
const @derived: u32 = iadd @n, 2
buffer @results: [u32]
buffer @float_results: [f32]
buffer @source { words: [u32; 16], vectors: [u32x4; 4], floats: [f32; 16], points: [f32x4; 4] } [NonWritable]
uniform @params { a: u32, b: i32, x: f32, v: f32x3, m: f32x3x3, r: f32x4x2 [RowMajor, MatrixStride 16], list: [u32x2; 3] }
buffer @a: [u32]
buffer @a_pairs: [u32x2] [Binding 4]
buffer @b: [u32]
buffer @f: [f32]
buffer @records: [$Record]
buffer @counters: [u32; 4]
struct $Block [Block] { word: u32 [Offset 0, NonWritable] }
global @blocks: StorageBuffer [$Block; 4] [DescriptorSet 2, Binding 0]
global @image: UniformConstant image<u32, 2D, storage, Rgba32ui> [DescriptorSet 1, Binding 2]
push @args { count: u32, scale: f32 }
global @state: Private u32 = 5
global @table: Private [u32; 4] = (3, 1, 4, 0x80000001)
global @scratch: Private $Pair = zero
";

const COMPUTE: &str = "
global @group: Input u32x3 [BuiltIn WorkgroupId]
global @local: Input u32 [BuiltIn LocalInvocationIndex]
global @tile: Workgroup [u32; SIZE]
global @pairs: Workgroup [$Pair; SIZE]
compute @main(SIZE) {}";

const VERTEX: &str = "
global @id: Input u32 [Location 0]
global @in: Input f32x4 [Location 1]
global @out: Output f32x4 [BuiltIn Position]
vertex @main {}";

const FRAGMENT: &str = "
global @id: Input u32 [Location 0, Flat]
global @in: Input f32x4 [Location 1]
global @out: Output f32x4 [Location 0]
global @texture: UniformConstant image<f32, 2D> [DescriptorSet 1, Binding 0]
global @sampler: UniformConstant sampler [DescriptorSet 1, Binding 1]
fragment @main {}";

pub(super) fn declare(plan: &Plan) -> Module {
    let uses = |scalar| plan.integers.contains(&scalar) || plan.floats.contains(&scalar);
    let subgroups = "GroupNonUniform GroupNonUniformVote GroupNonUniformBallot GroupNonUniformArithmetic \
        GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformQuad GroupNonUniformClustered";
    let lines = [
        (uses(Scalar::U8), "Int8"),
        (uses(Scalar::U16), "Int16"),
        (uses(Scalar::U64), "Int64"),
        (uses(Scalar::F16), "Float16"),
        (uses(Scalar::F64), "Float64"),
        (plan.has_subgroups, subgroups),
        (plan.version >= 5, "ShaderNonUniform StorageBufferArrayNonUniformIndexing"),
        (plan.version == 6, "DotProduct DotProductInput4x8BitPacked"),
        (plan.version == 6 && plan.stage == Stage::Fragment, "DemoteToHelperInvocation"),
        (plan.stage == Stage::Fragment, "DerivativeControl"),
    ];
    let capabilities: Vec<_> = lines.iter().filter(|line| line.0).map(|line| line.1).collect();
    let stage = match plan.stage {
        Stage::Vertex => VERTEX.into(),
        Stage::Fragment => FRAGMENT.into(),
        _ => COMPUTE.replace("SIZE", &plan.size.to_string()),
    };
    let text = format!("version 1.{}\ncapability {}{COMMON}{stage}", plan.version, capabilities.join(" "));
    Module { no_alias: plan.no_alias, ..parse(&text).expect("valid declarations") }
}

pub(super) fn inputs(module: &Module, plan: &Plan, seed: u64) -> Inputs {
    let mut random = Random(seed);
    let groups = if plan.stage == Stage::GLCompute { GROUPS } else { 1 };
    let mut inputs = Inputs {
        groups: [groups, 1, 1],
        invocations: plan.size,
        image_size: IMAGE_SIZE,
        budget: BUDGET,
        ..Inputs::default()
    };
    let invocations = (groups * plan.size) as usize;
    let used = ports(module, module.entry_points[0].function, &inputs);
    for port in used.iter().filter(|port| !matches!(port.slot, Slot::Output(_) | Slot::Input(Varying::BuiltIn(_)))) {
        let (count, mut index) = match &port.name[..] {
            "results" | "float_results" => (RESULT_WORDS, 0..),
            "records" => (1, 0..),
            "a_pairs" => (OWN_WORDS / 2, 0..),
            _ => (OWN_WORDS, 0..),
        };
        let lane = |ty: Type| match &port.name[..] {
            "id" => index.next(),
            "results" | "float_results" => None,
            _ => Some(interesting(ty.scalar()?, plan.profile, random.bits())),
        };
        inputs.memory.insert(port.slot, port.fill(port.size(count as usize * invocations), lane));
    }
    if plan.profile == Profile::Interpreter {
        inputs.specs.extend((random.below(2) == 0).then(|| (random.below(2) as u32, random.below(9))));
        let slot = |name: &str| used.iter().find(|port| port.name == name).map(|port| port.slot);
        if let (Some(a), Some(b), false, 0) = (slot("a"), slot("b"), plan.no_alias, random.below(4) / 3) {
            inputs.aliases.insert(b, a);
        }
    }
    inputs
}
