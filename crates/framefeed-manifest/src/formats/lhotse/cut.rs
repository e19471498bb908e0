//! A cut of Lhotse's as a record. A supervision and a recording each become one.

use std::borrow::Cow;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Result, StoredArray, Supervision, quoted};
use framefeed_corpus::Clip;
use serde::Deserialize;
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::array;
use super::recording::{Channels, LhotseRecording};
use super::recordings::RecordingsById;
use super::shar::Shar;
use super::supervision::{ListedSupervision, custom};
use crate::audio_paths::AudioPaths;
use crate::json::{self, Text};
use crate::listing::Record;

/// A supervision that stands out of its cut by more than this may have words that the audio lacks.
const OVERHANG_SECONDS: f64 = 0.1;
/// Lhotse rounds the times of a cut to whole samples.
const ROUNDING_SECONDS: f64 = 1e-3;

#[derive(Deserialize)]
pub(super) struct Cut<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    #[serde(rename = "type")]
    kind: Option<Text<'a>>,
    #[serde(default)]
    start: f64,
    duration: Option<f64>,
    #[serde(default)]
    channel: Channels,
    #[serde(default)]
    supervisions: Vec<ListedSupervision<'a>>,
    recording: Option<LhotseRecording<'a>>,
    features: Option<&'a RawValue>,
    custom: Option<&'a RawValue>,
    /// Where a supervision's recording is, which is looked up only for its audio.
    #[serde(skip)]
    recordings: Option<&'a RecordingsById>,
    /// What lies beside its file, and its row there.
    #[serde(skip)]
    shar: Option<(&'a Shar, usize)>,
}

impl<'a> Cut<'a> {
    fn new(id: Text<'a>, start: f64, duration: f64) -> Self {
        let (channel, supervisions) = Default::default();
        let (kind, recording, features, custom, recordings) = Default::default();
        Self {
            id,
            kind,
            start,
            duration: Some(duration),
            channel,
            supervisions,
            recording,
            features,
            custom,
            recordings,
            shar: None,
        }
    }

    pub(super) fn in_shar(self, shar: &'a Shar, row: usize) -> Self {
        Self { shar: Some((shar, row)), ..self }
    }

    fn shar(&self) -> Result<&Shar> {
        let outside = || Error::config("a source of the type \"shar\" needs the cuts of its Shar");
        self.shar.map(|(shar, _)| shar).ok_or_else(outside)
    }

    fn member(&self, field: &str) -> Result<Clip> {
        self.shar()?.clip(field, &self.id.0)
    }

    pub(super) fn of_recording(recording: LhotseRecording<'a>) -> Self {
        let whole = Self::new(recording.id.clone(), 0.0, recording.duration);
        Self { recording: Some(recording), ..whole }
    }

    pub(super) fn of_supervision(supervision: ListedSupervision<'a>, recordings: &'a RecordingsById) -> Self {
        let cut = Self::new(supervision.id.clone(), supervision.start, supervision.duration);
        Self {
            channel: supervision.channel.clone().unwrap_or_default(),
            supervisions: vec![ListedSupervision { start: 0.0, ..supervision }],
            recordings: Some(recordings),
            ..cut
        }
    }

    /// The duration, of a cut that is one stretch of one recording.
    fn plain_duration(&self) -> Result<f64> {
        match self.kind.as_ref().map(|kind| &*kind.0) {
            None | Some("MonoCut" | "MultiCut" | "Cut") => {
                self.duration.ok_or_else(|| Error::malformed("the cut has no `duration`"))
            }
            Some(other) => {
                Err(Error::config(format!("a cut of the type {} is not supported", quoted(other.as_bytes())))
                    .note("Lhotse's `save_audios` turns it into a MonoCut"))
            }
        }
    }

