//! Gives an example its supervisions and regions: those of files beside the corpus, or else its row's own.

use std::collections::BTreeMap;
use std::sync::Mutex;

use framefeed_core::sync::lock;
use framefeed_core::value::Value;
use framefeed_core::{Error, Example, Field, Result, Supervision};
use framefeed_corpus::{AudioOptions, Clip, ClipSpan, Notices, SPEAKER_SCOPE, SUPERVISIONS};
use indexmap::IndexMap;

use crate::audio_paths::AudioPaths;
use crate::listing::Record;
use crate::manifest::Manifest;
use crate::names::SUPERVISION_FIELDS;
use crate::speaker_scope::SpeakerScope;
use crate::timed::{RowQuery, RowTimes, TimedFiles};

/// The fields that hold for each of several supervisions if they hold for their row.
const SHARED_FIELDS: [&str; 3] = ["speaker", "language", "gender"];

/// What the supervisions of one corpus are to have.
pub(crate) struct Supervised {
    /// The fields that they get from their rows, each with its name in this corpus.
    lent: Vec<(String, String)>,
    /// The wanted fields that files of timed text have.
    timed: Vec<String>,
    /// The field of the audio whose time those files count.
    pub(crate) audio: String,
    /// How the streams read that audio.
    options: Vec<AudioOptions>,
    pub(crate) for_windows: bool,
    /// The warnings about the first rows that list a supervision outside their recording, by listing and row.
    outside: Mutex<BTreeMap<(usize, usize), Error>>,
}

/// One row of a manifest.
pub(crate) struct ManifestRow<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) listing: usize,
    pub(crate) row: usize,
    pub(crate) record: &'a dyn Record,
    /// How the paths of [`Supervised::audio`] are read.
    pub(crate) paths: &'a AudioPaths,
}

impl Supervised {
    /// `None` unless supervisions are among the `wanted` fields, or only they have one of those. `audio` lists the
    /// wanted fields of audio, each with how a stream reads it.
    pub(crate) fn new(
        manifest: &Manifest,
        wanted: &[String],
        audio: &[(&str, &AudioOptions)],
        for_windows: bool,
    ) -> Result<Option<Self>> {
        let asked = || wanted.iter().filter(|name| !name.starts_with('\0'));
        let mut is_needed = wanted.iter().any(|name| name == SUPERVISIONS);
        for field in asked() {
            is_needed = is_needed || manifest.has_only_in_supervisions(field)?;
        }
        if !is_needed {
            return Ok(None);
        }
        let usual = SUPERVISION_FIELDS.into_iter();
        let mut lent: IndexMap<_, _> =
            usual.filter_map(|(field, names)| Some((field.into(), manifest.field_among(names)?))).collect();
        asked().for_each(|own| _ = lent.entry(own.clone()).or_insert_with(|| own.clone()));

        let own = manifest
            .audio_field()
            .filter(|own| audio.is_empty() || audio.iter().any(|other| other.0 == *own));
        let field = own.or(audio.first().map(|own| own.0)).unwrap_or("audio");
        let files = manifest.timed_files()?;
        files.sources().try_for_each(|source| source.join(&manifest.rows_with(field)))?;
        Ok(Some(Self {
            lent: lent.into_iter().collect(),
            timed: asked().filter(|own| files.have(own)).cloned().collect(),
            audio: field.into(),
            options: audio.iter().filter(|own| own.0 == field).map(|own| own.1.clone()).collect(),
            for_windows,
            outside: Mutex::default(),
        }))
    }

