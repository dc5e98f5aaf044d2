//! Binds type expressions.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_functions::{BASE_TYPES, parse_base_type};
use oncilla_plan::BodyStatement;
use oncilla_storage::{AccumulatorType, Capacity, Error, SortField, TupleType, Type, ensure_stack};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{self, ExprKind, Name, SortKey, TupleDef, TypeExpr};

use super::limits::{MAX_BIT_LENGTH, check_type_limits};
use super::symbol_table::Symbol;
use super::{BindResult, Binder, WithSpan};

const COMPOSITE_TYPES: &str = "LIST SET BAG MAP SumAccum MinAccum MaxAccum AvgAccum OrAccum AndAccum BitwiseOrAccum \
    BitwiseAndAccum PercentileContAccum ListAccum SetAccum BagAccum MapAccum HeapAccum GroupByAccum ArrayAccum";

impl Binder<'_> {
    /// Resolves `type_expr` to a type. Fails if it is unknown, has invalid arguments or exceeds the size limits.
    pub fn bind_type(&mut self, type_expr: &TypeExpr) -> BindResult<Type> {
        let ty = self.resolve_type(type_expr)?;
        check_type_limits(&ty, type_expr.span).map(|()| ty)
    }

    fn resolve_type(&mut self, type_expr: &TypeExpr) -> BindResult<Type> {
        use AccumulatorType::*;
        let (name, span) = (&type_expr.name, type_expr.span);
        if let Some(key) = type_expr.heap_spec.first().filter(|_| !name.eq_ignore_case("heapaccum")) {
            fail!(key.expr.span, "Only a HeapAccum takes a capacity and an order.");
        }
        if let Some(parameter) = &type_expr.parameter {
            return resolve_parameterized_type(name, parameter);
        }
        if let Some(declared_type) = self.find_declared_type(&name.text).filter(|_| type_expr.arguments.is_empty()) {
            return Ok(declared_type);
        }
        if let Some(definition) = self.bind_context.scope.schema.type_aliases().get(&name.text)
            && type_expr.arguments.is_empty()
        {
            if !self.global_aliases.contains_key(&name.text) {
                let ty = super::schema_types::bind_type_alias(definition, self.bind_context.scope).with_span(span)?;
                self.global_aliases.insert(name.text.clone(), ty);
            }
            return Ok(self.global_aliases[&name.text].clone());
        }
        match (parse_base_type(&name.text), &type_expr.arguments[..]) {
            (Some(Type::Vertex(_) | Type::Edge), [(type_argument, _)])
                if !type_argument.arguments.is_empty() || type_argument.parameter.is_some() =>
            {
                fail!(type_argument.span, "Expected the name of a vertex or edge type.")
            }
            (Some(Type::Vertex(_)), [(type_argument, _)]) if !type_argument.name.eq_ignore_case("any") => {
                return Ok(Type::Vertex(Some(
                    self.bind_context.scope.get_vertex_type(&type_argument.name.text).with_span(type_argument.span)?.id,
                )));
            }
            (Some(Type::Edge), [(type_argument, _)]) => {
                return self
                    .bind_context
                    .scope
                    .get_edge(&type_argument.name.text)
                    .map(|_| Type::Edge)
                    .with_span(type_argument.span);
            }
            (Some(base_type @ Type::Vertex(_)), [_]) | (Some(base_type), []) => return Ok(base_type),
            _ => {}
        }
        let arguments = type_expr.arguments.iter().map(|(argument, _)| ensure_stack(|| self.bind_type(argument)));
        let arguments = arguments.collect::<BindResult<Vec<_>>>()?;
        Ok(match (name.text.to_lowercase().as_str(), &arguments[..]) {
            ("list" | "listaccum", [item]) => item.clone().into_list(),
            ("set" | "setaccum", [item]) => item.clone().into_set(),
            ("bag" | "bagaccum", [item]) => item.clone().into_bag(),
            // A 32-bit sum stops growing once the inputs fall below its precision.
            ("mapaccum", [key, Type::Float]) => Type::new_map(key.clone(), Sum(Type::Float).into()),
            ("map" | "mapaccum", [key, value]) => Type::new_map(key.clone(), value.clone()),
            ("sumaccum", [value_type]) if value_type.is_numeric() || *value_type == Type::Str => {
                Sum(value_type.clone()).into()
            }
            ("sumaccum", [value_type]) => fail!(span, "A SumAccum adds numbers or strings, not {value_type}."),
            ("minaccum", [value_type]) if value_type.as_accumulator().is_none() => Min(value_type.clone()).into(),
            ("maxaccum", [value_type]) if value_type.as_accumulator().is_none() => Max(value_type.clone()).into(),
            ("avgaccum", [] | [Type::Int | Type::UInt | Type::Float | Type::Double]) => Avg.into(),
            ("oraccum", [] | [Type::Bool]) => Or.into(),
            ("andaccum", [] | [Type::Bool]) => And.into(),
            ("bitwiseoraccum", [] | [Type::Int | Type::UInt]) => BitOr.into(),
            ("bitwiseandaccum", [] | [Type::Int | Type::UInt]) => BitAnd.into(),
            ("percentilecontaccum", []) => Percentile(0.0).into(),
            ("arrayaccum", [element]) => Array { element: element.clone(), rank: 1 }.into(),
            ("heapaccum", [element @ Type::Tuple(tuple)]) => {
                self.bind_heap_type(element, tuple, &type_expr.heap_spec)?
            }
            ("heapaccum", [other_type]) => fail!(span, "A HeapAccum holds tuples, not {other_type}."),
            ("groupbyaccum", [_, _, ..]) => bind_group_by_type(type_expr, arguments)?,
            ("tuple", [_, ..]) => {
                let get_argument_name =
                    |(position, (_, name)): (usize, &(_, Option<_>))| get_field_name(name.as_ref(), position);
                Type::new_tuple(type_expr.arguments.iter().enumerate().map(get_argument_name).zip(arguments))
            }
            _ => return Err(self.unknown_type_diagnostic(type_expr)),
        })
    }

    /// The type that a TYPEDEF in the query, or a tuple of the schema, declares as `name`.
    pub(super) fn find_declared_type(&self, name: &str) -> Option<Type> {
        if let Some(Symbol::Type(ty)) = self.symbols.find_symbol(name) {
            return Some(ty.clone());
        }
        self.bind_context.scope.schema.tuples().iter().find(|tuple| tuple.name == name).cloned().map(Type::Tuple)
    }

    fn unknown_type_diagnostic(&self, type_expr: &TypeExpr) -> Diagnostic {
        let name = &type_expr.name;
        let builtin_names = BASE_TYPES.map(|(name, _)| name).into_iter().chain(COMPOSITE_TYPES.split_whitespace());
        if builtin_names.clone().any(|builtin_name| name.eq_ignore_case(builtin_name)) {
            return Diagnostic::new(type_expr.span, format!("{} does not accept these type arguments.", name.text));
        }
        if let Some(Symbol::Poisoned) = self.symbols.find_symbol(&name.text) {
            return Diagnostic::new(name.span, "");
        }
        let declared_names =
            self.symbols.iter_symbols().filter(|(_, symbol)| matches!(symbol, Symbol::Type(_))).map(|(name, _)| name);
        let error = Error::invalid(format!("There is no type '{}'.", name.text));
        // `PRNT x;` parses as a declaration.
        let statement_keywords = ["PRINT", "RETURN"];
        Diagnostic::new(
            name.span,
            error.with_suggestion(&name.text, builtin_names.chain(declared_names).chain(statement_keywords)),
        )
    }

    /// Resolves the fields of `definition`. Fails on a duplicate field name or an invalid field type.
    pub fn bind_tuple_type(&mut self, definition: &TupleDef) -> BindResult<TupleType> {
        if let Some((name, _)) = definition.fields.iter().duplicates_by(|(name, _)| &name.text).next() {
            fail!(name.span, "The tuple already has a field '{}'.", name.text);
        }
        let fields = definition.fields.iter().map(|(name, ty)| Ok((name.text.clone(), self.bind_type(ty)?)));
        let tuple = TupleType { fields: fields.collect::<BindResult<_>>()?, name: definition.name.text.clone() };
        check_type_limits(&Type::Tuple(Arc::new(tuple.clone())), definition.name.span).map(|()| tuple)
    }

    fn bind_heap_type(&mut self, element: &Type, tuple: &Arc<TupleType>, keys: &[SortKey]) -> BindResult<Type> {
        let is_capacity = |key: &SortKey| {
            key.expr.as_name().is_none_or(|name| {
                self.symbols.find_variable(name).is_some() && (keys.len() > 1 || tuple.find_field(name).is_none())
            })
        };
        let (capacity, keys) = keys.split_at(keys.first().is_some_and(is_capacity).into());
        let capacity = match capacity.first().map(|key| &key.expr) {
            None => Capacity::Fixed(usize::MAX),
            Some(size) if let ExprKind::Integer(size) = size.kind => Capacity::Fixed(size as usize),
            Some(size) if self.symbols.clause.is_some() => {
                fail!(size.span, "Inside a clause, a heap's capacity must be an integer literal.")
            }
            Some(size) => {
                let size = self.bind_expr_as(size, &Type::Int)?;
                self.prelude.push(BodyStatement::SetHeapCapacity(self.heap_capacity_count, size).into());
                self.heap_capacity_count += 1;
                Capacity::Variable(self.heap_capacity_count - 1)
            }
        };
        let bind_sort_field = |key: &SortKey| {
            let field = super::element::find_field_position(tuple, key.expr.as_name().unwrap_or_default())
                .with_span(key.expr.span)?;
            Ok(SortField { field, is_descending: key.is_descending })
        };
        let order = keys.iter().map(bind_sort_field).collect::<BindResult<_>>()?;
        Ok(AccumulatorType::Heap { element: element.clone(), capacity, order }.into())
    }
}

