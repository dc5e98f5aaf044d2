//! Scans the files of one type to profile their columns and find duplicate rows.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use itertools::Itertools;
use oncilla_functions::LocaleFormat;
use oncilla_storage::{Context, Error, Result, Type, bail_invalid, parse_int};
use oncilla_syntax::ast::ElementKind;
use rayon::prelude::*;
use serde_json::Value as Json;

use super::dialect::{Dialect, MAX_COLUMNS};
use super::names::KeyRole;
use super::profile::{ColumnProfile, is_numeric_identifier};
use super::{DataSource, ImportRequest};
use crate::load::chunk_pipeline::process_chunks;
use crate::load::csv_parser::{Chunk, Format, RecordStatus, find_column_index};

/// The hashes of a row's id or two endpoints, and of its remaining fields.
pub(super) type RowHashes = [u64; 3];

pub(crate) struct FileProfile<'a> {
    /// The requested source: a file, a directory or a glob pattern.
    pub(super) source: DataSource<'a>,
    pub(super) files: Vec<DataSource<'a>>,
    pub(super) dialect: Dialect,
    /// The index of the id column, or those of the endpoint columns.
    pub(super) key_columns: Vec<usize>,
    pub(super) column_profiles: Vec<ColumnProfile>,
    pub(super) row_hashes: Vec<RowHashes>,
}

/// The profile of one chunk. JSON lines may contain keys that the sampled lines lack.
struct ChunkProfile {
    column_profiles: Vec<ColumnProfile>,
    new_column_profiles: foldhash::HashMap<String, ColumnProfile>,
    row_hashes: Vec<RowHashes>,
}

/// The numbers of rows that repeat an endpoint pair.
#[derive(Default)]
pub(super) struct DuplicateEdgeCounts {
    /// Rows after the first of their endpoint pair that are distinct edges.
    pub(super) parallel_count: usize,
    /// Rows that repeat an undirected edge in the opposite direction.
    pub(super) mirrored_count: usize,
}

/// Hashes an id, so that equivalent representations have the same hash.
pub(crate) fn hash_id(text: &str) -> u64 {
    let (text, state) = (text.trim(), FixedState::default());
    parse_int(text)
        .filter(|_| !is_numeric_identifier(text))
        .map_or_else(|| state.hash_one(text), |number| state.hash_one(number))
}

fn infer_key_columns(dialect: &mut Dialect, kind: ElementKind, request: &ImportRequest<'_>) -> Result<Vec<usize>> {
    let names = dialect.list_column_names();
    let key_roles = match kind {
        ElementKind::Vertex => vec![(KeyRole::Id, &request.id_column, "id")],
        ElementKind::Edge => vec![
            (KeyRole::Source, &request.source_column, "source"),
            (KeyRole::Target, &request.target_column, "target"),
        ],
    };
    if dialect.format.graphml.is_some() {
        return Ok((0..key_roles.len()).collect());
    }
    let find_by_name = |role: KeyRole| {
        (0..names.len())
            .filter_map(|index| Some((role.rank_column_name(names[index])?, index)))
            .min()
            .map(|(_, index)| index)
    };
    // Columns named `start` or `end` usually hold timestamps, unless they are among the first two.
    let find_by_name = |role| {
        find_by_name(role).filter(|&index| index < 2 || !["start", "end"].contains(&&*names[index].to_lowercase()))
    };
    let resolve_key_column = |(role, requested_name, _): &(KeyRole, &Option<String>, _)| match requested_name {
        None => Ok(find_by_name(*role)),
        Some(name) => {
            let parsed_index = name.parse().ok().filter(|&index: &usize| index < names.len());
            find_column_index(&names, name).or_else(|error| parsed_index.ok_or(error)).map(Some)
        }
    };
    let (mut key_columns, mut notices) =
        (key_roles.iter().map(resolve_key_column).collect::<Result<Vec<_>>>()?, Vec::new());
    // An edge list may start with the index that pandas writes, or with an id of the edge.
    let has_leading_id = kind == ElementKind::Edge
        && names.len() > 2
        && !names[1].is_empty()
        && (names[0].is_empty() || names[0].eq_ignore_ascii_case("id"));
    for (endpoint_index, (.., flag_name)) in
        key_roles.iter().enumerate().filter(|&(endpoint_index, _)| key_columns[endpoint_index].is_none()).collect_vec()
    {
        let Some(index) = (usize::from(has_leading_id)..names.len()).find(|&index| !key_columns.contains(&Some(index)))
        else {
            bail_invalid!("An edge needs two columns, but the lines have one. Pass --separator if they have more.")
        };
        key_columns[endpoint_index] = Some(index);
        if names.len() > key_roles.len() && !names[index].is_empty() {
            notices.push(format!(
                "The column \"{}\" was used as the {flag_name}. Pass --{flag_name} to select another.",
                names[index]
            ));
        }
    }
    if !key_columns.iter().all_unique() {
        bail_invalid!("The source and the target must be different columns.");
    }
    dialect.notices.extend(notices);
    Ok(key_columns.into_iter().flatten().collect())
}

