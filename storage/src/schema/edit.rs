//! Schema changes. Callers edit a copy, and discard it after an error.

use std::sync::Arc;

use itertools::Itertools;

use super::{Attribute, EdgeType, Graph, Schema, VertexType};
use crate::{EdgeTypeId, Result, TupleType, Type, VertexTypeId, bail_invalid};

/// The last id is reserved for the type of an unset vertex.
const MAX_TYPE_COUNT: usize = u16::MAX as usize;

impl Schema {
    /// An empty schema that can replace this one.
    pub fn to_empty(&self) -> Self {
        Self { last_serial: self.last_serial, ..Self::default() }
    }

    /// Adds a vertex type; a local one also joins its graph.
    pub fn add_vertex_type(&mut self, mut ty: VertexType) -> Result<VertexTypeId> {
        self.check_name_unused(&ty.name, ty.owner.as_deref())?;
        if !ty.primary_id.ty.is_key() {
            bail_invalid!("A primary id must be STRING, INT, UINT or DATETIME, not {}.", ty.primary_id.ty);
        }
        for name in &ty.key {
            let key_attribute = &ty.attributes[ty.get_attribute_position(name)?];
            if !key_attribute.ty.is_key() {
                bail_invalid!(
                    "Key attribute '{name}' must be STRING, INT, UINT or DATETIME, not {}.",
                    key_attribute.ty
                );
            }
        }
        self.register_attributes(&mut ty.attributes)?;
        ty.serial = self.allocate_serial();
        ty.id = VertexTypeId(allocate_type_id(&mut self.vertex_types)?);
        let (id, owner) = (ty.id, ty.owner.clone());
        self.vertex_types[id.index()] = Some(Arc::new(ty));
        if let Some(graph) = owner {
            insert_sorted(&mut self.get_graph_mut(&graph)?.vertex_types, id);
        }
        Ok(id)
    }

    /// Adds an edge type; a local one also joins its graph.
    pub fn add_edge_type(&mut self, mut ty: EdgeType) -> Result<EdgeTypeId> {
        self.check_name_unused(&ty.name, ty.owner.as_deref())?;
        if let Some(reverse_name) = &ty.reverse_name {
            if !ty.is_directed {
                bail_invalid!("Only a directed edge type can have a reverse edge.");
            }
            if *reverse_name == ty.name {
                bail_invalid!("A reverse edge needs a name that differs from its edge type's.");
            }
            self.check_name_unused(reverse_name, ty.owner.as_deref())?;
        }
        if let Some(discriminator) =
            ty.attributes[..ty.discriminator_count].iter().find(|attribute| !attribute.ty.is_key())
        {
            bail_invalid!(
                "Discriminator '{}' must be STRING, INT, UINT or DATETIME, not {}.",
                discriminator.name,
                discriminator.ty
            );
        }
        self.register_attributes(&mut ty.attributes)?;
        ty.pairs = ty.pairs.into_iter().unique().collect();
        ty.serial = self.allocate_serial();
        ty.id = EdgeTypeId(allocate_type_id(&mut self.edge_types)?);
        let (id, owner) = (ty.id, ty.owner.clone());
        self.edge_types[id.index()] = Some(Arc::new(ty));
        if let Some(graph) = owner {
            insert_sorted(&mut self.get_graph_mut(&graph)?.edge_types, id);
        }
        Ok(id)
    }

    /// Drops a vertex type, with its data. No edge type may use it.
    pub fn drop_vertex_type(&mut self, id: VertexTypeId) -> Result<()> {
        if let Some(edge_type) =
            self.edge_types().find(|edge_type| edge_type.pairs.iter().any(|&(from, to)| from == id || to == id))
        {
            bail_invalid!("Vertex type '{}' is used by edge type '{}'.", self.get_vertex_type(id).name, edge_type.name);
        }
        self.graphs.values_mut().for_each(|graph| graph.vertex_types.retain(|&member_id| member_id != id));
        self.vertex_types[id.index()] = None;
        Ok(())
    }

    /// Drops an edge type, with its data.
    pub fn drop_edge_type(&mut self, id: EdgeTypeId) {
        self.graphs.values_mut().for_each(|graph| graph.edge_types.retain(|&member_id| member_id != id));
        self.edge_types[id.index()] = None;
    }

