//! Validation of the keys of `USING`, `OPTION` and the flags of a run.

use itertools::Itertools;
use oncilla_exec::UpsertPrecondition;
use oncilla_gsql::{BindResult, find_setting, get_bool_setting};
use oncilla_storage::{Error, Result};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::Setting;

/// The keys after `USING` in a LOAD or DELETE statement.
pub(crate) const STATEMENT_KEYS: &[&str] = &[
    "SEPARATOR",
    "EOL",
    "QUOTE",
    "HEADER",
    "USER_DEFINED_HEADER",
    "REJECT_LINE_RULE",
    "JSON_FILE",
    "NEW_VERTEX_ONLY",
    "VERTEX_MUST_EXIST",
    // The spelling in TigerGraph's own LDBC scripts.
    "VERTEXMUSTEXIST",
    "GRAPHML",
    "ENCODING",
    "SKIP_LINES",
    "SKIP_SPACES",
    "COMMENT",
    "COLUMNS",
    "FORMULA_GUARD",
    "MERGE_MIRRORS",
    "DECIMAL",
    "DATE_ORDER",
];

/// Rejects a key that is not in `valid_keys`, or that is repeated with another value. `kind` names a key in messages.
pub(crate) fn check_keys(settings: &[Setting], valid_keys: &[&str], kind: &str) -> BindResult<()> {
    let mut values = vec![None; valid_keys.len()];
    for Setting { key, value } in settings {
        let Some(index) = valid_keys.iter().position(|valid_key| key.eq_ignore_case(valid_key)) else {
            let expected = match valid_keys {
                [] => "none here".to_owned(),
                _ => valid_keys.iter().join(", "),
            };
            let error = Error::invalid(format!("Unknown {kind} '{}'.", key.text));
            let error_with_suggestion = error.clone().with_suggestion(&key.text, valid_keys.iter().copied());
            let message = if error_with_suggestion == error {
                format!("{error} Expected: {expected}.")
            } else {
                error_with_suggestion.to_string()
            };
            return Err(Diagnostic::new(key.span, message));
        };
        if values[index].replace(&value.text).is_some_and(|previous_value| *previous_value != value.text) {
            return Err(Diagnostic::new(key.span, format!("The {kind} '{}' has two different values.", key.text)));
        }
    }
    Ok(())
}

/// Parses a separator or a line end, decoding escapes such as `\t` and `\` followed by a decimal character code.
pub(crate) fn parse_delimiter(text: &str) -> Result<String> {
    let code = text.strip_prefix('\\').and_then(|digits| digits.parse::<u8>().ok());
    match code.map_or_else(
        || text.replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r"),
        |code| char::from(code).into(),
    ) {
        empty_delimiter if empty_delimiter.is_empty() => {
            Err(Error::invalid("A separator or a line end cannot be empty."))
        }
        crlf if crlf == "\r\n" => Ok("\n".into()),
        delimiter => Ok(delimiter),
    }
}

/// Returns `inherited`, overridden by the values in `options`.
pub(crate) fn parse_precondition(options: &[Setting], inherited: UpsertPrecondition) -> BindResult<UpsertPrecondition> {
    let parse_flag = |key| find_setting(options, key).map(|_| get_bool_setting(options, key)).transpose();
    let must_exist = parse_flag("vertex_must_exist")?.or(parse_flag("vertexmustexist")?);
    Ok(UpsertPrecondition {
        vertex_must_exist: parse_flag("new_vertex_only")?
            .map_or(inherited.vertex_must_exist, |must_be_new| must_be_new.then_some(false)),
        endpoints_must_exist: must_exist.map_or(inherited.endpoints_must_exist, |must_exist| [must_exist; 2]),
    })
}
