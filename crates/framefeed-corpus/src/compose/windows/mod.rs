//! A list whose examples are the windows of other lists' recordings.
//!
//! [`rows`] places each row in its recording, [`timeline`] puts a recording's rows together, and [`layout`] cuts its
//! regions into windows. [`table`] keeps the result, from which a window is built when it is needed.

mod layout;
mod rows;
mod stretches;
mod table;
mod timeline;

use std::sync::{Arc, OnceLock};

use framefeed_core::{Error, Example, Field, Location, Result, Supervision, Track, WindowPlace};
use framefeed_io::{Cached, Io, MemoryCache};

use self::layout::{EPSILON, PlacedWindow, TOUCH, WindowLayout};
use self::rows::{RowPlace, RowPlacer, widened};
pub(crate) use self::table::WindowTable;
use self::table::{Recording, window_key};
use self::timeline::has_text;
use super::config::WindowRules;
use super::read_field::{FilterBySeconds, ReadField};
use crate::audio::Clip;
use crate::draw::Draw;
use crate::list::{ExampleList, ListIdentity};
use crate::select::CorpusSelection;

/// The text before a window that is more than any prompt holds.
const BYTES_BEFORE: usize = 2048;
const SUPERVISIONS_BEFORE: usize = 256;
const RECORDINGS_MB: u64 = 16;

pub(crate) struct Windows {
    pub(crate) lists: Vec<Box<dyn ExampleList>>,
    fields: Vec<ReadField>,
    layout: WindowLayout,
    is_whole: bool,
    /// Whether a stream tells the times of what is said.
    gives_times: bool,
    /// Whether a stream has prompts. Only then is the text before a window of any use.
    has_prompts: bool,
    /// The scan sets it. Until then there are no rows.
    pub(crate) table: OnceLock<Arc<WindowTable>>,
    /// One line of a manifest can hold ten hours of supervisions, so it is not parsed for each window. This is not
    /// the reader's cache, which a clip of a shard holds and so would never be freed.
    bare_recordings: MemoryCache,
}

/// A recording's audio and fields, each under its number among the fields that are read.
struct BareRecording {
    clips: Vec<(usize, Clip)>,
    fields: Vec<(usize, Field<Clip>)>,
}

impl Cached for BareRecording {
    fn bytes(&self) -> usize {
        // Paths and values take about as much again.
        2 * (size_of_val(&self.clips[..]) + size_of_val(&self.fields[..]))
    }
}

impl Windows {
    /// `hertz` is the rate of the first field that keeps time.
    pub(crate) fn new(
        lists: Vec<Box<dyn ExampleList>>,
        fields: Vec<ReadField>,
        rules: &WindowRules,
        hertz: f64,
        gives_times: bool,
        has_prompts: bool,
    ) -> Result<Self> {
        let is_whole = rules.config.is_whole;
        let mut layout =
            WindowLayout::new(rules, !is_whole && fields.iter().any(ReadField::is_transcript), hertz)?;
        let rooms =
            fields.iter().flat_map(|field| &field.limits).map(|limits| f64::from(limits.token_room()));
        layout.token_room = rooms.fold(f64::INFINITY, f64::min);
        let (table, bare_recordings) = (OnceLock::new(), MemoryCache::new(RECORDINGS_MB));
        Ok(Self { lists, fields, layout, is_whole, gives_times, has_prompts, table, bare_recordings })
    }

    /// Reads every row and the header of every recording, unless that has been done.
    pub(crate) fn cut(
        &self,
        io: &Io,
        selections: &[CorpusSelection],
        by_seconds: &dyn FilterBySeconds,
    ) -> Result<Arc<WindowTable>> {
        let placer = RowPlacer {
            io,
            fields: &self.fields,
            selections,
            by_seconds,
            recordings: MemoryCache::new(RECORDINGS_MB),
        };
        let table = WindowTable::new(&self.lists, &placer, (!self.is_whole).then_some(self.layout))?;
        Ok(self.table.get_or_init(|| table.into()).clone())
    }

    /// Whether a window depends on what is drawn for it.
    pub(crate) fn is_drawn(&self) -> bool {
        self.layout.is_drawn()
    }

    fn table(&self) -> &WindowTable {
        self.table.get().expect("a row is asked for only once there are rows")
    }

