//! Storing results in the graph.

pub(crate) mod learning;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
pub(crate) use learning::LearningResult;
use oncilla_storage::{
    AdjacencyKey, Attribute, AttributeWrite, Change, Column, EdgeId, EdgeRows, EdgeType, Result, Schema, Snapshot,
    Transaction, Type, Value, VertexId, VertexTypeId, bail_invalid, chunk_by_type,
};

/// Results to store.
#[derive(Clone, Debug)]
pub enum WriteBack {
    /// A trained model or a generated graph.
    Learned(LearningResult),
    /// One value per listed vertex.
    VertexAttribute {
        /// The attribute, which is created where it is missing.
        attribute: String,
        /// The vertices, grouped by type.
        vertices: Vec<VertexId>,
        /// The type of the values.
        ty: Type,
        /// The values.
        values: Column,
    },
    /// One value per listed edge.
    EdgeAttribute {
        /// The attribute, which is created where it is missing.
        attribute: String,
        /// The edges, in the snapshot that the values were computed on.
        edges: Vec<EdgeId>,
        /// The type of the values.
        ty: Type,
        /// The values.
        values: Column,
    },
    /// Edges that carry a score in their first attribute.
    SimilarityEdges {
        /// The edge type, which is created if it is missing.
        edge_type: String,
        /// The source, the target and the score of each.
        pairs: Vec<(VertexId, VertexId, f32)>,
    },
}

impl WriteBack {
    /// Stores results computed on `input_snapshot`, skipping elements deleted since. Returns schema change notices.
    /// Fails if a type was dropped meanwhile, or an attribute cannot hold a value.
    pub fn apply(
        &self,
        transaction: &mut Transaction<'_>,
        graph: &str,
        input_snapshot: &Snapshot,
    ) -> Result<Vec<String>> {
        let mut writer = Writer { transaction, graph, input_snapshot, notices: Vec::new() };
        match self {
            Self::Learned(result) => writer.write_learning_result(result)?,
            Self::VertexAttribute { attribute, vertices, ty, values } => {
                writer.write_vertex_attribute(attribute, vertices, ty, values)?;
            }
            Self::EdgeAttribute { attribute, edges, ty, values } => {
                writer.write_edge_attribute(attribute, edges, ty, values)?
            }
            Self::SimilarityEdges { edge_type, pairs } => writer.write_similarity_edges(edge_type, pairs)?,
        }
        Ok(writer.notices)
    }
}

/// For each pair of vertex types, the slots of the sources and the targets of some edges, and their values.
type EdgesByEndpointTypes<T> = BTreeMap<(VertexTypeId, VertexTypeId), (Vec<u32>, Vec<u32>, Vec<T>)>;

struct Writer<'a, 't> {
    transaction: &'a mut Transaction<'t>,
    graph: &'a str,
    input_snapshot: &'a Snapshot,
    notices: Vec<String>,
}

impl Writer<'_, '_> {
    /// Fails unless the slots of `types` still refer to the same vertices as in the input snapshot.
    fn check_types(&self, types: impl IntoIterator<Item = VertexTypeId>) -> Result<()> {
        for vertex_type in types {
            let old_table = self.input_snapshot.get_table(vertex_type);
            if !self
                .transaction
                .snapshot()
                .find_table(vertex_type)
                .is_some_and(|new_table| new_table.has_same_generation(old_table))
            {
                bail_invalid!(
                    "Vertex type '{}' was dropped or cleared while the algorithm ran.",
                    old_table.vertex_type().name
                );
            }
        }
        Ok(())
    }

    /// Groups new edges and their values by endpoint types. Edges with a deleted endpoint are skipped.
    fn group_live_edges<T>(&self, edges: impl Iterator<Item = (VertexId, VertexId, T)>) -> EdgesByEndpointTypes<T> {
        let (mut edges_by_types, snapshot) = (EdgesByEndpointTypes::new(), self.transaction.snapshot());
        let is_live = |vertex: VertexId| {
            snapshot.find_table(vertex.vertex_type()).is_some_and(|table| table.is_live(vertex.slot()))
        };
        for (from, to, value) in edges {
            let columns = edges_by_types.entry((from.vertex_type(), to.vertex_type())).or_default();
            if is_live(from) && is_live(to) {
                columns.0.push(from.slot());
                columns.1.push(to.slot());
                columns.2.push(value);
            }
        }
        edges_by_types
    }

    /// Creates the type or attribute `name` by applying `edit_schema` to the schema.
    fn alter_schema(
        &mut self,
        name: &str,
        notice: String,
        edit_schema: impl FnOnce(&mut Schema) -> Result<()>,
    ) -> Result<()> {
        check_name(name)?;
        let mut schema = Schema::clone(self.transaction.snapshot().schema());
        edit_schema(&mut schema)?;
        // A transaction increments the schema version only once.
        if !self.transaction.changes().iter().any(|change| matches!(change, Change::Schema(_))) {
            schema.increment_version(self.graph)?;
        }
        self.notices.push(notice);
        self.transaction.apply(Change::Schema(Arc::new(schema)))
    }

