//! The directives about compiling: options, and what the output or the error says.

use shirr::{ConstantKey, ConstantValue, FloatMode, Level, Options, Target};

use crate::Checked;

/// One way to compile a test file, and what is expected of it.
#[derive(Clone, Debug)]
pub struct Section {
    /// The `options:` line as written.
    pub title: String,
    /// The options. The target is [`Target::Ir`] unless another is named.
    pub options: Options,
    /// The passes and rules to leave out.
    pub skipped: Vec<String>,
    /// The pass after which the IR is checked, instead of the output.
    pub after: Option<String>,
    /// What the error must say, if the file is to be refused.
    pub error: Option<String>,
    checks: Vec<Check>,
}

#[derive(Clone, Debug)]
enum Check {
    /// A line matches, after the one that the previous such check matched.
    Next(String),
    /// Exactly so many lines match.
    Count(usize, String),
}

/// Whether `line` holds the pattern, in which `...` stands for any text.
fn matches(pattern: &str, line: &str) -> bool {
    pattern.split("...").try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

fn constant(text: &str) -> Option<(ConstantKey, ConstantValue)> {
    let (key, value) = text.split_once('=')?;
    Some((key.parse().map_or(key.into(), ConstantKey::Id), value.parse().ok()?))
}

impl Section {
    /// A section with these options, and no expectations yet.
    pub fn new(title: &str) -> Checked<Self> {
        let options = Options::new(Target::Ir);
        let mut section =
            Self { title: title.into(), options, skipped: Vec::new(), after: None, error: None, checks: Vec::new() };
        let mut words = title.split_whitespace();
        while let Some(word) = words.next() {
            section.set(word, &mut words).ok_or_else(|| format!("cannot read the option `{word}` in `{title}`"))?;
        }
        Ok(section)
    }

    fn set<'a>(&mut self, option: &str, rest: &mut impl Iterator<Item = &'a str>) -> Option<()> {
        let options = &mut self.options;
        match option {
            "-O0" => options.level = Level::None,
            "-O" => options.level = Level::Speed,
            "-Os" => options.level = Level::Size,
            "-O3" => options.level = Level::Full,
            "--no-alias" => options.no_alias = true,
            "--preserve-bindings" => options.preserve_bindings = true,
            "--strip-debug" => options.strip_debug = true,
            _ => match (option, rest.next()?) {
                ("--float", "strict") => options.float = FloatMode::Strict,
                ("--float", "relaxed") => options.float = FloatMode::Relaxed,
                ("--float", "fast") => options.float = FloatMode::Fast,
                ("-t", "spirv") => options.target = Target::Spirv(Default::default()),
                ("-t", "dxil") => options.target = Target::Dxil(Default::default()),
                ("-t", "ptx") => options.target = Target::Ptx(Default::default()),
                ("--arch" | "--surface-edge", value) => {
                    let Target::Ptx(ptx) = &mut options.target else { return None };
                    match value {
                        "clamp" => ptx.surface_edge = shirr::ptx::Edge::Clamp,
                        "trap" => ptx.surface_edge = shirr::ptx::Edge::Trap,
                        _ => ptx.arch = value.parse().ok()?,
                    }
                }
                ("--entry", name) => options.entry = Some(name.into()),
                ("--spec", text) => options.constants.push(constant(text)?),
                ("--skip", names) => self.skipped.extend(names.split(',').map(Into::into)),
                ("--after", pass) => self.after = Some(pass.into()),
                _ => return None,
            },
        }
        Some(())
    }

    pub(super) fn add(&mut self, key: &str, value: &str) -> Checked {
        let counted = value.split_once(' ').and_then(|(count, pattern)| Some((count.parse().ok()?, pattern.trim())));
        match (key, counted) {
            ("check", _) => self.checks.push(Check::Next(value.into())),
            ("check-not", _) => self.checks.push(Check::Count(0, value.into())),
            ("check-count", Some((count, pattern))) => self.checks.push(Check::Count(count, pattern.into())),
            ("error", _) => self.error = Some(value.into()),
            _ => return Err(format!("cannot read the directive `{key}: {value}`")),
        }
        Ok(())
    }

    /// Whether anything is expected of the text of the output.
    pub(super) fn has_checks(&self) -> bool {
        !self.checks.is_empty()
    }

    pub(super) fn check_text(&self, text: &str) -> Checked {
        let mut rest = text.lines();
        self.checks.iter().try_for_each(|check| match check {
            Check::Next(pattern) if rest.any(|line| matches(pattern, line)) => Ok(()),
            Check::Next(pattern) => Err(format!("no further line has `{pattern}` in:\n{text}")),
            Check::Count(expected, pattern) => match text.lines().filter(|line| matches(pattern, line)).count() {
                count if count == *expected => Ok(()),
                count => Err(format!("{count} lines have `{pattern}`, not {expected}, in:\n{text}")),
            },
        })
    }

    /// Holds an error against the one that is expected, if any is.
    pub(super) fn check_error(&self, error: &shirr::Error) -> Checked {
        match &self.error {
            Some(pattern) if matches(pattern, &error.to_string()) => Ok(()),
            Some(pattern) => Err(format!("the error does not say `{pattern}`: {error}")),
            None => Err(error.to_string()),
        }
    }
}