/// `PercentileContAccum<fraction>`, or a bitwise accumulator with its length.
fn resolve_parameterized_type(name: &Name, parameter: &ast::Expr) -> BindResult<Type> {
    use AccumulatorType::{BitAnd, BitOr, Bits, Percentile};
    let is_and = name.eq_ignore_case("bitwiseandaccum");
    let accumulator = match (name.text.to_lowercase().as_str(), &parameter.kind) {
        ("percentilecontaccum", &ExprKind::Integer(fraction @ 0..=1)) => Percentile(fraction as f64),
        ("percentilecontaccum", &ExprKind::Float(fraction @ 0.0..=1.0)) => Percentile(fraction),
        ("percentilecontaccum", _) => fail!(parameter.span, "The fraction of a percentile must be from 0 to 1."),
        ("bitwiseandaccum", ExprKind::Integer(64)) => BitAnd,
        ("bitwiseoraccum", ExprKind::Integer(64)) => BitOr,
        ("bitwiseandaccum" | "bitwiseoraccum", length) => match *length {
            ExprKind::Integer(length @ 1..) if length <= MAX_BIT_LENGTH as u64 => {
                Bits { is_and, length: length as usize }
            }
            _ => fail!(
                parameter.span,
                "The length of a bitwise accumulator must be an integer from 1 to {MAX_BIT_LENGTH}."
            ),
        },
        _ => fail!(parameter.span, "{} does not accept a numeric type argument.", name.text),
    };
    Ok(accumulator.into())
}

fn get_field_name(explicit_name: Option<&Name>, position: usize) -> String {
    explicit_name.map_or_else(|| format!("field{position}"), |name| name.text.clone())
}

/// The keys are the fields before the first accumulator.
fn bind_group_by_type(type_expr: &TypeExpr, types: Vec<Type>) -> BindResult<Type> {
    let is_key = |((argument, _), ty): &(&(TypeExpr, _), &Type)| {
        ty.as_accumulator().is_none() && !argument.name.text.to_lowercase().ends_with("accum")
    };
    let key_count = type_expr.arguments.iter().zip(&types).take_while(is_key).count();
    if key_count == 0 || key_count == types.len() {
        fail!(type_expr.span, "A GroupByAccum lists its keys, and then its accumulators; at least one of each.");
    }
    let names =
        type_expr.arguments.iter().enumerate().map(|(position, (_, name))| get_field_name(name.as_ref(), position));
    let mut fields = names.zip(types);
    Ok(AccumulatorType::GroupBy {
        keys: Type::new_tuple(fields.by_ref().take(key_count)),
        values: Type::new_tuple(fields),
    }
    .into())
}
