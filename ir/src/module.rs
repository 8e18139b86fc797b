//! A module: its interface, its functions, and what it carries along.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;
use spirv::{
    AddressingModel, BuiltIn, Capability, ExecutionMode, ExecutionModel, FunctionControl, MemoryModel, StorageClass,
};

use crate::{Body, Const, Constant, Constants, Interner, Place, Type, TypeData, Types, Value, ids};

ids! {
    /// A function.
    Func "func";
    /// A global variable.
    Global "global";
    /// A specialization constant. These are nominal: two that look alike stay apart.
    Spec "spec";
    /// An instruction that shirr carries along without knowing its meaning.
    Opaque "opaque";
    /// An interned name or string.
    Text "text";
    /// An interned source position.
    Line "line";
}

/// A whole shader module.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Module {
    pub header: Header,
    pub entry_points: Vec<EntryPoint>,
    pub types: Types,
    pub constants: Constants,
    pub specs: PrimaryMap<Spec, SpecConstant>,
    /// A variable that nothing mentions, not even an entry point's interface, is not part of the output.
    pub globals: PrimaryMap<Global, GlobalVariable>,
    /// A function with an empty body has been removed.
    pub functions: PrimaryMap<Func, Function>,
    /// The constant decorated `WorkgroupSize`, which overrides every entry point's `LocalSize`.
    pub workgroup_size: Option<Const>,
    /// Whether different bindings are known not to overlap: true for WGSL, or by the user's word.
    pub no_alias: bool,
    pub opaques: PrimaryMap<Opaque, OpaqueInst>,
    /// Module-level instructions that stay although nothing uses them: sources and debug information. They are in
    /// the input's order, and may mention later ones.
    pub notes: Vec<Const>,
    /// The words of loop controls that have parameters. See [`Hints`](crate::Hints).
    pub loop_controls: Vec<Vec<u32>>,
    pub texts: Interner<Text, Box<str>>,
    pub lines: Interner<Line, SourceLine>,
}

/// What a module asks of the device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Header {
    /// The SPIR-V version, major and minor.
    pub version: (u8, u8),
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<String>,
    pub addressing: AddressingModel,
    pub memory_model: MemoryModel,
}

impl Default for Header {
    fn default() -> Self {
        Self {
            version: (1, 3),
            capabilities: vec![Capability::Shader],
            extensions: Vec::new(),
            addressing: AddressingModel::Logical,
            memory_model: MemoryModel::GLSL450,
        }
    }
}

/// A function that a pipeline can start.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct EntryPoint {
    pub name: String,
    pub stage: ExecutionModel,
    pub function: Func,
    /// Variables that stay even if no instruction uses them. The SPIR-V writer adds those that are used.
    pub interface: Vec<Global>,
    pub modes: Vec<(ExecutionMode, Operands)>,
}

impl EntryPoint {
    /// The operands of an execution mode, if the entry point has it.
    pub fn mode(&self, mode: ExecutionMode) -> Option<&[Operand]> {
        self.modes.iter().find(|(kind, _)| *kind == mode).map(|(_, operands)| &operands[..])
    }
}

/// A global variable.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct GlobalVariable {
    pub name: Option<Text>,
    pub space: StorageClass,
    /// The type of the contents.
    pub ty: Type,
    pub initializer: Option<Const>,
    pub decorations: Decorations,
}

/// A scalar that the pipeline may override. Its `SpecId` is among its decorations.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct SpecConstant {
    pub name: Option<Text>,
    /// The declared type, with its sign.
    pub ty: Type,
    pub default: u64,
    pub decorations: Decorations,
}

/// A function. Its body opens with one [`Op::Param`](crate::Op::Param) for each parameter.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Function {
    pub name: Option<Text>,
    /// The declared type of each parameter, with its sign.
    pub params: Vec<(Type, Decorations)>,
    /// The declared return type, with its sign.
    pub result: Type,
    pub control: FunctionControl,
    pub decorations: Decorations,
    /// The `DebugFunctionDefinition` that ties the function to its debug information.
    pub definition: Option<Const>,
    pub body: Body,
}

