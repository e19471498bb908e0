//! Praat's TextGrids, and CTM files.

use framefeed_core::Result;
use framefeed_io::files::Lines;
use framefeed_mlf::{IntervalDeserializer, IntervalFormat};
use framefeed_text::{ctm, textgrid};

use super::probe::{Evidence, Verdict, is_number};
use super::{FileKind, Format, Opened, Probe, Request, mlf};

pub(super) fn recognize_textgrid(probe: &Probe) -> Option<Verdict> {
    match probe.text().is_some_and(textgrid::is_textgrid) {
        true => Some((Evidence::Signature, FileKind::Single)),
        false => (probe.extension == "textgrid").then_some((Evidence::Name, FileKind::Single)),
    }
}

pub(super) fn recognize_ctm(probe: &Probe) -> Option<Verdict> {
    let first = ctm::rows(Lines::new(probe.text()?)).next();
    // Kaldi's lines of ids, and an HTK label with a score, can have as many numbers.
    let is_plain =
        |row: ctm::Row<'_>| !is_number(row.key) && !is_number(&row.interval.name) && row.channel != b"[";
    match probe.extension == "ctm" {
        true => Some((Evidence::Name, FileKind::Archive)),
        false => first?.is_ok_and(is_plain).then_some((Evidence::LooseForm, FileKind::Archive)),
    }
}

pub(super) fn open(request: &Request<'_>) -> Result<Opened> {
    let stream = request.stream();
    let format = if stream.format == Format::Ctm { IntervalFormat::Ctm } else { IntervalFormat::TextGrid };
    IntervalDeserializer::open(request.name(), format, stream.tier.as_deref(), &mlf::options(request)?)
        .map(Opened::new)
}
