//! The optimizer: small rewrites of a SELECT, none of which changes its result.

use itertools::Itertools;
use oncilla_storage::CompareOp;

use super::{
    AssignmentTarget, End, Expr, Group, Lookup, Node, Op, Reach, Select, Slot, Statement, Step, Sweep,
    iter_expressions, iter_root_expressions, iter_statements,
};
use crate::accumulate_op::AccumulateOp;

type Rewrite = fn(&mut Select);

const PUSH_FILTERS_DOWN: &str = "push down filters";

/// In the order that they are applied.
const REWRITES: &[(&str, Rewrite)] = &[
    ("choose the start by size", add_reversed_plan),
    (PUSH_FILTERS_DOWN, push_down_filters),
    ("use id lookups", use_id_lookups),
    ("use pull aggregation", use_pull_aggregation),
    ("count paths", enable_path_counting),
    ("merge rows", merge_rows),
    ("expand without materializing rows", mark_count_only_steps),
    ("intersect to close a cycle", intersect_cycles),
    ("use edge scan", use_edge_scan),
    ("drop unused aliases", drop_unused_aliases),
];

/// The name of the only rewrite that the binder applies, because it decides the order of the steps.
pub const START_AT_ANCHOR_REWRITE: &str = "start at an anchored vertex";

/// The names of all rewrites, by which they can be disabled.
pub fn list_rewrite_names() -> impl Iterator<Item = &'static str> {
    REWRITES.iter().map(|&(name, _)| name).chain([START_AT_ANCHOR_REWRITE])
}

/// Applies every rewrite to `select`, except those named in `disabled_rewrites`. If a pushed-down filter can overflow,
/// also plans a fallback without filter pushdown.
pub fn optimize_select(select: &mut Select, disabled_rewrites: &[&str]) {
    let mut filters = select.steps.iter().flat_map(|step| &step.filters);
    let mut fallback = None;
    if select.steps.len() > 1 && !disabled_rewrites.contains(&PUSH_FILTERS_DOWN) && filters.any(Expr::can_overflow) {
        optimize_select(fallback.insert(select.clone()), &[disabled_rewrites, &[PUSH_FILTERS_DOWN]].concat());
    }
    for (_, apply_rewrite) in REWRITES.iter().filter(|(name, _)| !disabled_rewrites.contains(name)) {
        select.turned.iter_mut().for_each(|reversed_plan| apply_rewrite(reversed_plan));
        apply_rewrite(select);
    }
    select.fallback = fallback.map(Box::new);
}

/// The scan and the hop, if they are the whole pattern and produce one row per edge.
fn as_single_hop(select: &Select) -> Option<[&Step; 2]> {
    let [scan, step] = &select.steps[..] else { return None };
    let is_simple_hop = step.hop().is_some_and(|hop| hop.repeat.is_none() && hop.sample.is_none());
    (is_simple_hop && !step.joins && step.group.is_none()).then_some([scan, step])
}

fn is_pure(select: &Select) -> bool {
    iter_root_expressions(&select.accum).chain(select.steps.iter().flat_map(|step| &step.filters)).all(Expr::is_pure)
}

/// Whether the result is independent of row order.
fn is_commutative(select: &Select) -> bool {
    is_pure(select) && iter_accumulations(select).all(|(_, op)| op.is_commutative())
}

/// Adds a reversed plan for a single hop into vertex sets. The executor chooses between the plans by size.
fn add_reversed_plan(select: &mut Select) {
    let Some([_, step]) = as_single_hop(select).filter(|_| is_commutative(select)) else { return };
    if step.nodes.is_empty() || !step.nodes.iter().all(|constraint| matches!(constraint, Node::Vertices(_))) {
        return;
    }
    let mut reversed_plan = select.clone();
    if let [scan, Step { to, nodes: constraints, reach: Reach::Hop(hop), .. }] = &mut reversed_plan.steps[..] {
        (hop.from, hop.reversed) = (*to, !hop.reversed);
        std::mem::swap(&mut scan.to, to);
        std::mem::swap(&mut scan.nodes, constraints);
    }
    select.turned = Some(Box::new(reversed_plan));
}

/// Moves each infallible filter to the first step after which its aliases are bound.
fn push_down_filters(select: &mut Select) {
    let last_index = select.steps.len() - 1;
    for filter in std::mem::take(&mut select.steps[last_index].filters) {
        let vertex_steps = filter.iter_slots().map(|slot| select.steps.iter().position(|step| step.to == slot));
        let edge_steps = filter.iter_hops().map(|hop| {
            select
                .steps
                .iter()
                .position(|candidate_step| candidate_step.hop().is_some_and(|expand| expand.edge == Some(hop)))
        });
        let earliest_index =
            vertex_steps.chain(edge_steps).map(|step_index| step_index.unwrap_or(last_index)).max().unwrap_or(0);
        select.steps[if filter.is_infallible() { earliest_index } else { last_index }].filters.push(filter);
    }
}

