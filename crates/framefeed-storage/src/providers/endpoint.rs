//! The address of a store, and what its requests carry.

use std::ops::Range;

use framefeed_core::{Bytes, Error, Result};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RANGE};
use http::{HeaderMap, HeaderValue, Method, Request};
use reqsign_core::hash::base64_encode;
use reqwest::{Client, Response, Url};

use super::context::Surroundings;
use super::signing::Signing;
use crate::faults::Failure;
use crate::listing::Listing;

/// What a request has besides its address.
pub(crate) enum Payload {
    None,
    /// The bytes of the object that it asks for.
    Range(Range<u64>),
    /// The bytes that it sends, and their MD5, by which the store tells that they have arrived whole.
    Body(Bytes, String),
}

impl Payload {
    pub(crate) fn body(bytes: Bytes) -> Self {
        let digest = base64_encode(&*md5::compute(&bytes));
        Self::Body(bytes, digest)
    }
}

pub(crate) struct Endpoint {
    /// An object's address is this, a slash and its key.
    pub(crate) base: String,
    pub(crate) listing: Option<Listing>,
    /// Only S3 has one.
    pub(crate) region: Option<String>,
    pub(super) signing: Option<Signing>,
    headers: HeaderMap,
    /// These are left out of listings and removals.
    object_headers: HeaderMap,
    parsed: Url,
    client: Client,
}

fn insert(headers: &mut HeaderMap, name: &'static str, value: &str) -> Result<()> {
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| Error::config(format!("the header {name} has a character that it cannot have")))?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

impl Endpoint {
    pub(super) fn new(base: &str, listing: Option<Listing>, surroundings: &Surroundings) -> Result<Self> {
        let parsed = Url::parse(base).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let parsed = parsed.ok_or_else(|| {
            Error::config("its endpoint is no web address").note("expected https://HOST or http://HOST:PORT")
        })?;
        let (base, client) = (base.into(), surroundings.client()?);
        let (headers, object_headers) = Default::default();
        Ok(Self { base, listing, region: None, signing: None, headers, object_headers, parsed, client })
    }

    pub(super) fn add_header(&mut self, name: &'static str, value: &str) -> Result<()> {
        insert(&mut self.headers, name, value)
    }

    pub(super) fn add_object_header(&mut self, name: &'static str, value: &str) -> Result<()> {
        insert(&mut self.object_headers, name, value)
    }

    pub(crate) fn is_signed(&self) -> bool {
        self.signing.is_some()
    }

    /// Whether an address has the store's own scheme, host and port.
    pub(crate) fn has(&self, url: &Url) -> bool {
        let own = &self.parsed;
        (own.scheme(), own.host_str(), own.port()) == (url.scheme(), url.host_str(), url.port())
    }

    /// Credentials go only to the store itself, and never to a host that it links to.
    pub(crate) async fn send(
        &self,
        method: &Method,
        url: &Url,
        payload: &Payload,
    ) -> Result<Response, Failure> {
        let mut request = Request::builder().method(method).uri(url.as_str());
        match payload {
            Payload::None => {}
            Payload::Range(range) => {
                request = request.header(RANGE, format!("bytes={}-{}", range.start, range.end - 1));
            }
            Payload::Body(bytes, digest) => {
                request = request.header(CONTENT_LENGTH, bytes.len()).header("content-md5", digest);
                request = request.header(CONTENT_TYPE, "application/octet-stream");
                if matches!(self.listing, Some(Listing::Azure)) && url.query().is_none() {
                    request = request.header("x-ms-blob-type", "BlockBlob");
                }
            }
        }
        let request =
            request.body(()).map_err(|error| Error::config(format!("no URL can be so: {error}")))?;
        let (mut head, ()) = request.into_parts();
        if self.has(url) {
            head.headers.extend(self.headers.clone());
            if method != Method::DELETE && (url.query().is_none() || method != Method::GET) {
                head.headers.extend(self.object_headers.clone());
            }
            if let Some(signing) = &self.signing {
                signing.sign(&mut head).await?;
            }
        }
        let request = self.client.request(head.method, head.uri.to_string()).headers(head.headers);
        let request =
            if let Payload::Body(bytes, _) = payload { request.body(bytes.clone()) } else { request };
        Ok(request.send().await?)
    }
}
