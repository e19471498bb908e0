use std::path::PathBuf;

use framefeed_core::{ClassSamples, Location, Result, StreamInfo};
use framefeed_io::files::StampedFile;
use framefeed_io::{Deserializer, chunks_from_index};
use rayon::prelude::*;

use super::framer::Framer;
use super::listing::{IntervalFiles, IntervalFormat};
use crate::MlfOptions;

/// One stream of class ids from TextGrids or CTM files.
///
/// Opening checks every utterance and keeps only the index. An utterance is parsed again to be read.
pub struct IntervalDeserializer {
    framer: Framer,
    listing: IntervalFiles,
}

impl IntervalDeserializer {
    /// Checks and indexes the labels as a stream called `name`. An utterance that cannot be used is a fault in
    /// the [index](Deserializer::index).
    ///
    /// `tier` is the name of a TextGrid's tier or of a CTM's channel, which is needed where there are several.
    /// The `options` apply as to an MLF, except that times are always seconds, and a state list is required.
    pub fn open(
        name: impl Into<String>,
        format: IntervalFormat,
        tier: Option<&str>,
        options: &MlfOptions,
    ) -> Result<Self> {
        let sources = options.files.find()?;
        let states =
            options.states.as_ref().map(|states| states.identity(&options.files.io, &options.files.base));
        let framer = Framer::new(name, options)?;
        let rate = framer.stream().rate().map(|rate| rate.fraction());
        let mut listing = options.files.io.get_or_scan_stamped(
            &("intervals", format, tier, &sources, &states, rate, &options.fill),
            || {
                IntervalFiles::new(&options.files.io, &sources, format, tier)
                    .map(|listing| measure(listing, &framer))
            },
            |listing| listing.files.iter().chain(&listing.folders).cloned().collect(),
        )?;
        listing.load_texts().map(|()| Self { framer, listing })
    }

    /// The labels of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<ClassSamples> {
        self.listing.read(sequence, |intervals| self.framer.frames(intervals))
    }
}

fn measure(mut listing: IntervalFiles, framer: &Framer) -> IntervalFiles {
    let length = |sequence| listing.read(sequence, |intervals| Ok(framer.frames(intervals)?.len() as u32));
    let lengths: Vec<_> = (0..listing.index.len()).into_par_iter().map(length).collect();
    for (sequence, length) in lengths.into_iter().enumerate() {
        match length {
            Ok(len) => listing.index.set_lengths(sequence, &[len]),
            Err(fault) => listing.index.set_fault(sequence, fault),
        }
    }
    listing.index.cut_chunks();
    listing
}

impl Deserializer for IntervalDeserializer {
    chunks_from_index!(listing.index);

    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.framer.stream().clone()]
    }

    fn find(&self, key: &[u8]) -> Option<usize> {
        self.listing.find(key)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.listing.locate(sequence))
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.listing.files.contains(file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.listing
            .files
            .iter()
            .map(StampedFile::path)
            .chain(self.framer.states().file())
            .map(Into::into)
            .collect()
    }
}
