//! Scans and hops: cutting their work into morsels of one batch each, and building those batches.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use oncilla_plan::{Reach, Sample, Step};
use oncilla_storage::{BlockLayout, Neighbors, Result, Type, VertexId};

use super::matcher::{Matcher, evaluate};
use super::resolved::{Resolved, Way};
use crate::Batch;
use crate::batch::{EdgeRun, HopEdges};

/// Some of the vertices that one row leads to.
pub(super) struct Piece {
    row: u32,
    way: u32,
    /// Positions in the block of the row's source, or among the candidates of a scan.
    positions: Range<u32>,
}

/// The work that one batch gives a step. A hub's list is split, so that it does not leave the other threads idle.
pub(super) struct Cut {
    pieces: Vec<Piece>,
    /// Where each full morsel ends.
    ends: Vec<usize>,
    size: u32,
    room: u32,
}

impl Cut {
    #[inline]
    fn add(&mut self, row: usize, way: usize, positions: Range<usize>) {
        let (mut start, end) = (positions.start as u32, positions.end as u32);
        while start < end {
            let count = self.room.min(end - start);
            self.pieces.push(Piece { row: row as u32, way: way as u32, positions: start..start + count });
            (start, self.room) = (start + count, self.room - count);
            if self.room == 0 {
                self.ends.push(self.pieces.len());
                self.room = self.size;
            }
        }
    }

    pub(super) fn morsels(&self) -> impl Iterator<Item = &[Piece]> {
        let bounds = [0].into_iter().chain(self.ends.iter().copied()).chain([self.pieces.len()]);
        bounds.tuple_windows().map(|(start, end)| &self.pieces[start..end]).filter(|pieces| !pieces.is_empty())
    }
}

impl Matcher<'_> {
    pub(super) fn cut(&self, step: &Step, resolved: &Resolved<'_>, batch: &Batch) -> Result<Cut> {
        let size = self.frame.batch_size() as u32;
        let mut cut = Cut { pieces: Vec::with_capacity(batch.len), ends: Vec::new(), size, room: size };
        let Reach::Hop(hop) = &step.reach else {
            let count = if step.joins { 1 } else { resolved.candidates.len() };
            (0..batch.len).for_each(|row| cut.add(row, 0, 0..count));
            return Ok(cut);
        };
        let column = |slot: usize| batch.variables[slot].clone().into_column(&Type::VERTEX, batch.len);
        let (sources, met) = (column(hop.from), step.joins.then(|| column(step.to)));
        let quotas = hop.sample.as_ref().map(|sample| self.quotas(sample, batch)).transpose()?;
        for (row, source) in sources.as_slice::<VertexId>().iter().enumerate() {
            let ways = resolved.ways.iter().enumerate().filter(|(_, way)| way.list.source == source.vertex_type());
            let lists = ways.filter_map(|(number, way)| {
                let list = way.adjacency.get_neighbors(source.slot())?;
                let Some(met) = met.as_ref().map(|met| met.as_slice::<VertexId>()[row]) else {
                    return Some((number, list.range));
                };
                (met.vertex_type() == way.list.target).then(|| (number, list.find_target_positions(met.slot())))
            });
            match hop.sample.as_ref().zip(quotas.as_ref().and_then(|quotas| quotas[row])) {
                None => lists.for_each(|(way, positions)| cut.add(row, way, positions)),
                Some((sample, quota)) => {
                    let edges = lists.flat_map(|(way, positions)| positions.map(move |position| (way, position)));
                    let chosen = self.choose(sample, quota, *source, resolved, edges.collect());
                    chosen.into_iter().for_each(|(way, position)| cut.add(row, way, position..position + 1));
                }
            }
        }
        Ok(cut)
    }

    /// The sample of the edges of `source`, each of which is a way and a position.
    fn choose(
        &self,
        sample: &Sample,
        quota: f64,
        source: VertexId,
        resolved: &Resolved<'_>,
        mut edges: Vec<(usize, usize)>,
    ) -> Vec<(usize, usize)> {
        let unit = |&(way, position): &(usize, usize)| {
            let Way { list, adjacency, .. } = &resolved.ways[way];
            let target = |edges: Neighbors<'_>| (list.target.index(), edges.block.targets()[position] as usize);
            adjacency.get_neighbors(source.slot()).filter(|_| sample.of_targets).map_or((way, position), target)
        };
        let units = edges.iter().map(unit).unique().collect_vec();
        let count = (if sample.percent { (units.len() as f64 * quota / 100.0).ceil() } else { quota } as usize)
            .min(units.len());
        let seed = (source.to_i64() as u64).wrapping_add(if sample.pinned { 0 } else { self.frame.select_count << 48 });
        let chosen = fastrand::Rng::with_seed(seed).choose_multiple(units, count).into_iter().sorted().collect_vec();
        edges.retain(|edge| chosen.binary_search(&unit(edge)).is_ok());
        edges
    }

    /// The size of each row's sample, where it is sampled.
    fn quotas(&self, sample: &Sample, batch: &Batch) -> Result<Vec<Option<f64>>> {
        evaluate(self.frame, self.outer, &mut batch.clone(), |evaluator| {
            let (applies, sizes) = (
                evaluator.evaluate(&sample.condition, &batch.select_all())?,
                evaluator.evaluate(&sample.size, &batch.select_all())?,
            );
            Ok((0..batch.len).map(|row| applies.get(row).to::<bool>().then(|| sizes.get(row).to())).collect())
        })
    }
}

