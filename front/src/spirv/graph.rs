//! The control-flow graph of one function. Blocks are numbered from its first.

use std::ops::Range;

use shirr_ir::spirv::Op as Opcode;
use shirr_ir::{Result, Type, bail};

use super::Reader;
use super::binary::{Instruction, exactly, number, split};
use super::ids::Definition;
use super::outline::Block;

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// Each block's distinct successors: true before false, and a switch's default last.
    pub edges: Vec<usize>,
    /// The edge and the value of each case of a switch, sorted by edge.
    cases: Vec<(usize, u64)>,
    /// For each block, the last edge that leads to it.
    last_edge_to: Vec<Option<usize>>,
    /// The index of the function's first block in the outline.
    first: usize,
}

pub struct Node {
    /// Indices into [`Graph::edges`].
    pub edges: Range<usize>,
    pub is_switch: bool,
    /// The merge block, if this is a header.
    pub merge: Option<usize>,
    /// The continue target, if this is the header of a loop.
    pub continuing: Option<usize>,
}

impl Graph {
    pub fn successors(&self, block: usize) -> &[usize] {
        &self.edges[self.nodes[block].edges.clone()]
    }

    /// The values for which a switch takes an edge: none for its default.
    pub fn cases(&self, edge: usize) -> impl Iterator<Item = u64> {
        let first = self.cases.partition_point(|case| case.0 < edge);
        self.cases[first..].iter().take_while(move |case| case.0 == edge).map(|case| case.1)
    }

    /// The edge to `to` among those from `first` on, new if need be.
    fn edge(&mut self, first: usize, to: usize) -> usize {
        let edge = self.last_edge_to[to].filter(|&edge| edge >= first).unwrap_or_else(|| {
            self.edges.push(to);
            self.edges.len() - 1
        });
        *self.last_edge_to[to].insert(edge)
    }
}

impl Reader<'_> {
    /// Makes `graph` that of these blocks, the first of which has index `first` in the outline.
    pub(super) fn connect(&self, graph: &mut Graph, blocks: &[Block], first: usize) -> Result<()> {
        graph.nodes.clear();
        graph.edges.clear();
        graph.cases.clear();
        graph.last_edge_to.clear();
        graph.last_edge_to.resize(blocks.len(), None);
        graph.first = first;
        for block in blocks {
            let (terminator, first_edge) = (self.words.at(block.terminator), graph.edges.len());
            self.add_edges(graph, terminator).map_err(|error| terminator.blame(error))?;
            let (edges, is_switch) = (first_edge..graph.edges.len(), terminator.is(Opcode::Switch));
            let mut node = Node { edges, is_switch, merge: None, continuing: None };
            if let Some(merge) = block.merge.map(|at| self.words.at(at)) {
                self.read_merge(graph, merge, &mut node).map_err(|error| merge.blame(error))?;
            }
            graph.nodes.push(node);
        }
        Ok(())
    }

    /// The block that a label stands for.
    pub(super) fn label(&self, graph: &Graph, id: u32) -> Result<usize> {
        match self.ids.get(id).definition {
            Definition::Label(index) if (index as usize).wrapping_sub(graph.first) < graph.last_edge_to.len() => {
                Ok(index as usize - graph.first)
            }
            _ => Err(self.ids.is_not(id, "a block of this function")),
        }
    }

    fn read_merge(&self, graph: &Graph, inst: Instruction, node: &mut Node) -> Result<()> {
        let ([merge, second], _) = split(inst.operands)?;
        node.merge = Some(self.label(graph, merge)?);
        node.continuing = inst.is(Opcode::LoopMerge).then(|| self.label(graph, second)).transpose()?;
        Ok(())
    }

    fn add_edges(&self, graph: &mut Graph, inst: Instruction) -> Result<()> {
        let first = graph.edges.len();
        if inst.is(Opcode::Branch) {
            let [to] = exactly(inst.operands)?;
            graph.edge(first, self.label(graph, to)?);
        } else if inst.is(Opcode::BranchConditional) {
            let ([_, yes, no], _) = split(inst.operands)?;
            graph.edge(first, self.label(graph, yes)?);
            graph.edge(first, self.label(graph, no)?);
        } else if inst.is(Opcode::Switch) {
            let ([selector, default], cases) = split(inst.operands)?;
            let width = if self.ids.get(selector).declared.signless() == Type::U64 { 2 } else { 1 };
            if cases.len() % (width + 1) != 0 {
                bail!(Invalid, "a case has no target");
            }
            let first_case = graph.cases.len();
            for case in cases.chunks_exact(width + 1).filter(|case| case[width] != default) {
                let edge = graph.edge(first, self.label(graph, case[width])?);
                graph.cases.push((edge, number(&case[..width])));
            }
            graph.cases[first_case..].sort_by_key(|case| case.0);
            graph.edge(first, self.label(graph, default)?);
        }
        Ok(())
    }
}
