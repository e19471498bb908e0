//! What a stream's audio files are like: their rates and channels, and whether they are clipped or silent.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use framefeed::{Config, Format, Result, Storage, StreamInfo};
use framefeed_corpus::{Corpora, Inspection};
use indicatif::HumanCount;
use rayon::prelude::*;
use serde::Serialize;

use crate::dump::key_text;
use crate::output::progress;

/// A summary of all the utterances that the stream lists, including those that a reader would skip.
#[derive(Serialize)]
pub(super) struct AudioSummary {
    /// The hours of the utterances that can be decoded.
    hours: f64,
    /// The utterances at each rate that the files have.
    rates: BTreeMap<u32, usize>,
    channels: BTreeMap<usize, usize>,
    clipped: Remarkable,
    silent: Remarkable,
}

#[derive(Default, Serialize)]
struct Remarkable {
    count: usize,
    keys: Vec<String>,
}

impl AudioSummary {
    /// `None` if the stream is not of audio. What cannot be decoded has been told as a problem.
    pub(super) fn of(config: &Config, stream: &StreamInfo, examples: usize) -> Result<Option<Self>> {
        let format = config.streams.get(&stream.name).map(|table| table.format);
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

        let (mut rates, mut channels) = (BTreeMap::new(), BTreeMap::new());
        let (mut clipped, mut silent, mut samples) = (Remarkable::default(), Remarkable::default(), 0);
        for (sequence, heard) in heard.into_iter().enumerate() {
            let Some(Inspection { file: info, decoded }) = heard else { continue };
            *rates.entry(info.rate).or_default() += 1;
            *channels.entry(info.channels).or_default() += 1;
            let Some((levels, len)) = decoded else { continue };
            samples += u64::from(len);
            for (list, _) in [(&mut clipped, levels.is_clipped()), (&mut silent, levels.is_silent())]
                .into_iter()
                .filter(|(_, is)| *is)
            {
                list.count += 1;
                list.keys.extend((list.count <= examples).then(|| key_text(index.key(sequence))));
            }
        }
        Ok(Some(Self { hours: samples as f64 / rate.hertz() / 3600.0, rates, channels, clipped, silent }))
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
        let Self { hours, rates, channels, clipped, silent } = self;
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