/// Replaces a scan by an index lookup if its vertex or id must equal a given value.
fn use_id_lookups(select: &mut Select) {
    for step in &mut select.steps {
        if let Reach::Scan(lookup) = &mut step.reach {
            *lookup = step.filters.iter().find_map(|filter| find_lookup(filter, step.to));
        }
    }
}

fn find_lookup(filter: &Expr, alias: Slot) -> Option<Lookup> {
    let is_alias = |expr: &Expr| matches!(expr.op, Op::Variable(slot) if slot == alias);
    match (&filter.op, &filter.args[..]) {
        (Op::And, operands) => operands.iter().find_map(|operand| find_lookup(operand, alias)),
        (Op::Compare(CompareOp::Equal), [left, right]) => {
            [(left, right), (right, left)].into_iter().find_map(|(key, value)| {
                let attribute = match key.op {
                    Op::Attribute { .. } if is_alias(&key.args[0]) => {
                        Some(key.args[1].as_constant()?.as_str().to_owned())
                    }
                    _ if is_alias(key) => None,
                    _ => return None,
                };
                (value.is_invariant() && value.is_infallible()).then(|| Lookup { attribute, value: value.clone() })
            })
        }
        _ => None,
    }
}

/// The accumulations in ACCUM whose target is not local to the row.
fn iter_accumulations(select: &Select) -> impl Iterator<Item = (&AssignmentTarget, &AccumulateOp)> {
    iter_statements(&select.accum).filter_map(|statement| match statement {
        Statement::Accumulate(AssignmentTarget::Local(..), ..) => None,
        Statement::Accumulate(target, op, _) => Some((target, op)),
        _ => None,
    })
}

/// Lets ACCUM run once for many paths, if each of its accumulations is a sum or is idempotent.
fn enable_path_counting(select: &mut Select) {
    let get_key = |target: &AssignmentTarget| match *target {
        AssignmentTarget::Vertex(id, _) => (true, id),
        AssignmentTarget::Local(slot, _) | AssignmentTarget::Outer(slot) => (false, slot),
    };
    let ops_by_target = iter_accumulations(select).map(|(target, op)| (get_key(target), op)).into_group_map();
    let supports_path_counts =
        |ops: &Vec<&AccumulateOp>| ops.iter().all(|op| op.is_sum()) || ops.iter().all(|op| op.is_idempotent());
    select.counts_paths =
        ops_by_target.values().all(supports_path_counts) && iter_root_expressions(&select.accum).all(Expr::is_pure);
}

/// The aliases that are read after step `step_index`, and whether the edge of any hop up to that step is read.
fn find_live_aliases(select: &Select, step_index: usize) -> (Vec<Slot>, bool) {
    let (completed_steps, later_steps) = select.steps.split_at(step_index + 1);
    let iter_filters = || later_steps.iter().flat_map(|step| &step.filters);
    let iter_expressions_read = || iter_filters().chain(iter_root_expressions(&select.accum));
    let step_slots = later_steps.iter().flat_map(|step| step.hop().map(|hop| hop.from).into_iter().chain([step.to]));
    let iter_groups = || select.steps[step_index..].iter().flat_map(|step| &step.group);
    let group_slots = iter_groups().flat_map(|group| group.by.clone());
    let read_slots = iter_expressions_read()
        .flat_map(Expr::iter_slots)
        .chain(step_slots)
        .chain(group_slots)
        .chain(select.collected());
    let live_slots = read_slots.unique().filter(|&slot| completed_steps.iter().any(|step| step.to == slot)).collect();
    let is_completed_hop =
        |hop| completed_steps.iter().any(|step| step.hop().is_some_and(|expand| expand.edge == Some(hop)));
    (
        live_slots,
        iter_expressions_read()
            .flat_map(Expr::iter_hops)
            .chain(iter_groups().flat_map(|group| group.hops.clone()))
            .unique()
            .any(is_completed_hop),
    )
}

