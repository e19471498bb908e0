//! Between the plan and the fill: chunks are loaded, and their sequences checked and prepared.

pub(crate) mod background;
pub(crate) mod crop;
pub(crate) mod fetch_ahead;
pub(crate) mod loaded;
mod padding;
pub(crate) mod prepare;
pub(crate) mod read_ahead;
mod rows;
pub(crate) mod store;
