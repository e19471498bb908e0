//! Runs jobs on several threads, and delivers their results in order.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use framefeed_core::sync::{lock, unpoisoned};
use framefeed_core::{Error, Result};
use framefeed_io::Cancellation;

/// The longest that a ready result waits for others to join it.
const GATHERING: Duration = Duration::from_micros(500);

enum JobResult<T> {
    Pending,
    Done(Result<T>),
    /// There are no more jobs.
    End,
}

struct ResultQueue<T> {
    /// One for each job that has been started and not delivered.
    slots: VecDeque<JobResult<T>>,
    delivered: usize,
    stopped: bool,
    /// The results in a row at which a waiting caller is woken.
    wake_at: usize,
    /// The workers that wait for room.
    resting: usize,
}

struct SharedQueue<T> {
    queue: Mutex<ResultQueue<T>>,
    depth: usize,
    has_room: Condvar,
    has_result: Condvar,
}

/// The workers are threads of their own, not rayon's. A job may wait for a chunk that another is
/// loading, and a loader that used rayon could otherwise steal the very job that waits for it.
pub(crate) struct Prefetcher<T> {
    shared: Arc<SharedQueue<T>>,
    workers: Vec<JoinHandle<()>>,
    cancellation: Cancellation,
}

impl<T: Send + 'static> Prefetcher<T> {
    /// Starts `threads` workers, which keep up to `depth` results ready or under way. Each gets its
    /// own function from `worker`. The first error or panic is the last result. They work under the
    /// caller's cancellation, which stopping them cancels.
    pub(crate) fn start<J, W: FnMut(J) -> Result<T> + Send + 'static>(
        jobs: impl Iterator<Item = Result<J>> + Send + 'static,
        mut worker: impl FnMut() -> W,
        threads: usize,
        depth: usize,
    ) -> Result<Self> {
        let queue = Mutex::new(ResultQueue {
            slots: VecDeque::new(),
            delivered: 0,
            stopped: false,
            wake_at: 1,
            resting: 0,
        });
        let shared =
            Arc::new(SharedQueue { queue, depth, has_room: Condvar::new(), has_result: Condvar::new() });
        let jobs = Arc::new(Mutex::new((0, Some(jobs))));
        let mut prefetcher = Self { shared, workers: Vec::new(), cancellation: Cancellation::current() };
        for _ in 0..threads {
            let (shared, jobs, mut work) = (prefetcher.shared.clone(), jobs.clone(), worker());
            let run = move || {
                while shared.reserve() {
                    let (ticket, job) = take_job(&mut lock(&jobs));
                    shared.deposit(
                        ticket,
                        job.map_or(JobResult::End, |job| JobResult::Done(Error::catch_panic(|| work(job?)))),
                    );
                }
            };
            let (thread, cancellation) =
                (std::thread::Builder::new().name("framefeed-fill".into()), prefetcher.cancellation.clone());
            prefetcher.workers.push(thread.spawn(move || cancellation.govern(run))?);
        }
        Ok(prefetcher)
    }

    /// Waits until [`next`](Self::next) would return at once; false if `timeout` comes first.
    pub(crate) fn wait(&self, timeout: Duration) -> bool {
        let queue = self.gather(GATHERING.min(timeout));
        let waited = self.shared.has_result.wait_timeout_while(queue, timeout, |queue| queue.is_pending());
        !unpoisoned(waited).0.is_pending()
    }

    /// Waking a thread costs as much as filling a small batch, so a caller that has caught up waits
    /// a moment for several.
    fn gather(&self, moment: Duration) -> MutexGuard<'_, ResultQueue<T>> {
        let mut queue = lock(&self.shared.queue);
        if queue.is_pending() && queue.delivered > 0 && self.shared.depth >= 8 {
            queue.wake_at = self.shared.depth / 4;
            queue = unpoisoned(self.shared.has_result.wait_timeout(queue, moment)).0;
            queue.wake_at = 1;
        }
        queue
    }

    pub(crate) fn next(&self) -> Option<Result<T>> {
        let queue = self.gather(GATHERING);
        let mut queue = unpoisoned(self.shared.has_result.wait_while(queue, |queue| queue.is_pending()));
        let Some(JobResult::Done(result)) =
            queue.slots.pop_front_if(|slot| matches!(slot, JobResult::Done(_)))
        else {
            return None;
        };
        queue.delivered += 1;
        // A notification is a system call even if no thread waits.
        let wake = queue.resting > 0;
        drop(queue);
        if wake {
            self.shared.has_room.notify_one();
        }
        Some(result)
    }
}

fn take_job<J>(
    (tickets, jobs): &mut (usize, Option<impl Iterator<Item = Result<J>>>),
) -> (usize, Option<Result<J>>) {
    let job = Error::catch_panic(|| jobs.as_mut().and_then(Iterator::next).transpose()).transpose();
    if !matches!(job, Some(Ok(_))) {
        *jobs = None;
    }
    *tickets += 1;
    (*tickets - 1, job)
}

impl<T> ResultQueue<T> {
    fn is_pending(&self) -> bool {
        self.slots.front().is_none_or(|slot| matches!(slot, JobResult::Pending))
    }
}

impl<T> SharedQueue<T> {
    /// Waits for room for one more result; false once no more are wanted.
    fn reserve(&self) -> bool {
        let is_full = |queue: &mut ResultQueue<T>| !queue.stopped && queue.slots.len() >= self.depth;
        let mut queue = lock(&self.queue);
        queue.resting += 1;
        queue = unpoisoned(self.has_room.wait_while(queue, is_full));
        queue.resting -= 1;
        if !queue.stopped {
            queue.slots.push_back(JobResult::Pending);
        }
        !queue.stopped
    }

    fn deposit(&self, ticket: usize, slot: JobResult<T>) {
        let is_last = !matches!(slot, JobResult::Done(Ok(_)));
        let mut queue = lock(&self.queue);
        let place = ticket - queue.delivered;
        queue.slots[place] = slot;
        let ready = queue
            .slots
            .iter()
            .take(queue.wake_at)
            .take_while(|slot| !matches!(slot, JobResult::Pending))
            .count();
        let wake = is_last || ready == queue.wake_at;
        drop(queue);
        if wake {
            self.has_result.notify_all();
        }
        if is_last {
            self.stop();
        }
    }

    fn stop(&self) {
        lock(&self.queue).stopped = true;
        self.has_room.notify_all();
    }
}

impl<T> Prefetcher<T> {
    /// Stops the workers and waits for them. The results that are ready stay until it is dropped.
    ///
    /// It tells whether one of them has given up waiting for a store.
    pub(crate) fn halt(&mut self) -> bool {
        self.shared.stop();
        self.cancellation.cancel();
        for worker in self.workers.drain(..) {
            // A job's panic has been caught and delivered.
            let _ = worker.join();
        }
        self.cancellation.has_cut_short()
    }
}

impl<T> Drop for Prefetcher<T> {
    fn drop(&mut self) {
        self.halt();
    }
}
