//! What tells a corpus from another, as a whole and part by part, and which of its parts an earlier run had.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use framefeed_core::bstr::ByteSlice;
use framefeed_io::files::remote;
use framefeed_randomizer::{Fingerprint, Lengths, Recipe, Roster};
use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::Corpus;
use super::join::JoinedSequences;

/// The search for the parts of an earlier run gives up after so many choices, or after hashing so many sets.
const MOST_CHOICES: usize = 1 << 22;
const MOST_HASHED: usize = 64;

fn shared_start<'a>(keys: impl Iterator<Item = &'a [u8]>) -> Option<&'a [u8]> {
    keys.reduce(|common, key| &common[..common.iter().zip(key).take_while(|(a, b)| a == b).count()])
}

/// The length of the folders that all the keys start with.
fn shared_folders<'a>(keys: impl Iterator<Item = &'a [u8]>) -> usize {
    shared_start(keys).and_then(|common| common.rfind_byte(b'/')).map_or(0, |slash| slash + 1)
}

pub(super) fn is_absolute(key: &[u8]) -> bool {
    matches!(key, [b'/', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..])
        || remote::url(&key.to_path_lossy()).is_some()
}

fn portable(key: &[u8], shared_folders: impl FnOnce() -> usize) -> &[u8] {
    if is_absolute(key) { &key[shared_folders()..] } else { key }
}

/// A key without the `#2` that it gets if an earlier utterance has it too, which may be of another corpus.
pub(super) fn without_copy_number(mut key: &[u8]) -> &[u8] {
    while let Some(rest) =
        key[..key.len() - key.iter().rev().take_while(|own| own.is_ascii_digit()).count()].strip_suffix(b"#")
    {
        key = rest;
    }
    key
}

/// The keys that utterances have if these are all that there are.
fn numbered_anew<'a>(keys: impl Iterator<Item = &'a [u8]>) -> Vec<Cow<'a, [u8]>> {
    let mut copies = HashMap::new();
    let numbered = |key: &'a [u8]| match *copies.entry(key).and_modify(|count| *count += 1).or_insert(1_usize)
    {
        1 => key.into(),
        count => [key, format!("#{count}").as_bytes()].concat().into(),
    };
    keys.map(without_copy_number).map(numbered).collect()
}

/// The sets of parts whose counts add up to `wanted`. Those with the earliest parts come first.
fn sets_with(counts: &[[u64; 3]], wanted: [u64; 3]) -> Vec<Vec<usize>> {
    let (mut sets, mut open) = (Vec::new(), vec![(0, wanted, Vec::new())]);
    for _ in 0..MOST_CHOICES {
        let Some((next, left, mut set)) = open.pop().filter(|_| sets.len() < MOST_HASHED) else { break };
        match counts.get(next) {
            _ if left == [0; 3] => sets.push(set),
            Some(own) if counts[next..].iter().map(|own| own[1]).sum::<u64>() >= left[1] => {
                open.push((next + 1, left, set.clone()));
                set.push(next);
                let fits = own.iter().zip(left).all(|(own, left)| *own <= left);
                open.extend(fits.then(|| (next + 1, [0, 1, 2].map(|at| left[at] - own[at]), set)));
            }
            _ => {}
        }
    }
    sets
}

