//! What the headers of some files from all over a corpus tell: its rates, and whether its durations are real.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use framefeed_core::Result;
use framefeed_core::sync::lock;
use framefeed_corpus::{AudioOptions, Clip, ClipReader, Survey, mixed_rates};
use framefeed_io::files::{self, remote};
use indexmap::IndexSet;

use super::Manifest;

/// The utterances that every opening looks at.
const AT_OPEN: usize = 16;
/// The utterances whose commonest rate stands for the corpus's.
const FOR_A_RATE: usize = 256;
/// MP3 and Ogg must be read whole for their length. A sample ends early once it has read this much for each
/// utterance that it was to have.
const WALKED_BYTES: u64 = 2 << 20;

/// Up to `count` of `len` places. The golden ratio spreads every start of the list evenly, and falls in step with
/// no pattern in the corpus.
fn spread(len: usize, count: usize) -> IndexSet<usize> {
    let step = (5_f64.sqrt() - 1.0) / 2.0;
    let places = (0..3 * count).map(|number| ((number as f64 * step).fract() * len as f64) as usize);
    let mut places: IndexSet<_> = places.chain(0..count).filter(|&place| place < len).collect();
    places.truncate(count);
    places
}

/// Durations that were rounded, even down to whole seconds, are no placeholders.
fn are_placeholders(surveys: &[Survey]) -> bool {
    let pairs: Vec<_> = surveys.iter().filter_map(|survey| survey.declared_and_true_seconds).collect();
    let slack = if pairs.iter().all(|pair| pair.0 == pairs[0].0) { 0.5 } else { 1.0 };
    let wrong = pairs.iter().filter(|(declared, found)| (declared - found).abs() > slack).count();
    wrong > 0 && 4 * wrong >= pairs.len()
}

impl Manifest {
    /// The rate that most of the audio in a field has, by a sample from the whole corpus; of several, the highest.
    pub fn commonest_rate(&self, field: &str) -> Result<u32> {
        let first = self.reader_of_first_clip(field, &AudioOptions::default())?.rate();
        let mut counts = BTreeMap::<_, usize>::new();
        self.survey(field, FOR_A_RATE)?
            .iter()
            .for_each(|survey| *counts.entry(survey.rate).or_default() += 1);
        Ok(counts.into_iter().max_by_key(|&(_, count)| count).map_or(first, |(rate, _)| rate))
    }

    /// How long the recording lasts that a usual second of the audio in a field is of, by a sample. So a few short files
    /// among long ones change nothing. It is 0 if none can be read.
    pub fn usual_seconds(&self, field: &str) -> Result<f64> {
        let mut all = Vec::from_iter(self.survey_at_open(field)?.iter().map(|survey| survey.seconds));
        all.sort_by(f64::total_cmp);
        let mut left = all.iter().sum::<f64>() / 2.0;
        let is_past_half = |seconds: &f64| {
            left -= seconds;
            left <= 0.0
        };
        Ok(all.into_iter().find(is_past_half).unwrap_or(0.0))
    }

    /// Fails if the sample has audio of another rate than `reader`, and nothing has asked for that one.
    pub(super) fn check_rates(&self, field: &str, reader: &ClipReader) -> Result<()> {
        if reader.resamples() {
            return Ok(());
        }
        let stated: Option<Vec<_>> = self.sample_clips(field, AT_OPEN).iter().map(|clip| clip.rate).collect();
        let rates = match stated {
            Some(rates) => rates,
            None => self.survey_at_open(field)?.iter().map(|survey| survey.rate).collect(),
        };
        if rates.iter().all(|&rate| rate == reader.rate()) {
            return Ok(());
        }
        Err(mixed_rates(rates.into_iter().chain([reader.rate()])).in_file(self.path()))
    }

    /// Shows the sample to the `reader` that is to read the field. Gives whether the lengths that the corpus
    /// declares are only placeholders.
    pub(crate) fn introduce(&self, field: &str, reader: &ClipReader) -> Result<bool> {
        let clips = self.sample_clips(field, AT_OPEN);
        clips.iter().for_each(|clip| reader.trust(clip));
        self.check_rates(field, reader)?;
        self.declares_placeholders(field, &clips)
    }

    /// Whether the lengths that it declares for its own audio are only placeholders.
    pub(crate) fn has_placeholders(&self) -> Result<bool> {
        let Some(field) = self.audio_field() else { return Ok(false) };
        self.declares_placeholders(field, &self.sample_clips(field, AT_OPEN))
    }

    fn declares_placeholders(&self, field: &str, clips: &[Clip]) -> Result<bool> {
        let is_planned_as_declared =
            |clip: &Clip| clip.is_whole_file() && clip.member.is_none() && clip.declared.is_some();
        Ok(clips.iter().any(is_planned_as_declared) && are_placeholders(&self.survey_at_open(field)?))
    }

    pub(super) fn sample_clips(&self, field: &str, count: usize) -> Vec<Clip> {
        let add = |end: &mut usize, len| Some(std::mem::replace(end, *end + len));
        let starts: Vec<_> = self.listings.iter().map(|listing| listing.len()).scan(0, add).collect();
        let (mut clips, mut paths) = (Vec::new(), HashMap::new());
        for place in spread(self.len(), count) {
            let number = starts.partition_point(|&start| start <= place) - 1;
            let listing = &*self.listings[number];
            let paths = paths.entry(number).or_insert_with(|| self.audio_paths(listing, field));
            let record = listing.record(place - starts[number]).ok().filter(|record| !record.is_left_out());
            clips.extend(record.and_then(|record| record.complete_clip(field, paths).ok()?));
        }
        clips
    }

    fn survey_at_open(&self, field: &str) -> Result<Arc<[Survey]>> {
        if let Some(known) = lock(&self.surveys).get(field) {
            return Ok(known.clone());
        }
        let surveys: Arc<[_]> = self.survey(field, AT_OPEN)?.into();
        lock(&self.surveys).insert(field.into(), surveys.clone());
        Ok(surveys)
    }

    /// Files that cannot be read have no say. Each round is twice as long as the one before.
    fn survey(&self, field: &str, count: usize) -> Result<Vec<Survey>> {
        let (clips, mut surveys) = (self.sample_clips(field, count), Vec::<Survey>::new());
        let (mut rest, mut round) = (&clips[..], 2);
        let walked = |surveys: &[Survey]| surveys.iter().map(|survey| survey.walked_bytes).sum::<u64>();
        while !rest.is_empty() && walked(&surveys) < WALKED_BYTES * count as u64 {
            let now = rest.split_off(..round.min(rest.len())).expect("it is within the list");
            let threads = if remote::url(&now[0].path).is_some() { 32 } else { 1 };
            for found in files::side_by_side(now, threads, |clip| clip.survey(self.io())) {
                match found {
                    Err(error) if error.is_fatal() => return Err(error),
                    found => surveys.extend(found),
                }
            }
            round *= 2;
        }
        Ok(surveys)
    }
}
