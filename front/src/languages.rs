//! Telling what language a text is in, once a reader has refused it.

/// A shader language in text form.
pub struct Language {
    /// What to tell someone who gave it to the wrong reader.
    pub advice: &'static str,
    /// Any of these gives it away.
    signs: &'static [&'static str],
}

/// WGSL, which the SPIR-V reader refuses.
pub static WGSL: Language = Language {
    advice: "this looks like WGSL, not SPIR-V: give the file the extension .wgsl",
    signs: &["@compute", "@vertex", "@fragment", "@group("],
};

static OTHERS: [Language; 3] = [
    Language {
        advice: "this looks like SPIR-V assembly: assemble it first, with `spirv-as`",
        signs: &["OpCapability ", "OpMemoryModel "],
    },
    Language {
        advice: "this looks like GLSL: compile it to SPIR-V first, with `glslang -V` or `glslc`",
        signs: &["#version", "gl_Position", "layout(", "layout ("],
    },
    Language {
        advice: "this looks like HLSL: compile it to SPIR-V first, with `dxc -spirv` or `slangc`",
        signs: &["[numthreads", "SV_", "cbuffer ", "register(", "StructuredBuffer<", "float4 "],
    },
];

/// The language that `text` seems to be in.
pub fn identify(text: &str) -> Option<&'static Language> {
    [&WGSL].into_iter().chain(&OTHERS).find(|language| language.signs.iter().any(|sign| text.contains(sign)))
}
