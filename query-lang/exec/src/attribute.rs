//! Reading the attributes and the types of vertices and edges.

use oncilla_functions::{Vector, can_convert, check_column_range, find_common_type, has_same_representation};
use oncilla_plan::{Expr, Op};
use oncilla_storage::{
    Attribute, Column, EdgeId, EdgeTypeDirection, Result, Snapshot, Type, Value, VertexId, VertexTable, bail_invalid,
    chunk_by_type,
};

use super::arithmetic::convert_column;
use super::batch::{EdgeRun, HopEdges};
use super::{CallFrame, Evaluator};
use crate::selection_vector::SelectionVector;

/// Reads the attribute `name` as type `ty`.
#[derive(Clone, Copy)]
struct AttributeReader<'a> {
    name: &'a str,
    ty: &'a Type,
    is_required: bool,
}

impl AttributeReader<'_> {
    /// Appends `value_count` values to `output`, converted from those that `read_values` produces in the stored type.
    fn append_values(
        self,
        output: &mut Column,
        value_count: usize,
        attribute: &Attribute,
        read_values: impl FnOnce(&mut Column),
    ) -> Result<()> {
        let Attribute { name, ty, .. } = attribute;
        if has_same_representation(ty, self.ty) {
            read_values(output);
            return Ok(());
        }
        // A loop assigned an element type that the binder did not infer for this variable.
        if !self.is_required && find_common_type(self.ty, ty).as_ref() != Some(self.ty) {
            bail_invalid!(
                "Attribute '{name}' is {} in one type and {ty} in another. Name one type in FROM, or use getAttr.",
                self.ty
            );
        }
        let wraps_in_list = ty.is_numeric() && *self.ty == Type::Double.into_list();
        if !wraps_in_list && !can_convert(ty, self.ty) {
            bail_invalid!("Attribute '{name}' is {ty}, and cannot be read as {}.", self.ty);
        }
        let mut stored_values = Column::empty(ty).empty_with_capacity(value_count);
        read_values(&mut stored_values);
        check_column_range(&stored_values, ty, self.ty)?;
        let converted_values = convert_column(&stored_values, ty, if wraps_in_list { &Type::Double } else { self.ty });
        match wraps_in_list {
            true => output.extend(converted_values.iter().map(|number| Value::new_list([number]))),
            false if output.is_empty() => *output = converted_values,
            false => output.append(converted_values),
        }
        Ok(())
    }

    fn read_from_vertices(self, frame: &CallFrame<'_>, vertices: &[VertexId], output: &mut Column) -> Result<()> {
        for (vertex_type, run) in chunk_by_type(vertices) {
            let Some(table) = frame.snapshot.find_table(vertex_type) else {
                output.resize(output.len() + run.len(), &self.ty.get_default_value());
                continue;
            };
            let ty = table.vertex_type();
            match ty.find_attribute(self.name) {
                Some(position) => self.append_values(output, run.len(), &ty.attributes[position], |output| {
                    frame.gather_attribute(table, position, run, output)
                })?,
                None if ty.primary_id.name == self.name => {
                    self.append_values(output, run.len(), &ty.primary_id, |output| {
                        output.extend(run.iter().map(|vertex| table.get_id(vertex.slot())))
                    })?;
                }
                None if self.is_required => return ty.get_attribute_position(self.name).map(drop),
                None => output.resize(output.len() + run.len(), &self.ty.get_default_value()),
            }
        }
        Ok(())
    }

    fn read_from_edge_runs(self, snapshot: &Snapshot, runs: &[EdgeRun], output: &mut Column) -> Result<()> {
        for runs in runs.chunk_by(|a, b| a.adjacency_key == b.adjacency_key) {
            let (ty, adjacency) = (
                snapshot.schema().get_edge_type(runs[0].adjacency_key.edge_direction.edge_type),
                snapshot.get_adjacency(runs[0].adjacency_key),
            );
            let value_count = runs.iter().map(|run| run.positions.len()).sum();
            if ty.find_attribute(self.name).is_none() && !self.is_required {
                output.resize(output.len() + value_count, &self.ty.get_default_value());
                continue;
            }
            let position = ty.get_attribute_position(self.name)?;
            self.append_values(output, value_count, &ty.attributes[position], |output| {
                for contiguous_runs in
                    runs.chunk_by(|a, b| a.positions.end == b.positions.start && a.block_index == b.block_index)
                {
                    let (first_run, last_run) = (&contiguous_runs[0], &contiguous_runs[contiguous_runs.len() - 1]);
                    let block = adjacency.get_block(first_run.block_index).expect("a run has edges");
                    block
                        .get_column(position)
                        .copy_to(first_run.positions.start as usize..last_run.positions.end as usize, output);
                }
            })?;
        }
        Ok(())
    }

    fn read_from_element(self, frame: &CallFrame<'_>, element: &Value, output: &mut Column) -> Result<()> {
        let snapshot = &*frame.snapshot;
        match *element {
            Value::Edge(edge) => self.read_from_edge_runs(snapshot, &[EdgeRun::from_edge(snapshot, edge)], output),
            _ => self.read_from_vertices(frame, &[element.to()], output),
        }
    }
}

impl HopEdges {
    /// Selects the values of `rows` from `run_values`, which has one value per edge of the runs.
    fn select_rows(&self, rows: &SelectionVector, run_values: Vector) -> Vector {
        match &self.edge_indexes {
            None => rows.gather_values(&run_values),
            Some(edge_indexes) if matches!(rows, SelectionVector::All(_)) => run_values.take_rows(edge_indexes),
            Some(edge_indexes) => {
                run_values.take_rows(&rows.iter().map(|row| edge_indexes[row as usize]).collect::<Vec<_>>())
            }
        }
    }

