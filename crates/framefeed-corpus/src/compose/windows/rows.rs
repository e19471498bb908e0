//! Finds where in which recording each row of a corpus lies.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Example, Result, Supervision, lacks};
use framefeed_io::{Cached, Io, MemoryCache};
use xxhash_rust::xxh3::Xxh3Default;

use super::layout::TOUCH;
use super::stretches::Stretch;
use crate::audio::{Clip, ClipReader, ClipSpan};
use crate::compose::read_field::{FieldRole, FilterBySeconds, ReadField};
use crate::list::{ExampleList, RECORDING, RECORDING_ID, RowFields, supervisions, value_of};
use crate::select::CorpusSelection;

/// A row's list, and its number there.
pub(super) type RowPlace = (u32, u32);

/// A row, in seconds of its recording.
#[derive(Clone)]
pub(super) struct PlacedRow {
    pub(super) place: RowPlace,
    /// What all the rows of its recording share. A row that cannot be widened to its recording is one by itself.
    pub(super) recording: Option<u128>,
    /// What the recordings of one file's channels share, and whether this is of one channel.
    file: Option<(u128, bool)>,
    pub(super) recording_key: Vec<u8>,
    pub(super) recording_seconds: f64,
    pub(super) stretch: Stretch,
    /// `None` if it is left out. Then no window may have its time, since its speech would have no supervision.
    pub(super) contents: Option<RowContents>,
}

impl PlacedRow {
    /// How long its utterance lasts, or else its supervisions together. `None` if it is left out, or has none.
    fn spoken_seconds(&self) -> Option<f64> {
        let contents = self.contents.as_ref()?;
        let turns = contents.supervisions.iter().map(|own| own.end - own.start).reduce(|all, own| all + own);
        if contents.is_utterance { Some(self.stretch[1] - self.stretch[0]) } else { turns }
    }
}

#[derive(Clone)]
pub(super) struct RowContents {
    /// Whether it is one utterance, which tells nothing of the time around it. Any other row is a region.
    pub(super) is_utterance: bool,
    pub(super) supervisions: Vec<Supervision>,
    pub(super) regions: Option<Vec<Stretch>>,
    /// For each of the fields that are read, a hash of its value, if that is text.
    pub(super) values: Vec<Option<u128>>,
}

/// What has come of a row.
#[derive(Default)]
pub(super) struct RowOutcome<'a> {
    pub(super) placed: Option<PlacedRow>,
    /// The key of the filter that leaves it out.
    pub(super) filter: Option<&'a str>,
    pub(super) fault: Option<Error>,
}

pub(super) struct RowPlacer<'a> {
    pub(super) io: &'a Io,
    pub(super) fields: &'a [ReadField],
    pub(super) selections: &'a [CorpusSelection],
    pub(super) by_seconds: &'a dyn FilterBySeconds,
    /// The [`WholeAudio`] of the last clips, since the rows of a recording may be thousands.
    pub(super) recordings: MemoryCache,
}

/// All the audio that a clip is a stretch of, in whichever channel.
struct WholeAudio {
    /// It is the same however the path is spelled.
    identity: u128,
    seconds: f64,
}

impl Cached for WholeAudio {
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }
}