    fn place(&self, row: usize, draw: Option<Draw>) -> (u32, Recording, PlacedWindow) {
        let (table, (number, slot)) = (self.table(), self.table().windows.get(row));
        let recording = table.recordings.get(number as usize);
        let window = match self.is_whole {
            true => PlacedWindow { start: 0.0, end: recording.seconds, cut_from: None },
            false => self.layout.place(slot, &table.groups[recording.groups.clone()], draw),
        };
        (number, recording, window)
    }

    /// How long a window's audio lasts. With `keeps_tail` it goes on through the supervisions that its end cuts.
    pub(crate) fn seconds(&self, row: usize, draw: Option<Draw>, keeps_tail: bool) -> f64 {
        self.place(row, draw).2.seconds(keeps_tail)
    }

    /// Refuses a row that stands for something of which no window can be made. Its example has only a key.
    pub(crate) fn check_usable(&self, row: usize) -> Result<()> {
        let fault = row.checked_sub(self.table().windows.len());
        fault.map_or(Ok(()), |fault| Err(self.table().faults[fault].2.clone()))
    }

    /// The length of a row that is a whole recording, which may be more than a sequence can have.
    pub(crate) fn whole_seconds(&self, row: usize) -> Option<f64> {
        self.is_whole.then(|| self.seconds(row, None, true))
    }

    pub(crate) fn key(&self, row: usize, draw: Draw) -> Vec<u8> {
        let (_, recording, window) = self.place(row, Some(draw));
        window_key(&recording.key, window.start)
    }

    /// The window of a row. Without a `draw` it is as the index has it.
    pub(crate) fn window(
        &self,
        row: usize,
        draw: Option<Draw>,
        keeps_tail: bool,
    ) -> Result<Example<'_, Clip>> {
        let table = self.table();
        if let Some(fault) = row.checked_sub(table.windows.len()) {
            return Ok(Example::new(table.faults[fault].0.clone()));
        }
        let (number, recording, window) = self.place(row, draw);
        let mut example = self.bare(number, &recording)?;
        example.supervisions = table.near(&recording, [window.start - EPSILON, window.end]);
        if self.is_whole {
            example.regions =
                recording.regions.map(|all| all.into_iter().map(|[start, end]| start..end).collect());
            return Ok(example);
        }

