//! What a module declares outside its functions: header, constants, variables, signatures and entry points.

use shirr_ir::spirv::{Capability, FunctionControl, Op as Opcode, StorageClass};
use shirr_ir::{
    Const, Constant, EntryPoint, Func, Function, GlobalVariable, Op, Place, Result, SpecConstant, Type, Value, bail,
    error, grammar,
};

use super::binary::{Instruction, exactly, number, split, string};
use super::forms::Form;
use super::ids::Definition;
use super::outline::{FunctionOutline, Outline};
use super::{Reader, enumerant};

impl<'a> Reader<'a> {
    pub(super) fn declarations(&mut self, outline: &Outline) -> Result<()> {
        let words = self.words;
        self.out.module.constants.reserve(outline.declarations.len());
        self.out.module.types.reserve(outline.declarations.len() / 2);
        for inst in outline.declarations.iter().map(|&at| words.at(at)) {
            self.declare(inst).map_err(|error| inst.blame(error))?;
        }
        for function in &outline.functions {
            self.declare_function(function).map_err(|error| words.at(function.start).blame(error))?;
        }
        self.attach_annotations()?;
        self.complete_notes()?;
        let mut entries_of = vec![Vec::new(); outline.functions.len()];
        for inst in outline.interface.iter().map(|&at| words.at(at)) {
            self.declare_interface(inst, &mut entries_of).map_err(|error| inst.blame(error))?;
        }
        if self.out.module.entry_points.is_empty() {
            let place = Place::Word(words.0.len());
            if self.out.module.header.capabilities.contains(&Capability::Linkage) {
                return Err(error!(UnknownGrammar, "shirr does not rewrite modules without an entry point").at(place));
            }
            return Err(error!(Invalid, "the module ends without an entry point: is it cut short?").at(place));
        }
        Ok(())
    }

    fn declare(&mut self, inst: Instruction<'a>) -> Result<()> {
        use Opcode::*;
        let header = &mut self.out.module.header;
        match inst.known_opcode()? {
            Capability => header.capabilities.push(capability(inst.operands)?),
            Extension => header.extensions.push(string(inst.operands)?.0.into()),
            MemoryModel => {
                let [addressing, model] = exactly(inst.operands)?;
                header.addressing = enumerant!(AddressingModel, addressing)?;
                header.memory_model = enumerant!(MemoryModel, model)?;
            }
            ExtInstImport => self.import(inst.operands)?,
            String => self.declare_string(inst.operands)?,
            Source | SourceContinued | SourceExtension | ModuleProcessed | ExtInst | ExtInstWithForwardRefsKHR => {
                self.declare_note(inst)?;
            }
            Variable => self.declare_variable(inst.operands)?,
            opcode @ (TypeVoid | TypeBool | TypeInt | TypeFloat | TypeVector | TypeMatrix | TypeArray | TypeStruct
            | TypePointer | TypeFunction | TypeRuntimeArray | TypeImage | TypeSampler | TypeSampledImage) => {
                self.declare_type(opcode, inst)?;
            }
            opcode @ (Undef
            | Constant
            | ConstantTrue
            | ConstantFalse
            | ConstantNull
            | ConstantComposite
            | SpecConstant
            | SpecConstantTrue
            | SpecConstantFalse
            | SpecConstantComposite
            | SpecConstantOp) => {
                self.declare_constant(opcode, inst)?;
            }
            opcode => match grammar::name(opcode) {
                name if name.starts_with("Type") => self.declare_type(opcode, inst)?,
                name if name.contains("Constant") => self.declare_constant(opcode, inst)?,
                _ if Form::of(inst.opcode) != Form::Opaque => bail!(Invalid, "the instruction is in no function"),
                _ => bail!(UnknownGrammar, "shirr does not know where this instruction belongs"),
            },
        }
        Ok(())
    }

