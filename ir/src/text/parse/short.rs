//! Short forms for text that is written by hand: buffers, entry points and built-in variables.

use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, StorageClass};

use super::Parser;
use crate::verify::built_in_variable;
use crate::*;

pub(super) fn stage(keyword: &str) -> Option<ExecutionModel> {
    match keyword {
        "compute" => Some(ExecutionModel::GLCompute),
        "vertex" => Some(ExecutionModel::Vertex),
        "fragment" => Some(ExecutionModel::Fragment),
        _ => None,
    }
}

/// A type with its layout filled in, its size and its alignment.
type LaidOut = (Type, u32, u32);

fn round_up(size: u32, alignment: u32) -> u32 {
    size.checked_next_multiple_of(alignment).unwrap_or(size)
}

impl<'a> Parser<'a> {
    pub(super) fn short_declaration(&mut self, keyword: &str) -> Result<()> {
        match (keyword, stage(keyword)) {
            ("buffer", _) => self.block(StorageClass::StorageBuffer),
            ("uniform", _) => self.block(StorageClass::Uniform),
            ("push", _) => self.block(StorageClass::PushConstant),
            (_, Some(stage)) => self.shader(stage),
            _ => {
                self.tokens.position -= 1;
                Err(self.tokens.expected("a declaration"))
            }
        }
    }

    fn shader(&mut self, stage: ExecutionModel) -> Result<()> {
        let function = self.function_id()?;
        let size: Vec<u32> = self.optional_list("(", ")", |this| this.tokens.word("a workgroup size"))?;
        let size = (0..3).map(|axis| Operand::Word(size.get(axis).copied().unwrap_or(1)));
        let mut modes = match stage {
            ExecutionModel::GLCompute => vec![(ExecutionMode::LocalSize, size.collect())],
            ExecutionModel::Fragment => vec![(ExecutionMode::OriginUpperLeft, Operands::new())],
            _ => Vec::new(),
        };
        modes.extend(self.bracketed("an execution mode")?);
        let name = self.module.name(self.module.functions[function].name).into();
        self.module.entry_points.push(EntryPoint { name, stage, function, interface: Vec::new(), modes });
        self.skip_body(function, Vec::new())
    }

    /// Declares the built-in variable that a label names, on its first mention.
    pub(super) fn built_in(&mut self, label: &'a str) -> Option<Const> {
        let built_in: BuiltIn = label[1..].parse().ok()?;
        let (space, ty) = built_in_variable(built_in)?;
        let mut decorations = Decorations::default();
        decorations.add(Decoration::BuiltIn, &[built_in as u32]);
        let variable = GlobalVariable { name: self.name(label), space, ty, initializer: None, decorations };
        Some(self.add_global(label, variable))
    }

    /// A variable that is a block of members, or of one member without a name.
    fn block(&mut self, space: StorageClass) -> Result<()> {
        let label = self.new_label()?;
        let members = match self.tokens.eat(":") {
            true => vec![Member { name: None, ty: self.ty()?, decorations: Decorations::default() }],
            false => self.members()?,
        };
        let mut data = StructData { members, ..StructData::default() };
        data.decorations.add(Decoration::Block, &[]);
        let ty = self.module.types.declare(data);
        let least_alignment = if space == StorageClass::Uniform { 16 } else { 1 };
        let mut fuel = MAX_TYPE_DEPTH;
        self.lay_out(ty, least_alignment, &mut fuel)
            .ok_or_else(|| self.tokens.invalid("this block needs to be declared in full"))?;

        let mut decorations = self.decorations()?;
        if space != StorageClass::PushConstant {
            for (kind, default) in [(Decoration::DescriptorSet, 0), (Decoration::Binding, self.next_binding)] {
                if !decorations.has(kind) {
                    decorations.add(kind, &[default]);
                }
            }
            self.next_binding = decorations.binding().map_or(0, |(_, binding)| binding.saturating_add(1));
        }
        let variable = GlobalVariable { name: self.name(label), space, ty, initializer: None, decorations };
        self.add_global(label, variable);
        Ok(())
    }

    /// Adds the strides and offsets that are not given: std430's, or std140's if aggregates are aligned to 16 bytes.
    /// Each aggregate uses up one unit of `fuel`.
    fn lay_out(&mut self, ty: Type, least_alignment: u32, fuel: &mut usize) -> Option<LaidOut> {
        if let Some(scalar) = ty.scalar() {
            let (lane, lanes) = (scalar.bits().div_ceil(8), ty.lanes());
            let alignment = lane * lanes.next_power_of_two();
            let column = alignment.max(least_alignment);
            return Some(if ty.is_matrix() {
                (ty, column * ty.columns(), column)
            } else {
                (ty, lane * lanes, alignment)
            });
        }
        *fuel = fuel.checked_sub(1)?;
        match self.module.types[ty] {
            TypeData::Pointer { .. } => Some((ty, 8, 8)),
            TypeData::Array { element, length, stride } => {
                let (element, size, alignment) = self.lay_out(element, least_alignment, fuel)?;
                let alignment = alignment.max(least_alignment);
                let stride = stride.unwrap_or(round_up(size, alignment));
                let size = stride.checked_mul(self.module.part_count(ty).unwrap_or(0))?;
                Some((
                    self.module.types.intern(TypeData::Array { element, length, stride: Some(stride) }),
                    size,
                    alignment,
                ))
            }
            TypeData::Struct(id) => {
                let (mut members, mut end, mut widest) =
                    (self.module.types.structs[id].members.clone(), 0, least_alignment);
                for member in &mut members {
                    let (laid_out, size, alignment) = self.lay_out(member.ty, least_alignment, fuel)?;
                    member.ty = laid_out;
                    let offset = self.place_member(member, round_up(end, alignment), alignment);
                    let declared = laid_out.is_matrix().then(|| Layout::default().size(&self.module, &*member) as u32);
                    end = offset.checked_add(declared.unwrap_or(size))?;
                    widest = widest.max(alignment);
                }
                self.module.types.structs[id].members = members;
                Some((ty, round_up(end, widest), widest))
            }
            _ => None,
        }
    }

    /// Decorates a member with what it lacks, and returns its offset.
    fn place_member(&self, member: &mut Member, offset: u32, alignment: u32) -> u32 {
        let innermost = self.module.types.innermost(member.ty);
        let decorations = &mut member.decorations;
        if innermost.is_matrix() && !decorations.has(Decoration::MatrixStride) {
            decorations.add(Decoration::MatrixStride, &[alignment]);
        }
        if innermost.is_matrix() && !decorations.has(Decoration::RowMajor) && !decorations.has(Decoration::ColMajor) {
            decorations.add(Decoration::ColMajor, &[]);
        }
        decorations.literal(Decoration::Offset).unwrap_or_else(|| {
            decorations.add(Decoration::Offset, &[offset]);
            offset
        })
    }
}
