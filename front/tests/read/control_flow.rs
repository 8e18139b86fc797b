//! Random control-flow graphs compute the same once they are regions.
//!
//! Every block hashes a running value, its own number and the value of one of its dominators, and branches on the
//! result. So the answer depends on the exact path, on every phi, and on values that leave regions by dominance.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use shirr_ir::interpret::{Inputs, call};
use shirr_ir::{Func, Module, Number, Type};

use crate::{framed, read};

#[derive(Clone, Debug, Default)]
struct Block {
    /// None for a return, one for a branch, two for a conditional, and more for a switch.
    targets: Vec<usize>,
    merge: Option<usize>,
    continuing: Option<usize>,
}

/// Builds a graph that keeps SPIR-V's rules, from a tape of choices.
struct Generator {
    blocks: Vec<Block>,
    tape: std::vec::IntoIter<u8>,
}

impl Generator {
    fn choose(&mut self, count: usize) -> usize {
        usize::from(self.tape.next().unwrap_or(0)) % count
    }

    fn block(&mut self) -> usize {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    /// Fills in code from `at` on that ends at `end`, or at one of the `exits` of the constructs around it.
    fn sequence(&mut self, mut at: usize, end: usize, exits: &[usize]) {
        loop {
            let (kind, exit) = (self.choose(10), exits.get(self.choose(exits.len().max(1))).copied().unwrap_or(end));
            if kind < 4 {
                self.blocks[at].targets = [vec![end], vec![end], vec![exit], vec![]][kind].clone();
                return;
            }
            let next = self.block();
            match kind {
                4 => self.blocks[at].targets = if self.choose(2) == 0 { vec![exit, next] } else { vec![next, exit] },
                5 | 6 => self.selection(at, next, 2, exits),
                7 => self.selection(at, next, 4, exits),
                _ => self.repeat(at, next),
            }
            at = next;
        }
    }

    fn selection(&mut self, header: usize, merge: usize, arms: usize, exits: &[usize]) {
        let starts: Vec<usize> = (0..arms).map(|_| if self.choose(5) == 0 { merge } else { self.block() }).collect();
        self.blocks[header] = Block { targets: starts.clone(), merge: Some(merge), continuing: None };
        let exits = if arms > 2 { [exits, &[merge]].concat() } else { exits.to_vec() };
        let meeting = if self.choose(4) == 0 { self.block() } else { merge };
        for (index, &start) in starts.iter().enumerate().filter(|(_, start)| **start != merge) {
            let falls_into = starts.get(index + 1).filter(|_| arms > 2 && self.choose(2) == 0);
            self.sequence(start, falls_into.copied().unwrap_or(meeting), &exits);
        }
        if meeting != merge {
            self.sequence(meeting, merge, &exits);
        }
    }

    fn repeat(&mut self, before: usize, merge: usize) {
        let [header, body, continuing, middle, latch] = [(); 5].map(|()| self.block());
        self.blocks[before].targets = vec![header];
        let (targets, continuing) = match self.choose(4) {
            0 => (vec![header, merge], header),
            1 => (vec![body], continuing),
            _ => (vec![body, merge], continuing),
        };
        self.blocks[header] = Block { targets, merge: Some(merge), continuing: Some(continuing) };
        if continuing != header {
            self.sequence(body, continuing, &[merge, continuing]);
            self.blocks[continuing] = Block { targets: vec![middle, latch], merge: Some(latch), continuing: None };
            self.blocks[middle].targets = vec![latch];
            self.blocks[latch].targets = if self.choose(2) == 0 { vec![header] } else { vec![merge, header] };
        }
    }
}

fn reachable(blocks: &[Block], without: usize) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; blocks.len()], vec![0]);
    while let Some(block) = pending.pop() {
        if block != without && !std::mem::replace(&mut seen[block], true) {
            pending.extend(&blocks[block].targets);
        }
    }
    seen
}

/// One strict dominator of each block, or the entry.
fn dominators(blocks: &[Block]) -> Vec<usize> {
    let (mut chosen, live) = (vec![0; blocks.len()], reachable(blocks, usize::MAX));
    for dominator in 1..blocks.len() {
        let avoidable = reachable(blocks, dominator);
        let dominated = (0..blocks.len()).filter(|&it| live[it] && !avoidable[it] && it != dominator);
        dominated.filter(|block| (block * 7 + dominator) % 3 != 0).for_each(|block| chosen[block] = dominator);
    }
    chosen
}

