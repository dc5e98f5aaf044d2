//! A hop that most edges take part in, read as the edges lie in their blocks.
//!
//! No list is looked up, and the vertices at one end come in order, so that updates to them stay in the cache and
//! reach their owner without binning. The rows are those that expanding each source would give.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use oncilla_functions::Vector;
use oncilla_plan::{End, Slot, Sweep};
use oncilla_storage::{AdjacencyKey, EdgeBlock, Result, SlotBitmap, VertexId, VertexTypeId};

use super::frontier::{bits_of, of_type};
use super::matcher::{Matcher, Merge, Sink, in_waves};
use super::resolved::{Resolved, Way};
use crate::Batch;
use crate::batch::{EdgeRun, HopEdges, VertexGroups};
use crate::selection_vector::SelectionVector;

/// Some consecutive edges of one block.
struct Stretch<'a> {
    number: usize,
    /// The first slot of the block.
    first: u32,
    block: &'a EdgeBlock,
    positions: Range<usize>,
}

/// One family of lists, and the vertices whose edges are traversed.
struct Family {
    /// The lists that are read, whose vertices are called their owners.
    list: AdjacencyKey,
    mirrored: bool,
    sweep: Sweep,
    /// None if every vertex is a source.
    sources: Option<SlotBitmap>,
}

impl Matcher<'_> {
    /// Runs a scan and a hop.
    pub(super) fn sweep<R: Send>(&self, sweep: Sweep, sink: &Sink<'_, R>, merge: &mut Merge<'_, R>) -> Result<()> {
        let (scan, candidates) = (&self.select.steps[0], self.resolved(0)?.candidates.members());
        // The edges of one vertex come in the general order only if they stand in one list.
        let keeps_order = |hop: &Resolved<'_>| hop.ways.iter().map(|way| way.list.source).all_unique();
        let pays = |hop: &&Resolved<'_>| self.is_dense(hop, candidates) && (sweep.commutes || keeps_order(hop));
        let Some(hop) = self.resolved(1).ok().filter(pays) else {
            return self.drive(0..2, &[self.blank(1)], sink, merge);
        };
        if scan.filters.is_empty() {
            return self.sweep_from(candidates, hop, sweep, sink, merge);
        }
        let (table, sources) = self.scan()?;
        match self.is_dense(hop, &sources) {
            true => self.sweep_from(&sources, hop, sweep, sink, merge),
            false => self.drive(1..2, &table, sink, merge),
        }
    }

    fn sweep_from<R: Send>(
        &self,
        sources: &[VertexId],
        hop: &Resolved<'_>,
        sweep: Sweep,
        sink: &Sink<'_, R>,
        merge: &mut Merge<'_, R>,
    ) -> Result<()> {
        for way in hop.ways.iter().sorted_by_key(|way| way.list.source) {
            let Some(family) = self.family(way, sweep, sources) else { continue };
            let run = |stretches: &Vec<Stretch<'_>>| self.matches(&family, hop, stretches)?.map(sink).transpose();
            in_waves(self.frame, &self.morsels(family.list), run, |results| {
                merge(results.into_iter().flatten().collect())
            })?;
        }
        Ok(())
    }

    /// None if no source has the type that `way` leaves.
    fn family(&self, way: &Way<'_>, sweep: Sweep, sources: &[VertexId]) -> Option<Family> {
        let (table, run) =
            (self.frame.snapshot.get_table(way.list.source), &sources[of_type(sources, way.list.source)]);
        let (list, mirrored) = match sweep.owner {
            End::Source => (way.list, way.mirrored),
            End::Target => (way.list.mirror(), !way.mirrored),
        };
        let sources = || (run.len() < table.vertex_count() as usize).then(|| bits_of(self.frame, way.list.source, run));
        (!run.is_empty()).then(|| Family { list, mirrored, sweep, sources: sources() })
    }

    /// All edges of the lists, cut into batches.
    fn morsels(&self, list: AdjacencyKey) -> Vec<Vec<Stretch<'_>>> {
        let (size, mut morsels, mut room) = (self.frame.batch_size(), Vec::new(), 0);
        for (number, block) in self.frame.snapshot.get_adjacency(list).blocks() {
            let (first, mut start) = (self.frame.snapshot.layout().get_block_slots(number).start, 0);
            while start < block.targets().len() {
                if room == 0 {
                    morsels.push(Vec::new());
                    room = size;
                }
                let (end, last) = (block.targets().len().min(start + room), morsels.len() - 1);
                morsels[last].push(Stretch { number, first, block, positions: start..end });
                (start, room) = (end, room - (end - start));
            }
        }
        morsels
    }

    /// The edges that leave a source and pass the filters, if there are any.
    fn matches(&self, family: &Family, hop: &Resolved<'_>, stretches: &[Stretch<'_>]) -> Result<Option<Batch>> {
        let ([scan, step], Family { list, sweep, .. }) = ([0, 1].map(|number| &self.select.steps[number]), family);
        let len = stretches.iter().map(|stretch| stretch.positions.len()).sum();
        let owners = LazyCell::new(|| owners(stretches, len));
        let others = LazyCell::new(|| stretches.iter().map(Stretch::targets).collect_vec().concat());
        let is_turned = sweep.owner == End::Target;
        let (owner, other) = if is_turned { (step.to, scan.to) } else { (scan.to, step.to) };
        let rows = family.sources.as_ref().map_or(SelectionVector::All(len), |sources| {
            let slots = if is_turned { &*others } else { &*owners };
            SelectionVector::from_flags(&slots.iter().map(|&slot| sources.contains(slot)).collect_vec(), true)
        });
        let (mut batch, tests_targets) = (self.blank(rows.len()), !hop.allows_all(step));
        if tests_targets || step.carries(owner) && (sweep.reads_owner || !sweep.reduces) {
            batch.variables[owner] = vertices(list.source, &owners, &rows);
        }
        if tests_targets || step.carries(other) {
            batch.variables[other] = vertices(list.target, &others, &rows);
        }
        if let Some(edge) = step.hop().and_then(|hop| hop.edge) {
            let run = |Stretch { number, positions, .. }: &Stretch<'_>| EdgeRun {
                adjacency_key: *list,
                is_mirrored: family.mirrored,
                block_index: *number,
                positions: positions.start as u32..positions.end as u32,
            };
            let picks = if let SelectionVector::Indexes(rows) = &rows { Some(rows.clone()) } else { None };
            batch.edges[edge] =
                Some(HopEdges { runs: Arc::new(stretches.iter().map(run).collect()), edge_indexes: picks });
        }
        let passing = self.passing(step, hop, &mut batch)?;
        Ok((!passing.is_empty()).then(|| {
            let batch = batch.retain_rows(&passing);
            let lists = sweep.reduces.then(|| lists(owner, list.source, stretches, &rows.select_subset(passing), len));
            Batch { groups: lists, ..batch }
        }))
    }
}

