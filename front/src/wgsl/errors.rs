//! naga's errors as ours, with the source line and a mark under what is wrong.

use naga::back::pipeline_constants::PipelineConstantError;
use naga::front::wgsl::ParseError;
use naga::valid::ValidationError;
use naga::{Span, WithSpan};
use shirr_ir::{Error, ErrorKind, Place, error};

use super::lines;
use crate::languages;

/// The most characters of a line that are shown on either side of a mark's start.
const CONTEXT: usize = 80;

pub fn from_parser(text: &str, error: &ParseError) -> Error {
    if let Some(language) = languages::identify(text).filter(|&it| !std::ptr::eq(it, &languages::WGSL)) {
        return error!(Invalid, "{}", language.advice);
    }
    let error_with_lines = annotated(ErrorKind::Invalid, error.message().into(), text, error.labels());
    let notes =
        error.notes().fold(error_with_lines.message().to_owned(), |message, note| message + "\n  note: " + note);
    Error::new(ErrorKind::Invalid, notes).at(error_with_lines.place().cloned())
}

pub fn from_validator(text: &str, error: &WithSpan<ValidationError>) -> Error {
    // Spans go from the function inwards, and the last is the most telling.
    let label = error.spans().last().map(|(span, _)| (*span, ""));
    annotated(ErrorKind::Invalid, with_causes(error.as_inner()), text, label.into_iter())
}

pub fn from_overrides(text: &str, error: &PipelineConstantError) -> Error {
    match error {
        PipelineConstantError::MissingValue(key) => {
            error!(Options, "the override `{key}` has no default, and needs a value")
        }
        PipelineConstantError::ValidationError(error) => from_validator(text, error),
        _ => error!(Options, "the values of the overrides do not work: {}", with_causes(error)),
    }
}

fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// An error at the first label, followed by the line of each.
pub fn annotated<'a>(
    kind: ErrorKind,
    mut message: String,
    text: &str,
    labels: impl Iterator<Item = (Span, &'a str)>,
) -> Error {
    let mut place = None;
    for (range, label) in labels.filter_map(|(span, label)| Some((span.to_range()?, label))) {
        let Some((before, after)) = text.split_at_checked(range.start) else { continue };
        let line = lines::ends(before).count() as u32 + 1;
        let (before, after) =
            (before.rsplit(lines::is_break).next().unwrap_or(""), after.split(lines::is_break).next().unwrap_or(""));
        let column = before.chars().count();
        place.get_or_insert(Place::Source { file: String::new(), line, column: column as u32 + 1 });
        let shown = before.chars().skip(column.saturating_sub(CONTEXT)).chain(after.chars().take(CONTEXT));
        let shown: String = shown.map(|it| if it.is_control() { ' ' } else { it }).collect();
        let marked = after.char_indices().take_while(|&(at, _)| at < range.len()).count().clamp(1, CONTEXT);
        let mark = format!("{}{} {label}", " ".repeat(column.min(CONTEXT)), "^".repeat(marked));
        message += &format!("\n{line:>5} | {shown}\n      | {}", mark.trim_end());
    }
    Error::new(kind, message).at(place)
}
