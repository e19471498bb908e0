//! `prepare`, which runs on the thread of its caller while another opens the corpus.
//!
//! So Ctrl-C stops it at once, its exception is raised as it is, and it can use what belongs to that thread.

use std::sync::mpsc::{self, Receiver, Sender};

use framefeed::{Error, Fields, Prepare};
use pyo3::prelude::*;
use pyo3::types::PyMapping;
use serde_json::Value as Json;

use crate::errors::class_of;
use crate::fields::{from_mapping, to_dict};
use crate::raise::Raise;
use crate::waiting::{SLICE, poll};

/// Some utterances, and where their results go. `None` tells that the opening is over.
type Request = Option<(Vec<Fields>, Sender<Vec<Option<Fields>>>)>;

/// The opening's end of the line to the function. Dropping it ends [`PrepareServer::serve`].
pub struct PrepareClient(Sender<Request>);

pub struct PrepareServer(Receiver<Request>);

pub fn connect() -> (PrepareClient, PrepareServer) {
    let (sender, receiver) = mpsc::channel();
    (PrepareClient(sender), PrepareServer(receiver))
}

impl PrepareClient {
    pub fn function(&self) -> Prepare {
        let requests = self.0.clone();
        Prepare::in_batches(move |all, results| {
            let (reply, replied) = mpsc::channel();
            let sent = requests.send(Some((all.to_vec(), reply))).ok();
            *results = sent
                .and_then(|()| replied.recv().ok())
                .ok_or_else(|| Error::config("the opening has been given up"))?;
            Ok(())
        })
    }
}

impl Drop for PrepareClient {
    fn drop(&mut self) {
        _ = self.0.send(None);
    }
}

impl PrepareServer {
    /// Answers the opening until that is over, or until `function` raises.
    pub fn serve(mut self, function: &Bound<'_, PyAny>) -> PyResult<()> {
        loop {
            let requests = &mut self.0;
            let request = poll(function.py(), move || Ok(requests.recv_timeout(SLICE).ok()))?;
            let Some((all, reply)) = request else { return Ok(()) };
            _ = reply.send(all.iter().map(|fields| call(function, fields)).collect::<PyResult<_>>()?);
        }
    }
}

fn call(function: &Bound<'_, PyAny>, fields: &Fields) -> PyResult<Option<Fields>> {
    let (py, key) = (function.py(), fields["key"].as_str().unwrap_or_default());
    py.check_signals()?;
    let given = to_dict(py, fields)?;
    // A duration that cannot be read is still a float, so that comparing it does not raise.
    if fields["duration"].is_null() {
        given.set_item("duration", f64::NAN)?;
    }
    let result = function.call1((&given,)).inspect_err(|exception| {
        // Python 3.10 has no notes.
        _ = exception
            .value(py)
            .call_method1("add_note", (format!("raised by prepare, for the key {key:?}"),));
    })?;
    if result.is_none() {
        return Ok(None);
    }
    let new = match result.cast::<PyMapping>() {
        Ok(new) => from_mapping(new, 0),
        Err(_) => Err(Error::config(format!(
            "it returned {}, expected a dict of fields or None",
            class_of(&result)
        ))),
    };
    let mut new = new.map_err(|error| error.context("prepare").for_key(key.as_bytes())).raise(py)?;
    if result.is(&given) {
        let deleted =
            fields.keys().filter(|name| !["key", "duration"].contains(&&***name) && !new.contains_key(*name));
        new.extend(Vec::from_iter(deleted.map(|name| (name.clone(), Json::Null))));
    }
    Ok(Some(new))
}
