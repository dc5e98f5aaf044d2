//! Parses the query parameters `filter`, `sort`, `offset`, `limit` and `select`.

use itertools::Itertools;
use oncilla_query::Result;
use oncilla_query::element_api::ScanOptions;
use oncilla_query::storage::Type;

use super::filter::parse_filters;
use crate::request::Request;

pub(crate) fn parse_scan_options(request: &Request) -> Result<ScanOptions> {
    let split_names = |parameter| request.get_query_parameter(parameter).map(|list| list.split(',').map(str::trim));
    let parse_sort_key = |name: &str| (name.strip_prefix('-').unwrap_or(name).to_owned(), name.starts_with('-'));
    let parse_count =
        |parameter| request.parse_query_parameter::<u64>(parameter, &Type::UInt).map(|count| count.map(|n| n as usize));
    // An empty filter selects everything. Request validation has already rejected it on a DELETE.
    let filters = request.get_parameter_values("filter").filter(|source| !source.is_empty());
    Ok(ScanOptions {
        filters: filters.map(parse_filters).flatten_ok().try_collect()?,
        sort_keys: split_names("sort").into_iter().flatten().map(parse_sort_key).collect(),
        offset: parse_count("offset")?.unwrap_or(0),
        limit: parse_count("limit")?,
        attributes: split_names("select").map(|names| names.filter(|name| *name != "-_").map(str::to_owned).collect()),
    })
}
