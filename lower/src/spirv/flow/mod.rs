//! Turns regions into SPIR-V's structured basic blocks.
//!
//! An exit may name any enclosing region. A SPIR-V branch may only reach the merge of its own selection, the merge of
//! the nearest switch, or the merge or continue target of the nearest loop. So an exit starts as an [`Edge`] with no
//! destination, and each construct that closes around it either lets it pass or takes it through its merge block.
//!
//! A `block` needs no construct. Where an exit cannot pass a selection, the cheapest of these is used:
//!
//! 1. If only one path goes on, the selection stays open and the following code nests in that path.
//! 2. If the region that is left is followed only by a loop's increment and test, those become the continue construct.
//! 3. Otherwise that region is wrapped in a switch with one case.
//!
//! Only an exit that cannot pass a loop or a switch needs a flag, which is tested after the merge.
//!
//! Vulkan promises that paths reconverge at a merge block, but not at a continue target. So in a loop with a barrier, a
//! derivative or the like, paths always meet at a merge block before they continue.

mod close;
mod graph;

use shirr_ir::{Body, Effect, Flags, Hints, MAX_REGION_DEPTH, Module, Op, Regions, Result, Value, bail};
use smallvec::SmallVec;

use self::graph::{Cursor, Graph, Port, Role, UNCONNECTED};
use super::{Block, Branch, Label, Merge};

/// Exits that each leave a different one of many nested loops need flags out of all proportion. This is the limit.
const FREE_PHI_OPERANDS: usize = 1 << 22;
const PHI_OPERANDS_PER_INSTRUCTION: usize = 64;

type Args = SmallVec<Value, 4>;

/// Where an exit goes: past the end of an open region, or back to the start of a loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    /// The region's position among the open frames.
    depth: usize,
    restarts: bool,
}

/// An exit on its way out.
struct Edge {
    port: Port,
    target: Target,
    args: Args,
    /// Whether it has passed a construct, so that its block lies inside one.
    has_passed: bool,
}

/// What stands for an open region in SPIR-V.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Nothing so far. An `if` is one of these around a selection.
    Plain,
    /// Its end is the continue target of the loop around it.
    Latch,
    Selection,
    Switch,
    Loop,
}

/// An open region or construct.
#[derive(Clone, Copy)]
struct Frame {
    kind: Kind,
    /// Its opening marker. A loop's `end` stands for a plain region around the loop's body, which `continue`s leave.
    region: Value,
    /// The block that declares the construct, or would.
    header: Label,
    /// The edges from here on start inside it.
    first_edge: usize,
    /// For a selection that has outlived its `if`: the slot of the arm that goes on.
    kept_open: Option<usize>,
    /// How deeply the constructs that have closed inside it nest.
    nesting: usize,
}

#[derive(Clone, Copy, Default)]
struct LoopFacts {
    continues: u32,
    /// Whether something in it may depend on which invocations are together.
    is_convergent: bool,
}

fn survey_loops(body: &Body) -> Vec<LoopFacts> {
    let (mut loops, mut last_convergent) = (vec![LoopFacts::default(); body.len()], None);
    for (value, inst) in body.values().zip(body.insts()) {
        match inst.op {
            Op::Continue => loops[inst.region().index()].continues += 1,
            Op::End => loops[inst.region().index()].is_convergent = last_convergent > Some(inst.region()),
            Op::Barrier | Op::Call | Op::Opaque => last_convergent = Some(value),
            op if op.effect() == Effect::Convergent => last_convergent = Some(value),
            _ => {}
        }
    }
    loops
}

struct Flow<'a> {
    module: &'a mut Module,
    body: &'a mut Body,
    regions: Regions,
    /// By the position of its opening marker.
    loops: Vec<LoopFacts>,
    /// Whether fewer instructions matter more than the shapes that drivers know best.
    compact: bool,
    graph: Graph,
    frames: Vec<Frame>,
    edges: Vec<Edge>,
    /// How many more operands phis may have.
    operands_left: usize,
    /// What each `result` turned out to be.
    results: Vec<Value>,
}

/// The basic blocks of `body`. Phis are appended to it, and results are replaced by them or by their only value.
pub fn flatten(module: &mut Module, body: &mut Body, compact: bool) -> Result<Vec<Block>> {
    let (regions, length) = (Regions::new(body), body.len());
    let operands_left = FREE_PHI_OPERANDS + PHI_OPERANDS_PER_INSTRUCTION * length;
    let (graph, loops, results) = (Graph::new(), survey_loops(body), body.values().collect());
    let mut flow =
        Flow { module, body, regions, loops, compact, graph, frames: vec![], edges: vec![], operands_left, results };

    let mut at = Value::local(0);
    while at.index() < length {
        let op = flow.body[at].op;
        if matches!(flow.graph.cursor, Cursor::Dead) && !matches!(op, Op::Else | Op::Case | Op::Default | Op::End) {
            at = flow.regions.arm(at).map_or(Value::local(length), |arm| flow.regions.next(arm));
            continue;
        }
        flow.step(at, op)?;
        at = at.offset(1);
    }
    flow.close_above(0)?;
    Ok(flow.graph.finish())
}

