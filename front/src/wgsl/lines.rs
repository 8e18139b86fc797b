//! Lines as WGSL counts them.

/// Whether a character ends a line. A carriage return and the line feed after it end just one.
pub fn is_break(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// The position of each break that starts a new line.
pub fn ends(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices(is_break).map(|(at, _)| at).filter(|&at| !text[at..].starts_with("\r\n"))
}