    fn write_vertex_attribute(&mut self, name: &str, vertices: &[VertexId], ty: &Type, values: &Column) -> Result<()> {
        let mut first_row = 0;
        for (vertex_type, typed_vertices) in chunk_by_type(vertices) {
            self.check_types([vertex_type])?;
            let type_definition = self.transaction.snapshot().get_table(vertex_type).vertex_type();
            if type_definition.find_attribute(name).is_none() {
                let notice = format!("Added attribute '{name}' ({ty}) to vertex type '{}'.", type_definition.name);
                let add_attribute = |attributes: &mut Vec<_>| attributes.push(Attribute::new(name, ty.clone()));
                self.alter_schema(name, notice, |schema| schema.alter_vertex_type(vertex_type, add_attribute))?;
            }
            let table = self.transaction.snapshot().get_table(vertex_type);
            let position = table.vertex_type().get_attribute_position(name)?;
            let live_rows = typed_vertices.iter().zip(first_row..).filter(|(vertex, _)| table.is_live(vertex.slot()));
            let (slots, rows): (Vec<u32>, Vec<u32>) = live_rows.map(|(vertex, row)| (vertex.slot(), row)).unzip();
            let attribute = &table.vertex_type().attributes[position];
            let values = convert_column(values.take(&rows), ty, attribute)?;
            if attribute.vector_dimension.is_some() {
                values.iter().try_for_each(|value| attribute.check_value(&value))?;
            }
            let writes = vec![AttributeWrite::set(position, values)];
            self.transaction.apply(Change::UpsertVertices { vertex_type, slots, writes })?;
            first_row += typed_vertices.len() as u32;
        }
        Ok(())
    }

    fn write_edge_attribute(&mut self, name: &str, edges: &[EdgeId], ty: &Type, values: &Column) -> Result<()> {
        let rows_by_adjacency = (0..edges.len() as u32).into_group_map_by(|&row| edges[row as usize].adjacency_key);
        for (adjacency_key, mut rows) in
            rows_by_adjacency.into_iter().sorted_by_key(|&(adjacency_key, _)| adjacency_key)
        {
            self.check_types([adjacency_key.source, adjacency_key.target])?;
            let (old_snapshot, id) = (self.input_snapshot, adjacency_key.edge_direction.edge_type);
            let (old_type, new_type) =
                (old_snapshot.schema().get_edge_type(id), self.get_current_edge_type(adjacency_key)?);
            if new_type.find_attribute(name).is_none() {
                let notice = format!("Added attribute '{name}' ({ty}) to edge type '{}'.", old_type.name);
                let add_attribute =
                    |type_definition: &mut EdgeType| type_definition.attributes.push(Attribute::new(name, ty.clone()));
                self.alter_schema(name, notice, |schema| schema.alter_edge_type(id, add_attribute))?;
            }
            let (type_definition, new_snapshot) =
                (self.get_current_edge_type(adjacency_key)?, self.transaction.snapshot());
            let position = type_definition.get_attribute_position(name)?;
            if position < type_definition.discriminator_count {
                bail_invalid!(
                    "Attribute '{name}' is a discriminator of edge type '{}', and cannot be written.",
                    type_definition.name
                );
            }
            rows.retain(|&row| is_edge_live(edges[row as usize], old_snapshot, new_snapshot));
            let iter_live_edges = || rows.iter().map(|&row| edges[row as usize]);
            let build_discriminator_column = |index: usize| {
                Column::from_values(
                    &old_type.attributes[index].ty,
                    iter_live_edges().map(|edge| old_snapshot.get_edge_value(edge, index)),
                )
            };
            let (from, to) = iter_live_edges().map(|edge| (edge.from, edge.to)).unzip();
            let edges = EdgeRows {
                adjacency_key,
                from,
                to,
                discriminators: (0..old_type.discriminator_count).map(build_discriminator_column).collect(),
            };
            let writes = vec![AttributeWrite::set(
                position,
                convert_column(values.take(&rows), ty, &type_definition.attributes[position])?,
            )];
            self.transaction.apply(Change::UpsertEdges { edges, writes })?;
        }
        Ok(())
    }

    /// The current definition of the edge type of `adjacency_key`.
    fn get_current_edge_type(&self, adjacency_key: AdjacencyKey) -> Result<Arc<EdgeType>> {
        let old_type = self.input_snapshot.schema().get_edge_type(adjacency_key.edge_direction.edge_type);
        let is_same_type = |new_type: &&Arc<EdgeType>| {
            (new_type.id, &new_type.name, new_type.discriminator_count)
                == (old_type.id, &old_type.name, old_type.discriminator_count)
                && new_type.adjacency_keys().contains(&adjacency_key)
        };
        match self.transaction.snapshot().schema().edge_types().find(is_same_type) {
            Some(new_type) => Ok(Arc::clone(new_type)),
            None => bail_invalid!("Edge type '{}' was dropped while the algorithm ran.", old_type.name),
        }
    }

