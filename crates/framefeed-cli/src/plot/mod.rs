//! Draws one sequence: its waveform, its features as heat maps, and its labels beneath.

mod augmented;
mod canvas;
mod figure;
mod heat_map;
mod label_band;
mod lookup;
mod ticks;
mod waveform;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::Args;
use framefeed::{AfterBlank, Alignment, Builder, ClassNames, Error, Format, Samples, Storage};
use framefeed_io::files;
use framefeed_jobs::refuse_to_replace;
use framefeed_mlf::StateList;

use crate::arguments::ConfigArguments;
use crate::meaning;
use crate::output::Outcome;
use figure::{Figure, Panel, Picture};
use heat_map::HeatMap;
use label_band::LabelBand;
use lookup::Sequence;
use waveform::Waveform;

/// Draw a sequence over time: its waveform, its features as a heat map, and its named labels
///
/// If the config augments it, the result is drawn beneath.
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed plot train.toml spk0000/utt00003 -o utterance.png")]
pub(crate) struct Plot {
    #[command(flatten)]
    config: ConfigArguments,
    /// The sequence's key; its last components are enough if no other key ends so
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
    /// The sweep whose augmentation is drawn
    #[arg(long, value_name = "N", default_value_t = 0)]
    sweep: u64,
}

fn frame_range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let range = text.split_once(':').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("expected a first and a last frame, such as 100:399")
}

impl Plot {
    pub(crate) fn run(self) -> Outcome {
        if !self.output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
            return Err(Error::config("the picture's name must end in .png").in_file(self.output).into());
        }
        let given = self.config.load()?;
        let mut config = given.clone();
        for stream in config.streams.values_mut() {
            // The stored values are drawn, of any sequence.
            (stream.normalize, stream.min_length, stream.max_length) = (None, None, None);
        }
        let (as_trained, mut config) = (config.clone(), config);
        config.augment = false;
        let sources = Builder::from(config.clone()).open_sources()?;
        let (Sequence { key, streams }, corpus) =
            Sequence::find(&config, &sources, self.key.as_encoded_bytes())?;
        refuse_to_replace(
            &[&self.output],
            self.config.input_files(&given, &corpus).chain(self.states.clone()),
        )?;

        let augmented = augmented::streams(&as_trained, &key, self.sweep)?;

        let is_waveform = |info: &framefeed::StreamInfo| {
            let may_be_audio = [Format::Audio, Format::Supplied].contains(&config.streams[&info.name].format);
            may_be_audio
                && (info.alignment, info.storage, info.is_annotation)
                    == (Alignment::Free, Storage::Dense, false)
        };
        // Beside frames, a waveform is drawn on their axis.
        let longest = |waveforms| {
            streams
                .iter()
                .chain(&augmented)
                .filter(|(info, _)| is_waveform(info) == waveforms)
                .map(|(_, samples)| samples.len())
                .max()
        };
        let has_frames = streams.iter().any(|(info, _)| info.alignment != Alignment::Free);
        let len = longest(!has_frames).or_else(|| longest(has_frames)).unwrap_or(0);
        let frames =
            self.frames.map_or(0..len, |asked| *asked.start()..len.min(asked.end().saturating_add(1)));
        if frames.is_empty() {
            let message = format!("--frames starts at {}, but the sequence has only {len}", frames.start);
            return Err(Error::config(message).for_key(&key).into());
        }

        let (frame_seconds, mut panels) = (meaning::frame_seconds(&config, &corpus), Vec::new());
        let before = lookup::waveforms(&config, &key)?.into_iter().chain(streams).map(|own| (own, false));
        for ((info, samples), is_augmented) in before.chain(augmented.into_iter().map(|own| (own, true))) {
            if let (Samples::Dense(dense), Some((rate, period))) = (&samples, info.rate().zip(frame_seconds))
                && is_waveform(&info)
            {
                let [start, end] =
                    [frames.start, frames.end].map(|frame| rate.samples(frame as f64 * period) as usize);
                let shown = start..end.max(start + 1);
                let picture = Picture::Waveform(Waveform::new(dense, shown.clone()));
                panels.push(Panel { info, len: dense.len(), in_time: true, shown, picture, is_augmented });
                continue;
            }
            let broadcast = config.streams.get(&info.name).is_some_and(|stream| stream.broadcast);
            let in_time = !broadcast
                && !info.storage.is_list()
                && (info.alignment != Alignment::Free || samples.len() == len);
            let shown = if in_time { frames.clone() } else { 0..samples.len().max(1) };
            let listed = self.states.as_ref().map(StateList::open).transpose()?;
            let listed = listed.map(|list| match config.streams[&info.name].reserve_blank {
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
                Samples::Classes(labels) => {
                    Picture::Labels(LabelBand::new(&labels.to_segments(), &shown, names))
                }
                Samples::Sparse(sparse) => {
                    Picture::Labels(LabelBand::new(&label_band::largest_entries(sparse), &shown, names))
                }
            };
            panels.push(Panel { info, len: samples.len(), in_time, shown, picture, is_augmented });
        }
        panels.sort_by_key(|panel| (panel.is_augmented, matches!(panel.picture, Picture::Labels(_))));

        let figure = Figure { title: key.to_string(), frames, frame_seconds, panels };
        Ok(files::write_atomically(self.output, &figure.to_png(self.width)?)?)
    }
}
