//! Linear prediction, for the codecs.

/// The weights, from the furthest sample on, that best predict a signal from its last `ORDER` samples.
///
/// `correlations` has those of the signal with itself, at the lags from 0 to `ORDER`. Levinson's recursion stops once
/// only the share `enough` of the signal's power is left.
pub fn linear_predictor<const ORDER: usize>(correlations: &[f64], enough: f64) -> [f64; ORDER] {
    let (mut weights, mut error) = ([0.0; ORDER], correlations[0]);
    for order in 0..ORDER {
        if error <= enough * correlations[0] {
            break;
        }
        let predicted: f64 = (0..order).map(|tap| weights[tap] * correlations[order - tap]).sum();
        let (reflection, before) =
            (((correlations[order + 1] - predicted) / error).clamp(-1.0, 1.0), weights);
        (0..order).for_each(|tap| weights[tap] -= reflection * before[order - 1 - tap]);
        (weights[order], error) = (reflection, error * (1.0 - reflection * reflection));
    }
    weights.reverse();
    weights
}
