//! One time that an example comes: its utterances and what has been drawn for it, and how those become one example.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use framefeed_core::{Example, Result, Supervision, Track, lacks};
use framefeed_io::Io;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::config::Composition;
use super::read_field::{FieldRole, ReadField};
use crate::audio::{Clip, MixedTrack};
use crate::draw::Draw;
use crate::list::{speaker_scope, supervisions, value_of};

/// All that tells one coming of an example from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Take {
    /// Its sequences, in order of their starts. They are of one corpus. There are several only under
    /// `[concatenate]` and `[overlap]`.
    pub parts: Vec<TakePart>,
    /// What is drawn for it as a whole.
    pub draw: Draw,
    /// For each of the corpora's [`kin_fields`](crate::Corpora::kin_fields), the sequence that its streams read,
    /// unless none is left that can be read.
    pub others: Vec<Option<usize>>,
}

impl Take {
    /// A take in which no stream is of another utterance.
    pub fn new(parts: Vec<TakePart>, draw: Draw) -> Self {
        Self { parts, draw, others: Vec::new() }
    }

    /// The sequences of its parts, and then the others that it reads.
    pub fn sequences(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|part| part.sequence).chain(self.others.iter().flatten().copied())
    }
}

/// A sequence of the index, placed in a [`Take`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
        speaker_scope(example).inspect(|recording| recording.hash(&mut hasher));
        return Ok(hasher.finish());
    }
    for limits in fields.iter().flat_map(|field| &field.limits) {
        example.supervisions.iter().find_map(|own| limits.language(own)).hash(&mut hasher);
    }
    for field in fields.iter().filter(|field| matches!(field.role, FieldRole::Label)) {
        hash_value(example, &field.name, &kin_value(io, example, &field.name)?, &mut hasher);
    }
    Ok(hasher.finish())
}

/// A hash that the examples share which agree in a field. One that has nothing there agrees with none.
pub(crate) fn kin_in_field(io: &Io, example: &Example<'_, Clip>, field: &str) -> Result<u64> {
    let (value, mut hasher) = (kin_value(io, example, field)?, Xxh3Default::new());
    hash_value(example, field, &value, &mut hasher);
    if value.trim().is_empty() { Err(lacks(field)) } else { Ok(hasher.finish()) }
}

/// An example's own value in a field, or else that of its first supervision with one.
pub(crate) fn kin_value(io: &Io, example: &Example<'_, Clip>, field: &str) -> Result<String> {
    match example.supervisions.iter().find_map(|own| own.field(field)) {
        Some(value) if example.field(field).is_err() => Ok(value.into()),
        _ => Ok(value_of(io, example, field)?.text()?.into()),
    }
}

/// A speaker's name that holds only within one recording goes with that recording.
fn hash_value(example: &Example<'_, Clip>, field: &str, value: &str, hasher: &mut Xxh3Default) {
    value.hash(hasher);
    if example.supervisions.iter().any(|own| own.speaker().is_some() && own.speaker() == own.field(field)) {
        speaker_scope(example).inspect(|recording| recording.hash(hasher));
    }
}

/// Makes an example fit to be joined: its supervisions end with it, and hold all its text.
fn as_turns<'a>(
    PlacedExample { mut example, seconds, .. }: PlacedExample<'a>,
    fields: &[ReadField],
) -> Example<'a, Clip> {
    example.supervisions.retain(|own| own.is_heard_in(0.0..seconds));
    for field in fields.iter().filter(|own| own.is_transcript()) {
        if example.supervisions.len() > 1 && example.field(&field.name).is_ok() {
            // A neighbour's turn that reaches into a cut is heard only that far, and its text is the neighbour's.
            let is_mute = |own: &Supervision| own.stands_out_of(seconds) || own.field(&field.name).is_none();
            for own in example.supervisions.iter_mut().filter(|own| is_mute(own)) {
                *own = std::mem::take(own).with(&field.name, "");
            }
        }
    }
    for own in &mut example.supervisions {
        (own.start, own.end) = (own.start.max(0.0), own.end.min(seconds));
    }
    example.fields.retain(|(name, _)| !fields.iter().any(|own| own.name == *name && own.is_joined()));
    example
}

/// Puts its recording before each name that several people of the parts have, such as `SPEAKER_00`.
fn tell_namesakes_apart(parts: &mut [PlacedExample<'_>]) {
    if parts.iter().all(|own| speaker_scope(&own.example).is_none()) {
        return;
    }
    let scopes = Vec::from_iter(parts.iter().map(|own| speaker_scope(&own.example).map(<[u8]>::to_vec)));
    let mut bearers = HashMap::<String, (&Option<Vec<u8>>, bool)>::new();
    for (own, scope) in parts.iter().zip(&scopes) {
        for name in own.example.supervisions.iter().filter_map(Supervision::speaker) {
            let (first, is_shared) = bearers.entry(name.into()).or_insert((scope, false));
            *is_shared |= *first != scope;
        }
    }
    for (own, recording) in
        parts.iter_mut().zip(&scopes).filter_map(|(own, scope)| Some((own, scope.as_ref()?)))
    {
        let fields = own.example.supervisions.iter_mut().flat_map(|turn| &mut turn.fields);
        for (_, name) in fields.filter(|(field, name)| field == "speaker" && bearers[name].1) {
            *name = format!("{}/{name}", String::from_utf8_lossy(recording));
        }
    }
}

fn keeps_time(fields: &[ReadField], track: &Track<'_, Clip>) -> bool {
    fields.iter().any(|own| own.name == track.field && own.keeps_time())
}

/// The parts in a row. Panics if there is none.
pub(crate) fn concatenated<'a>(mut parts: Vec<PlacedExample<'a>>, fields: &[ReadField]) -> Example<'a, Clip> {
    tell_namesakes_apart(&mut parts);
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
