//! How often the output's largest value is that of the frame's label.

use std::ops::AddAssign;

use framefeed::{Arrays, Error, Result, Storage, StreamBatch, StreamInfo};
use framefeed_eval::{Variable, best_class};
use framefeed_jobs::computed::values_of;
use serde::{Deserialize, Serialize};

use super::choices::{stream_called, stream_choices};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Accuracy {
    pub(super) correct: u64,
    pub(super) scored: u64,
    /// Utterances that have not one label for each frame, such as those with a transcript.
    pub(super) unaligned: usize,
}

impl Accuracy {
    /// Scores the `values` of utterance `number`.
    pub(super) fn of(values: &[f32], dim: usize, labels: &StreamBatch, number: usize) -> Result<Self> {
        let Some(classes) = classes_of(labels, number)?.filter(|classes| classes.len() * dim == values.len())
        else {
            return Ok(Self { unaligned: 1, ..Self::default() });
        };
        let correct =
            values.chunks(dim).zip(&classes).filter(|&(frame, &class)| best_class(frame) == class).count();
        Ok(Self { correct: correct as u64, scored: classes.len() as u64, unaligned: 0 })
    }

    /// `None` unless every utterance has been scored, since the share of some would pass for that of all.
    pub(super) fn share(self) -> Option<f64> {
        (self.scored > 0 && self.unaligned == 0).then(|| self.correct as f64 / self.scored as f64)
    }
}

impl AddAssign for Accuracy {
    fn add_assign(&mut self, other: Self) {
        self.correct += other.correct;
        self.scored += other.scored;
        self.unaligned += other.unaligned;
    }
}

/// `None` if a frame of a one-hot stream has no class, or several.
fn classes_of(labels: &StreamBatch, number: usize) -> Result<Option<Vec<usize>>> {
    fn only(mut classes: impl Iterator<Item = usize>) -> Option<usize> {
        classes.next().filter(|_| classes.next().is_none())
    }

    let cells = labels.layout().cells(number);
    Ok(match labels.arrays() {
        Arrays::Classes { ids, .. } => Some(cells.map(|cell| ids.as_slice::<u32>()[cell] as usize).collect()),
        Arrays::Sparse { offsets, indices, values } => {
            let (offsets, indices, values) =
                (offsets.as_slice::<u32>(), indices.as_slice::<u32>(), values.as_slice::<f32>());
            let set = |cell: usize| {
                (offsets[cell] as usize..offsets[cell + 1] as usize).filter(|&at| values[at] != 0.0)
            };
            cells.map(|cell| only(set(cell)).map(|at| indices[at] as usize)).collect()
        }
        Arrays::Dense { .. } | Arrays::None => {
            let frames = values_of::<f32>(labels, number)?.chunks(labels.info().dim());
            frames.map(|frame| only((0..frame.len()).filter(|&class| frame[class] != 0.0))).collect()
        }
    })
}

/// The stream that was asked for, or else the only labels with as many classes as the output.
pub(super) fn choose_labels(
    streams: &[&StreamInfo],
    node: &Variable,
    asked: Option<&str>,
) -> Result<Option<String>> {
    let dim = node.dim();
    if let Some(name) = asked {
        // Labels may have fewer: a stream without `dim` counts only up to the highest that occurs.
        let classes = stream_called(streams, name)?.dim();
        if classes > dim {
            return Err(Error::config(format!(
                "stream {name:?} has {classes} classes, but the output has {dim}"
            )));
        }
        return Ok(Some(name.to_owned()));
    }
    let labels: Vec<_> = streams
        .iter()
        .filter(|stream| stream.storage != Storage::Dense && !stream.storage.is_list())
        .collect();
    match labels.iter().copied().filter(|stream| stream.dim() == dim).collect::<Vec<_>>()[..] {
        [only] => Ok(Some(only.name.clone())),
        [] if labels.is_empty() => Ok(None),
        [] => {
            let labels = stream_choices(labels);
            log::info!("no accuracy without --labels: the output has {dim} classes, unlike {labels}");
            Ok(None)
        }
        ref several => {
            let several = stream_choices(several.iter().copied());
            Err(Error::config(format!("choose the labels with --labels: {several}")))
        }
    }
}
