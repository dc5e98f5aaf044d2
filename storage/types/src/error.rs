//! The error that every layer returns.

use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an error, by what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request is invalid.
    Invalid,
    /// No graph has that name.
    UnknownGraph,
    /// No installed query has that name.
    UnknownQuery,
    /// No vertex or edge type has that name.
    UnknownType,
    /// No vertex has that id.
    UnknownVertex,
    /// The request is not well-formed JSON.
    MalformedJson,
    /// An argument does not match the type of its parameter.
    InvalidArgument,
    /// A query raised the exception with this number.
    Raised(i64),
    /// The deadline passed.
    Timeout,
    /// The request was cancelled, or its client disconnected.
    Aborted,
    /// The request would exceed the memory limit.
    OutOfMemory,
    /// The response would exceed the memory limit or the response size limit.
    ResponseTooLarge,
    /// The credentials are missing or wrong.
    Unauthenticated,
    /// The principal lacks the permission.
    Forbidden,
    /// A file could not be read or written.
    Io,
}

/// An error: a kind, and a message for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// An [`ErrorKind::Invalid`] error.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// The same message with another kind.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.0 = kind;
        self
    }

    /// Prefixes the message with `location`.
    pub fn with_context(self, location: impl fmt::Display) -> Self {
        Self::new(self.kind(), format!("{location}: {}", self.message()))
    }

    /// Appends the name among `candidates` of which `input` is probably a misspelling, if there is one.
    pub fn with_suggestion<'a>(mut self, input: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        if let Some(name) = find_nearest_name(input, candidates) {
            self.0.1 += &format!(" Did you mean '{name}'?");
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Returns an [`ErrorKind::Invalid`] error with a formatted message.
#[macro_export]
macro_rules! bail_invalid {
    ($($message:tt)*) => { return Err($crate::Error::invalid(format!($($message)*)).into()) };
}

/// The candidate closest to `input`, if it is close enough to be a typo.
pub fn find_nearest_name<'a>(input: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The edit distance takes quadratic time.
    const MAX_LENGTH: usize = 128;
    if input.len() > MAX_LENGTH {
        return None;
    }
    let input = input.to_lowercase();
    let max_distance = input.trim_start_matches('@').len() / 3;
    candidates
        .into_iter()
        .filter(|name| name.len().abs_diff(input.len()) <= max_distance)
        .map(|name| (strsim::osa_distance(&input, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance <= max_distance)
        .min()
        .map(|(_, name)| name)
}
