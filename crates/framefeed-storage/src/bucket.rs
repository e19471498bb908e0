//! What one bucket, web server or repository is asked: what it has, and for the bytes of that.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use framefeed_core::{Bytes, Error, ErrorKind, Result};
use framefeed_io::files::remote::{self, Object};
use framefeed_io::files::{gunzip, has_extension, spill};
use http::{Method, StatusCode};
use reqwest::Response;

use crate::address::StoreRoot;
use crate::copies::Copies;
use crate::faults::{Failure, unavailable};
use crate::listing::{self, Listing, Page};
use crate::providers::Payload;
use crate::replies::{self, ObjectFacts};
use crate::service::Service;
use crate::upload::Upload;

/// The limit on an object that is fetched whole, since it is held on the heap.
const MAX_WHOLE: u64 = 4 << 30;
/// The limit on a file from a server that ignores ranges. Shards would be fetched whole for a few of their members.
const MAX_WITHOUT_RANGES: u64 = 16 << 20;
const MAX_PAGE: u64 = 256 << 20;

pub(crate) struct Bucket {
    service: Arc<Service>,
    copies: Copies,
    /// Whether the store has refused `HEAD` for an object that it serves.
    refuses_head: AtomicBool,
    /// Whether a presigned URL has been looked at here.
    has_signed_urls: AtomicBool,
}

/// What a reply says of the object at `key`.
fn facts_of(key: &str, reply: &Response) -> ObjectFacts {
    let mut facts = ObjectFacts::of(reply.status(), reply.headers());
    // Tools that upload such a file often declare its gzip as an encoding, and it is meant to stay packed.
    facts.is_gzipped &= !has_extension(key.split('?').next().unwrap_or_default().as_ref(), &["gz", "tgz"]);
    facts
}

/// `None` if only the object's bytes tell its size.
fn object_of(facts: &ObjectFacts) -> Option<Object> {
    Some(Object { size: facts.size.filter(|_| !facts.is_gzipped)?, version: facts.version })
}

async fn in_background(work: impl FnOnce() -> Result<Bytes> + Send + 'static) -> Result<Bytes> {
    tokio::task::spawn_blocking(work).await.map_err(Error::external)?
}

impl Bucket {
    pub(crate) fn new(service: Service) -> Self {
        Self {
            service: service.into(),
            copies: Copies::default(),
            refuses_head: false.into(),
            has_signed_urls: false.into(),
        }
    }

    pub(crate) fn upload(&self, key: &str) -> Result<Upload> {
        Upload::new(self.service.clone(), key)
    }

