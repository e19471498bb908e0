//! Truncated backpropagation through time: state carries over from batch to batch in each slot.

use framefeed::synthetic::Synthetic;
use framefeed::{Batching, Builder, LayoutKind, StreamConfig};

const SLOTS: usize = 4;
const STEPS: usize = 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let corpus = tempfile::tempdir()?;
    Synthetic::small().write(&corpus)?;
    let reader = Builder::new()
        .stream("features", StreamConfig::htk(corpus.path().join("train.scp")))
        .batch(Batching::bptt(SLOTS, STEPS).layout(LayoutKind::TimeMajor))
        .open()?;

    // A running average stands in for a recurrent network.
    let mut state = [0.0; SLOTS];
    for batch in reader {
        let batch = batch?;
        let stream = batch.stream("features")?;
        let (features, mask, resets) =
            (stream.dense::<f32>()?, stream.layout().mask(), stream.layout().resets());
        for step in 0..STEPS {
            for slot in (0..SLOTS).filter(|&slot| mask[[step, slot]]) {
                let carried = if resets[[step, slot]] { 0.0 } else { state[slot] };
                state[slot] = 0.9 * carried + 0.1 * features[[step, slot, 0]];
            }
        }
    }
    println!("final states: {state:?}");
    Ok(())
}
