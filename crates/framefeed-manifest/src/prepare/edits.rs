//! What `prepare` has changed in one row. It is kept as a JSON object, and is empty if nothing has changed.

use framefeed_core::{Error, Result};
use framefeed_corpus::{Clip, ClipSpan, Declared, Fields};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::json::{self, Members};

/// The edit of a row that is left out.
pub(super) const LEFT_OUT: &[u8] = b"{\"\x7F\":0}";
/// The members that are no fields start with this, which a field's name cannot.
pub(super) const MARK: &str = "\x7F";
/// The key, if the row would no longer give the one that it is to have.
pub(super) const KEY: &str = "\x7Fkey";
/// A [`NewStretch`].
pub(super) const STRETCH: &str = "\x7Fstretch";
/// It is there if the audio is another file now, of which the header that was read tells nothing.
pub(super) const MOVED: &str = "\x7Fmoved";

pub(super) fn key_in(fields: &Fields) -> &str {
    fields.get("key").and_then(|key| key.as_str()).unwrap_or_default()
}

/// The stretch of its file that a row has been given.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct NewStretch {
    /// Without one it starts where the row says.
    pub(super) offset: Option<f64>,
    /// Without them it runs to the end of the file.
    pub(super) seconds: Option<f64>,
    /// How much later it starts than it did.
    pub(super) shift: f64,
}

/// The second of its file at which a clip starts, unless that counts in samples.
pub(super) fn start_of(clip: &Clip) -> Option<f64> {
    match clip.span {
        ClipSpan::Between(start, _) | ClipSpan::Rounded(start, _) | ClipSpan::Truncated(start, _) => {
            Some(start)
        }
        ClipSpan::Samples(1.., _) => None,
        _ => Some(0.0),
    }
}

impl NewStretch {
    pub(super) fn apply(self, clip: &mut Clip) -> Result<()> {
        let start = self.offset.or(start_of(clip)).ok_or_else(|| {
            Error::config("prepare has changed `duration`, but the row's start counts in samples")
                .note("change its end and leave `duration`, or set `offset` in seconds too")
        })?;
        let between = ClipSpan::between(start, self.seconds.map(|seconds| start + seconds))?;
        clip.span = match (clip.span, self.seconds) {
            (_, None) => between,
            (ClipSpan::Truncated(..), Some(seconds)) => ClipSpan::Truncated(start, seconds),
            (_, Some(seconds)) => ClipSpan::Rounded(start, seconds),
        };
        clip.declared = self.seconds.map(Declared::Seconds);
        Ok(())
    }
}

pub(super) struct RowEdit<'a>(pub(super) Members<'a>);

impl<'a> RowEdit<'a> {
    /// `None` if the row is as it was.
    pub(super) fn parse(edit: &'a [u8]) -> Result<Option<Self>> {
        (!edit.is_empty()).then(|| json::parse(edit).map(Self)).transpose()
    }

    /// The names of the changed fields, and of the members that are no fields.
    pub(super) fn all_names(&self) -> impl Iterator<Item = &str> {
        self.0.0.iter().map(|(name, _)| &*name.0)
    }

    /// Each changed field with its new value, or with `None` if it has been removed.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, Option<&'a RawValue>)> {
        self.all_names().filter(|name| !name.starts_with(MARK)).map(|name| (name, self.0.get(name)))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.all_names().any(|own| own == name)
    }

    pub(super) fn stretch(&self) -> Result<Option<NewStretch>> {
        self.0.get(STRETCH).map(|raw| json::parse(raw.get().as_bytes())).transpose()
    }
}
