//! Mutations of single vertices and edges.

use oncilla_storage::{
    Attribute, EdgeTypeDirection, EdgeTypeId, Result, Snapshot, Type, Value, VertexId, VertexType, VertexTypeId,
    WriteOp, bail_invalid,
};

use crate::types::{can_convert, convert_value};

/// Identifies a vertex by type and primary id. The vertex need not exist yet.
#[derive(Clone, Debug)]
pub struct VertexKey {
    /// The type of the vertex.
    pub vertex_type: VertexTypeId,
    /// The primary id.
    pub id: Value,
}

/// A write to one attribute.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The position of the attribute in its type.
    pub position: usize,
    /// How `value` is combined with the stored value.
    pub op: WriteOp,
    /// The value, converted to the attribute's type.
    pub value: Value,
}

/// A buffered change to one vertex or edge.
#[derive(Clone, Debug)]
pub enum Mutation {
    /// Creates or updates a vertex.
    UpsertVertex {
        /// The type and primary id.
        vertex: VertexKey,
        /// The attributes to write.
        values: Vec<Assignment>,
    },
    /// Creates or updates an edge.
    UpsertEdge {
        /// The edge type, and the direction from the first endpoint to the second.
        edge_direction: EdgeTypeDirection,
        /// The source and the target.
        endpoints: Box<[VertexKey; 2]>,
        /// The values that distinguish parallel edges.
        discriminators: Vec<Value>,
        /// The attributes to write.
        values: Vec<Assignment>,
    },
    /// Writes an attribute of a vertex or edge. Does nothing if an earlier statement deleted the element.
    Set(Value, Assignment),
    /// Deletes a vertex or edge.
    Delete(Value),
}

impl VertexKey {
    /// Returns the key of `vertex` in `snapshot`. Fails if `vertex` is unset.
    pub fn from_vertex(snapshot: &Snapshot, vertex: VertexId) -> Result<Self> {
        if vertex == VertexId::NONE {
            bail_invalid!("Runtime Error: the vertex is not set.");
        }
        Ok(Self { vertex_type: vertex.vertex_type(), id: snapshot.get_primary_id(vertex) })
    }

    /// Parses a whole primary id, or the `parts` of a composite one. Fails if they do not match the key of `ty`.
    pub fn parse(ty: &VertexType, parts: &[impl AsRef<str>]) -> Result<Self> {
        let id = match parts {
            [single_part] => ty.parse_id(single_part.as_ref())?,
            _ if parts.len() != ty.key.len() => {
                bail_invalid!("An id of vertex type '{}' does not have {} parts.", ty.name, parts.len())
            }
            _ => {
                let values = ty
                    .key_positions()
                    .zip(parts)
                    .map(|(position, part)| ty.attributes[position].ty.parse(part.as_ref()));
                ty.join_id(&values.collect::<Result<Vec<_>>>()?)
            }
        };
        Ok(Self { vertex_type: ty.id, id })
    }

    /// Looks up the vertex in `snapshot`. Fails if it does not exist.
    pub fn find_vertex(&self, snapshot: &Snapshot) -> Result<VertexId> {
        let ty = snapshot.schema().get_vertex_type(self.vertex_type);
        snapshot.find_vertex(ty, &ty.primary_id.ty.display_value(&self.id).to_string())
    }
}

/// The storage operation for a load's or an upsert's `op` on `attribute`. Fails on `Add` to a vector attribute.
pub fn resolve_operation(op: WriteOp, attribute: &Attribute) -> Result<WriteOp> {
    Ok(match (op, &attribute.ty, attribute.vector_dimension) {
        (WriteOp::Append, _, Some(_)) => WriteOp::Set,
        (WriteOp::Add, _, Some(_)) => {
            bail_invalid!("add would change the dimension of vector attribute '{}'.", attribute.name)
        }
        // TigerGraph keeps the last time for each key, since a sum of times has no meaning.
        (WriteOp::Add, Type::Map(_, value_type), _) if **value_type == Type::DateTime => WriteOp::Append,
        _ => op,
    })
}

/// Converts `value` from `ty` to the type of `attribute`. Fails if there is no such conversion.
pub fn convert_to_attribute(value: Value, ty: &Type, attribute: &Attribute) -> Result<Value> {
    match (&attribute.ty, attribute.ty.get_element_type()) {
        (attribute_type, _) if can_convert(ty, attribute_type) => Ok(convert_value(value, ty, attribute_type)),
        (Type::DateTime, _) if *ty == Type::Str => attribute.ty.parse(value.as_str()),
        (attribute_type, Some(element_type)) if can_convert(ty, element_type) => {
            Ok(convert_value(Value::new_list([value]), &ty.clone().into_list(), attribute_type))
        }
        (Type::Map(..), _)
            if can_convert(
                &ty.clone().into_list(),
                &crate::types::get_item_type(&attribute.ty).unwrap_or(Type::Void).into_list(),
            ) =>
        {
            Ok(convert_value(Value::new_list([value]), &ty.clone().into_list(), &attribute.ty))
        }
        (attribute_type, _) => {
            bail_invalid!("Attribute '{}' is {attribute_type}, and cannot hold {ty}.", attribute.name)
        }
    }
}

impl Mutation {
    /// Writes `value`, of type `ty`, to the attribute `name` of `element`. Fails if `element` is unset, or if the
    /// attribute is missing or cannot hold `ty`.
    pub fn set_attribute(snapshot: &Snapshot, element: &Value, name: &str, value: &Value, ty: &Type) -> Result<Self> {
        let (position, attributes) = match (element, snapshot.find_table(element.to::<VertexId>().vertex_type())) {
            (Value::Edge(edge), _) => {
                let edge_type = snapshot.schema().get_edge_type(edge.adjacency_key.edge_direction.edge_type);
                (edge_type.get_attribute_position(name)?, &edge_type.attributes)
            }
            (_, Some(table)) => (table.vertex_type().get_attribute_position(name)?, &table.vertex_type().attributes),
            _ => bail_invalid!(
                "Runtime Error: attribute '{name}' cannot be written, because its vertex or edge is not set."
            ),
        };
        let value = convert_to_attribute(value.clone(), ty, &attributes[position])?;
        Ok(Self::Set(element.clone(), Assignment { position, op: WriteOp::Set, value }))
    }

    /// Deletes `element`. Returns `None` if the vertex or edge is unset.
    pub fn delete_element(element: &Value) -> Option<Self> {
        (matches!(element, Value::Edge(_)) || element.to::<VertexId>() != VertexId::NONE)
            .then(|| Self::Delete(element.clone()))
    }

    /// The edge type, if this mutation affects an edge.
    pub fn get_edge_type(&self) -> Option<EdgeTypeId> {
        match self {
            Self::UpsertEdge { edge_direction, .. } => Some(edge_direction.edge_type),
            Self::Set(Value::Edge(edge), _) | Self::Delete(Value::Edge(edge)) => {
                Some(edge.adjacency_key.edge_direction.edge_type)
            }
            _ => None,
        }
    }
}
