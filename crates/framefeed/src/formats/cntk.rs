//! CTF and CBF files, each opened once for all the streams that name it.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result};
use framefeed_ctf::{CbfDeserializer, CbfStream, CtfDeserializer, CtfOptions, CtfStream};

use super::probe::{Evidence, Verdict};
use super::{FileKind, Opened, Probe, Request};
use crate::StreamConfig;

pub(super) fn recognize_text(probe: &Probe) -> Option<Verdict> {
    let has_field = |word: &&[u8]| word.split_once_str("|").is_some_and(|(_, field)| !field.is_empty());
    (probe.extension != "scp" && probe.words().iter().take(2).any(has_field))
        .then_some((Evidence::Form, FileKind::Archive))
}

pub(super) fn recognize_binary(probe: &Probe) -> Option<Verdict> {
    probe.start().starts_with(b"nib_ktnc").then_some((Evidence::Signature, FileKind::Archive))
}

pub(super) fn open_text(request: &Request<'_>) -> Result<Opened> {
    let stream = |(name, stream): (&str, &StreamConfig)| {
        let of_shape =
            || Some(stream.shape.as_ref()?.iter().fold(1, |dim: usize, &axis| dim.saturating_mul(axis)));
        let dim = stream.dim.or_else(of_shape).ok_or_else(|| {
            Error::config(format!("stream `{name}`: format = \"ctf\" needs `dim`"))
                .note("`framefeed info` shows a file's fields")
        })?;
        let make = if stream.sparse == Some(true) { CtfStream::sparse } else { CtfStream::dense };
        Ok(make(name.to_owned(), dim).field(stream.field.as_deref().unwrap_or(name)).dtype(stream.dtype))
    };
    let streams = request.streams().map(stream).collect::<Result<Vec<_>>>()?;
    let options = CtfOptions::new(request.files())
        .skip_sequence_ids(request.streams().any(|(_, stream)| stream.skip_sequence_ids));
    CtfDeserializer::open(&streams, &options).map(Opened::new)
}

pub(super) fn open_binary(request: &Request<'_>) -> Result<Opened> {
    let stream = |(name, stream): (&str, &StreamConfig)| {
        let mut wanted = CbfStream::new(name).field(stream.field.as_deref().unwrap_or(name));
        (wanted.dim, wanted.sparse) = (stream.dim, stream.sparse);
        wanted
    };
    let streams: Vec<_> = request.streams().map(stream).collect();
    CbfDeserializer::open(&streams, &request.files()).map(Opened::new)
}
