//! The streams that are made of each example as a whole.

use std::fmt;

use serde::Deserialize;

/// What a stream of the corpora makes of each example as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// The list of its supervisions, as spans.
    Supervisions,
    /// Frames by speakers, with 1 where a speaker is heard.
    Activity,
    /// Whisper's labels, with the times of the supervisions.
    Whisper,
}

impl Target {
    /// The keys that it takes, of those that only a stream of the corpora does.
    pub(crate) fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Supervisions => &["target", "clean"],
            Self::Activity => &["target", "speakers", "frame_ms"],
            Self::Whisper => &[
                "target",
                "timestamps",
                "previous_text",
                "field",
                "tokenizer",
                "states",
                "unknown",
                "dim",
                "prefix",
                "suffix",
                "clean",
                "template",
                "prompt",
                "min_per_second",
                "max_per_second",
            ],
        }
    }

    /// The target that a key is for, if nothing else takes that key.
    pub(crate) fn of_key(key: &str) -> Option<Self> {
        match key {
            "speakers" | "frame_ms" => Some(Self::Activity),
            "timestamps" | "previous_text" => Some(Self::Whisper),
            _ => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "target = \"{}\"", format!("{self:?}").to_lowercase())
    }
}
