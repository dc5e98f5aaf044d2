//! Concurrent writers, readers and checkpoints.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use oncilla_storage::*;

use crate::crashes::open_store;
use crate::fake_disk::FakeDisk;
use crate::workload::*;

fn read_counter(snapshot: &Snapshot) -> i64 {
    let table = snapshot.get_table(to_type_id(0));
    if table.is_live(0) { table.get_value(0, 0).to() } else { 0 }
}

fn increment_counter(store: &Store) -> Result<Arc<Snapshot>> {
    let mut transaction = store.begin();
    let (next_value, slots) = (read_counter(transaction.snapshot()) + 1, intern_ids(&mut transaction, 0, &[0]));
    let writes = vec![AttributeWrite::set(0, vec![next_value].into())];
    transaction.apply(Change::UpsertVertices { vertex_type: to_type_id(0), slots, writes })?;
    transaction.commit()
}

fn create_store_on_disk(disk: &FakeDisk) -> Store {
    let store = open_store(disk).unwrap();
    declare_types(&store).unwrap();
    store
}

#[test]
fn concurrent_writers_and_checkpoints_lose_no_update() {
    let disk = FakeDisk::default();
    let store = create_store_on_disk(&disk);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                (0..100).for_each(|_| {
                    assert!(read_counter(&increment_counter(&store).unwrap()) <= read_counter(&store.snapshot()))
                })
            });
        }
        (0..20).for_each(|_| store.checkpoint().unwrap());
    });
    assert_eq!(read_counter(&store.snapshot()), 800);
    assert_eq!(
        read_counter(&open_store(&disk.simulate_power_loss(&mut fastrand::Rng::with_seed(0))).unwrap().snapshot()),
        800
    );
}

#[test]
fn group_commit_shares_sync_and_hides_unsynced_writes() {
    const WRITER_COUNT: i64 = 8;
    let disk = FakeDisk::default();
    let (store, has_seen_all_writes, has_ended) =
        (create_store_on_disk(&disk), AtomicBool::new(false), AtomicBool::new(false));
    let sync_count = disk.get_sync_count();
    thread::scope(|scope| {
        let gate = disk.sync_gate.lock();
        for _ in 0..WRITER_COUNT {
            scope.spawn(|| increment_counter(&store).map(|_| has_ended.store(true, Ordering::SeqCst)).unwrap());
        }
        // A transaction that only reads also waits for the sync, so each attempt needs a new thread.
        while !has_seen_all_writes.load(Ordering::SeqCst) {
            scope.spawn(|| {
                let transaction = store.begin();
                let value = read_counter(transaction.snapshot());
                has_seen_all_writes.fetch_or(value == WRITER_COUNT, Ordering::SeqCst);
                drop(transaction);
                has_ended.fetch_or(value > 0, Ordering::SeqCst);
            });
            thread::sleep(std::time::Duration::from_millis(5));
        }
        assert_eq!((read_counter(&store.snapshot()), has_ended.load(Ordering::SeqCst)), (0, false));
        drop(gate);
    });
    assert_eq!(read_counter(&store.snapshot()), WRITER_COUNT);
    assert!(disk.get_sync_count() - sync_count <= 2);
}

#[test]
fn writer_waiting_for_lock_can_be_cancelled() {
    let (store, context) = (create_store(BlockLayout::default()), Context::default());
    let _transaction = store.begin();
    context.cancel();
    assert_eq!(store.begin_transaction(&context).unwrap_err().kind(), ErrorKind::Aborted);
}

#[test]
fn cancelled_writer_commits_nothing() {
    let (store, context) = (create_store(BlockLayout::default()), Context::default());
    let mut transaction = store.begin_transaction(&context).unwrap();
    let slots = intern_ids(&mut transaction, 0, &[0]);
    transaction.apply(Change::UpsertVertices { vertex_type: to_type_id(0), slots, writes: Vec::new() }).unwrap();
    context.cancel();
    assert_eq!(transaction.commit().unwrap_err().kind(), ErrorKind::Aborted);
    assert_eq!(store.snapshot().get_table(to_type_id(0)).vertex_count(), 0);
}
