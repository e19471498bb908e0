//! The clients of one reader's stores, and the requests that are under way. A forked process starts its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};

use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Error, ErrorKind, Result};
use framefeed_io::files::remote::{Object, Wanted};
use object_store::path::Path as Key;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;

use crate::address::{self, StoreRoot};
use crate::bucket::Bucket;
use crate::clients;
use crate::disk::DiskCache;
use crate::options::{StorageOptions, Variables};
use crate::requests::{PartsRequest, Promise, UnderWay, answer, lost, merged};

/// The most threads of the runtime. Each can decrypt about a gigabyte a second.
const THREADS: usize = 4;

pub(crate) struct Connections {
    process: u32,
    options: StorageOptions,
    variables: Arc<Variables>,
    buckets: Mutex<HashMap<StoreRoot, Arc<Bucket>>>,
    runtime: Handle,
    /// It has one permit for each request that may be under way ahead.
    turns: Arc<Semaphore>,
    under_way: Mutex<UnderWay>,
    disk: Option<Arc<DiskCache>>,
}

/// All readers share one runtime for the life of the process, so that it is never shut down under a request.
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

impl Connections {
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

    fn request_for(&self, wanted: &Wanted) -> Option<(Arc<PartsRequest>, usize)> {
        lock(&self.under_way).get(wanted).and_then(|(request, place)| Some((request.upgrade()?, *place)))
    }

    pub(crate) fn fetch(&self, mut wanted: Vec<Wanted>) -> Vec<Arc<PartsRequest>> {
        let mut requests = Vec::new();
        wanted.retain(|part| self.request_for(part).map(|(request, _)| requests.push(request)).is_none());
        for parts in merged(wanted) {
            // `get` will tell what is wrong.
            let Ok((bucket, key)) = self.bucket(&parts[0].url) else { continue };
            let (promise, turns) = (Promise(Arc::default()), self.turns.clone());
            let (slot, work) = (promise.0.clone(), answer(bucket, key, parts.clone(), self.disk.clone()));
            let task = self.runtime.spawn(async move {
                let (promise, _turn) = (promise, turns.acquire().await);
                _ = promise.0.set(work.await);
            });
            let request = Arc::new(PartsRequest { answer: slot, task: task.abort_handle() });
            let mut under_way = lock(&self.under_way);
            if under_way.len() + parts.len() > under_way.capacity() {
                under_way.retain(|_, (request, _)| request.strong_count() > 0);
                let live = under_way.len();
                under_way.reserve(live);
            }
            under_way.extend(
                parts.into_iter().zip(0..).map(|(part, place)| (part, (Arc::downgrade(&request), place))),
            );
            requests.push(request);
        }
        requests
    }

    /// What nobody has asked for ahead is fetched at once. It is mostly headers, which the disk does not keep.
    pub(crate) fn get(&self, wanted: &Wanted) -> Result<(Object, Bytes)> {
        match self.request_for(wanted).map(|(request, place)| {
            request.answer.wait().clone().map(|(object, all)| (object, all[place].clone()))
        }) {
            // The store may be back by now.
            Some(Err(error)) if error.kind() == ErrorKind::Unavailable => {}
            Some(answer) => return answer,
            None => {}
        }
        self.ask(&wanted.url, |bucket, key| {
            let part = wanted.part.clone();
            async move { bucket.get(&key, part).await }
        })
    }
}
