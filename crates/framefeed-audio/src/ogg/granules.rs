//! What the granules of the pages say of the samples to trim.
//!
//! Remuxing leaves granules inexact, and recorders and joins make them jump. The pages' numbers and checksums show that
//! no audio is missing, so granules that make no sense only trim nothing.

use crate::codecs::packet::Positions;

/// A page's granule, and the samples that have been decoded by then.
#[derive(Clone, Copy, Default)]
struct Mark {
    granule: i128,
    decoded: i128,
}

impl Mark {
    /// The granule of the first decoded sample, going by this page.
    fn origin(self) -> i128 {
        self.granule - self.decoded
    }
}

#[derive(Default)]
pub(super) struct Granules {
    first: Option<Mark>,
    before_last: Option<Mark>,
    last: Option<Mark>,
}

impl Granules {
    pub fn note(&mut self, granule: i64, decoded: u64) {
        let mark = Mark { granule: granule.into(), decoded: decoded.into() };
        self.first.get_or_insert(mark);
        self.before_last = self.last.replace(mark);
    }

    /// The part of the `decoded` samples that is audio.
    pub fn audio(&self, decoded: u64, rate: u32) -> Positions {
        let Some((first, last)) = self.first.zip(self.last) else { return 0..decoded };
        // A first page that counts too few samples trims the start, unless it is also the last.
        let origin = if self.before_last.is_some() { first.origin() } else { first.origin().max(0) };
        // Streams that were remuxed from WebM are timed in whole milliseconds.
        let slack = i128::from(rate / 500);
        let before = self.before_last.unwrap_or(Mark { granule: origin, decoded: 0 });
        let has_jumped = (before.origin() - origin).abs() > slack;
        let end = last.granule - if has_jumped { before.origin() } else { origin };
        let is_on_last_page = end + slack >= before.decoded && last.decoded == decoded.into();
        let within = |position: i128| position.clamp(0, decoded.into()) as u64;
        within(-origin)..if is_on_last_page { within(end) } else { decoded }
    }
}
