//! SELECT, UPSERT and DELETE outside a query.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use oncilla_algorithms::PrintedValue;
use oncilla_gsql::{BindResult, WithSpan};
use oncilla_storage::{Error, Result, Scope, Snapshot, Type, Value, VertexId, bail_invalid};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{self, ExprKind, Insert, Name, Query, Statement, StatementKind, TypedValue};

use super::{CommandResult, Session, SourceCommand};
use crate::Arguments;
use crate::catalog::queries::Callable;
use crate::element_api::{DeletionMode, EdgeRange, ElementSet, Filter, ScanOptions};
use crate::query_result::QueryResult;

impl Session<'_> {
    pub(super) fn upsert_element(
        &self,
        target: &Name,
        endpoints: Option<&(Name, Name)>,
        values: &[TypedValue],
        source_command: SourceCommand<'_>,
    ) -> Result<String> {
        let (graph, mut values) = (&self.resolve_graph(None)?, values.to_vec());
        for (value, ty) in values.iter_mut().zip(endpoints.into_iter().flat_map(|(from, to)| [from, to])) {
            value.vertex_type = Some(ty.into());
        }
        let kind = StatementKind::Insert(Insert { target: target.clone(), columns: None, values });
        let query = Query {
            parameters: Vec::new(),
            graph: None,
            return_type: None,
            syntax: None,
            body: vec![Statement { kind, span: source_command.command.span }],
        };
        self.execute_callable(graph, &Arguments::default(), |snapshot| {
            Ok(Callable::Query(Arc::new(self.database.bind_query(
                snapshot,
                graph,
                &query,
                source_command.source,
                false,
            )?)))
        })?;
        Ok(format!("Successfully upserted one '{}'.", target.text))
    }

    /// Runs `SELECT` of `*`, a count or attributes, with `FROM T` or `FROM A-(E)->B`.
    pub(super) fn select_elements(
        &self,
        select: &ast::Select,
        source_command: SourceCommand<'_>,
    ) -> Result<Option<CommandResult>> {
        let (graph, snapshot) = (&self.resolve_graph(None)?, self.database.snapshot());
        let count_call = match &select.items[..] {
            [item] => item.expr.as_call_of("count").or(item.expr.as_call_of("approx_count")),
            _ => None,
        };
        let Some(count_call) = count_call else {
            let element_set = self.find_elements(&snapshot, select, &select.items, source_command)?;
            return element_set.to_json_string().map(|text| Some(CommandResult::Text(text)));
        };
        let element_set = self.find_elements(&snapshot, select, &[], source_command)?;
        let count = match &count_call.arguments[..] {
            [] => element_set.len(),
            [argument] => {
                let operand = CountOperand::resolve(argument, &select.from[0], snapshot.schema().get_graph(graph)?);
                let operand = operand.map_err(|diagnostic| source_command.create_error(diagnostic))?;
                let values = element_set.elements().filter_map(|element| operand.evaluate(element, &snapshot));
                if count_call.is_distinct { values.collect::<BTreeSet<_>>().len() } else { values.count() }
            }
            arguments => bail_invalid!("count takes one argument, but {} are given.", arguments.len()),
        };
        let key = select.items[0].alias.as_ref().map_or("count", |alias| &alias.text).to_owned();
        let prints = vec![vec![(key, PrintedValue::Value(Type::Int, Value::Int(count as i64)))]];
        QueryResult::new(snapshot, graph, prints).map(|query_result| Some(CommandResult::QueryResult(query_result)))
    }

    /// `DELETE FROM T` or `DELETE FROM A-(E)->B`.
    pub(super) fn delete_elements(&self, select: &ast::Select, source_command: SourceCommand<'_>) -> Result<String> {
        let find_matches = |snapshot: &Arc<Snapshot>| self.find_elements(snapshot, select, &[], source_command);
        if self.is_check_only {
            return find_matches(&self.database.snapshot()).map(|_| String::new());
        }
        let deleted_elements = self.database.delete_elements(&self.context, DeletionMode::Normal, find_matches)?;
        let noun = if select.from[0].hops.is_empty() { "vertices" } else { "edges" };
        Ok(format!("Successfully deleted {} {noun}.", deleted_elements.len()))
    }

    /// Finds the vertices or edges that `select` matches, projected to the attributes in `items`.
    fn find_elements(
        &self,
        snapshot: &Arc<Snapshot>,
        select: &ast::Select,
        items: &[ast::Item],
        source_command: SourceCommand<'_>,
    ) -> Result<ElementSet> {
        let graph = &self.resolve_graph(None)?;
        let get_name = |ast_expr: &ast::Expr| ast_expr.as_name().map(str::to_owned);
        let attributes: Option<Vec<String>> =
            items.iter().map(|item| get_name(&item.expr).filter(|_| item.alias.is_none())).collect();
        let sort_keys = select.order_by.iter().map(|key| Some((get_name(&key.expr)?, key.is_descending))).collect();
        let limit = select.limit.as_ref().map_or(Some(None), |limit| {
            if let ExprKind::Integer(n) = limit.kind { Some(Some(n as usize)) } else { None }
        });
        let has_only_supported_clauses = select.accum.is_empty()
            && select.post_accum.is_empty()
            && select.group_by.is_empty()
            && select.having.is_none()
            && select.offset.is_none()
            && select.sample.is_none()
            && select.into.is_none()
            && select.per.is_empty()
            && !select.is_distinct;
        let (Some(attributes), Some(sort_keys), Some(limit), [path], true) =
            (attributes, sort_keys, limit, &select.from[..], has_only_supported_clauses)
        else {
            bail_invalid!(
                "Outside a query, SELECT takes *, count(*) or attributes, with WHERE, ORDER BY and LIMIT. For more, \
                 use INTERPRET QUERY."
            )
        };
        if !is_simple_path(path) {
            bail_invalid!(
                "Outside a query, FROM must name one type for each vertex and edge, and follow edges forward. For \
                 more, use INTERPRET QUERY."
            );
        }
        let filter =
            select.filter.as_ref().map(|filter| Filter::Gsql(source_command.source[filter.span.to_range()].to_owned()));
        let options = ScanOptions {
            offset: 0,
            filters: Vec::from_iter(filter),
            sort_keys,
            limit,
            attributes: Some(attributes).filter(|names| !names.is_empty()),
        };
        let get_type_name = |node: &ast::NodePattern| node.types.first().map(|name| name.text.clone());
        match (&path.hops[..], get_type_name(&path.start)) {
            ([], source) => {
                self.database.find_vertices(snapshot, graph, source.as_deref(), None, &options, &self.context)
            }
            ([(edge, target)], source_type) if edge.alternatives.len() == 1 => {
                let edge_type = edge.alternatives[0].name.as_ref().map(|name| name.text.clone());
                let range =
                    EdgeRange { source_type, edge_type, target_type: get_type_name(target), ..EdgeRange::default() };
                self.database.find_edges(snapshot, graph, &range, &options, &self.context)
            }
            _ => bail_invalid!("Outside a query, SELECT follows at most one edge type. For more, use INTERPRET QUERY."),
        }
    }
}

