//! File access control for queries and jobs.

use std::path::{Component, Path, PathBuf};

use oncilla_accounts::{GLOBAL, Principal, Role};
use oncilla_io::create_file_error;
use oncilla_storage::{Context, Result, Snapshot, bail_invalid, create_private_directory};

use crate::get_graph_generation;

/// The files that queries and jobs may read and write.
#[derive(Clone, Debug, Default)]
pub enum FileAccess {
    /// Any file that the process can access. Relative paths are resolved against the working directory.
    #[default]
    Unrestricted,
    /// Only files under this directory, against which relative paths are resolved.
    Directory(PathBuf),
    /// Like [`FileAccess::Directory`] for the first path, but excluding the files in the second, the data directory.
    DirectoryExcludingData(PathBuf, PathBuf),
    /// No files.
    Disabled,
}

/// The files that one request may use.
pub(crate) struct FileScope {
    access: FileAccess,
    /// Whether `access` is narrowed to the subdirectory of one graph.
    is_graph_directory: bool,
}

impl FileScope {
    /// Like [`FileAccess::resolve_path`], but also rejects `..` within a graph's subdirectory.
    pub(crate) fn resolve_path(&self, path: &str) -> Result<PathBuf> {
        // A path that leaves the directory and returns would reveal which names exist outside it.
        let can_match_parent = |name: &str| name == ".." || (name.starts_with('.') && name.contains(['*', '?', '[']));
        if self.is_graph_directory && path.split(std::path::is_separator).any(can_match_parent) {
            bail_invalid!("The path '{path}' may lead outside the graph's subdirectory of --files-dir.");
        }
        self.access.resolve_path(path)
    }
}

impl FileAccess {
    /// Returns all files for a global admin and the subdirectory of `graph` for its other writers. Fails otherwise.
    pub(crate) fn create_scope(&self, snapshot: &Snapshot, graph: &str, context: &Context) -> Result<FileScope> {
        let principal = Principal::from_context(context);
        principal.require_role(Role::Writer, graph)?;
        let Err(permission_error) = principal.require_role(Role::Admin, GLOBAL) else {
            return Ok(FileScope { access: self.clone(), is_graph_directory: false });
        };
        let create_subdirectory = |root: &Path| {
            // A graph's name contains no dot, so the suffix cannot collide with another graph.
            let name = match get_graph_generation(snapshot, graph) {
                1 => graph.to_owned(),
                generation => format!("{graph}.{generation}"),
            };
            let directory = root.join(&name);
            create_private_directory(&directory).map_err(|cause| create_file_error(&directory, &cause))?;
            self.resolve_path(&name)
        };
        let access = match self {
            Self::Unrestricted => {
                return Err(permission_error.with_context("This database has no directory for each graph's files"));
            }
            Self::Directory(root) => Self::Directory(create_subdirectory(root)?),
            Self::DirectoryExcludingData(root, data_directory) => {
                Self::DirectoryExcludingData(create_subdirectory(root)?, data_directory.clone())
            }
            Self::Disabled => Self::Disabled,
        };
        Ok(FileScope { access, is_graph_directory: true })
    }

    /// Resolves `path`, which need not exist, to an absolute path. Fails if access to it is not permitted.
    pub fn resolve_path(&self, path: &str) -> Result<PathBuf> {
        let directory = match self {
            Self::Unrestricted => {
                return std::path::absolute(path).map_err(|cause| create_file_error(path.as_ref(), &cause));
            }
            Self::Directory(directory) | Self::DirectoryExcludingData(directory, _) => {
                canonicalize_directory(directory)?
            }
            Self::Disabled => {
                bail_invalid!("This server has no directory for files such as '{path}'. Start it with --files-dir.")
            }
        };
        let full_path = directory.join(path);
        // Creating the file would follow a dangling symbolic link, so such a link counts as existing.
        let existing_prefix =
            full_path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(&full_path);
        let new_suffix = full_path
            .strip_prefix(existing_prefix)
            .ok()
            .filter(|new_suffix| new_suffix.components().all(|component| matches!(component, Component::Normal(_))));
        let Some((canonical_prefix, new_suffix)) = existing_prefix
            .canonicalize()
            .ok()
            .filter(|canonical_prefix| canonical_prefix.starts_with(&directory))
            .zip(new_suffix)
        else {
            bail_invalid!(
                "The file '{path}' is outside {}, the directory that --files-dir allows.",
                directory.display()
            )
        };
        let file: PathBuf = canonical_prefix.components().chain(new_suffix.components()).collect();
        if let Self::DirectoryExcludingData(_, data_directory) = self
            && file.parent() == Some(&*canonicalize_directory(data_directory)?)
            && !file.is_dir()
        {
            bail_invalid!("The file '{path}' is in the data directory, which is reserved for the server.");
        }
        Ok(file)
    }
}

fn canonicalize_directory(directory: &Path) -> Result<PathBuf> {
    directory.canonicalize().map_err(|cause| create_file_error(directory, &cause))
}
