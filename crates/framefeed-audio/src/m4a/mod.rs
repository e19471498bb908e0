//! MPEG-4, whole or in fragments: finds the audio track, its packets, and the part of them that is audio.

mod boxes;
mod description;
mod edits;
mod fragments;
mod table;

use std::sync::Arc;

use boxes::TopBox;
use description::{audio_track, codec_setup, sample_tables};
use edits::{Edits, Timeline};
use fragments::{Fragmented, Packets};
use framefeed_core::Result;
use table::{Durations, PacketTable};

use crate::codecs::packet::{PacketCodec, PacketSignal};
use crate::codecs::setup::TrackOpener;
use crate::faults::{no_samples, unsupported};
use crate::format::Opened;
use crate::info::{Codec, Container};
use crate::input::{ByteWindow, LONG_READ};
use crate::seek_table::{SeekTable, misfit};
use crate::track::{SavedTrack, TrackIndex, packet_at};

struct MovieTrack<'a, 'b> {
    window: &'a mut ByteWindow<'b>,
    table: Arc<PacketTable>,
    durations: Vec<Durations>,
    edits: Edits,
    is_fragmented: bool,
}

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let (file_size, movie_box) = (window.size(), TopBox::movie(window, start)?);
    let movie = movie_box.read(window)?;
    let track = audio_track(movie)?;
    let (setup, tables) = (codec_setup(track)?, sample_tables(track)?);
    let table = PacketTable::parse(tables, start, file_size)?;
    let mut packets = Packets { durations: table.durations(tables.child(b"stts")?)?, table, first_tick: 0 };
    let (mut edits, fragmented) = (Edits::parse(movie, track)?, Fragmented::parse(movie)?);
    let is_fragmented = fragmented.is_some();
    if let Some(fragmented) = fragmented {
        fragmented.walk(window, (start, movie_box.end), &setup, &mut packets)?;
        edits.keep_only_start(packets.first_tick);
    }
    let Packets { table, durations, .. } = packets;
    if table.len() == 0 {
        return Err(no_samples());
    }
    setup.open(MovieTrack { window, table: table.shared(), durations, edits, is_fragmented })
}

/// As [`open`], with a `table` in place of the walk over the fragments and the packets.
pub(crate) fn restore(window: &mut ByteWindow, start: u64, table: SeekTable) -> Result<Opened> {
    let source = PacketTable::restore(&table.packets, window.size()).ok_or_else(misfit)?.shared();
    let setup = codec_setup(audio_track(TopBox::movie(window, start)?.read(window)?)?)?;
    setup.open(SavedTrack { window, source, first: 0, container: Container::M4a, parts: table.streams })
}

impl TrackOpener for MovieTrack<'_, '_> {
    fn first_packet(&mut self) -> Result<&[u8]> {
        packet_at(self.window, &self.table.packets_from(0).next().ok_or_else(no_samples)?)
    }

    fn open<C: PacketCodec>(self, (codec, signal): (C, PacketSignal)) -> Result<Opened> {
        let Self { window, table, durations, edits, is_fragmented } = self;
        // A lossless codec has no padding to trim, and Chrome makes up the duration of its last packet of Opus.
        let may_trim = match codec.codec() {
            Codec::Alac(_) | Codec::Flac(_) => false,
            other => other != Codec::Opus || !is_fragmented,
        };
        let full_len = codec.full_len();
        if full_len.is_none() {
            window.read_ahead(LONG_READ);
        }
        let (mut index, mut timeline) =
            (TrackIndex::new(table.clone(), (codec, signal))?, Timeline::default());
        let mut ticks = durations.iter().flat_map(|run| (0..run.packets).map(|_| run.ticks));
        for (number, bytes) in (0..).zip(table.packets_from(0)) {
            let (ticks, is_last) = (ticks.next().unwrap_or(0), number + 1 == table.len());
            // Only a packet that is not said to be full is read, so opening costs little more than the tables.
            let len = match full_len.filter(|&len| len == ticks && !is_last) {
                Some(len) => index.push_unread(Some(number), len),
                None => index.push(Some(number), bytes, window)?,
            };
            timeline.push(ticks, len);
            timeline.trims_end = ticks > 0 && may_trim;
        }
        if is_fragmented {
            index.mark_open_end();
        }
        let spans = edits.spans(&timeline, signal.rate, signal.pre_skip);
        let kept = spans.iter().map(|span| span.end.saturating_sub(span.start)).fold(0, u64::saturating_add);
        if kept > 2 * index.end() {
            return Err(unsupported("M4A whose edits loop its audio"));
        }
        index.finish(Container::M4a, spans, window)
    }
}
