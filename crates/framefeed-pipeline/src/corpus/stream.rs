//! One stream of a corpus.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{
    Alignment, Dtype, Error, ErrorKind, Indexed, Rate, Result, Storage, StreamInfo, limits,
};

use super::source::StreamOptions;
use crate::step::SequenceStep;
use crate::transform::custom::TransformStep;
use crate::transform::frames::FrameTransforms;
use crate::transform::masks::StreamMasks;
use crate::transform::normalize::Normalize;
use crate::transform::speed_classes::SpeedClasses;

/// A stream of a corpus, with its options checked.
pub(crate) struct CorpusStream {
    pub(crate) source: usize,
    /// Its form as the deserializer gives it.
    pub(crate) read: StreamInfo,
    /// Its form after the sequence steps.
    pub(crate) stored: StreamInfo,
    /// Whether its samples are decoded or computed, and so take time and memory of their own.
    pub(crate) is_computed: bool,
    /// For labels with times, the computed stream of the same rate, with which they end.
    pub(crate) ends_with: Option<usize>,
    /// For activity, the stream whose frames it has one for one.
    pub(crate) frames_of: Option<usize>,
    /// For tokens with a placeholder, the stream of the audio that it stands for.
    pub(crate) placeholder_of: Option<usize>,
    /// Whether its length may be the one that counts towards a batch's size.
    pub(crate) is_measured: bool,
    /// Whether it is labels with times, of audio whose speed varies.
    pub(crate) follows_speed: bool,
    /// Its samples for each one that counts towards a batch's size. `None` if a crop leaves it whole.
    pub(crate) pace: Option<f64>,
    /// Whether it is of another stretch of time than the example, and so has its own crop and speed.
    pub(crate) has_own_time: bool,
    /// Whether it is read from another utterance than the example's.
    pub(crate) is_of_other: bool,
    /// Whether the plan goes without it, since it is of another utterance or has a crop of its own.
    pub(crate) is_beside: bool,
    pub(crate) crop: StreamCrop,
    /// Its classes at each speed, if those differ.
    pub(crate) speed_classes: Option<SpeedClasses>,
    /// Whether it draws among its speeds itself, since the plan chooses among another stream's.
    pub(crate) draws_speed: bool,
    /// The stream that it must last as long as, though their samples need not be equally many.
    pub(crate) lasts_like: Option<usize>,
    /// The samples that each sequence has in a minibatch, if a step pads them all to that.
    pub(crate) padded: Option<u32>,
    /// How it is cropped, if its frames are for synthesis.
    pub(crate) exact_crop: Option<ExactCrop>,
    /// The user's transforms, if it has any.
    pub(crate) late_steps: Option<LateSteps>,
    /// What is left for the fill to do to each run of its frames.
    pub(crate) fill_transforms: FrameTransforms,
    /// Its form in a minibatch.
    pub(crate) output: Arc<StreamInfo>,
    /// Its options, without any deltas of order 0.
    pub(crate) options: StreamOptions,
}

/// The crop that a stream takes, if it runs in time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StreamCrop {
    /// The batch's, if that has one.
    OfBatch,
    /// One of so many samples.
    Own(u32),
    None,
}

/// How a stream is cropped if one of its steps has a [`crop_shift`](crate::SequenceStep::crop_shift).
#[derive(Clone, Copy)]
pub(crate) struct ExactCrop {
    /// That step's place among the stream's. The audio is cropped just before it.
    pub(crate) place: usize,
    pub(crate) shift: u32,
    /// The frames that a crop has beyond one for each shift: 1 if a frame is centred on its end.
    pub(crate) extra: u32,
}

/// Steps that come after normalisation, deltas and masks, which the renderer then applies too.
pub(crate) struct LateSteps {
    pub(crate) before: FrameTransforms,
    pub(crate) steps: Vec<Arc<dyn SequenceStep>>,
}

