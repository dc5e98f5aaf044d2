//! The files that `RUN LOADING JOB` names.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use oncilla_gsql::{BindResult, find_setting, parse_stored_command};
use oncilla_storage::{Error, Result, Type, bail_invalid};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{CommandKind, LoadSource, LoadStatement, LoadingJob, Setting};

use super::FormatOverrides;
use super::options::check_keys;
use crate::create_file_error;

/// The keys after `USING` in a run, other than file variables. The last three tune TigerGraph's loader, and cannot
/// change what a file loads.
const RUN_KEYS: [&str; 6] = ["SEPARATOR", "EOL", "HEADER", "EOF", "CONCURRENCY", "BATCH_SIZE"];

/// A path that a run reads.
#[derive(Clone, Debug)]
pub struct JobInput {
    /// The file variable that reads the path.
    pub variable: String,
    /// The path as written, without a machine prefix.
    pub path: String,
    /// Whether the path comes from the USING clause instead of the job definition.
    pub is_from_using_clause: bool,
    /// The format options of the run.
    pub overrides: FormatOverrides,
}

struct FileVariable {
    name: String,
    default_path: Option<String>,
    /// The path of a LOAD statement that has no variable. Such a path also names its variable.
    literal_path: Option<String>,
}

/// The file variables of a job, which need no schema.
#[derive(Default)]
pub(crate) struct JobFiles {
    variables: Vec<FileVariable>,
    /// The index of the variable of each statement that reads a file.
    read_order: Vec<usize>,
}

/// Lists the paths that the source `job` reads with `using_options`, for a client that uploads the files.
pub fn list_job_inputs(job: &str, using_options: &[Setting]) -> Result<Vec<JobInput>> {
    let CommandKind::CreateLoadingJob(job) = parse_stored_command(job)? else {
        bail_invalid!("The source is not a loading job.")
    };
    JobFiles::new(&job).map_err(|diagnostic| Error::invalid(diagnostic.message))?.select_inputs(using_options)
}

impl JobFiles {
    pub(super) fn new(job: &LoadingJob) -> BindResult<Self> {
        let (mut files, mut literal_count) = (Self::default(), 0);
        for statement in &job.statements {
            match statement {
                LoadStatement::DefineFile(name, path) => match files.find_index(&name.text) {
                    Some(index) if files.variables[index].default_path == *path => {}
                    Some(_) => {
                        let message =
                            format!("The file variable '{}' is already defined with another path.", name.text);
                        return Err(Diagnostic::new(name.span, message));
                    }
                    None => {
                        let (name, default_path) = (name.text.clone(), path.clone());
                        files.variables.push(FileVariable { name, default_path, literal_path: None });
                    }
                },
                LoadStatement::Load {
                    source: source @ (LoadSource::Path(name) | LoadSource::Variable(name)), ..
                } => {
                    if matches!(source, LoadSource::Path(_)) && files.find_index(&name.text).is_none() {
                        files.variables.push(FileVariable {
                            name: format!("__GSQL_FILENAME_{literal_count}__"),
                            default_path: Some(name.text.clone()),
                            literal_path: Some(name.text.clone()),
                        });
                        literal_count += 1;
                    }
                    let index =
                        files.get_defined_index(&name.text).map_err(|error| Diagnostic::new(name.span, error))?;
                    files.read_order.push(index);
                }
                _ => {}
            }
        }
        Ok(files)
    }

