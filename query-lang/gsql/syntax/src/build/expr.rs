//! Expressions and types.

use oncilla_types::{ArithmeticOp, CompareOp, SetOp, ensure_stack};

use super::{Node, Result};
use crate::ast::*;
use crate::grammar::Rule;
use crate::limits::MAX_OPERATORS;
use crate::{Diagnostic, Span};

/// The operators of `expr` and `sum`, lowest precedence first.
const PRECEDENCE_LEVELS: &[&[(&str, BinaryOp)]] = {
    use ArithmeticOp::*;
    use BinaryOp::{And, Arithmetic, Or, Set};
    &[
        &[("or", Or)],
        &[("and", And)],
        &[("union", Set(SetOp::Union)), ("minus", Set(SetOp::Minus))],
        &[("intersect", Set(SetOp::Intersect))],
        &[("|", Arithmetic(BitOr))],
        &[("^", Arithmetic(BitXor))],
        &[("&", Arithmetic(BitAnd))],
        &[("<<", Arithmetic(ShiftLeft)), (">>", Arithmetic(ShiftRight))],
        &[("+", Arithmetic(Add)), ("-", Arithmetic(Subtract))],
        &[("*", Arithmetic(Multiply)), ("/", Arithmetic(Divide)), ("%", Arithmetic(Remainder))],
    ]
};

fn check_height(expr: Expr) -> Result<Expr> {
    if expr.height > MAX_OPERATORS {
        return Err(Diagnostic::new(expr.span, format!("An expression may chain at most {MAX_OPERATORS} operators.")));
    }
    Ok(expr)
}

fn build_unary(op: UnaryOp, operand: Expr, span: Span) -> Result<Expr> {
    check_height(Expr::new(ExprKind::Unary(op, Box::new(operand)), span))
}

/// Builds an `expr` or a `sum`: operands with prefixes, joined by left-associative operators.
pub(crate) fn build_expr(node: Node<'_>) -> Result<Expr> {
    let mut operator_stack: Vec<(Expr, usize, BinaryOp)> = Vec::new();
    let mut prefixes = Vec::new();
    let mut children = node.iter_children();
    loop {
        let child = children.next().expect("an operator has an operand after it");
        let mut right = match child.rule() {
            Rule::predicate => ensure_stack(|| build_predicate(child))?,
            Rule::operand => ensure_stack(|| build_operand(child))?,
            _ => {
                prefixes.push(child);
                continue;
            }
        };
        for prefix in prefixes.drain(..).rev() {
            let span = prefix.span().extend_to(right.span);
            right = match prefix.text() {
                "+" => right,
                "-" => build_unary(UnaryOp::Negate, right, span)?,
                "~" => build_unary(UnaryOp::Complement, right, span)?,
                _ => build_unary(UnaryOp::Not, right, span)?,
            };
        }
        let next_operator = children.next().map(|operator| find_operator(operator.text()));
        while let Some((left, _, op)) =
            operator_stack.pop_if(|(_, level, _)| next_operator.is_none_or(|(next_level, _)| *level >= next_level))
        {
            right = check_height(Expr::binary(op, left, right))?;
        }
        match next_operator {
            Some((level, op)) => operator_stack.push((right, level, op)),
            None => return Ok(right),
        }
    }
}

fn find_operator(text: &str) -> (usize, BinaryOp) {
    let mut operators =
        PRECEDENCE_LEVELS.iter().enumerate().flat_map(|(level, ops)| ops.iter().map(move |op| (level, op)));
    let (level, &(_, op)) = operators
        .find(|(_, op)| op.0.eq_ignore_ascii_case(text.trim()))
        .expect("the grammar accepts only the operators of PRECEDENCE_LEVELS");
    (level, op)
}

