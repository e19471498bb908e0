//! Matroska and WebM: times every packet of the audio track.
//!
//! Positions come from the packets themselves. The blocks' times are whole milliseconds, and a recorder writes neither
//! a duration nor cues.

mod elements;
mod tracks;
mod walk;

use framefeed_core::{Place, Result};
use tracks::AudioTrack;
use walk::{Found, TrackBlocks, Walk};

use crate::codecs::packet::{PacketCodec, PacketSignal};
use crate::codecs::setup::TrackOpener;
use crate::faults::{cut, malformed, no_samples, unsupported};
use crate::format::Opened;
use crate::info::{Codec, Container};
use crate::input::{ByteWindow, LONG_READ};
use crate::seek_table::SeekTable;
use crate::track::{PacketSource, SavedTrack, TrackIndex, packet_at};

pub(crate) const MAGIC: &[u8] = b"\x1A\x45\xDF\xA3";
/// The header that names the kind of file is no longer.
const HEADER_BYTES: usize = 64;

/// Which of the two a file is that starts with the [`MAGIC`].
pub(crate) fn container(head: &[u8]) -> Container {
    let is_webm = head[..head.len().min(HEADER_BYTES)].windows(4).any(|name| name == b"webm");
    if is_webm { Container::WebM } else { Container::Matroska }
}

/// A file whose walk has reached the description of its tracks.
struct Clusters<'a, 'b> {
    window: &'a mut ByteWindow<'b>,
    walk: Walk,
    track: &'a AudioTrack,
    container: Container,
}

/// Walks up to the description of the tracks.
fn find_track(window: &mut ByteWindow, start: u64) -> Result<(Container, Walk, AudioTrack)> {
    let (container, mut walk) = (container(window.up_to(start, HEADER_BYTES)?), Walk::verifying(start));
    let track = match walk.next(window)? {
        Some(Found::Tracks(tracks)) => AudioTrack::among(tracks.read(window)?)?,
        Some(Found::Block(block)) => {
            return Err(malformed(block.offset, "expected the Matroska file's tracks"));
        }
        None => return Err(cut(window.size(), "before its tracks")),
    };
    Ok((container, walk, track))
}

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let (container, walk, track) = find_track(window, start)?;
    window.read_ahead(LONG_READ);
    track.setup.open(Clusters { window, walk, track: &track, container })
}

/// As [`open`], with a `table` in place of the walk over the clusters.
pub(crate) fn restore(window: &mut ByteWindow, start: u64, table: SeekTable) -> Result<Opened> {
    let (container, walk, track) = find_track(window, start)?;
    let (source, first) = (TrackBlocks(track.number), walk.offset());
    track.setup.open(SavedTrack { window, source, first, container, parts: table.streams })
}

fn samples(nanoseconds: u64, rate: u32) -> u64 {
    (nanoseconds as f64 * f64::from(rate) / 1e9).round() as u64
}

impl TrackOpener for Clusters<'_, '_> {
    fn first_packet(&mut self) -> Result<&[u8]> {
        let mut packets = Vec::new();
        TrackBlocks(self.track.number).next(self.window, &mut self.walk.offset(), &mut packets)?;
        packet_at(self.window, packets.first().ok_or_else(no_samples)?)
    }

    fn open<C: PacketCodec>(self, (codec, signal): (C, PacketSignal)) -> Result<Opened> {
        let Self { window, mut walk, track, container } = self;
        // Opus's own header tells its delay, and Vorbis decodes none.
        let mut audio_start = match codec.codec() {
            Codec::Opus | Codec::Vorbis => signal.pre_skip,
            _ => samples(track.delay, signal.rate),
        };
        let mut index = TrackIndex::new(TrackBlocks(track.number), (codec, signal))?;
        let (mut packets, mut spans) = (Vec::new(), Vec::new());
        while let Some(found) = walk.next(window)? {
            let block = match found {
                Found::Block(block) => block,
                // Files that were joined describe their tracks again.
                Found::Tracks(tracks) if AudioTrack::among(tracks.read(window)?)? == *track => continue,
                Found::Tracks(tracks) => {
                    let change = unsupported("Matroska that changes its codec, rate or channels");
                    return Err(change.at_place(Place::Offset(tracks.offset)));
                }
            };
            block.unlace(window, track.number, &mut packets)?;
            let (start, mut cursor) = (index.end(), Some(block.offset));
            for bytes in packets.drain(..) {
                index.push(cursor.take(), bytes, window)?;
            }
            let (end, padding) = (index.end(), samples(block.padding.unsigned_abs(), signal.rate));
            let padding = padding.min(end - start);
            if padding > 0 {
                let gap = if block.padding > 0 { end - padding..end } else { start..start + padding };
                spans.push(audio_start..gap.start);
                audio_start = audio_start.max(gap.end);
            }
        }
        spans.push(audio_start..index.end());
        if walk.has_open_end() {
            index.mark_open_end();
        }
        index.finish(container, spans, window)
    }
}
