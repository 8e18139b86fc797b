//! Which inputs go to which outputs. Whatever is wrong with that is found before any work.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use shirr::Options;
use walkdir::WalkDir;

use crate::arguments::{Arguments, Format, Language};
use crate::files::is_stream;

/// A run of the compiler.
pub struct Plan<'a> {
    pub arguments: &'a Arguments,
    pub inputs: Vec<Input>,
    pub targets: Vec<(Format, Options)>,
    /// The one output, where there is no `--out-dir`.
    pub output: Option<&'a Path>,
    /// Each output file, with the input that it is for.
    claims: BTreeMap<OsString, usize>,
}

pub struct Input {
    pub path: PathBuf,
    /// Its length in bytes, or 0 if that is not known.
    pub size: u64,
    /// Its place below `--out-dir`, before the extension is replaced.
    name: PathBuf,
}

impl<'a> Plan<'a> {
    /// `listed` are the arguments that came from an `@FILE`. An error is bad usage.
    pub fn new(arguments: &'a Arguments, listed: &BTreeSet<OsString>) -> Result<Self, String> {
        let mut formats = Vec::new();
        for &format in &arguments.common.target {
            formats.extend(Some(format).filter(|format| !formats.contains(format)));
        }
        if formats.is_empty() {
            formats.push(arguments.common.output.as_deref().and_then(Format::of).unwrap_or(Format::Spirv));
        }
        let targets = formats.iter().map(|&format| Ok((format, arguments.options(format)?)));
        let needs_output = arguments.out_dir.is_none() && !arguments.reports.any();
        let mut plan = Self {
            arguments,
            inputs: find_inputs(arguments, listed)?,
            targets: targets.collect::<Result<_, String>>()?,
            output: arguments.common.output.as_deref().or(needs_output.then_some(Path::new("-"))),
            claims: BTreeMap::new(),
        };
        plan.check_streams()?;
        plan.claim_outputs()?;
        Ok(plan)
    }

    /// Where an input's output goes, if anywhere.
    pub fn destination(&self, input: &Input, format: Format) -> Option<PathBuf> {
        match &self.arguments.out_dir {
            Some(folder) => Some(folder.join(&input.name).with_extension(format.extension())),
            None => self.output.map(Path::to_path_buf),
        }
    }

    /// The input whose output has this path.
    pub fn owner(&self, path: &Path) -> Option<&Input> {
        self.claims.get(&identity(path)).map(|&index| &self.inputs[index])
    }

    /// Whether standard output is taken, so that reports go to standard error.
    pub fn fills_stdout(&self) -> bool {
        self.output.into_iter().chain(self.arguments.reports.reflect.as_deref()).any(is_stream)
    }

    fn check_streams(&self) -> Result<(), String> {
        let streams = self.inputs.iter().filter(|input| is_stream(&input.path)).count();
        let outputs = self.inputs.len() * self.targets.len();
        if streams > 0 && (self.arguments.out_dir.is_some() || self.inputs.len() > 1) {
            Err("standard input has no name for --out-dir to use; compile it alone, with -o".into())
        } else if self.output.is_some() && outputs > 1 {
            Err(format!("there are {outputs} outputs to write; name a folder for them with --out-dir"))
        } else if self.output.is_some_and(is_stream) && self.targets[0].0.is_binary() && io::stdout().is_terminal() {
            Err("binary output would go to the terminal; name a file with -o, or ask for text with -t spvasm".into())
        } else {
            Ok(())
        }
    }

    /// Refuses outputs that share a name, or that would replace an input.
    fn claim_outputs(&mut self) -> Result<(), String> {
        let mut written = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            for &(format, _) in &self.targets {
                let Some(path) = self.destination(input, format) else { continue };
                if let Some(other) = self.claims.insert(identity(&path), index) {
                    let (first, second) = (self.inputs[other].path.display(), input.path.display());
                    return Err(format!("{first} and {second} would both be written to {}", path.display()));
                }
                // As with spirv-opt, `-o` may name the input, as long as that stays in its language.
                let stays = matches!(
                    (Language::of(&input.path), format),
                    (Some(Language::Spirv) | None, Format::Spirv) | (Some(Language::Ir), Format::Ir)
                );
                written.extend((self.output.is_none() || !stays).then_some(path));
            }
        }
        if let Some(path) = &self.arguments.reports.reflect {
            if self.owner(path).is_some() {
                return Err(format!("the output and the reflection would both be written to {}", path.display()));
            }
            written.push(path.clone());
        }
        match self.input_among(&written) {
            Some(input) => Err(format!("an output would replace the input {}", input.path.display())),
            None => Ok(()),
        }
    }

    /// An input that is one of these files. Resolving a path is slow, so only files of the same size are compared.
    fn input_among(&self, paths: &[PathBuf]) -> Option<&Input> {
        let mut by_size: BTreeMap<u64, Vec<&Path>> = BTreeMap::new();
        for path in paths.iter().filter(|path| !is_stream(path)) {
            if let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) {
                by_size.entry(metadata.len()).or_default().push(path);
            }
        }
        let suspects: Vec<_> = self.inputs.iter().filter(|input| by_size.contains_key(&input.size)).collect();
        let twins = suspects.iter().filter_map(|input| by_size.remove(&input.size)).flatten();
        let twins: BTreeSet<_> = twins.filter_map(|path| path.canonicalize().ok()).collect();
        suspects.into_iter().find(|input| input.path.canonicalize().is_ok_and(|path| twins.contains(&path)))
    }
}

