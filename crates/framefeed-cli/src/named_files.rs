//! Reaches the files that a command's arguments name.

use framefeed::{Config, Io};

/// What the files that a command names are read through, so that they can be URLs.
pub(crate) fn io() -> Io {
    Config::default().io()
}
