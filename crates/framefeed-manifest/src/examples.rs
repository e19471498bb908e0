//! Turns the records of every format into examples, with the fields that a reader wants.

use std::sync::{Arc, OnceLock};

use framefeed_core::value::Value;
use framefeed_core::{Error, Example, Field, Location, Result, Track};
use framefeed_corpus::{
    ArrayReader, AudioOptions, Clip, ClipReader, DURATION, Declared, Description, ExampleList, ListIdentity,
    OwnRows, RECORDING, RECORDING_ID, RowFields, RowVisitor, SPLITS, SUPERVISIONS,
};
use framefeed_io::files::StampedFile;
use indexmap::IndexSet;

use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, Record};
use crate::manifest::Manifest;
use crate::splits;
use crate::supervised::{ManifestRow, Supervised};
use crate::tags::Tags;
use crate::timed::TimedFiles;

/// The fields that examples are to have. A manifest may have many more, which are never parsed.
#[derive(Default)]
pub struct WantedFields<'a> {
    /// The fields that hold audio, each with the stream's name and the reader that is to read it.
    pub audio: Vec<(&'a str, &'a str, &'a ClipReader)>,
    /// The fields that hold stored arrays, each with its reader.
    pub arrays: Vec<(&'a str, &'a ArrayReader)>,
    /// The others. [`SPLITS`], [`DURATION`], [`RECORDING`], [`RECORDING_ID`] and [`SUPERVISIONS`] are worked out from whatever the
    /// format has.
    pub values: Vec<&'a str>,
    /// Whether the rows are to be cut into windows, which hold supervisions against their recordings themselves.
    pub for_windows: bool,
}

/// One listing of a manifest, as a list of examples.
struct ListedExamples {
    manifest: Arc<Manifest>,
    listing: usize,
    audio: Vec<(String, AudioPaths)>,
    arrays: Vec<(String, AudioPaths)>,
    values: Arc<[String]>,
    /// If supervisions are wanted, with how the paths of their audio are read.
    supervised: Option<(Arc<Supervised>, AudioPaths)>,
    unwanted: Arc<UnwantedSupervisions>,
}

/// The supervisions of a corpus whose streams need none. They are read only if an example is to be described.
struct UnwantedSupervisions {
    /// The wanted fields of audio, each with how a stream reads it.
    audio: Vec<(String, AudioOptions)>,
    read: OnceLock<Result<Option<Supervised>>>,
}

impl UnwantedSupervisions {
    fn get(&self, manifest: &Manifest) -> Result<Option<&Supervised>> {
        let audio = Vec::from_iter(self.audio.iter().map(|(field, options)| (&**field, options)));
        let read = self.read.get_or_init(|| Supervised::new(manifest, &[SUPERVISIONS.into()], &audio, false));
        read.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }
}

impl Manifest {
    /// Its utterances as examples, in one list for each of its files.
    pub fn example_lists(self: &Arc<Self>, wanted: &WantedFields<'_>) -> Result<Vec<Box<dyn ExampleList>>> {
        let mut audio: Vec<(&str, bool)> = Vec::new();
        for &(field, stream, reader) in &wanted.audio {
            let has_placeholders = self
                .introduce(field, reader)
                .map_err(|error| error.context(format_args!("stream `{stream}`")))?;
            audio.extend(audio.iter().all(|own| own.0 != field).then_some((field, has_placeholders)));
        }
        for &(field, reader) in &wanted.arrays {
            reader.trust(&self.sample_arrays(field)?);
        }
        let values: Arc<[String]> =
            IndexSet::<_>::from_iter(&wanted.values).into_iter().map(|&own| own.into()).collect();
        let options: Vec<_> =
            wanted.audio.iter().map(|&(field, _, reader)| (field, reader.options())).collect();
        let supervised = Supervised::new(self, &values, &options, wanted.for_windows)?.map(Arc::new);
        let owned = options.iter().map(|&(field, options)| (field.into(), options.clone()));
        let unwanted = Arc::new(UnwantedSupervisions { audio: owned.collect(), read: OnceLock::new() });
        let list = |listing: usize| {
            let paths = |&(field, has_placeholders): &(&str, bool)| {
                let mut paths = self.audio_paths(&*self.listings[listing], field);
                paths.has_placeholders = has_placeholders;
                (field.to_owned(), paths)
            };
            let audio = audio.iter().map(paths).collect();
            let arrays = wanted.arrays.iter().map(|&(field, _)| paths(&(field, false))).collect();
            let supervised = supervised.as_ref().map(|own| (own.clone(), paths(&(&own.audio, false)).1));
            let (manifest, values, unwanted) = (self.clone(), values.clone(), unwanted.clone());
            Box::new(ListedExamples { manifest, listing, audio, arrays, values, supervised, unwanted }) as _
        };
        Ok((0..self.listings.len()).map(list).collect())
    }
}

