//! The three requests that one bucket, web server or repository is asked.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use framefeed_core::sync::{ReadOnce, lock};
use framefeed_core::{Bytes, Error, ErrorKind, Result};
use framefeed_io::files::remote::{self, Object};
use futures_util::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{Error as StoreError, GetOptions, ObjectMeta, ObjectStore};
use xxhash_rust::xxh3::xxh3_64;

use crate::address::StoreRoot;
use crate::{StorageOptions, Variables, clients, faults, hub};

/// For so long after a request has failed for good, others are tried only once. Otherwise each of a thousand shards
/// would wait out its retries before anyone heard of the outage.
const DOWN_FOR: Duration = Duration::from_secs(5);
/// The limit on an object that is fetched without knowing its size, since it is held on the heap.
const MAX_WHOLE: u64 = 4 << 30;

pub(crate) struct Bucket {
    root: StoreRoot,
    options: StorageOptions,
    variables: Arc<Variables>,
    patient: Box<dyn ObjectStore>,
    hasty: ReadOnce<Box<dyn ObjectStore>>,
    failed: Mutex<Option<Instant>>,
}

fn object_of(meta: &ObjectMeta) -> Object {
    let time = (meta.last_modified.timestamp() != 0).then(|| meta.last_modified.to_string());
    let tag = meta.e_tag.as_ref().map(|tag| tag.trim_start_matches("W/").into()).or(time);
    Object { size: meta.size, version: tag.map_or(0, |tag| xxh3_64(tag.as_bytes())) }
}

impl Bucket {
    pub(crate) fn new(root: StoreRoot, options: &StorageOptions, variables: Arc<Variables>) -> Result<Self> {
        let patient = clients::build(&root, &variables, options, options.retries)?;
        Ok(Self {
            root,
            options: options.clone(),
            variables,
            patient,
            hasty: ReadOnce::default(),
            failed: Mutex::default(),
        })
    }

    fn client(&self) -> Result<&dyn ObjectStore> {
        if lock(&self.failed).is_none_or(|failed| failed.elapsed() > DOWN_FOR) {
            return Ok(&*self.patient);
        }
        Ok(&**self.hasty.get_or_read(|| clients::build(&self.root, &self.variables, &self.options, 0))?)
    }

