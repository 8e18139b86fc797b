//! Reads what both declarations and instructions are made of: types, constants, decorations and opaque operands.

use std::str::FromStr;

use spirv::{BuiltIn, ImageFormat};

use super::Parser;
use crate::text::literals::{default_type, parse_number_type, parse_scalar};
use crate::*;

/// The deepest that types and constants may be spelled inside each other.
const MAX_NESTING: usize = MAX_TYPE_DEPTH + 4;

fn starts_type(token: &str) -> bool {
    token.starts_with(['$', '['])
        || matches!(token, "void" | "ptr" | "image" | "sampled" | "sampler")
        || parse_number_type(token).is_some()
}

impl<'a> Parser<'a> {
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            let error = error!(Limit, "types and constants nest more than {MAX_TYPE_DEPTH} deep");
            return Err(self.tokens.locate(error, self.tokens.position));
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    /// One or more items, separated by commas.
    pub(super) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.tokens.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between brackets, or no brackets at all.
    pub(super) fn optional_list<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if !self.tokens.eat(open) || self.tokens.eat(close) {
            return Ok(Vec::new());
        }
        let items = self.separated(item)?;
        self.tokens.expect(close).map(|()| items)
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        if !starts_type(self.tokens.peek()) {
            return Err(self.tokens.expected("a type"));
        }
        let data = match self.tokens.take() {
            "void" => TypeData::Void,
            "sampler" => TypeData::Sampler,
            "[" => self.nested(Self::array)?,
            keyword @ ("ptr" | "image" | "sampled") => {
                self.tokens.expect("<")?;
                let data = self.nested(|this| match keyword {
                    "ptr" => this.pointer(),
                    "image" => this.image().map(TypeData::Image),
                    _ => this.ty().map(TypeData::SampledImage),
                })?;
                self.tokens.expect(">").map(|()| data)?
            }
            token => return Ok(parse_number_type(token).unwrap_or_else(|| self.labelled_type(token))),
        };
        Ok(self.module.types.intern(data))
    }

    fn labelled_type(&mut self, label: &'a str) -> Type {
        *self.types.entry(label).or_insert_with(|| {
            self.promised.push((label, self.tokens.position - 1));
            self.module.types.declare(StructData::default())
        })
    }

    fn stride(&mut self) -> Result<Option<u32>> {
        self.tokens.eat("stride").then(|| self.tokens.word("a stride")).transpose()
    }

    fn array(&mut self) -> Result<TypeData> {
        let element = self.ty()?;
        let length = if self.tokens.eat(";") { Some(self.constant(None)?) } else { None };
        let stride = self.stride()?;
        self.tokens.expect("]").map(|()| TypeData::Array { element, length, stride })
    }

    fn pointer(&mut self) -> Result<TypeData> {
        let space = self.tokens.word("a storage class")?;
        self.tokens.expect(",")?;
        Ok(TypeData::Pointer { space, pointee: self.ty()?, stride: self.stride()? })
    }

    fn image(&mut self) -> Result<Image> {
        let texel = self.tokens.read("a scalar type", |token| parse_number_type(token)?.scalar())?;
        self.tokens.expect(",")?;
        let dim = self.tokens.read("a dimension such as 2D", |token| format!("Dim{token}").parse().ok())?;
        let (depth, format) = (Some(false), ImageFormat::Unknown);
        let mut image = Image { texel, dim, depth, arrayed: false, multisampled: false, storage: false, format };
        while self.tokens.eat(",") {
            match self.tokens.take() {
                "depth" => image.depth = Some(true),
                "maybe_depth" => image.depth = None,
                "arrayed" => image.arrayed = true,
                "multisampled" => image.multisampled = true,
                "storage" => image.storage = true,
                token => image.format = token.parse().map_err(|()| self.tokens.invalid("expected an image format"))?,
            }
        }
        Ok(image)
    }

    /// A constant, where a bare literal has type `expected`.
    pub(super) fn constant(&mut self, expected: Option<Type>) -> Result<Const> {
        let token = self.tokens.peek();
        if token.starts_with('@') {
            return self.labelled_constant();
        }
        if token.starts_with('"') || token == "import" {
            let make = if self.tokens.eat("import") { Constant::Import } else { Constant::String };
            let text = self.module.text(&self.tokens.string()?);
            return Ok(self.module.constants.intern(Type::VOID, make(text)));
        }
        if starts_type(token) {
            return self.typed_constant().map(|(id, _)| id);
        }
        match expected.or_else(|| default_type(token)).map(Type::signless) {
            _ if token == "(" => self.nested(|this| this.composite(expected)),
            Some(ty) if self.tokens.eat("undef") => Ok(self.module.constants.undef(ty)),
            Some(ty) if self.tokens.eat("zero") => Ok(self.module.constants.zero(ty)),
            Some(ty) => {
                let bits = ty.scalar().and_then(|scalar| parse_scalar(scalar, token));
                let bits = bits.ok_or_else(|| self.tokens.expected("a literal of the type that belongs here"))?;
                self.tokens.take();
                Ok(self.module.constants.number(&Number::splat(ty, bits)))
            }
            None => Err(self.tokens.expected("a value, or a literal with its type such as `u64(0)`")),
        }
    }

    fn labelled_constant(&mut self) -> Result<Const> {
        let label = self.tokens.take();
        let function =
            self.functions.get(label).map(|&id| self.module.constants.intern(Type::VOID, Constant::Function(id)));
        let found = function.or(self.constants.get(label).copied()).or_else(|| self.built_in(label));
        found.ok_or_else(|| self.tokens.invalid(format_args!("`{label}` is not declared")))
    }

    fn typed_constant(&mut self) -> Result<(Const, Type)> {
        let ty = self.nested(Self::ty)?;
        if self.tokens.peek() != "(" {
            return Err(self.tokens.expected("`(`"));
        }
        let is_whole = matches!(self.tokens.look(1), "undef" | "zero") || ty.scalar().is_some();
        if !is_whole || self.tokens.look(2) != ")" {
            return Ok((self.nested(|this| this.composite(Some(ty)))?, ty));
        }
        self.tokens.take();
        let id = self.constant(Some(ty))?;
        self.tokens.expect(")").map(|()| (id, ty))
    }

    /// Parts in parentheses. Without a type, they are the lanes of a vector.
    fn composite(&mut self, ty: Option<Type>) -> Result<Const> {
        let mut indices = 0..;
        let parts = self.optional_list("(", ")", |this| {
            let part_type = ty.zip(indices.next()).and_then(|(ty, index)| this.module.types.part(ty, index));
            this.constant(part_type)
        })?;
        let lane = parts.first().map(|&part| self.module.constants.type_of(part)).filter(|lane| lane.is_scalar());
        let vector = lane.filter(|_| (2..=4).contains(&parts.len())).map(|lane| lane.with_lanes(parts.len() as u32));
        let ty = ty.or(vector).ok_or_else(|| self.tokens.invalid("this composite needs its type before it"))?;
        if !crate::verify::parts_fit(&self.module, ty, &parts) {
            return Err(self.tokens.invalid("these parts do not fit the composite's type"));
        }
        Ok(self.module.constants.intern(ty, Constant::Composite(parts.into())))
    }

    fn operand(&mut self) -> Result<Operand> {
        let token = self.tokens.peek();
        if self.tokens.eat("type") || self.tokens.eat("arg") {
            return self.ty().map(if token == "type" { Operand::Type } else { Operand::Arg });
        }
        if starts_type(token) {
            return self.typed_constant().map(|(id, ty)| Operand::Const(id, ty));
        }
        if !token.starts_with(['@', '"']) && token != "import" {
            let built_in = |token: &str| token.parse::<BuiltIn>().ok().map(|built_in| built_in as u64);
            let word = self.tokens.read("an operand", |token| built_in(token).or(parse_scalar(Scalar::U32, token)))?;
            return Ok(Operand::Word(word as u32));
        }
        let position = self.tokens.position;
        let is_ahead =
            token.starts_with('@') && !self.constants.contains_key(token) && !self.functions.contains_key(token);
        let known = if is_ahead { self.tokens.label('@').map(|_| None)? } else { Some(self.constant(None)?) };
        let declared = if self.tokens.eat("as") { Some(self.ty()?) } else { None };
        let id = known.unwrap_or_else(|| self.promise_opaque(token, position, declared.unwrap_or(Type::VOID)));
        Ok(Operand::Const(id, declared.unwrap_or(self.module.constants.type_of(id))))
    }

    /// Debug information may mention an opaque constant before its declaration.
    fn promise_opaque(&mut self, label: &'a str, position: usize, ty: Type) -> Const {
        let inst = OpaqueInst {
            opcode: spirv::Op::Nop,
            result_type: None,
            operands: Vec::new(),
            decorations: Decorations::default(),
        };
        let id = self.module.constants.intern(ty, Constant::Opaque(self.module.opaques.push(inst)));
        self.promised.push((label, position));
        *self.constants.entry(label).insert(id).get()
    }

    /// Decorations or execution modes.
    pub(super) fn bracketed<T: FromStr>(&mut self, what: &str) -> Result<Vec<(T, Operands)>> {
        self.optional_list("[", "]", |this| {
            let (kind, mut operands) = (this.tokens.word(what)?, Operands::new());
            while !matches!(this.tokens.peek(), "," | "]") {
                operands.push(this.operand()?);
            }
            Ok((kind, operands))
        })
    }

    pub(super) fn decorations(&mut self) -> Result<Decorations> {
        self.bracketed("a decoration").map(Decorations)
    }

    pub(super) fn opaque(&mut self) -> Result<OpaqueInst> {
        let by_name = |name: &str| rspirv::grammar::INSTRUCTION_TABLE.iter().find(|row| row.opname == name);
        Ok(OpaqueInst {
            opcode: self.tokens.read("a SPIR-V opcode without its `Op`", by_name)?.opcode,
            operands: self.optional_list("(", ")", Self::operand)?,
            result_type: if self.tokens.eat("->") { Some(self.ty()?) } else { None },
            decorations: self.decorations()?,
        })
    }
}
