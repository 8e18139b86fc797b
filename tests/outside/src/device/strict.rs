//! Takes from a driver the freedoms that Vulkan gives it with floats.

use std::iter::successors;

use shirr::ir::spirv::{Capability, Decoration, ExecutionMode, Op};

const HEADER_WORDS: usize = 5;

/// The arithmetic that a driver might fuse, regroup or drop.
const ARITHMETIC: [Op; 7] = [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::FNegate, Op::VectorTimesScalar, Op::FConvert];

fn instruction(opcode: Op, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | opcode as u32], operands].concat()
}

/// A valid module of compute shaders, changed so that a driver rounds exactly as it is written, and keeps the signs of
/// zeros, infinities and NaNs.
pub fn as_written(spirv: &[u8]) -> Vec<u8> {
    let words = super::words(spirv);
    let starts =
        successors(Some(HEADER_WORDS), |&at| Some(at + (words[at] >> 16) as usize).filter(|&at| at < words.len()));
    let listing: Vec<(usize, Op)> = starts.filter_map(|at| Some((at, Op::from_u32(words[at] & 0xffff)?))).collect();
    let all = |test: fn(Op) -> bool| listing.iter().filter(move |(_, opcode)| test(*opcode)).map(|&(at, _)| at);
    let first = |test: fn(Op) -> bool| all(test).next().expect("a valid module");

    let features = [
        instruction(Op::Capability, &[Capability::SignedZeroInfNanPreserve as u32]),
        instruction(Op::Extension, &super::words(b"SPV_KHR_float_controls\0\0")),
    ];
    let second_operands = |test: fn(Op) -> bool| all(test).map(|at| words[at + 2]);
    let modes = second_operands(|opcode| opcode == Op::EntryPoint).flat_map(|function| {
        let mode = ExecutionMode::SignedZeroInfNanPreserve as u32;
        second_operands(|opcode| opcode == Op::TypeFloat)
            .map(move |width| instruction(Op::ExecutionMode, &[function, mode, width]))
    });
    let decorations = second_operands(|opcode| ARITHMETIC.contains(&opcode))
        .map(|result| instruction(Op::Decorate, &[result, Decoration::NoContraction as u32]));

    // From the last section to the first, so that each position still holds.
    let additions: [(usize, Vec<Vec<u32>>); 3] = [
        (first(|opcode| opcode.is_type() || opcode == Op::TypeForwardPointer), decorations.collect()),
        (first(|opcode| matches!(opcode, Op::ExecutionMode | Op::ExecutionModeId)), modes.collect()),
        (first(|opcode| opcode != Op::Capability), features.into()),
    ];
    let mut changed = words.clone();
    for (at, instructions) in additions {
        changed.splice(at..at, instructions.concat());
    }
    changed.into_iter().flat_map(u32::to_le_bytes).collect()
}
