//! Where each packet of a track lies.

use framefeed_core::Result;

use super::boxes::BoxContents;
use crate::faults::{cut, false_length};
use crate::input::big_endian;

/// The most packets in a run, which bounds the sizes that are added up to find one.
const LONGEST_RUN: usize = 256;

/// Packets that follow each other without a gap.
struct PacketRun {
    first: usize,
    offset: u64,
}

pub(super) struct PacketTable {
    sizes: Vec<u16>,
    runs: Vec<PacketRun>,
}

impl PacketTable {
    /// Reads the `stbl` box, whose offsets count from `start`, and makes sure that every packet is in the file.
    pub fn parse(tables: BoxContents, start: u64, file_size: u64) -> Result<Self> {
        let sizes = packet_sizes(tables.child(b"stsz")?, file_size)?;
        let chunks = match tables.find(&[b"co64"]) {
            Some(wide) => wide.rows(4, 8)?,
            None => tables.child(b"stco")?.rows(4, 4)?,
        };
        let groups = tables.child(b"stsc")?;
        let mut changes = groups.rows(4, 12)?.peekable();
        let (mut runs, mut packet, mut per_chunk, mut end) = (Vec::<PacketRun>::new(), 0, 0, 0);
        for (chunk, mut offset) in (1..).zip(chunks.map(|row| big_endian(row).saturating_add(start))) {
            while let Some(row) = changes.next_if(|row| big_endian(&row[..4]) <= chunk) {
                per_chunk = big_endian(&row[4..8]) as usize;
            }
            for &size in sizes[packet..].get(..per_chunk).ok_or_else(|| groups.damaged())? {
                if offset != end || runs.last().is_none_or(|run| packet - run.first == LONGEST_RUN) {
                    runs.push(PacketRun { first: packet, offset });
                }
                end = offset.saturating_add(size.into());
                if end > file_size {
                    return Err(false_length(file_size, "AAC packets", sizes.len() as u64, packet as u64));
                }
                (packet, offset) = (packet + 1, end);
            }
        }
        if packet < sizes.len() {
            return Err(groups.damaged());
        }
        runs.shrink_to_fit();
        Ok(Self { sizes, runs })
    }

    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// The offset and the size of each packet from `first` on, which must exist.
    pub fn packets_from(&self, first: usize) -> impl Iterator<Item = (u64, usize)> {
        let runs = &self.runs[self.runs.partition_point(|run| run.first <= first) - 1..];
        let (start, mut runs, mut end) = (runs[0].first, runs.iter().peekable(), 0);
        let packets = (start..self.len()).map(move |packet| {
            let offset = runs.next_if(|run| run.first == packet).map_or(end, |run| run.offset);
            end = offset + u64::from(self.sizes[packet]);
            (offset, usize::from(self.sizes[packet]))
        });
        packets.skip(first - start)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.sizes) + size_of_val(&*self.runs)
    }
}

fn packet_sizes(table: BoxContents, file_size: u64) -> Result<Vec<u16>> {
    let narrow = |size: u64| u16::try_from(size).ok().filter(|&size| size > 0).ok_or_else(|| table.damaged());
    match (table.number(4, 4)?, table.number(8, 4)?) {
        (0, _) => table.rows(8, 4)?.map(|row| narrow(big_endian(row))).collect(),
        (size, count) if size * count <= file_size => Ok(vec![narrow(size)?; count as usize]),
        (_, count) => Err(cut(file_size, format_args!("before the last of its {count} AAC packets"))),
    }
}