    /// The supervisions that the cut was made for: those that fill it, and among them the ones that do so best.
    /// Any others are then neighbours that overlap them, which `trim_to_supervisions()` keeps.
    fn own_turns(&self, duration: f64) -> SmallVec<[&ListedSupervision<'a>; 1]> {
        let misfit =
            |own: &ListedSupervision<'_>| own.start.abs().max((own.start + own.duration - duration).abs());
        let best = self.supervisions.iter().map(misfit).fold(OVERHANG_SECONDS, f64::min);
        self.supervisions.iter().filter(|own| misfit(own) <= best + ROUNDING_SECONDS).collect()
    }

    /// What the supervisions say, in the order of time. Of the neighbours, only those count that the cut holds whole.
    fn transcript(&self, duration: f64) -> Result<Option<Value<'a>>> {
        let overhang = |own: &ListedSupervision<'_>| (-own.start).max(own.start + own.duration - duration);
        let turns = self.own_turns(duration);
        let counts = |own: &&ListedSupervision<'_>| {
            turns.is_empty()
                || turns.iter().any(|turn| std::ptr::eq(*turn, *own))
                || (own.text.is_some() && overhang(own) <= ROUNDING_SECONDS)
        };
        let counted = || self.supervisions.iter().filter(counts);
        let mut spoken: SmallVec<[_; 1]> = counted().filter_map(|own| Some((own, own.text?))).collect();
        let fault = |kind, own: &ListedSupervision<'_>, what| {
            Error::new(kind, format!("the supervision {} {what}", quoted(own.id.0.as_bytes())))
        };
        if let Some(own) = counted().find(|own| own.text.is_none() && !spoken.is_empty()) {
            return Err(fault(ErrorKind::MissingKey, own, "has no text, though others of the cut have")
                .note("the transcript would lack its words; an empty text says that it has none"));
        }
        if let Some((own, _)) = spoken.iter().find(|(own, _)| overhang(own) > OVERHANG_SECONDS) {
            return Err(fault(ErrorKind::Range, own, "reaches beyond the cut").note(
                "its text may have words that the audio lacks; `trim_to_supervisions()` makes cuts that fit",
            ));
        }
        if let [(_, only)] = spoken[..] {
            return json::value(only).map(Some);
        }
        spoken.sort_by(|(one, _), (other, _)| one.start.total_cmp(&other.start));
        let values = spoken.iter().map(|(_, text)| json::value(text)).collect::<Result<Vec<_>>>()?;
        let texts: Vec<_> = values
            .iter()
            .map(|value| value.bytes.trim_with(char::is_whitespace))
            .filter(|text| !text.is_empty())
            .collect();
        Ok((!values.is_empty()).then(|| Value::string(texts.join(&b' '))))
    }

    /// The value on which the supervisions agree, whatever any neighbours have.
    fn shared(&self, field: &str, duration: f64) -> Result<Option<Value<'a>>> {
        let turns = self.own_turns(duration);
        let mut found: Option<&RawValue> = None;
        for own in if turns.is_empty() { self.supervisions.iter().collect() } else { turns } {
            match (found, own.get(field)?) {
                (Some(one), Some(other)) if one.get() != other.get() => {
                    let [one, other] = [one, other].map(|raw| quoted(raw.get().trim_matches('"').as_bytes()));
                    let message =
                        format!("the cut's supervisions differ in this: one has {one}, another {other}");
                    return Err(Error::new(ErrorKind::Ambiguous, message));
                }
                (_, own) => found = found.or(own),
            }
        }
        found.map(json::value).transpose()
    }

    /// A recording in `custom`, such as the target of enhancement.
    fn custom_clip(&self, field: &str, duration: f64, paths: &AudioPaths) -> Result<Option<Clip>> {
        let members = custom(self.custom)?;
        let Some(raw) = members.get(field).filter(|raw| raw.get().starts_with('{')) else { return Ok(None) };
        let Ok(recording) = json::parse::<LhotseRecording<'_>>(raw.get().as_bytes()) else { return Ok(None) };
        let is_apart = members.get(&format!("{field}_unaligned")).is_some_and(|flag| flag.get() == "true");
        let selector = members.get(&format!("{field}_channel_selector"));
        let channels = selector.map(|raw| json::parse(raw.get().as_bytes())).transpose()?.unwrap_or_default();
        let (start, duration) = if is_apart { (0.0, recording.duration) } else { (self.start, duration) };
        recording.clip(start, duration, &channels, paths, || self.member(field)).map(Some)
    }
}

