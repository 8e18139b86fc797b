//! Reads PTX text, and resolves every name in it.

use std::collections::HashMap;

use super::decode::{Action, Type, decode};
use super::memory::Space;
use crate::{Result, fail};

#[derive(Debug, Default)]
pub struct Module {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub space: Space,
    pub size: usize,
    pub alignment: usize,
    pub contents: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub block_size: Option<[u32; 3]>,
    /// Results and parameters, each a register or a variable of the frame.
    pub results: Vec<Operand>,
    pub parameters: Vec<Operand>,
    /// The mask of each register's bits.
    pub registers: Vec<u64>,
    pub frame: Vec<Variable>,
    pub code: Vec<Instruction>,
    /// The position in `code` of each label.
    pub labels: Vec<Option<usize>>,
}

#[derive(Debug)]
pub struct Instruction {
    pub line: usize,
    pub guard: Option<Operand>,
    pub action: Action,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Register(usize),
    Negated(usize),
    Immediate(u64),
    /// `_`, a result that nothing keeps.
    Sink,
    /// A register that the hardware sets, with its axis.
    Special(Special, usize),
    /// The address of a variable of the module, or of the frame.
    Variable(usize),
    Frame(usize),
    Function(usize),
    Label(usize),
    /// Something plus a number of bytes.
    Sum(Box<Operand>, u64),
    /// Whatever brackets, commas or `|` join.
    List(Vec<Operand>),
}

impl Operand {
    /// The members of a list. Anything else is its own only member.
    pub fn members(&self) -> &[Self] {
        if let Self::List(members) = self { members } else { std::slice::from_ref(self) }
    }
}

#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub enum Special { Thread, BlockSize, Block, GridSize, Lane, Equal, Below, UpTo, Above, From }

#[rustfmt::skip]
const SPECIALS: [(&str, Special); 10] = [
    ("%tid", Special::Thread), ("%ntid", Special::BlockSize), ("%ctaid", Special::Block), ("%nctaid", Special::GridSize),
    ("%laneid", Special::Lane), ("%lanemask_eq", Special::Equal), ("%lanemask_lt", Special::Below),
    ("%lanemask_le", Special::UpTo), ("%lanemask_gt", Special::Above), ("%lanemask_ge", Special::From),
];

pub fn parse(text: &str) -> Result<Module> {
    let mut parser = Parser { tokens: tokens(text), next: 0, scopes: vec![HashMap::new()], ..Parser::default() };
    while parser.next < parser.tokens.len() {
        parser.declaration().map_err(|error| error.on_line(parser.line(), text))?;
    }
    Ok(parser.module)
}

