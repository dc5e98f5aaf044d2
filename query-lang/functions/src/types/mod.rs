//! Type compatibility and value conversion.

pub(crate) mod range;

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{AccumulatorType, Error, Result, TupleType, Type, Value, VertexSet, bail_invalid};
pub(crate) use range::{can_overflow, check_attribute_range, check_conversion, fits_int, overflow_error};

/// The type name of the tuple `(key -> value)`. It is no identifier, so it cannot clash with a user's type.
const PAIR_TYPE_NAME: &str = "(key -> value)";

/// Creates the type of `(key -> value)`.
pub fn create_pair_type(key: Type, value: Type) -> Type {
    Type::Tuple(Arc::new(TupleType {
        name: PAIR_TYPE_NAME.into(),
        fields: vec![("key".into(), key), ("value".into(), value)],
    }))
}

/// The key and value types, if `ty` is the type of `(key -> value)`.
pub fn as_pair_type(ty: &Type) -> Option<(&Type, &Type)> {
    match ty {
        Type::Tuple(tuple) if tuple.name == PAIR_TYPE_NAME => Some((&tuple.fields[0].1, &tuple.fields[1].1)),
        _ => None,
    }
}

/// Whether `ty` is a tuple type without a TYPEDEF name.
pub fn is_anonymous_tuple(ty: &Type) -> bool {
    matches!(ty, Type::Tuple(tuple) if tuple.name.is_empty())
}

/// The type of the value of a scalar accumulator; `ty` itself for any other type.
pub fn get_value_type(ty: &Type) -> Type {
    use AccumulatorType::*;
    match ty.as_accumulator() {
        Some(Sum(value) | Min(value) | Max(value)) => value.clone(),
        Some(Avg | Percentile(_)) => Type::Double,
        Some(Or | And) => Type::Bool,
        Some(BitOr | BitAnd) => Type::Int,
        _ => ty.clone(),
    }
}

/// The scalar type that represents an accumulator's state; `ty` itself if there is none.
pub fn get_state_type(ty: &Type) -> Type {
    use AccumulatorType::*;
    match ty.as_accumulator() {
        Some(Sum(Type::Float)) => Type::Double,
        Some(Min(value) | Max(value)) if !value.is_numeric() => ty.clone(),
        Some(Avg | Percentile(_)) => ty.clone(),
        _ => get_value_type(ty),
    }
}

/// Whether `predicate` is true for `ty` or for any type nested in it.
pub fn contains_type(ty: &Type, predicate: fn(&Type) -> bool) -> bool {
    let inner_type = match ty.as_accumulator() {
        Some(AccumulatorType::Min(value) | AccumulatorType::Max(value)) => Some(value.clone()),
        _ => get_item_type(ty),
    };
    predicate(ty)
        || inner_type.iter().chain(ty.fields().iter().map(|(_, ty)| ty)).any(|ty| contains_type(ty, predicate))
}

/// Whether `ty` is a bitwise accumulator of 64 bits.
pub fn is_bitwise_accumulator(ty: &Type) -> bool {
    matches!(ty.as_accumulator(), Some(AccumulatorType::BitOr | AccumulatorType::BitAnd))
}

/// The number of bits, if `ty` is a bitwise accumulator.
pub(crate) fn get_bit_length(ty: &Type) -> Option<usize> {
    match ty.as_accumulator()? {
        AccumulatorType::Bits { length, .. } => Some(*length),
        _ => is_bitwise_accumulator(ty).then_some(64),
    }
}

/// Whether `ty` is a bitwise accumulator that is stored as a list of words.
pub fn is_bit_vector(ty: &Type) -> bool {
    matches!(ty.as_accumulator(), Some(AccumulatorType::Bits { .. }))
}

/// Whether `ty` is a PercentileContAccum.
pub fn is_percentile_accumulator(ty: &Type) -> bool {
    matches!(ty.as_accumulator(), Some(AccumulatorType::Percentile(_)))
}

/// The type of the items that [`Value::elements`] yields; `None` if `collection_type` is not a collection type.
pub fn get_item_type(collection_type: &Type) -> Option<Type> {
    match (collection_type, collection_type.as_accumulator()) {
        (Type::Map(key, value), _) => Some(create_pair_type(Type::clone(key), Type::clone(value))),
        (_, Some(AccumulatorType::GroupBy { keys, values })) => Some(create_pair_type(keys.clone(), values.clone())),
        (_, Some(AccumulatorType::Array { element, rank: 1 })) => Some(element.clone()),
        (_, Some(AccumulatorType::Array { element, rank })) => {
            Some(AccumulatorType::Array { element: element.clone(), rank: rank - 1 }.into())
        }
        _ => collection_type.get_element_type().cloned(),
    }
}

/// The key and value types, if `ty` is stored as a map.
pub fn get_entry_types(ty: &Type) -> Option<(&Type, &Type)> {
    match (ty, ty.as_accumulator()) {
        (Type::Map(key, value), _) => Some((key, value)),
        (_, Some(AccumulatorType::GroupBy { keys, values })) => Some((keys, values)),
        _ => None,
    }
}

