//! Writes each function's body by following its [`Plan`]. Phis become results and parameters here.

use shirr_ir::spirv::Op as Opcode;
use shirr_ir::{Algebra, Body, Func, Line, MAX_ARGS, MAX_REGION_DEPTH, Op, Place, Result, Type, Value, bail, error};
use smallvec::SmallVec;

use super::binary::{Instruction, exactly, split};
use super::graph::Graph;
use super::ids::Definition;
use super::outline::{Block, FunctionOutline, Outline};
use super::structure::{Plan, Step, Unstructured};
use super::{Reader, escapes};

/// The bits of a loop control that the immediate of a `loop` can hold: `Unroll`, `DontUnroll`, `DependencyInfinite`.
const SIMPLE_LOOP_CONTROLS: u32 = 0b111;

/// What is known about a block while its function is written.
#[derive(Clone, Copy, Default)]
struct Target {
    /// The open region that a jump here names, and whether that is an `exit` or a `continue`.
    region: Option<(Op, Value)>,
    /// The latest jump here whose operands are still to be read from the phis.
    last_jump: Option<u32>,
    /// The row of this block, as a predecessor, in the table of incoming values.
    row: Option<u32>,
    /// The source position of its terminator.
    line: Option<Line>,
}

struct Jump {
    from: usize,
    inst: Value,
    previous: Option<u32>,
}

struct Region {
    opener: Value,
    /// The block that follows its end.
    merge: Option<usize>,
    /// The header, if it is a loop.
    header: Option<usize>,
}

/// Tables that every function uses in turn.
#[derive(Default)]
struct Tables {
    targets: Vec<Target>,
    jumps: Vec<Jump>,
    open: Vec<Region>,
    /// A row for each predecessor of some block, with a value for each of its phis.
    incoming: Vec<Value>,
}

struct Writer<'r, 'a> {
    reader: &'r mut Reader<'a>,
    blocks: &'r [Block],
    phis: &'r [u32],
    graph: &'r Graph,
    plan: &'r Plan,
    tables: &'r mut Tables,
}

impl Reader<'_> {
    pub(super) fn functions(&mut self, outline: &Outline) -> Result<()> {
        let (mut graph, mut plan, mut tables) = (Graph::default(), Plan::default(), Tables::default());
        for (function, id) in outline.functions.iter().zip((0..).map(Func::from_u32)) {
            let blocks = &outline.blocks[function.blocks.clone()];
            self.connect(&mut graph, blocks, function.blocks.start)?;
            plan.arrange(&graph).map_err(|Unstructured(block)| unstructured(&blocks[block]))?;
            self.start_function(function, id)?;
            Writer { reader: self, blocks, phis: &outline.phis, graph: &graph, plan: &plan, tables: &mut tables }
                .write()?;
            self.ids.first_local += self.out.body.len() as u32;
            let written = &mut self.out.module.functions[id];
            (written.body, written.definition) = (std::mem::take(&mut self.out.body), self.debug.definition.take());
            if blocks.len() > 1 {
                escapes::repair(self.out.module, id).map_err(|error| self.words.at(function.start).blame(error))?;
            }
        }
        Ok(())
    }

    fn start_function(&mut self, function: &FunctionOutline, id: Func) -> Result<()> {
        self.out.body = Body::with_capacity(function.params.len() + function.size + function.size / 8);
        self.clear_position();
        for (index, &at) in function.params.iter().enumerate() {
            let (inst, ty) = (self.words.at(at), self.out.module.functions[id].params[index].0);
            let param = self.out.push(Op::Param, ty, 0, &[]);
            exactly(inst.operands).and_then(|[_, id]| self.bind(id, ty, param)).map_err(|error| inst.blame(error))?;
        }
        Ok(())
    }
}

fn unstructured(block: &Block) -> shirr_ir::Error {
    error!(Invalid, "a branch to this block breaks the rules of structured control flow")
        .at(Place::Word(block.start as usize - 2))
}

impl<'r, 'a> Writer<'r, 'a> {
    fn write(&mut self) -> Result<()> {
        self.tables.targets.clear();
        self.tables.targets.resize(self.blocks.len(), Target::default());
        self.tables.jumps.clear();
        let mut current = 0;
        for &step in &self.plan.steps {
            if let Step::Code(block) | Step::Arm { from: block, .. } = step {
                current = block;
            }
            self.step(step).map_err(|error| self.terminator(current).blame(error))?;
        }
        Ok(())
    }

    fn step(&mut self, step: Step) -> Result<()> {
        match step {
            Step::Code(block) => self.code(block),
            Step::Fall { from, to } => self.fall(from, to),
            Step::Jump { from, to } => self.jump(from, to),
            Step::Guard { from, edge } => self.guard(from, edge),
            Step::Wrap(outermost) => std::iter::successors(outermost, |&join| self.plan.inner(join))
                .try_for_each(|join| self.open(Op::Block, 0, &[], Some(join), None).map(drop)),
            Step::Select { header, merge } => self.select(header, merge),
            Step::Loop { header, merge } => self.open_loop(header, merge),
            Step::Arm { from, edge } => self.arm(from, edge),
            Step::Close => self.close(),
        }
    }

