//! The runs of a test file, as launches of its PTX.

use ptx_run::{Device, ErrorKind};
use shirr::ir::interpret::{self, Comparison, Inputs, Outputs, Slot};
use shirr::ir::spirv::{Decoration, ExecutionMode, StorageClass};
use shirr::ir::{self, Algebra, Builder, Decorations, Layout, Number, Op, Operand, Scalar, Type};
use shirr::{Level, Module, Options, Stage};

use super::Translation;
use crate::Checked;
use crate::file::{Run, Section, Start, TestFile};

/// The set and binding of the buffer through which a kernel calls a function.
const CALL_BINDING: (u32, u32) = (99, 0);

/// Makes each run of a file that PTX can express, with and without optimization, and tells how many those were.
pub fn check_file(device: &dyn Device, file: &TestFile) -> Checked<usize> {
    let mut count = 0;
    for section in file.sections.iter().filter(|section| section.error.is_none()) {
        let source = file.unoptimized(section)?;
        for (index, run) in file.runs(&source)?.iter().enumerate() {
            let is_allowed = run.inputs.aliases.is_empty() || !section.options.no_alias;
            let outcome = if is_allowed { check_run(device, &source, section, run) } else { Ok(false) };
            count += usize::from(outcome.map_err(|why| format!("run {} with options `{}`: {why}", index + 1, section.title))?);
        }
    }
    Ok(count)
}

/// Whether the run could be made.
fn check_run(device: &dyn Device, source: &ir::Module, section: &Section, run: &Run) -> Checked<bool> {
    let (mut source, mut inputs) = (source.clone(), Inputs { subgroup_size: 32, ..run.inputs.clone() });
    let (name, result) = match &run.start {
        Start::Entry(name) => (name, Vec::new()),
        Start::Call(name, args) => (name, wrap_call(&mut source, name, args, &mut inputs)),
    };
    let module = Module::from_ir(source).map_err(|error| error.to_string())?;
    for level in [Level::None, section.options.level] {
        let options = Options { level, entry: Some(name.clone()), constants: Vec::new(), ..section.options.clone() };
        let translation = match Translation::new(&module, &options) {
            Err(error) if error.kind() == shirr::ErrorKind::Unsupported => return Ok(false),
            translation => translation.map_err(|error| error.to_string())?,
        };
        let (kernel, entry) = translation.kernels().next().ok_or("there is no kernel")?;
        let fail = |why: String| format!("at {level:?}: {why}\n{}", kernel.text);
        let with_result = |outputs: &Outputs| {
            let slot = Slot::binding(CALL_BINDING.0, CALL_BINDING.1);
            let result = result.iter().map(|&(offset, scalar)| (scalar, outputs.lane(slot, offset, scalar))).collect();
            Outputs { result, ..outputs.clone() }
        };
        let expected = interpret::run(&translation.source, entry, &inputs).map_err(|stop| stop.to_string())?;
        // The file's values may be for another subgroup size. Then the interpreter's stand in for them.
        if run.judge(&with_result(&expected)).is_err() {
            match translation.compare(device, (kernel, entry), &inputs).0 {
                Comparison::Same => continue,
                Comparison::Differs(how) => return Err(fail(how)),
                Comparison::CannotRun(_) => return Ok(false),
            }
        }
        let mut found = match kernel.run(device, &inputs, &expected) {
            Err(error) if error.kind == ErrorKind::Unsupported => return Ok(false),
            found => found.map_err(|error| fail(error.message))?,
        };
        for (slot, bytes) in &mut found.memory {
            let defined = expected.memory.get(slot).into_iter().flatten();
            bytes.iter_mut().zip(defined).for_each(|(byte, defined)| *byte = defined.and(*byte));
        }
        run.judge(&with_result(&found)).map_err(fail)?;
    }
    Ok(true)
}

/// Gives a function an entry point of its own name, which passes arguments from a buffer and stores the result there.
/// Returns the offset and type of each lane of the result.
fn wrap_call(module: &mut ir::Module, name: &str, args: &[Number], inputs: &mut Inputs) -> Vec<(usize, Scalar)> {
    let callee = module.live_functions().into_iter().find(|&id| module.name(module.functions[id].name) == name);
    let callee = callee.expect("the function that the run was read against");
    let result = module.functions[callee].result;
    let types = args.iter().map(|arg| arg.ty).chain([if result == Type::VOID { Type::U32 } else { result }]);
    let members = types.map(|ty| ir::Member { name: None, ty, decorations: Decorations::default() }).collect();
    let (mut block, mut bound) = (Decorations::default(), Decorations::default());
    block.add(Decoration::Block, &[]);
    bound.add(Decoration::DescriptorSet, &[CALL_BINDING.0]);
    bound.add(Decoration::Binding, &[CALL_BINDING.1]);
    let ty = module.types.declare(ir::StructData { name: None, members, decorations: block });
    let space = StorageClass::StorageBuffer;
    let buffer = module.globals.push(ir::GlobalVariable { name: None, space, ty, initializer: None, decorations: bound });

    let function = module.functions.push(ir::Function::new(None, &[], Type::VOID));
    let (buffer, mut builder) = (module.address(buffer).into(), Builder::new(module));
    let member = |index: usize| {
        let index = builder.u32(index as u32);
        builder.access(buffer, &[index])
    };
    let pointers: Vec<_> = (0..=args.len()).map(member).collect();
    let values: Vec<_> = pointers[..args.len()].iter().map(|&pointer| builder.load(pointer)).collect();
    let value = builder.push(Op::Call, result, callee.as_u32(), &values);
    if result != Type::VOID {
        builder.store(pointers[args.len()], value);
    }
    builder.statement(Op::Return, 0, &[]);
    builder.finish(function);
    let modes = vec![(ExecutionMode::LocalSize, [Operand::Word(1); 3].into_iter().collect())];
    module.entry_points = vec![ir::EntryPoint { name: name.into(), stage: Stage::GLCompute, function, interface: Vec::new(), modes }];

    let (layout, mut lanes) = (Layout::new(module), Vec::new());
    layout.for_each_lane(module, ty.into(), 0, &mut |offset, ty| lanes.push((offset as usize, ty.scalar().unwrap_or(Scalar::U64))));
    let (mut bytes, mut lanes) = (vec![0; layout.size(module, ty) as usize], lanes.into_iter());
    for (bits, (offset, scalar)) in args.iter().flat_map(Number::lanes).zip(&mut lanes) {
        bytes[offset..][..scalar.bytes() as usize].copy_from_slice(&bits.to_le_bytes()[..scalar.bytes() as usize]);
    }
    inputs.memory.insert(Slot::binding(CALL_BINDING.0, CALL_BINDING.1), bytes);
    lanes.filter(|_| result != Type::VOID).collect()
}
