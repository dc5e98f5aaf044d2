//! Binds calls of functions, methods, queries and algorithms.

use itertools::Itertools;
use oncilla_algorithms::ParameterKind;
use oncilla_functions::{
    FunctionImpl, can_convert, find_overloads, get_entry_types, is_anonymous_tuple, is_percentile_accumulator,
    list_function_names,
};
use oncilla_plan::{Expr, Op};
use oncilla_storage::{Error, Type};
use oncilla_syntax::ast::{self, Call, ExprKind};
use oncilla_syntax::{Diagnostic, Span};

use super::coerce::pack_expressions;
use super::table::is_aggregate;
use super::{BindResult, Binder};
use crate::bind::coerce::Coerce;

impl Binder<'_> {
    pub(super) fn bind_call(&mut self, call: &Call, span: Span, is_used: bool) -> BindResult<Expr> {
        let name = &call.name;
        if !is_aggregate(name) {
            reject_distinct(call)?;
        }
        if let Some(ty @ Type::Tuple(_)) = self.find_declared_type(&name.text) {
            return self.bind_tuple_constructor(ty, call, span);
        }
        match name.text.to_lowercase().as_str() {
            "coalesce" => return self.bind_coalesce(call, span),
            "evaluate" => return self.bind_evaluate(call, span),
            "selectvertex" => return self.bind_select_vertex(call, span),
            "rand" if !call.arguments.is_empty() => match &mut self.seeded_rand_count {
                Some(rand_count) => *rand_count += 1,
                None => fail!(span, "rand accepts a seed only in the body of a query."),
            },
            _ => {}
        }
        if !find_overloads(&name.text).is_empty() {
            let arguments = self.bind_arguments(call)?;
            // `trim(LEADING s)` is parsed as `ltrim(s)`, but strips all whitespace, as `gsql_ltrim` does.
            let is_trim = self
                .bind_context
                .source
                .get(name.span.to_range())
                .is_some_and(|text| text.eq_ignore_ascii_case("trim"));
            let function_name = match name.text.as_str() {
                "ltrim" if is_trim && arguments.len() == 1 => "gsql_ltrim",
                "rtrim" if is_trim && arguments.len() == 1 => "gsql_rtrim",
                builtin_name => builtin_name,
            };
            let (implementation, arguments, ty) = resolve_overload(function_name, arguments, call, span)?;
            return Ok(Expr::new(Op::Call(implementation), arguments, ty));
        }
        self.bind_query_call(&name.text, call, span, is_used)
    }

    fn bind_arguments(&mut self, call: &Call) -> BindResult<Vec<Expr>> {
        let mut arguments = Vec::new();
        for ast_expr in &call.arguments {
            match &ast_expr.kind {
                ExprKind::Interval(amount, unit) => {
                    arguments.extend([self.bind_expr(amount)?, Expr::from_string(unit)])
                }
                _ => arguments.push(self.bind_expr(ast_expr)?),
            }
        }
        if let Some(item_type) = arguments
            .first()
            .filter(|_| call.is_distinct)
            .and_then(|collection| collection.ty.get_element_type().cloned())
        {
            arguments[0] = std::mem::replace(&mut arguments[0], Expr::absent()).convert_to(&item_type.into_set());
        }
        Ok(arguments)
    }

    fn bind_tuple_constructor(&mut self, ty: Type, call: &Call, span: Span) -> BindResult<Expr> {
        if call.arguments.is_empty() {
            return Ok(Expr::new(Op::InitialValue, [], ty));
        }
        if call.arguments.len() != ty.fields().len() {
            fail!(
                span,
                "Tuple '{ty}' has {} fields, but {} values are given.",
                ty.fields().len(),
                call.arguments.len()
            );
        }
        let fields = call.arguments.iter().zip(ty.fields()).map(|(value, (_, ty))| self.bind_expr_as(value, ty));
        Ok(Expr::new(Op::Tuple, fields.collect::<BindResult<Vec<_>>>()?, ty))
    }

    fn bind_coalesce(&mut self, call: &Call, span: Span) -> BindResult<Expr> {
        let values =
            call.arguments.iter().map(|argument| self.bind_nullable(argument)).collect::<BindResult<Vec<_>>>()?;
        let Some(ty) = values.iter().map(|(_, value)| value.ty.clone()).find(|ty| *ty != Type::Void) else {
            fail!(span, "coalesce needs an argument that is not NULL.")
        };
        let mut operands = Vec::new();
        for (ast_expr, (is_null, value)) in call.arguments.iter().zip(values) {
            operands.extend([is_null, value.coerce_to(&ty, ast_expr.span)?]);
        }
        Ok(Expr::new(Op::Coalesce, operands, ty))
    }

    /// A user's query takes precedence over a built-in algorithm of the same name.
    fn bind_query_call(&mut self, name: &str, call: &Call, span: Span, is_used: bool) -> BindResult<Expr> {
        let query_signature = self
            .query_signatures
            .entry(name.to_owned())
            .or_insert_with(|| (self.bind_context.find_query_signature)(name));
        let (op, parameters, return_type) = if let Some(query_signature) = query_signature {
            let parameters =
                query_signature.parameters.iter().map(|parameter| (parameter.ty.clone(), false)).collect_vec();
            (Op::Query(name.to_owned()), parameters, query_signature.return_type.clone())
        } else if let Some(signature) = oncilla_algorithms::find_signature(name) {
            let accepts_vertices = |kind| matches!(kind, ParameterKind::VertexType | ParameterKind::VertexTypes);
            let parameters = signature
                .parameters
                .iter()
                .map(|algorithm_parameter| (algorithm_parameter.get_type(), accepts_vertices(algorithm_parameter.kind)))
                .collect();
            (Op::Algorithm(signature, is_used), parameters, (signature.return_type)())
        } else {
            let candidate_names =
                list_function_names().chain(oncilla_algorithms::iter_signatures().map(|signature| signature.name));
            let error = Error::invalid(format!("There is no function or query '{name}'."));
            return Err(Diagnostic::new(call.name.span, error.with_suggestion(name, candidate_names)));
        };
        if call.arguments.len() > parameters.len() {
            fail!(span, "'{name}' takes {} arguments, but {} are given.", parameters.len(), call.arguments.len());
        }
        let mut arguments = Vec::new();
        for (ast_expr, (ty, accepts_vertices)) in call.arguments.iter().zip(&parameters) {
            let argument = if ast_expr.as_name() == Some("_") { Expr::absent() } else { self.bind_expr(ast_expr)? };
            arguments.push(match ty.get_element_type() {
                _ if argument.ty == Type::Void && argument.as_constant().is_some() => argument,
                _ if *accepts_vertices && can_convert(&argument.ty, &Type::VertexSet) => {
                    argument.convert_to(&Type::VertexSet)
                }
                Some(item_type) if !can_convert(&argument.ty, ty) && can_convert(&argument.ty, item_type) => {
                    argument.coerce_for_assignment(ty, ast_expr.span)?
                }
                _ => argument.coerce_for_variable(ty, ast_expr.span)?,
            });
        }
        self.add_cost(parameters.len(), span)?;
        arguments.resize(parameters.len(), Expr::absent());
        Ok(Expr::new(op, arguments, return_type))
    }

    pub(super) fn bind_method_call(&mut self, receiver: &ast::Expr, call: &Call, span: Span) -> BindResult<Expr> {
        reject_distinct(call)?;
        if let Some(package) = self.get_package_path(receiver) {
            return self.bind_query_call(&format!("{package}.{}", call.name.text), call, span, true);
        }
        match call.name.text.to_lowercase().as_str() {
            "getattr" => return self.bind_get_attr(receiver, call, span),
            "filter"
                if let (ExprKind::Method(vertex, neighbor_call), [condition]) =
                    (&receiver.kind, &call.arguments[..]) =>
            {
                return self.bind_neighbor_call(vertex, neighbor_call, Some(condition), span);
            }
            "typename" if call.arguments.is_empty() => {
                let element = self.bind_member_base(receiver)?.value;
                if !matches!(element.ty, Type::Vertex(_) | Type::Edge) {
                    fail!(receiver.span, "typeName expects a vertex or an edge, found {}.", element.ty);
                }
                return Ok(Expr::new(Op::TypeName, [element], Type::Str));
            }
            "neighborattribute" | "edgeattribute" => return self.bind_neighbor_call(receiver, call, None, span),
            _ => {}
        }
        let name = format!(".{}", call.name.text);
        // `S.size()` counts the set even where `S.age` reads its alias.
        let is_element_method = ["outdegree", "neighbors", "setattr", "isdirected"]
            .iter()
            .any(|method_name| call.name.eq_ignore_case(method_name));
        let value =
            if is_element_method { self.bind_member_base(receiver)?.value } else { self.bind_state_expr(receiver)? };
        let value = if is_percentile_accumulator(&value.ty) { value } else { value.to_accumulator_value() };
        let mut arguments = self.bind_arguments(call)?;
        if arguments.len() > 1 && get_entry_types(&value.ty).is_some_and(|(keys, _)| is_anonymous_tuple(keys)) {
            arguments = vec![pack_expressions(arguments)];
        }
        arguments.insert(0, value);
        match resolve_overload(&name, arguments, call, span)? {
            (FunctionImpl::Mutate(mutator), mut arguments, ty) => {
                self.bind_mutator_call(receiver, mutator, arguments.split_off(1), ty)
            }
            (implementation, arguments, ty) => Ok(Expr::new(Op::Call(implementation), arguments, ty)),
        }
    }

    /// Returns `a.b` of `a.b.name(...)`, if it is a package and not a value.
    fn get_package_path(&self, ast_expr: &ast::Expr) -> Option<String> {
        let ExprKind::Member(base, member) = &ast_expr.kind else { return None };
        let package =
            base.as_name().filter(|name| self.symbols.find_element(name).is_none() && !member.text.starts_with('@'))?;
        package.eq_ignore_ascii_case("GDBMS_ALGO").then(|| format!("{package}.{}", member.text))
    }

    fn bind_get_attr(&mut self, receiver: &ast::Expr, call: &Call, span: Span) -> BindResult<Expr> {
        let element = self.bind_member_base(receiver)?.value;
        let ([name, ty], Type::Vertex(_) | Type::Edge) = (&call.arguments[..], &element.ty) else {
            fail!(span, "Expected getAttr(name, \"TYPE\") on a vertex or an edge.")
        };
        let ty = parse_quoted_type(ty)?;
        Ok(Expr::new(Op::Attribute { is_required: true }, [element, self.bind_expr_as(name, &Type::Str)?], ty))
    }
}

