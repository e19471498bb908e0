//! What the tests of both formats share.

use framefeed_core::{Result, Samples};
use framefeed_io::Deserializer;
use proptest::test_runner::{Config, RngSeed};

/// A sequence's streams, each as rows with the zeros written out.
pub type Streams = Vec<Vec<Vec<f64>>>;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

fn rows(samples: &Samples, dim: usize) -> Vec<Vec<f64>> {
    match samples {
        Samples::Dense(dense) => dense.to_vec_f64().chunks(dim).map(<[f64]>::to_vec).collect(),
        Samples::Sparse(sparse) => (0..sparse.len())
            .map(|row| {
                let indices = sparse.indices(row..row + 1);
                let (mut values, mut full) = (vec![0.0; indices.len()], vec![0.0; dim]);
                sparse.read_values(row..row + 1, &mut values);
                indices.iter().zip(values).for_each(|(&index, value)| full[index as usize] = value);
                full
            })
            .collect(),
        _ => panic!("both formats have only dense and sparse samples"),
    }
}

/// Every sequence with its key, by way of the chunks, checked against the index and the streams.
pub fn read_all(deserializer: impl Deserializer + 'static) -> Vec<(String, Result<Streams>)> {
    let deserializer = std::sync::Arc::new(deserializer);
    let (index, streams, mut all) = (deserializer.index().unwrap(), deserializer.streams(), Vec::new());
    for number in 0..deserializer.num_chunks() {
        let chunk = deserializer.clone().load_chunk(number).unwrap();
        for (within, sequence) in index.chunk(number).enumerate() {
            let read = chunk.sequence(within).map(|samples| {
                let lengths: Vec<_> = samples.iter().map(|samples| samples.len() as u32).collect();
                assert_eq!(lengths, index.lengths(sequence));
                samples.iter().zip(&streams).for_each(|(samples, stream)| samples.check(stream).unwrap());
                samples.iter().zip(&streams).map(|(samples, stream)| rows(samples, stream.dim())).collect()
            });
            all.push((String::from_utf8_lossy(index.key(sequence)).into_owned(), read));
        }
    }
    assert_eq!(all.len(), index.len());
    all
}

/// As [`read_all`], where no sequence may be faulty.
pub fn read_good(deserializer: impl Deserializer + 'static) -> Vec<(String, Streams)> {
    read_all(deserializer).into_iter().map(|(key, streams)| (key, streams.unwrap())).collect()
}