/// Which element of a match `count` reads.
#[derive(Clone, Copy)]
enum MatchPart {
    /// The vertex of a pattern without a hop, or else the edge.
    Element,
    Source,
    Target,
}

/// The argument of `count`: an alias, an attribute, or an attribute of an alias.
struct CountOperand<'a> {
    part: MatchPart,
    attribute: Option<&'a str>,
}

impl<'a> CountOperand<'a> {
    fn resolve(argument: &'a ast::Expr, path: &ast::Path, scope: Scope<'_>) -> BindResult<Self> {
        let find_alias = |name: &str| {
            let has_name = |alias: &Option<Name>| alias.as_ref().is_some_and(|alias| alias.text == name);
            match path.hops.first() {
                None => has_name(&path.start.alias).then_some(MatchPart::Element),
                Some(_) if has_name(&path.start.alias) => Some(MatchPart::Source),
                Some((_, target)) if has_name(&target.alias) => Some(MatchPart::Target),
                Some((edge, _)) => has_name(&edge.alias).then_some(MatchPart::Element),
            }
        };
        let (part, attribute) = match &argument.kind {
            ExprKind::Name(name) => find_alias(name).map_or((MatchPart::Element, Some(&**name)), |part| (part, None)),
            ExprKind::Member(base, name) if let Some(part) = base.as_name().and_then(find_alias) => {
                (part, Some(&*name.text))
            }
            _ => {
                return Err(Diagnostic::new(
                    argument.span,
                    "Outside a query, count takes *, an alias or an attribute.",
                ));
            }
        };
        let list_vertex_attributes = |node: &ast::NodePattern| {
            let types = scope.vertex_types().filter(|ty| node.types.iter().all(|name| name.text == ty.name));
            types.flat_map(|ty| ty.attributes.iter().chain([&ty.primary_id])).collect_vec()
        };
        let candidates = match (part, path.hops.first()) {
            (MatchPart::Element, Some((edge, _))) => {
                let edge_type = edge.alternatives[0].name.as_ref().and_then(|name| scope.find_edge(&name.text));
                let types = scope
                    .edge_types()
                    .filter(|ty| edge_type.is_none_or(|edge_direction| edge_direction.edge_type == ty.id));
                types.flat_map(|ty| &ty.attributes).collect()
            }
            (MatchPart::Target, Some((_, target))) => list_vertex_attributes(target),
            _ => list_vertex_attributes(&path.start),
        };
        let list_names = || candidates.iter().map(|attribute| attribute.name.as_str());
        match attribute.filter(|attribute| !list_names().contains(attribute)) {
            Some(unknown_name) => {
                let error = Error::invalid(format!("There is no alias or attribute '{unknown_name}'."));
                Err(error.with_suggestion(unknown_name, list_names())).with_span(argument.span)
            }
            None => Ok(Self { part, attribute }),
        }
    }

