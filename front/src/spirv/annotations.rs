//! Names and decorations. They come before what they describe, so they wait here.

use shirr_ir::spirv::{BuiltIn, Decoration, FPFastMathMode, Op as Opcode};
use shirr_ir::{Constant, Decorations, Flags, FloatControls, Operand, Operands, Result, Text, TypeData, bail, error};

use super::binary::{Instruction, split, string};
use super::ids::Definition;
use super::{Reader, enumerant};

/// The most distinct decorations of one thing.
const MAX_DECORATIONS: usize = 255;

#[derive(Default)]
pub struct Annotations<'a> {
    decorations: Vec<Annotation<'a>>,
    /// Each `OpName` and `OpMemberName`.
    names: Vec<Instruction<'a>>,
}

/// One decoration of one id or member.
#[derive(Clone, Copy)]
struct Annotation<'a> {
    /// The offset of the instruction.
    at: u32,
    target: u32,
    member: Option<u32>,
    kind: Decoration,
    operands: &'a [u32],
    /// One more than the index of the target's annotation before this, or zero.
    previous: u32,
}

/// The flag that a decoration of a value becomes: none for a mere hint, and `None` if no flag can say it.
fn flag(kind: Decoration) -> Option<Flags> {
    use Decoration::*;
    match kind {
        NonUniform => Some(Flags::NON_UNIFORM),
        NoContraction => Some(Flags::PRECISE),
        RelaxedPrecision => Some(Flags::RELAXED),
        NoSignedWrap | NoUnsignedWrap | Uniform | UniformId | UserSemantic | UserTypeGOOGLE => Some(Flags::empty()),
        _ => None,
    }
}

