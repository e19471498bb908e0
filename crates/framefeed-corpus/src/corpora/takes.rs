//! Measures, names and opens the examples that a reader composes and draws.

use framefeed_core::{Example, RawSamples, Result};
use framefeed_io::Hints;

use super::column::{Census, Column};
use super::deserializer::Corpora;
use super::list_view::{ListView, StreamSet};
use super::row::RowOpener;
use crate::audio::Clip;
use crate::compose::{Composition, PlacedExample, Take, TakePart, concatenated, overlapped};
use crate::description::{Description, Fields};
use crate::join::LoadedChunks;

impl Corpora {
    /// How its rows become examples, if not one each.
    pub fn composition(&self) -> Option<&Composition> {
        self.parts[0].composition.as_ref()
    }

    /// Whether an example can differ from its sequence in the index, so that it must be opened as a [`Take`].
    pub fn varies(&self) -> bool {
        let is_drawn = || self.parts[0].windows.as_ref().is_none_or(|windows| windows.is_drawn());
        (self.composition().is_some() && is_drawn())
            || self.columns.iter().any(Column::is_drawn)
            || !self.kin_fields.is_empty()
    }

    /// Whether a stream's samples are drawn anew each time, and so may be more or fewer than the index tells.
    pub fn is_drawn(&self, stream: usize) -> bool {
        self.columns[stream].is_drawn()
    }

    /// Whether a stream is cut and joined with its example.
    pub fn keeps_time(&self, stream: usize) -> bool {
        self.columns[stream].rate_in_example().is_some()
    }

    /// The samples in a second of the first stream that [keeps time](Self::keeps_time). Panics without a composition.
    pub fn hertz(&self) -> f64 {
        self.clock.expect("a composition has one").1.hertz()
    }

    /// A sequence's samples in that stream. Panics without a composition.
    pub fn samples_of(&self, sequence: usize) -> u32 {
        self.scan.index.lengths(sequence)[self.clock.expect("a composition has one").0]
    }

    /// A number that sequences share if they may be concatenated, or if they are of one speaker and so may not
    /// overlap or where corpora [name speakers](Self::names_speakers). Panics otherwise.
    pub fn kin(&self, sequence: usize) -> u64 {
        self.scan.kins[sequence]
    }

    /// Whether a sequence's [`kin`](Self::kin) is its speaker, since every corpus
    /// [names those](crate::CorpusPart::name_speakers_by).
    pub fn names_speakers(&self) -> bool {
        self.parts.iter().all(|part| part.speaker_field.is_some() && part.composition.is_none())
    }

    /// Whether any stream of labels holds only so many tokens.
    pub fn limits_tokens(&self) -> bool {
        self.columns.iter().any(|column| column.label_limits().is_some())
    }

    /// Whether the texts of the utterances that a take joins fit in each such stream.
    pub fn has_room_for(&self, take: &Take) -> bool {
        self.columns.iter().enumerate().all(|(stream, column)| {
            let tokens =
                take.parts.iter().map(|part| u64::from(self.scan.index.lengths(part.sequence)[stream]));
            column.label_limits().is_none_or(|limits| tokens.sum::<u64>() <= limits.token_room().into())
        })
    }

    /// How long a take lasts before any change of speed. Panics without a composition.
    pub fn seconds_of(&self, take: &Take) -> f64 {
        let end = |part: &TakePart| match self.place_in(take, part) {
            (view, row) if let Some(windows) = &view.part.windows => {
                windows.seconds(row, view.draw, view.gives_times())
            }
            _ => part.offset + f64::from(self.samples_of(part.sequence)) / self.hertz(),
        };
        take.parts.iter().map(end).fold(0.0, f64::max)
    }

    /// A take's key: a window's is its recording's with `@` and its start, and any other is its parts' with `+`
    /// between them. `None` without a composition.
    pub fn key_of(&self, take: &Take) -> Option<Vec<u8>> {
        let key = |part: &TakePart| match self.place_in(take, part) {
            (view, row) if let Some(windows) = &view.part.windows => windows.key(row, take.draw),
            _ => self.scan.index.key(part.sequence).to_vec(),
        };
        self.composition().map(|_| Vec::from_iter(take.parts.iter().map(key)).join(&b'+'))
    }

