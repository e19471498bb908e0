//! Writes and removes files that may be in a store.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use bytes::Bytes;
use framefeed_core::{Error, Result};

use super::atomic::write_atomically;
use super::remote;
use crate::io::Io;

impl Io {
    /// Makes or replaces a file or an object, which appears whole or not at all.
    pub fn write(&self, path: &Path, bytes: Bytes) -> Result<()> {
        match remote::url(path) {
            Some(url) => {
                self.store.get().and_then(|own| own.put(&url, bytes)).map_err(|error| error.in_file(path))
            }
            None => write_atomically(path, &bytes),
        }
    }

    /// Removes a file or an object, if there is one.
    pub fn remove(&self, path: &Path) -> Result<()> {
        let removed = match remote::url(path) {
            Some(url) => self.store.get().and_then(|own| own.remove(&url)),
            None => match std::fs::remove_file(path) {
                Err(error) if error.kind() != NotFound => Err(Error::from(error)),
                _ => Ok(()),
            },
        };
        removed.map_err(|error| error.in_file(path))
    }
}
