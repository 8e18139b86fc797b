//! What a kernel learns of an image that has real levels and layers, which the interpreter only models.

use libtest_mimic::{Arguments, Trial};
use ptx_run::{Argument, Channel, Device, Format, Image, Launch, Sampler};
use shirr::ptx::ParameterKind;
use shirr::{Level, Module, Options, Target};
use shirr_outside::{Checked, cuda_device};

const LEVELS: usize = 4;

/// The WGSL type of an image, its sides, its layers, and whether each six of those are a cube.
type Shape = (&'static str, &'static [u32], Option<u32>, bool);

const LINE: Shape = ("texture_1d<u32>", &[32], None, false);
const PLANE: Shape = ("texture_2d<u32>", &[32, 16], None, false);
const PLANES: Shape = ("texture_2d_array<u32>", &[32, 16], Some(3), false);
const VOLUME: Shape = ("texture_3d<u32>", &[32, 16, 8], None, false);
const CUBE: Shape = ("texture_cube<u32>", &[16, 16], Some(6), true);
const SURFACE: Shape = ("texture_storage_2d<r32uint, read>", &[32, 16], None, false);
const SURFACES: Shape = ("texture_storage_2d_array<r32uint, read>", &[32, 16], Some(3), false);
const SOLID: Shape = ("texture_storage_3d<r32uint, read>", &[32, 16, 8], None, false);

/// An image, an expression about it, and its value. A texel holds 10,000 times its level plus its index there.
const QUERIES: &[(Shape, &str, &[u32])] = &[
    (LINE, "textureDimensions(image)", &[32]),
    (PLANE, "textureDimensions(image)", &[32, 16]),
    (PLANE, "textureDimensions(image, two)", &[8, 4]),
    (PLANE, "textureNumLevels(image)", &[4]),
    (PLANE, "textureLoad(image, vec2(two, 1), two).x", &[20_010]),
    (PLANES, "textureDimensions(image, two)", &[8, 4]),
    (PLANES, "textureNumLayers(image)", &[3]),
    (PLANES, "textureNumLevels(image)", &[4]),
    (PLANES, "textureLoad(image, vec2(two, 1), two, 0).x", &[1058]),
    (PLANES, "textureLoad(image, vec2(two, 1), two, two).x", &[20_074]),
    (VOLUME, "textureDimensions(image, two)", &[8, 4, 2]),
    (VOLUME, "textureLoad(image, vec3(two, 1, 1), two).x", &[20_042]),
    (CUBE, "textureDimensions(image, two)", &[4, 4]),
    (CUBE, "textureNumLevels(image)", &[4]),
    (SURFACE, "textureDimensions(image)", &[32, 16]),
    (SURFACES, "textureDimensions(image)", &[32, 16]),
    (SURFACES, "textureNumLayers(image)", &[3]),
    (SURFACES, "textureLoad(image, vec2(two, 1), two).x", &[1058]),
    (SOLID, "textureDimensions(image)", &[32, 16, 8]),
];

fn main() {
    let trials = QUERIES.iter().map(|&(shape, query, expected)| {
        Trial::test(format!("{}/{query}", shape.0), move || {
            Ok([Level::None, Level::Speed].into_iter().try_for_each(|level| check(shape, query, expected, level))?)
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}

fn image((_, size, layers, is_cube): Shape) -> Image {
    let format = Format { channel: Channel::Uint, widths: [32, 0, 0, 0] };
    let blank = Image { layers, is_cube, ..Image::new(format, size, Vec::new()) };
    let level = |level: usize| {
        let count = blank.extent(level).iter().product::<u32>() * layers.unwrap_or(1);
        (0..count).flat_map(|index| (10_000 * level as u32 + index).to_le_bytes()).collect()
    };
    Image { levels: (0..LEVELS).map(level).collect(), ..blank }
}

fn check(shape: Shape, query: &str, expected: &[u32], level: Level) -> Checked {
    let result = ["u32", "vec2u", "vec3u"][expected.len() - 1];
    let source = format!(
        "@group(0) @binding(0) var image: {};
         @group(0) @binding(1) var<storage, read_write> out: {result};
         var<immediate> two: u32;
         @compute @workgroup_size(1) fn main() {{ out = {query}; }}",
        shape.0
    );
    let options = Options { level, ..Options::new(Target::Ptx(Default::default())) };
    let output =
        Module::from_wgsl(&source).and_then(|module| module.compile(&options)).map_err(|why| why.to_string())?;
    let (kernel, text) = (&output.reflection().kernels[0], String::from_utf8_lossy(output.bytes()));
    let arguments = kernel.parameters.iter().map(|parameter| match parameter.kind {
        ParameterKind::Texture { .. } => Argument::Texture(0, Sampler::default()),
        ParameterKind::Surface { .. } => Argument::Surface(0),
        ParameterKind::Buffer { .. } => Argument::Buffer(0),
        _ => Argument::Bytes(2u32.to_le_bytes().into()),
    });
    let mut launch = Launch {
        kernel: kernel.name.clone(),
        grid: [1; 3],
        block: [1; 3],
        arguments: arguments.collect(),
        buffers: vec![vec![0; 4 * expected.len()]],
        images: vec![image(shape)],
        ..Launch::default()
    };
    cuda_device()?.run(&text, &mut launch).map_err(|why| format!("at {level:?}: {why}\n{text}"))?;
    let found: Vec<u32> = launch.buffers[0].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    if found == expected { Ok(()) } else { Err(format!("at {level:?}: {found:?}, not {expected:?}\n{text}")) }
}
