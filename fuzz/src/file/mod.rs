//! Test files: a shader in text IR or WGSL, with directives in its comments. `docs/testing.md` has the syntax.

mod check;
mod kernel;
mod runs;
mod sections;

use std::path::{Path, PathBuf};

use shirr::Module;

use crate::Checked;

pub use kernel::Kernel;
pub use runs::{Run, Start};
pub use sections::Section;

/// A shader, and what is expected of it.
#[derive(Clone, Debug)]
pub struct TestFile {
    /// The whole text.
    pub source: String,
    /// Whether it is WGSL, and not text IR.
    pub is_wgsl: bool,
    /// Each set of options with what is expected under it. There is at least one.
    pub sections: Vec<Section>,
    /// The directives of each run.
    runs: Vec<Vec<(String, String)>>,
}

/// The files in and below a folder that have one of these extensions, sorted.
pub fn find(folder: &Path, extensions: &[&str]) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            paths.extend(find(&path, extensions)?);
        } else if extensions.iter().any(|extension| path.extension() == Some(extension.as_ref())) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// The name and path of every file under `tests/files`.
pub fn test_files() -> std::io::Result<Vec<(String, PathBuf)>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/files");
    let name = |path: &Path| path.strip_prefix(&folder).unwrap_or(path).display().to_string();
    Ok(find(&folder, &["ir", "wgsl"])?.into_iter().map(|path| (name(&path), path)).collect())
}

/// A comment line whose first word is in lower case and ends in a colon.
fn directive(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.trim().strip_prefix("//")?.trim().split_once(':')?;
    key.chars().all(|c| c.is_ascii_lowercase() || c == '-').then_some((key, value.trim()))
}

impl TestFile {
    /// Reads the file at `path`.
    pub fn open(path: &Path) -> Checked<Self> {
        let source = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
        Self::new(source, path.extension().is_some_and(|extension| extension == "wgsl"))
    }

    /// Reads the directives of a text.
    pub fn new(source: String, is_wgsl: bool) -> Checked<Self> {
        let (mut sections, mut runs) = (Vec::<Section>::new(), Vec::<Vec<(String, String)>>::new());
        for (key, value) in source.trim_start_matches('\u{feff}').lines().filter_map(directive) {
            let is_over =
                |run: &Vec<(String, String)>| run.last().is_some_and(|last| last.0 == "output" && key != "output");
            match key {
                "options" => sections.push(Section::new(value)?),
                "run" | "input" | "alias" | "output" => {
                    match runs.last_mut().filter(|run| key != "run" && !is_over(run)) {
                        Some(run) => run.push((key.into(), value.into())),
                        None => runs.push(vec![(key.into(), value.into())]),
                    }
                }
                _ => {
                    sections.extend(sections.is_empty().then(|| Section::new("")).transpose()?);
                    sections.last_mut().map_or(Ok(()), |section| section.add(key, value))?;
                }
            }
        }
        sections.extend(sections.is_empty().then(|| Section::new("")).transpose()?);
        Ok(Self { source, is_wgsl, sections, runs })
    }

    /// Reads the shader.
    pub fn module(&self) -> shirr::Result<Module> {
        if self.is_wgsl { Module::from_wgsl(&self.source) } else { Module::from_text(&self.source) }
    }

    /// The sections under which the shader is not to be refused.
    pub fn accepted_sections(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| section.error.is_none())
    }

    /// The runs that hold in a section, given the unoptimized IR that their names refer to.
    pub fn runs(&self, module: &shirr::ir::Module, section: &Section) -> Checked<Vec<Run>> {
        let mut runs: Vec<Run> =
            self.runs.iter().map(|directives| Run::new(module, directives)).collect::<Checked<_>>()?;
        // A file with runs that bind one buffer twice may also show what `--no-alias` allows.
        runs.retain(|run| run.inputs.aliases.is_empty() || !section.options.no_alias);
        Ok(runs)
    }
}
