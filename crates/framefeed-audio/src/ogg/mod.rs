//! Ogg: finds the stream of audio in each link of a chain. Most files have one link, with one stream.

mod codec;
pub(crate) mod encode;
mod granules;
mod packets;
mod page;
mod stream;

use codec::FLAC_MAGIC;
use framefeed_core::{Place, Result, limits};
use page::{Page, starts_stream};
use stream::{Link, open_stream, restore_stream};

use crate::codecs::opus::{self, Opus};
use crate::codecs::vorbis::{self, Vorbis};
use crate::faults::unsupported;
use crate::flac::FlacStream;
use crate::format::Opened;
use crate::input::{ByteWindow, LONG_READ};
use crate::joined::join;
use crate::seek_table::{SavedLayout, SavedStream, misfit};

/// The streams that may take turns in one link.
const MOST_STREAMS: u64 = 256;

/// Gives a link's audio, and the offset of the next link.
type Open = fn(&mut ByteWindow, Link) -> Result<(Opened, Option<u64>)>;

type Restore = fn(&mut ByteWindow, SavedStream) -> Result<Opened>;

const CODECS: [(&[u8], Open, Restore); 3] = [
    (opus::MAGIC, open_stream::<Opus>, restore_stream::<Opus>),
    (vorbis::MAGIC, open_stream::<Vorbis>, restore_stream::<Vorbis>),
    (FLAC_MAGIC, open_stream::<FlacStream>, restore_stream::<FlacStream>),
];
const FOREIGN_CODECS: [(&[u8], &str); 3] = [(b"Speex", "Speex"), (b"\x80theora", "Theora"), (b"PCM ", "PCM")];

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let (mut links, mut next) = (Vec::<Opened>::new(), Some(start));
    while let Some(start) = next {
        let (open, link) = find_audio(window, start)?;
        window.read_ahead(LONG_READ);
        let opened;
        (opened, next) = open(window, link)?;
        let codecs = links.first().map(|(first, _)| [first.codec, opened.0.codec]);
        if let Some([from, to]) =
            codecs.filter(|[from, to]| std::mem::discriminant(from) != std::mem::discriminant(to))
        {
            return Err(unsupported(format_args!("Ogg that changes from {from} to {to}"))
                .at_place(Place::Offset(start)));
        }
        links.push(opened);
    }
    join(links)
}

/// One link as it was saved.
pub(crate) fn restore(window: &mut ByteWindow, saved: SavedStream) -> Result<Opened> {
    let SavedLayout::Ogg { start, .. } = saved.layout else { return Err(misfit()) };
    let page = Page::read(window, start)?;
    let packet = &page.0[page.position(0)..];
    let (.., restore) = CODECS.iter().find(|(magic, ..)| packet.starts_with(magic)).ok_or_else(misfit)?;
    restore(window, saved)
}

/// Looks through the first pages of the link at `offset`. Its other streams, such as a skeleton or video, are passed over.
fn find_audio(window: &mut ByteWindow, mut offset: u64) -> Result<(Open, Link)> {
    let (mut audio, mut foreign, mut others) = (None, None, Vec::new());
    loop {
        let page = Page::read(window, offset)?;
        let packet = &page.0[page.position(0)..];
        match CODECS.iter().find(|(magic, ..)| packet.starts_with(magic)) {
            Some(_) if audio.is_some() => return Err(unsupported("Ogg with more than one stream of audio")),
            Some(&(_, open, _)) => audio = Some((open, offset)),
            None => {
                others.push(page.serial());
                foreign = foreign.or(FOREIGN_CODECS.iter().find(|(magic, _)| packet.starts_with(magic)));
                limits::check("the number of streams in an Ogg file", others.len() as u64, MOST_STREAMS)?;
            }
        }
        offset += page.0.len() as u64;
        if !starts_stream(window, offset)? {
            let name = foreign.map_or("a codec other than Vorbis, Opus and FLAC", |(_, name)| name);
            let (open, start) = audio.ok_or_else(|| unsupported(format_args!("{name} in Ogg")))?;
            return Ok((open, Link { start, others }));
        }
    }
}
