//! From nested regions to basic blocks, without the blocks that would only pass control on.

use std::ops::Range;

use shirr_ir::{Body, Flags, Op, Value};
use smallvec::SmallVec;

use super::calls::Values;

/// A basic block. Blocks come in an order in which every value but a phi's operand is defined before it is used.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The values that [`Edge::args`] give: LLVM's phis.
    pub params: Values,
    /// Its instructions.
    pub code: Vec<Value>,
    /// The `if` or `switch` that chooses among the edges. Without one there is one edge, or none for a return.
    pub choice: Option<Value>,
    /// For an `if`, the true and then the false edge. For a `switch`, the default and then the cases.
    pub edges: SmallVec<Edge, 2>,
    /// The `loop` that starts here.
    pub header: Option<Value>,
    follows_loop: bool,
}

/// A way out of a block.
#[derive(Clone, Debug, Default)]
pub struct Edge {
    /// The index of the block that it goes to.
    pub target: usize,
    /// A value for each of that block's parameters.
    pub args: Values,
    /// The constants that a `switch` takes it for.
    pub cases: Values,
}

/// The blocks of a body, whose operands this changes so that no block has a parameter for a single edge.
pub(super) fn blocks(body: &mut Body) -> Vec<Block> {
    let (mut blocks, order, ranges) = split(body);
    bypass(&mut blocks, &order, &ranges, body);
    join(blocks, &order, &ranges, body)
}

/// The one block that returns. DXC writes no other, and what recovers structure from DXIL relies on that.
const LAST: usize = 1;

/// The blocks that a region's markers and exits refer to.
#[derive(Clone, Copy, Default)]
struct Region {
    /// The block that its arms are chosen in, or a loop's first.
    start: usize,
    /// The one block through which a loop continues, so that drivers see one loop and reconverge there.
    latch: usize,
    after: usize,
}

/// One block for each stretch between markers. Also returns their order, and the instructions of each.
fn split(body: &mut Body) -> (Vec<Block>, Vec<usize>, Vec<Range<usize>>) {
    let (mut blocks, mut order, mut ranges) = (vec![Block::default(); 2], vec![0], vec![0..0; 2]);
    let mut regions = vec![Region::default(); body.len()];
    for value in body.values() {
        let (inst, current) = (body[value], order[order.len() - 1]);
        let mut add = || {
            ranges.push(0..0);
            blocks.push(Block::default());
            blocks.len() - 1
        };
        let jump = |target| Edge { target, args: body.args(value).into(), cases: Values::new() };
        let region = if inst.op.names_region() { regions[inst.region().index()] } else { Region::default() };
        match inst.op {
            Op::Block => regions[value.index()].after = add(),
            Op::If | Op::Switch => {
                regions[value.index()] = Region { start: current, latch: 0, after: add() };
                // The first edge of a switch is kept for its default.
                let target = if inst.op == Op::If { add() } else { 0 };
                order.extend((inst.op == Op::If).then_some(target));
                blocks[current].choice = Some(value);
                blocks[current].edges.push(Edge { target, ..Edge::default() });
            }
            Op::Else | Op::Case | Op::Default => {
                let edge = Edge { target: add(), args: Values::new(), cases: body.args(value).into() };
                order.push(edge.target);
                let edges = &mut blocks[region.start].edges;
                if inst.op == Op::Default { edges[0] = edge } else { edges.push(edge) }
            }
            Op::Loop => {
                let region = Region { start: add(), latch: add(), after: add() };
                regions[value.index()] = region;
                order.push(region.start);
                blocks[current].edges.push(jump(region.start));
                (blocks[region.start].header, blocks[region.after].follows_loop) = (Some(value), true);
                let params: Values = body.outputs(value).collect();
                let args: Values =
                    params.iter().map(|&param| body.push(Op::Result, body[param].ty, 0, Flags::empty(), [])).collect();
                blocks[region.latch].params = args.clone();
                blocks[region.latch].edges.push(Edge { target: region.start, args, cases: Values::new() });
            }
            Op::End => order.extend([region.latch, region.after].into_iter().filter(|&block| block != 0)),
            Op::Exit => blocks[current].edges.push(jump(region.after)),
            Op::Continue => blocks[current].edges.push(jump(region.latch)),
            Op::Param | Op::Result => blocks[current].params.push(value),
            Op::Return | Op::Unreachable => blocks[current].edges.push(jump(LAST)),
            _ if ranges[current].is_empty() => ranges[current] = value.index()..value.index() + 1,
            _ => ranges[current].end = value.index() + 1,
        }
    }
    order.push(LAST);
    (blocks, order, ranges)
}

