//! The interface through which a function accesses its call and the running query.

use oncilla_storage::{Context, Result, Scope, Snapshot, Type, Value};

/// The context of one call of a function, for a whole batch of rows.
pub struct CallContext<'a> {
    /// The snapshot that the query reads, with its virtual edges.
    pub snapshot: &'a Snapshot,
    /// The deadline, the memory limit and the principal of the request.
    pub context: &'a Context,
    /// The type of the function's result.
    pub result_type: &'a Type,
    /// The types of the operands.
    pub operands: &'a dyn OperandTypes,
    /// The running query.
    pub runtime: &'a dyn Runtime,
}

/// The static types of the operands of a call. A plan's expression implements it.
pub trait OperandTypes: Sync {
    /// The type of the argument at `index`.
    fn get_argument_type(&self, index: usize) -> &Type;

    /// The type of the variable or array element that a [`Mutator`](crate::Mutator) changes.
    fn get_receiver_type(&self) -> Type;
}

/// The services of the running query. The executor implements it.
pub trait Runtime: Sync {
    /// The types of the query's graph.
    fn get_scope(&self) -> Scope<'_>;

    /// The initial value of a variable or an accumulator of type `ty`.
    fn get_initial_value(&self, ty: &Type) -> Value;

    /// Adds `warning` to the message of the response. Duplicates are dropped.
    fn add_warning(&self, warning: String);

    /// Fails if an empty set of type names may not mean all types, as in a query that can write.
    fn check_type_wildcard(&self) -> Result<()>;

    /// The next number in `[0, 1)` of the query's random sequence for `seed`.
    fn generate_random(&self, seed: u64) -> f64;

    /// The name of the principal's role on the query's graph, if it has one.
    fn get_role(&self) -> Option<String>;

    /// Reads `columns`, each an index or a name, from every line of the file at `path`. Returns one tuple per line.
    /// Fails if the principal may not read the file.
    fn read_fields(&self, path: &str, separator: &str, has_header: bool, columns: &[Value]) -> Result<Vec<Value>>;
}
