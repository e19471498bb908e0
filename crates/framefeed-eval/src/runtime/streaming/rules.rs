//! When each operation treats every frame alone, or is a recurrence that runs forwards.

use std::collections::HashMap;

use super::nodes::{blame, state_slots};
use super::trace::{Time, Trace};
use crate::onnx::proto::{Model, Node};

pub const NOT_FRAME_WISE: &str = "is not known to treat each frame alone";

/// These keep frames apart whenever their result has one sample for each.
const ELEMENT_WISE: &str = "Abs Acos Add And Asin Asinh Atan Atanh BatchNormalization Cast CastLike Ceil Celu Clip Concat \
    Constant ConstantOfShape Cos Cosh DequantizeLinear Div Dropout Elu Equal Erf Exp Expand Floor Gelu Greater \
    GreaterOrEqual HardSigmoid HardSwish Identity LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mul Neg Not Or Pow \
    PRelu QuantizeLinear Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Split Sqrt Sub Sum Tan Tanh \
    Transpose Where ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum";
const RESHAPING: &str = "Flatten Reshape Squeeze Unsqueeze";
const OTHERS: &str = "Gather Gemm Hardmax LayerNormalization LogSoftmax MatMul Shape Slice Softmax";
/// Before it, a softmax took in all the later axes.
const SINGLE_AXIS_OPSET: i64 = 13;
/// Before it, `Scan` had a batch axis.
const FIRST_SCAN_OPSET: i64 = 9;

/// What a value depends on, apart from the frame that it belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    #[default]
    Nothing,
    Inputs,
    /// A final state, which sums up the sequence so far.
    Summary,
    /// The number of frames, which a list of sizes holds.
    Length,
}

pub fn has_rule(node: &Node) -> bool {
    node.is_recurrent()
        || [ELEMENT_WISE, RESHAPING, OTHERS].iter().any(|operations| node.is_one_of(operations))
}

struct Checker<'a> {
    trace: &'a Trace,
    operator_set: i64,
    sources: HashMap<&'a str, Dependence>,
}

/// Fails with the obstacle to streaming.
pub fn check(model: &Model, trace: &Trace) -> Result<(), String> {
    let graph = &model.graph;
    let mut sources: HashMap<&str, Dependence> =
        graph.initializers.iter().map(|tensor| (&*tensor.name, Dependence::Nothing)).collect();
    sources.extend(graph.inputs.iter().map(|input| (&*input.name, Dependence::Inputs)));
    let mut checker = Checker { trace, operator_set: model.operator_set().unwrap_or(0), sources };
    // ONNX asks for nodes in order, but runtimes take any.
    let mut waiting: Vec<&Node> = graph.nodes.iter().collect();
    while let Some(&first) = waiting.first() {
        let mut later = Vec::new();
        for &node in &waiting {
            let is_known = |name: &str| checker.sources.contains_key(name) || trace.dims(name).is_none();
            match node.uses().into_iter().all(is_known) {
                true => checker.node(node).map_err(|fault| blame(node, fault))?,
                false => later.push(node),
            }
        }
        if later.len() == waiting.len() {
            return Err(blame(first, NOT_FRAME_WISE));
        }
        waiting = later;
    }
    let counting = graph.outputs.iter().find(|output| checker.source(&output.name) == Dependence::Length);
    counting.map_or(Ok(()), |output| Err(format!("output {:?} depends on the number of frames", output.name)))
}

impl<'a> Checker<'a> {
    fn source(&self, name: &str) -> Dependence {
        self.sources.get(name).copied().unwrap_or_default()
    }

    fn time_axis(&self, name: &str) -> Option<usize> {
        if let Time::Axis(axis) = self.trace.time(name) { Some(axis) } else { None }
    }

