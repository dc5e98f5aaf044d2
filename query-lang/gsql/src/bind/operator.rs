//! Binds operators.

use oncilla_functions::{
    FunctionImpl, bitset, can_convert, evaluate_like, find_common_type, get_entry_types, get_item_type, get_value_type,
    has_same_representation, is_bit_vector, is_bitwise_accumulator, operators,
};
use oncilla_plan::{Expr, Op};
use oncilla_storage::{AccumulatorType, ArithmeticOp, CompareOp, SetOp, Type, Value};
use oncilla_syntax::ast::{BinaryOp, ExprKind, UnaryOp};
use oncilla_syntax::{Span, ast};

use super::coerce::select_accumulate_op;
use super::{BindResult, Binder};
use crate::bind::coerce::Coerce;

impl Binder<'_> {
    /// Binds an operand of AND or OR. A number is true as in C++, but a literal one is a mistake: `n == 1 OR 2`.
    fn bind_logical_operand(&mut self, operand: &ast::Expr) -> BindResult<Expr> {
        if matches!(operand.kind, ast::ExprKind::Integer(_) | ast::ExprKind::Float(_)) {
            fail!(operand.span, "Expected a condition, found a number. Repeat the comparison, or use IN (...).");
        }
        self.bind_condition(operand)
    }

    pub(super) fn bind_unary(&mut self, op: UnaryOp, ast_expr: &ast::Expr, span: Span) -> BindResult<Expr> {
        Ok(match op {
            UnaryOp::Not => self.bind_condition(ast_expr)?.into_negation(),
            UnaryOp::IsNull => self.bind_nullable(ast_expr)?.0,
            UnaryOp::IsNumeric => {
                Expr::call_infallible(operators::is_numeric, [self.bind_expr_as(ast_expr, &Type::Str)?], Type::Bool)
            }
            UnaryOp::IsEmpty => Expr::call_infallible(operators::is_blank, [self.bind_expr(ast_expr)?], Type::Bool),
            UnaryOp::Complement => {
                let operand = self.bind_expr(ast_expr)?;
                let all_ones = match operand.ty.as_accumulator() {
                    Some(&AccumulatorType::Bits { length, .. }) => {
                        Expr::new(Op::InitialValue, [], AccumulatorType::Bits { is_and: true, length }.into())
                    }
                    _ => Expr::from_int(-1),
                };
                bind_arithmetic(ArithmeticOp::BitXor, operand, all_ones, span)?
            }
            UnaryOp::Negate => {
                let operand = self.bind_expr(ast_expr)?;
                match operand.as_constant() {
                    Some(&Value::Int(number)) if let Some(negated) = number.checked_neg() => Expr::from_int(negated),
                    Some(&Value::UInt(number)) if let Some(negated) = 0_i64.checked_sub_unsigned(number) => {
                        Expr::from_int(negated)
                    }
                    _ if operand.ty == Type::UInt => bind_arithmetic(
                        ArithmeticOp::Subtract,
                        Expr::from_int(0),
                        operand.convert_to(&Type::Int),
                        span,
                    )?,
                    Some(&Value::Double(number)) => Expr::constant(-number, Type::Double),
                    _ => bind_arithmetic(ArithmeticOp::Subtract, Expr::from_int(0), operand, span)?,
                }
            }
        })
    }

    /// Whether the expression is null, and its value. Only NULL, an omitted parameter and a missing attribute are null.
    pub(super) fn bind_nullable(&mut self, ast_expr: &ast::Expr) -> BindResult<(Expr, Expr)> {
        let (guard, value) = self.with_guard(|binder| binder.bind_expr(ast_expr))?;
        let variable = ast_expr.as_name().and_then(|name| self.symbols.find_variable(name));
        let is_null = match variable.filter(|candidate_variable| candidate_variable.is_parameter) {
            Some(parameter) => self.symbols.read_variable(&super::symbol_table::Variable {
                slot: parameter.slot + 1,
                ty: Type::Bool,
                ..parameter.clone()
            }),
            None => guard.map_or_else(|| Expr::constant(value.ty == Type::Void, Type::Bool), Expr::into_negation),
        };
        Ok((is_null, value))
    }

    pub(super) fn bind_binary(
        &mut self,
        op: BinaryOp,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
    ) -> BindResult<Expr> {
        match op {
            BinaryOp::And => Ok(self.bind_logical_operand(left)?.and(self.bind_logical_operand(right)?)),
            BinaryOp::Or => {
                Ok(Expr::new(Op::Or, [self.bind_logical_operand(left)?, self.bind_logical_operand(right)?], Type::Bool))
            }
            BinaryOp::Arithmetic(op) => bind_arithmetic(op, self.bind_expr(left)?, self.bind_expr(right)?, span),
            BinaryOp::Compare(op) => bind_comparison(op, self.bind_expr(left)?, self.bind_expr(right)?, span),
            BinaryOp::Set(op) => {
                bind_set_operation(op, self.bind_set_operand(left)?, self.bind_set_operand(right)?, span)
            }
            BinaryOp::In => bind_membership(self.bind_expr(left)?, self.bind_expr(right)?, span),
        }
    }

    /// Binds an operand of a set operator. A single item is converted to a singleton set.
    pub(super) fn bind_set_operand(&mut self, ast_expr: &ast::Expr) -> BindResult<Expr> {
        let operand = self.bind_expr(ast_expr)?;
        if get_item_type(&operand.ty).is_some() {
            return Ok(operand);
        }
        let item_type = operand.ty.clone();
        Ok(Expr::call_infallible(operators::create_list, [operand], item_type.clone().into_list())
            .convert_to(&item_type.into_set()))
    }

    pub(super) fn bind_between(&mut self, [value, low, high]: &[ast::Expr; 3]) -> BindResult<Expr> {
        let (value, span) = (self.bind_expr(value)?, value.span.extend_to(high.span));
        let (low, high) = (self.bind_expr(low)?, self.bind_expr(high)?);
        let value = coerce_datetime_literal(coerce_datetime_literal(value, &low.ty), &high.ty);
        let convert_bound = |bound| {
            let bound = coerce_datetime_literal(bound, &value.ty);
            get_comparison_type(&value, &bound, span).map(|ty| bound.convert_to(&ty))
        };
        let (low, high) = (convert_bound(low)?, convert_bound(high)?);
        Ok(Expr::new(Op::Between, [value, low, high], Type::Bool))
    }

    pub(super) fn bind_like(&mut self, ast_operands: &[ast::Expr]) -> BindResult<Expr> {
        let is_character =
            |escape: &ast::Expr| matches!(&escape.kind, ExprKind::Str(text) if text.chars().count() == 1);
        if let Some(escape) = ast_operands.get(2).filter(|escape| !is_character(escape)) {
            fail!(escape.span, "ESCAPE expects a string literal of one character.");
        }
        let mut operands = ast_operands
            .iter()
            .map(|operand| self.bind_expr_as(operand, &Type::Str))
            .collect::<BindResult<Vec<_>>>()?;
        operands.resize(3, Expr::from_string("\\"));
        Ok(Expr::new(Op::Call(FunctionImpl::Interruptible(evaluate_like)), operands, Type::Bool))
    }
}

