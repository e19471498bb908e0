//! Where the windows of a region lie. It is arithmetic on times alone.
//!
//! A *group* is the time of supervisions that overlap each other, which a text has all or none of.

use framefeed_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::stretches::Stretch;
use crate::compose::config::{WindowRules, WindowStart};
use crate::draw::Draw;

/// Times that differ by less than this are the same.
pub(super) const EPSILON: f64 = 1e-6;
/// Supervisions that overlap by no more than this only touch, as rounded times of subtitles often do.
pub(super) const TOUCH: f64 = 0.02;
/// Less silence than this before a supervision that is cut makes no window.
const LEAST_SILENCE: f64 = 0.05;

#[derive(Clone, Copy)]
pub(super) struct WindowLayout {
    seconds: f64,
    hop: f64,
    pub(super) start: WindowStart,
    /// Whether a stream reads text, so that no window may have only some of a group.
    pub(super) keeps_text: bool,
    /// The windows are laid out for this speed, at which they take the least of the recording.
    slowest: f64,
    /// Whether a window takes more of the recording at a higher speed, and so lasts as long at any.
    stretches: bool,
    /// The samples or frames in a second, of which a window has a whole number.
    hertz: f64,
    /// The tokens that the text of a window may take.
    pub(super) token_room: f64,
}

/// The start and the end of a group, and the tokens of its recording's groups up to and including it.
pub(super) type Group = [f64; 3];

/// One window of the index, before anything is drawn for it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct WindowSlot {
    pub(super) start: f64,
    pub(super) region: Stretch,
    /// Its number among the region's windows, and their count.
    place: [u32; 2],
}

impl WindowSlot {
    /// All of a recording.
    pub(super) fn whole(seconds: f64) -> Self {
        Self { start: 0.0, region: [0.0, seconds], place: [0, 1] }
    }
}

/// A window, in seconds of its recording.
#[derive(Clone, Copy)]
pub(super) struct PlacedWindow {
    pub(super) start: f64,
    pub(super) end: f64,
    /// Where the first group starts that its end cuts, or that its labels have no room for, if a stream reads text.
    pub(super) cut_from: Option<f64>,
}

impl PlacedWindow {
    /// How long its audio lasts, with or without the *tail*, which is what comes from `cut_from` on.
    pub(super) fn seconds(self, keeps_tail: bool) -> f64 {
        self.cut_from.filter(|_| !keeps_tail).unwrap_or(self.end) - self.start
    }
}

/// The groups of supervisions with these times and tokens, which are in order of their starts. Each has only its own tokens.
pub(super) fn groups_of(supervisions: impl Iterator<Item = [f64; 3]>) -> Vec<[f64; 3]> {
    let mut groups: Vec<_> = supervisions.collect();
    groups.dedup_by(|next, last| {
        let overlaps = next[0] < last[1] - TOUCH || next[1] <= last[1];
        if overlaps {
            (last[1], last[2]) = (last[1].max(next[1]), last[2] + next[2]);
        }
        overlaps
    });
    groups
}

/// The group that has begun at `second`, and goes on for more than `slack` after it.
fn group_across(groups: &[Group], second: f64, slack: f64) -> Option<Stretch> {
    let next = groups.get(groups.partition_point(|own| own[1] <= second + slack));
    next.filter(|own| own[0] < second - EPSILON).map(|&[start, end, _]| [start, end])
}

/// Keeps a key short, and the same on every machine.
pub(super) fn rounded(second: f64) -> f64 {
    (second / EPSILON).round() / (1.0 / EPSILON).round()
}

impl WindowLayout {
    pub(super) fn new(rules: &WindowRules, keeps_text: bool, hertz: f64) -> Result<Self> {
        let WindowRules { config, speeds, may_vary } = rules;
        let (seconds, hop) = (config.seconds, config.hop_seconds.unwrap_or(config.seconds));
        let start = match config.start {
            None if keeps_text && hop != seconds => {
                return Err(Error::config("windows.hop_seconds needs start = \"grid\" or \"random\"")
                    .note("since a stream reads text, windows start by supervisions"));
            }
            Some(WindowStart::Supervision) if hop != seconds => {
                return Err(Error::config("windows.hop_seconds does not apply to start = \"supervision\""));
            }
            None if keeps_text => WindowStart::Supervision,
            None | Some(WindowStart::Random) if *may_vary => WindowStart::Random,
            // The grid would leave words out of a validation.
            Some(WindowStart::Random) if keeps_text => WindowStart::Supervision,
            None | Some(WindowStart::Random) => WindowStart::Grid,
            Some(start) => start,
        };
        let slowest = speeds.iter().copied().reduce(f64::min).unwrap_or(1.0);
        let can_stretch = start == WindowStart::Random || (start == WindowStart::Grid && !keeps_text);
        let stretches = *may_vary && can_stretch && speeds.iter().any(|&speed| speed != slowest);
        Ok(Self { seconds, hop, start, keeps_text, slowest, stretches, hertz, token_room: f64::INFINITY })
    }

    /// Whether a window depends on what is drawn for it.
    pub(super) fn is_drawn(self) -> bool {
        self.stretches || self.start == WindowStart::Random
    }

