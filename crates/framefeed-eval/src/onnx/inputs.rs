//! Tells what each input is for, and which of its axes are time and the batch. ONNX says only which
//! axes are free, and perhaps their names.

use std::collections::HashSet;

use framefeed_core::{Error, ErrorKind, Result, limits};

use super::proto::{Dim, Graph, Value};
use crate::refusal::unsupported;

/// The codes of the element types that hold whole numbers: the integers of each width, and bool.
const WHOLE: [i32; 9] = [2, 3, 4, 5, 6, 7, 9, 12, 13];
/// Parts of the names that people give to a time axis.
const TIME_NAMES: [&str; 5] = ["time", "frame", "seq", "sample", "len"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Fixed(usize),
    Batch,
    Time,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The caller gives it.
    Argument,
    /// The frames of each sequence.
    Lengths,
    /// 1 for each frame, and 0 in the padding.
    Mask,
}

pub struct InputLayout {
    pub role: Role,
    pub axes: Vec<Axis>,
    pub holds_whole_numbers: bool,
}

/// Describes each input, once the weights that old models list there are gone. `batch_axis` settles which
/// of an input's two free axes is the batch's.
pub fn read(graph: &mut Graph, batch_axis: Option<usize>) -> Result<Vec<InputLayout>> {
    let weights: HashSet<&String> = graph.initializers.iter().map(|tensor| &tensor.name).collect();
    graph.inputs.retain(|input| !weights.contains(&input.name));
    let in_input = |input: &Value, error: Error| error.context(format!("input {:?}", input.name));
    let shapes = graph.inputs.iter().map(|input| dims(input).map_err(|error| in_input(input, error)));
    let shapes: Vec<(&Value, &[Dim])> =
        graph.inputs.iter().zip(shapes.collect::<Result<Vec<_>>>()?).collect();

    let own_batch_axis = |(input, dims): (&Value, &[Dim])| match free_axes(dims)[..] {
        [0] if holds_lengths(input) => Some(0),
        [one, other] if batch_axis.is_some() => batch_axis.filter(|axis| [one, other].contains(axis)),
        [one, other] => match [one, other].map(|axis| is_called_time(&dims[axis])) {
            _ if dims[one].is_called_batch() || dims[other].is_called_batch() => None,
            [false, true] => Some(one),
            [true, false] => Some(other),
            _ => None,
        },
        _ => None,
    };
    let batch_names: HashSet<&str> =
        shapes.iter().filter_map(|&shape| shape.1[own_batch_axis(shape)?].name.as_deref()).collect();
    let axes_of = |shape: &(&Value, &[Dim])| -> Vec<Axis> {
        let is_batch = |place, dim: &Dim| match own_batch_axis(*shape) {
            Some(own) => own == place,
            None => dim.is_called_batch() || batch_names.contains(dim.name()),
        };
        let free = |place, dim| if is_batch(place, dim) { Axis::Batch } else { Axis::Time };
        shape
            .1
            .iter()
            .enumerate()
            .map(|(place, dim)| dim.length().map_or(free(place, dim), Axis::Fixed))
            .collect()
    };
    let all_axes: Vec<Vec<Axis>> = shapes.iter().map(axes_of).collect();
    let sequences = all_axes.iter().filter(|axes| axes.contains(&Axis::Time)).count();
    let has_time = sequences > 0;
    // With more lengths than sequences, some are of other things, such as a cache.
    let fills_lengths = graph.inputs.iter().filter(|input| holds_lengths(input)).count() <= sequences;

    let describe = |(input, mut axes): (&Value, Vec<Axis>)| {
        // Where the batch's is the only free axis, its rows are the frames.
        axes.iter_mut().filter(|axis| !has_time && **axis == Axis::Batch).for_each(|axis| *axis = Axis::Time);
        let count = |kind| axes.iter().filter(|&&axis| axis == kind).count();
        if count(Axis::Time) > 1 || count(Axis::Batch) > 1 {
            let error =
                Error::new(ErrorKind::Ambiguous, "it has several free axes, and any of them may be time");
            let remedy = match count(Axis::Time) + count(Axis::Batch) {
                2 => "name only the batch axis \"batch\" in the export, or give its number as the batch axis",
                _ => "export it with no free axes but time and the batch",
            };
            return Err(in_input(input, error.note(remedy)));
        }
        let role = match (count(Axis::Time), axes.len()) {
            (0, _) if fills_lengths && holds_lengths(input) => Role::Lengths,
            (1, 2) if input.name == "attention_mask" => Role::Mask,
            _ => Role::Argument,
        };
        Ok(InputLayout { role, axes, holds_whole_numbers: holds_whole_numbers(input) })
    };
    graph.inputs.iter().zip(all_axes).map(describe).collect()
}

fn dims(input: &Value) -> Result<&[Dim]> {
    input.element().ok_or_else(|| unsupported("a type other than a tensor"))?;
    let dims = input.dims().ok_or_else(|| unsupported("an unknown shape"))?;
    match dims.iter().filter_map(Dim::length).fold(1, usize::saturating_mul) {
        0 => Err(unsupported("an axis of no length")),
        size => {
            limits::check("the size of a sample", size as u64, limits::MAX_DENSE_DIM as u64).map(|()| dims)
        }
    }
}

fn free_axes(dims: &[Dim]) -> Vec<usize> {
    (0..dims.len()).filter(|&axis| dims[axis].length().is_none()).collect()
}

fn is_called_time(dim: &Dim) -> bool {
    let name = dim.name().to_lowercase();
    name == "t" || TIME_NAMES.iter().any(|part| name.contains(part))
}

pub fn holds_whole_numbers(value: &Value) -> bool {
    value.element().is_some_and(|element| WHOLE.contains(&element))
}

/// One integer for each sequence might as well be a speaker or a language, so the name must say it too.
fn holds_lengths(input: &Value) -> bool {
    let name = input.name.to_lowercase();
    let mut words = name.split(|letter: char| !letter.is_alphabetic());
    is_one_integer_each(input)
        && words.any(|word| ["len", "lens", "length", "lengths"].iter().any(|end| word.ends_with(end)))
}

pub fn is_one_integer_each(value: &Value) -> bool {
    let is_one_each = value.dims().is_some_and(|dims| match dims {
        [] => true,
        [only] => only.length().is_none_or(|length| length == 1),
        _ => false,
    });
    is_one_each && holds_whole_numbers(value)
}
