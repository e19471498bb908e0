//! Where one corpus stands, told so that no other corpus is needed to go on from there.

use serde::{Deserialize, Serialize};

use crate::Fingerprint;
use crate::options::is_default;

/// A corpus's place in its own endless run of passes. Offsets in that run count nominal samples.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CorpusPlace {
    pub(crate) name: String,
    pub(crate) corpus: Fingerprint,
    /// `None` while the corpus has had only shared passes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) own: Option<OwnRun>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) shared: Option<SharedPass>,
    /// Which sequences of the window that was under way are yet to come. It is empty if none are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pending: Flags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OwnRun {
    /// What sets the orders of its passes apart from those of other corpora.
    pub(crate) number: u32,
    pub(crate) scatter: bool,
    /// The offsets between which the window that was under way lies.
    pub(crate) window: [i64; 2],
    /// The offset that it was to reach by the end of the sweep.
    pub(crate) end: i64,
}

/// A pass that began as a sweep over several corpora without weights, and so in one order with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SharedPass {
    pub(crate) pass: u64,
    pub(crate) lots: SharedLots,
    /// The chunks before this corpus's, and those of all the corpora.
    pub(crate) chunks: [usize; 2],
    /// The same for the sequences.
    pub(crate) sequences: [usize; 2],
    /// Where the window that was under way starts and ends: after so many lots, and so many sequences of the next.
    pub(crate) window: [[usize; 2]; 2],
}

/// What a shared pass has shuffled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SharedLots {
    /// The chunks of a plan without a schedule.
    Chunks,
    /// A schedule's lots, each of which is a chunk.
    Runs,
    Scattered,
}

/// A flag for each sequence of a stretch, by pass and then by number. Each letter holds six, as in Base64.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Flags(String);

const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const IN_A_LETTER: usize = 6;

impl Flags {
    pub(crate) fn new(flags: &[bool]) -> Self {
        let letter = |six: &[bool]| LETTERS[six.iter().rfold(0, |sum, &flag| 2 * sum + usize::from(flag))];
        Self(if flags.contains(&true) {
            flags.chunks(IN_A_LETTER).map(letter).map(char::from).collect()
        } else {
            String::new()
        })
    }

    /// The most flags that there can be.
    pub(super) fn capacity(&self) -> usize {
        self.0.len() * IN_A_LETTER
    }

    /// `None` unless it is a list of `count`.
    pub(super) fn list(&self, count: usize) -> Option<Vec<bool>> {
        let mut flags = Vec::with_capacity(self.capacity());
        for letter in self.0.bytes() {
            let six = LETTERS.iter().position(|&own| own == letter)?;
            flags.extend((0..IN_A_LETTER).map(|bit| six >> bit & 1 == 1));
        }
        flags.truncate(count);
        (count.div_ceil(IN_A_LETTER) == self.0.len()).then_some(flags)
    }
}
