//! Keeps what has been fetched in a folder of limited size, which processes can share.
//!
//! Each part is a file, named by a hash of its object, version and range, with a checksum at its end. So a reader needs
//! no lock, and takes a file that is damaged or half written for a miss. Writers count the bytes in the lock's file.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Once;
use std::time::SystemTime;

use framefeed_core::Bytes;
use framefeed_io::files::remote::Wanted;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

const EXTENSION: &str = "framefeed-part";
/// The room that a file takes on the disk is a multiple of this.
const PAGE: u64 = 4096;

pub(crate) struct DiskCache {
    folder: PathBuf,
    limit: u64,
    warning: Once,
}

/// A URL that is signed anew still names the same object. The rest of its query may tell objects apart.
fn without_signature(url: &str) -> String {
    const STARTS: [&str; 2] = ["x-amz-", "x-goog-"];
    const NAMES: [&str; 11] = [
        "signature",
        "expires",
        "awsaccesskeyid",
        "googleaccessid",
        "policy",
        "key-pair-id",
        "sig",
        "se",
        "st",
        "ske",
        "skt",
    ];
    let Some((start, query)) = url.split_once('?').filter(|_| url.starts_with("http")) else {
        return url.into();
    };
    let signs = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default().to_lowercase();
        NAMES.contains(&&*name) || STARTS.iter().any(|start| name.starts_with(start))
    };
    query.split('&').filter(|pair| !signs(pair)).fold(start.into(), |url, pair| url + "&" + pair)
}

impl DiskCache {
    pub(crate) fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, warning: Once::new() }
    }

    /// A part's file, and the seed of its checksum.
    fn place(&self, Wanted { url, part }: &Wanted) -> Option<(PathBuf, u64)> {
        let (object, range) = part.as_ref().filter(|(object, _)| object.version != 0)?;
        let url = without_signature(url);
        let hash = xxh3_128(format!("{url} {} {} {range:?}", object.size, object.version).as_bytes());
        Some((self.folder.join(format!("{:02x}/{hash:032x}.{EXTENSION}", hash as u8)), hash as u64))
    }

    pub(crate) fn get(&self, wanted: &Wanted) -> Option<Bytes> {
        let ((path, seed), mut bytes) = (self.place(wanted)?, Vec::new());
        let mut file = File::open(path).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        let checksum = u64::from_le_bytes(*bytes.last_chunk()?);
        bytes.truncate(bytes.len() - size_of::<u64>());
        _ = file.set_modified(SystemTime::now());
        (xxh3_64_with_seed(&bytes, seed) == checksum).then(|| bytes.into())
    }

    pub(crate) fn put(&self, wanted: &Wanted, bytes: &[u8]) {
        if let Err(error) = self.write(wanted, bytes) {
            let warn = || log::warn!("storage.cache cannot be written in {}: {error}", self.folder.display());
            self.warning.call_once(warn);
        }
    }

    fn write(&self, wanted: &Wanted, bytes: &[u8]) -> io::Result<()> {
        let size = (bytes.len() as u64 + 8).next_multiple_of(PAGE);
        let Some((path, seed)) = self.place(wanted).filter(|_| size <= self.limit / 4) else { return Ok(()) };
        let checksum = xxh3_64_with_seed(bytes, seed).to_le_bytes();
        std::fs::create_dir_all(path.with_file_name(""))?;
        let mut counter = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join(".framefeed-lock"))?;
        counter.lock()?;
        let mut write = || {
            let mut text = String::new();
            _ = counter.read_to_string(&mut text);
            let used = text.trim().parse::<u64>().ok().filter(|used| used.saturating_add(size) <= self.limit);
            let used = used.map_or_else(|| self.make_room(size), Ok)?;
            counter.rewind().and_then(|()| counter.write_all(format!("{:<20}", used + size).as_bytes()))?;
            File::create(&path)
                .and_then(|mut file| file.write_all(bytes).and_then(|()| file.write_all(&checksum)))
        };
        let written = write();
        // A process that was forked meanwhile would otherwise keep the lock.
        counter.unlock().and(written)
    }

    /// Removes the parts that were used longest ago, enough that this is seldom needed. Gives the bytes of the rest.
    fn make_room(&self, needed: u64) -> io::Result<u64> {
        let folders =
            (0..=u8::MAX).filter_map(|number| self.folder.join(format!("{number:02x}")).read_dir().ok());
        let own = folders
            .flatten()
            .flatten()
            .filter(|entry| entry.path().extension().is_some_and(|own| own == EXTENSION));
        let described = own.filter_map(|entry| {
            entry
                .metadata()
                .ok()
                .map(|file| (file.modified().ok(), file.len().next_multiple_of(PAGE), entry.path()))
        });
        let mut parts: Vec<_> = described.collect();
        parts.sort();
        let mut used: u64 = parts.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in parts {
            if used + needed <= self.limit / 10 * 9 {
                break;
            }
            std::fs::remove_file(path)?;
            used -= size;
        }
        Ok(used)
    }
}

#[cfg(test)]
mod tests {
    use framefeed_io::Io;
    use framefeed_io::files::remote::Object;

    use super::*;

    fn part(number: u64, version: u64) -> Wanted {
        Wanted {
            url: "s3://b/a".into(),
            part: Some((Object { size: 1 << 30, version }, number..number + 9000)),
        }
    }

    #[test]
    fn writers_that_share_it_stay_within_the_limit_and_get_their_own_bytes() {
        const LIMIT: u64 = 200_000;
        let folder = tempfile::tempdir().unwrap();
        let foreign = folder.path().join("00/notes.txt");
        std::fs::create_dir(foreign.with_file_name("")).and_then(|()| std::fs::write(&foreign, "")).unwrap();
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let cache = DiskCache::new(folder.path().into(), LIMIT);
                scope.spawn(move || {
                    for number in (0..50).map(|number| (number * 3 + writer) % 60) {
                        cache.put(&part(number, 1), &[number as u8; 9000]);
                        assert!(
                            cache.get(&part(number, 1)).is_none_or(|bytes| bytes == [number as u8; 9000][..])
                        );
                    }
                });
            }
        });
        let size: u64 = Io::default()
            .walk(folder.path(), &mut Vec::new())
            .unwrap()
            .iter()
            .map(|file| file.metadata().unwrap().len())
            .sum();
        assert!((LIMIT / 4..=LIMIT).contains(&size) && foreign.exists(), "{size}");
    }

    #[test]
    fn another_version_or_a_damaged_file_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(folder.path().into(), 1 << 20);
        cache.put(&part(0, 1), &[7; 9000]);
        assert!(cache.get(&part(0, 1)).is_some() && cache.get(&part(0, 2)).is_none());
        File::options()
            .write(true)
            .open(cache.place(&part(0, 1)).unwrap().0)
            .unwrap()
            .write_all(&[8])
            .unwrap();
        assert!(cache.get(&part(0, 1)).is_none());
    }
}
