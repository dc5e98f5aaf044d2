//! The binder: turns a syntax tree into a plan, by resolving names to slots and giving every expression a type.

/// Returns a [`Diagnostic`] with a formatted message.
macro_rules! fail {
    ($span:expr, $($message:tt)*) => { return Err(oncilla_syntax::Diagnostic::new($span, format!($($message)*))) };
}

mod assign;
mod call;
mod coerce;
mod control;
mod declare;
mod element;
mod expr;
mod file_input;
mod limits;
mod neighbors;
mod operator;
mod pattern;
mod post_accum;
mod print;
pub mod schema_jobs;
pub(crate) mod schema_types;
mod select;
pub(crate) mod settings;
pub(crate) mod standalone;
mod statement;
pub(crate) mod symbol_table;
mod table;
mod type_names;

use oncilla_plan::MemberReference;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use limits::MAX_LIST_LENGTH;
use oncilla_functions::check_conversion;
use oncilla_plan::{Block, Expr, Parameter, Plan, QuerySignature, Slot, VirtualEdges};
use oncilla_storage::{Scope, Type, Value};
use oncilla_syntax::ast::{self, ColumnRef, StatementKind};
use oncilla_syntax::{Diagnostic, Span};
pub(crate) use symbol_table::SymbolTable;
use symbol_table::{Symbol, Variable};

/// The result of binding, with a diagnostic that points into the source on failure.
pub type BindResult<T> = Result<T, Diagnostic>;

/// The environment in which source text is bound.
#[derive(Clone, Copy)]
pub struct BindContext<'a> {
    /// The text that the spans refer to.
    pub source: &'a str,
    /// The types of the graph that the source refers to.
    pub scope: Scope<'a>,
    /// Looks up the signature of a stored query by name.
    pub find_query_signature: &'a dyn Fn(&str) -> Option<QuerySignature>,
    /// Whether syntax V2 or V3 is declared, in which a hop without an arrow is undirected.
    pub has_strict_arrows: bool,
    /// The names of the optimizer rewrites to skip.
    pub disabled_rewrites: &'a [&'static str],
}

/// Resolves the names and checks the types of one query or standalone expression.
pub struct Binder<'a> {
    bind_context: BindContext<'a>,
    symbols: SymbolTable,
    accumulator_types: Vec<Type>,
    heap_capacity_count: usize,
    return_type: Type,
    /// The number of enclosing loops in the body of the query.
    body_loop_depth: usize,
    /// The number of enclosing loops in the current clause, or in the body outside a clause.
    local_loop_depth: usize,
    /// The statements to run before the query's first statement.
    prologue: Block,
    /// The statements to run before the statement that is being bound.
    prelude: Block,
    /// Tests for the existence of the attributes that were read since the guards were last taken.
    guards: Vec<Expr>,
    /// Whether an error was caused by an attribute that no type has.
    has_unknown_attribute: bool,
    /// Whether a variable or an accumulator can hold edges, or is attached to edges.
    stores_edges: bool,
    aggregation: Option<table::Aggregation>,
    /// The columns that `$` has referenced, in slot order; or in field order of the tuple in the given slot.
    column_refs: Option<(Vec<ColumnRef>, Option<Slot>)>,
    /// Caches the signatures of the called queries, since each lookup parses a query.
    query_signatures: HashMap<String, Option<QuerySignature>>,
    /// Caches the global TYPEDEFs that are used, since each lookup parses a definition.
    global_aliases: HashMap<String, Type>,
    /// The vertex type names that `S (Type) = ...` has declared, by the slot of the set.
    declared_set_types: HashMap<Slot, Vec<String>>,
    /// The offset and the line of the last SELECT, from which the next line is counted.
    last_select_position: (usize, usize),
    /// The number of calls of `rand(seed)`; `None` outside the body of a query.
    seeded_rand_count: Option<usize>,
    /// Whether a missing attribute is an error, because no guard can skip the statement.
    requires_attributes: bool,
    /// See [`Plan::member_references`].
    member_references: BTreeSet<MemberReference>,
    /// See [`Binder::add_cost`].
    cost: usize,
    errors: Vec<Diagnostic>,
    warnings: Vec<String>,
}

/// Attaches a source location to an error from a lower layer.
pub trait WithSpan<T> {
    /// Converts the error to a diagnostic at `span`.
    fn with_span(self, span: Span) -> BindResult<T>;
}

impl<T> WithSpan<T> for oncilla_storage::Result<T> {
    fn with_span(self, span: Span) -> BindResult<T> {
        self.map_err(|error| Diagnostic::new(span, error))
    }
}

impl<'a> BindContext<'a> {
    /// Creates a context for source that calls no query and contains no SELECT.
    pub fn without_queries(source: &'a str, scope: Scope<'a>) -> Self {
        Self { source, scope, find_query_signature: &|_| None, has_strict_arrows: false, disabled_rewrites: &[] }
    }
}

