//! Generated shaders that grow in one direction each. Compile time should grow in proportion to `n`.

/// A name, and the text IR of a module with about ten instructions for each unit of `n`.
pub type Shape = (&'static str, fn(usize) -> String);

pub const SHAPES: [Shape; 10] = [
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
    ("debug_lines", |n| {
        kernel("", 3 * n, |i| {
            format!(
                "line \"file{}.glsl\" {}:1 op_line
                 %old{i} = load %h; %product{i} = imul %old{i}, %old{i}; store %h, %product{i}",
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
    ("constants", |n| {
        let constant = |i| format!("spec @s{i}: u32 = {i} [SpecId {i}]\nconst @t{i}: u32 = imul @s{i}, 3");
        kernel(&lines(n, constant), n, |i| {
            format!("%a{i} = load %h; %b{i} = imul %a{i}, @t{i}; %c{i} = xor %b{i}, @s{i}; store %h, %c{i}")
        })
    }),
];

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
