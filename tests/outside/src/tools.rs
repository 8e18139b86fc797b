//! Running outside programs.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use crate::Checked;

/// The folder that `tools/install` filled, for tools that are libraries.
pub fn tools_folder() -> Checked<PathBuf> {
    std::env::var_os("SHIRR_TOOLS").map(PathBuf::from).ok_or("SHIRR_TOOLS is not set; use tests/outside/run".into())
}

/// Runs a command to its end. Gives its standard output, or all that it said if it failed.
pub fn run(command: &mut Command) -> Checked<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("`{program}` is not on PATH; tests/outside/run installs it"),
        _ => format!("cannot start `{program}`: {error}"),
    })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = [output.stdout, output.stderr].concat();
    Err(format!("`{program}` failed ({}): {}", output.status, String::from_utf8_lossy(&said)))
}

/// Runs `program` in a fresh folder in which the file `name` holds `input`. Gives the file `out` if the program wrote
/// one, and otherwise its standard output.
pub fn run_on(program: &str, args: &[impl AsRef<OsStr>], name: &str, input: &[u8]) -> Checked<Vec<u8>> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    std::fs::write(folder.path().join(name), input).map_err(|error| error.to_string())?;
    let said = run(Command::new(program).args(args).arg(name).current_dir(folder.path()))?;
    Ok(std::fs::read(folder.path().join("out")).unwrap_or(said))
}

/// Holds a module against `spirv-val` and the rules of Vulkan 1.3. A failure shows the module.
pub fn validate(spirv: &[u8]) -> Checked {
    validate_with(spirv, &[])
}

/// As [`validate`], with more flags for `spirv-val`.
pub fn validate_with(spirv: &[u8], flags: &[&str]) -> Checked {
    let outcome = run_on("spirv-val", &[&["--target-env", "vulkan1.3"], flags].concat(), "module.spv", spirv);
    outcome.map(drop).map_err(|why| format!("{why}\n{}", disassemble(spirv).unwrap_or_default()))
}

/// The text that `spirv-dis` makes of a module.
pub fn disassemble(spirv: &[u8]) -> Checked<String> {
    run_on("spirv-dis", &["--no-color"], "module.spv", spirv).map(|text| String::from_utf8_lossy(&text).into())
}

/// Assembles SPIR-V text for a version such as `1.5`.
pub fn assemble(text: &str, version: &str) -> Checked<Vec<u8>> {
    run_on("spirv-as", &["--target-env", &format!("spv{version}"), "-o", "out"], "module.spvasm", text.as_bytes())
}

/// Compiles GLSL with glslang. The stage is a file extension such as `frag`. Unless `flags` name another
/// `--target-env`, the target is Vulkan 1.2.
pub fn glsl(source: &str, stage: &str, flags: &[&str]) -> Checked<Vec<u8>> {
    let target: &[&str] = if flags.contains(&"--target-env") { &[] } else { &["--target-env", "vulkan1.2"] };
    run_on(
        "glslang",
        &[&["--quiet", "-V", "-o", "out"], target, flags].concat(),
        &format!("shader.{stage}"),
        source.as_bytes(),
    )
}
