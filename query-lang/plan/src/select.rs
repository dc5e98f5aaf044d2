//! The plan of one SELECT.

use oncilla_storage::{EdgeTypeDirection, Repeat, VertexTypeId};

use super::{AccumulatorId, Block, Expr, Slot};

#[derive(Clone, Debug, Default)]
pub struct Select {
    /// Where it stands in its query, from 1.
    pub line: usize,
    /// The name of each vertex alias, by slot. Local variables take the slots after them.
    pub aliases: Vec<String>,
    pub slots: usize,
    /// The number of hops, which numbers their edges.
    pub hops: usize,
    /// They start from one empty row, and give one row for each match.
    pub steps: Vec<Step>,
    pub accum: Block,
    /// Whether ACCUM can run once for a row that stands for several paths.
    pub counts_paths: bool,
    /// Whether the last hop and ACCUM may run as one pass over the edges that reach each target.
    pub gathers: bool,
    /// How its one hop may run if most edges take part.
    pub sweep: Option<Sweep>,
    /// The same SELECT from the other end of its one hop, for when that end has fewer edges.
    pub turned: Option<Box<Select>>,
    /// The same SELECT without filter pushdown, which runs if a pushed filter fails: the row that overflowed may not
    /// be part of any match.
    pub fallback: Option<Box<Select>>,
    /// Whether it calls `rand(seed)`.
    pub has_seeded_rand: bool,
    /// Each runs once for each distinct vertex of its alias.
    pub post_accum: Vec<(Slot, Block)>,
    /// The accumulators whose earlier values are read.
    pub primed: Vec<AccumulatorId>,
    pub output: Option<Output>,
}

/// Reading the edges of a hop in the order that they are stored.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    /// The end whose lists are read.
    pub owner: End,
    /// Whether the order of the rows makes no difference.
    pub commutes: bool,
    /// Whether ACCUM has reductions into the owners, which then take a list at a time.
    pub reduces: bool,
    /// Whether anything else needs the owner of each row.
    pub reads_owner: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Source,
    Target,
}

/// Binds one more vertex, then drops rows.
#[derive(Clone, Debug)]
pub struct Step {
    pub to: Slot,
    /// Whether `to` is bound already, and must be met.
    pub joins: bool,
    /// What `to` may be. Empty allows every vertex.
    pub nodes: Vec<Node>,
    pub reach: Reach,
    /// The aliases of earlier steps that are still read, if not all are.
    pub carried: Option<Vec<Slot>>,
    pub filters: Vec<Expr>,
    pub group: Option<Group>,
    /// Whether only the number of its edges and its distinct targets matter.
    pub needs_no_rows: bool,
    /// Whether it runs together with the next step, which leads back to a bound vertex.
    pub closes_cycle: bool,
}

/// How a step finds its vertices.
#[derive(Clone, Debug)]
pub enum Reach {
    /// All that the nodes allow; with a lookup, perhaps only some of them.
    Scan(Option<Lookup>),
    Hop(Hop),
}

/// A filter that an index can answer. The filter itself stays.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// The attribute that must equal the value; none if the vertex itself must.
    pub attribute: Option<String>,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Hop {
    pub from: Slot,
    /// The hop's number, if its edges are read.
    pub edge: Option<usize>,
    pub choices: Vec<Choice>,
    /// Whether it runs against the way that it is written.
    pub reversed: bool,
    pub repeat: Option<Repeat>,
    pub sample: Option<Box<Sample>>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Type(VertexTypeId),
    /// A vertex, or a collection of them.
    Vertices(Expr),
    /// The name of a type, or a collection of them.
    Names(Expr),
}

/// One alternative of a hop.
#[derive(Clone, Debug)]
pub struct Choice {
    pub edges: Edges,
    pub forward: bool,
    pub backward: bool,
    pub undirected: bool,
}

#[derive(Clone, Debug)]
pub enum Edges {
    Any,
    Named(EdgeTypeDirection),
    /// The name of a type, or a collection of them.
    Names(Expr),
}

