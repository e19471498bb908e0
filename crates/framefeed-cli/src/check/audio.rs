//! What a stream's audio files are like: their rates and channels, and whether they are clipped or silent.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use framefeed::audio::AudioDeserializer;
use framefeed::{Config, Deserializer, Format, Result};
use indicatif::HumanCount;
use rayon::prelude::*;
use serde::Serialize;

use crate::dump::key_text;
use crate::output::progress;

/// Of all the utterances that the stream lists, also those that a reader would skip.
#[derive(Serialize)]
pub(super) struct AudioSummary {
    /// Of those that can be decoded.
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
    /// `None` if the stream is of another format. What cannot be decoded has been told as a problem.
    pub(super) fn of(config: &Config, name: &str, examples: usize) -> Result<Option<Self>> {
        if config.streams.get(name).is_none_or(|stream| stream.format != Format::Audio) {
            return Ok(None);
        }
        let opened = config.open_stream(name)?;
        let Some((audio, index)) =
            opened.as_format::<AudioDeserializer>().and_then(|audio| Some((audio, audio.index()?)))
        else {
            return Ok(None);
        };
        let bar = progress(Some(index.len() as u64), "utterances");
        let all = (0..index.len()).into_par_iter();
        let levels: Vec<_> =
            all.map(|sequence| audio.levels(sequence).ok()).inspect(|_| bar.inc(1)).collect();

        let (mut rates, mut channels) = (BTreeMap::new(), BTreeMap::new());
        let (mut clipped, mut silent, mut samples) = (Remarkable::default(), Remarkable::default(), 0);
        for (sequence, levels) in levels.into_iter().enumerate() {
            if let Some((rate, count)) = audio.stored_form(sequence) {
                *rates.entry(rate).or_default() += 1;
                *channels.entry(count).or_default() += 1;
            }
            let Some(levels) = levels else { continue };
            samples += u64::from(index.lengths(sequence)[0]);
            for (list, _) in [(&mut clipped, levels.is_clipped()), (&mut silent, levels.is_silent())]
                .into_iter()
                .filter(|(_, is)| *is)
            {
                list.count += 1;
                list.keys.extend((list.count <= examples).then(|| key_text(index.key(sequence))));
            }
        }
        Ok(Some(Self {
            hours: samples as f64 / f64::from(audio.rate()) / 3600.0,
            rates,
            channels,
            clipped,
            silent,
        }))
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
