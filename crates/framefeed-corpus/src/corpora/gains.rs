//! The gains that bring whole utterances to their streams' levels. The index keeps them, so that a crop need not decode
//! the rest.

use framefeed_core::{Example, Result};

use super::column::Column;
use super::list_view::ListView;
use crate::audio::{Clip, ClipReader, MixedTrack};

/// The gains that the index has for each sequence: one for each stream, or none if no stream needs one.
pub(super) fn width(columns: &[Column]) -> usize {
    let needs_one = |column: &Column| column.clip_reader().is_some_and(|own| own.indexed_level().is_some());
    if columns.iter().any(needs_one) { columns.len() } else { 0 }
}

/// Sets the gains of the streams that need one. It decodes their audio.
pub(super) fn measure(view: ListView<'_>, example: &Example<'_, Clip>, gains: &mut [f32]) -> Result<()> {
    for (stream, column, field) in view.fields() {
        let Some((reader, level)) = column.clip_reader().and_then(|own| Some((own, own.indexed_level()?)))
        else {
            continue;
        };
        let is_alike = |other: &ClipReader| other.indexed_level() == Some(level) && other.has_form_of(reader);
        gains[stream] = match view.readers_of(field).find(|&(other, own)| other < stream && is_alike(own)) {
            Some((earlier, _)) => gains[earlier],
            None => {
                let (io, tracks) = (view.io(), example.tracks_of(field)?);
                let files = tracks.iter().flat_map(|track| track.clip.files());
                let stretches = tracks.iter().map(|own| MixedTrack::of(own));
                let question = || {
                    (
                        format!("{reader:?}{:?}", Vec::from_iter(stretches)),
                        files.map(|own| io.stamp(&own.path)).collect(),
                    )
                };
                io.find_out(question, || reader.gain_of(&tracks, level))
                    .map_err(|error| column.named(error))?
            }
        };
    }
    Ok(())
}
