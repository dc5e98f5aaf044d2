//! Checkpoints. A checkpoint stores the partitions that changed, and references earlier checkpoints for the rest.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::disk::map_io_error;
use super::files::{Listing, Sink};
use super::format::{FILE_HEADER_LEN, FRAME_HEADER_LEN, FileId, FileKind, create_empty_frame, encode_payload};
use crate::block_array::BlockLayout;
use crate::block_array::{CowBlockArray, Partition};
use crate::change::CatalogKey;
use crate::{Adjacency, AdjacencyKey, Change, Result, Schema, Snapshot, VertexTable, apply};

/// The sequence number of a checkpoint's last frame, which holds the offset of the manifest. All other frames have 0.
pub(crate) const TRAILER_SEQUENCE: u64 = 1;
const TRAILER_LEN: u64 = FRAME_HEADER_LEN as u64 + 8;

/// The location of a frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct FrameLocation {
    file: u64,
    offset: u64,
    len: u64,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    next_sequence: u64,
    #[serde(rename = "geometry")]
    layout: BlockLayout,
    schema: Arc<Schema>,
    #[serde(rename = "definitions")]
    catalog_entries: Arc<BTreeMap<CatalogKey, Arc<str>>>,
    /// In the schema's order.
    tables: Vec<TableManifest>,
}

#[derive(Serialize, Deserialize)]
struct TableManifest {
    #[serde(rename = "slots")]
    slot_count: u32,
    #[serde(rename = "count")]
    vertex_count: u32,
    ids: Vec<FrameLocation>,
    live: Vec<FrameLocation>,
    #[serde(default)]
    #[serde(rename = "barred")]
    tombstones: Vec<FrameLocation>,
    columns: Vec<Vec<FrameLocation>>,
    #[serde(rename = "lists")]
    adjacencies: Vec<AdjacencyManifest>,
}

#[derive(Serialize, Deserialize)]
struct AdjacencyManifest {
    key: AdjacencyKey,
    #[serde(rename = "entries")]
    entry_count: u64,
    #[serde(rename = "ascending")]
    ascending_entry_count: u64,
    blocks: Vec<FrameLocation>,
}

/// The partitions that the newest checkpoint refers to.
#[derive(Debug, Default)]
pub(crate) struct CheckpointIndex {
    /// Keyed by address. The weak pointer prevents reuse of the address without keeping the data alive.
    partitions: HashMap<usize, (Weak<dyn Any + Send + Sync>, FrameLocation)>,
    /// The length of each file, by its number.
    files: BTreeMap<u64, u64>,
}

impl CheckpointIndex {
    pub(super) fn references_file(&self, file: u64) -> bool {
        self.files.contains_key(&file)
    }

    pub(super) fn get_total_bytes(&self) -> u64 {
        self.files.values().sum()
    }

    fn insert<T: Any + Send + Sync>(&mut self, partition: &Arc<T>, location: FrameLocation) {
        self.partitions.insert(Arc::as_ptr(partition).addr(), (Arc::downgrade(partition) as _, location));
    }

    /// The files that are still at least half in use. The live partitions of the others are rewritten, which bounds the
    /// wasted space.
    fn select_retained_files(&self) -> BTreeMap<u64, u64> {
        let mut used_bytes = HashMap::<u64, u64>::new();
        for (_, location) in self.partitions.values().filter(|(partition, _)| partition.strong_count() > 0) {
            *used_bytes.entry(location.file).or_default() += location.len;
        }
        let mut files = self.files.clone();
        files.retain(|file, len| used_bytes.get(file).is_some_and(|used_bytes| 2 * used_bytes >= *len));
        files
    }
}