pub(crate) fn reject_distinct(call: &Call) -> BindResult<()> {
    if call.is_distinct {
        fail!(call.name.span, "'{}' is not an aggregate, and takes no DISTINCT.", call.name.text);
    }
    Ok(())
}

/// Parses the type that getAttr and evaluate receive as a string literal.
pub(crate) fn parse_quoted_type(ast_expr: &ast::Expr) -> BindResult<Type> {
    fn parse_type_name(text: &str) -> Option<Type> {
        let Some((collection, type_arguments)) = text.strip_suffix('>').and_then(|text| text.split_once('<')) else {
            return oncilla_functions::parse_base_type(text);
        };
        let parse_item_type = |text| oncilla_functions::parse_base_type(text);
        match collection.to_uppercase().as_str() {
            "LIST" => parse_item_type(type_arguments).map(Type::into_list),
            "SET" => parse_item_type(type_arguments).map(Type::into_set),
            "MAP" => type_arguments
                .split_once(',')
                .and_then(|(key, value)| Some(Type::new_map(parse_item_type(key)?, parse_item_type(value)?))),
            _ => None,
        }
    }
    match &ast_expr.kind {
        ExprKind::Str(text) if let Some(ty) = parse_type_name(&text.replace(' ', "")) => Ok(ty),
        _ => fail!(ast_expr.span, "Expected a type name as a string literal, such as \"DOUBLE\" or \"LIST<INT>\"."),
    }
}

