//! Caches views between calls.

use std::any::Any;
use std::sync::Arc;

use dashmap::DashMap;
use oncilla_storage::memory::{self, Cache};
use oncilla_storage::{AdjacencyKey, Result, Snapshot, VertexTypeId};

/// Identifies a view by its layout and the types that it covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewKey {
    pub(crate) layout: &'static str,
    pub(crate) types: Vec<VertexTypeId>,
    pub(crate) adjacency_keys: Vec<AdjacencyKey>,
    pub(crate) weight: String,
}

impl ViewKey {
    pub(crate) fn from_vertex_types(layout: &'static str, types: &[VertexTypeId]) -> Self {
        Self { layout, types: types.to_vec(), adjacency_keys: Vec::new(), weight: String::new() }
    }

    /// The versions of the vertices and edges that the view was built from; `None` if their types were dropped.
    fn get_versions(&self, snapshot: &Snapshot) -> Option<Vec<u64>> {
        let table_versions = self.types.iter().map(|&ty| Some(snapshot.find_table(ty)?.version()));
        let adjacency_versions = self.adjacency_keys.iter().map(|adjacency_key| {
            snapshot
                .find_table(adjacency_key.source)?
                .adjacencies()
                .find(|(key, _)| key == adjacency_key)
                .map(|(_, adjacency)| adjacency.version())
        });
        table_versions.chain(adjacency_versions).collect()
    }
}

#[derive(Debug)]
struct CacheEntry {
    versions: Option<Vec<u64>>,
    view: Arc<dyn Any + Send + Sync>,
}

/// Caches views until their vertices or edges change. Writing a vertex attribute does not invalidate them.
#[derive(Debug)]
pub struct ViewCache(Arc<CacheEntries>);

#[derive(Debug, Default)]
struct CacheEntries(DashMap<ViewKey, CacheEntry>);

impl Cache for CacheEntries {
    fn evict(&self) {
        self.0.retain(|_, entry| Arc::strong_count(&entry.view) > 1);
    }
}

impl Default for ViewCache {
    fn default() -> Self {
        let entries = Arc::<CacheEntries>::default();
        memory::register_cache(Arc::downgrade(&entries) as _);
        Self(entries)
    }
}

impl ViewCache {
    pub(crate) fn get_or_build<T: Any + Send + Sync>(
        &self,
        key: ViewKey,
        snapshot: &Snapshot,
        build_view: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let versions = key.get_versions(snapshot);
        let cached_view =
            self.0.0.get(&key).filter(|entry| entry.versions == versions).map(|entry| Arc::clone(&entry.view));
        if let Some(view) = cached_view {
            return Ok(view.downcast().expect("a layout has one type"));
        }
        self.drop_stale(snapshot);
        let view = Arc::new(build_view()?);
        self.0.0.insert(key, CacheEntry { versions, view: Arc::clone(&view) as _ });
        Ok(view)
    }

    /// Drops the views that are out of date with respect to `snapshot`.
    pub fn drop_stale(&self, snapshot: &Snapshot) {
        self.0.0.retain(|key, entry| key.get_versions(snapshot) == entry.versions);
    }
}
