//! FLAC: holds a file's header against its frames, and walks through those only if the two disagree.

mod batch;
mod crc;
mod decoder;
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
use crate::input::ByteWindow;
use crate::joined::join;

/// A larger file is walked only if its two ends or a few probes show that it was cut or joined.
const MOST_SCANNED: u64 = 4 << 20;

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    open_as(window, start, false)
}

/// As [`open`], but it believes a header that its encoder finished, and the two ends of a file that declares no length.
pub(crate) fn open_trustingly(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    open_as(window, start, true)
}

fn open_as(window: &mut ByteWindow, start: u64, is_trusting: bool) -> Result<Opened> {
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
    if fits && header.is_final && is_trusting {
        return one_run(as_declared);
    }
    let first = Frame::parse(window.up_to(header.start, LONGEST_HEADER)?, &stream).map(|frame| frame.first);
    let end = match first {
        Some(0) if fits => {
            seek::last_numbered(window, &stream, header.start)?.filter(|&end| end == header.len)
        }
        Some(_) if header.len == 0 => seek::last_proven(window, &stream, header.start)?,
        _ => None,
    };
    if let Some((first, end)) = first.zip(end).filter(|(first, end)| first < end) {
        // The two ends show nothing of a stretch that was taken out between them, or of a join of like pieces.
        let is_one_run = if is_trusting || header.is_final {
            true
        } else if size <= MOST_SCANNED && window.is_at_hand() {
            seek::is_consecutive(window.up_to(header.start, MOST_SCANNED as usize)?, &stream)
        } else {
            header.len > 0 || seek::ascends(window, &stream, bounds(first, end))?
        };
        if is_one_run {
            return one_run(bounds(first, end));
        }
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
