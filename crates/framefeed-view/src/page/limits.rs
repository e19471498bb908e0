//! What keeps a view small, however large its batch or long its recordings.

/// How much of a batch is shown.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The most examples. The others are only named.
    pub examples: usize,
    /// The most seconds of each.
    pub seconds: f64,
    /// The most samples of audio in an example, over all its streams and channels.
    pub audio_samples: usize,
    /// No further example is begun once the HTML has so many bytes.
    pub bytes: usize,
}

impl Limits {
    /// For a cell's output, which is saved with its notebook: some 5 MB at most.
    pub const NOTEBOOK: Self =
        Self { examples: 8, seconds: 60.0, audio_samples: 1_000_000, bytes: 2_000_000 };

    /// So many examples and seconds, whatever they take.
    pub fn new(examples: usize, seconds: f64) -> Self {
        Self { examples, seconds, audio_samples: usize::MAX, bytes: usize::MAX }
    }
}
