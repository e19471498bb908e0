//! Files of timed text beside a corpus, which give its rows their supervisions and regions.
//!
//! [`entries`] holds what the files say. [`matches`] gives each row its entry, by the names that a [`claim`] looks
//! up in the [`directory`]. A row's turns are then found in [`spans`], and moved by its [`placement`].

mod claim;
mod directory;
mod entries;
mod matches;
mod placement;
mod rows;
mod source;
mod spans;

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Result, Supervision};
use framefeed_io::files::StampedFile;

pub(crate) use self::entries::TimedRole;
pub(crate) use self::rows::CorpusRows;
use self::source::RowEntry;
pub(crate) use self::source::{RowQuery, TimedSource};

/// The times of a segment are rounded to whole samples.
const ROUNDING_SECONDS: f64 = 1e-3;
const ALL_TIME: Range<f64> = f64::NEG_INFINITY..f64::INFINITY;

#[derive(Default)]
pub(crate) struct TimedFiles {
    pub(crate) supervisions: Option<TimedSource>,
    pub(crate) regions: Option<TimedSource>,
}

/// What the files have for one row, in its own seconds.
#[derive(Default)]
pub(crate) struct RowTimes {
    /// `None` if no files have supervisions.
    pub(crate) supervisions: Option<Vec<Supervision>>,
    pub(crate) regions: Option<Vec<Range<f64>>>,
    /// Why the supervisions' texts are no transcript of the row.
    pub(crate) cut_text: Option<Error>,
}

impl TimedFiles {
    pub(crate) fn sources(&self) -> impl Iterator<Item = &TimedSource> {
        self.supervisions.iter().chain(&self.regions)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &StampedFile> {
        self.sources().flat_map(TimedSource::files)
    }

    /// Whether some supervision has this field.
    pub(crate) fn have(&self, field: &str) -> bool {
        self.supervisions.iter().flat_map(TimedSource::fields).any(|own| own == field)
    }

    /// Windows hold supervisions against their recordings themselves.
    pub(crate) fn warnings(&self, for_windows: bool) -> impl Iterator<Item = Error> {
        let all = self.sources().map(TimedSource::matches);
        all.flat_map(move |own| own.warnings.iter().chain(own.outside.iter().filter(move |_| !for_windows)))
            .cloned()
    }

    pub(crate) fn of_row(&self, query: &RowQuery<'_>, for_windows: bool) -> Result<RowTimes> {
        let mut times = RowTimes::default();
        if let Some(own) = self.regions.as_ref().map(|source| source.of_row(query)).transpose()?.flatten() {
            let all = own.turns(ALL_TIME).into_iter().filter(|turn| !turn.is_excluded);
            let map = own.placement.map;
            times.regions = Some(all.map(|turn| range(&map.unclipped(turn.supervision))).collect());
        }
        if let Some(own) =
            self.supervisions.as_ref().map(|source| source.of_row(query)).transpose()?.flatten()
        {
            times.add(&own, for_windows);
        }
        Ok(times)
    }
}

fn range(supervision: &Supervision) -> Range<f64> {
    supervision.start..supervision.end
}

impl RowTimes {
    fn add(&mut self, entry: &RowEntry<'_>, for_windows: bool) {
        let (placed, map) = (&entry.placement, entry.placement.map);
        let (seconds, mut supervisions, mut excluded) = (map.seconds(), Vec::new(), Vec::new());
        for turn in entry.turns(placed.reach()) {
            let mut own = map.unclipped(turn.supervision.clone());
            if turn.is_excluded {
                excluded.push(range(&own));
                continue;
            }
            let overlap = own.end.min(seconds) - own.start.max(0.0);
            let has_text = own.text().is_some_and(|text| !text.is_empty());
            // One that only grazes a segment belongs to the neighbour.
            let slack = if has_text { Supervision::OVERHANG_SECONDS } else { ROUNDING_SECONDS };
            let grazes = overlap <= slack && 2.0 * overlap < own.end - own.start;
            let outside = turn.supervision.check_within(placed.recording.clone()).err();
            if for_windows {
                supervisions.extend((own.is_heard_in(0.0..seconds) || outside.is_some()).then_some(own));
                continue;
            }
            if !own.is_heard_in(0.0..seconds) || (grazes && !placed.is_whole) {
                continue;
            }
            let heard = turn.supervision.start.max(placed.recording.start)
                ..turn.supervision.end.min(placed.recording.end);
            let is_cut = map.to_example(heard.start) < -Supervision::OVERHANG_SECONDS
                || map.to_example(heard.end) > seconds + Supervision::OVERHANG_SECONDS;
            if has_text && outside.is_some() {
                own.fields.retain(|(name, _)| name != "text");
            }
            let cut = || {
                Error::new(
                    ErrorKind::Range,
                    format!("{} reaches beyond the segment", turn.supervision.described()),
                )
            };
            if let Some(fault) = outside.or_else(|| is_cut.then(cut)).filter(|_| has_text) {
                let fault = entry.locate(&turn, fault.note("its text may have words that the audio lacks"));
                self.cut_text.get_or_insert(fault);
            }
            supervisions.push(own);
        }
        // A segment does not know who speaks around it.
        if !excluded.is_empty() || !placed.is_whole {
            let stated = self.regions.take().unwrap_or_else(|| vec![ALL_TIME]);
            let within = stated.into_iter().map(|own| own.start.max(0.0)..own.end.min(seconds));
            excluded.dedup_by(|next, last| {
                (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some()
            });
            self.regions = Some(within.flat_map(|own| without(own, &excluded)).collect());
        }
        self.supervisions = Some(supervisions);
    }
}

/// What is left of a region by `holes`, which are in order and apart.
fn without(region: Range<f64>, holes: &[Range<f64>]) -> Vec<Range<f64>> {
    let (mut left, mut start) = (Vec::new(), region.start);
    let later = &holes[holes.partition_point(|hole| hole.end <= region.start)..];
    for hole in later.iter().take_while(|hole| hole.start < region.end) {
        left.push(start..hole.start);
        start = start.max(hole.end);
    }
    left.push(start..region.end);
    left.retain(|own| own.start < own.end);
    left
}
