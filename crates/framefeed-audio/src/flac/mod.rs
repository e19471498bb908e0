//! FLAC: holds a file's header against its frames, and walks through those only if the two disagree.
//!
//! Opening a corpus opens every file, so the frames are looked at only as far as the header gives cause for doubt.

mod batch;
mod crc;
mod decoder;
pub(crate) mod encode;
mod frame;
mod header;
mod lanes;
mod packets;
mod run;
mod seek;
mod stream;
mod subframe;
mod walk;

use frame::Frame;
use framefeed_core::{ErrorKind, Result};
use header::FlacHeader;
use run::FrameRun;
use seek::FrameStart;
pub(crate) use stream::FlacStream;
use stream::LONGEST_HEADER;

use crate::format::Opened;
use crate::input::{ByteWindow, LONG_READ};
use crate::joined::join;
use crate::recognize::HEAD_BYTES;

/// To read all of a file up to this size costs no more than to read its two ends.
const SHORT_FILE: u64 = 1 << 16;

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let (header, size) = (FlacHeader::read(window, start)?, window.size());
    let mut stream = header.stream;
    if header.shortest_block != stream.longest_block {
        stream = walk::with_step_of(window.up_to(header.start, stream.longest_frame)?, stream);
    }
    let bounds = |first, end| {
        [FrameStart { offset: header.start, sample: first }, FrameStart { offset: size, sample: end }]
    };
    let one_run =
        |[start, end]: [FrameStart; 2]| Ok(FrameRun { stream, start, end, may_be_cut: false }.opened());
    let (as_declared, fits) = (bounds(0, header.len), header.fits(size));
    let is_believed = fits && header.is_final;
    if is_believed && header.start + LONGEST_HEADER as u64 > start + HEAD_BYTES as u64 {
        return one_run(as_declared);
    }
    // The two ends show nothing of a stretch that was taken out between them, or of a join of like pieces.
    let is_scanned = !is_believed && size <= if header.len == 0 { LONG_READ } else { SHORT_FILE };
    let bytes = window.up_to(header.start, if is_scanned { size as usize } else { LONGEST_HEADER })?;
    let first = Frame::parse(bytes, &stream).map(|frame| frame.first);
    let end = match first {
        Some(0) if is_believed => Some(header.len),
        Some(_) if is_scanned && !seek::is_consecutive(bytes, &stream) => None,
        Some(0) if fits => {
            seek::last_numbered(window, &stream, header.start)?.filter(|&end| end == header.len)
        }
        Some(_) if header.len == 0 => seek::last_proven(window, &stream, header.start)?,
        _ => None,
    };
    if let Some((first, end)) = first.zip(end).filter(|(first, end)| first < end)
        && (header.len > 0 || is_scanned || seek::ascends(window, &stream, bounds(first, end))?)
    {
        return one_run(bounds(first, end));
    }
    let mut runs = Vec::new();
    let Err(error) = walk::find_runs(window, &header, &mut runs) else { return join(runs) };
    let is_damage = matches!(error.kind(), ErrorKind::Truncated | ErrorKind::Malformed | ErrorKind::Checksum);
    // If nothing but damage speaks against the header, the samples before the damage can still be read.
    match is_damage && !error.is_fatal() && runs.is_empty() && header.len > 0 && first.unwrap_or(0) == 0 {
        true => one_run(as_declared),
        false => Err(error),
    }
}