    /// The seconds of a recording that every window has room for.
    pub(super) fn room(self) -> f64 {
        self.room_at(self.slowest)
    }

    fn room_at(self, speed: f64) -> f64 {
        (self.seconds * speed * self.hertz + EPSILON).floor().max(1.0) / self.hertz
    }

    /// The windows of a region. With text, each of the recording's `groups` fits a window and crosses no border.
    pub(super) fn slots(self, region: Stretch, groups: &[Group]) -> Vec<WindowSlot> {
        let ([first, last], mut starts) = (region, Vec::new());
        let mut start = first;
        while last - start > 0.5 / self.hertz {
            starts.push(start);
            let end = start + self.room();
            let cut = self.cut_from(groups, [start, end.min(last)]).filter(|&cut| cut > start + EPSILON);
            start = match self.start {
                WindowStart::Supervision => cut.unwrap_or(end),
                _ if last - end <= 0.5 / self.hertz => break,
                _ => rounded(first + starts.len() as f64 * self.hop * self.slowest),
            };
        }
        let count = starts.len() as u32;
        let slots =
            (0..).zip(starts).map(|(number, start)| WindowSlot { start, region, place: [number, count] });
        slots.filter(|&slot| !self.is_hollow(self.place(slot, groups, None), groups)).collect()
    }

    /// The start of the first group that a window has only some of, or has no tokens left for.
    fn cut_from(self, groups: &[Group], [start, end]: Stretch) -> Option<f64> {
        let (before, rest) = groups.split_at(groups.partition_point(|own| own[0] < start - EPSILON));
        let most = before.last().map_or(0.0, |own| own[2]) + self.token_room;
        let unsaid =
            rest.get(rest.partition_point(|own| own[2] <= most)).filter(|own| own[0] < end - EPSILON);
        let cut = group_across(groups, end, EPSILON).map(|[start, _]| start);
        unsaid.map(|own| own[0]).into_iter().chain(cut).reduce(f64::min)
    }

    /// The earliest start from which a window has all of a region's last group.
    fn last_start(self, groups: &[Group], [first, last]: Stretch, room: f64) -> f64 {
        let within = &groups[..groups.partition_point(|own| own[0] < last)];
        let spare = within.last().map_or(0.0, |own| own[2]) - self.token_room;
        let too_many = within.get(within.partition_point(|own| own[2] < spare)).filter(|_| spare > 0.0);
        let start = (last - room).max(first).max(too_many.map_or(first, |own| own[1]));
        group_across(groups, start, TOUCH).map_or(start, |[start, end]| if end < last { end } else { start })
    }

    /// Whether cut supervisions leave nothing of a window.
    fn is_hollow(self, window: PlacedWindow, groups: &[Group]) -> bool {
        let (start, seconds) = (window.start, window.seconds(false));
        let next = groups.get(groups.partition_point(|own| own[0] < start - EPSILON));
        self.keeps_text
            && seconds < LEAST_SILENCE
            && next.is_none_or(|own| own[1] > start + seconds + EPSILON)
    }

    /// Where a window lies this time. Without a `draw`, that is where the index has it.
    pub(super) fn place(self, slot: WindowSlot, groups: &[Group], draw: Option<Draw>) -> PlacedWindow {
        let room = self.room_at(draw.filter(|_| self.stretches).map_or(self.slowest, |draw| draw.speed));
        let (mut start, last) = (slot.start, slot.region[1]);
        let groups = if self.keeps_text { groups } else { &[] };
        if self.start == WindowStart::Random {
            let bits = draw.and_then(|draw| draw.random);
            start = random_start(slot, room, bits);
            // A start is only ever moved back to its group's, so the last group needs draws of its own.
            if !groups.is_empty()
                && slot.place[0] + 1 == slot.place[1]
                && bits.is_some_and(|bits| bits & 1 == 1)
            {
                start = self.last_start(groups, slot.region, room);
            }
            let near = group_across(groups, start + LEAST_SILENCE, EPSILON).filter(|own| own[0] < last);
            start = group_across(groups, start, TOUCH).or(near).map_or(start, |[start, _]| start);
            start = draw.and_then(|draw| draw.start).unwrap_or(start);
        }
        let end = last.min(start + room);
        let start = group_across(groups, start, TOUCH).map_or(start, |[_, after]| after.min(end));
        let cut_from = self.cut_from(groups, [start, end]).map(|cut| cut.max(start));
        PlacedWindow { start, end, cut_from }
    }
}

/// Each window draws from its own equal share of the possible starts. So all of those are equally likely, and yet a
/// sweep covers the region evenly.
fn random_start(slot: WindowSlot, room: f64, bits: Option<u64>) -> f64 {
    let ([first, last], [number, count]) = (slot.region, slot.place.map(f64::from));
    let latest = (last - first - room).max(0.0);
    let Some(bits) = bits else { return slot.start.min(first + latest) };
    let share = (number + (bits >> 11) as f64 / (1_u64 << 53) as f64) / count;
    rounded(first + (latest * share * 1000.0).floor() / 1000.0)
}
