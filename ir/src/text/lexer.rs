//! Splits text into tokens, and walks over them.

use std::str::FromStr;

use crate::{Error, Place, Result, error};

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// The tokens of a text, and a position among them.
///
/// A token is a slice of the text whose first character tells its kind. The last one is empty.
pub(super) struct Tokens<'a> {
    source: &'a str,
    tokens: Vec<(usize, &'a str)>,
    pub position: usize,
}

fn word_length(text: &str) -> usize {
    let ends =
        |&(at, c): &(usize, char)| !(c.is_ascii_alphanumeric() || "_.+-".contains(c)) || text[at..].starts_with("->");
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

/// The length of the string that `text` starts with, quotes included.
fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (at, b'"') => return Some(at + 1),
            (_, b'\n' | b'\r') => return None,
            (_, b'\\') => _ = bytes.next(),
            _ => {}
        }
    }
}

fn token_length(text: &str, first: char) -> Option<usize> {
    Some(match first {
        '"' => string_length(text)?,
        '%' | '@' | '$' => {
            let start = if text[1..].starts_with('"') { 1 + string_length(&text[1..])? } else { 1 };
            start + word_length(&text[start..])
        }
        '-' if text.starts_with("->") => 2,
        _ => word_length(text).max(first.len_utf8()),
    })
}

/// The contents of the string that `token` starts with. The escapes are Rust's.
pub(super) fn unquote(token: &str) -> Option<String> {
    let (mut chars, mut text) = (token.strip_prefix('"')?.chars(), String::new());
    loop {
        text.push(match chars.next()? {
            '"' => return Some(text),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '0' => '\0',
                'u' => {
                    let digits: String = chars.by_ref().skip(1).take_while(|&c| c != '}').collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => other,
            },
            other => other,
        });
    }
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Result<Self> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        let mut this = Self { source, tokens: Vec::with_capacity(source.len() / 4), position: 0 };
        let (mut at, mut brackets) = (0, 0usize);
        while let Some(first) = source[at..].chars().next() {
            let rest = &source[at..];
            if rest.starts_with("//") {
                at += rest.find(LINE_ENDS).unwrap_or(rest.len());
            } else if first.is_whitespace() {
                this.tokens.extend((LINE_ENDS.contains(&first) && brackets == 0).then_some((at, "\n")));
                at += first.len_utf8();
            } else {
                let length = token_length(rest, first);
                let length = length.ok_or_else(|| error!(Invalid, "this string does not end").at(this.place(at)))?;
                match first {
                    '(' | '[' => brackets += 1,
                    ')' | ']' => brackets = brackets.saturating_sub(1),
                    _ => {}
                }
                this.tokens.push((at, &rest[..length]));
                at += length;
            }
        }
        this.tokens.push((at, ""));
        Ok(this)
    }

    /// The token `ahead` places on, or the empty one.
    pub fn look(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.position + ahead).map_or("", |token| token.1)
    }

    pub fn peek(&self) -> &'a str {
        self.look(0)
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.position += usize::from(!token.is_empty());
        token
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes the next token if `read` makes sense of it.
    pub fn read<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let value = read(self.peek()).ok_or_else(|| self.expected(what))?;
        self.take();
        Ok(value)
    }

    /// A number, or an enumerant by its SPIR-V name.
    pub fn word<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.read(what, |token| token.parse().ok())
    }

    pub fn string(&mut self) -> Result<String> {
        self.read("a string", unquote)
    }

    pub fn label(&mut self, sigil: char) -> Result<&'a str> {
        let label = |token: &'a str| (token.len() > 1 && token.starts_with(sigil)).then_some(token);
        self.read(&format!("a name that starts with `{sigil}`"), label)
    }

    pub fn at_end_of_statement(&self) -> bool {
        matches!(self.peek(), "\n" | ";" | "}" | "")
    }

    pub fn end_statement(&mut self) -> Result<()> {
        if !self.at_end_of_statement() {
            return Err(self.expected("the end of the line"));
        }
        self.skip_blank_lines();
        Ok(())
    }

    pub fn skip_blank_lines(&mut self) {
        while self.eat("\n") || self.eat(";") {}
    }

    /// Moves to the comma or the end of the statement that follows an operand.
    pub fn skip_operand(&mut self) {
        let mut depth = 0;
        while !self.peek().is_empty() && (depth > 0 || !(self.peek() == "," || self.at_end_of_statement())) {
            match self.take() {
                "(" | "[" | "<" => depth += 1,
                ")" | "]" | ">" => depth -= 1,
                _ => {}
            }
        }
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            "" => "the end of the text".into(),
            "\n" => "the end of the line".into(),
            token => format!("`{}`", token.chars().take(40).collect::<String>().escape_debug()),
        };
        self.locate(error!(Invalid, "expected {what}, found {found}"), self.position)
    }

    /// An error about the token just taken.
    pub fn invalid(&self, message: impl std::fmt::Display) -> Error {
        self.locate(error!(Invalid, "{message}"), self.position.saturating_sub(1))
    }

    pub fn locate(&self, error: Error, position: usize) -> Error {
        error.at(self.place(self.tokens.get(position).map_or(self.source.len(), |token| token.0)))
    }

    fn place(&self, offset: usize) -> Place {
        let before = &self.source[..offset];
        let column = before.chars().rev().take_while(|c| !LINE_ENDS.contains(c)).count() as u32 + 1;
        let line = (before.matches(LINE_ENDS).count() - before.matches("\r\n").count()) as u32 + 1;
        Place::Source { file: String::new(), line, column }
    }
}
