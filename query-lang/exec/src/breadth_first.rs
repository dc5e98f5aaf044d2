//! A level-synchronous breadth-first search that counts shortest paths. The caller supplies the edges.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use oncilla_storage::VertexId;

/// The state of a search. Its memory is proportional to the number of visited vertices, not to the graph.
#[derive(Debug, Default)]
pub struct BreadthFirstSearch {
    depth: u64,
    min_depth: u64,
    /// The vertices at `depth`, in order of discovery, each with its number of paths.
    frontier: Vec<(VertexId, u64)>,
    /// The depth of each visited vertex, and its index in the frontier of that depth.
    visited: HashMap<VertexId, (u64, usize)>,
}

impl BreadthFirstSearch {
    /// Starts at `sources`, each with an initial path count. A vertex that is reached at a depth below `min_depth` may
    /// be visited again, because a walk that is too short to match may pass through it twice.
    pub fn new(sources: impl IntoIterator<Item = (VertexId, u64)>, min_depth: u64) -> Self {
        let mut search = Self { min_depth, ..Self::default() };
        for (source, path_count) in sources {
            search.visit(source, path_count);
        }
        search
    }

    /// The number of edges between the sources and the frontier.
    pub fn depth(&self) -> u64 {
        self.depth
    }

    /// The vertices at the current depth, each with the number of shortest paths to it.
    pub fn frontier(&self) -> &[(VertexId, u64)] {
        &self.frontier
    }

    /// The depth at which `vertex` was visited.
    pub fn get_distance(&self, vertex: VertexId) -> Option<u64> {
        self.visited.get(&vertex).map(|&(depth, _)| depth)
    }

    /// Starts the next level, and returns the previous frontier. The caller must [`visit`](Self::visit) its neighbors.
    pub fn start_next_level(&mut self) -> Vec<(VertexId, u64)> {
        if self.depth < self.min_depth {
            self.visited.clear();
        }
        self.depth += 1;
        std::mem::take(&mut self.frontier)
    }

    /// Records `path_count` paths to `vertex`. Returns false, and ignores them, if a shorter path is known.
    #[inline]
    pub fn visit(&mut self, vertex: VertexId, path_count: u64) -> bool {
        match self.visited.entry(vertex) {
            Entry::Vacant(entry) => {
                entry.insert((self.depth, self.frontier.len()));
                self.frontier.push((vertex, path_count));
            }
            Entry::Occupied(entry) => {
                let (depth, index) = *entry.get();
                if depth < self.depth {
                    return false;
                }
                self.frontier[index].1 = self.frontier[index].1.saturating_add(path_count);
            }
        }
        true
    }
}
