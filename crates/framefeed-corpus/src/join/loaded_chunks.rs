//! The chunks of joined deserializers, each loaded once however many threads need it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::{Chunk, Deserializer};

type Loading = Arc<OnceLock<Result<Arc<dyn Chunk>>>>;

/// The chunks that have been needed so far, by their deserializer's address and their number.
#[derive(Default)]
pub struct LoadedChunks(Mutex<HashMap<(usize, usize), Loading>>);

impl LoadedChunks {
    /// A chunk of a deserializer that outlives this value.
    pub fn get(&self, deserializer: &Arc<dyn Deserializer>, chunk: usize) -> Result<Arc<dyn Chunk>> {
        let loading = lock(&self.0).entry((Arc::as_ptr(deserializer).addr(), chunk)).or_default().clone();
        loading.get_or_init(|| load(deserializer, chunk)).clone()
    }
}

/// A panic becomes an error, so that each thread that waits for the chunk gets it.
fn load(deserializer: &Arc<dyn Deserializer>, number: usize) -> Result<Arc<dyn Chunk>> {
    let chunk = Error::catch_panic(|| deserializer.clone().load_chunk(number))
        .map_err(|error| error.context(format_args!("chunk {number}")))?;
    let found = chunk.num_sequences();
    match deserializer.index().map(|index| index.chunk(number).len()) {
        Some(expected) if expected != found => {
            let message =
                format!("chunk {number} has {found} sequences, expected {expected} as in its index");
            Err(Error::new(ErrorKind::LengthMismatch, message))
        }
        _ => Ok(chunk.into()),
    }
}
