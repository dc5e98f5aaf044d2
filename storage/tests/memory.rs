//! The memory limit is process-wide, so this is a separate test binary with a single test.

use std::alloc::System;
use std::hint::black_box;
use std::sync::Arc;

use oncilla_storage::memory::{self, Cache, Metered};
use oncilla_storage::*;
use parking_lot::Mutex;

#[global_allocator]
static ALLOCATOR: Metered<System> = Metered(System);

const MB: usize = 1 << 20;

struct BufferCache(Mutex<Vec<u8>>);

impl Cache for BufferCache {
    fn evict(&self) {
        *self.0.lock() = Vec::new();
    }
}

#[test]
fn memory_limit_evicts_caches_and_rejects_growth() {
    memory::set_limit(64 * MB);
    let (context, cache) = (Context::default(), Arc::new(BufferCache(Mutex::new(vec![0; 40 * MB]))));
    memory::register_cache(Arc::downgrade(&cache) as _);
    context.reserve(10 * MB).unwrap();
    assert!(!cache.0.lock().is_empty(), "a cache is kept below the limit");
    context.reserve(50 * MB).unwrap();
    assert!(cache.0.lock().is_empty());
    let error = context.reserve(usize::MAX).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.message().contains("64 MB"), "{error}");

    // The allocations of threads that exit before they report still count.
    let allocations: Vec<_> = (0..2200).map(|_| std::thread::spawn(|| vec![0_u8; 32 << 10]).join().unwrap()).collect();
    assert_eq!(context.check_limits().unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(
        Context::default().check_limits(),
        Ok(()),
        "a request that starts over the limit and allocates little succeeds"
    );

    let (store, mut schema) = (Store::new(BlockLayout::default()), Schema::default());
    let vertex_type =
        schema.add_vertex_type(VertexType::new("V", Attribute::new("id", Type::Int), Vec::new())).unwrap();
    let mut transaction = store.begin();
    transaction.apply(Change::Schema(Arc::new(schema))).unwrap();
    let slots = transaction.intern(vertex_type, &vec![1_i64].into()).unwrap();
    let insert = Change::UpsertVertices { vertex_type, slots: slots.clone(), writes: Vec::new() };
    assert_eq!(transaction.apply(insert.clone()).unwrap_err().kind(), ErrorKind::OutOfMemory);
    transaction.apply(Change::DeleteVertices { vertex_type, slots }).unwrap();

    drop(black_box(allocations));
    assert_eq!((context.check_limits(), transaction.apply(insert)), (Ok(()), Ok(())));
}
