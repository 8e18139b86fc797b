//! Users' names as PTX identifiers.

use std::fmt::Write;

/// Words that the assembler does not take for identifiers.
const RESERVED: [&str; 5] = ["", "_", "WARP_SZ", "function_name", "inlined_at"];

/// `name`, with each character that PTX forbids spelled as its code point. It never holds a `$`.
pub(super) fn identifier(name: &str) -> String {
    let mut spelled = String::with_capacity(name.len());
    for (position, letter) in name.chars().enumerate() {
        if letter.is_ascii_alphabetic() || letter == '_' || (letter.is_ascii_digit() && position > 0) {
            spelled.push(letter);
        } else {
            _ = write!(spelled, "_{:x}_", u32::from(letter));
        }
    }
    if RESERVED.contains(&spelled.as_str()) {
        spelled.push_str("_0");
    }
    spelled
}

/// An identifier that no kernel and no other `number` has. It keeps the start of `name`, for whoever reads the text.
pub(super) fn internal(name: &str, number: usize) -> String {
    let stem = name.bytes().take(64).take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    let readable = name.starts_with(|letter: char| letter.is_ascii_alphabetic());
    format!("{}${number}", if readable { &name[..stem] } else { "v" })
}
