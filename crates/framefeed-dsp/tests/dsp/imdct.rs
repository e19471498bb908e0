//! The cosine transform against its definition.

use std::f64::consts::PI;

use framefeed_dsp::{Imdct, InstructionSet};

use crate::noise;

#[test]
fn each_block_gets_its_own_transform_and_the_rest_stays() {
    for size in [4, 32, 120, 128, 240] {
        let starts: Vec<_> = (0..19).map(|block| block * size + block * block).collect();
        let given = noise(starts[18] + size + 3, 1);
        let mut expected = given.clone();
        for (&start, n) in starts.iter().flat_map(|start| (0..size).map(move |n| (start, n))) {
            let angle = PI * ((n + size) as f64 + 0.5) / size as f64;
            let term = |(k, &x)| f64::from(x) * (angle * (k as f64 + 0.5)).cos();
            expected[start + n] = given[start..][..size].iter().enumerate().map(term).sum::<f64>() as f32;
        }
        for set in InstructionSet::available() {
            let mut got = given.clone();
            Imdct::new(size).unwrap().transform(set, &mut got, &starts);
            assert!(got.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{set:?}, size {size}");
        }
    }
}
