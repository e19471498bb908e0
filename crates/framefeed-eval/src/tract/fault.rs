//! Turns tract's failures into errors. Inside the engine, our own errors travel in tract's type.

use std::panic::{AssertUnwindSafe, catch_unwind};

use framefeed_core::{Error, ErrorKind, Result};
use tract_onnx::prelude::TractResult;

/// Runs `work`, and gives a failure or a panic of tract's the cause `kind`.
pub fn contain<T>(kind: ErrorKind, work: impl FnOnce() -> TractResult<T>) -> Result<T> {
    // tract indexes freely, trusting the graph. `work` changes nothing that outlives a failure.
    let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Error::new(kind, format!("tract panicked on this model: {}", text.unwrap_or("no message")))
    })?;
    outcome.map_err(|error| error.downcast().unwrap_or_else(|error| Error::new(kind, format!("{error:#}"))))
}
