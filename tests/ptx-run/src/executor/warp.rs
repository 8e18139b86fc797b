//! What threads do together. Nothing reconverges by itself: threads meet only where a mask or a barrier makes them.

use super::JUNK;
use super::decode::{Action, Collective};
use super::thread::{State, Thread};
use crate::{Result, fail};

fn lanes(mask: u32) -> impl Iterator<Item = usize> + Clone {
    (0..32).filter(move |lane| mask >> lane & 1 == 1)
}

fn mask_of(warp: &[Thread], test: impl Fn(&Thread) -> bool) -> u32 {
    warp.iter().enumerate().map(|(lane, thread)| u32::from(test(thread)) << lane).sum()
}

/// The instruction that a thread waits at, with its mnemonic and mask, if it has a mask.
fn meeting<'m>(thread: &Thread<'m>) -> Option<(&'m Collective, &'m str, u32)> {
    let instruction = (thread.state == State::Waiting).then(|| thread.current())?;
    let Action::Warp(collective, mnemonic) = &instruction.action else { return None };
    Some((collective, mnemonic, thread.read(instruction.operands.last()?) as u32))
}

/// Performs whatever all of its threads have arrived at, and tells whether there was anything.
pub fn meet(warp: &mut [Thread]) -> Result<bool> {
    let (alive, mut met) = (mask_of(warp, |thread| thread.state != State::Exited), false);
    for lane in 0..warp.len() {
        if let Some((collective, mnemonic, mask)) = meeting(&warp[lane]) {
            if mask >> lane & 1 == 0 {
                fail!(
                    Fault,
                    "lane {lane} is not in the mask {mask:#x} of its `{mnemonic}` on line {}",
                    warp[lane].line
                );
            }
            let arrived =
                mask_of(warp, |other| meeting(other).is_some_and(|other| (other.1, other.2) == (mnemonic, mask)));
            if arrived == mask & alive {
                exchange(warp, collective, arrived);
                met = true;
            }
        } else if warp[lane].state == State::Waiting && matches!(warp[lane].current().action, Action::ActiveMask) {
            let instruction = warp[lane].current();
            let active =
                mask_of(warp, |other| other.state == State::Waiting && std::ptr::eq(other.current(), instruction));
            lanes(active).for_each(|lane| finish(&mut warp[lane], [active.into(), 0]));
            met = true;
        }
    }
    Ok(met)
}

fn finish(thread: &mut Thread, results: [u64; 2]) {
    thread.write_all(&thread.current().operands[0], results);
    thread.state = State::Ready;
}

fn exchange(warp: &mut [Thread], collective: &Collective, members: u32) {
    let operand = |lane: usize, index: usize| warp[lane].read(&warp[lane].current().operands[index]);
    let those = |test: &dyn Fn(usize) -> bool| lanes(members).map(|lane| u32::from(test(lane)) << lane).sum::<u32>();
    let results = |lane: usize| match *collective {
        Collective::Sync => None,
        Collective::Shuffle(source, goes_up) => {
            let (own, control) = (lane as i32, operand(lane, 3) as i32);
            let segment = control >> 8 & 31;
            let (source, bound) =
                (source(own, operand(lane, 2) as i32 & 31, segment), own & segment | control & 31 & !segment);
            let is_valid = if goes_up { source >= bound } else { source <= bound };
            let source = if is_valid { source as usize } else { lane };
            Some([if members >> source & 1 == 1 { operand(source, 1) } else { JUNK }, is_valid.into()])
        }
        Collective::Vote(vote) => Some([vote(those(&|lane| operand(lane, 1) & 1 == 1), members).into(), 0]),
        Collective::Match { all, mask } => {
            let equal = those(&|other| (operand(other, 1) ^ operand(lane, 1)) & mask == 0);
            Some([if all && equal != members { 0 } else { equal.into() }, (equal == members).into()])
        }
        Collective::Reduce(ref combine) => {
            lanes(members).map(|lane| operand(lane, 1)).reduce(|a, b| combine.0([a, b, 0, 0])).map(|total| [total, 0])
        }
    };
    let results: Vec<_> = lanes(members).map(|lane| (lane, results(lane))).collect();
    for (lane, results) in results {
        warp[lane].state = State::Ready;
        results.into_iter().for_each(|results| finish(&mut warp[lane], results));
    }
}

/// Lets a block in which no thread can run pass its barrier, and tells whether any thread is left.
pub fn pass_barrier(block: &mut [Thread]) -> Result<bool> {
    let mut waiting = block.iter().filter(|thread| thread.state != State::Exited).peekable();
    let Some(line) = waiting.peek().map(|thread| thread.line) else { return Ok(false) };
    if let Some(other) =
        waiting.find(|thread| thread.line != line || !matches!(thread.current().action, Action::Barrier))
    {
        fail!(Deadlock, "threads wait forever on lines {line} and {}", other.line);
    }
    block.iter_mut().filter(|thread| thread.state == State::Waiting).for_each(|thread| thread.state = State::Ready);
    Ok(true)
}
