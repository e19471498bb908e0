//! A handle is a number in a table, not an address, so a wrong one is noticed and never followed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use framefeed_core::{Error, ErrorKind};
use framefeed_eval::Evaluator;

use super::{Failure, Outcome};
use crate::CNTK_ModelHandle;

struct Handles {
    models: BTreeMap<usize, Arc<Mutex<Evaluator>>>,
    next: usize,
}

/// Handles are large, odd and never reused: unlike a small integer, an object's address or a
/// released handle.
static TABLE: Mutex<Handles> = Mutex::new(Handles { models: BTreeMap::new(), next: 0x4E54_4B01 });

/// The lock is held for one look-up at a time, never while a model runs or is dropped.
fn table() -> MutexGuard<'static, Handles> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn insert(model: Evaluator) -> CNTK_ModelHandle {
    let mut table = table();
    let number = table.next;
    table.next = number.wrapping_add(2);
    table.models.insert(number, Arc::new(Mutex::new(model)));
    std::ptr::without_provenance_mut(number)
}

/// Calls `work` once no other thread is using this model.
pub(crate) fn with(handle: CNTK_ModelHandle, work: impl FnOnce(&mut Evaluator) -> Outcome) -> Outcome {
    let model = table().models.get(&handle.addr()).cloned().ok_or(Failure::InvalidHandle)?;
    let mut model = model.lock().map_err(|_| {
        Error::new(ErrorKind::Panic, "an earlier call on this handle panicked: load the model again")
    })?;
    work(&mut model)
}

/// A call that is under way keeps the model until it returns.
pub(crate) fn remove(handle: CNTK_ModelHandle) {
    let model = table().models.remove(&handle.addr());
    drop(model);
}