impl<'a> Reader<'a> {
    /// Takes in an instruction if it is a name or a decoration, and says whether it was.
    pub(super) fn annotation(&mut self, opcode: Opcode, inst: Instruction<'a>) -> Result<bool> {
        match opcode {
            Opcode::Name | Opcode::MemberName => self.annotations.names.push(inst),
            Opcode::Decorate | Opcode::DecorateId | Opcode::DecorateString => {
                let ([target], rest) = split(inst.operands)?;
                self.decoration(inst, target, None, rest)?;
            }
            Opcode::MemberDecorate | Opcode::MemberDecorateString | Opcode::MemberDecorateIdEXT => {
                let ([target, member], rest) = split(inst.operands)?;
                self.decoration(inst, target, Some(member), rest)?;
            }
            Opcode::GroupDecorate | Opcode::GroupMemberDecorate => {
                let ([group], targets) = split(inst.operands)?;
                let shared: Vec<Annotation> = self.annotations_of(group).collect();
                for target in targets.chunks(if opcode == Opcode::GroupDecorate { 1 } else { 2 }) {
                    for &annotation in shared.iter().rev() {
                        self.count_copy(1 + annotation.operands.len())?;
                        self.annotate(Annotation { target: target[0], member: target.get(1).copied(), ..annotation })?;
                    }
                }
            }
            Opcode::DecorationGroup => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The string that the operands start with.
    pub(super) fn text(&mut self, operands: &[u32]) -> Result<Text> {
        Ok(self.out.module.texts.intern(string(operands)?.0))
    }

    fn decoration(&mut self, inst: Instruction, target: u32, member: Option<u32>, words: &'a [u32]) -> Result<()> {
        let ([kind], operands) = split(words)?;
        let kind = enumerant!(Decoration, kind)?;
        if kind == Decoration::LinkageAttributes {
            bail!(UnknownGrammar, "shirr does not rewrite modules that are yet to be linked");
        }
        self.annotate(Annotation { at: inst.at as u32, target, member, kind, operands, previous: 0 })
    }

    fn annotate(&mut self, annotation: Annotation<'a>) -> Result<()> {
        let (entry, all) = (self.ids.entry(annotation.target)?, &mut self.annotations.decorations);
        all.push(Annotation { previous: entry.last_annotation, ..annotation });
        entry.last_annotation = all.len() as u32;
        match flag(annotation.kind) {
            Some(flag) => entry.flags |= flag,
            None => entry.has_other_decorations = true,
        }
        Ok(())
    }

    /// The annotations of an id, last first.
    fn annotations_of(&self, id: u32) -> impl Iterator<Item = Annotation<'a>> {
        let get = |link: u32| link.checked_sub(1).map(|index| self.annotations.decorations[index as usize]);
        std::iter::successors(get(self.ids.get(id).last_annotation), move |annotation| get(annotation.previous))
    }

    /// The literal of one of an id's decorations.
    pub(super) fn decoration_literal(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.annotations_of(id).find(|annotation| annotation.kind == kind)?.operands.first().copied()
    }

    /// The float controls of a value, unless it has other decorations with a meaning as well.
    pub(super) fn float_controls(&self, id: u32) -> Result<Option<FloatControls>> {
        let (mut fast_math, mut rounding) = (None, None);
        for Annotation { kind, operands, .. } in self.annotations_of(id).filter(|it| flag(it.kind).is_none()) {
            match (kind, operands) {
                (Decoration::FPFastMathMode, &[mask]) => fast_math = Some(FPFastMathMode::from_bits_truncate(mask)),
                (Decoration::FPRoundingMode, &[mode]) => rounding = Some(enumerant!(FPRoundingMode, mode)?),
                (Decoration::AliasedPointer | Decoration::RestrictPointer | Decoration::Alignment, _) => {}
                _ => return Ok(None),
            }
        }
        Ok(Some(FloatControls::new(fast_math, rounding)))
    }

    /// The decorations of a parameter or of an opaque instruction's result, beyond flags and hints.
    pub(super) fn other_decorations(&mut self, id: u32) -> Result<Decorations> {
        let others: Vec<Annotation> = self.annotations_of(id).filter(|it| flag(it.kind).is_none()).collect();
        let decorations = others.into_iter().rev().map(|it| Ok((it.kind, self.decoration_operands(it)?)));
        decorations.collect::<Result<_>>().map(Decorations)
    }

    fn decoration_operands(&mut self, annotation: Annotation) -> Result<Operands> {
        let inst = self.words.at(annotation.at);
        self.words_or_ids(annotation.operands, inst.is(Opcode::DecorateId) || inst.is(Opcode::MemberDecorateIdEXT))
    }

    /// The operands of a decoration or an execution mode.
    pub(super) fn words_or_ids(&mut self, words: &[u32], are_ids: bool) -> Result<Operands> {
        words.iter().map(|&word| if are_ids { self.global_operand(word) } else { Ok(Operand::Word(word)) }).collect()
    }

    /// Gives everything at module level its decorations and member names, now that it exists.
    pub(super) fn attach_annotations(&mut self) -> Result<()> {
        for index in 0..self.annotations.decorations.len() {
            let annotation = self.annotations.decorations[index];
            self.attach(annotation).map_err(|error| self.words.at(annotation.at).blame(error))?;
        }
        self.each_name(Opcode::MemberName, |this, operands| {
            let ([id, member], rest) = split(operands)?;
            let (name, types) = (this.text(rest)?, &mut this.out.module.types);
            if let Definition::Type(ty) = this.ids.get(id).definition
                && let TypeData::Struct(owner) = types[ty]
                && let Some(member) = types.structs[owner].members.get_mut(member as usize)
            {
                member.name = Some(name);
            }
            Ok(())
        })
    }

    /// Gives each id its name.
    pub(super) fn name_ids(&mut self) -> Result<()> {
        self.out.module.texts.reserve(self.annotations.names.len() + 4);
        self.each_name(Opcode::Name, |this, operands| {
            let ([id], rest) = split(operands)?;
            this.ids.entry(id)?.name = Some(this.text(rest)?);
            Ok(())
        })
    }

    fn each_name(&mut self, opcode: Opcode, read: impl Fn(&mut Self, &[u32]) -> Result<()>) -> Result<()> {
        (0..self.annotations.names.len()).try_for_each(|index| {
            let inst = self.annotations.names[index];
            if inst.is(opcode) { read(self, inst.operands).map_err(|error| inst.blame(error)) } else { Ok(()) }
        })
    }

    fn attach(&mut self, annotation: Annotation) -> Result<()> {
        let definition = self.ids.get(annotation.target).definition;
        if definition == Definition::Nothing {
            return Ok(());
        }
        let operands = self.decoration_operands(annotation)?;
        let module = &mut *self.out.module;
        let decorations = match definition {
            Definition::Type(ty) => match (module.types[ty], annotation.member) {
                (TypeData::Struct(id), None) => &mut module.types.structs[id].decorations,
                (TypeData::Struct(id), Some(index)) => {
                    let member = module.types.structs[id].members.get_mut(index as usize);
                    &mut member.ok_or_else(|| error!(Invalid, "the struct has no member {index}"))?.decorations
                }
                (TypeData::Opaque(id), _) => &mut module.opaques[id].decorations,
                _ => return Ok(()),
            },
            Definition::Const(id) => match module.constants[id] {
                Constant::Global(id) => &mut module.globals[id].decorations,
                Constant::Spec(id) => &mut module.specs[id].decorations,
                Constant::Opaque(id) => &mut module.opaques[id].decorations,
                _ => {
                    if annotation.kind == Decoration::BuiltIn && annotation.operands == [BuiltIn::WorkgroupSize as u32]
                    {
                        module.workgroup_size = Some(id);
                    }
                    return Ok(());
                }
            },
            Definition::Function(id) => &mut module.functions[id].decorations,
            _ => return Ok(()),
        };
        if decorations.0.len() == MAX_DECORATIONS {
            bail!(Limit, "%{} has more than {MAX_DECORATIONS} decorations", annotation.target);
        }
        // Groups may overlap, but a decoration may not be written twice.
        let decoration = (annotation.kind, operands);
        if !decorations.0.contains(&decoration) {
            decorations.0.push(decoration);
        }
        Ok(())
    }
}
