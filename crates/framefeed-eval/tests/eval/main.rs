//! The evaluator, and the reader of arrays in memory.

#[cfg(feature = "ort")]
mod models;
mod reader;
