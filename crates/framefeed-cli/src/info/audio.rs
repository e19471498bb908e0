//! Audio files, and the scripts that list them.

use std::collections::HashSet;

use framefeed::{Bytes, Place};
use framefeed_audio::{AudioInfo, Channel, Levels, Recording};
use framefeed_io::files::Lines;
use framefeed_manifest::WavScriptLine;

use super::show::{self, fact};
use crate::output::Outcome;

/// The values that are decoded at a time.
const BLOCK: u64 = 1 << 22;

/// Decodes all of it, since only that shows damage.
pub(super) fn recording(bytes: &Bytes, rows: usize) -> Outcome {
    let recording = Recording::open(bytes)?;
    let &AudioInfo { container, codec, rate, channels, len, .. } = recording.info();
    fact("format", format_args!("{container} audio"))?;
    fact("codec", codec)?;
    fact("rate", format_args!("{rate} Hz"))?;
    if let Some(own) = recording.opus_rate().filter(|&own| own != rate) {
        fact("read at", format_args!("{own} Hz, the rate that it was encoded from"))?;
    }
    fact("channels", channels)?;
    fact("samples", format_args!("{len} ({:.3} s)", len as f64 / f64::from(rate)))?;

    let (mut levels, mut samples, mut first) = (Levels::default(), Vec::new(), Vec::new());
    let step = BLOCK / channels as u64;
    for start in (0..len).step_by(step as usize) {
        recording.read(bytes, start..len.min(start + step), Channel::All, &mut samples)?;
        levels.add(&samples);
        let row = |sample: &[f32]| show::row(sample.iter().copied().map(show::number));
        first.extend(samples.chunks(channels).take(rows - first.len()).map(row));
    }
    let remark = match (levels.is_silent(), levels.is_clipped()) {
        (true, _) => ", silent".into(),
        (_, true) => format!(
            ", clipped: {:.1}% of the samples are at full scale",
            100.0 * levels.share_at_full_scale()
        ),
        _ => String::new(),
    };
    fact("peak", format_args!("{:.1} dBFS{remark}", 20.0 * levels.peak.log10()))?;
    show::rows("first samples", first.into_iter())
}

pub(super) fn script(text: &[u8], rows: usize) -> Outcome {
    fact("format", "audio script (wav.scp)")?;
    let (mut entries, mut pipes, mut files) = (0_u64, 0_u64, HashSet::new());
    for line in Lines::new(text) {
        let entry = line.check().and_then(|()| WavScriptLine::parse(line.text));
        files.insert(entry.map_err(|error| error.at_place(Place::Line(line.number)))?.path);
        (entries, pipes) = (entries + 1, pipes + u64::from(line.text.ends_with(b"|")));
    }
    fact("entries", entries)?;
    fact("files", files.len())?;
    if pipes > 0 {
        fact("commands", format_args!("{pipes}, whose work framefeed does without running them"))?;
    }
    show::first_lines(text, rows)
}
