//! Finds the members of a tar file, plain or gzipped, and groups them by WebDataset's rules.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::ops::Range;

use flate2::bufread::MultiGzDecoder;
use framefeed_audio::{AudioInput, HEAD_BYTES, recognize};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Bytes, Error, ErrorKind, Result, limits};
use framefeed_corpus::{HeaderFacts, OpenFile, names_audio};
use framefeed_io::files::{self, StampedFile};
use framefeed_npy::HeaderReader;
use framefeed_npy::lilcom::LilcomArray;

use super::contents::{FoundMember, MemberContent, ShardContents, is_json_object};
use super::stretch::Stretch;
use super::tar_names::{BLOCK, split_name};
use super::timed_members::SUPERVISIONS_MEMBER;
use super::{dotted_keys, own_index};
use crate::json;

/// Two blocks, and the padding to a record of twenty.
const USUAL_END: u64 = 22 * BLOCK;
const MAX_RECORD: u64 = 1 << 20;
/// A longer member is no transcript or annotation.
const MAX_TEXT: u64 = 1 << 20;
/// The supervisions of a long recording can take more, with the times of their words.
const MAX_SUPERVISIONS: u64 = 256 << 20;
/// Each look-up of a field goes through them.
const MAX_FIELDS: usize = 1024;
const OTHER_PACKINGS: [(&[u8], &str); 4] =
    [(b"BZh", "bzip2"), (b"\xFD7zXZ", "xz"), (b"\x28\xB5\x2F\xFD", "Zstandard"), (b"PK\x03\x04", "ZIP")];

pub(super) fn scan(file: &StampedFile) -> Result<ShardContents> {
    if let Some(members) = own_index::read(file)? {
        return grouped(members);
    }
    let (reader, mut found) = (OpenFile(file.reader()?), WalkedTar::default());
    let start = reader.read(0..file.size().min(BLOCK))?;
    let walked = match start[..] {
        [] => Ok(()),
        [0x1F, 0x8B, ..] => files::gunzip(&file.read()?).and_then(|all| found.walk(&all, Some(0))),
        _ => found.walk(&reader, None),
    };
    let damage = match walked {
        Ok(()) => None,
        Err(error)
            if matches!(error.kind(), ErrorKind::Truncated | ErrorKind::Malformed) && !error.is_fatal() =>
        {
            let lost = if found.members.is_empty() {
                "all its utterances are missing"
            } else {
                "the utterances after that are missing"
            };
            Some(error.note(lost).with_kind(ErrorKind::Empty))
        }
        Err(error) => return Err(error),
    };
    let unreadable = (found.unreadable > 0).then(|| {
        let message = format!(
            "{} of its members are symbolic links or sparse files, which are not read",
            found.unreadable
        );
        Error::new(ErrorKind::Empty, message).note("make the tar with -h, and without -S")
    });
    dotted_keys::lengthen_keys(&mut found.members);
    let mut contents = grouped(found.members)?;
    contents.losses.extend(damage.into_iter().chain(unreadable));
    Ok(contents)
}

#[derive(Default)]
struct WalkedTar {
    members: Vec<FoundMember>,
    /// The members by their names, which hard links refer to.
    by_name: HashMap<Vec<u8>, usize>,
    unreadable: usize,
}

