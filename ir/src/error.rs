//! The one error type of every phase.

use std::fmt;

/// The result of a phase.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input breaks the rules of its language.
    Invalid,
    /// The input is valid, but shirr or the target cannot express it.
    Unsupported,
    /// The input holds an instruction or enumerant newer than shirr's copy of the SPIR-V grammar.
    UnknownGrammar,
    /// The input is past a stated limit.
    Limit,
    /// An option does not fit the module: an unknown entry point, for instance.
    Options,
    /// shirr broke an invariant of its own.
    Internal,
}

/// Where in the input something is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// An offset into a SPIR-V module, in words.
    Word(usize),
    /// A position in source text, counted from 1. The file may be empty and the column 0 if they are not known.
    #[allow(missing_docs)]
    Source { file: String, line: u32, column: u32 },
    /// Somewhere in the function of this name.
    Function(String),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(offset) => write!(f, "word {offset}"),
            Self::Function(name) => write!(f, "in function `{name}`"),
            Self::Source { file, line, column } => {
                if file.is_empty() { write!(f, "line {line}") } else { write!(f, "{file}:{line}") }?;
                if *column == 0 { Ok(()) } else { write!(f, ":{column}") }
            }
        }
    }
}

/// Why a module was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}{message}",
    if *.kind == ErrorKind::Internal { "internal error: " } else { "" },
    .place.as_ref().map_or(String::new(), |place| format!("{place}: ")))]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
}

impl Error {
    /// An error with no place yet. The [`error!`](crate::error) macro is shorter.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), place: None }))
    }

    /// Adds a place, unless the error has one already.
    #[must_use]
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.0.place = self.0.place.or(place.into());
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it is wrong, if that is known.
    pub fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }
}

/// An [`Error`] of the given kind, with a formatted message: `error!(Unsupported, "{stage} shaders")`.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($format:tt)*) => { $crate::Error::new($crate::ErrorKind::$kind, format!($($format)*)) };
}

/// Returns an [`error!`](crate::error) from the enclosing function.
#[macro_export]
macro_rules! bail {
    ($($error:tt)*) => { return Err($crate::error!($($error)*)) };
}
