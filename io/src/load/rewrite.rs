//! Rewrites the expressions whose meaning in a loading job differs from that in a query.

use oncilla_gsql::BindResult;
use oncilla_storage::{ArithmeticOp, ensure_stack};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{BinaryOp, Call, Expr, ExprKind, Name};

/// The functions whose optional second parameter is the decimal separator.
const NUMBER_PARSERS: [&str; 4] = ["to_int", "gsql_to_int", "gsql_to_uint", "to_float"];

/// Rewrites `a ^ b` to `pow(a, b)`, and passes `decimal_separator` to the functions that parse numbers.
pub(crate) fn rewrite_expression(expr: &mut Expr, source: &str, decimal_separator: Option<char>) -> BindResult<()> {
    if let ExprKind::Binary(BinaryOp::Arithmetic(ArithmeticOp::BitXor), base, exponent) = &expr.kind {
        // The parser gave `^` the low precedence of XOR, so the tree of `a + b ^ 2` has the wrong shape for a power.
        let is_negated = matches!(base.kind, ExprKind::Unary(..)) && !source[base.span.to_range()].starts_with('(');
        if is_negated || is_unparenthesized_operation(base) || is_unparenthesized_operation(exponent) {
            let message = "^ is a power in a loading job. Use parentheses next to other operators, as in (a ^ 2) + b.";
            return Err(Diagnostic::new(expr.span, message));
        }
        let (name, arguments) = (Name { text: "pow".into(), span: expr.span }, vec![*base.clone(), *exponent.clone()]);
        expr.kind = ExprKind::Call(Call { name, arguments, is_distinct: false });
    }
    if let (ExprKind::Call(call), Some(separator)) = (&mut expr.kind, decimal_separator)
        && call.arguments.len() == 1
        && NUMBER_PARSERS.iter().any(|name| call.name.eq_ignore_case(name))
    {
        let mut argument = call.arguments[0].clone();
        argument.kind = ExprKind::Str(separator.into());
        call.arguments.push(argument);
    }
    let operands: Vec<&mut Expr> = match &mut expr.kind {
        ExprKind::Unary(_, operand) | ExprKind::Interval(operand, _) => vec![operand],
        ExprKind::Binary(_, left, right) => vec![left, right],
        ExprKind::Between(operands) => operands.iter_mut().collect(),
        ExprKind::Call(Call { arguments: operands, .. })
        | ExprKind::Like(operands)
        | ExprKind::Bag(operands)
        | ExprKind::List(operands) => operands.iter_mut().collect(),
        ExprKind::Method(receiver, call) => call.arguments.iter_mut().chain([&mut **receiver]).collect(),
        _ => Vec::new(),
    };
    operands.into_iter().try_for_each(|operand| ensure_stack(|| rewrite_expression(operand, source, decimal_separator)))
}

/// The span of a parenthesized expression includes its parentheses.
fn is_unparenthesized_operation(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Binary(_, left, _) if left.span.to_range().start == expr.span.to_range().start)
}
