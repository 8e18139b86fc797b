//! The `shirr` program beside spirv-opt, whose flags it takes, and on a terminal.

use std::process::Command;
use std::sync::LazyLock;

use shirr_outside::{disassemble, glsl, run, run_on, validate};

const SHADER: &str = r#"#version 450
    #extension GL_EXT_debug_printf : enable
    layout(constant_id = 1) const int count = 1234;
    layout(constant_id = 2) const float scale = 0.25;
    layout(constant_id = 3) const bool enabled = false;
    layout(binding = 0) buffer Used { float values[]; };
    layout(binding = 7) uniform Unused { float idle; };
    layout(location = 5) in float given;
    layout(location = 0) out float color;
    void main() {
        debugPrintfEXT("at %d", count);
        color = given + (enabled ? 1.0 : values[count] * scale);
    }"#;

/// What the flags add to a listing or take from it.
#[rustfmt::skip]
const MARKS: [&str; 15] = [
    "OpName", "OpMemberName", "OpLine", "OpSource", "DebugPrintf", "DebugCompilationUnit", "SPV_KHR_non_semantic_info",
    "Binding 7", "Location 5", "SpecId 1", " 1234\n", " -77\n", " 2.5\n", "OpSpecConstantTrue", "OpSpecConstantFalse",
];

/// The path of the program. It is in another package, so cargo does not build it for this test.
fn shirr() -> String {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let build = ["build", "--package", "shirr", "--message-format", "json"];
        let messages = String::from_utf8(run(Command::new(env!("CARGO")).args(build)).unwrap()).unwrap();
        let messages = messages.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        messages.filter_map(|message| message["executable"].as_str().map(String::from)).next_back().unwrap()
    });
    PATH.clone()
}

/// The marks in a program's valid output, unless it refuses the module.
fn marks(program: &str, flags: &[&str], module: &[u8]) -> Option<Vec<&'static str>> {
    let output = run_on(program, &[flags, &["-O", "-o", "out"]].concat(), "in.spv", module).ok()?;
    validate(&output).unwrap();
    let listing = disassemble(&output).unwrap();
    // Sources are quoted in the listing, and mention the marks too.
    let unquoted: String = listing.split('"').filter(|part| !part.contains("#version")).collect();
    Some(MARKS.into_iter().filter(|mark| unquoted.contains(mark)).collect())
}

#[test]
fn flags_leave_the_same_things() {
    let defaults = ["--set-spec-const-default-value", "1:-77 2:2.5 3:true 9:9"];
    let cases: [&[&str]; 12] = [
        &[],
        &["--strip-debug"],
        &["--strip-nonsemantic"],
        &["--strip-debug", "--strip-nonsemantic"],
        &["--preserve-bindings"],
        &["--preserve-interface"],
        &["--preserve-spec-constants"],
        &defaults,
        &["--freeze-spec-const"],
        &["--target-env=vulkan1.1"],
        &["--max-id-bound=100"],
        &["--target-env=vulkan1.3", "--skip-validation", "--scalar-block-layout", "--max-id-bound=9999999"],
    ];
    let mut differences = Vec::new();
    for build in [&["-g"][..], &["-gVS"], &["--target-env", "vulkan1.0"]] {
        let module = glsl(SHADER, "frag", build).unwrap();
        // spirv-opt itself fails to strip this kind of debug information.
        for flags in cases.into_iter().filter(|&flags| build != ["-gVS"] || flags != ["--strip-debug"]) {
            let (theirs, ours) = (marks("spirv-opt", flags, &module), marks(&shirr(), flags, &module));
            assert!(theirs.is_some() || !flags.is_empty());
            differences.extend((theirs != ours).then(|| format!("{build:?} {flags:?}\n  {theirs:?}\n  {ours:?}")));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn ids_are_as_compact_as_spirv_opt_makes_them() {
    let module = glsl(SHADER, "frag", &["-g"]).unwrap();
    let ours = run_on(&shirr(), &["--compact-ids", "-o", "out"], "in.spv", &module).unwrap();
    let compacted = run_on("spirv-opt", &["--compact-ids", "-o", "out"], "in.spv", &ours).unwrap();
    assert_eq!(ours[12..16], compacted[12..16], "the id bounds differ");
}

#[test]
fn every_flag_is_known() {
    let help = String::from_utf8(run(Command::new("spirv-opt").arg("--help")).unwrap()).unwrap();
    let flags = help.lines().filter_map(|line| line.strip_prefix("  --")?.split([' ', '=', '[']).next());
    let is_unknown = |flag: &&str| {
        let said = Command::new(shirr()).arg(format!("--{flag}")).output().unwrap().stderr;
        String::from_utf8_lossy(&said).contains("unexpected argument")
    };
    assert!(flags.clone().count() > 80 && is_unknown(&"frobnicate"));
    assert_eq!(flags.filter(is_unknown).collect::<Vec<_>>(), [""; 0]);
}

/// What a terminal shows of a run among the example shaders. util-linux's `script` provides the terminal.
fn on_a_terminal(arguments: &str) -> String {
    let mut script = Command::new("script");
    script.args(["--quiet", "--command", &format!("'{}' {arguments}", shirr()), "/dev/null"]).env("TERM", "xterm");
    let shown = run(script.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shaders"))).unwrap();
    String::from_utf8(shown).unwrap()
}

#[test]
fn a_terminal_gets_text_and_progress_but_no_binary() {
    assert!(on_a_terminal("blur.wgsl -t dxil").starts_with("error: binary output would go to the terminal"));
    assert!(on_a_terminal("blur.wgsl -t spvasm").contains("OpEntryPoint"));
    let batch = on_a_terminal("blur.wgsl lit.wgsl --stats");
    assert!(batch.contains("/2, ") && batch.contains("compiled 2 of 2 inputs"), "{batch}");
}
