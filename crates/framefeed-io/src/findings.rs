//! What has been learned by reading files, so that the parts of `framefeed index` can hand it to their merge.

use std::collections::HashMap;
use std::sync::Mutex;

use bytes::Bytes;
use framefeed_core::sync::lock;
use framefeed_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use crate::files::StampedFile;
use crate::io::Io;

/// Results that were costly to read, each under a hash of its question and of the versions of its files.
///
/// So one that no longer holds is never asked for, and whatever is missing is read again.
pub enum Findings {
    /// The results so far, encoded one after another.
    Gathering(Mutex<Vec<u8>>),
    /// Those that others have gathered.
    Known(HashMap<u128, Bytes>),
}

impl Findings {
    /// It has none yet, and keeps all that is found.
    pub fn gathering() -> Self {
        Self::Gathering(Mutex::default())
    }

    /// What has been gathered since the last call.
    pub fn take(&self) -> Bytes {
        match self {
            Self::Gathering(all) => std::mem::take(&mut *lock(all)).into(),
            Self::Known(_) => Bytes::new(),
        }
    }

    /// Those in some results of [`take`](Self::take).
    pub fn known(gathered: &[Bytes]) -> Result<Self> {
        let mut known = HashMap::new();
        for bytes in gathered {
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                let (name, result): ([u8; 16], &[u8]);
                ((name, result), rest) = postcard::take_from_bytes(rest)
                    .map_err(|_| Error::malformed("what a part has found is damaged"))?;
                known.insert(u128::from_le_bytes(name), bytes.slice_ref(result));
            }
        }
        Ok(Self::Known(known))
    }
}

impl Io {
    /// The result of `read`, unless it is among the [`Findings`]. `question` gives all that it depends on, and its files.
    pub fn find_out<T: Serialize + DeserializeOwned>(
        &self,
        question: impl FnOnce() -> (String, Vec<StampedFile>),
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(findings) = self.findings.as_deref() else { return read() };
        let (question, files) = question();
        let files = Vec::from_iter(files.iter().map(|file| (file.path(), file.version())));
        let name = xxh3_128(format!("{question}{files:?}").as_bytes());
        match findings {
            Findings::Known(known) => {
                known.get(&name).and_then(|own| postcard::from_bytes(own).ok()).map_or_else(read, Ok)
            }
            Findings::Gathering(all) => read().inspect(|result| {
                let entry = postcard::to_stdvec(result)
                    .and_then(|own| postcard::to_stdvec(&(name.to_le_bytes(), own)));
                lock(all).extend(entry.unwrap_or_default());
            }),
        }
    }

    /// Whether [`find_out`](Self::find_out) keeps or knows anything.
    pub fn has_findings(&self) -> bool {
        self.findings.is_some()
    }
}
