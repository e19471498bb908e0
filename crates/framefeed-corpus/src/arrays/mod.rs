//! Reads the arrays that a manifest names, such as Lhotse's features and codec tokens.

mod composite;
mod fetch;
mod form;
mod reader;

pub use reader::{ArrayOptions, ArrayReader};
