//! Maps the VALUES of INSERT, UPSERT and LOAD to ids and attributes.

use itertools::Itertools;
use oncilla_storage::{
    Attribute, EdgeTypeDirection, Error, ErrorKind, KeyStyle, Result, Schema, Scope, VertexType, VertexTypeId,
    bail_invalid,
};

/// The destination of each value. Values are identified by their index in VALUES.
#[derive(Clone, Debug)]
pub struct ColumnMapping {
    /// The element type, and the values that identify an element.
    pub target: MappingTarget,
    /// For each written attribute, its position in its type and the index of its value.
    pub attributes: Vec<(usize, usize)>,
}

/// The type of the element that VALUES describes, and the indexes of the values that identify it.
#[derive(Clone, Debug)]
pub enum MappingTarget {
    /// A vertex of type `ty`, with the index of its primary id or of each part of a composite key.
    Vertex {
        /// The vertex type.
        ty: VertexTypeId,
        /// The value indexes of the key.
        id: Vec<usize>,
    },
    /// An edge, with the indexes of its endpoints and discriminators.
    Edge {
        /// The edge type, and whether it is named by its reverse name.
        edge_direction: EdgeTypeDirection,
        /// The value indexes of the source and the target.
        endpoints: [usize; 2],
        /// The value index of each discriminator.
        discriminators: Vec<usize>,
    },
}

impl ColumnMapping {
    /// Maps `value_count` values to `columns` of the type `name`, or else to its attributes in schema order. Trailing
    /// attributes may be omitted. Fails on an unknown type or column, a wrong count, or a missing id.
    pub fn new(scope: Scope<'_>, name: &str, columns: Option<&[String]>, value_count: usize) -> Result<Self> {
        if let Some(columns) = columns.filter(|columns| columns.len() != value_count) {
            bail_invalid!("{} columns are listed, but {value_count} values are given.", columns.len());
        }
        if let Some(column) = columns.into_iter().flatten().duplicates().next() {
            bail_invalid!("The column '{column}' is listed twice.");
        }
        match (scope.find_vertex_type(name), scope.find_edge(name)) {
            (Some(ty), _) => Self::for_vertex(ty, columns, value_count),
            (_, Some(edge_direction)) => Self::for_edge(scope.schema, edge_direction, columns, value_count),
            _ => {
                let candidate_names =
                    scope.vertex_types().map(|ty| &*ty.name).chain(scope.edge_names().map(|(name, _)| name));
                Err(Error::new(ErrorKind::UnknownType, format!("Type '{name}' does not exist."))
                    .with_suggestion(name, candidate_names))
            }
        }
    }

    fn for_vertex(ty: &VertexType, columns: Option<&[String]>, value_count: usize) -> Result<Self> {
        let has_primary_id = ty.key_style == KeyStyle::PrimaryId;
        let is_id = |name: &String| {
            name.eq_ignore_ascii_case("primary_id")
                || has_primary_id
                    && *name == ty.primary_id.name
                    && ty.find_attribute(name).is_none_or(|attribute_position| ty.is_key(attribute_position))
        };
        // `None` represents the primary id.
        let positions: Vec<Option<usize>> = match columns {
            Some(columns) => columns
                .iter()
                .map(|name| (!is_id(name)).then(|| ty.get_attribute_position(name)).transpose())
                .collect::<Result<_>>()?,
            None => {
                let attributes = (0..ty.attributes.len())
                    .filter(|&attribute_position| !(has_primary_id && ty.is_key(attribute_position)))
                    .map(Some);
                truncate_positions(
                    has_primary_id.then_some(None).into_iter().chain(attributes).collect(),
                    value_count,
                    &ty.name,
                )?
            }
        };
        let primary_id_index = positions.iter().position(Option::is_none).map(|index| vec![index]);
        let find_key_indexes = || {
            ty.key_positions()
                .map(|key_position| positions.iter().position(|&position| position == Some(key_position)))
                .collect()
        };
        let Some(id) = primary_id_index.or_else(find_key_indexes).filter(|id: &Vec<_>| !id.is_empty()) else {
            bail_invalid!("The primary id of vertex type '{}' is missing.", ty.name)
        };
        let attributes = positions.iter().zip(0..).filter_map(|(position, index)| {
            Some((position.filter(|&attribute_position| !ty.is_key(attribute_position))?, index))
        });
        Ok(Self { attributes: attributes.collect(), target: MappingTarget::Vertex { ty: ty.id, id } })
    }