impl CorpusStream {
    /// `masked_before` counts the streams before it that have masks. What depends on the other streams is left unset.
    pub(crate) fn new(
        source: usize,
        is_decoded: bool,
        read: StreamInfo,
        mut options: StreamOptions,
        masked_before: u64,
    ) -> Result<Self> {
        read.validate()?;
        let read = read.at_rate(options.rate);
        let stored = options.after_steps(read.clone())?;
        let in_stream = |error: Error| error.context(format_args!("stream `{}`", read.name));
        let speed_classes = options.per_speed.as_ref().map(|speeds| SpeedClasses::new(&stored, speeds));
        let speed_classes = speed_classes.transpose().map_err(in_stream)?;
        let stored = speed_classes.as_ref().map_or(stored, SpeedClasses::stream);
        check(&stored, &options).map_err(in_stream)?;
        let mut output = stored.clone();
        output.dtype = options.dtype.unwrap_or(stored.dtype);
        output.defines_mb_size |= options.defines_mb_size;
        output.shape = options.shape.clone().unwrap_or(output.shape);
        let growth = options.deltas.map_or(1, |deltas| deltas.order + 1)
            * (options.context[0] + 1 + options.context[1]);
        match output.shape.first_mut() {
            Some(axis) => *axis = axis.saturating_mul(growth),
            None if growth > 1 => output.shape.push(growth),
            None => {}
        }
        output.validate()?;
        options.deltas = options.deltas.filter(|deltas| deltas.order > 0);
        let is_computed = is_decoded || !options.steps.is_empty();
        let is_measured = !stored.is_annotation || stored.alignment != Alignment::Free;
        let output = Arc::new(output);
        let padded = options.steps.iter().try_fold(None, |padded, step| match step.padded_length() {
            None => padded.map(|len| step.length(len)).transpose(),
            own => Ok(own),
        })?;
        let in_frames = options.masks.map(|masks| StreamMasks { masks, masked_before });
        let all = FrameTransforms::new(stored.dim(), options.normalize.as_ref(), options.deltas, in_frames);
        let as_step = |transform: &Arc<_>| {
            Arc::new(TransformStep { transform: Arc::clone(transform), static_dim: stored.dim() }) as _
        };
        let (in_fill, late_steps) = match options.transforms.iter().map(as_step).collect::<Vec<_>>() {
            steps if steps.is_empty() => (all, None),
            steps => {
                (FrameTransforms::new(all.width, None, None, None), Some(LateSteps { before: all, steps }))
            }
        };
        Ok(Self {
            late_steps,
            fill_transforms: if options.allow_non_finite { in_fill } else { in_fill.finite_as(output.dtype) },
            source,
            read,
            stored,
            is_computed,
            ends_with: None,
            frames_of: None,
            placeholder_of: None,
            is_measured,
            follows_speed: false,
            pace: None,
            has_own_time: false,
            is_of_other: false,
            is_beside: false,
            crop: StreamCrop::OfBatch,
            speed_classes,
            draws_speed: false,
            lasts_like: None,
            padded,
            exact_crop: None,
            output,
            options,
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.stored.name
    }

    /// Whether a drawn speed makes it shorter or longer.
    pub(crate) fn changes_speed(&self) -> bool {
        self.follows_speed || !self.options.speeds.is_empty()
    }

    /// The name of its stretch of time, unless that is the example's.
    pub(crate) fn timeline(&self) -> Option<&str> {
        self.has_own_time.then(|| self.options.timeline.as_deref().unwrap_or(self.name()))
    }

    /// Whether it may be cut short, given whether the batch is cropped.
    pub(crate) fn is_cropped(&self, is_batch_cropped: bool) -> bool {
        self.options.crop_seconds.is_some() || (is_batch_cropped && self.crop == StreamCrop::OfBatch)
    }

    /// Its samples in a second after the steps, if that is known. Activity has none, since it is spans until the others
    /// have settled the example's time.
    pub(crate) fn hertz(&self) -> Option<f64> {
        self.stored.rate().filter(|_| self.options.activity.is_none()).map(|rate| rate.hertz())
    }

    /// The error for `len` samples after the steps, if they are more than those pad to.
    pub(crate) fn overflow(&self, len: u32) -> Option<Error> {
        let room = self.padded.filter(|&room| len > room && self.options.activity.is_none())?;
        let (name, [own, room]) = (self.name(), [len, room].map(|len| self.seconds(len)));
        Some(Error::new(ErrorKind::Range, format!("it lasts {own:.2} s, but `{name}` holds only {room} s")))
    }

    /// Refuses such a sequence of a corpus.
    pub(crate) fn check_fits(&self, len: u32) -> Result<()> {
        let Some((error, room)) = self.overflow(len).zip(self.padded) else { return Ok(()) };
        let slowest = self.options.speeds.iter().copied().fold(1.0, f64::min);
        let longest = (self.seconds(room) * slowest * 100.0 + 1e-6).floor() / 100.0;
        Err(error.note(format_args!("select.max_seconds = {longest} leaves out such utterances on purpose")))
    }

    fn seconds(&self, len: u32) -> f64 {
        f64::from(len) / self.hertz().unwrap_or(1.0)
    }

    /// Whether it must be as long as the other such streams.
    pub(crate) fn is_aligned(&self) -> bool {
        self.stored.alignment != Alignment::Free && !self.options.broadcast
    }

    pub(crate) fn needs_whole_sequences(&self) -> Error {
        let (name, modes) = (self.name(), "frames and bptt mode");
        match self.options.activity.map(|_| "activity").or(kind_of_list(&self.stored)) {
            Some(kind) => Error::config(format!("`{name}` is a stream of {kind}, which {modes} cannot cut")),
            None => Error::config(format!("{modes} need the exact lengths of `{name}`"))
                .note("open the corpus in that mode"),
        }
    }

    /// Whether it has labels whose files tell their times.
    pub(crate) fn has_times(&self) -> bool {
        self.stored.storage == Storage::Classes && self.stored.rate().is_some() && self.options.rate.is_none()
    }

    /// The samples that the steps make of `len`, at a speed.
    pub(crate) fn length_after_steps(&self, len: u32, speed: f64) -> Result<u32> {
        if self.follows_speed && len > 0 {
            return limits::sequence_length((f64::from(len) / speed).round().max(1.0) as u64);
        }
        self.length_through(0..self.options.steps.len(), len, speed)
    }

    /// The samples that the steps at these places make of `len`, at a speed.
    pub(crate) fn length_through(&self, places: Range<usize>, len: u32, speed: f64) -> Result<u32> {
        let mut steps = self.options.steps[places].iter();
        steps.try_fold(len, |len, step| limits::sequence_length(step.length_at(len, speed)?.into()))
    }

    /// For a computed stream that is not repeated, the deserializer's samples for each one after the steps.
    pub(crate) fn hop(&self, speed: f64) -> Option<f64> {
        let rates = self.read.rate().zip(self.stored.rate());
        let (read, stored) = rates.filter(|_| {
            self.is_computed && self.stored.storage == Storage::Dense && self.options.factor() == 1
        })?;
        Some(read.hertz() / stored.hertz() * if self.options.speeds.is_empty() { 1.0 } else { speed })
    }

    /// If it is computed from audio, how many of its steps leave a waveform, and the rate of that.
    pub(crate) fn sound_steps(&self) -> Option<(usize, Rate)> {
        let mut form = Some(self.read.clone()).filter(StreamInfo::is_waveform)?;
        for (count, step) in self.options.steps.iter().enumerate() {
            match step.stream(form.clone()).ok()? {
                next if next.is_waveform() => form = next,
                _ => return Some((count, form.rate()?)),
            }
        }
        None
    }

    /// Whether a sequence may have other values in another sweep.
    pub(crate) fn varies_by_sweep(&self) -> bool {
        self.options.masks.is_some()
            || self.late_steps.is_some()
            || self.options.steps.iter().any(|step| step.is_random())
    }

    /// The key of the length filter that leaves out a sequence of this length, if one does.
    pub(crate) fn leaves_out(&self, len: u32) -> Option<String> {
        let key = self.failed_bound(len).filter(|_| !self.is_of_other)?;
        Some(format!("streams.{}.{key}", self.name()))
    }

    /// The one of `min_length` and `max_length` that this length does not meet.
    pub(crate) fn failed_bound(&self, len: u32) -> Option<&'static str> {
        match (self.options.min_length, self.options.max_length) {
            (Some(min), _) if len < min => Some("min_length"),
            (_, Some(max)) if len > max => Some("max_length"),
            _ => None,
        }
    }

    /// Whether any value is changed, rather than only moved and converted.
    pub(crate) fn is_transformed(&self) -> bool {
        self.options.normalize.is_some()
            || self.options.deltas.is_some()
            || self.options.masks.is_some()
            || self.late_steps.is_some()
    }

    /// Whether a minibatch has its values just as an audio decoder gives them.
    pub(crate) fn is_delivered_as_decoded(&self) -> bool {
        let StreamOptions { steps, context, .. } = &self.options;
        steps.is_empty()
            && !self.is_transformed()
            && (*context, self.options.factor(), self.output.dtype) == ([0, 0], 1, Dtype::F32)
    }
}

/// What messages call a stream that is delivered as a list. `None` for any other.
fn kind_of_list(stream: &StreamInfo) -> Option<&'static str> {
    stream.storage.is_list().then(|| if stream.is_strings() { "strings" } else { "spans" })
}

