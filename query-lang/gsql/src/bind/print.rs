//! Binds PRINT statements.

use foldhash::HashMap;
use itertools::Itertools;
use oncilla_plan::{Block, BodyStatement, Expr, Op, PrintItem, Projection, Statement};
use oncilla_storage::Type;
use oncilla_syntax::ast::{self, ExprKind, Item};

use super::symbol_table::{Symbol, Variable};
use super::{BindResult, Binder};
use crate::bind::coerce::Coerce;

/// The functions whose names are always lowercase in an output name.
const LOWERCASED_FUNCTIONS: [&str; 7] = ["count", "sum", "avg", "min", "max", "coalesce", "isempty"];

impl Binder<'_> {
    /// The key that a value is printed under: its source text without whitespace.
    pub(super) fn derive_output_name(&self, ast_expr: &ast::Expr) -> String {
        let mut text = self.bind_context.source[ast_expr.span.to_range()].to_owned();
        for subexpression in ast_expr.iter_descendants() {
            if let Some(call) = LOWERCASED_FUNCTIONS.iter().find_map(|name| subexpression.as_call_of(name)) {
                let start = call.name.span.start - ast_expr.span.start;
                text[start..start + call.name.text.len()].make_ascii_lowercase();
            }
        }
        let (mut is_in_string, mut is_escaped) = (false, false);
        text.retain(|c| {
            (is_in_string, is_escaped) = (is_in_string != (c == '"' && !is_escaped), c == '\\' && !is_escaped);
            is_in_string || !c.is_whitespace()
        });
        text
    }

    fn get_item_name(&self, item: &Item) -> String {
        item.alias.as_ref().map_or_else(|| self.derive_output_name(&item.expr), |alias| alias.text.clone())
    }

    /// The vertex set whose vertices `ast_expr` reads, as in `S.age + 1`.
    fn find_referenced_set<'w>(&self, ast_expr: &'w ast::Expr) -> Option<&'w ast::Expr> {
        let is_vertex_set = |base: &&ast::Expr| {
            base.as_name()
                .and_then(|name| self.symbols.find_variable(name))
                .is_some_and(|variable| variable.ty == Type::VertexSet)
        };
        ast_expr.iter_descendants().find_map(|subexpression| match &subexpression.kind {
            ExprKind::Member(base, _) => Some(&**base).filter(is_vertex_set),
            ExprKind::Method(base, call)
                if !call.name.eq_ignore_case("size")
                    && !call.name.eq_ignore_case("contains")
                    && !call.name.eq_ignore_case("empty") =>
            {
                Some(&**base).filter(is_vertex_set)
            }
            _ => None,
        })
    }

    pub(super) fn bind_print(
        &mut self,
        items: &[Item],
        filter: Option<&ast::Expr>,
        file: Option<&ast::Expr>,
    ) -> BindResult<Block> {
        let filtered_set_name = filter.and_then(|filter| self.find_referenced_set(filter)).and_then(ast::Expr::as_name);
        let (mut print_items, mut is_filter_used): (Vec<PrintItem>, _) = (Vec::new(), false);
        // The index in `print_items` of each projection, by its key and the source text of its set.
        let mut projection_indexes = HashMap::default();
        let mut sources_by_key = HashMap::default();
        for item in items {
            let (key, source) = (self.get_item_name(item), self.derive_output_name(&item.expr));
            if file.is_none()
                && sources_by_key
                    .insert(key.clone(), source.clone())
                    .is_some_and(|previous_source| previous_source != source)
            {
                fail!(
                    item.expr.span,
                    "This PRINT already has another value under the key '{key}'. Rename one with AS."
                );
            }
            let (set, key, columns) = match &item.expr.kind {
                ExprKind::Subscript(base, columns) if self.bind_expr(base)?.ty == Type::VertexSet => (
                    &**base,
                    item.alias.as_ref().map_or_else(|| self.derive_output_name(base), |alias| alias.text.clone()),
                    Some(&columns[..]),
                ),
                _ if let Some(set) = self.find_referenced_set(&item.expr) => {
                    (set, self.derive_output_name(set), Some(std::slice::from_ref(item)))
                }
                _ => match self.bind_state_expr(&item.expr)?.to_accumulator_value() {
                    value if value.ty == Type::VertexSet => (&item.expr, self.get_item_name(item), None),
                    value if value.ty == Type::Void => fail!(item.expr.span, "This expression has no value to print."),
                    value => {
                        print_items.push(PrintItem::Value(self.get_item_name(item), value));
                        continue;
                    }
                },
            };
            let (vertices, vertex_types) = (self.bind_expr(set)?, self.infer_vertex_types(set));
            let filter_size =
                filter.filter(|_| filtered_set_name.is_some()).map_or(0, |filter| filter.iter_descendants().count());
            self.add_cost(filter_size + if columns.is_none() { self.symbols.count_symbols() } else { 0 }, set.span)?;
            let (filter, mut projections) = self.with_clause_scope(|binder| {
                let vertex = Variable { vertex_types, ..binder.symbols.allocate_variable(Type::VERTEX) };
                binder
                    .symbols
                    .clause_mut()
                    .implicit_aliases
                    .extend(set.as_name().map(|name| (name.to_owned(), Symbol::Variable(vertex))));
                let filter = filter.filter(|_| filtered_set_name.is_some() && filtered_set_name == set.as_name());
                is_filter_used |= filter.is_some();
                Ok((
                    filter.map(|filter| binder.bind_condition(filter)).transpose()?,
                    binder.bind_projections(set, columns)?,
                ))
            })?;
            let includes_attributes = columns.is_none();
            let index = match includes_attributes {
                true => print_items.len(),
                false => {
                    *projection_indexes.entry((key.clone(), self.derive_output_name(set))).or_insert(print_items.len())
                }
            };
            match print_items.get_mut(index) {
                Some(PrintItem::Vertices { columns, .. }) => columns.append(&mut projections),
                _ => print_items.push(PrintItem::Vertices {
                    key,
                    vertex_set: vertices,
                    filter,
                    includes_attributes,
                    columns: projections,
                }),
            }
        }
        if let (Some(filter), Some(name), false) = (filter, filtered_set_name, is_filter_used) {
            fail!(filter.span, "WHERE reads the vertices of '{name}', which this PRINT does not print.");
        }
        let print =
            BodyStatement::Print(print_items, file.map(|file| self.bind_expr_as(file, &Type::File)).transpose()?)
                .into();
        Ok(vec![match filter.filter(|_| filtered_set_name.is_none()) {
            Some(filter) => Statement::If(vec![(self.bind_condition(filter)?, vec![print])], Vec::new()),
            None => print,
        }])
    }

    /// Binds `columns`; if that is `None`, projects every accumulator of the vertex.
    fn bind_projections(&mut self, set: &ast::Expr, columns: Option<&[Item]>) -> BindResult<Vec<Projection>> {
        let vertex = Expr::variable(0, Type::VERTEX);
        let Some(columns) = columns else {
            let accumulators = self.symbols.iter_symbols().filter_map(|(name, symbol)| match symbol {
                Symbol::VertexAccumulator(id, ty) => Some((*id, name, ty)),
                _ => None,
            });
            let create_projection = |(id, name, ty): (_, &str, &Type)| {
                let value = Expr::new(Op::Accumulator { id, is_previous: false }, [vertex.clone()], ty.clone())
                    .to_accumulator_value();
                Projection { key: name.to_owned(), value, guard: None }
            };
            return Ok(accumulators.sorted_by_key(|&(id, ..)| id).map(create_projection).collect());
        };
        let create_projection = |item: &Item| {
            let is_vertex = item.expr.as_name().is_some() && item.expr.as_name() == set.as_name();
            let (guard, value) =
                self.with_guard(|binder| if is_vertex { Ok(vertex.clone()) } else { binder.bind_expr(&item.expr) })?;
            Ok(Projection { key: self.get_item_name(item), value, guard })
        };
        columns.iter().map(create_projection).collect()
    }
}