impl<'a> FileProfile<'a> {
    pub(super) fn new(
        source: &DataSource<'a>,
        kind: ElementKind,
        request: &ImportRequest<'_>,
        context: &Context,
    ) -> Result<Self> {
        let files = source.list_files()?;
        let detect_dialect = |file: &DataSource<'_>| {
            Dialect::detect(file, kind, request, context).map_err(|error| error.with_context(file.get_file_name()))
        };
        let mut dialect = detect_dialect(&files[0])?;
        for file in &files[1..] {
            let has_header = Some(dialect.has_header);
            let other_dialect = Dialect::detect(file, kind, &ImportRequest { has_header, ..request.clone() }, context);
            let other_dialect = other_dialect.map_err(|error| error.with_context(file.get_file_name()))?;
            if other_dialect.format_using_options() != dialect.format_using_options()
                || other_dialect.columns != dialect.columns && !other_dialect.format.is_json
            {
                bail_invalid!(
                    "{} has different columns or a different format than {}. Import them separately.",
                    file.get_file_name(),
                    files[0].get_file_name()
                );
            }
        }
        let key_columns = infer_key_columns(&mut dialect, kind, request)
            .map_err(|error| error.with_context(files[0].get_file_name()))?;
        let column_profiles = vec![ColumnProfile::default(); dialect.columns.len()];
        let mut file_profile = Self {
            source: source.clone(),
            files: Vec::new(),
            dialect,
            key_columns,
            column_profiles,
            row_hashes: Vec::new(),
        };
        files.iter().try_for_each(|file| {
            file_profile.profile_file(file, context).map_err(|error| error.with_context(file.get_file_name()))
        })?;
        Ok(Self { files, ..file_profile })
    }

    fn profile_file(&mut self, file: &DataSource<'_>, context: &Context) -> Result<()> {
        let opened_input = file.open_input("reading", context)?.open(&self.dialect.format, "reading", context)?;
        let format =
            if self.dialect.is_self_describing { Format::for_self_describing() } else { self.dialect.format.clone() };
        let profile_chunk = |file_profile: &Self, chunk: &_| file_profile.profile_chunk(&format, chunk);
        process_chunks(format.read_chunks(opened_input.stream), self, profile_chunk, |file_profile, chunk_profile| {
            file_profile.merge_chunk(chunk_profile, context)
        })
    }

    fn merge_chunk(&mut self, chunk_profile: ChunkProfile, context: &Context) -> Result<()> {
        context.check_limits()?;
        if self.row_hashes.capacity() - self.row_hashes.len() < chunk_profile.row_hashes.len() {
            context.reserve_for::<RowHashes>(self.row_hashes.len() + chunk_profile.row_hashes.len())?;
        }
        self.row_hashes.extend(chunk_profile.row_hashes);
        self.column_profiles
            .iter_mut()
            .zip(&chunk_profile.column_profiles)
            .for_each(|(profile, other_profile)| profile.merge(other_profile));
        for (key, other_profile) in chunk_profile.new_column_profiles.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
            match self.dialect.columns.iter().position(|(name, _)| *name == key) {
                Some(index) => self.column_profiles[index].merge(&other_profile),
                None if self.column_profiles.len() >= MAX_COLUMNS => {
                    return Err(Error::invalid(format!("The lines have more than {MAX_COLUMNS} different keys.")));
                }
                None => {
                    self.dialect.columns.push((key, None));
                    self.column_profiles.push(other_profile);
                }
            }
        }
        Ok(())
    }

    /// Skips lines that the load will reject.
    fn profile_chunk(&self, format: &Format, chunk: &Chunk) -> ChunkProfile {
        let (mut records, mut fields, column_count) =
            (format.parse_chunk(chunk), Vec::new(), self.column_profiles.len());
        let mut chunk_profile = ChunkProfile {
            column_profiles: vec![ColumnProfile::default(); column_count],
            new_column_profiles: Default::default(),
            row_hashes: Vec::new(),
        };
        if self.dialect.has_header && !self.dialect.is_self_describing && chunk.first_line == 1 {
            records.read_record(&mut fields);
        }
        let column_indexes: foldhash::HashMap<_, _> = self.dialect.list_column_names().into_iter().zip(0..).collect();
        while let Some((line, status)) = records.read_record(&mut fields) {
            if status == RecordStatus::Valid && format.is_json {
                self.observe_json(&fields[0], line, &column_indexes, &mut chunk_profile);
            } else if status == RecordStatus::Valid
                && fields
                    .get(column_count..)
                    .is_some_and(|extra_fields| extra_fields.iter().all(|field| field.trim().is_empty()))
            {
                self.observe_fields(&fields[..column_count], line, format.locale_format, &mut chunk_profile);
            }
        }
        chunk_profile
    }

    #[inline]
    fn observe_fields(
        &self,
        fields: &[Cow<'_, str>],
        line: u64,
        locale_format: LocaleFormat,
        chunk_profile: &mut ChunkProfile,
    ) {
        if self.key_columns.iter().any(|&index| fields[index].trim().is_empty()) {
            return;
        }
        let (mut row, mut attribute_hasher) = (RowHashes::default(), FixedState::default().build_hasher());
        for (index, (field, profile)) in fields.iter().zip(&mut chunk_profile.column_profiles).enumerate() {
            match (self.key_columns.iter().position(|&key_index| key_index == index), &self.dialect.columns[index].1) {
                (Some(endpoint_index), _) => {
                    row[endpoint_index] = hash_id(field);
                    profile.observe_field(field, line, LocaleFormat::default());
                    continue;
                }
                (None, Some(_)) => {}
                (None, None) if self.dialect.is_self_describing => profile.observe_nested(field, line),
                (None, None) => profile.observe_field(field, line, locale_format),
            }
            if !self.is_row_index_column(index) {
                field.trim().hash(&mut attribute_hasher);
            }
        }
        row[2] = attribute_hasher.finish();
        chunk_profile.row_hashes.push(row);
    }

    fn observe_json(
        &self,
        text: &str,
        line: u64,
        column_indexes: &foldhash::HashMap<&str, usize>,
        chunk_profile: &mut ChunkProfile,
    ) {
        let Ok(Json::Object(object)) = oncilla_functions::parse_json_line(text) else { return };
        let mut row = RowHashes::default();
        for (key, json) in &object {
            let column_index = column_indexes.get(key.as_str()).copied();
            match self.key_columns.iter().position(|&key_index| Some(key_index) == column_index) {
                Some(endpoint_index) => {
                    row[endpoint_index] = json.as_str().map_or_else(|| hash_id(&json.to_string()), hash_id)
                }
                None => row[2] ^= FixedState::default().hash_one((key, json)),
            }
            column_index
                .map_or_else(
                    || chunk_profile.new_column_profiles.entry(key.clone()).or_default(),
                    |index| &mut chunk_profile.column_profiles[index],
                )
                .observe_json(json, line);
        }
        chunk_profile.row_hashes.push(row);
    }

    /// Whether the column at `index` is a row index, as pandas writes.
    pub(super) fn is_row_index_column(&self, index: usize) -> bool {
        let name = &self.dialect.columns[index].0;
        name == "__index_level_0__" || index == 0 && name.is_empty() && self.dialect.has_header
    }

    /// Returns the profile of the key column at `endpoint_index`.
    pub(super) fn get_id_profile(&self, endpoint_index: usize) -> ColumnProfile {
        match &self.dialect.columns[self.key_columns[endpoint_index]].1 {
            Some(ty @ (Type::Int | Type::UInt | Type::Str)) => ColumnProfile::from_declared_type(ty),
            _ => self.column_profiles[self.key_columns[endpoint_index]].clone(),
        }
    }

    /// Counts parallel and mirrored rows. Sorts `row_hashes` as a side effect.
    pub(super) fn count_duplicates(&mut self, is_undirected: bool) -> DuplicateEdgeCounts {
        let get_endpoint_pair =
            |&[from, to, _]: &RowHashes| if is_undirected && to < from { (to, from) } else { (from, to) };
        self.row_hashes.par_sort_unstable_by_key(|row| (get_endpoint_pair(row), row[2]));
        let mut duplicates = DuplicateEdgeCounts::default();
        for rows in
            self.row_hashes.chunk_by(|a, b| get_endpoint_pair(a) == get_endpoint_pair(b)).filter(|rows| rows.len() > 1)
        {
            let count_mirrored = |equal_rows: &[RowHashes]| {
                let reversed_count = equal_rows.iter().filter(|row| get_endpoint_pair(row).0 != row[0]).count();
                reversed_count.min(equal_rows.len() - reversed_count)
            };
            let mirrored_count: usize = rows.chunk_by(|a, b| a[2] == b[2]).map(count_mirrored).sum();
            duplicates.mirrored_count += mirrored_count;
            duplicates.parallel_count += rows.len() - mirrored_count - 1;
        }
        duplicates
    }
}
