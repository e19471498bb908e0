//! What a stream's audio files are like: their rates and channels, and whether they are clipped or silent.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Formatter};

use framefeed::{Config, Deserializer, Error, Format, Result, Storage, StreamInfo};
use framefeed_audio::{AudioInfo, Levels};
use framefeed_corpus::{Corpora, Inspection};
use framefeed_jobs::{RecordingAudio, Recordings};
use indicatif::HumanCount;
use rayon::prelude::*;
use serde::Serialize;

use crate::dump::key_text;
use crate::output::progress;

/// A summary of all the utterances that the stream lists, including those that a reader would skip.
#[derive(Clone, Default, Serialize)]
pub(super) struct AudioSummary {
    /// The hours of the utterances that can be decoded.
    hours: f64,
    #[serde(skip)]
    seconds: f64,
    /// The utterances at each rate that the files have.
    rates: BTreeMap<u32, usize>,
    channels: BTreeMap<usize, usize>,
    clipped: Remarkable,
    silent: Remarkable,
}

#[derive(Clone, Default, Serialize)]
struct Remarkable {
    count: usize,
    keys: Vec<String>,
}

impl AudioSummary {
    /// `None` if the stream is not of audio. What cannot be decoded has been told as a problem.
    pub(super) fn of(config: &Config, stream: &StreamInfo, examples: usize) -> Result<Option<Self>> {
        let format =
            config.streams.get(&stream.name).filter(|table| table.target.is_none()).map(|table| table.format);
        let may_be_audio = matches!(format, Some(Format::Audio | Format::Supplied));
        if !may_be_audio || stream.is_annotation || stream.storage != Storage::Dense {
            return Ok(None);
        }
        let opened = config.open_stream(&stream.name)?;
        let own = &opened.deserializer;
        let Some((index, rate)) = own.index().zip(own.streams()[0].rate()).filter(|_| own.decodes()) else {
            return Ok(None);
        };
        if opened.as_format::<Corpora>().is_some_and(|corpora| corpora.holds_arrays(0)) {
            return Ok(None);
        }
        let bar = progress(Some(index.len() as u64), "utterances");
        let all = (0..index.len()).into_par_iter();
        let heard: Vec<_> = all
            .map(|sequence| opened.as_format::<Corpora>()?.inspect(sequence, 0)?.ok())
            .inspect(|_| bar.inc(1))
            .collect();

        let mut summary = Self::default();
        for (sequence, heard) in heard.into_iter().enumerate() {
            let Some(Inspection { file, decoded }) = heard else { continue };
            let decoded = decoded.ok().map(|(levels, len)| (levels, rate.seconds(len.into())));
            summary.add(index.key(sequence), file, decoded, examples);
        }
        Ok(Some(summary))
    }

    /// The summary of each stream of audio by its name, from one pass over each recording. What cannot be decoded
    /// is added to `problems`.
    pub(super) fn of_recordings(
        recordings: &Recordings,
        examples: usize,
        problems: &mut Vec<Error>,
    ) -> HashMap<String, Self> {
        let (corpora, streams) = (&recordings.corpora, recordings.corpora.streams());
        let index = corpora.index().expect("corpora have one");
        let bar = progress(Some(index.len() as u64), "recordings");
        let hear = |sequence: usize| {
            let example = index.check_usable(sequence).and_then(|()| corpora.example(sequence));
            let of_stream = |stream| {
                Some((
                    stream,
                    HeardRecording::of(&recordings.audio(sequence, example.as_ref().ok()?, stream).ok()?),
                ))
            };
            Vec::from_iter(recordings.audio_streams(sequence).into_iter().filter_map(of_stream))
        };
        let heard: Vec<_> = (0..index.len()).into_par_iter().map(hear).inspect(|_| bar.inc(1)).collect();

        let of_audio = (0..streams.len()).filter(|&stream| corpora.clip_reader(stream).is_some());
        let mut summaries: Vec<_> = of_audio.map(|stream| (stream, Self::default())).collect();
        for (sequence, mut heard) in heard.into_iter().enumerate() {
            let key = index.key(sequence);
            heard.dedup_by_key(|(stream, _)| corpora.field_of(sequence, *stream));
            for (read, HeardRecording { file, levels, seconds, faults }) in heard {
                problems.extend(faults.into_iter().map(|fault| fault.for_key(key)));
                let has_its_field =
                    |stream| corpora.field_of(sequence, stream) == corpora.field_of(sequence, read);
                for (_, summary) in summaries.iter_mut().filter(|(stream, _)| has_its_field(*stream)) {
                    file.into_iter().for_each(|file| {
                        summary.add(key, file, (seconds > 0.0).then_some((levels, seconds)), examples)
                    });
                }
            }
        }
        summaries.into_iter().map(|(stream, summary)| (streams[stream].name.clone(), summary)).collect()
    }

