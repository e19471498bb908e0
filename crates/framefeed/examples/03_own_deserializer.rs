//! A deserializer of your own: three methods get it shuffling, ranks, layouts and resume.

use std::sync::Arc;

use framefeed::{
    Batching, Builder, Chunk, ClassSamples, DenseSamples, Deserializer, Result, Samples, Source, StreamInfo,
};

/// Sine waves, labelled by their pitch.
struct Tones;

impl Deserializer for Tones {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![StreamInfo::dense("wave", [1]), StreamInfo::classes("pitch", 8)]
    }

    fn num_chunks(&self) -> usize {
        4
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        let tone = |pitch: u32| -> Result<Vec<Samples>> {
            let wave: Vec<f32> =
                (0..100 + 10 * chunk).map(|time| (time as f32 * pitch as f32 / 10.0).sin()).collect();
            Ok(vec![DenseSamples::from_f32(wave, 1)?.into(), ClassSamples::from_ids(vec![pitch])?.into()])
        };
        Ok(Box::new((0..8).map(tone).collect::<Result<Vec<_>>>()?))
    }
}

fn main() -> Result<()> {
    for batch in Builder::new().source(Source::new(Tones)).batch(Batching::sequences(1000)).open()? {
        let batch = batch?;
        println!(
            "lengths {:?}, pitches {:?}",
            batch.stream("wave")?.lengths(),
            batch.stream("pitch")?.class_ids()?
        );
    }
    Ok(())
}