fn to_spirv(blocks: &[Block], dominators: &[usize]) -> Vec<u8> {
    let mut constants = String::from("%prime = OpConstant %u32 2654435761; %30 = OpConstant %u32 30");
    let mut text = String::from("%w0 = OpCopyObject %u32 %n; OpBranch %b1;");
    for (at, block) in blocks.iter().enumerate().skip(1) {
        let sources = (0..blocks.len()).filter(|&from| blocks[from].targets.contains(&at));
        let phi: String = sources.map(|from| format!(" %w{from} %b{from}").replace("%b0", "%entry")).collect();
        write!(constants, "; %k{at} = OpConstant %u32 {at}").unwrap();
        write!(
            text,
            "%b{at} = OpLabel; %v{at} = OpPhi %u32{phi}; %s{at} = OpIAdd %u32 %v{at} %w{}; %t{at} = OpIAdd %u32 %s{at} %k{at}
             %w{at} = OpIMul %u32 %t{at} %prime; %top{at} = OpShiftRightLogical %u32 %w{at} %30
             %c{at} = OpULessThan %bool %top{at} %2;",
            dominators[at]
        )
        .unwrap();
        text += &match (block.merge, block.continuing) {
            (Some(merge), Some(continuing)) => format!("OpLoopMerge %b{merge} %b{continuing} None;"),
            (Some(merge), None) => format!("OpSelectionMerge %b{merge} None;"),
            (None, _) => String::new(),
        };
        text += &match block.targets[..] {
            [to] => format!("OpBranch %b{to};"),
            [yes, no] => format!("OpBranchConditional %c{at} %b{yes} %b{no};"),
            [a, b, c, d] => format!("OpSwitch %top{at} %b{d} 0 %b{a} 1 %b{b} 2 %b{c};"),
            _ => format!("OpReturnValue %w{at};"),
        };
    }
    framed(&constants, &text)
}

/// Follows the graph itself, and gives up if it does not end soon.
fn follow(blocks: &[Block], dominators: &[usize], input: u32) -> Option<u32> {
    let (mut values, mut at, mut value) = (vec![input; blocks.len()], 1, input);
    for _ in 0..200 {
        value = value.wrapping_add(values[dominators[at]]).wrapping_add(at as u32).wrapping_mul(2654435761);
        values[at] = value;
        match blocks[at].targets.get((value >> 30) as usize * blocks[at].targets.len() / 4) {
            Some(&next) => at = next,
            None => return Some(value),
        }
    }
    None
}

fn assert_agrees(blocks: &[Block], dominators: &[usize], module: &Module) {
    for (input, expected) in (0..12).filter_map(|input| Some((input, follow(blocks, dominators, input)?))) {
        let types = [Type::U32, Type::BOOL, Type::F32, Type::F32.with_lanes(2)];
        let outputs =
            call(module, Func::from_u32(0), &types.map(|ty| Number::splat(ty, input.into())), &Inputs::default());
        assert_eq!(outputs.unwrap().result[0].1, Some(expected.into()), "{}", shirr_ir::print(module));
    }
}

fn structured(tape: Vec<u8>) -> Vec<Block> {
    let mut generator = Generator { blocks: vec![Block::default(); 3], tape: tape.into_iter() };
    generator.blocks[0].targets = vec![1];
    generator.sequence(1, 2, &[]);
    generator.blocks
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn structured_graphs_are_read_right(tape in prop::collection::vec(any::<u8>(), 0..60)) {
        let blocks = structured(tape);
        let dominators = dominators(&blocks);
        assert_agrees(&blocks, &dominators, &read(&to_spirv(&blocks, &dominators)).unwrap());
    }

    #[test]
    fn damaged_graphs_are_refused_or_read_right(tape in prop::collection::vec(any::<u8>(), 4..30), damage: [[u16; 3]; 2]) {
        let mut blocks = structured(tape);
        for [from, field, to] in damage.map(|it| it.map(usize::from)) {
            let count = blocks.len() - 1;
            let block = &mut blocks[1 + from % count];
            let mut fields: Vec<_> = block.targets.iter_mut().chain(&mut block.merge).chain(&mut block.continuing).collect();
            if let Some(index) = field.checked_rem(fields.len()) {
                *fields[index] = 1 + to % count;
            }
        }
        let dominators = dominators(&blocks);
        if let Ok(module) = shirr_front::read_spirv(&to_spirv(&blocks, &dominators)) {
            shirr_ir::verify(&module).unwrap();
            assert_agrees(&blocks, &dominators, &module);
        }
    }
}
