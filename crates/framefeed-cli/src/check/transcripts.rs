//! Transcripts that are empty, or that cannot be what their audio says.

use std::fmt::{self, Display, Formatter};

use framefeed::{Corpus, Error, ErrorKind};
use framefeed_corpus::Composition;
use indicatif::HumanCount;
use serde::Serialize;

use super::texts::{Place, Texts};
use crate::output::counted;

/// In characters a second, without spaces. Read English has about 12, and Mandarin about 4.
const FASTEST: f64 = 30.0;
const SLOWEST: f64 = 1.0;
/// The seconds of silence that may surround even one word.
const PAUSES: f64 = 3.0;

#[derive(Serialize)]
pub(super) struct TranscriptSummary {
    empty: usize,
    implausible: usize,
    /// The median. `None` if no stream runs in time.
    characters_per_second: Option<f64>,
}

impl TranscriptSummary {
    /// `None` if the stream has no transcripts. `seconds_of` takes a chunk and a sequence of it.
    pub(super) fn of(
        corpus: &Corpus,
        stream: usize,
        texts: &Texts,
        seconds_of: impl Fn((usize, usize)) -> Option<f64>,
        warnings: &mut Vec<Error>,
    ) -> Option<Self> {
        let name = &corpus.stored_streams().nth(stream)?.name;
        let mut own = texts.characters.iter().filter(|(place, _)| place.stream == stream).peekable();
        own.peek()?;
        // A window may well have silence, or nothing else.
        let is_utterance = !matches!(corpus.composition(), Some(Composition::Windows(_)));
        let (mut empty, mut implausible, mut speeds) = (0, 0, Vec::new());
        for &(Place { chunk, sequence, .. }, characters) in own {
            let mut warn = |kind, message: String| {
                let error = Error::new(kind, message).context(format_args!("stream `{name}`"));
                warnings.push(
                    error.at(corpus.locate(chunk, sequence, stream)).for_key(&corpus.key(chunk, sequence)),
                );
            };
            if characters == 0 {
                empty += 1;
                if is_utterance {
                    warn(ErrorKind::Empty, "the transcript is empty".into());
                }
            } else if let Some(seconds) = seconds_of((chunk, sequence)).filter(|&seconds| seconds > 0.0) {
                let speed = characters as f64 / seconds;
                speeds.push(speed);
                if speed > FASTEST || (is_utterance && (characters as f64) < (seconds - PAUSES) * SLOWEST) {
                    implausible += 1;
                    let found = format!("{} in {seconds:.2} s", counted(characters, "character"));
                    warn(
                        ErrorKind::LengthMismatch,
                        format!("{found} is implausible: {speed:.1} characters a second"),
                    );
                }
            }
        }
        speeds.sort_unstable_by(f64::total_cmp);
        Some(Self { empty, implausible, characters_per_second: speeds.get(speeds.len() / 2).copied() })
    }
}

impl Display for TranscriptSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let shown =
            |count: usize| if count == 0 { "none".into() } else { HumanCount(count as u64).to_string() };
        write!(f, "\n  empty    {}", shown(self.empty))?;
        self.characters_per_second.iter().try_for_each(|median| {
            write!(
                f,
                "\n  speed    median {median:.1} characters a second, {} implausible",
                shown(self.implausible)
            )
        })
    }
}
