//! Converts a CNTK model to ONNX.

use framefeed::Error;
use framefeed::eval::cntk_to_onnx;
use framefeed_io::files;
use framefeed_jobs::{OutputFormat, prepare};

use super::command::Convert;
use crate::named_files::io;
use crate::output::{Outcome, say};

pub(super) fn convert(arguments: &Convert) -> Outcome {
    let [input] = &arguments.input[..] else {
        return Err(Error::config("one model is converted at a time").into());
    };
    let mut for_corpora = [("--from", arguments.from.is_some()), ("--skip-bad", arguments.skip_bad)]
        .into_iter()
        .chain(arguments.given().map(|(option, is_given, _)| (option, is_given)))
        .chain(arguments.output.target(OutputFormat::Kaldi).given());
    if let Some((option, _)) = for_corpora.find(|&(_, is_given)| is_given) {
        return Err(Error::config(format!("{option} does not apply to a model")).into());
    }
    let converted = cntk_to_onnx(io().read(input)?).map_err(|error| error.in_file(input))?;
    let output = &arguments.output.output;
    prepare(&[output], arguments.input.clone(), arguments.output.force)?;
    files::write_atomically(output, &converted)?;
    say!("{}", output.display());
    Ok(())
}
