//! Expressions whose text is known only at run time, as in `evaluate("...")`.

use std::fmt;

use oncilla_storage::{Error, Result, Scope, Type};

use crate::Expr;

/// Binds expressions in the lexical scope of one call of `evaluate`. A front end implements it.
pub trait DynamicBinder: fmt::Debug + Send + Sync {
    /// Binds `text` as an expression of type `ty`. Unless `is_guarded`, a missing attribute is an error.
    fn bind_expression(&self, text: &str, ty: &Type, scope: Scope<'_>, is_guarded: bool) -> Result<DynamicExpr>;
}

/// An expression that was bound at run time.
pub enum DynamicExpr {
    /// A guard that tests whether its attributes exist, and the expression itself.
    Bound(Option<Expr>, Expr),
    /// The expression reads an attribute that no type has.
    UnknownAttribute(Error),
}

/// What [`Op::Evaluate`](crate::Op::Evaluate) computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EvaluateMode {
    /// Whether the attributes that the text reads exist.
    Guard,
    /// The value, in rows where the guard is true.
    Guarded,
    /// The value, or an error if an attribute is missing.
    Unguarded,
}
