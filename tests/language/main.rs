//! Tests of GSQL through the embedded API.

mod accumulation;
mod cases;
mod catalog;
mod documents;
mod evaluation;
mod examples;
mod fuzz_mutations;
mod importing;
mod loading;
mod no_panic;
mod numbers;
mod path_search;
mod patterns;
mod planning;
mod round_trip;
mod scripts;
mod setups;
mod upserting;
mod validation;
mod writes;
