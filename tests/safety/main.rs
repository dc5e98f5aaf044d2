//! Durability, isolation, limits and safe defaults, on the real binary.

mod access;
mod connections;
mod durability;
mod isolation;
mod limits;
mod server;
mod tenancy;
mod validation;
