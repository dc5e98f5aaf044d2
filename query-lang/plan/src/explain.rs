//! Formats a plan for EXPLAIN.

use std::fmt::Write;

use itertools::Itertools;
use oncilla_storage::Schema;

use super::{BodyStatement, Choice, Edges, End, Node, Plan, Reach, Select, Statement, Step, Sweep, iter_statements};

impl Plan {
    /// Describes the steps of each SELECT, in source order. `schema` supplies the type names.
    pub fn explain(&self, schema: &Schema) -> String {
        let schema = self.virtual_edges.as_ref().map_or(schema, |edges| &edges.schema);
        let mut text = String::new();
        for statement in iter_statements(&self.body) {
            if let Statement::Body(statement) = statement
                && let BodyStatement::Select(select) = &**statement
            {
                let lines =
                    select.explain_steps(schema).into_iter().format_with("", |line, f| f(&format_args!("  {line}\n")));
                let _ = write!(text, "SELECT at line {}\n{lines}", select.line);
            }
        }
        if text.is_empty() { "The query has no SELECT.\n".into() } else { text }
    }
}

impl Select {
    fn explain_steps(&self, schema: &Schema) -> Vec<String> {
        let mut lines = Vec::new();
        for step in &self.steps {
            lines.push(self.explain_access_path(step, schema));
            lines.extend(step.needs_no_rows.then(|| "without materializing a row per edge".to_owned()));
            lines.extend(step.closes_cycle.then(|| "intersect with the adjacency lists of the next hop".to_owned()));
            if !step.filters.is_empty() {
                lines.push(format!("filter by {}", format_count(step.filters.len(), "condition")));
            }
            if let Some(group) = &step.group {
                let aliases = group.by.iter().map(|&slot| self.aliases[slot].clone());
                let aliases =
                    aliases.chain(group.hops.iter().map(|hop| format!("the edge of hop {}", hop + 1))).join(", ");
                lines.push(format!("merge rows by {aliases}{}", if group.counts { ", counting paths" } else { "" }));
            }
        }
        lines.extend(self.turned.iter().map(|reversed_plan| {
            format!("or start from {}, if that has fewer edges", self.aliases[reversed_plan.steps[0].to])
        }));
        if let Some(Sweep { owner, .. }) = self.sweep {
            let alias = &self.aliases[self.steps[usize::from(owner == End::Target)].to];
            lines.push(format!("if the hop is dense, scan the adjacency lists of {alias} sequentially"));
        }
        if !self.accum.is_empty() {
            lines.push(
                if self.gathers { "ACCUM, with pull aggregation at the targets if the hop is dense" } else { "ACCUM" }
                    .into(),
            );
        }
        lines.extend(self.post_accum.iter().map(|&(alias, _)| format!("POST-ACCUM on {}", self.aliases[alias])));
        if let Some(output) = &self.output {
            let clauses = [
                (output.having.is_some(), "HAVING"),
                (!output.order.is_empty(), "ORDER BY"),
                (output.limit.is_some(), "LIMIT"),
            ];
            lines.extend(clauses.into_iter().filter(|clause| clause.0).map(|clause| clause.1.to_owned()));
        }
        lines
    }

    fn explain_access_path(&self, step: &Step, schema: &Schema) -> String {
        let describe_constraint = |constraint: &Node| match constraint {
            Node::Type(id) => schema.get_vertex_type(*id).name.as_str(),
            Node::Vertices(_) => "a vertex set",
            Node::Names(_) => "named types",
        };
        let constraints = if step.nodes.is_empty() {
            "any type".into()
        } else {
            step.nodes.iter().map(describe_constraint).join(" | ")
        };
        let target_alias = &self.aliases[step.to];
        match &step.reach {
            Reach::Scan(None) => format!("scan {target_alias} in {constraints}"),
            Reach::Scan(Some(_)) => {
                format!("find {target_alias} in {constraints}, by index lookup if the condition fixes its id")
            }
            Reach::Hop(hop) => {
                let edge_types =
                    hop.choices.iter().map(|alternative| explain_edge_alternative(alternative, schema)).join(" | ");
                let verb = if hop.repeat.is_some() { "count shortest paths" } else { "expand" };
                let (direction, target_verb) =
                    (if hop.reversed { " backwards" } else { "" }, if step.joins { "join" } else { "reach" });
                format!(
                    "{verb} from {}{direction} over {edge_types} to {target_verb} {target_alias} in {constraints}",
                    self.aliases[hop.from]
                )
            }
        }
    }
}

fn explain_edge_alternative(alternative: &Choice, schema: &Schema) -> String {
    let name = match &alternative.edges {
        Edges::Any => "any edge",
        Edges::Named(edge_direction) => {
            schema.get_edge_type(edge_direction.edge_type).get_directed_name(edge_direction.direction)
        }
        Edges::Names(_) => "named edge types",
    };
    format!("{}{name}", if alternative.backward && !alternative.forward { "<" } else { "" })
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