/// Selects the first overload that matches `arguments`, and converts them to its parameter types.
fn resolve_overload(
    name: &str,
    arguments: Vec<Expr>,
    call: &Call,
    span: Span,
) -> BindResult<(FunctionImpl, Vec<Expr>, Type)> {
    let argument_types = arguments.iter().map(|argument| &argument.ty).collect_vec();
    if let Some((implementation, (types, result_type))) = find_overloads(name)
        .iter()
        .find_map(|(overload, implementation)| Some((implementation, overload.match_arguments(&argument_types)?)))
    {
        return Ok((
            *implementation,
            arguments.into_iter().zip(&types).map(|(operand, ty)| operand.convert_to(ty)).collect(),
            result_type,
        ));
    }
    let is_method = name.starts_with('.');
    let mut signatures = find_overloads(name)
        .iter()
        .map(|(signature, _)| signature)
        .filter(|overload| !is_method || overload.accepts_receiver(argument_types[0]));
    match signatures.join(" or ") {
        joined_signatures if joined_signatures.is_empty() => {
            let error = Error::invalid(format!("{} has no method '{}'.", argument_types[0], call.name.text));
            let candidates = list_function_names().filter(|function_name| {
                find_overloads(function_name).iter().any(|(overload, _)| overload.accepts_receiver(argument_types[0]))
            });
            Err(Diagnostic::new(
                call.name.span,
                error.with_suggestion(
                    &call.name.text,
                    candidates.filter_map(|method_name| method_name.strip_prefix('.')),
                ),
            ))
        }
        signatures => fail!(
            span,
            "The argument types ({}) do not match {signatures}.",
            argument_types[is_method.into()..].iter().join(", ")
        ),
    }
}