impl Flow<'_> {
    #[inline]
    fn step(&mut self, at: Value, op: Op) -> Result<()> {
        for arg in self.body.args_mut(at) {
            *arg = self.results.get(arg.index()).copied().unwrap_or(*arg);
        }
        match op {
            Op::Param | Op::Result => {}
            Op::Block => self.open_plain(at),
            Op::If => self.open_if(at),
            Op::Switch => self.open_switch(at),
            Op::Loop => self.open_loop(at),
            Op::Else | Op::Case | Op::Default => self.start_arm(at)?,
            Op::End => {
                let region = self.body[at].region();
                if self.has_wrapped_body(region) {
                    self.end(at)?;
                }
                self.end(region)?;
            }
            Op::Exit | Op::Continue => self.exit(at),
            _ => {
                self.graph.append(at);
                if op.effect() == Effect::Terminator {
                    let label = self.graph.open();
                    self.graph.block(label).branch = Branch::Leaves;
                    self.graph.cursor = Cursor::Dead;
                }
            }
        }
        Ok(())
    }

    fn push_frame(&mut self, kind: Kind, region: Value, header: Label) {
        self.frames.push(Frame { kind, region, header, first_edge: self.edges.len(), kept_open: None, nesting: 0 });
    }

    /// Wrapping regions in switches can take a function past SPIR-V's limit on nesting.
    fn pop_frame(&mut self) -> Result<()> {
        let is_construct = |frame: &Frame| !matches!(frame.kind, Kind::Plain | Kind::Latch);
        let nesting = self.frames.pop().map_or(0, |frame| frame.nesting + usize::from(is_construct(&frame)));
        if nesting > MAX_REGION_DEPTH {
            bail!(Limit, "in SPIR-V, control flow would nest more than {MAX_REGION_DEPTH} deep");
        }
        if let Some(outer) = self.frames.last_mut() {
            outer.nesting = outer.nesting.max(nesting);
        }
        Ok(())
    }

    /// Makes `label` the header of a construct whose merge block is not known yet.
    fn make_header(&mut self, label: Label, branch: Branch, marker: Option<Value>) {
        let hints = Hints(marker.map_or(0, |marker| self.body[marker].imm));
        let block = self.graph.block(label);
        block.targets = smallvec::from_elem(UNCONNECTED, if let Branch::If(_) = branch { 2 } else { 1 });
        (block.branch, block.marker) = (branch, marker);
        block.merge = Some(Merge { block: UNCONNECTED, latch: None, hints });
    }

    fn open_plain(&mut self, region: Value) {
        let before = self.graph.cut();
        self.push_frame(Kind::Plain, region, before);
    }

    /// The condition that an `if` branches on, and the slot of its first arm: a negation only swaps the slots.
    fn condition(&self, region: Value) -> (Value, u32) {
        let condition = self.body.args(region)[0];
        self.body.matches(condition, Op::Not).map_or((condition, 0), |negated| (negated[0], 1))
    }

    fn open_if(&mut self, region: Value) {
        self.open_plain(region);
        let (header, (condition, slot)) = (self.graph.open(), self.condition(region));
        self.make_header(header, Branch::If(condition), Some(region));
        self.push_frame(Kind::Selection, region, header);
        self.graph.cursor = Cursor::On(Port { block: header, slot });
    }

    fn open_switch(&mut self, region: Value) {
        let header = self.graph.open();
        self.make_header(header, Branch::Switch(self.body.args(region)[0], Vec::new()), Some(region));
        self.push_frame(Kind::Switch, region, header);
        self.graph.cursor = Cursor::Dead;
    }

    fn open_loop(&mut self, region: Value) {
        let before = self.graph.open();
        let port = self.graph.jump(before);
        let header = self.graph.follow(port, Role::Pinned);
        self.make_header(header, Branch::Jump, Some(region));
        let first = region.index() as u32 + 1;
        self.graph.block(header).phis = first..first + self.body.args(region).len() as u32;
        self.push_frame(Kind::Loop, region, header);
        self.graph.cursor = Cursor::On(Port { block: header, slot: 0 });
        if self.has_wrapped_body(region) {
            self.open_plain(self.regions.end(region));
        }
    }

    /// Whether a region is a loop whose paths must meet before they continue.
    fn has_wrapped_body(&self, region: Value) -> bool {
        matches!(self.loops[region.index()], LoopFacts { continues: 2.., is_convergent: true })
    }

    fn start_arm(&mut self, marker: Value) -> Result<()> {
        let (op, region) = (self.body[marker].op, self.body[marker].region());
        let depth = self.depth_of(region) + usize::from(op == Op::Else);
        self.close_above(depth + 1)?;
        let header = self.frames[depth].header;
        let mut slot = if op == Op::Else { 1 - self.condition(region).1 } else { 0 };
        if let (Op::Case, Block { branch: Branch::Switch(_, cases), targets, .. }) = (op, self.graph.block(header)) {
            slot = targets.len() as u32;
            targets.push(UNCONNECTED);
            cases.extend(self.body.args(marker).iter().filter_map(|&case| Some((self.module.known(case)?, slot))));
        }
        self.graph.cursor = Cursor::On(Port { block: header, slot });
        Ok(())
    }

    fn depth_of(&self, region: Value) -> usize {
        let is_its = |frame: &Frame| frame.region == region && frame.kind != Kind::Selection;
        self.frames.iter().rposition(is_its).expect("an enclosing region")
    }

    /// The results or parameters that edges to `target` supply.
    fn outputs(&self, target: Target) -> impl ExactSizeIterator<Item = Value> + use<> {
        let region = self.frames[target.depth].region;
        self.body.outputs(match self.body[region].op {
            Op::End => self.body[region].region(),
            _ if target.restarts => region,
            _ => self.regions.end(region),
        })
    }

    /// Starts an edge. If its region's end only leads to another exit, the edge goes where that one does.
    fn exit(&mut self, mut exit: Value) {
        let mut args = Args::from(self.body.args(exit));
        let is_plain = |exit: Value| matches!(self.body[self.body[exit].region()].op, Op::Block | Op::If);
        while is_plain(exit) {
            let first_result = self.regions.end(self.body[exit].region()).offset(1);
            let next = first_result.offset(args.len());
            let goes_on = match self.body[next].op {
                Op::Exit => self.compact || is_plain(next),
                Op::Continue => self.compact && !self.loops[self.body[next].region().index()].is_convergent,
                _ => false,
            };
            if !goes_on {
                break;
            }
            let value_of = |&arg: &Value| match arg.index().checked_sub(first_result.index()) {
                Some(position) if arg.is_local() => args[position],
                _ => self.results.get(arg.index()).copied().unwrap_or(arg),
            };
            (args, exit) = (self.body.args(next).iter().map(value_of).collect(), next);
        }
        let (region, restarts) = (self.body[exit].region(), self.body[exit].op == Op::Continue);
        let depth = self.depth_of(region) + usize::from(restarts && self.has_wrapped_body(region));
        self.leave(Target { depth, restarts }, args);
    }

    fn leave(&mut self, target: Target, args: Args) {
        self.edges.push(Edge { port: self.graph.leave(), target, args, has_passed: false });
    }

    /// Goes on at the cursor after a region that has ended with these results.
    fn go_on(&mut self, region: Value, args: Args) {
        if self.body[region].op == Op::End {
            return self.leave(Target { depth: self.depth_of(self.body[region].region()), restarts: true }, args);
        }
        for (result, arg) in self.body.outputs(self.regions.end(region)).zip(args) {
            let is_marked = |value: Value| self.body[value].flags.contains(Flags::NON_UNIFORM);
            if is_marked(result) && arg.is_local() && !is_marked(arg) {
                self.body[result].op = Op::Copy;
                self.body.set_args(result, [arg]);
            } else {
                self.results[result.index()] = arg;
            }
        }
    }

    /// Whether all that follows the region at `depth` can be the continue construct of the loop around it: code
    /// without branches, and then the loop's only `continue`, perhaps with a last test.
    fn can_be_latch(&self, depth: usize) -> bool {
        let Some(Frame { kind: Kind::Loop, region: the_loop, .. }) =
            depth.checked_sub(1).map(|outer| self.frames[outer])
        else {
            return false;
        };
        if !matches!(self.loops[the_loop.index()], LoopFacts { continues: 1, is_convergent: false }) {
            return false;
        }
        let (start, end) =
            (self.regions.end(self.frames[depth].region).index() + 1, self.regions.end(the_loop).index());
        let tail = &self.body.insts()[start..end];
        let straight = tail.iter().take_while(|inst| !matches!(inst.op.effect(), Effect::Marker | Effect::Terminator));
        let test = Value::local(start + straight.count());
        let role = |inst: &shirr_ir::Inst| match inst.op {
            Op::Exit if inst.region() == test => Op::End,
            Op::Exit | Op::Continue if inst.region() != the_loop => Op::Return,
            Op::If if inst.imm != 0 => Op::Return,
            op => op,
        };
        let ending: SmallVec<Op, 8> = self.body.insts()[test.index()..end].iter().take(7).map(role).collect();
        use Op::{Continue, Else, End, Exit, If, Unreachable};
        matches!(
            ending[..],
            [Continue]
                | [If, Exit, Else, End, End, Continue]
                | [If, End, Else, Exit, End, Continue]
                | [If, Exit, Else, Continue, End, Unreachable]
                | [If, Continue, Else, Exit, End, Unreachable]
        )
    }
}
