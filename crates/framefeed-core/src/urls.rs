//! Paths that stand for URLs, such as `s3://bucket/key`.

use std::path::{Path, PathBuf};

const SCHEMES: [&str; 6] = ["s3", "gs", "az", "https", "http", "hf"];

/// The URL that a path stands for, if any. Joining it to a folder, or tidying its slashes, does not hide it.
pub fn url(path: &Path) -> Option<String> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let (scheme, rest) = memchr::memrchr_iter(b':', bytes).find_map(|colon| {
        let component = bytes[..colon].rsplit(|&byte| byte == b'/').next()?;
        Some((
            SCHEMES.into_iter().find(|scheme| scheme.as_bytes() == component)?,
            bytes[colon + 1..].strip_prefix(b"/")?,
        ))
    })?;
    let (rest, mut parts) = (String::from_utf8_lossy(rest), Vec::new());
    for part in rest.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." && parts.len() > 1 { _ = parts.pop() } else { parts.push(part) }
    }
    Some(format!("{scheme}://{}", parts.join("/")))
}

/// A path as a message may have it. A URL loses its password and its query, which may be a signature.
pub fn shown(path: &Path) -> PathBuf {
    let Some(url) = url(path) else { return path.into() };
    let (scheme, rest) = url.split_once("://").expect("it is a URL");
    let host = &rest[..rest.find('/').unwrap_or(rest.len())];
    let rest = &rest[host.rfind('@').filter(|_| scheme != "hf").map_or(0, |at| at + 1)..];
    let end = rest.find('?').filter(|&at| scheme.starts_with("http") || rest[at..].contains('='));
    format!("{scheme}://{}", &rest[..end.unwrap_or(rest.len())]).into()
}
