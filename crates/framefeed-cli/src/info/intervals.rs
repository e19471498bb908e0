//! TextGrids, CTM files and other timed text.

use std::collections::HashSet;

use framefeed_io::files::Lines;
use framefeed_text::{TimedFormat, ctm, textgrid};

use super::show::{self, fact};
use crate::output::{Outcome, counted};

pub(super) fn tiers(text: &[u8], rows: usize) -> Outcome {
    let tiers = textgrid::parse(text)?;
    fact("format", "Praat TextGrid")?;
    fact("tiers", tiers.len())?;
    for tier in tiers {
        let count = counted(tier.intervals.len(), if tier.has_points { "point" } else { "interval" });
        let first = tier.intervals.iter().take(rows);
        let first = first.map(|label| format!("{} {} {}", label.start, label.end, show::plain(&label.name)));
        show::rows(&format!("tier {}, {count}", show::plain(&tier.name)), first)?;
    }
    Ok(())
}

pub(super) fn ctm(text: &[u8], rows: usize) -> Outcome {
    fact("format", "CTM")?;
    let (mut keys, mut channels, mut names, mut labels) =
        (HashSet::new(), HashSet::new(), HashSet::new(), 0_u64);
    for row in ctm::rows(Lines::new(text)) {
        let row = row?;
        keys.insert(row.key);
        channels.insert(row.channel);
        names.insert(row.interval.name);
        labels += 1;
    }
    fact("entries", keys.len())?;
    fact("channels", channels.len())?;
    fact("labels", labels)?;
    fact("names", names.len())?;
    show::first_lines(text, rows)
}

/// A file that only a corpus's `supervisions` or `regions` reads.
pub(super) fn timed(format: TimedFormat, text: &[u8], rows: usize) -> Outcome {
    let recordings = format.parse(text, &[])?;
    recordings.iter().find_map(|own| own.fault.clone()).map_or(Ok(()), Err)?;
    let turns = || recordings.iter().flat_map(|own| &own.turns).filter(|own| !own.is_excluded);
    let (name, key) = match format {
        TimedFormat::Uem => ("UEM", "regions"),
        TimedFormat::Rttm => ("RTTM", "supervisions"),
        TimedFormat::Stm => ("STM", "supervisions"),
        _ => ("subtitles", "supervisions"),
    };
    fact("format", format!("{name}, for a corpus's `{key}`"))?;
    fact("recordings", recordings.len())?;
    fact("stretches", turns().count())?;
    fact("speakers", turns().filter_map(|own| own.supervision.speaker()).collect::<HashSet<_>>().len())?;
    show::first_lines(text, rows)
}
