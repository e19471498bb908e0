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
use crate::compose::{kin_in_field, kin_of};
use crate::list::{RowFields, declared_seconds, listed_at, stand_in_key};
use crate::select::CorpusSelection;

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
    /// Each example has one for each of the streams' `other_of`.
    pub(super) kins_of_others: Vec<u64>,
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
        for row in rows {
            let mut added = Ok(());
            view.list.visit(row, &mut |listed, fields| {
                // An example has some hundred bytes, so it is borrowed where it was built.
                let stand_in;
                let (example, filter) = match listed {
                    Ok(None) => return block.filtered.add(view.list.own_filter(row), 1),
                    Ok(Some(own)) => (own, block.measure(view, (own, fields), row, clock, &mut lengths)),
                    Err(fault) => {
                        stand_in = Example::new(stand_in_key(&view.list.locate(row)));
                        (&stand_in, Err(fault.clone()))
                    }
                };
                added = match filter {
                    Ok(Some(filter)) => return block.filtered.add(filter, 1),
                    usable => {
                        let usable = usable.and_then(|_| match gains.is_empty() {
                            true => Ok(()),
                            false => gains::measure(view, example, &mut gains),
                        });
                        block.push(view, example, row, usable, &mut lengths)
                    }
                };
                block.gains.extend(&gains);
                block.packings.extend(has_pieces.then(|| ListView::packing_of(example)));
            });
            added?;
        }
        Ok(block)
    }

    /// Adds an example that is wanted, be it `usable` or not.
    fn push(
        &mut self,
        view: ListView<'_>,
        example: &Example<'_, Clip>,
        row: usize,
        usable: Result<()>,
        lengths: &mut [u32],
    ) -> Result<()> {
        let others = view.part.kin_fields.iter().map(|(_, field)| kin_in_field(view.io(), example, field));
        let usable = others.fold(usable, |usable, kin| {
            self.kins_of_others.push(*kin.as_ref().unwrap_or(&0));
            usable.and(kin.map(drop))
        });
        let joining = view.part.composition.as_ref().filter(|_| view.part.windows.is_none());
        let speaker_field = view.part.speaker_field.as_deref();
        let kin = usable.and_then(|()| match (joining, speaker_field) {
            (Some(joining), _) => kin_of(view.io(), example, joining, &view.part.fields),
            (None, Some(field)) => kin_in_field(view.io(), example, field),
            (None, None) => Ok(0),
        });
        if joining.is_some() || speaker_field.is_some() {
            self.kins.push(*kin.as_ref().unwrap_or(&0));
        }
        if let Err(error) = kin {
            let error = listed_at(error, view.list.locate(row));
            if error.kind() == ErrorKind::Config || error.is_fatal() {
                return Err(error.for_key(&example.key));
            }
            lengths.fill(0);
            self.faults.insert(self.rows.len(), error);
        }
        self.keys.push(&example.key);
        self.rows.push(row as u32);
        self.lengths.extend(&*lengths);
        Ok(())
    }

    /// Fills in `lengths`, or gives the key of the filter that leaves the example out. What is wrong with one that is
    /// left out does not count.
    fn measure<'a>(
        &mut self,
        view: ListView<'a>,
        (example, fields): (&Example<'_, Clip>, &dyn RowFields),
        row: usize,
        clock: Clock,
        lengths: &mut [u32],
    ) -> Result<Option<&'a str>> {
        let (part, censuses) = (view.part, &mut self.censuses);
        view.fields().for_each(|(stream, column, field)| column.count(example, field, &mut censuses[stream]));
        censuses[0].has_read_files |= example.text_files().next().is_some();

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
        // The clock's length may cost a header, so it is found only once, and not for an example that is left out.
        let mut timed = None;
        let mut seconds = |purpose: &str| {
            let Some((stream, rate)) = clock else { return declared_seconds(view.io(), example, purpose) };
            let (_, len) = *timed.insert(timed.map_or_else(|| length(stream).map(|len| (stream, len)), Ok)?);
            Ok(rate.seconds(len.into()))
        };
        // Windows are cut only from the rows that are wanted.
        let selections = if part.windows.is_none() { &part.selections[..] } else { &[] };
        let duration = &mut || seconds("conditions on `duration`");
        if let Some(filter) = CorpusSelection::any_leaves_out(selections, (example, fields), None, duration)?
        {
            return Ok(Some(filter));
        }
        if clock.is_some() {
            seconds("")?;
        }
        for selection in part.selections().filter(|own| own.needs_seconds() && whole.is_none()) {
            if let Some(filter) =
                selection.leaves_out_seconds(seconds("select: min_seconds and max_seconds")?)
            {
                return Ok(Some(filter));
            }
        }
        let seconds = || seconds("min_per_second and max_per_second");
        if part.windows.is_none()
            && let Some(filter) = view.filter_by_seconds(example, seconds)?
        {
            return Ok(Some(filter));
        }
        for (stream, len) in lengths.iter_mut().enumerate() {
            *len = timed
                .filter(|timed| timed.0 == stream)
                .map_or_else(|| length(stream), |timed| Ok(timed.1))?;
        }
        Ok(None)
    }
}