/// Writes `snapshot`, whose deltas are merged, as the file `id`. The log continues at `next_sequence`.
pub(super) fn write_checkpoint(
    id: FileId,
    snapshot: &Snapshot,
    next_sequence: u64,
    previous_index: &CheckpointIndex,
    sink: Sink<'_>,
) -> Result<CheckpointIndex> {
    sink(&id.encode_header())?;
    let (retained_files, index) = (previous_index.select_retained_files(), CheckpointIndex::default());
    let mut writer = Writer {
        id,
        sink,
        offset: FILE_HEADER_LEN as u64,
        frame: create_empty_frame(),
        previous_index,
        retained_files,
        index,
    };
    let tables = snapshot.tables.iter().flatten().map(|table| writer.write_table(table)).collect::<Result<_>>()?;
    let Snapshot { layout, schema, catalog_entries, .. } = snapshot.clone();
    let manifest = writer.write_value(&Manifest { next_sequence, layout, schema, catalog_entries, tables })?;
    writer.frame.extend(manifest.offset.to_le_bytes());
    writer.finish_frame(TRAILER_SEQUENCE)?;
    writer.index.files.insert(id.number, writer.offset);
    Ok(writer.index)
}

struct Writer<'a> {
    id: FileId,
    sink: Sink<'a>,
    offset: u64,
    frame: Vec<u8>,
    previous_index: &'a CheckpointIndex,
    retained_files: BTreeMap<u64, u64>,
    index: CheckpointIndex,
}

impl Writer<'_> {
    fn write_table(&mut self, table: &VertexTable) -> Result<TableManifest> {
        let mut adjacencies = Vec::new();
        for (key, adjacency) in table.adjacencies() {
            let Adjacency { entry_count, ascending_entry_count, .. } = *adjacency;
            adjacencies.push(AdjacencyManifest {
                key,
                entry_count,
                ascending_entry_count,
                blocks: self.write_blocks(&adjacency.blocks)?,
            });
        }
        let (ids, live, tombstones) =
            (self.write_blocks(&table.ids)?, self.write_blocks(&table.live)?, self.write_blocks(&table.tombstones)?);
        let columns = table.columns.iter().map(|column| self.write_blocks(column)).collect::<Result<_>>()?;
        Ok(TableManifest {
            slot_count: table.slot_count,
            vertex_count: table.vertex_count,
            ids,
            live,
            tombstones,
            columns,
            adjacencies,
        })
    }

    fn write_blocks<T: Any + Clone + Send + Sync + Serialize>(
        &mut self,
        blocks: &CowBlockArray<T>,
    ) -> Result<Vec<FrameLocation>> {
        blocks.partitions().iter().map(|partition| self.write_partition(partition)).collect()
    }

    fn write_partition<T: Any + Send + Sync + Serialize>(
        &mut self,
        partition: &Arc<Partition<T>>,
    ) -> Result<FrameLocation> {
        let previous_entry = self.previous_index.partitions.get(&Arc::as_ptr(partition).addr());
        let location = match previous_entry
            .and_then(|&(_, location)| Some((location, *self.retained_files.get(&location.file)?)))
        {
            Some((location, file_len)) => {
                self.index.files.insert(location.file, file_len);
                location
            }
            None => self.write_value(partition)?,
        };
        self.index.insert(partition, location);
        Ok(location)
    }

    fn write_value(&mut self, value: &impl Serialize) -> Result<FrameLocation> {
        encode_payload(&mut self.frame, value)?;
        self.finish_frame(0)
    }

    fn finish_frame(&mut self, sequence: u64) -> Result<FrameLocation> {
        let location = FrameLocation { file: self.id.number, offset: self.offset, len: self.frame.len() as u64 };
        self.id.write_frame_header(location.offset, sequence, &mut self.frame);
        (self.sink)(&self.frame)?;
        self.frame.truncate(FRAME_HEADER_LEN);
        self.offset += location.len;
        Ok(location)
    }
}

/// The content of a checkpoint.
pub(crate) struct LoadedCheckpoint {
    pub(super) id: FileId,
    pub(super) snapshot: Snapshot,
    pub(super) next_sequence: u64,
    pub(super) index: CheckpointIndex,
}