impl WalkedTar {
    fn walk(&mut self, input: &impl AudioInput, piece: Option<u32>) -> Result<()> {
        let no_tar = || {
            input.read(0..input.size().min(8)).map_or_else(|of_reading| of_reading, |start| no_tar(&start))
        };
        if input.size() < BLOCK {
            return Err(no_tar());
        }
        let mut archive = tar::Archive::new(Stretch { input, bytes: 0..input.size() / BLOCK * BLOCK });
        // Tars that were joined with `cat` have an end in their middle.
        archive.set_ignore_zeros(true);
        let mut reached = 0;
        for entry in archive.entries_with_seek()? {
            // Damage to a header may well have begun in the member before it.
            let entry = entry.inspect_err(|_| drop(self.members.pop())).map_err(|error| {
                match error.downcast::<Error>() {
                    Ok(of_reading) => of_reading,
                    Err(_) if reached == 0 => no_tar(),
                    Err(error) => Error::malformed(format!(
                        "the tar is damaged or cut short after byte {reached}: {error}"
                    )),
                }
            })?;
            self.check_gap(input, reached..entry.raw_header_position())?;
            let kind = entry.header().entry_type();
            let size = if kind.is_gnu_sparse() { entry.header().entry_size()? } else { entry.size() };
            let bytes = entry.raw_file_position()..entry.raw_file_position().saturating_add(size);
            if bytes.end > input.size() {
                return Err(cut_short(input));
            }
            reached = bytes.end.next_multiple_of(BLOCK);
            let path = entry.path_bytes();
            let Some((name, key_len)) = split_name(&path).filter(|_| !kind.is_dir()) else { continue };
            let target = entry.link_name_bytes().filter(|_| kind.is_hard_link());
            let linked =
                target.and_then(|target| Some(&self.members[*self.by_name.get(split_name(&target)?.0)?]));
            let found = match linked {
                Some(FoundMember { content, text, .. }) => {
                    let name = name_unpacked(name, key_len)
                        .filter(|_| matches!(content, MemberContent::Text))
                        .unwrap_or(name);
                    FoundMember { name: name.into(), key_len, content: content.clone(), text: text.clone() }
                }
                None if kind.is_file() && !name.contains_str("GNUSparseFile.") => {
                    member(name, key_len, &Stretch { input, bytes: bytes.clone() }, piece, bytes)?
                }
                None => {
                    self.unreadable += 1;
                    continue;
                }
            };
            self.by_name.insert(name.into(), self.members.len());
            self.members.push(found);
        }
        match reached {
            0 => Err(Error::new(ErrorKind::Truncated, "the tar has nothing but zeros")),
            _ if reached + BLOCK > input.size() => Err(cut_short(input)),
            _ => self.check_gap(input, reached..input.size()),
        }
    }

    /// A download that was broken off leaves zeros, from somewhere in the last member on. A tar's own end is only
    /// padded to a record: the usual one, or one whose size is a power of two.
    fn check_gap(&mut self, input: &impl AudioInput, gap: Range<u64>) -> Result<()> {
        let len = gap.end.saturating_sub(gap.start);
        let record = len.saturating_sub(2 * BLOCK).next_power_of_two();
        let is_padding = len <= USUAL_END || (record <= MAX_RECORD && gap.end.is_multiple_of(record));
        if is_padding || input.read(gap.start..gap.start + BLOCK)?.iter().any(|&byte| byte != 0) {
            return Ok(());
        }
        self.members.pop();
        Err(Error::new(
            ErrorKind::Truncated,
            format!("the tar has only zeros from byte {} to {}", gap.start, gap.end),
        ))
    }
}

fn cut_short(input: &impl AudioInput) -> Error {
    Error::new(ErrorKind::Truncated, format!("the tar is cut short after {} bytes", input.size()))
}

fn no_tar(start: &[u8]) -> Error {
    let message = match OTHER_PACKINGS.iter().find(|(magic, _)| start.starts_with(magic)) {
        Some((_, name)) => format!("a shard in {name} is not supported; it must be a tar, plain or gzipped"),
        None => format!("expected a tar file, but it starts with {}", framefeed_core::quoted(start)),
    };
    Error::new(ErrorKind::WrongKind, message)
}

/// `a.json` for `a.json.gz`.
fn name_unpacked(name: &[u8], key_len: usize) -> Option<&[u8]> {
    name.strip_suffix(b".gz").filter(|rest| rest.len() > key_len + 1)
}

/// The start of what gzipped bytes hold, which is enough to tell that it is too long for a text. Damaged bytes stay as
/// they are, and so cost the utterance whose stream reads them.
fn unpacked_text(packed: Bytes, most: u64) -> Bytes {
    let mut text = Vec::new();
    MultiGzDecoder::new(&packed[..])
        .take(most + 1)
        .read_to_end(&mut text)
        .map_or(packed.clone(), |_| text.into())
}

