//! Draws one sequence: its waveform, its features as heat maps, and its turns and labels beneath.

mod lookup;
mod trained;

use std::ffi::OsString;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use framefeed::{
    AfterBlank, Alignment, Builder, ClassNames, Config, Corpus, Error, Evaluate, Format, Result, Samples,
    Storage, StreamConfig, StreamInfo, Target,
};
use framefeed_core::bstr::BString;
use framefeed_io::files;
use framefeed_jobs::{has_supervisions, refuse_to_replace};
use framefeed_mlf::StateList;
use framefeed_view::picture::{Figure, HeatMap, LabelBand, Panel, Picture, Turns, Waveform, largest_entries};

use crate::arguments::ConfigArguments;
use crate::meaning;
use crate::output::Outcome;
use lookup::Sequence;

/// Draw a sequence over time: its waveform, its features as a heat map, its turns and its named labels
///
/// If the config augments it, the result is drawn beneath. A window, a concatenation or a mixture is drawn as a
/// reader delivers it.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  framefeed plot train.toml spk0000/utt00003 -o utterance.png\n  framefeed plot meetings.toml ES2002a@90 -o window.png"
)]
pub(crate) struct Plot {
    #[command(flatten)]
    config: ConfigArguments,
    /// The sequence's key; its last components are enough if no other key ends so
    ///
    /// Under [windows] it can be RECORDING@SECOND, and under [concatenate] or [overlap] the key of an utterance.
    key: OsString,
    /// The picture to write
    #[arg(short, long, value_name = "FILE.png")]
    output: PathBuf,
    /// Draw only these frames, counted from 0
    #[arg(long, value_name = "FIRST:LAST", value_parser = frame_range)]
    frames: Option<RangeInclusive<usize>>,
    /// The picture's width in pixels [default: by the length, from 1200 to 2400]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(400..=16_000))]
    width: Option<u32>,
    /// Colour the values as they are, in place of standardising each column
    #[arg(long)]
    raw: bool,
    /// A state list that names the classes of streams that have none in the config
    #[arg(long, value_name = "FILE")]
    states: Option<PathBuf>,
    /// The sweep whose example and augmentation are drawn
    #[arg(long, value_name = "N", default_value_t = 0)]
    sweep: u64,
}

fn frame_range(text: &str) -> std::result::Result<RangeInclusive<usize>, &'static str> {
    let range = text.split_once(':').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("expected a first and a last frame, such as 100:399")
}

impl Plot {
    pub(crate) fn run(self) -> Outcome {
        if !self.output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
            return Err(Error::config("the picture's name must end in .png").in_file(self.output).into());
        }
        let given = self.config.load()?;
        let Drawn { config, corpus, key, streams } = self.read(given.clone())?;
        refuse_to_replace(
            &[&self.output],
            self.config.input_files(&given, &corpus).chain(self.states.clone()),
        )?;

        let frame_seconds = meaning::frame_seconds(&config, &corpus);
        let len = axis_length(&config, &streams, frame_seconds);
        let frames = self
            .frames
            .clone()
            .map_or(0..len, |asked| *asked.start()..len.min(asked.end().saturating_add(1)));
        if frames.is_empty() {
            let message = format!("--frames starts at {}, but the sequence has only {len}", frames.start);
            return Err(Error::config(message).for_key(&key).into());
        }

