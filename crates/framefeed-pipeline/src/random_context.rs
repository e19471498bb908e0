//! Where all the randomness of a sequence comes from. The words of each draw are fixed, since seeds must keep
//! giving the same batches.

use std::borrow::Cow;

use framefeed_core::bstr::BStr;
use framefeed_randomizer::Random;
use xxhash_rust::xxh3::xxh3_64;

/// Keeps a crop's random numbers apart from those of transforms.
const CROP: u64 = u64::MAX;
/// Does the same for those that compose an example.
const TAKE: u64 = u64::MAX - 1;
/// Does the same for those that choose another utterance.
const OTHER: u64 = u64::MAX - 2;

/// One time that a sequence comes. Nothing in it depends on a batch, a thread or a rank.
#[derive(Clone)]
pub(crate) struct RandomContext<'a> {
    pub(crate) key: Cow<'a, BStr>,
    /// The hash of the part of the key that stays when the corpus is moved.
    pub(crate) key_hash: u64,
    pub(crate) seed: u64,
    pub(crate) sweep: u64,
    /// How often the sequence has come before.
    pub(crate) pass: u64,
    /// False if the corpus was opened with all augmentation off.
    pub(crate) augments: bool,
}

fn hash(stream: &str) -> u64 {
    xxh3_64(stream.as_bytes())
}

impl<'a> RandomContext<'a> {
    /// For audio that is of no corpus, and is read as in validation.
    pub(crate) fn plain(key: &'a [u8]) -> Self {
        Self {
            key: BStr::new(key).into(),
            key_hash: xxh3_64(key),
            seed: 0,
            sweep: 0,
            pass: 0,
            augments: false,
        }
    }

    pub(crate) fn into_owned(self) -> RandomContext<'static> {
        let Self { key, key_hash, seed, sweep, pass, augments } = self;
        RandomContext { key: Cow::Owned(key.into_owned()), key_hash, seed, sweep, pass, augments }
    }

    /// The speed of a stream that draws its own. It goes through them in turn, from a random first one.
    pub(crate) fn speed(&self, stream: &str, speeds: &[f64]) -> f64 {
        let first = Random::new(&[self.key_hash, hash(stream), self.seed]).below(speeds.len());
        speeds[(first + (self.pass % speeds.len() as u64) as usize) % speeds.len()]
    }

    /// Where a crop starts, from 0 to `last`. `own_time` names the stream if it does not keep the example's time.
    /// Each `attempt`, from 0, gets another.
    pub(crate) fn crop_start(&self, own_time: Option<&str>, last: u32, attempt: usize) -> u32 {
        let words = [self.key_hash, self.seed, self.pass, CROP, own_time.map_or(0, hash)];
        let words = &words[..4 + usize::from(own_time.is_some())];
        let mut random = Random::new(words);
        let drawn = (0..=attempt).fold(0, |_, _| random.below(last as usize + 1));
        if self.augments { drawn as u32 } else { last / 2 }
    }

    /// Which of `count` utterances that agree in `field` has its turn, and the generator for another if that does not
    /// suit. In validation they are the same in every run and sweep.
    pub(crate) fn for_other(&self, field: &str, count: usize) -> (usize, Random) {
        let [seed, pass] = if self.augments { [self.seed, self.pass] } else { [0, 0] };
        let words = [self.key_hash, seed, OTHER, hash(field), pass];
        (
            (Random::new(&words[..4]).below(count) + (pass % count as u64) as usize) % count,
            Random::new(&words),
        )
    }

    /// The generator for what the example is made of. In validation it gives the same in every run and sweep.
    pub(crate) fn for_take(&self) -> Random {
        let [seed, pass] = if self.augments { [self.seed, self.pass] } else { [0, 0] };
        Random::new(&[self.key_hash, seed, pass, TAKE])
    }

    /// The generator for the step at `place` among a stream's.
    pub(crate) fn for_step(&self, stream: &str, place: usize) -> Random {
        Random::new(&[self.key_hash, hash(stream), self.seed, self.pass, place as u64])
    }

    /// The generator for what a stream draws alike in every run and sweep.
    pub(crate) fn fixed(&self, stream: &str) -> Random {
        Random::new(&[self.key_hash, hash(stream)])
    }

    /// The generator for SpecAugment's warp of a stream.
    pub(crate) fn for_warp(&self, stream: &str) -> Random {
        Random::new(&[self.key_hash, self.seed, self.pass, hash(stream)])
    }

    /// The generator for the transform at `place` among a stream's.
    pub(crate) fn for_transform(&self, place: usize) -> Random {
        Random::new(&[self.key_hash, self.seed, self.pass, place as u64])
    }
}
