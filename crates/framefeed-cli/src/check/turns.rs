//! Who speaks in the recordings, how much of that overlaps, and how much is silence.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use framefeed::{Deserializer, Supervision};
use framefeed_jobs::Recordings;
use framefeed_view::speech::{overlaps, stretches_with};
use indicatif::HumanCount;
use rayon::prelude::*;
use serde::Serialize;

use crate::output::counted;

/// The seconds of some audio, those in which anybody speaks, and those in which several do.
#[derive(Clone, Copy, Default)]
pub(super) struct TalkSeconds {
    pub(super) all: f64,
    speech: f64,
    overlap: f64,
}

#[derive(Serialize)]
pub(super) struct TalkShares {
    /// The share of the speech in which several speak.
    overlap: f64,
    /// The share of the time in which nobody does.
    silence: f64,
}

impl TalkSeconds {
    /// Adds what lies within `regions`, which do not overlap.
    pub(super) fn add(&mut self, turns: &[Supervision], regions: &[Range<f64>]) {
        let seconds_in = |stretches: &[Range<f64>]| -> f64 {
            let of_region = |region: &Range<f64>| -> f64 {
                let later = &stretches[stretches.partition_point(|own| own.end <= region.start)..];
                let within = later.iter().take_while(|own| own.start < region.end);
                within.map(|own| own.end.min(region.end) - own.start.max(region.start)).sum()
            };
            regions.iter().map(of_region).sum()
        };
        self.all += regions.iter().map(|own| own.end - own.start).sum::<f64>();
        self.speech += seconds_in(&stretches_with(1, turns));
        self.overlap += seconds_in(&overlaps(turns));
    }

    pub(super) fn shares(self) -> TalkShares {
        let share = |part: f64, whole: f64| if part > 0.0 { part / whole } else { 0.0 };
        TalkShares {
            overlap: share(self.overlap, self.speech),
            silence: share(self.all - self.speech, self.all),
        }
    }
}

impl Display for TalkShares {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\n  overlap  {:.1}% of the speech", self.overlap * 100.0)?;
        write!(f, "\n  silence  {:.1}% of the time", self.silence * 100.0)
    }
}

#[derive(Serialize)]
pub(super) struct TurnSummary {
    count: usize,
    recordings: usize,
    /// The hours of their regions.
    hours: f64,
    /// The fewest and the most.
    speakers_in_a_recording: [usize; 2],
    /// The different names in all the recordings.
    #[serde(skip)]
    pub(super) speakers: usize,
    #[serde(flatten)]
    shares: TalkShares,
}

impl TurnSummary {
    /// `None` if no recording has audio that can be used, or if each is just one utterance.
    pub(super) fn of(recordings: &Recordings) -> Option<Self> {
        let index = recordings.corpora.index()?;
        let of_recording = |sequence: usize| {
            let example = recordings.corpora.example(sequence).ok()?;
            let audio =
                recordings.audio(sequence, &example, *recordings.audio_streams(sequence).first()?).ok()?;
            let (seconds, mut talk) = (audio.seconds(audio.len), TalkSeconds::default());
            let within = |own: &Range<f64>| {
                Supervision::new(own.start.clamp(0.0, seconds), own.end.clamp(0.0, seconds))
            };
            let regions = match &example.regions {
                Some(listed) => listed.iter().map(within).collect(),
                None => vec![Supervision::new(0.0, seconds)],
            };
            talk.add(&example.supervisions, &stretches_with(1, &regions));
            let names: HashSet<_> =
                example.supervisions.iter().filter_map(|own| own.speaker()).map(String::from).collect();
            Some(Tally {
                turns: example.supervisions.len(),
                recordings: 1,
                speakers: [names.len(); 2],
                names,
                talk,
            })
        };
        let usable =
            (0..index.len()).into_par_iter().filter(|&sequence| index.check_usable(sequence).is_ok());
        let Tally { turns, recordings, speakers, names, talk } =
            usable.filter_map(of_recording).reduce_with(Tally::with)?;
        if turns == recordings && talk.all - talk.speech < 1e-3 * recordings as f64 {
            return None;
        }
        let (hours, shares) = (talk.all / 3600.0, talk.shares());
        Some(Self {
            count: turns,
            recordings,
            hours,
            speakers_in_a_recording: speakers,
            speakers: names.len(),
            shares,
        })
    }
}

struct Tally {
    turns: usize,
    recordings: usize,
    speakers: [usize; 2],
    names: HashSet<String>,
    talk: TalkSeconds,
}

impl Tally {
    fn with(mut self, Self { turns, recordings, speakers: [fewest, most], names, talk }: Self) -> Self {
        (self.turns, self.recordings) = (self.turns + turns, self.recordings + recordings);
        self.speakers = [self.speakers[0].min(fewest), self.speakers[1].max(most)];
        self.names.extend(names);
        let TalkSeconds { all, speech, overlap } = self.talk;
        self.talk = TalkSeconds {
            all: all + talk.all,
            speech: speech + talk.speech,
            overlap: overlap + talk.overlap,
        };
        self
    }
}

impl Display for TurnSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (count, recordings, hours) =
            (HumanCount(self.count as u64), counted(self.recordings, "recording"), self.hours);
        write!(f, "Turns      {count} in {hours:.*} hours of {recordings}", if hours < 1.0 { 4 } else { 2 })?;
        match self.speakers_in_a_recording {
            [_, 0] => {}
            [fewest, most] if fewest == most => write!(f, "\n  speakers {most} in each")?,
            [fewest, most] => write!(f, "\n  speakers {fewest} to {most} in each")?,
        }
        self.shares.fmt(f)
    }
}
