//! Generated shaders that grow in one direction each. Compile time should grow in proportion to `n`.

/// A name, and the text of a module with about ten SPIR-V instructions for each unit of `n`.
pub type Shape = (&'static str, fn(usize) -> String);

/// Shapes in the text form of the IR.
pub const IR: &[Shape] = &[
    ("expression", |n| {
        kernel("", n, |i| {
            format!(
                "%a{i} = load %x; %b{i} = load @floats[0, {i}]; %c{i} = fmul %a{i}, %b{i}; %d{i} = fadd %c{i}, {i}.5
                 %e{i} = fmul %d{i}, %a{i}; %f{i} = fsub %e{i}, %b{i}; store %x, %f{i}"
            )
        })
    }),
    ("branches", |n| {
        kernel("", n, |i| {
            format!(
                "%a{i} = load %h; %b{i} = load @words[0, {i}]; %c{i} = ult %a{i}, %b{i}
                 if %c{i}; store @words[0, %a{i}], {i}; else; %d{i} = xor %a{i}, %b{i}; store %h, %d{i}; end"
            )
        })
    }),
    ("live_locals", |n| {
        kernel("", 2 * n, |step| match (step < n, step % n) {
            (true, i) => format!(
                "%v{i}: ptr<Function, u32> = variable; store %v{i}, {i}; %c{i} = ult %lane, {i}
                 if %c{i}; %a{i} = load @words[0, {i}]; store %v{i}, %a{i}; end"
            ),
            (false, i) => format!("%b{i} = load %v{i}; %d{i} = load %h; %e{i} = imul %d{i}, %b{i}; store %h, %e{i}"),
        })
    }),
    ("loops", |n| {
        kernel("", n, |i| {
            format!(
                "%l{i} = loop 0; %k{i} = param; %a{i} = load %h; %c{i} = ule %a{i}, %k{i}; if %c{i}; exit %l{i}; end
                 %b{i} = ushr %a{i}, 1; store %h, %b{i}; %j{i} = iadd %k{i}, {i}; continue %l{i}, %j{i}; end"
            )
        })
    }),
    ("cases", |n| {
        kernel("", n + 2, |i| match i {
            0 => "%selector = load %h; switch %selector".into(),
            _ if i > n => "default; end".into(),
            _ => format!(
                "case {i}; %a{i} = load %x; %b{i} = fmul %a{i}, {i}.5; store %x, %b{i}; store @words[0, {i}], %lane"
            ),
        })
    }),
    ("stores", |n| {
        kernel("", n, |i| {
            format!(
                "%a{i} = iadd %lane, {i}; %b{i} = imul %lane, {i}; %c{i} = load @words[0, %b{i}]
                 %d{i} = iadd %c{i}, %a{i}; store @words[0, %a{i}], %d{i}"
            )
        })
    }),
    ("calls", |n| {
        let function = |i| {
            format!(
                "fn @f{i}(%a: f32) -> f32 {{ %c = flt %a, {i}.0; if %c; return %a; end
                 %b = load @floats[0, {i}]; %d = fadd %a, %b; return %d }}"
            )
        };
        kernel(&lines(n, function), n, |i| format!("%a{i} = load %x; %b{i} = call @f{i}, %a{i}; store %x, %b{i}"))
    }),
    ("call_chain", |n| {
        let function = |i| {
            format!(
                "fn @f{}(%a: u32) -> u32 {{ %b = load @words[0, %a]; %c = call @f{i}, %b; %d = imul %c, %a; return %d }}",
                i + 1
            )
        };
        let functions = format!("fn @f0(%a: u32) -> u32 {{ return %a }}\n{}", lines(n, function));
        kernel(&functions, 1, |_| format!("%r = call @f{n}, %lane; store %h, %r"))
    }),
    ("early_returns", |n| {
        kernel("", n, |i| {
            format!(
                "%a{i} = load @words[0, {i}]; %c{i} = ult %a{i}, %lane
                 if %c{i}; store @words[0, %lane], {i}; return; end"
            )
        })
    }),
    ("nesting", |n| {
        let depth = n / 20;
        kernel("", 20 * depth, |i| {
            let ends = "; end".repeat(if (i + 1) % depth == 0 { depth } else { 0 });
            format!(
                "%a{i} = load @words[0, {i}]; %c{i} = ult %a{i}, %lane; if %c{i}; store @words[0, %a{i}], {i}{ends}"
            )
        })
    }),
    ("cases_by_locals", |n| {
        let (count, each) = (n * 2 / 3, |line: fn(usize) -> String| lines(n * 2 / 3, line));
        let locals = each(|i| format!("%v{i} = variable u32; store %v{i}, {i}"));
        let cases = each(|i| format!("case {i}; store %v{i}, %lane"));
        kernel("", count + 1, |i| match i.checked_sub(1) {
            None => format!("{locals}switch %first_h\n{cases}default; end"),
            Some(i) => format!("%a{i} = load %v{i}; %b{i} = load %h; %c{i} = imul %b{i}, %a{i}; store %h, %c{i}"),
        })
    }),
    ("squares", |n| kernel("", 3 * n, |i| format!("%a{i} = load %h; %b{i} = imul %a{i}, %a{i}; store %h, %b{i}"))),
    ("globals_and_types", |n| {
        let global = |i| format!("struct $S{i} {{ a: u32, b: f32x4 }}\nglobal @g{i}: Private $S{i}");
        kernel(&lines(n / 2, global), n / 2, |i| {
            format!(
                "%c{i} = ult %lane, {i}; if %c{i}; store @g{i}[0], %lane; end
                 %a{i} = load @g{i}[0]; store @words[0, {i}], %a{i}"
            )
        })
    }),
    ("debug_lines", |n| {
        kernel("", 2 * n, |i| {
            format!(
                "line \"file{}.glsl\" {}:1 op_line
                 %old{i} = load %h; %product{i} = imul %old{i}, %lane; store %h, %product{i}",
                i % 100,
                i + 1
            )
        })
    }),
    ("entry_points", |n| {
        let entry = |i| {
            format!(
                "compute @main{i}(64) {{ %lane = load @LocalInvocationIndex; %a = load @words[0, %lane]
                 %b = imul %a, {i}; %c = xor %b, %lane; store @words[0, %lane], %c }}"
            )
        };
        format!("{BUFFERS}{}", lines(n, entry))
    }),
    ("constants", constants),
];

