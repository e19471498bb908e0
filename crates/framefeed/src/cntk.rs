//! Opens CTF and CBF files, each once for all the streams that name it.

use std::sync::Arc;

use framefeed_core::files::IndexCache;
use framefeed_core::{Deserializer, Error, Result};
use framefeed_ctf::{CbfDeserializer, CbfOptions, CbfStream, CtfDeserializer, CtfOptions, CtfStream};

use crate::{Config, StreamConfig};

/// `numbers` are those of the config's streams that share the files.
pub(crate) fn ctf(config: &Config, numbers: &[usize], cache: &IndexCache) -> Result<Arc<dyn Deserializer>> {
    let stream = |(name, field, stream): (&str, &str, &StreamConfig)| {
        let of_shape =
            || Some(stream.shape.as_ref()?.iter().fold(1, |dim: usize, &axis| dim.saturating_mul(axis)));
        let dim = stream.dim.or_else(of_shape).ok_or_else(|| {
            Error::config(format!("stream `{name}`: format = \"ctf\" needs `dim`"))
                .note("`framefeed info` shows a file's fields")
        })?;
        let make = if stream.sparse == Some(true) { CtfStream::sparse } else { CtfStream::dense };
        Ok(make(name.to_owned(), dim).field(field).dtype(stream.dtype))
    };
    let streams = named(config, numbers).map(stream).collect::<Result<Vec<_>>>()?;
    let options = CtfOptions::new("")
        .paths(config.streams[numbers[0]].path.clone())
        .base(&config.base)
        .skip_sequence_ids(numbers.iter().any(|&number| config.streams[number].skip_sequence_ids))
        .cache(cache.clone());
    Ok(Arc::new(CtfDeserializer::open(&streams, &options)?))
}

/// As [`ctf`].
pub(crate) fn cbf(config: &Config, numbers: &[usize], cache: &IndexCache) -> Result<Arc<dyn Deserializer>> {
    let stream = |(name, field, stream): (&str, &str, &StreamConfig)| {
        let mut wanted = CbfStream::new(name).field(field);
        (wanted.dim, wanted.sparse) = (stream.dim, stream.sparse);
        wanted
    };
    let streams: Vec<_> = named(config, numbers).map(stream).collect();
    let paths = config.streams[numbers[0]].path.clone();
    let options = CbfOptions::new("").paths(paths).base(&config.base).cache(cache.clone());
    Ok(Arc::new(CbfDeserializer::open(&streams, &options)?))
}

/// Each stream with its name and its field.
fn named<'a>(
    config: &'a Config,
    numbers: &[usize],
) -> impl Iterator<Item = (&'a str, &'a str, &'a StreamConfig)> {
    let streams = numbers.iter().filter_map(|&number| config.streams.get_index(number));
    streams.map(|(name, stream)| (name.as_str(), stream.field.as_deref().unwrap_or(name), stream))
}
