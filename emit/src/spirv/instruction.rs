//! Spells one instruction, from the op table and the op's fields.

use shirr_ir::spirv::{Op as S, PackedVectorFormat};
use shirr_ir::{
    Atomic, Derivative, ImageArgs, MemoryFields, Op, Opaque, Operand as Declared, Reduction, Spelling, Type, Value,
};
use shirr_lower::spirv::{Form, Operand};

use super::function::FunctionWriter;
use super::sections::Words;

/// The core instruction that the op table names for `op`, whose first operand has type `first`.
pub fn core_opcode(op: Op, first: Type) -> Option<S> {
    match op.info().spelling {
        Spelling::Logical(_, logical) if first.is_bool() => Some(logical),
        Spelling::Core(opcode) | Spelling::Logical(opcode, _) | Spelling::Mirrored(opcode, _) => Some(opcode),
        Spelling::CorePart(opcode, _) | Spelling::Subgroup(opcode) => Some(opcode),
        _ => None,
    }
}

/// The opcodes of an image op: plain, comparing, projective, and both.
fn image_opcodes(op: Op) -> [S; 4] {
    use S::*;
    match op {
        Op::Sample => [
            ImageSampleImplicitLod,
            ImageSampleDrefImplicitLod,
            ImageSampleProjImplicitLod,
            ImageSampleProjDrefImplicitLod,
        ],
        Op::SampleLod => [
            ImageSampleExplicitLod,
            ImageSampleDrefExplicitLod,
            ImageSampleProjExplicitLod,
            ImageSampleProjDrefExplicitLod,
        ],
        Op::Gather => [ImageGather, ImageDrefGather, ImageGather, ImageDrefGather],
        Op::Fetch => [ImageFetch; 4],
        Op::ImageRead => [ImageRead; 4],
        _ => [ImageWrite; 4],
    }
}

impl FunctionWriter<'_, '_> {
    #[inline]
    pub fn instruction(&mut self, value: Value) {
        let function = self.function;
        let (inst, form, operands) = (&function.body[value], function.choice(value).form, function.operands(value));
        if matches!(inst.op, Op::Opaque | Op::OpaqueExit | Op::Note) {
            return self.opaque(value);
        }
        let mut words = Words::new();
        match form {
            Form::SamePair => return self.member(value),
            Form::Pair(ty) => {
                self.last_pair = self.writer.new_id();
                words.extend([self.writer.ty(ty), self.last_pair]);
            }
            _ if inst.ty != Type::VOID || inst.op == Op::Call => words.extend(&self.result(value)),
            _ => {}
        }
        let start = words.len();
        for &operand in operands {
            words.push(self.operand(operand));
        }
        let first = if let Some(&Operand::Id(_, ty)) = operands.first() { ty } else { Type::VOID };
        let opcode = match (form, inst.op.info().spelling) {
            (Form::Core(opcode), _) => opcode,
            (_, Spelling::Glsl(number) | Spelling::GlslPart(number, _)) => {
                words.insert_from_slice_copy(start, &[self.writer.import(self.writer.program.glsl), number as u32]);
                S::ExtInst
            }
            (_, Spelling::Subgroup(opcode)) => {
                words.insert(start, self.subgroup_scope());
                opcode
            }
            _ => core_opcode(inst.op, first).unwrap_or_else(|| self.special(value, first, &mut words, start)),
        };
        if matches!(inst.op, Op::SDot | Op::UDot | Op::SUDot) && first.is_scalar() {
            words.push(PackedVectorFormat::PackedVectorFormat4x8Bit as u32);
        }
        self.put(opcode, &words);
        if let Form::Pair(_) = form {
            self.member(value);
        }
    }

    /// Extracts what `value` stands for from the last pair.
    fn member(&mut self, value: Value) {
        if let Spelling::CorePart(_, index) | Spelling::GlslPart(_, index) =
            self.function.body[value].op.info().spelling
        {
            let [ty, id] = self.result(value);
            self.put(S::CompositeExtract, &[ty, id, self.last_pair, index]);
        }
    }

    fn subgroup_scope(&mut self) -> u32 {
        self.writer.constant(self.writer.program.subgroup_scope, Type::U32)
    }

    /// Puts the fields of an op among its operands, which begin at `start`, and returns its opcode.
    fn special(&mut self, value: Value, first: Type, words: &mut Words, start: usize) -> S {
        let (inst, count) = (&self.function.body[value], words.len() - start);
        match inst.op {
            Op::Load | Op::Store => {
                let (fields, is_store) = (MemoryFields(inst.imm), inst.op == Op::Store);
                if !fields.access().is_empty() {
                    let at = start + 1 + usize::from(is_store);
                    words.splice(at..at, [fields.access().bits()].into_iter().chain(fields.alignment()));
                }
                if is_store { S::Store } else { S::Load }
            }
            Op::Sample | Op::SampleLod | Op::Gather | Op::Fetch | Op::ImageRead | Op::ImageWrite => {
                let [compares, projects] = [ImageArgs::COMPARE, ImageArgs::PROJECTIVE].map(|bit| inst.imm & bit != 0);
                let mask = inst.imm & (ImageArgs::COMPARE - 1);
                if mask != 0 {
                    words.insert(
                        start + 2 + usize::from(compares || matches!(inst.op, Op::Gather | Op::ImageWrite)),
                        mask,
                    );
                }
                image_opcodes(inst.op)[usize::from(compares) + 2 * usize::from(projects)]
            }
            Op::Call => {
                words.insert(start, self.writer.functions[inst.imm as usize]);
                S::FunctionCall
            }
            Op::ArrayLength => {
                words.push(inst.imm);
                S::ArrayLength
            }
            Op::BallotCount => {
                words.insert_from_slice_copy(start, &[self.subgroup_scope(), inst.imm]);
                S::GroupNonUniformBallotBitCount
            }
            Op::Reduce => {
                let Reduction { combine, group } = Reduction::unpack(inst.imm).expect("a verified reduction");
                words.insert_from_slice_copy(start, &[self.subgroup_scope(), group as u32]);
                let (_, numeric, logical) =
                    Reduction::SPELLINGS.into_iter().find(|row| row.0 == combine).expect("a verified reduction");
                logical.filter(|_| first.is_bool()).unwrap_or(numeric)
            }
            Op::Atomic => Atomic::ALL[inst.imm as usize].2,
            Op::Derivative => Derivative::ALL[inst.imm as usize].2,
            Op::Return => [S::Return, S::ReturnValue][count],
            Op::ImageSize => [S::ImageQuerySize, S::ImageQuerySizeLod][count - 1],
            Op::PointerCast if inst.ty == Type::U64 => S::ConvertPtrToU,
            Op::PointerCast if first.signless() == Type::U64 => S::ConvertUToPtr,
            Op::PointerCast => S::Bitcast,
            op => unreachable!("lowering gives `{}` another form", op.name()),
        }
    }

    fn opaque(&mut self, value: Value) {
        let opaque = &self.writer.module.opaques[Opaque::from_u32(self.function.body[value].imm)];
        let mut words = Words::new();
        if opaque.result_type.is_some() {
            words.extend(self.result(value));
            self.writer.decorations(words[1], &opaque.decorations);
        }
        let mut args = self.function.operands(value).iter();
        for &operand in &opaque.operands {
            let arg = if let Declared::Arg(_) = operand { args.next() } else { None };
            words.push(match arg {
                Some(&arg) => self.operand(arg),
                None => self.writer.operand(operand),
            });
        }
        self.put(opaque.opcode, &words);
    }
}
