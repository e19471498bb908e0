//! The result of a check, as JSON and as text.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use framefeed::{Config, Corpus, Error, Storage};
use framefeed_view::class_name;
use indicatif::HumanCount;
use serde::Serialize;

use super::audio::AudioSummary;
use super::augmentation::AugmentSummary;
use super::batches::Batches;
use super::contents::CorpusContents;
use super::examples::ExampleSummary;
use super::lengths::LengthSummary;
use super::problems::{self, ProblemGroup};
use super::speakers;
use super::transcripts::TranscriptSummary;
use super::turns::TurnSummary;
use crate::meaning;
use crate::output::counted;
use crate::places::places;

/// A `dim` may be far above the classes in use; past this many, unused ones are only counted.
const UNUSED_LISTED: usize = 100_000;
const UNUSED_SHOWN: usize = 10;

#[derive(Serialize)]
pub(super) struct CheckReport {
    pub(super) ok: bool,
    pub(super) problems: Vec<ProblemGroup>,
    pub(super) warnings: Vec<ProblemGroup>,
    /// `None` if the corpus cannot be opened.
    pub(super) corpus: Option<CorpusSummary>,
}

/// The sequences that a reader would plan.
#[derive(Serialize)]
pub(super) struct CorpusSummary {
    sequences: usize,
    skipped: usize,
    filtered: usize,
    filtered_by: framefeed::FilterCounts,
    /// The tolerance that would keep the skipped sequences whose streams are only a few frames apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    length_tolerance: Option<u32>,
    #[serde(skip)]
    advice: Option<String>,
    frames: u64,
    #[serde(skip)]
    unit: Unit,
    frame_seconds: Option<f64>,
    hours: Option<f64>,
    lengths: Option<LengthSummary>,
    /// The lengths of waveforms, whose samples tell a person little.
    #[serde(skip)]
    milliseconds: Option<LengthSummary>,
    seconds: Option<Seconds>,
    speakers: Option<usize>,
    turns: Option<TurnSummary>,
    streams: Vec<StreamSummary>,
    #[serde(flatten)]
    sweep: Sweep,
}

/// What the plan tells of the first sweep.
#[derive(Default, Serialize)]
pub(super) struct Sweep {
    pub(super) examples: Option<ExampleSummary>,
    pub(super) batches: Option<Batches>,
}

/// What `frames` and `lengths` count.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Frames,
    /// The samples of a waveform.
    Samples,
    /// The labels of transcripts, since no stream runs in time.
    Labels,
}

#[derive(Serialize)]
struct Seconds {
    min: f64,
    median: f64,
    max: f64,
}

#[derive(Serialize)]
struct StreamSummary {
    name: String,
    storage: &'static str,
    dim: usize,
    unused: Option<Unused>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audio: Option<AudioSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transcripts: Option<TranscriptSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    augment: Option<AugmentSummary>,
}

#[derive(Serialize)]
struct Unused {
    count: usize,
    states: Vec<String>,
}

impl CorpusSummary {
    /// `decoded` has the summaries of the streams of audio, by their names.
    pub(super) fn new(
        config: &Config,
        corpus: &Corpus,
        contents: &CorpusContents,
        (mut decoded, turns): (HashMap<String, AudioSummary>, Option<TurnSummary>),
        sweep: Sweep,
        warnings: &mut Vec<Error>,
    ) -> Self {
        let frame_seconds = meaning::frame_seconds(config, corpus);
        let in_time = |(chunk, sequence)| corpus.stored_length(chunk, sequence, corpus.stream_of_frames()?);
        let seconds_of = |(chunk, sequence): (usize, usize)| {
            let len =
                in_time((chunk, sequence)).or_else(|| corpus.lengths()?.chunk(chunk).get(sequence).copied());
            Some(f64::from(len?) * frame_seconds?)
        };
        let only_labels =
            corpus.stored_streams().all(|info| info.storage == Storage::Classes || info.storage.is_list());
        let mut unit = if only_labels && frame_seconds.is_none() { Unit::Labels } else { Unit::Frames };
        let mut streams = Vec::new();
        for (number, info) in corpus.stored_streams().enumerate() {
            let (storage, unused) = match info.storage {
                Storage::Dense => ("dense", None),
                Storage::Sparse => ("sparse", None),
                Storage::Text => ("strings", None),
                Storage::Spans => ("spans", None),
                Storage::Classes => {
                    let names = info.class_names().map(|names| &**names);
                    let has_blank = config.streams.get(&info.name).is_some_and(|stream| stream.reserve_blank);
                    // The classes of other speeds are used as much as their originals.
                    let originals = corpus.untouched_streams().nth(number).unwrap_or(info).dim();
                    let all = u32::from(has_blank)..originals as u32;
                    let used =
                        contents.classes.iter().filter(|(of, class)| *of == number && all.contains(class));
                    let count = all.len() - used.count();
                    let unused = all.filter(|&class| !contents.classes.contains(&(number, class)));
                    let states = unused.take(UNUSED_LISTED).map(|class| class_name(names, class)).collect();
                    ("classes", Some(Unused { count, states }))
                }
            };
            let audio = decoded.remove(&info.name);
            let is_waveform = audio.is_some() && config.streams[&info.name].features.is_none();
            if is_waveform && info.rate().map(|rate| rate.seconds(1)) == frame_seconds {
                unit = Unit::Samples;
            }
            let transcripts = TranscriptSummary::of(corpus, number, &contents.texts, seconds_of, warnings);
            let (name, dim, augment) =
                (info.name.clone(), info.dim(), AugmentSummary::of(config, &info.name));
            streams.push(StreamSummary { name, storage, dim, unused, audio, transcripts, augment });
        }
        let lengths: Option<Vec<u32>> = places(corpus).map(in_time).collect();
        let lengths = lengths.or_else(|| Some(corpus.lengths()?.all().into())).unwrap_or_default();
        let frames = lengths.iter().copied().map(u64::from).sum();
        let milliseconds = frame_seconds.filter(|_| unit == Unit::Samples).and_then(|period| {
            LengthSummary::new(
                &lengths
                    .iter()
                    .map(|&len| (f64::from(len) * period * 1e3).round() as u32)
                    .collect::<Vec<_>>(),
            )
        });
        let summary = LengthSummary::new(&lengths);
        let seconds = summary.as_ref().zip(frame_seconds).map(|(lengths, period)| {
            let [min, median, max] =
                [lengths.min, lengths.median, lengths.max].map(|len| f64::from(len) * period);
            Seconds { min, median, max }
        });
        let near_misses = corpus.report().near_misses;
        Self {
            length_tolerance: (near_misses.sequences > 0).then_some(near_misses.tolerance),
            advice: near_misses.advice(),
            sequences: lengths.len(),
            skipped: corpus.report().skipped.len(),
            filtered: corpus.report().filtered,
            filtered_by: corpus.report().filtered_by.clone(),
            frames,
            unit,
            frame_seconds,
            hours: frame_seconds.map(|seconds| frames as f64 * seconds / 3600.0),
            lengths: summary,
            milliseconds,
            seconds,
            speakers: turns
                .as_ref()
                .map(|own| own.speakers)
                .filter(|&count| count > 0)
                .or_else(|| speakers::count(config, corpus, &contents.texts)),
            turns,
            streams,
            sweep,
        }
    }
}

