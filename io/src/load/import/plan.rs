//! Infers types, and the statements that load them, from file profiles.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_gsql::script::{Script, find_unused_name, format_string_literal};
use oncilla_storage::{Result, Scope, Snapshot, Type, VertexType, bail_invalid};
use rayon::prelude::*;

use super::file_profile::{FileProfile, hash_id};
use super::names::{derive_type_name, sanitize_identifier};
use super::profile::{ColumnProfile, InferredType};
use super::{DataSource, ImportFile, ImportPlan, ImportRequest};

/// The type of vertices that occur only as edge endpoints. The first vertex file with such ids is loaded into it.
const DEFAULT_VERTEX_TYPE: &str = "Node";

/// A candidate vertex type for edge endpoints.
struct EndpointType<'s> {
    name: String,
    existing_type: Option<&'s VertexType>,
    /// The profile of all ids that the files contain for this type.
    id_profile: ColumnProfile,
    /// The index of the vertex file that is loaded into this type.
    profile_index: Option<usize>,
}

/// A column that becomes an attribute.
struct AttributeColumn {
    name: String,
    ty: Type,
    value: String,
}

impl EndpointType<'_> {
    /// Whether a vertex file can be loaded into this existing type.
    fn can_accept_file(&self) -> bool {
        self.profile_index.is_none() && self.existing_type.is_some_and(|ty| !ty.is_composite())
    }
}

struct ImportPlanner<'a, 's> {
    plan: ImportPlan<'a>,
    snapshot: &'s Snapshot,
    scope: Option<Scope<'s>>,
    types: Vec<EndpointType<'s>>,
    edge_names: Vec<String>,
}

pub(super) fn build_plan<'a>(
    request: &ImportRequest<'_>,
    mut vertex_profiles: Vec<FileProfile<'a>>,
    edge_profiles: Vec<FileProfile<'a>>,
    snapshot: &Snapshot,
    has_job: &dyn Fn(&str) -> bool,
) -> Result<ImportPlan<'a>> {
    let (graph, schema) = (&request.graph, snapshot.schema());
    let Some(first_profile) = edge_profiles.first().or(vertex_profiles.first()) else {
        bail_invalid!("There is no file to import.")
    };
    let first_name = request.edge_types.first().cloned().or(derive_type_name(&first_profile.source.get_file_name()));
    let job_name = format!("load_{}", first_name.as_ref().unwrap_or(graph));
    let (job_name, scope) = (find_unused_name(&job_name, has_job), schema.get_graph(graph).ok());
    let script = Script { graph: graph.clone(), creates_graph: scope.is_none(), job_name, ..Script::default() };
    let plan = ImportPlan {
        notices: Vec::new(),
        files: Vec::new(),
        script,
        schema: Arc::clone(schema),
        has_global_type_change: false,
    };
    let existing_types = scope.into_iter().flat_map(Scope::vertex_types);
    let types = existing_types.map(|ty| EndpointType {
        name: ty.name.clone(),
        existing_type: Some(ty),
        id_profile: ColumnProfile::default(),
        profile_index: None,
    });
    let mut planner = ImportPlanner { plan, snapshot, scope, types: types.collect(), edge_names: Vec::new() };
    planner.check_names(request, vertex_profiles.len())?;
    if planner.types.is_empty() && vertex_profiles.is_empty() {
        planner.add_vertex_type(request.vertex_types.first().map_or(DEFAULT_VERTEX_TYPE, String::as_str));
    }
    let assign_type = |(file_index, file_profile)| {
        planner.assign_vertex_type(file_index, file_profile, request.vertex_types.get(file_index))
    };
    let assigned_indexes = vertex_profiles.iter().enumerate().map(assign_type).collect_vec();
    let endpoint_types = edge_profiles
        .iter()
        .map(|file_profile| {
            [0, 1].map(|endpoint_index| planner.infer_endpoint_type(file_profile, endpoint_index, &vertex_profiles))
        })
        .collect_vec();
    for index in (0..planner.types.len()).filter(|index| !assigned_indexes.contains(index)) {
        planner.declare_vertex_type(index, "id", &[]);
    }
    vertex_profiles
        .iter_mut()
        .zip(assigned_indexes)
        .try_for_each(|(file_profile, index)| planner.plan_vertex_file(file_profile, index))?;
    for (file_index, (mut file_profile, endpoint_types)) in edge_profiles.into_iter().zip(endpoint_types).enumerate() {
        planner.plan_edge_file(
            &mut file_profile,
            endpoint_types,
            request.edge_types.get(file_index),
            request.is_directed,
        )?;
    }
    Ok(planner.plan)
}

