//! A user's own steps and sources, beside those of the config.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use framefeed::{
    Builder, DenseSamples, Error, FrameContext, InMemory, SequenceContext, SequenceStep, Source,
    StreamConfig, StreamInfo, Transform, ndarray::ArrayViewMut2,
};
use framefeed_tests::{drain, read_every_way, values};

use super::*;

/// Keeps every `step`-th sample, and says that it keeps every second.
#[derive(Default)]
struct Thin {
    step: usize,
    calls: Arc<AtomicUsize>,
}

impl SequenceStep for Thin {
    fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        if context.key() == "wav/1" {
            return Err(Error::malformed("not this one").skippable());
        }
        DenseSamples::from_f32(samples.values().iter().step_by(self.step).copied().collect::<Vec<_>>(), 1)
    }

    fn stream(&self, input: StreamInfo) -> Result<StreamInfo> {
        Ok(input.rate().and_then(|rate| rate.every(2)).into_iter().fold(input, StreamInfo::at_rate))
    }

    fn length(&self, len: u32) -> Result<u32> {
        Ok(len.div_ceil(2))
    }
}

#[test]
fn frames_and_pieces_take_each_step_once_a_sweep_even_one_that_fails() {
    for mode in ["batch={mode='frames',size=64}", "batch={mode='bptt',slots=3,truncation=20}"] {
        let (folder, calls) = (utterances(6), Arc::new(AtomicUsize::new(0)));
        let builder = folder.builder(&[mode, "order={sweeps=2}", "prefetch.threads=4"]).unwrap();
        let batches =
            drain(&mut builder.step("x", Thin { step: 2, calls: calls.clone() }).open().unwrap()).unwrap();
        assert_eq!(values(&batches, 0).len(), 2 * (400 + 640 + 760 + 880 + 1000));
        assert_eq!(calls.load(Ordering::Relaxed), 2 * 6, "{mode}");
    }
}

/// Adds a random number, and each frame's place in its sequence.
struct Shift {
    calls: Arc<AtomicUsize>,
}

impl Transform for Shift {
    fn apply(&self, mut frames: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        assert_eq!((context.first, frames.nrows()), (0, context.sequence_len));
        for (mut frame, at) in frames.outer_iter_mut().zip(context.first..) {
            frame += (context.random().below(100) + at) as f32;
        }
        Ok(())
    }
}

#[test]
fn a_transform_runs_once_for_each_sequence_and_gives_the_same_frames_in_every_mode() {
    let stream =
        [FBANK, "streams.x.deltas=1", "streams.x.context=[1,1]", "streams.x.masks={time=1,fill='mean'}"];
    let read = |mode: &str| {
        let (folder, calls) = (utterances(4), Arc::new(AtomicUsize::new(0)));
        let builder = folder.builder(&[&stream[..], &[mode, "order={sweeps=2}"]].concat()).unwrap();
        let mut reader = builder.transform("x", Shift { calls: calls.clone() }).open().unwrap();
        let mut all = values(&drain(&mut reader).unwrap(), 0);
        all.sort_by(f64::total_cmp);
        assert_eq!(calls.load(Ordering::Relaxed), 2 * 4, "{mode}");
        all
    };
    let whole = read("batch={size=40}");
    assert_eq!(read("batch={mode='frames',size=8}"), whole);
    assert_eq!(read("batch={mode='bptt',slots=2,truncation=4}"), whole);
}

#[test]
fn a_step_that_breaks_its_word_is_an_error() {
    let folder = utterances(1);
    let builder = folder.builder(&[]).unwrap().step("x", Thin { step: 4, ..Thin::default() });
    assert_says(read_every_way(&builder).unwrap_err(), &["gave 200 samples, expected 400"]);
    assert_says(builder.step("z", Thin::default()).open().unwrap_err(), &["a step for `z`"]);
}

#[test]
fn a_table_without_a_format_configures_a_source_that_is_given_in_code() {
    let mut data = InMemory::new(vec![StreamInfo::dense("own", [1])]);
    data.push(b"u", vec![DenseSamples::from_f32(vec![1.0, 2.0, 3.0], 1).unwrap().into()]).unwrap();
    let builder = Builder::new().stream("own", StreamConfig::supplied().context([1, 0]));
    assert_says(builder.open().unwrap_err(), &["missing key `format`"]);
    let builder = builder.source(Source::new(data)).step("own", Thin { step: 2, ..Thin::default() });
    assert_eq!(values(&read_every_way(&builder).unwrap(), 0), [1.0, 1.0, 1.0, 3.0]);
}
