//! Removes what generation left over: unread results, needless moves and branches, unreachable code and unused labels.

use super::coalesce::coalesce;
use crate::ptx::program::*;

pub(super) fn tidy(function: &mut Function) {
    drop_unread(function);
    coalesce(function);
    shorten_branches(function);
    drop_unreachable(function);
}

fn only_writes_registers(opcode: Opcode) -> bool {
    match opcode {
        Opcode::Compute(_) | Opcode::Texture(_) => true,
        Opcode::Memory(access) => matches!(access.action, Action::Load | Action::LoadUniform) && access.order.is_none(),
        _ => false,
    }
}

fn drop_unread(function: &mut Function) {
    let mut readers = function.registers.map(|count| vec![0u32; count as usize]);
    for register in function.code.iter().flat_map(|instruction| function.reads(instruction)) {
        readers[register.class as usize][register.index as usize] += 1;
    }
    let mut code = std::mem::take(&mut function.code);
    code.reverse();
    code.retain(|instruction| {
        let is_read = |register: Register| readers[register.class as usize][register.index as usize] > 0;
        let stays = !only_writes_registers(instruction.opcode) || function.writes(instruction).any(is_read);
        if !stays {
            function.reads(instruction).for_each(|it| readers[it.class as usize][it.index as usize] -= 1);
        }
        stays
    });
    code.reverse();
    function.code = code;
}

/// The label that an instruction defines or branches to.
pub(super) fn label_of(operands: &[Operand], instruction: &Instruction) -> Option<usize> {
    match (instruction.opcode, operands.get(instruction.operands.start as usize)) {
        (Opcode::Label | Opcode::Branch, Some(Operand::Label(label))) => Some(label.0 as usize),
        _ => None,
    }
}

/// Drops each branch to the next instruction, and turns a guarded branch over an unguarded one into a single branch.
fn shorten_branches(function: &mut Function) {
    // Walking backwards, a label's position is the number of other instructions after it.
    let (mut positions, mut count) = (vec![usize::MAX; function.labels as usize], 0);
    let mut kept: Vec<Instruction> = Vec::with_capacity(function.code.len());
    for instruction in function.code.drain(..).rev() {
        match (instruction.opcode, label_of(&function.operands, &instruction), instruction.guard, kept.last_mut()) {
            (Opcode::Label, Some(label), ..) => positions[label] = count,
            (_, Some(label), ..) if positions[label] == count => continue,
            (_, Some(label), Some(guard), Some(next @ Instruction { opcode: Opcode::Branch, guard: None, .. }))
                if positions[label] == count - 1 =>
            {
                next.guard = Some(Guard { value: !guard.value, ..guard });
                continue;
            }
            _ => count += 1,
        }
        kept.push(instruction);
    }
    function.code.extend(kept.into_iter().rev());
}

fn drop_unreachable(function: &mut Function) {
    let mut is_target = vec![false; function.labels as usize];
    let mut reachable = true;
    // Only a loop is entered by a backward branch, and it is entered from above too.
    function.code.retain(|instruction| {
        let label = label_of(&function.operands, instruction);
        match (instruction.opcode, label) {
            (Opcode::Label, Some(label)) => reachable |= is_target[label],
            (_, Some(label)) if reachable => is_target[label] = true,
            _ => {}
        }
        let stays = reachable;
        reachable &= instruction.opcode != Opcode::Branch || instruction.guard.is_some();
        stays
    });
    function.code.retain(|instruction| label_of(&function.operands, instruction).is_none_or(|label| is_target[label]));
}
