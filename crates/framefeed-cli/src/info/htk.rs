//! HTK features and scripts.

use std::collections::HashSet;

use framefeed::{ByteOrder, Bytes, Place};
use framefeed_htk::{Header, HtkFile, ScriptLine};
use framefeed_io::files::Lines;

use super::show::{self, Tally, fact};
use crate::output::Outcome;

pub(super) fn features(bytes: Bytes, rows: usize) -> Outcome {
    let header = Header::parse(&bytes[..bytes.len().min(128)], bytes.len() as u64)?;
    let period_ms = f64::from(header.period) / 1e4;
    fact("format", "HTK features")?;
    fact("kind", header.kind)?;
    fact("byte order", if header.byte_order == ByteOrder::Big { "big-endian" } else { "little-endian" })?;
    fact("period", format_args!("{} ({period_ms} ms)", header.period))?;
    fact("frames", format_args!("{} ({:.2} s)", header.frames, f64::from(header.frames) * period_ms / 1e3))?;
    fact("dim", header.dim)?;
    // Only now, so that a damaged file still shows its header.
    let file = HtkFile::parse(bytes)?;
    if header.kind.is_checksummed() {
        fact("checksum", "right")?;
    }
    show::first_samples("first frames", &file.samples()?.into(), rows)
}

pub(super) fn script(text: &[u8], rows: usize) -> Outcome {
    fact("format", "HTK script")?;
    let (mut entries, mut files, mut ranges) = (0, HashSet::new(), Tally::default());
    for line in Lines::new(text) {
        let entry = line.check().and_then(|()| ScriptLine::parse(line.text));
        let entry = entry.map_err(|error| error.at_place(Place::Line(line.number)))?;
        if entries == 0 {
            fact("first key", show::plain(&entry.key()))?;
        }
        entries += 1_u64;
        files.insert(entry.path);
        entry.frames.into_iter().for_each(|frames| ranges.add(frames.len() as u64));
    }
    fact("entries", entries)?;
    fact("files", files.len())?;
    if ranges.count > 0 {
        fact("ranges", ranges.count)?;
        fact("frames", ranges.total())?;
    }
    show::first_lines(text, rows)
}

pub(super) fn hcopy_script(text: &[u8], rows: usize) -> Outcome {
    fact("format", "HCopy script, with a source and a target on each line")?;
    fact("entries", Lines::new(text).count())?;
    fact("note", "a reader takes one file a line, so keep only the second column")?;
    show::first_lines(text, rows)
}
