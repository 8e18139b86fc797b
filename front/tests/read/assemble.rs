//! Just enough of a SPIR-V assembler for tests.

use std::collections::HashMap;

use rspirv::grammar::{INSTRUCTION_TABLE, ext_inst_table};
use shirr_ir::grammar::OperandKind;
use shirr_ir::spirv;

/// Assembles lines such as `%sum = OpIAdd %u32 %a %b`; `;` ends a line too. Masks are numbers, or `None`.
pub fn assemble(text: &str) -> Vec<u8> {
    let mut ids = HashMap::new();
    let mut words = vec![spirv::MAGIC_NUMBER, 0x10600, 0, 0, 0];
    for line in text.split(['\n', ';']).filter(|line| !line.trim().is_empty()) {
        let (result, rest) = line.split_once(" = ").map_or((None, line), |(result, rest)| (Some(result.trim()), rest));
        let mut tokens: Vec<&str> = rest.split_whitespace().collect();
        let name = &tokens.remove(0)[2..];
        let row = INSTRUCTION_TABLE.iter().find(|row| row.opname == name);
        let has_type = row.and_then(|row| row.operands.first()).is_some_and(|it| it.kind == OperandKind::IdResultType);
        result.inspect(|result| tokens.insert(has_type.into(), result));
        let start = words.len();
        words.push(row.map_or_else(|| name.parse().expect(name), |row| row.opcode as u32));
        for token in tokens {
            match token.as_bytes() {
                [b'%', ..] => {
                    let next = ids.len() as u32 + 1;
                    words.push(*ids.entry(token).or_insert(next));
                }
                [b'"', string @ .., b'"'] => {
                    words.extend([string, &[0; 4]].concat().as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)));
                }
                _ => words.push(token.parse().ok().or_else(|| enumerant(name, token)).expect(token)),
            }
        }
        words[start] |= ((words.len() - start) as u32) << 16;
    }
    words[3] = ids.len() as u32 + 1;
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn enumerant(opname: &str, token: &str) -> Option<u32> {
    macro_rules! among {
        ($($kind:ident)*) => { None$(.or(token.parse::<spirv::$kind>().ok().map(|it| it as u32)))* };
    }
    match opname {
        _ if token == "None" => Some(0),
        "Capability" => among!(Capability),
        "SpecConstantOp" => INSTRUCTION_TABLE.iter().find(|row| row.opname == token).map(|row| row.opcode as u32),
        "ExtInst" => ["GLSL.std.450", "NonSemantic.Shader.DebugInfo.100"]
            .into_iter()
            .find_map(|set| ext_inst_table(set)?.iter().find(|row| row.opname == token))
            .map(|row| row.opcode.into()),
        _ if opname.contains("Decorate") => among!(Decoration BuiltIn FPRoundingMode),
        _ => among!(StorageClass AddressingModel MemoryModel ExecutionModel ExecutionMode GroupOperation),
    }
}
