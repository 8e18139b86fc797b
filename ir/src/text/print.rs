//! Writes a module as text.

use std::fmt::Write;

use hashbrown::{HashMap, HashSet};
use spirv::{BuiltIn, Capability, Decoration, ImageFormat};

use super::literals::{Context, default_type, format_scalar, number_type_name};
use super::modifiers::{FLAGS, function_fields, write_fields, write_op};
use crate::*;

/// The text of a module, which [`parse`](crate::parse) reads back. Declarations that nothing mentions are left out.
///
/// The module need not be well formed, but its ids must be in range.
pub fn print(module: &Module) -> String {
    let mut printer = Printer::new(module);
    let functions = module.live_functions();
    functions.iter().for_each(|&id| _ = printer.label(Item::Function(id)));
    let mut rest = printer.interface();
    functions.iter().for_each(|&id| printer.function(&mut rest, id));
    header(module) + &printer.declarations() + &rest
}

impl Module {
    /// A type as text IR spells it, for a message.
    pub fn type_name(&self, ty: Type) -> String {
        Printer::new(self).ty(ty)
    }
}

/// Something that has a label.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Type(Type),
    Const(Const),
    Global(Global),
    Spec(Spec),
    Function(Func),
}

struct Printer<'m> {
    module: &'m Module,
    labels: HashMap<Item, String>,
    taken: HashSet<(char, Text)>,
    /// What has been spelled since this was last emptied, and so needs a declaration.
    mentioned: Vec<Item>,
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

/// A name, in quotes unless it is an identifier.
fn spell(name: &str) -> String {
    let plain =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { name.into() } else { format!("{name:?}") }
}

/// `%name` for the first of that name, `%name.7` for another, and `%7` without a name.
fn label(module: &Module, sigil: char, name: Option<Text>, number: usize, taken: &mut HashSet<(char, Text)>) -> String {
    match name {
        Some(name) if taken.insert((sigil, name)) => format!("{sigil}{}", spell(&module.texts[name])),
        Some(name) => format!("{sigil}{}.{number}", spell(&module.texts[name])),
        None => format!("{sigil}{number}"),
    }
}

fn header(module: &Module) -> String {
    let (header, usual, mut out) = (&module.header, Header::default(), String::new());
    let mut line = |wanted: bool, text: String| _ = wanted.then(|| writeln!(out, "{text}"));
    let capabilities = header.capabilities.iter().filter(|&&capability| capability != Capability::Shader);
    line(header.version != usual.version, format!("version {}.{}", header.version.0, header.version.1));
    let mut seen = HashSet::new();
    capabilities.for_each(|capability| line(seen.insert(capability), format!("capability {capability:?}")));
    header.extensions.iter().for_each(|name| line(true, format!("extension {name:?}")));
    line(header.addressing != usual.addressing, format!("addressing {:?}", header.addressing));
    line(header.memory_model != usual.memory_model, format!("memory_model {:?}", header.memory_model));
    line(module.no_alias, "no_alias".into());
    for words in &module.loop_controls {
        line(true, format!("loop_control {}", join(words.iter().map(u32::to_string), " ")));
    }
    out
}