impl ListedExamples {
    fn listing(&self) -> &dyn Listing {
        &*self.manifest.listings[self.listing]
    }

    /// The files of timed text that its examples are made with, if there are any.
    fn timed_files(&self) -> Option<(&Supervised, &TimedFiles)> {
        let (supervised, _) = self.supervised.as_ref()?;
        Some((&**supervised, self.manifest.timed_files().ok().filter(|own| own.sources().next().is_some())?))
    }

    /// It is never `None`, and has the type of [`ExampleList::example`] so that the large value is not moved again.
    fn example_of(&self, record: &dyn Record, row: usize) -> Result<Option<Example<'_, Clip>>> {
        let mut example = Example::new(record.key()?);
        for (field, paths) in &self.audio {
            match record.complete_clip(field, paths) {
                Ok(Some(clip)) => example.tracks.push(Track::new(field, clip)),
                Ok(None) => {}
                Err(fault) => example.fields.push((field, Field::Fault(fault))),
            }
        }
        for (field, paths) in &self.arrays {
            let array = record.array(field, paths).transpose();
            let array = array.map(|own| own.map_or_else(Field::Fault, |array| Field::Array(array.into())));
            example.fields.extend(array.map(|array| (&**field, array)));
        }
        for name in self.values.iter().filter(|name| *name != SUPERVISIONS) {
            if let Some(field) = self.field(record, name).unwrap_or_else(|fault| Some(Field::Fault(fault))) {
                example.fields.push((name, field));
            }
        }
        if let Some((supervised, paths)) = &self.supervised {
            let (manifest, listing) = (&*self.manifest, self.listing);
            supervised.add_to(&mut example, &ManifestRow { manifest, listing, row, record, paths });
        }
        Ok(Some(example))
    }

    fn description(&self, row: usize) -> Result<Description> {
        let (manifest, listing, record) = (&*self.manifest, self.listing, &*self.listing().record(row)?);
        let mut example = self.example_of(record, row)?.expect("it is never `None`");
        if self.supervised.is_none()
            && let Some(supervised) = self.unwanted.get(manifest)?
        {
            let paths = &manifest.audio_paths(self.listing(), &supervised.audio);
            supervised.add_to(&mut example, &ManifestRow { manifest, listing, row, record, paths });
        }
        Ok(Description::of(manifest.io(), example, manifest.typed_fields(record)?))
    }

    fn field(&self, record: &dyn Record, name: &str) -> Result<Option<Field<Clip>>> {
        let value = match name {
            SPLITS => Some(Value::string(splits::names_of(self.listing(), record).into_bytes())),
            RECORDING_ID if record.is_known_by_file() => None,
            RECORDING | RECORDING_ID => Some(Value::string(record.recording()?)),
            DURATION => self.declared_seconds(record)?,
            _ if let Some(tag) = record.tag(name, &self.manifest.options.tags) => Some(tag),
            "text" if let Some(file) = record.text_file() => return Ok(Some(Field::File(file))),
            _ => record.value(name)?,
        };
        Ok(value.map(|value| Field::Value(value.into_owned())))
    }

    fn declared_seconds<'a>(&self, record: &'a dyn Record) -> Result<Option<Value<'a>>> {
        let clip =
            self.listing().audio_field().and_then(|field| record.clip(field, &AudioPaths::default()).ok()?);
        match clip.and_then(|clip| clip.declared) {
            Some(Declared::Seconds(seconds)) => Ok(Some(Value::plain(seconds.to_string().into_bytes()))),
            _ => record.value("duration"),
        }
    }
}

