//! Sends the libraries' log to Python's logger `framefeed`.

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

use crate::errors::WrapException;
use crate::interpreter;

struct ToPython;

/// Installs the logger. That is not done at import, so that the `framefeed` command can install its own logger.
pub fn install() {
    if log::set_logger(&ToPython).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

impl Log for ToPython {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("framefeed")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let method = match record.level() {
            Level::Error => "error",
            Level::Warn => "warning",
            Level::Info => "info",
            Level::Debug | Level::Trace => "debug",
        };
        let send = |py: Python<'_>| {
            let logger = py.import("logging")?.call_method1("getLogger", ("framefeed",))?;
            let arguments = ("%s", record.args().to_string()).into_pyobject(py)?;
            interpreter::call(&logger.getattr(method)?, &arguments).map(drop)
        };
        // `logging` reports the failures of its own handlers.
        _ = interpreter::attach(|py| send(py).wrap_exception(py));
    }

    fn flush(&self) {}
}
