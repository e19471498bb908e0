//! Labels that are well formed, but that no model could be trained on.

use std::collections::HashSet;

use framefeed::{Alignment, ClassSamples, Config, Corpus, Error, ErrorKind, Format, StreamInfo};
use framefeed_view::class_name;

/// CTC takes a frame for each label of a transcript, and one for a blank between two that are alike.
pub(super) fn too_long_to_align(info: &StreamInfo, labels: &ClassSamples, frames: usize) -> Option<Error> {
    // Tokens of text may be for an attention model, unless class 0 is `<blank>` or icefall's `<blk>`.
    let is_for_ctc =
        !info.is_annotation || class_name(info.class_names().map(|names| &**names), 0).starts_with("<bl");
    if !is_for_ctc || info.alignment != Alignment::Free || 2 * labels.len() <= frames {
        return None;
    }
    let needed = labels.len() + labels.to_vec().windows(2).filter(|pair| pair[0] == pair[1]).count();
    let message =
        || format!("CTC needs {needed} frames to align its {} labels, but there are {frames}", labels.len());
    (needed > frames).then(|| Error::new(ErrorKind::LengthMismatch, message()))
}

/// Kaldi's transition ids look like classes. They start at 1, while pdf ids start at 0. Without a `dim`, a reader
/// has told them apart.
pub(super) fn add_unmapped_alignments(
    warnings: &mut Vec<Error>,
    config: &Config,
    corpus: &Corpus,
    classes: &HashSet<(usize, u32)>,
) {
    for (number, info) in corpus.stored_streams().enumerate() {
        let stream = config.streams.get(&info.name);
        let Some(stream) =
            stream.filter(|stream| stream.format == Format::KaldiAlignment && stream.map.is_none())
        else {
            continue;
        };
        let has_model = || corpus.input_files().any(|file| file.ends_with("final.mdl"));
        let is_aligned = stream.aligned != Some(false) && !stream.broadcast;
        let message = match (classes.contains(&(number, 0)), stream.dim) {
            (false, Some(_)) if is_aligned => {
                "has no `map` and no id 0, so it may hold Kaldi's transition ids in place of pdf ids"
            }
            (_, None) if !has_model() => {
                "has no `map` or `dim`; set `dim` to the number of classes, so that all your sets agree"
            }
            _ => continue,
        };
        let error = Error::new(ErrorKind::Ambiguous, format!("stream `{}` {message}", info.name));
        warnings.push(error.in_file(config.base.join(&stream.path[0])));
    }
}
