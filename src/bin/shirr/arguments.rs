//! The command line's options, and what they mean to the library.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, ValueEnum, ValueHint};
use shirr::{ConstantKey, ConstantValue, FloatMode, Level, Options, Stage, Target};

use crate::spirv_opt;

/// An optimizing compiler for GPU shaders and kernels: SPIR-V or WGSL in; SPIR-V, DXIL or PTX out.
#[derive(Parser, Default)]
#[command(name = "shirr", version, args_override_self = true, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    pub common: Common,
    /// The folder for the outputs, which are named after the inputs
    #[arg(long, value_name = "DIR", conflicts_with = "output", value_hint = ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,
    /// The inputs' language [default: what their names suggest]
    #[arg(long, value_name = "LANGUAGE")]
    pub from: Option<Language>,
    /// Print a completion script for this shell
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<clap_complete::Shell>,

    /// Which float rewrites are allowed [default: relaxed]
    #[arg(long, value_name = "MODE", value_parser = one_of(FLOAT_MODES), help_heading = "Optimization")]
    float: Option<FloatMode>,
    /// Promise that no two bindings overlap
    #[arg(long, help_heading = "Optimization")]
    no_alias: bool,
    /// Keep only the entry point of this name
    #[arg(long, value_name = "NAME", help_heading = "Optimization")]
    entry: Option<String>,
    /// Keep only the entry point of this stage
    #[arg(long, value_parser = one_of(STAGES), help_heading = "Optimization")]
    stage: Option<Stage>,
    /// Give a specialization constant or WGSL override its value, by id or name
    #[arg(long, value_name = "ID=VALUE", value_parser = constant, help_heading = "Optimization")]
    spec: Vec<(ConstantKey, ConstantValue)>,

    #[command(flatten)]
    targets: crate::targets::Arguments,
    #[command(flatten)]
    pub reports: Reports,
    #[command(flatten)]
    pub spirv_opt: spirv_opt::Arguments,
}

// The inputs, and the options that have a letter. A doc comment here would replace the program's description.
#[derive(Parser, Default)]
#[command(args_override_self = true)]
pub struct Common {
    /// A .spv, .wgsl or .ir file, a folder of them, an @FILE with one argument a line, or - for standard input
    #[arg(value_name = "INPUT", value_hint = ValueHint::AnyPath)]
    pub inputs: Vec<PathBuf>,
    /// What to write; several need --out-dir [default: what -o suggests, else spirv]
    #[arg(short, long, value_delimiter = ',', ignore_case = true)]
    pub target: Vec<Format>,
    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// Print no progress and no summary
    #[arg(short, long)]
    pub quiet: bool,
    /// The output file, or - for standard output
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,
    /// -O0 only translates, -O (the default) is for speed, -Os for size, and -O3 searches further
    #[arg(short = 'O', value_parser = one_of(LEVELS), hide_possible_values = true, help_heading = "Optimization")]
    level: Option<Level>,
}

const AFTER_HELP: &str = "\
Exit status: 0 if all was written, 1 if an input was refused, 2 for bad usage.

Examples:
  shirr blur.wgsl -o blur.dxil
  shirr shaders -t spirv,dxil --out-dir build
  shirr scan.spv --spec 0=256 -o scan.ptx --reflect scan.json";

/// The options that ask what the compiler did.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    /// Write bindings, layouts and stage interfaces as JSON, to a file or to -
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub reflect: Option<PathBuf>,
    /// Print size and cost before and after, and the time taken
    #[arg(long, value_name = "FORM", num_args = 0..=1, require_equals = true, default_missing_value = "table")]
    pub stats: Option<StatisticsForm>,
    /// List the rules behind what was chosen, by source line
    #[arg(long)]
    pub explain: bool,
    /// Print the e-graph of this source line for Graphviz, with the chosen nodes marked
    #[arg(long, value_name = "LINE")]
    pub draw: Option<u32>,
    /// Run the shader before and after optimization, and refuse it if the results differ
    #[arg(long)]
    pub verify: bool,
    /// Print the IR to standard error after these passes, or after `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    pub dump: Vec<String>,
    /// Leave out these passes or rules
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub skip: Vec<String>,
}

