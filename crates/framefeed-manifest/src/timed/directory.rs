//! Looks entries up by the names that a recording has, and by the folders that its audio lies in.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;

use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::{key_of, other_spellings};
use framefeed_io::keys::basename;
use smallvec::SmallVec;
use xxhash_rust::xxh3::Xxh3Default;

use super::entries::{Entries, Entry};
use crate::audio_paths::absolute;

/// The folders at the end of a path that are compared.
const DEPTH: usize = 4;

/// How an entry has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Fit {
    /// It is the entry's own, but for an extension of audio.
    Exact,
    /// It is the entry's in another spelling, or less a language; or it is the name of the entry's file.
    Loose,
}

/// The names of the folders above a file, from the top.
pub(super) struct Folders(Vec<Vec<u8>>);

fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest()
}

impl Folders {
    /// Those of `file`, followed by any in `name`.
    pub(super) fn new(file: &Path, name: &[u8]) -> Self {
        let path = absolute(file);
        let above = path.parent().into_iter().flatten().map(|folder| folder.as_encoded_bytes());
        let mut all = Vec::new();
        for folder in above.chain(name[..name.len() - basename(name).len()].split_str("/")) {
            match folder {
                b"" | b"." => {}
                b".." => _ = all.pop(),
                _ => all.push(folder.to_vec()),
            }
        }
        Self(all)
    }

    /// A hash for each way in which audio and its timed text can be near, the nearest first. They lie in the same
    /// folder; or their paths differ in one folder; or the text lies in a subfolder; or their paths end alike.
    fn neighbourhoods(&self, is_audio: bool) -> impl Iterator<Item = Option<u64>> {
        let (all, back) = (&self.0[..], |count: usize| self.0.len().checked_sub(count));
        let but_one = (1..=DEPTH).map(move |count| back(count).map(|at| hash((&all[..at], &all[at + 1..]))));
        let above = back(usize::from(!is_audio)).map(|len| hash(&all[..len]));
        let tails = (1..=DEPTH).rev().map(move |count| back(count).map(|at| hash(&all[at..])));
        [Some(hash(all))].into_iter().chain(but_one).chain([above]).chain(tails)
    }
}

/// The entries that a name may mean.
#[derive(Clone, Copy)]
pub(super) struct Candidates {
    /// Its key in the [`Directory`].
    pub(super) key: u64,
    /// The less, the nearer they lie to the audio.
    pub(super) distance: usize,
}

/// The entries under each of their names. Those that share a name are also listed under each neighbourhood.
pub(super) struct Directory<'a> {
    entries: &'a Entries,
    lists: HashMap<u64, SmallVec<[u32; 2]>, foldhash::fast::RandomState>,
}

/// People write an underscore for a space in a name, and a Mac spells accents its own way.
pub(super) fn loosely(name: &[u8]) -> Vec<u8> {
    other_spellings(name)
        .map(String::into_bytes)
        .chain([name.into()])
        .min()
        .unwrap_or_default()
        .replace(" ", "_")
}

/// Whether two names are the same but for their folders, their extensions of audio and their spelling.
pub(super) fn is_alike(one: &[u8], other: &[u8]) -> bool {
    let [one, other] = [one, other].map(|name| loosely(basename(&key_of(name, None))));
    one == other
}

/// `talk` for `talk.en` or `talk.pt-BR`, as subtitles are named.
fn without_language(name: &[u8]) -> Option<&[u8]> {
    let (rest, tag) = name.rsplit_once_str(".")?;
    let language = tag.split(|byte| b"-_".contains(byte)).next()?;
    ((2..=3).contains(&language.len()) && language.iter().all(u8::is_ascii_lowercase)).then_some(rest)
}

impl<'a> Directory<'a> {
    /// With `by_file`, each recording has told in which file to look.
    pub(super) fn new(entries: &'a Entries, by_file: bool) -> Self {
        let mut directory = Self { entries, lists: HashMap::default() };
        for (place, entry) in (0..).zip(entries.all.iter()) {
            let (name, scope) = (key_of(entries.name(&entry), None), by_file.then_some(entry.file));
            let stem = entry.is_alone.then(|| key_of(entries.stem(&entry), None));
            let bare = stem.as_deref().and_then(without_language).map(|own| key_of(own, None));
            let loose = [basename(&name)].into_iter().chain(stem.as_deref()).chain(bare.as_deref());
            let loose = loose.map(|own| hash((scope, Fit::Loose, &loosely(own)[..])));
            let exact = [&name[..], basename(&name)].map(|own| hash((scope, Fit::Exact, own)));
            let only = (by_file && entry.is_alone).then(|| hash(scope));
            for key in exact.into_iter().chain(loose).chain(only) {
                let list = directory.lists.entry(key).or_default();
                list.extend((list.last() != Some(&place)).then_some(place));
            }
        }
        let shared = directory.lists.iter().filter(|(_, list)| list.len() > 1);
        for (key, list) in Vec::from_iter(shared.map(|(&key, list)| (key, list.clone()))) {
            for place in list {
                let folders = directory.folders(&entries.all.get(place as usize));
                for (distance, own) in folders.neighbourhoods(false).enumerate().filter(|own| own.1.is_some())
                {
                    directory.lists.entry(hash((key, distance, own))).or_default().push(place);
                }
            }
        }
        directory
    }

    fn folders(&self, entry: &Entry) -> Folders {
        Folders::new(self.entries.path(entry), &key_of(&entry.name, None))
    }

    /// The places of the entries under a key.
    pub(super) fn list(&self, key: u64) -> &[u32] {
        self.lists.get(&key).map_or(&[], |list| list)
    }

    /// Whether some entry has exactly this name.
    pub(super) fn has(&self, file: Option<usize>, name: &[u8]) -> bool {
        self.lists.contains_key(&hash((file, Fit::Exact, name)))
    }

    /// The entry of a file that has only one.
    pub(super) fn only_of(&self, file: usize) -> Option<Candidates> {
        let key = hash(Some(file));
        self.lists.contains_key(&key).then_some(Candidates { key, distance: 0 })
    }

    /// Of the entries with a name, those that lie nearest to audio in these `folders`.
    pub(super) fn nearest(
        &self,
        file: Option<usize>,
        fit: Fit,
        name: &[u8],
        folders: &Folders,
    ) -> Option<Candidates> {
        let key = hash((file, fit, name));
        let mut around = folders.neighbourhoods(true).enumerate().filter(|own| own.1.is_some());
        let far = Candidates { key, distance: usize::MAX };
        match *self.list(key) {
            [] => None,
            [only] => {
                let entry = self.entries.all.get(only as usize);
                let (written, own) = (key_of(&entry.name, None), self.folders(&entry));
                // `ann/1` is not the name of `bob/1.wav`.
                if written.contains(&b'/') && written != name && own.0.last() != folders.0.last() {
                    return None;
                }
                let own: Vec<_> = own.neighbourhoods(false).collect();
                let distance = around.find(|(distance, other)| own[*distance] == *other).map(|own| own.0);
                Some(distance.map_or(far, |distance| Candidates { key, distance }))
            }
            _ => {
                let mut all =
                    around.map(|(distance, own)| Candidates { key: hash((key, distance, own)), distance });
                Some(all.find(|own| self.lists.contains_key(&own.key)).unwrap_or(far))
            }
        }
    }
}
