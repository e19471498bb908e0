//! The renderer: each sequence is decoded once, and spans follow its crop and its speed.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use framefeed::{
    Arrays, Builder, Chunk, DenseSamples, Deserializer, Error, ErrorKind, InMemory, Index, Indexed,
    Minibatch, Order, Rate, RawSamples, Samples, SequenceContext, SequenceStep, Source, StreamInfo,
    StreamOptions, Supervision,
};
use framefeed_tests::see;

use super::*;

/// Eight ramps that are declared to have 100 samples each. It notes what is decoded.
struct Ramps {
    index: Index,
    /// The true lengths. A ramp of 0 samples is damaged.
    lengths: [u32; 8],
    decoded: Mutex<Vec<(usize, Range<u32>)>>,
}

struct RampChunk(Arc<Ramps>);

impl Ramps {
    fn new(lengths: [u32; 8]) -> Arc<Self> {
        let mut index = Index::new(1);
        (0..8).for_each(|number| index.push(number.to_string().as_bytes(), &[100]));
        index.end_chunk();
        Arc::new(Self { index, lengths, decoded: Mutex::default() })
    }

    fn read(self: &Arc<Self>, settings: &[&str]) -> Vec<Minibatch> {
        let folder = Folder::empty();
        folder.write("train.toml", "order.shuffle = false\nbatch.max_sequences = 4\nstreams.x = {}\n");
        let reader = folder.builder(settings).unwrap().source(Source::shared(self.clone())).open().unwrap();
        reader.collect::<Result<_>>().unwrap()
    }
}

impl Deserializer for Ramps {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![
            StreamInfo::dense("x", [1])
                .at_rate(Rate::new(RATE.into(), 1).unwrap())
                .indexed(Indexed::AsDeclared),
        ]
    }

    fn num_chunks(&self) -> usize {
        1
    }

    fn load_chunk(self: Arc<Self>, _: usize) -> Result<Box<dyn Chunk>> {
        Ok(Box::new(RampChunk(self)))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.index)
    }

    fn decodes(&self) -> bool {
        true
    }
}

impl Chunk for RampChunk {
    fn num_sequences(&self) -> usize {
        8
    }

    fn sequence(&self, _: usize) -> Result<Vec<Samples>> {
        panic!("a reader opens its sequences")
    }

    fn open(&self, number: usize) -> Result<Vec<RawSamples>> {
        let (ramps, len) = (self.0.clone(), self.0.lengths[number]);
        Ok(vec![RawSamples::audio(if len == 0 { 100 } else { len }, move |range| {
            ramps.decoded.lock().unwrap().push((number, range.clone()));
            let values = Vec::from_iter(range.map(|at| (200 * number as u32 + at) as f32));
            if len == 0 {
                Err(Error::malformed("damaged").skippable())
            } else {
                DenseSamples::from_f32(values, 1)
            }
        })])
    }
}

#[test]
fn a_loss_or_another_length_costs_no_second_decoding() {
    let cases = [
        [100, 100, 0, 100, 100, 100, 100, 0],
        [100, 100, 120, 100, 90, 100, 100, 100],
        [0, 100, 100, 100, 100, 100, 7, 0],
    ];
    for (lengths, layout) in
        cases.into_iter().flat_map(|own| ["packed", "padded", "time-major"].map(|kind| (own, kind)))
    {
        for dtype in ["f32", "f16"] {
            let ramps = Ramps::new(lengths);
            let batches =
                ramps.read(&[&format!("batch.layout={layout}"), &format!("streams.x.dtype={dtype}")]);
            let found = Vec::from_iter(
                batches.iter().flat_map(|own| see(own).sequences).map(|own| own.streams[0].concat()),
            );
            let ramp =
                |(len, number): (u32, u32)| Vec::from_iter((0..len).map(|at| f64::from(200 * number + at)));
            let expected = Vec::from_iter(lengths.into_iter().zip(0..).filter(|&(len, _)| len > 0).map(ramp));
            assert_eq!(found, expected, "{lengths:?} {layout} {dtype}");

            let mut decoded = Vec::from_iter(ramps.decoded.lock().unwrap().iter().map(|(number, _)| *number));
            decoded.sort_unstable();
            assert_eq!(decoded, Vec::from_iter(0..8), "{lengths:?} {layout} {dtype}");
        }
    }
}

#[test]
fn a_value_that_is_not_finite_names_its_sequence_whether_that_was_written_early_or_held() {
    struct Spoil;
    impl SequenceStep for Spoil {
        fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
            if context.key() == "3" {
                DenseSamples::from_f32(vec![f32::NAN; samples.len()], 1)
            } else {
                Ok(samples)
            }
        }
    }
    for second in [100, 90, 0] {
        let source = Source::shared(Ramps::new([100, second, 100, 100, 100, 100, 100, 100]));
        let builder = Builder::new().source(source.stream("x", StreamOptions::default().step(Spoil)));
        let error =
            builder.order(Order::default().shuffle(false)).open().unwrap().next().unwrap().unwrap_err();
        assert_eq!(
            (error.kind(), error.key().unwrap().to_vec()),
            (ErrorKind::NotFinite, b"3".to_vec()),
            "{error}"
        );
    }
}

