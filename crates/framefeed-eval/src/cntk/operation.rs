//! CNTK's primitive operations: which are supported, and their attributes.

use std::ops::{Range, RangeInclusive};

use framefeed_core::{Error, Result, limits};

use super::container::{Axis, Dictionary, Shape, bounded};
use super::fact::MAX_RANK;
use super::pointwise::Pointwise;
use super::stack::Stack;
use super::windows::{Convolution, Pooling};
use crate::refusal::unsupported;

/// The name of each operation, in the order of their codes.
const NAMES: &str = "\
    Negate Sigmoid Tanh ReLU Exp Log Sqrt Floor Abs Reciprocal \
    Softmax Hardmax TransposeAxes Where Slice Dropout Reshape Pooling SumAll Plus \
    Minus ElementTimes Equal NotEqual Less LessEqual Greater GreaterEqual PackedIndex GatherPacked \
    ScatterPacked Times TransposeTimes Convolution SquaredError CrossEntropyWithSoftmax ClassificationError \
    PastValue FutureValue ReduceElements \
    BatchNormalization Clip Select Splice Combine RandomSample RandomSampleInclusionFrequency ROIPooling \
    Logistic OptimizedRNNStack \
    ReconcileDynamicAxis LogSoftmax LogPlus CosDistance Sin Cos Pass Block Unpooling LambdaRank \
    NDCG EditDistanceError NoOp LabelsToGraph StopGradient ELU ForwardBackward CosDistanceWithNegativeSamples \
    OneHot Pow \
    ToSequence ToSequenceLike UnpackSequence Assign Gather StableSigmoid RandomDistribution Sinh Cosh UnpackBatch \
    ToBatch Asin Acos Pad Crop Atanh Asinh TopK Squeeze ConstantOp \
    LatticeSequenceWithSoftmax Cast EyeLikeOp CustomProxyOp StraightThrough Tan Atan ConvolutionSequenceShape";
/// The index of the axis that stands for all the axes of a sample.
const ALL_STATIC_AXES: i32 = i32::MAX - 1;

pub enum Operation {
    Identity,
    Pointwise(Pointwise),
    /// `Softmax`, `LogSoftmax` or `Hardmax`, over all the values of a sample.
    OverSample(&'static str),
    Times {
        output_rank: usize,
    },
    TransposeTimes,
    /// Each axis with its begin and end, of which those counted from the end are not yet resolved.
    Slice(Vec<(usize, i32, i32)>),
    Splice(usize),
    /// Replaces the `axes`, or all of them, with `dims`.
    Reshape {
        axes: Option<Range<usize>>,
        dims: Vec<i64>,
    },
    TransposeAxes(usize, usize),
    /// Over the `axes`, or all of them.
    Reduce {
        reduction: Reduction,
        axes: Option<Vec<usize>>,
        keep_axes: bool,
    },
    BatchNormalization {
        epsilon: f32,
        spatial: bool,
    },
    /// Repeats its first input for each frame of its second.
    ReconcileDynamicAxis,
    /// Drops these axes, of which negative ones count from the end, or else all of length 1.
    Squeeze(Option<Vec<i32>>),
    Convolution(Convolution),
    Pooling(Pooling),
    /// `PastValue` or `FutureValue`.
    Delay {
        offset: usize,
        from_future: bool,
    },
    Stack(Stack),
}

#[derive(Clone, Copy)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
    Prod,
    LogSum,
}

/// An operation as the model's file has it.
pub struct Function<'a> {
    pub uid: &'a str,
    pub name: &'a str,
    pub code: u64,
    pub inputs: Vec<&'a str>,
    pub saved: &'a Dictionary,
}