/// A path as the usual file system of this platform tells it from others.
fn identity(path: &Path) -> OsString {
    if cfg!(any(windows, target_os = "macos")) { path.as_os_str().to_ascii_lowercase() } else { path.into() }
}

fn find_inputs(arguments: &Arguments, listed: &BTreeSet<OsString>) -> Result<Vec<Input>, String> {
    if arguments.common.inputs.is_empty() {
        // spirv-opt reads standard input when it is given only an output.
        return match arguments.common.output.is_some() && !io::stdin().is_terminal() {
            true => Ok(vec![Input { path: "-".into(), size: 0, name: PathBuf::new() }]),
            false => Err("no input; try `shirr --help`".into()),
        };
    }
    let (mut inputs, mut from_lists) = (Vec::new(), Vec::new());
    for path in &arguments.common.inputs {
        // An input that cannot be read is refused in its turn, and does not stop the others.
        let metadata = path.metadata().ok().filter(|_| !is_stream(path));
        if metadata.as_ref().is_some_and(|metadata| metadata.is_dir()) {
            inputs.extend(walk(path, arguments)?);
            continue;
        }
        if listed.contains(path.as_os_str()) {
            from_lists.push(inputs.len());
        }
        let name = path.file_name().unwrap_or_default().into();
        inputs.push(Input { path: path.clone(), size: metadata.map_or(0, |metadata| metadata.len()), name });
    }
    keep_structure(&mut inputs, &from_lists);
    Ok(inputs)
}

/// The shaders in and below a folder, apart from those in an `--out-dir` inside it.
fn walk(folder: &Path, arguments: &Arguments) -> Result<Vec<Input>, String> {
    let out_dir = arguments.out_dir.as_ref().and_then(|path| path.canonicalize().ok());
    let is_out_dir = |path: &Path| out_dir.is_some() && path.canonicalize().ok() == out_dir;
    let entries = WalkDir::new(folder).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
    let mut inputs = Vec::new();
    for entry in entries.filter_entry(|entry| !(entry.file_type().is_dir() && is_out_dir(entry.path()))) {
        let (path, size) = match entry {
            Ok(entry) if entry.file_type().is_dir() || Language::of(entry.path()).is_none() => continue,
            Ok(entry) => (entry.path().to_path_buf(), entry.metadata().map_or(0, |metadata| metadata.len())),
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => (error.path().unwrap_or(folder).to_path_buf(), 0),
        };
        // macOS leaves `._NAME` beside each file on shared drives.
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let language = Language::of(&path);
        if !is_hidden && (arguments.from.is_none() || language.is_none() || language == arguments.from) {
            inputs.push(Input { name: path.strip_prefix(folder).unwrap_or(&path).into(), path, size });
        }
    }
    if inputs.is_empty() { Err(format!("{} holds no .spv, .wgsl or .ir file", folder.display())) } else { Ok(inputs) }
}

/// Names the chosen inputs by their paths below the deepest folder that holds them all.
fn keep_structure(inputs: &mut [Input], chosen: &[usize]) {
    let resolve = |path: &Path| Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?));
    let resolved: Vec<_> = chosen.iter().filter_map(|&index| Some((index, resolve(&inputs[index].path)?))).collect();
    let holds_all = |folder: &&Path| resolved.iter().all(|(_, path)| path.starts_with(folder));
    let Some(root) = resolved.first().and_then(|(_, path)| path.ancestors().skip(1).find(holds_all)) else { return };
    for (index, path) in &resolved {
        inputs[*index].name = path.components().skip(root.components().count()).collect();
    }
}
