//! The values of a destination. Each is built from tokens: fields of the line, or strings computed from them.

use std::borrow::Cow;

use oncilla_functions::{LocaleFormat, convert_value};
use oncilla_gsql::{BindContext, BindResult, Binder};
use oncilla_plan::{Expr, Op};
use oncilla_storage::{DATETIME_RANGE, Error, Result, Scope, Type, Value, bail_invalid, parse_int};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{self, ColumnRef, ExprKind};

use super::rewrite::rewrite_expression;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    Field(usize),
    Computed(usize),
}

/// A token of one line.
#[derive(Clone, Debug)]
pub(crate) enum Cell<'a> {
    Text(Cow<'a, str>),
    /// A number that an expression computed, to which the file's locale format does not apply.
    Number(String),
    /// A key that a JSON line lacks.
    Missing,
    Failed(Error),
}

/// The tokens of a batch of lines, by column.
#[derive(Default)]
pub(crate) struct TokenBatch<'a> {
    pub(super) line_numbers: Vec<u64>,
    pub(super) field_columns: Vec<Vec<Cell<'a>>>,
    pub(super) computed_columns: Vec<Vec<Cell<'a>>>,
    /// The name of each of `field_columns` in error messages.
    pub(super) field_names: &'a [String],
    pub(super) locale_format: LocaleFormat,
}

/// Describes how a value is built from tokens.
#[derive(Clone, Debug)]
pub(crate) enum ValueSource {
    /// `_`
    Skip,
    Token(Token),
    /// A token, its item separator, and its key-value separator. A map with only one separator has one entry.
    Split(Token, String, Option<String>),
    /// A token that holds a collection or a tuple as JSON.
    Json(Token),
    /// The fields of a tuple or of a composite key, the items of a collection, or a key and its value.
    Parts(Vec<ValueSource>),
}

/// Binds the expressions of one statement.
pub(crate) struct TokenBinder<'a> {
    pub(super) scope: Scope<'a>,
    binder: Binder<'a>,
    computed_exprs: Vec<Expr>,
    source: &'a str,
    locale_format: LocaleFormat,
}

impl Cell<'_> {
    pub(super) fn get_text(&self) -> Result<Option<&str>> {
        match self {
            Self::Text(text) => Ok(Some(text)),
            Self::Number(text) => Ok(Some(text)),
            Self::Missing => Ok(None),
            Self::Failed(error) => Err(error.clone()),
        }
    }

    /// None for a missing token, and for a blank one unless `ty` is STRING.
    fn parse_scalar(&self, ty: &Type, locale_format: LocaleFormat) -> Result<Option<Value>> {
        match self {
            Self::Number(text) => {
                match parse_int(text).filter(|seconds| *ty == Type::DateTime && DATETIME_RANGE.contains(seconds)) {
                    Some(epoch_seconds) => Ok(Some(epoch_seconds.into())),
                    None => ty.parse(text).map(Some),
                }
            }
            _ => {
                let text = self.get_text()?.filter(|text| *ty == Type::Str || !text.trim().is_empty());
                text.map(|text| locale_format.parse(text, ty)).transpose()
            }
        }
    }
}

impl<'a> TokenBatch<'a> {
    pub(super) fn get_column(&self, token: Token) -> &[Cell<'a>] {
        match token {
            Token::Field(slot) => &self.field_columns[slot],
            Token::Computed(slot) => &self.computed_columns[slot],
        }
    }

    pub(super) fn get_condition(&self, condition: Token, row: usize) -> Result<bool> {
        self.get_column(condition)[row].get_text().map(|text| text == Some("true"))
    }
}

/// Parses a function argument that must be a string literal with a separator.
pub(crate) fn parse_separator_literal(ast_expr: &ast::Expr) -> BindResult<String> {
    match &ast_expr.kind {
        ExprKind::Str(text) => {
            super::options::parse_delimiter(text).map_err(|error| Diagnostic::new(ast_expr.span, error))
        }
        _ => Err(Diagnostic::new(ast_expr.span, "Expected a separator in quotes.")),
    }
}

