//! WGSL keeps WebGPU's meaning, and its errors show the source.

use shirr_front::wgsl::{MAX_FUNCTION_LENGTH, MAX_NESTING, Source};
use shirr_ir::interpret::{Inputs, Slot, run};
use shirr_ir::{ErrorKind, Module, Result, Scalar};

fn shader(declarations: &str, statements: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> io: array<u32>;\n{declarations}\n\
         @compute @workgroup_size(1) fn main() {{\n{statements}\n}}"
    )
}

fn read(text: &str, values: &[(&str, f64)]) -> Result<Module> {
    let module = Source::parse(text)?.module(values, None)?;
    shirr_ir::verify(&module).map(|()| module)
}

/// What `io[0]` holds after a run on the words 0, 33, 0x80000000 and 0xffffffff.
fn answer(module: &Module) -> Option<u64> {
    let (slot, mut inputs) = (Slot::Binding { set: 0, binding: 0, element: 0 }, Inputs::default());
    inputs.memory.insert(slot, [0, 33, 1 << 31, u32::MAX].into_iter().flat_map(u32::to_le_bytes).collect());
    let outputs = run(module, &module.entry_points[0], &inputs).unwrap();
    assert_eq!(outputs.fault, None);
    outputs.lane(slot, 0, Scalar::U32)
}

#[test]
fn what_would_be_undefined_in_spirv_is_defined() {
    let cases = [
        ("", "io[0] = io[io[1]];", 0xffff_ffff),
        ("", "var a = array(5u, 6u); io[0] = a[io[1]];", 6),
        ("var<workgroup> tile: array<u32, 4>;", "io[0] = tile[2] + 1;", 1),
        ("", "io[0] = io[1] / io[0] + io[1] % io[0];", 33),
        ("", "io[0] = u32(i32(io[2]) / i32(io[3]));", 1 << 31),
        ("", "io[0] = (3u << io[1]) + (vec2(io[2]) >> vec2(io[3])).y;", 7),
        ("", "io[0] = u32(i32(io[2]) >> io[1]);", 0xc000_0000),
        ("", "io[0] = u32(-f32(io[1]));", 0),
        ("", "io[0] = extractBits(io[3], 30, io[1]);", 3),
    ];
    for (declarations, statements, expected) in cases {
        let module = read(&shader(declarations, statements), &[]).unwrap();
        assert!(module.no_alias);
        assert_eq!(answer(&module), Some(expected), "{statements}");
    }
}

#[test]
fn loops_are_bounded() {
    let module = read(&shader("", "loop { if io[1] == 0 { break; } }"), &[]).unwrap();
    assert!(shirr_ir::print(&module).contains("loop_bound"));
}

#[test]
fn each_index_of_a_texel_load_is_checked() {
    let cases = [
        ("texture_1d<u32>", "io[1], 0", &["image_size"][..]),
        ("texture_2d_array<u32>", "vec2(io[1]), 1, io[1]", &["image_levels", "image_size"]),
        ("texture_multisampled_2d<u32>", "vec2(io[1]), 2", &["image_samples", "image_size"]),
        ("texture_storage_3d<r32uint, read>", "vec3(i32(io[1]))", &["image_size"]),
    ];
    for (ty, args, queries) in cases {
        let text =
            shader(&format!("@group(0) @binding(1) var t: {ty};"), &format!("io[0] = textureLoad(t, {args}).x;"));
        let module = read(&text, &[]).unwrap();
        let text = shirr_ir::print(&module);
        assert!(queries.iter().all(|query| text.contains(query)), "{text}");
        assert_eq!(text.matches("select").count(), queries.len() + 1, "{text}");
    }
}

#[test]
fn y_is_not_flipped() {
    let module = read("@vertex fn main(@location(0) p: vec4f) -> @builtin(position) vec4f { return p; }", &[]).unwrap();
    assert!(!shirr_ir::print(&module).contains("fneg"));
}

