use crate::{ErrorKind, parse, print};

/// Uses every kind of declaration.
const WHOLE: &str = include_str!("whole.ir");

#[test]
fn printed_text_reads_back_unchanged() {
    let printed = print(&parse(WHOLE).unwrap());
    assert_eq!(print(&parse(&printed).unwrap()), printed);
    for kept in [
        r#""größe 1": i32 [Offset 8]"#,
        "((1.0, nan), 0x7fc00001)",
        r#""a\n\"b\"", i32(-1), @helper, type u8) -> void"#,
        "fn.dont_inline @helper(%x: i32 nonuniform [Restrict], %x.1: f32x2) -> u64 definition",
        r#"line "a.glsl" 3:1 op_line debug_scope"#,
        "shl %w, u32(3)",
        "shuffle.3.undef.0 %x.1, f32x2(1.0, -0.0)",
        "fadd.fast_math.not_nan.rtz.precise %v, 1e30",
        "loop.unroll.256 0, u64(1)",
        "load.align8.volatile",
    ] {
        assert!(printed.contains(kept), "{kept} is not in {printed}");
    }
}

#[test]
fn a_byte_order_mark_and_other_line_ends_change_nothing() {
    for end in ["\r\n", "\r"] {
        let saved = format!("\u{feff}{}", WHOLE.replace('\n', &format!(" // comment{end}")));
        assert_eq!(print(&parse(&saved).unwrap()), print(&parse(WHOLE).unwrap()));
        assert!(parse(&format!("{end}{end} ?")).unwrap_err().to_string().starts_with("line 3:2:"));
    }
}

#[test]
fn short_forms_expand() {
    let text = "uniform @u { a: f32, m: f32x2x2, v: [f32; 2] }
        buffer @out: [f32x3]
        compute @main(8) {
          %i = load @LocalInvocationIndex
          %c = ult %i, 4
          if %c; store @out[0, %i], 2; end
          %a = load @u[0]
        }";
    let printed = print(&parse(text).unwrap());
    for line in [
        "m: f32x2x2 [MatrixStride 16, ColMajor, Offset 16]",
        "v: [f32; 2 stride 16] [Offset 48]",
        "0: [f32x3 stride 16] [Offset 0]",
        "[DescriptorSet 0, Binding 1]",
        "entry GLCompute \"main\" @main () [LocalSize 8 1 1]",
        "    store %3, 2.0\n    exit %2\n  else\n    exit %2\n  end\n",
    ] {
        assert!(printed.contains(line), "{line} is not in {printed}");
    }
}

#[test]
fn errors_name_the_line_and_column() {
    for (text, message) in [
        ("fn @f() {\n  %x = frob 1\n}", "line 2:8: there is no op `frob`"),
        ("fn @f() { %x = iadd %y, 1 }", "line 1:21: `%y` is not defined before this"),
        ("fn @f() { %x: u8 = copy 256 }", "line 1:25: expected a literal of the type that belongs here, found `256`"),
        ("fn @f() {\n if true\n}", "line 3:1: expected `end`, found `}`"),
        ("global @g: Private $S", "line 1:20: `$S` is not declared"),
        ("extension \"open", "line 1:11: this string does not end"),
        ("#version 450", "line 1:1: expected a declaration, found `#`"),
        (
            "fn @f(%a: f32) {\n\n  %x = iadd %a, %a\n}",
            "line 3:3: the types do not fit the op: `iadd` of (f32, f32) gives f32",
        ),
    ] {
        assert_eq!(parse(text).unwrap_err().to_string(), message);
    }
}

#[test]
fn deep_nesting_is_refused_on_a_small_stack() {
    let refuse = || {
        ["[", "ptr<Private, ", "[u32; "]
            .map(|open| parse(&format!("type $t = {}", open.repeat(9999))).unwrap_err().kind())
    };
    let kinds = std::thread::Builder::new().stack_size(1 << 20).spawn(refuse).unwrap().join().unwrap();
    assert_eq!(kinds, [ErrorKind::Limit; 3]);
}