impl<'a> TokenBinder<'a> {
    pub(super) fn new(scope: Scope<'a>, source: &'a str, locale_format: LocaleFormat) -> Self {
        let binder = Binder::for_load_statement(BindContext::without_queries(source, scope));
        Self { scope, binder, computed_exprs: Vec::new(), source, locale_format }
    }

    fn rewrite_expression(&self, ast_expr: &ast::Expr) -> BindResult<ast::Expr> {
        let mut rewritten_expr = ast_expr.clone();
        rewrite_expression(&mut rewritten_expr, self.source, self.locale_format.decimal_mark).map(|()| rewritten_expr)
    }

    pub(super) fn finish(self) -> (Vec<ColumnRef>, Vec<Expr>) {
        (self.binder.into_column_refs(), self.computed_exprs)
    }

    fn register_token(&mut self, value: Expr, ast_expr: &ast::Expr) -> BindResult<Token> {
        if let Op::Variable(slot) = value.op {
            return Ok(Token::Field(slot));
        }
        if !value.ty.is_scalar() || !value.iter_descendants().all(Expr::is_read_only) {
            return Err(Diagnostic::new(ast_expr.span, "Expected a field, a constant or a function of them."));
        }
        self.computed_exprs.push(value);
        Ok(Token::Computed(self.computed_exprs.len() - 1))
    }

    pub(super) fn bind_token(&mut self, ast_expr: &ast::Expr) -> BindResult<Token> {
        let value = self.binder.bind_expr(&self.rewrite_expression(ast_expr)?)?;
        self.register_token(value, ast_expr)
    }

    pub(super) fn bind_condition(&mut self, ast_expr: &ast::Expr) -> BindResult<Token> {
        let condition = self.binder.bind_condition(&self.rewrite_expression(ast_expr)?)?;
        self.register_token(condition, ast_expr)
    }

    pub(super) fn bind_value_source(&mut self, ast_expr: &ast::Expr) -> BindResult<ValueSource> {
        let is_constructor = |call: &ast::Call| {
            ["list", "set", "map"].iter().any(|name| call.name.eq_ignore_case(name))
                || self.scope.schema.tuples().iter().any(|ty| ty.name == call.name.text)
        };
        let parts: Vec<&ast::Expr> = match &ast_expr.kind {
            ExprKind::Name(name) if name == "_" => return Ok(ValueSource::Skip),
            ExprKind::Call(call) if call.name.eq_ignore_case("split") => {
                return match &call.arguments[..] {
                    [token, item_separator] => {
                        Ok(ValueSource::Split(self.bind_token(token)?, parse_separator_literal(item_separator)?, None))
                    }
                    [token, key_separator, item_separator] => Ok(ValueSource::Split(
                        self.bind_token(token)?,
                        parse_separator_literal(item_separator)?,
                        Some(parse_separator_literal(key_separator)?),
                    )),
                    _ => Err(Diagnostic::new(
                        ast_expr.span,
                        "Write SPLIT(token, separator), or SPLIT(token, key separator, separator).",
                    )),
                };
            }
            ExprKind::Call(call) if call.name.eq_ignore_case("from_json") && call.arguments.len() == 1 => {
                return self.bind_token(&call.arguments[0]).map(ValueSource::Json);
            }
            ExprKind::Call(call) if is_constructor(call) => call.arguments.iter().collect(),
            ExprKind::Bag(parts) | ExprKind::List(parts) => parts.iter().collect(),
            ExprKind::Pair(keys, values) => keys.iter().chain(values).collect(),
            _ => return self.bind_token(ast_expr).map(ValueSource::Token),
        };
        parts.into_iter().map(|part| self.bind_value_source(part)).collect::<BindResult<_>>().map(ValueSource::Parts)
    }
}

fn build_collection(items: Vec<Value>, ty: &Type) -> Value {
    convert_value(Value::new_list(items), &oncilla_functions::get_item_type(ty).unwrap_or(Type::Void).into_list(), ty)
}

