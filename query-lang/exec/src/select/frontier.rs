//! A hop from a whole set of vertices at once, without a row for each edge.

use std::ops::Range;

use itertools::Itertools;
use oncilla_functions::compute_degrees;
use oncilla_plan::{Reach, Select};
use oncilla_storage::{Adjacency, AdjacencyKey, Result, SlotBitmap, VertexId, VertexTypeId};
use rayon::prelude::*;

use super::distinct::Distinct;
use super::matcher::{Matcher, in_waves};
use super::resolved::{Resolved, Way};
use crate::CallFrame;

/// Reading every edge from its target beats following one in this many from its source.
const DENSE_FROM: u64 = 5;

/// So many sources stand for all when their edges are estimated.
const SAMPLED: usize = 1024;

pub(crate) fn of_type(sorted: &[VertexId], ty: VertexTypeId) -> Range<usize> {
    sorted.partition_point(|vertex| vertex.vertex_type() < ty)
        ..sorted.partition_point(|vertex| vertex.vertex_type() <= ty)
}

/// About how many edges of the lists leave the sorted `sources`.
fn estimate(list: AdjacencyKey, adjacency: &Adjacency, sources: &[VertexId]) -> u64 {
    let run = &sources[of_type(sources, list.source)];
    let stride = run.len() / SAMPLED + 1;
    run.iter().step_by(stride).map(|vertex| ((1 + adjacency.get_degree(vertex.slot())) * stride) as u64).sum()
}

fn slots(frame: &CallFrame<'_>, ty: VertexTypeId) -> u64 {
    frame.snapshot.get_table(ty).slot_count().into()
}

/// The sorted vertices, which have the type `ty`.
pub(crate) fn bits_of(frame: &CallFrame<'_>, ty: VertexTypeId, vertices: &[VertexId]) -> SlotBitmap {
    let bits = SlotBitmap::new(slots(frame, ty) as usize);
    bits.insert_sorted(vertices.iter().map(|vertex| vertex.slot()));
    bits
}

impl Resolved<'_> {
    /// The number of edges that the hop follows from each vertex.
    pub(super) fn degrees(&self, vertices: &[VertexId]) -> Vec<u64> {
        let degrees = compute_degrees(self.ways.iter().map(|way| (way.list, way.adjacency)), vertices);
        degrees.into_iter().map(i64::cast_unsigned).collect()
    }
}

impl Matcher<'_> {
    /// Whether so many edges leave the sorted `sources` that a pull pays.
    pub(super) fn is_dense(&self, hop: &Resolved<'_>, sources: &[VertexId]) -> bool {
        let cost = |way: &Way<'_>| {
            way.adjacency.entry_count_upper_bound()
                + slots(self.frame, way.list.source)
                + slots(self.frame, way.list.target)
        };
        let edges: u64 = hop.ways.iter().map(|way| estimate(way.list, way.adjacency, sources)).sum();
        edges > 0 && edges * DENSE_FROM >= hop.ways.iter().map(cost).sum()
    }

    /// Whether its one hop has far fewer edges to read than `other`, which runs the other way.
    pub(super) fn is_cheaper_than(&self, other: &Select) -> bool {
        let (Ok(scan), Ok(hop), Reach::Scan(None)) = (self.resolved(0), self.resolved(1), &other.steps[0].reach) else {
            return false;
        };
        let of_other = |way: &Way<'_>| {
            let (list, adjacency) = (way.list.mirror(), self.frame.snapshot.get_adjacency(way.list.mirror()));
            match hop.types.contains(&list.source) {
                true if other.steps[0].filters.is_empty() => {
                    slots(self.frame, list.source) + adjacency.entry_count_upper_bound()
                }
                true => slots(self.frame, list.source),
                false => hop.sets.iter().map(|set| estimate(list, adjacency, set.members())).sum(),
            }
        };
        let own = |way: &Way<'_>| estimate(way.list, way.adjacency, scan.candidates.members());
        2 * hop.ways.iter().map(own).sum::<u64>() < hop.ways.iter().map(of_other).sum()
    }

    /// The distinct targets of the sorted `sources`, sorted. The hop allows whole types only.
    pub(super) fn reach(&self, hop: &Resolved<'_>, sources: &[VertexId]) -> Result<Vec<VertexId>> {
        let reached = Distinct::new(&self.frame.snapshot);
        hop.ways.iter().try_for_each(|way| reach_over(self.frame, way.list, sources, &reached))?;
        Ok(reached.finish())
    }
}

/// Adds the targets that the sorted `sources` have in these lists to `reached`.
pub(crate) fn reach_over(
    frame: &CallFrame<'_>,
    list: AdjacencyKey,
    sources: &[VertexId],
    reached: &Distinct,
) -> Result<()> {
    let (adjacency, run) = (frame.snapshot.get_adjacency(list), &sources[of_type(sources, list.source)]);
    let edges = estimate(list, adjacency, run);
    // A target stops looking at its first source, which it finds soon only if most edges have one.
    if edges * 3 < adjacency.entry_count_upper_bound() || edges < 4 * slots(frame, list.target) {
        let room = slots(frame, list.target) as usize;
        let tasks = (edges as usize).div_ceil((8 * frame.batch_size()).max(room / 8)).max(1);
        let push = |part: &&[VertexId]| {
            let lists = part.iter().map(|source| adjacency.get_targets(source.slot()));
            if SlotBitmap::is_worthwhile(edges as usize, room) {
                // Bits of its own take no atomic write.
                let mut bits = SlotBitmap::new(room);
                lists.flatten().for_each(|&slot| bits.insert_mut(slot));
                reached.add_bits(list.target, bits);
            } else {
                lists.for_each(|slots| reached.add_slots(list.target, slots));
            }
            Ok(())
        };
        return in_waves(frame, &run.chunks(run.len().div_ceil(tasks).max(1)).collect_vec(), push, |_| Ok(()));
    }
    let (snapshot, takes_part) = (&frame.snapshot, bits_of(frame, list.source, run));
    snapshot.get_adjacency(list.mirror()).blocks().collect_vec().into_par_iter().try_for_each(|(number, block)| {
        let has_source =
            |offset| block.targets()[block.get_list_range(offset)].iter().any(|&slot| takes_part.contains(slot));
        let targets = snapshot.layout().get_block_slots(number).enumerate().filter(|&(offset, _)| has_source(offset));
        reached.add_slots(list.target, &targets.map(|(_, slot)| slot).collect_vec());
        frame.execution.context.check_limits()
    })
}
