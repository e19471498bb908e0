//! Finds each output's time axis, as the one that changes between runs on two lengths.

use framefeed_core::{Error, Result, limits};

use super::port::Port;
use super::session::Fetched;
use crate::onnx::inputs::Axis;
use crate::onnx::proto::Value;
use crate::refusal::unsupported;
use crate::variable::Variable;

/// In the order in which they are tried: models have shortest and longest inputs, and some take only round
/// numbers of frames. The usual factors of subsampling divide the differences.
const LENGTHS: [[usize; 2]; 6] =
    [[67, 163], [7, 11], [480, 960], [1009, 2929], [16001, 25601], [19200, 38400]];
/// An axis that has not changed up to here is taken to be fixed.
const TELLING: usize = 1000;

pub struct GraphOutput {
    /// Its place among the graph's outputs.
    pub place: usize,
    pub port: Port,
}

/// Describes the outputs that have one time axis or none. `run` evaluates so many frames.
pub fn discover(
    declared: &[Value],
    has_time: bool,
    run: impl Fn(usize) -> Result<Vec<Fetched>>,
) -> Result<(Vec<GraphOutput>, Vec<Variable>)> {
    let shapes =
        |frames| run(frames).map(|all| Vec::from_iter(all.iter().map(|one| one.dims().unwrap_or_default())));
    if !has_time {
        let only = shapes(1)?;
        return describe(declared, [1, 2], &[only.clone(), only]);
    }
    let (mut best, mut failure): (Option<([usize; 2], _)>, Option<Error>) = (None, None);
    for lengths in LENGTHS {
        if best.as_ref().is_some_and(|(longest, _)| lengths[0] < longest[0]) {
            continue;
        }
        match shapes(lengths[0]).and_then(|shorter| Ok([shorter, shapes(lengths[1])?])) {
            Ok(found) => {
                let may_yet_change = |(place, value): (usize, &Value)| {
                    let mut dims = value.dims().unwrap_or_default().iter();
                    found[0][place] == found[1][place]
                        && dims.any(|dim| dim.length().is_none() && !dim.is_called_batch())
                };
                let is_settled = lengths[0] > TELLING || !declared.iter().enumerate().any(may_yet_change);
                best = Some((lengths, found));
                if is_settled {
                    break;
                }
            }
            Err(_) if best.is_some() => break,
            Err(error) => {
                failure = failure.or(Some(error.context(format!("a trial on {lengths:?} frames of zeros"))))
            }
        }
    }
    match best {
        Some((lengths, found)) => describe(declared, lengths, &found),
        None => Err(failure.expect("some lengths were tried")),
    }
}

fn describe(
    declared: &[Value],
    lengths: [usize; 2],
    found: &[Vec<Vec<usize>>; 2],
) -> Result<(Vec<GraphOutput>, Vec<Variable>)> {
    let (mut outputs, mut variables) = (Vec::new(), Vec::new());
    for (place, Value { name, .. }) in declared.iter().enumerate() {
        let [shorter, longer] = [&found[0][place], &found[1][place]];
        let axes = shorter
            .iter()
            .zip(longer)
            .map(|(&one, &other)| if one == other { Axis::Fixed(one) } else { Axis::Time });
        let port = Port(axes.collect());
        let times = port.0.iter().filter(|&&axis| axis == Axis::Time).count();
        if shorter.len() != longer.len() || times > 1 || port.0.contains(&Axis::Fixed(0)) {
            log::warn!("output {name:?} is left out, since its samples have no fixed shape");
            continue;
        }
        let mut variable = port.variable(name);
        limits::check(
            &format!("the size of output {name:?}"),
            variable.dim() as u64,
            limits::MAX_DENSE_DIM as u64,
        )?;
        let frames = port.place_of(Axis::Time).map(|time| [shorter[time], longer[time]]);
        variable.subsampling = frames.filter(|&frames| frames != lengths).map(|[fewer, more]| {
            let ratio = (lengths[1] - lengths[0]) as f64 / fewer.abs_diff(more) as f64;
            if ratio < 1.0 { 0 } else { ratio.round() as usize }
        });
        outputs.push(GraphOutput { place, port });
        variables.push(variable);
    }
    if outputs.is_empty() {
        return Err(unsupported("a model with no output of numbers in samples of a fixed shape"));
    }
    Ok((outputs, variables))
}