/// Binds and optimizes `query`. Fails with all its diagnostics.
pub fn bind_query(query: &ast::Query, bind_context: BindContext<'_>) -> Result<Plan, Vec<Diagnostic>> {
    let mut virtual_edges = bind_virtual_edges(query, bind_context).map_err(|diagnostic| vec![diagnostic])?;
    let scope = match &virtual_edges {
        Some(edges) => {
            edges.schema.get_scope(bind_context.scope.graph_name()).expect("the extended schema contains the graph")
        }
        None => bind_context.scope,
    };
    if let Some(version) = query
        .syntax
        .as_ref()
        .filter(|name| !["v1", "v2", "v3"].iter().any(|supported_version| name.eq_ignore_case(supported_version)))
    {
        return Err(vec![Diagnostic::new(
            version.span,
            format!("SYNTAX must be v1, v2 or v3, not '{}'.", version.text),
        )]);
    }
    let has_strict_arrows =
        query.syntax.as_ref().map_or(bind_context.has_strict_arrows, |version| !version.eq_ignore_case("v1"));
    let mut binder = Binder::new(BindContext { scope, has_strict_arrows, ..bind_context });
    binder.seeded_rand_count = Some(0);
    let signature = binder.bind_signature(query).map_err(|diagnostic| vec![diagnostic])?;
    if virtual_edges.is_some()
        && oncilla_functions::contains_type(&signature.return_type, |inner_type| *inner_type == Type::Edge)
    {
        let message = "A query with virtual edges cannot return edges, because virtual edges exist only while it runs.";
        return Err(vec![Diagnostic::new(query.body[0].span, message)]);
    }
    let statements = binder.bind_block(&query.body);
    let Binder {
        errors,
        warnings,
        mut prologue,
        symbols,
        accumulator_types,
        stores_edges,
        member_references,
        seeded_rand_count,
        ..
    } = binder;
    if !errors.is_empty() {
        return Err(errors.into_iter().filter(|diagnostic| !diagnostic.message.is_empty()).collect());
    }
    prologue.extend(statements);
    virtual_edges.iter_mut().for_each(|edges| edges.can_outlive_statement = stores_edges);
    Ok(Plan {
        signature,
        body: prologue,
        slot_count: symbols.body_slot_count,
        accumulators: accumulator_types,
        virtual_edges,
        member_references,
        has_seeded_rand: seeded_rand_count > Some(0),
        warnings,
        statics: Arc::default(),
        side_effect_free: Default::default(),
    })
}

fn bind_virtual_edges(query: &ast::Query, bind_context: BindContext<'_>) -> BindResult<Option<VirtualEdges>> {
    let (mut extended_schema, mut types) = (None, Vec::new());
    for statement in &query.body {
        if let StatementKind::VirtualEdge(definition) = &statement.kind {
            if types.len() == MAX_LIST_LENGTH {
                fail!(statement.span, "A query may declare at most {MAX_LIST_LENGTH} virtual edge types.");
            }
            let schema = extended_schema.get_or_insert_with(|| bind_context.scope.schema.clone());
            types.push(schema_types::add_edge_type(
                schema,
                bind_context.scope.graph_name(),
                definition,
                bind_context.source,
            )?);
        }
    }
    Ok(extended_schema.map(|schema| VirtualEdges { schema: Arc::new(schema), types, can_outlive_statement: false }))
}

impl<'a> Binder<'a> {
    /// Creates a binder with no declared names.
    pub fn new(bind_context: BindContext<'a>) -> Self {
        Self {
            bind_context,
            symbols: SymbolTable::new(),
            accumulator_types: Vec::new(),
            heap_capacity_count: 0,
            return_type: Type::Void,
            body_loop_depth: 0,
            local_loop_depth: 0,
            prologue: Vec::new(),
            prelude: Vec::new(),
            guards: Vec::new(),
            has_unknown_attribute: false,
            stores_edges: false,
            aggregation: None,
            column_refs: None,
            query_signatures: HashMap::default(),
            global_aliases: HashMap::default(),
            declared_set_types: HashMap::default(),
            last_select_position: (0, 1),
            seeded_rand_count: None,
            requires_attributes: false,
            member_references: BTreeSet::new(),
            cost: 0,
            errors: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Declares the parameters of `query`, and returns its signature. Fails on an invalid type, name or default.
    pub fn bind_signature(&mut self, query: &ast::Query) -> BindResult<QuerySignature> {
        let mut parameters = Vec::new();
        for ast::Parameter { ty, name, default } in &query.parameters {
            let ty = self.bind_type(ty)?;
            let default = default
                .as_ref()
                .map_or(Ok(Value::Null), |default| self.bind_default(default, &ty, check_conversion))?;
            let variable = Variable {
                is_parameter: true,
                ..self.symbols.allocate_variable(ty.clone()).into_read_only("a parameter")
            };
            self.symbols.allocate_variable(Type::Bool);
            self.symbols.declare_symbol(name, Symbol::Variable(variable))?;
            parameters.push(Parameter { name: name.text.clone(), ty, default });
        }
        self.return_type = query.return_type.as_ref().map_or(Ok(Type::Void), |ty| self.bind_type(ty))?;
        Ok(QuerySignature { parameters, return_type: self.return_type.clone() })
    }
}
