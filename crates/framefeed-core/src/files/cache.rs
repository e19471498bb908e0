use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use super::StampedFile;
use crate::{Error, Result};

/// Raise this when the fields of any cached scan, or their meaning, change within a version.
const REVISION: u32 = 4;

/// Files get their times from a clock that may be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// A folder that keeps what deserializers learn by scanning their files; or, by default, none.
///
/// An entry is used only if the options are the same and every source still has its size and
/// times. A stale or damaged entry is scanned again, so the folder can be deleted at any time.
#[derive(Clone, Debug, Default)]
pub struct IndexCache {
    folder: Option<PathBuf>,
}

impl IndexCache {
    /// A cache in `folder`, which is made when first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()) }
    }

    /// The result of `scan`, from the cache if it is there.
    ///
    /// `identity` holds the format and every option that the result depends on. `sources` lists every
    /// file and folder that it depends on, including those that were found missing, each as it was
    /// stamped before the scan read it.
    pub fn get_or_scan_stamped<T: Serialize + DeserializeOwned>(
        &self,
        identity: &impl Serialize,
        scan: impl FnOnce() -> Result<T>,
        sources: impl FnOnce(&T) -> Vec<StampedFile>,
    ) -> Result<T> {
        self.get_or_store(identity, scan, |scanned| Some(sources(scanned)))
    }

    /// As [`get_or_scan_stamped`](Self::get_or_scan_stamped), for a scan that takes no stamps.
    ///
    /// Its result is not kept if a source's times fall within the scan. That misses a whole folder
    /// that is exchanged meanwhile, and it relies on the file server's clock.
    pub fn get_or_scan<T: Serialize + DeserializeOwned>(
        &self,
        identity: &impl Serialize,
        scan: impl FnOnce() -> Result<T>,
        sources: impl FnOnce(&T) -> Vec<PathBuf>,
    ) -> Result<T> {
        let started = SystemTime::now();
        let scan_after_a_tick = || {
            if self.folder.is_some() {
                std::thread::sleep(CLOCK_TICK);
            }
            scan()
        };
        self.get_or_store(identity, scan_after_a_tick, |scanned| {
            let stamped: Vec<_> = sources(scanned).into_iter().map(StampedFile::new).collect();
            let ended = SystemTime::now();
            (!stamped.iter().any(|file| file.was_touched_within(started, ended))).then_some(stamped)
        })
    }

    /// `sources` gives `None` for a result that must not be kept.
    fn get_or_store<T: Serialize + DeserializeOwned>(
        &self,
        identity: &impl Serialize,
        scan: impl FnOnce() -> Result<T>,
        sources: impl FnOnce(&T) -> Option<Vec<StampedFile>>,
    ) -> Result<T> {
        let Some(folder) = &self.folder else { return scan() };
        // Relative paths in `identity` mean other files in another working directory.
        let working_directory = std::env::current_dir()?.into_os_string().into_encoded_bytes();
        let name = xxh3_128(&encode(&(env!("CARGO_PKG_VERSION"), REVISION, working_directory, identity))?);
        let path = folder.join(format!("{name:032x}.index"));
        if let Some(cached) = load(&path) {
            log::debug!("using the cached index {}", path.display());
            return Ok(cached);
        }

        let scanned = scan()?;
        if let Some(sources) = sources(&scanned)
            && let Err(error) = store(folder, &path, &(sources, &scanned))
        {
            log::warn!("the index was not cached: {error}");
        }
        Ok(scanned)
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::external)
}

fn store(folder: &Path, path: &Path, entry: &impl Serialize) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
    let mut bytes = encode(entry)?;
    bytes.extend(xxh3_128(&bytes).to_le_bytes());
    super::write_atomically(path, &bytes)
}

fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = super::read(path).ok()?;
    let (body, &checksum) = bytes.split_last_chunk()?;
    if xxh3_128(body) != u128::from_le_bytes(checksum) {
        return None;
    }
    let (sources, scanned) = postcard::take_from_bytes::<Vec<StampedFile>>(body).ok()?;
    sources.iter().all(StampedFile::is_untouched).then(|| postcard::from_bytes(scanned).ok())?
}
