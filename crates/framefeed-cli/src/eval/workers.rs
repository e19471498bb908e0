//! Runs clones of a model on several threads, and delivers their results in order.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};

use framefeed::{Error, Result};
use framefeed_eval::{Evaluator, Parameters};

/// The jobs in flight for each thread. It bounds the memory, and rides out a long utterance.
const DEPTH: usize = 3;

/// Stops at the first error in the jobs' order, so the outcome does not depend on timing.
pub(super) fn run<Job: Send, Done: Send>(
    model: &Evaluator,
    threads: usize,
    mut jobs: impl Iterator<Item = Result<Job>>,
    work: impl Fn(&mut Evaluator, Job) -> Result<Done> + Sync,
    mut deliver: impl FnMut(Done) -> Result<()>,
) -> Result<()> {
    let (submit, queue) = mpsc::channel::<(Result<Job>, Sender<Result<Done>>)>();
    let queue = Mutex::new(queue);
    let next_job = || queue.lock().ok()?.recv().ok();
    let serve = |mut model: Evaluator| {
        while let Some((job, reply)) = next_job() {
            let done = Error::catch_panic(|| work(&mut model, job?));
            // Nobody listens after an error.
            if reply.send(done).is_err() {
                break;
            }
        }
    };
    std::thread::scope(|scope| {
        // Dropped on any way out, which ends the threads.
        let submit = submit;
        for _ in 0..threads {
            let clone = model.clone_with(Parameters::Shared, false)?;
            std::thread::Builder::new().spawn_scoped(scope, || serve(clone))?;
        }
        let mut in_flight: VecDeque<Receiver<Result<Done>>> = VecDeque::new();
        loop {
            for job in jobs.by_ref().take(DEPTH * threads - in_flight.len()) {
                let (reply, result) = mpsc::channel();
                submit.send((job, reply)).expect("the queue outlives the scope");
                in_flight.push_back(result);
            }
            let Some(oldest) = in_flight.pop_front() else { return Ok(()) };
            deliver(oldest.recv().expect("every job is answered")?)?;
        }
    })
}
