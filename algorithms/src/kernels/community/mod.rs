//! Community detection and connected component kernels.

pub(crate) mod cores;
pub(crate) mod girvan_newman;
pub(crate) mod k_means;
pub(crate) mod label_propagation;
pub(crate) mod louvain;
pub(crate) mod map_equation;
pub(crate) mod min_cut;
pub(crate) mod modularity;
pub(crate) mod speaker_listener;
pub(crate) mod strong_components;
pub(crate) mod triangles;
pub(crate) mod weak_components;

/// Renumbers the labels from 0 in order of first appearance. Returns the number of distinct labels.
fn renumber_labels(labels: &mut [u32]) -> usize {
    let (mut new_labels, mut label_count) = (vec![u32::MAX; labels.len()], 0);
    for label in labels {
        if new_labels[*label as usize] == u32::MAX {
            (new_labels[*label as usize], label_count) = (label_count, label_count + 1);
        }
        *label = new_labels[*label as usize];
    }
    label_count as usize
}
