//! Keeps naga within its stack and its time.
//!
//! naga recurses once for each operator of a long sum, each `else if` of a chain, and each declaration that depends on
//! another, and limits none of these. So the text is measured first, and deep text gets a stack to match.
//! naga's time grows with the square of a function's length, so that has a limit too.

use naga::Span;
use shirr_ir::{ErrorKind, Result, error};

/// The most levels that a statement may lie under: its operators, and the braces and `else` branches around it.
pub const MAX_NESTING: usize = 8192;
/// The most punctuation marks in one function: its operators, brackets and separators.
pub const MAX_FUNCTION_LENGTH: usize = 1 << 18;
/// How much of the caller's own stack the levels may take.
const CALLERS_BYTES: usize = 640 << 10;
/// More than naga's frames take for one level.
const BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 64 << 10 } else { 12 << 10 };
/// How many module-level declarations count as one level. The frames that order them are small.
const DECLARATIONS_PER_LEVEL: usize = 16;

/// An upper bound on how deeply naga recurses on `text`.
pub fn measure(text: &str) -> Result<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    // For each open bracket, the depth just inside it and that of its deepest item so far; for each brace, its own.
    let (mut brackets, mut braces) = (Vec::<(usize, usize)>::new(), Vec::<usize>::new());
    let (mut depth, mut deepest, mut declarations, mut length) = (0, 0, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        let statement_depth = || braces.last().map_or(0, |outer| outer + 1);
        match byte {
            b'/' if matches!(bytes.get(at + 1), Some(b'/' | b'*')) => at += comment_length(&text[at..]) - 1,
            b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'<' | b'>' | b'!' | b'~' | b'.' => depth += 1,
            b'(' | b'[' => {
                depth += 1;
                brackets.push((depth, depth));
            }
            b')' | b']' => depth = brackets.pop().map_or(depth, |(_, items)| depth.max(items)),
            b',' => match brackets.last_mut() {
                Some((inside, items)) => (depth, *items) = (*inside, depth.max(*items)),
                None => depth = statement_depth(),
            },
            b';' => (depth, declarations) = (statement_depth(), declarations + usize::from(braces.is_empty())),
            b'{' => {
                braces.push(depth);
                depth += 1;
            }
            b'}' => {
                // What follows may be an `else`, which lies one level under the `if`.
                let outer = braces.pop().unwrap_or(0);
                let continues = next_token(&text[at + 1..]).starts_with("else");
                depth = if continues { outer + 1 } else { braces.last().map_or(0, |outer| outer + 1) };
                declarations += usize::from(braces.is_empty());
            }
            _ => {}
        }
        deepest = deepest.max(depth + declarations / DECLARATIONS_PER_LEVEL);
        length = if braces.is_empty() { 0 } else { length + usize::from(byte.is_ascii_punctuation() && byte != b'_') };
        if deepest > MAX_NESTING || length > MAX_FUNCTION_LENGTH {
            let message = match deepest > MAX_NESTING {
                true => format!("operators, blocks and `else` branches nest more than {MAX_NESTING} deep"),
                false => format!("this function has more than {MAX_FUNCTION_LENGTH} punctuation marks; split it"),
            };
            let label = (Span::new(at as u32, at as u32 + 1), "");
            return Err(super::errors::annotated(ErrorKind::Limit, message, text, [label].into_iter()));
        }
        at += 1;
    }
    Ok(deepest)
}

/// `text` from its first token on.
fn next_token(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|it: char| it.is_whitespace() || matches!(it, '\u{200e}' | '\u{200f}'));
        if !text.starts_with("//") && !text.starts_with("/*") {
            return text;
        }
        text = &text[comment_length(text)..];
    }
}

/// The length of the comment that `text` starts with. Block comments nest.
fn comment_length(text: &str) -> usize {
    if text.starts_with("//") {
        return text.find(super::lines::is_break).unwrap_or(text.len());
    }
    let (mut open, mut at) = (1, 2);
    while open > 0 && at < text.len() {
        (open, at) = match text.as_bytes()[at..] {
            [b'/', b'*', ..] => (open + 1, at + 2),
            [b'*', b'/', ..] => (open - 1, at + 2),
            _ => (open, at + 1),
        };
    }
    at
}

/// Runs `work` on a stack that is large enough for text of this nesting.
pub fn with_stack_for<T: Send>(nesting: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if nesting * BYTES_PER_LEVEL <= CALLERS_BYTES {
        return work();
    }
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size((1 << 20) + nesting * BYTES_PER_LEVEL);
        let thread = builder.spawn_scoped(scope, work).map_err(|why| error!(Limit, "no stack for naga: {why}"))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
