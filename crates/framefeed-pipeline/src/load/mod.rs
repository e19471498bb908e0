//! Holds the windows that the plan has open, and loads and fetches them ahead of the fill.

pub(crate) mod background;
pub(crate) mod fetch_ahead;
pub(crate) mod read_ahead;
mod rows;
pub(crate) mod windows;
