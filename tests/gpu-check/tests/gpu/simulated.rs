//! Readers on the simulated driver.
#![cfg(target_os = "linux")]

use std::sync::Arc;
use std::time::Duration;

use framefeed::{
    Batching, Chunk, Corpus, CorpusOptions, DenseSamples, Deserializer, DeviceReader, Dtype, Error,
    ErrorKind, FrameContext, InMemory, Masks, Order, Prefetch, Reader, ReaderOptions, Result, Samples,
    SequenceContext, SequenceStep, Source, StreamInfo, StreamOptions, Supervision, Transform,
    ndarray::ArrayViewMut2,
};
use framefeed_cuda::{Gpu, Uploader};
use framefeed_gpu_check::bandwidth::{self, Load};
use framefeed_gpu_check::compare::{self, SlowConsumer};
use framefeed_gpu_check::corpus::Streams;
use framefeed_gpu_check::{by_hand, cases};
use framefeed_simulated_driver::{Schedule, Simulation};

fn compare_all(simulation: Simulation, open: fn() -> Gpu) {
    let gpu = open();
    let mut consumer = SlowConsumer::new(gpu.stream(), 1, Duration::ZERO).unwrap();
    for case in cases::all().unwrap() {
        assert!(compare::run(&gpu, &mut consumer, &case).unwrap() > 10, "{}", case.name);
    }
    assert!(simulation.counts().launches > 1000);
}

#[test]
fn batches_equal_the_cpus_when_copies_complete_late() {
    compare_all(Simulation::start(Schedule::LateCopies), || Gpu::open(0).unwrap());
}

#[test]
fn batches_equal_the_cpus_when_the_consumer_lags() {
    compare_all(Simulation::start(Schedule::LateConsumer), || Gpu::open(1).unwrap());
}

#[test]
fn batches_equal_the_cpus_on_a_stream_of_the_users_under_any_timing() {
    compare_all(Simulation::start(Schedule::Random), || {
        Gpu::from_stream(Gpu::open(1).unwrap().context().new_stream().unwrap())
    });
}

#[test]
fn batches_equal_the_cpus_on_a_device_without_memory_pools() {
    compare_all(Simulation::without_pools(Schedule::LateConsumer), || Gpu::open(0).unwrap());
}

const FRAMES: u64 = 16 * 4 * 50;
const RAW_BYTES: u64 = FRAMES * 40 * 4;

/// 16 chunks of 4 sequences of 50 frames of 40 values, with context 5+5.
fn corpus(options: StreamOptions) -> Arc<Corpus> {
    let mut data = InMemory::new(vec![StreamInfo::dense("x", [40])]);
    for number in 0..64 {
        let values: Vec<f32> = (0..2000).map(|value| (2000 * number + value) as f32).collect();
        data.push(format!("u{number}").as_bytes(), vec![DenseSamples::from_f32(values, 40).unwrap().into()])
            .unwrap();
        if number % 4 == 3 {
            data.end_chunk();
        }
    }
    let source = Source::new(data).stream("x", options.context([5, 5]));
    Corpus::open(vec![source], &CorpusOptions::default()).unwrap().into()
}

fn options(batch: Batching, order: Order) -> ReaderOptions {
    ReaderOptions::default().batch(batch).order(order).prefetch(Prefetch::default().threads(2).depth(4))
}

fn reader(options: ReaderOptions, budget: u64) -> DeviceReader {
    let uploader = Uploader::new(&Gpu::open(0).unwrap()).unwrap().with_budget(budget);
    Reader::with_destination(corpus(StreamOptions::default()), options, uploader).unwrap()
}

/// The bytes that a run sends, as a multiple of the corpus's, to a hundredth.
fn sent(options: ReaderOptions, budget: u64) -> f64 {
    let simulation = Simulation::start(Schedule::Random);
    reader(options, budget).for_each(|batch| drop(batch.unwrap()));
    (100.0 * simulation.counts().bytes_sent as f64 / RAW_BYTES as f64).round() / 100.0
}

#[test]
fn each_frame_is_sent_once_however_wide_its_context() {
    // A cell is a twentieth of a frame. The lengths and the offsets are the same in every batch.
    for (batch, window) in
        [(Batching::sequences(400), 128), (Batching::frames(100), 128), (Batching::frames(100), 4)]
    {
        assert_eq!(sent(options(batch, Order::default().window(window)), u64::MAX), 1.05);
    }
}

#[test]
fn a_corpus_that_fits_is_sent_once_for_all_sweeps() {
    assert_eq!(sent(options(Batching::frames(100), Order::default().sweeps(10)), RAW_BYTES), 1.5);
}

