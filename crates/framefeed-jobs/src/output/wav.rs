//! A folder with a WAV file for each utterance.

use std::path::PathBuf;

use framefeed::{DenseSamples, Error, Result};
use framefeed_audio::float_wav_bytes;

use super::file_names::{new_file, relative_path};

pub(super) struct WavFolder {
    pub(super) folder: PathBuf,
    pub(super) rate: u32,
}

impl WavFolder {
    /// It writes floats, since noise and gain can take samples beyond ±1.
    pub(super) fn append(&self, key: &[u8], samples: &DenseSamples) -> Result<()> {
        let path = new_file(&self.folder, &(relative_path(key) + ".wav"))?;
        let bytes = float_wav_bytes(&samples.values(), self.rate, samples.dim())?;
        std::fs::write(&path, bytes).map_err(|error| Error::from(error).in_file(&path))
    }
}
