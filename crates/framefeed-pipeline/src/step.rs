//! Work that needs a whole sequence, may fail, and may be random.

use std::sync::Arc;

use framefeed_core::bstr::BStr;
use framefeed_core::{DenseSamples, Error, ErrorKind, Result, StreamInfo};
use framefeed_io::Hints;
use framefeed_randomizer::Random;

use crate::random_context::RandomContext;

/// Turns a whole sequence of a dense stream into another, such as a waveform into features.
///
/// Steps run on the worker threads, before normalisation and every other transform. A step says
/// what it does to the stream and to a length without seeing any data, so a reader can still plan,
/// count and resume from lengths alone.
///
/// ```
/// use framefeed_core::{DenseSamples, Result};
/// use framefeed_pipeline::{SequenceContext, SequenceStep};
///
/// /// Plays half of the utterances backwards.
/// struct Reverse;
///
/// impl SequenceStep for Reverse {
///     fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
///         if context.random().below(2) == 0 {
///             return Ok(samples);
///         }
///         let backwards: Vec<f32> = samples.to_vec().rchunks(samples.dim()).flatten().copied().collect();
///         DenseSamples::from_f32(backwards, samples.dim())
///     }
/// }
/// ```
pub trait SequenceStep: Send + Sync {
    /// The result for one sequence. An error that is [`skippable`](framefeed_core::Error::skippable)
    /// costs only that sequence; any other stops the reader.
    fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples>;

    /// The stream that this step makes of `input`. It keeps its name, and stays dense.
    fn stream(&self, input: StreamInfo) -> Result<StreamInfo> {
        Ok(input)
    }

    /// The samples that it makes of `len`. An error skips the sequence when the corpus is opened.
    fn length(&self, len: u32) -> Result<u32> {
        Ok(len)
    }

    /// As [`length`](Self::length), when the sequence is to be played at [`speed`](SequenceContext::speed). Only
    /// the step that changes the speed needs it.
    fn length_at(&self, len: u32, _speed: f64) -> Result<u32> {
        self.length(len)
    }

    /// The samples of every result, if it pads them all to one size. Its [`length`](Self::length) then tells how many
    /// of those are speech, and a sequence with more is skipped. Later steps get the padding too.
    fn padded_length(&self) -> Option<u32> {
        None
    }

    /// The samples from a frame to the next, if the frames of a crop must be exactly those of the cropped waveform, as
    /// a vocoder's mel is. A crop is then whole shifts, and is cut or repeated before this step rather than after it.
    fn crop_shift(&self) -> Option<u32> {
        None
    }

    /// A hint that it will soon be applied to `len` samples, so that it can ask for what its draws will need from an
    /// object store. Only a [random](Self::is_random) step gets it.
    fn read_ahead(&self, _len: u32, _context: &SequenceContext<'_>, _hints: &mut Hints) {}

    /// What it draws for a sequence, as a few words for each effect. A page that shows the sequence has them.
    fn describe(&self, _context: &SequenceContext<'_>) -> Vec<String> {
        Vec::new()
    }

    /// Whether its result may differ from sweep to sweep. If not, a GPU can keep it.
    fn is_random(&self) -> bool {
        true
    }

    /// Whether it does nothing but augment. It is then passed over wherever a sequence is read as in validation, and
    /// so must keep the form of its stream, and at a speed of 1 the length.
    fn is_augmentation(&self) -> bool {
        false
    }

    /// Whether it only simulates what happens to real audio, though it may do so in validation too. It is then passed
    /// over for [the audio of a request](crate::Corpus::compute).
    fn is_simulation(&self) -> bool {
        self.is_augmentation()
    }
}

/// Which sequence a [`SequenceStep`] has been given.
pub struct SequenceContext<'a> {
    pub(crate) random: &'a RandomContext<'a>,
    pub(crate) stream: &'a str,
    pub(crate) speed: f64,
    /// The step's place among the stream's.
    pub(crate) place: usize,
    /// How many of the samples are speech, if padding follows them that a transform must know of.
    pub(crate) unpadded: Option<usize>,
}

impl SequenceContext<'_> {
    /// The key of the sequence.
    pub fn key(&self) -> &BStr {
        &self.random.key
    }

    /// The sweep.
    pub fn sweep(&self) -> u64 {
        self.random.sweep
    }

    /// The one of the stream's [`speeds`](field@crate::StreamOptions::speeds) that the plan has chosen for this
    /// time, or else 1.
    pub fn speed(&self) -> f64 {
        self.speed
    }

    /// False if the corpus was opened with all augmentation off, as for validation, and for an example that is looked up.
    pub fn augments(&self) -> bool {
        self.random.augments
    }

    /// A generator that depends on the seed, on how often the sequence has come before, on the key, the stream
    /// and the step's place, and on no batch, thread or rank.
    pub fn random(&self) -> Random {
        self.random_of(self.stream)
    }

    /// The generator that a step at this place of another stream gets, for a draw that both are to share.
    pub fn random_of(&self, stream: &str) -> Random {
        self.random.for_step(stream, self.place)
    }

    /// A generator that depends only on the key and on `stream`, for a validation set that must always be the same.
    pub fn fixed_random_of(&self, stream: &str) -> Random {
        self.random.fixed(stream)
    }
}

/// Runs some steps in turn, and holds each to the length that it promises. `context` is the first one's.
pub(crate) fn run_steps(
    steps: &[Arc<dyn SequenceStep>],
    samples: &mut DenseSamples,
    mut context: SequenceContext<'_>,
) -> Result<()> {
    let augments = context.augments();
    for step in steps.iter().filter(|step| augments || !step.is_augmentation()) {
        let promised =
            step.padded_length().map_or_else(|| step.length_at(samples.len() as u32, context.speed), Ok)?;
        *samples = step.apply(samples.clone(), &context)?;
        if samples.len() != promised as usize {
            let (name, len) = (context.stream, samples.len());
            let message =
                format!("a step of `{name}` gave {len} samples, expected {promised} as its `length` says");
            return Err(Error::new(ErrorKind::LengthMismatch, message));
        }
        context.place += 1;
    }
    Ok(())
}
