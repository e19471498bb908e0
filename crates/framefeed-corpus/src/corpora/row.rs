//! Opens every stream of one row: it builds the example, opens its fields, and joins what other files hold for it.

use framefeed_core::{Error, Example, RawSamples, Result, Samples, StreamInfo, Supervision};
use framefeed_io::files::FileVersions;

use super::list_view::ListView;
use crate::audio::{Clip, SharedFields};
use crate::join::{LoadedChunks, Partner};
use crate::list::declared_seconds;

pub(super) struct RowOpener<'a> {
    pub(super) view: ListView<'a>,
    pub(super) streams: &'a [StreamInfo],
    pub(super) text_files: &'a FileVersions,
    pub(super) joined: &'a LoadedChunks,
    /// The example's gain in each stream, if the index has those.
    pub(super) gains: &'a [f32],
}

impl RowOpener<'_> {
    pub(super) fn open(&self, row: usize) -> Result<Vec<RawSamples>> {
        let mut all = self.places();
        self.open_into(&self.view.example(row)?, row, &mut all).map(|()| all.into_iter().flatten().collect())
    }

    /// An empty place for each stream.
    pub(super) fn places(&self) -> Vec<Option<RawSamples>> {
        self.streams.iter().map(|_| None).collect()
    }

    /// Opens its view's streams of an example that has been made of a row, into their places among `all`.
    pub(super) fn open_into(
        &self,
        example: &Example<'_, Clip>,
        row: usize,
        all: &mut [Option<RawSamples>],
    ) -> Result<()> {
        let (view, draw) = (self.view, self.view.draw.unwrap_or_default());
        let mut shared = SharedFields::default();
        let fields =
            view.fields().filter(|own| !own.1.needs_seconds()).try_for_each(|(stream, column, field)| {
                let samples = match column.clip_reader() {
                    Some(reader) => {
                        let (tracks, gain) = (
                            example.tracks_of(field)?,
                            reader.indexed_level().and(self.gains.get(stream)).copied(),
                        );
                        match view.readers_of(field).nth(1) {
                            Some(_) => shared.open(field, reader, &tracks, gain),
                            None => reader.open_with_gain(&tracks, gain),
                        }
                    }
                    None => column.open(example, field, draw),
                };
                samples.map(|samples| all[stream] = Some(samples))
            });
        // A changed file is told first, since it may be why a field cannot be read.
        example.text_files().try_for_each(|file| self.text_files.check(&view.io().stamp(&file.path)))?;
        fields?;

        for partner in view.partners() {
            let mut own = self.open_joined(partner, view.part.join(partner, &example.key, row)?)?;
            for (stream, samples) in all.iter_mut().enumerate().filter(|(stream, _)| view.has(*stream)) {
                if let Some((_, number)) =
                    view.part.joined(stream).filter(|joined| std::ptr::eq(joined.0, partner))
                {
                    *samples = own[number].take();
                }
            }
        }
        for (stream, column, field) in view.fields().filter(|own| own.1.needs_seconds()) {
            let seconds = self.seconds(example, all.iter().map(Option::as_ref))?;
            all[stream] = Some(column.open_lasting(example, field, draw, seconds)?);
        }
        if example.supervisions.iter().any(|own| own.end.is_infinite()) {
            self.end_supervisions(example, all)?;
        }
        Ok(())
    }

    fn open_joined(&self, partner: &Partner, sequence: usize) -> Result<Vec<Option<RawSamples>>> {
        let (index, chunk) = (partner.index(), partner.index().chunk_of(sequence));
        let opened =
            self.joined.get(partner.deserializer(), chunk)?.open(sequence - index.chunk(chunk).start)?;
        if opened.len() != index.num_streams() {
            let message =
                format!("the sequence has {} streams, expected {}", opened.len(), index.num_streams());
            return Err(Error::malformed(message));
        }
        Ok(opened.into_iter().map(Some).collect())
    }

    /// How long the example truly lasts, by those of its streams that are `opened`.
    fn seconds<'a>(
        &self,
        example: &Example<'_, Clip>,
        opened: impl Iterator<Item = Option<&'a RawSamples>>,
    ) -> Result<f64> {
        let mut timed = self.streams.iter().zip(opened);
        let seconds = timed.find_map(|(stream, samples)| Some(stream.rate()?.seconds(samples?.len().into())));
        seconds.map_or_else(|| declared_seconds(self.view.io(), example, "supervisions"), Ok)
    }

    /// A supervision that lasts as long as its example gets its end only now that the true length is known.
    fn end_supervisions(&self, example: &Example<'_, Clip>, all: &mut [Option<RawSamples>]) -> Result<()> {
        let seconds = self.seconds(example, all.iter().map(Option::as_ref))?;
        let ended = |own: &Supervision| Supervision {
            end: if own.end.is_finite() { own.end } else { seconds.max(own.start) },
            ..own.clone()
        };
        for samples in all.iter_mut().flatten() {
            if let RawSamples::Ready(Samples::Spans(spans)) = samples {
                *spans = spans.iter().map(ended).collect();
            }
        }
        Ok(())
    }
}
