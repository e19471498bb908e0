//! Turns the records of every format into examples, with the fields that a reader wants.

use std::sync::Arc;

use framefeed_core::value::Value;
use framefeed_core::{Error, Example, Field, Location, Result, Supervision, Track};
use framefeed_corpus::{
    ArrayReader, Clip, ClipReader, DURATION, Declared, ExampleList, ListIdentity, SPLITS, SUPERVISIONS,
};

use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, Record};
use crate::manifest::Manifest;
use crate::names::SUPERVISION_FIELDS;
use crate::splits;

/// The fields that examples are to have. A manifest may have many more, which are never parsed.
#[derive(Default)]
pub struct WantedFields<'a> {
    /// The fields that hold audio, each with the stream's name and the reader that is to read it.
    pub audio: Vec<(&'a str, &'a str, &'a ClipReader)>,
    /// The fields that hold stored arrays, each with its reader.
    pub arrays: Vec<(&'a str, &'a ArrayReader)>,
    /// The others. [`SPLITS`], [`DURATION`] and [`SUPERVISIONS`] are worked out from whatever the format has.
    pub values: Vec<&'a str>,
}

/// One listing of a manifest, as a list of examples.
struct ListedExamples {
    manifest: Arc<Manifest>,
    listing: usize,
    audio: Vec<(String, AudioPaths)>,
    arrays: Vec<(String, AudioPaths)>,
    values: Arc<[String]>,
    /// The fields of a supervision that this corpus has, each with its name here.
    supervised: Arc<[(&'static str, String)]>,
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
            indexmap::IndexSet::<_>::from_iter(&wanted.values).into_iter().map(|&own| own.into()).collect();
        let fields = SUPERVISION_FIELDS.into_iter().filter(|_| wanted.values.contains(&SUPERVISIONS));
        let supervised: Arc<[_]> =
            fields.filter_map(|(field, names)| Some((field, self.field_among(names)?))).collect();
        let list = |listing: usize| {
            let paths = |&(field, has_placeholders): &(&str, bool)| {
                let mut paths = self.audio_paths(&*self.listings[listing], field);
                paths.has_placeholders = has_placeholders;
                (field.to_owned(), paths)
            };
            let audio = audio.iter().map(paths).collect();
            let arrays = wanted.arrays.iter().map(|&(field, _)| paths(&(field, false))).collect();
            let (manifest, values, supervised) = (self.clone(), values.clone(), supervised.clone());
            Box::new(ListedExamples { manifest, listing, audio, arrays, values, supervised }) as _
        };
        Ok((0..self.listings.len()).map(list).collect())
    }
}

impl ListedExamples {
    fn listing(&self) -> &dyn Listing {
        &*self.manifest.listings[self.listing]
    }

    fn field(&self, record: &dyn Record, name: &str) -> Result<Option<Field<Clip>>> {
        let value = match name {
            SPLITS => Some(Value::string(splits::names_of(self.listing(), record).into_bytes())),
            DURATION => self.declared_seconds(record)?,
            _ if let Some(tag) = self.manifest.options.tags.get(name) => Some(tag),
            "text" if let Some(file) = record.text_file() => return Ok(Some(Field::File(file))),
            _ => record.value(name)?,
        };
        Ok(value.map(|value| Field::Value(value.into_owned())))
    }

    fn supervisions(&self, record: &dyn Record) -> Result<Vec<Supervision>> {
        if let Some(listed) = record.supervisions()? {
            return Ok(listed);
        }
        let mut whole = Supervision::new(0.0, f64::INFINITY);
        for (field, name) in self.supervised.iter() {
            if let Some(value) = record.tagged_value(name, &self.manifest.options.tags)? {
                whole = whole.with(*field, value.text()?);
            }
        }
        Ok(vec![whole])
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

impl ExampleList for ListedExamples {
    fn num_rows(&self) -> usize {
        self.listing().len()
    }

    fn example(&self, row: usize) -> Result<Option<Example<'_, Clip>>> {
        let record = self.listing().record(row)?;
        if record.is_left_out() {
            return Ok(None);
        }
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
        for name in self.values.iter() {
            let field = match &**name {
                SUPERVISIONS => {
                    self.supervisions(&*record).map(|own| example.supervisions = own).map(|()| None)
                }
                _ => self.field(&*record, name),
            };
            if let Some(field) = field.unwrap_or_else(|fault| Some(Field::Fault(fault))) {
                example.fields.push((name, field));
            }
        }
        Ok(Some(example))
    }

    fn locate(&self, row: usize) -> Location {
        self.listing().locate(row)
    }

    fn identity(&self) -> ListIdentity {
        let options = &self.manifest.options;
        let audio =
            self.audio.iter().map(|(_, paths)| (&paths.extension, paths.rate, paths.has_placeholders));
        ListIdentity {
            files: self.listing().files(),
            rules: self.audio.iter().map(|(_, paths)| paths.rules.clone()).collect(),
            settings: format!(
                "{:?}",
                (
                    self.manifest.format,
                    &options.table,
                    options.files.root.is_some(),
                    Vec::from_iter(audio),
                    &options.tags
                )
            ),
        }
    }

    /// The first list speaks for all, since some warnings compare the files of a corpus.
    fn warnings(&self) -> Vec<Error> {
        let all = (self.listing == 0)
            .then(|| self.manifest.warnings().into_iter().chain(self.manifest.shortfall()));
        all.into_iter().flatten().collect()
    }

    fn has_pieces(&self) -> bool {
        self.listing().has_pieces()
    }

    fn is_scattered(&self) -> Option<bool> {
        self.listing().is_scattered()
    }
}
