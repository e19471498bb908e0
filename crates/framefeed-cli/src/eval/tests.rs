//! Kinds of model that the end-to-end tests have no file of.

use framefeed::eval::{Call, Evaluator, Parameters, Variable};
use framefeed::{Error, Result, StreamInfo};

use super::{binding, sequence};

/// Adds its second argument, of one value, to its first, and ignores any others.
struct Sum {
    arguments: Vec<Variable>,
    output: [Variable; 1],
}

impl Sum {
    fn of(arguments: impl Into<Vec<Variable>>) -> Self {
        let arguments = arguments.into();
        Self { output: [arguments[0].clone()], arguments }
    }
}

impl Evaluator for Sum {
    fn arguments(&self) -> &[Variable] {
        &self.arguments
    }
    fn outputs(&self) -> &[Variable] {
        &self.output
    }
    fn is_streamable(&self) -> bool {
        true
    }
    fn clone_with(&self, _: Parameters, _: bool) -> Result<Box<dyn Evaluator>> {
        unreachable!()
    }
    fn run(&mut self, mut call: Call<'_>) -> Result<()> {
        let [Some(values), Some(&[shift]), ..] = call.inputs[..] else {
            return Err(Error::config("missing"));
        };
        call.outputs[0].take().unwrap().iter_mut().zip(values).for_each(|(sum, value)| *sum = value + shift);
        Ok(())
    }
}

#[test]
fn a_model_without_a_sequence_axis_takes_every_frame() {
    let (x, shift) = (Variable::single("x", [2]), Variable::single("shift", [1]));
    let mut model = Sum::of([x.clone(), shift.clone()]);
    let mut run =
        |shifts| sequence::evaluate(&mut model, &[(&x, &[1., 2., 3., 4., 5., 6.]), (&shift, shifts)], "x");
    assert_eq!(run(&[10.]).unwrap(), [11., 12., 13., 14., 15., 16.]);
    assert_eq!(run(&[10., 20., 30.]).unwrap(), [11., 12., 23., 24., 35., 36.]);
    assert!(run(&[10., 20.]).unwrap_err().message().contains(r#""shift" has 2 frames"#));
    assert!(sequence::evaluate(&mut model, &[(&x, &[]), (&shift, &[])], "x").is_err());
}

#[test]
fn only_the_arguments_that_the_output_needs_are_bound() {
    let x = Variable::sequence("x", [2]);
    let mut model = Sum::of([x.clone(), Variable::single("shift", [1]), Variable::sequence("labels", [9])]);
    let (features, labels) = (StreamInfo::dense("features", [2]), StreamInfo::classes("labels", 9));
    let speaker = StreamInfo::dense("speaker", [1]);
    let mut bind = |streams| binding::bind(&mut model, &x, streams, &[], |name| name == "speaker");

    let all = [&features, &labels, &speaker];
    let feeds = bind(&all).unwrap();
    let feeds: Vec<_> = feeds.iter().map(|feed| (&*feed.stream, feed.takes_first_frame)).collect();
    assert_eq!(feeds, [("features", false), ("speaker", true)]);
    assert!(bind(&all[..2]).err().unwrap().message().contains("--input shift=STREAM"));
}