fn check(stored: &StreamInfo, options: &StreamOptions) -> Result<()> {
    let dense_only = [
        ("normalize", options.normalize.is_some()),
        ("deltas", options.deltas.is_some()),
        ("masks", options.masks.is_some()),
        ("a transform", !options.transforms.is_empty()),
        ("context", options.context != [0, 0]),
    ];
    if let Some((option, _)) = dense_only.iter().find(|(_, set)| *set && stored.storage != Storage::Dense) {
        return Err(Error::config(format!("{option} needs a dense stream")));
    }
    let by_length = [
        ("min_length", options.min_length.is_some()),
        ("max_length", options.max_length.is_some()),
        ("max_in_batch", options.max_in_batch.is_some()),
        ("defines_mb_size", options.defines_mb_size),
        ("count_total", options.count_total),
        ("broadcast", options.broadcast),
        ("alignment", stored.alignment != Alignment::Free),
    ];
    if let Some((option, _)) = by_length.iter().find(|(_, set)| *set && stored.indexed == Indexed::Not) {
        return Err(Error::config(format!("{option} needs the stream's lengths, which its index lacks")));
    }
    let is_stretched = options.broadcast || options.factor() > 1 || stored.alignment != Alignment::Free;
    if let Some(kind) = kind_of_list(stored).filter(|_| is_stretched) {
        let error = Error::config(format!("{kind} cannot be aligned or broadcast"));
        return Err(if stored.is_strings() { error.note("that needs a tokenizer") } else { error });
    }
    if options.count_total && stored.storage == Storage::Spans {
        return Err(Error::config("count_total does not apply to spans, of which a crop can leave some out"));
    }
    if options.max_in_batch == Some(0) {
        return Err(Error::config("max_in_batch must be at least 1"));
    }
    if options.max_in_batch.is_some() && stored.storage == Storage::Spans {
        return Err(Error::config("max_in_batch does not apply to spans, which are not padded"));
    }
    if options.per_speed.is_some() && options.is_transcript {
        return Err(Error::config("per_speed is for a label such as the speaker, and not for a transcript"));
    }
    if options.pad != 0 && stored.storage != Storage::Classes {
        return Err(Error::config("pad needs a stream of class ids"));
    }
    if options.broadcast && stored.storage == Storage::Sparse {
        return Err(Error::config("broadcast needs a dense stream, or one of classes"));
    }
    if options.context.iter().any(|&side| side > limits::MAX_CONTEXT) {
        return Err(Error::config(format!(
            "context is {:?}, above the limit of {}",
            options.context,
            limits::MAX_CONTEXT
        )));
    }
    if let Some(shape) =
        options.shape.as_ref().filter(|&shape| StreamInfo::dense("", shape.clone()).dim() != stored.dim())
    {
        return Err(Error::config(format!("shape is {shape:?}, but a sample has {} values", stored.dim())));
    }
    if options.min_length.zip(options.max_length).is_some_and(|(min, max)| min > max) {
        return Err(Error::config("min_length is above max_length"));
    }
    if options.broadcast && options.defines_mb_size {
        return Err(Error::config("a broadcast stream cannot define the minibatch size"));
    }
    if let Some(Normalize::Global(normalizer)) = &options.normalize {
        normalizer.check_dim(stored.dim())?;
    }
    options.deltas.map_or(Ok(()), |deltas| deltas.validate())?;
    options.masks.map_or(Ok(()), |masks| masks.validate())
}
