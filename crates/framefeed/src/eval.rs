//! Evaluates CNTK and ONNX models, and scores their output.

use framefeed_io::files::StampedFile;

pub use framefeed_eval::{Device, Errors, EvalReader, Likelihoods, Priors, Records, decode_greedily};
#[cfg(feature = "ort")]
pub use framefeed_eval::{Evaluator, Options, Parameters, Variable, cntk_to_onnx, devices, load, load_bytes};

use crate::{Error, Result, Statistics, StreamStatistics};

/// Reads the priors of so many `classes` from saved [`Statistics`], from a Kaldi vector, or from
/// [text](Priors::from_text).
///
/// In statistics they are those of `stream`, or else of the only labels with that many classes.
pub fn read_priors(file: impl Into<StampedFile>, classes: usize, stream: Option<&str>) -> Result<Priors> {
    let read = |bytes: crate::Bytes| {
        if bytes.trim_ascii_start().starts_with(b"{") {
            return Priors::from_numbers(
                priors_in(&Statistics::from_json(&bytes)?, classes, stream)?,
                classes,
            );
        }
        if stream.is_some() {
            return Err(Error::config("only a file of `framefeed stats` has streams to choose from"));
        }
        if bytes.starts_with(b"\0B") {
            return Priors::from_numbers(
                framefeed_kaldi::Object::parse(bytes)?.samples_f64()?.to_vec_f64(),
                classes,
            );
        }
        Priors::from_text(&bytes, classes)
    };
    let file = file.into();
    file.read_text().and_then(read).map_err(|error| error.in_file(file.path()))
}

fn priors_in(statistics: &Statistics, classes: usize, asked: Option<&str>) -> Result<Vec<f64>> {
    let labels: Vec<(&str, &Vec<f64>)> = statistics
        .streams()
        .filter_map(|(name, stream)| match stream {
            StreamStatistics::Sparse { priors, .. } => Some((name, priors)),
            _ => None,
        })
        .collect();
    let mut fitting =
        labels.iter().filter(|(name, priors)| asked.map_or(priors.len() == classes, |asked| asked == *name));
    let fault = match (fitting.next(), fitting.next(), asked) {
        (Some((_, priors)), None, _) => return Ok(priors.to_vec()),
        (Some(_), ..) => format!("several streams have priors for {classes} classes, so name one"),
        (None, _, Some(asked)) => format!("there are no priors of a stream {asked:?}"),
        (None, _, None) => format!("no stream has priors for the output's {classes} classes"),
    };
    let choices: Vec<_> =
        labels.iter().map(|(name, priors)| format!("{name:?} ({})", priors.len())).collect();
    let choices = if choices.is_empty() { "none".to_owned() } else { choices.join(", ") };
    Err(Error::config(format!("{fault}; the file has {choices}")))
}
