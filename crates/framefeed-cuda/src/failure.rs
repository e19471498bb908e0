//! The errors of a device.

use cudarc::driver::DriverError;
use framefeed_core::{Error, ErrorKind, Result};

pub(crate) fn failure(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Device, format!("CUDA: {message}"))
}

/// Turns the driver's error into one that says what was being done.
pub(crate) trait ExplainFailure<T> {
    fn trying_to(self, what: impl std::fmt::Display) -> Result<T>;
}

impl<T> ExplainFailure<T> for Result<T, DriverError> {
    fn trying_to(self, what: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let cause = error.error_string().unwrap_or(c"the driver gives no cause").to_string_lossy();
            failure(format_args!("cannot {what}: {cause} ({:?})", error.0))
        })
    }
}
