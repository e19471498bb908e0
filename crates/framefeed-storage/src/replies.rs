//! Reads what a reply says of an object, of a refusal, and of how long to wait.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use framefeed_core::{Bytes, limits};
use http::header::{
    AsHeaderName, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, DATE, ETAG, LAST_MODIFIED,
};
use http::{HeaderMap, StatusCode};
use reqsign_core::time::Timestamp;
use reqwest::Response;
use xxhash_rust::xxh3::xxh3_64;

use crate::faults::{Failure, Refusal};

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

pub(crate) fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// What the head of a successful reply says of the object.
#[derive(Debug, PartialEq)]
pub(crate) struct ObjectFacts {
    pub(crate) version: u64,
    /// The size of the object as it is stored, if the reply tells it.
    pub(crate) size: Option<u64>,
    /// The bytes that the reply holds, unless it holds all.
    pub(crate) part: Option<Range<u64>>,
    pub(crate) is_gzipped: bool,
}

impl ObjectFacts {
    pub(crate) fn of(status: StatusCode, headers: &HeaderMap) -> Self {
        let tag = header(headers, ETAG).map(|tag| tag.trim_start_matches("W/"));
        let version = tag.or(header(headers, LAST_MODIFIED)).map_or(0, |tag| xxh3_64(tag.as_bytes()));
        let is_gzipped =
            header(headers, CONTENT_ENCODING).is_some_and(|how| how.to_lowercase().contains("gzip"));
        if status != StatusCode::PARTIAL_CONTENT {
            let size = header(headers, CONTENT_LENGTH).and_then(|size| size.parse().ok());
            return Self { version, size, part: None, is_gzipped };
        }
        let range = header(headers, CONTENT_RANGE).unwrap_or_default();
        let number =
            |place| range.trim_start_matches("bytes").split(['-', '/']).nth(place)?.trim().parse().ok();
        let part = number(0).unwrap_or(0)..number(1).map_or(0, |last: u64| last.saturating_add(1));
        Self { version, size: number(2), part: Some(part), is_gzipped }
    }
}

/// How long the store wants to be left alone, by `Retry-After` or by a `RateLimit` that is used up.
pub(crate) fn asked_wait(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let time = |text| Timestamp::parse_rfc2822(text).ok().map(Timestamp::as_system_time);
    // A date counts from the store's own clock, which may differ from this machine's.
    let now = || header(headers, DATE).and_then(time).unwrap_or_else(SystemTime::now);
    let after = header(headers, "retry-after")
        .filter(|_| status.is_client_error() || status.is_server_error())
        .and_then(|after| seconds(after).or_else(|| time(after)?.duration_since(now()).ok()));
    let limits = headers.get_all("ratelimit").iter().filter_map(|value| value.to_str().ok());
    let resets = limits.flat_map(|value| value.split(',')).filter_map(|limit| {
        let value = |start| limit.split(';').find_map(|item| item.trim().strip_prefix(start));
        seconds(value("t=")?).filter(|_| value("r=").map_or(status == 429, |left| left == "0"))
    });
    resets.chain(after).max()
}

/// What a reply that is no success means. `body` need only be its start.
pub(crate) fn failure(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Failure {
    let body = String::from_utf8_lossy(body);
    let told = |names: &[&str], element: &str| {
        let in_body = || body.split_once(element)?.1.split('<').next();
        let is_name = |name: &&str| {
            (1..=64).contains(&name.len())
                && name.bytes().all(|own| own.is_ascii_alphanumeric() || own == b'-')
        };
        names
            .iter()
            .find_map(|&name| header(headers, name))
            .or_else(in_body)
            .filter(is_name)
            .map(String::from)
    };
    let code = told(&["x-error-code", "x-ms-error-code"], "<Code>").unwrap_or_default();
    let squeezed = format!("{code}{body}").to_lowercase().replace(' ', "");
    let is_all_gone = status == 404 && GONE.iter().any(|sign| squeezed.contains(sign));
    let refusal = Refusal { status, code, is_all_gone, region: told(&["x-amz-bucket-region"], "<Region>") };
    let may_pass = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 507 | 509 | 520..=599)
        || ["SlowDown", "RequestTimeout"].contains(&&*refusal.code);
    match may_pass {
        true => Failure::Busy(refusal.to_string(), asked_wait(status, headers)),
        false => Failure::Refused(refusal),
    }
}

/// The body of a reply, which may have at `most` so many bytes.
pub(crate) async fn body(mut reply: Response, most: u64) -> Result<Bytes, Failure> {
    /// No more is set aside on the word of a header.
    const TRUSTED: u64 = 64 << 20;
    let (what, announced) = ("the size of the store's reply in bytes", reply.content_length().unwrap_or(0));
    limits::check(what, announced, most)?;
    let mut bytes = Vec::with_capacity(announced.min(TRUSTED) as usize);
    while let Some(chunk) = reply.chunk().await? {
        limits::check(what, (bytes.len() + chunk.len()) as u64, most)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(lines: &'static str) -> HeaderMap {
        let pairs = lines.lines().filter_map(|line| line.split_once(": "));
        pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn a_wait_is_read_from_seconds_dates_and_limits_that_are_used_up() {
        for (status, lines, seconds) in [
            (503, "Retry-After: 7", Some(7)),
            (
                503,
                "Retry-After: Mon, 01 Jan 2024 00:02:00 GMT\nDate: Mon, 01 Jan 2024 00:00:30 GMT",
                Some(90),
            ),
            (503, "Retry-After: Mon, 01 Jan 2024 00:02:00 GMT", None),
            (503, "Retry-After: -1", None),
            (200, "Retry-After: 7", None),
            (429, "RateLimit: \"resolvers\";r=0;t=55\nRetry-After: 1", Some(55)),
            (429, "RateLimit: \"day\";r=90;t=80000, \"api\"; r=0; t=5", Some(5)),
            (302, "RateLimit: \"resolvers\";r=0;t=55", Some(55)),
            (503, "RateLimit: \"resolvers\";r=2999;t=55", None),
        ] {
            let wait = asked_wait(StatusCode::from_u16(status).unwrap(), &headers(lines));
            assert_eq!(wait.map(|wait| wait.as_secs()), seconds, "{lines}");
        }
    }

    #[test]
    fn only_the_code_of_a_refusal_is_kept() {
        let body = b"<Error><Code>Denied</Code><Token>abc</Token>";
        let Failure::Refused(refusal) = failure(StatusCode::FORBIDDEN, &HeaderMap::new(), body) else {
            panic!()
        };
        assert_eq!(refusal.to_string(), "its reply is 403 Forbidden Denied");
    }
}
