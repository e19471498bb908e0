//! Finds a stream by name, and lists the choices for a message.

use framefeed::{Error, Result, StreamInfo};

/// Names with their dimensions, for a message.
pub(super) fn choices<'a>(named: impl Iterator<Item = (&'a str, usize)>) -> String {
    let shown: Vec<_> = named.map(|(name, dim)| format!("{name:?} ({dim})")).collect();
    if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
}

pub(super) fn stream_choices<'a>(streams: impl IntoIterator<Item = &'a &'a StreamInfo>) -> String {
    choices(streams.into_iter().map(|stream| (&*stream.name, stream.dim())))
}

pub(super) fn stream_called<'a>(streams: &[&'a StreamInfo], name: &str) -> Result<&'a StreamInfo> {
    streams.iter().copied().find(|stream| stream.name == name).ok_or_else(|| {
        Error::config(format!("there is no stream {name:?}; the streams are {}", stream_choices(streams)))
    })
}