impl Function {
    /// A function with this signature and no body yet.
    pub fn new(name: Option<Text>, params: &[Type], result: Type) -> Self {
        Self {
            name,
            params: params.iter().map(|&ty| (ty, Decorations::default())).collect(),
            result,
            control: FunctionControl::NONE,
            decorations: Decorations::default(),
            definition: None,
            body: Body::default(),
        }
    }
}

/// One operand of something that is carried along in SPIR-V's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A literal word: a number, an enumerant, or four bytes of a string.
    Word(u32),
    /// The id of a type.
    Type(Type),
    /// The id of a module-level value, with the type that it was declared with, sign included.
    Const(Const, Type),
    /// The id of the instruction's next argument, with the type that it was declared with, sign included.
    Arg(Type),
}

/// A short list of operands.
pub type Operands = SmallVec<Operand, 1>;

/// An instruction whose meaning shirr does not know.
///
/// In a body, every value among its operands is an [`Operand::Arg`], constants and functions included; strings,
/// instruction sets and debug information are [`Operand::Const`]s of type void. An `OpExtInst` starts with its set and
/// its number.
#[derive(Clone, Debug)]
pub struct OpaqueInst {
    /// Its SPIR-V opcode.
    pub opcode: spirv::Op,
    /// The declared result type, if it has one.
    pub result_type: Option<Type>,
    /// Everything after the result type and result id.
    pub operands: Vec<Operand>,
    /// The decorations of its result, beyond those that are [`Flags`](crate::Flags).
    pub decorations: Decorations,
}

/// The SPIR-V decorations of a variable, struct, member, parameter or function, in the order given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decorations(pub Vec<(spirv::Decoration, Operands)>);

impl Decorations {
    /// Adds a decoration with literal operands.
    pub fn add(&mut self, kind: spirv::Decoration, literals: &[u32]) {
        self.0.push((kind, literals.iter().map(|&word| Operand::Word(word)).collect()));
    }

    /// Whether the decoration is present.
    pub fn has(&self, kind: spirv::Decoration) -> bool {
        self.0.iter().any(|(other, _)| *other == kind)
    }

    /// The first operand of a decoration such as `Offset` or `Location`.
    pub fn literal(&self, kind: spirv::Decoration) -> Option<u32> {
        self.0.iter().find_map(|(other, operands)| match operands[..] {
            [Operand::Word(word), ..] if *other == kind => Some(word),
            _ => None,
        })
    }

    /// The built-in that this is.
    pub fn built_in(&self) -> Option<BuiltIn> {
        self.literal(spirv::Decoration::BuiltIn).and_then(BuiltIn::from_u32)
    }

    /// The descriptor set and binding.
    pub fn binding(&self) -> Option<(u32, u32)> {
        let binding = self.literal(spirv::Decoration::Binding)?;
        Some((self.literal(spirv::Decoration::DescriptorSet).unwrap_or(0), binding))
    }
}

/// A position in the user's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct SourceLine {
    pub file: Option<Text>,
    pub line: u32,
    pub column: u32,
    /// Whether the input said this with `OpLine`, so that the output should too.
    pub has_op_line: bool,
    /// The `DebugLine` in force, as an opaque constant.
    pub debug_line: Option<Const>,
    /// The `DebugScope` in force, as an opaque constant.
    pub debug_scope: Option<Const>,
}

impl Module {
    /// The id of a name.
    pub fn text(&mut self, text: &str) -> Text {
        self.texts.intern(text.into())
    }

    /// A name, or the empty string.
    pub fn name(&self, name: Option<Text>) -> &str {
        name.map_or("", |name| &self.texts[name])
    }