    /// `None` if there is no such object or folder.
    async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        key: &str,
        attempt: impl Fn() -> F,
    ) -> Result<Option<T>> {
        match self.service.retries.persist(attempt).await {
            Err(failure) if failure.is_missing() => Ok(None),
            outcome => outcome.map(Some).map_err(|failure| self.service.explain(failure, key)),
        }
    }

    pub(crate) async fn head(&self, key: &str) -> Result<Option<Object>> {
        if key.is_empty() {
            return Ok(None);
        }
        let is_signed = self.is_presigned(key);
        let lacks_signature = !is_signed & self.has_signed_urls.fetch_or(is_signed, Ordering::Relaxed);
        let attempt = || async {
            match self.try_head(key).await {
                // Formats look for optional files beside their own, and a signature holds for one file alone.
                Err(Failure::Refused(_)) if lacks_signature => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        Ok(self.persist(key, attempt).await?.flatten())
    }

    fn is_presigned(&self, key: &str) -> bool {
        matches!(self.service.root, StoreRoot::Web(_)) && key.contains('?')
    }

    /// Where `HEAD` does not do, the first byte is asked for. The reply to that also has a body to explain a refusal.
    async fn try_head(&self, key: &str) -> Result<Object, Failure> {
        let is_web = matches!(self.service.root, StoreRoot::Web(_));
        // A presigned URL is signed for `GET` alone, and so may be the Hub's links.
        let is_signed = matches!(self.service.root, StoreRoot::Hub(_)) || self.is_presigned(key);
        let mut is_refused = false;
        if !is_signed && !self.refuses_head.load(Ordering::Relaxed) {
            match self.service.send_for(&Method::HEAD, key, None).await {
                Ok(reply) if let Some(object) = object_of(&facts_of(key, &reply)) => return Ok(object),
                Ok(_) => {}
                Err(failure) if failure.is_missing() && !is_web => return Err(failure),
                Err(Failure::Refused(_)) => is_refused = true,
                Err(failure) => return Err(failure),
            }
        }
        let reply = match self.service.send_for(&Method::GET, key, Some(&(0..1))).await {
            // An empty object has no first byte.
            Err(failure) if failure.has_status(StatusCode::RANGE_NOT_SATISFIABLE) => {
                self.service.send_for(&Method::GET, key, None).await?
            }
            reply => reply?,
        };
        self.refuses_head.fetch_or(is_refused, Ordering::Relaxed);
        let facts = facts_of(key, &reply);
        // Only a reply that has been read to its end leaves its connection for the next request.
        _ = replies::body(reply, 1).await;
        let copied = || {
            Some(self.copies.get(key)?.0).filter(|copy| copy.version != 0 && copy.version == facts.version)
        };
        match object_of(&facts).or_else(copied) {
            Some(object) => Ok(object),
            None => Ok(self.try_copy(key).await?.0),
        }
    }

    /// `None` if the store cannot list.
    pub(crate) async fn list(&self, folder: &str) -> Result<Option<Vec<String>>> {
        let endpoint =
            self.service.endpoint().await.map_err(|failure| self.service.explain(failure, folder))?;
        let Some(listing) = &endpoint.listing else { return Ok(None) };
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let (mut objects, mut next, mut asked) = (Vec::new(), None, HashSet::new());
        loop {
            let page = self.persist(folder, || self.try_page(listing, &start, next.as_deref())).await?;
            let Some(page) = page else {
                let is_cut = || unavailable("the store has lost a listing in its middle");
                return if next.is_none() { Ok(Some(Vec::new())) } else { Err(is_cut()) };
            };
            objects.extend(page.objects);
            next = match page.next {
                None => return Ok(Some(listing::names_below(&start, objects))),
                Some(next) if asked.insert(next.clone()) => Some(next),
                Some(_) => return Err(unavailable("the store's listing goes round in a circle")),
            };
        }
    }

    async fn try_page(&self, listing: &Listing, start: &str, next: Option<&str>) -> Result<Page, Failure> {
        let reply =
            self.service.send(&Method::GET, |base| listing.url(base, start, next), &Payload::None).await?;
        let (headers, body) = (reply.headers().clone(), replies::body(reply, MAX_PAGE).await?);
        let is_none = || unavailable("the store's reply is no listing").note("check the endpoint").into();
        listing.read(&headers, &body).ok_or_else(is_none)
    }

    /// Some bytes of one version, or else all of the object as it is now.
    pub(crate) async fn get(&self, key: &str, part: Option<(Object, Range<u64>)>) -> Result<(Object, Bytes)> {
        let Some((expected, range)) = part else {
            let whole = self.persist(key, || self.try_whole(key)).await?;
            return whole.ok_or_else(|| Error::new(ErrorKind::Io, "there is no such object"));
        };
        let bytes = self.persist(key, || self.try_range(key, expected, &range)).await?;
        Ok((expected, bytes.ok_or_else(remote::changed)?))
    }

    async fn try_whole(&self, key: &str) -> Result<(Object, Bytes), Failure> {
        let reply = self.service.send_for(&Method::GET, key, None).await?;
        let (facts, mut bytes) = (facts_of(key, &reply), replies::body(reply, MAX_WHOLE).await?);
        if facts.size.is_some_and(|size| size != bytes.len() as u64) {
            return Err(wrong_length());
        }
        if facts.is_gzipped {
            bytes = in_background(move || gunzip(&bytes)).await?;
        }
        Ok((Object { size: bytes.len() as u64, version: facts.version }, bytes))
    }

    async fn try_copy(&self, key: &str) -> Result<(Object, Bytes), Failure> {
        let (object, bytes) = self.try_whole(key).await?;
        let bytes = in_background(move || spill(|out| Ok(out.write_all(&bytes)?))).await?;
        self.copies.put(key, object, bytes.clone());
        Ok((object, bytes))
    }

    async fn try_range(&self, key: &str, expected: Object, range: &Range<u64>) -> Result<Bytes, Failure> {
        let copy = || self.copies.get(key).filter(|(object, _)| *object == expected);
        let part_of = |(object, bytes): (Object, Bytes)| match object == expected {
            true => Ok(bytes.slice(range.start as usize..range.end as usize)),
            false => Err(remote::changed().into()),
        };
        if let Some(copy) = copy() {
            return part_of(copy);
        }
        let reply = match self.service.send_for(&Method::GET, key, Some(range)).await {
            // Either the object has become shorter, or the store keeps it gzipped.
            Err(failure) if failure.has_status(StatusCode::RANGE_NOT_SATISFIABLE) => {
                let is_same = self.try_head(key).await? == expected;
                return if is_same { part_of(copy().ok_or(failure)?) } else { Err(remote::changed().into()) };
            }
            reply => reply?,
        };
        let facts = facts_of(key, &reply);
        match (object_of(&facts), facts.part) {
            (Some(found), _) if found != expected => Err(remote::changed().into()),
            (Some(found), part) if part.as_ref().unwrap_or(&(0..found.size)) == range => {
                let len = range.end - range.start;
                Some(replies::body(reply, MAX_WHOLE).await?)
                    .filter(|bytes| bytes.len() as u64 == len)
                    .ok_or_else(wrong_length)
            }
            (Some(_), Some(_)) => {
                Err(unavailable("the store's reply has another range than was asked for").into())
            }
            (Some(found), None) if found.size > MAX_WITHOUT_RANGES => {
                Err(Error::config("the server does not serve ranges of a file").fatal().into())
            }
            _ => {
                drop(reply);
                part_of(self.try_copy(key).await?)
            }
        }
    }
}

fn wrong_length() -> Failure {
    Failure::Unreachable("its reply has another length than it says".into())
}