    /// Adds or drops attributes of a vertex type. Those that stay keep their data.
    pub fn alter_vertex_type(&mut self, id: VertexTypeId, edit: impl FnOnce(&mut Vec<Attribute>)) -> Result<()> {
        let mut ty = VertexType::clone(self.get_vertex_type(id));
        edit(&mut ty.attributes);
        if let Some(key_name) = ty.key.iter().find(|key_name| ty.find_attribute(key_name).is_none()) {
            bail_invalid!("Attribute '{key_name}' is the primary id of '{}', and cannot be dropped.", ty.name);
        }
        self.register_attributes(&mut ty.attributes)?;
        self.vertex_types[id.index()] = Some(Arc::new(ty));
        Ok(())
    }

    /// Adds or drops attributes or pairs of an edge type. Those that stay keep their data.
    pub fn alter_edge_type(&mut self, id: EdgeTypeId, edit: impl FnOnce(&mut EdgeType)) -> Result<()> {
        let old_type = Arc::clone(self.get_edge_type(id));
        let mut ty = EdgeType::clone(&old_type);
        edit(&mut ty);
        if !ty.attributes.starts_with(&old_type.attributes[..old_type.discriminator_count]) {
            bail_invalid!("The discriminators of '{}' cannot be changed.", ty.name);
        }
        if ty.pairs.is_empty() {
            bail_invalid!("Edge type '{}' must keep at least one FROM and TO pair.", ty.name);
        }
        self.register_attributes(&mut ty.attributes)?;
        ty.pairs = ty.pairs.into_iter().unique().collect();
        self.edge_types[id.index()] = Some(Arc::new(ty));
        Ok(())
    }

    /// Adds a tuple type for attributes.
    pub fn add_tuple(&mut self, tuple: TupleType) -> Result<()> {
        self.check_tuple_name_unused(&tuple.name)?;
        self.tuples.push(Arc::new(tuple));
        Ok(())
    }

    /// Adds a type alias. Aliases and tuples share one namespace.
    pub fn add_type_alias(&mut self, name: &str, definition: &str) -> Result<()> {
        self.check_tuple_name_unused(name)?;
        self.type_aliases.insert(name.into(), definition.into());
        Ok(())
    }

    fn check_tuple_name_unused(&self, name: &str) -> Result<()> {
        if self.type_aliases.contains_key(name) || self.tuples.iter().any(|tuple| tuple.name == name) {
            bail_invalid!("Tuple '{name}' already exists.");
        }
        Ok(())
    }

    /// Drops a type alias, or a tuple type that no attribute uses.
    pub fn drop_tuple(&mut self, name: &str) -> Result<()> {
        if self.type_aliases.remove(name).is_some() {
            return Ok(());
        }
        fn contains_tuple(ty: &Type, name: &str) -> bool {
            match ty {
                Type::Tuple(tuple) => tuple.name == name,
                Type::List(element_type) | Type::Set(element_type) | Type::Map(_, element_type) => {
                    contains_tuple(element_type, name)
                }
                _ => false,
            }
        }
        let vertex_attributes = self.vertex_types().flat_map(|ty| &ty.attributes);
        let edge_attributes = self.edge_types().flat_map(|ty| &ty.attributes);
        if let Some(dependent_attribute) =
            vertex_attributes.chain(edge_attributes).find(|attribute| contains_tuple(&attribute.ty, name))
        {
            bail_invalid!("Tuple '{name}' is used by attribute '{}'.", dependent_attribute.name);
        }
        let Some(index) = self.tuples.iter().position(|tuple| tuple.name == name) else {
            bail_invalid!("Tuple '{name}' does not exist.");
        };
        self.tuples.remove(index);
        Ok(())
    }

    /// Adds a graph without types.
    pub fn create_graph(&mut self, name: &str) -> Result<()> {
        if self.graphs.contains_key(name) {
            bail_invalid!("Graph '{name}' already exists.");
        }
        self.graphs.insert(name.into(), Graph { name: name.into(), ..Graph::default() });
        Ok(())
    }

    /// Drops a graph and its local types. Global types keep their data.
    pub fn drop_graph(&mut self, name: &str) -> Result<()> {
        self.get_graph(name)?;
        self.graphs.remove(name);
        for entry in &mut self.edge_types {
            entry.take_if(|ty| ty.owner.as_deref() == Some(name));
        }
        for entry in &mut self.vertex_types {
            entry.take_if(|ty| ty.owner.as_deref() == Some(name));
        }
        Ok(())
    }