impl Corpus {
    fn all_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.table.iter().flat_map(JoinedSequences::rows).map(|row| self.key_of(row))
    }

    pub(super) fn shared_folders(&self) -> usize {
        *self.shared_folders.get_or_init(|| shared_folders(self.all_keys()))
    }

    /// The part of one of this corpus's keys that stays the same when the corpus is moved.
    pub(crate) fn portable_key<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        portable(key, || self.shared_folders())
    }

    /// What tells this corpus from another: its keys, their order and their lengths. It leaves out
    /// the folders that all keys share, so moving a corpus does not change it.
    ///
    /// Without an index, all it can go by is the number of chunks.
    pub fn fingerprint(&self) -> &Fingerprint {
        self.fingerprint.get_or_init(|| match self.lengths() {
            Some(lengths) => self.fingerprint_of(self.all_keys(), self.shared_folders(), lengths),
            None => Fingerprint::new(self.num_chunks() as u64, 0, 0, 0),
        })
    }

    fn fingerprint_of<'a>(
        &self,
        keys: impl Iterator<Item = &'a [u8]>,
        folders: usize,
        lengths: &Lengths,
    ) -> Fingerprint {
        let mut hash = Xxh3::new();
        for (key, len) in keys.zip(lengths.all()) {
            hash.update(&((key.len() - folders) as u32).to_le_bytes());
            hash.update(&key[folders..]);
            hash.update(&len.to_le_bytes());
        }
        (0..lengths.num_chunks())
            .for_each(|chunk| hash.update(&(lengths.chunk(chunk).len() as u64).to_le_bytes()));
        self.composition().inspect(|composition| hash.update(composition.settings().as_bytes()));
        Fingerprint::new(
            lengths.num_chunks() as u64,
            lengths.all().len() as u64,
            lengths.num_samples(),
            hash.digest(),
        )
    }

    /// The fingerprint of each part, which no other part changes. It leaves out the folders that its keys share.
    pub(super) fn fingerprints_of_parts(&self) -> Vec<Fingerprint> {
        let Some(table) = &self.table else { return Vec::new() };
        let keys = |chunk: usize| {
            (0..table.lengths.chunk(chunk).len()).map(move |own| self.key_of(table.row(chunk, own)))
        };
        let of_chunk = |chunk: usize, folders: usize| {
            let (lengths, mut bytes) = (table.lengths.chunk(chunk), Vec::new());
            for (key, len) in keys(chunk).zip(lengths) {
                bytes.extend(without_copy_number(&key[folders..]));
                bytes.extend(u64::from(*len).to_le_bytes());
            }
            [lengths.len() as u64, lengths.iter().map(|&len| u64::from(len)).sum(), xxh3_64(&bytes)]
        };
        let of_part = |chunks: Range<usize>| {
            let starts: Vec<_> =
                chunks.clone().into_par_iter().filter_map(|own| shared_start(keys(own))).collect();
            let (folders, mut hash) = (shared_folders(starts.into_iter()), Xxh3::new());
            let chunks: Vec<_> = chunks.into_par_iter().map(|own| of_chunk(own, folders)).collect();
            chunks.iter().for_each(|own| hash.update(&own[2].to_le_bytes()));
            self.composition().inspect(|composition| hash.update(composition.settings().as_bytes()));
            let [sequences, samples] = [0, 1].map(|at| chunks.iter().map(|own| own[at]).sum());
            Fingerprint::new(chunks.len() as u64, sequences, samples, hash.digest())
        };
        [0].iter().chain(&self.part_ends).zip(&self.part_ends).map(|(&from, &to)| of_part(from..to)).collect()
    }

    /// Its recipe with the fingerprint of each part.
    fn named_recipe(&self) -> Option<Recipe> {
        let mut recipe = self.recipe().filter(|recipe| !recipe.parts.is_empty())?;
        // Rayon must not run within the lock, or a thread that waits for it could be given the very work.
        let known = self.part_fingerprints.get().cloned().unwrap_or_else(|| self.fingerprints_of_parts());
        let known = self.part_fingerprints.get_or_init(|| known);
        recipe.parts.iter_mut().zip(known).for_each(|(part, own)| part.fingerprint = own.clone());
        Some(recipe)
    }

    /// Its parts by name. There are none to change in an evaluation.
    pub(crate) fn roster(&self) -> Option<Roster> {
        let recipe = (!self.evaluates()).then(|| self.named_recipe())??;
        Some(Roster::new(recipe, self.composes_lengths()))
    }

    /// The recipe that a corpus of just some of its parts had, if any such corpus has the `saved` fingerprint.
    pub(crate) fn earlier_recipe(&self, saved: &Fingerprint) -> Option<Recipe> {
        let (recipe, table) =
            (self.named_recipe().filter(|_| !self.composes_lengths())?, self.table.as_ref()?);
        let counts: Vec<_> = recipe.parts.iter().map(|part| part.fingerprint.counts()).collect();
        let chunks = recipe.chunks_of_parts();
        sets_with(&counts, saved.counts()).into_iter().find_map(|parts| {
            let rows = parts.iter().flat_map(|&part| chunks[part].clone()).flat_map(|chunk| {
                (0..table.lengths.chunk(chunk).len()).map(move |sequence| table.row(chunk, sequence))
            });
            let keys = rows.map(|row| self.key_of(row));
            let with_keys = |keys: Vec<Cow<'_, [u8]>>| {
                let folders = shared_folders(keys.iter().map(|key| &**key));
                let earlier = recipe.of_parts(&parts, |own| xxh3_64(portable(&keys[own], || folders)) as u32);
                let fingerprint =
                    self.fingerprint_of(keys.iter().map(|key| &**key), folders, &earlier.lengths);
                (fingerprint == *saved).then_some(earlier)
            };
            with_keys(keys.clone().map(Cow::from).collect()).or_else(|| with_keys(numbered_anew(keys)))
        })
    }
}
