//! Turns the records of every format into examples, with the fields that a reader wants.

use std::sync::Arc;

use framefeed_core::value::Value;
use framefeed_core::{Error, Example, Field, Location, Result, Supervision, Track};
use framefeed_corpus::{
    ArrayReader, Clip, ClipReader, DURATION, Declared, ExampleList, ListIdentity, RECORDING, SPLITS,
    SUPERVISIONS,
};
use indexmap::{IndexMap, IndexSet};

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
    /// The others. [`SPLITS`], [`DURATION`], [`RECORDING`] and [`SUPERVISIONS`] are worked out from whatever the
    /// format has.
    pub values: Vec<&'a str>,
}

/// One listing of a manifest, as a list of examples.
struct ListedExamples {
    manifest: Arc<Manifest>,
    listing: usize,
    audio: Vec<(String, AudioPaths)>,
    arrays: Vec<(String, AudioPaths)>,
    values: Arc<[String]>,
    /// The fields that supervisions get from their rows, each with its name in this corpus.
    supervised: Arc<[(String, String)]>,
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
        let supervised = self.supervised_fields(&values);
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

    /// The usual fields of a supervision and all the `wanted` ones, if supervisions are among those.
    fn supervised_fields(&self, wanted: &[String]) -> Arc<[(String, String)]> {
        if !wanted.iter().any(|name| name == SUPERVISIONS) {
            return Arc::default();
        }
        let usual = SUPERVISION_FIELDS.into_iter();
        let mut fields: IndexMap<_, _> =
            usual.filter_map(|(field, names)| Some((field.into(), self.field_among(names)?))).collect();
        fields.extend(
            wanted.iter().filter(|name| !name.starts_with('\0')).map(|own| (own.clone(), own.clone())),
        );
        fields.into_iter().collect()
    }
}

impl ListedExamples {
    fn listing(&self) -> &dyn Listing {
        &*self.manifest.listings[self.listing]
    }

    fn field(&self, record: &dyn Record, name: &str) -> Result<Option<Field<Clip>>> {
        let value = match name {
            SPLITS => Some(Value::string(splits::names_of(self.listing(), record).into_bytes())),
            RECORDING => Some(Value::string(record.recording()?)),
            DURATION => self.declared_seconds(record)?,
            _ if let Some(tag) = self.manifest.options.tags.get(name) => Some(tag),
            "text" if let Some(file) = record.text_file() => return Ok(Some(Field::File(file))),
            _ => record.value(name)?,
        };
        Ok(value.map(|value| Field::Value(value.into_owned())))
    }

    /// Those that a row lists, or else one over all of it. They get its tags, and its fields that none of them has.
    fn supervisions(&self, record: &dyn Record) -> Result<Vec<Supervision>> {
        let mut all = record.supervisions()?.unwrap_or_else(|| vec![Supervision::new(0.0, f64::INFINITY)]);
        for (field, name) in self.supervised.iter() {
            let value = match self.manifest.options.tags.get(name) {
                None if all.is_empty() || all.iter().any(|own| own.field(field).is_some()) => None,
                None => record.value(name)?,
                tag => tag,
            };
            if let Some(text) = value.as_ref().map(Value::text).transpose()? {
                all = all.into_iter().map(|own| own.with(field, text)).collect();
            }
        }
        Ok(all)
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
                    // The index and the reader watch only those files that the example names.
                    let file = record.text_file().filter(|_| !self.values.iter().any(|own| own == "text"));
                    example.fields.extend(file.map(|file| ("text", Field::File(file))));
                    let timed = self.supervisions(&*record).and_then(|own| Ok((own, record.regions()?)));
                    timed.map(|own| (example.supervisions, example.regions) = own).map(|()| None)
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
