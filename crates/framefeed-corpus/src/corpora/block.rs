//! Parses some rows of one list: which of them are wanted, and the length of each stream in those.

use std::collections::HashMap;
use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Example, Rate, Result, limits};
use framefeed_io::FilterCounts;
use framefeed_io::keys::Keys;

use super::column::Census;
use super::gains;
use super::list_view::{ListView, Packing};
use super::part::StreamOrigin;
use crate::audio::Clip;
use crate::compose::kin_of;
use crate::list::{declared_seconds, listed_at, stand_in_key};
use crate::select::Selection;

/// The first stream that runs in time, and its rate.
pub(super) type Clock = Option<(usize, Rate)>;

/// The selected examples among some rows.
#[derive(Default)]
pub(super) struct ScannedRows {
    pub(super) keys: Keys,
    pub(super) rows: Vec<u32>,
    pub(super) lengths: Vec<u32>,
    /// This is empty unless the list's shards have pieces.
    pub(super) packings: Vec<Option<Packing>>,
    /// This is empty unless examples are joined.
    pub(super) kins: Vec<u64>,
    /// See [`gains::width`].
    pub(super) gains: Vec<f32>,
    /// Each fault is kept under its example's place in this block.
    pub(super) faults: HashMap<usize, Error>,
    pub(super) filtered: FilterCounts,
    /// One for each stream.
    pub(super) censuses: Vec<Census>,
}

impl ScannedRows {
    pub(super) fn scan(view: ListView<'_>, rows: Range<usize>, clock: Clock) -> Result<Self> {
        let (mut block, mut lengths) = (Self::default(), vec![0; view.columns.len()]);
        block.censuses.resize_with(lengths.len(), Census::default);
        let mut gains = vec![1.0; gains::width(view.columns)];
        block.censuses[0].has_read_files = !gains.is_empty();
        let has_pieces = view.list.has_pieces();
        let joining = view.part.composition.as_ref().filter(|_| view.part.windows.is_none());
        for row in rows {
            // An example has some hundred bytes, so it is borrowed where it was built.
            let listed = view.list.example(row);
            let mut stand_in = None;
            let (example, filter) = match &listed {
                Ok(None) => {
                    block.filtered.add(view.list.own_filter(), 1);
                    continue;
                }
                Ok(Some(example)) => (example, block.measure(view, example, row, clock, &mut lengths)),
                Err(fault) => (
                    &*stand_in.insert(Example::new(stand_in_key(&view.list.locate(row)))),
                    Err(fault.clone()),
                ),
            };
            let mut kin = 0;
            let filter = filter.and_then(|filter| {
                if let Some(composition) = joining.filter(|_| filter.is_none()) {
                    kin = kin_of(view.io(), example, composition, &view.part.fields)?;
                }
                if filter.is_none() && !gains.is_empty() {
                    gains::measure(view, example, &mut gains)?;
                }
                Ok(filter)
            });
            match filter {
                Ok(Some(filter)) => {
                    block.filtered.add(filter, 1);
                    continue;
                }
                Ok(None) => {}
                Err(error) => {
                    let error = listed_at(error, view.list.locate(row));
                    if error.kind() == ErrorKind::Config || error.is_fatal() {
                        return Err(error.for_key(&example.key));
                    }
                    lengths.fill(0);
                    block.faults.insert(block.rows.len(), error);
                }
            }
            block.packings.extend(has_pieces.then(|| ListView::packing_of(example)));
            block.kins.extend(joining.map(|_| kin));
            block.gains.extend(&gains);
            block.keys.push(&example.key);
            block.rows.push(row as u32);
            block.lengths.extend(&lengths);
        }
        Ok(block)
    }

    /// Fills in `lengths`, or gives the key of the filter that leaves the example out. What is wrong with one that is
    /// left out does not count.
    fn measure<'a>(
        &mut self,
        view: ListView<'a>,
        example: &Example<'_, Clip>,
        row: usize,
        clock: Clock,
        lengths: &mut [u32],
    ) -> Result<Option<&'a str>> {
        let (part, censuses) = (view.part, &mut self.censuses);
        view.fields().for_each(|(stream, column, field)| column.count(example, field, &mut censuses[stream]));
        censuses[0].has_read_files |= example.text_files().next().is_some();

        // Windows are cut only from the rows that are wanted.
        if part.windows.is_none()
            && let Some(filter) = Selection::any_leaves_out(&part.selections, example, None)?
        {
            return Ok(Some(filter));
        }

        part.windows.as_ref().map_or(Ok(()), |windows| windows.check_usable(row))?;
        let whole = part.windows.as_ref().and_then(|windows| windows.whole_seconds(row));
        let mut length = |stream: usize| match &part.origins[stream] {
            _ if let Some((seconds, rate)) = whole.zip(view.columns[stream].rate_in_example()) => {
                Ok((seconds * rate.hertz()).round().min(limits::MAX_SEQUENCE as f64) as u32)
            }
            // A whole recording has no one text or label, and is not the less usable for that.
            _ if whole.is_some() => Ok(1),
            StreamOrigin::Field(field) => {
                let column = &view.columns[stream];
                column.measure(example, field, &mut censuses[stream]).map_err(|error| column.named(error))
            }
            StreamOrigin::Joined(partner, own) => {
                part.join(partner, &example.key, row).map(|found| partner.index().lengths(found)[*own])
            }
        };
        let timed = clock.map(|(stream, rate)| length(stream).map(|len| (stream, len, rate))).transpose()?;
        for (selection, _) in part.selections.iter().filter(|(own, _)| own.needs_seconds() && whole.is_none())
        {
            let seconds = timed.map_or_else(
                || declared_seconds(view.io(), example, "select: min_seconds and max_seconds"),
                |(_, len, rate)| Ok(rate.seconds(len.into())),
            );
            if let Some(filter) = selection.leaves_out_seconds(seconds?) {
                return Ok(Some(filter));
            }
        }
        for (stream, len) in lengths.iter_mut().enumerate() {
            *len = timed
                .filter(|timed| timed.0 == stream)
                .map_or_else(|| length(stream), |timed| Ok(timed.1))?;
        }
        Ok(None)
    }
}