    pub(super) fn to_edge_values(&self, snapshot: &Snapshot, rows: &SelectionVector) -> Vector {
        let run_ends: Vec<u32> = self
            .runs
            .iter()
            .scan(0, |end, run| {
                *end += run.positions.len() as u32;
                Some(*end)
            })
            .collect();
        let get_edge = |row: u32| {
            let edge_index = self.edge_indexes.as_ref().map_or(row, |edge_indexes| edge_indexes[row as usize]);
            let run_index = run_ends.partition_point(|&end| end <= edge_index);
            let EdgeRun { adjacency_key, is_mirrored, block_index, ref positions } = self.runs[run_index];
            let (position, first_slot) = (
                positions.end - (run_ends[run_index] - edge_index),
                snapshot.layout().get_block_slots(block_index).start,
            );
            let block = snapshot.get_adjacency(adjacency_key).get_block(block_index).expect("a run has edges");
            let from = first_slot + block.offsets().partition_point(|&start| start <= position) as u32 - 1;
            let edge = EdgeId { adjacency_key, from, to: block.targets()[position as usize], position };
            Value::Edge(if is_mirrored { snapshot.mirror_edge(edge) } else { edge })
        };
        rows.iter().map(get_edge).collect::<Column>().into()
    }
}

impl Evaluator<'_> {
    /// The edges of a hop, if `expr` is the hop's edge alias.
    fn find_hop_edges(&self, expr: &Expr) -> Option<&HopEdges> {
        if let Op::Edge(hop) = expr.op { self.batch.edges[hop].as_ref() } else { None }
    }

    pub(super) fn evaluate_attribute(
        &mut self,
        expr: &Expr,
        is_required: bool,
        rows: &SelectionVector,
    ) -> Result<Vector> {
        let (names, snapshot) = (self.evaluate(&expr.args[1], rows)?, &*self.frame.snapshot);
        let mut output = Column::empty(&expr.ty).empty_with_capacity(rows.len());
        if let (Vector::Const(name), Some(edges)) = (&names, self.find_hop_edges(&expr.args[0])) {
            // The runs include edges of unselected rows, so an error here falls back to reading row by row.
            if (AttributeReader { name: name.as_str(), ty: &expr.ty, is_required })
                .read_from_edge_runs(snapshot, &edges.runs, &mut output)
                .is_ok()
            {
                return Ok(edges.select_rows(rows, output.into()));
            }
            output = output.empty_with_capacity(rows.len());
        }
        let elements = self.evaluate(&expr.args[0], rows)?;
        if let (Vector::Const(name), Type::Vertex(_)) = (&names, &expr.args[0].ty) {
            let reader = AttributeReader { name: name.as_str(), ty: &expr.ty, is_required };
            elements.with_slice(|vertices| reader.read_from_vertices(self.frame, vertices, &mut output))?;
            return Ok(elements.wrap_result(output));
        }
        for row in 0..rows.len() {
            let name = names.get(row);
            AttributeReader { name: name.as_str(), ty: &expr.ty, is_required }.read_from_element(
                self.frame,
                &elements.get(row),
                &mut output,
            )?;
        }
        Ok(output.into())
    }

    /// Evaluates a property of the type of the vertex or edge that is the operand of `expr`.
    pub(super) fn evaluate_type_property(
        &mut self,
        expr: &Expr,
        rows: &SelectionVector,
        get_vertex_property: impl Fn(&VertexTable) -> Value,
        get_edge_property: impl Fn(EdgeTypeDirection) -> Value,
    ) -> Result<Vector> {
        if let Some(edges) = self.find_hop_edges(&expr.args[0]) {
            let runs = edges
                .runs
                .chunk_by(|a, b| {
                    (a.adjacency_key.edge_direction, a.is_mirrored) == (b.adjacency_key.edge_direction, b.is_mirrored)
                })
                .map(|runs| {
                    let edge_direction = if runs[0].is_mirrored {
                        runs[0].adjacency_key.edge_direction.reversed()
                    } else {
                        runs[0].adjacency_key.edge_direction
                    };
                    (get_edge_property(edge_direction), runs.iter().map(|run| run.positions.len()).sum())
                });
            return Ok(edges.select_rows(rows, decode_runs(&expr.ty, runs.collect())));
        }
        let elements = self.evaluate(&expr.args[0], rows)?;
        if expr.args[0].ty == Type::Edge {
            let get_edge_value = |edge: Value| {
                if let Value::Edge(edge) = edge {
                    get_edge_property(edge.adjacency_key.edge_direction)
                } else {
                    expr.ty.get_default_value()
                }
            };
            return Ok(decode_runs(
                &expr.ty,
                (0..rows.len()).map(|row| (get_edge_value(elements.get(row)), 1)).collect(),
            ));
        }
        let get_vertex_value =
            |ty| self.frame.snapshot.find_table(ty).map_or_else(|| expr.ty.get_default_value(), &get_vertex_property);
        let runs = elements.with_slice(|vertices| {
            chunk_by_type(vertices).map(|(ty, run)| (get_vertex_value(ty), run.len())).collect()
        });
        Ok(decode_runs(&expr.ty, runs))
    }
}

/// Expands run-length encoded `(value, count)` pairs into a vector.
fn decode_runs(ty: &Type, runs: Vec<(Value, usize)>) -> Vector {
    if runs.iter().all(|(value, _)| *value == runs[0].0) {
        return Vector::Const(runs[0].0.clone());
    }
    let mut column = Column::empty(ty);
    runs.iter().for_each(|(value, value_count)| column.resize(column.len() + value_count, value));
    column.into()
}
