//! The fill, in every mode and layout, against whole sequences and against the definitions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use framefeed::ndarray::ArrayViewMut2;
use framefeed::*;
use framefeed_tests::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn frames(sequence: usize, len: usize, dim: usize) -> Vec<f32> {
    let mut random = Random::new(&[sequence as u64]);
    (0..len * dim).map(|_| random.below(4000) as f32 / 100.0 - 10.0).collect()
}

/// Dense, sparse, label and broadcast streams, two sequences a chunk.
fn data(lengths: &[usize], dim: usize) -> InMemory {
    let streams = [
        StreamInfo::dense("x", [dim]),
        StreamInfo::sparse("s", [5]),
        StreamInfo::classes("y", 4),
        StreamInfo::dense("i", [2]),
    ];
    let mut data = InMemory::new(streams.into());
    for (number, &len) in lengths.iter().enumerate() {
        let offsets: Vec<u32> = (0..=len as u32).map(|sample| sample * 3 / 2).collect();
        let indices: Vec<u32> = (0..offsets[len]).map(|at| at * 2 % 5).collect();
        let segments: Vec<_> = (1..=len as u32)
            .filter(|end| end % 3 == 0 || *end == len as u32)
            .map(|end| Segment { end, class: end % 4 })
            .collect();
        let samples = vec![
            DenseSamples::from_f32(frames(number, len, dim), dim).unwrap().into(),
            SparseSamples::from_f32(offsets, indices.clone(), frames(number, indices.len(), 1))
                .unwrap()
                .into(),
            ClassSamples::from_segments(segments, number % 2 == 0).unwrap().into(),
            DenseSamples::from_f64(vec![number as f64, 0.1], 2).unwrap().into(),
        ];
        data.push(format!("u{number}").as_bytes(), samples).unwrap();
        if number % 2 == 1 {
            data.end_chunk();
        }
    }
    data
}

/// Wraps a deserializer, to hide its index and to record what it is asked for.
struct Watched {
    inner: Arc<InMemory>,
    indexed: bool,
    loads: Mutex<Vec<usize>>,
    reads: Arc<Mutex<Vec<usize>>>,
}

impl Watched {
    fn new(inner: InMemory, indexed: bool) -> Arc<Self> {
        Arc::new(Self { inner: inner.into(), indexed, loads: Mutex::default(), reads: Arc::default() })
    }

    fn builder(self: &Arc<Self>, x: StreamOptions) -> Builder {
        let dtype = x.dtype.unwrap_or_default();
        let plain = StreamOptions::default().dtype(dtype);
        let source =
            Source::shared(self.clone()).stream("x", x).stream("s", plain.clone()).stream("y", plain.clone());
        Builder::new().source(source.stream("i", plain.broadcast(true)))
    }
}

impl Deserializer for Watched {
    fn streams(&self) -> Vec<StreamInfo> {
        self.inner.streams()
    }

    fn num_chunks(&self) -> usize {
        self.inner.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, number: usize) -> Result<Box<dyn Chunk>> {
        self.loads.lock().unwrap().push(number);
        let (chunk, range, reads) = (
            self.inner.clone().load_chunk(number)?,
            self.inner.index().unwrap().chunk(number),
            self.reads.clone(),
        );
        Ok(chunk_on_demand(range.clone(), move |sequence| {
            reads.lock().unwrap().push(sequence);
            chunk.sequence(sequence - range.start)
        }))
    }

    fn index(&self) -> Option<&Index> {
        self.inner.index().filter(|_| self.indexed)
    }
}

fn in_order() -> Order {
    Order::default().shuffle(false)
}

/// The dense stream of one sequence.
fn transformed(values: &[f32], dim: usize, options: StreamOptions) -> Vec<f64> {
    let mut data = InMemory::new(vec![StreamInfo::dense("x", [dim])]);
    data.push(b"u", vec![DenseSamples::from_f32(values.to_vec(), dim).unwrap().into()]).unwrap();
    framefeed_tests::values(
        &read_every_way(&Builder::new().source(Source::new(data).stream("x", options))).unwrap(),
        0,
    )
}

