//! What a run adds up, and prints at its end.

use std::fmt::Write;
use std::io;
use std::path::PathBuf;

use framefeed::{Error, Result};
use framefeed_eval::LogitCheck;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::accuracy::Accuracy;
use super::transcription::ErrorCounts;
use crate::output::counted;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct EvalReport {
    pub(super) utterances: usize,
    /// Those that filters leave out of the whole corpus.
    pub(super) left_out: usize,
    pub(super) frames: u64,
    pub(super) accuracy: Accuracy,
    pub(super) errors: ErrorCounts,
    pub(super) logit_check: LogitCheck,
}

impl EvalReport {
    /// Ends a part's notes, which start with its lines of the hypotheses.
    pub(super) fn write_after_lines(&self, notes: &mut dyn io::Write) -> Result<()> {
        let own = postcard::to_stdvec(self).map_err(Error::external)?;
        Ok(notes.write_all(&own).and_then(|()| notes.write_all(&(own.len() as u16).to_le_bytes()))?)
    }

    /// The lines of the hypotheses in a part's notes, and its report.
    pub(super) fn split_off(notes: &[u8]) -> Result<(&[u8], Self)> {
        let split = || {
            let (rest, &len) = notes.split_last_chunk()?;
            let (lines, own) = rest.split_at(rest.len().checked_sub(u16::from_le_bytes(len).into())?);
            Some((lines, postcard::from_bytes(own).ok()?))
        };
        split().ok_or_else(|| Error::malformed("what a part has counted is damaged"))
    }

    /// Adds that of the next part.
    pub(super) fn append(&mut self, next: Self) -> Result<()> {
        (self.utterances, self.left_out) = (self.utterances + next.utterances, next.left_out);
        self.frames += next.frames;
        self.accuracy += next.accuracy;
        self.errors += next.errors;
        self.logit_check.add(next.logit_check)
    }

    pub(super) fn warn(&self) {
        if self.accuracy.unaligned > 0 {
            let unaligned = counted(self.accuracy.unaligned, "utterance");
            log::warn!(
                "there is no frame accuracy, because of {unaligned} without exactly one label for each frame"
            );
        }
    }

    pub(super) fn to_json(&self, files: &[PathBuf]) -> String {
        let Self {
            utterances, left_out, frames, accuracy, errors: ErrorCounts { words, characters }, ..
        } = self;
        let files: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
        let report = json!({
            "files": files, "utterances": utterances, "frames": frames, "left_out": left_out,
            "scored": accuracy.scored, "correct": accuracy.correct, "accuracy": accuracy.share(),
            "words": words.length, "word_errors": words.edits, "wer": words.rate(),
            "characters": characters.length, "character_errors": characters.edits, "cer": characters.rate(),
        });
        report.to_string()
    }

    pub(super) fn to_text(&self, files: &[PathBuf]) -> String {
        let &Self {
            utterances, left_out, frames, accuracy, errors: ErrorCounts { words, characters }, ..
        } = self;
        let mut text = String::from_iter(files.iter().map(|path| format!("{}\n", path.display())));
        _ = write!(text, "{}, {}", counted(utterances, "utterance"), counted(frames as usize, "frame"));
        if left_out > 0 {
            _ = write!(text, "; {} left out", counted(left_out, "utterance"));
        }
        let shares = [
            ("frame accuracy", accuracy.share(), accuracy.correct, accuracy.scored),
            ("word error rate", words.rate(), words.edits, words.length),
            ("character error rate", characters.rate(), characters.edits, characters.length),
        ];
        for (name, share, part, whole) in shares {
            if let Some(share) = share {
                _ = write!(
                    text,
                    "\n{name}: {:.2}% ({} of {})",
                    100.0 * share,
                    HumanCount(part),
                    HumanCount(whole)
                );
            }
        }
        text
    }
}