/// What a member is, by its name or else by its first bytes.
pub(super) fn member(
    name: &[u8],
    key_len: usize,
    input: &dyn AudioInput,
    piece: Option<u32>,
    bytes: Range<u64>,
) -> Result<FoundMember> {
    let mut found =
        FoundMember { name: name.into(), key_len, content: MemberContent::Other, text: Vec::new() };
    let start = || input.read(0..input.size().min(HEAD_BYTES as u64));
    let unpacked = name_unpacked(name, key_len);
    let is_named_text = files::has_extension(&unpacked.unwrap_or(name).to_path_lossy(), &["json", "txt"]);
    let are_supervisions = unpacked.unwrap_or(name).ends_with(SUPERVISIONS_MEMBER.as_bytes());
    let most = if are_supervisions { MAX_SUPERVISIONS } else { MAX_TEXT };
    if let Some((is_lilcom, shape)) = array_shape(name, start)? {
        found.content = MemberContent::Array { piece, bytes, is_lilcom, shape };
    } else if !is_named_text && (names_audio(name) || recognize(&start()?).is_some()) {
        let form = match HeaderFacts::of(input) {
            Err(error) if error.is_fatal() || error.kind() == ErrorKind::Io => return Err(error),
            form => form.ok(),
        };
        found.content = MemberContent::Audio { piece, bytes, form, seek_table: None };
    } else if input.size() <= most {
        let bytes = input.read(0..input.size())?;
        let bytes = if unpacked.is_some() { unpacked_text(bytes, most) } else { bytes };
        let (is_short, text) = (bytes.len() as u64 <= most, files::decode_text(bytes));
        if is_short && (is_named_text || !text.contains(&0)) {
            found.name.truncate(unpacked.unwrap_or(name).len());
            let mended = is_json_object(found.field(), &text)
                .then(|| json::with_null_for_nan(&text))
                .transpose()?
                .flatten();
            (found.content, found.text) = (MemberContent::Text, mended.unwrap_or(text).into());
        }
    }
    Ok(found)
}

/// Whether a member is in lilcom's format, and its shape, if it is an array. `start` gives its first bytes.
fn array_shape(name: &[u8], start: impl Fn() -> Result<Bytes>) -> Result<Option<(bool, Vec<usize>)>> {
    Ok(if name.ends_with(b".llc") {
        LilcomArray::open(&start()?).ok().map(|array| (true, array.shape().into()))
    } else if name.ends_with(b".npy") {
        HeaderReader::default().read(&mut &start()?[..]).ok().map(|header| (false, header.shape().into()))
    } else {
        None
    })
}

/// The samples in a run of members with one key. There are several if it is the same names over again, as when files of
/// two folders were added by their base names. Other repeats leave in doubt what belongs together.
fn samples_in(run: &[FoundMember]) -> usize {
    let fields: HashSet<_> = run.iter().map(FoundMember::field).collect();
    let has_each = |own: &[FoundMember]| own.iter().map(FoundMember::field).collect::<HashSet<_>>() == fields;
    if run.len() > fields.len() && run.chunks(fields.len()).all(has_each) {
        run.len() / fields.len()
    } else {
        1
    }
}

/// Neighbours with one key are a sample. `tar` itself need not put them together, so a later run joins the last
/// sample with its key, unless they have a field in common.
fn grouped(members: Vec<FoundMember>) -> Result<ShardContents> {
    let (mut samples, mut by_key) = (Vec::<Vec<FoundMember>>::new(), HashMap::<_, usize>::new());
    let lengths = |run: &[FoundMember]| {
        let count = samples_in(run);
        std::iter::repeat_n(run.len() / count, count)
    };
    let lengths: Vec<_> = members.chunk_by(|one, next| one.key() == next.key()).flat_map(lengths).collect();
    let mut members = members.into_iter();
    for len in lengths {
        let run: Vec<_> = members.by_ref().take(len).collect();
        let key = run[0].key().to_vec();
        let fields: HashSet<_> = run.iter().map(FoundMember::field).collect();
        let is_apart = |&earlier: &usize| samples[earlier].iter().all(|own| !fields.contains(own.field()));
        let number = by_key.get(&key).copied().filter(is_apart).unwrap_or(samples.len());
        samples.resize_with(samples.len().max(number + 1), Vec::new);
        samples[number].extend(run);
        let counted = limits::check(
            "the number of members with one key",
            samples[number].len() as u64,
            MAX_FIELDS as u64,
        );
        counted.map_err(|error| error.note("a key ends at the first dot of a file's name").for_key(&key))?;
        by_key.insert(key, number);
    }
    let mut contents = ShardContents::default();
    samples.iter().for_each(|sample| contents.push_sample(sample));
    Ok(contents)
}