pub(crate) fn bind_arithmetic(op: ArithmeticOp, left: Expr, right: Expr, span: Span) -> BindResult<Expr> {
    use ArithmeticOp::*;
    let is_bitwise_op = matches!(op, ShiftLeft | ShiftRight | BitAnd | BitOr | BitXor);
    let bit_vector_type = [&left.ty, &right.ty].into_iter().find(|ty| is_bit_vector(ty)).cloned();
    if let (BitAnd | BitOr | BitXor, Some(ty)) = (op, bit_vector_type) {
        let bitwise_function: operators::Constructor = match op {
            BitAnd => |_, operands| bitset::apply_operator(operands, |a, b| a & b),
            BitOr => |_, operands| bitset::apply_operator(operands, |a, b| a | b),
            _ => |_, operands| bitset::apply_operator(operands, |a, b| a ^ b),
        };
        return Ok(Expr::call_infallible(
            bitwise_function,
            [left.coerce_to(&ty, span)?, right.coerce_to(&ty, span)?],
            ty,
        ));
    }
    let string_list_type = Type::Str.into_list();
    if op == Multiply && left.ty == string_list_type && right.ty == string_list_type {
        return Ok(Expr::call_fallible(operators::concatenate_pairs, [left, right], string_list_type));
    }
    if let (Add, Some(_), Some((accumulate_op, input_type))) =
        (op, get_item_type(&left.ty), select_accumulate_op(&left.ty, &right.ty))
    {
        let ty = left.ty.clone();
        return Ok(Expr::new(Op::Accumulate(accumulate_op), [left, right.convert_to(&input_type)], ty));
    }
    let ty = match find_common_type(&get_value_type(&left.ty), &get_value_type(&right.ty)) {
        _ if left.ty == Type::Void || right.ty == Type::Void => fail!(span, "An operand has no value."),
        Some(Type::Int) if is_bitwise_op && is_bitwise_accumulator(&left.ty) => left.ty.clone(),
        Some(Type::Str) if op == Add => Type::Str,
        Some(Type::Bool | Type::DateTime) => Type::Int,
        Some(ty) if ty.is_integer() || ty.is_numeric() && !is_bitwise_op => ty,
        _ if op == Add && (left.ty == Type::Str || right.ty == Type::Str) => {
            fail!(span, "{} and {} cannot be concatenated. Use to_string.", left.ty, right.ty)
        }
        _ => fail!(span, "This operator does not apply to {} and {}.", left.ty, right.ty),
    };
    Ok(Expr::new(Op::Arithmetic(op), [left.convert_to(&ty), right.convert_to(&ty)], ty))
}

