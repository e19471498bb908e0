//! Reads an utterance when it is asked for, so that a rank reads only its own.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_core::sync::lock;
use framefeed_core::{Result, Samples};
use framefeed_io::{Chunk, Pick};

use super::ManifestDeserializer;
use super::piece::{Origin, Stored};
use crate::listing::Record;

type Loading = Arc<OnceLock<Result<Box<dyn Chunk>>>>;

pub(super) struct ManifestChunk {
    corpora: Arc<ManifestDeserializer>,
    sequences: Range<usize>,
    /// The chunks of stored streams that have been needed, by stream and number. A chunk is of one corpus.
    stored: Mutex<HashMap<(usize, usize), Loading>>,
}

impl ManifestChunk {
    pub(super) fn new(corpora: Arc<ManifestDeserializer>, chunk: usize) -> Self {
        Self { sequences: corpora.scan.index.chunk(chunk), corpora, stored: Mutex::default() }
    }

    fn read_stored(
        &self,
        stream: usize,
        stored: &Stored,
        record: &dyn Record,
        pick: &Pick<'_>,
    ) -> Result<Vec<Samples>> {
        let sequence = stored.find(record)?;
        let number = stored.index().chunk_of(sequence);
        let loading = lock(&self.stored).entry((stream, number)).or_default().clone();
        let chunk =
            loading.get_or_init(|| stored.0.clone().load_chunk(number)).as_ref().map_err(Clone::clone)?;
        chunk.excerpt(sequence - stored.index().chunk(number).start, &|_, len| pick(stream, len))
    }
}

impl Chunk for ManifestChunk {
    fn num_sequences(&self) -> usize {
        self.sequences.len()
    }

    fn sequence(&self, sequence: usize) -> Result<Vec<Samples>> {
        self.excerpt(sequence, &|_, len| 0..len)
    }

    fn excerpt(&self, sequence: usize, pick: &Pick<'_>) -> Result<Vec<Samples>> {
        let (corpora, sequence) = (&*self.corpora, self.sequences.start + sequence);
        corpora.scan.index.check_usable(sequence)?;
        let (piece, row) = corpora.place(sequence);
        let read = || {
            let (record, mut all) = (piece.listing().record(row)?, Vec::with_capacity(corpora.columns.len()));
            for (stream, (column, origin)) in corpora.columns.iter().zip(&piece.origins).enumerate() {
                match origin {
                    Origin::Field(field, paths) => {
                        let read = column.read(&*record, field, paths, |len| pick(stream, len));
                        all.push(piece.check_transcript(&*record, field).and(read)?)
                    }
                    Origin::Stored(stored) => all.extend(self.read_stored(stream, stored, &*record, pick)?),
                }
            }
            Ok(all)
        };
        read().map_err(|error: framefeed_core::Error| error.at(piece.listing().locate(row)))
    }
}
