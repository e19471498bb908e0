//! From a minibatch's arrays back to the samples of one sequence.

use framefeed_core::{
    ClassNames, ClassSamples, DenseSamples, Element, Minibatch, Result, Samples, Storage, StreamBatch,
    with_element,
};

/// One stream of one sequence of a minibatch, without padding. `None` if the stream is sparse.
pub fn samples_of(batch: &Minibatch, stream: &StreamBatch, sequence: usize) -> Result<Option<Samples>> {
    let name = &stream.info().name;
    match stream.info().storage {
        Storage::Text => Ok(Some(batch.strings(name)?[sequence].as_str().into())),
        Storage::Spans => Ok(Some(batch.spans(name)?[sequence].clone().into())),
        _ => samples_in(stream, stream.layout().cells(sequence)),
    }
}

/// Some cells of a dense stream, or of one of class ids. `None` for any other.
pub(crate) fn samples_in(
    stream: &StreamBatch,
    cells: impl Iterator<Item = usize>,
) -> Result<Option<Samples>> {
    let info = stream.info();
    Ok(match info.storage {
        Storage::Dense => {
            let values = with_element!(info.dtype, T => values_in::<T>(stream, cells))?;
            Some(DenseSamples::from_f32(values, info.dim())?.into())
        }
        Storage::Classes => {
            let ids = stream.class_ids()?;
            Some(ClassSamples::from_ids(Vec::from_iter(cells.map(|cell| ids[cell])))?.into())
        }
        _ => None,
    })
}

fn values_in<T: Element>(stream: &StreamBatch, cells: impl Iterator<Item = usize>) -> Result<Vec<f32>> {
    let (all, dim) =
        (stream.matrix::<T>()?.to_slice().expect("a minibatch is contiguous"), stream.info().dim());
    Ok(cells.flat_map(|cell| &all[cell * dim..][..dim]).map(|value| value.to_f64() as f32).collect())
}

/// The name of a class by `names`, or else its id. One that takes no loss is negative.
pub fn class_name(names: Option<&dyn ClassNames>, class: u32) -> String {
    names.and_then(|names| names.name(class)).unwrap_or_else(|| class.cast_signed().to_string())
}