    fn node(&mut self, node: &'a Node) -> Result<(), &'static str> {
        let results = || node.outputs.iter().map(String::as_str).filter(|name| !name.is_empty());
        if results().any(|name| self.trace.time(name) == Time::Other) {
            return Err("does not keep one sample for each frame");
        }
        let makes_frames = results().any(|name| self.time_axis(name).is_some());
        let takes_frames = node.uses().iter().any(|name| self.time_axis(name).is_some());
        let mut source = Dependence::Nothing;
        for (slot, name) in node.uses().into_iter().enumerate() {
            // A list of sizes gives a result its shape, and nothing of its values.
            let gives_shape =
                node.is_one_of("ConstantOfShape") || (slot == 1 && node.is_one_of("Expand Reshape"));
            source = source.max(
                Some(self.source(name))
                    .filter(|&found| !(gives_shape && found == Dependence::Length))
                    .unwrap_or_default(),
            );
        }

        if node.is_one_of("Shape") || source == Dependence::Length {
            let picks = node.is_one_of("Gather Slice")
                && node.inputs[1..].iter().all(|name| self.source(name) == Dependence::Nothing);
            if makes_frames
                || !(picks || node.is_one_of("Cast Concat Identity Mul Reshape Shape Squeeze Unsqueeze"))
            {
                return Err("depends on the number of frames");
            }
            let is_plain = node.is_one_of("Shape")
                || node
                    .inputs
                    .iter()
                    .all(|name| [Dependence::Nothing, Dependence::Length].contains(&self.source(name)));
            let is_steady = is_plain && results().all(|name| self.trace.steady_integers(name).is_some());
            source = if is_steady { Dependence::Nothing } else { Dependence::Length };
        } else if source == Dependence::Summary && (makes_frames || node.is_recurrent()) {
            return Err("uses the final state of a recurrence");
        } else if node.is_recurrent() {
            self.recurrence(node)?;
        } else if takes_frames
            && !(results().all(|name| self.time_axis(name).is_some())
                && self.is_frame_wise(node) == Some(true))
        {
            return Err(NOT_FRAME_WISE);
        }
        self.sources.extend(results().map(|name| (name, source)));
        let finals = state_slots(node).into_iter().filter_map(|(_, slot)| node.outputs.get(slot));
        self.sources
            .extend(finals.filter(|name| !name.is_empty()).map(|name| (&**name, Dependence::Summary)));
        Ok(())
    }

    /// For a node whose results have a time axis.
    fn is_frame_wise(&self, node: &Node) -> Option<bool> {
        let (first, result) = (node.operand(0)?, node.outputs.first()?);
        let (time, rank) = (self.time_axis(first), self.trace.dims(first)?.len());
        let axis = |default| axis_of(node.int("axis").unwrap_or(default), rank);
        let rows_before_time =
            |name: &str| Some(self.trace.dims(name)?[..self.time_axis(name)?].iter().product::<usize>());
        let is_alone = node.inputs[1..].iter().all(|name| self.time_axis(name).is_none());
        Some(match &*node.operation {
            // Without a list of axes, it would drop the time axis of a single frame.
            "Squeeze" if node.operand(1).is_none() && node.attribute("axes").is_none() => false,
            _ if node.is_one_of(RESHAPING) => {
                is_alone && rows_before_time(first)? == rows_before_time(result)?
            }
            "MatMul" => {
                let second = node.operand(1)?;
                time != rank.checked_sub(1)
                    && self.time_axis(second) != Some(self.trace.dims(second)?.len().saturating_sub(2))
            }
            "Gemm" => is_alone && time == Some(usize::from(node.int("transA") == Some(1))),
            "Gather" => time != Some(axis(0)?),
            "Slice" => is_alone && self.keeps_all_frames(node, time?, rank)?,
            "LayerNormalization" => is_alone && time? < axis(-1)?,
            "Hardmax" | "LogSoftmax" | "Softmax" if self.operator_set < SINGLE_AXIS_OPSET => time? < axis(1)?,
            "Hardmax" | "LogSoftmax" | "Softmax" => time? != axis(-1)?,
            _ => true,
        })
    }

    fn keeps_all_frames(&self, slice: &Node, time: usize, rank: usize) -> Option<bool> {
        let list = |slot, name| match slice.operand(slot) {
            Some(operand) => self.trace.steady_integers(operand),
            None => Some(slice.attribute(name).map_or(Vec::new(), |attribute| attribute.ints.clone())),
        };
        let (starts, ends, axes, steps) =
            (list(1, "starts")?, list(2, "ends")?, list(3, "axes")?, list(4, "steps")?);
        Some((0..starts.len()).all(|place| {
            let is_whole = starts[place] == 0
                && ends.get(place) >= Some(&i32::MAX.into())
                && steps.get(place).is_none_or(|&step| step == 1);
            is_whole || axis_of(axes.get(place).copied().unwrap_or(place as i64), rank) != Some(time)
        }))
    }

    fn recurrence(&self, node: &Node) -> Result<(), &'static str> {
        let ints = |name| node.attribute(name).map_or(&[][..], |attribute| &attribute.ints);
        let is_backward = node.attribute("direction").is_some_and(|direction| direction.text() != b"forward");
        if is_backward
            || ints("scan_input_directions").iter().chain(ints("scan_output_directions")).any(|&way| way != 0)
        {
            return Err("runs backwards in time");
        }
        let sequences = node.scan_states().map_or(0..1, |states| states..node.inputs.len());
        let runs_along_time = |(place, slot): (usize, usize)| {
            let (name, axis) = (&node.inputs[slot], ints("scan_input_axes").get(place).copied().unwrap_or(0));
            self.time_axis(name).is_some_and(|time| {
                self.trace.dims(name).and_then(|dims| axis_of(axis, dims.len())) == Some(time)
            })
        };
        let is_old = node.is_one_of("Scan") && self.operator_set < FIRST_SCAN_OPSET;
        if is_old
            || node.int("layout").is_some_and(|layout| layout != 0)
            || !sequences.clone().enumerate().all(runs_along_time)
        {
            return Err("does not run along time");
        }
        let with_time = node.uses().into_iter().filter(|name| self.time_axis(name).is_some()).count();
        if with_time > sequences.len() || (!node.is_one_of("Scan") && node.operand(4).is_some()) {
            return Err("sees the whole sequence, or its length, at each step");
        }
        let mut first_states = state_slots(node).into_iter().filter_map(|(slot, _)| node.operand(slot));
        match first_states.all(|name| self.source(name) == Dependence::Nothing) {
            true => Ok(()),
            false => Err("starts from a state that is not a constant"),
        }
    }
}

fn axis_of(axis: i64, rank: usize) -> Option<usize> {
    if axis < 0 { rank } else { 0 }.checked_add_signed(axis as isize)
}
