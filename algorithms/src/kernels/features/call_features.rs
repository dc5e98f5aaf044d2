//! Features of a phone in a call graph, which distinguish customers from prank callers, sales callers and fraudsters.
//!
//! A phone's *targets* are the phones that it calls. A *stable pair* has frequent, long calls in both directions.

use oncilla_storage::{Context, Result};

use crate::parallel::{CancellationPoller, ScratchPool};
use crate::view::{Csr, ParallelCsr};

/// The call graph, without self-loops or parallel arcs.
pub(crate) struct CallGraph<'a> {
    /// Its weights are the numbers of calls.
    pub(crate) arcs: &'a Csr,
    /// One per arc.
    pub(crate) durations: &'a [f64],
    pub(crate) rejections: &'a [f64],
    /// Each arc of a stable pair has more calls, and a longer total duration, than these.
    pub(crate) call_threshold: f64,
    pub(crate) duration_threshold: f64,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct CallFeatures {
    /// The number of phones that it calls.
    pub(crate) target_count: usize,
    /// The number of targets that form a stable pair with the phone.
    pub(crate) stable_target_count: usize,
    /// The number of stable pairs between two targets.
    pub(crate) in_group_stable_pair_count: usize,
    /// The number of arcs between two targets.
    pub(crate) in_group_arc_count: usize,
    /// The number of pairs (a, b) where the phone calls a, a calls b, and b and the phone are adjacent.
    pub(crate) three_step_friend_count: usize,
    /// The fraction of its calls that go to phones which never call it.
    pub(crate) one_way_ratio: f64,
    pub(crate) rejected_ratio: f64,
}

const TARGET: u8 = 1;
const CALLER: u8 = 2;

impl CallGraph<'_> {
    pub(crate) fn compute_features(&self, context: &Context) -> Result<Vec<CallFeatures>> {
        let (arcs, callers) = (self.arcs, self.arcs.transpose(context, self.arcs.len())?);
        let call_counts = arcs.weights.as_deref().unwrap_or_default();
        let is_strong =
            |arc: usize| call_counts[arc] > self.call_threshold && self.durations[arc] > self.duration_threshold;
        let is_stable =
            |arc: usize, from: u32| is_strong(arc) && arcs.find_entries(arcs.targets[arc], from).any(is_strong);
        let is_stable_arc: Vec<bool> =
            arcs.entries().enumerate().map(|(arc, (from, _))| is_stable(arc, from)).collect();
        let pool = ScratchPool::new(|| (vec![0; arcs.len()], CancellationPoller::new(context)));
        pool.map_rows(context, &arcs.split_into_tasks(), |(roles, poller), phone| {
            arcs.get_neighbors(phone).iter().for_each(|&target| roles[target as usize] |= TARGET);
            callers.get_neighbors(phone).iter().for_each(|&caller| roles[caller as usize] |= CALLER);
            let mut features = CallFeatures { target_count: arcs.get_degree(phone), ..CallFeatures::default() };
            let (mut total_call_count, mut one_way_call_count, mut rejected_call_count) = (0.0, 0.0, 0.0);
            for arc in arcs.get_row_range(phone) {
                let target = arcs.targets[arc] as usize;
                features.stable_target_count += usize::from(is_stable_arc[arc]);
                (total_call_count, rejected_call_count) =
                    (total_call_count + call_counts[arc], rejected_call_count + self.rejections[arc]);
                one_way_call_count += if roles[target] & CALLER == 0 { call_counts[arc] } else { 0.0 };
                for (&second_hop, &is_stable_arc) in
                    arcs.get_neighbors(target).iter().zip(&is_stable_arc[arcs.get_row_range(target)])
                {
                    let is_target = roles[second_hop as usize] & TARGET != 0;
                    features.three_step_friend_count += usize::from(roles[second_hop as usize] != 0);
                    features.in_group_arc_count += usize::from(is_target);
                    features.in_group_stable_pair_count +=
                        usize::from(is_target && is_stable_arc && target < second_hop as usize);
                }
                poller.record_work(arcs.get_degree(target))?;
            }
            arcs.get_neighbors(phone)
                .iter()
                .chain(callers.get_neighbors(phone))
                .for_each(|&neighbor| roles[neighbor as usize] = 0);
            if total_call_count > 0.0 {
                (features.one_way_ratio, features.rejected_ratio) =
                    (one_way_call_count / total_call_count, rejected_call_count / total_call_count);
            }
            Ok(features)
        })
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs, has_edge};

    #[test]
    fn call_features_match_definitions() {
        for test_graph in generate_test_graphs(9) {
            let arcs = &test_graph
                .build_outgoing(true)
                .merge_parallel_edges(&Context::default(), true, |u, v, _| u != v as usize)
                .unwrap();
            let (call_counts, iter_vertices) = (test_graph.to_weight_matrix(), || 0..test_graph.vertex_count);
            let get_duration = |u: usize, v: usize| ((3 * u + v) % 5) as f64;
            let durations = &arcs.entries().map(|(u, v)| get_duration(u as usize, v as usize)).collect_vec();
            let graph = CallGraph {
                arcs,
                durations,
                rejections: &vec![1.0; durations.len()],
                call_threshold: 1.0,
                duration_threshold: 0.0,
            };
            let has_arc = |u, v| has_edge(arcs, u, v);
            let is_stable = |u, v| {
                [(u, v), (v, u)]
                    .into_iter()
                    .all(|(a, b)| has_arc(a, b) && call_counts[a][b] > 1.0 && get_duration(a, b) > 0.0)
            };
            let expected = iter_vertices().map(|v| {
                let iter_targets = || iter_vertices().filter(|&a| has_arc(v, a));
                let compute_ratio = |numerator: f64| {
                    Some(numerator / iter_targets().map(|a| call_counts[v][a]).sum::<f64>()).filter(|x| x.is_finite())
                };
                CallFeatures {
                    target_count: iter_targets().count(),
                    stable_target_count: iter_targets().filter(|&a| is_stable(v, a)).count(),
                    in_group_stable_pair_count: iter_targets()
                        .array_combinations()
                        .filter(|&[a, b]| is_stable(a, b))
                        .count(),
                    in_group_arc_count: iproduct!(iter_targets(), iter_targets())
                        .filter(|&(a, b)| has_arc(a, b))
                        .count(),
                    three_step_friend_count: iproduct!(iter_targets(), iter_vertices())
                        .filter(|&(a, b)| has_arc(a, b) && (has_arc(b, v) || has_arc(v, b)))
                        .count(),
                    one_way_ratio: compute_ratio(
                        iter_targets().filter(|&a| !has_arc(a, v)).map(|a| call_counts[v][a]).sum(),
                    )
                    .unwrap_or(0.0),
                    rejected_ratio: compute_ratio(iter_targets().count() as f64).unwrap_or(0.0),
                }
            });
            assert_eq!(
                assert_thread_count_invariant(|context| graph.compute_features(context)),
                expected.collect_vec()
            );
        }
    }
}
