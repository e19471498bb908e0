//! Evaluates several sequences in one padded batch, if a trial shows that padding changes no result.
//!
//! A lengths input does not promise that: a convolution after the masking still sees the padding.

use framefeed_core::Result;

use super::model::LoadedModel;
use super::port::Port;
use super::session::{FeedValues, Fetched};
use crate::call::Call;
use crate::onnx::inputs::{Axis, Role};

/// The frames of a trial's sequences, for features and for waveforms. The odd lengths meet every rounding.
const LENGTHS: [[usize; 3]; 2] = [[211, 74, 137], [12001, 4802, 8003]];
/// Of the largest value of an output. Rounding gives a hundredth of this.
const TOLERANCE: f32 = 1e-4;

/// The size of what a trial also puts in the padding. Zeros alone might lose every maximum, and so hide that they count.
const JUNK: f32 = 30.0;

/// How many of an output's frames belong to a sequence.
#[derive(Clone, Copy)]
enum Frames {
    All,
    AsItsInput,
    CountedBy(usize),
}

/// For each output, how to take a sequence out of a batch, if that gives what the sequence gives alone.
pub struct Padding(Vec<Option<(Port, Frames)>>);

impl Padding {
    pub fn try_out(model: &LoadedModel) -> Option<Self> {
        let inputs = &model.inputs;
        if !model.initial_states.is_empty()
            || inputs.all.iter().any(|input| input.port.place_of(Axis::Batch).is_none())
        {
            return None;
        }
        LENGTHS.into_iter().find_map(|lengths| Self::on_lengths(model, lengths).ok())
    }

    fn on_lengths(model: &LoadedModel, lengths: [usize; 3]) -> Result<Self> {
        let inputs = &model.inputs;
        let arguments = || inputs.all.iter().filter(|input| input.role == Role::Argument);
        let made_up = |frames: usize| -> Vec<Vec<f32>> {
            let values = arguments().zip(&inputs.arguments).map(|(input, argument)| {
                let waves = (0..argument.samples(frames) * argument.dim()).map(|at| wave(at + frames));
                // No value is 0, which tells them from the padding.
                waves
                    .map(|value| if input.holds_whole_numbers { 1.0 + f32::from(value > 0.0) } else { value })
                    .collect()
            });
            values.collect()
        };
        let values = lengths.map(made_up);
        let calls = [0, 1, 2].map(|number| Call {
            inputs: values[number].iter().map(|values| Some(&values[..])).collect(),
            ..inputs.blank(lengths[number])
        });
        let alone = calls.iter().map(|call| model.session.run(&inputs.feeds(&[call], &[])?));
        let alone = alone.collect::<Result<Vec<_>>>()?;
        let mut feeds = inputs.feeds(&calls.each_ref(), &[])?;
        let together = model.session.run(&feeds)?;
        for (input, feed) in inputs.all.iter().zip(&mut feeds) {
            if let (Role::Argument, false, FeedValues::Floats(values)) =
                (input.role, input.holds_whole_numbers, &mut feed.values)
            {
                let padding = values.to_mut().iter_mut().enumerate().filter(|(_, value)| **value == 0.0);
                padding.for_each(|(at, value)| *value = JUNK * wave(at));
            }
        }
        let with_junk = model.session.run(&feeds)?;

        let rule_for = |output: usize| {
            let (place, mut port) = (model.outputs[output].place, model.outputs[output].port.clone());
            let (dims, longest) = (together[place].dims()?, alone[0][place].dims()?);
            *port.0.get_mut(dims.iter().zip(longest).position(|(&all, one)| all != one)?)? = Axis::Batch;
            let counted = model.length_outputs.iter().copied().map(Frames::CountedBy);
            let fits_in = |results: &[Fetched], frames: Frames| {
                calls.iter().enumerate().all(|(number, call)| {
                    let found =
                        port.unpack(&results[place], (number, calls.len()), frames.of(call, number, results));
                    let expected = model.outputs[output].port.unpack(&alone[number][place], (0, 1), None);
                    found.is_ok_and(|found| expected.is_ok_and(|expected| agree(&found, &expected)))
                })
            };
            let fits = |&frames: &Frames| fits_in(&together, frames) && fits_in(&with_junk, frames);
            let frames = [Frames::All, Frames::AsItsInput].into_iter().chain(counted).find(fits)?;
            Some((port, frames))
        };
        Ok(Self((0..model.outputs.len()).map(rule_for).collect()))
    }

    pub fn serves(&self, wanted: &[usize]) -> bool {
        wanted.iter().all(|&output| self.0[output].is_some())
    }

    /// For each call, the `wanted` outputs, which it must serve.
    pub fn evaluate(
        &self,
        model: &LoadedModel,
        calls: &[Call<'_>],
        wanted: &[usize],
    ) -> Result<Vec<Vec<Vec<f32>>>> {
        let results = model.session.run(&model.inputs.feeds(&Vec::from_iter(calls), &[])?)?;
        let of_call = |(number, call)| {
            let rules = wanted
                .iter()
                .filter_map(|&output| Some((model.outputs[output].place, self.0[output].as_ref()?)));
            let values = rules.map(|(place, (port, frames))| {
                Ok(port
                    .unpack(&results[place], (number, calls.len()), frames.of(call, number, &results))?
                    .into_owned())
            });
            values.collect()
        };
        calls.iter().enumerate().map(of_call).collect()
    }
}

impl Frames {
    fn of(self, call: &Call<'_>, number: usize, results: &[Fetched]) -> Option<usize> {
        match self {
            Self::All => None,
            Self::AsItsInput => Some(call.frames),
            // A count that is missing fits no tensor.
            Self::CountedBy(place) => Some(
                results[place]
                    .floats()
                    .and_then(|counts| counts.get(number))
                    .map_or(usize::MAX, |&count| count as usize),
            ),
        }
    }
}

fn wave(at: usize) -> f32 {
    (at as f64).powi(2).sin() as f32
}

fn agree(found: &[f32], expected: &[f32]) -> bool {
    let largest = expected
        .iter()
        .filter(|value| value.is_finite())
        .fold(0.0, |largest, value| value.abs().max(largest));
    let is_close = |(found, expected): (&f32, &f32)| {
        found == expected || (found - expected).abs() <= TOLERANCE * largest
    };
    found.len() == expected.len() && found.iter().zip(expected).all(is_close)
}