pub(super) fn read_checkpoint(listing: &Listing<'_>, number: u64) -> Result<LoadedCheckpoint> {
    let (id, len) = listing.read_header(FileKind::Checkpoint, number, None)?;
    let index = CheckpointIndex { files: [(number, len)].into(), ..CheckpointIndex::default() };
    let reader = Reader { listing, id, index: Mutex::new(index) };
    let trailer = FrameLocation { file: number, offset: len - TRAILER_LEN, len: TRAILER_LEN };
    let offset = reader.read_frame(trailer, |payload| payload.try_into().map(u64::from_le_bytes))?;
    let manifest: Manifest =
        reader.read_value(FrameLocation { file: number, offset, len: trailer.offset.saturating_sub(offset) })?;

    let mut snapshot = Snapshot::new(manifest.layout);
    apply::apply_change(&mut snapshot, &Change::Schema(manifest.schema), &apply::reserve_unlimited)?;
    snapshot.catalog_entries = manifest.catalog_entries;
    let tables: Vec<_> = snapshot.tables.iter_mut().flatten().zip(&manifest.tables).collect();
    tables
        .into_par_iter()
        .try_for_each(|(table, table_manifest)| reader.read_table(Arc::make_mut(table), table_manifest))?;
    Ok(LoadedCheckpoint { id, snapshot, next_sequence: manifest.next_sequence, index: reader.index.into_inner() })
}

struct Reader<'a> {
    listing: &'a Listing<'a>,
    id: FileId,
    index: Mutex<CheckpointIndex>,
}

impl Reader<'_> {
    fn read_table(&self, table: &mut VertexTable, manifest: &TableManifest) -> Result<()> {
        let layout = table.ids.layout;
        let read_vertices = || -> Result<()> {
            (table.slot_count, table.vertex_count) = (manifest.slot_count, manifest.vertex_count);
            (table.ids, table.live) =
                (self.read_blocks(layout, &manifest.ids)?, self.read_blocks(layout, &manifest.live)?);
            table.tombstones = self.read_blocks(layout, &manifest.tombstones)?;
            table.columns = manifest
                .columns
                .par_iter()
                .map(|locations| self.read_blocks(layout, locations))
                .collect::<Result<_>>()?;
            table.rebuild_index();
            Ok(())
        };
        let read_adjacency = |&AdjacencyManifest { key, entry_count, ascending_entry_count, ref blocks }| {
            Ok((
                key,
                Adjacency {
                    blocks: self.read_blocks(layout, blocks)?,
                    entry_count,
                    ascending_entry_count,
                    ..Adjacency::new(layout)
                },
            ))
        };
        let (vertices_result, adjacencies) =
            rayon::join(read_vertices, || manifest.adjacencies.par_iter().map(read_adjacency).collect::<Result<_>>());
        table.adjacencies = adjacencies?;
        vertices_result
    }

    fn read_blocks<T: Any + Clone + Send + Sync + DeserializeOwned>(
        &self,
        layout: BlockLayout,
        locations: &[FrameLocation],
    ) -> Result<CowBlockArray<T>> {
        let partitions = locations.par_iter().map(|&location| {
            let partition = Arc::new(self.read_value::<Partition<T>>(location)?);
            self.index.lock().insert(&partition, location);
            Ok(partition)
        });
        Ok(CowBlockArray::from_partitions(layout, partitions.collect::<Result<_>>()?))
    }

    fn read_value<T: DeserializeOwned>(&self, location: FrameLocation) -> Result<T> {
        self.read_frame(location, |payload| rmp_serde::from_slice(payload))
    }

    fn read_frame<T, E: std::fmt::Display>(
        &self,
        location: FrameLocation,
        decode: impl Fn(&[u8]) -> Result<T, E>,
    ) -> Result<T> {
        let FrameLocation { file, offset, len } = location;
        if !self.index.lock().references_file(file) {
            let (_, file_len) = self.listing.read_header(FileKind::Checkpoint, file, Some(self.id.database))?;
            self.index.lock().files.insert(file, file_len);
        }
        let (id, disk) = (FileId { number: file, ..self.id }, self.listing.disk);
        let name = id.format_name();
        let bytes = disk.read(&name, offset..offset + len).map_err(map_io_error(disk, &name))?;
        let create_error =
            |cause: String| self.listing.create_open_error(&name, format_args!("the record at byte {offset} {cause}."));
        let (_, payload) = id.parse_frame(offset, &bytes).ok_or_else(|| create_error("is damaged".into()))?;
        decode(payload).map_err(|error| create_error(format!("cannot be read: {error}")))
    }
}