    fn declare_constant(&mut self, opcode: Opcode, inst: Instruction) -> Result<()> {
        let ([ty, id], operands) = split(inst.operands)?;
        let ty = self.ids.ty(ty)?;
        let constant = match self.known_constant(opcode, ty, id, operands)? {
            Some(constant) => constant,
            None => {
                let opaque = self.global_opaque(inst)?;
                self.out.module.constants.intern(ty, Constant::Opaque(opaque))
            }
        };
        self.ids.define_value(id, ty, constant.into()).map(drop)
    }

    /// A constant, unless it is one that shirr only carries along.
    fn known_constant(&mut self, opcode: Opcode, ty: Type, id: u32, operands: &[u32]) -> Result<Option<Const>> {
        use Opcode as S;
        let constant = match opcode {
            S::Undef => Constant::Undef,
            S::ConstantNull => return Ok(Some(self.out.module.constants.zero(ty))),
            _ if self.is_opaque(ty) => return Ok(None),
            S::Constant | S::ConstantTrue | S::ConstantFalse => Constant::Scalar(scalar_bits(opcode, ty, operands)?),
            S::SpecConstant | S::SpecConstantTrue | S::SpecConstantFalse => {
                let (name, default) = (self.ids.get(id).name, scalar_bits(opcode, ty, operands)?);
                let spec = SpecConstant { name, ty, default, decorations: Default::default() };
                Constant::Spec(self.out.module.specs.push(spec))
            }
            S::ConstantComposite | S::SpecConstantComposite => {
                Constant::Composite(operands.iter().map(|&part| self.ids.constant(part)).collect::<Result<_>>()?)
            }
            S::ConstantCompositeReplicateEXT | S::SpecConstantCompositeReplicateEXT => {
                let ([part], Some(count)) = (exactly(operands)?, self.replica_count(ty)) else { return Ok(None) };
                Constant::Composite(smallvec::from_elem(self.ids.constant(part)?, count))
            }
            S::SpecConstantOp => return self.derived_constant(ty, operands),
            _ => return Ok(None),
        };
        Ok(Some(self.out.module.constants.intern(ty, constant)))
    }

    /// Reads the op as it would be read in a function, and turns each instruction of that into a constant.
    fn derived_constant(&mut self, ty: Type, operands: &[u32]) -> Result<Option<Const>> {
        let ([opcode], operands) = split(operands)?;
        let form = Form::of(opcode);
        if !form.may_derive_constants() {
            return Ok(None);
        }
        let result = self.compute(form, ty, operands)?;
        let (body, mut made) = (std::mem::take(&mut self.out.body), Vec::new());
        let constant = |made: &[Const], value: Value| value.as_const().unwrap_or_else(|| made[value.index()]);
        for value in body.values() {
            let (inst, args) = (body[value], body.args(value).iter().map(|&arg| constant(&made, arg)));
            let derived = match inst.op {
                Op::Splat => Constant::Composite(args.cycle().take(inst.ty.lanes() as usize).collect()),
                op => Constant::Derived { op, imm: inst.imm, args: args.collect() },
            };
            made.push(self.out.module.constants.intern(inst.ty, derived));
        }
        Ok(result.map(|value| constant(&made, value)))
    }

    fn declare_variable(&mut self, operands: &[u32]) -> Result<()> {
        let ([pointer, id, stated], rest) = split(operands)?;
        let (declared, module) = (self.ids.ty(pointer)?, &mut *self.out.module);
        let (space, ty) = module.types.pointee(declared).ok_or_else(|| self.ids.is_not(pointer, "a pointer type"))?;
        if stated != space as u32 || space == StorageClass::Function {
            bail!(Invalid, "the storage class is not that of the type, or is `Function` outside a function");
        }
        let initializer = rest.first().map(|&id| self.ids.constant(id)).transpose()?;
        let variable =
            GlobalVariable { name: self.ids.get(id).name, space, ty, initializer, decorations: Default::default() };
        let global = module.globals.push(variable);
        let address = module.address(global);
        self.ids.define_value(id, declared, address.into()).map(drop)
    }

