//! The runs of the data-file tests, in a form that a device can execute.

use shirr::ir::interpret::{self, Inputs, Outputs, Slot};
use shirr::ir::spirv::{Decoration, ExecutionMode, ExecutionModel, StorageClass};
use shirr::ir::{self, Algebra, Builder, Decorations, Op, Operand, Scalar, Type, TypeData, Value};

use super::runs::{Run, Start, function_named};
use crate::{Checked, parts};

/// The buffer through which a function gets its arguments and gives its result: two words for each lane.
const CALL_BINDING: (u32, u32) = (0, 31);

/// A run as the dispatch of a compute shader.
pub struct Kernel<'r> {
    /// The shader. For a run that calls a function, it has gained an entry point that does so.
    pub module: shirr::Module,
    /// The name of the entry point.
    pub entry: String,
    /// What it starts with.
    pub inputs: Inputs,
    run: &'r Run,
    /// What the interpreter gives, which says what is undefined.
    pub reference: Outputs,
}

impl<'r> Kernel<'r> {
    /// The kernel for a run of an unoptimized module, unless it runs another stage or could fault.
    pub fn new(module: &ir::Module, run: &'r Run) -> Checked<Option<Self>> {
        let (mut module, mut inputs) = (module.clone(), run.inputs.clone());
        let (entry, reference) = match &run.start {
            Start::Entry(name) => {
                let entry =
                    module.entry_points.iter().find(|entry| entry.name == *name).ok_or("no such entry point")?;
                if entry.stage != ExecutionModel::GLCompute {
                    return Ok(None);
                }
                (name.clone(), interpret::run(&module, entry, &inputs))
            }
            Start::Call(name, args) => {
                let function = function_named(&module, name)?;
                let reference = interpret::call(&module, function, args, &inputs);
                let mut bytes: Vec<u8> =
                    args.iter().flat_map(|arg| arg.lanes()).flat_map(|bits| bits.to_le_bytes()).collect();
                bytes.resize(bytes.len().max(8 * reference.as_ref().map_or(0, |outputs| outputs.result.len())), 0);
                inputs.memory.insert(Slot::binding(CALL_BINDING.0, CALL_BINDING.1), bytes);
                (add_caller(&mut module, function), reference)
            }
        };
        let reference = reference.map_err(|stop| stop.to_string())?;
        let module = shirr::Module::from_ir(module).map_err(|error| error.to_string())?;
        Ok(reference.fault.is_none().then_some(Self { module, entry, inputs, run, reference }))
    }

    /// Whether a device's outputs are as the file expects. Where those are undefined, a device may give anything.
    pub fn judge(&self, mut outputs: Outputs) -> Checked {
        let slot = Slot::binding(CALL_BINDING.0, CALL_BINDING.1);
        let lanes = self.reference.result.iter().enumerate();
        outputs.result = lanes
            .map(|(index, &(scalar, defined))| {
                (scalar, defined.and(outputs.lane(slot, 8 * index, Scalar::U64)).map(|bits| bits & scalar.mask()))
            })
            .collect();
        for (slot, bytes) in &mut outputs.memory {
            for (byte, defined) in bytes.iter_mut().zip(self.reference.memory.get(slot).into_iter().flatten()) {
                *byte = defined.and(*byte);
            }
        }
        self.run.judge(&outputs)
    }
}

