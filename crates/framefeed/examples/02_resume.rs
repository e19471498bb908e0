//! Stops a run of two ranks in mid-sweep, and finishes it on three.

use framefeed::synthetic::Synthetic;
use framefeed::{Batching, Builder, LayoutKind, State, StreamConfig};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let corpus = tempfile::tempdir()?;
    Synthetic::small().write(&corpus)?;
    let checkpoint = corpus.path().join("reader.json");
    let builder = Builder::new()
        .stream("features", StreamConfig::htk(corpus.path().join("train.scp")))
        .batch(Batching::sequences(4096).bucket(true).layout(LayoutKind::Padded));

    let mut frames = 0;
    for rank in 0..2 {
        let mut reader = builder.clone().rank(rank, 2).open()?;
        for batch in reader.by_ref().take(3) {
            frames += batch?.num_samples();
        }
        // The state is the same on every rank, so one of them saves it.
        if rank == 0 {
            reader.state().save(&checkpoint)?;
        }
    }
    for rank in 0..3 {
        let mut reader = builder.clone().rank(rank, 3).open()?;
        reader.restore(&State::load(&checkpoint)?)?;
        for batch in reader {
            frames += batch?.num_samples();
        }
    }

    assert_eq!(Some(frames as u64), builder.open_corpus()?.lengths().map(|lengths| lengths.num_samples()));
    println!("all {frames} frames were delivered once");
    Ok(())
}
