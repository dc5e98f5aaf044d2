//! Real data directories: corruption, locking, backups and disk usage.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use oncilla_storage::*;
use tempfile::{TempDir, tempdir};

use crate::workload::*;

const ID_COUNT: u32 = 40;
const MANUAL_CHECKPOINTS: Options = Options { geometry: BlockLayout::new(4, 16), checkpoint_after: None };
const CHECKPOINT: &str = "checkpoint-00000001";
const LOG: &str = "log-00000001";

fn commit_random_changes(rng: &mut Rng, store: &Store, model: &mut Model) {
    for _ in 0..5 {
        let mut transaction = store.begin();
        apply_random_changes(rng, ID_COUNT, &mut transaction, model);
        transaction.commit().unwrap();
    }
}

/// A closed directory with data in a checkpoint and in the log.
fn create_filled_directory() -> (TempDir, Model) {
    let (directory, mut rng, mut model) = (tempdir().unwrap(), Rng::with_seed(3), Model::default());
    let store = Store::open(&directory, MANUAL_CHECKPOINTS).unwrap();
    declare_types(&store).unwrap();
    commit_random_changes(&mut rng, &store, &mut model);
    store.checkpoint().unwrap();
    commit_random_changes(&mut rng, &store, &mut model);
    (directory, model)
}

fn read_files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let read_file = |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
    fs::read_dir(directory).unwrap().map(|entry| read_file(entry.unwrap())).collect()
}

#[track_caller]
fn assert_open_fails(directory: &Path, expected_phrases: &[&str]) {
    let original_files = read_files(directory);
    let error = Store::open(directory, MANUAL_CHECKPOINTS).unwrap_err();
    assert!(expected_phrases.iter().all(|phrase| error.message().contains(phrase)), "{error}");
    assert!(read_files(directory) == original_files, "the directory was changed");
}

/// The bytes of a log, without the zeros after its last frame.
fn read_log(directory: &Path) -> Vec<u8> {
    let mut bytes = fs::read(directory.join(LOG)).unwrap();
    bytes.truncate(bytes.windows(5).rposition(|window| window == [0xdd, 0, 0, 0, 0]).unwrap() + 5);
    bytes
}

/// The empty frame that ends the log of a closed store.
const END_MARKER_LEN: usize = 29;

