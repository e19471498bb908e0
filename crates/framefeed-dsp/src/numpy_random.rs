//! The numbers that NumPy's `default_rng(seed)` draws: PCG64, seeded through a `SeedSequence`.

pub(crate) struct NumpyRandom {
    state: u128,
    increment: u128,
}

/// Hashes one word after another, with a factor that changes each time.
fn hasher(mut factor: u32, step: u32) -> impl FnMut(u32) -> u32 {
    move |word| {
        let word = word ^ factor;
        factor = factor.wrapping_mul(step);
        folded(word.wrapping_mul(factor))
    }
}

fn folded(word: u32) -> u32 {
    word ^ word >> 16
}

impl NumpyRandom {
    pub(crate) fn new(seed: u64) -> Self {
        let mut hash = hasher(0x43b0_d7e5, 0x931e_8875);
        let mut pool = [seed as u32, (seed >> 32) as u32, 0, 0].map(&mut hash);
        for from in 0..4 {
            for to in (0..4).filter(|&to| to != from) {
                let added = hash(pool[from]).wrapping_mul(0x4973_f715);
                pool[to] = folded(pool[to].wrapping_mul(0xca01_f9dd).wrapping_sub(added));
            }
        }
        let mut hash = hasher(0x8b51_f9dd, 0x58f3_8ded);
        let [start, stream] = [(); 2].map(|()| {
            let [a, b, c, d] = pool.map(&mut hash).map(u128::from);
            b << 96 | a << 64 | d << 32 | c
        });
        let increment = stream << 1 | 1;
        let mut random = Self { state: increment.wrapping_add(start), increment };
        random.step();
        random
    }

    fn step(&mut self) {
        const FACTOR: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
        self.state = self.state.wrapping_mul(FACTOR).wrapping_add(self.increment);
    }

    pub(crate) fn uniform(&mut self, low: f64, high: f64) -> f64 {
        self.step();
        let bits = ((self.state >> 64) as u64 ^ self.state as u64).rotate_right((self.state >> 122) as u32);
        low + (high - low) * ((bits >> 11) as f64 / (1_u64 << 53) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_draws_are_numpys() {
        for (seed, expected) in [
            (0, [0.6369616873214543, 0.2697867137638703]),
            (4611686018427400249, [0.03389632270769671, 0.5989145254827221]),
        ] {
            let mut random = NumpyRandom::new(seed);
            assert_eq!([(); 2].map(|()| random.uniform(0.0, 1.0)), expected);
        }
    }
}