    /// `decoded` has the levels and the seconds of what could be decoded.
    fn add(&mut self, key: &[u8], file: AudioInfo, decoded: Option<(Levels, f64)>, examples: usize) {
        *self.rates.entry(file.rate).or_default() += 1;
        *self.channels.entry(file.channels).or_default() += 1;
        let Some((levels, seconds)) = decoded else { return };
        self.seconds += seconds;
        self.hours = self.seconds / 3600.0;
        let lists = [(&mut self.clipped, levels.is_clipped()), (&mut self.silent, levels.is_silent())];
        for (list, _) in lists.into_iter().filter(|(_, is)| *is) {
            list.count += 1;
            list.keys.extend((list.count <= examples).then(|| key_text(key)));
        }
    }
}

/// What decoding a recording block by block shows.
#[derive(Default)]
struct HeardRecording {
    file: Option<AudioInfo>,
    levels: Levels,
    /// The seconds of the blocks that could be decoded.
    seconds: f64,
    faults: Vec<Error>,
}

impl HeardRecording {
    fn of(audio: &RecordingAudio) -> Self {
        let (blocks, mut heard) = (audio.blocks(), Self::default());
        let inspected: Vec<_> =
            blocks.par_iter().map(|block| audio.reader.inspect(&[&audio.stretch(block)])).collect();
        for (block, inspected) in blocks.iter().zip(inspected) {
            let [start, end] = [block.start, block.end].map(|own| audio.seconds(own));
            match inspected.inspect(|own| heard.file = Some(own.file)).and_then(|own| own.decoded) {
                Ok((own, _)) => {
                    let all = &mut heard.levels;
                    (all.peak, all.samples) = (all.peak.max(own.peak), all.samples + own.samples);
                    (all.at_full_scale, heard.seconds) =
                        (all.at_full_scale + own.at_full_scale, heard.seconds + (end - start));
                }
                Err(fault) => heard.faults.push(fault.note(format_args!("between {start} and {end} s"))),
            }
        }
        heard
    }
}

fn shares<K: Display>(counts: &BTreeMap<K, usize>, unit: &str) -> String {
    let shown: Vec<_> = counts
        .iter()
        .map(|(value, &count)| format!("{value}{unit} ({})", HumanCount(count as u64)))
        .collect();
    shown.join(", ")
}

impl Display for AudioSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { hours, rates, channels, clipped, silent, .. } = self;
        write!(f, "\n  hours    {hours:.*} can be decoded", if *hours < 1.0 { 4 } else { 2 })?;
        write!(f, "\n  rates    {}\n  channels {}", shares(rates, " Hz"), shares(channels, ""))?;
        write!(f, "\n  clipped  {clipped}\n  silent   {silent}")
    }
}

impl Display for Remarkable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.count, &self.keys[..]) {
            (0, _) => write!(f, "none"),
            (count, []) => write!(f, "{}", HumanCount(count as u64)),
            (count, keys) => write!(
                f,
                "{}: {}{}",
                HumanCount(count as u64),
                keys.join(" "),
                if count > keys.len() { " …" } else { "" }
            ),
        }
    }
}
