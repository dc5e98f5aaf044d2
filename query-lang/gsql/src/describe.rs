//! Formats the schema as GSQL, for LS and SHOW.

use itertools::Itertools;
use oncilla_storage::{Attribute, EdgeType, KeyStyle, Schema, Scope, TupleType, Type, VertexType};

use super::script::format_string_literal;

fn format_attribute(attribute: &Attribute) -> String {
    let Attribute { name, ty, default, .. } = attribute;
    match ty {
        _ if *default == ty.get_default_value() || !ty.is_scalar() => format!("{name} {ty}"),
        Type::Str | Type::DateTime => {
            format!("{name} {ty} DEFAULT {}", format_string_literal(&ty.display_value(default).to_string()))
        }
        _ => format!("{name} {ty} DEFAULT {}", ty.display_value(default)),
    }
}

/// Formats the definition of `ty`, without the leading CREATE.
pub fn format_vertex_type(ty: &VertexType) -> String {
    let has_primary_id = ty.key_style == KeyStyle::PrimaryId;
    let attributes = ty
        .attributes
        .iter()
        .filter(|attribute| !(has_primary_id && ty.key.contains(&attribute.name)))
        .map(format_attribute);
    let primary_id = has_primary_id.then(|| format!("PRIMARY_ID {}", format_attribute(&ty.primary_id)));
    let primary_key = (!has_primary_id).then(|| format!("PRIMARY KEY({})", ty.key.join(", ")));
    let options = ty.options.iter().map(|(key, value)| format!("{key}=\"{value}\"")).join(", ");
    let with_keyword = if options.is_empty() { "" } else { " WITH " };
    format!(
        "VERTEX {}({}){with_keyword}{options}",
        ty.name,
        primary_id.into_iter().chain(attributes).chain(primary_key).join(", ")
    )
}

/// Formats the definition of `ty`, without the leading CREATE. `schema` supplies the vertex type names.
pub fn format_edge_type(ty: &EdgeType, schema: &Schema) -> String {
    let get_type_name = |id| &schema.get_vertex_type(id).name;
    let pairs =
        ty.pairs.iter().map(|&(from, to)| format!("FROM {}, TO {}", get_type_name(from), get_type_name(to))).join("|");
    let (discriminators, attributes) = ty.attributes.split_at(ty.discriminator_count);
    let discriminator = (!discriminators.is_empty())
        .then(|| format!("DISCRIMINATOR({})", discriminators.iter().map(format_attribute).join(", ")));
    let parts = [pairs].into_iter().chain(discriminator).chain(attributes.iter().map(format_attribute)).join(", ");
    let reverse_option = ty.reverse_name.as_ref().map(|name| format!("REVERSE_EDGE=\"{name}\""));
    let options = reverse_option.into_iter().chain(ty.is_derived.then(|| "DERIVED=\"true\"".into())).join(", ");
    let with_keyword = if options.is_empty() { "" } else { " WITH " };
    format!("{}DIRECTED EDGE {}({parts}){with_keyword}{options}", if ty.is_directed { "" } else { "UN" }, ty.name)
}

/// As [`format_edge_type`], without the endpoint pairs whose vertex types are not in `scope`.
pub fn format_edge_type_in_scope(ty: &EdgeType, scope: Scope<'_>) -> String {
    let mut ty = ty.clone();
    ty.pairs.retain(|&(from, to)| scope.contains_vertex_type(from) && scope.contains_vertex_type(to));
    format_edge_type(&ty, scope.schema)
}

/// Formats the TYPEDEF of `ty`.
pub fn format_tuple_type(ty: &TupleType) -> String {
    format!("TYPEDEF TUPLE<{}> {}", ty.fields.iter().map(|(name, ty)| format!("{name} {ty}")).join(", "), ty.name)
}

/// Formats the name and the types of the graph of `scope`.
pub fn format_graph(scope: Scope<'_>) -> String {
    let vertices = scope.vertex_types().map(|ty| format!("{}:v", ty.name));
    let edges = scope.edge_names().map(|(name, _)| format!("{name}:e"));
    format!("Graph {}({})", scope.graph_name().unwrap_or_default(), vertices.chain(edges).join(", "))
}

/// The name and the `TYPEDEF` of each tuple and type alias.
pub fn list_typedefs(schema: &Schema) -> impl Iterator<Item = (String, String)> {
    schema.tuples().iter().map(|ty| (ty.name.clone(), format_tuple_type(ty))).chain(schema.type_aliases().clone())
}
