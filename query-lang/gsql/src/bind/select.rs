//! Binds SELECT blocks.

use itertools::Itertools;
use oncilla_plan::{Block, BodyStatement, Expr, Group, Op, Output, Reach, Sample, Select, Slot, optimize_select};
use oncilla_storage::{Type, VertexTypeId};
use oncilla_syntax::ast::{self, Name};

use super::symbol_table::{ClauseScope, Stage, Symbol, TypeSet, VisibleAliases};
use super::{BindResult, Binder};

/// The result of a SELECT. Its variable is declared after the aliases are out of scope.
enum SelectResult {
    Nothing,
    Vertices(TypeSet<VertexTypeId>),
    Table(Type),
}

impl Binder<'_> {
    pub(super) fn bind_select(&mut self, target: Option<&ast::Expr>, ast_select: &ast::Select) -> BindResult<Block> {
        if self.symbols.clause.is_some() {
            fail!(ast_select.span, "A SELECT cannot be nested in another SELECT.");
        }
        let table_slot = ast_select.into.as_ref().map(|_| self.symbols.allocate_variable(Type::Void).slot);
        let (mut select, result) = self.with_clause_scope(|binder| binder.bind_clauses(ast_select, table_slot))?;
        let slot = match (result, target, &ast_select.into) {
            (SelectResult::Table(ty), None, Some(name)) => Some(self.declare_table_variable(name, ty)?),
            (SelectResult::Table(_), ..) => {
                fail!(ast_select.span, "A SELECT has either INTO or an assignment, not both.")
            }
            (SelectResult::Vertices(vertex_types), Some(target), _) => {
                Some(self.bind_vertex_set_target(target, vertex_types)?)
            }
            (SelectResult::Nothing, Some(_), _) => {
                fail!(ast_select.span, "SELECT needs the alias of the vertices to assign.")
            }
            (_, None, _) => None,
        };
        select.output = select.output.zip(slot).map(|(output, target)| Output { target, ..output });
        optimize_select(&mut select, self.bind_context.disabled_rewrites);
        let type_check = target.zip(slot).and_then(|(target, slot)| self.build_set_type_check(target, slot));
        Ok([BodyStatement::Select(Box::new(select)).into()].into_iter().chain(type_check).collect())
    }

    /// Calls `bind` in a new clause scope, for a construct that runs on its own batches.
    pub(super) fn with_clause_scope<T>(&mut self, bind: impl FnOnce(&mut Self) -> T) -> T {
        let outer_loop_depth = std::mem::take(&mut self.local_loop_depth);
        self.symbols.clause = Some(ClauseScope::default());
        self.symbols.push_scope();
        let result = bind(self);
        self.symbols.pop_scope();
        (self.symbols.clause, self.local_loop_depth, self.aggregation) = (None, outer_loop_depth, None);
        self.guards.clear();
        result
    }

    fn bind_clauses(
        &mut self,
        ast_select: &ast::Select,
        table_slot: Option<Slot>,
    ) -> BindResult<(Select, SelectResult)> {
        let earlier_rand_count = self.seeded_rand_count;
        let mut select = self.bind_pattern(ast_select)?;
        let (offset, line) = self.last_select_position;
        select.line = line
            + memchr::memchr_iter(b'\n', &self.bind_context.source.as_bytes()[offset..ast_select.span.start]).count();
        self.last_select_position = (ast_select.span.start, select.line);
        if let Some(sample) = &ast_select.sample {
            self.bind_sample(sample, &mut select)?;
        }
        let last_step = select.steps.last_mut().expect("a pattern has a vertex");
        if let Some(filter) = &ast_select.filter {
            split_conjuncts(self.bind_condition(filter)?, &mut last_step.filters);
        }
        if !ast_select.per.is_empty() {
            last_step.group = Some(self.bind_per(&ast_select.per)?);
        }
        let selected_alias = self.bind_selected_alias(ast_select, table_slot.is_some())?;
        self.symbols.clause_mut().stage = Stage::Accum;
        select.accum = match select.steps.len() {
            1 => self.bind_with_cached_accumulators(0, &ast_select.accum.iter().collect::<Vec<_>>(), false)?,
            _ => self.bind_block(&ast_select.accum),
        };
        let mut result = SelectResult::Nothing;
        if let Some(table_slot) = table_slot {
            result = SelectResult::Table(self.bind_table(ast_select, table_slot, &mut select)?);
        }
        select.post_accum =
            self.bind_post_accum(&ast_select.post_accum, selected_alias.as_ref().map(|(slot, _)| *slot))?;
        if let Some((item_slot, vertex_types)) = selected_alias {
            let clause = self.symbols.clause_mut();
            (clause.stage, clause.visible_aliases) =
                (Stage::ReadOnly, Some(VisibleAliases::from_slots([item_slot], "only the selected alias is in scope")));
            (select.output, result) =
                (Some(self.bind_output(ast_select, item_slot)?), SelectResult::Vertices(vertex_types));
        }
        let clause = self.symbols.clause_mut();
        for step in &mut select.steps {
            if let Reach::Hop(hop) = &mut step.reach {
                hop.edge.take_if(|hop_index| !clause.read_hops.contains(hop_index));
            }
        }
        select.primed = clause.previous_value_accumulators.iter().copied().collect();
        select.has_seeded_rand = self.seeded_rand_count > earlier_rand_count;
        Ok((Select { slots: clause.slot_count, ..select }, result))
    }

    fn bind_per(&mut self, aliases: &[Name]) -> BindResult<Group> {
        let (mut slots, mut hops) = (Vec::new(), Vec::new());
        for alias in aliases {
            match self.symbols.find_symbol(&alias.text) {
                Some(&Symbol::EdgeAlias(hop, _)) => hops.push(hop),
                _ => slots.push(self.resolve_vertex_alias(alias)?),
            }
        }
        let [slots, hops] = [slots, hops].map(|indexes| indexes.into_iter().unique().collect_vec());
        let clause = self.symbols.clause_mut();
        clause.read_hops.extend(&hops);
        let reason = "PER keeps only the aliases that it lists";
        clause.visible_aliases = Some(VisibleAliases { slots: slots.clone(), hops: hops.clone(), reason });
        Ok(Group { by: slots, hops, counts: false })
    }

    /// The slot of a vertex alias.
    pub(super) fn resolve_vertex_alias(&mut self, name: &Name) -> BindResult<Slot> {
        match self.symbols.find_element(&name.text).cloned() {
            Some(symbol @ Symbol::Variable(super::symbol_table::Variable { slot, is_in_clause: true, .. })) => {
                self.symbols.read_symbol(&symbol, &name.text, name.span).map(|_| slot)
            }
            _ => fail!(name.span, "'{}' is not the alias of a vertex in FROM.", name.text),
        }
    }

    fn bind_selected_alias(
        &mut self,
        ast_select: &ast::Select,
        is_table: bool,
    ) -> BindResult<Option<(Slot, TypeSet<VertexTypeId>)>> {
        let name = match &ast_select.items[..] {
            _ if is_table => return Ok(None),
            _ if !ast_select.group_by.is_empty() => {
                fail!(ast_select.group_by[0].span, "GROUP BY needs SELECT ... INTO.")
            }
            [] if ast_select.having.is_some() || !ast_select.order_by.is_empty() || ast_select.limit.is_some() => {
                fail!(ast_select.span, "HAVING, ORDER BY and LIMIT need a selected alias.")
            }
            [] => return Ok(None),
            [ast::Item { alias: Some(alias), .. }] => fail!(alias.span, "AS names a column of SELECT ... INTO."),
            [item] if let Some(name) = item.expr.as_name() => Name { text: name.to_owned(), span: item.expr.span },
            [first_item, ..] => {
                fail!(first_item.expr.span, "SELECT takes one alias. For columns, write SELECT ... INTO a table.")
            }
        };
        let slot = self.resolve_vertex_alias(&name)?;
        let Some(Symbol::Variable(alias)) = self.symbols.find_element(&name.text) else {
            unreachable!("the name was resolved as a vertex alias")
        };
        Ok(Some((slot, alias.vertex_types.clone())))
    }

    fn bind_sample(&mut self, ast_sample: &ast::Sample, select: &mut Select) -> BindResult<()> {
        let Some(Reach::Hop(hop)) = select.steps.get_mut(1).map(|step| &mut step.reach) else {
            fail!(ast_sample.size.span, "SAMPLE requires a pattern with a hop.")
        };
        if hop.repeat.is_some() {
            fail!(ast_sample.size.span, "SAMPLE cannot be applied to a repeated hop.");
        }
        self.symbols.clause_mut().visible_aliases =
            Some(VisibleAliases::from_slots([hop.from], "SAMPLE can read only the source vertex"));
        let (size, condition) =
            (self.bind_expr_as(&ast_sample.size, &Type::Double)?, self.bind_condition(&ast_sample.condition)?);
        self.symbols.clause_mut().visible_aliases = None;
        let ast::Sample { is_percent, samples_targets, is_pinned, .. } = *ast_sample;
        hop.sample = Some(Box::new(Sample {
            size,
            percent: is_percent,
            of_targets: samples_targets,
            pinned: is_pinned,
            condition,
        }));
        Ok(())
    }

    /// HAVING, ORDER BY and LIMIT.
    pub(super) fn bind_output(&mut self, ast_select: &ast::Select, item_slot: Slot) -> BindResult<Output> {
        let having = ast_select.having.as_ref().map(|condition| self.bind_condition(condition)).transpose()?;
        let order = ast_select
            .order_by
            .iter()
            .map(|key| Ok((self.bind_expr(&key.expr)?, key.is_descending)))
            .collect::<BindResult<_>>()?;
        let (aggregation, visible_aliases) = (
            self.aggregation.take(),
            self.symbols
                .clause_mut()
                .visible_aliases
                .replace(VisibleAliases::from_slots([], "LIMIT is the same for all vertices")),
        );
        let [limit, offset] = [&ast_select.limit, &ast_select.offset]
            .map(|ast_expr| ast_expr.as_ref().map(|ast_expr| self.bind_expr_as(ast_expr, &Type::Int)).transpose());
        (self.aggregation, self.symbols.clause_mut().visible_aliases) = (aggregation, visible_aliases);
        Ok(Output { target: 0, item: item_slot, table: None, having, order, limit: limit?, offset: offset? })
    }
}

/// Splits `condition` at its ANDs, so that the optimizer can push down each conjunct separately.
fn split_conjuncts(condition: Expr, conjuncts: &mut Vec<Expr>) {
    let mut stack = vec![condition];
    while let Some(expr) = stack.pop() {
        if let Op::And = expr.op { stack.extend(expr.args.into_iter().rev()) } else { conjuncts.push(expr) }
    }
}