    fn for_edge(
        schema: &Schema,
        edge_direction: EdgeTypeDirection,
        columns: Option<&[String]>,
        value_count: usize,
    ) -> Result<Self> {
        let ty = schema.get_edge_type(edge_direction.edge_type);
        // Positions 0 and 1 are the endpoints; the attributes follow.
        let find_position =
            |name: &String| match ["from", "to"].iter().position(|endpoint| name.eq_ignore_ascii_case(endpoint)) {
                Some(endpoint) => Ok(endpoint),
                None => ty.get_attribute_position(name).map(|attribute_position| attribute_position + 2),
            };
        let positions: Vec<usize> = match columns {
            Some(columns) => columns.iter().map(find_position).collect::<Result<_>>()?,
            None => truncate_positions((0..ty.attributes.len() + 2).collect(), value_count, &ty.name)?,
        };
        let identity = (0..ty.discriminator_count + 2)
            .map(|required_position| positions.iter().position(|&position| position == required_position));
        let Some(identity) = identity.collect::<Option<Vec<_>>>() else {
            bail_invalid!(
                "An edge of type '{}' needs both its endpoints{}.",
                ty.name,
                if ty.discriminator_count > 0 { " and its discriminators" } else { "" }
            )
        };
        let attributes = positions
            .iter()
            .zip(0..)
            .filter(|&(&position, _)| position >= identity.len())
            .map(|(position, index)| (position - 2, index));
        let target = MappingTarget::Edge {
            edge_direction,
            endpoints: [identity[0], identity[1]],
            discriminators: identity[2..].to_vec(),
        };
        Ok(Self { target, attributes: attributes.collect() })
    }

    /// The attributes that `schema` defines for the target type.
    pub fn get_attributes<'a>(&self, schema: &'a Schema) -> &'a [Attribute] {
        match self.target {
            MappingTarget::Vertex { ty, .. } => &schema.get_vertex_type(ty).attributes,
            MappingTarget::Edge { edge_direction, .. } => &schema.get_edge_type(edge_direction.edge_type).attributes,
        }
    }

    /// Infers the source vertex type of `edge_direction`. `endpoint_index` is 0 for FROM. Fails if it is ambiguous.
    pub fn infer_endpoint_type<'a>(
        scope: Scope<'a>,
        edge_direction: EdgeTypeDirection,
        endpoint_index: usize,
    ) -> Result<&'a VertexType> {
        let edge_type = scope.schema.get_edge_type(edge_direction.edge_type);
        let endpoint_pairs = edge_type
            .pairs
            .iter()
            .filter(|&&(from, to)| scope.contains_vertex_type(from) && scope.contains_vertex_type(to));
        let is_from = if edge_type.is_directed {
            edge_direction == edge_type.get_forward_direction()
        } else {
            endpoint_index == 0
        };
        match endpoint_pairs.map(|&(from, to)| if is_from { from } else { to }).unique().exactly_one() {
            Ok(endpoint) => Ok(scope.schema.get_vertex_type(endpoint)),
            Err(_) => bail_invalid!(
                "Edge type '{}' connects several vertex types. Specify the vertex type after each id.",
                edge_type.name
            ),
        }
    }
}

fn truncate_positions<T>(mut positions: Vec<T>, value_count: usize, name: &str) -> Result<Vec<T>> {
    if value_count > positions.len() {
        bail_invalid!("{value_count} values are given, but type '{name}' accepts at most {}.", positions.len());
    }
    positions.truncate(value_count);
    Ok(positions)
}
