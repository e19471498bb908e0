//! The one rule by which sequences are divided into chunks.

use framefeed_core::{Rate, Storage, StreamInfo};

/// The samples after which a chunk is closed by default: 15 minutes at 100 frames a second.
pub const CHUNK_SAMPLES: u64 = 90_000;
const CHUNK_SECONDS: f64 = 900.0;
const CHUNK_VALUES: u64 = 8 << 20;

/// Tells where chunks end. It goes by lengths and dimensions alone, so the shuffled order does not
/// change with the way a corpus is stored.
///
/// The default closes a chunk once it has more than [`CHUNK_SAMPLES`].
#[derive(Clone, Debug)]
pub struct Chunker {
    most_samples: u64,
    /// The values in a sample of each stream, if they count.
    widths: Vec<u64>,
    samples: u64,
    values: u64,
}

impl Default for Chunker {
    fn default() -> Self {
        Self { most_samples: CHUNK_SAMPLES, widths: Vec::new(), samples: 0, values: 0 }
    }
}

impl Chunker {
    /// For chunks of about 15 minutes at this rate.
    pub fn at_rate(rate: Rate) -> Self {
        Self { most_samples: rate.samples(CHUNK_SECONDS), ..Self::default() }
    }

    /// Also closes a chunk once these streams have 8 million values, for a format that holds a whole
    /// chunk of wide samples, such as images, in memory.
    pub fn counting_values(self, streams: &[StreamInfo]) -> Self {
        let width =
            |stream: &StreamInfo| if stream.storage == Storage::Dense { stream.dim() as u64 } else { 1 };
        Self { widths: streams.iter().map(width).collect(), ..self }
    }

    /// Adds a sequence, given its length in each stream, and tells whether it is the last of its chunk.
    pub fn closes_after(&mut self, lengths: &[u32]) -> bool {
        self.samples += u64::from(lengths.iter().copied().max().unwrap_or(0));
        self.values +=
            lengths.iter().zip(&self.widths).map(|(&len, width)| u64::from(len) * width).sum::<u64>();
        let is_full = self.samples > self.most_samples || self.values > CHUNK_VALUES;
        if is_full {
            (self.samples, self.values) = (0, 0);
        }
        is_full
    }

    /// The number of sequences up to the end of each chunk. The last chunk need not be full.
    pub fn ends<'a>(mut self, sequences: impl ExactSizeIterator<Item = &'a [u32]>) -> Vec<usize> {
        let count = sequences.len();
        let closing = sequences.zip(1..).filter(|&(lengths, end)| self.closes_after(lengths) || end == count);
        closing.map(|(_, end)| end).collect()
    }
}
