//! A field whose value is an array in a file, such as features or codec tokens.

use std::ops::Range;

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
