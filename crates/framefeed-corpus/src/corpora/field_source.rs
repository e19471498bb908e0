//! Where a stream finds its field: in the example itself, or else in the example's supervisions.

use std::borrow::Cow;

use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Example, Field, Result, Supervision, lacks, quoted};
use framefeed_io::Io;

use crate::audio::Clip;
use crate::list::{DURATION, supervisions, value_of};

/// Times are rounded to whole samples.
const ROUNDING_SECONDS: f64 = 1e-3;

/// How the values of several supervisions become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Joining {
    /// They follow each other.
    Transcript,
    /// They follow each other, unless they all agree.
    Names,
    /// They must agree.
    Single,
}

/// A supervision, with its value of one field.
pub(super) type Turn<'a> = (&'a Supervision, &'a str);

/// One field of one example.
#[derive(Clone, Copy)]
pub(crate) struct FieldSource<'a, 'e> {
    pub(crate) io: &'a Io,
    pub(crate) example: &'a Example<'e, Clip>,
    pub(crate) field: &'a str,
}

/// What an example has in a field.
pub(super) enum FieldValues<'a> {
    One(Cow<'a, Value<'static>>),
    /// Those of its supervisions, which are to follow each other.
    Several(Vec<Turn<'a>>),
}

impl<'a, 'e> FieldSource<'a, 'e> {
    /// Another field of the same example.
    pub(super) fn of<'f>(self, field: &'f str) -> FieldSource<'f, 'e>
    where
        'a: 'f,
    {
        FieldSource { io: self.io, example: self.example, field }
    }

    /// The example's own value, if it has one.
    pub(super) fn own(self) -> Result<Option<Cow<'a, Value<'static>>>> {
        let has_field = self.example.fields.iter().any(|(name, _)| *name == self.field);
        has_field.then(|| value_of(self.io, self.example, self.field)).transpose()
    }

    /// Its own value, or else that of its supervisions. With a `separator`, several supervisions go before it.
    pub(crate) fn value(self, joining: Joining, separator: Option<&str>) -> Result<Cow<'a, Value<'static>>> {
        Ok(match self.values(joining, separator.is_some())? {
            FieldValues::One(value) => value,
            FieldValues::Several(turns) => Cow::Owned(Value::plain(joined(&turns, separator).into_bytes())),
        })
    }

    /// The same, before several are joined.
    pub(super) fn values(self, joining: Joining, has_separator: bool) -> Result<FieldValues<'a>> {
        let own = match self.own()? {
            Some(own) if !has_separator || !self.is_divided(&own) => return Ok(FieldValues::One(own)),
            own => own,
        };
        let turns = match joining {
            Joining::Transcript => self.transcript(own.is_some())?,
            Joining::Names | Joining::Single => self.names(own.is_some())?,
        };
        let differing = turns.iter().find(|(_, value)| *value != turns[0].1);
        let text = match (joining, differing) {
            (Joining::Single, Some(&(_, other))) => return Err(self.ambiguous([turns[0].1, other])),
            (Joining::Single, None) if turns.is_empty() => {
                let message = format!("nobody speaks in the window, so it has no `{}`", self.field);
                let error = Error::new(ErrorKind::MissingKey, message);
                return Err(error.note("`regions` can keep windows to the speech").skippable());
            }
            (Joining::Transcript, _) | (Joining::Names, Some(_)) => return Ok(FieldValues::Several(turns)),
            (_, None) => turns.first().map_or("", |turn| turn.1),
        };
        Ok(FieldValues::One(Cow::Owned(Value::plain(text.as_bytes().to_vec()))))
    }

    /// The one value that all its utterances have. Unlike a label, it is not just the first one's in a mixture, nor the
    /// recording's in a window.
    pub(super) fn agreed(self) -> Result<Cow<'a, Value<'static>>> {
        let of_utterances = self.example.fields.iter().filter_map(|(name, field)| match field {
            Field::Value(value) if *name == self.field => value.text().ok(),
            _ => None,
        });
        let in_window = self.example.whole_supervisions().filter(|_| self.example.window.is_some());
        let mut of_turns = in_window.filter_map(|own| own.field(self.field)).peekable();
        let of_utterances = of_turns.peek().is_none().then_some(of_utterances).into_iter().flatten();
        let mut all = of_turns.chain(of_utterances);
        let Some(first) = all.next() else { return self.value(Joining::Single, None) };
        match all.find(|&other| other != first) {
            Some(other) => Err(self.ambiguous([first, other])),
            None => Ok(Cow::Owned(Value::plain(first.as_bytes().to_vec()))),
        }
    }

    /// Whether the example's `own` value is made of those of several supervisions, rather than lent to them.
    pub(super) fn is_divided(self, own: &Value<'_>) -> bool {
        let (all, own) = (&self.example.supervisions, own.text().ok());
        all.len() > 1 && all.iter().filter_map(|turn| turn.field(self.field)).any(|text| Some(text) != own)
    }

    /// What its whole supervisions say, by start. `is_utterance` tells that the example has the field itself.
    pub(super) fn transcript(self, is_utterance: bool) -> Result<Vec<Turn<'a>>> {
        let is_cut_at_start =
            |own: &Supervision| self.example.window.is_some() && own.start < -ROUNDING_SECONDS;
        let mut turns = Vec::new();
        for own in self.counted(is_utterance)?.into_iter().filter(|own| !is_cut_at_start(own)) {
            let text = own.field(self.field).ok_or_else(|| self.lacking(own))?;
            turns.extend(Some((own, text.trim())).filter(|(_, text)| !text.is_empty()));
        }
        Ok(turns)
    }

    /// The values that its supervisions have, by start.
    fn names(self, is_utterance: bool) -> Result<Vec<Turn<'a>>> {
        let mut all = self.counted(is_utterance)?;
        if all.is_empty() {
            all.extend(&self.example.supervisions);
        }
        let turns: Vec<_> = all.iter().filter_map(|&own| Some((own, own.field(self.field)?))).collect();
        all.first().filter(|_| turns.is_empty()).map_or(Ok(turns), |own| Err(self.lacking(own)))
    }

    /// The supervisions that count for its fields, by start. Only a window may have none.
    fn counted(self, is_utterance: bool) -> Result<Vec<&'a Supervision>> {
        if supervisions(self.example)?.is_empty() && self.example.window.is_none() {
            return Err(lacks(self.field));
        }
        let mut all: Vec<_> = self.example.whole_supervisions().collect();
        if is_utterance {
            let seconds = value_of(self.io, self.example, DURATION).and_then(|own| own.number());
            let seconds = seconds.unwrap_or(f64::INFINITY);
            all.retain(|own| own.field(self.field).is_some() && !own.stands_out_of(seconds));
        }
        all.sort_by(|one, other| one.start.total_cmp(&other.start));
        Ok(all)
    }

    pub(super) fn lacking(self, own: &Supervision) -> Error {
        let start = own.start + self.example.window.as_ref().map_or(0.0, |window| window.start);
        let message = format!("the supervision at {start:.2} s has no `{}`", self.field);
        Error::new(ErrorKind::MissingKey, message).skippable()
    }

    fn ambiguous(self, values: [&str; 2]) -> Error {
        let ([one, other], field) = (values.map(|value| quoted(value.as_bytes())), self.field);
        let message = format!(
            "a label, a number, a prefix or a prompt needs one `{field}`, but one supervision has {one} and another {other}"
        );
        Error::new(ErrorKind::Ambiguous, message)
            .note(format_args!("concatenate.by = \"{field}\" joins only those that agree"))
            .note("target = \"supervisions\" delivers each with its own")
            .skippable()
    }
}

/// What stands between the texts of two supervisions.
pub(super) fn between<'a>(one: &Supervision, next: &Supervision, separator: Option<&'a str>) -> &'a str {
    separator.filter(|_| one.speaker() != next.speaker()).unwrap_or(" ")
}

pub(super) fn joined(turns: &[(&Supervision, impl AsRef<str>)], separator: Option<&str>) -> String {
    let mut text = String::from(turns.first().map_or("", |turn| turn.1.as_ref()));
    for [(before, _), (own, value)] in turns.array_windows() {
        text.push_str(between(before, own, separator));
        text.push_str(value.as_ref());
    }
    text
}
