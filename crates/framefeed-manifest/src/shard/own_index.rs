//! The index that `framefeed pack` puts at the end of a tar, so that opening it takes two reads and no scan.
//!
//! It is the last member, and WebDataset passes over it. It is JSON Lines with a line for each other member, then
//! spaces up to a whole block, and at the very end a trailer: the format and its version, the index's own offset, and
//! its checksum. A tar that has been changed no longer ends so, and is scanned like any other.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result};
use framefeed_io::files::{self, StampedFile};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::contents::{FoundMember, MemberContent};
use super::tar_names::{BLOCK, split_name};

pub(super) const NAME: &str = "__framefeed__/index.jsonl";
/// The folder of the members that hold the seek tables of long recordings. Only the index leads to them.
pub(super) const SEEK_TABLES: &str = "__framefeed__/seek-tables";
const FORMAT: &str = "framefeed-shard 1";
/// The format, two numbers of 16 hexadecimal digits with a space before each, and a line end.
const TRAILER: u64 = FORMAT.len() as u64 + 35;
/// The blocks of zeros that end a tar.
const END: u64 = 2 * BLOCK;

#[derive(Serialize, Deserialize)]
struct IndexLine {
    name: String,
    content: MemberContent,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    text: String,
}

/// The member, for one whose bytes are to start at `offset`.
pub(super) fn write(members: &[FoundMember], offset: u64) -> Result<Vec<u8>> {
    let mut index = Vec::new();
    for FoundMember { name, content, text, .. } in members {
        let line = IndexLine {
            name: name.to_str_lossy().into(),
            content: content.clone(),
            text: text.to_str_lossy().into(),
        };
        serde_json::to_writer(&mut index, &line).map_err(Error::external)?;
        index.push(b'\n');
    }
    index.resize(((index.len() as u64 + TRAILER).next_multiple_of(BLOCK) - TRAILER) as usize, b' ');
    index.extend(format!("{FORMAT} {offset:016x} {:016x}\n", xxh3_64(&index)).bytes());
    Ok(index)
}

/// `None` unless the tar has an index that is whole and in its place.
pub(super) fn read(file: &StampedFile) -> Result<Option<Vec<FoundMember>>> {
    let Some(end) = file.size().checked_sub(END + TRAILER) else { return Ok(None) };
    let trailer = file.read_range(end..end + TRAILER)?;
    let numbers = trailer
        .to_str()
        .ok()
        .and_then(|text| text.strip_prefix(FORMAT)?.strip_prefix(' ')?.trim_end().split_once(' '));
    let numbers = numbers
        .map(|(offset, checksum)| [offset, checksum].map(|digits| u64::from_str_radix(digits, 16).ok()));
    let Some([Some(offset), Some(checksum)]) = numbers.filter(|[offset, _]| *offset <= Some(end)) else {
        return Ok(None);
    };
    let index = file.read_long_range(offset..end)?;
    let member = |line: serde_json::Result<IndexLine>| {
        let IndexLine { name, content, text } =
            line.ok().filter(|line| lies_before(&line.content, offset) && tells_rate(line))?;
        split_name(name.as_bytes()).map(|(name, key_len)| FoundMember {
            name: name.into(),
            key_len,
            content,
            text: text.into(),
        })
    };
    let lines = serde_json::Deserializer::from_slice(&index).into_iter();
    Ok((xxh3_64(&index) == checksum).then(|| lines.map(member).collect()).flatten())
}

/// Without the rate of its Opus members, the tar must be scanned.
fn tells_rate(IndexLine { name, content, .. }: &IndexLine) -> bool {
    let lacks_rate =
        matches!(content, MemberContent::Audio { form: Some(form), .. } if form.may_lack_opus_rate());
    !lacks_rate || files::has_extension(name.as_ref(), &["wav", "flac", "mp3", "m4a", "sph"])
}

fn lies_before(content: &MemberContent, end: u64) -> bool {
    let MemberContent::Audio { piece, bytes, form, seek_table } = content else {
        return matches!(content, MemberContent::Text | MemberContent::Other);
    };
    piece.is_none()
        && seek_table.iter().chain([bytes]).all(|own| own.start <= own.end && own.end <= end)
        && form.is_none_or(|form| form.is_possible())
}
