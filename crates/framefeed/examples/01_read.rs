//! Reads shuffled frames with context, and their labels.

use framefeed::synthetic::Synthetic;
use framefeed::{Batching, Builder, StreamConfig};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let corpus = tempfile::tempdir()?;
    Synthetic::small().write(&corpus)?;

    let reader = Builder::new()
        .base(corpus.path())
        .stream("features", StreamConfig::htk("train.scp").context([5, 5]))
        .stream("labels", StreamConfig::mlf("train.mlf").states("states.list"))
        .batch(Batching::frames(256))
        .open()?;
    println!("{} minibatches in a sweep", reader.batches_left_in_sweep()?);

    for batch in reader.take(3) {
        let batch = batch?;
        let features = batch.stream("features")?.matrix::<f32>()?;
        let labels = batch.stream("labels")?.class_ids()?;
        println!("features {:?}, labels starting {:?}", features.dim(), &labels[..4]);
    }
    Ok(())
}
