//! A concurrent union-find structure.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;

/// Disjoint sets that several threads may join at once. A parent is never greater than its child.
pub(crate) struct UnionFind(Vec<AtomicU32>);

impl UnionFind {
    pub(crate) fn new(vertex_count: usize) -> Self {
        Self((0..vertex_count as u32).map(AtomicU32::new).collect())
    }

    #[inline]
    fn get_parent(&self, vertex: u32) -> u32 {
        self.0[vertex as usize].load(Relaxed)
    }

    #[inline]
    pub(crate) fn find_root(&self, mut vertex: u32) -> u32 {
        loop {
            let parent = self.get_parent(vertex);
            let grandparent = self.get_parent(parent);
            if grandparent == parent {
                return parent;
            }
            // Only roots are ever swapped, and any ancestor is a valid parent, so this store cannot lose a union.
            self.0[vertex as usize].store(grandparent, Relaxed);
            vertex = grandparent;
        }
    }

    /// Merges the sets of `a` and `b`. Returns whether they were distinct.
    #[inline]
    pub(crate) fn union_sets(&self, mut a: u32, mut b: u32) -> bool {
        loop {
            (a, b) = (self.find_root(a), self.find_root(b));
            let (low, high) = (a.min(b), a.max(b));
            if low == high || self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok() {
                return low != high;
            }
        }
    }

    /// The first member of each vertex's set.
    pub(crate) fn into_roots(self) -> Vec<u32> {
        let mut roots = self.0.into_iter().map(AtomicU32::into_inner).collect_vec();
        (0..roots.len()).for_each(|vertex| roots[vertex] = roots[roots[vertex] as usize]);
        roots
    }
}
