//! Binds blocks, and dispatches each kind of statement.

use std::sync::Arc;

use oncilla_functions::{FunctionImpl, delete_element};
use oncilla_plan::{Block, BodyStatement, ColumnMapping, Expr, InsertColumns, MappingTarget, Op, Statement};
use oncilla_storage::{Type, ensure_stack};
use oncilla_syntax::Span;
use oncilla_syntax::ast::{self, ExprKind, StatementKind, TypedValue};

use super::coerce::pack_expressions;
use super::limits::MAX_ERRORS;
use super::symbol_table::Symbol;
use super::{BindResult, Binder, WithSpan};
use crate::bind::coerce::Coerce;

impl Binder<'_> {
    /// Records the diagnostic of each invalid statement, and continues with the next.
    pub(super) fn bind_block(&mut self, ast_statements: &[ast::Statement]) -> Block {
        self.bind_statements(ast_statements.iter())
    }

    pub(super) fn bind_statements<'w>(&mut self, ast_statements: impl Iterator<Item = &'w ast::Statement>) -> Block {
        let (mut block, outer_prelude) = (Vec::new(), std::mem::take(&mut self.prelude));
        self.symbols.push_scope();
        for statement in ast_statements {
            if self.errors.len() >= MAX_ERRORS || self.is_over_cost_limit() && !self.errors.is_empty() {
                break;
            }
            let result = ensure_stack(|| self.with_guard(|binder| binder.bind_statement(statement)));
            block.append(&mut self.prelude);
            match result {
                Ok((guard, statements)) => block.extend(apply_guard(guard, statements, &statement.kind)),
                Err(diagnostic) => {
                    self.errors.push(diagnostic);
                    self.poison_declared_names(&statement.kind);
                }
            }
        }
        self.symbols.pop_scope();
        self.prelude = outer_prelude;
        block
    }

    /// Suppresses follow-up errors for the names that an invalid `statement` declares.
    fn poison_declared_names(&mut self, statement: &StatementKind) {
        let declared_names: Vec<&str> = match statement {
            StatementKind::Declare(declaration) => {
                declaration.declarators.iter().map(|declarator| declarator.name.text.as_str()).collect()
            }
            StatementKind::Tuple(ast::TupleDef { name, .. })
            | StatementKind::TypeAlias(name, _)
            | StatementKind::File(name, _) => vec![&name.text],
            StatementKind::Assign(target, _) | StatementKind::Select(Some(target), _) => {
                target.as_name().into_iter().collect()
            }
            StatementKind::Select(None, select) => select.into.iter().map(|table| table.text.as_str()).collect(),
            _ => Vec::new(),
        };
        for name in declared_names {
            if self.symbols.find_symbol(name).is_none() {
                self.symbols.declare_in_query_scope(name, Symbol::Poisoned);
            }
        }
    }

    fn bind_statement(&mut self, ast_statement: &ast::Statement) -> BindResult<Block> {
        use StatementKind::*;
        let span = ast_statement.span;
        let declare_symbol =
            |binder: &mut Self, name, symbol| binder.symbols.declare_symbol(name, symbol).map(|()| Vec::new());
        match &ast_statement.kind {
            Tuple(definition) => {
                let ty = Type::Tuple(Arc::new(self.bind_tuple_type(definition)?));
                declare_symbol(self, &definition.name, Symbol::Type(ty))
            }
            TypeAlias(name, ty) => {
                let ty = self.bind_type(ty)?;
                declare_symbol(self, name, Symbol::Type(ty))
            }
            Exception(name, code) => match i64::try_from(*code) {
                Ok(code) => declare_symbol(self, name, Symbol::Exception(code)),
                Err(_) => fail!(span, "The code {code} is out of range for INT."),
            },
            VirtualEdge(_) if self.symbols.is_outermost() => Ok(Vec::new()),
            VirtualEdge(_) => fail!(span, "A virtual edge type must be declared outside branches and loops."),
            Declare(declaration) => self.bind_declaration(declaration),
            File(name, path) => self.bind_file_declaration(name, path),
            Assign(target, value) => self.bind_assignment(target, value),
            Accumulate(target, value) => self.bind_accumulation(target, value),
            Evaluate(call) if let Some(reset) = call.as_call_of("reset_collection_accum") => {
                self.bind_reset(reset, span)
            }
            Evaluate(call) => Ok(vec![Statement::Evaluate(match &call.kind {
                ExprKind::Call(function) => self.bind_call(function, call.span, false)?,
                ExprKind::Method(..) => self.bind_state_expr(call)?,
                _ => fail!(span, "This expression has no effect. Assign it, or PRINT it."),
            })]),
            Select(target, select) => self.bind_select(target.as_ref(), select),
            Branch { subject, branches, else_block } => self.bind_branch(subject.as_ref(), branches, else_block),
            While { condition, limit, body } => self.bind_while(condition, limit.as_ref(), body),
            Foreach { variables, iteration, body } => self.bind_foreach(variables, iteration, body),
            Break | Continue if self.local_loop_depth == 0 => {
                fail!(span, "BREAK and CONTINUE are allowed only in a loop.")
            }
            Break => Ok(vec![Statement::Break]),
            Continue => Ok(vec![Statement::Continue]),
            Return(value) => self.bind_return(value.as_ref(), span),
            Raise(name, message) => self.bind_raise(name, message.as_ref()),
            Try { body, handlers, else_block } => self.bind_try(body, handlers, else_block.as_deref()),
            Print { items, filter, to_csv } => self.bind_print(items, filter.as_ref(), to_csv.as_ref()),
            Insert(insert) => self.bind_insert(insert),
            Delete(element) => {
                let value = self.bind_member_base(element)?.value;
                if !matches!(value.ty, Type::Vertex(_) | Type::Edge) {
                    fail!(element.span, "DELETE expects a vertex or an edge, found {}.", value.ty);
                }
                Ok(vec![Statement::Evaluate(Expr::new(
                    Op::Call(FunctionImpl::Write(delete_element)),
                    [value],
                    Type::Void,
                ))])
            }
        }
    }

    fn bind_return(&mut self, value: Option<&ast::Expr>, span: Span) -> BindResult<Block> {
        let return_type = self.return_type.clone();
        let value = match value {
            Some(_) if return_type == Type::Void => {
                fail!(span, "To return a value, the query needs RETURNS (type) in its header.")
            }
            Some(value) => Some(self.bind_state_expr(value)?.coerce_for_assignment(&return_type, value.span)?),
            None => None,
        };
        Ok(vec![BodyStatement::Return(value).into()])
    }

    /// Binds the name of a vertex type, or a variable that holds one.
    pub(super) fn bind_type_name(&mut self, ast_expr: &ast::Expr) -> BindResult<Expr> {
        match ast_expr.as_name().filter(|name| {
            self.symbols
                .find_variable(name)
                .is_none_or(|variable| !oncilla_functions::can_hold_type_names(&variable.ty))
        }) {
            Some(name) => {
                self.bind_context.scope.get_vertex_type(name).map(|_| Expr::from_string(name)).with_span(ast_expr.span)
            }
            None => self.bind_expr_as(ast_expr, &Type::Str),
        }
    }

    fn bind_insert(&mut self, ast::Insert { target, columns, values }: &ast::Insert) -> BindResult<Block> {
        let columns: Option<Vec<String>> =
            columns.as_ref().map(|names| names.iter().map(|name| name.text.clone()).collect());
        let mut is_vertex = false;
        let mut operands = vec![match self
            .symbols
            .find_variable(&target.text)
            .filter(|variable| oncilla_functions::can_hold_type_names(&variable.ty))
        {
            Some(_) => self.bind_expr_as(&target.into(), &Type::Str)?,
            None => {
                let mapping =
                    ColumnMapping::new(self.bind_context.scope, &target.text, columns.as_deref(), values.len());
                is_vertex = matches!(mapping.with_span(target.span)?.target, MappingTarget::Vertex { .. });
                Expr::from_string(&target.text)
            }
        }];
        for TypedValue { expr, .. } in values {
            operands.push(match &expr.kind {
                ExprKind::Name(name) if name == "_" => Expr::absent(),
                ExprKind::Bag(parts) => pack_expressions(self.bind_exprs(parts)?),
                _ => match self.bind_expr(expr)? {
                    value if value.ty == Type::Void && value.as_constant().is_none() => {
                        fail!(expr.span, "This expression has no value to insert.")
                    }
                    value => value,
                },
            });
        }
        let endpoint_columns = ["from", "to"]
            .map(|endpoint| columns.iter().flatten().position(|column| column.eq_ignore_ascii_case(endpoint)));
        for (index, value) in values.iter().enumerate() {
            let is_endpoint = !is_vertex
                && (0..2).any(|endpoint_index| endpoint_columns[endpoint_index].unwrap_or(endpoint_index) == index);
            if let Some(ty) = value.vertex_type.as_ref().filter(|_| !is_endpoint) {
                fail!(ty.span, "A vertex type is allowed only after an endpoint of an edge.");
            }
        }
        for (endpoint_index, endpoint_column) in endpoint_columns.into_iter().enumerate() {
            let ty = values.get(endpoint_column.unwrap_or(endpoint_index)).and_then(|value| value.vertex_type.as_ref());
            operands.push(ty.map_or(Ok(Expr::absent()), |ty| self.bind_type_name(ty))?);
        }
        Ok(vec![Statement::Evaluate(Expr::new(Op::Insert(InsertColumns { names: columns }), operands, Type::Void))])
    }
}

/// A statement that reads an attribute which its vertex or edge lacks is skipped.
fn apply_guard(guard: Option<Expr>, block: Block, statement: &StatementKind) -> Block {
    match guard.filter(|_| {
        !matches!(statement, StatementKind::Declare(_) | StatementKind::Select(..) | StatementKind::Print { .. })
    }) {
        Some(guard) => vec![Statement::If(vec![(guard, block)], Vec::new())],
        None => block,
    }
}
