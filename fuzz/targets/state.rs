//! A config, and a saved state that is restored into its plan.

use super::support::{parts, plan};
use framefeed::{Config, State};

pub fn run(input: &[u8]) {
    let [config, state] = parts(input);
    // Restoring bptt plans the steps before the position again, so the run must have an end.
    let config = Config::parse(&String::from_utf8_lossy(config), "", &["order.sweeps=3"]);
    if let (Ok(config), Ok(state)) = (config, State::from_json(state)) {
        assert_eq!(State::from_json(state.to_json()).unwrap(), state);
        plan(&config, |plan| plan.restore(state.position()));
        plan(&config, |plan| plan.resume(&state, &Default::default(), |_| None).map(drop));
    }
}
