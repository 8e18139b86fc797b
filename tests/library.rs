//! The library, as an engine uses it.

use shirr::ir::Scalar;
use shirr::ir::spirv::BuiltIn;
use shirr::{BindingKind, ConstantValue, DataType, ErrorKind, Module, Options, Place, Reflection, Stage, Target};

fn to_spirv() -> Options {
    Options::new(Target::Spirv(Default::default()))
}

fn reflect(module: shirr::Result<Module>) -> Reflection {
    module.unwrap().compile(&to_spirv()).unwrap().reflection().clone()
}

#[test]
fn threads_share_one_module() {
    let module = Module::from_text(
        "spec @n: u32 = 1 [SpecId 4]
         buffer @out: [u32]
         compute @main(1) { %square = imul @n, @n; store @out[0, 0], %square }",
    );
    let module = &module.unwrap();
    std::thread::scope(|scope| {
        for n in 2..10u32 {
            scope.spawn(move || {
                let output = module.compile(&Options::new(Target::Ir).with_constant(4, n)).unwrap();
                let text = String::from_utf8(output.into_bytes()).unwrap();
                assert!(text.contains(&format!(", {}\n", n * n)) && !text.contains("imul"), "{text}");
            });
        }
    });
    assert_eq!(module.compile(&to_spirv()).unwrap().reflection().constants[0].default, ConstantValue::Int(1));
}

#[test]
fn overrides_take_values_by_name_or_id() {
    let module = Module::from_wgsl(
        "@id(5) override width: u32;
         override tall = false;
         @compute @workgroup_size(width, select(1u, 4u, tall)) fn main() {}",
    );
    let size = |options| {
        module.as_ref().unwrap().compile(&options).map(|output| output.reflection().entry_points[0].workgroup_size)
    };
    assert_eq!(size(to_spirv().with_constant(5, 16)), Ok(Some([16, 1, 1])));
    assert_eq!(size(to_spirv().with_constant("width", 8).with_constant("tall", true)), Ok(Some([8, 4, 1])));
    for options in [to_spirv(), to_spirv().with_constant("width", 1.5), to_spirv().with_constant("depth", 1)] {
        assert_eq!(size(options).unwrap_err().kind(), ErrorKind::Options);
    }
}

#[test]
fn errors_have_a_kind_and_a_place() {
    let error = Module::from_wgsl("\nfn f() { let x = y; }").unwrap_err();
    assert!(matches!(
        (error.kind(), error.place()),
        (ErrorKind::Invalid, Some(Place::Source { line: 2, column: 18, .. }))
    ));
    assert_eq!(Module::from_spirv(b"not SPIR-V at all, no").unwrap_err().kind(), ErrorKind::Invalid);

    let lit = Module::from_wgsl(include_str!("../examples/shaders/lit.wgsl")).unwrap();
    assert_eq!(lit.entry_points(), [("place", Stage::Vertex), ("shade", Stage::Fragment)]);
    assert_eq!(lit.compile(&to_spirv().with_entry("main")).unwrap_err().kind(), ErrorKind::Options);
    assert_eq!(lit.compile(&Options::new(Target::Ptx(Default::default()))).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn reflection_gives_bindings_layouts_and_the_stage_interface() {
    let reflection = reflect(Module::from_wgsl(
        "struct Light { direction: vec3f, power: f32, frame: mat3x2f }
         struct Lights { count: u32, all: array<Light> }
         @group(1) @binding(2) var<storage, read> lights: Lights;
         @group(0) @binding(0) var<storage, read_write> hits: atomic<i32>;
         @group(0) @binding(1) var picture: texture_2d_array<f32>;
         @group(0) @binding(2) var nearest: sampler;
         @group(0) @binding(3) var<uniform> unused: vec4f;
         @fragment fn main(@builtin(position) at: vec4f, @location(3) @interpolate(flat) index: u32) -> @location(1) vec4f {
             atomicAdd(&hits, 1);
             return textureSample(picture, nearest, at.xy, 0) * lights.all[index].power;
         }",
    ));
    let bindings: Vec<_> =
        reflection.bindings.iter().map(|it| (&it.name[..], it.set, it.binding, it.kind, it.writable)).collect();
    let expected = [
        ("hits", 0, 0, BindingKind::StorageBuffer, true),
        ("picture", 0, 1, BindingKind::SampledImage, false),
        ("nearest", 0, 2, BindingKind::Sampler, false),
        ("lights", 1, 2, BindingKind::StorageBuffer, false),
    ];
    assert_eq!(bindings, expected);
    assert!(matches!(reflection.bindings[1].ty, DataType::Image(image) if image.arrayed));

    let DataType::Struct(lights) = reflection.binding(1, 2).unwrap().ty else { panic!("not a struct") };
    let all = &reflection.structs[lights].members[1];
    let DataType::Array { ref element, length: None, stride: 48 } = all.ty else { panic!("{all:?}") };
    let DataType::Struct(light) = **element else { panic!("not a struct") };
    let light = &reflection.structs[light];
    let offsets: Vec<_> = light.members.iter().map(|member| (&member.name[..], member.offset)).collect();
    assert_eq!((all.offset, light.size, &offsets[..]), (16, 40, &[("direction", 0), ("power", 12), ("frame", 16)][..]));
    assert_eq!(
        light.members[2].ty,
        DataType::Matrix { scalar: Scalar::F32, columns: 3, rows: 2, row_major: false, stride: 8 }
    );

    let entry = &reflection.entry_points[0];
    let inputs: Vec<_> = entry.inputs.iter().map(|input| (input.built_in, input.location, input.flat)).collect();
    assert_eq!(inputs, [(Some(BuiltIn::FragCoord), None, false), (None, Some(3), true)]);
    assert_eq!(
        (entry.outputs[0].location, entry.workgroup_size, &entry.bindings[..]),
        (Some(1), None, &[0, 1, 2, 3][..])
    );
}

#[test]
fn reflection_says_which_constants_set_the_workgroup_size() {
    let reflection = reflect(Module::from_text(
        "spec @width: u32 = 32 [SpecId 9]
         const @size: u32x3 = (@width, 2, 1)
         workgroup_size @size
         compute @main(1) {}",
    ));
    let entry = &reflection.entry_points[0];
    assert_eq!((entry.workgroup_size, entry.workgroup_size_ids), (Some([32, 2, 1]), [Some(9), None, None]));
    assert_eq!(reflection.constants.iter().map(|constant| constant.id).collect::<Vec<_>>(), [9]);
}