struct TaggedRecord<'a>(&'a dyn Record, &'a Tags);

impl RowFields for TaggedRecord<'_> {
    fn get(&self, field: &str) -> Result<Option<Value<'_>>> {
        self.0.tagged_value(field, self.1)
    }
}

impl ExampleList for ListedExamples {
    fn num_rows(&self) -> usize {
        self.listing().len()
    }

    fn example(&self, row: usize) -> Result<Option<Example<'_, Clip>>> {
        let record = self.listing().record(row)?;
        if record.is_left_out() { Ok(None) } else { self.example_of(&*record, row) }
    }

    fn describe(&self, row: usize) -> Option<Result<Description>> {
        Some(self.description(row))
    }

    fn visit(&self, row: usize, visit: &mut RowVisitor<'_>) {
        match self.listing().record(row) {
            Ok(record) if record.is_left_out() => visit(&Ok(None), &()),
            Ok(record) => {
                visit(&self.example_of(&*record, row), &TaggedRecord(&*record, &self.manifest.options.tags))
            }
            Err(fault) => visit(&Err(fault), &()),
        }
    }

    fn own_filter(&self, row: usize) -> &'static str {
        self.listing().own_filter(row)
    }

    fn passed_over(&self, row: usize) -> Option<Example<'_, Clip>> {
        self.example_of(&*self.listing().record(row).ok()?, row).ok()?
    }

    /// Shards have their supervisions from a corpus that was read with the same rule.
    fn tells_silence(&self) -> bool {
        self.timed_files().is_some() || self.manifest.format == "webdataset"
    }

    fn locate(&self, row: usize) -> Location {
        self.listing().locate(row)
    }

    fn identity(&self) -> ListIdentity {
        let mut identity = self.manifest.identity(self.listing(), self.audio.iter().map(|(_, paths)| paths));
        // The first list speaks for all, since the files may be as many as the lists.
        if let (0, Some((supervised, files))) = (self.listing, self.timed_files()) {
            identity.files.splice(..0, files.files().cloned());
            let roles =
                [&files.supervisions, &files.regions].map(|own| own.as_ref().map(|own| own.files().len()));
            identity.settings +=
                &format!("{:?}", (roles, &self.manifest.options.tiers, supervised.for_windows));
        }
        identity
    }

    fn files_of(&self, rows: &[usize]) -> Vec<StampedFile> {
        let timed = self.timed_files().into_iter().flat_map(|(_, files)| files.files().cloned());
        self.listing().files_of(rows).into_iter().chain(timed).collect()
    }

    /// The first list speaks for all, since some warnings compare the files of a corpus.
    fn warnings(&self) -> Vec<Error> {
        let all = (self.listing == 0)
            .then(|| self.manifest.warnings().into_iter().chain(self.manifest.shortfall()));
        let supervised = self.supervised.iter().filter(|_| self.listing == 0);
        let timed = supervised.flat_map(|(own, _)| own.warnings(&self.manifest));
        all.into_iter().flatten().chain(timed).collect()
    }

    fn is_shard(&self) -> bool {
        self.listing().is_shard()
    }

    fn own_rows(&self) -> Option<OwnRows> {
        self.manifest.own_rows.get(self.listing).cloned()
    }

    fn conclusions(&self) -> Vec<(String, String)> {
        let of_audio = |(field, paths): &(String, AudioPaths)| {
            (format!("whether the durations of `{field}` are real"), paths.has_placeholders.to_string())
        };
        let shared = self.audio.iter().map(of_audio).chain(self.manifest.conclusions());
        shared.filter(|_| self.listing == 0).chain(self.listing().conclusions()).collect()
    }

    fn has_pieces(&self) -> bool {
        self.listing().has_pieces()
    }

    fn is_scattered(&self) -> Option<bool> {
        self.listing().is_scattered()
    }
}
