//! What one process has: its threads, its clients, and the requests that are under way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};

use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, Result};
use object_store::path::Path as Key;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;

use crate::address::{self, Root};
use crate::bucket::Bucket;
use crate::disk::DiskCache;
use crate::requests::UnderWay;
use crate::{StorageOptions, Variables, clients};

/// Each can decrypt about a gigabyte a second.
const THREADS: usize = 4;

pub(crate) struct Session {
    process: u32,
    options: StorageOptions,
    variables: Arc<Variables>,
    buckets: Mutex<HashMap<Root, Arc<Bucket>>>,
    pub(crate) runtime: Handle,
    /// One for each request that may be under way ahead.
    pub(crate) turns: Arc<Semaphore>,
    pub(crate) under_way: Mutex<UnderWay>,
    pub(crate) disk: Option<Arc<DiskCache>>,
}

/// One for the whole life of a process, so that none is ever shut down under a request.
fn runtime() -> Result<Handle> {
    static RUNTIME: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut known = lock(&RUNTIME);
    if let Some((_, runtime)) = known.filter(|&(process, _)| process == std::process::id()) {
        return Ok(runtime.handle().clone());
    }
    // A program that has chosen its own provider keeps it.
    #[allow(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and compiles in a fraction of the time"
    )]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, THREADS));
    let runtime = Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("framefeed-store")
        .enable_all()
        .build()?;
    Ok(known.insert((std::process::id(), Box::leak(Box::new(runtime)))).1.handle().clone())
}

pub(crate) fn lost() -> Error {
    Error::new(ErrorKind::Panic, "a request to a store has ended without a result").fatal()
}

impl Session {
    pub(crate) fn start(options: &StorageOptions) -> Result<Self> {
        options.validate()?;
        Ok(Self {
            process: std::process::id(),
            options: options.clone(),
            variables: Arc::new(clients::complete(
                options.variables.clone().unwrap_or_else(Variables::of_process),
            )),
            buckets: Mutex::default(),
            runtime: runtime()?,
            turns: Arc::new(Semaphore::new(options.connections)),
            under_way: Mutex::default(),
            disk: options
                .cache
                .clone()
                .map(|folder| Arc::new(DiskCache::new(folder, options.cache_mb << 20))),
        })
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    pub(crate) fn bucket(&self, url: &str) -> Result<(Arc<Bucket>, Key)> {
        let (root, key) = address::split(url)?;
        let mut buckets = lock(&self.buckets);
        if let Some(bucket) = buckets.get(&root) {
            return Ok((bucket.clone(), key));
        }
        let bucket =
            Bucket::new(root.clone(), &self.options, self.variables.clone()).map_err(Error::fatal)?;
        Ok((buckets.entry(root).or_insert(Arc::new(bucket)).clone(), key))
    }

    /// Waits for a request. The caller may itself be within another runtime.
    pub(crate) fn ask<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        url: &str,
        request: impl FnOnce(Arc<Bucket>, Key) -> F,
    ) -> Result<T> {
        let (bucket, key) = self.bucket(url)?;
        let (request, (sender, reply)) = (request(bucket, key), mpsc::sync_channel(1));
        self.runtime.spawn(async move { _ = sender.send(request.await) });
        reply.recv().unwrap_or_else(|_| Err(lost()))
    }
}