/// Keeps a random part of the edges of each source for which the condition holds. Equal runs keep the same part.
#[derive(Clone, Debug)]
pub struct Sample {
    pub size: Expr,
    pub percent: bool,
    /// Whether distinct targets are chosen, each with all its edges.
    pub of_targets: bool,
    /// Whether every SELECT makes the same choice.
    pub pinned: bool,
    pub condition: Expr,
}

/// Merges the rows that agree on some aliases.
#[derive(Clone, Debug)]
pub struct Group {
    pub by: Vec<Slot>,
    /// The hops whose edges must agree too.
    pub hops: Vec<usize>,
    /// Whether a merged row stands for all the paths behind it, or for one.
    pub counts: bool,
}

/// What a SELECT assigns.
#[derive(Clone, Debug)]
pub struct Output {
    /// A variable of the body.
    pub target: Slot,
    /// Where HAVING and ORDER BY see each vertex, or each row of a table.
    pub item: Slot,
    pub table: Option<Table>,
    pub having: Option<Expr>,
    /// Each with whether it descends.
    pub order: Vec<(Expr, bool)>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// The collection that ACCUM has filled.
    pub items: Expr,
    /// Replaces each item, to add the values of the columns that must be evaluated only once.
    pub extended_item: Option<Expr>,
    /// The row that an item gives.
    pub row: Expr,
    pub distinct: bool,
}

impl Step {
    pub fn new(to: Slot, joins: bool, nodes: Vec<Node>, reach: Reach) -> Self {
        Self {
            to,
            joins,
            nodes,
            reach,
            carried: None,
            filters: Vec::new(),
            group: None,
            needs_no_rows: false,
            closes_cycle: false,
        }
    }

    /// Its hop, if that follows single edges, which nothing reads or filters.
    pub fn plain_hop(&self) -> Option<&Hop> {
        self.hop()
            .filter(|hop| hop.edge.is_none() && hop.repeat.is_none() && hop.sample.is_none() && self.filters.is_empty())
    }

    /// Whether its rows need the alias.
    pub fn carries(&self, alias: Slot) -> bool {
        self.carried.as_ref().is_none_or(|carried| carried.contains(&alias))
    }

    pub fn hop(&self) -> Option<&Hop> {
        if let Reach::Hop(hop) = &self.reach { Some(hop) } else { None }
    }
}

impl Select {
    /// The filters and the expressions of the output.
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        let of_output = self.output.iter().flat_map(|output| {
            let keys = output.order.iter().map(|(key, _)| key);
            let columns = output.table.iter().flat_map(|table| table.extended_item.iter().chain([&table.row]));
            output.having.iter().chain(keys).chain(columns).chain(&output.limit).chain(&output.offset)
        });
        self.steps.iter().flat_map(|step| &step.filters).chain(of_output).collect()
    }

    /// ACCUM and each POST-ACCUM.
    pub(super) fn clause_blocks(&self) -> impl Iterator<Item = &Block> {
        [&self.accum].into_iter().chain(self.post_accum.iter().map(|(_, block)| block))
    }

    /// The aliases whose distinct vertices are needed after ACCUM.
    pub fn collected(&self) -> Vec<Slot> {
        let selected = self.output.iter().filter(|output| output.table.is_none()).map(|output| output.item);
        itertools::Itertools::unique(selected.chain(self.post_accum.iter().map(|&(alias, _)| alias))).collect()
    }
}

impl Choice {
    /// The ways that the alternative follows the edges named `way`, each with whether that is against the name.
    pub fn ways(&self, way: EdgeTypeDirection) -> impl Iterator<Item = (EdgeTypeDirection, bool)> + use<> {
        let directed = way != way.reversed();
        let along = (if directed { self.forward } else { self.undirected }).then_some((way, false));
        along.into_iter().chain((directed && self.backward).then_some((way.reversed(), true)))
    }
}
