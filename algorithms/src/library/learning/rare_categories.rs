//! The query that detects rare classes.

use itertools::Itertools;
use oncilla_learning::rare_category::{BudgetStrategy, LabelQuery, OracleLabel, Proximity, RareCategorySearch};
use oncilla_storage::{Csr, ErrorKind, Result, Type, Value, bail_invalid};
use parking_lot::Mutex;

use super::input::{Labels, LearningInput, split_argument};
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::library::parameters::*;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const MAX_VERTICES: usize = 1_000_000;
const MAX_STEPS: usize = 10_000;

#[rustfmt::skip]
pub(super) const RARE_CATEGORIES: Signature = Signature {
    name: "rare_categories",
    category: Category::Learning,
    help: "Selects the vertices to label, so that each small, compact class is found with few label queries.",
    parameters: &[
        V_TYPE_SET, E_TYPE_SET, WEIGHT,
        P::new("priors", Str, "The rare classes and their fractions of the vertices, like fraud:0.02,spam:0.01"),
        P::new("max_share", Float, "Without priors: the maximum fraction of the vertices in any rare class"),
        P::new("label", VertexAttribute, "The labels known so far; \"\" is unlabeled"),
        P::new("oracle", VertexAttribute,
            "The attribute that answers each label query; if omitted, the queries are only listed"),
        P::new("budget", Int, "The maximum number of label queries").with_default("10"),
        P::new("alpha", Float, "The diffusion factor: how far proximity spreads along the edges").with_default("0.9"),
        P::new("time_attribute", EdgeAttribute, "The time of each edge; the graph is then processed in time steps"),
        P::new("window", Float, "The length of a step, in the units of time_attribute").with_default("1"),
        P::new("strategy", Str,
            "When the budget is spent: first, last, optimal, even or exponential").with_default("optimal"),
        P::new("optimal_step", Int, "The step for strategy optimal, from 0; if omitted, when a class has formed"),
        P::new("rate", Float,
            "The decay rate of strategy exponential; a negative rate favors late steps").with_default("0.5"),
        P::new("print_counts", Bool,
            "Whether to print the sum of all neighbor counts, which is slow").with_default("false"),
    ],
    return_type: || Type::VERTEX.into_list(),
    run: run_rare_categories,
};

/// A search over one state of a graph, or several.
struct LabelingSession<'a> {
    input: &'a LearningInput<'a>,
    alpha: f64,
    /// Empty without priors.
    classes: Vec<String>,
    class_sizes: Vec<usize>,
    oracle: Option<Labels>,
    labels: Vec<Option<OracleLabel>>,
    /// Each label query with its time step.
    queries: Vec<(usize, LabelQuery)>,
}

/// The names of the rare classes, and their vertex counts.
fn parse_priors(call: &AlgorithmContext<'_>, vertex_count: usize) -> Result<(Vec<String>, Vec<usize>)> {
    let parse_prior = |prior_text: &String| {
        prior_text
            .rsplit_once(':')
            .and_then(|(name, fraction)| Some((name.to_owned(), fraction.trim().parse::<f64>().ok()?)))
    };
    let priors: Option<(Vec<String>, Vec<f64>)> = split_argument(call, "priors").iter().map(parse_prior).collect();
    let Some((names, mut fractions)) = priors.filter(|(names, _)| names.iter().all_unique()) else {
        return Err(invalid_argument(
            "priors",
            "must list distinct classes with their fractions, like fraud:0.02,spam:0.01",
        ));
    };
    match (names.is_empty(), call.get_argument("max_share")) {
        (false, Value::Null) => {}
        (true, fraction) if !fraction.is_null() => fractions.push(fraction.to()),
        _ => bail_invalid!("Pass either priors or max_share."),
    }
    let get_class_size = |&fraction: &f64| match (fraction * vertex_count as f64).round() {
        size if size >= 2.0 && fraction <= 0.5 => Ok(size as usize),
        _ => bail_invalid!(
            "A rare class must have between 2 and half of the {vertex_count} vertices, so its fraction cannot be \
             {fraction}."
        ),
    };
    Ok((names, fractions.iter().map(get_class_size).collect::<Result<_>>()?))
}

