//! Changes of tempo.

use framefeed_dsp::Tempo;

use crate::noise;

#[test]
fn the_splices_are_those_of_sox() {
    // The pieces in the output of SoX 14.4.2's `tempo` start at these samples of this noise.
    for (factor, expected) in [
        (0.8, [0, 496, 935, 1297, 1836, 2260, 2737, 3131, 3564, 4059, 4511]),
        (1.25, [0, 743, 1363, 2120, 2825, 3508, 4198, 4847, 5634, 6343, 6954]),
    ] {
        let mut splices = Vec::new();
        Tempo::new(factor, 8000, 1).find_splices(&mut splices, 6000, &noise(8000, 1), 0);
        assert_eq!(splices, expected);
    }
}

#[test]
fn a_tone_keeps_its_pitch_at_any_rate() {
    for (rate, factor) in [(1, 10.0), (8000, 0.1), (8000, 1.1), (44_100, 0.9)] {
        let input: Vec<f32> = (0..8000).flat_map(|n| [(n % 2) as f32, -0.5]).collect();
        let (tempo, mut splices) = (Tempo::new(factor, rate, 2), Vec::new());
        tempo.find_splices(&mut splices, 700, &input, 0);
        let output = tempo.render(&splices, 0..700, &input, 0);
        assert_eq!(output.len(), 1400);
        assert!(output.iter().zip(&input).all(|(own, other)| (own - other).abs() < 1e-6), "{tempo:?}");
    }
}
