//! Recognizes key columns by name, and derives type and attribute names from file and column names.

use itertools::Itertools;

const ID_NAMES: &[&str] = &["", "primary", "key", "vertex"];
const SOURCE_NAMES: &[&str] = &["source", "src", "from", "sender", "caller", "follower", "origin", "start", "node1"];
const TARGET_NAMES: &[&str] = &[
    "target",
    "dst",
    "tgt",
    "dest",
    "destination",
    "to",
    "receiver",
    "recipient",
    "callee",
    "followee",
    "end",
    "node2",
];

/// Keywords that cannot be used as the name of a type or an attribute.
const RESERVED_WORDS: &[&str] = &[
    "accum",
    "and",
    "any",
    "edge",
    "else",
    "end",
    "from",
    "if",
    "not",
    "or",
    "primary_id",
    "select",
    "then",
    "to",
    "type",
    "vertex",
    "when",
    "where",
];

#[derive(Clone, Copy)]
pub(crate) enum KeyRole {
    Id,
    Source,
    Target,
}

impl KeyRole {
    /// Ranks how well the name `column` matches the role, where 0 is best. Returns `None` if it does not match.
    pub(super) fn rank_column_name(self, column: &str) -> Option<usize> {
        let normalized_name = column.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
        let stem = ["nodeid", "node", "id"]
            .iter()
            .find_map(|suffix| normalized_name.strip_suffix(suffix))
            .unwrap_or(&normalized_name);
        let candidates = [ID_NAMES, SOURCE_NAMES, TARGET_NAMES][self as usize];
        candidates.iter().position(|&name| name == stem).filter(|_| !normalized_name.is_empty())
    }

    pub(super) fn is_key_column_name(column: &str) -> bool {
        [Self::Id, Self::Source, Self::Target].iter().any(|role| role.rank_column_name(column).is_some())
    }
}

/// Converts `text` to a valid GSQL identifier. Returns `None` if it contains no ASCII letter or digit.
pub(crate) fn sanitize_identifier(text: &str) -> Option<String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    match words.filter(|word| !word.is_empty()).join("_") {
        name if name.trim_matches('_').is_empty() => None,
        name if !oncilla_storage::is_identifier(&name) => Some(format!("_{name}")),
        name if RESERVED_WORDS.contains(&&*name.to_lowercase()) => Some(name + "_"),
        name => Some(name),
    }
}

/// Derives a type name from the name of a file, a directory or a glob pattern.
pub(crate) fn derive_type_name(file: &str) -> Option<String> {
    sanitize_identifier(file.split(['.', '*', '?', '[']).next()?.trim_end_matches('_'))
}
