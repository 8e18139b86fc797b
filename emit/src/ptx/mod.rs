//! Prints a lowered program as PTX text.

use shirr_lower::ptx::{
    Access, Base, Class, Computation, Function, Instruction, Lookup, Opcode, Operand, Program, Register, Shape, Symbol,
    Transfer, Variable,
};

/// The text of `program`, which is ASCII and has no closing NUL.
pub fn emit(program: &Program) -> Vec<u8> {
    let lines: usize = program.functions.iter().map(|function| function.code.len()).sum();
    let mut printer = Printer { program, text: Vec::with_capacity(512 + 36 * lines) };
    let (major, minor) = program.version;
    printer.word(&format!(".version {major}.{minor}\n.target {}\n.address_size 64\n", program.arch));
    for (index, variable) in program.variables.iter().enumerate() {
        printer.word(if index == 0 { "\n" } else { "" }).variable(variable).word(";\n");
    }
    for function in &program.functions {
        printer.function(function);
    }
    printer.text
}

struct Printer<'p> {
    program: &'p Program,
    text: Vec<u8>,
}

impl Printer<'_> {
    fn function(&mut self, function: &Function) {
        self.word(if function.block_size.is_some() { "\n.visible .entry " } else { "\n.func " });
        if let Some(result) = &function.result {
            self.word("(").variable(result).word(") ");
        }
        self.symbol(function.symbol).word("(");
        for (index, parameter) in function.parameters.iter().enumerate() {
            self.word(if index == 0 { "\n\t" } else { ",\n\t" }).variable(parameter);
        }
        self.word(if function.parameters.is_empty() { ")\n" } else { "\n)\n" });
        if let Some([x, y, z]) = function.block_size {
            self.word(".reqntid ").number(x).word(", ").number(y).word(", ").number(z).word("\n");
        }
        self.word("{\n");
        for (class, count) in Class::ALL.iter().zip(function.registers).filter(|(_, count)| *count > 0) {
            self.word("\t.reg ").suffix(class.data_type().word()).word(" ").word(class.word());
            self.word("<").number(count).word(">;\n");
        }
        for local in &function.locals {
            self.word("\t").variable(local).word(";\n");
        }
        for instruction in &function.code {
            self.instruction(instruction, function.operands_of(instruction));
        }
        self.word("}\n");
    }

    fn variable(&mut self, variable: &Variable) -> &mut Self {
        self.suffix(variable.space.word()).word(" ");
        let (element, count) = match &variable.shape {
            Shape::Scalar(ty) => return self.suffix(ty.word()).word(" ").symbol(variable.symbol),
            Shape::Bytes(size) => (" .b8 ", *size),
            Shape::Table(words) => (" .b32 ", words.len() as u32),
        };
        self.word(".align ").number(Program::ALIGNMENT).word(element).symbol(variable.symbol);
        self.word("[").number(count).word("]");
        if let Shape::Table(words) = &variable.shape {
            for (index, &word) in words.iter().enumerate() {
                self.word(if index == 0 { " = {" } else { "," }).word(if index % 8 == 0 { "\n\t" } else { " " });
                self.word("0x").hexadecimal(word.into(), 8);
            }
            self.word("\n}");
        }
        self
    }

    fn instruction(&mut self, instruction: &Instruction, mut operands: &[Operand]) {
        if instruction.opcode == Opcode::Label {
            self.operand(&mut operands).word(":\n");
            return;
        }
        self.word("\t");
        if let Some(guard) = instruction.guard {
            self.word(if guard.value { "@" } else { "@!" }).register(guard.predicate).word(" ");
        }
        self.mnemonic(instruction.opcode);
        let mut separator = " ";
        while !operands.is_empty() {
            self.word(separator).operand(&mut operands);
            separator = ", ";
        }
        self.word(";\n");
    }

    fn mnemonic(&mut self, opcode: Opcode) -> &mut Self {
        /// The word of an optional field.
        macro_rules! given {
            ($field:expr) => {
                $field.map_or("", |field| field.word())
            };
        }
        let when = |present: bool, word| if present { word } else { "" };
        let vector = |lanes: u8| ["", "", "v2", "", "v4"][usize::from(lanes)];
        let (name, suffixes): (&str, &[&str]) = match opcode {
            Opcode::Label => ("", &[]),
            Opcode::NoUnroll => (".pragma \"nounroll\"", &[]),
            Opcode::Branch => ("bra", &[]),
            Opcode::Call => ("call", &[]),
            Opcode::Return => ("ret", &[]),
            Opcode::Barrier { warp } => ("bar", &[when(warp, "warp"), "sync"]),
            Opcode::Fence(scope) => ("fence", &["acq_rel", scope.word()]),
            Opcode::Compute(Computation { name, rounding, flush, saturate, ty, from }) => {
                (name, &[given!(rounding), when(flush, "ftz"), when(saturate, "sat"), ty.word(), given!(from)])
            }
            Opcode::Memory(Access { action, order, scope, space, cache, update, lanes, ty }) => (
                action.word(),
                &[given!(order), given!(scope), given!(space), given!(cache), given!(update), vector(lanes), ty.word()],
            ),
            Opcode::Texture(Lookup { filter, geometry, texel, coordinate }) => {
                (filter.word(), &[geometry.word(), "v4", texel.word(), coordinate.word()])
            }
            Opcode::Surface(Transfer { action, update, geometry, cache, lanes, ty, edge }) => (
                action.word(),
                &[given!(update), geometry.word(), given!(cache), vector(lanes), ty.word(), edge.word()],
            ),
        };
        suffixes.iter().filter(|word| !word.is_empty()).fold(self.word(name), |printer, word| printer.suffix(word))
    }

    /// Prints the first of `operands`, with its members if it is a group. Groups nest two deep.
    fn operand(&mut self, operands: &mut &[Operand]) -> &mut Self {
        match *operands.split_off_first().expect("as many operands as a group counts") {
            Operand::Register(register) => self.register(register),
            Operand::Special(special) => self.word(special.word()),
            Operand::Integer(number) => self.number(number),
            Operand::Single(bits) => self.word("0f").hexadecimal(bits.into(), 8),
            Operand::Double(bits) => self.word("0d").hexadecimal(bits, 16),
            Operand::Symbol(symbol) => self.symbol(symbol),
            Operand::Label(label) => self.word("$L").number(label.0),
            Operand::Address(base, offset) => {
                match base {
                    Base::Register(register) => self.word("[").register(register),
                    Base::Symbol(symbol) => self.word("[").symbol(symbol),
                };
                if offset == 0 { self } else { self.word("+").number(offset) }.word("]")
            }
            Operand::Group(brackets, count) => {
                let (open, close) = brackets.word().split_at(1);
                self.word(open);
                for index in 0..count {
                    self.word(if index == 0 { "" } else { ", " }).operand(operands);
                }
                self.word(close)
            }
        }
    }

    fn register(&mut self, register: Register) -> &mut Self {
        self.word(register.class.word()).number(register.index)
    }

    fn symbol(&mut self, symbol: Symbol) -> &mut Self {
        self.word(&self.program.symbols[symbol.0 as usize])
    }

    fn number(&mut self, number: impl Into<i64>) -> &mut Self {
        self.word(itoa::Buffer::new().format(number.into()))
    }

    fn hexadecimal(&mut self, bits: u64, digits: u32) -> &mut Self {
        self.text.extend((0..digits).rev().map(|digit| b"0123456789ABCDEF"[(bits >> (4 * digit) & 15) as usize]));
        self
    }

    fn suffix(&mut self, word: &str) -> &mut Self {
        self.word(".").word(word)
    }

    #[inline]
    fn word(&mut self, word: &str) -> &mut Self {
        self.text.extend_from_slice(word.as_bytes());
        self
    }
}
