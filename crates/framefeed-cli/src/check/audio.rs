//! What a stream's audio files are like: their rates and channels, and whether they are clipped or silent.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Formatter};

use framefeed::{Deserializer, Error, Format, Result, Storage, StreamInfo};
use framefeed_audio::{AudioInfo, Levels};
use framefeed_corpus::{Corpora, Inspection};
use framefeed_jobs::{RecordingAudio, Recordings, Work};
use indicatif::HumanCount;
use rayon::prelude::*;
use serde::{Deserialize, Serialize, Serializer};

use crate::dump::key_text;
use crate::output::progress;

/// A summary of all the utterances that the stream lists, including those that a reader would skip.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct AudioSummary {
    /// Those of the utterances that can be decoded.
    #[serde(rename = "hours", serialize_with = "as_hours_in_json")]
    seconds: f64,
    /// The utterances at each rate that the files have.
    rates: BTreeMap<u32, usize>,
    channels: BTreeMap<usize, usize>,
    clipped: Remarkable,
    silent: Remarkable,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Remarkable {
    count: usize,
    keys: Vec<String>,
}

/// The parts of a check hand on the seconds themselves.
fn as_hours_in_json<S: Serializer>(seconds: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    let unit = if serializer.is_human_readable() { 3600.0 } else { 1.0 };
    serializer.serialize_f64(seconds / unit)
}

/// The work's share of the `len` sequences of a deserializer, whose files it then watches.
fn own_sequences(work: &Work<'_>, deserializer: &dyn Deserializer, len: usize) -> Result<Vec<usize>> {
    let sequences = Vec::from_iter(work.part.of(len as u64).map(|own| own as usize));
    work.watch(|| deserializer.files_of(&sequences)).map(|()| sequences)
}

impl AudioSummary {
    /// `None` if the stream is not of audio. What cannot be decoded has been told as a problem.
    pub(super) fn of(work: &Work<'_>, stream: &StreamInfo, examples: usize) -> Result<Option<Self>> {
        let config = &work.config;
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
        let sequences = own_sequences(work, &**own, index.len())?;
        let bar = progress(Some(sequences.len() as u64), "utterances");
        let heard: Vec<_> = sequences
            .par_iter()
            .map(|&sequence| opened.as_format::<Corpora>()?.inspect(sequence, 0)?.ok())
            .inspect(|_| bar.inc(1))
            .collect();

        let mut summary = Self::default();
        for (sequence, heard) in sequences.into_iter().zip(heard) {
            let Some(Inspection { file, decoded }) = heard else { continue };
            let decoded = decoded.ok().map(|(levels, len)| (levels, rate.seconds(len.into())));
            summary.add(index.key(sequence), file, decoded, examples);
        }
        Ok(Some(summary))
    }

    /// The summary of each stream of audio by its name, from one pass over each recording. What cannot be decoded
    /// is added to `problems`.
    pub(super) fn of_recordings(
        work: &Work<'_>,
        recordings: &Recordings,
        examples: usize,
        problems: &mut Vec<Error>,
    ) -> Result<HashMap<String, Self>> {
        let (corpora, streams) = (&recordings.corpora, recordings.corpora.streams());
        let index = corpora.index().expect("corpora have one");
        let sequences = own_sequences(work, &**corpora, index.len())?;
        let bar = progress(Some(sequences.len() as u64), "recordings");
        let hear = |&sequence: &usize| {
            let example = index.check_usable(sequence).and_then(|()| corpora.example(sequence));
            let of_stream = |stream| {
                Some((
                    stream,
                    HeardRecording::of(&recordings.audio(sequence, example.as_ref().ok()?, stream).ok()?),
                ))
            };
            Vec::from_iter(recordings.audio_streams(sequence).into_iter().filter_map(of_stream))
        };
        let heard: Vec<_> = sequences.par_iter().map(hear).inspect(|_| bar.inc(1)).collect();

        let of_audio = (0..streams.len()).filter(|&stream| corpora.clip_reader(stream).is_some());
        let mut summaries: Vec<_> = of_audio.map(|stream| (stream, Self::default())).collect();
        for (sequence, mut heard) in sequences.into_iter().zip(heard) {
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
        Ok(summaries.into_iter().map(|(stream, summary)| (streams[stream].name.clone(), summary)).collect())
    }

    /// Adds that of the next part.
    pub(super) fn append(&mut self, next: Self, examples: usize) {
        self.seconds += next.seconds;
        next.rates.into_iter().for_each(|(rate, count)| *self.rates.entry(rate).or_default() += count);
        next.channels.into_iter().for_each(|(own, count)| *self.channels.entry(own).or_default() += count);
        for (all, own) in [(&mut self.clipped, next.clipped), (&mut self.silent, next.silent)] {
            all.count += own.count;
            all.keys.extend(own.keys);
            all.keys.truncate(examples);
        }
    }

    /// `decoded` has the levels and the seconds of what could be decoded.
    fn add(&mut self, key: &[u8], file: AudioInfo, decoded: Option<(Levels, f64)>, examples: usize) {
        *self.rates.entry(file.rate).or_default() += 1;
        *self.channels.entry(file.channels).or_default() += 1;
        let Some((levels, seconds)) = decoded else { return };
        self.seconds += seconds;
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
        let (Self { rates, channels, clipped, silent, .. }, hours) = (self, self.seconds / 3600.0);
        write!(f, "\n  hours    {hours:.*} can be decoded", if hours < 1.0 { 4 } else { 2 })?;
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
