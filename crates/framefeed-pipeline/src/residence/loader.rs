//! Sends the chunks of windows to their shelves.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use framefeed_core::destination::Destination;
use framefeed_core::{Buffer, ErrorKind, Pool, Result};
use framefeed_randomizer::{Piece, PlannedBatch};
use smallvec::SmallVec;

use super::{FrameTable, Residence, ResidentChunk, ResidentWindow};
use crate::fill::dense::FillScratch;
use crate::load::background::Background;
use crate::load::windows::{OpenWindow, SequenceInWindow, WindowData};
use crate::transform::prepared::Prepared;

/// The values that are sent at a time: enough to fill the bus.
const STAGING_VALUES: usize = 400 << 10;

/// Keeps the device supplied with windows, for one run of the workers.
pub(crate) struct Supplier<D> {
    loader: Arc<ShelfLoader<D>>,
    ahead: Background<Weak<ResidentWindow>>,
}

struct ShelfLoader<D> {
    residence: Arc<Residence>,
    destination: Arc<D>,
    staging: Pool,
}

/// The windows of a batch, which are on the device and are not overwritten while this is held.
pub(crate) struct Resident<'a> {
    residence: &'a Residence,
    windows: SmallVec<[Arc<ResidentWindow>; 2]>,
}

impl<D: Destination> Supplier<D> {
    pub(crate) fn start(residence: Arc<Residence>, destination: Arc<D>, staging: Pool) -> Result<Self> {
        residence.move_to(None);
        let loader = Arc::new(ShelfLoader { residence, destination, staging });
        let (own, mut scratch) = (loader.clone(), FillScratch::default());
        let load = move |window: &WindowData, _, resident: &Weak<ResidentWindow>| {
            let claimed = resident.upgrade().and_then(|resident| resident.claim());
            // An error is kept for the batches of that window.
            _ = claimed.map(|(slot, chunk)| own.load(window, slot, &chunk, &mut scratch).is_ok());
        };
        Ok(Self { loader, ahead: Background::start("framefeed-send", load)? })
    }

    /// Sends the windows of a batch, if that is still to do. `None` leaves the batch to the host,
    /// which then reports a fault in the data at the very batch that needs it.
    pub(crate) fn supply(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        scratch: &mut FillScratch,
    ) -> Result<Option<Resident<'_>>> {
        let (residence, mut windows) = (&*self.loader.residence, SmallVec::new());
        let drawn_on = planned.windows();
        if let Some(first) = drawn_on.first() {
            residence.move_to(Some(first.id()));
        }
        for window in &drawn_on {
            let data = &window.data().data;
            let Some(resident) = residence.make_resident(&data.id) else { return Ok(None) };
            // The workers share out the chunks, and then wait for each other's.
            while let Some((slot, chunk)) = resident.claim() {
                self.loader.load(data, slot, &chunk, scratch);
            }
            for (slot, chunk) in resident.chunks.iter().enumerate() {
                match self.loader.load(data, slot, chunk, scratch) {
                    Ok(_) => {}
                    Err(error) if error.kind() == ErrorKind::Device => return Err(error.clone()),
                    Err(_) => return Ok(None),
                }
            }
            windows.push(resident);
        }

        // Half-way through, the last window is free and the next has been read from the disk.
        if planned.window_progress() > Some(0.5)
            && let Some(Some(next)) = drawn_on.last().and_then(|window| window.data().ahead.get())
            && let Some(resident) = residence.make_resident(&next.id)
            && !resident.announced.swap(true, Relaxed)
        {
            self.ahead.send(next, Arc::downgrade(&resident));
        }
        Ok(Some(Resident { residence, windows }))
    }
}

