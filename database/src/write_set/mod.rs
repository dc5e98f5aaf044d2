//! The writes of a query, which take effect only if it succeeds.

mod files;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use files::{FileTransaction, PendingFileContent};
use oncilla_accounts::{GLOBAL, Principal, Role};
use oncilla_algorithms::WriteBack;
use oncilla_exec::MutationBuffer;
use oncilla_functions::Write;
use oncilla_storage::{Context, Result, Snapshot, Text, Transaction};

/// The writes of one query execution, grouped by destination.
#[derive(Default)]
pub(crate) struct WriteSet {
    /// The results of algorithms, each with the mutations that preceded it.
    write_backs: Vec<(MutationBuffer, WriteBack)>,
    mutations: MutationBuffer,
    files: BTreeMap<PathBuf, PendingFileContent>,
    pub(crate) notices: Vec<String>,
}

impl WriteSet {
    pub(crate) fn from_writes(
        writes: Vec<Write>,
        snapshot: &Snapshot,
        resolve_path: impl Fn(&str) -> Result<PathBuf>,
    ) -> Result<Self> {
        let (mut write_set, mut resolved_paths) = (Self::default(), BTreeMap::<Text, PathBuf>::new());
        let mut resolve_cached_path = |path: Text| -> Result<PathBuf> {
            if !resolved_paths.contains_key(&path) {
                resolved_paths.insert(path.clone(), resolve_path(&path)?);
            }
            Ok(resolved_paths[&path].clone())
        };
        for write in writes {
            match write {
                Write::Data(mutation) => write_set.mutations.add(mutation, snapshot),
                Write::Boundary => write_set.mutations.start_next_phase(),
                Write::AlgorithmResults(write_back) => {
                    write_set.write_backs.push((write_set.mutations.take_buffered(), *write_back))
                }
                Write::Notice(notice) if write_set.notices.contains(&notice) => {}
                Write::Notice(notice) => write_set.notices.push(notice),
                Write::TruncateFile(path) | Write::AppendToFile { path, .. } if path.is_empty() => {}
                Write::TruncateFile(path) => {
                    write_set.files.insert(
                        resolve_cached_path(path)?,
                        PendingFileContent { is_truncated: true, text: String::new() },
                    );
                }
                Write::AppendToFile { path, text } => {
                    write_set.files.entry(resolve_cached_path(path)?).or_default().text.push_str(&text)
                }
            }
        }
        Ok(write_set)
    }

    pub(crate) fn apply_to_graph(
        &mut self,
        transaction: &mut Transaction<'_>,
        graph: &str,
        read_snapshot: &Snapshot,
        context: &Context,
    ) -> Result<()> {
        for (preceding_mutations, write_back) in std::mem::take(&mut self.write_backs) {
            preceding_mutations.apply(transaction)?;
            let previous_schema = Arc::clone(transaction.snapshot().schema());
            self.notices.extend(write_back.apply(transaction, graph, read_snapshot)?);
            if !previous_schema.get_scope(None)?.has_same_types(transaction.snapshot().schema().get_scope(None)?) {
                let authorization = Principal::from_context(context).require_role(Role::Admin, GLOBAL);
                authorization
                    .map_err(|error| error.with_context("The result would add an attribute to a global type"))?;
            }
        }
        std::mem::take(&mut self.mutations).apply(transaction)
    }

    pub(crate) fn write_files(&self) -> Result<FileTransaction> {
        files::write_files(&self.files)
    }
}