impl<'a> LabelingSession<'a> {
    fn new(input: &'a LearningInput<'a>) -> Result<Self> {
        let (call, vertex_count) = (&input.call, input.vertices.len());
        let read_labels = |name| {
            Some(call.get_string(name)).filter(|name| !name.is_empty()).map(|name| input.read_labels(&name)).transpose()
        };
        let ((classes, class_sizes), alpha) =
            (parse_priors(call, vertex_count)?, call.get_float_in_range("alpha", 0.01..=0.99)?);
        let (oracle, labels) = (read_labels("oracle")?, vec![None; vertex_count]);
        let mut session = Self { input, alpha, classes, class_sizes, oracle, labels, queries: Vec::new() };
        if let Some(known_labels) = read_labels("label")? {
            session.labels = (0..vertex_count).map(|vertex| session.get_oracle_label(&known_labels, vertex)).collect();
        }
        Ok(session)
    }

    fn get_oracle_label(&self, labels: &Labels, vertex: usize) -> Option<OracleLabel> {
        let name = &labels.names[labels.classes[vertex]?];
        Some(self.classes.iter().position(|class| class == name).map_or(OracleLabel::Other, OracleLabel::RareClass))
    }

    /// The proximity of `graph`, updated from `previous_proximity` if that is compatible.
    fn build_proximity(&self, previous_proximity: Option<Proximity>, graph: Csr) -> Result<Proximity> {
        match previous_proximity.filter(|previous_proximity| {
            previous_proximity.matches_arguments(graph.len(), self.alpha, &self.class_sizes)
        }) {
            Some(previous_proximity) => previous_proximity.update_graph(self.input.call.context, graph),
            None => Proximity::new(self.input.call.context, graph, self.alpha, self.class_sizes.clone()),
        }
    }

    /// Issues up to `budget` label queries. Without an oracle, each assumes that the earlier ones found no rare class.
    fn issue_queries(&mut self, proximity: &Proximity, step: usize, budget: usize) -> Result<()> {
        let mut search = RareCategorySearch::new(self.input.call.context, proximity);
        if self.queries.is_empty() {
            search.resume_from_labels(&self.labels)?;
        } else {
            search.add_labels(&self.labels)?;
        }
        for query_index in 0..budget {
            self.input.call.context.set_progress("querying labels", query_index as f64 / budget as f64);
            let Some(query) = search.select_next_query()? else { break };
            let vertex = query.vertex as usize;
            let label = self
                .oracle
                .as_ref()
                .and_then(|oracle| self.get_oracle_label(oracle, vertex))
                .unwrap_or(OracleLabel::Other);
            search.record_label(query, label)?;
            self.labels[vertex] = Some(label);
            self.queries.push((step, query));
        }
        Ok(())
    }

    /// Allocates `budget` over the steps of `time_attribute`. Returns the proximity at the last step that issued
    /// queries.
    fn run_time_steps(&mut self, mut proximity: Option<Proximity>, budget: usize) -> Result<Proximity> {
        let (input, call) = (self.input, &self.input.call);
        let (adjacency, window) = (input.graph.get_undirected()?, call.get_float_in_range("window", 1e-9..=1e18)?);
        let Some((&start_time, &end_time)) = adjacency.weights.iter().flatten().minmax().into_option() else {
            bail_invalid!("There are no edges of the selected types.");
        };
        let get_step = |time: f64| ((time - start_time) / window) as usize;
        if get_step(end_time) >= MAX_STEPS {
            return Err(invalid_argument(
                "window",
                format_args!("must split the times from {start_time} to {end_time} into at most {MAX_STEPS} steps"),
            ));
        }
        let (last_step, allocation) =
            (get_step(end_time), parse_strategy(call)?.allocate_budget(budget, get_step(end_time) + 1));
        let (mut initial_thresholds, mut pending_query_count) = (None, 0);
        for step in 0..=last_step {
            pending_query_count += allocation.as_ref().map_or(0, |allocation| allocation[step]);
            if allocation.is_some() && pending_query_count == 0 {
                continue;
            }
            let graph =
                input.build_matrix_with(&adjacency, |_, _, time| (get_step(time) <= step).then_some(1.0), false)?;
            let current_proximity = match self.build_proximity(proximity.take(), graph) {
                // The graph is still too sparse to contain a class, so this step's queries are deferred.
                Err(error) if error.kind() == ErrorKind::Invalid && step < last_step => continue,
                current_proximity => proximity.insert(current_proximity?),
            };
            let initial_thresholds = initial_thresholds.get_or_insert_with(|| current_proximity.thresholds().to_vec());
            if allocation.is_some() {
                self.issue_queries(current_proximity, step, std::mem::take(&mut pending_query_count))?;
            } else if step == last_step
                || BudgetStrategy::has_formed(initial_thresholds, current_proximity.thresholds())
            {
                self.issue_queries(current_proximity, step, budget)?;
                break;
            }
        }
        Ok(proximity.expect("at least one step issues a query"))
    }

