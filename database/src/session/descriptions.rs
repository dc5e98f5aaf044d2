//! UPDATE, SHOW and DROP DESCRIPTION.

use itertools::Itertools;
use oncilla_storage::Result;
use oncilla_syntax::ast::{DescriptionAction, DescriptionCommand};

use super::Session;
use super::definitions::match_names;
use crate::catalog::{Catalog, Description};

impl Session<'_> {
    pub(super) fn run_description_command(&self, command: &DescriptionCommand) -> Result<String> {
        let (snapshot, graph) = (self.database.snapshot(), &self.resolve_graph(command.graph.as_ref())?);
        let catalog = Catalog::new(&snapshot, graph);
        let queries = catalog.list_queries().map(|query| query.name);
        let list_parameters = |query: &str| {
            let parameters = self
                .database
                .check_query(&snapshot, graph, query)
                .into_iter()
                .flat_map(|signature| signature.parameters);
            parameters.map(|parameter| format!("{query}.{}", parameter.name)).collect_vec()
        };
        let (candidates, noun): (Vec<String>, _) = match command.targets_parameters {
            true => (queries.flat_map(list_parameters).collect(), "query parameter"),
            false => (queries.map(str::to_owned).collect(), "query"),
        };
        let names = match_names(&command.patterns, &candidates.iter().map(String::as_str).collect_vec(), noun)?;
        let targets = names.iter().map(|&name| match name.rsplit_once('.').filter(|_| command.targets_parameters) {
            Some((query, parameter)) => (query.to_owned(), Some(parameter)),
            None => (name.to_owned(), None),
        });
        let (text, verb) = match &command.action {
            DescriptionAction::Update(text) => (Some(text), "updated"),
            DescriptionAction::Drop => (None, "dropped"),
            DescriptionAction::Show => {
                let mut lines = names.iter().zip(targets).map(|(name, (query, parameter))| {
                    let mut description =
                        catalog.find_query(&query).map(|query| query.get_description()).unwrap_or_default();
                    let text = parameter.map_or(description.text, |parameter| description.parameters.remove(parameter));
                    format!("  - {name}: {}", text.unwrap_or_default())
                });
                return Ok(lines.join("\n"));
            }
        };
        let apply_change = |description: &mut Description, parameter: Option<&str>| match (parameter, text) {
            (None, _) => description.text = text.cloned(),
            (Some(parameter), Some(text)) => drop(description.parameters.insert(parameter.into(), text.clone())),
            (Some(parameter), None) => drop(description.parameters.remove(parameter)),
        };
        self.database.update_descriptions(graph, targets, apply_change, &self.context)?;
        Ok(format!("Successfully {verb} descriptions: [{}].", names.join(", ")))
    }
}
