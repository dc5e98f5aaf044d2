//! Random workloads on a disk that fails and loses power at random calls, also while the store recovers.

use std::sync::Arc;

use fastrand::Rng;
use oncilla_storage::*;

use crate::fake_disk::FakeDisk;
use crate::workload::*;

const ID_COUNT: u32 = 40;

pub(crate) fn open_store(disk: &FakeDisk) -> Result<Store> {
    Store::open_disk(Arc::new(disk.clone()), Options { geometry: BlockLayout::new(4, 16), checkpoint_after: None })
}

/// Commits and writes checkpoints until a commit fails. Returns the state that the failed commit would have produced.
fn run_workload(rng: &mut Rng, store: &Store, acknowledged_model: &mut Model) -> Option<Model> {
    if store.snapshot().find_table(to_type_id(0)).is_none() {
        declare_types(store).ok()?;
    }
    for _ in 0..rng.usize(..12) {
        if rng.u8(..4) == 0 {
            // Whether it succeeds or not, it must lose nothing.
            let _ = store.checkpoint();
        }
        let (mut transaction, mut model) = (store.begin(), acknowledged_model.clone());
        apply_random_changes(rng, ID_COUNT, &mut transaction, &mut model);
        if transaction.commit().is_err() {
            assert_eq!(
                read_model(&store.snapshot(), ID_COUNT),
                *acknowledged_model,
                "reads continue, and show no failed write"
            );
            assert_eq!(declare_types(store), Err(store.get_write_failure().unwrap()));
            return Some(model);
        }
        *acknowledged_model = model;
    }
    None
}

#[test]
fn crashes_keep_commits_atomic_and_durable() {
    let (mut failed_commit_count, mut failed_recovery_count) = (0, 0);
    for seed in 0..40 {
        let (mut rng, mut disk) = (Rng::with_seed(seed), FakeDisk::default());
        let (mut acknowledged_model, mut in_doubt_model) = (Model::default(), None);
        for restart in 0..12 {
            let call_count = rng.choice([12, 40, 80]).unwrap();
            disk.inject_failures(rng.u64(..call_count), rng.choice([1, u64::MAX, u64::MAX]).unwrap());
            match open_store(&disk) {
                Ok(store) => {
                    let actual_model = read_model(&store.snapshot(), ID_COUNT);
                    assert!(
                        actual_model == acknowledged_model || Some(&actual_model) == in_doubt_model.as_ref(),
                        "seed {seed}, restart {restart}"
                    );
                    acknowledged_model = actual_model;
                    in_doubt_model = run_workload(&mut rng, &store, &mut acknowledged_model);
                    failed_commit_count += usize::from(in_doubt_model.is_some());
                    // The process crashes without closing the store.
                    disk.inject_failures(0, u64::MAX);
                }
                Err(error) => {
                    assert!(error.message().ends_with("no storage space"), "seed {seed}, restart {restart}: {error}");
                    failed_recovery_count += 1;
                }
            }
            if rng.u8(..3) > 0 {
                disk = disk.simulate_power_loss(&mut rng);
            }
        }
        disk.inject_failures(0, 0);
        let actual_model = read_model(&open_store(&disk).unwrap().snapshot(), ID_COUNT);
        assert!(actual_model == acknowledged_model || Some(actual_model) == in_doubt_model, "seed {seed}");
    }
    assert!(
        failed_commit_count > 40 && failed_recovery_count > 40,
        "{failed_commit_count} commits and {failed_recovery_count} starts failed"
    );
}

#[test]
fn checkpoint_failure_at_any_call_loses_nothing() {
    for call_index in 0..40 {
        let (mut rng, disk, mut model) = (Rng::with_seed(call_index), FakeDisk::default(), Model::default());
        let store = open_store(&disk).unwrap();
        run_workload(&mut rng, &store, &mut model);
        disk.inject_failures(call_index, 1);
        let result = store.checkpoint();
        assert!(call_index > 0 || result.is_err());
        disk.inject_failures(0, 0);
        assert_eq!(run_workload(&mut rng, &store, &mut model), None, "commits continue");
        assert_eq!(
            read_model(&open_store(&disk.simulate_power_loss(&mut rng)).unwrap().snapshot(), ID_COUNT),
            model,
            "call {call_index}"
        );
    }
}

#[test]
fn recovered_data_survives_power_loss() {
    let (mut rng, disk) = (Rng::with_seed(0), FakeDisk::default());
    let store = open_store(&disk).unwrap();
    // The frame and the zeros ahead of it are written, and the process is killed before its sync.
    disk.inject_failures(2, u64::MAX);
    declare_types(&store).unwrap_err();
    disk.inject_failures(0, 0);
    let has_types = |store: &Store| store.snapshot().find_table(to_type_id(0)).is_some();
    let restarted_store = open_store(&disk).unwrap();
    assert!(has_types(&restarted_store));
    assert!((0..10).all(|_| has_types(&open_store(&disk.simulate_power_loss(&mut rng)).unwrap())));
}
