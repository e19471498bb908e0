//! The columns that tell which stretch of its file an utterance is.

use framefeed_audio::{Clip, Declared, Span};
use framefeed_core::{Error, Result, quoted};

use super::Row;
use crate::names::{DURATION_NAMES, END_NAMES, START_NAMES, same_name};
use crate::value::Value;
use crate::{TableOptions, TimeUnit};

/// The column that `key` asks for, or else the first with a usual name.
pub(super) fn choose(
    key: &str,
    asked: &Option<String>,
    usual: &[&str],
    names: &[String],
) -> Result<Option<String>> {
    let find = |wanted: &str| names.iter().find(|name| same_name(name, wanted)).cloned();
    match asked.as_deref() {
        None => Ok(usual.iter().find_map(|usual| find(usual))),
        Some("") => Ok(None),
        Some(name) => find(name).map(|_| Some(name.into())).ok_or_else(|| {
            Error::config(format!("{key} = {name:?}, but the table's columns are {}", names.join(", ")))
        }),
    }
}

struct Column {
    name: String,
    unit: TimeUnit,
}

impl Column {
    fn new(name: String, unit: TimeUnit) -> Self {
        let lower = name.to_lowercase();
        let unit = match lower.split(|char: char| !char.is_alphabetic()).rfind(|word| !word.is_empty()) {
            Some("ms") => TimeUnit::Ms,
            Some("sample" | "samples") => TimeUnit::Samples,
            Some("s" | "sec" | "seconds") => TimeUnit::Seconds,
            _ => unit,
        };
        Self { name, unit }
    }

    fn read(&self, row: &Row<'_>) -> Result<Option<Time>> {
        let Some(value) = row.cell(&self.name)?.filter(|value| !value.is_blank()) else { return Ok(None) };
        let time = match self.unit {
            TimeUnit::Samples => samples(&value).map(Time::Samples),
            TimeUnit::Ms => value.number().map(|ms| Time::Seconds(ms / 1e3)),
            TimeUnit::Seconds => value.number().map(Time::Seconds),
        };
        time.map(Some).map_err(|error| error.context(format_args!("`{}`", self.name)))
    }
}

pub(super) fn samples(value: &Value<'_>) -> Result<u64> {
    // pandas writes a column of integers with gaps so.
    let text = value.text()?;
    text.strip_suffix(".0").unwrap_or(text).parse().map_err(|_| {
        Error::malformed(format!("found {}, expected a number of samples", quoted(&value.bytes)))
            .note("`time_unit` tells what a table's times count")
    })
}

#[derive(Clone, Copy)]
enum Time {
    Seconds(f64),
    Samples(u64),
}

pub(super) struct Times {
    start: Option<Column>,
    end: Option<Column>,
    duration: Option<Column>,
}

impl Times {
    pub(super) fn new(options: &TableOptions, names: &[String]) -> Result<Self> {
        let start = choose("start", &options.start, &START_NAMES, names)?;
        let end = choose("end", &options.end, &END_NAMES, names)?;
        let duration = choose("duration", &options.duration, &DURATION_NAMES, names)?;
        let is = |column: &Option<String>, usual| column.as_ref().is_some_and(|name| same_name(name, usual));
        let is_speechbrain = is(&start, "start") && is(&end, "stop") && is(&duration, "duration");
        let unit = options.time_unit.unwrap_or(TimeUnit::Seconds);
        let of_span = if is_speechbrain && options.time_unit.is_none() { TimeUnit::Samples } else { unit };
        // With both ends known, a duration adds nothing but a doubt about its unit.
        let duration = duration.filter(|_| end.is_none() || options.time_unit.is_none());
        let column = |name: Option<String>, unit| name.map(|name| Column::new(name, unit));
        Ok(Self {
            start: column(start, of_span),
            end: column(end, of_span),
            duration: column(duration, unit),
        })
    }

    /// Where the utterance starts, in the table's own unit, to tell it from others of its file.
    pub(super) fn start(&self, row: &Row<'_>) -> Option<f64> {
        row.cell(&self.start.as_ref()?.name).ok()??.number().ok()
    }

    pub(super) fn apply(&self, row: &Row<'_>, clip: &mut Clip) -> Result<()> {
        use Time::{Samples, Seconds};

        let read = |column: &Option<Column>| column.as_ref().map_or(Ok(None), |column| column.read(row));
        let (start, duration) = (read(&self.start)?, read(&self.duration)?);
        let end = read(&self.end)?.filter(|end| !matches!(end, Seconds(-1.0)));
        if let (Some(column), None, Some(_)) = (&self.start, start, end) {
            return Err(Error::malformed(format!("the row has an end, but no `{}`", column.name)));
        }
        let declared = duration.map(|duration| match duration {
            Seconds(seconds) => Declared::Seconds(seconds),
            Samples(samples) => Declared::Samples(samples),
        });
        let zero = end.map(|end| if matches!(end, Samples(_)) { Samples(0) } else { Seconds(0.0) });
        (clip.span, clip.declared) = match (start.or(zero), end, duration) {
            (None, ..) => (clip.span, declared),
            (Some(Seconds(start)), Some(Seconds(end)), _) => {
                (Span::Between(start, Some(end)), Some(Declared::Seconds(end - start)))
            }
            (Some(Seconds(start)), None, Some(Seconds(duration))) => {
                (Span::Rounded(start, duration), declared)
            }
            (Some(Seconds(start)), None, None) => (Span::Between(start, None), None),
            // A count of samples declares no length, since each file may have another rate.
            (Some(Samples(first)), Some(Samples(end)), _) => (in_samples(first, Some(end)), declared),
            (Some(Samples(first)), None, Some(Samples(len))) => {
                (Span::Samples(first, Some(first.saturating_add(len))), None)
            }
            (Some(Samples(first)), None, None) => (Span::Samples(first, None), None),
            _ => {
                return Err(Error::config(
                    "a table's start, and its end or duration, must both be samples, or both times",
                ));
            }
        };
        Ok(())
    }
}

/// As in SpeechBrain, a stop at the start means the end of the file.
pub(super) fn in_samples(first: u64, stop: Option<u64>) -> Span {
    Span::Samples(first, stop.filter(|&stop| stop != first))
}
