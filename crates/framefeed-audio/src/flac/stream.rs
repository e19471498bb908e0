//! What the header of a FLAC file tells of its frames.

pub(crate) struct FlacStream {
    /// The offset of the first frame.
    pub(super) start: u64,
    pub(super) rate: u32,
    pub(super) channels: usize,
    pub(super) bits: u32,
    /// The most samples in a frame.
    pub(super) longest_block: usize,
    /// A bound on the bytes of a frame and the header of the next.
    pub(super) longest_frame: usize,
}
