//! The clients of one reader's stores, and the requests that are under way. A forked process starts its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use framefeed_core::sync::lock;
use framefeed_core::{Bytes, ErrorKind, Result};
use framefeed_io::Cancellation;
use framefeed_io::files::remote::{Object, Wanted};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;

use crate::address::{self, StoreRoot};
use crate::bucket::Bucket;
use crate::disk::DiskCache;
use crate::options::{StorageOptions, Variables};
use crate::pending::{Pending, given_up};
use crate::requests::{PartsRequest, UnderWay, answer, merged};
use crate::service::Service;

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
            variables: Arc::new(options.variables.clone().unwrap_or_else(Variables::of_process)),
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

    fn bucket(&self, url: &str) -> Result<(Arc<Bucket>, String)> {
        let (root, key) = address::split(url)?;
        let new =
            |root: &StoreRoot| Bucket::new(Service::new(root.clone(), &self.options, self.variables.clone()));
        Ok((lock(&self.buckets).entry(root).or_insert_with_key(|root| new(root).into()).clone(), key))
    }

    /// Makes a request, and waits for it.
    pub(crate) fn ask<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        url: &str,
        request: impl FnOnce(Arc<Bucket>, String) -> F,
    ) -> Result<T> {
        if Cancellation::current().has_cut_short() {
            return Err(given_up());
        }
        let (bucket, key) = self.bucket(url)?;
        let request = request(bucket, key);
        Pending::start(&self.runtime, async { request.await.map(Some) })
            .wait(|answer| answer.take().expect("it is taken once"))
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
            let (asked, disk, turns) = (parts.clone(), self.disk.clone(), self.turns.clone());
            let request = Arc::new(Pending::start(&self.runtime, async move {
                let _turn = turns.acquire().await;
                // Most requests wait for their turn, so the large state of one is allocated only now.
                Box::pin(answer(bucket, key, asked, disk)).await
            }));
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
        match self
            .request_for(wanted)
            .map(|(request, place)| request.wait(|(object, all)| (*object, all[place].clone())))
        {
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
