//! NumPy's arrays and archives.

use framefeed_core::Result;
use framefeed_npy::NpyDeserializer;

use super::probe::{Evidence, Verdict};
use super::{FileKind, Opened, Probe, Request};

pub(super) fn recognize(probe: &Probe) -> Option<Verdict> {
    match (probe.start(), &*probe.extension) {
        ([b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..], _) => {
            Some((Evidence::Signature, FileKind::Archive))
        }
        (start, _) if start.starts_with(b"\x93NUMPY") => Some((Evidence::Signature, FileKind::Single)),
        (_, "npz") => Some((Evidence::NameAlone, FileKind::Archive)),
        (_, "npy") => Some((Evidence::NameAlone, FileKind::Single)),
        _ => None,
    }
}

pub(super) fn open(request: &Request<'_>) -> Result<Opened> {
    NpyDeserializer::open(request.name(), &request.files(), request.stream().dim, request.vectors())
        .map(Opened::new)
}