impl Record for Cut<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self.id.0.as_bytes().into())
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        let duration = self.plain_duration()?;
        let recording_id = self.recording.iter().map(|own| &own.id);
        let mut recording_id = recording_id.chain(self.supervisions.iter().map(|own| &own.recording_id));
        let found = match field {
            "id" => Some(Value::string(self.id.0.as_bytes())),
            "recording_id" => recording_id.next().map(|id| Value::string(id.0.as_bytes())),
            "start" => Some(Value::plain(self.start.to_string().into_bytes())),
            "duration" => Some(Value::plain(duration.to_string().into_bytes())),
            "text" => self.transcript(duration)?,
            "features" if let Some(raw) = self.features => Some(json::value(raw)?),
            _ => self.shared(field, duration)?,
        };
        let listed =
            || self.shar.map_or(Ok(None), |(shar, row)| shar.value(field, row, &self.id.0)).transpose();
        found
            .map(Ok)
            .or_else(listed)
            .or_else(|| custom(self.custom).and_then(|own| own.value(field)).transpose())
            .transpose()
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let duration = self.plain_duration()?;
        let cut = |recording: &LhotseRecording<'_>| {
            recording.clip(self.start, duration, &self.channel, paths, || self.member("recording")).map(Some)
        };
        match (&self.recording, self.recordings) {
            _ if field != "audio" => self.custom_clip(field, duration, paths),
            (Some(recording), _) => cut(recording),
            (None, Some(recordings)) => cut(&recordings.get(&self.supervisions[0].recording_id.0)?),
            (None, None) if self.features.is_some() => Err(Error::config("the cut has no recording")
                .note("[streams.features] with no keys for audio reads its stored features")),
            (None, None) => Ok(None),
        }
    }

    fn array(&self, field: &str, paths: &AudioPaths) -> Result<Option<StoredArray<Clip>>> {
        let (stretch, in_shar) =
            ([self.start, self.plain_duration()?], || self.shar()?.array(field, &self.id.0));
        match self.features.filter(|_| field == "features") {
            Some(raw) => array::features(raw, stretch, paths, &in_shar).map(Some),
            None => custom(self.custom)?
                .get(field)
                .map_or(Ok(None), |raw| array::custom(raw, stretch, paths, &in_shar)),
        }
    }

    fn array_fields(&self) -> Vec<String> {
        let members = custom(self.custom).map(|members| members.0).unwrap_or_default();
        let arrays =
            members.iter().filter(|(_, raw)| array::kind_of(raw).is_some()).map(|(name, _)| &*name.0);
        self.features.map(|_| "features").into_iter().chain(arrays).map(String::from).collect()
    }

    fn supervisions(&self) -> Result<Option<Vec<Supervision>>> {
        self.plain_duration()?;
        self.supervisions.iter().map(|own| own.in_cut(self.start)).collect::<Result<_>>().map(Some)
    }

    fn recording(&self) -> Result<Cow<'_, [u8]>> {
        self.value("recording_id")?.map_or_else(|| self.key(), |id| Ok(id.bytes))
    }

    fn fields(&self) -> Vec<String> {
        let common = ["text", "speaker", "language", "gender", "id", "recording_id", "start", "duration"];
        let common = common.into_iter().filter(|field| !matches!(self.value(field), Ok(None)));
        let customs = self.supervisions.iter().map(|own| own.custom).chain([self.custom]);
        let own = customs
            .filter_map(|raw| custom(raw).ok())
            .flat_map(|members| members.names().collect::<Vec<_>>());
        ["audio"]
            .into_iter()
            .chain(common)
            .chain(self.features.map(|_| "features"))
            .map(String::from)
            .chain(own)
            .chain(self.shar.iter().flat_map(|(shar, _)| shar.listed_fields()))
            .collect()
    }
}
