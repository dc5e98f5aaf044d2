//! Binds member access: attributes, accumulators of vertices and edges, and fields of tuples.

use itertools::Itertools;
use oncilla_functions::{
    canonicalize_edge, convert_to_string, find_common_attribute_type, get_edge_source, get_edge_target, operators,
};
use oncilla_plan::{AccumulatorId, Expr, MemberReference, Op};
use oncilla_storage::{
    Attribute, EdgeTypeId, Error, Result, Scope, SetOp, TupleType, Type, VertexTypeId, ensure_stack,
};
use oncilla_syntax::ast::{BinaryOp, ExprKind, Name};
use oncilla_syntax::{Diagnostic, Span, ast};

use super::symbol_table::{Symbol, TypeSet, Variable};
use super::{BindResult, Binder, WithSpan};
use crate::bind::coerce::Coerce;

/// The expression before a dot, with its inferred vertex or edge types.
pub(super) struct MemberBase {
    pub(super) value: Expr,
    vertex_types: TypeSet<VertexTypeId>,
    edge_types: TypeSet<EdgeTypeId>,
}

/// A vertex or edge type in which an attribute is looked up.
struct CandidateType<'a> {
    name: &'a str,
    attributes: Vec<&'a Attribute>,
    is_expected: bool,
}

impl CandidateType<'_> {
    fn find_attribute_type(&self, name: &str) -> Option<&Type> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.ty)
    }
}

/// Every vertex type, or every edge type, and whether the inferred types of `element` are exhaustive.
fn get_candidate_types<'a>(scope: Scope<'a>, element: &MemberBase) -> (Vec<CandidateType<'a>>, bool) {
    if element.value.ty == Type::Edge {
        let candidates = scope.edge_types().map(|ty| CandidateType {
            name: &ty.name,
            attributes: ty.attributes.iter().collect(),
            is_expected: element.edge_types.may_contain(&ty.id),
        });
        return (candidates.collect(), element.edge_types.is_exhaustive);
    }
    let candidates = scope.vertex_types().map(|ty| CandidateType {
        name: &ty.name,
        attributes: ty.attributes.iter().chain([&ty.primary_id]).collect(),
        is_expected: element.vertex_types.may_contain(&ty.id),
    });
    (candidates.collect(), element.vertex_types.is_exhaustive)
}

pub(crate) fn find_field_position(tuple: &TupleType, name: &str) -> Result<usize> {
    let candidate_names = tuple.fields.iter().map(|(field, _)| field.as_str());
    tuple.find_field(name).ok_or_else(|| {
        Error::invalid(format!("The tuple has no field '{name}'.")).with_suggestion(name, candidate_names)
    })
}

