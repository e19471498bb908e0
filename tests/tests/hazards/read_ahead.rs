//! Every source is told what will be read, wherever it stands in the config.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use framefeed::{
    Batching, Builder, Chunk, DenseSamples, Deserializer, Hints, InMemory, Index, Prefetch, Result, Source,
    StreamInfo,
};

/// Only a failure waits so long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Watched(Arc<InMemory>, Sender<usize>);

impl Deserializer for Watched {
    fn streams(&self) -> Vec<StreamInfo> {
        self.0.streams()
    }

    fn num_chunks(&self) -> usize {
        self.0.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        self.0.clone().load_chunk(chunk)
    }

    fn index(&self) -> Option<&Index> {
        self.0.index()
    }

    fn read_ahead(&self, chunk: usize, _: &mut Hints) {
        _ = self.1.send(chunk);
    }
}

fn twelve_sequences(name: &str, in_a_chunk: u8) -> InMemory {
    let mut data = InMemory::new(vec![StreamInfo::dense(name, [1])]);
    for key in 1..=12 {
        data.push(&[key], vec![DenseSamples::from_f32(vec![0.0], 1).unwrap().into()]).unwrap();
        if key % in_a_chunk == 0 {
            data.end_chunk();
        }
    }
    data
}

#[test]
fn a_joined_source_hears_of_each_of_its_chunks() {
    let (sender, hints) = channel();
    let features = Watched(Arc::new(twelve_sequences("features", 3)), sender);
    let builder =
        Builder::new().source(Source::new(twelve_sequences("labels", 4))).source(Source::new(features));
    // Reading ahead stops with the workers, so they must have batches left.
    let mut reader =
        builder.batch(Batching::frames(1)).prefetch(Prefetch::default().depth(1)).open().unwrap();
    assert!(reader.wait(PATIENCE).unwrap());
    let mut chunks = [(); 4].map(|()| hints.recv_timeout(PATIENCE).unwrap());
    chunks.sort_unstable();
    assert_eq!(chunks, [0, 1, 2, 3]);
}
