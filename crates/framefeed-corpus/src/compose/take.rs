//! One time that an example comes: its utterances and what has been drawn for it, and how those become one example.

use std::hash::{Hash, Hasher};

use framefeed_core::{Example, Result, Supervision, Track};
use framefeed_io::Io;
use xxhash_rust::xxh3::Xxh3Default;

use super::config::Composition;
use super::read_field::{FieldRole, ReadField};
use crate::audio::{Clip, MixedTrack};
use crate::draw::Draw;
use crate::list::{supervisions, value_of};

/// All that tells one coming of an example from another.
#[derive(Clone, Debug, PartialEq)]
pub struct Take {
    /// Its sequences, in order of their starts. They are of one corpus. There are several only under
    /// `[concatenate]` and `[overlap]`.
    pub parts: Vec<TakePart>,
    /// What is drawn for it as a whole.
    pub draw: Draw,
}

/// A sequence of the index, placed in a [`Take`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TakePart {
    /// Its number in the index.
    pub sequence: usize,
    /// The second of the example at which it starts, before any change of speed.
    pub offset: f64,
    /// How far below the first part's its level is, if not its own.
    pub snr_db: Option<f64>,
}

impl TakePart {
    /// A sequence at its own level.
    pub fn new(sequence: usize, offset: f64) -> Self {
        Self { sequence, offset, snr_db: None }
    }
}

/// The example of a [`TakePart`], and how long it lasts.
pub(crate) struct PlacedExample<'a> {
    pub(crate) example: Example<'a, Clip>,
    pub(crate) part: TakePart,
    pub(crate) seconds: f64,
}

/// A hash of what decides which examples go together: under `[concatenate]` only those that share it do, and under
/// `[overlap]` only those that do not.
pub(crate) fn kin_of(
    io: &Io,
    example: &Example<'_, Clip>,
    composition: &Composition,
    fields: &[ReadField],
) -> Result<u64> {
    let mut hasher = Xxh3Default::new();
    if let Composition::Overlap(_) = composition {
        let speaker =
            supervisions(example)?.iter().find_map(|own| own.speaker().filter(|name| !name.is_empty()));
        speaker.map_or(&*example.key, str::as_bytes).hash(&mut hasher);
        return Ok(hasher.finish());
    }
    for limits in fields.iter().flat_map(|field| &field.limits) {
        example.supervisions.iter().find_map(|own| limits.language(own)).hash(&mut hasher);
    }
    for field in fields.iter().filter(|field| matches!(field.role, FieldRole::Label)) {
        match example.supervisions.iter().find_map(|own| own.field(&field.name)) {
            Some(value) if example.field(&field.name).is_err() => value.hash(&mut hasher),
            _ => value_of(io, example, &field.name)?.text()?.hash(&mut hasher),
        }
    }
    Ok(hasher.finish())
}

/// Makes an example fit to be joined: its supervisions end with it, and hold all its text.
fn as_turns<'a>(
    PlacedExample { mut example, seconds, .. }: PlacedExample<'a>,
    fields: &[ReadField],
) -> Example<'a, Clip> {
    // A neighbour's turn that reaches into a cut is heard only that far, and its text is the neighbour's.
    const OVERHANG: f64 = 0.1;
    example.supervisions.retain(|own| own.is_heard_in(0.0..seconds));
    let stands_out =
        |own: &Supervision| own.start < -OVERHANG || (own.end.is_finite() && own.end > seconds + OVERHANG);
    for field in fields
        .iter()
        .filter(|own| {
            own.is_transcript() && example.supervisions.len() > 1 && example.field(&own.name).is_ok()
        })
        .collect::<Vec<_>>()
    {
        for own in
            example.supervisions.iter_mut().filter(|own| stands_out(own) || own.field(&field.name).is_none())
        {
            *own = std::mem::take(own).with(&field.name, "");
        }
    }
    for own in &mut example.supervisions {
        (own.start, own.end) = (own.start.max(0.0), own.end.min(seconds));
    }
    example.fields.retain(|(name, _)| !fields.iter().any(|own| own.name == *name && own.is_joined()));
    example
}

fn keeps_time(fields: &[ReadField], track: &Track<'_, Clip>) -> bool {
    fields.iter().any(|own| own.name == track.field && own.keeps_time())
}

/// The parts in a row. Panics if there is none.
pub(crate) fn concatenated<'a>(parts: Vec<PlacedExample<'a>>, fields: &[ReadField]) -> Example<'a, Clip> {
    let turns = parts.into_iter().map(|own| (own.part.offset, as_turns(own, fields)));
    let joined = turns.reduce(|(_, all), (offset, mut next)| {
        next.tracks.retain(|track| keeps_time(fields, track));
        (0.0, all.joined(next, offset))
    });
    joined.expect("a take has a part").1
}

/// The parts over each other, with one mixture for each field of audio. Panics if there is none.
pub(crate) fn overlapped<'a>(
    mut parts: Vec<PlacedExample<'a>>,
    fields: &'a [ReadField],
) -> Result<Example<'a, Clip>> {
    let mut mixtures = Vec::new();
    for field in fields.iter().filter(|field| field.keeps_time()) {
        let track = |(number, own): (usize, &PlacedExample<'_>)| {
            let TakePart { offset, snr_db, .. } = own.part;
            let heard = MixedTrack::from(own.example.tracks_of(&field.name)?[0].clone());
            Ok(MixedTrack { offset, snr_db, is_reference: number == 0, ..heard })
        };
        let tracks = parts.iter().enumerate().map(track).collect::<Result<_>>()?;
        mixtures.push(Track::new(&field.name, Clip::mixed(tracks)));
    }
    for PlacedExample { example, .. } in &mut parts {
        // Each talker must be told from the others, so one without a name is called after its utterance.
        let key = String::from_utf8_lossy(&example.key);
        for own in example.supervisions.iter_mut().filter(|own| own.speaker().is_none_or(str::is_empty)) {
            *own = std::mem::take(own).with("speaker", &*key);
        }
    }
    let mut example = concatenated(parts, fields);
    example.tracks.retain(|track| !keeps_time(fields, track));
    example.tracks.extend(mixtures);
    Ok(example)
}
