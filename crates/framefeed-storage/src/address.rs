//! Splits a URL into what needs a client of its own, and the key there.

use std::path::Path;

use framefeed_core::{Error, Result};
use framefeed_io::files::remote;
use object_store::path::Path as Key;

use crate::hub::Repository;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StoreRoot {
    S3(String),
    Google(String),
    Azure(String),
    /// A web server's scheme and host.
    Web(String),
    Hub(Repository),
}

pub(crate) fn split(url: &str) -> Result<(StoreRoot, Key)> {
    remote::refuse_secrets(Path::new(url))?;
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
    let (root, key) = match scheme {
        _ if host.is_empty() => return Err(Error::config("the URL names no bucket or host")),
        "s3" => (StoreRoot::S3(host.into()), Key::parse(key)),
        "gs" => (StoreRoot::Google(host.into()), Key::parse(key)),
        "az" => (StoreRoot::Azure(host.into()), Key::parse(key)),
        "hf" => {
            Repository::split(rest).map(|(repository, key)| (StoreRoot::Hub(repository), Key::parse(key)))?
        }
        _ => (StoreRoot::Web(format!("{scheme}://{host}")), Key::from_url_path(key)),
    };
    Ok((root, key.map_err(|error| Error::config(format!("no object can have this name: {error}")))?))
}
