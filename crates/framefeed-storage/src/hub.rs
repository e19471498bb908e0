//! The Hugging Face Hub. Its files are those of a web server, and its own API lists them.

use framefeed_core::{Error, Result};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LINK};
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use crate::{Variables, faults};

const ENDPOINT: &str = "https://huggingface.co";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repository {
    /// `datasets`, `spaces` or `models`.
    kind: String,
    /// `OWNER/NAME`.
    name: String,
    /// The revision, with `%2F` for its slashes.
    revision: String,
}

#[derive(Deserialize)]
struct TreeEntry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
}

impl Repository {
    /// The repository in `[datasets/]OWNER/NAME[@REVISION]/PATH`, and that path.
    pub(crate) fn split(text: &str) -> Result<(Self, String)> {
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
            ("refs", [kind @ ("convert" | "pr"), which, rest @ ..]) => {
                (format!("refs%2F{kind}%2F{which}"), rest)
            }
            _ => (revision.into(), rest),
        };
        Ok((Self { kind: kind.into(), name: format!("{owner}/{name}"), revision }, rest.join("/")))
    }

    fn endpoint(variables: &Variables) -> &str {
        variables.get("HF_ENDPOINT").unwrap_or(ENDPOINT).trim_end_matches('/')
    }

    /// Where its files are.
    pub(crate) fn base(&self, variables: &Variables) -> String {
        let kind = if self.kind == "models" { String::new() } else { format!("{}/", self.kind) };
        format!("{}/{kind}{}/resolve/{}", Self::endpoint(variables), self.name, self.revision)
    }

    /// The paths of all the files below a folder. `None` if the repository or its revision is not there.
    pub(crate) async fn list(
        &self,
        client: &reqwest::Client,
        variables: &Variables,
        folder: &str,
    ) -> Result<Option<Vec<String>>, BoxedError> {
        let mut first = Url::parse(&format!(
            "{}/api/{}/{}/tree/{}",
            Self::endpoint(variables),
            self.kind,
            self.name,
            self.revision
        ))?;
        first
            .path_segments_mut()
            .map_err(|()| "HF_ENDPOINT is no web address")?
            .extend(folder.split_terminator('/'));
        first.set_query(Some("recursive=true"));
        let (mut paths, mut next) = (Vec::new(), Some(first.clone()));
        while let Some(page) = next {
            let reply = client.get(page).send().await?;
            if reply.status() == StatusCode::NOT_FOUND && paths.is_empty() {
                let code = reply.headers().get("x-error-code").and_then(|code| code.to_str().ok());
                return Ok((!code.is_some_and(faults::says_all_is_gone)).then_some(paths));
            }
            let links = reply.headers().get(LINK).and_then(|links| links.to_str().ok()).unwrap_or_default();
            let link = links
                .split(',')
                .find(|link| link.contains("rel=\"next\""))
                .and_then(|link| link.split(['<', '>']).nth(1));
            // Only the link's query is used, so that the token is never sent to another host.
            let query =
                link.map(|link| first.join(link)).transpose()?.map(|link| link.query().map(String::from));
            next = query.map(|query| {
                let mut page = first.clone();
                page.set_query(query.as_deref());
                page
            });
            let entries: Vec<TreeEntry> = serde_json::from_slice(&reply.error_for_status()?.bytes().await?)?;
            paths.extend(entries.into_iter().filter(|entry| entry.kind == "file").map(|entry| entry.path));
        }
        Ok(Some(paths))
    }
}

pub(crate) type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Adds the token that `hf auth login` has saved.
pub(crate) fn add_saved_token(variables: &mut Variables) {
    let home = || {
        variables
            .get("HF_HOME")
            .map(Into::into)
            .or_else(|| Some(variables.path("XDG_CACHE_HOME", ".cache")?.join("huggingface")))
    };
    let file = variables
        .get("HF_TOKEN_PATH")
        .map(Into::into)
        .or_else(|| home().map(|home: std::path::PathBuf| home.join("token")));
    variables.set_default(
        "HF_TOKEN",
        file.and_then(|file| std::fs::read_to_string(file).ok()).map(|token| token.trim().into()),
    );
}

pub(crate) fn headers(token: Option<&str>) -> Result<HeaderMap> {
    let Some(token) = token else { return Ok(HeaderMap::new()) };
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Error::config("HF_TOKEN has a character that no token has"))?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_a_revision_and_a_file() {
        let variables = Variables::from_iter([("HF_ENDPOINT", "http://127.0.0.1:1/")]);
        for (text, base, path) in [
            ("datasets/a/b/c/d.tar", "datasets/a/b/resolve/main", "c/d.tar"),
            ("datasets/a/b@refs/convert/parquet/c", "datasets/a/b/resolve/refs%2Fconvert%2Fparquet", "c"),
            ("a/b@v1", "a/b/resolve/v1", ""),
        ] {
            let (repository, found) = Repository::split(text).unwrap();
            assert_eq!((repository.base(&variables), &*found), (format!("http://127.0.0.1:1/{base}"), path));
        }
        assert!(Repository::split("datasets/a").is_err());
    }
}
