//! Kaldi's features and alignments.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Dtype, ErrorKind, Result};
use framefeed_io::files;
use framefeed_kaldi::{
    AlignmentDeserializer, AlignmentOptions, Archive, KaldiDeserializer, KaldiOptions, ScriptLine,
};

use super::probe::{Evidence, Verdict, is_path};
use super::{FileKind, Opened, Probe, Request};

pub(super) fn recognize(probe: &Probe) -> Option<Verdict> {
    let is_integer = |word: &&[u8]| files::parse_word::<i32>(word).is_some();
    let is_binary_archive = files::recognize(probe.start()).is_some_and(|known| known.contains("Kaldi"));
    let line = probe.line().unwrap_or_default();
    Some(match (&probe.words()[..], &*probe.extension) {
        // The first key may look like any other format's start.
        (_, "ark") if starts_as_an_archive(probe) => (Evidence::Proof, FileKind::Archive),
        _ if probe.start().starts_with(b"\0B") => (Evidence::Signature, FileKind::Single),
        _ if is_binary_archive || probe.start().starts_with(b"\x1F\x8B\x08") => {
            (Evidence::Signature, FileKind::Archive)
        }
        ([b"[", ..], _) => (Evidence::Form, FileKind::Single),
        ([_, b"[", ..], _) => (Evidence::Form, FileKind::Archive),
        ([_, place], "scp") if has_offset(place) => (Evidence::Name, FileKind::Script),
        ([_, ..], "scp") if is_script_line(line) => (Evidence::LooseForm, FileKind::Script),
        ([_, _, ..], _) if line.ends_with(b"|") => (Evidence::Form, FileKind::Script),
        (_, "scp") => return None,
        ([_, ids @ ..], _) if !ids.is_empty() && ids.iter().all(is_integer) => {
            (Evidence::Form, FileKind::Archive)
        }
        ([key, place], _) if is_path(place) && !matches!(key, [b'"' | b'\'', ..]) => {
            (Evidence::LooseForm, FileKind::Script)
        }
        (_, "ark" | "gz") if probe.text().is_some() => (Evidence::NameAlone, FileKind::Archive),
        _ if starts_as_an_archive(probe) => (Evidence::NameAlone, FileKind::Archive),
        _ => return None,
    })
}

fn has_offset(place: &[u8]) -> bool {
    ScriptLine::parse(&[b"key ", place].concat()).is_ok_and(|line| line.offset.is_some())
}

fn starts_as_an_archive(probe: &Probe) -> bool {
    let first = Archive::open(probe.file.clone()).ok().and_then(|mut archive| archive.next()?.ok());
    first.is_some_and(|(_, object)| !object.header().is_empty())
}

/// Kaldi's lines are `key place`. HTK's are one word, unless they have `=`, quotes or a spaced path.
fn is_script_line(line: &[u8]) -> bool {
    match ScriptLine::parse(line) {
        Ok(parsed) if parsed.offset.is_some() => true,
        Ok(_) => line.find_byteset(b"=\"'[").is_none() && !line.to_path_lossy().exists(),
        Err(error) => matches!(error.kind(), ErrorKind::Config | ErrorKind::WrongKind),
    }
}

pub(super) fn open_features(request: &Request<'_>) -> Result<Opened> {
    let stream = request.stream();
    let mut options = KaldiOptions::default().files(request.files());
    (options.dim, options.renamed_keys) = (stream.dim, stream.renamed_keys);
    options.text_as_f64 = stream.dtype == Dtype::F64;
    options.vectors = request.vectors();
    KaldiDeserializer::open(request.name(), &options).map(Opened::new)
}

pub(super) fn open_alignments(request: &Request<'_>) -> Result<Opened> {
    let stream = request.stream();
    let mut options = AlignmentOptions::default().files(request.files());
    (options.dim, options.map, options.renamed_keys) = (stream.dim, stream.map.clone(), stream.renamed_keys);
    options.unaligned = stream.has_own_time() || stream.broadcast;
    AlignmentDeserializer::open(request.name(), &options).map(Opened::new)
}
