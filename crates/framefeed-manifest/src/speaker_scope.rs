//! Tells the names of speakers that hold in a whole corpus from those that each recording gives anew.

use serde::{Deserialize, Serialize};

/// Where one name stands for one speaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpeakerScope {
    /// Within one recording. The same name in another is somebody else's.
    Recording,
    /// In all of the corpus.
    Corpus,
}

/// What people and programs call a speaker whom they do not know, before any number or letter.
const GENERIC_NAMES: &str = "sp spk spkr speaker talker voice person participant channel unknown male female \
    agent customer caller callee client operator host guest interviewer interviewee moderator narrator \
    doctor patient teacher student adult child";

impl SpeakerScope {
    /// The scope of a name for which the config states none. `is_of_turns` tells that it comes from timed text.
    /// Corpora number their speakers too, so in a manifest only pyannote's labels count as generic.
    pub(crate) fn of(name: &str, is_of_turns: bool) -> Self {
        let stem = name.trim_end_matches(|char: char| char.is_ascii_digit());
        let digits = name.len() - stem.len();
        let is_local = match is_of_turns {
            true => digits <= 2 && is_generic(stem),
            false => digits == 2 && stem == "SPEAKER_",
        };
        if is_local { Self::Recording } else { Self::Corpus }
    }
}

fn is_generic(name: &str) -> bool {
    let mut words = name.split([' ', '_', '-', '#']).filter(|word| word.len() > 1);
    words.all(|word| GENERIC_NAMES.split(' ').any(|own| own.eq_ignore_ascii_case(word)))
}