    fn terminator(&self, block: usize) -> Instruction<'a> {
        self.reader.words.at(self.blocks[block].terminator)
    }

    /// The condition or selector of a block's branch.
    fn selector(&self, block: usize) -> Result<Value> {
        self.reader.ids.value(self.terminator(block).operands[0])
    }

    fn code(&mut self, block: usize) -> Result<()> {
        let Block { start: mut at, terminator, .. } = self.blocks[block];
        let end = terminator + u32::from(self.graph.nodes[block].edges.is_empty());
        self.reader.clear_position();
        while at < end {
            let inst = self.reader.words.at(at);
            self.reader.instruction(inst).map_err(|error| inst.blame(error))?;
            at = inst.end() as u32;
        }
        self.tables.targets[block].line = self.reader.out.line;
        Ok(())
    }

    fn open(
        &mut self,
        op: Op,
        hints: u32,
        args: &[Value],
        merge: Option<usize>,
        header: Option<usize>,
    ) -> Result<Value> {
        if self.tables.open.len() == MAX_REGION_DEPTH {
            bail!(Limit, "control flow nests more than {MAX_REGION_DEPTH} deep");
        }
        let opener = self.reader.out.open(op, hints, args);
        self.tables.open.push(Region { opener, merge, header });
        for (block, op) in [(merge, Op::Exit), (header, Op::Continue)] {
            if let Some(block) = block {
                self.tables.targets[block].region = Some((op, opener));
            }
        }
        Ok(opener)
    }

    fn select(&mut self, header: usize, merge: Option<usize>) -> Result<()> {
        let node = &self.graph.nodes[header];
        if node.edges.len() == 1 {
            return self.open(Op::Block, 0, &[], merge, None).map(drop);
        }
        let control = self.blocks[header].merge.map(|at| self.reader.words.at(at));
        let hints = control.filter(|inst| inst.is(Opcode::SelectionMerge)).map_or(0, |inst| inst.operands[1] & 0b11);
        let op = if node.is_switch { Op::Switch } else { Op::If };
        self.open(op, hints, &[self.selector(header)?], merge, None).map(drop)
    }

    fn arm(&mut self, from: usize, edge: usize) -> Result<()> {
        let (edges, out) = (&self.graph.nodes[from].edges, &mut self.reader.out);
        let Some(&Region { opener, .. }) = self.tables.open.last() else { return Ok(()) };
        out.line = self.tables.targets[from].line;
        match out.body[opener].op {
            Op::If if edge != edges.start => out.mark(Op::Else, opener, &[]),
            Op::Switch if edge + 1 == edges.end => out.mark(Op::Default, opener, &[]),
            Op::Switch => {
                let scalar = out.type_of(out.body.args(opener)[0]).scalar();
                let scalar = scalar.ok_or_else(|| error!(Invalid, "the selector is no integer"))?;
                let values = self.graph.cases(edge).map(|bits| out.module.constants.scalar(scalar, bits).into());
                let values: SmallVec<Value, 4> = values.collect();
                out.mark(Op::Case, opener, &values)
            }
            _ => opener,
        };
        Ok(())
    }

    fn guard(&mut self, from: usize, edge: usize) -> Result<()> {
        let region = self.open(Op::If, 0, &[self.selector(from)?], None, None)?;
        for side in self.graph.nodes[from].edges.clone() {
            self.arm(from, side)?;
            if side == edge { self.jump(from, self.graph.edges[edge])? } else { self.reader.out.exit(region, &[]) }
        }
        self.tables.open.pop();
        self.reader.out.mark(Op::End, region, &[]);
        Ok(())
    }

    /// Writes an `exit` or a `continue`. It gets its operands when the region closes.
    fn jump(&mut self, from: usize, to: usize) -> Result<()> {
        let Tables { targets, jumps, .. } = self.tables;
        let (op, region) = targets[to].region.ok_or_else(|| unstructured(&self.blocks[to]))?;
        let inst = self.reader.out.mark(op, region, &[]);
        if !self.blocks[to].phis.is_empty() {
            let previous = targets[to].last_jump.replace(jumps.len() as u32);
            jumps.push(Jump { from, inst, previous });
        }
        Ok(())
    }

    fn fall(&mut self, from: usize, to: usize) -> Result<()> {
        if !self.blocks[to].phis.is_empty() {
            self.gather(to, &[from])?;
        }
        self.each_phi(to, |this, index, id, ty| this.reader.alias(id, ty, this.tables.incoming[index]).map(drop))
    }

    /// Opens a loop. The header's phis stand for their first values, and are redefined as its parameters.
    fn open_loop(&mut self, header: usize, merge: Option<usize>) -> Result<()> {
        let mut first_values = SmallVec::<Value, 8>::new();
        self.each_phi(header, |this, _, id, _| this.reader.ids.value(id).map(|value| first_values.push(value)))?;
        let control = self.blocks[header].merge.map_or(&[][..], |at| &self.reader.words.at(at).operands[2..]);
        let ([mask], _) = split(control)?;
        let mut hints = mask & SIMPLE_LOOP_CONTROLS;
        if mask != hints {
            self.reader.out.module.loop_controls.push(control.to_vec());
            hints |= (self.reader.out.module.loop_controls.len() as u32) << 8;
        }
        let region = self.open(Op::Loop, hints, &first_values, merge, Some(header))?;
        self.each_phi(header, |this, index, id, ty| {
            this.reader.ids.entry(id)?.definition = Definition::Nothing;
            this.reader.bind(id, ty, region.offset(1 + index))
        })
    }

    fn close(&mut self) -> Result<()> {
        let Some(Region { opener, merge, header }) = self.tables.open.pop() else { return Ok(()) };
        header.into_iter().chain(merge).try_for_each(|to| self.complete_jumps(to))?;
        self.reader.out.mark(Op::End, opener, &[]);
        let Some(merge) = merge else {
            self.reader.out.statement(Op::Unreachable, 0, &[]);
            return Ok(());
        };
        self.each_phi(merge, |this, _, id, ty| {
            let result = this.reader.out.push(Op::Result, ty, 0, &[]);
            this.reader.bind(id, ty, result)
        })
    }

    /// Gives the jumps to a block their operands, now that there will be no more of them.
    fn complete_jumps(&mut self, to: usize) -> Result<()> {
        let Tables { targets, jumps, .. } = &mut *self.tables;
        targets[to].region = None;
        let Some(last) = targets[to].last_jump.take() else { return Ok(()) };
        let chain = std::iter::successors(Some(&jumps[last as usize]), |jump| Some(&jumps[jump.previous? as usize]));
        let (sources, insts): (SmallVec<usize, 4>, SmallVec<Value, 4>) = chain.map(|it| (it.from, it.inst)).unzip();
        self.gather(to, &sources)?;
        for (&inst, row) in insts.iter().zip(self.tables.incoming.chunks(self.blocks[to].phis.len())) {
            self.reader.out.body.set_args(inst, row.iter().copied());
        }
        Ok(())
    }

    fn phis_of(&self, block: usize) -> &'r [u32] {
        let range = &self.blocks[block].phis;
        &self.phis[range.start as usize..range.end as usize]
    }

    /// Calls `visit` with the index, id and declared type of each of a block's phis.
    fn each_phi(
        &mut self,
        block: usize,
        mut visit: impl FnMut(&mut Self, usize, u32, Type) -> Result<()>,
    ) -> Result<()> {
        for (index, &at) in self.phis_of(block).iter().enumerate() {
            let phi = self.reader.words.at(at);
            split(phi.operands)
                .and_then(|([ty, id], _)| visit(self, index, id, self.reader.ids.ty(ty)?))
                .map_err(|error| phi.blame(error))?;
        }
        Ok(())
    }

    /// Fills the table of incoming values for the phis of `to`, with a row for each of `sources`.
    fn gather(&mut self, to: usize, sources: &[usize]) -> Result<()> {
        let (phis, words) = (self.phis_of(to), self.reader.words);
        if phis.len() > MAX_ARGS {
            bail!(Limit, "a block has more than {MAX_ARGS} phis");
        }
        let missing = |at: u32| words.at(at).blame(error!(Invalid, "there is no value for some predecessor"));
        // Checked first, so that the table is never larger than the input.
        if let Some(&short) = phis.iter().find(|&&at| words.at(at).operands.len() < 2 + 2 * sources.len()) {
            return Err(missing(short));
        }
        let Tables { targets, incoming, .. } = &mut *self.tables;
        incoming.clear();
        incoming.resize(sources.len() * phis.len(), Value::NONE);
        sources.iter().zip(0..).for_each(|(&from, row)| targets[from].row = Some(row));
        for (column, phi) in phis.iter().map(|&at| words.at(at)).enumerate() {
            for &[value, parent] in phi.operands[2..].as_chunks().0 {
                if let Some(row) = targets[self.reader.label(self.graph, parent).map_err(|it| phi.blame(it))?].row {
                    let value = self.reader.ids.value(value).map_err(|error| phi.blame(error))?;
                    incoming[row as usize * phis.len() + column] = value;
                }
            }
        }
        sources.iter().for_each(|&from| targets[from].row = None);
        incoming.iter().position(|&it| it == Value::NONE).map_or(Ok(()), |at| Err(missing(phis[at % phis.len()])))
    }
}
