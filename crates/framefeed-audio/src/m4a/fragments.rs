//! Fragmented MPEG-4, in which each stretch of packets has a small table of its own.

use framefeed_core::Result;

use super::boxes::{BoxContents, TopBox};
use super::description::{audio_track, changing_codec, codec_setup};
use super::table::{Durations, PacketTable};
use crate::codecs::setup::CodecSetup;
use crate::faults::{cut, malformed};
use crate::input::{ByteWindow, LONG_READ, big_endian};
use crate::tags::{only_padding_follows, starts_with_tag};

/// What holds for a track's packets unless their fragment says otherwise.
#[derive(Clone, Copy)]
struct TrackDefaults {
    track: u64,
    ticks: u64,
    size: u64,
}

/// What the `moov` box says of the fragments.
pub(super) struct Fragmented {
    audio_track: u64,
    defaults: Vec<TrackDefaults>,
}

/// The packets of the audio track so far.
pub(super) struct Packets {
    pub table: PacketTable,
    pub durations: Vec<Durations>,
    /// The time of the first, which is not 0 in a stream that was picked up late.
    pub first_tick: u64,
}

/// The fields of a box that has each only if one of its flags is set.
struct OptionalFields<'a> {
    contents: BoxContents<'a>,
    flags: u64,
    offset: usize,
}

impl<'a> OptionalFields<'a> {
    /// Also gives the number that comes before them.
    fn of(contents: BoxContents<'a>) -> Result<(u64, Self)> {
        Ok((contents.number(4, 4)?, Self { contents, flags: contents.number(1, 3)?, offset: 8 }))
    }

    fn take(&mut self, flag: u64, len: usize) -> Result<Option<u64>> {
        if self.flags & flag == 0 {
            return Ok(None);
        }
        self.offset += len;
        self.contents.number(self.offset - len, len).map(Some)
    }
}

impl Fragmented {
    /// `None` if the movie has no fragments.
    pub fn parse(movie: BoxContents) -> Result<Option<Self>> {
        let Some(extends) = movie.find(&[b"mvex"]) else { return Ok(None) };
        let header = audio_track(movie)?.child(b"tkhd")?;
        let defaults = extends.all(b"trex").map(|row| {
            Ok(TrackDefaults {
                track: row.number(4, 4)?,
                ticks: row.number(12, 4)?,
                size: row.number(16, 4)?,
            })
        });
        let mut defaults = defaults.collect::<Result<Vec<_>>>()?;
        defaults.sort_by_key(|defaults| defaults.track);
        Ok(Some(Self { audio_track: header.number(4 + 2 * header.time_bytes(), 4)?, defaults }))
    }

    /// Adds the packets of every fragment from `offset` on. The file's own offsets count from `start`.
    pub fn walk(
        mut self,
        window: &mut ByteWindow,
        (mut start, mut offset): (u64, u64),
        setup: &CodecSetup,
        packets: &mut Packets,
    ) -> Result<()> {
        window.read_ahead(LONG_READ);
        let file_size = window.size();
        while !only_padding_follows(window, offset)? && !starts_with_tag(window.up_to(offset, 16)?) {
            let found = TopBox::at(window, offset)?;
            match &found.name {
                b"moof" => {
                    self.add_fragment(found.read(window)?, (start, found.offset), file_size, packets)?
                }
                b"sidx" if found.end.saturating_add(indexed_bytes(found.read(window)?)?) > file_size => {
                    return Err(cut(file_size, "before the last fragment that its sidx box lists"));
                }
                // Files that were joined have several of these two.
                b"ftyp" => start = found.offset,
                b"moov" => {
                    let movie = found.read(window)?;
                    let is_same = codec_setup(audio_track(movie)?)? == *setup;
                    self = Self::parse(movie)?.filter(|_| is_same).ok_or_else(changing_codec)?;
                }
                b"\0\0\0\0" => return Err(malformed(offset, "expected an MPEG-4 box, but found zeros")),
                _ => {}
            }
            offset = found.end;
        }
        Ok(())
    }

    fn add_fragment(
        &self,
        fragment: BoxContents,
        (file_start, fragment_start): (u64, u64),
        file_size: u64,
        packets: &mut Packets,
    ) -> Result<()> {
        const BASE_IS_FRAGMENT: u64 = 0x2_0000;
        // Where nothing says otherwise, data follows the data before, of whichever track.
        let mut end = fragment_start;
        for part in fragment.all(b"traf") {
            let (track, mut header) = OptionalFields::of(part.child(b"tfhd")?)?;
            let base = match header.take(0x1, 8)? {
                Some(base) => base.saturating_add(file_start),
                None if header.flags & BASE_IS_FRAGMENT != 0 => fragment_start,
                None => end,
            };
            header.take(0x2, 4)?;
            let usual = self.defaults.binary_search_by_key(&track, |defaults| defaults.track);
            let usual = usual.map_or(TrackDefaults { track, ticks: 0, size: 0 }, |at| self.defaults[at]);
            let ticks = header.take(0x8, 4)?.unwrap_or(usual.ticks);
            let defaults = TrackDefaults { track, ticks, size: header.take(0x10, 4)?.unwrap_or(usual.size) };
            let is_audio = track == self.audio_track;
            if let Some(time) = part.find(&[b"tfdt"]).filter(|_| is_audio && packets.table.len() == 0) {
                packets.first_tick = time.number(4, time.time_bytes())?;
            }
            end = base;
            for run in part.all(b"trun") {
                end = add_run(run, (base, end), defaults, file_size, is_audio.then_some(packets))?;
            }
        }
        Ok(())
    }
}

/// Reads a `trun` box, and returns where its data ends.
fn add_run(
    run: BoxContents,
    (base, previous_end): (u64, u64),
    defaults: TrackDefaults,
    file_size: u64,
    mut audio: Option<&mut Packets>,
) -> Result<u64> {
    const HAS_SIZES: u64 = 0x200;
    let (count, mut fields) = OptionalFields::of(run)?;
    let shift = fields.take(0x1, 4)?;
    let mut end = shift.map_or(previous_end, |shift| base.saturating_add_signed((shift as i32).into()));
    fields.take(0x4, 4)?;
    if audio.is_none() && fields.flags & HAS_SIZES == 0 {
        return Ok(end.saturating_add(count * defaults.size));
    }
    for _ in 0..count {
        let ticks = fields.take(0x100, 4)?.unwrap_or(defaults.ticks);
        let size = fields.take(HAS_SIZES, 4)?.unwrap_or(defaults.size);
        fields.take(0x400, 4)?;
        fields.take(0x800, 4)?;
        end = end.saturating_add(size);
        let Some(Packets { table, durations, .. }) = &mut audio else { continue };
        if end > file_size {
            return Err(cut(file_size, "before the last packet of a fragment"));
        }
        table.push(end - size, size, file_size).ok_or_else(|| run.damaged())?;
        match durations.last_mut() {
            Some(last) if last.ticks == ticks => last.packets += 1,
            _ => durations.push(Durations { packets: 1, ticks }),
        }
    }
    Ok(end)
}

/// The bytes after a `sidx` box that it lists. They show a download that stopped between two fragments.
fn indexed_bytes(index: BoxContents) -> Result<u64> {
    let width = index.time_bytes();
    let (gap, count) = (index.number(12 + width, width)?, index.number(14 + 2 * width, 2)?);
    let rows = index.after(16 + 2 * width)?.bytes.as_chunks::<12>().0.iter().take(count as usize);
    Ok(rows.map(|row| big_endian(&row[..4]) & 0x7FFF_FFFF).fold(gap, u64::saturating_add))
}
