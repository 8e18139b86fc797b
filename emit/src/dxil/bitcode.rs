//! The module in LLVM 3.7's bitcode, with its blocks in the order that DXC writes them.

use shirr_lower::dxil::{Attribute, Denormals, Program, ShaderFlags};

use super::bitstream::{Bitstream, signed};
use super::function::Records;
use super::metadata::Nodes;
use super::tables::{Attributes, Id, Literal, Shape, Symbol, Tables};

const MODULE_BLOCK: u32 = 8;
const ATTRIBUTE_LIST_BLOCK: u32 = 9;
const ATTRIBUTE_GROUP_BLOCK: u32 = 10;
const CONSTANT_BLOCK: u32 = 11;
const NAME_BLOCK: u32 = 14;
const TYPE_BLOCK: u32 = 17;

/// The records of the module's own block.
const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;

pub(super) fn write(program: &Program) -> Vec<u8> {
    let (mut tables, mut nodes) = (Tables::new(program), Nodes::default());
    let functions: Vec<Records> =
        program.functions.iter().map(|function| Records::new(function, &mut tables, &mut nodes)).collect();
    nodes.describe(&mut tables);

    let mut stream = Bitstream::new(2048 + 2 * functions.iter().map(Records::len).sum::<usize>());
    stream.block(MODULE_BLOCK, |stream| {
        // Version 1 has operands that are relative to their instruction.
        stream.record(VERSION, [1u32]);
        if !tables.attributes.is_empty() {
            attributes(&tables, stream);
        }
        stream.block(TYPE_BLOCK, |stream| types(&tables, stream));
        stream.text(TRIPLE, &[], "dxil-ms-dx");
        let (byte, short) =
            if program.metadata.flags.contains(ShaderFlags::NATIVE_16_BIT) { (8, 16) } else { (32, 32) };
        let layout =
            format!("e-m:e-p:32:32-i1:32-i8:{byte}-i16:{short}-i32:32-i64:64-f16:{short}-f32:32-f64:64-n8:16:32:64");
        stream.text(DATA_LAYOUT, &[], &layout);
        globals(&tables, stream);
        stream.block(CONSTANT_BLOCK, |stream| constants(&tables, stream));
        nodes.write(&tables, stream);
        stream.block(NAME_BLOCK, |stream| names(&tables, stream));
        functions.iter().for_each(|function| function.write(&tables, stream));
    });
    stream.finish()
}

/// Each list of attributes is the one group of the same number.
fn attributes(tables: &Tables, stream: &mut Bitstream) {
    const LIST: u32 = 2;
    const GROUP: u32 = 3;
    const OF_FUNCTION: u32 = u32::MAX;
    const NO_UNWIND: u32 = 18;
    const STRING_PAIR: u32 = 4;
    stream.block(ATTRIBUTE_GROUP_BLOCK, |stream| {
        for (Id(index), attributes) in tables.attributes.iter() {
            let (fields, text): (&[u32], _) = match attributes {
                Attributes::Operation(Attribute::ReadNone) => (&[0, NO_UNWIND, 0, 20], ""),
                Attributes::Operation(Attribute::ReadOnly) => (&[0, NO_UNWIND, 0, 21], ""),
                Attributes::Operation(Attribute::NoDuplicate) => (&[0, 12, 0, NO_UNWIND], ""),
                Attributes::Operation(Attribute::Writes | Attribute::Wave) => (&[0, NO_UNWIND], ""),
                Attributes::Entry(Denormals::Preserve) => (&[STRING_PAIR], "fp32-denorm-mode\0preserve\0"),
                Attributes::Entry(Denormals::Flush) => (&[STRING_PAIR], "fp32-denorm-mode\0ftz\0"),
            };
            stream.text(GROUP, &[&[index + 1, OF_FUNCTION], fields].concat(), text);
        }
    });
    stream.block(ATTRIBUTE_LIST_BLOCK, |stream| {
        tables.attributes.iter().for_each(|(Id(index), _)| stream.record(LIST, [index + 1]));
    });
}

