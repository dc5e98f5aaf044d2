//! The symbol table.

use std::collections::BTreeSet;

use foldhash::HashMap;
use oncilla_plan::{AccumulatorId, Expr, Op, Slot};
use oncilla_storage::{EdgeTypeId, Error, Type, VertexTypeId};
use oncilla_syntax::ast::Name;
use oncilla_syntax::{Diagnostic, Span};

use super::BindResult;

#[derive(Clone, Debug)]
pub(crate) enum Symbol {
    /// A variable, a parameter, a vertex set, a global accumulator or the alias of a vertex.
    Variable(Variable),
    EdgeAlias(usize, TypeSet<EdgeTypeId>),
    VertexAccumulator(AccumulatorId, Type),
    /// A map from edge to state, and the type of a state.
    EdgeAccumulator(Variable, Type),
    Type(Type),
    Exception(i64),
    /// Its declaration has an error, so its uses report no further diagnostics.
    Poisoned,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub(super) slot: Slot,
    pub(super) ty: Type,
    /// Whether its slot is in the batch of a clause, and not in that of the body.
    pub(super) is_in_clause: bool,
    pub(super) is_parameter: bool,
    /// If it cannot be assigned, what kind of symbol it is, for the error message.
    pub(super) read_only_kind: Option<&'static str>,
    /// The types of the vertex, or of the vertices in the set.
    pub(super) vertex_types: TypeSet<VertexTypeId>,
}

/// The statically inferred types of a vertex or an edge.
#[derive(Clone, Debug, Default)]
pub(crate) struct TypeSet<T> {
    /// `None` if it can have any type.
    pub(super) types: Option<Vec<T>>,
    /// Whether no other type is possible. Later iterations of a loop can add types that the first does not have.
    pub(super) is_exhaustive: bool,
}

/// The clause of a SELECT that is being bound.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Stage {
    #[default]
    ReadOnly,
    Accum,
    PostAccum,
}

/// The variables of a SELECT, or of another construct that runs on its own batches.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClauseScope {
    pub(super) slot_count: usize,
    /// The number of leading slots that hold aliases.
    pub(super) alias_count: usize,
    pub(super) stage: Stage,
    /// `None` if every alias may be read.
    pub(super) visible_aliases: Option<VisibleAliases>,
    /// Names of sets and types that refer to an alias when a dot follows them.
    pub(super) implicit_aliases: Vec<(String, Symbol)>,
    /// The element that an unqualified attribute belongs to.
    pub(super) implicit_element: Option<Symbol>,
    /// The accumulators of the alias of a POST-ACCUM that are cached in variables.
    pub(super) cached_accumulators: HashMap<(Slot, AccumulatorId), Variable>,
    pub(super) previous_value_accumulators: BTreeSet<AccumulatorId>,
    pub(super) read_hops: BTreeSet<usize>,
}

/// The only aliases that a clause of a SELECT may read.
#[derive(Clone, Debug)]
pub(crate) struct VisibleAliases {
    pub(super) slots: Vec<Slot>,
    pub(super) hops: Vec<usize>,
    pub(super) reason: &'static str,
}

impl VisibleAliases {
    pub(super) fn from_slots(slots: impl Into<Vec<Slot>>, reason: &'static str) -> Self {
        Self { slots: slots.into(), hops: Vec::new(), reason }
    }
}

/// The names that are in scope at one point of a query.
#[derive(Clone, Debug)]
pub struct SymbolTable {
    /// Outermost first. The first holds the parameters and the vertex sets, which are visible throughout the query.
    scopes: Vec<HashMap<String, Symbol>>,
    pub(super) body_slot_count: usize,
    pub(super) clause: Option<ClauseScope>,
}

impl<T: Clone + Ord> TypeSet<T> {
    pub(super) fn unknown() -> Self {
        Self { types: None, is_exhaustive: false }
    }

    pub(super) fn from_types(types: impl IntoIterator<Item = T>) -> Self {
        Self { types: Some(itertools::Itertools::dedup(itertools::sorted(types)).collect()), is_exhaustive: true }
    }

    pub(super) fn union(self, other: Self) -> Self {
        let merged_set = self.types.zip(other.types).map(|(a, b)| Self::from_types([a, b].concat()));
        merged_set.map_or_else(Self::unknown, |merged_set| Self {
            is_exhaustive: self.is_exhaustive && other.is_exhaustive,
            ..merged_set
        })
    }

    pub(super) fn may_contain(&self, ty: &T) -> bool {
        self.types.as_ref().is_none_or(|types| types.contains(ty))
    }
}

impl TypeSet<VertexTypeId> {
    /// Infers the vertex types from the declared type of a vertex, or of a collection of vertices.
    pub(super) fn from_declared_type(ty: &Type) -> Self {
        match ty.get_element_type().unwrap_or(ty) {
            Type::Vertex(Some(id)) => Self { is_exhaustive: false, ..Self::from_types([*id]) },
            _ => Self::unknown(),
        }
    }
}

impl Variable {
    pub(super) fn into_read_only(self, description: &'static str) -> Self {
        Self { read_only_kind: Some(description), ..self }
    }
}

impl SymbolTable {
    pub(super) fn new() -> Self {
        Self { scopes: vec![HashMap::default()], body_slot_count: 0, clause: None }
    }

    pub(super) fn push_scope(&mut self) {
        self.scopes.push(HashMap::default());
    }

    pub(super) fn pop_scope(&mut self) {
        self.scopes.pop();
    }

    /// Whether the statement that is being bound runs exactly once: outside any branch or loop.
    pub(super) fn is_outermost(&self) -> bool {
        self.scopes.len() <= 2
    }

