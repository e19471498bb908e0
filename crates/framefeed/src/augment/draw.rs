//! The draws that several augmentations make.

use framefeed_randomizer::Random;

pub(super) fn uniform([low, high]: [f64; 2], random: &mut Random) -> f64 {
    low + (high - low) * random.fraction()
}
