//! Lets the steps ask a store for what they will draw, such as noises, before a sequence is opened.

use framefeed_io::Hints;

use super::address::Address;
use super::timing::Timing;
use crate::step::SequenceContext;

/// Tells the random steps what they will be given, if the lengths in the index prove true. `None` if those lengths
/// cannot be used; rendering the sequence then says why.
pub(crate) fn hint_steps(address: Address<'_>, hints: &mut Hints) -> Option<()> {
    let indexed = address.indexed_lengths()?;
    let (timing, random) =
        (Timing::draw(address, indexed.clone(), |_| true, false).ok()?, &address.random_context());
    for (number, (stream, whole)) in address.corpus.streams.iter().zip(indexed).enumerate() {
        let (speed, mut len) =
            (timing.speeds[number], timing.to_decode(number).map_or(whole, |own| own.len() as u32));
        for (place, step) in stream.options.steps.iter().enumerate() {
            if step.is_random() {
                step.read_ahead(
                    len,
                    &SequenceContext { random, stream: stream.name(), speed, place, unpadded: None },
                    hints,
                );
            }
            len = step.padded_length().or_else(|| step.length_at(len, speed).ok())?;
        }
    }
    Some(())
}
