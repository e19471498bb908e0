//! The JSON of `framefeed stats`.

use framefeed::Statistics;

pub fn run(input: &[u8]) {
    let Ok(statistics) = Statistics::from_json(input) else { return };
    assert_eq!(Statistics::from_json(statistics.to_json()).unwrap(), statistics);
    if let Ok(normalizer) = statistics.normalizer("features", true) {
        let mut frame = vec![0.0; normalizer.mean().len()];
        normalizer.apply(&mut frame);
        assert!(frame.iter().all(|value| value.is_finite()));
    }
}
