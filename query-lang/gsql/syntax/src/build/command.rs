//! Top-level commands.

use super::expr::{build_arguments, build_tuple_def, build_type, build_values};
use super::loading::build_loading_job;
use super::query::{build_query, build_select};
use super::schema::{build_edge_def, build_schema_job, build_vertex_def};
use super::{Node, Result};
use crate::Diagnostic;
use crate::ast::*;
use crate::grammar::Rule;

pub(crate) fn build_command(node: Node<'_>) -> Result<Command> {
    Ok(Command { kind: build_command_kind(node.last_child())?, span: node.span() })
}

fn build_command_kind(node: Node<'_>) -> Result<CommandKind> {
    use CommandKind::*;
    node.check_flags(get_accepted_flags(node.rule()))?;
    Ok(match node.rule() {
        Rule::use_scope => Use(node.get_names(Rule::word).pop()),
        Rule::list_catalog => List,
        Rule::set_variable => {
            Set(Setting { key: node.get_name(Rule::dotted_name), value: node.last_child().to_name() })
        }
        Rule::no_effect => NoEffect,
        Rule::include => Include(node.get_name(Rule::setting)),
        Rule::account => Account(super::account::build_account_command(node.first_child())?),
        Rule::administration => Administration,
        Rule::alter => {
            let message = "ALTER is allowed only inside CREATE SCHEMA_CHANGE JOB name { ...; }. Apply it with RUN \
                SCHEMA_CHANGE JOB name.";
            return Err(Diagnostic::new(node.first_child().span(), message));
        }
        Rule::tuple_type => CreateTuple(build_tuple_def(node)?),
        Rule::type_alias => CreateTypeAlias(node.get_name(Rule::word), build_type(node.get_child(Rule::ty))?),
        Rule::vertex_type => CreateVertex(build_vertex_def(node)?),
        Rule::create_edge => CreateEdge(build_edge_def(node)?),
        Rule::create_graph => CreateGraph {
            name: node.get_name(Rule::word),
            types: (!node.has_child(Rule::star)).then(|| node.get_words()),
            admin: node.get_names(Rule::word).into_iter().nth(1),
        },
        Rule::schema_job => CreateSchemaJob(build_schema_job(node)?),
        Rule::loading_job => CreateLoadingJob(build_loading_job(node)?),
        Rule::create_query => {
            let (name, is_replace) = (node.get_name(Rule::dotted_name), node.has_child(Rule::kw_replace));
            CreateQuery { name, is_replace, query: build_query(node.last_child())? }
        }
        Rule::drop if node.has_child(Rule::kw_all) => DropAll,
        Rule::drop => Drop {
            kind: build_object_kind(&node),
            names: build_object_names(&node),
            is_cascade: node.has_child(Rule::kw_cascade),
        },
        Rule::clear_store => ClearStore,
        Rule::description => Description(DescriptionCommand {
            action: match node.first_child().rule() {
                Rule::kw_update => DescriptionAction::Update(node.get_name(Rule::string).text),
                Rule::kw_show => DescriptionAction::Show,
                _ => DescriptionAction::Drop,
            },
            targets_parameters: node.has_child(Rule::kw_query_param),
            patterns: node.find_child(Rule::globs).as_ref().unwrap_or(&node).get_names(Rule::glob),
            graph: node.find_child(Rule::on_graph).map(|clause| clause.get_name(Rule::word)),
        }),
        Rule::show if let Some(regex) = node.find_child(Rule::regex) => {
            ShowRegex(build_object_kind(&node), regex.get_name(Rule::string))
        }
        Rule::show => Show(build_object_kind(&node), build_object_names(&node)),
        Rule::install => Install(build_object_names(&node)),
        Rule::run_schema_job => {
            RunSchemaJob { name: node.get_name(Rule::word), is_global: node.has_child(Rule::kw_global) }
        }
        Rule::run_loading_job => {
            let build_flag =
                |flag: Node<'_>| Setting { key: flag.first_child().to_name(), value: flag.last_child().to_name() };
            let flags = node.find_all(Rule::load_flag).map(build_flag).collect();
            let options = node.find_all(Rule::run_using).flat_map(|clause| clause.iter_children());
            let options = options.filter(|option| matches!(option.rule(), Rule::option | Rule::word));
            RunLoadingJob {
                name: node.get_name(Rule::word),
                flags,
                options: options.map(|option_node| option_node.to_setting()).collect(),
            }
        }
        Rule::interpret if node.has_child(Rule::query) => Interpret(build_query(node.last_child())?),
        Rule::explain if node.has_child(Rule::kw_explain) => Explain(node.get_name(Rule::dotted_name)),
        Rule::run_query | Rule::interpret | Rule::explain => {
            let (name, arguments) =
                (node.last_child().get_name(Rule::dotted_name), build_arguments(&node.last_child().last_child())?);
            match node.rule() {
                Rule::explain => Profile(name, arguments),
                rule => RunQuery { name, arguments, is_interpreted: rule == Rule::interpret },
            }
        }
        Rule::select => Select(build_select(node)?),
        Rule::delete_elements => Delete(build_select(node)?),
        Rule::upsert => match <[Name; 3]>::try_from(node.get_names(Rule::word)) {
            Ok([from, target, to]) => Upsert { target, endpoint_types: Some((from, to)), values: build_values(&node)? },
            Err(_) => Upsert { target: node.get_name(Rule::word), endpoint_types: None, values: build_values(&node)? },
        },
        unexpected_rule => unreachable!("{unexpected_rule:?} is not a command"),
    })
}

/// TigerGraph's flags that tune compilation, scheduling or prompts, and so cannot change a result here.
fn get_accepted_flags(rule: Rule) -> &'static [&'static str] {
    match rule {
        Rule::install => &["-force", "-single", "-cost", "-optimize", "-distributed", "-debug", "-ui"],
        Rule::run_query | Rule::interpret => &["-av", "-async", "-d", "-memory", "-replica", "-thread"],
        Rule::run_schema_job => &["-N", "-force"],
        Rule::clear_store => &["-HARD"],
        _ => &[],
    }
}

fn build_object_kind(node: &Node<'_>) -> ObjectKind {
    match node.iter_children().nth(1).map(|keyword| keyword.rule()) {
        Some(Rule::kw_vertex) => ObjectKind::Vertex,
        Some(Rule::kw_edge) => ObjectKind::Edge,
        Some(Rule::kw_tuple) => ObjectKind::Tuple,
        Some(Rule::kw_graph) => ObjectKind::Graph,
        Some(Rule::kw_job) => ObjectKind::Job,
        _ => ObjectKind::Query,
    }
}

fn build_object_names(node: &Node<'_>) -> Vec<Name> {
    node.find_child(Rule::globs).map_or_else(|| node.get_names(Rule::word), |globs| globs.get_names(Rule::glob))
}
