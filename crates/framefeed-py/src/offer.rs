//! A batch that has left the engine, but counts as read only once Python has claimed it.
//!
//! Python runs a signal's handler after any call. So whatever it makes of a batch is made first, and
//! the claim is the last thing before its `return`.

use std::sync::{Arc, Mutex};

use framefeed::{Position, State};
use framefeed_core::sync::lock;
use pyo3::prelude::*;

use crate::batch::Batch;

enum Status {
    Open(Batch),
    Claimed,
    Withdrawn,
}

/// The run's side of an offer.
pub struct Pending {
    status: Arc<Mutex<Status>>,
    before: Position,
}

impl Pending {
    /// `before` is where the engine stood before it gave `batch`.
    pub fn new(batch: Batch, before: Position) -> Self {
        Self { status: Arc::new(Mutex::new(Status::Open(batch))), before }
    }

    /// The offer, or `None` once the batch has been claimed or withdrawn.
    pub fn offer(&self, state_after: impl FnOnce() -> Option<State>) -> Option<Offer> {
        // A claim waits for the lock with the GIL held, so the state is made without it.
        let batch = match &*lock(&self.status) {
            Status::Open(batch) => batch.clone(),
            _ => return None,
        };
        Some(Offer { batch, state_after: state_after(), status: self.status.clone() })
    }

    /// Where the reader stands, unless the batch has been claimed.
    pub fn position_before(&self) -> Option<&Position> {
        (!matches!(*lock(&self.status), Status::Claimed)).then_some(&self.before)
    }

    /// Makes any later claim fail. True if the engine is therefore a batch ahead of the reader.
    pub fn withdraw(&self) -> bool {
        let mut status = lock(&self.status);
        if let Status::Open(_) = *status {
            *status = Status::Withdrawn;
        }
        matches!(*status, Status::Withdrawn)
    }

    pub fn is_withdrawn(&self) -> bool {
        matches!(*lock(&self.status), Status::Withdrawn)
    }
}

#[pyclass(frozen, module = "framefeed._native")]
pub struct Offer {
    #[pyo3(get)]
    batch: Batch,
    state_after: Option<State>,
    status: Arc<Mutex<Status>>,
}

#[pymethods]
impl Offer {
    /// The state once the batch has been claimed, if that was asked for.
    #[getter]
    fn state_after(&self) -> Option<String> {
        self.state_after.as_ref().map(State::to_json)
    }

    /// Moves the reader past the batch; false if another thread has claimed it or moved the reader.
    /// It is an attribute because reading one, unlike a call, lets no handler run.
    #[getter]
    fn claim(&self) -> bool {
        let mut status = lock(&self.status);
        let is_open = matches!(*status, Status::Open(_));
        if is_open {
            *status = Status::Claimed;
        }
        is_open
    }
}
