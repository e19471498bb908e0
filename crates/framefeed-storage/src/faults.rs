//! How a request can fail, and how that is worded with no secret in it.

use std::time::Duration;

use framefeed_core::{Error, ErrorKind};
use http::StatusCode;

use crate::options::Variables;

/// A variable with one of these in its name is a secret, unless it only names a file.
const SECRETS: [&str; 6] = ["KEY", "SECRET", "TOKEN", "SAS", "PASSWORD", "CONNECTION_STRING"];

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The store says that it is busy or broken, and perhaps for how long.
    Busy(String, Option<Duration>),
    /// No whole reply has come.
    Unreachable(String),
    /// The store has understood the request, and will not serve it.
    Refused(Refusal),
    /// Another try would change nothing.
    Final(Error),
}

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    /// The store's own name for the cause, such as `NoSuchKey`. No more of a reply is kept, since it can repeat the
    /// request with its token.
    pub(crate) code: String,
    /// Whether it is about all of a bucket or repository, and not about one object.
    pub(crate) is_all_gone: bool,
    /// The region that S3 says the bucket is in.
    pub(crate) region: Option<String>,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(format!("its reply is {} {}", self.status, self.code).trim_end())
    }
}

impl Failure {
    pub(crate) fn has_status(&self, status: StatusCode) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.status == status)
    }

    /// Whether it says no more than that one object or folder is not there.
    pub(crate) fn is_missing(&self) -> bool {
        matches!(self, Self::Refused(Refusal { status, is_all_gone: false, .. }) if [404, 410].contains(&status.as_u16()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(innermost(&error.without_url()))
    }
}

pub(crate) fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

pub(crate) fn innermost(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// What a library says, without any reply that it quotes, and without addresses and the values of secret variables.
pub(crate) fn without_secrets(said: &str, variables: &Variables) -> String {
    let words = said.split(['<', '{', '\n']).next().unwrap_or_default().split_whitespace();
    let words: Vec<_> = words.map(|word| if word.contains("://") { "its address" } else { word }).collect();
    let is_secret = |name: &str| {
        SECRETS.iter().any(|sign| name.contains(sign)) && !name.ends_with("_FILE") && !name.ends_with("_PATH")
    };
    let secrets = variables.iter().filter(|(name, value)| is_secret(name) && value.len() >= 6);
    secrets.fold(words.join(" "), |text, (name, value)| text.replace(value, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_is_left() {
        let variables = Variables::from_iter([("AWS_SECRET_ACCESS_KEY", "hunter22")]);
        for (said, shown) in [
            ("denied: <Error><Code>Denied</Code><Token>abc</Token>", "denied:"),
            ("no route for https://me:pw@host/a?sig=abc", "no route for its address"),
            ("cannot parse hunter22", "cannot parse AWS_SECRET_ACCESS_KEY"),
        ] {
            assert_eq!(without_secrets(said, &variables), shown);
        }
    }
}