    /// The operand's value for one matched element, or `None` if that element's type lacks the attribute.
    fn evaluate(&self, element: Value, snapshot: &Snapshot) -> Option<Value> {
        let operand_element = match (self.part, element) {
            (MatchPart::Source, Value::Edge(edge)) => VertexId::new(edge.adjacency_key.source, edge.from).into(),
            (MatchPart::Target, Value::Edge(edge)) => VertexId::new(edge.adjacency_key.target, edge.to).into(),
            (_, element) => element,
        };
        match (operand_element, self.attribute) {
            (Value::Edge(edge), Some(name)) => {
                let index = snapshot
                    .schema()
                    .get_edge_type(edge.adjacency_key.edge_direction.edge_type)
                    .find_attribute(name)?;
                Some(snapshot.get_edge_value(edge, index))
            }
            (Value::Vertex(vertex), Some(name)) => {
                let table = snapshot.get_table(vertex.vertex_type());
                let value = table.vertex_type().find_attribute(name).map(|index| table.get_value(index, vertex.slot()));
                value.or_else(|| (table.vertex_type().primary_id.name == name).then(|| table.get_id(vertex.slot())))
            }
            (operand_element, _) => Some(operand_element),
        }
    }
}

fn is_simple_path(path: &ast::Path) -> bool {
    let has_single_type =
        |node: &ast::NodePattern| node.types.len() < 2 && node.inline == ast::InlineConditions::default();
    let is_backward = |alternative: &ast::EdgeAlternative| {
        matches!(alternative.arrow, ast::Arrow::Marked { allows_backward: true, .. })
    };
    has_single_type(&path.start)
        && path.hops.iter().all(|(edge, target)| {
            has_single_type(target)
                && edge.repeat.is_none()
                && edge.inline == ast::InlineConditions::default()
                && !edge.alternatives.iter().any(is_backward)
        })
}
