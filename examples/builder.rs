//! Makes the kernel `y[i] = 2 * x[i] + y[i]` with the builder, with no shader source, and prints it as PTX.

use shirr::ir::spirv::{BuiltIn, Decoration, ExecutionMode, StorageClass};
use shirr::ir::{self, Algebra, Builder, Decorations, Global, Op, Operand, Scalar, Type, TypeData};
use shirr::{Module, Options, Stage, Target};

fn main() -> shirr::Result<()> {
    let output = Module::from_ir(saxpy())?.compile(&Options::new(Target::Ptx(Default::default())))?;
    let kernel = &output.reflection().kernels[0];
    assert_eq!((&kernel.name[..], kernel.block_size), ("saxpy", [256, 1, 1]));
    print!("{}", String::from_utf8_lossy(output.bytes()));
    Ok(())
}

fn saxpy() -> ir::Module {
    let mut module = ir::Module::default();
    let built_in = decorations(&[(Decoration::BuiltIn, &[BuiltIn::GlobalInvocationId as u32])]);
    let id = variable(&mut module, "id", StorageClass::Input, Type::vector(Scalar::U32, 3), built_in);
    let buffers = [buffer(&mut module, "x", 0), buffer(&mut module, "y", 1)];

    let function = module.functions.push(ir::Function::new(None, &[], Type::VOID));
    let modes = vec![(ExecutionMode::LocalSize, [256, 1, 1].map(Operand::Word).into_iter().collect())];
    let name = "saxpy".into();
    module.entry_points.push(ir::EntryPoint { name, stage: Stage::GLCompute, function, interface: vec![id], modes });

    let [id, x, y] = [id, buffers[0], buffers[1]].map(|global| module.address(global).into());
    let mut builder = Builder::new(&mut module);
    let id = builder.load(id);
    let index = builder.lane(id, 0);
    let length = builder.push(Op::ArrayLength, Type::U32, 0, &[y]);
    let is_inside = builder.op(Op::ULt, &[index, length]);
    builder.when(is_inside, |builder| {
        let (member, two) = (builder.u32(0), builder.literal(Type::F32, 2.0));
        let [x, y] = [x, y].map(|buffer| builder.access(buffer, &[member, index]));
        let (old_x, old_y) = (builder.load(x), builder.load(y));
        let scaled = builder.op(Op::FMul, &[two, old_x]);
        let sum = builder.op(Op::FAdd, &[scaled, old_y]);
        builder.store(y, sum);
    });
    builder.statement(Op::Return, 0, &[]);
    builder.finish(function);
    module
}

/// A storage buffer of floats in set 0.
fn buffer(module: &mut ir::Module, name: &str, binding: u32) -> Global {
    let ty = module.types.intern(TypeData::Array { element: Type::F32, length: None, stride: Some(4) });
    let members = vec![ir::Member { name: None, ty, decorations: decorations(&[(Decoration::Offset, &[0])]) }];
    let block = ir::StructData { name: None, members, decorations: decorations(&[(Decoration::Block, &[])]) };
    let block = module.types.declare(block);
    let place = decorations(&[(Decoration::DescriptorSet, &[0]), (Decoration::Binding, &[binding])]);
    variable(module, name, StorageClass::StorageBuffer, block, place)
}

fn variable(module: &mut ir::Module, name: &str, space: StorageClass, ty: Type, decorations: Decorations) -> Global {
    let name = Some(module.text(name));
    module.globals.push(ir::GlobalVariable { name, space, ty, initializer: None, decorations })
}

fn decorations(list: &[(Decoration, &[u32])]) -> Decorations {
    let mut decorations = Decorations::default();
    list.iter().for_each(|&(kind, literals)| decorations.add(kind, literals));
    decorations
}
