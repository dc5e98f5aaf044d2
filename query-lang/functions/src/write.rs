//! The side effects of a query, which are buffered until it succeeds.

use oncilla_algorithms::{AlgorithmOutput, WriteBack};
use oncilla_storage::{Snapshot, Text};

use crate::format::csv;
use crate::mutation::Mutation;

/// A side effect of a query.
#[derive(Debug)]
pub enum Write {
    /// A mutation of one vertex or edge.
    Data(Mutation),
    /// Marks the start or end of a clause. Within a clause, deletions are applied last.
    Boundary,
    /// The results that an algorithm stores in the graph.
    AlgorithmResults(Box<WriteBack>),
    /// A notice for the caller.
    Notice(String),
    /// Creates or empties the file at this path.
    TruncateFile(Text),
    /// Appends to a file.
    AppendToFile {
        /// The path of the file.
        path: Text,
        /// The text to append.
        text: String,
    },
}

impl Write {
    /// Converts the notices, write-backs and file of an algorithm's `output`. Its prints are ignored.
    pub fn from_algorithm_output(output: AlgorithmOutput, snapshot: &Snapshot) -> Vec<Self> {
        let file = output.file.into_iter().flat_map(|file| {
            let path = Text::from(&*file.path);
            [
                Self::TruncateFile(path.clone()),
                Self::AppendToFile { path, text: csv::format_file_output(snapshot, &file) },
            ]
        });
        let results = output.writes.into_iter().map(|results| Self::AlgorithmResults(Box::new(results)));
        output.notices.into_iter().map(Self::Notice).chain(results).chain(file).collect()
    }

    /// Keeps only the boundaries between a deletion and a later write. This defers the other deletions to the end of
    /// the calling clause.
    pub fn defer_last_deletions(writes: &mut Vec<Self>) {
        let is_deletion = |write: &Self| matches!(write, Self::Data(Mutation::Delete(_)));
        let first_deletion = writes.iter().position(is_deletion).unwrap_or(writes.len());
        let last_write = writes.iter().rposition(|write| write.changes_graph() && !is_deletion(write)).unwrap_or(0);
        let mut is_between = (0..).map(|index| (first_deletion..last_write).contains(&index));
        writes.retain(|write| is_between.next() == Some(true) || !matches!(write, Self::Boundary));
    }

    /// Whether this write changes the graph or a file.
    pub fn changes_state(&self) -> bool {
        !matches!(self, Self::Boundary | Self::Notice(_))
    }

    pub(crate) fn changes_graph(&self) -> bool {
        matches!(self, Self::Data(_) | Self::AlgorithmResults(_))
    }
}
