//! Gets whole utterances as a reader computes them, with their augmentation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use framefeed::{
    ClassSamples, Config, DenseSamples, Device, Dtype, Element, Order, Result, Samples, SequenceContext,
    SequenceStep, Storage, StreamBatch, StreamInfo,
};
use framefeed_core::sync::lock;

/// Makes a config give each utterance once in a sweep, in order and on the CPU.
pub fn once_in_order(config: &mut Config) {
    (config.device, config.order) = (Device::Cpu, Order::default().shuffle(false).seed(config.order.seed));
    config.corpora.values_mut().for_each(framefeed::CorpusConfig::clear_share);
}

/// A waveform step that keeps what passes through it, which is what features are then computed from.
#[derive(Clone, Default)]
pub struct Tap {
    form: Arc<OnceLock<StreamInfo>>,
    by_key: Arc<Mutex<HashMap<Vec<u8>, DenseSamples>>>,
}

impl Tap {
    /// Once the corpus is open, the stream that it listens to.
    pub fn form(&self) -> Option<&StreamInfo> {
        self.form.get()
    }

    /// The waveform of an utterance that a batch has delivered.
    pub fn take(&self, key: &[u8]) -> Option<Samples> {
        lock(&self.by_key).remove(key).map(Samples::from)
    }
}

impl SequenceStep for Tap {
    fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
        lock(&self.by_key).insert(context.key().to_vec(), samples.clone());
        Ok(samples)
    }

    fn stream(&self, input: StreamInfo) -> Result<StreamInfo> {
        self.form.get_or_init(|| input.clone());
        Ok(input)
    }
}

/// One utterance of a packed stream.
pub fn samples_of(stream: &StreamBatch, number: usize) -> Result<Samples> {
    let info = stream.info();
    Ok(match (info.storage, info.dtype) {
        (Storage::Dense, Dtype::F64) => {
            DenseSamples::from_f64(values_of(stream, number)?.to_vec(), info.dim())?.into()
        }
        (Storage::Dense, _) => {
            DenseSamples::from_f32(values_of(stream, number)?.to_vec(), info.dim())?.into()
        }
        _ => {
            let (first, len) = (stream.offsets()[number] as usize, stream.lengths()[number] as usize);
            ClassSamples::from_ids(stream.class_ids()?[first..][..len].to_vec())?.into()
        }
    })
}

/// The values of one utterance of a dense, packed stream, with any padding of its features.
pub fn values_of<T: Element>(stream: &StreamBatch, number: usize) -> Result<&[T]> {
    let all = stream.matrix::<T>()?.to_slice().expect("a minibatch is contiguous");
    let (first, len, dim) =
        (stream.offsets()[number] as usize, stream.layout().padded_len(number) as usize, stream.info().dim());
    Ok(&all[first * dim..][..len * dim])
}
