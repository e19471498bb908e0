//! What a cut's supervisions say of it: its transcript, and the fields on which they agree.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Result, Supervision, quoted};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::cut::Cut;
use super::supervision::ListedSupervision;
use crate::json;

/// Lhotse rounds the times of a cut to whole samples.
const ROUNDING_SECONDS: f64 = 1e-3;

impl<'a> Cut<'a> {
    /// The supervisions that the cut was made for: those that fill it, and among them the ones that do so best.
    /// Any others are then neighbours that overlap them, which `trim_to_supervisions()` keeps.
    fn own_turns(&self, duration: f64) -> SmallVec<[&ListedSupervision<'a>; 1]> {
        let misfit =
            |own: &ListedSupervision<'_>| own.start.abs().max((own.start + own.duration - duration).abs());
        let best = self.supervisions.iter().map(misfit).fold(Supervision::OVERHANG_SECONDS, f64::min);
        self.supervisions.iter().filter(|own| misfit(own) <= best + ROUNDING_SECONDS).collect()
    }

    /// The start and the text of each of a plain cut's supervisions. Of the neighbours, only those count that the cut
    /// holds whole.
    fn spoken(&self) -> Result<SmallVec<[(f64, &'a RawValue); 1]>> {
        let duration = self.duration()?;
        let overhang = |own: &ListedSupervision<'_>| (-own.start).max(own.start + own.duration - duration);
        let turns = self.own_turns(duration);
        let counts = |own: &&ListedSupervision<'_>| {
            turns.is_empty()
                || turns.iter().any(|turn| std::ptr::eq(*turn, *own))
                || (own.text.is_some() && overhang(own) <= ROUNDING_SECONDS)
        };
        let counted = || self.supervisions.iter().filter(counts);
        let spoken: SmallVec<[_; 1]> = counted().filter_map(|own| Some((own.start, own.text?))).collect();
        let fault = |kind, own: &ListedSupervision<'_>, what| {
            Error::new(kind, format!("the supervision {} {what}", quoted(own.id.0.as_bytes())))
        };
        if let Some(own) = counted().find(|own| own.text.is_none() && !spoken.is_empty()) {
            return Err(fault(ErrorKind::MissingKey, own, "has no text, though others of the cut have")
                .note("the transcript would lack its words; an empty text says that it has none"));
        }
        if let Some(own) =
            counted().find(|own| own.text.is_some() && overhang(own) > Supervision::OVERHANG_SECONDS)
        {
            return Err(fault(ErrorKind::Range, own, "reaches beyond the cut").note(
                "its text may have words that the audio lacks; `trim_to_supervisions()` makes cuts that fit",
            ));
        }
        Ok(spoken)
    }

    /// What the supervisions of all its parts say, in the order of time.
    pub(super) fn transcript(&self) -> Result<Option<Value<'a>>> {
        let mut spoken = SmallVec::<[_; 1]>::new();
        for (offset, part) in self.parts() {
            spoken.extend(part.spoken()?.into_iter().map(|(start, text)| (offset + start, text)));
        }
        if let [(_, only)] = spoken[..] {
            return json::value(only).map(Some);
        }
        spoken.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        let values = spoken.iter().map(|(_, text)| json::value(text)).collect::<Result<Vec<_>>>()?;
        let texts: Vec<_> = values
            .iter()
            .map(|value| value.bytes.trim_with(char::is_whitespace))
            .filter(|text| !text.is_empty())
            .collect();
        Ok((!values.is_empty()).then(|| Value::string(texts.join(&b' '))))
    }

    /// The value on which the supervisions agree, whatever any neighbours have. Nor does a track count that has no
    /// text where another has, since that is noise or music.
    pub(super) fn shared(&self, field: &str) -> Result<Option<Value<'a>>> {
        let has_text = |part: &Self| part.supervisions.iter().any(|own| own.text.is_some());
        let (parts, mut found) = (self.parts(), None::<&RawValue>);
        let is_spoken = parts.iter().any(|(_, part)| has_text(part));
        for (_, part) in parts.into_iter().filter(|(_, part)| has_text(part) == is_spoken) {
            let turns = part.own_turns(part.duration()?);
            for own in if turns.is_empty() { part.supervisions.iter().collect() } else { turns } {
                match (found, own.get(field)?) {
                    (Some(one), Some(other)) if one.get() != other.get() => {
                        let [one, other] =
                            [one, other].map(|raw| quoted(raw.get().trim_matches('"').as_bytes()));
                        let message =
                            format!("the cut's supervisions differ in this: one has {one}, another {other}");
                        return Err(Error::new(ErrorKind::Ambiguous, message));
                    }
                    (_, own) => found = found.or(own),
                }
            }
        }
        found.map(json::value).transpose()
    }
}
