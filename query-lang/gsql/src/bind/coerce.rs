//! Implicit conversions, and the selection of accumulate operations.

use oncilla_functions::{
    as_pair_type, can_convert, can_overflow, check_conversion, convert_value, create_pair_type, get_entry_types,
    get_item_type, get_state_type, get_value_type, has_same_representation, is_anonymous_tuple, is_bitwise_accumulator,
    is_percentile_accumulator, needs_tuple_wrapping,
};
use oncilla_plan::{AccumulateOp, Expr, Op};
use oncilla_storage::{AccumulatorType, Type, WriteOp};
use oncilla_syntax::Span;

use super::BindResult;

/// The implicit conversions of GSQL, applied to a bound expression.
pub(crate) trait Coerce: Sized {
    /// Converts to a type for which [`can_convert`] is true. A number out of range is an error at run time.
    fn convert_to(self, to: &Type) -> Self;

    /// Converts a scalar accumulator to its value. A bitwise accumulator keeps its type, which prints differently.
    fn to_accumulator_value(self) -> Self;

    /// Converts to `to`. Fails at `span` if there is no implicit conversion.
    fn coerce_to(self, to: &Type, span: Span) -> BindResult<Self>;

    /// As [`Coerce::coerce_to`], and checks at run time that a vertex has the type that `to` declares.
    fn coerce_for_variable(self, to: &Type, span: Span) -> BindResult<Self>;

    /// The value of a variable of type `ty` after `= self`. An accumulator is reset and receives `self` as its input.
    fn coerce_for_assignment(self, ty: &Type, span: Span) -> BindResult<Self>;

    /// The operation that `+= self` applies to a state of type `ty`, and its converted input.
    fn coerce_for_accumulation(self, ty: &Type, span: Span) -> BindResult<(AccumulateOp, Self)>;
}

impl Coerce for Expr {
    fn convert_to(self, to: &Type) -> Self {
        match self.op {
            _ if self.ty == *to => self,
            Op::Const(ref value) if can_overflow(&self.ty, to) && check_conversion(value, to).is_err() => {
                Self::new(Op::Convert { is_checked: true }, [self], to.clone())
            }
            Op::Const(value) => Self::constant(convert_value(value, &self.ty, to), to.clone()),
            // UINT arithmetic is modular, and so is its result as an INT: `a - b` can be negative.
            Op::Arithmetic(_) if self.ty == Type::UInt && get_value_type(to) == Type::Int => {
                Self::new(Op::Convert { is_checked: false }, [self], to.clone())
            }
            _ if is_percentile_accumulator(&self.ty) && get_value_type(to).is_integer() => {
                self.to_accumulator_value().convert_to(to)
            }
            _ if get_value_type(to) == Type::DateTime && get_value_type(&self.ty) == Type::Int => {
                Self::new(Op::Convert { is_checked: true }, [self], to.clone())
            }
            Op::Tuple
                if self.args.len() == to.fields().len()
                    && (to.fields().len() > 1 || is_anonymous_tuple(&self.ty) == is_anonymous_tuple(to)) =>
            {
                let fields = self.args.into_iter().zip(to.fields()).map(|(field, (_, ty))| field.convert_to(ty));
                Self::new(Op::Tuple, fields.collect::<Vec<_>>(), to.clone())
            }
            _ if has_same_representation(&self.ty, to)
                && (self.ty == Type::Float
                    || get_value_type(to) != Type::Float
                    || self.ty.as_accumulator().is_some()) =>
            {
                Self::new(Op::Retype, [self], to.clone())
            }
            _ if needs_tuple_wrapping(&self.ty, to) => {
                Self::new(Op::Tuple, [self.convert_to(&to.fields()[0].1)], to.clone())
            }
            _ => Self::new(Op::Convert { is_checked: can_overflow(&self.ty, to) }, [self], to.clone()),
        }
    }

    fn to_accumulator_value(self) -> Self {
        if is_bitwise_accumulator(&self.ty) {
            return self;
        }
        let ty = get_value_type(&self.ty);
        self.convert_to(&ty)
    }

    fn coerce_to(self, to: &Type, span: Span) -> BindResult<Self> {
        if self.ty == Type::Void && self.as_constant().is_none() || !can_convert(&self.ty, to) {
            fail!(span, "Type mismatch: expected {to}, found {}.", self.ty);
        }
        Ok(self.convert_to(to))
    }

