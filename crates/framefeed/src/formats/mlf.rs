//! HTK's labels, as text and in CNTK's binary form.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Rate, Result};
use framefeed_mlf::{BinaryMlfDeserializer, MlfDeserializer, MlfOptions, TimeUnit, parse_labels};

use super::probe::{Evidence, Verdict, is_number, is_path};
use super::{FileKind, Opened, Probe, Request};

pub(super) fn recognize_text(probe: &Probe) -> Option<Verdict> {
    let (Some(text), line) = (probe.text(), probe.line().unwrap_or_default()) else {
        return (probe.extension == "mlf").then_some((Evidence::NameAlone, FileKind::Archive));
    };
    let is_esps = || {
        parse_labels(&text[..text.len().min(1024)]).is_err_and(|error| error.kind() == ErrorKind::WrongKind)
    };
    Some(match (&probe.words()[..], &*probe.extension) {
        // The first key of a script or an archive may look like anything.
        (_, "scp") => return None,
        (_, extension) if line.starts_with(b"#!MLF!#") && extension != "ark" => {
            (Evidence::Signature, FileKind::Archive)
        }
        (_, "mlf") => (Evidence::Name, FileKind::Archive),
        (_, "lab" | "rec") => (Evidence::Name, FileKind::Single),
        // The header of an ESPS file, which the parser names.
        ([b"#"] | [b"separator" | b"signal" | b"nfields", _], _) if is_esps() => {
            (Evidence::Name, FileKind::Single)
        }
        ([start, end, name, ..], _) if is_number(start) && is_number(end) && !is_number(name) => {
            (Evidence::Form, FileKind::Single)
        }
        ([name], _) if !is_number(name) && !is_path(name) && name.find_byteset(",=").is_none() => {
            (Evidence::Guess, FileKind::StateList)
        }
        _ => return None,
    })
}

pub(super) fn recognize_binary(probe: &Probe) -> Option<Verdict> {
    matches!(probe.start(), [b'M', b'L', b'F', version, 0, ..] if *version != b' ')
        .then_some((Evidence::Signature, FileKind::Archive))
}

/// The options of any timed labels.
pub(super) fn options(request: &Request<'_>) -> Result<MlfOptions> {
    let (stream, factor) = (request.stream(), request.stream().upsample.unwrap_or(1));
    if factor > 1 && !stream.ignore_times && stream.time_unit != Some(TimeUnit::Frames) {
        let message =
            format!("stream `{}`: labels with times already get the features' rate", request.name());
        return Err(Error::config(message).note("upsample needs time_unit = \"frames\", or ignore_times"));
    }
    let mut options = MlfOptions::new(request.files());
    (options.dim, options.states, options.fill) = (stream.dim, stream.states.clone(), stream.fill.clone());
    options.frame_period = stream.frame_period.unwrap_or(options.frame_period);
    let others = request.frame_rate.or(request.any_rate.filter(|_| stream.frame_period.is_none()));
    options.frame_rate =
        others.or(Rate::from_period(options.frame_period)).and_then(|rate| rate.every(factor.into()));
    (options.time_unit, options.sample_rate) = (stream.time_unit.unwrap_or_default(), stream.sample_rate);
    options.phone_boundaries = stream.phone_boundaries;
    (options.ignore_times, options.reserve_blank) = (stream.ignore_times, stream.reserve_blank);
    Ok(options)
}

pub(super) fn open_text(request: &Request<'_>) -> Result<Opened> {
    MlfDeserializer::open(request.name(), &options(request)?).map(Opened::new)
}

pub(super) fn open_binary(request: &Request<'_>) -> Result<Opened> {
    BinaryMlfDeserializer::open(request.name(), &request.files(), request.stream().dim).map(Opened::new)
}
