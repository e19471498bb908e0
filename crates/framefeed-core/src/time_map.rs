//! How the time of a recording becomes the time of an example.

use crate::Supervision;

/// Rounding must not leave a sliver of a supervision that only touches the example.
const SLIVER: f64 = 1e-9;

/// Which stretch of a recording an example plays, how fast, and how often.
///
/// Each method that changes it takes seconds of the example as it is so far, so they can be chained in any order.
///
/// ```
/// # use framefeed_core::{Supervision, TimeMap};
/// let map = TimeMap::whole(60.0).at_speed(2.0).cropped(10.0, 5.0);
/// assert_eq!((map.start(), map.seconds(), map.to_example(24.0)), (20.0, 5.0, 2.0));
/// assert_eq!(map.supervisions(&[Supervision::new(18.0, 22.0)]), [Supervision::new(0.0, 1.0)]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeMap {
    start: f64,
    speed: f64,
    seconds: f64,
    /// The seconds of the example after which it starts again. Unless it is repeated, that is its length.
    period: f64,
}

impl TimeMap {
    /// All of a recording that lasts `seconds`, as it is. If the length is not known, it is infinite.
    pub fn whole(seconds: f64) -> Self {
        Self { start: 0.0, speed: 1.0, seconds, period: seconds }
    }

    /// The example played `speed` times as fast.
    pub fn at_speed(self, speed: f64) -> Self {
        Self { speed: self.speed * speed, seconds: self.seconds / speed, period: self.period / speed, ..self }
    }

    /// Up to `seconds` of the example from `start` on. It ends where the example would start again.
    pub fn cropped(self, start: f64, seconds: f64) -> Self {
        let seconds = seconds.min(self.period - start).max(0.0);
        Self { start: self.to_recording(start), seconds, period: seconds, ..self }
    }

    /// The example played over and over, for `seconds` in all.
    pub fn repeated(self, seconds: f64) -> Self {
        Self { seconds, period: self.period.min(seconds), ..self }
    }

    /// The second of the recording at which the example starts.
    pub fn start(self) -> f64 {
        self.start
    }

    /// How long the example lasts.
    pub fn seconds(self) -> f64 {
        self.seconds
    }

    /// The second of the example at which a second of the recording is first played. It may lie outside the example.
    pub fn to_example(self, second: f64) -> f64 {
        (second - self.start) / self.speed
    }

    /// The reverse of [`to_example`](Self::to_example).
    pub fn to_recording(self, second: f64) -> f64 {
        self.start + second * self.speed
    }

    /// A recording's supervision in the example's seconds, wherever it lies.
    pub fn unclipped(self, supervision: Supervision) -> Supervision {
        supervision.retimed(&|second| self.to_example(second))
    }

    /// Those of a recording's supervisions that the example has, in its own seconds. They are clipped to it, in
    /// order of their unclipped starts, and come again each time that it is repeated. Their alignments follow.
    pub fn supervisions(self, all: &[Supervision]) -> Vec<Supervision> {
        let mut heard: Vec<_> = all.iter().filter(|own| self.plays(own, self.period)).collect();
        heard.sort_by(|one, other| one.start.total_cmp(&other.start));

        let (mut mapped, mut offset) = (Vec::with_capacity(heard.len()), 0.0);
        while !heard.is_empty() && offset < self.seconds - SLIVER && self.period > 0.0 {
            let seconds = self.period.min(self.seconds - offset);
            mapped.extend(heard.iter().filter_map(|own| self.in_round(own, offset, seconds)));
            offset += self.period;
        }
        mapped
    }

    /// Whether the example's first `seconds` have some of a supervision.
    fn plays(self, own: &Supervision, seconds: f64) -> bool {
        own.is_heard_in(self.start..self.to_recording(seconds))
    }

    /// A supervision in the round of the example that starts at `offset` and lasts `seconds`, if it is heard there.
    fn in_round(self, own: &Supervision, offset: f64, seconds: f64) -> Option<Supervision> {
        let [start, end] = [own.start, own.end].map(|at| offset + self.to_example(at).clamp(0.0, seconds));
        let of_kind = |(kind, parts): &(String, Vec<Supervision>)| {
            (kind.clone(), parts.iter().filter_map(|part| self.in_round(part, offset, seconds)).collect())
        };
        self.plays(own, seconds).then(|| Supervision {
            start,
            end,
            fields: own.fields.clone(),
            alignment: own.alignment.iter().map(of_kind).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Supervision, TimeMap};

    fn times(map: TimeMap, all: &[(f64, f64)]) -> Vec<(f64, f64)> {
        let all: Vec<_> = all.iter().map(|&(start, end)| Supervision::new(start, end)).collect();
        map.supervisions(&all).iter().map(|own| (own.start, own.end)).collect()
    }

    #[test]
    fn supervisions_are_clipped_and_keep_the_order_of_their_unclipped_starts() {
        let all = [(3.5, 4.5), (1.0, 9.0), (0.0, 4.0), (6.0, 7.0), (5.0, 5.0)];
        assert_eq!(times(TimeMap::whole(9.0).cropped(4.0, 2.0), &all), [(0.0, 2.0), (0.0, 0.5), (1.0, 1.0)]);
        assert_eq!(times(TimeMap::whole(f64::INFINITY), &all[..2]), [(1.0, 9.0), (3.5, 4.5)]);
    }

    #[test]
    fn a_crop_and_a_speed_can_come_in_either_order() {
        let whole = TimeMap::whole(10.0);
        assert_eq!(whole.cropped(4.0, 8.0).at_speed(2.0), whole.at_speed(2.0).cropped(2.0, 4.0));
        assert_eq!(whole.cropped(4.0, 8.0).seconds(), 6.0);
    }

    #[test]
    fn words_follow_their_supervision() {
        let words = [(1.0, 2.0), (2.0, 4.0), (4.0, 5.0)].map(|(start, end)| Supervision::new(start, end));
        let turn =
            Supervision { alignment: vec![("word".into(), words.into())], ..Supervision::new(1.0, 5.0) };
        let mapped =
            TimeMap::whole(20.0).cropped(13.0, 7.0).at_speed(2.0).supervisions(&[turn.shifted(10.0)]);
        assert_eq!(mapped[0].words(), [Supervision::new(0.0, 0.5), Supervision::new(0.5, 1.0)]);
    }

    #[test]
    fn a_repeated_example_repeats_its_supervisions() {
        let map = TimeMap::whole(2.0).repeated(5.0);
        assert_eq!(times(map, &[(0.5, 3.0)]), [(0.5, 2.0), (2.5, 4.0), (4.5, 5.0)]);
        assert_eq!(times(TimeMap::whole(0.0).repeated(5.0), &[(-1.0, 3.0)]), []);
    }
}
