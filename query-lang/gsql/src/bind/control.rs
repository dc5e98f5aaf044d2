//! Binds branches, loops and exceptions.

use oncilla_functions::{FunctionImpl, get_item_type, operators};
use oncilla_plan::{AccumulateOp, AssignmentTarget, Block, BodyStatement, Expr, Op, Statement};
use oncilla_storage::{AccumulatorType, ArithmeticOp, CompareOp, Type, WriteOp};
use oncilla_syntax::ast::{Iteration, Name};
use oncilla_syntax::{Span, ast};

use super::operator::bind_comparison;
use super::symbol_table::Symbol;
use super::{BindResult, Binder};

impl Binder<'_> {
    pub(super) fn bind_branch(
        &mut self,
        subject: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Block)],
        else_block: &ast::Block,
    ) -> BindResult<Block> {
        let (subject, mut bound_branches) =
            (subject.map(|subject| self.bind_case_subject(subject)).transpose()?, Vec::new());
        for (predicate, block) in branches {
            let condition = match &subject {
                None => self.bind_condition(predicate)?,
                Some((is_present, value, span)) => {
                    let (guard, candidate) = self.with_guard(|binder| binder.bind_expr(predicate))?;
                    let equality =
                        bind_comparison(CompareOp::Equal, value.clone(), candidate, span.extend_to(predicate.span))?;
                    guard.into_iter().chain(is_present.clone()).fold(equality, |predicate, guard| guard.and(predicate))
                }
            };
            bound_branches.push((condition, self.bind_block(block)));
        }
        Ok(vec![Statement::If(bound_branches, self.bind_block(else_block))])
    }

    /// Evaluates the subject of CASE once. Returns whether its attributes exist, its value and its span.
    fn bind_case_subject(&mut self, subject: &ast::Expr) -> BindResult<(Option<Expr>, Expr, Span)> {
        let (guard, value) = self.with_guard(|binder| binder.bind_expr(subject))?;
        let Some(guard) = guard else { return Ok((None, self.store_in_variable(value), subject.span)) };
        let (is_present, variable) = (self.store_in_variable(guard), self.symbols.allocate_variable(value.ty.clone()));
        let declaration = vec![Statement::Declare(variable.slot, value)];
        self.prelude.push(Statement::If(vec![(is_present.clone(), declaration)], Vec::new()));
        Ok((Some(is_present), self.symbols.read_variable(&variable), subject.span))
    }

    /// Evaluates `value` once, before the statement, and returns an expression that reads the result.
    pub(super) fn store_in_variable(&mut self, value: Expr) -> Expr {
        if matches!(value.op, Op::Const(_) | Op::Variable(_) | Op::OuterVariable(_)) {
            return value;
        }
        let variable = self.symbols.allocate_variable(value.ty.clone());
        self.prelude.push(Statement::Declare(variable.slot, value));
        self.symbols.read_variable(&variable)
    }

    fn with_loop_scope<T>(&mut self, bind_body: impl FnOnce(&mut Self) -> T) -> T {
        let body_loop_increment = usize::from(self.symbols.clause.is_none());
        (self.local_loop_depth, self.body_loop_depth) =
            (self.local_loop_depth + 1, self.body_loop_depth + body_loop_increment);
        self.symbols.push_scope();
        let result = bind_body(self);
        self.symbols.pop_scope();
        (self.local_loop_depth, self.body_loop_depth) =
            (self.local_loop_depth - 1, self.body_loop_depth - body_loop_increment);
        result
    }

    /// Binds an INT that is evaluated once, before the statement.
    fn bind_counter(&mut self, value: &ast::Expr) -> BindResult<Expr> {
        self.bind_expr_as(value, &Type::Int).map(|value| self.declare_counter(value))
    }

    fn declare_counter(&mut self, value: Expr) -> Expr {
        let slot = self.symbols.allocate_variable(Type::Int).slot;
        self.prelude.push(Statement::Declare(slot, value));
        Expr::variable(slot, Type::Int)
    }

    pub(super) fn bind_while(
        &mut self,
        condition: &ast::Expr,
        limit: Option<&ast::Expr>,
        body: &ast::Block,
    ) -> BindResult<Block> {
        let remaining_count = limit.map(|limit| self.bind_counter(limit)).transpose()?;
        let (mut condition, mut body) =
            self.with_loop_scope(|binder| Ok((binder.bind_condition(condition)?, binder.bind_block(body))))?;
        if let Some(remaining_count) = remaining_count {
            body.insert(0, create_increment(&remaining_count, Expr::from_int(-1)));
            condition = remaining_count.into_comparison(CompareOp::NotEqual, Expr::from_int(0)).and(condition);
        }
        Ok(vec![Statement::While(condition, body)])
    }

    pub(super) fn bind_foreach(
        &mut self,
        variables: &[Name],
        iteration: &Iteration,
        body: &ast::Block,
    ) -> BindResult<Block> {
        let ast_collection = match iteration {
            Iteration::Collection(collection) => collection,
            Iteration::Range(bounds) => return self.bind_range_loop(variables, bounds, body),
        };
        let mut collection = self.bind_expr(ast_collection)?;
        if let Some(AccumulatorType::GroupBy { keys, values }) = collection.ty.as_accumulator() {
            let row_type = Type::new_tuple(keys.fields().iter().chain(values.fields()).cloned());
            collection = Expr::call_infallible(operators::flatten_groups, [collection], row_type.into_list());
        }
        let Some(item_type) = get_item_type(&collection.ty).filter(|ty| *ty != Type::Void) else {
            fail!(ast_collection.span, "FOREACH expects a collection, found {}.", collection.ty)
        };
        if variables.len() > 1 && variables.len() != item_type.fields().len() {
            fail!(ast_collection.span, "Each item is {item_type}, which does not have {} fields.", variables.len());
        }
        let mut item = self.symbols.allocate_variable(item_type);
        item.vertex_types = self.infer_vertex_types(ast_collection);
        let body = self.with_loop_scope(|binder| {
            let mut statements = Vec::new();
            for (position, name) in variables.iter().enumerate() {
                let mut variable = item.clone();
                if variables.len() > 1 {
                    let field = binder.symbols.read_variable(&item).into_field(position);
                    variable = binder.symbols.allocate_variable(field.ty.clone());
                    statements.push(Statement::Declare(variable.slot, field));
                }
                binder.symbols.declare_symbol(name, Symbol::Variable(variable))?;
            }
            statements.extend(binder.bind_block(body));
            Ok(statements)
        })?;
        Ok(vec![Statement::Foreach(item.slot, collection, body)])
    }

    fn bind_range_loop(&mut self, variables: &[Name], bounds: &[ast::Expr], body: &ast::Block) -> BindResult<Block> {
        let [name] = variables else { fail!(variables[1].span, "FOREACH over a RANGE takes exactly one variable.") };
        let (first_value, last_value) = (self.bind_counter(&bounds[0])?, self.bind_expr_as(&bounds[1], &Type::Int)?);
        let step = bounds.get(2).map(|step| self.bind_counter(step)).transpose()?;
        // The loop counts from 0, because the number after the last one may overflow.
        let operands = [first_value.clone(), last_value, step.clone().unwrap_or(Expr::from_int(1))];
        let last_index =
            self.declare_counter(Expr::call_infallible(operators::get_last_range_index, operands, Type::Int));
        let index = self.declare_counter(Expr::from_int(0));
        let item = match step {
            Some(step) => Expr::new(
                Op::Call(FunctionImpl::Vectorized(operators::get_range_item)),
                [first_value, index.clone(), step],
                Type::Int,
            ),
            None if bounds[0].kind == ast::ExprKind::Integer(0) => index.clone(),
            None => Expr::new(Op::Arithmetic(ArithmeticOp::Add), [first_value, index.clone()], Type::Int),
        };
        let loop_variable = self.symbols.allocate_variable(Type::Int);
        let mut block = vec![Statement::Declare(loop_variable.slot, item), create_increment(&index, Expr::from_int(1))];
        block.extend(self.with_loop_scope(|binder| {
            binder.symbols.declare_symbol(name, Symbol::Variable(loop_variable)).map(|()| binder.bind_block(body))
        })?);
        Ok(vec![Statement::While(index.into_comparison(CompareOp::LessOrEqual, last_index), block)])
    }

    fn resolve_exception(&self, name: &Name) -> BindResult<i64> {
        match self.symbols.find_symbol(&name.text) {
            Some(&Symbol::Exception(code)) => Ok(code),
            _ => fail!(name.span, "There is no exception '{0}'. Declare it, as in EXCEPTION {0} (40001).", name.text),
        }
    }

    pub(super) fn bind_raise(&mut self, name: &Name, message: Option<&ast::Expr>) -> BindResult<Block> {
        let message =
            message.map_or(Ok(Expr::from_string(&name.text)), |message| self.bind_expr_as(message, &Type::Str))?;
        Ok(vec![Statement::Raise(self.resolve_exception(name)?, message)])
    }

    pub(super) fn bind_try(
        &mut self,
        body: &ast::Block,
        handlers: &[(Name, ast::Block)],
        else_block: Option<&[ast::Statement]>,
    ) -> BindResult<Block> {
        let (body, mut bound_handlers) = (self.bind_block(body), Vec::new());
        for (name, block) in handlers {
            bound_handlers.push((Some(self.resolve_exception(name)?), self.bind_block(block)));
        }
        bound_handlers.extend(else_block.map(|block| (None, self.bind_block(block))));
        Ok(vec![BodyStatement::Try(body, bound_handlers).into()])
    }
}

fn create_increment(counter: &Expr, increment: Expr) -> Statement {
    let Op::Variable(slot) = counter.op else { unreachable!("a counter is a variable") };
    Statement::Accumulate(AssignmentTarget::Local(slot, Type::Int), AccumulateOp::Scalar(WriteOp::Add), increment)
}
