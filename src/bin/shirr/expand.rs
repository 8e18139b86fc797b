//! Arguments that come from files: `@FILE`, and spirv-opt's `-Oconfig=FILE`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use crate::files;

/// The arguments of a run, with each file replaced by its contents.
#[derive(Default)]
pub struct Words {
    pub all: Vec<OsString>,
    /// Those that an `@FILE` listed.
    pub listed: BTreeSet<OsString>,
}

/// An `@FILE` has one argument a line, so that paths need no quoting. Neither kind of file may name another.
pub fn expand(arguments: impl Iterator<Item = OsString>) -> Result<Words, String> {
    let mut words = Words::default();
    for argument in arguments {
        let after = |prefix| argument.to_str()?.strip_prefix(prefix);
        if let Some(path) = after("@") {
            let lines = lines(path)?;
            words.listed.extend(lines.iter().map(OsString::from));
            words.all.extend(lines.into_iter().map(OsString::from));
        } else if let Some(path) = after("-Oconfig=") {
            words.all.extend(lines(path)?.iter().flat_map(|line| line.split_whitespace()).map(OsString::from));
        } else {
            words.all.push(argument);
        }
    }
    Ok(words)
}

/// The lines of a file that are neither blank nor comments.
fn lines(path: &str) -> Result<Vec<String>, String> {
    let text = files::read_text(Path::new(path))?;
    let lines = text.split(['\r', '\n']).map(str::trim);
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| unquoted(line).into()).collect())
}

fn unquoted(line: &str) -> &str {
    line.strip_prefix('"').and_then(|line| line.strip_suffix('"')).unwrap_or(line)
}
