//! The flags of spirv-opt. The outside tests hold them against the real tool.

use crate::{Folder, spirv};

#[test]
fn each_flag_has_its_effect() {
    let folder = Folder::new();
    for (flag, text, is_there) in [
        ("--strip-debug", "OpName", false),
        ("--preserve-bindings", "Binding 1", true),
        ("--preserve-interface", "Binding 1", true),
        ("--freeze-spec-const", "SpecId", false),
        ("--set-spec-const-default-value 0:77~~99:1", " 77\n", true),
        ("--set-spec-const-default-value=0:77 --freeze-spec-const", " 77\n", true),
    ] {
        let has_text = |flag| folder.text(&format!("-O kernel.spv -t spvasm {flag}")).contains(text);
        assert_eq!((has_text(""), has_text(flag)), (!is_there, is_there), "{flag}");
    }
}

#[test]
fn stripping_takes_only_its_own_kind() {
    let folder = Folder::new();
    let module = r#"
        extension "SPV_KHR_non_semantic_info"
        extension "SPV_GOOGLE_hlsl_functionality1"
        global @color: Output f32x4 [Location 0, UserSemantic 67]
        entry Fragment "main" @main (@color) [OriginUpperLeft]
        fn @main() {
          line "a.hlsl" 3:1 op_line
          opaque ExtInst(import "NonSemantic.DebugPrintf", 1, "hello") -> void
          store @color, 1.0
        }"#;
    folder.write("a.spv", spirv(module));
    let (debug, nonsemantic) =
        (["OpLine", "a.hlsl", "OpName"], ["hello", "NonSemantic", "UserSemantic", "OpExtension"]);
    for (flag, keeps_debug, keeps_nonsemantic) in
        [("", true, true), ("--strip-debug", false, true), ("--strip-nonsemantic", true, false)]
    {
        let listing = folder.text(&format!("a.spv -t spvasm {flag}"));
        assert_eq!(debug.map(|word| listing.contains(word)), [keeps_debug; 3], "{flag}: {listing}");
        assert_eq!(nonsemantic.map(|word| listing.contains(word)), [keeps_nonsemantic; 4], "{flag}: {listing}");
    }
}

#[test]
fn covered_flags_change_nothing() {
    let folder = Folder::new();
    folder.write("passes.cfg", "# our passes\n--ccp --merge-blocks\n\t--vector-dce\n");
    let expected = folder.succeed("kernel.spv").stdout;
    for flags in [
        "-O kernel.spv -o -",
        "-O0 -O --target-env=vulkan1.2 --max-id-bound=5000000 --compact-ids kernel.spv",
        "--skip-validation --scalar-block-layout --relax-block-layout --skip-block-layout --validate-after-all kernel.spv",
        "--eliminate-dead-code-aggressive --scalar-replacement=100 -Oconfig=passes.cfg -- kernel.spv",
    ] {
        assert!(folder.succeed(flags).stdout == expected, "{flags}");
    }
    assert!(folder.text("kernel.spv --preserve-spec-constants -t spvasm").contains("SpecId 7"));
    assert!(folder.pipe("-O -o -", &folder.read("kernel.spv")).stdout == expected);
}

#[test]
fn other_flags_are_refused_by_name() {
    let folder = Folder::new();
    folder.refuse("kernel.spv --graphics-robust-access", 2, "spirv-opt's `--graphics-robust-access`");
    folder.refuse("kernel.spv --switch-descriptorset=0:1", 2, "spirv-opt's `--switch-descriptorset=0:1`");
    folder.refuse("kernel.spv --target-env=opencl2.0", 2, "opencl2.0");
    folder.refuse("kernel.spv --max-id-bound=100", 2, "4194303");
    folder.refuse("kernel.spv --set-spec-const-default-value 0=1", 2, "`0=1` is not ID:VALUE");
    folder.refuse("kernel.spv --target-env=vulkan1.1", 1, "SPIR-V 1.4, but the target environment takes at most 1.3");
}