    fn build_output(&self, proximity: &mut Proximity) -> Result<AlgorithmOutput> {
        let (call, mut output) = (&self.input.call, AlgorithmOutput::default());
        let get_vertex = |query: &LabelQuery| Value::from(self.input.vertices[query.vertex as usize]);
        let format_row = |(step, query): &(usize, LabelQuery)| {
            let label =
                self.oracle.as_ref().and_then(|oracle| Some(&*oracle.names[oracle.classes[query.vertex as usize]?]));
            Value::new_tuple([
                get_vertex(query),
                Value::Int(query.score.into()),
                Value::Int(*step as i64),
                label.unwrap_or("").into(),
            ])
        };
        let ty = Type::new_tuple([
            ("vertex", Type::VERTEX),
            ("score", Type::Int),
            ("step", Type::Int),
            ("label", Type::Str),
        ]);
        let unseen_classes = self
            .classes
            .iter()
            .enumerate()
            .filter(|&(class, _)| !self.labels.contains(&Some(OracleLabel::RareClass(class))));
        output.print_object([
            ("queries", PrintedValue::from_list(ty, self.queries.iter().map(format_row))),
            ("unseen_classes", PrintedValue::from_list(Type::Str, unseen_classes.map(|(_, name)| name.as_str()))),
            (
                "thresholds",
                PrintedValue::from_list(Type::Float, proximity.thresholds().iter().map(|&threshold| threshold as f32)),
            ),
        ]);
        if call.get_bool("print_counts") {
            let sum_counts = |class| {
                Ok(proximity.compute_exact_counts(call.context, class)?.into_iter().map(i64::from).sum::<i64>())
            };
            output.print_value(
                "sum_of_counts",
                PrintedValue::from_list(
                    Type::Int,
                    (0..self.class_sizes.len()).map(sum_counts).collect::<Result<Vec<_>>>()?,
                ),
            );
        }
        output.return_value = Value::new_list(self.queries.iter().map(|(_, query)| get_vertex(query)));
        Ok(output)
    }
}

fn parse_strategy(call: &AlgorithmContext<'_>) -> Result<BudgetStrategy> {
    let optimal_strategy = match call.get_argument("optimal_step") {
        Value::Null => BudgetStrategy::OnFormation,
        _ => BudgetStrategy::AtStep(call.get_count_in_range("optimal_step", 0..=usize::MAX)?),
    };
    let strategies = [
        ("first", BudgetStrategy::AtStep(0)),
        ("last", BudgetStrategy::AtStep(usize::MAX)),
        ("optimal", optimal_strategy),
        ("even", BudgetStrategy::Exponential(0.0)),
        ("exponential", BudgetStrategy::Exponential(call.get_float_in_range("rate", -100.0..=100.0)?)),
    ];
    call.get_choice("strategy", &strategies)
}

fn run_rare_categories(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (budget, time_attribute, weight) = (
        call.get_count_in_range("budget", 1..=MAX_VERTICES)?,
        call.get_string("time_attribute"),
        call.get_string("weight_attribute"),
    );
    if !time_attribute.is_empty() && !weight.is_empty() {
        bail_invalid!("Pass either weight_attribute or time_attribute.");
    }
    let input = LearningInput::from_subgraph(call, call.select_subgraph(&(weight + &time_attribute))?)?
        .check_vertex_limit(MAX_VERTICES)?;
    let mut session = LabelingSession::new(&input)?;
    // Cached on the vertex-only subgraph, so the proximity survives edge changes and is updated incrementally.
    let vertex_graph = Subgraph::new(*call, call.get_vertex_types()?, Vec::new(), "")?;
    let cached_proximity = vertex_graph.get_or_build_view("proximity", || Ok(Mutex::<Option<Proximity>>::default()))?;
    let previous_proximity = cached_proximity.lock().take();
    let mut proximity = if time_attribute.is_empty() {
        let proximity =
            session.build_proximity(previous_proximity, input.build_matrix(&*input.graph.get_undirected()?, true)?)?;
        session.issue_queries(&proximity, 0, budget)?;
        proximity
    } else {
        session.run_time_steps(previous_proximity, budget)?
    };
    let output = session.build_output(&mut proximity);
    *cached_proximity.lock() = Some(proximity);
    output
}