/// The type in which two values are compared.
fn find_comparison_type(left: &Expr, right: &Type, is_right_constant: bool) -> Option<Type> {
    // The literal 0.1 must equal a FLOAT that was stored from 0.1, so it is compared as a FLOAT.
    match (&left.ty, right) {
        (Type::Float, Type::Double) if is_right_constant => Some(Type::Float),
        (Type::Double, Type::Float) if left.as_constant().is_some() => Some(Type::Float),
        (Type::Void, _) | (_, Type::Void) => None,
        (left, right) => find_common_type(&get_value_type(left), &get_value_type(right)),
    }
}

fn get_comparison_type(left: &Expr, right: &Expr, span: Span) -> BindResult<Type> {
    match find_comparison_type(left, &right.ty, right.as_constant().is_some()) {
        Some(ty) => Ok(ty),
        None => fail!(span, "{} cannot be compared with {}.", left.ty, right.ty),
    }
}

pub(crate) fn bind_comparison(op: CompareOp, left: Expr, right: Expr, span: Span) -> BindResult<Expr> {
    let (left, right) = (coerce_datetime_literal(left, &right.ty), right);
    let right = coerce_datetime_literal(right, &left.ty);
    let ty = get_comparison_type(&left, &right, span)?;
    // An operand with the representation of the common type stays unconverted, so that the optimizer recognizes it.
    let [left, right] = [left, right]
        .map(|operand| if has_same_representation(&operand.ty, &ty) { operand } else { operand.convert_to(&ty) });
    Ok(left.into_comparison(op, right))
}

/// Parses a string literal as a DATETIME if `other_type` is DATETIME.
fn coerce_datetime_literal(operand: Expr, other_type: &Type) -> Expr {
    let literal = operand.as_constant().filter(|_| operand.ty == Type::Str && *other_type == Type::DateTime);
    literal
        .and_then(|text| other_type.parse(text.as_str()).ok())
        .map_or(operand, |time| Expr::constant(time, Type::DateTime))
}

fn bind_membership(item: Expr, collection: Expr, span: Span) -> BindResult<Expr> {
    let key_type = get_entry_types(&collection.ty).map(|(key, _)| key);
    let Some(element_type) = key_type.or(collection.ty.get_element_type()).cloned() else {
        return bind_comparison(CompareOp::Equal, item, collection, span);
    };
    let ty = match find_comparison_type(&item, &element_type, collection.as_constant().is_some()) {
        _ if element_type == Type::Void => item.ty.clone(),
        _ if key_type.is_some() && can_convert(&item.ty, &element_type) => element_type.clone(),
        Some(ty) if key_type.is_none() => ty,
        _ => fail!(span, "{} cannot be an item of {}.", item.ty, collection.ty),
    };
    let collection = if has_same_representation(&element_type, &ty) {
        collection
    } else {
        collection.convert_to(&ty.clone().into_set())
    };
    Ok(Expr::new(
        Op::Call(FunctionImpl::Vectorized(operators::evaluate_contains)),
        [collection, item.convert_to(&ty)],
        Type::Bool,
    ))
}

pub(crate) fn bind_set_operation(op: SetOp, left: Expr, right: Expr, span: Span) -> BindResult<Expr> {
    let item_type =
        left.ty.get_element_type().zip(right.ty.get_element_type()).and_then(|(a, b)| find_common_type(a, b));
    let ty = match (item_type, &left.ty, &right.ty) {
        (None, a, b) => fail!(span, "A set operator expects two sets or bags of one type, found {a} and {b}."),
        (_, Type::VertexSet, _) | (_, _, Type::VertexSet) => Type::VertexSet,
        (Some(item_type), Type::Set(_), Type::Set(_)) => item_type.into_set(),
        (Some(item_type), ..) => item_type.into_bag(),
    };
    Ok(Expr::call_infallible(operators::get_set_operator(op), [left.convert_to(&ty), right.convert_to(&ty)], ty))
}
