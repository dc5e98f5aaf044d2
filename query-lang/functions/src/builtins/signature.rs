//! Parses function signatures and matches them against argument types.

use std::fmt;

use itertools::Itertools;
use oncilla_storage::{AccumulatorType, Type};

use crate::types::{
    can_convert, can_hold_type_names, get_bit_length, get_entry_types, get_item_type, get_value_type,
    is_percentile_accumulator,
};

/// A parsed signature, in the syntax `name(parameter TYPE, optional TYPE?, variadic TYPE...) RESULT`.
///
/// A method's name starts with a dot, and its receiver is its first parameter. A type is a GSQL type, a type class
/// such as `NUMBER`, or one of `SAME`, `ITEM`, `KEY` and `VALUE`, which refer to the first argument.
#[derive(Debug)]
pub struct FunctionSignature {
    /// The name of the function, or of the method with a leading dot.
    pub name: &'static str,
    parameters: Vec<(&'static str, &'static str)>,
    result_type_name: &'static str,
}

impl FunctionSignature {
    pub(super) fn parse(text: &'static str) -> Self {
        let (name, parameters, result_type_name) =
            text.split(['(', ')']).collect_tuple().expect("a signature has parentheses");
        let parameters = parameters.split(", ").filter_map(|parameter| parameter.split_once(' ')).collect();
        Self { name, parameters, result_type_name: result_type_name.trim() }
    }

    /// Whether the first parameter accepts `ty`.
    pub fn accepts_receiver(&self, ty: &Type) -> bool {
        let accepts_type = |type_name| {
            is_in_type_class(type_name, ty)
                .or_else(|| resolve_type_name(type_name, ty).map(|expected_type| can_convert(ty, &expected_type)))
        };
        self.parameters.first().and_then(|(_, type_name)| accepts_type(type_name.trim_end_matches(['?', '.'])))
            == Some(true)
    }

    /// Returns the types to convert `arguments` to, and the result type; `None` if the arguments do not match.
    pub fn match_arguments(&self, arguments: &[&Type]) -> Option<(Vec<Type>, Type)> {
        let required_count = self.parameters.iter().filter(|(_, type_name)| !type_name.ends_with(['?', '.'])).count();
        let variadic_parameter = self.parameters.last().filter(|(_, type_name)| type_name.ends_with('.'));
        let mut type_names =
            self.parameters.iter().chain(variadic_parameter.into_iter().cycle()).map(|(_, type_name)| *type_name);
        let first_argument_type = arguments.first().copied().unwrap_or(&Type::Void);
        let get_expected_type = |argument_type: &&Type| {
            let type_name = type_names.next()?.trim_end_matches(['?', '.']);
            match is_in_type_class(type_name, argument_type) {
                Some(is_in_class) => is_in_class.then(|| Type::clone(argument_type)),
                None => resolve_type_name(type_name, first_argument_type)
                    .filter(|expected_type| can_convert(argument_type, expected_type)),
            }
        };
        let types = arguments
            .iter()
            .map(get_expected_type)
            .collect::<Option<Vec<_>>>()
            .filter(|_| arguments.len() >= required_count)?;
        Some((types, resolve_type_name(self.result_type_name, first_argument_type)?))
    }
}

/// `None` if `type_name` is not a type class.
fn is_in_type_class(type_name: &str, ty: &Type) -> Option<bool> {
    Some(match type_name {
        "ANY" => true,
        "NUMBER" => ty.is_numeric(),
        "INTEGER" => ty.is_integer(),
        "SCALAR" => ty.is_scalar(),
        "NAMES" => can_hold_type_names(ty),
        "COLLECTION" => get_item_type(ty).is_some(),
        "NUMBERS" => ty.get_element_type().is_some_and(Type::is_numeric),
        "LIST" => matches!(ty, Type::List(_)),
        "SET" => matches!(ty, Type::Set(_)),
        "BAG" => matches!(ty, Type::Bag(_)),
        "MAP" => get_entry_types(ty).is_some(),
        "HEAP" => matches!(ty.as_accumulator(), Some(AccumulatorType::Heap { .. })),
        "ARRAY" => matches!(ty.as_accumulator(), Some(AccumulatorType::Array { .. })),
        "BITS" => get_bit_length(ty).is_some(),
        "PERCENTILE" => is_percentile_accumulator(ty),
        _ => return None,
    })
}

fn resolve_type_name(type_name: &str, first_argument_type: &Type) -> Option<Type> {
    Some(match type_name {
        "" => Type::Void,
        "SAME" => first_argument_type.clone(),
        "ITEM" => get_value_type(&get_item_type(first_argument_type)?),
        "KEY" => get_entry_types(first_argument_type)?.0.clone(),
        "VALUE" => get_entry_types(first_argument_type)?.1.clone(),
        "VERTICES" => Type::VertexSet,
        "MAP<INT,DOUBLE>" => Type::new_map(Type::Int, Type::Double),
        "MAP<INT,LIST<DOUBLE>>" => Type::new_map(Type::Int, Type::Double.into_list()),
        _ => match type_name.trim_end_matches('>').split_once('<') {
            Some(("LIST", item_type_name)) => resolve_type_name(item_type_name, first_argument_type)?.into_list(),
            Some((_, item_type_name)) => resolve_type_name(item_type_name, first_argument_type)?.into_bag(),
            None => crate::types::parse_base_type(type_name).expect("a signature names known types"),
        },
    })
}

impl fmt::Display for FunctionSignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (receiver, parameters) = self.parameters.split_at(self.name.starts_with('.').into());
        let parameters = parameters.iter().map(|(name, ty)| format!("{name} {ty}")).join(", ");
        write!(f, "{}{}({parameters})", receiver.first().map_or("", |(_, ty)| ty), self.name)?;
        if self.result_type_name.is_empty() { Ok(()) } else { write!(f, " -> {}", self.result_type_name) }
    }
}