impl Reports {
    /// Whether a run is of use without an output.
    pub fn any(&self) -> bool {
        let listing = self.reflect.is_some() || self.stats.is_some() || self.draw.is_some();
        listing || self.explain || self.verify || !self.dump.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum StatisticsForm {
    Table,
    Json,
}

/// What an input is written in.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Spirv,
    Wgsl,
    Ir,
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn of(path: &Path) -> Option<Self> {
        by_extension(path, [(Self::Spirv, "spv"), (Self::Wgsl, "wgsl"), (Self::Ir, "ir")])
    }
}

/// What an output is written in.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Spirv,
    Dxil,
    Ptx,
    Ir,
    Spvasm,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Option<Self> {
        let usual = Self::value_variants().iter().map(|&format| (format, format.extension()));
        by_extension(path, usual.chain([(Self::Dxil, "cso")]))
    }

    pub fn name(self) -> &'static str {
        if self == Self::Spirv { "spirv" } else { self.extension() }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Spirv => "spv",
            Self::Dxil => "dxil",
            Self::Ptx => "ptx",
            Self::Ir => "ir",
            Self::Spvasm => "spvasm",
        }
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Spirv | Self::Dxil)
    }
}

fn by_extension<T>(path: &Path, table: impl IntoIterator<Item = (T, &'static str)>) -> Option<T> {
    let extension = path.extension()?;
    table.into_iter().find_map(|(value, known)| extension.eq_ignore_ascii_case(known).then_some(value))
}

impl Arguments {
    /// Parses a command line. Bad usage, `--help` and `--version` end the program here.
    pub fn from_words(words: Vec<OsString>) -> Self {
        // Telling clap about all the long options takes longer than compiling a small shader.
        let is_long = |word: &OsString| word.as_encoded_bytes().starts_with(b"--");
        match (!words.iter().any(is_long)).then(|| Common::try_parse_from(&words)) {
            Some(Ok(common)) => Self { common, ..Self::default() },
            _ => Self::parse_from(words),
        }
    }

    /// The library's options for one format.
    pub fn options(&self, format: Format) -> Result<Options, String> {
        let target = match format {
            Format::Spirv | Format::Spvasm => self.spirv_opt.target(),
            Format::Dxil => self.targets.dxil()?,
            Format::Ptx => self.targets.ptx()?,
            Format::Ir => Target::Ir,
        };
        Ok(Options {
            level: self.common.level.unwrap_or_default(),
            float: self.float.unwrap_or_default(),
            no_alias: self.no_alias,
            entry: self.entry.clone(),
            stage: self.stage,
            constants: self.spec.clone(),
            reflect: self.reports.reflect.is_some(),
            ..self.spirv_opt.options(target)
        })
    }
}

/// A bare `-O` is rewritten to `-O2` before it gets here, so that it never takes an input as its value.
pub const LEVELS: &[(&str, Level)] =
    &[("0", Level::None), ("1", Level::Speed), ("2", Level::Speed), ("s", Level::Size), ("3", Level::Full)];

const FLOAT_MODES: &[(&str, FloatMode)] =
    &[("strict", FloatMode::Strict), ("relaxed", FloatMode::Relaxed), ("fast", FloatMode::Fast)];

const STAGES: &[(&str, Stage)] = &[
    ("vertex", Stage::Vertex),
    ("tess-control", Stage::TessellationControl),
    ("tess-eval", Stage::TessellationEvaluation),
    ("geometry", Stage::Geometry),
    ("fragment", Stage::Fragment),
    ("compute", Stage::GLCompute),
    ("task", Stage::TaskEXT),
    ("mesh", Stage::MeshEXT),
    ("ray-gen", Stage::RayGenerationKHR),
    ("intersection", Stage::IntersectionKHR),
    ("any-hit", Stage::AnyHitKHR),
    ("closest-hit", Stage::ClosestHitKHR),
    ("miss", Stage::MissKHR),
    ("callable", Stage::CallableKHR),
];

/// A stage as `--stage` spells it.
pub fn stage_name(stage: Stage) -> String {
    STAGES.iter().find(|row| row.1 == stage).map_or_else(|| format!("{stage:?}"), |row| row.0.into())
}

/// Parses a name from a table, for types of the library, which knows nothing of the command line.
pub fn one_of<T: Copy + Send + Sync>(table: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(table.iter().map(|row| row.0))
        .try_map(|name| table.iter().find(|row| row.0 == name).map(|row| row.1).ok_or("unknown name"))
}

fn constant(text: &str) -> Result<(ConstantKey, ConstantValue), String> {
    let (key, value) = text.split_once('=').ok_or("expected ID=VALUE or NAME=VALUE")?;
    let key = key.trim().parse().map_or_else(|_| key.trim().into(), ConstantKey::Id);
    Ok((key, value.trim().parse().map_err(|error: shirr::Error| error.to_string())?))
}
