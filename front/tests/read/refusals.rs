//! Bad input gets a message that says what is wrong and where, and never a panic.

use shirr_ir::ErrorKind::{self, *};

use crate::{forms, framed, read};

#[track_caller]
fn check(bytes: &[u8], kind: ErrorKind, message: &str) {
    let error = read(bytes).expect_err(message);
    assert!(error.kind() == kind && error.to_string().contains(message), "{:?}: {error}", error.kind());
}

fn with_word(mut bytes: Vec<u8>, index: usize, word: u32) -> Vec<u8> {
    bytes[4 * index..][..4].copy_from_slice(&word.to_le_bytes());
    bytes
}

#[test]
fn other_formats_are_named() {
    let cases: [(&[u8], &str); 8] = [
        (b"", "empty"),
        (b"\x03\x02", "cut short"),
        (b"\xef\xbb\xbf#version 450\r\nvoid main() {}", "GLSL: compile it"),
        (b"[numthreads(1, 1, 1)] void main() {}", "HLSL: compile it"),
        (b"; SPIR-V\nOpCapability Shader", "spirv-as"),
        (b"@compute @workgroup_size(1) fn main() {}", "extension .wgsl"),
        (b"DXBC\0\0\0\0", "DXIL"),
        (b"\x89PNG\r\n", "magic number"),
    ];
    cases.into_iter().for_each(|(bytes, message)| check(bytes, Invalid, message));
}

#[test]
fn mistakes_are_located() {
    let done = "OpReturnValue %n";
    let cases = [
        ("OpCapability Kernel", done, Unsupported, "OpenCL-flavoured"),
        ("OpCapability 60000", done, UnknownGrammar, "unknown Capability 60000"),
        ("", "Op60000 1; OpReturnValue %n", UnknownGrammar, "unknown opcode 60000"),
        (
            "%set = OpExtInstImport \"Vendor\"",
            "%r = OpExtInst %u32 %set 1; OpReturnValue %r",
            UnknownGrammar,
            "`Vendor`",
        ),
        ("%1 = OpConstant %u32 5", done, Invalid, "word 66: OpConstant: %11 is defined twice"),
        ("%bad = OpConstant %f32x2 5", done, Invalid, "does not fit"),
        (
            "OpTypeForwardPointer %p Function; %S = OpTypeStruct %S; %p = OpTypePointer Function %S",
            done,
            Invalid,
            "is not a type",
        ),
        ("", "OpReturnValue %nothing", Invalid, "used before it is defined"),
        ("", "%a = OpIAdd %u32 %n %1", Invalid, "no terminator"),
        ("", "OpBranch %main_entry", Invalid, "not a block of this function"),
        ("", "OpBranch %again; %again = OpLabel; OpBranch %again", Invalid, "structured control flow"),
        (
            "",
            "OpBranch %b; %b = OpLabel; %p = OpPhi %u32 %1 %b; OpReturnValue %p",
            Invalid,
            "no value for some predecessor",
        ),
        (
            "",
            "OpSelectionMerge %m None; OpBranchConditional %c %a %b; %a = OpLabel; %r = OpNot %u32 %n; OpBranch %m
             %b = OpLabel; OpReturnValue %r; %m = OpLabel; OpReturnValue %n",
            Invalid,
            "does not dominate",
        ),
    ];
    for (declarations, body, kind, message) in cases {
        check(&framed(declarations, body), kind, message);
    }
}

/// A body of `depth` selections, one inside the other.
fn nested_selections(depth: usize) -> String {
    let open = (0..depth)
        .map(|it| format!("OpSelectionMerge %m{it} None; OpBranchConditional %c %a{it} %m{it}; %a{it} = OpLabel;"));
    let close = (0..depth).rev().map(|it| format!("OpBranch %m{it}; %m{it} = OpLabel;"));
    open.chain(close).collect::<String>() + "OpReturnValue %n"
}

#[test]
fn limits_are_stated_and_reached_on_a_small_stack() {
    let test = || {
        let arrays = |depth: usize| -> String {
            let nested = (0..depth).map(|it| format!("%t{} = OpTypeArray %t{it} %1;", it + 1));
            nested.fold("%t0 = OpTypeInt 16 0;".to_owned(), |text, line| text + &line)
        };
        read(&framed(&arrays(254), &nested_selections(1023))).unwrap();
        check(&framed(&arrays(255), "OpReturnValue %n"), Limit, "types nest more than 255");
        check(&framed("", &nested_selections(1024)), Limit, "more than 1023 deep");
        let group = "OpDecorate %group Restrict;".repeat(1100) + "OpGroupDecorate %group" + &" %n".repeat(1100);
        check(&framed(&group, "OpReturnValue %n"), Limit, "decoration groups");
        let plain = || framed("", "OpReturnValue %n");
        read(&with_word(plain(), 3, shirr_front::MAX_ID_BOUND)).unwrap();
        check(&with_word(plain(), 3, u32::MAX), Limit, "word 3: the id bound");
        check(&with_word(plain(), 1, 0x10700), UnknownGrammar, "SPIR-V 1.7");
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn every_truncation_is_refused() {
    let bytes = framed("", &nested_selections(2));
    for length in 4..bytes.len() {
        let error = read(&bytes[..length]).unwrap_err();
        assert!(error.kind() == Invalid && error.place().is_some(), "{length}: {error}");
    }
}

#[test]
fn no_changed_word_makes_the_reader_panic() {
    for bytes in forms::modules() {
        for (index, &word) in bytes.as_chunks().0.iter().enumerate().skip(1) {
            let word = u32::from_le_bytes(word);
            for changed in [0, u32::MAX, word ^ 1, word.wrapping_sub(2), word.wrapping_sub(1 << 16)] {
                if let Err(error) = shirr_front::read_spirv(&with_word(bytes.clone(), index, changed)) {
                    assert!(error.kind() != Internal && error.place().is_some(), "word {index}: {error}");
                }
            }
        }
    }
}