/// Shapes in WGSL.
pub const WGSL: &[Shape] = &[
    ("wgsl_statements", |n| wgsl("", n / 2, |i| format!("if floats[{i}] > x {{ x = x * floats[lane] + {i}.5; }}"))),
    ("wgsl_calls", |n| {
        let function = |i| format!("fn add{i}(a: f32) -> f32 {{ return a + floats[{i}]; }}");
        wgsl(&lines(n / 2, function), n / 2, |i| format!("x = add{i}(x);"))
    }),
];

/// Shapes in GLSL, for glslang to compile with full debug information.
pub const GLSL: &[Shape] = &[("debug_information", |n| {
    let function = |i| {
        format!(
            "struct S{i} {{ float a; }};
             float f{i}(float a) {{ S{i} s; s.a = a; if (a > {i}.0) return a; return s.a + floats[{i}]; }}"
        )
    };
    format!(
        "#version 450\nlayout(binding = 0) buffer B {{ float floats[]; }};\n{}
         void main() {{ float x = floats[0];\n{} floats[0] = x; }}",
        lines(n / 6, function),
        lines(n / 6, |i| format!("x = f{i}(x);"))
    )
})];

/// Specialization constants with the ids below `n`, and expressions of them, in the text form of the IR.
pub fn constants(n: usize) -> String {
    let constant = |i| format!("spec @s{i}: u32 = {i} [SpecId {i}]\nconst @t{i}: u32 = imul @s{i}, 3");
    kernel(&lines(n, constant), n, |i| {
        format!("%a{i} = load %h; %b{i} = imul %a{i}, @t{i}; %c{i} = xor %b{i}, @s{i}; store %h, %c{i}")
    })
}

const BUFFERS: &str = "buffer @floats: [f32]\nbuffer @words: [u32]\n";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// A compute shader that loads the float variable `%x` and the integer variable `%h`, takes the steps, and stores them.
fn kernel(declarations: &str, steps: usize, step: impl Fn(usize) -> String) -> String {
    format!(
        "{BUFFERS}{declarations}
        compute @main(64) {{
          %lane = load @LocalInvocationIndex
          %x: ptr<Function, f32> = variable; %first_x = load @floats[0, %lane]; store %x, %first_x
          %h: ptr<Function, u32> = variable; %first_h = load @words[0, %lane]; store %h, %first_h
          {}
          %last_x = load %x; store @floats[0, %lane], %last_x
          %last_h = load %h; store @words[0, %lane], %last_h
        }}",
        lines(steps, step)
    )
}

/// A compute shader that loads `x`, takes the steps, and stores it.
fn wgsl(declarations: &str, steps: usize, step: impl Fn(usize) -> String) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> floats: array<f32>;
        {declarations}
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lane: u32) {{
          var x = floats[lane];
          {}
          floats[lane] = x;
        }}",
        lines(steps, step)
    )
}
