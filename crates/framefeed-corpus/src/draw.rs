//! What chance decides for an example.

use serde::{Deserialize, Serialize};

/// What is drawn for an example each time that it comes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    /// How many times as fast it is played.
    pub speed: f64,
    /// Bits that depend on the seed, the key and how often it has come. There are none in validation.
    pub random: Option<u64>,
    /// The second of its recording at which a window starts that would otherwise do so at random.
    pub start: Option<f64>,
}

impl Default for Draw {
    fn default() -> Self {
        Self { speed: 1.0, random: None, start: None }
    }
}
