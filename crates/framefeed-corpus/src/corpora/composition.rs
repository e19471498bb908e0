//! Readies the corpora for their composition: what becomes of each field, and which streams cannot follow.

use std::sync::Arc;

use framefeed_core::{Error, Rate, Result};

use super::column::Column;
use super::field_source::Joining;
use super::field_stream::FieldReading;
use super::part::{CorpusPart, StreamOrigin};
use crate::compose::{Composition, FieldRole, LabelLimits, ReadField, Windows};
use crate::draw::Draw;

/// The last second that Whisper has a token for.
const LAST_TIME: f64 = 30.0;

impl Column {
    fn has_own_time(&self) -> bool {
        self.stream.has_own_time || self.stream.other_of.is_some()
    }

    /// Its samples in a second, if it is cut and joined with its example.
    pub(super) fn rate_in_example(&self) -> Option<Rate> {
        let form = match &self.stream.reading {
            _ if self.has_own_time() => return None,
            FieldReading::Audio(reader) => reader.stream(""),
            FieldReading::Array(reader) => reader.stream(""),
            _ => return None,
        };
        form.rate()
    }

    pub(super) fn label_limits(&self) -> Option<Arc<dyn LabelLimits>> {
        if let (FieldReading::WhisperLabels(labels), None) = (&self.stream.reading, self.stream.inputs_of) {
            Some(labels.clone())
        } else {
            None
        }
    }

    fn role(&self) -> FieldRole {
        match &self.stream.reading {
            FieldReading::Audio(reader) if !self.has_own_time() => FieldRole::Audio(reader.clone()),
            _ if self.rate_in_example().is_some() => FieldRole::Frames,
            _ if self.reads_text() => FieldRole::Transcript,
            FieldReading::Tokens(_) if self.stream.joining() == Joining::Single => FieldRole::Label,
            FieldReading::Strings | FieldReading::Tokens(_) => FieldRole::Strings,
            _ => FieldRole::Kept,
        }
    }

    /// The fields that its templates, its prefix and its suffix name.
    fn other_read_fields(&self) -> impl Iterator<Item = ReadField> {
        self.stream.other_joinings().map(|(name, joining)| {
            let role = match joining {
                Joining::Transcript => FieldRole::Transcript,
                Joining::Names if self.stream.joining() != Joining::Single => FieldRole::Strings,
                Joining::Names | Joining::Single => FieldRole::Label,
            };
            ReadField { name: name.into(), role, limits: None }
        })
    }

    /// Refuses a stream that would no longer go with the audio. `field` is the one that it reads.
    fn check_under(&self, composition: &Composition, field: &str) -> Result<()> {
        let (table, name) = (composition.table(), &self.stream.name);
        if let Some(seconds) =
            composition.seconds().filter(|&own| own > LAST_TIME && self.gives_times(Draw::default()))
        {
            return Err(Error::config(format!(
                "{table} has seconds = {seconds}, but the times of `{name}` end at {LAST_TIME} s"
            )));
        }
        let cause = match (composition, &self.stream.reading) {
            _ if self.has_own_time() => return Ok(()),
            (Composition::Concatenate(_), FieldReading::Audio(own)) if own.separate_tracks().is_some() => {
                "audio.tracks is for mixtures"
            }
            (Composition::Concatenate(_) | Composition::Overlap(_), FieldReading::Array(_))
                if self.rate_in_example().is_some() =>
            {
                "it holds stored frames; compute the features from the audio"
            }
            (Composition::Concatenate(config), FieldReading::Array(_) | FieldReading::Numbers(_))
                if config.by.as_deref() != Some(field) =>
            {
                "each utterance has its own numbers; leave the stream out"
            }
            _ => return Ok(()),
        };
        Err(Error::config(format!("{table} cannot join `{name}`")).note(cause))
    }
}

impl CorpusPart {
    /// Works out its fields, and puts its windows in the place of its lists.
    pub(super) fn prepare(&mut self, composition: &Composition, columns: &[Column]) -> Result<()> {
        let mut fields = Vec::new();
        for (column, origin) in columns.iter().zip(&self.origins) {
            let StreamOrigin::Field(field) = origin else {
                return Err(composition.refusal_of_joined(&column.stream.name));
            };
            column.check_under(composition, field)?;
            fields.push(ReadField {
                name: field.clone(),
                role: column.role(),
                limits: column.label_limits(),
            });
            fields.extend(column.other_read_fields());
        }
        if let Composition::Concatenate(config) = composition {
            fields.extend(config.by.clone().map(|name| ReadField {
                name,
                role: FieldRole::Label,
                limits: None,
            }));
        }
        fields.sort_by_key(|field| (field.role.rank(), field.limits.is_none()));
        for field in fields {
            self.fields.extend(self.fields.iter().all(|own| own.name != field.name).then_some(field));
        }

        let rate = columns.iter().find_map(Column::rate_in_example);
        let rate =
            rate.ok_or_else(|| Error::config(format!("{} needs a stream of audio", composition.table())))?;
        if let Composition::Windows(rules) = composition {
            let gives_times = columns.iter().any(|column| column.gives_times(Draw::default()));
            let has_prompts = columns.iter().any(Column::has_prompts);
            let (lists, fields) = (std::mem::take(&mut self.lists), self.fields.clone());
            let windows =
                Arc::new(Windows::new(lists, fields, rules, rate.hertz(), gives_times, has_prompts)?);
            (self.lists, self.windows) = (vec![Box::new(windows.clone()) as _], Some(windows));
        }
        Ok(())
    }
}
