//! What a reader will soon need, so that it can be on its way meanwhile.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_core::sync::lock;

use crate::cancellation::Cancellation;
use crate::files::remote::{StoreHandle, Wanted};

/// What a whole object is taken to cost before its size is known.
const USUAL_OBJECT: u64 = 256 << 10;

type Held = Box<dyn Any + Send + Sync>;

/// Collects what is to be read ahead.
///
/// Local files are asked for a window at a time, and the system keeps them. Objects and packed pieces are asked for
/// batch by batch, and a [`Lease`] keeps them. So each of the two has hints of its own, which ignore the other.
pub struct Hints {
    is_for_disk: bool,
    wanted: Vec<(StoreHandle, Vec<Wanted>)>,
    lease: Lease,
}

impl Hints {
    /// Hints on local files, which take effect at once.
    pub fn for_disk() -> Self {
        Self { is_for_disk: true, ..Self::for_stores() }
    }

    /// Hints on objects and packed pieces, which need a [`start`](Self::start).
    pub fn for_stores() -> Self {
        Self { is_for_disk: false, wanted: Vec::new(), lease: Lease::default() }
    }

    /// Whether they are on local files.
    pub fn is_for_disk(&self) -> bool {
        self.is_for_disk
    }

    /// Starts to fetch what has been asked for. Near ranges become one request.
    pub fn start(mut self) -> Lease {
        for (store, wanted) in self.wanted {
            self.lease.held.extend(store.get().map(|store| store.fetch(wanted)));
        }
        self.lease
    }

    pub(crate) fn ask(&mut self, store: &StoreHandle, wanted: Wanted) {
        if self.is_for_disk {
            return;
        }
        self.count(wanted.part.as_ref().map_or(USUAL_OBJECT, |(_, range)| range.end - range.start));
        match self.wanted.iter_mut().find(|(known, _)| known.is(store)) {
            Some((_, all)) => all.push(wanted),
            None => self.wanted.push((store.clone(), vec![wanted])),
        }
    }

    /// Counts bytes that will be needed towards the budget of reading ahead, so that the reader looks further only
    /// while there is room.
    pub fn count(&mut self, bytes: u64) {
        self.lease.bytes += bytes;
    }

    /// Has a helper run `work`, unless the lease ends first. The lease keeps the result.
    pub(crate) fn run<T: Any + Send + Sync>(
        &mut self,
        helpers: &Helpers,
        work: impl FnOnce() -> T + Send + 'static,
    ) {
        let result = Arc::new(OnceLock::new());
        let slot = Arc::downgrade(&result);
        self.lease.held.push(Box::new(result));
        let cancellation = Cancellation::current();
        helpers.run(Box::new(move || _ = slot.upgrade().map(|slot| slot.set(cancellation.govern(work)))));
    }
}

/// Requests that are under way or done. Dropping it ends them, and frees their bytes.
#[derive(Default)]
pub struct Lease {
    held: Vec<Held>,
    bytes: u64,
}

impl Lease {
    /// About the bytes that it holds once all have come.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

type Job = Box<dyn FnOnce() + Send>;

/// Threads that take jobs in order. They start when there are jobs, and end when there are none.
#[derive(Clone)]
pub(crate) struct Helpers {
    most: usize,
    queue: Arc<Mutex<JobQueue>>,
}

#[derive(Default)]
struct JobQueue {
    jobs: VecDeque<Job>,
    threads: usize,
    /// The process that has those threads. A forked one starts its own.
    process: u32,
}

impl Helpers {
    pub(crate) fn new(most: usize) -> Self {
        Self { most, queue: Arc::default() }
    }

    fn run(&self, job: Job) {
        let mut queue = lock(&self.queue);
        if queue.process != std::process::id() {
            std::mem::forget(std::mem::replace(
                &mut *queue,
                JobQueue { process: std::process::id(), ..JobQueue::default() },
            ));
        }
        queue.jobs.push_back(job);
        if queue.threads < self.most {
            let own = self.clone();
            let started = std::thread::Builder::new().name("framefeed-helper".into()).spawn(move || {
                while let Some(job) = own.next_job() {
                    // The thread that needs the result does the same work, and reports what goes wrong.
                    _ = catch_unwind(AssertUnwindSafe(job));
                }
            });
            queue.threads += usize::from(started.is_ok());
        }
    }

    fn next_job(&self) -> Option<Job> {
        let mut queue = lock(&self.queue);
        let job = queue.jobs.pop_front();
        queue.threads -= usize::from(job.is_none());
        job
    }
}
