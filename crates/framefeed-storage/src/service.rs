//! Sends one request to a store: it signs it, follows its redirects, and sorts the reply into success and failure.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use clru::CLruCache;
use framefeed_core::Error;
use framefeed_core::sync::lock;
use http::Method;
use http::header::LOCATION;
use reqwest::{Response, Url};

use crate::address::{StoreRoot, in_path};
use crate::faults::{Failure, Refusal, unavailable};
use crate::options::{StorageOptions, Variables};
use crate::providers::{self, Endpoint, Payload};
use crate::replies::{self, header};
use crate::retries::Retries;

const MAX_REDIRECTS: usize = 10;
/// The most files whose links are remembered. A link takes about a kilobyte.
const LINKS: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();
const MAX_REFUSAL: u64 = 1 << 16;

/// Where the redirects for a file have led. It is locked while they are followed, so that only one request asks.
type Link = Arc<tokio::sync::Mutex<Option<Arc<Url>>>>;

pub(crate) struct Service {
    pub(crate) root: StoreRoot,
    pub(crate) retries: Retries,
    options: StorageOptions,
    variables: Arc<Variables>,
    endpoint: tokio::sync::Mutex<Option<Arc<Endpoint>>>,
    links: Mutex<CLruCache<String, Link>>,
}

fn parse(url: &str) -> Result<Url, Failure> {
    Url::parse(url)
        .map_err(|error| Error::config(format!("the store's address is wrong: {error}")).fatal().into())
}

impl Service {
    pub(crate) fn new(root: StoreRoot, options: &StorageOptions, variables: Arc<Variables>) -> Self {
        Self {
            retries: Retries::new(root.to_string(), options.retries),
            root,
            options: options.clone(),
            variables,
            endpoint: Default::default(),
            links: Mutex::new(CLruCache::new(LINKS)),
        }
    }

    pub(crate) async fn endpoint(&self) -> Result<Arc<Endpoint>, Failure> {
        let mut known = self.endpoint.lock().await;
        match &*known {
            Some(endpoint) => Ok(endpoint.clone()),
            None => Ok(known.insert(self.set_up(None).await?).clone()),
        }
    }

    async fn set_up(&self, region: Option<&str>) -> Result<Arc<Endpoint>, Failure> {
        Ok(providers::endpoint(&self.root, &self.variables, &self.options, region).await?.into())
    }

    /// Sets the endpoint up anew if that can mend a refusal, and tells whether it can.
    async fn mend(&self, used: &Arc<Endpoint>, refusal: &Refusal) -> Result<bool, Failure> {
        let moved = refusal
            .region
            .as_ref()
            .zip(used.region.as_ref())
            .filter(|(right, own)| right != own && refusal.status.as_u16() <= 403);
        let has_expired = used.is_signed() && (refusal.status == 401 || refusal.code == "ExpiredToken");
        if moved.is_none() && !has_expired {
            return Ok(false);
        }
        let mut known = self.endpoint.lock().await;
        if known.as_ref().is_some_and(|known| Arc::ptr_eq(known, used)) {
            if let Some((right, own)) = moved {
                log::warn!("{} is in the region {right}, not {own}: set AWS_REGION={right}", self.root);
            }
            let region = moved.map(|(right, _)| right).or(used.region.as_ref());
            *known = Some(self.set_up(region.map(String::as_str)).await?);
        }
        Ok(true)
    }

    /// A request to the address that `url` makes of the endpoint's.
    pub(crate) async fn send(
        &self,
        method: &Method,
        url: impl Fn(&str) -> String,
        payload: &Payload,
    ) -> Result<Response, Failure> {
        let mut is_mended = false;
        loop {
            let endpoint = self.endpoint().await?;
            match self.follow(&endpoint, method, &mut parse(&url(&endpoint.base))?, payload).await {
                Err(Failure::Refused(refusal)) if !is_mended && self.mend(&endpoint, &refusal).await? => {
                    is_mended = true
                }
                outcome => return outcome,
            }
        }
    }