    /// Allocates a slot in the current clause, or else in the body.
    pub(super) fn allocate_variable(&mut self, ty: Type) -> Variable {
        let is_in_clause = self.clause.is_some();
        let slot_count = self.clause.as_mut().map_or(&mut self.body_slot_count, |clause| &mut clause.slot_count);
        *slot_count += 1;
        Variable {
            slot: *slot_count - 1,
            vertex_types: TypeSet::from_declared_type(&ty),
            ty,
            is_in_clause,
            is_parameter: false,
            read_only_kind: None,
        }
    }

    pub(super) fn declare_symbol(&mut self, name: &Name, symbol: Symbol) -> BindResult<()> {
        let innermost_scope = self.scopes.last_mut().expect("the outermost scope is never popped");
        match innermost_scope.insert(name.text.clone(), symbol) {
            None | Some(Symbol::Poisoned) => Ok(()),
            Some(_) => fail!(name.span, "'{}' is already declared.", name.text),
        }
    }

    pub(super) fn declare_in_query_scope(&mut self, name: &str, symbol: Symbol) {
        self.scopes[0].insert(name.to_owned(), symbol);
    }

    pub(super) fn find_symbol(&self, name: &str) -> Option<&Symbol> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    pub(super) fn find_symbol_mut(&mut self, name: &str) -> Option<&mut Symbol> {
        self.scopes.iter_mut().rev().find_map(|scope| scope.get_mut(name))
    }

    pub(super) fn find_variable(&self, name: &str) -> Option<&Variable> {
        if let Some(Symbol::Variable(variable)) = self.find_symbol(name) { Some(variable) } else { None }
    }

    /// As [`SymbolTable::find_symbol`], for a name that is followed by a dot.
    pub(super) fn find_element(&self, name: &str) -> Option<&Symbol> {
        let implicit_alias =
            self.clause.iter().flat_map(|clause| &clause.implicit_aliases).find(|(alias_name, _)| alias_name == name);
        match self.find_symbol(name) {
            clause_symbol @ Some(Symbol::Variable(Variable { is_in_clause: true, .. }) | Symbol::EdgeAlias(..)) => {
                clause_symbol
            }
            outer_symbol => implicit_alias.map(|(_, symbol)| symbol).or(outer_symbol),
        }
    }

    /// The number of entries that [`SymbolTable::iter_symbols`] scans, and that a clone copies.
    pub(super) fn count_symbols(&self) -> usize {
        self.scopes.iter().map(HashMap::len).sum()
    }

    /// Whether a SELECT is being bound, rather than the body, a PRINT or a filter.
    pub(super) fn is_in_select(&self) -> bool {
        self.clause.as_ref().is_some_and(|clause| clause.alias_count > 0)
    }

    /// Every name in scope, with its symbol.
    pub(super) fn iter_symbols(&self) -> impl Iterator<Item = (&str, &Symbol)> {
        let symbols = self.scopes.iter().rev().flatten().map(|(name, symbol)| (name.as_str(), symbol));
        itertools::Itertools::unique_by(symbols, |&(name, _)| name)
    }

    pub(super) fn undeclared_diagnostic(&self, name: &str, span: Span) -> Diagnostic {
        if let Some(Symbol::Poisoned) = self.find_symbol(name) {
            return Diagnostic::new(span, "");
        }
        let candidate_names = self.iter_symbols().map(|(name, _)| name);
        Diagnostic::new(
            span,
            Error::invalid(format!("'{name}' is not declared.")).with_suggestion(name, candidate_names),
        )
    }

    pub(super) fn get_stage(&self) -> Option<Stage> {
        self.clause.as_ref().map(|clause| clause.stage)
    }

    pub(super) fn clause_mut(&mut self) -> &mut ClauseScope {
        self.clause.as_mut().expect("a clause is being bound")
    }

    /// The variable's value, from the clause or the body that is being bound.
    pub(super) fn read_variable(&self, variable: &Variable) -> Expr {
        let op = if variable.is_in_clause == self.clause.is_some() { Op::Variable } else { Op::OuterVariable };
        Expr::new(op(variable.slot), [], variable.ty.clone())
    }

    /// The value of a variable or of an alias.
    pub(super) fn read_symbol(&mut self, symbol: &Symbol, name: &str, span: Span) -> BindResult<Expr> {
        if let Some(ClauseScope { visible_aliases: Some(visible_aliases), alias_count, .. }) = &self.clause
            && match symbol {
                Symbol::Variable(Variable { slot, is_in_clause: true, .. }) => {
                    slot < alias_count && !visible_aliases.slots.contains(slot)
                }
                Symbol::EdgeAlias(hop, _) => !visible_aliases.hops.contains(hop),
                _ => false,
            }
        {
            fail!(span, "'{name}' cannot be used here: {}.", visible_aliases.reason);
        }
        match symbol {
            Symbol::Variable(variable) => Ok(self.read_variable(variable)),
            &Symbol::EdgeAlias(hop, _) => {
                self.clause_mut().read_hops.insert(hop);
                Ok(Expr::new(Op::Edge(hop), [], Type::Edge))
            }
            Symbol::VertexAccumulator(..) => {
                fail!(span, "'{name}' is a vertex accumulator. Qualify it with a vertex, as in v.{name}.")
            }
            Symbol::EdgeAccumulator(..) => {
                fail!(span, "'{name}' is an edge accumulator. Qualify it with an edge, as in e.{name}.")
            }
            Symbol::Type(_) => fail!(span, "'{name}' is a type, and has no value."),
            Symbol::Exception(_) => fail!(span, "'{name}' is an exception, and has no value."),
            Symbol::Poisoned => Err(Diagnostic::new(span, "")),
        }
    }
}