#[test]
fn overrides_are_given_by_name_or_id() {
    let source = Source::parse(&shader("override größe: u32; @id(7) override b = 2u;", "io[0] = größe * b;")).unwrap();
    let with = |values: &[(&str, f64)]| source.module(values, None).map(|it| answer(&it)).map_err(|it| it.to_string());
    assert_eq!(with(&[("größe", 5.0)]), Ok(Some(10)));
    assert_eq!(with(&[("größe", 5.0), ("7", 3.0)]), Ok(Some(15)));
    assert_eq!(with(&[("größe", 5.0), ("b", 4.0)]), Ok(Some(20)));
    assert!(with(&[]).unwrap_err().contains("`größe` has no default"));
    assert!(with(&[("c", 1.0)]).unwrap_err().contains("the module has `größe`, `b` (7)"));
}

#[test]
fn instructions_know_their_lines_however_the_file_was_saved() {
    let text = shader("// ½", "let a = io[1] * 3;\nio[0] = a;");
    let module = read(&text, &[]).unwrap();
    let body = &module.functions[module.entry_points[0].function].body;
    let product = body.values().find(|&it| body[it].op == shirr_ir::Op::IMul).unwrap();
    let position = module.lines[body.origin(product).line.unwrap()];
    assert_eq!((position.line, position.has_op_line), (4, false));
    let error = |text: &str| read(&text.replace("= a", "= b"), &[]).unwrap_err().to_string();
    for line_break in ["\r\n", "\r", "\u{b}", "\u{c}", "\u{85}", "\u{2028}", "\u{2029}"] {
        let saved = format!("\u{feff}{}", text.replace('\n', line_break));
        assert_eq!(shirr_ir::print(&read(&saved, &[]).unwrap()), shirr_ir::print(&module), "{line_break:?}");
        assert_eq!(error(&saved), error(&text));
    }
}

#[test]
fn errors_show_the_line() {
    let message = |text: &str| read(text, &[]).unwrap_err().to_string();
    let unknown = message(&shader("", "/* é */ io[0] = nope;\r"));
    assert!(unknown.starts_with("line 4:17: no definition in scope"), "{unknown}");
    assert!(unknown.contains("\n    4 | /* é */ io[0] = nope;\n      |                 ^^^^"), "{unknown}");
    assert!(message(&shader("@group(0) @binding(1) var<uniform> u: bool;", "")).contains("    2 | @group(0)"));
    assert!(message("#version 450\nvoid main() {}").contains("GLSL"));
    assert!(message("").contains("no entry point"));
}

#[test]
fn the_limit_on_length_is_for_each_function() {
    let half = ";".repeat(MAX_FUNCTION_LENGTH / 2);
    read(&shader(&format!("fn other() {{ {half} }}"), &format!("{half} /* {half} */")), &[]).unwrap();
    assert_eq!(read(&shader("", &half.repeat(2)), &[]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn deep_text_is_read_or_refused_on_a_small_stack() {
    let test = || {
        let sum = |terms: usize| shader("", &format!("let a = io[1]; io[0] = 0{};", " + a /* ; */".repeat(terms)));
        for terms in [5, 50, 500, MAX_NESTING - 20] {
            assert_eq!(answer(&read(&sum(terms), &[]).unwrap()), Some(33 * terms as u64));
        }
        let chain =
            |arms: usize| shader("", &format!("let a = io[1]; if a == 0 {{}}{}", " else if a == 1 {}".repeat(arms)));
        read(&chain(1000), &[]).unwrap();
        for text in [sum(MAX_NESTING), chain(2000), chain(100_000)] {
            assert_eq!(read(&text, &[]).unwrap_err().kind(), ErrorKind::Limit);
        }
        let constants: String = (0..20_000).map(|it| format!("const c{it} = c{};", it + 1)).collect();
        assert_eq!(answer(&read(&shader(&(constants + "const c20000 = 9u;"), "io[0] = c0;"), &[]).unwrap()), Some(9));
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}
