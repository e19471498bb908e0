//! The state of the one sequence that an evaluator is on.

use framefeed_core::{Error, Result};

/// The states that a call starts from. `left` is what the last call left, once a sequence has begun.
pub fn states_before<'a, State>(
    reset: bool,
    obstacle: Option<&str>,
    initial: &'a [State],
    left: Option<&'a [State]>,
) -> Result<&'a [State]> {
    match (obstacle, left) {
        _ if reset => Ok(initial),
        (Some(obstacle), _) => {
            Err(Error::config(format!("this model takes whole sequences only, because {obstacle}")))
        }
        (None, Some(states)) => Ok(states),
        (None, None) if initial.is_empty() => Ok(initial),
        (None, None) => Err(Error::config("there is no sequence to continue: the first call must reset")),
    }
}
