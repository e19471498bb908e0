//! Words what a store or its library says, with no secret in it.

use std::error::Error;

use crate::Variables;

/// A variable with one of these in its name is a secret, unless it only names a file.
const SECRETS: [&str; 6] = ["KEY", "SECRET", "TOKEN", "SAS", "PASSWORD", "CONNECTION_STRING"];

/// What S3, Google, Azure and the Hub say when a whole bucket or repository is not there, in lower case and without
/// spaces.
const GONE: [&str; 8] = [
    "nosuchbucket",
    "bucketdoesnotexist",
    "containernotfound",
    "filesystemnotfound",
    "reponotfound",
    "repositorynotfound",
    "revisionnotfound",
    "invalidrevid",
];

/// Whether a reply of 404 is about all of a store, and not about one object.
pub(crate) fn says_all_is_gone(reply: &str) -> bool {
    let squeezed = reply.to_lowercase().replace(' ', "");
    GONE.iter().any(|sign| squeezed.contains(sign))
}

/// The innermost cause. A reply's body can repeat the request with its token, so only its code is kept.
pub(crate) fn cause(error: &(dyn Error + 'static), variables: &Variables) -> String {
    let innermost =
        std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string();
    let code =
        innermost.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    let start = match innermost.split_once("status code: ") {
        Some((_, reply)) => format!("its reply is {}", reply.split(':').next().unwrap_or_default()),
        None => innermost.split(['<', '{', '\n']).next().unwrap_or_default().into(),
    };
    let words = start.split_whitespace().map(|word| if word.contains("://") { "its address" } else { word });
    let text = words
        .chain(code.filter(|code| code.chars().all(char::is_alphanumeric)))
        .collect::<Vec<_>>()
        .join(" ");
    let is_secret = |name: &str| {
        SECRETS.iter().any(|sign| name.contains(sign)) && !name.ends_with("_FILE") && !name.ends_with("_PATH")
    };
    let secrets = variables.iter().filter(|(name, value)| is_secret(name) && value.len() >= 6);
    secrets.fold(text, |text, (name, value)| text.replace(value, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_is_left() {
        let variables = Variables::from_iter([("AWS_SECRET_ACCESS_KEY", "hunter22")]);
        for (said, shown) in [
            (
                "bad status code: 403 Forbidden: <Error><Code>Denied</Code><Token>abc</Token>",
                "its reply is 403 Forbidden Denied",
            ),
            ("no route for https://me:pw@host/a?sig=abc", "no route for its address"),
            ("cannot parse hunter22", "cannot parse AWS_SECRET_ACCESS_KEY"),
        ] {
            assert_eq!(cause(&std::io::Error::other(said), &variables), shown);
        }
    }
}