    fn find_index(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|file| file.name == name || file.literal_path.as_deref() == Some(name))
    }

    fn get_defined_index(&self, name: &str) -> Result<usize> {
        self.find_index(name).ok_or_else(|| {
            let candidates = self.variables.iter().map(|file| file.name.as_str());
            Error::invalid(format!("The job has no file variable '{name}'.")).with_suggestion(name, candidates)
        })
    }

    /// The index of a variable that some statement reads.
    pub(super) fn get_index(&self, name: &str) -> Result<usize> {
        let index = self.get_defined_index(name)?;
        if !self.read_order.contains(&index) {
            bail_invalid!("No statement of the job reads the file variable '{name}'.");
        }
        Ok(index)
    }

    /// The paths of a run, in statement order. If `using_options` names variables, only those are read.
    pub(super) fn select_inputs(&self, using_options: &[Setting]) -> Result<Vec<JobInput>> {
        let is_file = |option: &Setting| self.find_index(&option.key.text).is_some();
        let (file_options, other_options): (Vec<_>, Vec<_>) = using_options.iter().cloned().partition(is_file);
        if let Some(Setting { key, .. }) =
            other_options.iter().find(|option| !RUN_KEYS.iter().any(|valid_key| option.key.eq_ignore_case(valid_key)))
        {
            let candidates = self.variables.iter().map(|file| file.name.as_str()).chain(RUN_KEYS);
            let message = format!("'{}' is neither a file variable of the job nor an option of a run.", key.text);
            return Err(Error::invalid(message).with_suggestion(&key.text, candidates));
        }
        let overrides = parse_overrides(&other_options)?;
        let get_path = |Setting { key, value }: &'_ Setting| {
            // Unlike a bare `f`, `f=""` must not fall back to the default path.
            if value.text.is_empty() && value.span.to_range().end > key.span.to_range().end {
                bail_invalid!("The path of the file variable '{}' is empty.", key.text);
            }
            Ok((self.get_index(&key.text)?, Some(value.text.clone()).filter(|path| !path.is_empty())))
        };
        let mut selected_variables = file_options.iter().map(get_path).collect::<Result<Vec<_>>>()?;
        if selected_variables.is_empty() {
            selected_variables.extend(self.read_order.iter().unique().map(|&index| (index, None)));
        }
        selected_variables.sort_by_key(|(index, _)| self.read_order.iter().position(|read_index| read_index == index));
        let mut inputs = Vec::new();
        for (index, using_paths) in selected_variables {
            let FileVariable { name, default_path, .. } = &self.variables[index];
            let Some(paths) = using_paths.as_ref().or(default_path.as_ref()) else {
                bail_invalid!("The file variable '{name}' has no path. Add USING {name}=\"...\".")
            };
            inputs.extend(paths.split(',').map(|path| JobInput {
                variable: name.clone(),
                path: strip_machine_prefix(path.trim()).to_owned(),
                is_from_using_clause: using_paths.is_some(),
                overrides: overrides.clone(),
            }));
        }
        Ok(inputs)
    }
}

fn parse_overrides(options: &[Setting]) -> Result<FormatOverrides> {
    check_keys(options, &RUN_KEYS, "option").map_err(|diagnostic| Error::invalid(diagnostic.message))?;
    let get_text = |key| find_setting(options, key).map(|value| value.text.clone());
    let parse_option =
        |key, ty: Type| get_text(key).map(|text| ty.parse(&text).map_err(|error| error.with_context(key))).transpose();
    parse_option("EOF", Type::Bool)?;
    parse_option("CONCURRENCY", Type::UInt)?;
    parse_option("BATCH_SIZE", Type::UInt)?;
    let has_header = parse_option("HEADER", Type::Bool)?.map(|flag| flag.to());
    Ok(FormatOverrides { separator: get_text("SEPARATOR"), line_end: get_text("EOL"), has_header, file_name: None })
}

/// Removes a prefix such as `ANY:` or `m1:`, which selects machines of a TigerGraph cluster.
fn strip_machine_prefix(path: &str) -> &str {
    let is_numbered_machine = |name: &str| name.strip_prefix('m').is_some_and(|number| number.parse::<u32>().is_ok());
    let is_machine = |prefix: &str| {
        prefix.eq_ignore_ascii_case("any")
            || prefix.eq_ignore_ascii_case("all")
            || prefix.split('|').all(is_numbered_machine)
    };
    path.split_once(':').filter(|(prefix, _)| is_machine(prefix)).map_or(path, |(_, path)| path)
}

/// Expands `path` to itself, the files of a directory, or the matches of a glob pattern. Fails if a pattern has none.
pub fn expand_path(path: &Path) -> Result<Vec<PathBuf>> {
    let pattern = path.to_string_lossy();
    let paths: Vec<_> = if path.is_dir() {
        let entries = path.read_dir().and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect());
        entries.map_err(|cause| create_file_error(path, &cause))?
    } else if !path.exists() && pattern.contains(['*', '?', '[']) {
        let matches = glob::glob(&pattern).map_err(|cause| Error::invalid(format!("{pattern}: {cause}.")))?;
        matches.try_collect().map_err(|cause| create_file_error(cause.path(), cause.error()))?
    } else {
        return Ok(vec![path.to_owned()]);
    };
    let is_data_file = |file: &PathBuf| !get_file_name(file).starts_with(['.', '_']) && file.is_file();
    match paths.into_iter().filter(is_data_file).sorted().collect_vec() {
        matching_files if matching_files.is_empty() && !path.is_dir() => bail_invalid!("No file matches {pattern}."),
        files => Ok(files),
    }
}

pub(crate) fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
