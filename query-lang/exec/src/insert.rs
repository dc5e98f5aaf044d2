//! Executes INSERT statements.

use oncilla_functions::{Assignment, Mutation, Vector, VertexKey, Write, check_attribute_range, convert_to_attribute};
use oncilla_plan::{ColumnMapping, Expr, InsertColumns, MappingTarget};
use oncilla_storage::{EdgeTypeDirection, Result, Scope, Snapshot, Type, Value, VertexType, WriteOp, bail_invalid};

use super::Evaluator;
use crate::selection_vector::SelectionVector;

/// One row of VALUES.
struct InsertRow<'a> {
    snapshot: &'a Snapshot,
    scope: Scope<'a>,
    exprs: &'a [Expr],
    values: Vec<Value>,
    /// The vertex type names that follow the endpoints of an edge; null where omitted.
    endpoint_types: [Value; 2],
}

impl Evaluator<'_> {
    pub(super) fn evaluate_insert(
        &mut self,
        expr: &Expr,
        columns: &InsertColumns,
        rows: &SelectionVector,
    ) -> Result<Vector> {
        let args = self.evaluate_all(&expr.args, rows)?;
        let [name, values @ .., from_type, to_type] = &args[..] else {
            unreachable!("the binder supplies these operands")
        };
        let (snapshot, scope) = (&*self.frame.snapshot, self.frame.get_scope());
        let mut cached_mapping: Option<(Value, ColumnMapping)> = None;
        for (index, row) in rows.iter().enumerate() {
            let name = name.get(index);
            let mapping = match cached_mapping.take().filter(|(cached_name, _)| *cached_name == name) {
                Some((_, mapping)) => mapping,
                None => ColumnMapping::new(scope, name.as_str(), columns.names.as_deref(), values.len())?,
            };
            let (values, endpoint_types) =
                (values.iter().map(|value| value.get(index)).collect(), [from_type, to_type].map(|ty| ty.get(index)));
            let mutation =
                InsertRow { snapshot, scope, exprs: &expr.args[1..], values, endpoint_types }.to_mutation(&mapping)?;
            self.writes.push((row, Write::Data(mutation)));
            cached_mapping = Some((name, mapping));
        }
        Ok(Vector::default())
    }
}

impl InsertRow<'_> {
    fn to_mutation(&self, mapping: &ColumnMapping) -> Result<Mutation> {
        let attributes = mapping.get_attributes(self.scope.schema);
        let convert_value = |position: usize, index: usize| match &self.exprs[index].ty {
            Type::Void => Ok(attributes[position].default.clone()),
            ty => {
                let (value, attribute) = (&self.values[index], &attributes[position]);
                check_attribute_range(value, &attribute.name, &attribute.ty)?;
                let stored_value = convert_to_attribute(value.clone(), ty, attribute)?;
                attribute.check_value(&stored_value).map(|()| stored_value)
            }
        };
        let values = mapping.attributes.iter().map(|&(position, index)| {
            Ok(Assignment { position, op: WriteOp::Set, value: convert_value(position, index)? })
        });
        let values = values.collect::<Result<_>>()?;
        Ok(match &mapping.target {
            MappingTarget::Vertex { ty, id } => {
                let parts = id.iter().map(|&index| (&self.exprs[index].ty, &self.values[index]));
                Mutation::UpsertVertex {
                    vertex: self.create_vertex_key(self.scope.schema.get_vertex_type(*ty), parts.collect())?,
                    values,
                }
            }
            MappingTarget::Edge { edge_direction, endpoints, discriminators } => {
                let endpoints = [
                    self.resolve_endpoint(*edge_direction, endpoints[0], 0)?,
                    self.resolve_endpoint(edge_direction.reversed(), endpoints[1], 1)?,
                ];
                let adjacency_key = self.scope.get_adjacency_key(
                    endpoints[0].vertex_type,
                    *edge_direction,
                    endpoints[1].vertex_type,
                )?;
                let discriminators =
                    discriminators.iter().enumerate().map(|(position, &index)| convert_value(position, index));
                Mutation::UpsertEdge {
                    edge_direction: adjacency_key.edge_direction,
                    endpoints: Box::new(endpoints),
                    discriminators: discriminators.collect::<Result<_>>()?,
                    values,
                }
            }
        })
    }

    /// The key of the source vertex of `edge_direction`, from the value at `index`.
    fn resolve_endpoint(
        &self,
        edge_direction: EdgeTypeDirection,
        index: usize,
        endpoint_index: usize,
    ) -> Result<VertexKey> {
        let (ty, value) = (&self.exprs[index].ty, &self.values[index]);
        let vertex_type = match (value, self.endpoint_types[endpoint_index].as_str()) {
            (&Value::Vertex(vertex), _) => return VertexKey::from_vertex(self.snapshot, vertex),
            (_, "") => ColumnMapping::infer_endpoint_type(self.scope, edge_direction, endpoint_index)?,
            (_, name) => self.scope.get_vertex_type(name)?,
        };
        let parts = ty.fields().iter().map(|(_, ty)| ty).zip(value.as_slice());
        self.create_vertex_key(vertex_type, if ty.fields().is_empty() { vec![(ty, value)] } else { parts.collect() })
    }

    fn create_vertex_key(&self, ty: &VertexType, parts: Vec<(&Type, &Value)>) -> Result<VertexKey> {
        let format_part = |&(ty, value): &(&Type, &Value)| match *value {
            Value::Vertex(vertex) => Ok(self.snapshot.display_id(vertex).to_string()),
            _ if ty.is_scalar() => Ok(ty.display_value(value).to_string()),
            _ => bail_invalid!("A value of type {ty} cannot be used as a primary id."),
        };
        VertexKey::parse(ty, &parts.iter().map(format_part).collect::<Result<Vec<_>>>()?)
    }
}
