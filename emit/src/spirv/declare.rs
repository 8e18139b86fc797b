//! Declares types, constants and variables on first mention, each after what it mentions.
//!
//! Debug information and specialization constants form chains of any length, so this does not recurse: a declaration
//! that meets an undeclared item is undone, and tried again after it.

use shirr_ir::spirv::{Decoration, Op as S, StorageClass};
use shirr_ir::{Const, Constant, EntityRef, Op, OpaqueInst, Operand, Scalar, Shuffle, Struct, Type, TypeData};
use shirr_lower::spirv::is_layout;

use super::instruction::core_opcode;
use super::sections::{Section, Words, number, string};
use super::{Id, Writer};

/// Something that has an id at module level.
#[derive(Clone, Copy)]
pub enum Item {
    Type(Type),
    /// A constant, and whether it is signed.
    Constant(Const, bool),
}

/// The declarations under way.
#[derive(Default)]
pub struct Worklist {
    is_running: bool,
    /// What the current declaration has to wait for, and whether each was promised its id earlier.
    missing: Vec<(Item, bool)>,
    /// Pointer types that have been declared forward.
    pointers: Vec<(Item, bool)>,
    /// Debug instructions that an earlier one refers to.
    later: Vec<(Item, bool)>,
}

/// The instruction that both debug instruction sets have for something that was optimized out.
const DEBUG_INFO_NONE: u32 = 0;

