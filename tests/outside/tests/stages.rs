//! Every stage and extension passes through, while the code around it is optimized.
//!
//! Each file in `stages/` is GLSL or SPIR-V assembly. At every level its output must be valid and read back. Each has a
//! division by eight, and most have a call: optimization must remove these. Comments hold two directives:
//!
//! - `glslang: FLAGS` is one way to compile the file. The default is for Vulkan 1.3.
//! - `keeps: TEXT, 2 TEXT` lists what the disassembled output must hold. Counts are for optimized output.

use std::path::Path;

use libtest_mimic::{Arguments, Trial};
use shirr::{Level, Module, Options, Target};
use shirr_outside::{Checked, assemble, disassemble, glsl, validate};

/// Each level, and what its output is rid of. `-Os` may keep a function that is called twice.
const LEVELS: [(Level, &[&str]); 4] = [
    (Level::None, &[]),
    (Level::Speed, &["OpUDiv", "OpFunctionCall"]),
    (Level::Size, &["OpUDiv"]),
    (Level::Full, &["OpUDiv", "OpFunctionCall"]),
];

fn main() -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("stages");
    let mut trials = Vec::new();
    for entry in std::fs::read_dir(&folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name == "common.glsl" {
            continue;
        }
        let source = std::fs::read_to_string(folder.join(&name))?;
        let mut ways: Vec<String> = directives(&source, "glslang: ").map(String::from).collect();
        ways.extend(ways.is_empty().then(|| "--target-env vulkan1.3".into()));
        for way in ways {
            let (name, source, include) = (name.clone(), source.clone(), format!("-I{}", folder.display()));
            trials.push(Trial::test(format!("{name} {way}"), move || {
                let input = match name.rsplit('.').next().unwrap_or_default() {
                    "spvasm" => assemble(&source, "1.6")?,
                    stage => glsl(&source, stage, &way.split(' ').chain([&include[..]]).collect::<Vec<_>>())?,
                };
                Ok(check(&source, &input)?)
            }));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn directives<'a>(source: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    source.lines().filter_map(move |line| line.trim_start_matches(['/', ';', ' ']).strip_prefix(name))
}

fn compile(input: &[u8], level: Level) -> Checked<Vec<u8>> {
    let options = Options { level, ..Options::new(Target::Spirv(Default::default())) };
    let output = Module::from_spirv(input).and_then(|module| module.compile(&options));
    let bytes = output.map_err(|error| format!("{level:?}: {error}"))?.into_bytes();
    validate(&bytes).map(|()| bytes).map_err(|why| format!("{level:?}: {why}"))
}

/// The instructions of a module, without the source text that it may quote.
fn instructions(spirv: &[u8]) -> Checked<String> {
    Ok(disassemble(spirv)?.lines().filter(|line| !line.contains("keeps: ")).flat_map(|line| [line, "\n"]).collect())
}

fn check(source: &str, input: &[u8]) -> Checked {
    validate(input)?;
    if !instructions(input)?.contains("OpUDiv") {
        return Err("the input has nothing to optimize".into());
    }
    for (level, removed) in LEVELS {
        let output = compile(input, level)?;
        compile(&output, Level::Speed)?;
        let text = instructions(&output)?;
        let is_kept = |wanted: &&str| match wanted.split_once(' ').map(|(count, rest)| (count.parse::<usize>(), rest)) {
            Some((Ok(count), rest)) if level == Level::None => text.matches(rest).count() >= count,
            Some((Ok(count), rest)) => text.matches(rest).count() == count,
            _ => text.contains(wanted),
        };
        if let Some(lost) = directives(source, "keeps: ").flat_map(|list| list.split(", ")).find(|it| !is_kept(it)) {
            return Err(format!("{level:?}: no `{lost}` in\n{text}"));
        }
        if let Some(left) = removed.iter().find(|&it| text.contains(it)) {
            return Err(format!("{level:?}: `{left}` is still in\n{text}"));
        }
    }
    Ok(())
}
