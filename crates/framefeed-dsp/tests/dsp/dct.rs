//! The cosine transform against its definition.

use std::f64::consts::PI;

use framefeed_dsp::simd::{AlignedBuffer, Vectors, dispatch, lanes_to_rows, rows_to_lanes};
use framefeed_dsp::{Dct4, InstructionSet};

use crate::noise;

fn transform_rows<S: Vectors>(simd: S, dct: &Dct4, rows: &mut [f32]) {
    let (mut values, mut work) = (AlignedBuffer::default(), AlignedBuffer::default());
    let values = values.first(dct.size());
    rows_to_lanes(simd, rows, dct.size(), values);
    dct.transform(simd, values, work.first(dct.work_len()));
    lanes_to_rows(simd, values, rows);
}

#[test]
fn each_lane_gets_the_transform_of_its_own_block() {
    for (size, set) in [4, 32, 120, 128, 240]
        .into_iter()
        .flat_map(|size| InstructionSet::available().map(move |set| (size, set)))
    {
        let (dct, blocks) = (Dct4::new(size).unwrap(), noise(size * set.lanes(), 1));
        let mut got = blocks.clone();
        dispatch!(set, simd => transform_rows(simd, &dct, &mut got));
        for (index, &value) in got.iter().enumerate() {
            let (block, k) = (&blocks[index / size * size..][..size], (index % size) as f64);
            let term = |(n, &x)| f64::from(x) * (PI * (n as f64 + 0.5) * (k + 0.5) / size as f64).cos();
            let expected: f64 = block.iter().enumerate().map(term).sum();
            assert!((f64::from(value) - expected).abs() < 1e-5, "{set:?}, value {index} of size {size}");
        }
    }
}
