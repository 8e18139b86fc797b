//! Asking what the compiler did.

use serde_json::{Value, json};

use crate::Folder;

fn parse(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.text(arguments)).unwrap()
}

#[test]
fn statistics_give_before_and_after() {
    let folder = Folder::new();
    let row = &parse(&folder, "kernel.spv -o out.spv --stats=json")[0];
    assert_eq!(
        row["bytes"],
        json!({ "before": folder.read("kernel.spv").len(), "after": folder.read("out.spv").len() })
    );
    for quantity in ["instructions", "cost"] {
        assert!(
            (1..row[quantity]["before"].as_u64().unwrap()).contains(&row[quantity]["after"].as_u64().unwrap()),
            "{row}"
        );
    }
    let table = folder.text("--stats kernel.spv lit.wgsl");
    let last_words: Vec<_> = table.lines().map(|line| line.rsplit("  ").next().unwrap()).collect();
    assert_eq!(last_words, ["output", "kernel.spv as spirv", "lit.wgsl as spirv", "total"]);
}

#[test]
fn reports_stay_out_of_an_output_on_stdout() {
    let folder = Folder::new();
    let ran = folder.succeed("kernel.spv -o - --stats --explain --verify");
    assert!(ran.stdout == folder.succeed("kernel.spv").stdout && ran.stderr.contains("instructions"));
}

#[test]
fn reflection_describes_each_target() {
    let folder = Folder::new();
    let lit = parse(&folder, "lit.wgsl --reflect -");
    assert_eq!(lit["entry_points"][1]["stage"], "fragment");
    assert_eq!(lit["entry_points"][1]["bindings"], json!([0, 2, 3]));
    assert_eq!(lit["bindings"][2]["kind"], "SampledImage");
    assert_eq!(
        parse(&folder, "kernel.spv --spec spare=1 --reflect -")["constants"],
        json!([{ "id": 0, "name": "scale", "scalar": "U32", "default": 3 }])
    );

    folder.succeed("blur.wgsl -t dxil,ptx --out-dir out --wave-size 32 --reflect out/all.json");
    let all: Value = serde_json::from_slice(&folder.read("out/all.json")).unwrap();
    assert_eq!(all[0]["dxil"]["shader_model"], "6.6");
    assert_eq!(all[0]["dxil"]["entries"][0]["wave_size"]["min"], 32);
    assert_eq!(all[0]["dxil"]["resources"][1]["register"], json!({ "class": "Uav", "space": 0, "index": 1 }));
    assert_eq!(all[1]["kernels"][0]["block_size"], json!([64, 1, 1]));
    assert_eq!(all[1]["kernels"][0]["parameters"][1]["kind"], "Buffer");
}

/// Its third line divides by a power of two.
const DIVISION: &str = "@group(0) @binding(0) var<storage, read_write> x: f32;
@compute @workgroup_size(1) fn main() {
    x = x / 8.0;
}";

#[test]
fn a_rule_that_is_explained_can_be_drawn_and_skipped() {
    let folder = Folder::new();
    let explanation = folder.write("a.wgsl", DIVISION).text("a.wgsl --explain");
    let (place, rules) = explanation.split_once('\n').unwrap();
    assert!(place == "a.wgsl:3: x = x / 8.0;" && rules.contains("1x  saved "), "{explanation}");

    let drawing = folder.text("a.wgsl --draw 3");
    assert!(drawing.starts_with("digraph") && drawing.contains("fmul"), "{drawing}");
    assert!(folder.succeed("a.wgsl --draw 99").stderr.contains("line 99 has no expression"));

    let rule = rules.split_whitespace().next().unwrap();
    assert!(!folder.text("a.wgsl -t ir").contains("fdiv"));
    assert!(!folder.text(&format!("a.wgsl --explain --skip {rule}")).contains(rule));
    assert!(folder.text("a.wgsl -t ir --skip egraph").contains("fdiv"));
}

#[test]
fn passes_can_be_dumped_and_misspelt_ones_are_pointed_out() {
    let folder = Folder::new();
    let dump = folder.succeed("kernel.spv --dump read").stderr;
    assert!(dump.starts_with("// kernel.spv after read\n") && dump.contains("udiv"), "{dump}");
    shirr::Module::from_text(&dump).unwrap();
    assert!(folder.succeed("kernel.spv --dump all").stderr.contains("after egraph\n"));
    for option in ["--dump egraf", "--skip egraf"] {
        let warning = folder.succeed(&format!("kernel.spv {option}")).stderr;
        assert!(warning.contains("`egraf`") && warning.contains("egraph"), "{warning}");
    }
}

#[test]
fn verify_says_whether_it_could_run() {
    let folder = Folder::new();
    assert!(folder.text("kernel.spv --verify").starts_with("kernel.spv: verified"));
    folder.write(
        "clock.ir",
        "buffer @b: [u64]\ncompute @main(1) { %t = opaque ReadClockKHR(arg u32) -> u64, 3; store @b[0, 0], %t }",
    );
    let ran = folder.succeed("clock.ir --verify");
    assert!(ran.stdout.is_empty() && ran.stderr.starts_with("warning: clock.ir: not verified"), "{ran:?}");
}