prop_compose! {
    fn transforms()(
        context in [0..4usize, 0..3usize], deltas in 0..3usize, kaldi: bool, normalize: bool, masks: bool,
        dtype in prop::sample::select(vec![Dtype::F32, Dtype::F32, Dtype::F64, Dtype::F16, Dtype::Bf16]),
    ) -> ([usize; 2], Deltas, bool, bool, Dtype) {
        (context, Deltas::new(deltas).formula(if kaldi { DeltaFormula::Kaldi } else { DeltaFormula::Htk }), normalize, masks, dtype)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_mode_layout_and_world_delivers_the_same_samples_and_resumes(
        lengths in prop::collection::vec(1..14usize, 1..8),
        (context, deltas, normalize, masks, dtype) in transforms(),
        (mode, size, world, indexed, cross) in (0..4, 6..25usize, 1..4usize, any::<bool>(), any::<bool>()),
        layout in prop::sample::select(vec![LayoutKind::Packed, LayoutKind::Padded, LayoutKind::TimeMajor]),
        split in prop::sample::select(vec![Split::Batches, Split::Slices, Split::Chunks]),
    ) {
        let mut options = StreamOptions::default().context(context).deltas(deltas).dtype(dtype);
        options.normalize = normalize.then_some(Normalize::Utterance { variance: true });
        options.masks = masks.then(|| Masks::default().time(1).time_width(3).frequency(1).frequency_width(1));
        let builder = Watched::new(data(&lengths, 3), indexed).builder(options);

        let mut expected: HashMap<_, Vec<Vec<Vec<f64>>>> = HashMap::new();
        for sequence in drain(&mut builder.clone().order(in_order().sweeps(2)).open().unwrap()).unwrap().into_iter().flat_map(|batch| batch.sequences) {
            for sample in 0..sequence.streams[0].len() {
                let streams = sequence.streams.iter().map(|stream| stream[sample].clone()).collect();
                expected.entry((sequence.key.clone(), sample)).or_default().push(streams);
            }
        }

        let batching = [Batching::frames(size), Batching::sequences(size), Batching::sequences(size).bucket(true), Batching::bptt(3, size / 4)];
        let builder = builder.order(Order::default().window(2).sweeps(2).cross_sweeps(cross).split(split)).batch(batching[mode as usize].clone().layout(layout));
        for rank in 0..world {
            let builder = builder.clone().rank(rank, world);
            let all = read_every_way(&builder).unwrap();
            for sequence in all.iter().flat_map(|batch| &batch.sequences) {
                for sample in 0..sequence.streams[0].len() {
                    let streams: Vec<_> = sequence.streams.iter().map(|stream| stream[sample].clone()).collect();
                    let owed = expected.get_mut(&(sequence.key.clone(), sequence.first + sample)).unwrap();
                    owed.remove(owed.iter().position(|owed| *owed == streams).expect("a sample as in its whole sequence"));
                }
            }
            let mut reader = builder.open().unwrap();
            for done in 0..=all.len() {
                let mut resumed = builder.open().unwrap();
                resumed.restore(&State::from_json(reader.state().to_json()).unwrap()).unwrap();
                prop_assert_eq!(&drain(&mut resumed).unwrap()[..], &all[done..]);
                reader.next();
            }
        }
        prop_assert!(expected.values().all(Vec::is_empty));
    }
}

#[test]
fn context_repeats_the_edges() {
    let spliced = transformed(&[5.0, 6.0, 7.0], 1, StreamOptions::default().context([2, 1]));
    assert_eq!(spliced, [5.0, 5.0, 5.0, 6.0, 5.0, 5.0, 6.0, 7.0, 5.0, 6.0, 7.0, 7.0]);
}

#[test]
fn large_batches_are_right_across_blocks_and_threads() {
    const DIM: usize = 39;
    let lengths = [2500, 1, 1900, 700];
    for (layout, threads) in [(LayoutKind::Packed, 1), (LayoutKind::Padded, 3), (LayoutKind::TimeMajor, 3)] {
        let builder = Watched::new(data(&lengths, DIM), true)
            .builder(StreamOptions::default().context([5, 5]))
            .order(in_order());
        let builder = builder
            .batch(Batching::default().layout(layout))
            .prefetch(Prefetch::default().threads(threads).depth(1));
        let batch = see(&builder.open().unwrap().next().unwrap().unwrap());
        for (number, (sequence, len)) in batch.sequences.iter().zip(lengths).enumerate() {
            let stored = frames(number, len, DIM);
            let window = |at: usize| {
                (at..at + 11)
                    .flat_map(|row| &stored[row.saturating_sub(5).min(len - 1) * DIM..][..DIM])
                    .map(|&value| f64::from(value))
            };
            assert!(
                sequence.streams[0]
                    .iter()
                    .enumerate()
                    .all(|(at, sample)| window(at).eq(sample.iter().copied()))
            );
        }
    }
}

#[test]
fn time_major_rows_are_cntks() {
    let builder =
        Watched::new(data(&[3, 2, 5, 1, 2], 1), true).builder(StreamOptions::default()).order(in_order());
    let batch = builder
        .batch(Batching::default().layout(LayoutKind::TimeMajor))
        .open()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let places: Vec<_> = see(&batch)
        .sequences
        .iter()
        .map(|sequence| (sequence.placement.row, sequence.placement.step))
        .collect();
    assert_eq!(places, [(0, 0), (0, 3), (1, 0), (2, 0), (2, 1)]);
    let x = batch.stream("x").unwrap();
    assert_eq!((x.dense::<f32>().unwrap().shape(), x.offsets()), (&[5, 3, 1][..], &[0, 9, 1, 2, 5][..]));
    assert_eq!(
        x.layout()
            .resets()
            .iter()
            .enumerate()
            .filter(|(_, reset)| **reset)
            .map(|(cell, _)| cell)
            .collect::<Vec<_>>(),
        [0, 1, 2, 5, 9]
    );
}

#[test]
fn samples_keep_their_shape_and_precision() {
    let builder = Watched::new(data(&[2], 6), true)
        .builder(StreamOptions::default().shape([2, 3]).context([1, 0]).dtype(Dtype::F64));
    let batch = builder.open().unwrap().next().unwrap().unwrap();
    assert_eq!(batch.stream("x").unwrap().dense::<f64>().unwrap().shape(), [2, 4, 3]);
    assert_eq!(batch.stream("i").unwrap().matrix::<f64>().unwrap().as_slice().unwrap(), [0.0, 0.1, 0.0, 0.1]);
    assert!(batch.stream("x").unwrap().dense::<f32>().is_err() && batch.stream("z").is_err());
    assert_eq!(transformed(&[1.0 + 1.0 / 512.0], 1, StreamOptions::default().dtype(Dtype::Bf16)), [1.0]);
    assert_eq!(
        transformed(&[1.0 + 1.0 / 512.0], 1, StreamOptions::default().dtype(Dtype::F16)),
        [1.0 + 1.0 / 512.0]
    );
}

#[test]
fn normalisation_is_a_subtraction_and_a_product_in_f32() {
    let (stored, mean) = (frames(0, 700, 3), [0.1, -7.3, 2.0]);
    let normalizer = Normalizer::new(&mean, Some(&[3.0, 0.7, 0.0])).unwrap();
    let inv_std = [3f64.sqrt().recip() as f32, 0.7f64.sqrt().recip() as f32, 1.0];
    let expected: Vec<f64> = stored
        .iter()
        .enumerate()
        .map(|(at, x)| ((x - mean[at % 3] as f32) * inv_std[at % 3]).into())
        .collect();
    assert_eq!(
        transformed(&stored, 3, StreamOptions::default().normalize(Normalize::Global(normalizer.clone()))),
        expected
    );
    let mut in_place = stored.clone();
    normalizer.apply(&mut in_place);
    assert!(
        in_place.into_iter().map(f64::from).eq(expected),
        "the path of compressed features gives the same bits"
    );
    let own = |variance| {
        transformed(
            &[1e6, 1e6 + 4.0],
            1,
            StreamOptions::default().normalize(Normalize::Utterance { variance }),
        )
    };
    assert_eq!([own(false), own(true)], [[-2.0, 2.0], [-1.0, 1.0]]);
}

#[test]
fn deltas_follow_htk_and_kaldi_at_the_edges() {
    let of = |formula| {
        transformed(
            &[0.0, 4.0, 16.0],
            1,
            StreamOptions::default().deltas(Deltas::new(2).window(1).formula(formula)),
        )
    };
    assert_eq!(of(DeltaFormula::Htk), [0.0, 2.0, 3.0, 4.0, 8.0, 2.0, 16.0, 6.0, -1.0]);
    assert_eq!(of(DeltaFormula::Kaldi), [0.0, 2.0, 4.0, 4.0, 8.0, 2.0, 16.0, 6.0, -4.0]);
}

#[test]
fn masks_zero_whole_runs_and_bands_and_change_with_the_sweep() {
    let masks = Masks::default().time(1).time_width(10).frequency(1).frequency_width(4);
    let mut data = InMemory::new(vec![StreamInfo::dense("x", [8])]);
    data.push(b"u", vec![DenseSamples::from_f32(vec![1.0; 8 * 30], 8).unwrap().into()]).unwrap();
    let builder = Builder::new().source(Source::new(data).stream("x", StreamOptions::default().masks(masks)));
    let mut sizes = std::collections::HashSet::new();
    for batch in read_every_way(&builder.order(Order::default().sweeps(60))).unwrap() {
        let rows = &batch.sequences[0].streams[0];
        let masked_rows = rows.iter().filter(|row| row.iter().all(|&value| value == 0.0)).count();
        let masked_columns = (0..8).filter(|&column| rows.iter().all(|row| row[column] == 0.0)).count();
        assert_eq!(rows.concat().iter().sum::<f64>(), ((30 - masked_rows) * (8 - masked_columns)) as f64);
        assert!(masked_rows <= 10 && masked_columns <= 4);
        sizes.insert((masked_rows, masked_columns));
    }
    assert!(sizes.len() > 25);
}

#[test]
fn statistics_are_those_of_the_stored_samples() {
    let lengths = [500, 3, 41, 900, 7];
    let corpus = Watched::new(data(&lengths, 9), true)
        .builder(StreamOptions::default().context([1, 1]))
        .open_corpus()
        .unwrap();
    let statistics = Statistics::compute(&corpus, || ()).unwrap();
    assert_eq!(Statistics::from_json(statistics.to_json()).unwrap(), statistics);

    let all: Vec<f32> =
        lengths.iter().enumerate().flat_map(|(number, &len)| frames(number, len, 9)).collect();
    let StreamStatistics::Dense { samples: 1451, mean, variance } = statistics.stream("x").unwrap() else {
        panic!()
    };
    for column in 0..9 {
        let values = || all.iter().skip(column).step_by(9).map(|&value| f64::from(value));
        assert!((values().sum::<f64>() / 1451.0 - mean[column]).abs() < 1e-10);
        assert!(
            (values().map(|value| (value - mean[column]).powi(2)).sum::<f64>() / 1451.0 - variance[column])
                .abs()
                < 1e-9
        );
    }
    let StreamStatistics::Sparse { counts, priors, .. } = statistics.stream("y").unwrap() else { panic!() };
    assert_eq!((counts.iter().sum::<u64>(), priors[3]), (1451, counts[3] as f64 / 1451.0));
}

fn sorted(list: &Mutex<Vec<usize>>) -> Vec<usize> {
    let mut list = std::mem::take(&mut *list.lock().unwrap());
    list.sort_unstable();
    list
}

#[test]
fn a_rank_reads_only_its_own_and_a_restore_nothing_earlier() {
    for batching in [Batching::sequences(10), Batching::bptt(1, 5)] {
        let watched = Watched::new(data(&[5; 40], 1), true);
        let builder = watched
            .builder(StreamOptions::default())
            .order(Order::default().window(3))
            .batch(batching)
            .rank(1, 4);
        let mut reader = builder.open().unwrap();
        reader.nth(1);
        let state = reader.state();
        drop(reader);
        sorted(&watched.reads);

        let mut reader = builder.open().unwrap();
        reader.restore(&state).unwrap();
        let mut delivered: Vec<usize> =
            keys(&drain(&mut reader).unwrap()).iter().map(|key| key[1..].parse().unwrap()).collect();
        delivered.sort_unstable();
        assert_eq!(sorted(&watched.reads), delivered);
    }
}

#[test]
fn without_an_index_each_chunk_is_loaded_once_a_sweep() {
    let watched = Watched::new(data(&[5; 12], 1), false);
    let builder = watched
        .builder(StreamOptions::default())
        .order(Order::default().window(2).sweeps(2))
        .batch(Batching::sequences(5));
    let mut reader = builder.open().unwrap();
    assert!(reader.batches_left_in_sweep().is_err() && reader.seek_sample(3).is_err());
    assert_eq!(drain(&mut reader).unwrap().len(), 24);
    assert_eq!(sorted(&watched.loads), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]);

    let mut reader = builder.open().unwrap();
    reader.nth(8);
    let state = reader.state();
    drop(reader);
    sorted(&watched.loads);
    builder.open().unwrap().restore(&state).unwrap();
    assert_eq!(sorted(&watched.loads).len(), 2);
}

