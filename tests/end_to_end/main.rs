//! End-to-end tests of the binary.

mod algorithm_docs;
mod client;
mod client_docs;
mod command_line;
mod openapi_validator;
mod released;
mod roles;
mod routes;
mod shell;
mod support;
mod transfer;
mod workflow;