#[test]
fn no_sweep_gets_the_augmented_frames_of_an_earlier_one() {
    struct AddSweep;
    impl SequenceStep for AddSweep {
        fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
            let added =
                samples.values().iter().map(|value| value + context.sweep() as f32).collect::<Vec<_>>();
            DenseSamples::from_f32(added, samples.dim())
        }
    }
    let _simulation = Simulation::start(Schedule::Random);
    let (gpu, warped) = (Gpu::open(0).unwrap(), Masks::default().warp(5));
    let (plain, frames) = (StreamOptions::default(), Batching::frames(256));
    for (stream, batch) in [
        (plain.clone().step(AddSweep), frames.clone()),
        (plain.clone().masks(warped), frames.clone()),
        (plain, frames.crop(20)),
    ] {
        let (corpus, options) = (corpus(stream), options(batch, Order::default().sweeps(3)));
        let on_device =
            Reader::with_destination(corpus.clone(), options.clone(), Uploader::new(&gpu).unwrap()).unwrap();
        for (found, expected) in on_device.zip(Reader::new(corpus, options).unwrap()) {
            let (found, expected) = (found.unwrap().download().unwrap(), expected.unwrap());
            assert_eq!(
                found.streams()[0].matrix::<f32>().unwrap(),
                expected.streams()[0].matrix::<f32>().unwrap()
            );
        }
    }
}

#[test]
fn strings_and_spans_stay_on_the_host() {
    let _simulation = Simulation::start(Schedule::Random);
    let turns = vec![Supervision::new(0.0, 1.0).with("speaker", "ann")];
    let mut data = InMemory::new(vec![StreamInfo::strings("text"), StreamInfo::spans("turns")]);
    data.push(b"u", vec!["one".into(), turns.clone().into()]).unwrap();
    let corpus = Corpus::survey(vec![Source::new(data)]).unwrap();
    let uploader = Uploader::new(&Gpu::open(0).unwrap()).unwrap();
    let batch = Reader::with_destination(corpus, ReaderOptions::default(), uploader)
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    assert!(batch.streams().iter().all(|stream| stream.arrays().iter().count() == 0));
    assert_eq!(batch.strings("text").unwrap(), ["one"]);
    let back = batch.download().unwrap();
    assert_eq!((back.spans("turns").unwrap(), back.streams()[0].lengths()), (&[turns][..], &[3][..]));
}

#[test]
fn a_window_past_the_budget_is_spliced_on_the_host() {
    assert_eq!(sent(options(Batching::frames(100), Order::default()), RAW_BYTES - 1), 11.0);
}

#[test]
fn the_next_window_is_sent_before_it_is_needed_also_after_a_seek() {
    let simulation = Simulation::start(Schedule::Random);
    let mut reader = reader(options(Batching::frames(10), Order::default().window(8)), u64::MAX);
    reader.seek_sample(FRAMES / 3).unwrap();
    reader.next().unwrap().unwrap();
    let all_sent = |_| {
        std::thread::sleep(Duration::from_millis(10));
        simulation.counts().bytes_sent >= RAW_BYTES
    };
    assert!((0..6000).any(all_sent));
}

#[test]
fn large_batches_and_matrices_come_back_whole() {
    let (_simulation, folder) = (Simulation::start(Schedule::LateCopies), tempfile::tempdir().unwrap());
    framefeed::synthetic::Synthetic::small().write(folder.path()).unwrap();
    by_hand::run(&Gpu::open(0).unwrap(), folder.path()).unwrap();
}

#[test]
fn a_running_reader_allocates_nothing_and_never_waits_for_the_whole_device() {
    let batches = [Batching::frames(100), Batching::sequences(400), Batching::bptt(8, 10)];
    for (batch, budget) in batches.into_iter().flat_map(|batch| [(batch.clone(), 0), (batch, u64::MAX)]) {
        let simulation = Simulation::start(Schedule::Random);
        let mut reader = reader(options(batch, Order::default().sweeps(30).window(4)), budget);
        reader.by_ref().take(12).for_each(|batch| drop(batch.unwrap()));
        let warm = simulation.counts();
        let mut held = None;
        (0..100).for_each(|_| held = Some(reader.next().unwrap().unwrap()));
        reader.seek_sweep(3).unwrap();
        (0..100).for_each(|_| held = Some(reader.next().unwrap().unwrap()));
        let later = simulation.counts();
        assert_eq!((later.allocations, later.device_waits), (warm.allocations, 0));
    }
}

#[test]
fn batches_can_be_kept_sent_to_threads_and_outlive_their_reader() {
    let _simulation = Simulation::start(Schedule::LateCopies);
    let (corpus, options) = (
        Arc::new(Streams::Spliced.corpus(Dtype::F32).unwrap()),
        options(Batching::frames(30), Order::default()),
    );
    let gpu = Gpu::open(1).unwrap();
    let device =
        Reader::with_destination(corpus.clone(), options.clone(), Uploader::new(&gpu).unwrap()).unwrap();
    let kept: Vec<_> = device.map(Result::unwrap).collect();
    let check = move || {
        let mut consumer = SlowConsumer::new(gpu.stream(), 1, Duration::ZERO).unwrap();
        for (batch, expected) in kept.into_iter().zip(Reader::new(corpus, options).unwrap()) {
            consumer.consume(batch).unwrap().check(&expected.unwrap()).unwrap();
        }
    };
    std::thread::spawn(check).join().unwrap();
}

