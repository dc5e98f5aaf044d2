//! A fake disk that tracks syncs, and simulates I/O errors and power loss.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use oncilla_storage::{Disk, DiskFile};
use parking_lot::Mutex;

/// Far smaller than a real sector, so that small records tear too.
const SECTOR_SIZE: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct FakeDisk {
    state: Arc<Mutex<State>>,
    /// While a test holds this lock, every file sync blocks.
    pub(crate) sync_gate: Arc<Mutex<()>>,
}

#[derive(Debug, Default)]
struct State {
    contents: Vec<Content>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Each element is one atomic change: names with their new files, or `None` for a removal.
    unsynced_names: Vec<Vec<(String, Option<usize>)>>,
    call_count: u64,
    failing_calls: Range<u64>,
    sync_count: u64,
}

#[derive(Clone, Debug, Default)]
struct Content {
    written_bytes: Vec<u8>,
    synced_bytes: Vec<u8>,
}

impl State {
    fn count_call(&mut self) -> io::Result<()> {
        self.call_count += 1;
        if self.failing_calls.contains(&(self.call_count - 1)) {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }

    fn find_file(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn change_names(&mut self, change: Vec<(String, Option<usize>)>) {
        apply_name_change(&mut self.names, &change);
        self.unsynced_names.push(change);
    }
}

fn apply_name_change(names: &mut BTreeMap<String, usize>, change: &[(String, Option<usize>)]) {
    for (name, file) in change {
        match *file {
            Some(file) => names.insert(name.clone(), file),
            None => names.remove(name),
        };
    }
}

impl FakeDisk {
    /// Makes `failure_count` calls fail, after the next `skipped_count` calls.
    pub(crate) fn inject_failures(&self, skipped_count: u64, failure_count: u64) {
        let mut state = self.state.lock();
        state.failing_calls =
            state.call_count + skipped_count..(state.call_count + skipped_count).saturating_add(failure_count);
    }

    pub(crate) fn get_sync_count(&self) -> u64 {
        self.state.lock().sync_count
    }

    /// The disk after a power loss: any subset of the unsynced sectors, lengths and names may have been written.
    pub(crate) fn simulate_power_loss(&self, rng: &mut Rng) -> Self {
        let state = self.state.lock();
        let persisted_percent = rng.choice([0, 0, 50, 95, 100]).unwrap();
        let mut is_persisted = || rng.u8(..100) < persisted_percent;
        let mut names = state.synced_names.clone();
        state.unsynced_names.iter().filter(|_| is_persisted()).for_each(|change| apply_name_change(&mut names, change));
        let mut contents = vec![Content::default(); state.contents.len()];
        for &file in names.values() {
            let Content { written_bytes, synced_bytes } = &state.contents[file];
            let mut persisted_bytes = synced_bytes.clone();
            if written_bytes != synced_bytes {
                persisted_bytes.resize(if is_persisted() { written_bytes.len() } else { synced_bytes.len() }, 0);
                for (old_sector, new_sector) in persisted_bytes
                    .chunks_mut(SECTOR_SIZE)
                    .zip(written_bytes.chunks(SECTOR_SIZE))
                    .filter(|_| is_persisted())
                {
                    let len = old_sector.len().min(new_sector.len());
                    old_sector[..len].copy_from_slice(&new_sector[..len]);
                }
            }
            contents[file] = Content { written_bytes: persisted_bytes.clone(), synced_bytes: persisted_bytes };
        }
        let state = State { contents, synced_names: names.clone(), names, ..State::default() };
        Self { state: Arc::new(Mutex::new(state)), ..Self::default() }
    }
}

impl Disk for FakeDisk {
    fn path(&self) -> &Path {
        Path::new("fake")
    }

    fn list_files(&self) -> io::Result<Vec<(String, u64)>> {
        let mut state = self.state.lock();
        state.count_call()?;
        Ok(state
            .names
            .iter()
            .map(|(name, &file)| (name.clone(), state.contents[file].written_bytes.len() as u64))
            .collect())
    }

    /// Not counted, since threads read in any order.
    fn read(&self, name: &str, range: Range<u64>) -> io::Result<Vec<u8>> {
        let state = self.state.lock();
        let bytes = state.contents[state.find_file(name)?].written_bytes.get(range.start as usize..range.end as usize);
        bytes.map(<[u8]>::to_vec).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.state.lock();
        state.count_call()?;
        let file = state.find_file(name).unwrap_or_else(|_| {
            let file = state.contents.len();
            state.contents.push(Content::default());
            state.change_names(vec![(name.into(), Some(file))]);
            file
        });
        Ok(Box::new(FakeFile(self.clone(), file)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state.lock();
        let file = state.count_call().and_then(|()| state.find_file(from))?;
        state.change_names(vec![(from.into(), None), (to.into(), Some(file))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.state.lock();
        state.count_call().and_then(|()| state.find_file(name))?;
        state.change_names(vec![(name.into(), None)]);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        state.count_call()?;
        (state.synced_names, state.unsynced_names) = (state.names.clone(), Vec::new());
        Ok(())
    }
}

#[derive(Debug)]
struct FakeFile(FakeDisk, usize);

impl DiskFile for FakeFile {
    /// A failing write stores half of its bytes.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.0.state.lock();
        let result = state.count_call();
        let bytes = if result.is_ok() { bytes } else { &bytes[..bytes.len() / 2] };
        let (written_bytes, end) = (&mut state.contents[self.1].written_bytes, offset as usize + bytes.len());
        written_bytes.extend_from_slice(&vec![0; end.saturating_sub(written_bytes.len())]);
        written_bytes[offset as usize..end].copy_from_slice(bytes);
        result
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        let mut state = self.0.state.lock();
        state.count_call().map(|()| state.contents[self.1].written_bytes.truncate(len as usize))
    }

    fn sync(&mut self) -> io::Result<()> {
        drop(self.0.sync_gate.lock());
        let mut state = self.0.state.lock();
        state.count_call()?;
        state.sync_count += 1;
        let Content { written_bytes, synced_bytes } = &mut state.contents[self.1];
        synced_bytes.clone_from(written_bytes);
        Ok(())
    }
}
