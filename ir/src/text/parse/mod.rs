//! Reads text: the declarations first, in order, and then the bodies of the functions.

mod body;
mod short;
mod terms;

use hashbrown::HashMap;
use spirv::FunctionControl;

use super::lexer::{Tokens, unquote};
use super::literals::parse_scalar;
use super::modifiers::{FLAGS, function_fields, read_field, read_op};
use crate::verify::{Fault, find_fault};
use crate::*;

/// Reads and verifies the text form of a module. Errors give a line and column.
///
/// ```
/// let module = shirr_ir::parse("fn @eighth(%x: u32) -> u32 { %q = udiv %x, 8; return %q }")?;
/// assert!(shirr_ir::print(&module).contains("%q: u32 = udiv %x, 8"));
/// # Ok::<(), shirr_ir::Error>(())
/// ```
pub fn parse(text: &str) -> Result<Module> {
    let mut parser = Parser {
        tokens: Tokens::new(text)?,
        module: Module::default(),
        types: HashMap::new(),
        constants: HashMap::new(),
        functions: HashMap::new(),
        promised: Vec::new(),
        bodies: Vec::new(),
        next_binding: 0,
        depth: 0,
    };
    parser.name_functions()?;
    parser.declarations()?;
    let mut positions = SecondaryMap::<Func, Vec<usize>>::new();
    for pending in std::mem::take(&mut parser.bodies) {
        let function = pending.function;
        positions[function] = parser.body(pending)?;
    }
    match find_fault(&parser.module) {
        Ok(()) => Ok(parser.module),
        Err(Fault { error, site: None }) => Err(error),
        Err(Fault { error, site: Some((id, value)) }) => Err(parser.tokens.locate(error, positions[id][value.index()])),
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    module: Module,
    types: HashMap<&'a str, Type>,
    constants: HashMap<&'a str, Const>,
    functions: HashMap<&'a str, Func>,
    /// Structs and opaque constants that were mentioned before their declaration, and where.
    promised: Vec<(&'a str, usize)>,
    bodies: Vec<PendingBody<'a>>,
    next_binding: u32,
    /// How deep in types and constants the parser is.
    depth: usize,
}

/// A parameter's label, and the flags of its value.
type ParamLabel<'a> = (&'a str, Flags);

/// A function whose signature has been read.
struct PendingBody<'a> {
    function: Func,
    params: Vec<ParamLabel<'a>>,
    position: usize,
}

