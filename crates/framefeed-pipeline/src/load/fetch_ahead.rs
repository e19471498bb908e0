//! Asks stores for what the fill will need, far enough ahead to hide their latency and within a budget.

use std::collections::VecDeque;

use framefeed_core::Result;
use framefeed_io::{Hints, Lease};
use framefeed_randomizer::PlannedBatch;

use super::windows::{OpenWindow, SequenceInWindow, WindowData};

/// The most batches, or chunks, that are asked for ahead, however small they are.
const MOST_AHEAD: usize = 1024;
/// The batches that are asked for with each that is taken, so that the first need not wait for all.
const RAMP: usize = 8;

/// What has been asked for and not yet taken.
struct RequestQueue<T> {
    items: VecDeque<(T, Lease)>,
    bytes: u64,
    budget: u64,
}

impl<T> RequestQueue<T> {
    fn new(budget: u64) -> Self {
        Self { items: VecDeque::new(), bytes: 0, budget }
    }

    /// What needs no request is no reason to look further.
    fn has_room(&self) -> bool {
        self.items.is_empty() || (0 < self.bytes && self.bytes < self.budget && self.items.len() < MOST_AHEAD)
    }

    fn push(&mut self, item: T, lease: Lease) {
        self.bytes += lease.bytes();
        self.items.push_back((item, lease));
    }

    fn pop(&mut self) -> Option<(T, Lease)> {
        self.items.pop_front().inspect(|(_, lease)| self.bytes -= lease.bytes())
    }
}

/// The batches of a plan, each with the requests for the sequences that start in it.
pub(crate) struct BatchesAhead<P> {
    /// `None` once it has ended or failed.
    plan: Option<P>,
    queue: RequestQueue<Result<PlannedBatch<OpenWindow>>>,
}

impl<P> BatchesAhead<P> {
    /// With a budget of 0 it asks for nothing.
    pub(crate) fn new(plan: P, budget: u64) -> Self {
        Self { plan: Some(plan), queue: RequestQueue::new(budget) }
    }
}

fn ask_for(planned: &PlannedBatch<OpenWindow>) -> Lease {
    let (pieces, windows) = (planned.pieces(), planned.windows());
    let mut hints = Hints::for_stores();
    for (window, number) in windows.into_iter().zip(0..) {
        let own = pieces.iter().filter(|piece| piece.window == number && piece.first == 0);
        window.data().data.hint(own.map(SequenceInWindow::from), &mut hints);
    }
    hints.start()
}

impl<P: Iterator<Item = Result<PlannedBatch<OpenWindow>>>> Iterator for BatchesAhead<P> {
    type Item = Result<(PlannedBatch<OpenWindow>, Lease)>;

    fn next(&mut self) -> Option<Self::Item> {
        for _ in 0..RAMP {
            let Some(plan) = self.plan.as_mut().filter(|_| self.queue.has_room()) else { break };
            let planned = plan.next();
            self.plan.take_if(|_| !matches!(planned, Some(Ok(_))));
            let Some(planned) = planned else { break };
            let lease = planned.as_ref().ok().filter(|_| self.queue.budget > 0).map(ask_for);
            self.queue.push(planned, lease.unwrap_or_default());
        }
        self.queue.pop().map(|(planned, lease)| planned.map(|planned| (planned, lease)))
    }
}

/// Shuffled frames come from all over their window, so all of it is fetched and kept, chunk by chunk.
pub(crate) struct ChunksAhead(RequestQueue<()>);

impl ChunksAhead {
    pub(crate) fn new(budget: u64) -> Self {
        Self(RequestQueue::new(budget))
    }

    /// To be called for each slot of a window in turn.
    pub(crate) fn load(&mut self, window: &WindowData, slot: usize) {
        if slot == 0 {
            self.0 = RequestQueue::new(self.0.budget);
        }
        for later in slot + self.0.items.len()..window.id.chunks.len() {
            if !self.0.has_room() {
                break;
            }
            let mut hints = Hints::for_stores();
            window.hint(window.members(later), &mut hints);
            self.0.push((), hints.start());
        }
        let _lease = self.0.pop().filter(|(_, lease)| lease.bytes() > 0).inspect(|_| {
            // After an outage, the fill is to tell of it.
            _ = window.members(slot).try_for_each(|member| {
                window.compute_once(member).or_else(|error| if error.is_fatal() { Err(()) } else { Ok(()) })
            });
        });
    }
}