fn image(image: Image) -> String {
    let dim = format!("{:?}", image.dim);
    let mut parts = vec![number_type_name(image.texel.into(), image.texel), dim.trim_start_matches("Dim").into()];
    let traits = [
        (image.depth == Some(true), "depth"),
        (image.depth.is_none(), "maybe_depth"),
        (image.arrayed, "arrayed"),
        (image.multisampled, "multisampled"),
        (image.storage, "storage"),
    ];
    parts.extend(traits.iter().filter(|row| row.0).map(|row| row.1.into()));
    parts.extend((image.format != ImageFormat::Unknown).then(|| format!("{:?}", image.format)));
    format!("image<{}>", parts.join(", "))
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module) -> Self {
        Self { module, labels: HashMap::new(), taken: HashSet::new(), mentioned: Vec::new() }
    }

    fn label(&mut self, item: Item) -> String {
        let module = self.module;
        let (sigil, name) = match item {
            Item::Type(ty) => ('$', module.types.as_struct(ty).and_then(|data| data.name)),
            Item::Const(_) => ('@', None),
            Item::Global(id) => ('@', module.globals[id].name),
            Item::Spec(id) => ('@', module.specs[id].name),
            Item::Function(id) => ('@', module.functions[id].name),
        };
        self.mentioned.push(item);
        let number = self.labels.len();
        self.labels.entry(item).or_insert_with(|| label(module, sigil, name, number, &mut self.taken)).clone()
    }

    /// Declares all that was mentioned, each after what it mentions in turn unless that would be circular.
    fn declarations(&mut self) -> String {
        let (mut out, mut started) = (String::new(), HashSet::new());
        let mut stack: Vec<(Item, Option<String>)> = self.mentioned.drain(..).rev().map(|item| (item, None)).collect();
        while let Some((item, text)) = stack.pop() {
            if let Some(text) = text {
                out += &text;
            } else if started.insert(item) {
                stack.push((item, self.declaration(item).map(|text| text + "\n")));
                stack.extend(self.mentioned.drain(..).rev().map(|item| (item, None)));
            }
        }
        out
    }

    fn declaration(&mut self, item: Item) -> Option<String> {
        let (module, label) = (self.module, self.label(item));
        Some(match item {
            Item::Function(_) => return None,
            Item::Type(ty) => match module.types[ty] {
                TypeData::Opaque(id) => format!("type {label} = opaque {}", self.opaque(id)),
                _ => format!("struct {label}{}", self.structure(module.types.as_struct(ty)?)),
            },
            Item::Global(id) => {
                let GlobalVariable { space, ty, initializer, ref decorations, .. } = module.globals[id];
                let initializer = initializer.map(|id| format!(" = {}", self.constant(id, Some(ty.signless()))));
                let (ty, decorations) = (self.ty(ty), self.decorations(decorations));
                format!("global {label}: {space:?} {ty}{}{decorations}", initializer.unwrap_or_default())
            }
            Item::Spec(id) => {
                let SpecConstant { ty, default, ref decorations, .. } = module.specs[id];
                let default = format_scalar(ty.scalar()?, default);
                format!("spec {label}: {} = {default}{}", self.ty(ty), self.decorations(decorations))
            }
            Item::Const(id) => {
                format!("const {label}: {} = {}", self.ty(module.constants.type_of(id)), self.definition(id))
            }
        })
    }

    fn structure(&mut self, data: &StructData) -> String {
        let mut out = self.decorations(&data.decorations) + " {\n";
        for (index, member) in data.members.iter().enumerate() {
            let name = member.name.map_or(index.to_string(), |name| spell(&self.module.texts[name]));
            _ = writeln!(out, "  {name}: {}{}", self.ty(member.ty), self.decorations(&member.decorations));
        }
        out + "}"
    }

    /// What a constant with a label stands for.
    fn definition(&mut self, id: Const) -> String {
        let (module, ty) = (self.module, self.module.constants.type_of(id));
        match module.constants[id] {
            Constant::Opaque(opaque) => format!("opaque {}", self.opaque(opaque)),
            Constant::Derived { op, imm, ref args } => {
                let mut out = String::new();
                write_op(&mut out, op, imm, Flags::empty(), ty.lanes());
                format!("{out} {}", join(args.iter().map(|&arg| self.constant(arg, None)), ", "))
            }
            Constant::Composite(ref parts) => {
                let part_type = |index| module.types.part(ty, index).map(Type::signless);
                format!("({})", join(parts.iter().zip(0..).map(|(&part, at)| self.constant(part, part_type(at))), ", "))
            }
            _ => self.constant(id, Some(ty)),
        }
    }

    fn interface(&mut self) -> String {
        let (module, mut out) = (self.module, String::new());
        for entry in &module.entry_points {
            let function = self.label(Item::Function(entry.function));
            let globals = join(entry.interface.iter().map(|&id| self.label(Item::Global(id))), ", ");
            let modes = self.bracketed(entry.modes.iter().map(|(mode, operands)| (format!("{mode:?}"), &operands[..])));
            _ = writeln!(out, "entry {:?} {:?} {function} ({globals}){modes}", entry.stage, entry.name);
        }
        let kept = module.workgroup_size.iter().map(|id| ("workgroup_size", id));
        for (keyword, &id) in kept.chain(module.notes.iter().map(|id| ("note", id))) {
            _ = writeln!(out, "{keyword} {}", self.constant(id, None));
        }
        out
    }

    fn ty(&mut self, ty: Type) -> String {
        if let Some(scalar) = ty.scalar() {
            return number_type_name(ty, scalar);
        }
        let strided = |stride: Option<u32>| stride.map_or(String::new(), |stride| format!(" stride {stride}"));
        match self.module.types[ty] {
            TypeData::Array { element, length, stride } => {
                let element = self.ty(element);
                let length = length.map_or(String::new(), |length| format!("; {}", self.constant(length, None)));
                format!("[{element}{length}{}]", strided(stride))
            }
            TypeData::Pointer { space, pointee, stride } => {
                format!("ptr<{space:?}, {}{}>", self.ty(pointee), strided(stride))
            }
            TypeData::Struct(_) | TypeData::Opaque(_) => self.label(Item::Type(ty)),
            TypeData::Image(shape) => image(shape),
            TypeData::SampledImage(image) => format!("sampled<{}>", self.ty(image)),
            TypeData::Sampler => "sampler".into(),
            _ => "void".into(),
        }
    }

    /// A constant that is spelled without a label, and without its type.
    fn literal(&self, id: Const) -> Option<String> {
        let constants = &self.module.constants;
        match &constants[id] {
            Constant::Zero => Some("zero".into()),
            Constant::Undef => Some("undef".into()),
            constant => match (constants.type_of(id).scalar()?, constants.as_splat(id), constant) {
                (scalar, Some(bits), _) => Some(format_scalar(scalar, bits)),
                (_, _, Constant::Composite(parts)) => {
                    let parts: Option<Vec<_>> = parts.iter().map(|&part| self.literal(part)).collect();
                    Some(format!("({})", parts?.join(", ")))
                }
                _ => None,
            },
        }
    }

    fn typed(&mut self, ty: Type, literal: &str) -> String {
        if literal.starts_with('(') { self.ty(ty) + literal } else { format!("{}({literal})", self.ty(ty)) }
    }

    /// A constant where a bare literal would have type `expected`.
    fn constant(&mut self, id: Const, expected: Option<Type>) -> String {
        let (module, ty) = (self.module, self.module.constants.type_of(id));
        match (self.literal(id), &module.constants[id]) {
            (Some(literal), _) if expected.or_else(|| default_type(&literal)) == Some(ty) => literal,
            (Some(literal), _) => self.typed(ty, &literal),
            (_, &Constant::String(text)) => format!("{:?}", module.texts[text]),
            (_, &Constant::Import(text)) => format!("import {:?}", module.texts[text]),
            (_, &Constant::Global(global)) => self.label(Item::Global(global)),
            (_, &Constant::Spec(spec)) => self.label(Item::Spec(spec)),
            (_, &Constant::Function(function)) => self.label(Item::Function(function)),
            _ => self.label(Item::Const(id)),
        }
    }

    fn operand(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Word(word) => word.to_string(),
            Operand::Type(ty) => format!("type {}", self.ty(ty)),
            Operand::Arg(ty) => format!("arg {}", self.ty(ty)),
            Operand::Const(id, ty) => match self.literal(id) {
                Some(literal) => self.typed(ty, &literal),
                None if ty == Type::VOID => self.constant(id, None),
                None => format!("{} as {}", self.constant(id, None), self.ty(ty)),
            },
        }
    }

    fn bracketed<'a>(&mut self, items: impl Iterator<Item = (String, &'a [Operand])>) -> String {
        let item = |(name, operands): (String, &[Operand])| {
            operands.iter().fold(name, |text, &operand| format!("{text} {}", self.operand(operand)))
        };
        let text = join(items.map(item), ", ");
        if text.is_empty() { text } else { format!(" [{text}]") }
    }

    fn decorations(&mut self, decorations: &Decorations) -> String {
        self.bracketed(decorations.0.iter().map(|(kind, operands)| match (kind, &operands[..]) {
            (Decoration::BuiltIn, &[Operand::Word(word)]) if let Some(built_in) = BuiltIn::from_u32(word) => {
                (format!("BuiltIn {built_in:?}"), &[][..])
            }
            _ => (format!("{kind:?}"), &operands[..]),
        }))
    }

    fn opaque(&mut self, id: Opaque) -> String {
        let OpaqueInst { opcode, result_type, operands, decorations } = &self.module.opaques[id];
        let operands = join(operands.iter().map(|&operand| self.operand(operand)), ", ");
        let result = result_type.map_or(String::new(), |ty| format!(" -> {}", self.ty(ty)));
        format!("{opcode:?}({operands}){result}{}", self.decorations(decorations))
    }

    fn line(&mut self, line: Option<Line>) -> String {
        let Some(line) = line.map(|line| self.module.lines[line]) else { return "line none".into() };
        let file = line.file.map_or(String::new(), |file| format!(" {:?}", self.module.texts[file]));
        let mut out =
            format!("line{file} {}:{}{}", line.line, line.column, if line.has_op_line { " op_line" } else { "" });
        for (keyword, id) in [("debug_line", line.debug_line), ("debug_scope", line.debug_scope)] {
            _ = id.map(|id| write!(out, " {keyword} {}", self.constant(id, None)));
        }
        out
    }

    fn signature(&mut self, out: &mut String, id: Func, labels: &[String]) {
        let function = &self.module.functions[id];
        out.push_str("\nfn");
        write_fields(out, &function_fields(), function.control.bits());
        let name = self.label(Item::Function(id));
        let params = function.params.iter().zip(labels).zip(function.body.insts()).map(|((param, label), inst)| {
            let flags = FLAGS.iter().filter(|row| inst.flags.contains(row.1)).map(|row| format!(" {}", row.0));
            format!("{label}: {}{}{}", self.ty(param.0), join(flags, ""), self.decorations(&param.1))
        });
        _ = write!(out, " {name}({})", join(params, ", "));
        if function.result != Type::VOID {
            _ = write!(out, " -> {}", self.ty(function.result));
        }
        out.push_str(&self.decorations(&function.decorations));
        _ = function.definition.map(|id| write!(out, " definition {}", self.constant(id, None)));
        out.push_str(" {\n");
    }

    fn function(&mut self, out: &mut String, id: Func) {
        let (function, mut taken) = (&self.module.functions[id], HashSet::new());
        let body = &function.body;
        let has_label = |value: Value| body[value].ty != Type::VOID || body[value].op.opens_region();
        let name = |value: Value| body.origin(value).name.expand().filter(|_| has_label(value));
        let labels: Vec<_> =
            body.values().map(|value| label(self.module, '%', name(value), value.index(), &mut taken)).collect();
        self.signature(out, id, &labels);
        let (mut depth, mut line) = (1usize, None);
        for value in body.values().skip(function.params.len()) {
            let inst = body[value];
            let is_marker = inst.op.effect() == Effect::Marker;
            depth = depth.saturating_sub(usize::from(is_marker && !inst.op.opens_region()));
            let indent = 2 * depth.min(40);
            if std::mem::replace(&mut line, body.origin(value).line.expand()) != line {
                _ = writeln!(out, "{:indent$}{}", "", self.line(line));
            }
            _ = write!(out, "{:indent$}", "");
            if inst.ty != Type::VOID {
                _ = write!(out, "{}: {} = ", labels[value.index()], self.ty(inst.ty));
            } else if has_label(value) {
                _ = write!(out, "{} = ", labels[value.index()]);
            }
            write_op(out, inst.op, inst.imm, inst.flags, inst.ty.lanes());
            let operands = self.operands(function, value, &labels);
            _ = writeln!(out, "{}{}", if operands.is_empty() { "" } else { " " }, operands.join(", "));
            depth += usize::from(is_marker && inst.op != Op::End);
        }
        out.push_str("}\n");
    }

    fn operands(&mut self, function: &Function, value: Value, labels: &[String]) -> Vec<String> {
        let (module, body) = (self.module, &function.body);
        let (inst, args) = (&body[value], body.args(value));
        let local = |value: Value| labels.get(value.index()).cloned().unwrap_or_else(|| "%missing".into());
        let type_of = |arg: Value| (!arg.is_local() || arg.index() < body.len()).then(|| module.type_of(body, arg));
        let mut operands = match inst.op {
            Op::Exit | Op::Continue => vec![local(inst.region())],
            Op::Call => vec![self.label(Item::Function(Func::from_u32(inst.imm)))],
            Op::Opaque | Op::OpaqueExit | Op::Note => vec![self.opaque(Opaque::from_u32(inst.imm))],
            _ => Vec::new(),
        };
        let outer = match inst.op {
            Op::Case => body.matches(inst.region(), Op::Switch).and_then(|args| type_of(*args.first()?)),
            _ => Some(function.result),
        };
        let is_literal = |arg: Value| arg.as_const().is_some_and(|id| self.literal(id).is_some());
        let mut types: Vec<_> = args.iter().map(|&arg| type_of(arg).filter(|_| !is_literal(arg))).collect();
        for (index, &arg) in args.iter().enumerate() {
            operands.push(match arg.as_const() {
                Some(id) => self.constant(id, Context::of(module, inst, outer, &types).literal_type(index)),
                None => local(arg),
            });
            types[index] = type_of(arg);
        }
        operands
    }
}
