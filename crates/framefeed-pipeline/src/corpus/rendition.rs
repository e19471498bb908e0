//! What tells one coming of an example from every other, so that it can be rendered again.

use framefeed_core::Minibatch;
use framefeed_corpus::Take;
use serde::{Deserialize, Serialize};

use super::pass::Pass;

/// One time that an example came: its sequence, and all that was drawn for it.
///
/// With it, the corpus that delivered the example can [describe](crate::Corpus::describe) it and tell its
/// [sounds](crate::Corpus::sounds), in any process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rendition {
    pub(crate) chunk: usize,
    pub(crate) sequence: usize,
    pub(crate) pass: Pass,
    pub(crate) take: Option<Take>,
}

impl Rendition {
    /// One for each sequence of a minibatch. There are none in frames and bptt mode, or if no stream is decoded.
    pub fn all_of<S>(batch: &Minibatch<S>) -> &[Self] {
        batch.attachment::<Vec<Self>>().map_or(&[], Vec::as_slice)
    }
}
