//! Binds POST-ACCUM, in which a statement observes earlier writes to the accumulators of its vertex.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oncilla_functions::{FunctionImpl, find_overloads};
use oncilla_plan::{AccumulateOp, AssignmentTarget, Block, Expr, Op, Slot, Statement, iter_statements};
use oncilla_storage::Type;
use oncilla_syntax::ast::{self, ExprKind, Name, StatementKind};

use super::symbol_table::{Stage, Symbol, Variable, VisibleAliases};
use super::{BindResult, Binder};

impl Binder<'_> {
    /// Returns one block for each alias of each clause.
    pub(super) fn bind_post_accum(
        &mut self,
        clauses: &[(Option<Name>, ast::Block)],
        selected_alias: Option<Slot>,
    ) -> BindResult<Vec<(Slot, Block)>> {
        let (visible_aliases, mut blocks) = (self.symbols.clause_mut().visible_aliases.clone(), Vec::new());
        for (explicit_alias, statements) in clauses {
            self.symbols.clause_mut().visible_aliases.clone_from(&visible_aliases);
            let explicit_alias = explicit_alias.as_ref().map(|alias| self.resolve_vertex_alias(alias)).transpose()?;
            let referenced_aliases = statements
                .iter()
                .map(|statement| explicit_alias.or_else(|| self.find_referenced_alias(statement)))
                .collect_vec();
            let Some(mut alias) = referenced_aliases.iter().flatten().next().copied().or(selected_alias) else {
                fail!(statements[0].span, "Specify the vertex alias of this clause, as in POST-ACCUM (v).")
            };
            // A statement that references no alias uses the alias of the preceding statement.
            let statement_aliases = referenced_aliases.into_iter().map(|referenced_alias| {
                alias = referenced_alias.unwrap_or(alias);
                alias
            });
            let aliased_statements = statement_aliases.zip(statements).collect_vec();
            for alias in aliased_statements.iter().map(|&(alias, _)| alias).unique() {
                if let Some(visible_aliases) =
                    visible_aliases.as_ref().filter(|visible_aliases| !visible_aliases.slots.contains(&alias))
                {
                    fail!(statements[0].span, "This alias cannot be used here: {}.", visible_aliases.reason);
                }
                let alias_statements = aliased_statements
                    .iter()
                    .filter(|(statement_alias, _)| *statement_alias == alias)
                    .map(|&(_, statement)| statement)
                    .collect_vec();
                blocks.push((alias, self.bind_post_accum_block(alias, &alias_statements)?));
            }
        }
        Ok(blocks)
    }

    fn find_alias_slot(&self, name: &str, is_before_dot: bool) -> Option<Slot> {
        match if is_before_dot { self.symbols.find_element(name) } else { self.symbols.find_symbol(name) } {
            Some(&Symbol::Variable(Variable { slot, is_in_clause: true, .. })) => Some(slot),
            _ => None,
        }
    }

    fn find_referenced_alias(&self, statement: &ast::Statement) -> Option<Slot> {
        statement.get_expressions().into_iter().flat_map(ast::Expr::iter_descendants).find_map(|subexpression| {
            match &subexpression.kind {
                ExprKind::Member(base, _) => self.find_alias_slot(base.as_name()?, true),
                _ => self.find_alias_slot(subexpression.as_name()?, false),
            }
        })
    }

    fn bind_post_accum_block(&mut self, alias: Slot, statements: &[&ast::Statement]) -> BindResult<Block> {
        let clause = self.symbols.clause_mut();
        (clause.stage, clause.visible_aliases) = (
            Stage::PostAccum,
            Some(VisibleAliases::from_slots([alias], "a POST-ACCUM runs on the vertices of one alias")),
        );
        self.bind_with_cached_accumulators(alias, statements, true)
    }

    /// Binds a clause with one row for each vertex of `alias`. Caches in variables the accumulators that a method
    /// modifies and, if `reads_own_writes`, those that are read after a write.
    pub(super) fn bind_with_cached_accumulators(
        &mut self,
        alias: Slot,
        statements: &[&ast::Statement],
        reads_own_writes: bool,
    ) -> BindResult<Block> {
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for name in self.find_accumulators_to_cache(alias, statements, reads_own_writes) {
            let Some(Symbol::VertexAccumulator(id, ty)) = self.symbols.find_symbol(name).cloned() else { continue };
            let (variable, vertex) = (self.symbols.allocate_variable(ty.clone()), Expr::variable(alias, Type::VERTEX));
            loads.push(Statement::Declare(
                variable.slot,
                Expr::new(Op::Accumulator { id, is_previous: false }, [vertex.clone()], ty),
            ));
            stores.push(Statement::Accumulate(
                AssignmentTarget::Vertex(id, vertex),
                AccumulateOp::ASSIGN,
                self.symbols.read_variable(&variable),
            ));
            self.symbols.clause_mut().cached_accumulators.insert((alias, id), variable);
        }
        let block = self.bind_statements(statements.iter().copied());
        let cached_accumulators = std::mem::take(&mut self.symbols.clause_mut().cached_accumulators);
        // Storing the cached value would overwrite the inputs from other vertices.
        let updates_cached_accumulator = |statement: &Statement| {
            matches!(statement,
            Statement::Accumulate(AssignmentTarget::Vertex(id, _), ..)
                if cached_accumulators.contains_key(&(alias, *id)))
        };
        if iter_statements(&block).any(updates_cached_accumulator) {
            fail!(
                statements[0].span,
                "This clause reads an accumulator after changing it, and also changes it on other vertices. Move one \
                 of the two to a separate clause."
            );
        }
        Ok([loads, block, stores].into_iter().flatten().collect())
    }

    fn find_accumulators_to_cache<'w>(
        &self,
        alias: Slot,
        statements: &[&'w ast::Statement],
        reads_own_writes: bool,
    ) -> Vec<&'w str> {
        let find_accumulator = |mut ast_expr: &'w ast::Expr| loop {
            match &ast_expr.kind {
                ExprKind::Member(base, name) if name.text.starts_with('@') => {
                    return (self.find_alias_slot(base.as_name()?, true) == Some(alias))
                        .then_some((name.text.as_str(), name.span.start));
                }
                ExprKind::Subscript(base, _) | ExprKind::Member(base, _) => ast_expr = base,
                _ => return None,
            }
        };
        let (mut writes, mut stack) = (Vec::new(), statements.iter().map(|statement| (*statement, None)).collect_vec());
        while let Some((statement, loop_start)) = stack.pop() {
            match &statement.kind {
                StatementKind::Assign(target, _) | StatementKind::Accumulate(target, _) => {
                    writes.extend(
                        find_accumulator(target)
                            .map(|(name, offset)| (name, offset, loop_start.unwrap_or(statement.span.end))),
                    );
                }
                StatementKind::Branch { branches, else_block, .. } => {
                    stack.extend(
                        branches
                            .iter()
                            .flat_map(|(_, block)| block)
                            .chain(else_block)
                            .map(|nested_statement| (nested_statement, loop_start)),
                    );
                }
                StatementKind::While { body, .. } | StatementKind::Foreach { body, .. } => {
                    stack.extend(
                        body.iter()
                            .map(|nested_statement| (nested_statement, loop_start.or(Some(statement.span.start)))),
                    );
                }
                _ => {}
            }
        }
        let is_mutator = |name: &Name| {
            find_overloads(&format!(".{}", name.text))
                .iter()
                .any(|(_, implementation)| matches!(implementation, FunctionImpl::Mutate(_)))
        };
        let target_offsets: HashSet<usize> = writes.iter().map(|&(_, target, _)| target).collect();
        let first_writes: HashMap<&str, usize> = writes
            .iter()
            .sorted_by_key(|write| write.2)
            .rev()
            .map(|&(name, _, write_offset)| (name, write_offset))
            .collect();
        let iter_subexpressions = || {
            statements.iter().flat_map(|statement| statement.get_expressions()).flat_map(ast::Expr::iter_descendants)
        };
        let find_accumulator_to_cache = |subexpression: &'w ast::Expr| match &subexpression.kind {
            ExprKind::Method(receiver, call) if is_mutator(&call.name) => {
                find_accumulator(receiver).map(|(name, _)| name)
            }
            _ => find_accumulator(subexpression).and_then(|(name, offset)| {
                let is_read = reads_own_writes && !target_offsets.contains(&offset);
                (is_read && first_writes.get(name).is_some_and(|&write_offset| offset >= write_offset)).then_some(name)
            }),
        };
        // The source string of `evaluate` can read any accumulator that was written before it.
        let evaluations = iter_subexpressions()
            .filter(|subexpression| reads_own_writes && subexpression.as_call_of("evaluate").is_some());
        let last_evaluation = evaluations.map(|call| call.span.start).max();
        let dynamically_read_names =
            writes.iter().filter(|write| Some(write.2) <= last_evaluation).map(|write| write.0);
        iter_subexpressions().filter_map(find_accumulator_to_cache).chain(dynamically_read_names).unique().collect()
    }
}