impl Operation {
    pub fn read(function: &Function<'_>) -> Result<Self> {
        let name = name(function.code)?;
        let attributes: &Dictionary = function.saved.get("attributes")?;
        let operation = match name {
            "Dropout" | "NoOp" | "Pass" | "StopGradient" => Self::Identity,
            "Softmax" | "LogSoftmax" | "Hardmax" => Self::OverSample(name),
            "Times" => Self::Times { output_rank: bounded(attributes, "outputRank", 1..=MAX_RANK)? },
            "TransposeTimes" => bounded(attributes, "outputRank", 1..=1).map(|_| Self::TransposeTimes)?,
            "Slice" => slice(attributes)?,
            "Splice" => Self::Splice(static_axis(attributes.get("axis")?)?),
            "Reshape" => reshape(attributes)?,
            "TransposeAxes" if attributes.optional::<Vec<&Axis>>("axisVec")?.is_some() => {
                return Err(unsupported("TransposeAxes with a permutation"));
            }
            "TransposeAxes" => Self::TransposeAxes(
                static_axis(attributes.get("axis1")?)?,
                static_axis(attributes.get("axis2")?)?,
            ),
            "ReduceElements" => reduce(attributes)?,
            "BatchNormalization" => batch_normalization(attributes)?,
            "ReconcileDynamicAxis" => Self::ReconcileDynamicAxis,
            "Squeeze" => {
                let axes: Option<Vec<&Axis>> = attributes.optional("axisVec")?;
                Self::Squeeze(axes.map(|axes| axes.iter().map(|axis| axis.index).collect()))
            }
            "Convolution" => Self::Convolution(Convolution::read(attributes)?),
            "Pooling" => Self::Pooling(Pooling::read(attributes)?),
            "PastValue" | "FutureValue" => Self::Delay {
                offset: bounded(attributes, "offset", 1..=limits::MAX_CONTEXT)?,
                from_future: name == "FutureValue",
            },
            "OptimizedRNNStack" => Self::Stack(Stack::read(attributes)?),
            "GatherPacked" | "PackedIndex" | "ScatterPacked" | "UnpackSequence" | "Where" => {
                let users =
                    "it is part of `Fold`, and of `sequence.first`, `last`, `reduce_sum` and the like";
                return Err(unsupported(format!("the operation {name}")).note(users));
            }
            _ => Self::Pointwise(
                Pointwise::named(name).ok_or_else(|| unsupported(format!("the operation {name}")))?,
            ),
        };
        if !operation.arity().contains(&function.inputs.len()) {
            return Err(Error::malformed(format!("{name} cannot have {} operands", function.inputs.len())));
        }
        Ok(operation)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        match self {
            Self::Identity | Self::OverSample(_) | Self::Reduce { .. } | Self::Pooling(_) => 1..=1,
            Self::Slice(_) | Self::Reshape { .. } | Self::TransposeAxes(..) | Self::Squeeze(_) => 1..=1,
            Self::Times { .. } | Self::TransposeTimes | Self::Convolution(_) => 2..=2,
            Self::ReconcileDynamicAxis | Self::Delay { .. } | Self::Stack(_) => 2..=2,
            Self::Pointwise(function) => function.arity()..=function.arity(),
            Self::Splice(_) => 1..=usize::MAX,
            // Early versions saved no count of the samples seen.
            Self::BatchNormalization { .. } => 5..=6,
        }
    }
}

/// The error for a reference to an output past the first: the refusal of the operation, if it has one.
pub fn no_such_output(function: &Function<'_>, number: usize) -> Error {
    let missing = || Error::malformed(format!("{:?} has no output {number}", function.uid));
    Operation::read(function).err().unwrap_or_else(missing)
}

pub fn name(code: u64) -> Result<&'static str> {
    let name = usize::try_from(code).ok().and_then(|code| NAMES.split(' ').nth(code));
    name.ok_or_else(|| unsupported(format!("the operation with code {code}")))
}

fn static_axis(axis: &Axis) -> Result<usize> {
    let index = usize::try_from(axis.index).ok().filter(|&index| index <= MAX_RANK);
    index.ok_or_else(|| unsupported("an axis that is not one of the sample's"))
}

fn slice(attributes: &Dictionary) -> Result<Operation> {
    let axes: Vec<&Axis> = attributes.one_or_more("axis")?;
    let (begins, ends) = (attributes.one_or_more("beginIndex")?, attributes.one_or_more("endIndex")?);
    if begins.len() != axes.len() || ends.len() != axes.len() || axes.len() > MAX_RANK {
        return Err(Error::malformed("Slice does not have a begin and an end for each axis"));
    }
    let strides: Vec<i32> = attributes.optional("sliceStridesVec")?.unwrap_or_default();
    if strides.into_iter().chain(attributes.optional("sliceStrides")?).any(|stride| stride != 1) {
        return Err(unsupported("Slice with a stride"));
    }
    let axes = axes.into_iter().map(|axis| static_axis(axis).map_err(|error| error.context("Slice")));
    let ranges = axes.zip(begins).zip(ends).map(|((axis, begin), end)| Ok((axis?, begin, end)));
    ranges.collect::<Result<_>>().map(Operation::Slice)
}

fn reshape(attributes: &Dictionary) -> Result<Operation> {
    let axes = match attributes.optional("beginAxis")? {
        Some(begin) => Some(static_axis(begin)?..static_axis(attributes.get("endAxis")?)?),
        None => None,
    };
    Ok(Operation::Reshape { axes, dims: attributes.get::<&Shape>("newShape")?.dims.clone() })
}

fn reduce(attributes: &Dictionary) -> Result<Operation> {
    let reduction = match attributes.get("reductionOpName")? {
        "Sum" => Reduction::Sum,
        "Mean" => Reduction::Mean,
        "Max" => Reduction::Max,
        "Min" => Reduction::Min,
        "Prod" => Reduction::Prod,
        "LogSum" => Reduction::LogSum,
        other => return Err(unsupported(format!("ReduceElements by {other:?}"))),
    };
    let axes = match attributes.one_or_more::<&Axis>("axis")?[..] {
        [Axis { index: ALL_STATIC_AXES, .. }] => None,
        ref axes => {
            let axes = axes.iter().copied().map(static_axis).collect::<Result<_>>();
            Some(axes.map_err(|error| error.context("ReduceElements"))?)
        }
    };
    Ok(Operation::Reduce {
        reduction,
        axes,
        keep_axes: attributes.optional("reductionKeepDimensions")?.unwrap_or(true),
    })
}

fn batch_normalization(attributes: &Dictionary) -> Result<Operation> {
    let epsilon: f64 = attributes.get("epsilon")?;
    Ok(Operation::BatchNormalization { epsilon: epsilon as f32, spatial: attributes.get("spatial")? })
}
