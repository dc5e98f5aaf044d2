//! Converts schema types to and from TigerGraph's JSON.

use itertools::Itertools;
use oncilla_query::storage::{Attribute, EdgeType, KeyStyle, Scope, TupleType, Type, VertexType, VertexTypeId};
use oncilla_query::syntax::Span;
use oncilla_query::syntax::ast::{AttributeDef, Expr, ExprKind, Setting, TypeExpr, UnaryOp, VertexDef};
use oncilla_query::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::commands::{create_name, parse_identifier, parse_object_names};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Schema")]
#[serde(rename_all = "PascalCase")]
pub(super) struct SchemaJson {
    graph_name: String,
    vertex_types: Vec<VertexTypeJson>,
    edge_types: Vec<EdgeTypeJson>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "VertexType")]
#[serde(rename_all = "PascalCase")]
pub(super) struct VertexTypeJson {
    name: String,
    primary_id: AttributeJson,
    #[serde(default)]
    config: Map<String, Json>,
    attributes: Vec<AttributeJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_local: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EdgeType")]
#[serde(rename_all = "PascalCase")]
pub(super) struct EdgeTypeJson {
    name: String,
    is_directed: bool,
    from_vertex_type_name: String,
    to_vertex_type_name: String,
    attributes: Vec<AttributeJson>,
    config: EdgeConfig,
    #[serde(skip_serializing_if = "Option::is_none")]
    edge_pairs: Option<Vec<EdgePair>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    discriminator_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_local: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(inline)]
struct EdgeConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    reverse_edge: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
#[schemars(inline)]
struct EdgePair {
    from: String,
    to: String,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Attribute")]
#[serde(rename_all = "PascalCase")]
struct AttributeJson {
    attribute_name: String,
    attribute_type: AttributeType,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_discriminator: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    primary_id_as_attribute: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    composite_keys: Vec<String>,
    /// Accepted in requests, and ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    is_primary_key: Option<bool>,
    /// Accepted in requests, and ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    is_using_new_syntax: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct TupleJson {
    name: String,
    fields: Vec<TupleField>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct TupleField {
    field_name: String,
    field_type: String,
}

pub(super) fn convert_scope(scope: Scope<'_>) -> SchemaJson {
    SchemaJson {
        graph_name: scope.graph_name().unwrap_or("global").to_owned(),
        vertex_types: scope.vertex_types().map(convert_vertex_type).collect(),
        edge_types: scope.edge_types().map(|ty| convert_edge_type(ty, scope)).collect(),
    }
}

pub(super) fn convert_vertex_type(ty: &VertexType) -> VertexTypeJson {
    let (mut primary_id, mut attributes) = (convert_attribute(&ty.primary_id), ty.attributes.iter().collect_vec());
    if ty.is_composite() {
        primary_id.composite_keys = ty.key.clone();
    } else {
        attributes.retain(|candidate| !ty.key.contains(&candidate.name));
        primary_id.primary_id_as_attribute = Some(!ty.key.is_empty());
    }
    let mut config: Map<_, _> = ty.options.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
    config
        .insert("PRIMARY_ID_AS_ATTRIBUTE".into(), (!ty.key.is_empty() || ty.key_style == KeyStyle::PrimaryKey).into());
    let attributes = attributes.into_iter().map(convert_attribute).collect();
    VertexTypeJson {
        name: ty.name.clone(),
        primary_id,
        config,
        attributes,
        is_local: ty.owner.is_some().then_some(true),
    }
}

pub(super) fn convert_edge_type(ty: &EdgeType, scope: Scope<'_>) -> EdgeTypeJson {
    let get_type_name = |id: VertexTypeId| scope.schema.get_vertex_type(id).name.as_str();
    let pairs =
        ty.pairs.iter().filter(|(from, to)| scope.contains_vertex_type(*from) && scope.contains_vertex_type(*to));
    let pairs = pairs.map(|&(from, to)| [get_type_name(from), get_type_name(to)]).collect_vec();
    let get_endpoint_name = |endpoint_index: usize| {
        pairs.iter().map(|pair| pair[endpoint_index]).all_equal_value().unwrap_or("*").to_owned()
    };
    let edge_pairs = pairs.iter().map(|&[from, to]| EdgePair { from: from.into(), to: to.into() });
    let mut attributes = ty.attributes.iter().map(convert_attribute).collect_vec();
    attributes[..ty.discriminator_count].iter_mut().for_each(|attribute| attribute.is_discriminator = Some(true));
    EdgeTypeJson {
        name: ty.name.clone(),
        is_directed: ty.is_directed,
        from_vertex_type_name: get_endpoint_name(0),
        to_vertex_type_name: get_endpoint_name(1),
        attributes,
        config: EdgeConfig { reverse_edge: ty.reverse_name.clone() },
        edge_pairs: (pairs.len() > 1).then(|| edge_pairs.collect()),
        discriminator_count: (ty.discriminator_count > 0).then_some(ty.discriminator_count),
        is_local: ty.owner.is_some().then_some(true),
    }
}

pub(super) fn convert_tuple_type(ty: &TupleType) -> TupleJson {
    let fields = ty.fields.iter().map(|(name, ty)| TupleField { field_name: name.clone(), field_type: ty.to_string() });
    TupleJson { name: ty.name.clone(), fields: fields.collect() }
}

fn convert_attribute(Attribute { name, ty, default, .. }: &Attribute) -> AttributeJson {
    let has_default = ty.is_scalar() && *default != ty.get_default_value();
    AttributeJson {
        attribute_name: name.clone(),
        attribute_type: AttributeType::from_type(ty),
        default_value: has_default.then(|| ty.display_value(default).to_string()),
        ..AttributeJson::default()
    }
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[schemars(inline, !default)]
#[serde(default, rename_all = "PascalCase")]
struct AttributeType {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_type_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_type_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tuple_name: Option<String>,
}

impl AttributeType {
    fn from_type(ty: &Type) -> Self {
        let format_type = |ty: &Type| if let Type::Tuple(_) = ty { "UDT".to_owned() } else { ty.to_string() };
        let (name, key, value) = match ty {
            Type::List(element) => ("LIST".into(), None, Some(&**element)),
            Type::Set(element) => ("SET".into(), None, Some(&**element)),
            Type::Map(key, value) => ("MAP".into(), Some(&**key), Some(&**value)),
            _ => (format_type(ty), None, None),
        };
        let tuple_name = if let Type::Tuple(tuple) = value.unwrap_or(ty) { Some(tuple.name.clone()) } else { None };
        Self { name, key_type_name: key.map(format_type), value_type_name: value.map(format_type), tuple_name }
    }

    fn to_type_expression(&self) -> Result<TypeExpr> {
        let create_type = |text: &String, arguments| -> Result<TypeExpr> {
            let name = parse_identifier(self.tuple_name.as_ref().filter(|_| text == "UDT").unwrap_or(text))?;
            Ok(TypeExpr { name, arguments, parameter: None, heap_spec: Vec::new(), span: Span::default() })
        };
        let arguments = self.key_type_name.iter().chain(&self.value_type_name);
        let arguments = arguments.map(|text| create_type(text, Vec::new())).map_ok(|ty| (ty, None)).try_collect()?;
        create_type(&self.name, arguments)
    }
}

impl AttributeJson {
    fn to_definition(&self) -> Result<AttributeDef> {
        let ty = self.attribute_type.to_type_expression()?;
        let parse_default = |text: &String| match ty.name.text.as_str() {
            "STRING" | "DATETIME" => Ok(Expr::new(ExprKind::Str(text.clone()), Span::default())),
            _ => parse_literal(text),
        };
        let default = self.default_value.as_ref().map(parse_default).transpose()?;
        Ok(AttributeDef { name: parse_identifier(&self.attribute_name)?, ty, default })
    }
}

/// Converts a `DefaultValue` that is a number, a boolean or the name of a constant.
fn parse_literal(text: &str) -> Result<Expr> {
    let (is_negative, magnitude) = text.strip_prefix('-').map_or((false, text), |magnitude| (true, magnitude));
    let kind = match magnitude {
        _ if let Ok(integer) = magnitude.parse() => ExprKind::Integer(integer),
        _ if let Ok(float) = magnitude.parse::<f64>()
            && float.is_finite()
            && float.is_sign_positive() =>
        {
            ExprKind::Float(float)
        }
        _ if let Ok(boolean) = magnitude.to_ascii_lowercase().parse() => ExprKind::Bool(boolean),
        _ => ExprKind::Name(parse_identifier(magnitude)?.text),
    };
    let literal = Expr::new(kind, Span::default());
    Ok(if is_negative {
        Expr::new(ExprKind::Unary(UnaryOp::Negate, Box::new(literal)), Span::default())
    } else {
        literal
    })
}

impl VertexTypeJson {
    /// The equivalent of `CREATE VERTEX`, as a syntax tree without source text.
    pub(super) fn to_definition(&self) -> Result<VertexDef> {
        let is_flag_set = |flag: &Json| flag == true || flag == "true";
        let mut is_id_attribute = false;
        for (key, value) in &self.config {
            match key.to_uppercase().as_str() {
                "PRIMARY_ID_AS_ATTRIBUTE" => is_id_attribute = is_flag_set(value),
                // Degrees are always available.
                "STATS" => {}
                "TAGGABLE" if !is_flag_set(value) => {}
                _ => {
                    let error = Error::invalid(format!("Config '{key}' with the value {value} is not supported."));
                    return Err(error.with_suggestion(key, ["PRIMARY_ID_AS_ATTRIBUTE", "STATS"]));
                }
            }
        }
        let (name, composite_keys) = (parse_identifier(&self.name)?, &self.primary_id.composite_keys);
        let attributes = self.attributes.iter().map(AttributeJson::to_definition).try_collect()?;
        if !composite_keys.is_empty() {
            let primary_key = parse_object_names(composite_keys.iter().map(String::as_str))?;
            return Ok(VertexDef { name, primary_id: None, primary_key, attributes, options: Vec::new() });
        }
        if self.primary_id.default_value.is_some() {
            return Err(Error::invalid("PrimaryId cannot have a DefaultValue."));
        }
        let is_id_attribute = self.primary_id.primary_id_as_attribute.unwrap_or(is_id_attribute);
        let option =
            Setting { key: create_name("primary_id_as_attribute"), value: create_name(&is_id_attribute.to_string()) };
        let primary_id = Some(self.primary_id.to_definition()?);
        Ok(VertexDef { name, primary_id, primary_key: Vec::new(), attributes, options: vec![option] })
    }
}
