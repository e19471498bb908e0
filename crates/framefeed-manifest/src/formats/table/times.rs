//! The columns that tell which stretch of its file an utterance is.

use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::{Clip, ClipSpan, Declared};
use serde::{Deserialize, Serialize};

use crate::listing::Record;
use crate::names::{DURATION_NAMES, END_NAMES, RATE_NAMES, START_NAMES, same_name, split_unit, words};
use crate::{TableOptions, TimeUnit};

/// The column that `key` asks for, or else the `usual` one.
pub(super) fn choose(
    key: &str,
    asked: &Option<String>,
    usual: Option<&String>,
    names: &[String],
) -> Result<Option<String>> {
    match asked.as_deref() {
        None => Ok(usual.cloned()),
        Some("") => Ok(None),
        Some(name) if names.iter().any(|own| same_name(own, name)) => Ok(Some(name.into())),
        Some(name) => {
            Err(Error::config(format!("{key} = {name:?}, but the table's columns are {}", names.join(", "))))
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct TimeColumn {
    name: String,
    unit: TimeUnit,
}

impl TimeColumn {
    fn new(name: String, unit: TimeUnit) -> Self {
        Self { unit: split_unit(&name).1.unwrap_or(unit), name }
    }

    fn read(&self, row: &impl Record) -> Result<Option<Time>> {
        let Some(value) = row.value(&self.name)?.filter(|value| !value.stands_for_nothing()) else {
            return Ok(None);
        };
        let time = match self.unit {
            _ if let Some(seconds) = on_a_clock(&value) => Ok(Time::Seconds(seconds)),
            TimeUnit::Samples => samples(&value).map(Time::Samples),
            TimeUnit::Ms => value.number().map(|ms| Time::Seconds(ms / 1e3)),
            TimeUnit::Seconds => value.number().map(Time::Seconds),
        };
        time.map(Some).map_err(|error| error.context(format_args!("`{}`", self.name)))
    }
}

/// The seconds of `1:02:03.5`, as spreadsheets and subtitles write a time.
fn on_a_clock(value: &Value<'_>) -> Option<f64> {
    let (hours, rest) = value.text().ok()?.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let seconds: f64 =
        seconds.replace(',', ".").parse().ok().filter(|seconds| (0.0..60.0).contains(seconds))?;
    Some(
        f64::from(hours.parse::<u16>().ok()?) * 3600.0
            + f64::from(minutes.parse::<u8>().ok()?) * 60.0
            + seconds,
    )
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

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Times {
    start: Option<TimeColumn>,
    end: Option<TimeColumn>,
    duration: Option<TimeColumn>,
    /// The column with the rate at which samples count.
    rate: Option<String>,
    /// The warning about a column that may be meant to cut the audio, but is not used.
    pub(super) warning: Option<Error>,
}

impl Times {
    pub(super) fn new(options: &TableOptions, names: &[String]) -> Result<Self> {
        let named = |stem: &str| names.iter().find(|name| split_unit(name).0 == stem);
        let start = choose("start", &options.start, START_NAMES.into_iter().find_map(named), names)?;
        // An offset is where a clip starts, but where an event with an onset ends.
        let is_end = |stem: &&str| *stem != "offset" || named("onset").is_some();
        let end = choose("end", &options.end, END_NAMES.into_iter().filter(is_end).find_map(named), names)?;
        let is_duration = |stem: &&str| match *stem {
            "num" => named("num").is_some_and(|name| split_unit(name).1 == Some(TimeUnit::Samples)),
            "length" => start.is_some() && end.is_none(),
            _ => true,
        };
        let usual = DURATION_NAMES.into_iter().filter(is_duration).find_map(named);
        let duration = choose("duration", &options.duration, usual, names)?;

        let is = |column: &Option<String>, usual| column.as_ref().is_some_and(|name| same_name(name, usual));
        let is_speechbrain = is(&start, "start") && is(&end, "stop") && named("duration").is_some();
        let unit = options.time_unit.unwrap_or(TimeUnit::Seconds);
        let of_span = if is_speechbrain && options.time_unit.is_none() { TimeUnit::Samples } else { unit };
        let unused = |key: &str, asked: &Option<String>, is_used: bool, signs: &[&str]| {
            let name = names.iter().find(|name| words(name).iter().any(|word| signs.contains(&&**word)))?;
            let error =
                Error::new(ErrorKind::Ambiguous, format!("the column `{name}` is not used to cut the audio"));
            (asked.is_none() && !is_used)
                .then(|| error.note(format_args!("set {key} = {name:?}, or {key} = \"\"")))
        };
        let warning = unused("start", &options.start, start.is_some(), &START_NAMES[..4]);
        let warning = warning.or_else(|| unused("end", &options.end, end.is_some(), &END_NAMES[..2]));
        // With both ends known, a duration adds nothing but a doubt about its unit.
        let duration = duration.filter(|_| end.is_none() || options.time_unit.is_none());
        let column = |name: Option<String>, unit| name.map(|name| TimeColumn::new(name, unit));
        Ok(Self {
            start: column(start, of_span),
            end: column(end, of_span),
            duration: column(duration, unit),
            rate: names.iter().find(|name| RATE_NAMES.iter().any(|usual| same_name(name, usual))).cloned(),
            warning,
        })
    }

    /// Whether the table's rows can be stretches of their files.
    pub(super) fn cut_files(&self) -> bool {
        self.start.is_some() || self.end.is_some()
    }

    /// Where the utterance starts, in the table's own unit, to tell it from others of its file.
    pub(super) fn start(&self, row: &impl Record) -> Option<f64> {
        let value = row.value(&self.start.as_ref()?.name).ok()??;
        on_a_clock(&value).or_else(|| value.number().ok())
    }

    pub(super) fn apply(&self, row: &impl Record, clip: &mut Clip) -> Result<()> {
        use Time::{Samples, Seconds};

        let read = |column: &Option<TimeColumn>| column.as_ref().map_or(Ok(None), |column| column.read(row));
        let (start, duration) = (read(&self.start)?, read(&self.duration)?);
        let end = read(&self.end)?.filter(|end| !matches!(end, Seconds(-1.0)));
        if let (Some(column), None, Some(_)) = (&self.start, start, end) {
            return Err(Error::malformed(format!("the row has an end, but no `{}`", column.name)));
        }
        clip.file_rate = self.rate.as_ref().and_then(|name| row.value(name).ok()??.as_rate());
        let declared = duration.map(|duration| match duration {
            Seconds(seconds) => Declared::Seconds(seconds),
            Samples(samples) => Declared::Samples(samples),
        });
        let zero = end.map(|end| if matches!(end, Samples(_)) { Samples(0) } else { Seconds(0.0) });
        (clip.span, clip.declared) = match (start.or(zero), end, duration) {
            (None, ..) => (clip.span, declared),
            (Some(Seconds(start)), Some(Seconds(end)), _) => {
                (ClipSpan::Between(start, Some(end)), Some(Declared::Seconds(end - start)))
            }
            (Some(Seconds(start)), None, Some(Seconds(duration))) => {
                (ClipSpan::Rounded(start, duration), declared)
            }
            (Some(Seconds(start)), None, None) => (ClipSpan::Between(start, None), None),
            (Some(Samples(first)), Some(Samples(end)), Some(Seconds(seconds)))
                if end > first && (end - first) as f64 == seconds =>
            {
                let error =
                    Error::new(ErrorKind::Ambiguous, "by its duration, the row's start and stop are seconds");
                return Err(error.note("set time_unit = \"seconds\""));
            }
            // The duration may be that of the whole file, as in SpeechBrain's recipe for VoxCeleb.
            (Some(Samples(first)), Some(Samples(end)), _) => {
                (in_samples(first, Some(end)), (end > first).then(|| Declared::Samples(end - first)))
            }
            (Some(Samples(first)), None, Some(Samples(len))) => {
                (ClipSpan::Samples(first, Some(first.saturating_add(len))), None)
            }
            (Some(Samples(first)), None, None) => (ClipSpan::Samples(first, None), None),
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
pub(super) fn in_samples(first: u64, stop: Option<u64>) -> ClipSpan {
    ClipSpan::Samples(first, stop.filter(|&stop| stop != first))
}
