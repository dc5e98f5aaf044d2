//! How a graph whose edges are events changes from one time window to the next.

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

/// The distinct elements of one window, compared with those of the previous window.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct WindowDiff {
    pub(crate) present_count: usize,
    pub(crate) added_count: usize,
    pub(crate) removed_count: usize,
}

/// The diff of each of `window_count` windows. An event is an element's key and the window that it occurs in.
pub(crate) fn compute_window_diffs(
    context: &Context,
    mut events: Vec<(u64, u32)>,
    window_count: usize,
) -> Result<Vec<WindowDiff>> {
    events.par_sort_unstable();
    context.check_limits()?;
    events.dedup();
    let mut diffs = vec![WindowDiff::default(); window_count + 1];
    for consecutive_events in events.chunk_by(|a, b| (a.0, a.1 + 1) == *b) {
        diffs[consecutive_events[0].1 as usize].added_count += 1;
        consecutive_events.iter().for_each(|&(_, window)| diffs[window as usize].present_count += 1);
        diffs[consecutive_events[0].1 as usize + consecutive_events.len()].removed_count += 1;
    }
    diffs.pop();
    Ok(diffs)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn window_diffs_match_set_differences() {
        for test_graph in generate_test_graphs(12) {
            let events = test_graph.edges.iter().map(|edge| (u64::from(edge.0), edge.2 as u32)).collect_vec();
            let collect_window = |window| {
                events.iter().filter(|event| event.1 as i32 == window).map(|event| event.0).collect::<BTreeSet<_>>()
            };
            let expected =
                (-1..5).map(collect_window).tuple_windows().map(|(previous_keys, current_keys)| WindowDiff {
                    present_count: current_keys.len(),
                    added_count: current_keys.difference(&previous_keys).count(),
                    removed_count: previous_keys.difference(&current_keys).count(),
                });
            assert_eq!(
                assert_thread_count_invariant(|context| compute_window_diffs(context, events.clone(), 5)),
                expected.collect_vec()
            );
        }
    }
}