    /// `example` has its tracks and its own fields already.
    pub(crate) fn add_to<'a>(&'a self, example: &mut Example<'a, Clip>, row: &ManifestRow<'_>) {
        let lacks =
            |example: &Example<'_, Clip>, field: &str| example.fields.iter().all(|own| own.0 != field);
        // The index and the reader watch only those files that the example names.
        let file = row.record.text_file().filter(|_| lacks(example, "text"));
        let file = file.filter(|_| row.manifest.options.supervisions.is_empty());
        example.fields.extend(file.map(|file| ("text", Field::File(file))));

        let (stand_in, is_for_all) = match self.times(example, row) {
            Ok(RowTimes { supervisions, regions, cut_text }) => {
                (example.supervisions, example.regions) = (supervisions.unwrap_or_default(), regions);
                let is_silent = example.supervisions.is_empty() && !self.for_windows;
                (
                    cut_text.map(Field::Fault).or(is_silent.then(|| Field::Value(Value::string(&b""[..])))),
                    false,
                )
            }
            Err(fault) => {
                example.fields.push((SUPERVISIONS, Field::Fault(fault.clone())));
                (Some(Field::Fault(fault)), true)
            }
        };
        if has_local_speakers(&example.supervisions, row) {
            let recording = row.record.recording().map_or_else(|_| example.key.clone(), Into::into);
            example.fields.push((SPEAKER_SCOPE, Field::Value(Value::string(recording))));
        }
        let Some(stand_in) = stand_in else { return };
        for field in self.timed.iter().filter(|own| is_for_all || *own == "text") {
            if lacks(example, field) {
                example.fields.push((field, stand_in.clone()));
            }
        }
    }

    fn times(&self, example: &Example<'_, Clip>, row: &ManifestRow<'_>) -> Result<RowTimes> {
        let (files, record) = (row.manifest.timed_files()?, row.record);
        let mut times = match files.sources().next() {
            Some(_) => self.in_files(files, example, row)?,
            None => RowTimes::default(),
        };
        let is_own = times.supervisions.is_none();
        let listed = times.supervisions.take().map_or_else(|| record.supervisions(), |own| Ok(Some(own)))?;
        let mut all = listed.unwrap_or_else(|| vec![Supervision::new(0.0, f64::INFINITY)]);
        if is_own && !self.for_windows {
            self.note_outside(&all, example, row);
        }
        for (field, name) in &self.lent {
            let is_lent = (is_own && all.len() == 1) || SHARED_FIELDS.contains(&&**field);
            let value = match record.tag(name, &row.manifest.options.tags) {
                None if !is_lent || all.is_empty() || all.iter().any(|own| own.field(field).is_some()) => {
                    None
                }
                None if is_own => record.value(name)?,
                None => record.value(name).ok().flatten(),
                tag => tag,
            };
            if let Some(text) = value.as_ref().map(Value::text).transpose()? {
                all = all.into_iter().map(|own| own.with(field, text)).collect();
            }
        }
        let regions =
            if files.regions.is_some() { times.regions } else { times.regions.or(record.regions()?) };
        Ok(RowTimes { supervisions: Some(all), regions, cut_text: times.cut_text })
    }

    fn note_outside(&self, listed: &[Supervision], example: &Example<'_, Clip>, row: &ManifestRow<'_>) {
        let Some(recording) = row.record.recording_stretch() else { return };
        if let Some(fault) = listed.iter().find_map(|own| own.check_within(recording.clone()).err()) {
            let at = row.manifest.listings[row.listing].locate(row.row);
            let mut outside = lock(&self.outside);
            outside.insert((row.listing, row.row), fault.for_key(&example.key).at(at));
            if outside.len() > Notices::NAMED {
                outside.pop_last();
            }
        }
    }

    /// What the user should hear of, once every row has been parsed.
    pub(crate) fn warnings(&self, manifest: &Manifest) -> Vec<Error> {
        let of_files = manifest.timed_files().into_iter().flat_map(|files| files.warnings(self.for_windows));
        of_files.chain(lock(&self.outside).values().cloned()).collect()
    }

    fn in_files(
        &self,
        files: &TimedFiles,
        example: &Example<'_, Clip>,
        row: &ManifestRow<'_>,
    ) -> Result<RowTimes> {
        let read = example.tracks.iter().find(|track| track.field == self.audio).map(|track| &track.clip);
        let unread = match read {
            Some(_) => None,
            None => match row.record.complete_clip(&self.audio, row.paths) {
                Ok(Some(clip)) => Some(clip),
                missing => stated_stretch(row.record).map_err(|fault| missing.err().unwrap_or(fault))?,
            },
        };
        let (clip, options) = (read.or(unread.as_ref()), &self.options);
        files.of_row(&RowQuery { listing: row.listing, row: row.row, clip, options }, self.for_windows)
    }
}

/// Whether the names of a row's speakers hold only within its recording.
fn has_local_speakers(supervisions: &[Supervision], row: &ManifestRow<'_>) -> bool {
    let manifest = row.manifest;
    let is_of_turns = row.record.has_packed_turns()
        || manifest.timed_files().is_ok_and(|files| files.supervisions.is_some());
    let scope = |name| manifest.options.speaker_scope.unwrap_or_else(|| SpeakerScope::of(name, is_of_turns));
    supervisions.iter().filter_map(Supervision::speaker).any(|name| scope(name) == SpeakerScope::Recording)
}

/// Where in its recording a row without audio lies, as a clip of no file. `None` if it is all of it.
fn stated_stretch(record: &dyn Record) -> Result<Option<Clip>> {
    match (record.value("start")?, record.value("duration")?) {
        (Some(start), Some(duration)) => {
            Ok(Some(Clip { span: ClipSpan::Rounded(start.number()?, duration.number()?), ..Clip::default() }))
        }
        _ if record.key()? == record.recording()? => Ok(None),
        _ => Err(Error::malformed("the row has no audio, so nothing tells where in its recording it lies")),
    }
}
