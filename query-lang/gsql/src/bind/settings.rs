//! The `KEY="value"` options of WITH and USING clauses.

use oncilla_storage::{Error, parse_bool};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{Name, Setting};

use super::{BindResult, WithSpan};

/// The value of the last of `settings` whose key is `key`, ignoring case.
pub fn find_setting<'a>(settings: &'a [Setting], key: &str) -> Option<&'a Name> {
    settings.iter().rfind(|setting| setting.key.eq_ignore_case(key)).map(|setting| &setting.value)
}

/// The value of the boolean setting `key`; false if it is absent. Fails if it is not a boolean.
pub fn get_bool_setting(settings: &[Setting], key: &str) -> BindResult<bool> {
    let parse_value = |value: &Name| {
        parse_bool(&value.text)
            .ok_or_else(|| Diagnostic::new(value.span, format!("{key} must be \"true\" or \"false\".")))
    };
    find_setting(settings, key).map_or(Ok(false), parse_value)
}

/// Fails on the first setting whose key is not one of `accepted_keys`, ignoring case.
pub(crate) fn check_option_keys(settings: &[Setting], accepted_keys: &[&str]) -> BindResult<()> {
    let mut keys = settings.iter().map(|setting| &setting.key);
    keys.find(|key| !accepted_keys.iter().any(|accepted_key| key.eq_ignore_case(accepted_key))).map_or(Ok(()), |key| {
        let error = Error::invalid(format!("Unknown option '{}'. Expected {}.", key.text, accepted_keys.join(" or ")));
        Err(error.with_suggestion(&key.text, accepted_keys.iter().copied())).with_span(key.span)
    })
}