/// Words and single marks, each with its line.
fn tokens(text: &str) -> Vec<(&str, usize)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
    let mut tokens = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let mut rest = line.split("//").next().unwrap_or(line).trim();
        while let Some(first) = rest.chars().next() {
            let length =
                if is_word(first) { rest.find(|c| !is_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
            tokens.push((&rest[..length], number));
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

#[derive(Default)]
struct Parser<'t> {
    tokens: Vec<(&'t str, usize)>,
    next: usize,
    scopes: Vec<HashMap<String, Operand>>,
    labels: HashMap<&'t str, usize>,
    function: Function,
    module: Module,
}

impl<'t> Parser<'t> {
    fn line(&self) -> usize {
        self.tokens.get(self.next.saturating_sub(1)).map_or(0, |token| token.1)
    }

    fn peek(&self) -> &'t str {
        self.tokens.get(self.next).map_or("", |token| token.0)
    }

    fn take(&mut self) -> Result<&'t str> {
        let Some(&(token, _)) = self.tokens.get(self.next) else { fail!(Text, "the text ends early") };
        self.next += 1;
        Ok(token)
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_there = self.peek() == token;
        self.next += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { fail!(Text, "expected `{token}`, found `{}`", self.peek()) }
    }

    /// Items between commas, up to and including `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn number(&mut self) -> Result<u64> {
        if self.eat("-") {
            return Ok(self.number()?.wrapping_neg());
        }
        let token = self.take()?.trim_end_matches('U');
        let number = match token.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => u64::from_str_radix(digits, 16),
            _ => token.parse(),
        };
        number.or_else(|_| fail!(Text, "`{token}` is no number"))
    }

    fn define(&mut self, name: String, operand: Operand) -> Result<Operand> {
        match self.scopes.last_mut().and_then(|scope| scope.insert(name.clone(), operand.clone())) {
            Some(_) => fail!(Text, "`{name}` is declared twice"),
            None => Ok(operand),
        }
    }

    fn declaration(&mut self) -> Result<()> {
        match self.peek() {
            ".version" | ".target" | ".address_size" => self.next += 2,
            ".visible" | ".weak" => self.next += 1,
            ".entry" | ".func" => self.function()?,
            _ => {
                self.variable()?;
                self.expect(";")?;
            }
        }
        Ok(())
    }

    /// One declaration, up to the comma or semicolon after it.
    fn variable(&mut self) -> Result<Operand> {
        let (mut words, mut alignment) = (Vec::new(), None);
        while self.peek().starts_with('.') {
            words.extend(self.take()?.split('.').skip(1));
            if words.pop_if(|word| *word == "align").is_some() {
                alignment = Some(self.number()? as usize);
            }
        }
        let (Some(&first), Some(ty)) = (words.first(), words.iter().find_map(|word| Type::named(word))) else {
            fail!(Text, "unknown declaration `{}`", words.first().unwrap_or(&self.peek()))
        };
        if first == "reg" {
            return self.register(ty);
        }
        let Some(space) = Space::named(first) else { fail!(Text, "unknown state space `{first}`") };
        let (name, mut size, mut contents) = (self.take()?, ty.bytes(), Vec::new());
        while self.eat("[") {
            size *= self.number()? as usize;
            self.expect("]")?;
        }
        if self.eat("=") {
            let numbers = if self.eat("{") { self.list("}", Self::number)? } else { vec![self.number()?] };
            contents = numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(ty.bytes())).collect();
        }
        let is_in_frame = matches!(space, Space::Local | Space::Param);
        let variables = if is_in_frame { &mut self.function.frame } else { &mut self.module.variables };
        variables.push(Variable { space, size, alignment: alignment.unwrap_or(ty.bytes()), contents });
        let index = variables.len() - 1;
        self.define(name.into(), if is_in_frame { Operand::Frame(index) } else { Operand::Variable(index) })
    }

    /// `name`, or `name<count>` for that many numbered ones.
    fn register(&mut self, ty: Type) -> Result<Operand> {
        let name = self.take()?;
        let mut names = vec![name.to_owned()];
        if self.eat("<") {
            names = (0..self.number()?).map(|index| format!("{name}{index}")).collect();
            self.expect(">")?;
        }
        names.into_iter().try_fold(Operand::Sink, |_, name| {
            self.function.registers.push(ty.mask());
            self.define(name, Operand::Register(self.function.registers.len() - 1))
        })
    }

    fn function(&mut self) -> Result<()> {
        self.next += 1;
        self.scopes.push(HashMap::new());
        if self.eat("(") {
            self.function.results = self.list(")", Self::variable)?;
        }
        self.function.name = self.take()?.into();
        if self.eat("(") {
            self.function.parameters = self.list(")", Self::variable)?;
        }
        while let directive @ (".reqntid" | ".maxntid" | ".minnctapersm") = self.peek() {
            self.next += 1;
            let mut size = [self.number()? as u32, 1, 1];
            for side in &mut size[1..] {
                *side = if self.eat(",") { self.number()? as u32 } else { 1 };
            }
            self.function.block_size = self.function.block_size.or((directive == ".reqntid").then_some(size));
        }
        let declared = Operand::Function(self.module.functions.len());
        let Operand::Function(index) = *self.scopes[0].entry(self.function.name.clone()).or_insert(declared) else {
            fail!(Text, "`{}` is declared twice", self.function.name)
        };
        self.module.functions.resize_with(self.module.functions.len().max(index + 1), Function::default);
        if !self.eat(";") {
            self.statement()?;
            while self.scopes.len() > 2 {
                self.statement()?;
            }
        }
        self.scopes.truncate(1);
        if let Some((name, _)) = self.labels.drain().find(|&(_, label)| self.function.labels[label].is_none()) {
            fail!(Text, "`{name}` is not declared");
        }
        self.module.functions[index] = std::mem::take(&mut self.function);
        Ok(())
    }

    fn label(&mut self, name: &'t str) -> usize {
        *self.labels.entry(name).or_insert_with(|| {
            self.function.labels.push(None);
            self.function.labels.len() - 1
        })
    }

    fn statement(&mut self) -> Result<()> {
        if self.eat("{") {
            self.scopes.push(HashMap::new());
        } else if self.eat("}") {
            self.scopes.pop();
        } else if self.eat(".pragma") {
            while self.take()? != ";" {}
        } else if self.peek().starts_with('.') {
            let first = self.variable()?;
            while let (Operand::Register(register), true) = (&first, self.eat(",")) {
                let (name, mask) = (self.take()?, self.function.registers[*register]);
                self.function.registers.push(mask);
                self.define(name.into(), Operand::Register(self.function.registers.len() - 1))?;
            }
            self.expect(";")?;
        } else {
            let guard = self.eat("@").then(|| self.operand()).transpose()?;
            let (word, line) = (self.take()?, self.line());
            if self.eat(":") {
                let label = self.label(word);
                self.function.labels[label] = Some(self.function.code.len());
                return Ok(());
            }
            let operands = self.list(";", Self::operand)?;
            self.function.code.push(Instruction { line, guard, action: decode(word, &operands)?, operands });
        }
        Ok(())
    }

    fn operand(&mut self) -> Result<Operand> {
        let first = self.simple_operand()?;
        Ok(match self.peek() {
            "|" if self.eat("|") => Operand::List(vec![first, self.simple_operand()?]),
            "+" | "-" => {
                self.eat("+");
                Operand::Sum(Box::new(first), self.number()?)
            }
            _ => first,
        })
    }

    fn simple_operand(&mut self) -> Result<Operand> {
        if self.peek().starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            return self.number().map(Operand::Immediate);
        }
        let token = self.take()?;
        let (stem, axis) = token.split_once('.').map_or((token, Some(0)), |(stem, axis)| (stem, "xyz".find(axis)));
        let special = SPECIALS.iter().find(|row| row.0 == stem).zip(axis);
        Ok(match token {
            "{" => Operand::List(self.list("}", Self::operand)?),
            "[" => Operand::List(self.list("]", Self::operand)?),
            "(" => Operand::List(self.list(")", Self::operand)?),
            "_" => Operand::Sink,
            "WARP_SZ" => Operand::Immediate(32),
            "!" => match self.simple_operand()? {
                Operand::Register(register) => Operand::Negated(register),
                _ => fail!(Text, "`!` needs a predicate"),
            },
            _ if let Some((row, axis)) = special => Operand::Special(row.1, axis),
            _ => match self.scopes.iter().rev().find_map(|scope| scope.get(token)) {
                Some(known) => known.clone(),
                None => Operand::Label(self.label(token)),
            },
        })
    }
}
