//! The graph of basic blocks while it grows, and the order that it ends up in.

use shirr_ir::Value;

use crate::spirv::{Block, Branch, Label};

/// The target of a branch that has not been connected yet.
pub const UNCONNECTED: Label = Label::MAX;

/// What keeps a block from joining its predecessor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Nothing.
    Plain,
    /// A construct merges here.
    Merge,
    /// It heads a loop or is a continue target.
    Pinned,
    /// It is an empty continue target, and its one predecessor may take its place unless that is a merge block.
    Latch,
}

/// One way out of a block: a position in its targets.
#[derive(Clone, Copy)]
pub struct Port {
    pub block: Label,
    pub slot: u32,
}

/// Where control is, during the walk.
#[derive(Clone, Copy)]
pub enum Cursor {
    /// Nowhere: what follows cannot be reached.
    Dead,
    /// At the end of a block that has no branch yet.
    In(Label),
    /// On a branch. It gets a block only if something has to go there.
    On(Port),
}

/// Basic blocks, in an order in which dominators come first.
pub struct Graph {
    pub blocks: Vec<Block>,
    pub roles: Vec<Role>,
    /// A way to each block from an earlier one. For a merge block it starts at the header.
    pub entrances: Vec<Port>,
    pub cursor: Cursor,
}

impl Graph {
    pub fn new() -> Self {
        let mut graph = Self { blocks: Vec::new(), roles: Vec::new(), entrances: Vec::new(), cursor: Cursor::Dead };
        graph.open();
        graph
    }

    pub fn next_label(&self) -> Label {
        self.blocks.len() as Label
    }

    pub fn block(&mut self, label: Label) -> &mut Block {
        &mut self.blocks[label as usize]
    }

    pub fn add(&mut self, role: Role) -> Label {
        self.blocks.push(Block::default());
        self.roles.push(role);
        self.entrances.push(Port { block: UNCONNECTED, slot: 0 });
        self.next_label() - 1
    }

    pub fn connect(&mut self, port: Port, to: Label) {
        self.block(port.block).targets[port.slot as usize] = to;
        self.block(to).predecessors.push(port.block);
    }

    /// Ends a block with a branch to one place.
    pub fn jump(&mut self, label: Label) -> Port {
        let block = self.block(label);
        (block.branch, block.targets) = (Branch::Jump, [UNCONNECTED].into());
        Port { block: label, slot: 0 }
    }

    /// Starts a new block where `port` leads.
    pub fn follow(&mut self, port: Port, role: Role) -> Label {
        let label = self.add(role);
        self.connect(port, label);
        self.entrances[label as usize] = port;
        label
    }

    /// Puts an empty block on a branch, and returns the way out of it.
    pub fn split(&mut self, port: Port) -> Port {
        let label = self.follow(port, Role::Plain);
        self.jump(label)
    }

    /// The block that the next instruction goes in.
    #[inline]
    pub fn open(&mut self) -> Label {
        let label = match self.cursor {
            Cursor::In(label) => return label,
            Cursor::On(port) if self.blocks[port.block as usize].is_plain_jump() => {
                self.block(port.block).targets.clear();
                port.block
            }
            Cursor::On(port) => self.follow(port, Role::Plain),
            Cursor::Dead => self.add(Role::Plain),
        };
        self.cursor = Cursor::In(label);
        label
    }

    /// Ends the current path, and returns its way out.
    pub fn leave(&mut self) -> Port {
        let port = if let Cursor::On(port) = self.cursor {
            port
        } else {
            let label = self.open();
            self.jump(label)
        };
        self.cursor = Cursor::Dead;
        port
    }

    /// Ends the current block and starts another, so that the first can become a header later. Returns the first.
    pub fn cut(&mut self) -> Label {
        let before = self.open();
        let port = self.jump(before);
        self.cursor = Cursor::In(self.follow(port, Role::Plain));
        before
    }

    /// Appends an instruction to the current block.
    #[inline]
    pub fn append(&mut self, value: Value) {
        let (label, index) = (self.open(), value.index() as u32);
        let code = &mut self.block(label).code;
        match code.last_mut() {
            Some(run) if run.end == index => run.end += 1,
            _ => code.push(index..index + 1),
        }
    }

    /// Joins each block that needs no label to its predecessor, and numbers the rest.
    pub fn finish(mut self) -> Vec<Block> {
        let mut labels = vec![UNCONNECTED; self.blocks.len()];
        let mut blocks = Vec::new();
        for first in 0..self.blocks.len() {
            if labels[first] != UNCONNECTED {
                continue;
            }
            labels[first] = blocks.len() as Label;
            let mut block = std::mem::take(&mut self.blocks[first]);
            while let Some(absorbed) = self.absorb(&mut block, self.roles[first] != Role::Merge) {
                labels[absorbed as usize] = labels[first];
            }
            blocks.push(block);
        }
        for block in &mut blocks {
            let declared =
                block.merge.iter_mut().flat_map(|merge| [&mut merge.block].into_iter().chain(&mut merge.latch));
            for label in block.predecessors.iter_mut().chain(&mut block.targets).chain(declared) {
                *label = labels[*label as usize];
            }
            if let Branch::Switch(_, cases) = &mut block.branch {
                cases.retain(|&(_, slot)| block.targets[slot as usize] != block.targets[0]);
            }
        }
        blocks
    }

    /// Makes a successor part of `block`, if one can be, and returns its label.
    fn absorb(&mut self, block: &mut Block, may_be_latch: bool) -> Option<Label> {
        let is_latch = |label: Label| may_be_latch && self.roles[label as usize] == Role::Latch;
        if let Branch::If(_) = block.branch {
            let target = block.targets.iter_mut().find(|target| is_latch(**target))?;
            return Some(std::mem::replace(target, self.blocks[*target as usize].targets[0]));
        }
        let label = (block.branch == Branch::Jump).then(|| block.targets[0])?;
        let is_free = self.roles[label as usize] == Role::Plain || is_latch(label);
        let next = &mut self.blocks[label as usize];
        // A loop's header must end in a plain or conditional branch, and can head nothing else.
        let fits =
            block.merge.is_none() || (next.merge.is_none() && matches!(next.branch, Branch::Jump | Branch::If(_)));
        if !is_free || !fits || next.predecessors.len() != 1 || !next.phis.is_empty() {
            return None;
        }
        block.code.extend(next.code.drain(..));
        block.merge = block.merge.or(next.merge);
        block.marker = next.marker.or(block.marker);
        block.branch = std::mem::take(&mut next.branch);
        block.targets = std::mem::take(&mut next.targets);
        Some(label)
    }
}

impl Block {
    /// Whether more instructions may still be added in front of its unconnected branch.
    fn is_plain_jump(&self) -> bool {
        self.branch == Branch::Jump && self.merge.is_none()
    }
}
