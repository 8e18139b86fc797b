//! Gives the two sides of a `mov` one register. The assembler keeps many of the moves that regions' results need.
//!
//! Both steps go by positions in the code. Control only runs forwards, except round a loop, and only a register that is
//! first written before a loop carries a value round it.

use super::tidy::label_of;
use crate::ptx::program::*;

pub(super) fn coalesce(function: &mut Function) {
    if function.code.iter().any(|instruction| as_move(function, instruction).is_some()) {
        merge(function, compute_in_place);
        merge(function, reuse_source);
    }
}

/// The positions at which a register matters.
#[derive(Clone, Copy)]
struct Life {
    first: u32,
    /// The last mention so far, during a walk.
    latest: u32,
    /// The last position at which it may be needed.
    last: u32,
    second_write: u32,
    last_write: u32,
    /// The register of the same class that stands in for it.
    merged_into: Option<u32>,
}

const NEVER: u32 = u32::MAX;

/// A `mov` at `position`, in straight-line code that starts at `block`.
struct Move {
    target: Life,
    source: Life,
    position: u32,
    block: u32,
}

/// Whether what computes the source could as well write the target.
fn compute_in_place(Move { target, source, position, block }: Move) -> bool {
    source.first >= block && source.last == position && (target.first == position || target.latest <= source.first)
}

/// Whether the target starts here, and the source is done with before the two come to differ.
fn reuse_source(Move { target, source, position, .. }: Move) -> bool {
    target.first == position && source.last_write < position && source.last <= target.second_write
}

/// Drops each `mov` whose registers `may_share`.
fn merge(function: &mut Function, may_share: fn(Move) -> bool) {
    let (mut lives, mut block) = (lives(function), 0);
    for (instruction, position) in function.code.iter().zip(0..) {
        if let Some([target, source]) = as_move(function, instruction) {
            let lives = &mut lives[target.class as usize];
            let [kept, gone] = [source, target].map(|register| representative(lives, register.index));
            let (source, target) = (lives[kept as usize], lives[gone as usize]);
            if kept != gone && may_share(Move { target, source, position, block }) {
                let (first, last) = (source.first.min(target.first), source.last.max(target.last));
                lives[kept as usize] = Life { first, last, ..target };
                lives[gone as usize].merged_into = Some(kept);
            }
        }
        for Register { class, index } in mentions(function, instruction) {
            let index = representative(&mut lives[class as usize], index);
            lives[class as usize][index as usize].latest = position;
        }
        if matches!(instruction.opcode, Opcode::Label | Opcode::Branch) {
            block = position + 1;
        }
    }
    let guards = function.code.iter_mut().filter_map(|instruction| Some(&mut instruction.guard.as_mut()?.predicate));
    for register in function.operands.iter_mut().filter_map(Operand::register_mut).chain(guards) {
        register.index = representative(&mut lives[register.class as usize], register.index);
    }
    let mut code = std::mem::take(&mut function.code);
    code.retain(|instruction| as_move(function, instruction).is_none_or(|[target, source]| target != source));
    function.code = code;
}

fn representative(lives: &mut [Life], mut index: u32) -> u32 {
    while let Some(next) = lives[index as usize].merged_into {
        // Halves the path, so that a long chain is followed only once.
        lives[index as usize].merged_into = lives[next as usize].merged_into.or(Some(next));
        index = next;
    }
    index
}

/// The target and the source of a move between registers.
fn as_move(function: &Function, instruction: &Instruction) -> Option<[Register; 2]> {
    match (instruction.opcode, function.operands_of(instruction)) {
        (Opcode::Compute(Computation { name: "mov", .. }), &[Operand::Register(target), Operand::Register(source)]) => {
            Some([target, source])
        }
        _ => None,
    }
}

fn mentions<'f>(function: &'f Function, instruction: &Instruction) -> impl Iterator<Item = Register> + use<'f> {
    function.writes(instruction).chain(function.reads(instruction))
}

fn lives(function: &Function) -> [Vec<Life>; 4] {
    let unused = Life { first: NEVER, latest: 0, last: 0, second_write: NEVER, last_write: 0, merged_into: None };
    let mut lives = function.registers.map(|count| vec![unused; count as usize]);
    let mut top = 0;
    for ((instruction, position), (is_top, end)) in function.code.iter().zip(0..).zip(loops(function)) {
        top = if is_top { position } else { top };
        for register in mentions(function, instruction) {
            let life = &mut lives[register.class as usize][register.index as usize];
            life.first = life.first.min(position);
            life.last = life.last.max(if life.first < top { end } else { position });
        }
        for register in function.writes(instruction) {
            let life = &mut lives[register.class as usize][register.index as usize];
            life.last_write = position;
            if life.first < position {
                life.second_write = life.second_write.min(position);
            }
        }
    }
    lives
}

/// For each position, whether a loop starts there, and where the outermost loop around it ends, or else itself.
fn loops(function: &Function) -> Vec<(bool, u32)> {
    let [mut is_placed, mut is_top] = [(); 2].map(|()| vec![false; function.labels as usize]);
    let (mut loops, mut open, mut end) = (vec![(false, 0); function.code.len()], 0, 0);
    for (position, instruction) in function.code.iter().enumerate().rev() {
        end = if open == 0 { position as u32 } else { end };
        loops[position].1 = end;
        match (instruction.opcode, label_of(&function.operands, instruction)) {
            (Opcode::Label, Some(label)) => {
                (is_placed[label], loops[position].0) = (true, is_top[label]);
                open -= u32::from(is_top[label]);
            }
            (_, Some(label)) if !is_placed[label] && !std::mem::replace(&mut is_top[label], true) => open += 1,
            _ => {}
        }
    }
    loops
}