impl Display for CheckReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.corpus {
            Some(summary) => summary.fmt(f)?,
            None => writeln!(f, "The corpus cannot be opened. Mend this and check again.")?,
        }
        for (groups, noun) in [(&self.warnings, "warning"), (&self.problems, "problem")] {
            for ProblemGroup { cause, count, examples } in groups {
                write!(f, "\n{}: {}", problems::heading(*cause), counted(*count, noun))?;
                examples.iter().try_for_each(|example| write!(f, "\n  {}", example.text))?;
                if (1..*count).contains(&examples.len()) {
                    write!(f, "\n  and {} more", HumanCount((count - examples.len()) as u64))?;
                }
                writeln!(f)?;
            }
        }
        if let Some(advice) = self.corpus.as_ref().and_then(|summary| summary.advice.as_ref()) {
            write!(f, "\nSome streams are only a few frames apart: {advice}.")?;
        }
        if self.ok { write!(f, "\nNo problems.") } else { Ok(()) }
    }
}

impl Display for CorpusSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Sequences  {}", HumanCount(self.sequences as u64))?;
        if self.skipped > 0 {
            write!(f, ", and {} skipped", HumanCount(self.skipped as u64))?;
        }
        for (filter, count) in self.filtered_by.iter() {
            write!(f, "\nLeft out   {} by {filter}", HumanCount(count as u64))?;
        }
        let (heading, unit) = match self.unit {
            Unit::Frames => ("Frames", "frames"),
            Unit::Samples => ("Samples", "seconds"),
            Unit::Labels => ("Labels", "labels"),
        };
        write!(f, "\n{heading:<11}{}", HumanCount(self.frames))?;
        if let Some((hours, seconds)) = self.hours.zip(self.frame_seconds) {
            write!(f, ": {hours:.*} hours at ", if hours < 1.0 { 4 } else { 2 })?;
            match self.unit {
                Unit::Samples => write!(f, "{} Hz", seconds.recip() as f32)?,
                _ => write!(f, "{} ms a frame", (seconds * 1e3) as f32)?,
            }
        }
        self.speakers.iter().try_for_each(|&count| write!(f, "\nSpeakers   {}", HumanCount(count as u64)))?;
        self.turns.iter().try_for_each(|turns| write!(f, "\n{turns}"))?;
        self.sweep.examples.iter().try_for_each(|examples| write!(f, "\n{examples}"))?;
        self.sweep.batches.iter().try_for_each(|batches| write!(f, "\n{batches}"))?;
        self.streams.iter().try_for_each(|stream| write!(f, "\nStream     {stream}"))?;
        writeln!(f)?;
        match (&self.milliseconds, &self.lengths) {
            (Some(lengths), _) => lengths.write(f, unit, |len| format!("{:.3}", f64::from(len) / 1e3)),
            (None, Some(lengths)) => lengths.write(f, unit, |len| len.to_string()),
            (None, None) => Ok(()),
        }
    }
}

impl Display for StreamSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, storage, dim, unused, audio, transcripts, augment } = self;
        match unused {
            None if ["strings", "spans"].contains(storage) => write!(f, "{name}: {storage}"),
            None => write!(
                f,
                "{name}: {storage}, dimension {dim}{}",
                audio.as_ref().map(ToString::to_string).unwrap_or_default()
            ),
            Some(Unused { count: 0, .. }) => write!(f, "{name}: {dim} classes, none unused"),
            Some(Unused { count, states }) => {
                let shown = states[..states.len().min(UNUSED_SHOWN)].join(" ");
                let more = if *count > UNUSED_SHOWN { " …" } else { "" };
                write!(f, "{name}: {dim} classes, {count} unused: {shown}{more}")
            }
        }?;
        transcripts.iter().try_for_each(|transcripts| transcripts.fmt(f))?;
        augment.iter().try_for_each(|augment| write!(f, "\nAugment    {name}: {augment}"))
    }
}
