//! Decides whether and when a request is tried again, by what all the requests to its store have met.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::Duration;

use framefeed_core::sync::lock;
use tokio::time::{Instant, sleep, sleep_until};

use crate::faults::Failure;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// A store that asks for a longer wait than this counts as down.
const LONGEST_ASKED: Duration = Duration::from_secs(3600);
/// A store that has never answered most likely has a wrong address. It gets only so many retries, within so long.
const UNTIL_FIRST_ANSWER: (usize, Duration) = (4, Duration::from_secs(15));
/// For so long after a request has failed for good, others are tried only once. Otherwise each of a thousand shards
/// would wait out its retries before anyone heard of the outage.
const DOWN_FOR: Duration = Duration::from_secs(5);
/// The user is told of a request that has been held up for so long, and then once a minute.
const WARN_AFTER: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(60);

pub(crate) struct Retries {
    store: String,
    most: usize,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    has_answered: bool,
    gave_up: Option<Instant>,
    paused_until: Option<Instant>,
    warned: Option<Instant>,
}

/// The wait before a retry. It is up to a quarter shorter at random, so that ranks do not all come back at once.
fn backoff(earlier_retries: usize) -> Duration {
    let random = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
    (FIRST_WAIT * (1 << earlier_retries.min(16))).min(LONGEST_WAIT).mul_f64(1.0 - random / 4.0)
}

impl Retries {
    pub(crate) fn new(store: String, most: usize) -> Self {
        Self { store, most, health: Mutex::default() }
    }

    /// Notes that a reply has come, and any wait that it asks of all requests.
    pub(crate) fn note_answer(&self, asked: Option<Duration>) {
        let mut health = lock(&self.health);
        let until = asked.filter(|&asked| asked <= LONGEST_ASKED).map(|asked| Instant::now() + asked);
        (health.has_answered, health.paused_until) = (true, health.paused_until.max(until));
    }

    /// Waits for as long as the store has asked to be left alone.
    pub(crate) async fn pause(&self) {
        let end = || lock(&self.health).paused_until.filter(|&until| until > Instant::now());
        while let Some(until) = end() {
            let left = until - Instant::now();
            self.warn(left, || format!("asks for a pause of {} s", left.as_secs_f64().round()));
            sleep_until(until).await;
        }
    }

    fn warn(&self, held_up: Duration, what: impl FnOnce() -> String) {
        let mut health = lock(&self.health);
        if held_up >= WARN_AFTER && health.warned.is_none_or(|warned| warned.elapsed() >= WARN_EVERY) {
            health.warned = Some(Instant::now());
            drop(health);
            log::warn!("{} {}", self.store, what());
        }
    }

    /// Repeats `attempt` while its failure may pass.
    pub(crate) async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let (started, mut retries) = (Instant::now(), 0);
        loop {
            let (cause, asked) = match attempt().await {
                Err(Failure::Busy(cause, asked)) => {
                    // That may have been the service for credentials, whose address is then right too.
                    self.note_answer(None);
                    (cause, asked.unwrap_or_default())
                }
                Err(Failure::Unreachable(cause)) => (cause, Duration::ZERO),
                outcome => {
                    lock(&self.health).gave_up = None;
                    return outcome;
                }
            };
            if asked > LONGEST_ASKED {
                return Err(Failure::Busy(
                    format!("{cause}, and it asks to wait {} s", asked.as_secs()),
                    None,
                ));
            }
            if !self.goes_on(retries, started.elapsed()) {
                return Err(Failure::Unreachable(cause));
            }
            let wait = backoff(retries).max(asked);
            self.warn(started.elapsed() + wait, || {
                format!("is unavailable, and is tried again in {} s: {cause}", wait.as_secs_f64().ceil())
            });
            sleep(wait).await;
            retries += 1;
        }
    }

    fn goes_on(&self, retries: usize, spent: Duration) -> bool {
        let mut health = lock(&self.health);
        let may_exist = health.has_answered
            || retries == 0
            || (retries < UNTIL_FIRST_ANSWER.0 && spent < UNTIL_FIRST_ANSWER.1);
        // The request's own time does not count, or one that has timed out would start all over.
        let is_down = health.gave_up.is_some_and(|gave_up| gave_up.elapsed() < DOWN_FOR + spent);
        let goes_on = retries < self.most && may_exist && !is_down;
        if !goes_on {
            health.gave_up = Some(Instant::now());
        }
        goes_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StorageOptions;

    fn with_defaults() -> Retries {
        Retries::new("s3://speech".into(), StorageOptions::default().retries)
    }

    /// The second at which each try is made, on a clock that skips all waits, and whether the last one succeeds.
    fn tries(retries: &Retries, failure: impl Fn(f64) -> Option<Failure>) -> (Vec<f64>, bool) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let times = Mutex::new(Vec::new());
        let outcome = runtime.unwrap().block_on(async {
            let started = Instant::now();
            let attempt = || async {
                retries.pause().await;
                lock(&times).push(started.elapsed().as_secs_f64());
                let failure = failure(started.elapsed().as_secs_f64());
                if let Some(Failure::Busy(_, asked)) = &failure {
                    retries.note_answer(*asked);
                }
                failure.map_or(Ok(()), Err)
            };
            retries.persist(attempt).await
        });
        (times.into_inner().unwrap(), outcome.is_ok())
    }

    fn busy(seconds: Option<u64>) -> Failure {
        Failure::Busy("503".into(), seconds.map(Duration::from_secs))
    }

    #[test]
    fn the_defaults_outlast_six_minutes_and_then_end() {
        for asked in [None, Some(0), Some(1)] {
            assert!(tries(&with_defaults(), |second| (second < 360.0).then(|| busy(asked))).1);
        }
        let retries = with_defaults();
        let (times, has_passed) = tries(&retries, |_| Some(busy(None)));
        assert!(!has_passed && times.len() == 41 && times[1] < 0.11 && times[40] < 510.0, "{times:?}");
        assert_eq!(tries(&retries, |_| Some(busy(None))).0.len(), 1);
    }

    #[test]
    fn a_wait_that_the_store_asks_for_is_kept() {
        let (times, has_passed) = tries(&with_defaults(), |second| (second < 1.0).then(|| busy(Some(280))));
        assert!(has_passed && times.len() == 2 && (280.0..281.0).contains(&times[1]), "{times:?}");
        assert_eq!(tries(&with_defaults(), |_| Some(busy(Some(86_400)))), (vec![0.0], false));

        let retries = with_defaults();
        retries.note_answer(Some(Duration::from_secs(200)));
        assert!(tries(&retries, |_| None).0[0] > 150.0);
    }

    #[test]
    fn only_a_store_that_has_answered_is_waited_for() {
        let refused = |second| (second < 300.0).then(|| Failure::Unreachable("refused".into()));
        let (times, has_passed) = tries(&with_defaults(), refused);
        assert!(!has_passed && times[times.len() - 1] < 2.0, "{times:?}");
        let retries = with_defaults();
        retries.note_answer(None);
        assert!(tries(&retries, refused).1);
    }
}