fn build_predicate(node: Node<'_>) -> Result<Expr> {
    let mut left = build_expr(node.first_child())?;
    for tail in node.find_all(Rule::predicate_tail) {
        let (span, predicate) = (left.span.extend_to(tail.span()), tail.last_child());
        let mut operands = vec![left];
        operands.extend(predicate.build_all(Rule::sum, build_expr)?);
        left = check_height(match predicate.rule() {
            Rule::sum => Expr::binary(
                BinaryOp::Compare(parse_compare_op(tail.first_child().text())),
                operands.remove(0),
                build_expr(predicate.clone())?,
            ),
            Rule::in_test => Expr::binary(BinaryOp::In, operands.remove(0), operands.remove(0)),
            Rule::between_test => {
                Expr::new(ExprKind::Between(operands.try_into().expect("BETWEEN has three operands")), span)
            }
            Rule::like_test => Expr::new(ExprKind::Like(operands), span),
            _ if predicate.has_child(Rule::kw_null) => build_unary(UnaryOp::IsNull, operands.remove(0), span)?,
            _ if predicate.has_child(Rule::kw_numeric) => build_unary(UnaryOp::IsNumeric, operands.remove(0), span)?,
            _ => build_unary(UnaryOp::IsEmpty, operands.remove(0), span)?,
        })?;
        if tail.has_child(Rule::kw_not) || predicate.has_child(Rule::kw_not) {
            left = build_unary(UnaryOp::Not, left, span)?;
        }
    }
    Ok(left)
}

fn parse_compare_op(text: &str) -> CompareOp {
    match text {
        "<" => CompareOp::Less,
        "<=" => CompareOp::LessOrEqual,
        ">" => CompareOp::Greater,
        ">=" => CompareOp::GreaterOrEqual,
        "!=" | "<>" => CompareOp::NotEqual,
        _ => CompareOp::Equal,
    }
}

pub(crate) fn build_operand(node: Node<'_>) -> Result<Expr> {
    let mut base = build_primary(node.first_child())?;
    for postfix in node.find_all(Rule::postfix) {
        let (span, first_child, operand) = (base.span.extend_to(postfix.span()), postfix.first_child(), Box::new(base));
        let kind = match (first_child.rule(), postfix.find_child(Rule::arguments)) {
            (Rule::star, _) => ExprKind::AllVertices(operand),
            (Rule::prime, _) => ExprKind::Previous(operand),
            (Rule::subscript, _) => ExprKind::Subscript(operand, build_items(&first_child)?),
            (_, Some(arguments)) => ExprKind::Method(operand, build_call(first_child.to_name(), arguments)?),
            (_, None) => ExprKind::Member(operand, first_child.to_name()),
        };
        base = check_height(Expr::new(kind, span))?;
    }
    Ok(base)
}

pub(crate) fn build_primary(node: Node<'_>) -> Result<Expr> {
    let kind = match node.rule() {
        Rule::number if node.text().bytes().all(|byte| byte.is_ascii_digit()) => {
            ExprKind::Integer(node.parse_integer()?)
        }
        Rule::number => ExprKind::Float(node.text().parse().expect("the grammar accepts only valid Rust floats")),
        Rule::string => ExprKind::Str(node.to_name().text),
        Rule::word | Rule::accum_name => ExprKind::Name(node.text().to_owned()),
        Rule::column => ExprKind::Column(match node.first_child() {
            position if position.rule() == Rule::integer => ColumnRef::Position(position.parse_integer()? as usize),
            name if name.rule() == Rule::dotted_name => ColumnRef::System(name.text().to_owned()),
            _ => ColumnRef::Named(node.get_names(Rule::string).into_iter().map(|key| key.text).collect()),
        }),
        Rule::reducer => ExprKind::Call(build_call(node.get_name(Rule::word), node.last_child())?),
        Rule::trim => ExprKind::Call(build_trim_call(&node)?),
        Rule::list => ExprKind::List(build_exprs(&node)?),
        Rule::braces => build_braces(&node)?,
        Rule::group => {
            let mut expr_lists = node.build_all(Rule::exprs, |side| side.build_all(Rule::expr, build_expr))?;
            match (expr_lists.remove(0), expr_lists.pop()) {
                (keys, Some(values)) => ExprKind::Pair(keys, values),
                (mut items, None) if items.len() == 1 => return Ok(Expr { span: node.span(), ..items.remove(0) }),
                (elements, None) => ExprKind::Bag(elements),
            }
        }
        _ => match (node.get_name(Rule::name), node.find_child(Rule::arguments)) {
            (name, Some(arguments)) => ExprKind::Call(build_call(name, arguments)?),
            (name, None) if name.eq_ignore_case("true") || name.eq_ignore_case("false") => {
                ExprKind::Bool(name.eq_ignore_case("true"))
            }
            (name, None) => ExprKind::Name(name.text),
        },
    };
    check_height(Expr::new(kind, node.span()))
}

