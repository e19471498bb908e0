//! Readers on the simulated driver.

mod eval_reader;
mod simulated;