impl<'a> Parser<'a> {
    /// The user's name in a label or member name: `x` and `x.2` are named "x", and `2` has no name.
    fn name(&mut self, label: &str) -> Option<Text> {
        let label = label.trim_start_matches(['%', '@', '$']);
        let plain = label.split('.').next().filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()));
        Some(self.module.text(unquote(label).as_deref().or(plain)?))
    }

    /// Gives every function its id, so that it can be mentioned before its declaration.
    fn name_functions(&mut self) -> Result<()> {
        while !self.tokens.peek().is_empty() {
            let keyword = self.tokens.take().split('.').next().unwrap_or_default();
            if (keyword == "fn" || short::stage(keyword).is_some()) && self.tokens.peek().starts_with('@') {
                let label = self.new_label()?;
                let name = self.name(label);
                self.functions.insert(label, self.module.functions.push(Function::new(name, &[], Type::VOID)));
            }
        }
        self.tokens.position = 0;
        Ok(())
    }

    fn new_label(&mut self) -> Result<&'a str> {
        let label = self.tokens.label('@')?;
        if self.constants.contains_key(label) || self.functions.contains_key(label) {
            return Err(self.tokens.invalid(format_args!("`{label}` is declared twice")));
        }
        Ok(label)
    }

    /// Whether the next label was mentioned before its declaration, which is now.
    fn fulfils_promise(&mut self) -> bool {
        let promise = self.promised.iter().rposition(|promise| promise.0 == self.tokens.peek());
        promise.map(|index| self.promised.remove(index)).is_some()
    }

    fn declarations(&mut self) -> Result<()> {
        self.tokens.skip_blank_lines();
        while !self.tokens.peek().is_empty() {
            self.declaration()?;
            self.tokens.end_statement()?;
        }
        match self.promised.first() {
            Some(&(label, position)) => Err(self.tokens.locate(error!(Invalid, "`{label}` is not declared"), position)),
            None => Ok(()),
        }
    }

    fn declaration(&mut self) -> Result<()> {
        let (tokens, header) = (&mut self.tokens, &mut self.module.header);
        match tokens.take() {
            "version" => {
                let minor = |token: &str| token.strip_prefix("1.")?.parse().ok();
                header.version = (1, tokens.read("a version such as 1.3", minor)?);
            }
            "capability" => {
                while !tokens.at_end_of_statement() {
                    let capability = tokens.word("a capability")?;
                    header.capabilities.extend((!header.capabilities.contains(&capability)).then_some(capability));
                }
            }
            "extension" => header.extensions.push(tokens.string()?),
            "addressing" => header.addressing = tokens.word("an addressing model")?,
            "memory_model" => header.memory_model = tokens.word("a memory model")?,
            "no_alias" => self.module.no_alias = true,
            "loop_control" => {
                let words = std::iter::from_fn(|| (!tokens.at_end_of_statement()).then(|| tokens.word("a number")));
                self.module.loop_controls.push(words.collect::<Result<_>>()?);
            }
            "workgroup_size" => self.module.workgroup_size = Some(self.constant(Some(Type::U32.with_lanes(3)))?),
            "note" => self.constant(None).map(|note| self.module.notes.push(note))?,
            "struct" => self.structure()?,
            "type" => self.named_type()?,
            "global" => self.global()?,
            "spec" => self.spec()?,
            "const" => self.named_constant()?,
            "entry" => self.entry()?,
            keyword if keyword.split('.').next() == Some("fn") => self.function(keyword)?,
            keyword => self.short_declaration(keyword)?,
        }
        Ok(())
    }

    fn new_type_label(&mut self) -> Result<&'a str> {
        let label = self.tokens.label('$')?;
        if self.types.contains_key(label) {
            return Err(self.tokens.invalid(format_args!("`{label}` is declared twice")));
        }
        Ok(label)
    }

    fn structure(&mut self) -> Result<()> {
        let label = if self.fulfils_promise() { self.tokens.take() } else { self.new_type_label()? };
        let data = StructData { name: self.name(label), decorations: self.decorations()?, members: self.members()? };
        // Its own members may have mentioned it.
        self.promised.retain(|promise| promise.0 != label);
        match self.types.get(label).map(|&ty| self.module.types[ty]) {
            Some(TypeData::Struct(id)) => self.module.types.structs[id] = data,
            _ => _ = self.types.insert(label, self.module.types.declare(data)),
        }
        Ok(())
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        self.tokens.expect("{")?;
        self.tokens.skip_blank_lines();
        while !self.tokens.eat("}") {
            let is_name = |token: &str| token.starts_with(|c: char| c.is_ascii_alphanumeric() || "_\"".contains(c));
            let name = self.tokens.read("a member's name", |token| is_name(token).then_some(token))?;
            self.tokens.expect(":")?;
            members.push(Member { name: self.name(name), ty: self.ty()?, decorations: self.decorations()? });
            self.tokens.eat(",");
            self.tokens.skip_blank_lines();
        }
        Ok(members)
    }

    fn named_type(&mut self) -> Result<()> {
        let label = self.new_type_label()?;
        self.tokens.expect("=")?;
        let ty = if self.tokens.eat("opaque") {
            let opaque = self.opaque()?;
            self.module.types.intern(TypeData::Opaque(self.module.opaques.push(opaque)))
        } else {
            self.ty()?
        };
        self.types.insert(label, ty);
        Ok(())
    }

    fn global(&mut self) -> Result<()> {
        let label = self.new_label()?;
        self.tokens.expect(":")?;
        let (space, ty) = (self.tokens.word("a storage class")?, self.ty()?);
        let initializer = if self.tokens.eat("=") { Some(self.constant(Some(ty))?) } else { None };
        let variable =
            GlobalVariable { name: self.name(label), space, ty, initializer, decorations: self.decorations()? };
        self.add_global(label, variable);
        Ok(())
    }

    fn add_global(&mut self, label: &'a str, variable: GlobalVariable) -> Const {
        let global = self.module.globals.push(variable);
        *self.constants.entry(label).insert(self.module.address(global)).get()
    }

    fn spec(&mut self) -> Result<()> {
        let label = self.new_label()?;
        self.tokens.expect(":")?;
        let ty = self.ty()?;
        let scalar =
            ty.scalar().filter(|_| ty.is_scalar()).ok_or_else(|| self.tokens.invalid("expected a scalar type"))?;
        self.tokens.expect("=")?;
        let default = self.tokens.read("a default value", |token| parse_scalar(scalar, token))?;
        let spec = SpecConstant { name: self.name(label), ty, default, decorations: self.decorations()? };
        let spec = self.module.specs.push(spec);
        self.constants.insert(label, self.module.constants.intern(ty, Constant::Spec(spec)));
        Ok(())
    }

    fn named_constant(&mut self) -> Result<()> {
        let label = if self.fulfils_promise() { self.tokens.take() } else { self.new_label()? };
        self.tokens.expect(":")?;
        let ty = self.ty()?;
        self.tokens.expect("=")?;
        let id = match read_op(self.tokens.peek()) {
            Ok(read) if read.op == Op::Opaque => return self.opaque_constant(label, ty),
            Ok(read) => {
                self.tokens.take();
                let args = self.separated(|this| this.constant(None))?.into();
                self.module.constants.intern(ty, Constant::Derived { op: read.op, imm: read.imm, args })
            }
            Err(_) => self.constant(Some(ty))?,
        };
        match self.constants.insert(label, id) {
            Some(_) => Err(self.tokens.invalid(format_args!("`{label}` is used before its declaration"))),
            None => Ok(()),
        }
    }

    fn opaque_constant(&mut self, label: &'a str, ty: Type) -> Result<()> {
        self.tokens.take();
        let inst = self.opaque()?;
        self.promised.retain(|promise| promise.0 != label);
        match self.constants.get(label).map(|&id| &self.module.constants[id]) {
            Some(&Constant::Opaque(opaque)) => self.module.opaques[opaque] = inst,
            _ => {
                let opaque = self.module.opaques.push(inst);
                self.constants.insert(label, self.module.constants.intern(ty, Constant::Opaque(opaque)));
            }
        }
        Ok(())
    }

    fn function_id(&mut self) -> Result<Func> {
        self.tokens.read("a function", |label| self.functions.get(label).copied())
    }

    fn entry(&mut self) -> Result<()> {
        let (stage, name, function) =
            (self.tokens.word("an execution model")?, self.tokens.string()?, self.function_id()?);
        let interface = self.optional_list("(", ")", |this| {
            let address = this.constant(None)?;
            this.module.as_global(address.into()).ok_or_else(|| this.tokens.invalid("expected a global variable"))
        })?;
        let modes = self.bracketed("an execution mode")?;
        self.module.entry_points.push(EntryPoint { name, stage, function, interface, modes });
        Ok(())
    }

    fn function(&mut self, keyword: &str) -> Result<()> {
        let control =
            keyword.split('.').skip(1).try_fold(0, |all, word| Some(all | read_field(&function_fields(), word)?));
        let control = control.ok_or_else(|| self.tokens.invalid("there is no such function control"))?;
        let id = self.function_id()?;
        let (labels, params) = self.optional_list("(", ")", Self::param)?.into_iter().unzip();
        self.module.functions[id] = Function {
            name: self.module.functions[id].name,
            params,
            result: if self.tokens.eat("->") { self.ty()? } else { Type::VOID },
            control: FunctionControl::from_bits_truncate(control),
            decorations: self.decorations()?,
            definition: if self.tokens.eat("definition") { Some(self.constant(None)?) } else { None },
            body: Body::default(),
        };
        self.skip_body(id, labels)
    }

    fn param(&mut self) -> Result<(ParamLabel<'a>, (Type, Decorations))> {
        let label = self.tokens.label('%')?;
        self.tokens.expect(":")?;
        let ty = self.ty()?;
        let flags = FLAGS.iter().filter(|row| self.tokens.eat(row.0)).map(|row| row.1).collect();
        Ok(((label, flags), (ty, self.decorations()?)))
    }

    fn skip_body(&mut self, function: Func, params: Vec<ParamLabel<'a>>) -> Result<()> {
        self.tokens.expect("{")?;
        self.bodies.push(PendingBody { function, params, position: self.tokens.position });
        while !matches!(self.tokens.peek(), "}" | "") {
            self.tokens.take();
        }
        self.tokens.expect("}")
    }
}