    fn coerce_for_variable(self, to: &Type, span: Span) -> BindResult<Self> {
        let needs_check = matches!(to, Type::Vertex(Some(_))) && self.ty != *to;
        let value = self.coerce_to(to, span)?;
        Ok(if needs_check {
            Self::call_fallible(oncilla_functions::check_vertex_type, [value], to.clone())
        } else {
            value
        })
    }

    fn coerce_for_assignment(self, ty: &Type, span: Span) -> BindResult<Self> {
        let is_heap = matches!(ty.as_accumulator(), Some(AccumulatorType::Heap { .. }));
        match select_accumulate_op(ty, &self.ty) {
            Some((op, input_type)) if is_heap || !can_convert(&self.ty, ty) => {
                let initial_value = Self::new(Op::InitialValue, [], ty.clone());
                Ok(Self::new(Op::Accumulate(op), [initial_value, self.convert_to(&input_type)], ty.clone()))
            }
            _ => self.coerce_for_variable(ty, span),
        }
    }

    fn coerce_for_accumulation(mut self, ty: &Type, span: Span) -> BindResult<(AccumulateOp, Self)> {
        widen_attribute_to_list(&mut self, ty);
        match select_accumulate_op(ty, &self.ty).filter(|_| self.ty != Type::Void) {
            Some((op, input_type)) => Ok((op, self.convert_to(&input_type))),
            None if as_pair_type(&self.ty).is_none() && get_entry_types(ty).is_some() => {
                fail!(span, "{ty} expects (key -> value), found {}.", self.ty)
            }
            None => fail!(span, "{} cannot be added to {ty}.", self.ty),
        }
    }
}

/// A list of DOUBLE accepts `getAttr(name, "DOUBLE")` whether the attribute is a number or a list of numbers.
fn widen_attribute_to_list(expr: &mut Expr, state_type: &Type) {
    match (&expr.op, state_type) {
        (Op::Attribute { is_required: true }, Type::List(element_type))
            if expr.ty == Type::Double && **element_type == expr.ty =>
        {
            expr.ty = state_type.clone();
        }
        (Op::Tuple, Type::Map(_, value)) if as_pair_type(&expr.ty).is_some() => {
            widen_attribute_to_list(&mut expr.args[1], value);
            expr.ty = create_pair_type(expr.args[0].ty.clone(), expr.args[1].ty.clone());
        }
        _ => {}
    }
}

/// The operation that accumulates `input` into `state`, and the type that the input must be converted to.
pub(crate) fn select_accumulate_op(state: &Type, input: &Type) -> Option<(AccumulateOp, Type)> {
    use AccumulatorType::*;
    let select_scalar_op = |write_op| {
        // Two states of one type are merged without conversion, so that an empty state has no effect.
        let expected_type = if input == state { state.clone() } else { get_value_type(&get_state_type(state)) };
        let expected_type =
            if get_state_type(state).as_accumulator().is_none() { get_state_type(state) } else { expected_type };
        can_convert(input, &expected_type).then_some((AccumulateOp::Scalar(write_op), expected_type))
    };
    match (state, state.as_accumulator()) {
        (Type::Str, _) | (_, Some(Sum(Type::Str))) => select_scalar_op(WriteOp::Append),
        (Type::Int | Type::UInt | Type::Float | Type::Double, _) | (_, Some(Sum(_))) => select_scalar_op(WriteOp::Add),
        (_, Some(Min(_))) => select_scalar_op(WriteOp::Min),
        (_, Some(Max(_))) => select_scalar_op(WriteOp::Max),
        (Type::Bool, _) | (_, Some(Or | BitOr | Bits { is_and: false, .. })) => select_scalar_op(WriteOp::Or),
        (_, Some(And | BitAnd | Bits { is_and: true, .. })) => select_scalar_op(WriteOp::And),
        (_, Some(Avg)) if input == state => Some((AccumulateOp::Average, state.clone())),
        (_, Some(Avg)) => can_convert(input, &Type::Double).then_some((AccumulateOp::Average, Type::Double)),
        (_, Some(Percentile(_))) if is_percentile_accumulator(input) => {
            let merge_ops = vec![
                AccumulateOp::Scalar(WriteOp::IgnoreIfExists),
                AccumulateOp::ForEach(Box::new(AccumulateOp::BagInsert)),
            ];
            Some((AccumulateOp::Fields(merge_ops), input.clone()))
        }
        (_, Some(Percentile(_))) => {
            select_element_op(AccumulateOp::Field(1, Box::new(AccumulateOp::BagInsert)), input, &Type::Double)
        }
        (Type::List(element_type), _) => select_single_or_bulk_op(input, |item_type| {
            select_element_op(AccumulateOp::ListPush, item_type, element_type)
        }),
        (Type::Set(element_type), _) => select_single_or_bulk_op(input, |item_type| {
            select_element_op(AccumulateOp::SetInsert, item_type, element_type)
        }),
        (Type::Bag(element_type), _) => select_single_or_bulk_op(input, |item_type| {
            select_element_op(AccumulateOp::BagInsert, item_type, element_type)
        }),
        (_, Some(Heap { element, order, .. })) => select_single_or_bulk_op(input, |item_type| {
            select_element_op(AccumulateOp::HeapPush(order.clone()), item_type, element)
        }),
        (Type::Map(key, value), _) => {
            select_single_or_bulk_op(input, |item_type| select_entry_op(key, value, item_type, select_accumulate_op))
        }
        (_, Some(GroupBy { keys, values })) => {
            select_single_or_bulk_op(input, |item_type| select_entry_op(keys, values, item_type, select_field_ops))
        }
        (_, Some(Array { .. })) => {
            let (op, cell_type) = select_accumulate_op(
                &get_item_type(state)?,
                &get_item_type(input).filter(|_| has_same_representation(input, state))?,
            )?;
            has_same_representation(&get_item_type(input)?, &cell_type)
                .then(|| (AccumulateOp::ArrayCells(Box::new(op)), input.clone()))
        }
        (Type::VertexSet, _) => None,
        _ => select_scalar_op(WriteOp::Set),
    }
}