/// `trim(LEADING c FROM s)` is `ltrim(s, c)`.
fn build_trim_call(node: &Node<'_>) -> Result<Call> {
    let (mut name, mut arguments) = (node.get_name(Rule::trim_name), node.build_all(Rule::expr, build_expr)?);
    match node.find_child(Rule::trim_side).map(|side| side.to_name()) {
        Some(side) if side.eq_ignore_case("leading") => name.text = "ltrim".into(),
        Some(side) if side.eq_ignore_case("trailing") => name.text = "rtrim".into(),
        _ => {}
    }
    if node.has_child(Rule::kw_from) {
        arguments.reverse();
    }
    Ok(Call { name, arguments, is_distinct: false })
}

fn build_braces(node: &Node<'_>) -> Result<ExprKind> {
    let entries = node.build_all(Rule::entry, |entry| entry.build_all(Rule::expr, build_expr))?;
    if entries.iter().all(|entry| entry.len() == 1) {
        return Ok(ExprKind::Seeds(entries.into_iter().flatten().collect()));
    }
    let pairs = entries.into_iter().map(|entry| <[Expr; 2]>::try_from(entry).ok().map(Into::into));
    pairs
        .collect::<Option<_>>()
        .map(ExprKind::Object)
        .ok_or_else(|| node.create_diagnostic("Every entry needs a key and a value."))
}

fn build_call(name: Name, arguments: Node<'_>) -> Result<Call> {
    if arguments.has_child(Rule::star) && !(name.eq_ignore_case("count") || name.eq_ignore_case("approx_count")) {
        return Err(arguments.create_diagnostic("Only count accepts * as its argument."));
    }
    Ok(Call { name, is_distinct: arguments.has_child(Rule::kw_distinct), arguments: build_arguments(&arguments)? })
}

pub(crate) fn build_arguments(arguments: &Node<'_>) -> Result<Vec<Expr>> {
    arguments.build_all(Rule::argument, |argument| {
        let (mut value, has_keyword) =
            (build_expr(argument.get_child(Rule::expr))?, argument.has_child(Rule::interval_start));
        let unit = match argument.find_child(Rule::time_unit) {
            None if !has_keyword => return Ok(value),
            Some(unit) if has_keyword || replace_interval_keyword(&mut value) => unit.text().to_lowercase(),
            _ => {
                return Err(argument.create_diagnostic(
                    "Expected INTERVAL, an amount and a unit, as in INTERVAL 3 \
                DAY.",
                ));
            }
        };
        check_height(Expr::new(
            ExprKind::Interval(Box::new(value), unit.trim_end_matches('s').to_owned()),
            argument.span(),
        ))
    })
}

/// Turns `interval - x` into `0 - x`. Returns false if the leftmost operand of `amount` is not that keyword.
fn replace_interval_keyword(mut amount: &mut Expr) -> bool {
    while let ExprKind::Binary(BinaryOp::Arithmetic(op), left, _) = &mut amount.kind {
        if *op == ArithmeticOp::Subtract && left.as_name().is_some_and(|name| name.eq_ignore_ascii_case("interval")) {
            left.kind = ExprKind::Integer(0);
            return true;
        }
        amount = left;
    }
    false
}

