//! Lets any path of framefeed's be a URL: `s3://`, `gs://`, `az://`, `https://` or `hf://`.
//!
//! [`ObjectStores`] is the [`Store`] of an [`Io`](framefeed_io::Io). The crate `framefeed` gives each reader one when
//! it has the feature `storage`. Credentials come from each store's usual variables.
//!
//! ```no_run
//! use framefeed_storage::{ObjectStores, StorageOptions};
//!
//! let stores = ObjectStores::new(StorageOptions::default().anonymous(true));
//! let list = framefeed_io::Io::default().with_store(stores).read_text("s3://bucket/train.list".as_ref())?;
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod address;
mod bucket;
mod connections;
mod copies;
mod disk;
mod faults;
mod hub_cache;
mod listing;
mod options;
mod pending;
mod providers;
mod replies;
mod requests;
mod retries;
mod service;
mod upload;

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};

use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Result};
use framefeed_io::files::remote::{Object, Store, Wanted, shown};

use self::address::StoreRoot;
use self::connections::Connections;
pub use self::options::{StorageOptions, Variables};

/// All the stores that URLs can name. It connects to each when it is first asked for something there.
pub struct ObjectStores {
    options: StorageOptions,
    connections: Mutex<Option<Arc<Connections>>>,
}

impl ObjectStores {
    /// It makes no request. If `options` are out of range, every request fails.
    pub fn new(options: StorageOptions) -> Self {
        Self { options, connections: Mutex::default() }
    }

    fn connections(&self) -> Result<Arc<Connections>> {
        let mut connections = lock(&self.connections);
        // A forked process has none of its parent's threads, and must leave its connections alone.
        std::mem::forget(connections.take_if(|connections| connections.is_inherited()));
        match &*connections {
            Some(connections) => Ok(connections.clone()),
            None => Ok(connections.insert(Arc::new(Connections::start(&self.options)?)).clone()),
        }
    }
}

impl Drop for ObjectStores {
    fn drop(&mut self) {
        std::mem::forget(lock(&self.connections).take_if(|connections| connections.is_inherited()));
    }
}

impl Store for ObjectStores {
    fn head(&self, url: &str) -> Result<Option<Object>> {
        static WARNING: Once = Once::new();
        let object = self.connections()?.ask(url, |bucket, key| async move { bucket.head(&key).await })?;
        if object.is_some_and(|object| object.version == 0) {
            WARNING.call_once(|| {
                log::warn!(
                    "{} has no ETag and no date, so it is not cached, and a change to it may go unseen",
                    shown(url.as_ref()).display()
                )
            });
        }
        Ok(object)
    }

    fn list(&self, url: &str) -> Result<Option<Vec<String>>> {
        self.connections()?.ask(url, |bucket, key| async move { bucket.list(&key).await })
    }

    fn get(&self, wanted: &Wanted) -> Result<(Object, Bytes)> {
        self.connections()?.get(wanted)
    }

    fn fetch(&self, wanted: Vec<Wanted>) -> Box<dyn Any + Send + Sync> {
        Box::new(self.connections().map(|connections| connections.fetch(wanted)).ok())
    }

    fn put(&self, url: &str, bytes: Bytes) -> Result<()> {
        self.connections()?.ask(url, |bucket, key| async move { bucket.upload(&key)?.put(bytes).await })
    }

    fn remove(&self, url: &str) -> Result<()> {
        self.connections()?.ask(url, |bucket, key| async move { bucket.upload(&key)?.remove().await })
    }

    fn local_copy(&self, url: &str) -> Result<Option<PathBuf>> {
        let (StoreRoot::Hub(repository), key) = address::split(url)? else {
            return Ok(self.head(url)?.map(|_| url.into()));
        };
        let variables = self.options.variables.clone().unwrap_or_else(Variables::of_process);
        hub_cache::HubFile { url, repository: &repository, key: &key, variables: &variables }.local_copy(self)
    }
}

/// Gives a reply's head and body to every reader of replies, for the fuzzer.
#[doc(hidden)]
pub fn read_reply(head: &str, body: &[u8]) {
    let header = |(name, value): (&str, &str)| Some((name.parse().ok()?, value.parse().ok()?));
    let headers = head.lines().filter_map(|line| header(line.split_once(':')?)).take(100).collect();
    for status in [200, 206, 404, 429].into_iter().flat_map(http::StatusCode::from_u16) {
        _ = (replies::ObjectFacts::of(status, &headers), replies::failure(status, &headers, body));
    }
    upload::element(body, "UploadId");
    providers::aws_files::without_indentation(body);
    for form in [listing::Listing::S3, listing::Listing::Azure, listing::Listing::Hub(String::new())] {
        _ = form.read(&headers, body).map(|page| listing::names_below("", page.objects));
    }
}