/// Whether `ty` is a string or a collection of strings, and so can hold type names.
pub fn can_hold_type_names(ty: &Type) -> bool {
    get_value_type(ty) == Type::Str || ty.get_element_type() == Some(&Type::Str)
}

/// Whether every value of type `from` is a value of type `to` without conversion.
pub fn has_same_representation(from: &Type, to: &Type) -> bool {
    use AccumulatorType::{Array, Bits, GroupBy, Heap, Percentile};
    use Type::*;
    match (&get_state_type(from), &get_state_type(to)) {
        (Vertex(_), Vertex(_)) | (Int | DateTime, Int | DateTime) | (Str | File, Str | File) => true,
        (List(a), List(b)) | (Set(a), Set(b)) | (Bag(a), Bag(b)) => **a == Void || has_same_representation(a, b),
        (Map(key_a, a), Map(key_b, b)) => has_same_representation(key_a, key_b) && has_same_representation(a, b),
        (Tuple(a), Tuple(b)) => all_fields_match(a, b, has_same_representation),
        (Accumulator(a), Accumulator(b)) => match (&**a, &**b) {
            (Heap { element: a, order: order_a, .. }, Heap { element: b, order: order_b, .. }) => {
                order_a == order_b && has_same_representation(a, b)
            }
            (GroupBy { keys: keys_a, values: a }, GroupBy { keys: keys_b, values: b }) => {
                has_same_representation(keys_a, keys_b) && has_same_representation(a, b)
            }
            (Array { element: a, rank: rank_a }, Array { element: b, rank: rank_b }) => {
                rank_a == rank_b && has_same_representation(a, b)
            }
            (Bits { length: a, .. }, Bits { length: b, .. }) => a == b,
            (Percentile(_), Percentile(_)) => true,
            (a, b) => a == b,
        },
        (a, b) => a == b,
    }
}

fn all_fields_match(a: &TupleType, b: &TupleType, predicate: fn(&Type, &Type) -> bool) -> bool {
    a.fields.len() == b.fields.len() && a.fields.iter().zip(&b.fields).all(|(a, b)| predicate(&a.1, &b.1))
}

fn is_number_like(ty: &Type) -> bool {
    ty.is_numeric() || matches!(ty, Type::Bool | Type::DateTime)
}

/// Whether conversion wraps the value in a tuple: a GroupByAccum stores even a single key or value as a tuple.
pub fn needs_tuple_wrapping(from: &Type, to: &Type) -> bool {
    is_anonymous_tuple(to) && to.fields().len() == 1 && !is_anonymous_tuple(from)
}

/// Whether `from` converts implicitly to `to`.
pub fn can_convert(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (&get_value_type(from), &get_value_type(to)) {
        (from, to) if *from == Void || has_same_representation(from, to) => true,
        (List(word_type), to) if is_bit_vector(to) => word_type.is_integer(),
        (from, to) if is_bit_vector(to) => from.is_integer(),
        (from, to) if get_bit_length(from).is_some_and(|length| length < 64) && to.is_integer() => true,
        (from, to) if is_number_like(from) => {
            is_number_like(to) || needs_tuple_wrapping(from, to) && can_convert(from, &to.fields()[0].1)
        }
        (from, to) if needs_tuple_wrapping(from, to) => can_convert(from, &to.fields()[0].1),
        (Vertex(_), VertexSet) => true,
        (Tuple(a), Tuple(b)) => all_fields_match(a, b, can_convert),
        (Map(key_a, a), Map(key_b, b)) => can_convert(key_a, key_b) && can_convert(a, b),
        (from, to @ (List(_) | Set(_) | Bag(_) | VertexSet)) => get_item_type(from)
            .zip(to.get_element_type())
            .is_some_and(|(item_type, target_type)| can_convert(&item_type, target_type)),
        _ => false,
    }
}