/// Between two hops, merges the rows that differ only in aliases that are no longer read.
fn merge_rows(select: &mut Select) {
    let has_per_clause = select.steps.last().is_some_and(|step| step.group.is_some());
    let are_filters_pure = select.steps.iter().flat_map(|step| &step.filters).all(Expr::is_pure);
    if !(select.counts_paths || has_per_clause) || !are_filters_pure {
        return;
    }
    let counts_paths = !has_per_clause && iter_accumulations(select).any(|(_, op)| op.is_sum());
    for step_index in 1..select.steps.len() - 1 {
        if let (group_keys, false) = find_live_aliases(select, step_index)
            && group_keys.len() == 1
        {
            select.steps[step_index].group = Some(Group { by: group_keys, hops: Vec::new(), counts: counts_paths });
        }
    }
}

/// Stops copying the aliases that are no longer read into the rows of later steps.
fn drop_unused_aliases(select: &mut Select) {
    for step_index in 1..select.steps.len() {
        let (mut live_slots, _) = find_live_aliases(select, step_index);
        live_slots.extend(select.steps[step_index].filters.iter().flat_map(Expr::iter_slots));
        select.steps[step_index].carried = Some(live_slots);
    }
}

/// Marks a single hop whose ACCUM only accumulates values of the source into accumulators of the target.
fn use_pull_aggregation(select: &mut Select) {
    let Some([scan, step]) = as_single_hop(select) else { return };
    let reads_only_source =
        |value: &Expr| value.iter_slots().all(|slot| slot == scan.to) && value.iter_hops().next().is_none();
    let can_pull = |statement: &Statement| {
        statement
            .as_reduction(step.to)
            .is_some_and(|reduction| reads_only_source(reduction.value) && reduction.value.is_pure())
    };
    select.gathers = step.filters.is_empty() && !select.accum.is_empty() && select.accum.iter().all(can_pull);
}

/// Marks a single hop that may scan adjacency lists sequentially: those of the targets, if only targets are written.
fn use_edge_scan(select: &mut Select) {
    let Some([scan, step]) = as_single_hop(select) else { return };
    let iter_expressions_read = || iter_root_expressions(&select.accum).chain(&step.filters);
    // Each target receives its sources in the same order in either direction.
    let allows_reversal = |(target, op): (&AssignmentTarget, &AccumulateOp)| match target {
        AssignmentTarget::Vertex(_, vertex) => matches!(vertex.op, Op::Variable(slot) if slot == step.to),
        _ => op.is_commutative(),
    };
    let writes_vertices = iter_accumulations(select).any(|(target, _)| matches!(target, AssignmentTarget::Vertex(..)));
    let needs_source = iter_expressions_read().flat_map(Expr::iter_slots).chain(select.collected()).contains(&scan.to);
    let is_reversed =
        is_pure(select) && iter_accumulations(select).all(allows_reversal) && (writes_vertices || !needs_source);
    let is_order_independent = is_commutative(select);
    let (owner, alias) = if is_reversed { (End::Target, step.to) } else { (End::Source, scan.to) };
    let has_reduction =
        is_order_independent && select.accum.iter().any(|statement| statement.as_reduction(alias).is_some());
    let references_owner = |statement: &Statement| match statement.as_reduction(alias) {
        Some(reduction) => reduction.value.iter_slots().contains(&alias),
        None => iter_root_expressions(std::slice::from_ref(statement)).any(|expr| expr.iter_slots().contains(&alias)),
    };
    let reads_owner =
        select.accum.iter().any(references_owner) || step.filters.iter().flat_map(Expr::iter_slots).contains(&alias);
    select.sweep = Some(Sweep { owner, commutes: is_order_independent, reduces: has_reduction, reads_owner });
}

/// Marks each plain hop whose rows would be merged by their target, or of which ACCUM needs only the count.
fn mark_count_only_steps(select: &mut Select) {
    let last_index = select.steps.len() - 1;
    let reads_last_alias = iter_expressions(&select.accum)
        .any(|expr| matches!(expr.op, Op::Variable(slot) if slot == select.steps[last_index].to));
    for (step_index, step) in select.steps.iter_mut().enumerate() {
        let is_counted = step_index == last_index && select.counts_paths && !reads_last_alias;
        step.needs_no_rows = step.plain_hop().is_some() && !step.joins && (step.group.is_some() || is_counted);
    }
}

/// Marks each plain hop to a new vertex from which the next hop leads back to a bound vertex.
fn intersect_cycles(select: &mut Select) {
    for step_index in 1..select.steps.len() {
        let (step, next_step) = (&select.steps[step_index - 1], &select.steps[step_index]);
        let opens_cycle = step.plain_hop().is_some() && !step.joins && step.group.is_none();
        let closes_cycle =
            next_step.plain_hop().is_some_and(|hop| hop.from == step.to) && next_step.joins && next_step.to != step.to;
        select.steps[step_index - 1].closes_cycle = opens_cycle && closes_cycle;
    }
}