    /// Makes a global vertex type part of a graph.
    pub fn include_vertex_type(&mut self, graph: &str, id: VertexTypeId) -> Result<()> {
        if !self.get_graph(graph)?.contains_vertex_type(id) {
            self.check_name_unused(&self.get_vertex_type(id).name, Some(graph))?;
            insert_sorted(&mut self.get_graph_mut(graph)?.vertex_types, id);
        }
        Ok(())
    }

    /// Makes a global edge type part of a graph. If the graph holds none of its pairs, their types join too.
    pub fn include_edge_type(&mut self, graph: &str, id: EdgeTypeId) -> Result<()> {
        let ty = Arc::clone(self.get_edge_type(id));
        if self.get_graph_mut(graph)?.edge_types.contains(&id) {
            return Ok(());
        }
        for name in [&ty.name].into_iter().chain(&ty.reverse_name) {
            self.check_name_unused(name, Some(graph))?;
        }
        if self.get_graph(graph)?.adjacency_keys(ty.get_forward_direction()).next().is_none() {
            for endpoint in ty.pairs.iter().flat_map(|&(from, to)| [from, to]) {
                self.include_vertex_type(graph, endpoint)?;
            }
        }
        insert_sorted(&mut self.get_graph_mut(graph)?.edge_types, id);
        Ok(())
    }

    /// Removes a global vertex type from a graph, none of whose edge types may use it. Its data is kept.
    pub fn exclude_vertex_type(&mut self, graph: &str, id: VertexTypeId) -> Result<()> {
        let scope = self.get_graph(graph)?;
        if let Some(edge_type) =
            scope.edge_types().find(|edge_type| edge_type.adjacency_keys().any(|key| key.source == id))
        {
            bail_invalid!("Vertex type '{}' is used by edge type '{}'.", self.get_vertex_type(id).name, edge_type.name);
        }
        self.get_graph_mut(graph)?.vertex_types.retain(|&member_id| member_id != id);
        Ok(())
    }

    /// Removes a global edge type from a graph. Its data is kept.
    pub fn exclude_edge_type(&mut self, graph: &str, id: EdgeTypeId) -> Result<()> {
        self.get_graph_mut(graph)?.edge_types.retain(|&member_id| member_id != id);
        Ok(())
    }

    /// Increments the version of a graph's schema, and returns it.
    pub fn increment_version(&mut self, graph: &str) -> Result<u64> {
        let graph = self.get_graph_mut(graph)?;
        graph.version += 1;
        Ok(graph.version)
    }

    fn get_graph_mut(&mut self, name: &str) -> Result<&mut Graph> {
        self.get_graph(name)?;
        Ok(self.graphs.get_mut(name).expect("the graph was just found"))
    }

    fn check_name_unused(&self, name: &str, graph: Option<&str>) -> Result<()> {
        let scope = self.get_scope(graph)?;
        if scope.find_vertex_type(name).is_some() || scope.find_edge(name).is_some() {
            bail_invalid!("A type named '{name}' already exists.");
        }
        Ok(())
    }

    /// Validates `attributes`, and assigns serial numbers to the new ones.
    fn register_attributes(&mut self, attributes: &mut [Attribute]) -> Result<()> {
        if let Some(name) = attributes.iter().map(|attribute| &attribute.name).duplicates().next() {
            bail_invalid!("Attribute '{name}' already exists.");
        }
        for attribute in attributes.iter_mut().filter(|attribute| attribute.serial == 0) {
            if !attribute.ty.is_storable() {
                bail_invalid!("Attribute '{}' cannot have the type {}.", attribute.name, attribute.ty);
            }
            attribute.serial = self.allocate_serial();
        }
        Ok(())
    }

    fn allocate_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }
}

fn allocate_type_id<T>(entries: &mut Vec<Option<T>>) -> Result<u16> {
    let index = entries.iter().position(Option::is_none).unwrap_or(entries.len());
    if index >= MAX_TYPE_COUNT {
        bail_invalid!("A database holds at most {MAX_TYPE_COUNT} vertex types and as many edge types.");
    }
    entries.resize_with(entries.len().max(index + 1), || None);
    Ok(index as u16)
}

fn insert_sorted<T: Ord>(items: &mut Vec<T>, item: T) {
    items.insert(items.partition_point(|existing_item| *existing_item < item), item);
}
