//! The length of a sequence at the speed and under the crop that a pass gives it.

use std::sync::Arc;

use super::recipe::Variety;
use crate::random::SeedPurpose;
use crate::{Lengths, Random};

/// How long each sequence is in each pass.
#[derive(Clone, Debug)]
pub(super) struct Ruler {
    pub(super) lengths: Arc<Lengths>,
    pub(super) variety: Option<Arc<Variety>>,
    /// The samples of a crop, and whether shorter sequences are repeated to that.
    pub(super) crop: Option<(u32, bool)>,
    pub(super) seed: u64,
}

impl Ruler {
    pub(super) fn variants(&self) -> usize {
        self.variety.as_ref().map_or(1, |variety| variety.lengths.len())
    }

    /// A sequence goes through the variants in turn, from one that its key and the seed choose. So it gets each
    /// equally often, and the samples of a pass repeat after a few.
    pub(super) fn variant(&self, sequence: usize, pass: u64) -> Option<usize> {
        let (salt, count) = (self.variety.as_ref()?.salts[sequence], self.variants());
        let first = Random::new(&[SeedPurpose::Variant as u64, self.seed, salt.into()]).below(count);
        Some((first + (pass % count as u64) as usize) % count)
    }

    pub(super) fn cropped(&self, len: u32) -> u32 {
        self.crop.map_or(len, |(crop, repeats)| if repeats { crop } else { len.min(crop) })
    }

    /// The length by which shares are measured out.
    pub(super) fn nominal(&self, sequence: usize) -> u32 {
        self.cropped(self.lengths.all()[sequence])
    }

    pub(super) fn delivered(&self, sequence: usize, pass: u64) -> u32 {
        match self.variety.as_ref().zip(self.variant(sequence, pass)) {
            Some((variety, variant)) => self.cropped(variety.lengths[variant][sequence]),
            None => self.nominal(sequence),
        }
    }
}
