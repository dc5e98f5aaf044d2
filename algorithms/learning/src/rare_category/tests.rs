//! Compares the sparse method with the dense definition.

use itertools::Itertools;
use oncilla_storage::{Context, Csr};

use super::*;
use crate::Matrix;
use crate::random::{Rng, create_rng};
use crate::testing::{assert_thread_count_invariant, build_undirected_graph};

const CLASS_SIZES: [usize; 2] = [6, 3];

/// A = (I + αW)(I + (αW)²)(I + (αW)⁴)…
fn compute_dense_proximity(graph: &Csr) -> Matrix {
    let (mut power, mut sum) = (Matrix::zeros((graph.len(), graph.len())), Matrix::eye(graph.len()));
    for (u, v, weight) in graph.weighted_entries().map(|(u, v, weight)| (u as usize, v as usize, weight)) {
        power[(u, v)] = 0.9 * weight / (graph.sum_row(u) * graph.sum_row(v)).sqrt();
    }
    for _ in 0..10 {
        (sum, power) = (&sum + sum.dot(&power), power.dot(&power));
    }
    sum
}

fn get_oracle_label(vertex: usize) -> OracleLabel {
    [OracleLabel::RareClass(0), OracleLabel::RareClass(1)].get(vertex % 11).copied().unwrap_or(OracleLabel::Other)
}

fn assert_matches_dense(proximity: &mut Proximity, graph: &Csr) {
    let (dense_proximity, vertex_count) = (compute_dense_proximity(graph), graph.len());
    let find_nearby_vertices = |i: usize, threshold: f64| {
        dense_proximity.row(i).iter().positions(|&a| a >= threshold * (1.0 - 1e-9)).collect_vec()
    };
    let select_kth_entry =
        |i: usize, size: usize| dense_proximity.row(i).iter().copied().sorted_by(|a, b| b.total_cmp(a)).nth(size - 1);
    let thresholds =
        CLASS_SIZES.map(|size| (0..vertex_count).map(|i| select_kth_entry(i, size).unwrap()).fold(0.0, f64::max));
    let counts = thresholds
        .map(|threshold| (0..vertex_count).map(|i| find_nearby_vertices(i, threshold).len() as u32).collect_vec());
    assert!(proximity.thresholds().iter().zip(thresholds).all(|(a, b)| (a - b).abs() < 1e-9));

    let context = Context::default();
    let (mut search, mut labels, mut blocked_vertices) =
        (RareCategorySearch::new(&context, proximity), vec![None; vertex_count], Vec::new());
    for class in 0..2 {
        for t in 2.. {
            if labels.contains(&Some(OracleLabel::RareClass(class))) {
                break;
            }
            let get_score = |i| {
                counts[class][i]
                    - find_nearby_vertices(i, thresholds[class] / t as f64)
                        .iter()
                        .chain([&i])
                        .map(|&k| counts[class][k])
                        .min()
                        .unwrap()
            };
            let is_all_blocked = blocked_vertices.iter().unique().count() == vertex_count;
            let candidates = (0..vertex_count)
                .filter(|&i| if is_all_blocked { labels[i].is_none() } else { !blocked_vertices.contains(&i) });
            let vertex = candidates.rev().max_by_key(|&i| get_score(i)).unwrap();
            let query = LabelQuery { vertex: vertex as u32, score: get_score(vertex) };
            let mut resumed_search = RareCategorySearch::new(&context, proximity);
            resumed_search.resume_from_labels(&labels).unwrap();
            assert_eq!(
                [search.select_next_query().unwrap(), resumed_search.select_next_query().unwrap()],
                [Some(query); 2]
            );
            search.record_label(query, get_oracle_label(vertex)).unwrap();
            labels[vertex] = Some(get_oracle_label(vertex));
            blocked_vertices.push(vertex);
            blocked_vertices.extend(find_nearby_vertices(
                vertex,
                thresholds[usize::from(get_oracle_label(vertex) != OracleLabel::RareClass(0))],
            ));
        }
    }
    assert_eq!(search.select_next_query().unwrap(), None);
    assert_eq!([0, 1].map(|class| proximity.compute_exact_counts(&context, class).unwrap()), counts);
}

fn sample_edge(rng: &mut Rng) -> (u32, u32, f64) {
    (rng.u32(..40), rng.u32(..40), rng.u8(1..4).into())
}

fn build_symmetric_graph(edges: &[(u32, u32, f64)]) -> Csr {
    let arcs = edges.iter().flat_map(|&(u, v, weight)| [(u, v, weight), (v, u, weight)]).collect_vec();
    Csr::from_weighted_entries(&Context::default(), 40, &arcs).unwrap()
}

#[test]
fn fresh_and_updated_proximity_match_dense_method() {
    let (context, mut rng) = (Context::default(), create_rng(12, 0));
    for case in 0..4 {
        let mut edges = (0..40 + 25 * case).map(|_| sample_edge(&mut rng)).collect_vec();
        let mut proximity = Proximity::new(&context, build_symmetric_graph(&edges), 0.9, CLASS_SIZES.to_vec()).unwrap();
        for (added_count, removed_count) in [(0, 0), (1, 0), (0, 1), (5, 3), (1, 0)] {
            edges.drain(..removed_count);
            edges.extend((0..added_count).map(|_| sample_edge(&mut rng)));
            proximity = proximity.update_graph(&context, build_symmetric_graph(&edges)).unwrap();
            assert_matches_dense(&mut proximity, &build_symmetric_graph(&edges));
        }
    }
}

#[test]
fn ties_are_exact_at_any_thread_count() {
    let ring_and_star = (0..24).map(|u| (u, (u + 1) % 24)).chain((25..40).map(|leaf| (24, leaf))).collect_vec();
    let graph = build_undirected_graph(41, &ring_and_star);
    assert_thread_count_invariant(|| {
        let mut proximity = Proximity::new(&Context::default(), graph.clone(), 0.9, CLASS_SIZES.to_vec()).unwrap();
        assert_matches_dense(&mut proximity, &graph);
        proximity.thresholds().to_vec()
    });
}

#[test]
fn class_larger_than_every_component_is_rejected() {
    let error =
        Proximity::new(&Context::default(), build_undirected_graph(9, &[(0, 1), (2, 3)]), 0.9, vec![3]).unwrap_err();
    assert!(error.message().starts_with("No 3 vertices"));
}

#[test]
fn budget_strategies_allocate_entire_budget() {
    assert_eq!(BudgetStrategy::AtStep(usize::MAX).allocate_budget(7, 3).unwrap(), [0, 0, 7]);
    assert_eq!(BudgetStrategy::Exponential(0.0).allocate_budget(7, 3).unwrap(), [3, 2, 2]);
    assert_eq!(BudgetStrategy::Exponential(0.5).allocate_budget(10, 3).unwrap(), [5, 3, 2]);
    assert_eq!(BudgetStrategy::Exponential(-900.0).allocate_budget(10, 3).unwrap(), [0, 0, 10]);
}
