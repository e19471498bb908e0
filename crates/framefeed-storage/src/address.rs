//! Splits a URL into what needs a client of its own, and the key there.

use std::path::Path;

use framefeed_core::{Error, Result};
use framefeed_io::files::remote;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A key can have two slashes in a row, and a path cannot. This stands for the empty name between them.
pub(crate) const EMPTY_NAME: &str = "%2F";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StoreRoot {
    S3(String),
    Google(String),
    Azure(String),
    /// A web server's scheme and host.
    Web(String),
    Hub(Repository),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repository {
    /// `datasets`, `spaces` or `models`.
    pub(crate) kind: String,
    /// `OWNER/NAME`.
    pub(crate) name: String,
    /// The revision, with `%2F` for its slashes.
    pub(crate) revision: String,
}

impl std::fmt::Display for StoreRoot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::S3(bucket) => write!(f, "s3://{bucket}"),
            Self::Google(bucket) => write!(f, "gs://{bucket}"),
            Self::Azure(container) => write!(f, "az://{container}"),
            Self::Web(origin) => f.write_str(origin),
            Self::Hub(Repository { kind, name, .. }) => write!(f, "hf://{kind}/{name}"),
        }
    }
}

/// On a web server, the key is the path and the query as they are written.
pub(crate) fn split(url: &str) -> Result<(StoreRoot, String)> {
    remote::refuse_misplaced_secrets(Path::new(url))?;
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (host, key) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let key = key.trim_start_matches('/');
    let in_bucket = || {
        key.split('/').map(|name| if name == EMPTY_NAME { "" } else { name }).collect::<Vec<_>>().join("/")
    };
    Ok(match scheme {
        _ if host.is_empty() => return Err(Error::config("the URL names no bucket or host")),
        "s3" => (StoreRoot::S3(host.into()), in_bucket()),
        "gs" => (StoreRoot::Google(host.into()), in_bucket()),
        "az" => (StoreRoot::Azure(host.into()), in_bucket()),
        "hf" => split_repository(rest).map(|(repository, key)| (StoreRoot::Hub(repository), key))?,
        _ => (StoreRoot::Web(format!("{scheme}://{host}")), key.into()),
    })
}

/// The repository in `[datasets/]OWNER/NAME[@REVISION]/PATH`, and that path.
fn split_repository(text: &str) -> Result<(Repository, String)> {
    let parts: Vec<_> = text.split('/').collect();
    let (kind, owner, name, rest) = match &parts[..] {
        [kind @ ("datasets" | "spaces" | "models"), owner, name, rest @ ..] => (*kind, owner, name, rest),
        [owner, name, rest @ ..] if !["datasets", "spaces", "models"].contains(owner) => {
            ("models", owner, name, rest)
        }
        _ => {
            return Err(Error::config(
                "expected hf://datasets/OWNER/NAME/PATH, or hf://OWNER/NAME/PATH for a model",
            ));
        }
    };
    let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
    let (revision, rest) = match (revision, rest) {
        ("refs", [kind @ ("convert" | "pr"), which, rest @ ..]) => (format!("refs%2F{kind}%2F{which}"), rest),
        _ => (revision.into(), rest),
    };
    Ok((Repository { kind: kind.into(), name: format!("{owner}/{name}"), revision }, rest.join("/")))
}

/// These characters are the ones that every store's signature expects to be escaped.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A key as a part of a URL's path.
pub(crate) fn in_path(key: &str) -> impl std::fmt::Display {
    const BUT_SLASHES: &AsciiSet = &RESERVED.remove(b'/');
    utf8_percent_encode(key, BUT_SLASHES)
}

/// A text as a value in a URL's query.
pub(crate) fn in_query(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_a_revision_and_a_file() {
        for (text, kind, revision, path) in [
            ("datasets/a/b/c/d.tar", "datasets", "main", "c/d.tar"),
            ("datasets/a/b@refs/convert/parquet/c", "datasets", "refs%2Fconvert%2Fparquet", "c"),
            ("a/b@v1", "models", "v1", ""),
        ] {
            let expected = Repository { kind: kind.into(), name: "a/b".into(), revision: revision.into() };
            assert_eq!(split_repository(text).unwrap(), (expected, path.into()));
        }
        assert!(split_repository("datasets/a").is_err());
    }
}