    /// The type of any value of `body`. An integer has no sign.
    #[inline]
    pub fn type_of(&self, body: &Body, value: Value) -> Type {
        value.as_const().map_or_else(|| body[value].ty, |id| self.constants.type_of(id))
    }

    /// The bits of a value that is a known scalar.
    #[inline]
    pub fn known(&self, value: Value) -> Option<u64> {
        self.constants.as_scalar(value.as_const()?)
    }

    /// The address of a global variable.
    pub fn address(&mut self, global: Global) -> Const {
        let GlobalVariable { space, ty, .. } = self.globals[global];
        let pointer = self.types.pointer(space, ty);
        self.constants.intern(pointer, Constant::Global(global))
    }

    /// Gives an entry point a copy of its function, unless it is the first to have that or `may_share` it with the first.
    pub fn separate_entry_points(&mut self, may_share: fn(&EntryPoint, &EntryPoint) -> bool) {
        let mut firsts = SecondaryMap::<Func, Option<usize>>::new();
        for index in 0..self.entry_points.len() {
            let function = self.entry_points[index].function;
            let first = *firsts[function].get_or_insert(index);
            if first != index && !may_share(&self.entry_points[first], &self.entry_points[index]) {
                let copy = Function { definition: None, ..self.functions[function].clone() };
                self.entry_points[index].function = self.functions.push(copy);
            }
        }
    }

    /// The name of the set that a carried-along instruction is from, if it is an extended instruction.
    pub fn extended_set(&self, id: Opaque) -> Option<&str> {
        use spirv::Op::{ExtInst, ExtInstWithForwardRefsKHR};
        match (self.opaques[id].opcode, self.opaques[id].operands.first()?) {
            (ExtInst | ExtInstWithForwardRefsKHR, &Operand::Const(set, _))
                if let Constant::Import(name) = self.constants[set] =>
            {
                Some(&self.texts[name])
            }
            _ => None,
        }
    }

    /// The global variable whose address `value` is.
    #[inline]
    pub fn as_global(&self, value: Value) -> Option<Global> {
        if let Constant::Global(global) = self.constants[value.as_const()?] { Some(global) } else { None }
    }

    /// How many lanes, columns, elements or members a composite has, unless that is left to run time or to a
    /// specialization constant.
    pub fn part_count(&self, ty: Type) -> Option<u32> {
        match self.types[ty] {
            TypeData::Vector { lanes: count, .. } | TypeData::Matrix { columns: count, .. } => Some(count),
            TypeData::Array { length, .. } => self.constants.as_scalar(length?)?.try_into().ok(),
            TypeData::Struct(id) => Some(self.types.structs[id].members.len() as u32),
            _ => None,
        }
    }

    /// The functions that have not been removed.
    pub fn live_functions(&self) -> Vec<Func> {
        self.functions.iter().filter(|(_, function)| !function.body.is_empty()).map(|(id, _)| id).collect()
    }

    /// An entry point's workgroup size, unless it has none or a specialization constant decides it.
    pub fn known_workgroup_size(&self, entry: &EntryPoint) -> Option<[u32; 3]> {
        let operands = || entry.mode(ExecutionMode::LocalSize).or(entry.mode(ExecutionMode::LocalSizeId));
        let axis = |axis: usize| match self.workgroup_size {
            Some(size) => self.constants.as_number(size)?.lanes().get(axis).map(|&bits| bits as u32),
            None => match *operands()?.get(axis)? {
                Operand::Word(size) => Some(size),
                Operand::Const(size, _) => self.constants.as_scalar(size).map(|bits| bits as u32),
                _ => None,
            },
        };
        Some([axis(0)?, axis(1)?, axis(2)?])
    }

    /// A source position, for a message.
    pub fn place(&self, line: Option<Line>) -> Option<Place> {
        let SourceLine { file, line, column, .. } = self.lines[line?];
        (line > 0).then(|| Place::Source { file: self.name(file).into(), line, column })
    }
}
