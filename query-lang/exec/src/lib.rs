//! The plan executor. One evaluator works on batches of typed columns, both in clauses and in the body of a query.

mod accumulate;
mod accumulator;
mod arithmetic;
mod attribute;
mod batch;
mod batch_updates;
mod breadth_first;
mod call;
mod column_cache;
mod conditions;
mod control;
mod eval;
mod hash_aggregate;
mod host;
mod inputs;
mod insert;
mod interpreter;
mod nested;
mod order;
mod print;
mod reduce;
mod runtime;
mod select;
mod selection_vector;
mod statics;
mod update_buffer;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use accumulator::VertexAccumulator;
use foldhash::HashMap;
use oncilla_plan::Plan;
use oncilla_storage::{Context, Result, Scope, Snapshot, Type, Value, bail_invalid};
use parking_lot::Mutex;

/// The execution state that a query shares with its subqueries.
#[derive(Clone, Copy)]
pub struct ExecutionContext<'a> {
    /// The database that runs the query.
    pub host: &'a dyn Host,
    /// The maximum number of rows in a batch.
    pub batch_size: usize,
    /// The snapshot that the query reads.
    pub snapshot: &'a Arc<Snapshot>,
    /// The name of the graph; empty for the global scope.
    pub graph: &'a str,
    /// The limits and the cancellation state of the request.
    pub context: &'a Context,
    /// Collects the profile of each SELECT, if profiling is enabled.
    pub profile: Option<&'a Mutex<Vec<SelectProfile>>>,
    /// Collects warnings; `None` discards them.
    pub warnings: Option<&'a Mutex<BTreeSet<String>>>,
    /// The uncommitted values of STATIC accumulators. `None` where no query can be called.
    pub statics: Option<&'a PendingStatics>,
    /// The number of calling queries above this one.
    pub call_depth: usize,
    /// Whether the outermost query can write to the graph, given its arguments.
    pub may_write: bool,
}

/// The measurements of one execution of a SELECT.
pub struct SelectProfile {
    /// The source line of the statement.
    pub line: usize,
    /// The number of rows that it matched.
    pub row_count: u64,
    /// The elapsed time.
    pub duration: Duration,
}

/// The state of one call of a query, apart from its variables.
pub struct CallFrame<'a> {
    /// The state shared with callers and subqueries.
    pub execution: ExecutionContext<'a>,
    /// The execution's snapshot, with the query's virtual edges.
    pub snapshot: Arc<Snapshot>,
    accumulators: Vec<VertexAccumulator>,
    /// The accumulators read with `'`, as they were before the running SELECT.
    previous_accumulators: Vec<(usize, VertexAccumulator)>,
    limits: AccumulatorLimits,
    column_cache: column_cache::ColumnCache,
    /// Seeds SAMPLE differently in each SELECT.
    select_count: u64,
    /// Held by the outermost loop over batches, which is the only one that reports progress.
    progress_lock: Mutex<()>,
    /// None outside a query.
    plan: Option<&'a Plan>,
    /// The generators of `rand(seed)`, by seed.
    pub(crate) generators: Mutex<HashMap<u64, fastrand::Rng>>,
    /// Whether the running statement processes its batches in order on one thread, as `rand(seed)` requires.
    is_serial: bool,
    /// Whether a filter of the running SELECT returned an error.
    has_filter_error: AtomicBool,
}

/// The size limits of accumulators.
#[derive(Default)]
pub(crate) struct AccumulatorLimits {
    /// The initial capacities of the heap types whose capacity is an expression.
    heap_capacities: Vec<usize>,
    /// Enforces the memory limit.
    context: Context,
}

impl<'a> ExecutionContext<'a> {
    /// Creates the context of a top-level query on `graph`, without profiling, warnings or STATIC accumulators.
    pub fn new(host: &'a dyn Host, snapshot: &'a Arc<Snapshot>, graph: &'a str, context: &'a Context) -> Self {
        Self {
            host,
            batch_size: host.get_batch_size(),
            snapshot,
            graph,
            context,
            profile: None,
            warnings: None,
            statics: None,
            call_depth: 0,
            may_write: false,
        }
    }

    /// Checks that an empty set of type names may mean all types. Where the result can decide what is deleted or
    /// overwritten, neither interpretation is safe: "none" widens `A MINUS Selected`, and "all" widens `Selected`.
    pub(crate) fn check_type_wildcard(&self) -> Result<()> {
        if self.may_write {
            bail_invalid!(
                "Runtime Error: an empty set of type names cannot stand for all types in a query that can write. \
                 Name the types."
            );
        }
        Ok(())
    }

    pub(crate) fn add_warning(&self, warning: String) {
        if let Some(warnings) = self.warnings {
            warnings.lock().insert(warning);
        }
    }
}

impl<'a> CallFrame<'a> {
    /// A frame without accumulators.
    pub fn new(execution: ExecutionContext<'a>) -> Self {
        let snapshot = Arc::clone(execution.snapshot);
        Self {
            execution,
            snapshot,
            accumulators: Vec::new(),
            previous_accumulators: Vec::new(),
            limits: AccumulatorLimits { heap_capacities: Vec::new(), context: execution.context.clone() },
            column_cache: Default::default(),
            select_count: 0,
            progress_lock: Mutex::new(()),
            plan: None,
            generators: Mutex::default(),
            is_serial: false,
            has_filter_error: AtomicBool::new(false),
        }
    }

    /// Returns the schema scope of the query's graph.
    pub fn get_scope(&self) -> Scope<'_> {
        let graph = Some(self.execution.graph).filter(|graph| !graph.is_empty());
        self.snapshot.schema().get_scope(graph).expect("the graph exists in the execution's snapshot")
    }

    pub(crate) fn get_initial_value(&self, ty: &Type) -> Value {
        self.limits.get_initial_value(ty)
    }

    fn batch_size(&self) -> usize {
        self.execution.batch_size
    }
}

impl AccumulatorLimits {
    fn get_initial_value(&self, ty: &Type) -> Value {
        ty.get_initial_value(&|heap_index| self.heap_capacities.get(heap_index).copied().unwrap_or(usize::MAX))
    }
}

pub use batch::Batch;
pub use breadth_first::BreadthFirstSearch;
pub use call::may_write;
pub use eval::Evaluator;
pub use host::Host;
pub use interpreter::{ExecutionOutput, execute_plan};
pub use select::Items;
pub use selection_vector::SelectionVector;
pub use statics::PendingStatics;
pub use write::ElementType;
pub use write::first_values::FirstValues;
pub use write::mutation_buffer::MutationBuffer;
pub use write::upserts::{UpsertBatch, UpsertPrecondition};