#[test]
fn the_reader_resizes_seeks_and_counts() {
    let builder = Watched::new(data(&[3, 2, 5, 1, 2], 1), true).builder(StreamOptions::default());
    let mut reader =
        builder.order(in_order().sweeps(2).epoch_size(10)).batch(Batching::frames(4)).open().unwrap();
    assert_eq!((reader.batches_left_in_epoch().unwrap(), reader.batches_left_in_sweep().unwrap()), (3, 4));
    reader.next();
    reader.set_batch_size(5).unwrap();
    let sizes = |reader: &mut Reader| {
        drain(reader)
            .unwrap()
            .iter()
            .map(|batch| (batch.sequences.len(), batch.step.end_of_epoch))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        sizes(&mut reader),
        [(5, false), (1, true), (3, false), (5, false), (2, true), (5, false), (1, false)]
    );
    reader.seek_epoch(2).unwrap();
    assert_eq!(sizes(&mut reader), [(5, false), (1, false)]);
}

struct Failing(fn() -> Result<()>);

impl Transform for Failing {
    fn apply(&self, _: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()> {
        if context.key() == "u3" { self.0() } else { Ok(()) }
    }
}

#[test]
fn an_error_or_a_panic_in_a_worker_reaches_the_caller_in_order() {
    for (failing, kind) in [
        (Failing(|| Err(Error::external("broke"))), ErrorKind::External),
        (Failing(|| panic!("broke")), ErrorKind::Panic),
    ] {
        let builder =
            Watched::new(data(&[5; 9], 1), true).builder(StreamOptions::default().transform(failing));
        let results: Vec<_> =
            builder.order(in_order()).batch(Batching::sequences(5)).open().unwrap().collect();
        let [Ok(_), Ok(_), Ok(_), Err(error)] = &results[..] else { panic!("{results:?}") };
        assert!(error.kind() == kind && error.message().contains("broke"));
    }
}

#[derive(Default)]
struct Counting(Mutex<usize>);

impl Allocator for Counting {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        *self.0.lock().unwrap() += 1;
        HeapAllocator.allocate(bytes)
    }
}

#[test]
fn buffers_are_recycled_and_dropping_a_reader_stops_its_threads() {
    let (watched, allocator) = (Watched::new(data(&[4; 4], 1), true), Arc::new(Counting::default()));
    let builder = watched
        .builder(StreamOptions::default())
        .order(Order::default().endless(true))
        .batch(Batching::sequences(8));
    let mut reader =
        builder.prefetch(Prefetch::default().depth(2)).allocator(allocator.clone()).open().unwrap();
    assert_eq!(reader.by_ref().take(300).filter(Result::is_ok).count(), 300);
    drop(reader);
    // Seven arrays a batch, with two batches in flight and one with the caller.
    assert!(*allocator.0.lock().unwrap() <= 7 * 3);
    assert_eq!(Arc::strong_count(&watched), 1, "a thread that lived on would hold the deserializer");
}