/// Converts `value` between two types for which [`can_convert`] is true.
pub fn convert_value(value: Value, from: &Type, to: &Type) -> Value {
    use Type::*;
    let convert_elements = |target_type: &Type| {
        let item_type = get_item_type(from).unwrap_or(Void);
        value.elements().map(|element| convert_value(element, &item_type, target_type)).collect_vec()
    };
    match to {
        _ if is_percentile_accumulator(from) && !is_percentile_accumulator(to) => {
            convert_value(interpolate_percentile(&value.as_slice()[1], value.as_slice()[0].to()).into(), &Double, to)
        }
        Int | UInt if is_bit_vector(from) => convert_value(value.as_slice()[0].clone(), &UInt, to),
        Int | DateTime => Value::Int(value.to()),
        UInt => Value::UInt(value.to()),
        Float => Value::Float(value.to()),
        Double => Value::Double(value.to()),
        Bool => Value::Bool(value.to()),
        _ if has_same_representation(from, to) => value,
        _ if value.is_null() => to.get_default_value(),
        Accumulator(kind) if let AccumulatorType::Bits { length, .. } = **kind => {
            crate::bitset::from_words(&value, length)
        }
        Accumulator(kind) if let AccumulatorType::Percentile(fraction) = **kind => {
            Value::new_tuple([fraction.into(), Value::new_bag([convert_value(value, from, &Double)])])
        }
        Accumulator(kind) if **kind == AccumulatorType::Avg => Value::Average { sum: value.to(), count: 1 },
        Accumulator(kind) if **kind == AccumulatorType::Sum(Float) => Value::Double(value.to::<f32>().into()),
        Accumulator(_) if get_value_type(to) != *to => convert_value(value, from, &get_value_type(to)),
        _ if needs_tuple_wrapping(from, to) => Value::new_tuple([convert_value(value, from, &to.fields()[0].1)]),
        Tuple(tuple) => {
            let from = get_value_type(from);
            let types = from.fields().iter().zip(&tuple.fields);
            Value::new_tuple(
                value.as_slice().iter().zip(types).map(|(field, (a, b))| convert_value(field.clone(), &a.1, &b.1)),
            )
        }
        VertexSet => match value {
            Value::Vertex(vertex) => self::VertexSet::from_iter([vertex]).into(),
            _ => value.elements().map(|vertex| vertex.to()).collect::<self::VertexSet>().into(),
        },
        List(target_type) => Value::new_list(convert_elements(target_type)),
        Set(target_type) => Value::new_set(convert_elements(target_type)),
        Bag(target_type) => Value::new_bag(convert_elements(target_type)),
        Map(key, target_type) => {
            let entries = convert_elements(&create_pair_type(Type::clone(key), Type::clone(target_type)));
            Value::new_map(entries.iter().map(|entry| (entry.as_slice()[0].clone(), entry.as_slice()[1].clone())))
        }
        _ => value,
    }
}

/// The type that operands or elements of types `a` and `b` are both converted to, if there is one.
pub fn find_common_type(a: &Type, b: &Type) -> Option<Type> {
    use Type::*;
    const WIDENING: [Type; 6] = [Bool, DateTime, Int, UInt, Float, Double];
    let get_rank = |ty: &Type| WIDENING.iter().position(|widening_type| widening_type == ty);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Void, non_void_type) | (non_void_type, Void) => non_void_type.clone(),
        _ if is_number_like(a) && is_number_like(b) => WIDENING[get_rank(a)?.max(get_rank(b)?)].clone(),
        (Vertex(_), Vertex(_)) => Type::VERTEX,
        (List(a), List(b)) => find_common_type(a, b)?.into_list(),
        (Set(a), Set(b)) => find_common_type(a, b)?.into_set(),
        (Set(a) | Bag(a), Set(b) | Bag(b)) => find_common_type(a, b)?.into_bag(),
        _ if can_convert(b, a) => a.clone(),
        _ => can_convert(a, b).then(|| b.clone())?,
    })
}

/// The common type of the attribute `name` across `stored_types`; `None` if that is empty. Fails, with `hint` in the
/// message, if the types are incompatible.
pub fn find_common_attribute_type<'a>(
    name: &str,
    stored_types: impl IntoIterator<Item = &'a Type>,
    hint: &str,
) -> Result<Option<Type>> {
    let common_type = stored_types.into_iter().try_fold(Type::Void, |unified_type, ty| {
        match find_common_type(&unified_type, ty) {
            Some(common_type) => Ok::<_, Error>(common_type),
            None => bail_invalid!("Attribute '{name}' is {unified_type} in one type and {ty} in another. {hint}"),
        }
    })?;
    Ok(Some(common_type).filter(|common_type| *common_type != Type::Void))
}

/// The types that take no parameters, by GSQL name.
pub const BASE_TYPES: [(&str, Type); 12] = [
    ("INT", Type::Int),
    ("UINT", Type::UInt),
    ("FLOAT", Type::Float),
    ("DOUBLE", Type::Double),
    ("BOOL", Type::Bool),
    ("STRING", Type::Str),
    ("DATETIME", Type::DateTime),
    ("VERTEX", Type::VERTEX),
    ("EDGE", Type::Edge),
    ("JSONOBJECT", Type::JsonObject),
    ("JSONARRAY", Type::JsonArray),
    ("FILE", Type::File),
];

/// The base type called `type_name`, ignoring case.
pub fn parse_base_type(type_name: &str) -> Option<Type> {
    BASE_TYPES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(type_name)).map(|(_, ty)| ty)
}

/// The percentile of a collection of numbers by linear interpolation; 0 if it is empty.
pub(crate) fn interpolate_percentile(items: &Value, fraction: f64) -> f64 {
    let sorted_items = items.elements().sorted().collect_vec();
    let rank = fraction * sorted_items.len().saturating_sub(1) as f64;
    let [lower, upper] =
        [rank.floor(), rank.ceil()].map(|index| sorted_items.get(index as usize).map_or(0.0, Value::to));
    if lower == upper { lower } else { lower + (upper - lower) * rank.fract() }
}
