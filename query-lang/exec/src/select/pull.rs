//! Folding a number of each source into each of its targets, from the targets' side.

use oncilla_functions::overflow_error;
use oncilla_storage::{AdjacencyKey, Column, Result, VertexId, WriteOp};
use rayon::prelude::*;

use super::distinct::Distinct;
use super::frontier::of_type;
use crate::CallFrame;
use crate::order::TotalOrder;
use crate::reduce::{Number, add_checked, dispatch_numeric, fold_list, select_extremum};

/// A number that often fits half its width. The pass waits for the cache, which then holds twice as many.
trait Halve: Number {
    type Half: Copy + TotalOrder + Send + Sync;
    fn half(self) -> Self::Half;
    fn whole(half: Self::Half) -> Self;
}

macro_rules! halve {
    ($($whole:ty => $half:ty, |$down:ident| $to_half:expr, |$up:ident| $to_whole:expr;)*) => {$(
        impl Halve for $whole {
            type Half = $half;
            #[inline]
            fn half(self) -> $half {
                let $down = self;
                $to_half
            }
            #[inline]
            fn whole($up: $half) -> Self {
                $to_whole
            }
        }
    )*};
}

// The least and the greatest integer stand for each other, because MIN and MAX start from them.
halve! {
    f32 => f32, |x| x, |x| x;
    f64 => f32, |x| x as f32, |x| x.into();
    u64 => u32, |x| x.min(u32::MAX.into()) as u32, |x| if x == u32::MAX { u64::MAX } else { x.into() };
    i64 => i32, |x| x.clamp(i32::MIN.into(), i32::MAX.into()) as i32,
        |x| if x == i32::MAX { i64::MAX } else if x == i32::MIN { i64::MIN } else { x.into() };
}

/// One pass over the edges of one family of lists, from their targets.
pub(crate) struct Pull<'a> {
    pub(super) frame: &'a CallFrame<'a>,
    pub(super) list: AdjacencyKey,
    /// Sorted. Those of other types are passed over.
    pub(super) sources: &'a [VertexId],
}

/// The value of each slot.
enum Sent<T: Halve> {
    Halves(Vec<T::Half>),
    Wholes(Vec<T>),
}

impl Pull<'_> {
    /// Folds the value of each source into the state of each of its targets. Says whether it could also add those
    /// targets to `reached`.
    pub(super) fn reduce(
        &self,
        op: WriteOp,
        values: &Column,
        states: &mut Column,
        reached: Option<&Distinct>,
    ) -> Result<bool> {
        let run = of_type(self.sources, self.list.source);
        let sources = &self.sources[run.clone()];
        dispatch_numeric!(states, states => match (op, &values.as_slice()[run]) {
            (WriteOp::Min, values) => self.extreme::<_, false>(sources, values, states, reached),
            (WriteOp::Max, values) => self.extreme::<_, true>(sources, values, states, reached),
            (_, values) => self.sum(sources, values, states).map(|()| false),
        })
    }

    fn sum<T: Halve>(&self, sources: &[VertexId], values: &[T], states: &mut [T]) -> Result<()> {
        let zero = T::default();
        let may_overflow =
            T::may_overflow(values, self.frame.snapshot.get_adjacency(self.list).entry_count_upper_bound());
        let settle = |state: T, total| Some((state.try_add(total)?, false));
        match self.by_slot(sources, values, zero) {
            sent if may_overflow => {
                let get_term = |slot: u32| match &sent {
                    Sent::Halves(sent) => Some(T::whole(sent[slot as usize])),
                    Sent::Wholes(sent) => Some(sent[slot as usize]),
                };
                self.pass(get_term, (Some(zero), add_checked), states, |state, total| settle(state, total?), None)
            }
            Sent::Halves(sent) => {
                self.pass(|slot| T::whole(sent[slot as usize]), (zero, T::add_wrapping), states, settle, None)
            }
            Sent::Wholes(sent) => self.pass(|slot| sent[slot as usize], (zero, T::add_wrapping), states, settle, None),
        }
    }

    fn extreme<T: Halve, const MAX_VALUE: bool>(
        &self,
        sources: &[VertexId],
        values: &[T],
        states: &mut [T],
        reached: Option<&Distinct>,
    ) -> Result<bool> {
        let (worst, best) = (if MAX_VALUE { T::MIN_VALUE } else { T::MAX_VALUE }, select_extremum::<T, MAX_VALUE>);
        // A total shows that there was a source only if every source improves on none.
        let reached = reached.filter(|_| values.iter().all(|&value| !value.is_equal(&worst)));
        let settle = |state, total: T| Some((best(state, total), !total.is_equal(&worst)));
        match self.by_slot(sources, values, worst) {
            Sent::Halves(sent) => {
                let settle = |state, total| settle(state, T::whole(total));
                self.pass(
                    |slot| sent[slot as usize],
                    (worst.half(), select_extremum::<_, MAX_VALUE>),
                    states,
                    settle,
                    reached,
                )?
            }
            Sent::Wholes(sent) => self.pass(|slot| sent[slot as usize], (worst, best), states, settle, reached)?,
        }
        Ok(reached.is_some())
    }

    /// A slot that is no source sends `absent`.
    fn by_slot<T: Halve>(&self, sources: &[VertexId], values: &[T], absent: T) -> Sent<T> {
        let slots = self.frame.snapshot.get_table(self.list.source).slot_count() as usize;
        let pairs = sources.iter().map(|source| source.slot() as usize).zip(values);
        let mut halves = vec![absent.half(); slots];
        let fits = |(slot, &value): (usize, &T)| {
            halves[slot] = value.half();
            T::whole(value.half()) == value
        };
        if pairs.clone().all(fits) {
            return Sent::Halves(halves);
        }
        let mut wholes = vec![absent; slots];
        pairs.for_each(|(slot, &value)| wholes[slot] = value);
        Sent::Wholes(wholes)
    }

    /// Folds what `at` gives for the sources of each target, and settles the total into its state. `settle` returns the
    /// new state and whether the target was reached, or none on overflow.
    fn pass<S: Copy + Sync, T: Copy + Send>(
        &self,
        at: impl Fn(u32) -> S + Sync,
        (identity, fold): (S, impl Fn(S, S) -> S + Sync),
        states: &mut [T],
        settle: impl Fn(T, S) -> Option<(T, bool)> + Sync,
        reached: Option<&Distinct>,
    ) -> Result<()> {
        let (incoming, geometry) =
            (self.frame.snapshot.get_adjacency(self.list.mirror()), self.frame.snapshot.layout());
        let blocks = states.par_chunks_mut(geometry.block_size()).enumerate().with_max_len(16);
        let spare = || vec![0; geometry.block_size()];
        blocks.try_for_each_init(spare, |hit, (number, states)| {
            let Some(block) = incoming.get_block(number) else { return Ok(()) };
            let mut hits = 0;
            for ((state, ends), slot) in
                states.iter_mut().zip(block.offsets().windows(2)).zip(geometry.get_block_slots(number))
            {
                let total = fold_list(&block.targets()[ends[0] as usize..ends[1] as usize], &at, identity, &fold);
                let (settled, is_reached) = settle(*state, total).ok_or_else(|| overflow_error("a sum"))?;
                *state = settled;
                hit[hits] = slot;
                hits += usize::from(is_reached);
            }
            reached.iter().for_each(|reached| reached.add_slots(self.list.target, &hit[..hits]));
            self.frame.execution.context.check_limits()
        })
    }
}
