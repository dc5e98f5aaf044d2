//! Binds `neighborAttribute`, `edgeAttribute` and `filter`, which compute one value for each edge of a vertex.

use oncilla_functions::{get_edge_target, get_vertex_edges};
use oncilla_plan::{Expr, Op};
use oncilla_storage::{CompareOp, Type};
use oncilla_syntax::ast::{Call, ExprKind, Name};
use oncilla_syntax::{Span, ast};

use super::symbol_table::{Symbol, TypeSet, Variable};
use super::{BindResult, Binder, WithSpan};
use crate::bind::coerce::Coerce;

impl Binder<'_> {
    pub(super) fn bind_neighbor_call(
        &mut self,
        vertex: &ast::Expr,
        call: &Call,
        condition: Option<&ast::Expr>,
        span: Span,
    ) -> BindResult<Expr> {
        super::call::reject_distinct(call)?;
        let mut operands = vec![self.bind_member_base(vertex)?.value.coerce_to(&Type::VERTEX, vertex.span)?];
        operands.extend(self.bind_exprs(&call.arguments[..call.arguments.len().min(1)])?);
        let edges = Expr::call_fallible(get_vertex_edges, operands, Type::Edge.into_list());
        let (edge, target) = (self.symbols.allocate_variable(Type::Edge), self.symbols.allocate_variable(Type::VERTEX));
        self.symbols.push_scope();
        let result = self.with_guard(|binder| binder.bind_per_edge_exprs(call, condition, &edge, &target, span));
        self.symbols.pop_scope();
        let (_, (condition, value)) = result?;
        let (ty, target_value) = (
            value.ty.clone().into_bag(),
            Expr::call_infallible(get_edge_target, [self.symbols.read_variable(&edge)], Type::VERTEX),
        );
        Ok(Expr::new(Op::Comprehension(vec![edge.slot, target.slot]), [edges, target_value, condition, value], ty))
    }

    /// Binds the condition and the value. In the condition, a type name refers to the edge or to its target.
    fn bind_per_edge_exprs(
        &mut self,
        call: &Call,
        condition: Option<&ast::Expr>,
        edge: &Variable,
        target: &Variable,
        span: Span,
    ) -> BindResult<(Expr, Expr)> {
        let scope = self.bind_context.scope;
        let vertex_types = scope
            .vertex_types()
            .map(|ty| (&*ty.name, Variable { vertex_types: TypeSet::from_types([ty.id]), ..target.clone() }));
        for (name, variable) in vertex_types.chain(scope.edge_names().map(|(name, _)| (name, edge.clone()))) {
            if self.symbols.find_symbol(name).is_none() {
                self.symbols.declare_symbol(&Name { text: name.to_owned(), span }, Symbol::Variable(variable))?;
            }
        }
        let mut condition =
            condition.map_or(Ok(Expr::constant(true, Type::Bool)), |condition| self.bind_condition(condition))?;
        let parse_quoted_name = |ast_expr: &ast::Expr| match &ast_expr.kind {
            ExprKind::Str(text) => Ok(Name { text: text.clone(), span: ast_expr.span }),
            _ => fail!(ast_expr.span, "Expected a name as a string literal."),
        };
        let read_attribute = |element: &Variable, name: &Name, ty: &Type| {
            Expr::new(
                Op::Attribute { is_required: true },
                [self.symbols.read_variable(element), Expr::from_string(&name.text)],
                ty.clone(),
            )
        };
        let value = match (call.name.text.to_lowercase().as_str(), &call.arguments[..]) {
            ("neighbors", [] | [_]) => self.symbols.read_variable(target),
            ("edgeattribute", [edge_type, name]) => {
                let (edge_type, name) = (parse_quoted_name(edge_type)?, parse_quoted_name(name)?);
                let ty =
                    scope.schema.get_edge_type(scope.get_edge(&edge_type.text).with_span(edge_type.span)?.edge_type);
                read_attribute(
                    edge,
                    &name,
                    &ty.attributes[ty.get_attribute_position(&name.text).with_span(name.span)?].ty,
                )
            }
            ("neighborattribute", [_, vertex_type, name]) => {
                let (vertex_type, name) = (parse_quoted_name(vertex_type)?, parse_quoted_name(name)?);
                let ty = scope.get_vertex_type(&vertex_type.text).with_span(vertex_type.span)?;
                let type_name = Expr::new(Op::TypeName, [self.symbols.read_variable(target)], Type::Str);
                condition = type_name.into_comparison(CompareOp::Equal, Expr::from_string(&ty.name)).and(condition);
                read_attribute(
                    target,
                    &name,
                    &ty.attributes[ty.get_attribute_position(&name.text).with_span(name.span)?].ty,
                )
            }
            _ => fail!(
                span,
                "Expected neighbors([edge type]), edgeAttribute(edge type, name) or neighborAttribute(edge type, \
                 vertex type, name)."
            ),
        };
        Ok((condition, value))
    }
}
