//! A supervision as Lhotse's manifests list it.

use framefeed_core::{Error, Result, Supervision};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::recording::Channels;
use crate::json::{self, Members, Text};

/// An alignment that stands out of its supervision by no more than this belongs there.
const FIT_SECONDS: f64 = 0.1;

#[derive(Deserialize)]
pub(super) struct ListedSupervision<'a> {
    #[serde(borrow)]
    pub(super) id: Text<'a>,
    pub(super) recording_id: Text<'a>,
    pub(super) start: f64,
    pub(super) duration: f64,
    pub(super) channel: Option<Channels>,
    pub(super) text: Option<&'a RawValue>,
    pub(super) speaker: Option<&'a RawValue>,
    pub(super) language: Option<&'a RawValue>,
    pub(super) gender: Option<&'a RawValue>,
    pub(super) custom: Option<&'a RawValue>,
    pub(super) alignment: Option<&'a RawValue>,
}

/// Lhotse writes it as a list, and once wrote it as an object.
#[derive(Deserialize)]
struct AlignmentItem {
    symbol: String,
    start: f64,
    duration: f64,
    #[serde(default)]
    score: Option<f64>,
}

/// The members of an object that may be left out.
pub(super) fn custom(raw: Option<&RawValue>) -> Result<Members<'_>> {
    json::parse(raw.map_or("{}", RawValue::get).as_bytes())
}

impl<'a> ListedSupervision<'a> {
    fn usual_fields(&self) -> [(&'static str, Option<&'a RawValue>); 4] {
        [("text", self.text), ("speaker", self.speaker), ("language", self.language), ("gender", self.gender)]
    }

    pub(super) fn get(&self, field: &str) -> Result<Option<&'a RawValue>> {
        match self.usual_fields().into_iter().find(|(name, _)| *name == field) {
            Some((_, raw)) => Ok(raw),
            None => Ok(custom(self.custom)?.get(field)),
        }
    }

    /// It with all its fields, in the seconds of a cut that starts at `cut_start` of its recording.
    pub(super) fn in_cut(&self, cut_start: f64) -> Result<Supervision> {
        let mut supervision = Supervision::new(self.start, self.start + self.duration);
        supervision.validate()?;
        let members = custom(self.custom)?;
        let customs = members.0.iter().map(|(name, _)| (&*name.0, members.get(&name.0)));
        for (name, raw) in self.usual_fields().into_iter().chain(customs) {
            if let Some(raw) = raw.filter(|_| supervision.field(name).is_none()) {
                supervision = supervision.with(name, json::value(raw)?.text()?);
            }
        }
        for (kind, raw) in custom(self.alignment)?.0 {
            let items = aligned(raw).map_err(|error: Error| error.context("`alignment`"))?;
            let items = moved_into(&supervision, items, cut_start);
            supervision.alignment.push((kind.0.into(), items));
        }
        Ok(supervision)
    }
}

fn aligned(raw: &RawValue) -> Result<Vec<Supervision>> {
    let items: Option<Vec<AlignmentItem>> = json::parse(raw.get().as_bytes())?;
    let convert = |AlignmentItem { symbol, start, duration, score }| {
        let item = Supervision::new(start, start + duration).with("text", symbol);
        item.validate().map(|()| score.iter().fold(item, |item, score| item.with("score", score.to_string())))
    };
    items.into_iter().flatten().map(convert).collect()
}

/// Cutting leaves alignments in the recording's seconds. But some are made for a cut, and fit only in its seconds.
fn moved_into(supervision: &Supervision, items: Vec<Supervision>, cut_start: f64) -> Vec<Supervision> {
    let fits = |shift: f64| {
        let (start, end) = (supervision.start - FIT_SECONDS, supervision.end + FIT_SECONDS);
        items.iter().all(|item| item.start + shift >= start && item.end + shift <= end)
    };
    let shift = if fits(0.0) && !fits(-cut_start) { 0.0 } else { -cut_start };
    items.into_iter().map(|item| item.shifted(shift)).collect()
}
