//! The store, through its public interface.

mod concurrency;
mod crashes;
mod data_directory;
mod fake_disk;
mod model;
mod released;
mod workload;
