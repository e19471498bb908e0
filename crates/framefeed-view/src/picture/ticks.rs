//! The round values that mark an axis.

use std::ops::Range;

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

/// Up to `most` round values within `span`. As `f32` they print without the noise of their sums.
pub(crate) fn round_values(span: Range<f64>, most: usize) -> impl Iterator<Item = f64> {
    let noise = (span.end - span.start) * 1e-9;
    let values = RangedCoordf64::from(span).key_points(most).into_iter();
    values.map(move |value| if value.abs() < noise { 0.0 } else { value })
}

#[cfg(test)]
mod tests {
    use super::round_values;

    #[test]
    fn an_axis_about_zero_has_short_labels_and_a_plain_zero() {
        for peak in (1..1000).map(|thousandths| f64::from(thousandths) / 1000.0) {
            let labels: Vec<_> =
                round_values(-peak..peak, 5).map(|value| (value as f32).to_string()).collect();
            assert!(labels.contains(&"0".into()) && labels.iter().all(|text| text.len() < 8), "{labels:?}");
        }
    }
}
