//! Where each packet of a track lies, and how long the track says that it lasts.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{Error, Result};

use super::boxes::BoxContents;
use crate::faults::{cut, false_length};
use crate::input::{ByteWindow, big_endian};
use crate::seek_table::SeekTable;
use crate::track::PacketSource;

/// The most packets in a run, which bounds the sizes that are added up to find one.
const LONGEST_RUN: usize = 256;

/// Packets that follow each other without a gap. One that is too large for the list of sizes starts a run.
struct PacketRun {
    first: u32,
    first_size: u32,
    offset: u64,
}

pub(super) struct PacketTable {
    sizes: Vec<u16>,
    runs: Vec<PacketRun>,
    /// Where the last packet ends.
    end: u64,
    total_bytes: u64,
}

/// So many packets in a row last so many ticks each.
pub(super) struct Durations {
    pub packets: u64,
    pub ticks: u64,
}

impl PacketTable {
    /// Reads the `stbl` box, whose offsets count from `start`, and makes sure that every packet is in the file.
    pub fn parse(tables: BoxContents, start: u64, file_size: u64) -> Result<Self> {
        let sizes = tables.child(b"stsz")?;
        let (common_size, count) = (sizes.number(4, 4)?, sizes.number(8, 4)?);
        if common_size * count > file_size {
            return Err(cut(file_size, format_args!("before the last of its {count} packets")));
        }
        let mut own_sizes = (common_size == 0).then(|| sizes.rows(8, 4)).transpose()?.into_iter().flatten();
        let chunks = match tables.find(&[b"co64"]) {
            Some(wide) => wide.rows(4, 8)?,
            None => tables.child(b"stco")?.rows(4, 4)?,
        };
        let groups = tables.child(b"stsc")?;
        let mut changes = groups.rows(4, 12)?.peekable();
        let mut table =
            Self { sizes: Vec::with_capacity(count as usize), runs: Vec::new(), end: 0, total_bytes: 0 };
        let mut per_chunk = 0;
        for (chunk, mut offset) in (1..).zip(chunks.map(|row| big_endian(row).saturating_add(start))) {
            while let Some(row) = changes.next_if(|row| big_endian(&row[..4]) <= chunk) {
                per_chunk = big_endian(&row[4..8]);
            }
            if table.len() + per_chunk > count {
                return Err(groups.damaged());
            }
            for _ in 0..per_chunk {
                let size = own_sizes.next().map_or(common_size, big_endian);
                if offset.saturating_add(size) > file_size {
                    return Err(false_length(file_size, "packets", count, table.len()));
                }
                table.push(offset, size, file_size).ok_or_else(|| sizes.damaged())?;
                offset += size;
            }
        }
        if table.len() < count { Err(groups.damaged()) } else { Ok(table) }
    }

    /// The table that was [saved](PacketSource::save) as these `packets`, if they all lie in the file.
    pub fn restore(packets: &[(i64, u64)], file_size: u64) -> Option<Self> {
        let mut table = Self { sizes: Vec::new(), runs: Vec::new(), end: 0, total_bytes: 0 };
        for &(gap, size) in packets {
            let offset =
                table.end.checked_add_signed(gap).filter(|at| at.saturating_add(size) <= file_size)?;
            table.push(offset, size, file_size)?;
        }
        (table.len() > 0).then_some(table)
    }

    /// Adds a packet that lies in the file. `None` if it is empty, or if the packets together are larger than the file.
    pub fn push(&mut self, offset: u64, size: u64, file_size: u64) -> Option<()> {
        self.total_bytes = Some(self.total_bytes + size).filter(|&total| size > 0 && total <= file_size)?;
        let (first, narrow) = (u32::try_from(self.len()).ok()?, u16::try_from(size));
        let has_room = self.runs.last().is_some_and(|run| ((first - run.first) as usize) < LONGEST_RUN);
        if offset != self.end || !has_room || narrow.is_err() {
            self.runs.push(PacketRun { first, first_size: size as u32, offset });
        }
        self.sizes.push(narrow.unwrap_or(0));
        self.end = offset + size;
        Some(())
    }

    pub fn len(&self) -> u64 {
        self.sizes.len() as u64
    }

    pub fn shared(mut self) -> Arc<Self> {
        self.sizes.shrink_to_fit();
        self.runs.shrink_to_fit();
        Arc::new(self)
    }

    /// The bytes of each packet from `first` on. The table must not be empty.
    pub fn packets_from(&self, first: u64) -> impl Iterator<Item = Range<u64>> {
        let runs = &self.runs[self.runs.partition_point(|run| u64::from(run.first) <= first) - 1..];
        let (start, mut runs, mut end) = (runs[0].first as usize, runs.iter().peekable(), 0);
        let packets = (start..self.sizes.len()).map(move |packet| {
            let (offset, size) = match runs.next_if(|run| run.first as usize == packet) {
                Some(run) => (run.offset, run.first_size),
                None => (end, self.sizes[packet].into()),
            };
            end = offset + u64::from(size);
            offset..end
        });
        packets.skip(first as usize - start)
    }

    /// Reads the `stts` box.
    pub fn durations(&self, times: BoxContents) -> Result<Vec<Durations>> {
        let row = |row: &[u8]| Durations { packets: big_endian(&row[..4]), ticks: big_endian(&row[4..]) };
        let durations: Vec<_> = times.rows(4, 8)?.map(row).collect();
        let (timed, len) = (durations.iter().map(|run| run.packets).sum::<u64>(), self.len());
        // Some writers do not time the last packet.
        if timed.abs_diff(len) > 2 {
            return Err(Error::malformed(format!(
                "the track declares the times of {timed} packets, but has {len}"
            )));
        }
        Ok(durations)
    }
}

impl PacketSource for Arc<PacketTable> {
    const COUNTS_PACKETS: bool = true;

    fn next(&self, _: &mut ByteWindow, cursor: &mut u64, packets: &mut Vec<Range<u64>>) -> Result<bool> {
        packets.clear();
        packets.extend(self.packets_from(*cursor).take(LONGEST_RUN));
        *cursor += packets.len() as u64;
        Ok(!packets.is_empty())
    }

    fn offset(&self, cursor: u64) -> u64 {
        self.packets_from(cursor).next().map_or(self.end, |packet| packet.start)
    }

    fn save(&self, table: &mut SeekTable) {
        let mut end = 0;
        let gap_and_size = |packet: Range<u64>| {
            (packet.start as i64 - std::mem::replace(&mut end, packet.end) as i64, packet.end - packet.start)
        };
        table.packets = self.packets_from(0).map(gap_and_size).collect();
    }

    fn heap_bytes(&self) -> usize {
        // The edits of a track share its table.
        (size_of_val(&*self.sizes) + size_of_val(&*self.runs)).div_ceil(Arc::strong_count(self))
    }
}
