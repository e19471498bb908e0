//! Times the steps of a long task, and keeps their failures for its end.

use std::sync::Mutex;
use std::time::Instant;

use crate::shell::Outcome;

/// The steps that have ended, each as its line of the report and its outcome. Several threads may add to it.
#[derive(Default)]
pub struct Steps(Mutex<Vec<(String, Outcome)>>);

impl Steps {
    /// Returns whether the step succeeded.
    pub fn run(&self, name: &str, work: impl FnOnce() -> Outcome) -> bool {
        let start = Instant::now();
        let outcome = work();
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        let (line, is_ok) =
            (format!("{:5} s  {verdict:6}  {name}", start.elapsed().as_secs()), outcome.is_ok());
        eprintln!("{line}");
        self.0.lock().expect("no thread panics").push((line, outcome));
        is_ok
    }

    /// Prints every step again, and fails if any did.
    pub fn finish(self) -> Outcome {
        let steps = self.0.into_inner().expect("no thread panics");
        eprintln!();
        steps.iter().for_each(|(line, _)| eprintln!("{line}"));
        let failures: Vec<_> = steps.into_iter().filter_map(|(_, outcome)| outcome.err()).collect();
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
    }
}