impl Binder<'_> {
    pub(super) fn bind_member_base(&mut self, ast_expr: &ast::Expr) -> BindResult<MemberBase> {
        match ast_expr.as_name().and_then(|name| Some((name, self.symbols.find_element(name)?.clone()))) {
            Some((name, symbol)) if self.aggregation.is_none() => {
                self.bind_symbol_as_base(&symbol, name, ast_expr.span)
            }
            _ => {
                let value = self.bind_expr(ast_expr)?;
                Ok(MemberBase {
                    vertex_types: TypeSet::from_declared_type(&value.ty),
                    edge_types: TypeSet::unknown(),
                    value,
                })
            }
        }
    }

    fn bind_symbol_as_base(&mut self, symbol: &Symbol, name: &str, span: Span) -> BindResult<MemberBase> {
        let (vertex_types, edge_types) = match symbol {
            Symbol::Variable(variable) => (variable.vertex_types.clone(), TypeSet::unknown()),
            Symbol::EdgeAlias(_, type_set) => (TypeSet::unknown(), type_set.clone()),
            _ => (TypeSet::unknown(), TypeSet::unknown()),
        };
        let value = self.symbols.read_symbol(symbol, name, span)?.to_accumulator_value();
        Ok(MemberBase { value, vertex_types, edge_types })
    }

    /// Binds an attribute without an alias, or an id as a string, if the clause has an implicit vertex or edge.
    pub(super) fn bind_implicit_attribute(&mut self, name: &str, span: Span) -> Option<BindResult<Expr>> {
        let symbol = self.symbols.clause.as_ref()?.implicit_element.clone()?;
        let format_id = |vertex| Expr::call_infallible(convert_to_string, [vertex], Type::Str);
        let format_endpoint_id = |get_endpoint: operators::Constructor, edge| {
            format_id(Expr::call_infallible(get_endpoint, [edge], Type::VERTEX))
        };
        Some(self.bind_symbol_as_base(&symbol, name, span).and_then(|element| {
            let name = Name { text: name.to_owned(), span };
            match (name.text.to_lowercase().as_str(), &element.value.ty) {
                ("primary_id", Type::Vertex(_)) => self.bind_built_in_member(element, &name, format_id),
                ("from_id", Type::Edge) => {
                    self.bind_built_in_member(element, &name, |edge| format_endpoint_id(get_edge_source, edge))
                }
                ("to_id", Type::Edge) => {
                    self.bind_built_in_member(element, &name, |edge| format_endpoint_id(get_edge_target, edge))
                }
                _ => self.bind_property(element, &name),
            }
        }))
    }

    /// A member such as `type`, which `build_member` computes where the element's type has no attribute of that name.
    fn bind_built_in_member(
        &mut self,
        element: MemberBase,
        name: &Name,
        build_member: impl FnOnce(Expr) -> Expr,
    ) -> BindResult<Expr> {
        let (candidates, is_exhaustive) = get_candidate_types(self.bind_context.scope, &element);
        let declares_attribute = |candidate: &CandidateType<'_>| candidate.find_attribute_type(&name.text).is_some();
        self.record_references(candidates.iter().filter(|candidate| !declares_attribute(candidate)), name, false);
        if !candidates
            .iter()
            .any(|candidate| (candidate.is_expected || !is_exhaustive) && declares_attribute(candidate))
        {
            return Ok(build_member(element.value));
        }
        if candidates.iter().all(|candidate| !candidate.is_expected || declares_attribute(candidate)) {
            return self.bind_attribute_read(element, name);
        }
        let element_copy = self.copy_expr(&element.value, name.span)?;
        let (Some(is_declared), attribute) = self.with_guard(|binder| binder.bind_attribute_read(element, name))?
        else {
            fail!(
                name.span,
                "Only some types have an attribute '{}'. Assign the vertex or edge to a variable first.",
                name.text
            )
        };
        // The built-in members are strings, so the attribute must be converted to one.
        let attribute = if attribute.ty == Type::Str {
            attribute
        } else {
            Expr::call_infallible(convert_to_string, [attribute], Type::Str)
        };
        let operands =
            [is_declared.into_negation(), attribute, Expr::constant(false, Type::Bool), build_member(element_copy)];
        Ok(Expr::new(Op::Coalesce, operands, Type::Str))
    }

    fn bind_attribute_read(&mut self, element: MemberBase, name: &Name) -> BindResult<Expr> {
        let ty = self.resolve_attribute_type(&element, name)?;
        // A guard would evaluate the element a second time, so one with side effects has none.
        let is_required = self.requires_attributes || !element.value.is_pure();
        Ok(Expr::new(Op::Attribute { is_required }, [element.value, Expr::from_string(&name.text)], ty))
    }

    pub(super) fn bind_alias_attribute(&mut self, alias: &Symbol, name: &Name) -> BindResult<Expr> {
        let element = self.bind_symbol_as_base(alias, &name.text, name.span)?;
        self.bind_property(element, name)
    }

    pub(super) fn bind_member(&mut self, base: &ast::Expr, name: &Name, is_previous: bool) -> BindResult<Expr> {
        let element = self.bind_member_base(base)?;
        if !name.text.starts_with('@') {
            return self.bind_property(element, name);
        }
        match (self.symbols.find_symbol(&name.text).cloned(), &element.value.ty) {
            (Some(Symbol::VertexAccumulator(id, ty)), Type::Vertex(_)) => {
                if let Some(cached_variable) = self.find_cached_accumulator(&element.value, id).filter(|_| !is_previous)
                {
                    return Ok(self.symbols.read_variable(cached_variable));
                }
                if is_previous && !self.symbols.is_in_select() {
                    fail!(name.span, "An accumulator has a previous value only inside SELECT.");
                }
                self.symbols
                    .clause
                    .iter_mut()
                    .for_each(|clause| clause.previous_value_accumulators.extend(is_previous.then_some(id)));
                Ok(Expr::new(Op::Accumulator { id, is_previous }, [element.value], ty))
            }
            (Some(Symbol::EdgeAccumulator(..)), _) if is_previous => {
                fail!(name.span, "Only an accumulator of a vertex has a previous value.")
            }
            (Some(Symbol::EdgeAccumulator(states, ty)), Type::Edge) => {
                let edge = Expr::call_infallible(canonicalize_edge, [element.value], Type::Edge);
                Ok(Expr::call_infallible(operators::get_map_value, [self.symbols.read_variable(&states), edge], ty))
            }
            (None | Some(Symbol::Poisoned), _) => Err(self.symbols.undeclared_diagnostic(&name.text, name.span)),
            (_, other_type) => fail!(base.span, "A value of type {other_type} has no accumulator '{}'.", name.text),
        }
    }

    /// The variable that caches accumulator `id` of `vertex` while POST-ACCUM runs.
    pub(super) fn find_cached_accumulator(&self, vertex: &Expr, id: AccumulatorId) -> Option<&Variable> {
        let Op::Variable(slot) = vertex.op else { return None };
        self.symbols.clause.as_ref()?.cached_accumulators.get(&(slot, id))
    }

    pub(super) fn bind_property(&mut self, element: MemberBase, name: &Name) -> BindResult<Expr> {
        match &element.value.ty {
            Type::Tuple(tuple) => {
                let position = find_field_position(tuple, &name.text).with_span(name.span)?;
                Ok(element.value.into_field(position))
            }
            Type::Vertex(_) | Type::Edge if name.text == "type" => {
                self.bind_built_in_member(element, name, |element| Expr::new(Op::TypeName, [element], Type::Str))
            }
            Type::Vertex(_) | Type::Edge => self.bind_attribute_read(element, name),
            Type::VertexSet => {
                fail!(
                    name.span,
                    "A vertex set has no member '{}'. Use SELECT or PRINT to access its vertices.",
                    name.text
                )
            }
            other_type => fail!(name.span, "{other_type} has no field '{}'.", name.text),
        }
    }

    /// The type of the attribute `name`. Adds a guard if `element` may lack it.
    pub(super) fn resolve_attribute_type(&mut self, element: &MemberBase, name: &Name) -> BindResult<Type> {
        let ((candidates, is_exhaustive), is_edge) =
            (get_candidate_types(self.bind_context.scope, element), element.value.ty == Type::Edge);
        let find_attribute_type = |candidate: &CandidateType<'_>| candidate.find_attribute_type(&name.text).cloned();
        let iter_expected_types = || candidates.iter().filter(|candidate| candidate.is_expected);
        self.record_references(
            candidates.iter().filter(|candidate| find_attribute_type(candidate).is_some()),
            name,
            true,
        );
        let mut types = iter_expected_types().filter_map(find_attribute_type).collect_vec();
        if types.is_empty() && (!is_exhaustive || iter_expected_types().next().is_none()) {
            types.extend(candidates.iter().filter_map(find_attribute_type));
        }
        if candidates
            .iter()
            .any(|candidate| (candidate.is_expected || !is_exhaustive) && find_attribute_type(candidate).is_none())
            && element.value.is_pure()
        {
            let element = self.copy_expr(&element.value, name.span)?;
            self.guards.push(Expr::new(Op::HasAttribute(name.text.clone()), [element], Type::Bool));
        }
        self.has_unknown_attribute |= types.is_empty();
        let common_type = find_common_attribute_type(&name.text, &types, "Name one type in FROM, or use getAttr.")
            .with_span(name.span)?;
        common_type.ok_or_else(|| missing_attribute_diagnostic(&iter_expected_types().collect_vec(), is_edge, name))
    }

    fn record_references<'c>(
        &mut self,
        candidates: impl Iterator<Item = &'c CandidateType<'c>>,
        name: &Name,
        is_attribute: bool,
    ) {
        self.member_references.extend(candidates.filter(|candidate| candidate.is_expected).map(|candidate| {
            MemberReference { type_name: candidate.name.to_owned(), name: name.text.clone(), is_attribute }
        }));
    }

    /// Infers the types of the vertices that `ast_expr` evaluates to.
    pub(super) fn infer_vertex_types(&self, ast_expr: &ast::Expr) -> TypeSet<VertexTypeId> {
        let resolve_type_name = |name| {
            self.bind_context
                .scope
                .find_vertex_type(name)
                .map_or_else(TypeSet::unknown, |ty| TypeSet::from_types([ty.id]))
        };
        ensure_stack(|| match &ast_expr.kind {
            ExprKind::Name(name) => match self.symbols.find_variable(name) {
                Some(Variable { vertex_types: type_set, .. }) => {
                    TypeSet { is_exhaustive: type_set.is_exhaustive && self.body_loop_depth == 0, ..type_set.clone() }
                }
                None => resolve_type_name(name),
            },
            ExprKind::AllVertices(type_expr) => match type_expr.as_name() {
                Some(name)
                    if !self
                        .symbols
                        .find_variable(name)
                        .is_some_and(|variable| oncilla_functions::can_hold_type_names(&variable.ty)) =>
                {
                    resolve_type_name(name)
                }
                _ => TypeSet::unknown(),
            },
            ExprKind::Seeds(seeds) => {
                seeds.iter().map(|seed| self.infer_vertex_types(seed)).fold(TypeSet::from_types([]), TypeSet::union)
            }
            ExprKind::Binary(BinaryOp::Set(SetOp::Union), left, right) => {
                self.infer_vertex_types(left).union(self.infer_vertex_types(right))
            }
            ExprKind::Binary(BinaryOp::Set(_), left, _) => self.infer_vertex_types(left),
            ExprKind::Call(call)
                if call.name.eq_ignore_case("to_vertex") || call.name.eq_ignore_case("to_vertex_set") =>
            {
                match call.arguments.last().map(|argument| &argument.kind) {
                    Some(ExprKind::Str(name)) => resolve_type_name(name),
                    _ => TypeSet::unknown(),
                }
            }
            _ => TypeSet::unknown(),
        })
    }
}

fn missing_attribute_diagnostic(candidates: &[&CandidateType<'_>], is_edge: bool, name: &Name) -> Diagnostic {
    let (capitalized_kind, kind) = if is_edge { ("Edge", "edge") } else { ("Vertex", "vertex") };
    let message = match candidates {
        [candidate] => format!("{capitalized_kind} type '{}' has no attribute '{}'.", candidate.name, name.text),
        _ => format!("No candidate {kind} type has an attribute '{}'.", name.text),
    };
    let candidate_names =
        candidates.iter().flat_map(|candidate| &candidate.attributes).map(|attribute| attribute.name.as_str());
    Diagnostic::new(name.span, Error::invalid(message).with_suggestion(&name.text, candidate_names))
}
