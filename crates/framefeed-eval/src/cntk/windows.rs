//! Where the windows of a convolution or a pooling lie on a sample.

use framefeed_core::{Error, Result, limits};

use super::container::{Dictionary, Shape};
use super::fact::MAX_RANK;
use crate::refusal::unsupported;

/// The attributes that place the windows. A list's last item stands for the axes that follow.
pub struct Windows {
    strides: Vec<usize>,
    dilations: Vec<usize>,
    pads_itself: Vec<bool>,
    lower_pads: Vec<usize>,
    upper_pads: Vec<usize>,
    rounds_up: bool,
}

/// The windows along one axis.
#[derive(Clone, Copy)]
pub struct Span {
    pub input: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub output: usize,
    /// The cells by which the windows stick out at each end. Negative ones are cells that none reaches.
    pub before: i64,
    pub after: i64,
}

pub struct Convolution {
    pub windows: Windows,
    pub groups: usize,
    /// Old models leave it to the weights.
    kernel_rank: Option<usize>,
}

pub struct Pooling {
    windows: Windows,
    window: Vec<usize>,
    pub averages: bool,
    pub counts_padding: bool,
}

fn sizes(attributes: &Dictionary, key: &str) -> Result<Vec<usize>> {
    let dims = attributes.optional::<&Shape>(key)?.map_or(&[][..], |shape| &shape.dims);
    let size = |&dim| usize::try_from(dim).ok().filter(|&dim| dim <= limits::MAX_DENSE_DIM);
    let sizes = dims.iter().map(size).collect::<Option<Vec<_>>>().filter(|sizes| sizes.len() <= MAX_RANK);
    sizes.ok_or_else(|| unsupported(format!("{key} of {dims:?}")))
}

fn item<T: Copy>(list: &[T], axis: usize, default: T) -> T {
    list.get(axis).or(list.last()).copied().unwrap_or(default)
}

impl Windows {
    fn read(attributes: &Dictionary) -> Result<Self> {
        Ok(Self {
            strides: sizes(attributes, "strides")?,
            dilations: sizes(attributes, "dilation")?,
            pads_itself: attributes.get("autoPadding")?,
            lower_pads: sizes(attributes, "lowerPad")?,
            upper_pads: sizes(attributes, "upperPad")?,
            rounds_up: attributes.optional("ceilOutDim")?.unwrap_or(false),
        })
    }

    fn span(&self, axis: usize, input: usize, kernel: usize) -> Option<Span> {
        let (stride, dilation) = (item(&self.strides, axis, 1), item(&self.dilations, axis, 1));
        if [stride, dilation, kernel].contains(&0) {
            return None;
        }
        let (reach, pads_itself) =
            ((kernel - 1).checked_mul(dilation)? + 1, item(&self.pads_itself, axis, false));
        let [lower, upper] = [&self.lower_pads, &self.upper_pads].map(|pads| item(pads, axis, 0));
        let room = if pads_itself { input - 1 } else { (input + lower + upper).checked_sub(reach)? };
        let output = 1 + if self.rounds_up { room.div_ceil(stride) } else { room / stride };
        let [cells, reach, travel] = [input, reach, (output - 1) * stride].map(|count| count as i64);
        // CNTK shares out the cells beside the windows' centres evenly, unlike ONNX's own padding.
        let before = if pads_itself { (reach - 1) / 2 - (cells - 1 - travel) / 2 } else { lower as i64 };
        Some(Span { input, kernel, stride, dilation, output, before, after: travel + reach - before - cells })
    }
}

impl Convolution {
    pub fn read(attributes: &Dictionary) -> Result<Self> {
        for (key, what) in
            [("transpose", "a transposed Convolution"), ("sequential", "a sequential Convolution")]
        {
            if attributes.optional(key)? == Some(true) {
                return Err(unsupported(what));
            }
        }
        if attributes.get::<Vec<bool>>("sharing")?.contains(&false) {
            return Err(unsupported("Convolution without shared weights"));
        }
        let groups = attributes.optional::<u64>("groups")?.unwrap_or(1);
        limits::check("the number of groups", groups, limits::MAX_DENSE_DIM as u64)?;
        let kernel_rank = Some(sizes(attributes, "kernelShape")?.len()).filter(|&rank| rank > 0);
        Ok(Self { windows: Windows::read(attributes)?, groups: groups as usize, kernel_rank })
    }

    /// The spans of all the operand's axes, of which the last holds the channels, and the number of filters.
    pub fn spans(&self, weights: &[usize], operand: &[usize]) -> Option<(Vec<Span>, usize)> {
        let rank = operand.len();
        let (kernel, filters) = match weights.split_at_checked(rank)? {
            _ if rank == 0 || self.kernel_rank.is_some_and(|kernel_rank| kernel_rank != rank) => return None,
            (kernel, []) => (kernel, 1),
            (kernel, &[filters]) => (kernel, filters),
            _ => return None,
        };
        let span = |axis| {
            self.windows.span(
                axis,
                operand[axis],
                kernel[axis] * if axis + 1 == rank { self.groups } else { 1 },
            )
        };
        let spans: Vec<Span> = (0..rank).map(span).collect::<Option<_>>()?;
        let groups_fit =
            self.groups == 1 || (spans[rank - 1].takes_all() && filters.is_multiple_of(self.groups));
        groups_fit.then_some((spans, filters))
    }
}

impl Pooling {
    pub fn read(attributes: &Dictionary) -> Result<Self> {
        let averages = match attributes.get::<u64>("poolingType")? {
            kind @ (0 | 1) => kind == 1,
            other => return Err(Error::malformed(format!("{other} is no kind of pooling"))),
        };
        let window = sizes(attributes, "poolingWindowShape")?;
        if !(1..=3).contains(&window.len()) {
            return Err(unsupported(format!("Pooling over {} axes", window.len())));
        }
        let counts_padding = attributes.optional("includePad")?.unwrap_or(false);
        Ok(Self { windows: Windows::read(attributes)?, window, averages, counts_padding })
    }

    /// The spans of the operand's first axes. No window lies wholly outside the sample.
    pub fn spans(&self, operand: &[usize]) -> Option<Vec<Span>> {
        let span = |(axis, &kernel): (usize, &usize)| {
            let span = self.windows.span(axis, *operand.get(axis)?, kernel)?;
            (span.before.max(span.after) < kernel as i64).then_some(span)
        };
        self.window.iter().enumerate().map(span).collect()
    }
}

impl Span {
    /// Whether one window covers the axis exactly, as it usually does the channels.
    pub fn takes_all(&self) -> bool {
        (self.output, self.kernel, self.before, self.after) == (1, self.input, 0, 0)
    }
}