    fn declare_function(&mut self, outline: &FunctionOutline) -> Result<()> {
        let [result, id, control, signature] = exactly(self.words.at(outline.start).operands)?;
        let Definition::Signature(at) = self.ids.get(signature).definition else {
            return Err(self.ids.is_not(signature, "a function type"));
        };
        let ([_, returned], param_types) = split(self.words.at(at).operands)?;
        if returned != result || param_types.len() != outline.params.len() {
            bail!(Invalid, "the function does not have its type's result and parameters");
        }
        if outline.blocks.is_empty() {
            bail!(Invalid, "the function has no body");
        }
        let mut function = Function::new(self.ids.get(id).name, &[], self.ids.ty(result)?);
        function.control = FunctionControl::from_bits(control)
            .ok_or_else(|| error!(UnknownGrammar, "unknown control {control:#x}"))?;
        for &at in &outline.params {
            let [ty, id] = exactly(self.words.at(at).operands)?;
            function.params.push((self.ids.ty(ty)?, self.other_decorations(id)?));
        }
        self.ids.define(id, Definition::Function(self.out.module.functions.push(function))).map(drop)
    }

    /// Reads an entry point or an execution mode. `entries_of` lists the entry points that start at each function.
    fn declare_interface(&mut self, inst: Instruction, entries_of: &mut [Vec<usize>]) -> Result<()> {
        let index = |function: Func| function.as_u32() as usize;
        if inst.is(Opcode::EntryPoint) {
            let entry = self.entry_point(inst.operands)?;
            entries_of[index(entry.function)].push(self.out.module.entry_points.len());
            self.out.module.entry_points.push(entry);
            return Ok(());
        }
        let ([function, mode], operands) = split(inst.operands)?;
        let mode = (enumerant!(ExecutionMode, mode)?, self.words_or_ids(operands, inst.is(Opcode::ExecutionModeId))?);
        let entries = &entries_of[index(self.ids.function(function)?)];
        if entries.is_empty() {
            return Err(self.ids.is_not(function, "an entry point"));
        }
        self.count_copy((entries.len() - 1) * inst.operands.len())?;
        entries.iter().for_each(|&entry| self.out.module.entry_points[entry].modes.push(mode.clone()));
        Ok(())
    }

    fn entry_point(&self, operands: &[u32]) -> Result<EntryPoint> {
        let ([stage, function], rest) = split(operands)?;
        let (name, interface) = string(rest)?;
        let global = |&id: &u32| {
            self.out.module.as_global(self.ids.value(id)?).ok_or_else(|| self.ids.is_not(id, "a global variable"))
        };
        Ok(EntryPoint {
            name: name.into(),
            stage: enumerant!(ExecutionModel, stage)?,
            function: self.ids.function(function)?,
            interface: interface.iter().map(global).collect::<Result<_>>()?,
            modes: Vec::new(),
        })
    }
}

fn capability(operands: &[u32]) -> Result<Capability> {
    let [word] = exactly(operands)?;
    match enumerant!(Capability, word)? {
        Capability::Kernel | Capability::Addresses => bail!(
            Unsupported,
            "this is OpenCL-flavoured SPIR-V, and shirr reads Vulkan's: compile the kernel with `clspv`"
        ),
        capability => Ok(capability),
    }
}

/// The bits of a scalar constant, or of a specialization constant's default.
fn scalar_bits(opcode: Opcode, ty: Type, words: &[u32]) -> Result<u64> {
    let is_number = matches!(opcode, Opcode::Constant | Opcode::SpecConstant);
    match ty.scalar().filter(|_| ty.is_scalar() && ty.is_bool() != is_number) {
        Some(scalar) if is_number && words.len() as u32 == scalar.bits().div_ceil(32) => {
            Ok(number(words) & scalar.mask())
        }
        Some(_) if !is_number => Ok(matches!(opcode, Opcode::ConstantTrue | Opcode::SpecConstantTrue).into()),
        _ => bail!(Invalid, "the value does not fit the type"),
    }
}
