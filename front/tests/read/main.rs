//! Tests of the readers that need no outside tool.

mod assemble;
mod control_flow;
mod forms;
mod refusals;
#[cfg(feature = "wgsl")]
mod wgsl;

use shirr_ir::{Module, Result};

/// What most tests share. Their own declarations and the body of `%f` go where the marks are.
const FRAME: &str = r#"
    OpCapability Shader
    %glsl = OpExtInstImport "GLSL.std.450"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    %void = OpTypeVoid
    %bool = OpTypeBool
    %u32 = OpTypeInt 32 0
    %i32 = OpTypeInt 32 1
    %f32 = OpTypeFloat 32
    %f32x2 = OpTypeVector %f32 2
    %local = OpTypePointer Function %u32
    %0 = OpConstant %u32 0
    %1 = OpConstant %u32 1
    %2 = OpConstant %u32 2
    %3 = OpConstant %u32 3
    DECLARATIONS
    %start = OpTypeFunction %void
    %signature = OpTypeFunction %u32 %u32 %bool %f32 %f32x2
    %f = OpFunction %u32 None %signature
    %n = OpFunctionParameter %u32
    %c = OpFunctionParameter %bool
    %x = OpFunctionParameter %f32
    %v = OpFunctionParameter %f32x2
    %entry = OpLabel
    BODY
    OpFunctionEnd
    %main = OpFunction %void None %start
    %main_entry = OpLabel
    OpReturn
    OpFunctionEnd"#;

fn framed(declarations: &str, body: &str) -> Vec<u8> {
    assemble::assemble(&FRAME.replace("DECLARATIONS", declarations).replace("BODY", body))
}

fn read(bytes: &[u8]) -> Result<Module> {
    shirr_front::read_spirv(bytes).and_then(|module| shirr_ir::verify(&module).map(|()| module))
}