        let PlacedWindow { start, cut_from, .. } = window;
        // The text of one that only touches the start is in the window before.
        let is_before = |own: &Supervision| own.start < start - EPSILON && own.end <= start + TOUCH + EPSILON;
        if self.layout.keeps_text {
            example.supervisions.retain(|own| !is_before(own));
            // Any other text that starts earlier is off only by rounding, and counts as whole.
            let spoken = example.supervisions.iter_mut().filter(|own| has_text(own, &self.fields));
            spoken.for_each(|own| own.start = own.start.max(start));
        }
        let mut example = self.cropped(example, start, window.seconds(keeps_tail));
        // A slot that is drawn anew keeps its own start in the index, so that no two have the same key.
        let named = if draw.is_none() && self.is_drawn() { table.windows.get(row).1.start } else { start };
        example.key = window_key(&recording.key, named);
        let before = if self.has_prompts { self.before(&recording, start, is_before) } else { Vec::new() };
        let cut_from = cut_from.map(|cut| cut - start - EPSILON);
        example.window = Some(Box::new(WindowPlace { start, cut_from, before }));
        Ok(example)
    }

    /// Crops all of an example that keeps its time.
    fn cropped<'a>(&self, mut example: Example<'a, Clip>, start: f64, seconds: f64) -> Example<'a, Clip> {
        let keeps_time = |name: &str| self.fields.iter().any(|own| own.name == name && own.keeps_time());
        let kept: Vec<_> = example.tracks.iter().filter(|own| !keeps_time(own.field)).cloned().collect();
        example.tracks.retain(|own| keeps_time(own.field));
        for (name, field) in &mut example.fields {
            if let (true, Field::Array(array)) = (keeps_time(name), field) {
                array.crop(start, seconds);
            }
        }
        let mut example = example.cropped(start, seconds);
        example.tracks.extend(kept);
        example
    }

    /// The last supervisions with text before a window, in its seconds.
    fn before(
        &self,
        recording: &Recording,
        start: f64,
        is_before: impl Fn(&Supervision) -> bool,
    ) -> Vec<Supervision> {
        let (table, mut bytes) = (self.table(), 0);
        let earlier = table.starting_before(recording, start).rev().take(SUPERVISIONS_BEFORE);
        let spoken = earlier
            .map(|own| table.supervisions.get(own))
            .filter(|own| is_before(own) && has_text(own, &self.fields));
        let has_room = |own: &Supervision| {
            let before = bytes;
            bytes += own.text().map_or(0, str::len);
            before < BYTES_BEFORE
        };
        let mut before: Vec<_> = spoken.take_while(has_room).map(|own| own.shifted(-start)).collect();
        before.reverse();
        before
    }

    /// A whole recording, without its supervisions.
    fn bare(&self, number: u32, recording: &Recording) -> Result<Example<'_, Clip>> {
        let bare = self.bare_recordings.get(&number, || self.parse(recording))?;
        let (mut example, name) =
            (Example::new(recording.key.clone()), |field: usize| &*self.fields[field].name);
        example.tracks.extend(bare.clips.iter().map(|(field, clip)| Track::new(name(*field), clip.clone())));
        example.fields.extend(bare.fields.iter().map(|(field, value)| (name(*field), value.clone())));
        Ok(example)
    }

    fn parse(&self, recording: &Recording) -> Result<BareRecording> {
        let (list, row) = recording.row;
        let listed = self.lists[list as usize].example(row as usize)?;
        let listed = listed.ok_or_else(|| Error::malformed("the row has changed since it was indexed"))?;
        let number_of = |name: &str| self.fields.iter().position(|own| own.name == name);
        let clips = listed.tracks.into_iter().filter_map(|Track { field, clip, .. }| {
            let number = number_of(field)?;
            Some((
                number,
                if recording.is_widened && self.fields[number].keeps_time() { widened(clip) } else { clip },
            ))
        });
        // What differs among its rows is read from the supervisions that a window has.
        let differs = |name: &str, field: &Field<Clip>| {
            let own = if let Field::Value(value) = field { value.text().ok() } else { None };
            listed.supervisions.iter().filter_map(|turn| turn.field(name)).any(|value| Some(value) != own)
        };
        let fields = listed.fields.into_iter().filter_map(|(name, field)| {
            let number = number_of(name)?;
            let is_of_turns = self.fields[number].is_transcript()
                || (self.fields[number].is_joined() && differs(name, &field));
            (recording.shares[number] && !is_of_turns).then_some((number, field))
        });
        Ok(BareRecording { clips: clips.collect(), fields: fields.collect() })
    }

    fn source_of(&self, row: usize) -> RowPlace {
        let table = self.table();
        match row.checked_sub(table.windows.len()) {
            Some(fault) => table.faults[fault].1,
            None => table.recordings.get(table.windows.get(row).0 as usize).row,
        }
    }
}

impl ExampleList for Arc<Windows> {
    fn num_rows(&self) -> usize {
        self.table.get().map_or(0, |table| table.windows.len() + table.faults.len())
    }

    fn example(&self, row: usize) -> Result<Option<Example<'_, Clip>>> {
        self.window(row, None, self.gives_times).map(Some)
    }

    fn locate(&self, row: usize) -> Location {
        let (list, row) = self.source_of(row);
        self.lists[list as usize].locate(row as usize)
    }

    fn identity(&self) -> ListIdentity {
        let mut all = ListIdentity::default();
        for ListIdentity { files, rules, settings } in self.lists.iter().map(|list| list.identity()) {
            all.files.extend(files);
            all.rules.extend(rules);
            all.settings += &settings;
        }
        all
    }

    fn warnings(&self) -> Vec<Error> {
        let own = self.table.get().into_iter().flat_map(|table| table.warnings.clone());
        self.lists.iter().flat_map(|list| list.warnings()).chain(own).collect()
    }

    fn has_pieces(&self) -> bool {
        self.lists.iter().any(|list| list.has_pieces())
    }

    /// Neighbours are alike, and a window is found in its file at once, so a shuffle should part them.
    fn is_scattered(&self) -> Option<bool> {
        Some(!self.has_pieces())
    }
}