impl ValueSource {
    /// Evaluates the value for `row` as `ty`. Returns `None` if the line omits it.
    pub(super) fn evaluate(&self, ty: &Type, batch: &TokenBatch<'_>, row: usize) -> Result<Option<Value>> {
        let evaluate_or_default =
            |source: &Self, ty: &Type| Ok(source.evaluate(ty, batch, row)?.unwrap_or_else(|| ty.get_default_value()));
        let item_type = oncilla_functions::get_item_type(ty);
        Ok(match (self, &item_type) {
            (Self::Skip, _) => None,
            (Self::Json(token), _) => match batch.get_column(*token)[row]
                .get_text()?
                .filter(|text| !text.trim().is_empty())
            {
                Some(text) => Some(oncilla_functions::parse_json_attribute(text, ty)?).filter(|value| !value.is_null()),
                None => None,
            },
            (Self::Token(token), None) => batch.get_column(*token)[row].parse_scalar(ty, batch.locale_format)?,
            (Self::Token(_), Some(item_type)) => {
                self.evaluate(item_type, batch, row)?.map(|element| build_collection(vec![element], ty))
            }
            (Self::Split(token, separator, key_separator), Some(item_type)) => {
                let text = batch.get_column(*token)[row].get_text()?.unwrap_or_default();
                let parse_entry = |substring: &str, key_separator: &str| match (
                    item_type.fields(),
                    substring.split_once(key_separator),
                ) {
                    ([(_, key_type), (_, value_type)], Some((key, value))) => Ok(Value::new_tuple([
                        batch.locale_format.parse(key, key_type)?,
                        batch.locale_format.parse(value, value_type)?,
                    ])),
                    ([_, _], None) => {
                        bail_invalid!("\"{substring:.80}\" has no \"{key_separator}\" between a key and a value.")
                    }
                    _ => bail_invalid!("SPLIT with two separators cannot be converted to {ty}."),
                };
                let substrings = text.split(separator).filter(|substring| !substring.is_empty());
                let items: Result<_> = match (key_separator, ty) {
                    (Some(key_separator), _) => {
                        substrings.map(|substring| parse_entry(substring, key_separator)).collect()
                    }
                    (None, Type::Map(..)) if text.is_empty() => Ok(Vec::new()),
                    (None, Type::Map(..)) => parse_entry(text, separator).map(|entry| vec![entry]),
                    (None, _) => substrings.map(|substring| batch.locale_format.parse(substring, item_type)).collect(),
                };
                Some(build_collection(items?, ty))
            }
            // A single entry or tuple, rather than a list of them.
            (Self::Parts(parts), Some(item_type))
                if parts.len() == item_type.fields().len()
                    && !parts.iter().all(|part| matches!(part, Self::Parts(_))) =>
            {
                Some(build_collection(vec![evaluate_or_default(self, item_type)?], ty))
            }
            (Self::Parts(parts), Some(item_type)) => Some(build_collection(
                parts
                    .iter()
                    .filter_map(|part| part.evaluate(item_type, batch, row).transpose())
                    .collect::<Result<_>>()?,
                ty,
            )),
            (Self::Parts(parts), None) if parts.len() == ty.fields().len() => Some(Value::new_tuple(
                parts
                    .iter()
                    .zip(ty.fields())
                    .map(|(part, (_, ty))| evaluate_or_default(part, ty))
                    .collect::<Result<Vec<_>>>()?,
            )),
            _ => bail_invalid!("The value cannot be converted to {ty}."),
        })
    }

    /// Returns the index of the first field that is read directly, rather than through an expression.
    pub(super) fn find_field_index(&self) -> Option<usize> {
        match self {
            Self::Token(Token::Field(slot)) | Self::Split(Token::Field(slot), ..) | Self::Json(Token::Field(slot)) => {
                Some(*slot)
            }
            Self::Parts(parts) => parts.iter().find_map(Self::find_field_index),
            _ => None,
        }
    }

    /// Appends the string of an id, or those of the parts of a composite id, to `id_strings`.
    pub(super) fn collect_id_strings<'a>(
        &self,
        batch: &'a TokenBatch<'_>,
        row: usize,
        id_strings: &mut Vec<&'a str>,
    ) -> Result<()> {
        match self {
            Self::Token(token) => id_strings.push(batch.get_column(*token)[row].get_text()?.unwrap_or_default()),
            Self::Parts(parts) => parts.iter().try_for_each(|part| part.collect_id_strings(batch, row, id_strings))?,
            Self::Skip | Self::Split(..) | Self::Json(_) => id_strings.push(""),
        }
        Ok(())
    }
}
