//! Writes and removes objects. A large one goes up in blocks, and appears only once the store has joined them.

use std::fmt::Write;
use std::sync::Arc;

use framefeed_core::{Bytes, Error, Result};
use http::header::ETAG;
use http::{HeaderMap, Method, StatusCode};
use reqsign_core::hash::base64_encode;
use tokio::task::JoinSet;

use crate::address::{StoreRoot, in_path, in_query};
use crate::faults::{Failure, unavailable};
use crate::providers::Payload;
use crate::replies::{self, header};
use crate::service::Service;

const BLOCK: usize = 8 << 20;
/// S3 and Google take no more blocks, so those of a very large object are longer.
const MAX_BLOCKS: usize = 10_000;
const BLOCKS_AT_ONCE: usize = 4;
const MAX_REPLY: u64 = 1 << 20;

/// An object that is to be written or removed.
#[derive(Clone)]
pub(crate) struct Upload {
    service: Arc<Service>,
    key: Arc<str>,
}

/// The text of the first element of a reply with this name.
pub(crate) fn element(body: &[u8], name: &str) -> Option<String> {
    let text = str::from_utf8(body).ok()?.split_once(&format!("<{name}>"))?.1.split_once('<')?.0;
    Some(quick_xml::escape::unescape(text).ok()?.into())
}

impl Upload {
    pub(crate) fn new(service: Arc<Service>, key: &str) -> Result<Self> {
        match service.root {
            StoreRoot::Web(_) | StoreRoot::Hub(_) => {
                Err(Error::config("only s3://, gs:// and az:// can be written to"))
            }
            _ if key.is_empty() => Err(Error::config("the URL names a bucket, but no object in it")),
            _ => Ok(Self { service, key: key.into() }),
        }
    }

    async fn send(
        &self,
        method: Method,
        query: &str,
        payload: Payload,
    ) -> Result<(HeaderMap, Bytes), Failure> {
        let url = |base: &str| format!("{base}/{}{query}", in_path(&self.key));
        let attempt = || async {
            let reply = self.service.send(&method, url, &payload).await?;
            let (headers, body) = (reply.headers().clone(), replies::body(reply, MAX_REPLY).await?);
            // S3 starts its reply before it has joined the blocks, and tells of a failure in the body.
            match element(&body, "Code") {
                Some(_) => Err(replies::failure(StatusCode::INTERNAL_SERVER_ERROR, &headers, &body)),
                None => Ok((headers, body)),
            }
        };
        self.service.retries.persist(attempt).await
    }

    fn explain(&self, failure: Failure) -> Error {
        self.service.explain(failure, &self.key).context("cannot write")
    }

    pub(crate) async fn remove(&self) -> Result<()> {
        match self.send(Method::DELETE, "", Payload::None).await {
            Err(failure) if !failure.is_missing() => Err(self.explain(failure)),
            _ => Ok(()),
        }
    }

    pub(crate) async fn put(&self, bytes: Bytes) -> Result<()> {
        let sent = match (bytes.len() > BLOCK, &self.service.root) {
            (false, _) => self.send(Method::PUT, "", Payload::body(bytes)).await.map(drop),
            (true, StoreRoot::Azure(_)) => self.put_block_list(bytes).await,
            (true, _) => self.put_multipart(bytes).await,
        };
        sent.map_err(|failure| self.explain(failure))
    }

    /// Gives the ETag of each block. `query` takes a block's number, from 1.
    async fn put_blocks(
        &self,
        bytes: Bytes,
        query: impl Fn(usize) -> String,
    ) -> Result<Vec<String>, Failure> {
        let mut blocks = bytes.chunks(BLOCK.max(bytes.len().div_ceil(MAX_BLOCKS))).enumerate();
        let (mut tags, mut under_way) = (vec![String::new(); blocks.len()], JoinSet::new());
        loop {
            for (place, block) in blocks.by_ref().take(BLOCKS_AT_ONCE - under_way.len()) {
                let (upload, query, block) = (self.clone(), query(place + 1), bytes.slice_ref(block));
                under_way.spawn(async move {
                    (place, upload.send(Method::PUT, &query, Payload::body(block)).await)
                });
            }
            let Some(ended) = under_way.join_next().await else { return Ok(tags) };
            let (place, reply) = ended.map_err(Error::external)?;
            tags[place] = header(&reply?.0, ETAG).unwrap_or_default().into();
        }
    }

    /// Two writers of the same bytes give their blocks the same names, so neither loses one to the other.
    async fn put_block_list(&self, bytes: Bytes) -> Result<(), Failure> {
        let name = |number: usize| base64_encode(format!("{number:06}").as_bytes());
        let query = |number| format!("?comp=block&blockid={}", in_query(&name(number)));
        let mut list = String::from("<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
        for number in 1..=self.put_blocks(bytes, query).await?.len() {
            _ = write!(list, "<Latest>{}</Latest>", name(number));
        }
        self.send(Method::PUT, "?comp=blocklist", Payload::body((list + "</BlockList>").into()))
            .await
            .map(drop)
    }

    async fn put_multipart(&self, bytes: Bytes) -> Result<(), Failure> {
        let (_, reply) = self.send(Method::POST, "?uploads", Payload::body(Bytes::new())).await?;
        let id = element(&reply, "UploadId").ok_or_else(|| unavailable("the store has started no upload"))?;
        let id = format!("uploadId={}", in_query(&id));
        let complete = async {
            let tags = self.put_blocks(bytes, |number| format!("?partNumber={number}&{id}")).await?;
            let mut list = String::from("<CompleteMultipartUpload>");
            for (number, tag) in (1..).zip(tags) {
                let tag = quick_xml::escape::partial_escape(tag);
                _ = write!(list, "<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
            }
            let list = Payload::body((list + "</CompleteMultipartUpload>").into());
            self.send(Method::POST, &format!("?{id}"), list).await.map(drop)
        };
        let outcome = complete.await;
        if outcome.is_err() {
            // A store charges for the blocks of an upload until it is ended.
            _ = self.send(Method::DELETE, &format!("?{id}"), Payload::None).await;
        }
        outcome
    }
}