#[test]
fn a_state_moves_between_the_cpu_and_the_device() {
    let _simulation = Simulation::start(Schedule::Random);
    let options = options(Batching::frames(100), Order::default().sweeps(2).window(3));
    let (mut device, mut host) =
        (reader(options.clone(), u64::MAX), Reader::new(corpus(StreamOptions::default()), options).unwrap());
    loop {
        device.restore(&host.state()).unwrap();
        let Some(expected) = host.next() else { break };
        let (found, expected) = (device.next().unwrap().unwrap().download().unwrap(), expected.unwrap());
        assert_eq!(
            found.stream("x").unwrap().matrix::<f32>().unwrap(),
            expected.stream("x").unwrap().matrix::<f32>().unwrap()
        );
        host.restore(&device.state()).unwrap();
    }
    assert!(device.next().is_none());
}

struct FailsOnOne;

impl Transform for FailsOnOne {
    fn apply(&self, _: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()> {
        if context.key() == "u22" { Err(Error::malformed("a fault")) } else { Ok(()) }
    }
}

#[test]
fn a_fault_in_the_data_comes_at_the_same_batch_as_on_the_cpu() {
    let _simulation = Simulation::start(Schedule::Random);
    let corpus = corpus(StreamOptions::default().transform(FailsOnOne));
    let options = options(Batching::frames(5), Order::default().window(4));
    let uploader = Uploader::new(&Gpu::open(0).unwrap()).unwrap();
    let device = Reader::with_destination(corpus.clone(), options.clone(), uploader).unwrap();
    let found: Vec<_> = device.map(|batch| batch.err().map(|error| error.to_string())).collect();
    let expected: Vec<_> = Reader::new(corpus, options)
        .unwrap()
        .map(|batch| batch.err().map(|error| error.to_string()))
        .collect();
    assert!(expected.len() > 1 && expected.last().unwrap().is_some());
    assert_eq!(found, expected);
}

struct Unindexed;

impl Deserializer for Unindexed {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![StreamInfo::dense("x", [1])]
    }

    fn num_chunks(&self) -> usize {
        1
    }

    fn load_chunk(self: Arc<Self>, _: usize) -> Result<Box<dyn Chunk>> {
        Ok(Box::new(vec![vec![Samples::from(DenseSamples::from_f32(vec![1.0, 2.0], 1)?)]]))
    }
}

#[test]
fn a_deserializer_with_no_index_reaches_the_device() {
    let _simulation = Simulation::start(Schedule::LateCopies);
    for batch in [Batching::frames(2), Batching::sequences(2)] {
        let source = Source::new(Unindexed).stream("x", StreamOptions::default().context([0, 1]));
        let corpus = Corpus::open(vec![source], &CorpusOptions::default()).unwrap();
        let (options, uploader) =
            (options(batch, Order::default().shuffle(false)), Uploader::new(&Gpu::open(0).unwrap()).unwrap());
        let batch = Reader::with_destination(corpus, options, uploader).unwrap().next().unwrap().unwrap();
        assert_eq!(
            batch.stream("x").unwrap().dense().unwrap().download().unwrap().as_slice::<f32>(),
            [1.0, 2.0, 2.0, 2.0]
        );
    }
}

#[test]
fn running_out_of_memory_at_any_point_is_an_error_that_names_cuda() {
    let mut outcomes = Vec::new();
    for kilobytes in (0..4000).step_by(97) {
        let _simulation = Simulation::with_memory(Schedule::Random, kilobytes << 10);
        let uploader = Uploader::new(&Gpu::open(0).unwrap()).unwrap().with_budget(u64::MAX);
        let reader = Reader::with_destination(
            corpus(StreamOptions::default()),
            options(Batching::frames(100), Order::default()),
            uploader,
        );
        let outcome = reader.and_then(|mut reader| reader.try_for_each(|batch| batch.map(drop)));
        if let Err(error) = &outcome {
            assert_eq!(error.kind(), ErrorKind::Device);
            assert!(
                error.to_string().contains("CUDA") && error.to_string().contains("out of memory"),
                "{error}"
            );
        }
        outcomes.push(outcome.is_ok());
    }
    assert_eq!((outcomes.first(), outcomes.last()), (Some(&false), Some(&true)));
}

#[test]
fn the_bandwidth_benchmarks_move_what_they_count() {
    let simulation = Simulation::start(Schedule::Random);
    let (gpu, load) = (Gpu::open(0).unwrap(), Load { bytes: 100 * 1760, repeats: 2 });
    bandwidth::upload(&gpu, load).unwrap();
    assert_eq!(simulation.counts().bytes_sent, 12 * 2 * 176_000 + 8);
    bandwidth::kernel(&gpu, load, Dtype::F16).unwrap();
    assert_eq!(simulation.counts().launches, 12);
}
