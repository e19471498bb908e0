//! Asks for the pages of a listing and reads them, in the three forms that stores have.

use http::HeaderMap;
use http::header::LINK;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::address::{EMPTY_NAME, in_path, in_query};
use crate::replies::header;

#[derive(Clone)]
pub(crate) enum Listing {
    /// Google Cloud lists in this way too.
    S3,
    Azure,
    /// The address of the tree of a revision.
    Hub(String),
}

pub(crate) struct Page {
    /// The key and the size of each object.
    pub(crate) objects: Vec<(String, u64)>,
    /// What the query of the next page has in addition.
    pub(crate) next: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct S3Page {
    contents: Vec<S3Object>,
    encoding_type: String,
    is_truncated: bool,
    next_continuation_token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct S3Object {
    key: String,
    size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct AzurePage {
    blobs: Blobs,
    next_marker: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Blobs {
    blob: Vec<Blob>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Blob {
    name: String,
    properties: BlobProperties,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BlobProperties {
    #[serde(rename = "Content-Length")]
    size: u64,
    #[serde(rename = "ResourceType")]
    kind: String,
}

#[derive(Deserialize)]
struct TreeEntry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
}

impl Listing {
    /// The address of a page of the objects whose keys have this `start`, which is empty or ends in a slash.
    pub(crate) fn url(&self, base: &str, start: &str, next: Option<&str>) -> String {
        let (prefix, more) = (in_query(start), next.map(|next| format!("&{next}")).unwrap_or_default());
        match self {
            Self::S3 => format!("{base}?list-type=2&encoding-type=url&prefix={prefix}{more}"),
            Self::Azure => format!("{base}?restype=container&comp=list&prefix={prefix}{more}"),
            Self::Hub(tree) => {
                let folder = format!("{tree}/{}", in_path(start));
                format!("{}?{}", folder.trim_end_matches('/'), next.unwrap_or("recursive=true"))
            }
        }
    }

    /// `None` if the reply is no page of a listing.
    pub(crate) fn read(&self, headers: &HeaderMap, body: &[u8]) -> Option<Page> {
        let xml = |root| str::from_utf8(body).ok().filter(|text| text.contains(root));
        let next = |name, value: &str| (!value.is_empty()).then(|| format!("{name}={}", in_query(value)));
        Some(match self {
            Self::S3 => {
                let page: S3Page = quick_xml::de::from_str(xml("<ListBucketResult")?).ok()?;
                let decoded = |key: String| match &*page.encoding_type {
                    "url" => percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into(),
                    _ => key,
                };
                let objects: Vec<_> =
                    page.contents.into_iter().map(|own| (decoded(own.key), own.size)).collect();
                let next = match next("continuation-token", &page.next_continuation_token) {
                    // A server that knows only the first version of listing goes on after a key.
                    None if page.is_truncated => Some(next("marker", &objects.last()?.0)?),
                    token => token,
                };
                Page { objects, next }
            }
            Self::Azure => {
                let page: AzurePage = quick_xml::de::from_str(xml("<EnumerationResults")?).ok()?;
                let files = page.blobs.blob.into_iter().filter(|blob| blob.properties.kind != "directory");
                let objects = files.map(|blob| (blob.name, blob.properties.size)).collect();
                Page { objects, next: next("marker", &page.next_marker) }
            }
            Self::Hub(_) => {
                let entries: Vec<TreeEntry> = serde_json::from_slice(body).ok()?;
                let files = entries.into_iter().filter(|entry| entry.kind == "file");
                let mut links = header(headers, LINK).unwrap_or_default().split('<');
                // Only the link's query is used, since the link may name the host behind a mirror.
                let query = links
                    .find(|link| link.contains("rel=\"next\""))
                    .and_then(|link| link.split(['?', '>']).nth(1));
                Page {
                    objects: files.map(|entry| (entry.path, entry.size)).collect(),
                    next: query.map(String::from),
                }
            }
        })
    }
}

/// The paths from `start` of the objects below it, in order. The empty objects that some tools make for folders are
/// left out.
pub(crate) fn names_below(start: &str, mut objects: Vec<(String, u64)>) -> Vec<String> {
    objects.sort();
    let has_contents = |key: &str| {
        let start = format!("{key}/");
        objects
            .get(objects.partition_point(|(other, _)| *other < start))
            .is_some_and(|(next, _)| next.starts_with(&start))
    };
    let files = objects.iter().filter(|(key, size)| !key.ends_with('/') && (*size > 0 || !has_contents(key)));
    let as_path = |name: &str| {
        name.split('/')
            .map(|name| if name.is_empty() { EMPTY_NAME } else { name })
            .collect::<Vec<_>>()
            .join("/")
    };
    let mut names: Vec<_> = files.filter_map(|(key, _)| key.strip_prefix(start)).map(as_path).collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_keys_are_listed_and_folders_are_not() {
        let keys = ["set/", "set/a+b%2B.wav", "set/logs", "set/logs//run.txt", "set/%01%0A"];
        let items = keys.map(|key| format!("<Contents><Key>{key}</Key><Size>0</Size></Contents>")).concat();
        let body = format!(
            "<ListBucketResult>{items}<EncodingType>url</EncodingType><IsTruncated>true</IsTruncated></ListBucketResult>"
        );
        let page = Listing::S3.read(&HeaderMap::new(), body.as_bytes()).unwrap();
        assert_eq!(page.next.as_deref(), Some("marker=set%2F%01%0A"));
        assert_eq!(names_below("set/", page.objects), ["\x01\n", "a b+.wav", "logs/%2F/run.txt"]);
        assert!(Listing::S3.read(&HeaderMap::new(), b"<html>Please log in</html>").is_none());
    }
}
