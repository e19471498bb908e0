//! Infers and checks the shape of every node, which the file does not hold.

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Result, limits};

use super::fact::{Fact, MAX_RANK, Varies, fixed, size};
use super::graph::{Graph, Kind, Node};
use super::operation::Operation;
use super::stages::Stage;
use crate::refusal::{MAX_COMPUTED, unsupported};

/// Passes over a loop in which the shapes of its delays must settle. An LSTM's take three.
const MAX_PASSES: usize = 64;

/// The fact of each node.
pub fn infer(graph: &Graph, stages: &[Stage]) -> Result<Vec<Fact>> {
    let mut facts = vec![None; graph.nodes.len()];
    let mut computed = 0;
    for stage in stages {
        if let Stage::Loop(nodes) = stage {
            guess_loop(graph, nodes, &mut facts);
        }
        // The guesses stand only if every node of the loop agrees with them.
        for &id in stage.nodes() {
            let node = &graph.nodes[id];
            let fact = checked_fact(node, &facts).map_err(|error| error.context(&node.label))?;
            if facts[id].as_ref().is_some_and(|guess| *guess != fact) {
                return Err(mismatch(format!("{}: its shape changes from frame to frame", node.label)));
            }
            if matches!(node.kind, Kind::Operation(_)) {
                computed += fact.size() as u64 * node.delay().unwrap_or(1) as u64;
                limits::check("the number of values computed for one frame", computed, MAX_COMPUTED)?;
            }
            facts[id] = Some(fact);
        }
    }
    Ok(facts.into_iter().flatten().collect())
}

/// Spreads what is known round a loop: a product has the shape of its weights, and a sum at least
/// that of the operands known so far.
fn guess_loop(graph: &Graph, nodes: &[usize], facts: &mut [Option<Fact>]) {
    for _ in 0..MAX_PASSES {
        let mut changed = false;
        for &id in nodes {
            let Node { kind: Kind::Operation(operation), inputs, .. } = &graph.nodes[id] else { continue };
            let known: Vec<&[usize]> =
                inputs.iter().filter_map(|&input| Some(&facts[input].as_ref()?.shape[..])).collect();
            let first = facts[inputs[0]].as_ref().map(|fact| &fact.shape);
            let exact = (known.len() == inputs.len()).then(|| output_shape(operation, &known).ok()).flatten();
            let shape = exact.or_else(|| match operation {
                Operation::Pointwise(_) => broadcast(&known).ok().filter(|_| !known.is_empty()),
                Operation::Times { output_rank } => Some(first?.get(..*output_rank)?.to_vec()),
                Operation::TransposeTimes => Some(vec![dim(first?, 1)]),
                Operation::Delay { .. } => first.cloned(),
                _ => None,
            });
            let guess = shape.map(|shape| Fact { shape, varies: Varies::ByFrame });
            changed |= guess != facts[id];
            facts[id] = guess;
        }
        if !changed {
            break;
        }
    }
}

fn checked_fact(node: &Node, facts: &[Option<Fact>]) -> Result<Fact> {
    let fact = match &node.kind {
        Kind::Argument { fact, .. } | Kind::Constant(fact, _) => fact.clone(),
        Kind::Operation(operation) => {
            let inputs: Option<Vec<&Fact>> = node.inputs.iter().map(|&input| facts[input].as_ref()).collect();
            let inputs =
                inputs.ok_or_else(|| mismatch("the shapes in its loop do not fit together".to_owned()))?;
            let shapes: Vec<&[usize]> = inputs.iter().map(|fact| &fact.shape[..]).collect();
            let varies = inputs.iter().map(|fact| fact.varies).fold(Varies::Never, Varies::max);
            let looks_across_time = matches!(operation, Operation::Delay { .. } | Operation::Stack(_));
            if looks_across_time
                && (inputs[0].varies != Varies::ByFrame || inputs[1].varies == Varies::ByFrame)
            {
                return Err(unsupported(
                    "a delay of what is no sequence, or with an initial state that varies by frame,",
                ));
            }
            Fact { shape: output_shape(operation, &shapes)?, varies }
        }
    };
    let limit = if fact.varies == Varies::Never { u64::from(u32::MAX) } else { limits::MAX_DENSE_DIM as u64 };
    limits::check("the rank", fact.shape.len() as u64, MAX_RANK as u64)?;
    limits::check("the number of values in a sample", fact.size() as u64, limit).map(|()| fact)
}