#[test]
fn bit_flip_fails_open_and_changes_nothing() {
    let ((directory, model), mut rng) = (create_filled_directory(), Rng::with_seed(0));
    let (checkpoint, log) = (fs::read(directory.path().join(CHECKPOINT)).unwrap(), read_log(directory.path()));
    for (name, end, bytes) in [(CHECKPOINT, checkpoint.len(), checkpoint), (LOG, log.len() - END_MARKER_LEN, log)] {
        let random_offsets: Vec<_> = (0..40).map(|_| rng.usize(..end)).collect();
        for offset in (0..64).step_by(3).chain(random_offsets).chain([end - 1]) {
            let mut corrupted_bytes = bytes.clone();
            corrupted_bytes[offset] ^= 1 << rng.u8(..8);
            fs::write(directory.path().join(name), corrupted_bytes).unwrap();
            assert_open_fails(directory.path(), &[name]);
        }
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    assert_eq!(read_model(&Store::open(&directory, MANUAL_CHECKPOINTS).unwrap().snapshot(), ID_COUNT), model);
}

#[test]
fn torn_tail_is_truncated_and_later_commits_survive() {
    let (directory, mut model) = create_filled_directory();
    let complete_len = read_log(directory.path()).len();
    commit_random_changes(
        &mut Rng::with_seed(1),
        &Store::open(&directory, MANUAL_CHECKPOINTS).unwrap(),
        &mut model.clone(),
    );
    fs::write(directory.path().join(LOG), &read_log(directory.path())[..complete_len + 30]).unwrap();
    for seed in 0..2 {
        let store = Store::open(&directory, MANUAL_CHECKPOINTS).unwrap();
        assert_eq!(read_model(&store.snapshot(), ID_COUNT), model);
        commit_random_changes(&mut Rng::with_seed(seed), &store, &mut model);
    }
}

#[test]
fn foreign_newer_or_missing_file_fails_open() {
    for name in [CHECKPOINT, LOG] {
        let (directory, other_directory) = (create_filled_directory().0, create_filled_directory().0);
        let path = directory.path().join(name);
        let mut newer_version_bytes = fs::read(&path).unwrap();
        newer_version_bytes[8] += 1;
        fs::write(&path, newer_version_bytes).unwrap();
        assert_open_fails(directory.path(), &[name, "format version 2"]);
        fs::copy(other_directory.path().join(name), &path).unwrap();
        assert_open_fails(directory.path(), &[LOG, "another database"]);
        fs::remove_file(&path).unwrap();
        assert_open_fails(directory.path(), &[name, "missing"]);
    }
}

#[test]
fn locked_directory_fails_open() {
    let (directory, model) = create_filled_directory();
    let first_store = Store::open(&directory, MANUAL_CHECKPOINTS).unwrap();
    assert_open_fails(directory.path(), &["lock", "another process"]);
    drop(first_store);
    assert_eq!(read_model(&Store::open(&directory, MANUAL_CHECKPOINTS).unwrap().snapshot(), ID_COUNT), model);
}

#[test]
fn complete_backup_opens_and_truncated_backup_fails() {
    let ((directory, model), mut backup) = (create_filled_directory(), Vec::new());
    send_backup(&Store::open(&directory, MANUAL_CHECKPOINTS).unwrap().snapshot(), &mut backup).unwrap();
    let (complete_directory, truncated_directory) = (tempdir().unwrap(), tempdir().unwrap());
    assert_eq!(receive_backup(&mut &backup[..], complete_directory.path()), Ok(backup.len() as u64));
    assert!(
        receive_backup(&mut &backup[..], complete_directory.path())
            .unwrap_err()
            .message()
            .contains("already holds a database")
    );
    assert_eq!(read_model(&Store::open(&complete_directory, MANUAL_CHECKPOINTS).unwrap().snapshot(), ID_COUNT), model);
    assert!(
        receive_backup(&mut &backup[..backup.len() - 1], truncated_directory.path())
            .unwrap_err()
            .message()
            .contains("truncated")
    );
    assert_open_fails(truncated_directory.path(), &[CHECKPOINT, "missing"]);
}

fn set_counters(store: &Store, ids: std::ops::Range<u32>) {
    let mut transaction = store.begin();
    let slots = intern_ids(&mut transaction, 0, &ids.clone().map(|id| 2 * id).collect::<Vec<_>>());
    let writes = vec![AttributeWrite::set(0, ids.map(|id| i64::from(id) << 40).collect())];
    transaction.apply(Change::UpsertVertices { vertex_type: to_type_id(0), slots, writes }).unwrap();
    transaction.commit().unwrap();
}

#[test]
fn checkpoint_is_incremental_and_deletion_frees_space() {
    let (directory, options) =
        (tempdir().unwrap(), Options { geometry: BlockLayout::new(256, 1024), ..MANUAL_CHECKPOINTS });
    let get_sizes =
        || read_files(directory.path()).into_iter().filter(|file| file.0.starts_with("check")).map(|file| file.1.len());
    let store = Store::open(&directory, options).unwrap();
    declare_types(&store).unwrap();
    set_counters(&store, 0..40_000);
    store.checkpoint().unwrap();
    drop(store);

    let store = Store::open(&directory, options).unwrap();
    set_counters(&store, 5..6);
    store.checkpoint().unwrap();
    let [total_bytes, changed_bytes] = get_sizes().collect::<Vec<_>>()[..] else {
        panic!("two checkpoints hold the data")
    };
    assert!(changed_bytes * 20 < total_bytes, "{changed_bytes} of {total_bytes} bytes were written again");

    let mut transaction = store.begin();
    transaction.apply(Change::DeleteVertices { vertex_type: to_type_id(0), slots: (1..40_000).collect() }).unwrap();
    transaction.commit().unwrap();
    store.checkpoint().unwrap();
    assert!(get_sizes().sum::<usize>() * 3 < total_bytes);
    drop(store);
    assert_eq!(Store::open(&directory, options).unwrap().snapshot().get_table(to_type_id(0)).vertex_count(), 1);
}

#[test]
fn long_log_triggers_checkpoint() {
    let directory = tempdir().unwrap();
    let store = Store::open(&directory, Options { checkpoint_after: Some(10_000), ..Options::default() }).unwrap();
    declare_types(&store).unwrap();
    set_counters(&store, 0..10_000);
    let deadline = Instant::now() + Duration::from_secs(60);
    while directory.path().join("log-00000000").exists() {
        assert!(Instant::now() < deadline, "the first log was not removed before the deadline");
        std::thread::sleep(Duration::from_millis(20));
    }
    drop(store);
    assert_eq!(
        Store::open(&directory, MANUAL_CHECKPOINTS).unwrap().snapshot().get_table(to_type_id(0)).vertex_count(),
        10_000
    );
}
