//! Turns spans into frames that tell who speaks.

use derive_setters::Setters;
use framefeed_core::{DenseSamples, Rate, Result, Supervision, limits};

/// Keeps a time that is a frame's middle, but for rounding, on that middle.
const NUDGE: f64 = 1e-6;

/// Makes a dense stream of a stream of spans: frames by speakers, with 1 where a frame's middle lies in a turn.
///
/// Columns go by first appearance. Of too many speakers the most talkative stay. All turns that name no speaker
/// count as one speaker's.
#[derive(Clone, Copy, Debug, PartialEq, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Activity {
    /// The number of columns.
    pub speakers: usize,
    /// The frames in a second. Default: those of the first stream of features.
    pub rate: Option<Rate>,
}

impl Activity {
    /// So many columns, at the rate of the features.
    pub fn new(speakers: usize) -> Self {
        Self { speakers, rate: None }
    }

    /// `len` frames at `rate`, of `turns` that are in order of their starts.
    pub(crate) fn frames(self, turns: &[Supervision], rate: Rate, len: u32) -> Result<DenseSamples> {
        let size = u64::from(len) * self.speakers as u64;
        limits::check("the number of frames times speakers", size, limits::MAX_BUFFER / 16)?;
        let (columns, mut values) = (self.columns(turns), vec![0.0; size as usize]);
        let frame_from =
            |second: f64| ((second * rate.hertz() - 0.5 - NUDGE).ceil() as u32).min(len) as usize;
        for turn in turns {
            if let Some(column) = columns.iter().position(|&speaker| speaker == turn.speaker()) {
                (frame_from(turn.start)..frame_from(turn.end))
                    .for_each(|frame| values[frame * self.speakers + column] = 1.0);
            }
        }
        DenseSamples::from_f32(values, self.speakers)
    }

    /// The speaker of each column that has one.
    fn columns(self, turns: &[Supervision]) -> Vec<Option<&str>> {
        struct Talker<'a> {
            name: Option<&'a str>,
            seconds: f64,
            /// Where their turns so far end, so that no second counts twice.
            end: f64,
        }
        let mut talkers: Vec<Talker<'_>> = Vec::new();
        for turn in turns.iter().filter(|turn| turn.start < turn.end) {
            let talker = match talkers.iter().position(|own| own.name == turn.speaker()) {
                Some(known) => &mut talkers[known],
                None => talkers.push_mut(Talker { name: turn.speaker(), seconds: 0.0, end: turn.start }),
            };
            talker.seconds += (turn.end - turn.start.max(talker.end)).max(0.0);
            talker.end = talker.end.max(turn.end);
        }
        // Times are compared in whole microseconds, so that rounding breaks no tie.
        let mut kept: Vec<_> = (0..talkers.len()).collect();
        kept.sort_by_key(|&own| std::cmp::Reverse((talkers[own].seconds * 1e6).round() as u64));
        kept.truncate(self.speakers);
        kept.sort_unstable();
        kept.into_iter().map(|own| talkers[own].name).collect()
    }
}