fn select_element_op(op: AccumulateOp, input: &Type, element_type: &Type) -> Option<(AccumulateOp, Type)> {
    can_convert(input, element_type).then(|| (op, element_type.clone()))
}

/// Accumulates each item of a collection if their type is accepted; otherwise treats `input` as one item.
fn select_single_or_bulk_op(
    input: &Type,
    select_item_op: impl Fn(&Type) -> Option<(AccumulateOp, Type)>,
) -> Option<(AccumulateOp, Type)> {
    let select_bulk_op = |item_type: Type| {
        let (op, expected_type) =
            if item_type == Type::Void { (AccumulateOp::ASSIGN, Type::Void) } else { select_item_op(&item_type)? };
        Some((
            AccumulateOp::ForEach(Box::new(op)),
            if has_same_representation(&item_type, &expected_type) { input.clone() } else { expected_type.into_list() },
        ))
    };
    get_item_type(input).and_then(select_bulk_op).or_else(|| select_item_op(input))
}

type OpSelector = fn(&Type, &Type) -> Option<(AccumulateOp, Type)>;

fn select_entry_op(
    key: &Type,
    value: &Type,
    input: &Type,
    select_value_op: OpSelector,
) -> Option<(AccumulateOp, Type)> {
    let (input_key, input_value) = as_pair_type(input)?;
    let (op, expected_type) = select_value_op(value, input_value).filter(|_| can_convert(input_key, key))?;
    Some((AccumulateOp::MapEntry(value.clone(), Box::new(op)), create_pair_type(key.clone(), expected_type)))
}

fn select_field_ops(states: &Type, input: &Type) -> Option<(AccumulateOp, Type)> {
    let inputs =
        if is_anonymous_tuple(input) { input.fields().iter().map(|(_, ty)| ty).collect() } else { vec![input] };
    let pairs = (inputs.len() == states.fields().len()).then(|| states.fields().iter().zip(inputs))?;
    let field_ops =
        pairs.map(|((name, state), input)| select_accumulate_op(state, input).map(|(op, ty)| (op, (name.clone(), ty))));
    let (ops, expected_types): (Vec<_>, Vec<_>) = field_ops.collect::<Option<_>>()?;
    Some((AccumulateOp::Fields(ops), Type::new_tuple(expected_types)))
}

/// The only expression in `exprs`, or else an anonymous tuple of them.
pub(crate) fn pack_expressions(exprs: Vec<Expr>) -> Expr {
    <[Expr; 1]>::try_from(exprs)
        .map_or_else(|exprs| Expr::from_fields(exprs.into_iter().map(|field| (String::new(), field))), |[expr]| expr)
}