impl<D: Destination> ShelfLoader<D> {
    fn load<'c>(
        &self,
        window: &WindowData,
        slot: usize,
        chunk: &'c ResidentChunk,
        scratch: &mut FillScratch,
    ) -> &'c Result<Vec<u32>> {
        chunk.starts.get_or_init(|| {
            let lengths = self.residence.lengths.chunk(window.id.chunks[slot] as usize);
            for (stream, table) in self.residence.tables.iter().enumerate() {
                let Some(table) = table else { continue };
                let mut writer =
                    ShelfWriter { loader: self, table, next: chunk.shelf * table.shelf_frames, open: None };
                if let Some(rows) = window.rows(slot) {
                    writer.append_frames(&rows[stream], scratch)?;
                }
                for (sequence, &len) in lengths.iter().enumerate().filter(|_| window.rows(slot).is_none()) {
                    let member = SequenceInWindow { slot, sequence };
                    match if self.residence.computes { window.compute_once(member) } else { Ok(()) } {
                        // No batch will refer to these frames, but those after them must keep their places.
                        Err(error) if error.is_skippable() => {
                            writer.append(if table.broadcast { 1 } else { len as usize }, |_, _| Ok(()))?;
                        }
                        outcome => writer
                            .append_frames(outcome.and_then(|()| window.keep(member, stream))?, scratch)?,
                    }
                }
                writer.flush()?;
            }
            let ends = lengths.iter().scan(0, |end, len| {
                *end += len;
                Some(*end)
            });
            Ok([0].into_iter().chain(ends).collect())
        })
    }
}

/// Fills a shelf through staging buffers.
struct ShelfWriter<'a, D> {
    loader: &'a ShelfLoader<D>,
    table: &'a FrameTable,
    /// The first frame of the table that has not been sent.
    next: u32,
    /// The buffer that is being filled, and the frames in it.
    open: Option<(Buffer, usize)>,
}

impl<D: Destination> ShelfWriter<'_, D> {
    fn append_frames(&mut self, prepared: &Prepared, scratch: &mut FillScratch) -> Result<()> {
        let source = &self.table.source;
        self.append(prepared.samples.len(), |rows, out| source.write(prepared, rows, out, scratch))
    }

    fn append(
        &mut self,
        frames: usize,
        mut write: impl FnMut(Range<usize>, &mut [f32]) -> Result<()>,
    ) -> Result<()> {
        let width = self.table.source.width();
        let room = (STAGING_VALUES / width).clamp(1, self.table.shelf_frames as usize);
        let mut done = 0;
        while done < frames {
            let (buffer, used) = match &mut self.open {
                Some(open) => open,
                open => open.insert((self.loader.staging.take::<f32>(room * width)?, 0)),
            };
            let count = (room - *used).min(frames - done);
            write(done..done + count, &mut buffer.as_mut_slice()[*used * width..][..count * width])?;
            (done, *used) = (done + count, *used + count);
            if *used == room {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let Some((mut buffer, used)) = self.open.take() else { return Ok(()) };
        buffer.truncate::<f32>(used * self.table.source.width());
        self.next += used as u32;
        self.loader.destination.store(self.table.number, self.next - used as u32, buffer)
    }
}

impl Resident<'_> {
    /// The table of a stream, if it has one, and the frames in it of each piece's sequence.
    pub(crate) fn places(
        &self,
        stream: usize,
        pieces: &[Piece],
    ) -> Option<(usize, impl Iterator<Item = Range<u32>>)> {
        let table = self.residence.tables[stream].as_ref()?;
        let places = pieces.iter().map(|piece| {
            let chunk = &self.windows[piece.window as usize].chunks[piece.slot as usize];
            let Ok(starts) = chunk.starts.wait() else { unreachable!("checked when it was loaded") };
            let (shelf, sequence) = (chunk.shelf * table.shelf_frames, piece.sequence);
            if table.broadcast {
                shelf + sequence..shelf + sequence + 1
            } else {
                shelf + starts[sequence as usize]..shelf + starts[sequence as usize + 1]
            }
        });
        Some((table.number, places))
    }
}
