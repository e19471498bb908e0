//! The header of a NIST SPHERE file, whose samples are plain or compressed by shorten.

mod blocks;
mod ranks;
mod shorten;

use framefeed_core::{ByteOrder, Error, Result, quoted};
use shorten::Shorten;

use crate::faults::{cut, false_length, malformed, unsupported};
use crate::format::Opened;
use crate::info::{AudioInfo, Codec, Container, check_signal};
use crate::input::ByteWindow;
use crate::pcm::{Coding, Pcm};

/// The magic and the header's size, each on a line of eight bytes.
const PREAMBLE_BYTES: usize = 16;
const LONGEST_HEADER: usize = 1 << 20;
/// Writers may fill the last block of this size.
const BLOCK_BYTES: u64 = 1024;

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let preamble = window.exactly(start, PREAMBLE_BYTES, "the SPHERE header")?;
    let size = parse_number(&preamble[8..])
        .filter(|size| (PREAMBLE_BYTES..=LONGEST_HEADER).contains(&(*size as usize)));
    let size = size.ok_or_else(|| malformed(start + 8, "expected the size of the SPHERE header"))?;
    let header =
        SphereHeader::parse(&window.exactly(start, size as usize, "the SPHERE header")?[PREAMBLE_BYTES..])?;
    let rate = header.number("sample_rate")?.ok_or_else(|| missing("sample_rate"))?;
    let (channels, declared) = (header.number("channel_count")?.unwrap_or(1), header.number("sample_count")?);
    check_signal(rate, channels)?;
    let (rate, channels, start) = (rate as u32, channels as usize, start + size);
    let info = |codec, len| AudioInfo { container: Container::Sphere, codec, rate, channels, len };

    let Some((coding, order)) = header.coding()? else {
        let len = declared.ok_or_else(|| missing("sample_count"))?;
        return Ok((info(Codec::Shorten, len), Box::new(Shorten::open(window, start, channels, len)?)));
    };
    if window.up_to(start, shorten::MAGIC.len())? == shorten::MAGIC {
        return Err(malformed(
            start,
            "the samples are compressed by shorten, but the header does not say so",
        ));
    }
    let (row_bytes, available) = (coding.bytes() * channels as u64, window.size() - start);
    let found = available / row_bytes;
    let len = match declared {
        Some(len) if len > found || (found - len) * row_bytes >= BLOCK_BYTES => {
            return Err(false_length(start + len.min(found) * row_bytes, "samples", len, found));
        }
        None if available % row_bytes != 0 => return Err(cut(window.size(), "inside a sample")),
        _ => declared.unwrap_or(found),
    };
    Ok((info(coding.codec(), len), Box::new(Pcm { start, coding, order })))
}

fn missing(name: &str) -> Error {
    Error::malformed(format!("the SPHERE header has no {name}"))
}

/// A whole number, which some headers write as `16000.000`.
fn parse_number(text: &[u8]) -> Option<u64> {
    let text = str::from_utf8(text).ok()?.trim();
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// The names and values of the lines `name -type value`.
struct SphereHeader<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> SphereHeader<'a> {
    fn parse(text: &'a [u8]) -> Result<Self> {
        let mut fields = Vec::new();
        for line in text.split(|&byte| byte == b'\n') {
            if line.starts_with(b"end_head") {
                return Ok(Self(fields));
            }
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            fields.extend(words.next().zip(words.nth(1)));
        }
        Err(missing("end_head"))
    }

    fn text(&self, name: &str) -> Option<&'a [u8]> {
        self.0.iter().find(|field| field.0 == name.as_bytes()).map(|field| field.1)
    }

    fn number(&self, name: &str) -> Result<Option<u64>> {
        let not_a_number =
            |text| Error::malformed(format!("{name} is {}, expected a whole number", quoted(text)));
        self.text(name).map(|text| parse_number(text).ok_or_else(|| not_a_number(text))).transpose()
    }

    /// `None` for shorten, whose own header tells the coding.
    fn coding(&self) -> Result<Option<(Coding, ByteOrder)>> {
        let name = self.text("sample_coding").unwrap_or(b"pcm");
        if name.split(|&byte| byte == b',').any(|part| part.starts_with(b"embedded-shorten")) {
            return Ok(None);
        }
        let format = self.text("sample_byte_format");
        let coding = match (name, self.number("sample_n_bytes")?) {
            (b"ulaw" | b"mu-law", None | Some(1)) => Coding::MuLaw,
            (b"alaw", None | Some(1)) => Coding::ALaw,
            (b"pcm", Some(1)) => Coding::I8,
            (b"pcm", Some(2)) => Coding::I16,
            (b"pcm", Some(3)) => Coding::I24,
            (b"pcm", Some(4)) => Coding::I32,
            (b"pcm", None) => return Err(missing("sample_n_bytes")),
            (b"pcm" | b"ulaw" | b"mu-law" | b"alaw", Some(bytes)) => {
                return Err(unsupported(format_args!(
                    "SPHERE's {} with {bytes} bytes a sample",
                    quoted(name)
                )));
            }
            _ => return Err(unsupported(format_args!("the SPHERE coding {}", quoted(name)))),
        };
        let order = match format {
            _ if coding.bytes() == 1 => ByteOrder::Little,
            Some(b"01" | b"012" | b"0123") => ByteOrder::Little,
            Some(b"10" | b"210" | b"3210") => ByteOrder::Big,
            Some(other) => return Err(unsupported(format_args!("the SPHERE byte format {}", quoted(other)))),
            None => return Err(missing("sample_byte_format")),
        };
        Ok(Some((coding, order)))
    }
}