impl Resolved<'_> {
    pub(super) fn expand(&self, geometry: BlockLayout, step: &Step, input: &Batch, pieces: &[Piece]) -> Batch {
        let len = pieces.iter().map(|piece| piece.positions.len()).sum();
        let mut parents = Vec::with_capacity(len);
        pieces.iter().for_each(|piece| parents.resize(parents.len() + piece.positions.len(), piece.row));
        let mut batch = input.take_rows(&parents, step.carried.as_deref());
        let range = |piece: &Piece| piece.positions.start as usize..piece.positions.end as usize;
        let is_read = !self.allows_all(step) || step.carries(step.to);
        let mut reached = Vec::with_capacity(if is_read { len } else { 0 });
        match &step.reach {
            Reach::Scan(_) if step.joins => {
                reached = parents.iter().map(|&row| input.variables[step.to].get(row as usize).to()).collect()
            }
            Reach::Scan(_) => {
                pieces.iter().for_each(|piece| reached.extend_from_slice(&self.candidates.members()[range(piece)]))
            }
            Reach::Hop(hop) => {
                let sources = input.variables[hop.from].clone().into_column(&Type::VERTEX, input.len);
                let sources: &[VertexId] = sources.as_slice();
                let mut runs = Vec::with_capacity(if hop.edge.is_some() { pieces.len() } else { 0 });
                for piece in pieces {
                    let (way, from) = (&self.ways[piece.way as usize], sources[piece.row as usize].slot());
                    if is_read {
                        let block = way.adjacency.get_neighbors(from).expect("a piece has edges").block;
                        reached.extend(
                            block.targets()[range(piece)].iter().map(|&slot| VertexId::new(way.list.target, slot)),
                        );
                    }
                    if hop.edge.is_some() {
                        runs.push(EdgeRun {
                            adjacency_key: way.list,
                            is_mirrored: way.mirrored,
                            block_index: geometry.get_block_index(from),
                            positions: piece.positions.clone(),
                        });
                    }
                }
                if let Some(edge) = hop.edge {
                    batch.edges[edge] = Some(HopEdges { runs: Arc::new(runs), edge_indexes: None });
                }
            }
        }
        if is_read {
            batch.variables[step.to] = reached.into();
        }
        batch
    }
}
