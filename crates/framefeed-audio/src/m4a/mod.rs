//! M4A: finds the AAC track and the part of it that is audio, and decodes from any packet.

mod boxes;
mod config;
mod table;

use std::ops::Range;

use boxes::BoxContents;
use config::{AacConfig, ends_in_high_band};
use framefeed_core::{Error, ErrorKind, Result};
use symphonia::core::codecs::audio::well_known::CODEC_ID_AAC;
use symphonia::default::codecs::AacDecoder;
use table::PacketTable;

use crate::faults::{no_samples, unsupported};
use crate::format::{AudioFormat, Opened};
use crate::info::{AudioInfo, Codec, Container, check_signal};
use crate::input::{ByteWindow, big_endian};
use crate::library::SymphoniaDecoder;
use crate::output::SampleSink;

/// Samples in a packet.
const PACKET: u64 = 1024;
/// AAC fills some bands with random noise. A fresh decoder at every multiple of this many packets gives a
/// segment the same noise as the whole.
const RESTART: usize = 64;

struct AacTrack {
    config: AacConfig,
    table: PacketTable,
    delay: u64,
}

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let file_size = window.size();
    let movie = boxes::movie(window, start)?;
    if movie.find(&[b"mvex"]).is_some() {
        return Err(unsupported("fragmented MPEG-4"));
    }
    let is_sound = |track: &BoxContents| {
        track.find(&[b"mdia", b"hdlr"]).is_some_and(|handler| handler.bytes.get(8..12) == Some(b"soun"))
    };
    let track = movie.children().filter(|child| &child.name == b"trak").find(is_sound);
    let track =
        track.ok_or_else(|| Error::new(ErrorKind::WrongKind, "the MPEG-4 file has no audio track"))?;
    let tables = track.child(b"mdia")?.child(b"minf")?.child(b"stbl")?;
    let config = AacConfig::parse(tables.child(b"stsd")?)?;
    let AacConfig { rate, channels, .. } = config;
    check_signal(rate.into(), channels as u64)?;
    let table = PacketTable::parse(tables, start, file_size)?;
    if table.len() == 0 {
        return Err(no_samples());
    }
    let audio = audio_span(movie, track, tables, rate, table.len() as u64 * PACKET)?;
    refuse_hidden_high_band(window, &table)?;

    let len = audio.end.saturating_sub(audio.start);
    let info = AudioInfo { container: Container::M4a, codec: Codec::Aac, rate, channels, len };
    Ok((info, Box::new(AacTrack { config, table, delay: audio.start })))
}

/// The part of the `decoded` samples that is neither the encoder's delay nor its padding.
fn audio_span(
    movie: BoxContents,
    track: BoxContents,
    tables: BoxContents,
    rate: u32,
    decoded: u64,
) -> Result<Range<u64>> {
    let track_clock = TickClock::new(track.child(b"mdia")?.child(b"mdhd")?, rate)?;
    let durations =
        tables.child(b"stts")?.rows(4, 8)?.map(|row| big_endian(&row[..4]) * big_endian(&row[4..]));
    let end = track_clock.samples(durations.fold(0, u64::saturating_add));
    // Where the durations count the packets so badly, the track has gaps or lacks packets.
    if end.abs_diff(decoded) > 2 * PACKET {
        return Err(Error::malformed(format!(
            "the track declares {end} samples, but its packets hold {decoded}"
        )));
    }
    if let Some(span) = itunes_span(movie).filter(|span| span.end <= decoded) {
        return Ok(span);
    }
    let end = end.min(decoded);
    let Some(list) = track.find(&[b"edts", b"elst"]) else { return Ok(0..end) };
    let width = list.time_bytes();
    // An edit with a negative start only delays the track.
    let mut edits = list.rows(4, 2 * width + 4)?.filter(|edit| edit[width] < 0x80);
    let Some(edit) = edits.next() else { return Ok(0..end) };
    if edits.next().is_some() {
        return Err(unsupported("M4A with several edits"));
    }
    let (ticks, start) =
        (big_endian(&edit[..width]), track_clock.samples(big_endian(&edit[width..2 * width])));
    // The edit's length is in the movie's coarse ticks, so it counts only where it clearly cuts the track.
    let movie_clock = TickClock::new(movie.child(b"mvhd")?, rate)?;
    let cuts = ticks > 0 && start.saturating_add(movie_clock.samples(ticks.saturating_add(1))) <= end;
    Ok(start..if cuts { start + movie_clock.samples(ticks) } else { end })
}

