//! Puts the rows of one recording on its time line: what is said when, and which of its time windows may have.

use framefeed_core::{Error, ErrorKind, Supervision};

use super::layout::{EPSILON, Group, TOUCH, WindowLayout, groups_of, rounded};
use super::rows::PlacedRow;
use super::stretches::{Stretch, intersection, meeting, union, without};
use crate::compose::read_field::ReadField;

pub(super) struct Timeline {
    pub(super) seconds: f64,
    /// In order of their starts.
    pub(super) supervisions: Vec<Supervision>,
    pub(super) regions: Vec<Stretch>,
    pub(super) groups: Vec<Group>,
    /// The supervisions that lie outside the recording.
    pub(super) outside: Vec<Error>,
    /// The groups that no window can hold, each with its start.
    pub(super) too_long: Vec<(f64, Error)>,
    /// The starts of the groups that cross the border of a region.
    pub(super) at_borders: Vec<f64>,
}

/// Whether a supervision has something for a stream of text.
pub(super) fn has_text(supervision: &Supervision, fields: &[ReadField]) -> bool {
    let mut texts = fields.iter().filter(|field| field.is_transcript());
    texts.any(|field| supervision.field(&field.name).is_some_and(|text| !text.trim().is_empty()))
}

impl Timeline {
    /// `rows` are of one recording, and give up their supervisions.
    pub(super) fn new(rows: &mut [PlacedRow]) -> Self {
        let (seconds, regions) = (rows[0].recording_seconds, regions_of(rows));
        let mut supervisions = supervisions_of(rows);
        let outside = supervisions.iter().filter_map(|own| own.check_within(0.0..seconds).err()).collect();
        supervisions.retain(|own| own.is_heard_in(0.0..seconds));
        let (groups, too_long, at_borders) = Default::default();
        Self { seconds, supervisions, regions, groups, outside, too_long, at_borders }
    }

    /// Finds the groups. With text, it takes those that no window can have whole out of the regions.
    pub(super) fn group(&mut self, layout: WindowLayout, fields: &[ReadField]) {
        let counted = self.supervisions.iter().filter(|own| !layout.keeps_text || has_text(own, fields));
        let tokens =
            |own: &Supervision| fields.iter().map(|field| field.tokens_of(own)).max().unwrap_or(0).into();
        self.groups = groups_of(counted.map(|own| [own.start, own.end, tokens(own)]));
        if !layout.keeps_text {
            return;
        }
        let (mut whole, mut holes) = (Vec::new(), Vec::new());
        for [start, end, tokens] in std::mem::take(&mut self.groups) {
            match self.within_region([start, end]) {
                Some([first, last])
                    if last - first <= layout.room() + EPSILON && tokens <= layout.token_room =>
                {
                    whole.push(([start, end], tokens));
                    continue;
                }
                _ if meeting(&self.regions, [start + TOUCH, end - TOUCH]).is_empty() => {}
                Some(_) if tokens > layout.token_room => {
                    let message = format!(
                        "what is said from {} to {} s takes {tokens} tokens, but the labels have room for {}",
                        rounded(start),
                        rounded(end),
                        layout.token_room
                    );
                    self.too_long.push((start, Error::new(ErrorKind::Range, message)));
                }
                Some(_) => self.too_long.push((start, self.too_long_for(layout, [start, end], fields))),
                None => self.at_borders.push(start),
            }
            holes.push([start, end]);
        }
        self.regions = without(&self.regions, &union(holes));
        let mut all_tokens = 0.0;
        let counted = |(group, tokens): (Stretch, f64)| {
            let [start, end] = self.within_region(group)?;
            all_tokens += tokens;
            Some([start, end, all_tokens])
        };
        self.groups = whole.into_iter().filter_map(counted).collect();
    }

    /// A group cut to its region, if that takes off no more than rounding explains.
    fn within_region(&self, [start, end]: Stretch) -> Option<Stretch> {
        let middle = start.max(0.0).midpoint(end.min(self.seconds));
        let &[first, last] = meeting(&self.regions, [middle - EPSILON, middle + EPSILON]).first()?;
        let [early, late] = [first <= 0.0, last >= self.seconds]
            .map(|is_edge| if is_edge { Supervision::SLACK_SECONDS } else { TOUCH });
        (start >= first - early - EPSILON && end <= last + late + EPSILON)
            .then(|| [start.max(first), end.min(last)])
    }

    fn too_long_for(&self, layout: WindowLayout, [start, end]: Stretch, fields: &[ReadField]) -> Error {
        let later = &self.supervisions[self.supervisions.partition_point(|own| own.start < start)..];
        let members: Vec<_> = later
            .iter()
            .take_while(|own| own.start < end - TOUCH)
            .filter(|own| has_text(own, fields))
            .collect();
        let what = match members.iter().find(|own| own.end - own.start > layout.room()) {
            Some(only) => format!("{} is", only.described()),
            None => format!(
                "{} supervisions that overlap from {} to {} s are",
                members.len(),
                rounded(start),
                rounded(end)
            ),
        };
        Error::new(
            ErrorKind::Range,
            format!("{what} longer than a window, which has room for {} s", rounded(layout.room())),
        )
        .note("a window's text holds only whole supervisions; raise windows.seconds, or give shorter ones")
    }
}

fn regions_of(rows: &[PlacedRow]) -> Vec<Stretch> {
    let kept = || rows.iter().filter_map(|row| Some((row.stretch, row.contents.as_ref()?)));
    let mut regions = match kept().all(|(_, own)| own.is_utterance) {
        true => vec![[0.0, rows[0].recording_seconds]],
        false => union(kept().map(|(stretch, _)| stretch)),
    };
    if kept().any(|(_, own)| own.regions.is_some()) {
        let listed = kept().flat_map(|(stretch, own)| own.regions.clone().unwrap_or(vec![stretch]));
        regions = intersection(&regions, &union(listed));
    }
    without(&regions, &union(rows.iter().filter(|row| row.contents.is_none()).map(|row| row.stretch)))
}

/// Rows that overlap may each list a supervision, which then counts once.
fn supervisions_of(rows: &mut [PlacedRow]) -> Vec<Supervision> {
    // Each row has rounded its own start to a sample.
    const SAME: f64 = 1e-3;
    let contents = rows.iter_mut().filter_map(|row| row.contents.as_mut()).enumerate();
    let mut all: Vec<(usize, Supervision)> = contents
        .flat_map(|(row, own)| std::mem::take(&mut own.supervisions).into_iter().map(move |own| (row, own)))
        .collect();
    all.sort_by(|one, other| one.1.start.total_cmp(&other.1.start));
    let mut kept: Vec<(usize, Supervision)> = Vec::with_capacity(all.len());
    for (row, own) in all {
        let mut near = kept.iter().rev().take_while(|(_, other)| own.start - other.start < SAME).take(64);
        let is_same = |other: &Supervision| {
            (own.end - other.end).abs() < SAME
                && (own.speaker(), own.text()) == (other.speaker(), other.text())
        };
        if !near.any(|(other_row, other)| *other_row != row && is_same(other)) {
            kept.push((row, own));
        }
    }
    kept.into_iter().map(|(_, own)| own).collect()
}