impl<'a> ImportPlanner<'a, '_> {
    fn add_notice(&mut self, file_profile: &FileProfile<'_>, notice: impl std::fmt::Display) {
        self.plan.notices.push(format!("{}: {notice}", file_profile.source.get_file_name()));
    }

    fn generate_type_name(&self, preferred_name: &str) -> String {
        let list_scopes = || self.scope.into_iter().chain(self.snapshot.schema().get_scope(None));
        find_unused_name(preferred_name, |name| {
            self.types.iter().map(|ty| &ty.name).chain(&self.edge_names).any(|used_name| used_name == name)
                || list_scopes().any(|scope| scope.find_vertex_type(name).is_some() || scope.find_edge(name).is_some())
        })
    }

    /// Rejects a requested type name that cannot be used unchanged.
    fn check_names(
        &self,
        ImportRequest { vertex_types, edge_types, edges, .. }: &ImportRequest<'_>,
        vertex_file_count: usize,
    ) -> Result<()> {
        if vertex_types.len() > vertex_file_count.max(self.types.is_empty().into()) || edge_types.len() > edges.len() {
            bail_invalid!("There are more type names than files.");
        }
        let list_names = || vertex_types.iter().chain(edge_types);
        let can_accept_file = |name: &String| self.types.iter().any(|ty| ty.name == *name && ty.can_accept_file());
        let is_usable = |name: &String| {
            sanitize_identifier(name).as_ref() == Some(name)
                && (self.generate_type_name(name) == *name || vertex_types.contains(name) && can_accept_file(name))
        };
        if let Some(name) = list_names().find(|name| !is_usable(name)).or(list_names().duplicates().next()) {
            bail_invalid!("Invalid type name '{name}': it is already in use, reserved, or not an identifier.");
        }
        Ok(())
    }

    fn add_vertex_type(&mut self, preferred_name: &str) -> usize {
        self.types.push(EndpointType {
            name: self.generate_type_name(preferred_name),
            existing_type: None,
            id_profile: ColumnProfile::default(),
            profile_index: None,
        });
        self.types.len() - 1
    }

    fn assign_vertex_type(
        &mut self,
        file_index: usize,
        file_profile: &FileProfile<'_>,
        requested_name: Option<&String>,
    ) -> usize {
        let name = derive_type_name(&file_profile.source.get_file_name())
            .filter(|_| file_profile.dialect.format.graphml.is_none());
        let name = requested_name.cloned().or(name).unwrap_or(DEFAULT_VERTEX_TYPE.into());
        let is_matching_default_type = |ty: &EndpointType<'_>| {
            requested_name.is_none() && ty.name == DEFAULT_VERTEX_TYPE && self.contains_any_id(ty, file_profile)
        };
        let existing_index = self.types.iter().position(|ty| ty.can_accept_file() && ty.name == name);
        let existing_index = existing_index
            .or_else(|| self.types.iter().position(|ty| ty.can_accept_file() && is_matching_default_type(ty)));
        let index = existing_index.unwrap_or_else(|| self.add_vertex_type(&name));
        self.types[index].profile_index = Some(file_index);
        self.types[index].id_profile.merge(&file_profile.get_id_profile(0));
        index
    }

    /// Collects the hashes of the stored ids of `ty`, and of those that will be loaded into it.
    fn collect_id_hashes(&self, ty: &EndpointType<'_>, vertex_profiles: &[FileProfile<'_>]) -> foldhash::HashSet<u64> {
        let existing_vertices = ty.existing_type.iter().flat_map(|ty| self.snapshot.get_table(ty.id).vertices());
        let new_hashes =
            ty.profile_index.iter().flat_map(|&file_index| &vertex_profiles[file_index].row_hashes).map(|row| row[0]);
        existing_vertices
            .map(|vertex| hash_id(&self.snapshot.display_id(vertex).to_string()))
            .chain(new_hashes)
            .collect()
    }

    fn contains_any_id(&self, ty: &EndpointType<'_>, file_profile: &FileProfile<'_>) -> bool {
        let id_hashes = self.collect_id_hashes(ty, &[]);
        file_profile.row_hashes.iter().any(|row| id_hashes.contains(&row[0]))
    }

    /// Returns the index of the type that the column name refers to, or else of the type that contains most of its ids.
    fn infer_endpoint_type(
        &mut self,
        file_profile: &FileProfile<'_>,
        endpoint_index: usize,
        vertex_profiles: &[FileProfile<'_>],
    ) -> usize {
        let column = file_profile.dialect.columns[file_profile.key_columns[endpoint_index]].0.to_lowercase();
        let score_type = |index: usize| {
            let (ty, id_hashes) = (&self.types[index], self.collect_id_hashes(&self.types[index], vertex_profiles));
            let match_count =
                file_profile.row_hashes.par_iter().filter(|row| id_hashes.contains(&row[endpoint_index])).count();
            let id_column = ty
                .profile_index
                .map(|file_index| &vertex_profiles[file_index])
                .map(|vertex_profile| &vertex_profile.dialect.columns[vertex_profile.key_columns[0]].0);
            let has_name_match = column.contains(ty.name.to_lowercase().trim_end_matches('s'))
                || id_column.is_some_and(|name| !name.is_empty() && name.eq_ignore_ascii_case(&column));
            (has_name_match && match_count > 0, match_count, std::cmp::Reverse(index))
        };
        let index = match self.types.len() {
            1 => 0,
            type_count => {
                let (_, match_count, std::cmp::Reverse(index)) =
                    (0..type_count).map(score_type).max().expect("there is at least one vertex type");
                let (endpoint_label, name, row_count) = (
                    ["sources", "targets"][endpoint_index],
                    self.types[index].name.clone(),
                    file_profile.row_hashes.len(),
                );
                self.add_notice(
                    file_profile,
                    format_args!(
                        "The {endpoint_label} were assigned to {name}, which contains {match_count} of {row_count}."
                    ),
                );
                index
            }
        };
        self.types[index].id_profile.merge(&file_profile.get_id_profile(endpoint_index));
        index
    }

    /// Infers an attribute for each non-key column, with a name that is not in `used_names`.
    fn infer_attributes(
        &mut self,
        file_profile: &mut FileProfile<'_>,
        used_names: &mut foldhash::HashSet<String>,
    ) -> Result<Vec<AttributeColumn>> {
        let mut attributes = Vec::new();
        for (index, profile) in file_profile
            .column_profiles
            .iter()
            .enumerate()
            .filter(|(index, _)| !file_profile.key_columns.contains(index))
        {
            let (column, declared_type) = &file_profile.dialect.columns[index];
            if file_profile.is_row_index_column(index) && profile.infer_id_type() == Type::Int
                || column.is_empty() && profile.is_empty()
            {
                continue;
            }
            let (token, locale_format) =
                (file_profile.dialect.format_column_token(index), file_profile.dialect.format.locale_format);
            let ty = match profile.infer_type() {
                _ if let Some(ty) = declared_type => ty.clone(),
                InferredType::Exact(ty) => ty,
                InferredType::OrderedDate(order) => {
                    if file_profile
                        .dialect
                        .format
                        .locale_format
                        .date_order
                        .replace(order)
                        .is_some_and(|previous_order| previous_order != order)
                    {
                        bail_invalid!(
                            "{}: Its columns differ in the order of day and month.",
                            file_profile.source.get_file_name()
                        );
                    }
                    Type::DateTime
                }
                InferredType::Ambiguous(text, line, ty) => {
                    let ambiguity = oncilla_functions::LocaleFormat { date_order: None, ..locale_format }
                        .describe_ambiguity(text, &ty)
                        .unwrap_or_default();
                    bail_invalid!(
                        "{}: Line {line}, column {token}: \"{text}\" is ambiguous. {ambiguity}",
                        file_profile.source.get_file_name()
                    )
                }
                InferredType::StringFallback(text, line) => {
                    self.add_notice(
                        file_profile,
                        format_args!("The column {token} is a STRING, because line {line} contains \"{text}\"."),
                    );
                    Type::Str
                }
            };
            let name = find_unused_name(&derive_attribute_name(file_profile, index), |name| used_names.contains(name));
            used_names.insert(name.clone());
            attributes.push(AttributeColumn {
                name,
                value: if ty.is_scalar() { token } else { format!("FROM_JSON({token})") },
                ty,
            });
        }
        Ok(attributes)
    }

    fn format_id_value(&mut self, file_profile: &FileProfile<'_>, endpoint_index: usize, type_index: usize) -> String {
        let (index, ty) = (file_profile.key_columns[endpoint_index], &self.types[type_index]);
        let is_string =
            ty.existing_type.map_or_else(|| ty.id_profile.infer_id_type(), |ty| ty.primary_id.ty.clone()) == Type::Str;
        let token = file_profile.dialect.format_column_token(index);
        if is_string && let InferredType::StringFallback(text, line) = file_profile.column_profiles[index].infer_type()
        {
            self.add_notice(
                file_profile,
                format_args!("The ids are STRING, because line {line} contains \"{text}\" in {token}."),
            );
        }
        if is_string && file_profile.column_profiles[index].is_padded && !file_profile.dialect.is_self_describing {
            self.add_notice(file_profile, format_args!("Spaces around the ids in {token} were removed."));
            return format!("gsql_trim({token})");
        }
        token
    }

    /// Adds the type at `index`, or the `attributes` that it lacks if it exists.
    fn declare_vertex_type(&mut self, index: usize, id: &str, attributes: &[AttributeColumn]) {
        let EndpointType { name, existing_type, id_profile, .. } = &self.types[index];
        let new_attributes = attributes.iter().filter(|column_attribute| {
            existing_type.is_none_or(|ty| ty.find_attribute(&column_attribute.name).is_none())
        });
        let mut new_attributes = new_attributes
            .map(|column_attribute| format!("{} {}", column_attribute.name, column_attribute.ty))
            .peekable();
        match existing_type {
            None => {
                let attribute_list = [format!("{id} {} PRIMARY KEY", id_profile.infer_id_type())]
                    .into_iter()
                    .chain(new_attributes)
                    .join(", ");
                self.plan.script.schema_changes.push(format!("ADD VERTEX {name} ({attribute_list})"));
            }
            Some(ty) if new_attributes.peek().is_some() => {
                self.plan.has_global_type_change |= ty.owner.is_none();
                self.plan
                    .script
                    .schema_changes
                    .push(format!("ALTER VERTEX {name} ADD ATTRIBUTE ({})", new_attributes.join(", ")));
            }
            Some(_) => {}
        }
    }

    fn plan_vertex_file(&mut self, file_profile: &mut FileProfile<'a>, index: usize) -> Result<()> {
        let (name, existing_type) = (self.types[index].name.clone(), self.types[index].existing_type);
        let has_name = sanitize_identifier(&file_profile.dialect.columns[file_profile.key_columns[0]].0).is_some();
        let id = if has_name { derive_attribute_name(file_profile, file_profile.key_columns[0]) } else { "id".into() };
        let id = existing_type.map_or(id, |ty| ty.primary_id.name.clone());
        let attributes = self.infer_attributes(file_profile, &mut [id.clone()].into_iter().collect())?;
        self.declare_vertex_type(index, &id, &attributes);
        let primary_key_type =
            existing_type.filter(|ty| !ty.key.is_empty() && ty.key_style == oncilla_storage::KeyStyle::PrimaryKey);
        let existing_names = existing_type.iter().flat_map(|ty| &ty.attributes).map(|attribute| &attribute.name);
        let value_order = primary_key_type
            .is_none()
            .then_some(&id)
            .into_iter()
            .chain(existing_names)
            .chain(attributes.iter().map(|column_attribute| &column_attribute.name));
        let id_value = self.format_id_value(file_profile, 0, index);
        let format_value =
            |name: &String| match attributes.iter().find(|column_attribute| column_attribute.name == *name) {
                _ if *name == id => id_value.clone(),
                Some(column_attribute) => column_attribute.value.clone(),
                None => "_".into(),
            };
        let values = value_order.unique().map(format_value).join(", ");
        let duplicate_count = file_profile.count_duplicates(false).parallel_count;
        if duplicate_count > 0 {
            self.add_notice(
                file_profile,
                format_args!("Lines that repeat an id: {duplicate_count}. The last line of each id takes precedence."),
            );
        }
        self.add_load_statement(file_profile, &name, &format!("VERTEX {name} VALUES ({values})"), "");
        Ok(())
    }

    fn plan_edge_file(
        &mut self,
        file_profile: &mut FileProfile<'a>,
        endpoint_types: [usize; 2],
        requested_name: Option<&String>,
        is_directed: Option<bool>,
    ) -> Result<()> {
        let preferred_name =
            requested_name.cloned().or(derive_type_name(&file_profile.source.get_file_name())).unwrap_or("Link".into());
        if self.scope.is_some_and(|scope| scope.find_edge(&preferred_name).is_some()) {
            bail_invalid!(
                "The graph already has the edge type '{preferred_name}'. Drop it, run its loading job, or specify \
                 another with --edge-type."
            );
        }
        let (name, is_directed) =
            (self.generate_type_name(&preferred_name), is_directed.or(file_profile.dialect.is_directed));
        if is_directed.is_none() {
            self.add_notice(file_profile, "The edges were imported as directed. Pass --undirected to change this.");
        }
        let mut used_names = foldhash::HashSet::default();
        let (attributes, is_undirected) =
            (self.infer_attributes(file_profile, &mut used_names)?, is_directed == Some(false));
        let duplicates = file_profile.count_duplicates(is_undirected && endpoint_types[0] == endpoint_types[1]);
        let mut definition_clauses =
            vec![format!("FROM {}, TO {}", self.types[endpoint_types[0]].name, self.types[endpoint_types[1]].name)];
        let mut values = vec![
            self.format_id_value(file_profile, 0, endpoint_types[0]),
            self.format_id_value(file_profile, 1, endpoint_types[1]),
        ];
        if duplicates.parallel_count > 0 {
            if let Some(name) = file_profile.files.iter().map(DataSource::get_file_name).duplicates().next() {
                bail_invalid!(
                    "Parallel edges are distinguished by file name and line, but several files are named {name}."
                );
            }
            let discriminators = [("file", "STRING", "$sys.file_name"), ("line", "INT", "$sys.line_number")];
            let used_discriminators = &discriminators[usize::from(file_profile.files.len() == 1)..];
            let mut declarations = used_discriminators
                .iter()
                .map(|(name, ty, _)| format!("{} {ty}", find_unused_name(name, |name| used_names.contains(name))));
            definition_clauses.push(format!("DISCRIMINATOR({})", declarations.join(", ")));
            values.extend(used_discriminators.iter().map(|&(.., value)| value.into()));
            let parallel_count = duplicates.parallel_count;
            self.add_notice(
                file_profile,
                format_args!(
                    "Lines that repeat a pair: {parallel_count}. They are kept as parallel edges, distinguished by \
                     line number."
                ),
            );
        }
        if duplicates.mirrored_count > 0 {
            self.add_notice(
                file_profile,
                format_args!(
                    "Edges that are listed in both directions: {}. Each is loaded as one edge.",
                    duplicates.mirrored_count
                ),
            );
        }
        definition_clauses.extend(
            attributes.iter().map(|column_attribute| format!("{} {}", column_attribute.name, column_attribute.ty)),
        );
        values.extend(attributes.into_iter().map(|column_attribute| column_attribute.value));
        let prefix = if is_undirected { "UN" } else { "" };
        self.plan
            .script
            .schema_changes
            .push(format!("ADD {prefix}DIRECTED EDGE {name} ({})", definition_clauses.join(", ")));
        let extra_options = if duplicates.parallel_count > 0 && duplicates.mirrored_count > 0 {
            ", MERGE_MIRRORS=\"true\""
        } else {
            ""
        };
        self.add_load_statement(
            file_profile,
            &name,
            &format!("EDGE {name} VALUES ({})", values.join(", ")),
            extra_options,
        );
        self.edge_names.push(name);
        Ok(())
    }

    fn add_load_statement(
        &mut self,
        file_profile: &FileProfile<'a>,
        name: &str,
        destination: &str,
        extra_options: &str,
    ) {
        file_profile.dialect.notices.iter().for_each(|notice| self.add_notice(file_profile, notice));
        let (variable, has_header) = (format!("{name}_file"), file_profile.dialect.has_header);
        let path = if let DataSource::Path(path) = &file_profile.source {
            format!(" = {}", format_string_literal(&path.to_string_lossy()))
        } else {
            String::new()
        };
        self.plan.script.load_statements.extend([
            format!("DEFINE FILENAME {variable}{path}"),
            format!(
                "LOAD {variable}\n    TO {destination}\n    USING {}{extra_options}",
                file_profile.dialect.format_using_options()
            ),
        ]);
        let create_import_file =
            |source: &DataSource<'a>| ImportFile { variable: variable.clone(), source: source.clone(), has_header };
        self.plan.files.extend(file_profile.files.iter().map(create_import_file));
    }
}

/// Lowercases a CSV header, because its case depends on the program that wrote it.
fn derive_attribute_name(file_profile: &FileProfile<'_>, index: usize) -> String {
    let (dialect, name) = (&file_profile.dialect, &file_profile.dialect.columns[index].0);
    let name = if dialect.is_self_describing || dialect.format.is_json {
        sanitize_identifier(name)
    } else {
        sanitize_identifier(&name.to_lowercase())
    };
    name.unwrap_or_else(|| format!("column_{index}"))
}
