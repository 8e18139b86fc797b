//! Writes a lowered module as SPIR-V words.
//!
//! Ids count up from 1 in order of first mention, and only what is mentioned is declared.

mod declare;
mod function;
mod instruction;
mod sections;

use hashbrown::{HashMap, HashSet};
use shirr_ir::spirv::{self, BuiltIn, Decoration, Op as S};
use shirr_ir::{Constant, Decorations, EntityRef, EntryPoint, Module, Operand, Result, Text, Type};
use shirr_lower::spirv::Program;

use self::declare::Item;
use self::sections::{Section, Sections, Words, string};

/// The bytes of a module, little-endian.
///
/// # Errors
/// If an instruction would be longer than the 65,535 words that SPIR-V allows.
pub fn emit(program: &Program) -> Result<Vec<u8>> {
    let mut writer = Writer::new(program);
    writer.module();
    let (major, minor) = program.module.header.version;
    let version = u32::from_be_bytes([0, major, minor, 0]);
    writer.sections.finish([spirv::MAGIC_NUMBER, version, 0, writer.bound, 0])
}

/// An id in the output. Zero stands for none yet.
type Id = u32;

struct Writer<'a> {
    program: &'a Program,
    module: &'a Module,
    sections: Sections,
    /// One more than the largest id.
    bound: Id,
    types: Vec<Id>,
    /// By constant: its id when unsigned, and when signed.
    constants: Vec<[Id; 2]>,
    /// By constant: whether it depends on specialization.
    is_specialized: Vec<bool>,
    functions: Vec<Id>,
    strings: Vec<Id>,
    imports: Vec<(Text, Id)>,
    signatures: HashMap<Words, Id>,
    /// The pointer types that have an `OpTypeForwardPointer`.
    announced: HashSet<Type>,
    worklist: declare::Worklist,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program) -> Self {
        let module = &program.module;
        Self {
            program,
            module,
            sections: Sections::new(program.functions.iter().map(|function| 5 * function.body.len()).sum()),
            bound: 1,
            types: vec![0; module.types.count()],
            constants: vec![[0; 2]; module.constants.count()],
            is_specialized: vec![false; module.constants.count()],
            functions: vec![0; module.functions.len()],
            strings: vec![0; module.texts.len()],
            imports: Vec::new(),
            signatures: HashMap::new(),
            announced: HashSet::new(),
            worklist: Default::default(),
        }
    }

    #[inline]
    fn new_id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    fn module(&mut self) {
        let (program, module, header) = (self.program, self.module, &self.module.header);
        for &capability in &header.capabilities {
            self.sections.put(Section::Requirements, S::Capability, &[capability as u32]);
        }
        for extension in &header.extensions {
            self.sections.put(Section::Requirements, S::Extension, &string(&[], extension));
        }
        self.sections.put(Section::Entries, S::MemoryModel, &[header.addressing as u32, header.memory_model as u32]);
        for function in &program.functions {
            self.functions[function.id.index()] = self.new_id();
        }
        let mut has_modes = vec![false; module.functions.len()];
        for entry in &module.entry_points {
            self.entry_point(entry, !std::mem::replace(&mut has_modes[entry.function.index()], true));
        }
        for &global in &program.preserved {
            self.global(global);
        }
        self.specializations();
        for function in &program.functions {
            function::write(self, function);
        }
        // Notes come last, when it is known which variables are left for them to describe.
        for &note in &module.notes {
            self.constant(note, Type::VOID);
        }
    }

    fn entry_point(&mut self, entry: &EntryPoint, with_modes: bool) {
        let function = self.functions[entry.function.index()];
        let mut words = string(&[entry.stage as u32, function], &entry.name);
        words.extend(entry.interface.iter().map(|&global| self.global(global)));
        self.sections.put(Section::Entries, S::EntryPoint, &words);
        for (mode, operands) in entry.modes.iter().filter(|_| with_modes) {
            let words = self.operands(&[function, *mode as u32], operands);
            let opcode = if has_ids(operands) { S::ExecutionModeId } else { S::ExecutionMode };
            self.sections.put(Section::Modes, opcode, &words);
        }
    }

    /// Declares what the pipeline can set, used or not, and the workgroup size that may follow from it.
    fn specializations(&mut self) {
        let module = self.module;
        for (id, constant) in module.constants.iter().filter(|_| !module.specs.is_empty()) {
            if let Constant::Spec(spec) = *constant
                && module.specs[spec].decorations.has(Decoration::SpecId)
            {
                self.constant(id, module.specs[spec].ty);
            }
        }
        if let Some(size) = module.workgroup_size {
            // A declaration of its own: other stages may use an equal constant, but not the built-in.
            let (ty, id) = (module.constants.type_of(size), self.new_id());
            self.declare_constant(size, ty, id);
            self.decorate(id, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
        }
    }

    fn global(&mut self, global: shirr_ir::Global) -> Id {
        self.id(Item::Constant(self.program.addresses[global], false))
    }

    /// `before`, and then the words of module-level operands.
    fn operands(&mut self, before: &[u32], operands: &[Operand]) -> Words {
        let mut words = Words::from(before);
        words.extend(operands.iter().map(|&operand| self.operand(operand)));
        words
    }

    fn operand(&mut self, operand: Operand) -> u32 {
        match operand {
            Operand::Word(word) => word,
            Operand::Type(ty) | Operand::Arg(ty) => self.ty(ty),
            Operand::Const(id, ty) => self.constant(id, ty),
        }
    }

    fn name(&mut self, target: Id, name: Option<Text>) {
        if let Some(name) = name {
            self.sections.put(Section::Names, S::Name, &string(&[target], &self.module.texts[name]));
        }
    }

    fn decorate(&mut self, target: Id, kind: Decoration, literals: &[u32]) {
        let mut words = Words::from([target, kind as u32]);
        words.extend(literals);
        self.sections.put(Section::Decorations, S::Decorate, &words);
    }

    fn decorations(&mut self, target: Id, decorations: &Decorations) {
        for (kind, operands) in &decorations.0 {
            self.decoration(target, None, *kind, operands);
        }
    }

    fn decoration(&mut self, target: Id, member: Option<u32>, kind: Decoration, operands: &[Operand]) {
        let is_text = matches!(kind, Decoration::UserSemantic | Decoration::UserTypeGOOGLE);
        let (opcode, words) = match member {
            Some(member) => (
                if is_text { S::MemberDecorateString } else { S::MemberDecorate },
                self.operands(&[target, member, kind as u32], operands),
            ),
            None if has_ids(operands) => (S::DecorateId, self.operands(&[target, kind as u32], operands)),
            None => {
                (if is_text { S::DecorateString } else { S::Decorate }, self.operands(&[target, kind as u32], operands))
            }
        };
        self.sections.put(Section::Decorations, opcode, &words);
    }

    fn string(&mut self, text: Text) -> Id {
        if self.strings[text.index()] == 0 {
            let id = self.new_id();
            self.strings[text.index()] = id;
            self.sections.put(Section::Strings, S::String, &string(&[id], &self.module.texts[text]));
        }
        self.strings[text.index()]
    }

    fn import(&mut self, set: Text) -> Id {
        if let Some(&(_, id)) = self.imports.iter().find(|(other, _)| *other == set) {
            return id;
        }
        let id = self.new_id();
        self.imports.push((set, id));
        self.sections.put(Section::Imports, S::ExtInstImport, &string(&[id], &self.module.texts[set]));
        id
    }
}

fn has_ids(operands: &[Operand]) -> bool {
    operands.iter().any(|operand| !matches!(operand, Operand::Word(_)))
}