/// How many edges that can be reached lead to each block. The first block has one from outside.
fn entrances(blocks: &[Block], order: &[usize]) -> Vec<u32> {
    let mut counts = vec![0; blocks.len()];
    counts[0] = 1;
    for &block in order {
        if counts[block] > 0 {
            blocks[block].edges.iter().for_each(|edge| counts[edge.target] += 1);
        }
    }
    counts
}

/// Sends edges past the blocks that hold nothing but a jump. As in what DXC writes, a loop keeps a block of its own
/// before it, at its end and after it.
fn bypass(blocks: &mut [Block], order: &[usize], ranges: &[Range<usize>], body: &Body) {
    let uses = body.use_counts();
    let mut is_passage = vec![false; blocks.len()];
    // For each block, the last block and edge that were found to lead to it.
    let mut reached = vec![(usize::MAX, 0); blocks.len()];
    for &index in order.iter().rev() {
        let mut edges = std::mem::take(&mut blocks[index].edges);
        let params = &blocks[index].params;
        let passed = edges.iter().flat_map(|edge| &edge.args).filter(|&&arg| position(params, arg).is_some()).count();
        let only_passes = params.iter().map(|param| uses[param.index()] as usize).sum::<usize>() <= passed;
        for at in 0..edges.len() {
            let through = &blocks[edges[at].target];
            let Some(onward) = through.edges.first().filter(|_| is_passage[edges[at].target]) else { continue };
            let pass = |arg: &Value| position(&through.params, *arg).map_or(*arg, |param| edges[at].args[param]);
            let (target, args): (_, Values) = (onward.target, onward.args.iter().map(pass).collect());
            // A phi has one value for each block that leads to it.
            if reached[target].0 != index || edges[reached[target].1].args == args {
                (reached[target], edges[at].target, edges[at].args) = ((index, at), target, args);
            }
        }
        if edges.len() > 1 && edges.iter().all(|edge| edge.target == edges[0].target) {
            edges.truncate(1);
        }
        blocks[index].choice = blocks[index].choice.filter(|_| edges.len() > 1);
        if let [edge] = &edges[..] {
            let borders_loop =
                blocks[index].follows_loop || [index, edge.target].iter().any(|&block| blocks[block].header.is_some());
            is_passage[index] = ranges[index].is_empty() && only_passes && !borders_loop;
        }
        blocks[index].edges = edges;
    }
}

/// Which of a block's parameters, which are consecutive, a value is.
fn position(params: &[Value], value: Value) -> Option<usize> {
    value.index().checked_sub(params.first()?.index()).filter(|&at| at < params.len())
}

/// Drops the blocks that nothing reaches, and appends to each block one that only it jumps to.
fn join(mut blocks: Vec<Block>, order: &[usize], ranges: &[Range<usize>], body: &mut Body) -> Vec<Block> {
    let entrances = entrances(&blocks, order);
    let mut replaced: Vec<Value> = body.values().collect();
    // For each old block, the new one that it starts or is appended to.
    let mut homes = vec![None; blocks.len()];
    let (mut joined, mut variables): (Vec<Block>, Vec<Value>) = Default::default();
    for &index in order.iter().filter(|&&index| entrances[index] > 0) {
        let Block { params, choice, mut edges, header, .. } = std::mem::take(&mut blocks[index]);
        let home = *homes[index].get_or_insert_with(|| {
            joined.push(Block { params, header: header.filter(|_| entrances[index] > 1), ..Block::default() });
            joined.len() - 1
        });
        let replace = |replaced: &[Value], arg: &mut Value| *arg = replaced.get(arg.index()).copied().unwrap_or(*arg);
        let code = ranges[index].clone().map(Value::local);
        for value in code.clone().chain(choice) {
            body.args_mut(value).iter_mut().for_each(|arg| replace(&replaced, arg));
        }
        variables.extend(code.clone().filter(|&value| body[value].op == Op::Variable));
        joined[home].code.extend(code.filter(|&value| !matches!(body[value].op, Op::Variable | Op::Block)));
        for edge in &mut edges {
            edge.args.iter_mut().for_each(|arg| replace(&replaced, arg));
            if entrances[edge.target] == 1 {
                let params = std::mem::take(&mut blocks[edge.target].params);
                params.iter().zip(edge.args.drain(..)).for_each(|(param, arg)| replaced[param.index()] = arg);
                homes[edge.target] = choice.is_none().then_some(home);
            }
        }
        (joined[home].choice, joined[home].edges) = (choice, edges);
    }
    for edge in joined.iter_mut().flat_map(|block| &mut block.edges) {
        edge.target = homes[edge.target].expect("a block that is reached");
    }
    joined[0].code.splice(0..0, variables);
    joined
}
