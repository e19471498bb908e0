//! What a run adds up, and prints at its end.

use std::path::PathBuf;

use framefeed::Corpus;
use indicatif::HumanCount;
use serde_json::json;

use super::accuracy::Accuracy;
use super::transcription::ErrorCounts;
use crate::output::{Outcome, counted, say};

#[derive(Default)]
pub(super) struct EvalReport {
    pub(super) files: Vec<PathBuf>,
    pub(super) frames: u64,
    pub(super) accuracy: Accuracy,
    pub(super) errors: ErrorCounts,
}

impl EvalReport {
    pub(super) fn print(&self, corpus: &Corpus, as_json: bool) -> Outcome {
        let Self { files, frames, accuracy, errors: ErrorCounts { words, characters } } = self;
        let utterances = corpus.lengths().expect("every format has an index").all().len();
        let left_out = corpus.report().filtered;
        if accuracy.unaligned > 0 {
            let unaligned = counted(accuracy.unaligned, "utterance");
            log::warn!(
                "there is no frame accuracy, because of {unaligned} without exactly one label for each frame"
            );
        }
        if as_json {
            let files: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
            let report = json!({
                "files": files, "utterances": utterances, "frames": frames, "left_out": left_out,
                "scored": accuracy.scored, "correct": accuracy.correct, "accuracy": accuracy.share(),
                "words": words.length, "word_errors": words.edits, "wer": words.rate(),
                "characters": characters.length, "character_errors": characters.edits, "cer": characters.rate(),
            });
            say!("{report}");
            return Ok(());
        }
        for path in files {
            say!("{}", path.display());
        }
        let left_out = if left_out > 0 {
            format!("; {} left out", counted(left_out, "utterance"))
        } else {
            String::new()
        };
        say!("{}, {}{left_out}", counted(utterances, "utterance"), counted(*frames as usize, "frame"));
        let shares = [
            ("frame accuracy", accuracy.share(), accuracy.correct, accuracy.scored),
            ("word error rate", words.rate(), words.edits, words.length),
            ("character error rate", characters.rate(), characters.edits, characters.length),
        ];
        for (name, share, part, whole) in shares {
            if let Some(share) = share {
                say!("{name}: {:.2}% ({} of {})", 100.0 * share, HumanCount(part), HumanCount(whole));
            }
        }
        Ok(())
    }
}