struct TickClock {
    ticks_per_second: u64,
    rate: u32,
}

impl TickClock {
    /// Reads an `mvhd` or `mdhd` box.
    fn new(header: BoxContents, rate: u32) -> Result<Self> {
        match header.number(4 + 2 * header.time_bytes(), 4)? {
            0 => Err(header.damaged()),
            ticks_per_second => Ok(Self { ticks_per_second, rate }),
        }
    }

    fn samples(&self, ticks: u64) -> u64 {
        ticks.saturating_mul(self.rate.into()).saturating_add(self.ticks_per_second / 2)
            / self.ticks_per_second
    }
}

/// Apple's encoders note the delay, the padding and the length in a tag.
fn itunes_span(movie: BoxContents) -> Option<Range<u64>> {
    let tags = movie.find(&[b"udta", b"meta"])?.after(4).ok()?.find(&[b"ilst"])?;
    let tag = tags
        .children()
        .find(|tag| tag.find(&[b"name"]).is_some_and(|name| name.bytes.ends_with(b"iTunSMPB")))?;
    let text = str::from_utf8(tag.find(&[b"data"])?.bytes.get(8..)?).ok()?;
    let mut fields = text.split_ascii_whitespace().map(|field| u64::from_str_radix(field, 16).ok());
    let (delay, len) = (fields.nth(1)??, fields.nth(1)??);
    (len > 0).then_some(delay..delay.checked_add(len)?)
}

fn refuse_hidden_high_band(window: &mut ByteWindow, table: &PacketTable) -> Result<()> {
    const ASKED: usize = 24;
    const ENOUGH: usize = 8;
    let mut suspects = 0;
    for (offset, size) in table.packets_from(table.len().saturating_sub(ASKED) / 2).take(ASKED) {
        suspects += usize::from(ends_in_high_band(window.exactly(offset, size, "an AAC packet")?));
    }
    if suspects >= ENOUGH { Err(unsupported("HE-AAC")) } else { Ok(()) }
}

impl AacTrack {
    /// For samples that count the delay: the packets from the restart before them, and the bytes that those need.
    fn packets_for(&self, wanted: Range<u64>) -> (Range<usize>, Range<u64>) {
        let (first, end) = ((wanted.start / PACKET) as usize, wanted.end.div_ceil(PACKET) as usize);
        let first = first - first % RESTART;
        let packet = |number| self.table.packets_from(number).next();
        let ends = packet(first.saturating_sub(1)).zip(packet(end - 1));
        (first..end, ends.map_or(0..u64::MAX, |((start, _), (last, size))| start..last + size as u64))
    }
}

impl AudioFormat for AacTrack {
    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        Ok(self.packets_for(samples.start + self.delay..samples.end + self.delay).1)
    }

    fn read(&self, _: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        output.delay_by(self.delay);
        let (Range { start: first, end }, bytes) = self.packets_for(output.wanted());
        window.expect(bytes);

        for restart in (first..end).step_by(RESTART) {
            let mut decoder =
                SymphoniaDecoder::new::<AacDecoder>(CODEC_ID_AAC, &self.config.bytes, "AAC packet")?;
            // A packet overlaps the one before.
            let packets = restart.saturating_sub(1)..end.min(restart + RESTART);
            for (packet, (offset, size)) in packets.clone().zip(self.table.packets_from(packets.start)) {
                decoder.decode(window.exactly(offset, size, "an AAC packet")?, offset)?;
                decoder.emit(packet as u64 * PACKET, output)?;
            }
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.config.bytes.len() + self.table.heap_bytes()
    }
}
