//! Paths that stand for URLs, such as `s3://bucket/key`.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

const SCHEMES: [&str; 7] = ["s3", "gs", "az", "https", "http", "hf", "memory"];

/// The start of the URL of a file that a program holds in its memory.
pub const MEMORY: &str = "memory://";

/// The scheme of the last URL that starts at a component of a path, and the place after its colon.
fn last_scheme(path: &[u8]) -> Option<(&'static str, usize)> {
    memchr::memrchr_iter(b':', path).filter(|&colon| path.get(colon + 1) == Some(&b'/')).find_map(|colon| {
        let component = path[..colon].rsplit(|&byte| byte == b'/').next()?;
        Some((SCHEMES.into_iter().find(|scheme| scheme.as_bytes() == component)?, colon + 1))
    })
}

/// Cuts a web address before its query, which may be a signature. Any other path has none.
pub fn split_query(path: &[u8]) -> (&[u8], &[u8]) {
    let is_web = |&at: &usize| last_scheme(&path[..at]).is_some_and(|(scheme, _)| scheme.starts_with("http"));
    path.split_at(memchr::memchr_iter(b'?', path).find(is_web).unwrap_or(path.len()))
}

/// A path without the query of a web address, so that its name and its extension are those of its file.
pub fn without_query(path: &Path) -> &Path {
    match split_query(path.as_os_str().as_encoded_bytes()) {
        (start, [_, ..]) => start.to_path().unwrap_or(path),
        _ => path,
    }
}

/// The URL that a path stands for, if any. Joining it to a folder, or tidying its slashes, does not hide it.
pub fn url(path: &Path) -> Option<String> {
    let bytes = path.as_os_str().as_encoded_bytes();
    last_scheme(bytes)?;
    let (start, query) = split_query(bytes);
    let (scheme, after) = last_scheme(start)?;
    let rest = String::from_utf8_lossy(&start[after..]);
    if !query.is_empty() {
        // A signature holds for the path as it is written. A slash in the query would seem to end a folder's name.
        let query = query.to_str_lossy().replace('/', "%2F");
        return Some(format!("{scheme}://{}{query}", rest.trim_start_matches('/')));
    }
    let mut parts = Vec::new();
    for part in rest.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." && parts.len() > 1 { _ = parts.pop() } else { parts.push(part) }
    }
    Some(format!("{scheme}://{}", parts.join("/")))
}

/// A path as a message may have it. A URL loses its password and its query, which may be a signature.
pub fn shown(path: &Path) -> PathBuf {
    let Some(url) = url(without_query(path)) else { return path.into() };
    let (scheme, rest) = url.split_once("://").expect("it is a URL");
    let host = &rest[..rest.find('/').unwrap_or(rest.len())];
    let rest = &rest[host.rfind('@').filter(|_| scheme != "hf").map_or(0, |at| at + 1)..];
    let end = rest.find('?').filter(|&at| rest[at..].contains('='));
    format!("{scheme}://{}", &rest[..end.unwrap_or(rest.len())]).into()
}

/// Where each URL in a text lies, from after its colon. Its slashes may be escaped, as in some JSON.
pub fn urls_in(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    memchr::memchr_iter(b':', text).filter_map(move |colon| {
        let rest = &text[colon + 1..];
        let has_scheme = || SCHEMES.iter().any(|scheme| text[..colon].ends_with(scheme.as_bytes()));
        (colon >= done && matches!(rest, [b'/' | b'\\', ..]) && has_scheme()).then(|| {
            let ends = |byte: &u8| byte.is_ascii_control() || b" \"'`<>|".contains(byte);
            done = colon + 1 + rest.iter().position(ends).unwrap_or(rest.len());
            colon + 1..done
        })
    })
}

/// A text in which each URL has lost its password and its query.
pub fn without_secrets(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut kept, mut done) = (Vec::new(), 0);
    for place in urls_in(text) {
        let url = text[place.clone()].trim_end_with(|end| ",.:;)]".contains(end));
        let query = url.find_byte(b'?').filter(|&at| url[at..].contains(&b'=')).unwrap_or(url.len());
        let host = url.iter().take_while(|byte| b"/\\".contains(byte)).count();
        let password =
            url[host..query].split(|&byte| byte == b'/').next().and_then(|host| host.rfind_byte(b'@'));
        for secret in [host..password.map_or(host, |at| host + at + 1), query..url.len()] {
            if !secret.is_empty() {
                kept.extend_from_slice(&text[done..place.start + secret.start]);
                done = place.start + secret.end;
            }
        }
    }
    if done == 0 { text.into() } else { [&kept, &text[done..]].concat().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_no_part_of_the_path_and_is_never_shown() {
        let signed = "https://host/a//b.wav?sig=x//../y&from=/http://other/";
        assert_eq!(
            url(&Path::new("base").join(signed)).unwrap(),
            "https://host/a//b.wav?sig=x%2F%2F..%2Fy&from=%2Fhttp:%2F%2Fother%2F"
        );
        assert_eq!(without_query(signed.as_ref()).extension().unwrap(), "wav");
        assert_eq!(without_query("s3://b/a?.wav".as_ref()), Path::new("s3://b/a?.wav"));
        for (text, shown) in [
            ("in https://me:pw@host/a.wav?sig=x, line 1", "in https://host/a.wav, line 1"),
            (
                r#"{"a": "https:\/\/h\/a?s=1", "b": "az://c/b?sig=2"}"#,
                r#"{"a": "https:\/\/h\/a", "b": "az://c/b"}"#,
            ),
            ("hf://datasets/a/b@main/c?.tar", "hf://datasets/a/b@main/c?.tar"),
        ] {
            assert_eq!(without_secrets(text.as_bytes()).as_bstr(), shown);
        }
    }
}
