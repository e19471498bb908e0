//! All the windows of a corpus, with the supervisions of their recordings, in the form that the index cache keeps.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Result, Supervision, limits, quoted};
use framefeed_io::{FilterCounts, MappedVec, Records};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::layout::{EPSILON, Group, WindowLayout, WindowSlot, rounded};
use super::rows::{PlacedRow, RowOutcome, RowPlace, RowPlacer, share_among_channels};
use super::stretches::Stretch;
use super::timeline::Timeline;
use crate::compose::config::WindowStart;
use crate::list::{ExampleList, listed_at, stand_in_key};
use crate::notices::Notices;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WindowTable {
    pub(super) recordings: Records<Recording>,
    /// Each has the number of its recording.
    pub(super) windows: Records<(u32, WindowSlot)>,
    pub(super) supervisions: Records<Supervision>,
    /// The start and the end of each supervision, and the latest end so far in its recording.
    times: MappedVec<[f64; 3]>,
    pub(super) groups: MappedVec<Group>,
    /// What cannot be used, each under its key. They are the rows after the windows.
    pub(super) faults: Vec<(Vec<u8>, RowPlace, Error)>,
    pub(super) warnings: Vec<Error>,
    /// The rows that a selection has left out.
    pub(crate) filtered: FilterCounts,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Recording {
    pub(super) key: Vec<u8>,
    pub(super) seconds: f64,
    /// A row that names its audio.
    pub(super) row: RowPlace,
    /// Whether it is all of that row's file, and not just the row.
    pub(super) is_widened: bool,
    /// For each of the fields that are read, whether all its rows agree in it.
    pub(super) shares: Vec<bool>,
    pub(super) supervisions: Range<usize>,
    pub(super) groups: Range<usize>,
    /// They are kept only for a recording that is left whole.
    pub(super) regions: Option<Vec<Stretch>>,
}

/// The key of the window that starts at a second of a recording.
pub(super) fn window_key(recording: &[u8], start: f64) -> Vec<u8> {
    [recording, format!("@{}", rounded(start) + 0.0).as_bytes()].concat()
}

/// A recording is selected by its key, so part of it would be on each side if only some spellings were wanted.
fn refuse_if_parted(spellings: &BTreeMap<Vec<u8>, bool>) -> Result<()> {
    let first = |is_wanted: bool| spellings.iter().find(|own| *own.1 == is_wanted).map(|own| quoted(own.0));
    let Some((kept, left_out)) = first(true).zip(first(false)) else { return Ok(()) };
    let message = format!("{kept} and {left_out} are one recording, but `select` keeps only the first");
    Err(Error::config(message).note("spell the path of its file alike in all its rows"))
}

struct TableBuilder<'a> {
    table: WindowTable,
    lists: &'a [Box<dyn ExampleList>],
    placer: &'a RowPlacer<'a>,
    /// There is none if recordings are left whole.
    layout: Option<WindowLayout>,
    namesakes: HashMap<Vec<u8>, usize>,
    outside: Notices,
    unheard: Notices,
}

impl WindowTable {
    pub(super) fn new(
        lists: &[Box<dyn ExampleList>],
        placer: &RowPlacer<'_>,
        layout: Option<WindowLayout>,
    ) -> Result<Self> {
        let (table, namesakes) = Default::default();
        let outside = Notices::new("supervisions are outside their recordings");
        let unheard = Notices::new("supervisions are in no window");
        let mut builder = TableBuilder { table, lists, placer, layout, namesakes, outside, unheard };
        for mut rows in builder.rows_by_recording()? {
            builder.add(&mut rows)?;
        }
        let TableBuilder { mut table, outside, unheard, .. } = builder;
        table.warnings = outside.finish().chain(unheard.finish()).collect();
        Ok(table)
    }

    /// The numbers of a recording's supervisions that start before `second`.
    pub(super) fn starting_before(&self, recording: &Recording, second: f64) -> Range<usize> {
        let Range { start, end } = recording.supervisions;
        start..start + self.times[start..end].partition_point(|own| own[0] < second)
    }

    /// A recording's supervisions that reach into a stretch, or touch it.
    pub(super) fn near(&self, recording: &Recording, [start, end]: Stretch) -> Vec<Supervision> {
        let begun = self.starting_before(recording, end);
        let first = begun.start + self.times[begun.clone()].partition_point(|own| own[2] < start);
        (first..begun.end)
            .filter(|&own| self.times[own][1] >= start)
            .map(|own| self.supervisions.get(own))
            .collect()
    }
}