    /// Each stream of a take, with no audio decoded yet. Panics if it has no part.
    pub fn open_take(&self, take: &Take, joined: &LoadedChunks) -> Result<Vec<RawSamples>> {
        let (view, row) = self.place_in(take, &take.parts[0]);
        // A composed example has a level of its own.
        let gains = if self.composition().is_some() { &[] } else { self.gains_of(take.parts[0].sequence) };
        let view = ListView { streams: StreamSet::OfExample, ..view };
        let opener = RowOpener { view, streams: &self.streams, text_files: &self.text_files, joined, gains };
        let mut all = opener.places();
        let opened = self.example_of(take).and_then(|example| opener.open_into(&example, row, &mut all));
        // What is drawn cannot have been checked at open, where a fault would have been a skip.
        opened.map_err(|error| view.skippable(error, row))?;
        self.open_others(take, joined, &mut all).map(|()| all.into_iter().flatten().collect())
    }

    /// What is listed of a sequence, or of the `take` that it leads. A window, and an example of several utterances,
    /// has only the fields that are read.
    pub fn describe(&self, sequence: usize, take: Option<&Take>) -> Result<Description> {
        let (view, row) = self.place(sequence);
        let example = match take {
            Some(take) if take.parts.len() > 1 || view.part.windows.is_some() => self.example_of(take),
            // The sequence that leads a row may have been lost.
            Some(take) => return self.describe(take.parts[0].sequence, None),
            None if let Some(description) = view.list.describe(row) => return description,
            None => view.example(row),
        };
        Ok(Description::of(self.io(), example?, Fields::new()))
    }

    /// The length of a stream in a take. It reads no audio if the stream is of text.
    pub fn length_in(&self, take: &Take, stream: usize) -> Result<u32> {
        let (view, _) = self.place_in(take, &take.parts[0]);
        let (_, column, field) = view
            .fields()
            .find(|own| own.0 == stream)
            .expect("a stream that is composed or drawn reads a field");
        column.measure(&self.example_of(take)?, field, &mut Census::default())
    }

    /// Asks for the bytes of takes that will soon be opened.
    pub fn read_ahead_takes<'a>(&self, takes: impl Iterator<Item = &'a Take>, hints: &mut Hints) {
        let mut sequences = Vec::new();
        for take in takes {
            for part in &take.parts {
                match self.place_in(take, part) {
                    (view, row) if view.part.windows.is_some() => view.read_ahead([row].into_iter(), hints),
                    _ => sequences.push(part.sequence),
                }
            }
            self.others_in(take)
                .flatten()
                .for_each(|(_, view, row)| view.read_ahead([row].into_iter(), hints));
        }
        sequences.sort_unstable();
        sequences.dedup();
        framefeed_io::Deserializer::read_ahead_sequences(self, &sequences, hints);
    }

    fn place_in(&self, take: &Take, part: &TakePart) -> (ListView<'_>, usize) {
        let (view, row) = self.place(part.sequence);
        (ListView { draw: Some(take.draw), ..view }, row)
    }

    fn example_of(&self, take: &Take) -> Result<Example<'_, Clip>> {
        let (view, row) = self.place_in(take, &take.parts[0]);
        let placed = |&part: &TakePart| {
            let (view, row) = self.place_in(take, &part);
            let (example, seconds) =
                (view.example(row)?, f64::from(self.samples_of(part.sequence)) / self.hertz());
            example.text_files().try_for_each(|file| self.text_files.check(&view.io().stamp(&file.path)))?;
            Ok(PlacedExample { example, part, seconds })
        };
        let parts = || take.parts.iter().map(placed).collect::<Result<_>>();
        match self.composition() {
            Some(Composition::Concatenate(_)) => Ok(concatenated(parts()?, &view.part.fields)),
            Some(Composition::Overlap(_)) => overlapped(parts()?, &view.part.fields),
            _ => view.example(row),
        }
    }
}
