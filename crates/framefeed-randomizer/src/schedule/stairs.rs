//! Turns weights that follow a schedule into *stairs*, which are runs of steps with the same weights.

use framefeed_core::{Error, Result};

use super::recipe::{Amount, Recipe};

/// A ramp has about as many stairs as each has steps, up to this. Shorter ones would leave too few batches to bucket.
const MOST_IN_A_RAMP: u64 = 100;
const MOST_STEPS: u64 = 1 << 40;
const MOST_POINTS: usize = 1000;

#[derive(Debug)]
pub(super) struct Stair {
    pub(super) first_step: u64,
    /// The samples that each corpus gives to a sweep.
    pub(super) amounts: Vec<u64>,
}

/// The weight at a step, which need not be whole. `None` if there are no points.
fn weight_at(points: &[(u64, f64)], step: f64) -> Option<f64> {
    let passed = points.partition_point(|&(own, _)| own as f64 <= step);
    let ((from, first), (to, last)) =
        (*points.get(passed.saturating_sub(1))?, points[passed.min(points.len() - 1)]);
    Some(if from == to { first } else { first + (last - first) * (step - from as f64) / (to - from) as f64 })
}

fn check(points: &[(u64, f64)]) -> Result<()> {
    let fault =
        match points.iter().find(|(step, weight)| *step > MOST_STEPS || !(0.0..=1e15).contains(weight)) {
            Some((step, weight)) => {
                format!("has {weight} at step {step}; weights are from 0 up, and steps up to {MOST_STEPS}")
            }
            None if !points.is_sorted_by_key(|point| point.0) => "must list its steps in rising order".into(),
            None if points.len() > MOST_POINTS => format!("has more than the limit of {MOST_POINTS} points"),
            None => return Ok(()),
        };
    Err(Error::config(format!("the schedule of its weight {fault}")))
}

/// The stairs of a mix, from step 0 on. `sizes` are the samples that its corpora have.
pub(super) fn stairs(recipe: &Recipe, sizes: &[u64], temperature: Option<f64>) -> Result<Vec<Stair>> {
    let mut turns = vec![0];
    for part in &recipe.parts {
        check(&part.points).map_err(|error| error.context(format_args!("corpus `{}`", part.name)))?;
        turns.extend(part.points.iter().map(|point| point.0));
    }
    turns.sort_unstable();
    turns.dedup();
    let mut firsts = Vec::new();
    for pair in turns.windows(2) {
        let (steps, count) = (pair[1] - pair[0], (pair[1] - pair[0]).isqrt().min(MOST_IN_A_RAMP));
        firsts.extend((0..count).map(|stair| pair[0] + steps * stair / count));
    }
    firsts.extend(turns.last());

    let (mut stairs, mut now) = (Vec::<Stair>::new(), recipe.clone());
    for (number, &first_step) in firsts.iter().enumerate() {
        let middle = f64::midpoint(
            first_step as f64,
            firsts.get(number + 1).map_or(first_step + 1, |&own| own) as f64,
        );
        for part in &mut now.parts {
            if let (Amount::Weight(own) | Amount::SequenceWeight(own), Some(weight)) =
                (&mut part.amount, weight_at(&part.points, middle))
            {
                *own = weight;
            }
        }
        let amounts = now.amounts(sizes, temperature).map_err(|error| match recipe.follows_steps() {
            true => error.context(format_args!("at step {first_step}")),
            false => error,
        })?;
        if stairs.last().is_none_or(|last| last.amounts != amounts) {
            stairs.push(Stair { first_step, amounts });
        }
    }
    Ok(stairs)
}