impl<'a> Stretch<'a> {
    fn targets(&self) -> &'a [u32] {
        &self.block.targets()[self.positions.clone()]
    }

    /// The slot of each list that it covers, and the part of the stretch which that list holds. Some are empty.
    fn lists(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        let (offsets, Range { start, end }) = (self.block.offsets(), self.positions.clone());
        let before = |position| offsets.partition_point(|&offset| offset as usize <= position);
        let (first, last) = (before(start) - 1, before(end - 1));
        let within = move |ends: &[u32]| (ends[0] as usize).saturating_sub(start)..end.min(ends[1] as usize) - start;
        (self.first + first as u32..).zip(offsets[first..=last].windows(2).map(within))
    }
}

fn vertices(ty: VertexTypeId, slots: &[u32], rows: &SelectionVector) -> Vector {
    match rows {
        SelectionVector::All(_) => slots.iter().map(|&slot| VertexId::new(ty, slot)).collect_vec().into(),
        SelectionVector::Indexes(rows) => {
            rows.iter().map(|&row| VertexId::new(ty, slots[row as usize])).collect_vec().into()
        }
    }
}

fn running_sums(values: &mut [u32]) {
    values.iter_mut().fold(0, |sum, value| {
        *value += sum;
        *value
    });
}

/// The slot in whose list each of `len` edges stands. It is summed up from its steps, because a loop over each list
/// would mispredict its end.
fn owners(stretches: &[Stretch<'_>], len: usize) -> Vec<u32> {
    let (mut slots, mut done, mut latest) = (vec![0; len], 0, 0);
    for stretch in stretches {
        stretch
            .lists()
            .for_each(|(slot, edges)| slots[done + edges.start] += slot - std::mem::replace(&mut latest, slot));
        done += stretch.positions.len();
    }
    running_sums(&mut slots);
    slots
}

/// The lists that are left where only some of `len` edges are `kept`.
fn lists(alias: Slot, ty: VertexTypeId, stretches: &[Stretch<'_>], kept: &SelectionVector, len: usize) -> VertexGroups {
    let kept_before = matches!(kept, SelectionVector::Indexes(_)).then(|| {
        let mut counts = vec![0; len + 1];
        kept.iter().for_each(|edge| counts[edge as usize + 1] = 1);
        running_sums(&mut counts);
        counts
    });
    let most = kept.len().min(stretches.iter().map(|stretch| stretch.block.offsets().len()).sum());
    let (mut vertices, mut bounds) = (vec![VertexId::NONE; most + 1], vec![0; most + 2]);
    let (mut count, mut done, mut start) = (0, 0, 0);
    for stretch in stretches {
        for (slot, edges) in stretch.lists() {
            let end = kept_before.as_ref().map_or((done + edges.end) as u32, |counts| counts[done + edges.end]);
            (vertices[count], bounds[count + 1]) = (VertexId::new(ty, slot), end);
            (count, start) = (count + usize::from(end > start), end);
        }
        done += stretch.positions.len();
    }
    vertices.truncate(count);
    bounds.truncate(count + 1);
    VertexGroups { alias, vertices: vertices.into(), offsets: bounds }
}