/// Makes the module's only entry point one that calls `callee` on what it finds in a buffer. Returns its name.
fn add_caller(module: &mut ir::Module, callee: ir::Func) -> String {
    let decorated = |list: &[(Decoration, &[u32])]| {
        let mut decorations = Decorations::default();
        list.iter().for_each(|&(kind, literals)| decorations.add(kind, literals));
        decorations
    };
    let words = module.types.intern(TypeData::Array { element: Type::U32, length: None, stride: Some(4) });
    let members = vec![ir::Member { name: None, ty: words, decorations: decorated(&[(Decoration::Offset, &[0])]) }];
    let ty = module.types.declare(ir::StructData {
        name: None,
        members,
        decorations: decorated(&[(Decoration::Block, &[])]),
    });
    let decorations =
        decorated(&[(Decoration::DescriptorSet, &[CALL_BINDING.0]), (Decoration::Binding, &[CALL_BINDING.1])]);
    let global =
        ir::GlobalVariable { name: None, space: StorageClass::StorageBuffer, ty, initializer: None, decorations };
    let global = module.globals.push(global);
    let (buffer, function) =
        (module.address(global).into(), module.functions.push(ir::Function::new(None, &[], Type::VOID)));

    let (params, result) = (module.functions[callee].params.clone(), module.functions[callee].result);
    let mut lanes = Lanes { builder: Builder::new(module), buffer, next: 0 };
    let args: Vec<Value> = params.iter().map(|&(ty, _)| lanes.load(ty.signless())).collect();
    let result = lanes.builder.push(Op::Call, result, callee.as_u32(), &args);
    lanes.next = 0;
    lanes.store(result);
    lanes.builder.statement(Op::Return, 0, &[]);
    lanes.builder.finish(function);

    let modes = vec![(ExecutionMode::LocalSize, [Operand::Word(1); 3][..].into())];
    let (name, stage) = (String::from("caller"), ExecutionModel::GLCompute);
    module.entry_points = vec![ir::EntryPoint { name: name.clone(), stage, function, interface: Vec::new(), modes }];
    name
}

/// Moves values to and from the buffer, one lane after another.
struct Lanes<'m> {
    builder: Builder<'m>,
    buffer: Value,
    next: u32,
}

impl Lanes<'_> {
    /// Pointers to the two words of the next lane.
    fn advance(&mut self) -> [Value; 2] {
        self.next += 2;
        [self.next - 2, self.next - 1].map(|index| {
            let indices = [self.builder.u32(0), self.builder.u32(index)];
            self.builder.access(self.buffer, &indices)
        })
    }

    fn convert(&mut self, op: Op, value: Value, to: Scalar) -> Value {
        if self.builder.type_of(value) == to.into() { value } else { self.builder.convert(op, to, value) }
    }

    fn load(&mut self, ty: Type) -> Value {
        let Some(scalar) = ty.scalar().filter(|_| ty.is_scalar()) else {
            let parts: Vec<Value> = parts(self.builder.module, ty).into_iter().map(|part| self.load(part)).collect();
            return self.builder.construct(ty, &parts);
        };
        let words = self.advance().map(|pointer| self.builder.load(pointer));
        match scalar.bits() {
            1 => {
                let zero = self.builder.u32(0);
                self.builder.op(Op::INe, &[words[0], zero])
            }
            64 => {
                let pair = self.builder.construct(Type::U32.with_lanes(2), &words);
                self.builder.push(Op::Repack, ty, 0, &[pair])
            }
            _ => {
                let narrow = self.convert(Op::UConvert, words[0], scalar.unsigned());
                self.convert(Op::Bitcast, narrow, scalar)
            }
        }
    }

    fn store(&mut self, value: Value) {
        let ty = self.builder.type_of(value);
        let Some(scalar) = ty.scalar().filter(|_| ty.is_scalar()) else {
            for (part, index) in parts(self.builder.module, ty).into_iter().zip(0..) {
                let part = self.builder.push(Op::Extract, part, index, &[value]);
                self.store(part);
            }
            return;
        };
        let [zero, one] = [0, 1].map(|word| self.builder.u32(word));
        let words = match scalar.bits() {
            1 => [self.builder.op(Op::Select, &[value, one, zero]), zero],
            64 => {
                let pair = self.builder.push(Op::Repack, Type::U32.with_lanes(2), 0, &[value]);
                [0, 1].map(|index| self.builder.lane(pair, index))
            }
            _ => {
                let bits = self.convert(Op::Bitcast, value, scalar.unsigned());
                [self.convert(Op::UConvert, bits, Scalar::U32), zero]
            }
        };
        for (pointer, word) in self.advance().into_iter().zip(words) {
            self.builder.store(pointer, word);
        }
    }
}