impl TableBuilder<'_> {
    /// The rows of each recording that has a wanted one, in the order in which the lists first name them.
    fn rows_by_recording(&mut self) -> Result<Vec<Vec<PlacedRow>>> {
        let Self { lists, placer, .. } = *self;
        let outcome = |(list, row): (usize, usize)| {
            let place = (list as u32, row as u32);
            let mut outcome = RowOutcome::default();
            lists[list].visit(row, &mut |listed, fields| {
                outcome = match listed {
                    Ok(Some(example)) => placer.outcome(example, fields, place),
                    Ok(None) => placer.passed_over(&*lists[list], place),
                    Err(fault) => RowOutcome { fault: Some(fault.clone()), ..RowOutcome::default() },
                };
            });
            (place, outcome)
        };
        let rows = |list: usize| (0..lists[list].num_rows()).into_par_iter().map(move |row| (list, row));
        let outcomes: Vec<_> = (0..lists.len()).into_par_iter().flat_map(rows).map(outcome).collect();

        let (mut recordings, mut numbers) = (Vec::<Vec<PlacedRow>>::new(), HashMap::new());
        // Whether some row of a recording is wanted, by each spelling of its file.
        let mut spellings = BTreeMap::<u128, BTreeMap<Vec<u8>, bool>>::new();
        let selects_by_name = placer.selections.iter().any(|own| own.selection.goes_by_keys());
        for (place, RowOutcome { placed, filter, fault }) in outcomes {
            filter.into_iter().for_each(|filter| self.table.filtered.add(filter, 1));
            if let Some(fault) = fault {
                let at = lists[place.0 as usize].locate(place.1 as usize);
                if fault.kind() == ErrorKind::Config || fault.is_fatal() {
                    return Err(listed_at(fault, at));
                }
                let key = fault.key().map_or_else(|| stand_in_key(&at), |key| key.to_vec());
                self.table.faults.push((key, place, fault));
            }
            let Some(row) = placed else { continue };
            if let Some(recording) = row.recording.filter(|_| selects_by_name) {
                *spellings.entry(recording).or_default().entry(row.recording_key.clone()).or_default() |=
                    filter.is_none();
            }
            match row.recording.map(|own| *numbers.entry(own).or_insert(recordings.len())) {
                Some(number) if number < recordings.len() => recordings[number].push(row),
                _ => recordings.push(vec![row]),
            }
        }
        spellings.values().try_for_each(refuse_if_parted)?;
        share_among_channels(&mut recordings);
        recordings.retain(|rows| rows.iter().any(|row| row.contents.is_some()));
        Ok(recordings)
    }

    fn add(&mut self, rows: &mut [PlacedRow]) -> Result<()> {
        let mut timeline = Timeline::new(rows);
        let mut kept = rows.iter().filter_map(|row| Some((row, row.contents.as_ref()?)));
        let (first, contents) = kept.next().expect("it has a wanted row");
        let agrees =
            |field: usize| kept.clone().all(|(_, other)| other.values[field] == contents.values[field]);
        let (key, row) = (self.unique_key(&first.recording_key), first.place);

        // Only a file of timed text can say that nobody speaks in a whole recording.
        let is_untold = timeline.supervisions.is_empty() && !self.lists[row.0 as usize].tells_silence();
        if is_untold && self.layout.is_some_and(|layout| layout.keeps_text) {
            let fault =
                Error::new(ErrorKind::MissingKey, "the recording has no supervisions, and so no text");
            self.table.faults.push((key, row, fault));
            return Ok(());
        }
        let slots = match self.layout {
            Some(layout) => {
                timeline.group(layout, self.placer.fields);
                let of_region = |&region: &Stretch| layout.slots(region, &timeline.groups);
                timeline.regions.iter().flat_map(of_region).collect()
            }
            None => vec![WindowSlot::whole(timeline.seconds)],
        };
        self.report(&key, row, &mut timeline, &slots);

        let table = &mut self.table;
        limits::check("the number of windows", (table.windows.len() + slots.len()) as u64, u32::MAX.into())?;
        slots.into_iter().for_each(|slot| table.windows.push((table.recordings.len() as u32, slot)));
        let is_partial = self.layout.is_none() && timeline.regions != [[0.0, timeline.seconds]];
        table.recordings.push(Recording {
            key,
            seconds: timeline.seconds,
            row,
            is_widened: first.recording.is_some(),
            shares: (0..contents.values.len()).map(agrees).collect(),
            supervisions: table.times.len()..table.times.len() + timeline.supervisions.len(),
            groups: table.groups.len()..table.groups.len() + timeline.groups.len(),
            regions: is_partial.then_some(timeline.regions),
        });
        table.groups.extend_from_slice(&timeline.groups);
        let mut reach = f64::NEG_INFINITY;
        for supervision in timeline.supervisions {
            reach = reach.max(supervision.end);
            table.times.push([supervision.start, supervision.end, reach]);
            table.supervisions.push(supervision);
        }
        Ok(())
    }

    /// The channels of one file are recordings with one name.
    fn unique_key(&mut self, key: &[u8]) -> Vec<u8> {
        match self.namesakes.entry(key.into()).and_modify(|count| *count += 1).or_insert(1) {
            1 => key.into(),
            count => [key, format!("#{count}").as_bytes()].concat(),
        }
    }

    /// Notes what a recording has that no window will.
    fn report(&mut self, key: &[u8], row: RowPlace, timeline: &mut Timeline, slots: &[WindowSlot]) {
        let at = || self.lists[row.0 as usize].locate(row.1 as usize);
        for outside in timeline.outside.drain(..) {
            self.outside.add(|| outside.for_key(key).at(at()));
        }
        let too_long = timeline.too_long.drain(..);
        self.table.faults.extend(too_long.map(|(start, fault)| (window_key(key, start), row, fault)));

        let mut unheard = |start: f64, cause: &str| {
            let message =
                format!("the supervision from {} s on is in no window, since {cause}", rounded(start));
            self.unheard.add(|| Error::new(ErrorKind::Range, message).for_key(key).at(at()));
        };
        timeline.at_borders.iter().for_each(|&start| unheard(start, "it crosses the border of a region"));
        if let Some(layout) = self.layout.filter(|own| own.keeps_text && own.start == WindowStart::Grid) {
            for &[start, end, _] in &timeline.groups {
                let last_before = slots[..slots.partition_point(|slot| slot.start <= start + EPSILON)].last();
                let window = last_before.map(|&slot| layout.place(slot, &timeline.groups, None));
                if window
                    .is_none_or(|own| own.end < end - EPSILON || own.cut_from.is_some_and(|cut| cut <= start))
                {
                    unheard(start, "the grid cuts it; windows.start = \"supervision\" keeps all");
                }
            }
        }
    }
}
