//! Walks the whole grammar, with rspirv's parser as the second opinion on which words are ids.

use rspirv::binary::{Consumer, ParseAction, parse_words};

use super::*;
use crate::ErrorKind;

/// Collects the ids among the operands.
struct Ids(Vec<u32>);

impl Consumer for Ids {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: rspirv::dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, inst: rspirv::dr::Instruction) -> ParseAction {
        self.0 = inst.operands.iter().filter_map(Enumerant::id_ref_any).collect();
        ParseAction::Continue
    }
}

/// Appends words for `operands`, with `extra` of each repeated one and `choose` picking each enumerant.
fn spell(operands: &[LogicalOperand], extra: usize, choose: &dyn Fn(OperandKind) -> Option<u32>, words: &mut Vec<u32>) {
    use OperandKind::*;
    for &LogicalOperand { kind, quantifier } in operands {
        let count = match quantifier {
            OperandQuantifier::One => 1,
            OperandQuantifier::ZeroOrOne => extra.min(1),
            OperandQuantifier::ZeroOrMore => extra,
        };
        for _ in 0..count {
            let fresh = 100 + words.len() as u32;
            match kind {
                IdResultType | IdResult => {}
                IdRef | IdScope | IdMemorySemantics | LiteralInteger | LiteralContextDependentNumber => {
                    words.push(fresh)
                }
                PairIdRefIdRef | PairIdRefLiteralInteger | PairLiteralIntegerIdRef => words.extend([fresh, fresh + 1]),
                LiteralString => words.extend([u32::from_le_bytes(*b"four"), 0]),
                LiteralSpecConstantOpInteger => words.extend([spirv::Op::IAdd as u32, fresh + 1, fresh + 2]),
                _ => {
                    let word = choose(kind).unwrap_or(0);
                    words.push(word);
                    spell(&parameters(kind, word).unwrap(), 1, &|_| None, words);
                }
            }
        }
    }
}

fn check(row: &Instruction, extra: usize, choose: &dyn Fn(OperandKind) -> Option<u32>) {
    let mut words = Vec::new();
    spell(row.operands, extra, choose, &mut words);
    let roles = walk(row, &words).unwrap_or_else(|error| panic!("{} {words:?}: {error}", row.opname));
    let ours: Vec<u32> = words.iter().zip(roles).filter(|(_, role)| *role == Role::Id).map(|(&word, _)| word).collect();
    let results = row.operands.iter().filter(|it| matches!(it.kind, OperandKind::IdResultType | OperandKind::IdResult));
    let operands: Vec<u32> = results.map(|_| 1).chain(words).collect();
    let header = [spirv::MAGIC_NUMBER, 0x10600, 0, 1000, 0, (operands.len() as u32 + 1) << 16 | row.opcode as u32];
    let mut theirs = Ids(Vec::new());
    parse_words([&header, &operands[..]].concat(), &mut theirs)
        .unwrap_or_else(|why| panic!("{} {operands:?}: {why}", row.opname));
    assert_eq!(ours, theirs.0, "{} {operands:?}", row.opname);
}

#[test]
fn every_core_instruction_has_its_ids_found() {
    let valid = |kind| (kind == OperandKind::FPEncoding).then_some(spirv::FPEncoding::Float8E4M3EXT as u32);
    for row in INSTRUCTION_TABLE.iter() {
        assert_eq!(instruction(row.opcode as u32).map(|found| found.opcode), Some(row.opcode));
        (0..3).for_each(|extra| check(row, extra, &valid));
    }
}

#[test]
fn every_enumerant_and_pair_of_mask_bits_brings_its_parameters() {
    let values: Vec<u32> = (0..8192).collect();
    let masks: Vec<u32> = (0..32).flat_map(|high| (0..=high).map(move |low| 1 << high | 1 << low)).collect();
    let hosts = [
        (OperandKind::Decoration, spirv::Op::Decorate, &values),
        (OperandKind::ExecutionMode, spirv::Op::ExecutionMode, &values),
        (OperandKind::ImageOperands, spirv::Op::ImageFetch, &masks),
        (OperandKind::LoopControl, spirv::Op::LoopMerge, &masks),
        (OperandKind::MemoryAccess, spirv::Op::CopyMemory, &masks),
        (OperandKind::TensorAddressingOperands, spirv::Op::CooperativeMatrixLoadTensorNV, &masks),
        (OperandKind::TensorOperands, spirv::Op::TensorReadARM, &masks),
    ];
    for (kind, opcode, words) in hosts {
        let known: Vec<u32> = words.iter().copied().filter(|&word| parameters(kind, word).is_ok()).collect();
        assert!(known.len() > 2 && known.len() < words.len(), "{kind:?}");
        for word in known {
            check(instruction(opcode as u32).unwrap(), 1, &|other| (other == kind).then_some(word));
        }
    }
}

#[test]
fn every_extended_instruction_is_walked() {
    let amd = ["gcn_shader", "shader_ballot", "shader_explicit_vertex_parameter", "shader_trinary_minmax"];
    let others =
        ["GLSL.std.450", "DebugInfo", "OpenCL.DebugInfo.100", "OpenCL.std", "Arm.MotionEngine.100", "TOSA.001000.1"];
    for set in amd.iter().map(|name| format!("SPV_AMD_{name}")).chain(others.map(String::from)) {
        for row in ext_inst_table(&set).unwrap().iter() {
            let mut words = Vec::new();
            spell(row.operands, 2, &|_| None, &mut words);
            assert_eq!(walk_extended(&set, row.opcode.into(), &words).unwrap().len(), words.len(), "{}", row.opname);
        }
    }
    let (id, literal) = (Role::Id, Role::Literal);
    assert_eq!(walk_extended("OpenCL.DebugInfo.100", 2, &[7, 8, 3]).unwrap(), [id, id, literal]);
    assert_eq!(walk_extended("NonSemantic.Anything", 99, &[7, 8]).unwrap(), [id, id]);
}

#[test]
fn what_the_grammar_lacks_is_told_from_what_it_forbids() {
    let load = instruction(spirv::Op::Load as u32).unwrap();
    let kind = |outcome: Result<Vec<Role>>| outcome.unwrap_err().kind();
    assert_eq!(kind(walk(load, &[5, 1 << 30])), ErrorKind::UnknownGrammar);
    assert_eq!(kind(walk_extended("Vendor.ops", 1, &[])), ErrorKind::UnknownGrammar);
    assert_eq!(kind(walk(load, &[5, 2])), ErrorKind::Invalid);
    assert_eq!(kind(walk(load, &[5, 0, 0])), ErrorKind::Invalid);
}
