//! What a sweep will be like: its minibatches and their padding, its corpora, and how well it is shuffled.

use std::fmt::{self, Display, Formatter};

use framefeed::{Reader, Result};
use indicatif::HumanCount;
use serde::Serialize;

use super::speakers::SortedBySpeaker;

#[derive(Serialize)]
pub(super) struct Batches {
    count: u64,
    /// The share of their cells that are gaps.
    padding: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    corpora: Vec<Share>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sorted_by_speaker: Option<SortedBySpeaker>,
}

#[derive(Serialize)]
struct Share {
    name: String,
    hours: Option<f64>,
    /// Its share of the samples in a sweep.
    share: f64,
    /// The times that it comes in a sweep.
    repeats: f64,
}

impl Batches {
    /// For the first sweep of a run of one rank, with the reader's order and batching.
    pub(super) fn of_one_sweep(reader: &Reader) -> Result<Self> {
        let (outline, shares) = (reader.outline_of_sweep()?, reader.corpus_shares());
        let in_sweep: u64 = shares.iter().map(|own| own.samples_in_sweep).sum();
        let corpora = shares.iter().filter(|_| shares.len() > 1).map(|own| Share {
            name: own.name.clone(),
            hours: reader.corpus().rate().map(|rate| rate.seconds(own.samples) / 3600.0),
            share: own.samples_in_sweep as f64 / in_sweep.max(1) as f64,
            repeats: own.samples_in_sweep as f64 / own.samples.max(1) as f64,
        });
        let order = &reader.options().order;
        let is_in_runs = order.shuffle && !outline.is_scattered;
        Ok(Self {
            count: outline.batches,
            padding: outline.gaps as f64 / outline.cells.max(1) as f64,
            corpora: corpora.collect(),
            sorted_by_speaker: is_in_runs
                .then(|| SortedBySpeaker::of(reader.corpus(), order.window))
                .flatten(),
        })
    }
}

impl Display for Batches {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Batches    {} in a sweep, {:.1}% padding", HumanCount(self.count), self.padding * 100.0)?;
        for Share { name, hours, share, repeats } in &self.corpora {
            let hours = hours.map(|hours| format!("{hours:.*} hours, ", if hours < 1.0 { 4 } else { 2 }));
            let (hours, percent) = (hours.unwrap_or_default(), share * 100.0);
            write!(f, "\nCorpus     {name}: {hours}{percent:.1}% of a sweep, {repeats:.2} times in each")?;
        }
        self.sorted_by_speaker.iter().try_for_each(|sorted| write!(f, "\nOrder      {sorted}"))
    }
}
