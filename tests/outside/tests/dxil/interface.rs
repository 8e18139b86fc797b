//! What the runtime sees of a shader: signatures, registers, wave sizes and libraries.

use shirr::{Module, dxil};
use shirr_outside::{Checked, dxc};

use crate::container::{part, word};
use crate::shaders::{Shader, refuses};
use crate::{compile, metadata, options, same};

pub fn wgsl(source: &str) -> Checked<Module> {
    Module::from_wgsl(source).map_err(|error| error.to_string())
}

pub fn with_map(map: &str) -> Checked<shirr::Options> {
    Ok(options(dxil::Options { bindings: map.parse().map_err(|error| format!("{error}"))?, ..Default::default() }))
}

/// For each row of a signature: its name, then its index, system value, type and register, then its mask and usage.
fn rows(signature: &[u8]) -> impl Iterator<Item = (String, [u32; 4], [u8; 2])> {
    signature[8..].chunks(32).take(word(signature, 0) as usize).map(|row| {
        let name =
            signature[word(row, 1) as usize..].iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte));
        (name.collect(), [2, 3, 4, 5].map(|index| word(row, index)), [row[24], row[25]])
    })
}

/// Direct3D's rule: each input that the rasterizer does not make up is written, in the same register, by the stage before.
pub fn stages_link() -> Checked {
    let container =
        |name| Ok::<_, String>(compile(&Shader::open(name)?.module()?, &options(Default::default()))?.into_bytes());
    for (vertex, pixel) in
        [("triangle.vert", "varyings.frag"), ("triangle.vert", "few_varyings.frag"), ("outputs.vert", "inputs.frag")]
    {
        let (vertex, pixel) = (container(vertex)?, container(pixel)?);
        let outputs: Vec<_> = rows(part(&vertex, "OSG1")?).collect();
        let is_made_up = |name: &str| ["SV_IsFrontFace", "SV_PrimitiveID", "SV_SampleIndex"].contains(&name);
        for (name, place, [mask, _]) in rows(part(&pixel, "ISG1")?).filter(|row| !is_made_up(&row.0)) {
            let written = outputs
                .iter()
                .find(|output| (&output.0, output.1) == (&name, place))
                .map(|(_, _, [mask, unwritten])| mask & !unwritten);
            same(
                &format!("the written components of {name} {place:?}"),
                written.map(|written| written & mask),
                Some(mask),
            )?;
        }
    }
    Ok(())
}

/// The type, format, dimension, register and count of each resource, as DXC lists them.
pub fn bindings(container: &[u8]) -> Checked<Vec<String>> {
    let listing = dxc::disassemble(container)?;
    let table =
        listing.lines().skip_while(|line| *line != "; Resource Bindings:").skip(4).take_while(|line| *line != ";");
    let describe = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [.., kind, format, dimension, _, register, count] => [kind, format, dimension, register, count].join(" "),
        _ => line.into(),
    };
    let mut rows: Vec<String> = table.map(describe).collect();
    rows.sort();
    Ok(rows)
}

/// A binding map may change how a buffer or an image is reached.
pub fn classes() -> Checked {
    let module = wgsl(
        "@group(0) @binding(0) var<uniform> a: array<vec4u, 4>;
        @group(0) @binding(1) var<storage> b: array<u32, 16>;
        @group(0) @binding(2) var c: texture_storage_2d<r32uint, read>;
        @group(0) @binding(3) var<storage, read_write> d: u32;
        @compute @workgroup_size(1) fn main() { d = a[d].y + b[d] + textureLoad(c, vec2(d)).x; }",
    )?;
    let output = compile(&module, &with_map("0.0 t7\n0.1 b2,space3\n0.2 t1")?)?;
    let expected = ["UAV byte r/w u3 1", "cbuffer NA NA cb2,space3 1", "texture byte r/o t7 1", "texture u32 2d t1 1"];
    same("the resources", bindings(output.bytes())?, expected.map(String::from).into())?;
    refuses(&module, &with_map("0.3 t9")?, "set 0 binding 3 is written, but its register t9,space0 is read-only")?;
    refuses(&module, &with_map("0.2 u3")?, "both take register u3,space0")?;
    refuses(&module, &with_map("complete\n0.0 b0")?, "the binding map has no")
}

pub fn wave_sizes() -> Checked {
    let module = Shader::open("waves.comp")?.module()?;
    for (size, model, library, expected) in [
        ("32", None, false, "6.6"),
        ("32", Some("6.8"), false, "6.8"),
        ("16,64", None, false, "6.8"),
        ("16,64,32", None, true, "6.8"),
        ("8", None, true, "6.6"),
    ] {
        let (wave_size, shader_model) = (size.parse().ok(), model.and_then(|model| model.parse().ok()));
        let output =
            compile(&module, &options(dxil::Options { wave_size, shader_model, library, ..Default::default() }))?;
        same("the shader model", &*metadata(&output).shader_model.to_string(), expected)?;
        same("the wave size", metadata(&output).entries[0].wave_size.map(|size| size.to_string()), Some(size.into()))?;
    }
    Ok(())
}

/// Microsoft's linker makes a valid shader of each entry point of a library.
pub fn library() -> Checked {
    let module = wgsl(
        "@group(0) @binding(0) var<uniform> tint: vec4f;
        @group(0) @binding(1) var picture: texture_2d<f32>;
        @group(0) @binding(2) var filtered: sampler;
        @group(1) @binding(0) var<storage, read_write> counts: array<u32>;
        var<workgroup> total: atomic<u32>;
        var<private> seen: array<u32, 4>;
        @vertex fn place(@location(0) at: vec4f) -> @builtin(position) vec4f { return at * tint; }
        @fragment fn paint(@location(2) uv: vec2f) -> @location(0) vec4f { return textureSample(picture, filtered, uv) * tint; }
        @compute @workgroup_size(8) fn count(@builtin(local_invocation_index) i: u32) {
            seen[i % 4] = atomicAdd(&total, i);
            counts[i] = seen[counts[0]];
        }
        @compute @workgroup_size(2) fn peek() { counts[1] = atomicLoad(&total) + seen[counts[2]]; }",
    )?;
    for minor in [3, 6, 8] {
        let output = compile(
            &module,
            &options(dxil::Options {
                library: true,
                shader_model: dxil::ShaderModel::new(minor),
                ..Default::default()
            }),
        )?;
        for (entry, stage) in [("place", "vs"), ("paint", "ps"), ("count", "cs"), ("peek", "cs")] {
            dxc::validate(&dxc::link(output.bytes(), entry, &format!("{stage}_6_{minor}"))?)?;
        }
    }
    Ok(())
}
