//! Reads a config's text as TOML, and says briefly why a file is none.

use std::path::Path;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Place, Result, limits, quoted};
use framefeed_io::files::{Line, Lines};
use framefeed_io::{Io, files};

/// Parsing takes many times the text's size.
const MAX_CONFIG: u64 = 16 << 20;

pub(super) fn read(io: &Io, path: &Path) -> Result<toml::Table> {
    // A shard in a store is not fetched only to find that it is no config.
    let size = files::remote::url(path).map_or(0, |url| io.stamp(url).size());
    limits::check("the config's size in bytes", size, MAX_CONFIG)?;
    let bytes = io.read_text(path)?;
    let parse = || {
        limits::check("the config's size in bytes", bytes.len() as u64, MAX_CONFIG)?;
        parse(
            str::from_utf8(&bytes)
                .map_err(|error| Error::config(format!("a config must be UTF-8: {error}")))?,
        )
    };
    parse().map_err(|error| {
        if files::has_extension(path, &["toml"]) {
            return error;
        }
        let what = files::recognize(&bytes).map(|other| format!("this is {other}"));
        let what = what.unwrap_or_else(|| format!("this is not one: {error}"));
        Error::config(format!("expected a config in TOML, but {what}"))
            .note("a config names data as a stream's `path`; `framefeed info` tells what a file is")
    })
}

pub(super) fn is_named_as_config(path: &Path) -> bool {
    files::has_extension(path, &["toml", "cfg", "conf", "config"])
}

/// Whether a file's name or its first lines show that its faults are to be told as those of TOML.
pub(super) fn is_meant_as_config(io: &Io, path: &Path) -> bool {
    const GLANCE: u64 = 4096;
    let is_key = |word: &[u8]| {
        word.first().is_some_and(u8::is_ascii_alphabetic)
            && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte))
    };
    let is_toml = |line: Line<'_>| match line.text {
        [b'[', name @ .., b']'] => is_key(name),
        text => text.split_once_str(" = ").is_some_and(|(key, _)| is_key(key)),
    };
    let file = io.stamp(path);
    let start = || file.read_range(0..file.size().min(GLANCE)).map(files::decode_text);
    is_named_as_config(path) || start().is_ok_and(|start| Lines::new(&start).any(is_toml))
}

pub(super) fn parse(text: &str) -> Result<toml::Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let Some(at) = error.span().map(|span| text.floor_char_boundary(span.start)) else {
            return Error::config(error.message());
        };
        let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let line = quoted(text[line_start..].lines().next().unwrap_or_default().as_bytes());
        let column = text[line_start..at].chars().count() + 1;
        Error::config(format!("TOML error in column {column} of {line}: {}", error.message().trim_end()))
            .at_place(Place::Line(text[..at].matches('\n').count() as u64 + 1))
    })
}