    /// `None` if there is no such object.
    fn judge<T>(&self, outcome: object_store::Result<T>) -> Result<Option<T>> {
        let is_down = matches!(outcome, Err(StoreError::Generic { .. }));
        *lock(&self.failed) = is_down.then(Instant::now);
        match outcome {
            Ok(done) => Ok(Some(done)),
            Err(StoreError::NotFound { source, .. }) if faults::says_all_is_gone(&source.to_string()) => {
                Err(gone())
            }
            Err(StoreError::NotFound { .. }) => Ok(None),
            Err(StoreError::NotSupported { .. }) => {
                Err(Error::config("the server does not serve ranges of a file").fatal())
            }
            Err(error @ (StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. })) => {
                Err(self
                    .unavailable("refuses", &error)
                    .note("check the credentials; for a public bucket set storage.anonymous"))
            }
            Err(error) => Err(self.unavailable("is unavailable", &error)),
        }
    }

    fn unavailable(&self, how: &str, error: &(dyn std::error::Error + 'static)) -> Error {
        Error::new(
            ErrorKind::Unavailable,
            format!("the store {how}: {}", faults::cause(error, &self.variables)),
        )
    }

    pub(crate) async fn head(&self, key: &Key) -> Result<Option<Object>> {
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        let reply = self.client()?.get_opts(key, GetOptions { head: true, ..Default::default() }).await;
        Ok(self.judge(reply)?.map(|reply| object_of(&reply.meta)))
    }

    pub(crate) async fn list(&self, folder: &Key) -> Result<Option<Vec<String>>> {
        let keys: Vec<String> = match &self.root {
            StoreRoot::Web(_) => return Ok(None),
            StoreRoot::Hub(repository) => self.list_repository(repository, folder).await?,
            _ => {
                let listed =
                    self.client()?.list(Some(folder)).map_ok(|meta| (String::from(meta.location), meta.size));
                let all: Vec<_> = self.judge(listed.try_collect().await)?.unwrap_or_default();
                without_markers(all)
            }
        };
        let start = if folder.as_ref().is_empty() { String::new() } else { format!("{folder}/") };
        let mut names: Vec<_> =
            keys.iter().filter_map(|key| key.strip_prefix(&start)).map(String::from).collect();
        names.sort();
        Ok(Some(names))
    }

    async fn list_repository(&self, repository: &hub::Repository, folder: &Key) -> Result<Vec<String>> {
        let headers = hub::headers(self.variables.get("HF_TOKEN").filter(|_| !self.options.anonymous))?;
        let client = reqwest::Client::builder()
            .default_headers(headers)
            .timeout(Duration::from_secs(self.options.timeout_seconds));
        let client = client.build().map_err(|error| self.unavailable("is unavailable", &error))?;
        let mut tries = 0;
        loop {
            match repository.list(&client, &self.variables, folder.as_ref()).await {
                Err(error) if tries < self.options.retries && may_pass(&*error) => tries += 1,
                listed => {
                    return listed
                        .map_err(|error| self.unavailable("is unavailable", &*error))?
                        .ok_or_else(gone);
                }
            }
            tokio::time::sleep(Duration::from_millis(50 << tries.min(8))).await;
        }
    }

    /// Fails if an object is missing because its whole bucket is. A reply to `HEAD` has no body to tell that, and
    /// the Hub tells it in a header.
    pub(crate) async fn check_is_there(&self, key: &Key) -> Result<()> {
        self.list(key).await.err().filter(is_gone).map_or(Ok(()), Err)
    }

    /// Some bytes of one version, or else all of the object as it is now.
    pub(crate) async fn get(&self, key: &Key, part: Option<(Object, Range<u64>)>) -> Result<(Object, Bytes)> {
        let (expected, client) = (part.as_ref().map(|(object, _)| *object), self.client()?);
        let options = GetOptions { range: part.map(|(_, range)| range.into()), ..Default::default() };
        let outcome = async {
            let reply = client.get_opts(key, options).await?;
            let (found, len) = (object_of(&reply.meta), reply.range.end - reply.range.start);
            let is_wanted = expected.map_or(len <= MAX_WHOLE, |expected| expected == found);
            Ok((found, len, if is_wanted { Some(reply.bytes().await?) } else { None }))
        };
        let outcome = self.judge(outcome.await);
        if let (Ok(None), StoreRoot::Hub(_)) = (&outcome, &self.root) {
            self.check_is_there(key).await?;
        }
        match (outcome, expected) {
            (Ok(Some((found, len, Some(bytes)))), _) if bytes.len() as u64 == len => Ok((found, bytes)),
            (Ok(Some((.., Some(_)))), _) => {
                Err(Error::new(ErrorKind::Unavailable, "the store's reply has another length than it says"))
            }
            (Ok(Some((found, ..))), None) => Err(Error::new(
                ErrorKind::Limit,
                format!("the object has {} bytes, above the limit of {MAX_WHOLE}", found.size),
            )),
            (Ok(None), None) => Err(missing()),
            (Ok(_), Some(_)) => Err(remote::changed()),
            // A range past the end of a shorter version fails like anything else.
            (Err(error), Some(_))
                if !is_gone(&error) && self.head(key).await.is_ok_and(|now| now != expected) =>
            {
                Err(remote::changed())
            }
            (Err(error), _) => Err(error),
        }
    }
}

pub(crate) fn missing() -> Error {
    Error::new(ErrorKind::Io, "there is no such object")
}

fn gone() -> Error {
    Error::new(ErrorKind::Unavailable, "the store has no such bucket, container, repository or revision")
}

fn is_gone(error: &Error) -> bool {
    error.message() == gone().message()
}

fn may_pass(error: &(dyn std::error::Error + 'static)) -> bool {
    let status = error.downcast_ref::<reqwest::Error>().map(reqwest::Error::status);
    status.is_some_and(|status| status.is_none_or(|status| status.is_server_error() || status == 429))
}

/// Some tools make an empty object for each folder.
fn without_markers(mut objects: Vec<(String, u64)>) -> Vec<String> {
    objects.sort();
    let has_contents = |key: &str| {
        let start = format!("{key}/");
        objects
            .get(objects.partition_point(|(other, _)| *other < start))
            .is_some_and(|(next, _)| next.starts_with(&start))
    };
    objects.iter().filter(|(key, size)| *size > 0 || !has_contents(key)).map(|(key, _)| key.clone()).collect()
}