    fn write_similarity_edges(&mut self, name: &str, pairs: &[(VertexId, VertexId, f32)]) -> Result<()> {
        let edges_by_types = self.group_live_edges(pairs.iter().copied());
        let endpoint_types = edges_by_types.keys().copied().collect_vec();
        self.check_types(endpoint_types.iter().flat_map(|&(from, to)| [from, to]))?;
        if !endpoint_types.is_empty()
            && self.transaction.snapshot().schema().get_graph(self.graph)?.find_edge(name).is_none()
        {
            let mut ty = EdgeType::new(name, true, endpoint_types.clone(), vec![Attribute::new("score", Type::Float)]);
            (ty.owner, ty.is_derived) = (Some(self.graph.to_owned()), true);
            let notice = format!("Added directed edge type '{name}' with attribute 'score' (FLOAT).");
            self.alter_schema(name, notice, |schema| schema.add_edge_type(ty).map(drop))?;
        }
        for ((source, target), (from, to, scores)) in edges_by_types {
            let scope = self.transaction.snapshot().schema().get_graph(self.graph)?;
            let adjacency_key = scope.get_adjacency_key(source, scope.get_edge(name)?, target)?;
            let ty = scope.schema.get_edge_type(adjacency_key.edge_direction.edge_type);
            if ty.discriminator_count > 0 {
                bail_invalid!("Edge type '{name}' has a discriminator, and cannot hold similarities.");
            }
            let scores = ty
                .attributes
                .first()
                .map(|score_attribute| convert_column(scores.into(), &Type::Float, score_attribute))
                .transpose()?;
            let writes = scores.into_iter().map(|scores| AttributeWrite::set(0, scores)).collect();
            let edges = EdgeRows { adjacency_key, from, to, discriminators: Vec::new() };
            self.transaction.apply(Change::UpsertEdges { edges, writes })?;
        }
        Ok(())
    }
}

fn is_edge_live(edge: EdgeId, old_snapshot: &Snapshot, new_snapshot: &Snapshot) -> bool {
    let discriminators =
        0..old_snapshot.schema().get_edge_type(edge.adjacency_key.edge_direction.edge_type).discriminator_count;
    new_snapshot.get_adjacency(edge.adjacency_key).get_neighbors(edge.from).is_some_and(|neighbors| {
        neighbors.find_target_positions(edge.to).any(|position| {
            discriminators.clone().all(|index| {
                neighbors.block.get_column(index).get(position) == old_snapshot.get_edge_value(edge, index)
            })
        })
    })
}

/// Fails unless `name` is a valid GSQL identifier.
fn check_name(name: &str) -> Result<()> {
    if !oncilla_storage::is_identifier(name) {
        bail_invalid!(
            "'{name}' is not a valid identifier. Use letters, digits and underscores, and do not start with a digit."
        );
    }
    Ok(())
}

/// Converts `values` to the attribute's type. Fails if that type cannot represent one of them.
fn convert_column(values: Column, ty: &Type, attribute: &Attribute) -> Result<Column> {
    if *ty == attribute.ty {
        return Ok(values);
    }
    let mut converted_values = Column::empty(&attribute.ty);
    for value in values.iter() {
        converted_values.push(match &attribute.ty {
            Type::Float if ty.is_numeric() && !ty.is_integer() => value,
            Type::Double if *ty == Type::Float => value,
            expected_type if expected_type.is_scalar() && ty.is_scalar() => {
                match convert_losslessly(&value, ty, expected_type) {
                    Some(value) => value,
                    None => bail_invalid!(
                        "Attribute '{}' is {expected_type}, and cannot hold {}.",
                        attribute.name,
                        ty.display_value(&value)
                    ),
                }
            }
            Type::List(expected_type)
                if is_float(expected_type) && matches!(ty, Type::List(actual_type) if is_float(actual_type)) =>
            {
                Value::new_list(Column::from_values(expected_type, value.elements()).iter())
            }
            expected_type => {
                bail_invalid!("Attribute '{}' is {expected_type}, but the result is {ty}.", attribute.name)
            }
        });
    }
    Ok(converted_values)
}

fn convert_losslessly(value: &Value, ty: &Type, expected_type: &Type) -> Option<Value> {
    let converted_value = expected_type.parse(&ty.display_value(value).to_string()).ok()?;
    (!(ty.is_integer() && expected_type.is_numeric()) || converted_value.to::<i64>() == value.to::<i64>())
        .then_some(converted_value)
}

fn is_float(ty: &Type) -> bool {
    matches!(ty, Type::Float | Type::Double)
}