        let axis = Axis { len, frames, frame_seconds };
        let panels = streams.into_iter().map(|stream| self.panel(&config, &axis, stream));
        let mut panels = panels.collect::<Result<Vec<_>>>()?;
        panels.sort_by_key(|Panel { is_augmented, picture, .. }| {
            (
                *is_augmented,
                matches!(picture, Picture::Labels(_)),
                matches!(picture, Picture::Turns(_)),
                matches!(picture, Picture::Values(_)),
            )
        });
        let figure = Figure { title: key.to_string(), frames: axis.frames, frame_seconds, panels };
        Ok(files::write_atomically(self.output, &figure.to_png(self.width)?)?)
    }

    fn read(&self, mut config: Config) -> Result<Drawn> {
        config.streams.values_mut().for_each(|stream| stream.normalize = None);
        // The picture has one axis of time, which another utterance does not share.
        config.retain_streams(|_, stream| stream.other_of.is_none());
        let is_concatenated = config.concatenate.is_some() && config.evaluate == Evaluate::No;
        let is_composed = config.windows.is_some() || config.overlap.is_some() || is_concatenated;
        let has_turns = config.streams.values().any(|stream| stream.target == Some(Target::Supervisions));
        if !has_turns
            && (is_composed || has_supervisions(&config))
            && config.corpora.values().all(|own| own.format.is_some())
        {
            config
                .streams
                .entry("supervisions".into())
                .or_insert(StreamConfig::supplied().target(Target::Supervisions));
        }
        let asked = self.key.as_encoded_bytes();
        if is_composed {
            let (Sequence { key, streams }, reader) = trained::composed(&config, asked, self.sweep)?;
            let streams = streams.into_iter().map(|(info, samples)| (info, samples, false)).collect();
            return Ok(Drawn { corpus: reader.corpus().clone(), config, key, streams });
        }

        // The stored values are drawn, of any sequence.
        config.streams.values_mut().for_each(|stream| (stream.min_length, stream.max_length) = (None, None));
        let as_trained = config.clone();
        config.augment = false;
        config.streams.values_mut().for_each(|stream| stream.augment.in_validation = None);
        let sources = Builder::from(config.clone()).open_sources()?;
        let (Sequence { key, streams }, corpus) = Sequence::find(&config, &sources, asked)?;
        let stored = streams.into_iter().map(|(info, own)| (info, own, false));
        let augmented = trained::augmented(&as_trained, &key, self.sweep)?
            .into_iter()
            .map(|(info, own)| (info, own, true));
        Ok(Drawn { streams: stored.chain(augmented).collect(), corpus, config, key })
    }

    fn panel(
        &self,
        config: &Config,
        axis: &Axis,
        (info, samples, is_augmented): DrawnStream,
    ) -> Result<Panel> {
        let (table, Axis { frames, frame_seconds, .. }) = (config.streams.get(&info.name), axis);
        let seconds = frame_seconds.map(|period| frames.start as f64 * period..frames.end as f64 * period);
        let timed = match (&samples, info.rate(), seconds) {
            (Samples::Spans(turns), _, Some(seconds)) => {
                Some((frames.clone(), Picture::Turns(Turns::new(turns, seconds))))
            }
            (Samples::Dense(dense), Some(rate), Some(seconds)) if is_activity(config, &info) => {
                Some((frames.clone(), Picture::Turns(Turns::of_activity(dense, rate.seconds(1), seconds))))
            }
            (Samples::Dense(dense), Some(rate), Some(seconds)) if is_waveform(config, &info) => {
                let [start, end] = [seconds.start, seconds.end].map(|second| rate.samples(second) as usize);
                let (shown, has_tracks) =
                    (start..end.max(start + 1), table.is_some_and(|own| own.audio.tracks));
                Some((shown.clone(), Picture::Waveform(Waveform::new(dense, shown, has_tracks))))
            }
            _ => None,
        };
        if let Some((shown, picture)) = timed {
            return Ok(Panel { info, len: samples.len(), in_time: true, shown, picture, is_augmented });
        }

        let broadcast = table.is_some_and(|stream| stream.broadcast);
        let in_time = !broadcast
            && !info.storage.is_list()
            && (info.alignment != Alignment::Free || samples.len() == axis.len);
        let shown = if in_time { frames.clone() } else { 0..samples.len().max(1) };
        let listed = self.states.as_ref().map(StateList::open).transpose()?;
        let listed = listed.map(|list| match table.is_some_and(|stream| stream.reserve_blank) {
            true => Box::new(AfterBlank(list)) as Box<dyn ClassNames>,
            false => Box::new(list),
        });
        let names = info.class_names().map(|names| &**names).or(listed.as_deref());
        let picture = match &samples {
            Samples::Dense(dense) => {
                Picture::Values(HeatMap::new(dense, shown.clone(), self.raw || broadcast))
            }
            Samples::Text(text) => Picture::Labels(LabelBand::of_string(text)),
            Samples::Spans(spans) => {
                let texts = spans.iter().filter_map(|own| own.text().or(own.speaker()));
                Picture::Labels(LabelBand::of_string(&Vec::from_iter(texts).join(" ")))
            }
            Samples::Classes(labels) => Picture::Labels(LabelBand::new(&labels.to_segments(), &shown, names)),
            Samples::Sparse(sparse) => {
                Picture::Labels(LabelBand::new(&largest_entries(sparse), &shown, names))
            }
        };
        Ok(Panel { info, len: samples.len(), in_time, shown, picture, is_augmented })
    }
}

/// A stream's samples, and whether they are drawn again as augmentation leaves them.
type DrawnStream = (StreamInfo, Samples, bool);

/// The sequence to draw, and what it was read with.
struct Drawn {
    config: Config,
    corpus: Arc<Corpus>,
    key: BString,
    streams: Vec<DrawnStream>,
}

/// The time axis: all its frames, and those that are shown.
struct Axis {
    len: usize,
    frames: Range<usize>,
    frame_seconds: Option<f64>,
}

fn is_activity(config: &Config, info: &StreamInfo) -> bool {
    config.streams.get(&info.name).is_some_and(|stream| stream.target == Some(Target::Activity))
}

fn is_waveform(config: &Config, info: &StreamInfo) -> bool {
    let may_be_audio = |stream: &StreamConfig| [Format::Audio, Format::Supplied].contains(&stream.format);
    config.streams.get(&info.name).is_some_and(|stream| may_be_audio(stream) && stream.target.is_none())
        && (info.alignment, info.storage, info.is_annotation) == (Alignment::Free, Storage::Dense, false)
}

/// Beside frames, a waveform is drawn on their axis. Activity has a rate of its own, and sets none.
fn axis_length(config: &Config, streams: &[DrawnStream], frame_seconds: Option<f64>) -> usize {
    let others = || streams.iter().filter(|(info, ..)| !is_activity(config, info));
    let longest = |waveforms| {
        let own = others().filter(|(info, ..)| is_waveform(config, info) == waveforms);
        own.filter(|(info, ..)| frame_seconds.is_none() || !info.storage.is_list())
            .map(|(_, own, _)| own.len())
            .max()
    };
    let has_frames = others().any(|(info, ..)| info.alignment != Alignment::Free);
    longest(!has_frames).or_else(|| longest(has_frames)).unwrap_or(0)
}
