//! A cut as a record. A mixture has the fields of its tracks, and where they differ those of the first.

use std::borrow::Cow;

use framefeed_core::value::Value;
use framefeed_core::{Result, StoredArray, Supervision};
use framefeed_corpus::Clip;

use super::array;
use super::cut::{Cut, CutKind};
use super::supervision::custom;
use crate::audio_paths::AudioPaths;
use crate::json;
use crate::listing::Record;

impl Cut<'_> {
    fn has_features(&self) -> bool {
        self.num_frames.is_some() || self.parts().iter().any(|(_, part)| part.features.is_some())
    }

    fn recording_id(&self) -> Option<&str> {
        let listed = self.supervisions.iter().map(|own| &own.recording_id);
        self.recording.iter().map(|own| &own.id).chain(listed).next().map(|id| &*id.0)
    }
}

impl Record for Cut<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self.id.0.as_bytes().into())
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        let duration = self.duration()?;
        let parts = || self.parts().into_iter().map(|(_, part)| part);
        let found = match field {
            "id" => Some(Value::string(self.id.0.as_bytes())),
            "recording_id" => parts().find_map(Self::recording_id).map(|id| Value::string(id.as_bytes())),
            "start" => Some(Value::plain(self.start.to_string().into_bytes())),
            "duration" => Some(Value::plain(duration.to_string().into_bytes())),
            "text" => self.transcript()?,
            "features" if let Some(raw) = parts().find_map(|part| part.features) => Some(json::value(raw)?),
            _ => self.shared(field)?,
        };
        let listed =
            || self.shar.map_or(Ok(None), |(shar, row)| shar.value(field, row, &self.id.0)).transpose();
        let in_custom = |part: &'_ Self| custom(part.custom).and_then(|own| own.value(field)).transpose();
        found.map(Ok).or_else(listed).or_else(|| parts().find_map(in_custom)).transpose()
    }

    fn is_json(&self, _: &str) -> bool {
        true
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        if field == "audio" { self.audio(paths) } else { self.custom_audio(field, paths) }
    }

    fn array(&self, field: &str, paths: &AudioPaths) -> Result<Option<StoredArray<Clip>>> {
        self.duration()?;
        match field == "features" && self.has_features() {
            true => self.stored_features(paths),
            false => self.custom_array(field, paths),
        }
    }

    fn array_fields(&self) -> Vec<String> {
        let customs = self.parts().into_iter().filter_map(|(_, part)| custom(part.custom).ok());
        let arrays = customs.flat_map(|members| members.0).filter(|(_, raw)| array::kind_of(raw).is_some());
        let features = self.has_features().then(|| "features".into());
        features.into_iter().chain(arrays.map(|(name, _)| name.0.into())).collect()
    }

    fn supervisions(&self) -> Result<Option<Vec<Supervision>>> {
        self.duration()?;
        let all = self.parts().into_iter().flat_map(|(offset, part)| {
            part.supervisions.iter().map(move |own| Ok(own.in_cut(part.start)?.shifted(offset)))
        });
        all.collect::<Result<_>>().map(Some)
    }

    fn recording_stretch(&self) -> Option<std::ops::Range<f64>> {
        self.recording.as_ref().map(|own| -self.start..own.duration - self.start)
    }

    /// A mixture is a recording of its own.
    fn recording(&self) -> Result<Cow<'_, [u8]>> {
        let id = if self.kind()? == CutKind::Plain { self.recording_id() } else { None };
        Ok(id.unwrap_or(&self.id.0).as_bytes().into())
    }

    fn fields(&self) -> Vec<String> {
        let common = ["text", "speaker", "language", "gender", "id", "recording_id", "start", "duration"];
        let common = common.into_iter().filter(|field| !matches!(self.value(field), Ok(None)));
        let customs = (self.parts().into_iter())
            .flat_map(|(_, part)| part.supervisions.iter().map(|own| own.custom).chain([part.custom]));
        let own = customs
            .filter_map(|raw| custom(raw).ok())
            .flat_map(|members| members.names().collect::<Vec<_>>());
        ["audio"]
            .into_iter()
            .chain(common)
            .chain(self.has_features().then_some("features"))
            .map(String::from)
            .chain(own)
            .chain(self.shar.iter().flat_map(|(shar, _)| shar.listed_fields()))
            .collect()
    }
}
