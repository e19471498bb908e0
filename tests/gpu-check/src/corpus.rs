//! Small corpora that have every kind of stream.

use framefeed::{
    ClassSamples, Corpus, CorpusOptions, Deltas, DenseSamples, Dtype, InMemory, Masks, Normalize, Normalizer,
    Random, Result, Samples, Segment, Source, SparseSamples, StreamInfo, StreamOptions,
};

/// The chunks of a corpus.
pub const CHUNKS: usize = 12;
const SEQUENCES_IN_A_CHUNK: usize = 4;
const CLASSES: usize = 50;

/// Values at which a conversion or a flush to zero would show.
const AWKWARD: [f32; 14] = [
    0.0,
    -0.0,
    1e-42,
    6e-8,
    2.980_232_2e-8,
    1.000_488_3,
    1.001_464_8,
    1.003_906_2,
    1.011_718_8,
    65519.0,
    65520.0,
    f32::MAX,
    f32::NEG_INFINITY,
    f32::NAN,
];

/// Which streams a corpus has.
#[derive(Clone, Copy, Debug)]
pub enum Streams {
    /// Those that the kernel finishes alone, with labels and a sparse stream.
    Spliced,
    /// Those with transforms that the host applies first.
    Transformed,
    /// Stored as `f64`.
    Doubles,
}

struct Stream {
    info: StreamInfo,
    options: StreamOptions,
    make: fn(&mut Random, usize, usize) -> Result<Samples>,
}

impl Streams {
    /// A corpus of sequences of 1 to 40 frames, delivered as `dtype`.
    pub fn corpus(self, dtype: Dtype) -> Result<Corpus> {
        let streams = self.streams()?;
        let mut data = InMemory::new(streams.iter().map(|stream| stream.info.clone()).collect());
        let mut random = Random::new(&[self as u64]);
        for number in 0..CHUNKS * SEQUENCES_IN_A_CHUNK {
            let len = if number % 7 == 0 { 1 + number % 3 } else { 1 + random.below(40) };
            let samples = streams.iter().map(|Stream { info, options, make }| {
                make(&mut random, if options.broadcast { 1 } else { len }, info.dim())
            });
            data.push(format!("u{number}").as_bytes(), samples.collect::<Result<_>>()?)?;
            if (number + 1) % SEQUENCES_IN_A_CHUNK == 0 {
                data.end_chunk();
            }
        }
        let with_options =
            |source: Source, stream: Stream| source.stream(stream.info.name, stream.options.dtype(dtype));
        Corpus::open(
            vec![streams.into_iter().fold(Source::new(data), with_options)],
            &CorpusOptions::default(),
        )
    }

    fn streams(self) -> Result<Vec<Stream>> {
        let plain = StreamOptions::default;
        let dense =
            |name, dim, options| Stream { info: StreamInfo::dense(name, [dim]), options, make: floats };
        let global = |dim: usize| {
            let column = |scale: f64| (1..=dim).map(|column| scale / column as f64).collect::<Vec<_>>();
            Normalizer::new(&column(0.7), Some(&column(3.1)))
                .map(|all| plain().normalize(Normalize::Global(all)))
        };
        Ok(match self {
            Self::Spliced => vec![
                dense("plain", 8, plain()),
                dense("normalised", 40, global(40)?.context([5, 5])),
                dense("odd", 13, global(13)?.context([2, 0])),
                dense("ivector", 12, global(12)?.broadcast(true)),
                Stream {
                    make: awkward,
                    ..dense("awkward", 4, plain().context([0, 3]).allow_non_finite(true))
                },
                Stream {
                    make: awkward,
                    ..dense("awkward and normalised", 3, global(3)?.context([1, 1]).allow_non_finite(true))
                },
                Stream { info: StreamInfo::classes("labels", CLASSES), options: plain(), make: labels },
                Stream { info: StreamInfo::sparse("words", [CLASSES]), options: plain(), make: sparse },
            ],
            Self::Transformed => vec![
                dense(
                    "own statistics",
                    6,
                    plain().normalize(Normalize::Utterance { variance: true }).context([3, 3]),
                ),
                dense("deltas", 4, global(4)?.deltas(Deltas::new(2)).context([1, 2])),
                dense("masks", 8, global(8)?.masks(Masks::default()).context([2, 2])),
            ],
            Self::Doubles => vec![
                Stream { make: doubles, ..dense("doubles", 4, plain().context([1, 1])) },
                Stream { make: doubles, ..dense("normalised", 5, global(5)?.context([1, 1])) },
            ],
        })
    }
}

fn number(random: &mut Random) -> f64 {
    random.bits() as i64 as f64 / 1e18
}

fn floats(random: &mut Random, len: usize, dim: usize) -> Result<Samples> {
    Ok(DenseSamples::from_f32((0..len * dim).map(|_| number(random) as f32).collect::<Vec<_>>(), dim)?.into())
}

fn doubles(random: &mut Random, len: usize, dim: usize) -> Result<Samples> {
    Ok(DenseSamples::from_f64((0..len * dim).map(|_| number(random)).collect::<Vec<_>>(), dim)?.into())
}

fn awkward(random: &mut Random, len: usize, dim: usize) -> Result<Samples> {
    let values: Vec<_> = (0..len * dim).map(|_| AWKWARD[random.below(AWKWARD.len())]).collect();
    Ok(DenseSamples::from_f32(values, dim)?.into())
}

fn labels(random: &mut Random, len: usize, classes: usize) -> Result<Samples> {
    let ends = (1..=len).filter(|&end| end % 3 == 0 || end == len);
    let segments: Vec<_> =
        ends.map(|end| Segment { end: end as u32, class: random.below(classes) as u32 }).collect();
    Ok(ClassSamples::from_segments(segments, true)?.into())
}

fn sparse(random: &mut Random, len: usize, dim: usize) -> Result<Samples> {
    let (mut offsets, mut indices) = (vec![0], Vec::new());
    for _ in 0..len {
        indices.extend((0..dim as u32).filter(|_| random.below(dim) == 0));
        offsets.push(indices.len() as u32);
    }
    let values: Vec<_> = indices.iter().map(|_| number(random) as f32).collect();
    Ok(SparseSamples::from_f32(offsets, indices, values)?.into())
}
