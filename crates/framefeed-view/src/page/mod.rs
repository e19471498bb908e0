//! Batches and examples as HTML. Whatever comes from the data passes through [`markup::text`].

mod batch;
mod card;
mod lanes;
mod limits;
mod markup;
mod player;
mod words;

pub use batch::{BatchView, page};
pub use limits::Limits;