fn output_shape(operation: &Operation, inputs: &[&[usize]]) -> Result<Vec<usize>> {
    let first = inputs[0];
    let shape = match *operation {
        Operation::Identity | Operation::OverSample(_) | Operation::ReconcileDynamicAxis => {
            Some(first.to_vec())
        }
        Operation::Pointwise(_) => return broadcast(inputs),
        Operation::Squeeze(ref axes) => squeeze(first, axes.as_deref()),
        Operation::Convolution(ref convolution) => {
            convolution.spans(first, inputs[1]).map(|(spans, filters)| {
                let mut shape: Vec<usize> = spans.iter().map(|span| span.output).collect();
                shape[spans.len() - 1] = shape[spans.len() - 1].saturating_mul(filters);
                shape
            })
        }
        Operation::Pooling(ref pooling) => pooling.spans(first).map(|spans| {
            spans.iter().map(|span| span.output).chain(first[spans.len()..].iter().copied()).collect()
        }),
        Operation::Stack(ref stack) => {
            (stack.values(size(first)) == size(inputs[1])).then(|| vec![stack.output_size()])
        }
        Operation::Delay { .. } => (size(&broadcast(inputs)?) == size(first)).then(|| first.to_vec()),
        Operation::Times { output_rank } => {
            first.split_at_checked(output_rank).and_then(|(outer, inner)| product(outer, inner, inputs[1]))
        }
        Operation::TransposeTimes => {
            product(&[dim(first, 1)], &[dim(first, 0)], inputs[1]).filter(|_| first.len() <= 2)
        }
        Operation::Slice(ref ranges) => {
            ranges.iter().try_fold(first.to_vec(), |mut shape, &(axis, begin, end)| {
                shape[axis] = slice_range(*shape.get(axis)?, begin, end)?.len();
                Some(shape)
            })
        }
        Operation::Splice(axis) => Some(splice(axis, inputs)?),
        Operation::Reshape { ref axes, ref dims } => {
            reshape(first, axes.clone().unwrap_or(0..first.len()), dims)
        }
        Operation::TransposeAxes(one, other) => {
            let mut shape = padded(first, one.max(other) + 1);
            shape.swap(one, other);
            Some(shape)
        }
        Operation::Reduce { ref axes, keep_axes, .. } => {
            let is_reduced = |axis| axes.as_ref().is_none_or(|axes| axes.contains(&axis));
            let dims = first.iter().enumerate();
            let dims = dims
                .filter_map(|(axis, &dim)| if is_reduced(axis) { keep_axes.then_some(1) } else { Some(dim) });
            axes.iter().flatten().all(|&axis| axis < first.len()).then(|| dims.collect())
        }
        Operation::BatchNormalization { spatial, .. } => {
            let count = size(&statistics_shape(first, spatial));
            inputs[1..5].iter().all(|shape| size(shape) == count).then(|| first.to_vec())
        }
    };
    shape.ok_or_else(|| mismatch(format!("it cannot take operands of the shapes {inputs:?}")))
}

/// The indices that a slice takes of an axis. Negative bounds, and an end of 0, count from its end.
pub fn slice_range(length: usize, begin: i32, end: i32) -> Option<Range<usize>> {
    let index =
        |bound: i32, from_end| if from_end { length } else { 0_usize }.checked_add_signed(bound as isize);
    Some(index(begin, begin < 0)?..index(end, end <= 0)?)
        .filter(|range| !range.is_empty() && range.end <= length)
}

/// The shape of BatchNormalization's parameters: `spatial` ones have a value for each map, on the last axis.
pub fn statistics_shape(sample: &[usize], spatial: bool) -> Vec<usize> {
    let dims = sample.iter().enumerate();
    dims.map(|(axis, &dim)| if spatial && axis + 1 < sample.len() { 1 } else { dim }).collect()
}

/// A shape has 1 on every axis past its last.
pub fn dim(shape: &[usize], axis: usize) -> usize {
    shape.get(axis).copied().unwrap_or(1)
}

pub fn padded(shape: &[usize], rank: usize) -> Vec<usize> {
    (0..rank.max(shape.len())).map(|axis| dim(shape, axis)).collect()
}

fn broadcast(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let common = |axis| {
        let mut dims = shapes.iter().map(|shape| dim(shape, axis)).filter(|&dim| dim != 1);
        let first = dims.next().unwrap_or(1);
        dims.all(|dim| dim == first).then_some(first)
    };
    (0..rank)
        .map(common)
        .collect::<Option<_>>()
        .ok_or_else(|| mismatch(format!("{shapes:?} do not broadcast")))
}

/// The weights' `inner` axes meet the first axes of the `operand`, whose other axes are kept.
fn product(outer: &[usize], inner: &[usize], operand: &[usize]) -> Option<Vec<usize>> {
    Some([outer, padded(operand, inner.len()).strip_prefix(inner)?].concat())
}

fn splice(axis: usize, inputs: &[&[usize]]) -> Result<Vec<usize>> {
    let mut others: Vec<Vec<usize>> = inputs.iter().map(|shape| padded(shape, axis + 1)).collect();
    let length =
        others.iter_mut().map(|shape| std::mem::replace(&mut shape[axis], 1)).fold(0, usize::saturating_add);
    let mut shape = broadcast(&others.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    shape[axis] = length;
    Ok(shape)
}

fn squeeze(shape: &[usize], axes: Option<&[i32]>) -> Option<Vec<usize>> {
    let place = |&axis: &i32| if axis < 0 { shape.len() } else { 0 }.checked_add_signed(axis as isize);
    let dropped: Vec<usize> = match axes {
        Some(axes) => axes.iter().map(place).collect::<Option<_>>()?,
        None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
    };
    let kept = (0..shape.len()).filter(|axis| !dropped.contains(axis)).map(|axis| shape[axis]);
    dropped.iter().all(|&axis| shape.get(axis) == Some(&1)).then(|| kept.collect())
}

fn reshape(shape: &[usize], axes: Range<usize>, dims: &[i64]) -> Option<Vec<usize>> {
    let count = size(shape.get(axes.clone())?);
    let mut new = fixed(&dims.iter().map(|&dim| if dim == -1 { 1 } else { dim }).collect::<Vec<_>>()).ok()?;
    if let Some(inferred) = dims.iter().position(|&dim| dim == -1) {
        new[inferred] = count / size(&new);
    }
    (size(&new) == count).then(|| [&shape[..axes.start], &new, &shape[axes.end..]].concat())
}

fn mismatch(message: String) -> Error {
    Error::new(ErrorKind::Dimension, message)
}
