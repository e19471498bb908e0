//! HTK's features and scripts.

use framefeed_core::Result;
use framefeed_htk::{Header, HtkDeserializer, ScriptLine, is_hcopy_line};
use framefeed_io::files;

use super::probe::{Evidence, Verdict, is_path};
use super::{FileKind, Opened, Probe, Request};

pub(super) fn recognize(probe: &Probe) -> Option<Verdict> {
    // The files have no signature, so a frame count can look like any other format's.
    match Header::parse(probe.start(), probe.file.size()) {
        Ok(header) if header.file_size() == probe.file.size() => {
            return Some((Evidence::Proof, FileKind::Single));
        }
        Ok(_) if probe.text().is_none() && files::recognize(probe.start()).is_none() => {
            return Some((Evidence::Guess, FileKind::Single));
        }
        _ => {}
    }
    let line = probe.line()?;
    let is_script_line = ScriptLine::parse(line).is_ok();
    Some(match (&probe.words()[..], &*probe.extension) {
        ([name, ..], _) if name.contains(&b'=') && is_script_line => (Evidence::Form, FileKind::Script),
        ([_, b"=", ..], "scp") => (Evidence::Form, FileKind::Script),
        _ if is_hcopy_line(line) => (Evidence::Form, FileKind::ConversionScript),
        (_, "scp") => (Evidence::NameAlone, FileKind::Script),
        ([word], _) if is_path(word) && is_script_line => (Evidence::Guess, FileKind::Script),
        _ => return None,
    })
}

pub(super) fn open(request: &Request<'_>) -> Result<Opened> {
    HtkDeserializer::open(request.name(), &request.files(), request.stream().dim).map(Opened::new)
}
