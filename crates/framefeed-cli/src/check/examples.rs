//! The windows, concatenations or mixtures of a sweep, and how full they are.

use std::fmt::{self, Display, Formatter};

use framefeed::{Reader, Result, Supervision};
use framefeed_corpus::Composition;
use indicatif::HumanCount;
use serde::Serialize;

use super::turns::{TalkSeconds, TalkShares};

#[derive(Serialize)]
pub(super) struct ExampleSummary {
    kind: &'static str,
    count: u64,
    mean_seconds: f64,
    /// The `seconds` of `[windows]` or `[concatenate]`, and the share of that which the examples have.
    #[serde(skip)]
    room: Option<f64>,
    full: Option<f64>,
    /// The mean number in an example that is made of several.
    utterances: Option<f64>,
    /// In mixtures, by where their utterances start and end.
    #[serde(flatten)]
    shares: Option<TalkShares>,
}

impl ExampleSummary {
    /// For the first sweep. `None` if the examples are not composed.
    pub(super) fn of_one_sweep(reader: &Reader) -> Result<Option<Self>> {
        let (kind, room) = match reader.corpus().composition() {
            None => return Ok(None),
            Some(Composition::Windows(rules)) => ("windows", Some(rules.config.seconds)),
            Some(Composition::Concatenate(config)) => ("concatenations", Some(config.seconds)),
            Some(Composition::Overlap(_)) => ("mixtures", None),
        };
        let (mut count, mut parts, mut filled, mut talk) = (0, 0, 0.0, TalkSeconds::default());
        for example in reader.examples_of_sweep(0)? {
            let example = example?;
            let turns: Vec<_> =
                example.parts.iter().map(|(_, own)| Supervision::new(own.start, own.end)).collect();
            talk.add(&turns, std::slice::from_ref(&(0.0..example.seconds())));
            // An utterance that is too long comes alone, and makes up for no other.
            filled += room.map_or(0.0, |room| (example.seconds() / room).min(1.0));
            (count, parts) = (count + 1, parts + turns.len());
        }
        let mean = |sum: f64| sum / count.max(1) as f64;
        Ok(Some(Self {
            kind,
            count,
            mean_seconds: mean(talk.all),
            room,
            full: room.map(|_| mean(filled)),
            utterances: (kind != "windows").then(|| mean(parts as f64)),
            shares: room.is_none().then(|| talk.shares()),
        }))
    }
}

impl Display for ExampleSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Examples   {} {} in a sweep, of {:.2} s",
            HumanCount(self.count),
            self.kind,
            self.mean_seconds
        )?;
        self.utterances.iter().try_for_each(|mean| write!(f, " and {mean:.2} utterances"))?;
        write!(f, " on average")?;
        if let Some((full, room)) = self.full.zip(self.room) {
            write!(f, "\n  full     {:.1}% of {room} s", full * 100.0)?;
        }
        self.shares.iter().try_for_each(|shares| shares.fmt(f))
    }
}
