//! Divides the examples of one corpus into chunks as they are added to the index.

use framefeed_io::{Chunker, Index};

use super::list_view::Packing;

pub(super) enum ChunkEnds<'a> {
    /// A chunk is closed once it is full, but never within a piece of a shard, which two windows would then
    /// both unpack.
    WhenFull { chunker: Chunker, empty: Chunker, is_full: bool, last: Option<Option<Packing>> },
    /// The chunks are those of this index, of which so many have been closed.
    Kept(&'a Index, usize),
}

impl ChunkEnds<'_> {
    pub(super) fn when_full(empty: Chunker) -> Self {
        Self::WhenFull { chunker: empty.clone(), empty, is_full: false, last: None }
    }

    /// Closes the chunks that end before an example, which is about to be added to `index`.
    pub(super) fn before(
        &mut self,
        index: &mut Index,
        row: usize,
        lengths: &[u32],
        packing: Option<Packing>,
    ) {
        match self {
            Self::WhenFull { chunker, empty, is_full, last } => {
                if *is_full && (packing.is_none() || Some(packing) != *last) {
                    index.end_chunk();
                    (*chunker, *is_full) = (empty.clone(), false);
                }
                *is_full |= chunker.closes_after(lengths);
                *last = Some(packing);
            }
            Self::Kept(own, closed) => {
                while own.chunk(*closed).end <= row {
                    index.end_chunk();
                    *closed += 1;
                }
            }
        }
    }

    /// Closes the chunks that are left after the last example.
    pub(super) fn finish(self, index: &mut Index) {
        let left = match self {
            Self::WhenFull { last, .. } => usize::from(last.is_some()),
            Self::Kept(own, closed) => own.num_chunks() - closed,
        };
        (0..left).for_each(|_| index.end_chunk());
    }
}