impl Writer<'_> {
    #[inline]
    pub(super) fn ty(&mut self, ty: Type) -> Id {
        self.id(Item::Type(ty))
    }

    /// The id of a constant, with the sign of `ty`.
    #[inline]
    pub(super) fn constant(&mut self, id: Const, ty: Type) -> Id {
        self.id(Item::Constant(id, ty != ty.signless()))
    }

    #[inline]
    fn slot(&mut self, item: Item) -> &mut Id {
        match item {
            Item::Type(ty) => &mut self.types[ty.index()],
            Item::Constant(id, signed) => &mut self.constants[id.index()][usize::from(signed)],
        }
    }

    #[inline]
    pub(super) fn id(&mut self, item: Item) -> Id {
        match *self.slot(item) {
            0 => self.first_mention(item),
            id => id,
        }
    }

    fn first_mention(&mut self, item: Item) -> Id {
        let known = match item {
            Item::Constant(id, _) => match self.module.constants[id] {
                Constant::String(text) => self.string(text),
                Constant::Import(set) => self.import(set),
                Constant::Function(function) => self.functions[function.index()],
                Constant::Global(global) if self.program.addresses[global] != id => self.global(global),
                _ => return self.declare(item),
            },
            Item::Type(_) => return self.declare(item),
        };
        *self.slot(item) = known;
        known
    }

    fn declare(&mut self, item: Item) -> Id {
        if self.worklist.is_running {
            self.worklist.missing.push((item, false));
            return 0;
        }
        self.worklist.is_running = true;
        let mut stack = smallvec::SmallVec::<_, 8>::from([(item, false)]);
        while let Some((item, has_id)) =
            stack.pop().or_else(|| self.worklist.pointers.pop().or_else(|| self.worklist.later.pop()))
        {
            if !has_id && *self.slot(item) != 0 {
                continue;
            }
            let (id, mark) = (if has_id { *self.slot(item) } else { self.promise(item) }, self.sections.mark());
            match item {
                Item::Type(ty) => self.declare_type(ty, id),
                Item::Constant(constant, signed) => {
                    let ty = self.module.constants.type_of(constant);
                    self.declare_constant(constant, if signed { ty.signed() } else { ty }, id);
                }
            }
            if !self.worklist.missing.is_empty() {
                self.sections.undo(mark);
                stack.push((item, true));
                stack.extend(self.worklist.missing.drain(..).rev());
            }
        }
        self.worklist.is_running = false;
        *self.slot(item)
    }

    fn promise(&mut self, item: Item) -> Id {
        // `OpSource` and its like define nothing, so an id for them would leave a gap.
        let is_nameless = matches!(item, Item::Constant(id, _)
            if matches!(self.module.constants[id], Constant::Opaque(it) if self.module.opaques[it].result_type.is_none()));
        *self.slot(item) = if is_nameless { Id::MAX } else { self.new_id() };
        *self.slot(item)
    }

    fn put(&mut self, opcode: S, words: &[u32]) {
        self.sections.put(Section::Declarations, opcode, words);
    }

    fn declare_type(&mut self, ty: Type, id: Id) {
        let (opcode, words): (S, &[u32]) = match self.module.types[ty] {
            TypeData::Void => (S::TypeVoid, &[id]),
            TypeData::Scalar(Scalar::Bool) => (S::TypeBool, &[id]),
            TypeData::Scalar(scalar) if scalar.is_float() => (S::TypeFloat, &[id, scalar.bits()]),
            TypeData::Scalar(scalar) => (S::TypeInt, &[id, scalar.bits(), scalar.is_signed().into()]),
            TypeData::Vector { scalar, lanes } => (S::TypeVector, &[id, self.ty(scalar.into()), lanes]),
            TypeData::Matrix { column, columns } => (S::TypeMatrix, &[id, self.ty(column), columns]),
            TypeData::Array { element, length, stride } => {
                self.stride(id, stride.filter(|_| self.program.has_layout(ty)));
                match length {
                    Some(length) => (S::TypeArray, &[id, self.ty(element), self.as_declared(length)]),
                    None => (S::TypeRuntimeArray, &[id, self.ty(element)]),
                }
            }
            TypeData::Struct(data) => return self.declare_struct(data, self.program.has_layout(ty), id),
            TypeData::Pointer { space, pointee, stride } => {
                if space == StorageClass::PhysicalStorageBuffer && self.declare_forward(ty, pointee, id) {
                    return;
                }
                self.stride(id, stride);
                (S::TypePointer, &[id, space as u32, self.ty(pointee)])
            }
            TypeData::Image(image) => {
                let (depth, sampled) = (image.depth.map_or(2, u32::from), 1 + u32::from(image.storage));
                let [arrayed, multisampled] = [image.arrayed, image.multisampled].map(u32::from);
                let texel = self.ty(image.texel.into());
                (
                    S::TypeImage,
                    &[id, texel, image.dim as u32, depth, arrayed, multisampled, sampled, image.format as u32],
                )
            }
            TypeData::Sampler => (S::TypeSampler, &[id]),
            TypeData::SampledImage(image) => (S::TypeSampledImage, &[id, self.ty(image)]),
            TypeData::Opaque(opaque) => {
                let opaque = &self.module.opaques[opaque];
                self.decorations(id, &opaque.decorations);
                (opaque.opcode, &self.operands(&[id], &opaque.operands))
            }
        };
        self.put(opcode, words);
    }

    /// A struct may hold a physical pointer to itself, so such a pointer is announced first and declared later.
    fn declare_forward(&mut self, pointer: Type, pointee: Type, id: Id) -> bool {
        let is_first = self.module.types.as_struct(pointee).is_some() && self.announced.insert(pointer);
        if is_first {
            self.put(S::TypeForwardPointer, &[id, StorageClass::PhysicalStorageBuffer as u32]);
            self.worklist.pointers.push((Item::Type(pointer), true));
        }
        is_first
    }

    fn stride(&mut self, id: Id, stride: Option<u32>) {
        if let Some(stride) = stride {
            self.decorate(id, Decoration::ArrayStride, &[stride]);
        }
    }

    fn declare_struct(&mut self, data: Struct, has_layout: bool, id: Id) {
        let data = &self.module.types.structs[data];
        let mut words = Words::from([id]);
        words.extend(data.members.iter().map(|member| self.ty(member.ty)));
        if !self.worklist.missing.is_empty() {
            return;
        }
        self.put(S::TypeStruct, &words);
        self.name(id, data.name);
        let members =
            data.members.iter().zip(0..).map(|(member, index)| (Some(index), member.name, &member.decorations));
        for (member, name, decorations) in [(None, None, &data.decorations)].into_iter().chain(members) {
            if let Some((member, name)) = member.zip(name) {
                self.sections.put(Section::Names, S::MemberName, &string(&[id, member], &self.module.texts[name]));
            }
            for (kind, operands) in decorations.0.iter().filter(|(kind, _)| has_layout || !is_layout(*kind)) {
                self.decoration(id, member, *kind, operands);
            }
        }
    }

    /// The id of a constant where either sign will do.
    pub(super) fn as_declared(&mut self, id: Const) -> Id {
        self.constant(id, self.program.fixed_type(id).unwrap_or(Type::VOID))
    }

    pub(super) fn declare_constant(&mut self, constant: Const, ty: Type, id: Id) {
        let (module, scalar) = (self.module, ty.scalar().unwrap_or(Scalar::U32));
        if let Constant::Opaque(opaque) = module.constants[constant]
            && !(ty.is_int() && self.program.fixed_type(constant) != Some(ty))
        {
            return self.declare_opaque(constant, &module.opaques[opaque], id);
        }
        let mut words = Words::from([self.ty(ty), id]);
        if !ty.is_numeric() {
            // Only types may mention a pointer type that is merely announced.
            self.worklist.missing.append(&mut self.worklist.pointers);
        }
        let mut is_specialized = true;
        let opcode = match &module.constants[constant] {
            // Shaders have no `OpBitcast` for specialization constants; adding zero changes the sign as well.
            _ if self.program.fixed_type(constant).is_some_and(|fixed| fixed != ty) => {
                let zero = self.zero(ty);
                words.extend([S::IAdd as u32, self.as_declared(constant), zero]);
                S::SpecConstantOp
            }
            &Constant::Spec(spec) => {
                let spec = &module.specs[spec];
                self.name(id, spec.name);
                self.decorations(id, &spec.decorations);
                literal(&mut words, scalar, spec.default, [S::SpecConstantFalse, S::SpecConstantTrue, S::SpecConstant])
            }
            Constant::Derived { op, imm, args } => {
                self.derived(&mut words, *op, *imm, args, ty);
                S::SpecConstantOp
            }
            Constant::Composite(parts) => {
                let part_type = |index| module.types.part(ty, index).unwrap_or(ty);
                words.extend(parts.iter().zip(0..).map(|(&part, index)| self.constant(part, part_type(index))));
                is_specialized = parts.iter().any(|part| self.is_specialized[part.index()]);
                if is_specialized { S::SpecConstantComposite } else { S::ConstantComposite }
            }
            &Constant::Global(global) => {
                let global = &module.globals[global];
                words.push(global.space as u32);
                words.extend(global.initializer.map(|initializer| self.constant(initializer, global.ty)));
                self.name(id, global.name);
                self.decorations(id, &global.decorations);
                S::Variable
            }
            other => {
                is_specialized = false;
                match *other {
                    Constant::Scalar(bits) => {
                        literal(&mut words, scalar, bits, [S::ConstantFalse, S::ConstantTrue, S::Constant])
                    }
                    Constant::Zero => S::ConstantNull,
                    _ => S::Undef,
                }
            }
        };
        self.is_specialized[constant.index()] = is_specialized;
        self.put(opcode, &words);
    }

    /// A zero that nothing else uses.
    fn zero(&mut self, ty: Type) -> Id {
        let words = [self.ty(ty), self.new_id()];
        self.put(S::ConstantNull, &words);
        words[1]
    }

    /// Appends the opcode and operands of an `OpSpecConstantOp`.
    fn derived(&mut self, words: &mut Words, op: Op, imm: u32, args: &[Const], ty: Type) {
        let ids = (0..args.len())
            .map(|index| self.constant(args[index], self.program.derived_operand_type(op, imm, args, index)));
        let ids: Words = ids.collect();
        match op {
            Op::Extract => words.extend([S::CompositeExtract as u32, ids[0], imm]),
            Op::Insert => words.extend([S::CompositeInsert as u32, ids[1], ids[0], imm]),
            Op::Shuffle => {
                words.extend([S::VectorShuffle as u32, ids[0], ids[1]]);
                words.extend((0..ty.lanes()).map(|lane| Shuffle(imm).source(lane).unwrap_or(u32::MAX)));
            }
            _ => {
                words.push(core_opcode(op, self.module.constants.type_of(args[0])).unwrap_or(S::Bitcast) as u32);
                words.extend(ids);
            }
        }
    }

    fn declare_opaque(&mut self, constant: Const, opaque: &OpaqueInst, id: Id) {
        let mut words = Words::new();
        if let Some(ty) = opaque.result_type {
            words.extend([self.ty(ty), id]);
            self.worklist.missing.append(&mut self.worklist.pointers);
        }
        let is_extended = matches!(opaque.opcode, S::ExtInst | S::ExtInstWithForwardRefsKHR);
        for &operand in &opaque.operands {
            let word = match operand {
                Operand::Const(other, _) if is_extended && self.is_gone(other) => self.nothing(words[2]),
                Operand::Const(other, _) if is_extended && other > constant && self.is_note(other) => {
                    self.refer_forward(other)
                }
                _ => self.operand(operand),
            };
            words.push(word);
        }
        let section = match opaque.opcode {
            S::Source | S::SourceContinued | S::SourceExtension => Section::Sources,
            S::ModuleProcessed => Section::Processes,
            _ => Section::Declarations,
        };
        self.is_specialized[constant.index()] = !matches!(
            opaque.opcode,
            S::ConstantCompositeReplicateEXT | S::ConstantComposite | S::ConstantNull | S::Constant | S::Undef
        );
        if self.worklist.missing.is_empty() {
            self.decorations(id, &opaque.decorations);
            self.sections.put(section, opaque.opcode, &words);
        }
    }

    fn is_note(&self, id: Const) -> bool {
        matches!(self.module.constants[id], Constant::Opaque(_)) && self.module.constants.type_of(id) == Type::VOID
    }

    /// Whether a constant names a function or variable that is not part of the output.
    fn is_gone(&self, id: Const) -> bool {
        match self.module.constants[id] {
            Constant::Function(function) => self.functions[function.index()] == 0,
            Constant::Global(global) => self.constants[self.program.addresses[global].index()][0] == 0,
            _ => false,
        }
    }

    fn refer_forward(&mut self, id: Const) -> Id {
        let item = Item::Constant(id, false);
        if *self.slot(item) == 0 {
            self.promise(item);
            self.worklist.later.push((item, true));
        }
        *self.slot(item)
    }

    /// What debug information says in place of something that is gone.
    fn nothing(&mut self, set: Id) -> Id {
        let words = [self.ty(Type::VOID), self.new_id(), set, DEBUG_INFO_NONE];
        self.put(S::ExtInst, &words);
        words[1]
    }
}

/// Appends a scalar's literal, and picks among the opcodes for false, true and a number.
fn literal(words: &mut Words, scalar: Scalar, bits: u64, opcodes: [S; 3]) -> S {
    if scalar == Scalar::Bool {
        return opcodes[usize::from(bits != 0)];
    }
    words.extend(number(scalar, bits));
    opcodes[2]
}
