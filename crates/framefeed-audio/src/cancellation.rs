//! Tells whether channels cancel in their mean, as when one microphone is wired the wrong way round.

/// Rows this far apart are compared. Their differences have no constant offset, which would hide the signal.
const STRIDE: usize = 31;
/// Below this ratio, the mean of two channels is 13 dB quieter than they are.
const CANCELLED: f64 = 0.1;
/// Above this ratio, the channels are mostly the same signal.
const REINFORCED: f64 = 1.2;

/// The energy of the channels' sum, and the sum of their energies. The ratio of the two is 1 for unrelated
/// channels, however many they are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Energies {
    together: f64,
    apart: f64,
}

impl Energies {
    /// Takes in a block of `rows`, where `value` gives the sample of a row and a channel.
    pub fn add_block(&mut self, rows: usize, channels: usize, value: impl Fn(usize, usize) -> f32) {
        for row in (STRIDE..rows).step_by(STRIDE) {
            let steps =
                (0..channels).map(|channel| f64::from(value(row, channel) - value(row - STRIDE, channel)));
            let (sum, squares) =
                steps.fold((0.0, 0.0), |(sum, squares), step| (sum + step, squares + step * step));
            self.together += sum * sum;
            self.apart += squares;
        }
    }

    pub fn add(&mut self, other: Self) {
        self.together += other.together;
        self.apart += other.apart;
    }

    pub fn cancel(self) -> bool {
        self.cancel_within(1.0)
    }

    /// A short stretch can cancel by chance, so it must do so more deeply to count.
    pub fn cancel_within(self, seconds: f64) -> bool {
        self.together < self.apart * CANCELLED * seconds.min(1.0)
    }

    pub fn reinforce(self) -> bool {
        self.together > self.apart * REINFORCED
    }
}

/// The mean of the channels, or the first of them if they cancel.
pub fn audible_mean(samples: &[f32], channels: usize) -> Vec<f32> {
    let mut energies = Energies::default();
    energies.add_block(samples.len() / channels, channels, |row, channel| samples[row * channels + channel]);
    let mixed = if energies.cancel() { 1 } else { channels };
    samples.chunks(channels).map(|row| row[..mixed].iter().sum::<f32>() / mixed as f32).collect()
}
