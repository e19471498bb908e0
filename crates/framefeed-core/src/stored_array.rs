//! A field whose value is an array in a file, such as features or codec tokens.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// An array as a manifest describes it. `R` tells where its file is, as it does for a [`Track`](crate::Track).
#[derive(Clone)]
pub struct StoredArray<R> {
    /// The file, or the member of a shard.
    pub file: R,
    /// How the values are stored there.
    pub encoding: ArrayEncoding,
    /// The shape of all that is stored.
    pub shape: Vec<usize>,
    /// What the example has of it, if it runs in time. Otherwise that is all of it.
    pub time: Option<TimeAxis>,
    /// What it is made of, in place of its file.
    pub composite: Option<Box<ArrayComposite<R>>>,
}

/// Frames that are made of other arrays.
#[derive(Clone)]
pub enum ArrayComposite<R> {
    /// Every value is this.
    Constant(f64),
    /// An array with padding around it.
    Padded {
        /// The array.
        array: StoredArray<R>,
        /// The frames of padding before it.
        before: usize,
        /// Each value of the padding.
        value: f64,
    },
    /// Filter banks as logarithms, whose energies are added up.
    LogSum {
        /// The filter banks.
        tracks: Vec<ArrayTrack<R>>,
        /// The number of the track that levels count from.
        reference: usize,
    },
}

/// One track of an [`ArrayComposite::LogSum`].
#[derive(Clone)]
pub struct ArrayTrack<R> {
    /// Its filter banks.
    pub array: StoredArray<R>,
    /// The frame of the sum at which it starts.
    pub offset: usize,
    /// How far the sum of its energies lies below that of the reference.
    pub snr_db: Option<f64>,
    /// Whether it is left out of the sum. It can still be the reference.
    pub is_muted: bool,
}

impl<R> StoredArray<R> {
    /// An array that has no file of its own.
    pub fn made_of(composite: ArrayComposite<R>, shape: Vec<usize>, time: TimeAxis) -> Self
    where
        R: Default,
    {
        let (file, encoding) = (R::default(), ArrayEncoding::Npy);
        Self { file, encoding, shape, time: Some(time), composite: Some(composite.into()) }
    }

    /// The arrays in files that it is made of. That is itself, unless it is composite.
    pub fn stored(&self) -> SmallVec<[&Self; 1]> {
        match &self.composite {
            Some(composite) => composite.parts().into_iter().flat_map(Self::stored).collect(),
            None => smallvec![self],
        }
    }
}

impl<R> ArrayComposite<R> {
    /// The arrays that it is directly made of.
    pub fn parts(&self) -> Vec<&StoredArray<R>> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Padded { array, .. } => vec![array],
            Self::LogSum { tracks, .. } => tracks.iter().map(|track| &track.array).collect(),
        }
    }
}

impl<R> StoredArray<R> {
    /// Leaves up to `seconds` of it from `start` on, if it runs in time.
    pub fn crop(&mut self, start: f64, seconds: f64) {
        if let Some(TimeAxis { frame_shift, frames, .. }) = &mut self.time {
            let [skipped, most] = [start, seconds].map(|own| (own / *frame_shift).round() as usize);
            frames.start = frames.end.min(frames.start.saturating_add(skipped));
            frames.end = frames.end.min(frames.start.saturating_add(most));
        }
    }
}

/// How a [`StoredArray`] is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArrayEncoding {
    /// The file is in NumPy's format.
    Npy,
    /// The file is in lilcom's format.
    Lilcom,
    /// Each run of rows along the first axis is an array in lilcom's format.
    LilcomChunks {
        /// The rows in each chunk but the last.
        rows: usize,
        /// The offset of each chunk in the file, and that of the last one's end.
        offsets: Vec<u64>,
    },
}

/// The axis of a [`StoredArray`] that runs in time.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeAxis {
    /// Its number.
    pub axis: usize,
    /// The seconds from one frame to the next.
    pub frame_shift: f64,
    /// The example's frames. If they reach past the stored ones, the last of those stands in.
    pub frames: Range<usize>,
    /// Whether they are the example's features, to which its labels are aligned.
    pub is_features: bool,
}