fn types(tables: &Tables, stream: &mut Bitstream) {
    const COUNT: u32 = 1;
    const STRUCT_NAME: u32 = 19;
    stream.record(COUNT, [tables.types.len() as u32]);
    for (_, shape) in tables.types.iter() {
        // A struct starts with whether it is packed, and a function with whether it is variadic.
        let (code, numbers, parts): (_, &[u32], &[Id]) = match shape {
            Shape::Void => (2, &[], &[]),
            Shape::Float(32) => (3, &[], &[]),
            Shape::Float(64) => (4, &[], &[]),
            Shape::Float(_) => (10, &[], &[]),
            Shape::Int(bits) => (7, &[*bits], &[]),
            Shape::Pointer { pointee, space } => (8, &[pointee.0, *space], &[]),
            Shape::Array(length, element) => (11, &[*length, element.0], &[]),
            Shape::Vector(lanes, element) => (12, &[*lanes, element.0], &[]),
            Shape::Struct(name, members) if name.is_empty() => (18, &[0], members),
            Shape::Struct(name, members) => {
                stream.text(STRUCT_NAME, &[], name);
                (20, &[0], members)
            }
            Shape::Function(parts) => (21, &[0], parts),
        };
        stream.record(code, numbers.iter().copied().chain(parts.iter().map(|part| part.0)));
    }
}

fn globals(tables: &Tables, stream: &mut Bitstream) {
    const EXPLICIT_TYPE: u32 = 2;
    const INTERNAL: u32 = 3;
    for variable in &tables.variables {
        let (initializer, linkage) =
            variable.initializer.map_or((0, 0), |symbol| (tables.number(symbol) + 1, INTERNAL));
        let marks = u32::from(variable.space == 0) | EXPLICIT_TYPE | variable.space << 2;
        stream.record(VARIABLE, [variable.contents.0, marks, initializer, linkage, variable.alignment.ilog2() + 1, 0]);
    }
    for (Id(index), function) in tables.functions.iter() {
        let is_declaration = index as usize >= tables.program.functions.len();
        let attributes = function.attributes.map_or(0, |list| list.0 + 1);
        stream.record(FUNCTION, [function.signature.0, 0, is_declaration.into(), 0, attributes, 0, 0, 0, 0, 0]);
    }
}

fn constants(tables: &Tables, stream: &mut Bitstream) {
    const SET_TYPE: u32 = 1;
    const BITCAST: u32 = 11;
    let mut current = None;
    for (_, (ty, literal)) in tables.constants.iter() {
        if current.replace(ty) != Some(ty) {
            stream.record(SET_TYPE, [ty.0]);
        }
        match literal {
            Literal::Null => stream.record::<u32>(2, []),
            Literal::Undef => stream.record::<u32>(3, []),
            Literal::Int(number) => stream.record(4, [signed(*number)]),
            Literal::Float(bits) => stream.record(6, [*bits]),
            Literal::Aggregate(parts) => stream.record(7, parts.iter().map(|&part| tables.number(part))),
            Literal::Cast(from, pointer) => stream.record(11, [BITCAST, from.0, tables.number(*pointer)]),
            Literal::Element(array, operands) => {
                let operands = operands.map(|(ty, symbol)| [ty.0, tables.number(symbol)]);
                stream.record(20, [array.0].into_iter().chain(operands.as_flattened().iter().copied()));
            }
            Literal::Data(elements) => stream.record(22, elements.iter().copied()),
        }
    }
}

fn names(tables: &Tables, stream: &mut Bitstream) {
    const ENTRY: u32 = 1;
    let variables = tables.variables.iter().zip(0..).map(|(variable, index)| (Symbol::Variable(index), &variable.name));
    let functions = tables.functions.iter().map(|(Id(index), function)| (Symbol::Function(index), &function.name));
    variables.chain(functions).for_each(|(symbol, name)| stream.text(ENTRY, &[tables.number(symbol)], name));
}