fn hash(value: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// All of the recording that a clip is a stretch of.
pub(super) fn widened(clip: Clip) -> Clip {
    Clip { span: ClipSpan::Whole, declared: None, ..clip }
}

/// What is said on all the channels of a file is heard on each, and the reverse. So where rows name a file both ways,
/// each of its recordings gets those of the other kind too.
pub(super) fn share_among_channels(recordings: &mut [Vec<PlacedRow>]) {
    let mut by_file = HashMap::<_, Vec<_>>::new();
    for (number, rows) in recordings.iter().enumerate() {
        rows[0].file.into_iter().for_each(|file| by_file.entry(file).or_default().push((number, rows.len())));
    }
    for number in 0..recordings.len() {
        let Some((file, is_of_one)) = recordings[number][0].file else { continue };
        if recordings[number].iter().all(|row| row.contents.is_none()) {
            continue;
        }
        for &(other, len) in by_file.get(&(file, !is_of_one)).into_iter().flatten() {
            let rows = recordings[other][..len].to_vec();
            recordings[number].extend(rows);
        }
    }
}

impl<'a> RowPlacer<'a> {
    fn recording_key(&self, example: &Example<'_, Clip>) -> Vec<u8> {
        let named = value_of(self.io, example, RECORDING).map(|key| key.bytes.to_vec());
        named.unwrap_or_else(|_| example.key.clone())
    }

    /// What comes of a row that its own list passes over.
    pub(super) fn passed_over(&self, list: &dyn ExampleList, place: RowPlace) -> RowOutcome<'a> {
        let segment = list
            .passed_over(place.1 as usize)
            .filter(|own| own.tracks.iter().any(|track| !track.clip.is_whole_file()));
        let placed =
            segment.and_then(|own| self.place(&own, place).ok().or_else(|| self.place_open(&own, place)));
        RowOutcome { placed, filter: Some(list.own_filter(place.1 as usize)), fault: None }
    }

    /// The time of a row that runs past its recording, which is all from its start on.
    fn place_open(&self, example: &Example<'_, Clip>, place: RowPlace) -> Option<PlacedRow> {
        let mut open = example.clone();
        open.tracks.iter_mut().for_each(|track| track.clip.span = track.clip.span.without_end());
        self.place(&open, place).ok()
    }

    pub(super) fn outcome(
        &self,
        example: &Example<'_, Clip>,
        fields: &dyn RowFields,
        place: RowPlace,
    ) -> RowOutcome<'a> {
        let recording_key = self.recording_key(example);
        let seconds = &mut || self.place(example, place).map(|row| row.stretch[1] - row.stretch[0]);
        let verdict = CorpusSelection::any_leaves_out(
            self.selections,
            (example, fields),
            Some(&recording_key),
            seconds,
        );
        let mut filter = verdict.as_ref().ok().copied().flatten();
        let is_whole_file = example.tracks.iter().all(|track| track.clip.is_whole_file());
        if filter.is_some() && is_whole_file {
            return RowOutcome { filter, ..RowOutcome::default() };
        }
        let mut placed = self.place(example, place);
        let fault = match (&mut placed, verdict) {
            (_, Ok(Some(_))) => None,
            (_, Err(fault)) => Some(fault),
            (Err(fault), _) => Some(fault.clone()),
            (Ok(row), _) => self.contents(example, row.stretch).map(|own| row.contents = Some(own)).err(),
        };
        if let Ok(row) = &mut placed
            && let Some(spoken) = row.spoken_seconds()
        {
            filter = self.by_seconds.leaves_out(example, spoken);
            row.contents.take_if(|_| filter.is_some());
        }
        let placed = placed.ok().or_else(|| self.place_open(example, place));
        let placed = placed.filter(|_| filter.is_none() || !is_whole_file);
        RowOutcome { placed, filter, fault: fault.map(|fault| fault.for_key(&example.key)) }
    }

    fn whole_audio(&self, field: &str, reader: &ClipReader, clip: &Clip) -> Result<Arc<WholeAudio>> {
        let Clip { path, bytes, member, channel, offset, effects, composite, rate, .. } = clip;
        let within = (bytes, offset, format!("{member:?} {effects:?} {composite:?}"));
        self.recordings.get(&(field, path, &within, channel, rate), || {
            // An object in a store has only the one name.
            let resolved = path.canonicalize();
            let identity = hash((resolved.as_ref().unwrap_or(path), &within));
            Ok(WholeAudio { identity, seconds: reader.stretch_of(&widened(clip.clone()))?.end })
        })
    }

    fn place(&self, example: &Example<'_, Clip>, place: RowPlace) -> Result<PlacedRow> {
        let (mut stretches, mut wholes, mut channels) = (Vec::new(), Vec::new(), Vec::new());
        for field in self.fields.iter().filter(|field| field.keeps_time()) {
            let Some(reader) = field.clip_reader() else {
                let time = example.array(&field.name)?.time.as_ref().ok_or_else(|| lacks("frame_shift"))?;
                stretches.push([0.0, time.frames.len() as f64 * time.frame_shift]);
                continue;
            };
            let clip = &example.tracks_of(&field.name)?[0].clip;
            let own = reader.stretch_of(clip)?;
            stretches.push([own.start, own.end]);
            wholes.push(self.whole_audio(&field.name, reader, clip)?);
            channels.push(clip.channel);
        }
        let [start, end] = stretches[0];
        if wholes.len() < stretches.len() || stretches.iter().any(|own| (own[0] - start).abs() >= 1e-3) {
            return Ok(PlacedRow {
                place,
                recording: None,
                file: None,
                recording_key: example.key.clone(),
                recording_seconds: end - start,
                stretch: [0.0, end - start],
                contents: None,
            });
        }
        let id = value_of(self.io, example, RECORDING_ID).ok().map(|own| hash(&own.bytes));
        let file = hash((id, Vec::from_iter(wholes.iter().map(|own| own.identity))));
        Ok(PlacedRow {
            place,
            recording: Some(hash((file, &channels))),
            file: Some((file, channels[0].is_some())),
            recording_key: self.recording_key(example),
            recording_seconds: wholes[0].seconds,
            stretch: [start, end],
            contents: None,
        })
    }

    fn contents(&self, example: &Example<'_, Clip>, [start, end]: Stretch) -> Result<RowContents> {
        let listed = supervisions(example)?;
        let covers = |own: &&Supervision| own.start.abs() <= TOUCH && own.end >= end - start - TOUCH;
        let utterance = listed.iter().find(covers);
        for field in self.fields.iter().filter(|field| field.is_transcript()) {
            // Speech without its text would pass for silence.
            if !listed.is_empty()
                && utterance
                    .map_or(listed, std::slice::from_ref)
                    .iter()
                    .all(|own| own.field(&field.name).is_none())
            {
                return Err(example.field(&field.name).err().unwrap_or_else(|| {
                    Error::new(
                        ErrorKind::MissingKey,
                        format!("no supervision has the times of `{}`", field.name),
                    )
                }));
            }
        }
        let in_recording = |own: &Supervision| {
            let ended =
                Supervision { end: if own.end.is_finite() { own.end } else { end - start }, ..own.clone() };
            ended.validate().map(|()| ended.shifted(start))
        };
        let value = |field: &ReadField| match field.role {
            FieldRole::Audio(_) | FieldRole::Frames | FieldRole::Transcript => None,
            _ => value_of(self.io, example, &field.name).ok().map(|value| hash(&value.bytes)),
        };
        let regions = example.regions.as_ref();
        Ok(RowContents {
            is_utterance: utterance.is_some(),
            supervisions: listed.iter().map(in_recording).collect::<Result<_>>()?,
            regions: regions.map(|all| all.iter().map(|own| [own.start + start, own.end + start]).collect()),
            values: self.fields.iter().map(value).collect(),
        })
    }
}
