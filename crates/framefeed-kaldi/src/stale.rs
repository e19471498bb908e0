//! Finds the lines of a script that were written for another version of their archive.
//!
//! An archive stores each object after its key. Recipes rename keys in scripts alone, so another key
//! there proves nothing by itself; one that the script seeks in vain at another place does.

use std::collections::HashSet;

use bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};

use crate::archive::{Record, Walk};
use crate::input::ArchiveBytes;
use crate::table::{KaldiTable, ObjectPlace};

const REMEDY: &str = "the archive may have been written again after the script: make the script anew";

/// What an archive has at an offset that does not follow the script's key.
pub(crate) enum Occupant {
    Entry(Vec<u8>),
    MiddleOf(Vec<u8>),
}

/// Whether `key` and a blank stand just before `offset`.
pub(crate) fn follows_key(input: &mut ArchiveBytes, key: &[u8], offset: u64) -> bool {
    let Some(start) = offset.checked_sub(key.len() as u64 + 1) else { return false };
    let before = input.peek_at_least(start, key.len() + 1).unwrap_or_default();
    before.strip_prefix(key).and_then(<[u8]>::first).is_some_and(u8::is_ascii_whitespace)
}

/// What lies at each of `offsets`, which rise. Binary values run into the next key, so only a walk from
/// the start tells. Nothing is known of a file that is no archive, or past a damaged entry.
pub(crate) fn occupants(input: &mut ArchiveBytes, offsets: &[u64]) -> Vec<Occupant> {
    let Some(Ok(mut walk)) = (!offsets.is_empty()).then(|| Walk::new(input)) else { return Vec::new() };
    let mut found = Vec::new();
    while found.len() < offsets.len()
        && let Some(Record { key: Some(key), offset: start, header: Ok(header) }) = walk.next()
    {
        let blanks = walk.input.peek(start).map_or(0, |text| text.len() - text.trim_ascii_start().len());
        for &offset in offsets[found.len()..].iter().take_while(|&&offset| offset < start + header.size) {
            let at_start = (start..=start + blanks as u64).contains(&offset);
            found.push(if at_start { Occupant::Entry(key.clone()) } else { Occupant::MiddleOf(key.clone()) });
        }
    }
    found
}

/// Marks the entries that have moved as faults, and warns once of those that may have. In an archive where any has
/// moved, an offset that still starts an entry does so by chance.
pub(crate) fn judge(table: &mut KaldiTable, suspects: Vec<(usize, Occupant)>) {
    let misplaced: HashSet<usize> = suspects.iter().map(|&(sequence, _)| sequence).collect();
    let (mut faults, mut doubts) = (Vec::new(), Vec::new());
    for (sequence, occupant) in suspects {
        let key = table.index.key(sequence);
        match table.with(sequence, |stored| judge_one(table, &misplaced, key, stored, &occupant)) {
            Err(doubt) if doubt.kind() == ErrorKind::Ambiguous => doubts.push((sequence, doubt)),
            Err(fault) => faults.push((sequence, fault)),
            Ok(()) => {}
        }
    }
    let archive_of = |sequence: usize| table.entries.get(sequence).stored.map(|stored| stored.file);
    let stale: HashSet<_> = faults.iter().map(|&(sequence, _)| archive_of(sequence)).collect();
    let by_chance = doubts.extract_if(.., |(sequence, _)| stale.contains(&archive_of(*sequence)));
    faults.extend(by_chance.map(|(sequence, doubt)| (sequence, doubt.with_kind(ErrorKind::Malformed))));
    faults.into_iter().for_each(|(sequence, fault)| table.index.set_fault(sequence, fault));
    if let Some((_, first)) = doubts.first() {
        let warning = first.clone().note(format_args!("such entries: {}", doubts.len()));
        table.index.warn(warning.with_kind(ErrorKind::Malformed));
    }
}

fn judge_one(
    table: &KaldiTable,
    misplaced: &HashSet<usize>,
    key: &[u8],
    stored: &ObjectPlace,
    occupant: &Occupant,
) -> Result<()> {
    let other = match occupant {
        Occupant::MiddleOf(other) => {
            let message = format!("the offset lies inside the entry {}, expected its start", quoted(other));
            return Err(Error::malformed(message).note(REMEDY));
        }
        Occupant::Entry(other) => other,
    };
    let listed = table.index.find(other);
    let place = listed.and_then(|entry| table.entries.get(entry).stored);
    let is_alias =
        place.as_ref().is_some_and(|place| (place.file, place.offset) == (stored.file, stored.offset));
    if is_alias || is_affixed(key, other) || is_affixed(other, key) {
        return Ok(());
    }
    let has_moved = listed.is_some_and(|entry| place.is_none() || misplaced.contains(&entry));
    let kind = if has_moved { ErrorKind::Malformed } else { ErrorKind::Ambiguous };
    Err(Error::new(kind, format!("the archive has the key {} here", quoted(other)))
        .note(format_args!("{REMEDY}, or set renamed_keys if it is meant to rename them")))
}

/// Whether `longer` is `key` with a prefix or a suffix, as in `sp0.9-u1` or `u1-0100-0250`.
fn is_affixed(longer: &[u8], key: &[u8]) -> bool {
    let separates = |byte: Option<&u8>| byte.is_none_or(|byte| !byte.is_ascii_alphanumeric());
    longer.find_iter(key).any(|at| separates(longer[..at].last()) && separates(longer.get(at + key.len())))
}