/// The expressions in the child `exprs`.
pub(crate) fn build_exprs(parent: &Node<'_>) -> Result<Vec<Expr>> {
    parent.find_child(Rule::exprs).map_or(Ok(Vec::new()), |list| list.build_all(Rule::expr, build_expr))
}

/// The expression inside the child `clause`.
pub(crate) fn build_clause_expr(parent: &Node<'_>, clause: Rule) -> Result<Option<Expr>> {
    parent.build_optional(clause, |clause| build_expr(clause.get_child(Rule::expr)))
}

/// The items in the child `items`.
pub(crate) fn build_items(parent: &Node<'_>) -> Result<Vec<Item>> {
    let build_item = |item: Node<'_>| {
        Ok(Item {
            expr: build_expr(item.first_child())?,
            alias: item.has_child(Rule::kw_as).then(|| item.last_child().to_name()),
        })
    };
    parent.find_child(Rule::items).map_or(Ok(Vec::new()), |list| list.build_all(Rule::item, build_item))
}

/// The keys inside the child `clause`.
pub(crate) fn build_sort_keys(parent: &Node<'_>, clause: Rule) -> Result<Vec<SortKey>> {
    let build_key = |key: Node<'_>| {
        Ok(SortKey { expr: build_expr(key.first_child())?, is_descending: key.has_child(Rule::kw_desc) })
    };
    parent
        .find_child(clause)
        .map_or(Ok(Vec::new()), |clause| clause.get_child(Rule::sort_keys).build_all(Rule::sort_key, build_key))
}

pub(crate) fn build_type(node: Node<'_>) -> Result<TypeExpr> {
    let build_type_argument =
        |argument: Node<'_>| Ok((build_type(argument.first_child())?, argument.get_names(Rule::word).pop()));
    let arguments = ensure_stack(|| node.build_all(Rule::type_argument, build_type_argument))?;
    let (parameter, heap_spec) =
        (node.build_optional(Rule::number, build_primary)?, build_sort_keys(&node, Rule::heap_spec)?);
    Ok(TypeExpr { name: node.get_name(Rule::word), arguments, parameter, heap_spec, span: node.span() })
}

pub(crate) fn build_tuple_def(node: Node<'_>) -> Result<TupleDef> {
    const BASE_TYPES: [&str; 9] = ["int", "uint", "float", "double", "string", "bool", "datetime", "vertex", "edge"];
    let is_base_type = |ty: &TypeExpr| BASE_TYPES.iter().any(|base| ty.name.eq_ignore_case(base));
    let build_field = |field: Node<'_>| {
        let [first_type, second_type]: [TypeExpr; 2] =
            field.build_all(Rule::ty, build_type)?.try_into().expect("a field has two parts");
        let is_name_first =
            !second_type.arguments.is_empty() || is_base_type(&second_type) && !is_base_type(&first_type);
        Ok(if is_name_first { (first_type.name, second_type) } else { (second_type.name, first_type) })
    };
    Ok(TupleDef { name: node.get_name(Rule::word), fields: node.build_all(Rule::tuple_field, build_field)? })
}

/// The values in the child `values`, or in the parts of a loading job's DELETE.
pub(crate) fn build_values(parent: &Node<'_>) -> Result<Vec<TypedValue>> {
    let mut values = Vec::new();
    let lists = parent.find_all(Rule::values).chain(parent.find_all(Rule::delete_part));
    for value in lists.flat_map(|list| list.find_all(Rule::value)) {
        let expr = build_expr(value.first_child())?;
        match expr.as_call_of("discriminator") {
            Some(call) => {
                values.extend(call.arguments.iter().cloned().map(|expr| TypedValue { expr, vertex_type: None }))
            }
            None => values
                .push(TypedValue { expr, vertex_type: value.iter_children().nth(1).map(build_primary).transpose()? }),
        }
    }
    Ok(values)
}
