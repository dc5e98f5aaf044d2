//! Compares an in-memory store with a reference model, with the default block layout and with a tiny one.

use fastrand::Rng;
use oncilla_storage::*;

use crate::workload::*;

fn assert_matches_model(seed: u64, layout: BlockLayout) {
    let mut rng = Rng::with_seed(seed);
    let id_range = rng.choice([4, 40, 600]).unwrap();
    let (store, replica) = (create_store(layout), create_store(layout));
    let mut history = vec![(store.snapshot(), Model::default())];
    for _ in 0..25 {
        let mut model = history.last().unwrap().1.clone();
        let mut transaction = store.begin();
        apply_random_changes(&mut rng, id_range, &mut transaction, &mut model);
        if rng.u8(..5) > 0 {
            let mut replay_transaction = replica.begin();
            transaction.changes().iter().for_each(|change| replay_transaction.apply(change.clone()).unwrap());
            replay_transaction.commit().unwrap();
            history.push((transaction.commit().unwrap(), model));
        }
    }
    // Every old snapshot is unchanged, and replaying the changes alone rebuilds the last one.
    history.push((store.snapshot(), history.last().unwrap().1.clone()));
    history.push((replica.snapshot(), history.last().unwrap().1.clone()));
    for (step, (snapshot, model)) in history.iter().enumerate() {
        assert_eq!(read_model(snapshot, id_range), *model, "seed {seed}, step {step}");
    }
}

#[test]
fn default_layout_matches_model() {
    (0..12).for_each(|seed| assert_matches_model(seed, BlockLayout::default()));
}

#[test]
fn tiny_layout_matches_model() {
    (0..12).for_each(|seed| assert_matches_model(seed, BlockLayout::new(4, 16)));
}

#[test]
fn id_keeps_slot_across_deletion() {
    let store = create_store(BlockLayout::default());
    let mut transaction = store.begin();
    let (vertex_type, slots) = (to_type_id(1), intern_ids(&mut transaction, 1, &[5, 3, 5, 9]));
    assert_eq!(slots, [0, 1, 0, 2]);
    transaction.apply(Change::UpsertVertices { vertex_type, slots, writes: Vec::new() }).unwrap();
    transaction.apply(Change::DeleteVertices { vertex_type, slots: vec![1] }).unwrap();
    assert_eq!(intern_ids(&mut transaction, 1, &[8, 3]), [3, 1]);
}

#[test]
fn small_changes_to_long_lists_match_model() {
    const ID_COUNT: u32 = 12;
    let mut max_delta_len = 0;
    for seed in 0..10 {
        let (mut rng, store, mut model) =
            (Rng::with_seed(seed), create_store(BlockLayout::new(4, 8)), Model::default());
        let mut history = Vec::new();
        for round in 0..24 {
            let (operation_seed, row_count, commit_count) =
                if round < 12 { (rng.u64(..), 150, 1) } else { (rng.u64(..), 1, 6) };
            for _ in 0..commit_count {
                let (mut transaction, endpoints) = (store.begin(), generate_endpoints(&mut rng, row_count, ID_COUNT));
                change_edges(&mut rng, &mut Rng::with_seed(operation_seed), &endpoints, &mut transaction, &mut model);
                history.push((transaction.commit().unwrap(), model.clone()));
                if rng.u8(..8) == 0 {
                    assert_eq!(read_model(&store.snapshot(), ID_COUNT), model, "seed {seed}");
                }
            }
        }
        for (snapshot, model) in history.iter().step_by(3) {
            assert_eq!(read_model(snapshot, ID_COUNT), *model, "seed {seed}");
            let adjacencies = snapshot.get_table(to_type_id(0)).adjacencies();
            max_delta_len = adjacencies
                .map(|(_, adjacency)| adjacency.entry_count_upper_bound() - adjacency.count_entries())
                .fold(max_delta_len, u64::max);
        }
    }
    assert!(max_delta_len > 2, "no two changes were deferred together");
}

#[test]
fn commit_fails_after_failed_change() {
    let store = create_store(BlockLayout::default());
    let mut transaction = store.begin();
    let error =
        transaction.intern(to_type_id(1), &Column::from_values(&Type::Str, ["a".into(), "".into()])).unwrap_err();
    assert_eq!(transaction.commit().unwrap_err(), error);
    assert_eq!(store.snapshot().get_table(to_type_id(1)).slot_count(), 0);
}

#[test]
fn bulk_changes_match_model() {
    const ID_COUNT: u32 = 1500;
    let (mut rng, store, mut model) = (Rng::with_seed(0), create_store(BlockLayout::default()), Model::default());
    // The model deletes too slowly for so many rows.
    for operation_seed in (0..).filter(|&operation_seed| is_upsert(operation_seed)).take(3) {
        let (mut transaction, endpoints) = (store.begin(), generate_endpoints(&mut rng, 9000, ID_COUNT));
        change_edges(&mut rng, &mut Rng::with_seed(operation_seed), &endpoints, &mut transaction, &mut model);
        transaction.commit().unwrap();
    }
    assert!(read_model(&store.snapshot(), ID_COUNT) == model);
}

fn is_upsert(operation_seed: u64) -> bool {
    let (store, mut model) = (create_store(BlockLayout::default()), Model::default());
    change_edges(
        &mut Rng::with_seed(0),
        &mut Rng::with_seed(operation_seed),
        &[vec![0], vec![1]],
        &mut store.begin(),
        &mut model,
    );
    model != Model::default()
}