#[test]
fn a_crop_decodes_its_own_range_within_the_true_length() {
    let ramps = Ramps::new([100, 40, 100, 100, 100, 100, 100, 100]);
    ramps.read(&["batch.crop=30", "augment=false", "prefetch.threads=1"]);
    assert_eq!(ramps.decoded.lock().unwrap()[..3], [(0, 35..65), (1, 10..40), (2, 35..65)]);
}

/// One second that is loud from 0.25 s to 0.5 s, as Ann's turn says. Bob's lasts all of it.
fn with_turns(settings: &[&str]) -> (Folder, Builder) {
    let folder = empty();
    let samples = Vec::from_iter((0..8000).map(|at| if (2000..4000).contains(&at) { 0.5 } else { 0.0 }));
    folder.write("wav/u.wav", wav(&samples, RATE, 1));
    let turns = vec![
        Supervision::new(0.25, 0.5).with("speaker", "ann"),
        Supervision::new(0.0, 1.0).with("speaker", "bob"),
    ];
    let mut data = InMemory::new(vec![StreamInfo::spans("turns"), StreamInfo::strings("name")]);
    data.push(b"wav/u", vec![turns.into(), "é".into()]).unwrap();
    let builder = folder.builder(settings).unwrap().source(Source::new(data));
    (folder, builder)
}

#[test]
fn spans_lie_where_their_audio_is_after_any_crop_speed_and_repeat() {
    for batch in ["{}", "{crop_seconds=0.3}", "{crop_seconds=2.4}", "{crop_seconds=2.4,repeat_short=true}"] {
        let settings =
            [&format!("batch={batch}"), "streams.x.augment.speed=[0.8,1.0,1.25]", "order.sweeps=24"];
        let (_folder, builder) = with_turns(&settings);
        for batch in builder.open().unwrap().map(Result::unwrap) {
            let (audio, turns) =
                (batch.stream("x").unwrap().matrix::<f32>().unwrap(), &batch.spans("turns").unwrap()[0]);
            let of = |name| turns.iter().filter(move |turn| turn.speaker() == Some(name));
            let is_wrong = |&(at, &sample): &(usize, &f32)| {
                let second = (at as f64 + 0.5) / f64::from(RATE);
                (sample > 0.25) != of("ann").any(|turn| (turn.start..turn.end).contains(&second))
            };
            assert!(
                audio.iter().enumerate().filter(is_wrong).count() <= 2 * of("ann").count(),
                "{settings:?} {turns:?}"
            );
            let heard: f64 = of("bob").map(|turn| turn.end - turn.start).sum();
            assert!((heard - batch.seconds().unwrap()).abs() < 1e-3, "{settings:?} {turns:?}");
            assert_eq!((turns[0].speaker(), turns[0].start), (Some("bob"), 0.0));
            assert_eq!(batch.stream("turns").unwrap().lengths(), [turns.len() as u32]);
        }
    }
}

#[test]
fn spans_follow_the_crop_of_features_unless_they_are_not_aligned() {
    let times = |settings: &[&str]| {
        let (_folder, builder) =
            with_turns(&[&[FBANK, "batch.crop_seconds=0.4", "augment=false"], settings].concat());
        let batch = builder.open().unwrap().next().unwrap().unwrap();
        let millis = |turn: &Supervision| [turn.start, turn.end].map(|second| (second * 1e3).round() as u32);
        Vec::from_iter(batch.spans("turns").unwrap()[0].iter().map(millis))
    };
    assert_eq!(times(&[]), [[0, 400], [0, 200]]);
    assert_eq!(times(&["streams.turns.aligned=false"]), [[250, 500], [0, 1000]]);
}

#[test]
fn strings_and_spans_have_no_arrays_and_no_padding() {
    let (_folder, builder) = with_turns(&["batch.layout=padded"]);
    let batch = builder.open().unwrap().next().unwrap().unwrap();
    assert_eq!(batch.strings("name").unwrap(), ["é"]);
    for stream in ["turns", "name"].map(|name| batch.stream(name).unwrap()) {
        assert!(matches!(stream.arrays(), Arrays::None));
        assert_eq!((stream.lengths(), stream.layout().shape()), (&[2][..], vec![2]));
        assert_says(stream.class_ids().unwrap_err(), &["cannot be read as class ids"]);
    }
    assert_says(batch.spans("name").unwrap_err(), &["no stream of spans `name`", "turns"]);
}

#[test]
fn spans_that_cannot_be_delivered_are_refused() {
    for (setting, cause) in [
        ("batch.mode=frames", "`turns` is a stream of spans"),
        ("streams.turns.broadcast=true", "spans cannot be aligned"),
        ("streams.turns.count_total=true", "does not apply to spans"),
    ] {
        assert_says(with_turns(&[setting]).1.open().unwrap_err(), &[cause]);
    }
    let mut data = InMemory::new(vec![StreamInfo::dense("x", [1]), StreamInfo::spans("turns")]);
    let sequence = |end| {
        vec![DenseSamples::from_f32(vec![0.0; 9], 1).unwrap().into(), vec![Supervision::new(1.0, end)].into()]
    };
    for end in [0.5, f64::NAN] {
        assert_says(data.push(b"u", sequence(end)).unwrap_err(), &["`turns`", "runs from 1 s"]);
    }
    data.push(b"u", sequence(2.0)).unwrap();
    let builder = Builder::new().source(Source::new(data)).batch(framefeed::Batching::default().crop(4));
    assert_says(builder.open().unwrap_err(), &["`turns` cannot be cropped", "no stream has a rate"]);
}
