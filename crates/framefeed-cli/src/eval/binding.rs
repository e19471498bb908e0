//! Decides which stream feeds which of the model's arguments.

use framefeed::{Error, ErrorKind, Result, Storage, StreamInfo};
use framefeed_eval::{Evaluator, Variable};

use super::choices::{stream_called, stream_choices};

pub(super) struct Binding {
    pub(super) argument: Variable,
    pub(super) stream: String,
    /// Whether the stream repeats one frame, which an argument without a sequence axis takes once.
    pub(super) takes_first_frame: bool,
    /// The time between the stream's frames, if it has frames in time.
    pub(super) period: Option<u32>,
}

/// Binds by `options`, then by name, then to the only stream that fits. An argument may stay
/// unbound if `node` does not depend on it, as the labels of a model saved in training.
pub(super) fn bind(
    model: &mut Evaluator,
    node: &Variable,
    streams: &[&StreamInfo],
    options: &[String],
    is_broadcast: impl Fn(&str) -> bool,
) -> Result<Vec<Binding>> {
    let mut bound = from_options(model, streams, options)?;
    let mut rest = model.arguments().to_vec();
    rest.retain(|argument| bound.iter().all(|(other, _)| other != argument));

    let mut unbound = Vec::new();
    let namesake = |argument: &Variable| streams.iter().copied().find(|stream| stream.name == argument.name);
    for (argument, stream) in rest.iter().filter_map(|argument| Some((argument, namesake(argument)?))) {
        match check_fit(argument, stream) {
            Ok(()) => bound.push((argument.clone(), stream)),
            Err(error) => unbound.push(error),
        }
    }
    rest.retain(|argument| namesake(argument).is_none());

    let is_free = |stream: &&StreamInfo| bound.iter().all(|(_, taken)| taken.name != stream.name);
    let free: Vec<&StreamInfo> = streams.iter().copied().filter(is_free).collect();
    for argument in &rest {
        let fitting: Vec<_> = free.iter().filter(|stream| check_fit(argument, stream).is_ok()).collect();
        let rivals = rest.iter().filter(|other| other.dim() == argument.dim()).count() > 1;
        if let ([only], false) = (&fitting[..], rivals) {
            log::info!("stream {:?} feeds the argument {:?}", only.name, argument.name);
            bound.push((argument.clone(), **only));
        } else {
            let (name, dim, streams) = (&argument.name, argument.dim(), stream_choices(streams));
            unbound.push(Error::config(format!(
                "cannot tell which stream feeds the argument {name:?} ({dim}): give --input {name}=STREAM; \
                 the streams are {streams}"
            )));
        }
    }

    if !unbound.is_empty() && !suffices(model, &bound, node) {
        return Err(Error::config(unbound.iter().map(Error::message).collect::<Vec<_>>().join("\n")));
    }
    let feed = |(argument, stream): (Variable, &StreamInfo)| Binding {
        takes_first_frame: !argument.is_sequence && is_broadcast(&stream.name),
        period: stream.period.filter(|&period| period > 0 && !is_broadcast(&stream.name)),
        stream: stream.name.clone(),
        argument,
    };
    Ok(bound.into_iter().map(feed).collect())
}

fn from_options<'a>(
    model: &Evaluator,
    streams: &[&'a StreamInfo],
    options: &[String],
) -> Result<Vec<(Variable, &'a StreamInfo)>> {
    let mut bound: Vec<(Variable, &StreamInfo)> = Vec::new();
    for option in options {
        let Some((argument, stream)) = option.rsplit_once('=') else {
            return Err(Error::config(format!("--input takes ARGUMENT=STREAM, not {option:?}")));
        };
        let (argument, stream) = (model.argument(argument)?, stream_called(streams, stream)?);
        if bound.iter().any(|(other, _)| other == argument) {
            return Err(Error::config(format!("--input gives the argument {:?} twice", argument.name)));
        }
        check_fit(argument, stream)?;
        bound.push((argument.clone(), stream));
    }
    Ok(bound)
}

fn check_fit(argument: &Variable, stream: &StreamInfo) -> Result<()> {
    let (name, expected, found) = (&argument.name, argument.dim(), stream.dim());
    let fault = match stream.storage {
        Storage::Dense if found == expected => return Ok(()),
        Storage::Dense => format!("has {found} after its `deltas` and `context`"),
        _ if argument.is_sparse && found == expected && !stream.storage.is_list() => return Ok(()),
        _ if argument.is_sparse => format!("has {found}"),
        _ => "is not dense".to_owned(),
    };
    Err(Error::config(format!(
        "the argument {name:?} takes {expected} values a frame, but stream {:?} {fault}",
        stream.name
    )))
}

/// Whether `node` can be computed from these arguments alone. The evaluator tells that only in a call.
fn suffices(model: &mut Evaluator, bound: &[(Variable, &StreamInfo)], node: &Variable) -> bool {
    let zeros = vec![0.0; bound.iter().map(|(argument, _)| argument.dim()).max().unwrap_or(0)];
    let inputs: Vec<_> =
        bound.iter().map(|(argument, _)| (&*argument.name, &zeros[..argument.dim()])).collect();
    // One frame may be too few for the model, which is another kind of error than a missing input.
    let failure = model.evaluate(&inputs, true, &[&node.name]).err();
    !bound.is_empty() && failure.is_none_or(|error| error.kind() != ErrorKind::Config)
}