    /// A request about one object.
    pub(crate) async fn send_for(
        &self,
        method: &Method,
        key: &str,
        range: Option<&Range<u64>>,
    ) -> Result<Response, Failure> {
        let url = |base: &str| match self.root {
            StoreRoot::Web(_) => format!("{base}/{}", key.replace('#', "%23")),
            _ => format!("{base}/{}", in_path(key)),
        };
        let payload = &range.cloned().map_or(Payload::None, Payload::Range);
        // A link may be signed for one method alone.
        if method != Method::GET || !matches!(self.root, StoreRoot::Web(_) | StoreRoot::Hub(_)) {
            return self.send(method, url, payload).await;
        }
        let endpoint = self.endpoint().await?;
        let (own, link, mut expired) = (parse(&url(&endpoint.base))?, self.link_of(key), None);
        loop {
            let mut known = link.lock().await;
            let is_fresh = |url: &Arc<Url>| expired.as_ref().is_none_or(|expired| !Arc::ptr_eq(expired, url));
            let Some(target) = known.clone().filter(is_fresh) else {
                let mut reached = own.clone();
                let outcome = self.follow(&endpoint, method, &mut reached, payload).await;
                *known = (outcome.is_ok() || reached != own).then(|| reached.into());
                return outcome;
            };
            drop(known);
            match self.follow(&endpoint, method, &mut Url::clone(&target), payload).await {
                Err(Failure::Refused(refusal))
                    if expired.is_none() && *target != own && refusal.status != 416 =>
                {
                    expired = Some(target)
                }
                outcome => return outcome,
            }
        }
    }

    fn link_of(&self, key: &str) -> Link {
        let mut links = lock(&self.links);
        links.get(key).cloned().unwrap_or_else(|| {
            let link = Link::default();
            links.put(key.into(), link.clone());
            link
        })
    }

    /// Leaves `url` at the last address that was asked.
    async fn follow(
        &self,
        endpoint: &Endpoint,
        method: &Method,
        url: &mut Url,
        payload: &Payload,
    ) -> Result<Response, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            // A limit on the store's own requests does not hold for the hosts that it links to.
            let is_own = endpoint.has(url);
            if is_own {
                self.retries.pause().await;
            }
            let reply = endpoint.send(method, url, payload).await?;
            let (status, headers) = (reply.status(), reply.headers());
            self.retries.note_answer(replies::asked_wait(status, headers).filter(|_| is_own));
            if status.is_success() {
                return Ok(reply);
            }
            let headers = headers.clone();
            let body = replies::body(reply, MAX_REFUSAL).await.unwrap_or_default();
            let target = header(&headers, LOCATION).filter(|_| status.is_redirection());
            match (replies::failure(status, &headers, &body), target.and_then(|target| url.join(target).ok()))
            {
                (Failure::Refused(refusal), Some(target))
                    if refusal.region.is_none()
                        || endpoint.region.is_none()
                        || refusal.region == endpoint.region =>
                {
                    if url.scheme() == "https" && target.scheme() != "https" {
                        return Err(unavailable("the store redirects to an address without TLS").into());
                    }
                    *url = target;
                }
                (failure, _) => return Err(failure),
            }
        }
        Err(unavailable(format!("the store redirects more than {MAX_REDIRECTS} times")).into())
    }

    /// The error for a request about `key` that has failed for good.
    pub(crate) fn explain(&self, failure: Failure, key: &str) -> Error {
        let refusal = match failure {
            Failure::Final(error) => return error,
            Failure::Busy(cause, _) | Failure::Unreachable(cause) => {
                let error = unavailable(format!("the store is unavailable: {cause}"));
                let is_untrusted = cause.contains("UnknownIssuer");
                return if is_untrusted {
                    error.note("SSL_CERT_FILE names the certificates to trust")
                } else {
                    error
                };
            }
            Failure::Refused(refusal) => refusal,
        };
        let error = unavailable(format!("the store refuses: {refusal}"));
        match (refusal.status.as_u16(), &self.root, refusal.region) {
            _ if refusal.is_all_gone => {
                unavailable("the store has no such bucket, container, repository or revision")
            }
            (300..=400, StoreRoot::S3(_), Some(region)) => {
                error.note(format!("it says that the bucket is in the region {region}"))
            }
            (300..=399, StoreRoot::S3(_), None) => {
                error.note("the bucket may be in another region: set AWS_REGION")
            }
            (400..=403, StoreRoot::Web(_), _) if key.contains('?') => {
                error.note("the URL's signature may have expired, or be for another address")
            }
            (401 | 403, StoreRoot::Hub(_), _) => error
                .note("check the repository's name; a private or gated one needs a token that may read it"),
            (401 | 403, StoreRoot::S3(_) | StoreRoot::Google(_) | StoreRoot::Azure(_), _) => {
                error.note("check the credentials; for a public bucket set storage.anonymous")
            }
            _ => error,
        }
    }
}
