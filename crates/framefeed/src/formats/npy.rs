//! NumPy's archives.

use framefeed_core::{Result, files};
use framefeed_npy::NpyDeserializer;

use super::probe::{Evidence, Verdict};
use super::{FileKind, Opened, Probe, Request};

pub(super) fn recognize(probe: &Probe) -> Option<Verdict> {
    match probe.start() {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some((Evidence::Signature, FileKind::Archive)),
        _ => (probe.extension == "npz").then_some((Evidence::NameAlone, FileKind::Archive)),
    }
}

pub(super) fn open(request: &Request<'_>) -> Result<Opened> {
    let found = files::find(&request.config.base, &request.stream().path)?;
    NpyDeserializer::open(request.name(), found.into_iter().map(|found| found.path).collect())
        .map(Opened::new)
}
