//! Holds the windows that the plan has open, and loads and fetches them ahead of the fill.

pub(crate) mod background;
mod concatenations;
mod examples;
pub(crate) mod fetch_ahead;
pub(crate) mod read_ahead;
pub(crate) mod windows;
