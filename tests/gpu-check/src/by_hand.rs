//! What a reader's small batches leave out: large ones, memory that is given up, and matrices.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use framefeed::Minibatch;
use framefeed_cuda::{DeviceMatrix, DeviceSparseMatrix, Gpu};

use crate::workloads;

/// Takes two batches of the spliced workload on the corpus in `folder` back from the device in every
/// way. The kernel needs several passes for each.
pub fn run(gpu: &Gpu, folder: &Path) -> Result<()> {
    let builder = workloads::builder(folder, "spliced");
    for (batch, expected) in builder.open_on(gpu)?.zip(builder.open()?).take(2) {
        let (mut batch, expected): (_, Minibatch) = (batch?, expected?);
        let (features, labels) = (expected.stream("features")?.matrix::<f32>()?, expected.stream("labels")?);
        ensure!(batch.download()?.stream("features")?.matrix::<f32>()? == features, "a large batch differs");

        let slice = batch.take_stream("features")?.into_dense()?.into_slice::<f32>()?;
        let values = gpu.stream().clone_dtoh(&slice)?;
        gpu.synchronize()?;
        ensure!(values == features.as_slice().context("row-major")?, "memory that was given up differs");

        let (mut dense, mut sparse) = (DeviceMatrix::new(gpu), DeviceSparseMatrix::new(gpu));
        dense.set(features)?;
        sparse.set(labels.sparse::<f32>()?)?;
        ensure!(dense.download()? == features, "a dense matrix differs");
        ensure!(sparse.download()?.view() == labels.sparse::<f32>()?, "a sparse matrix differs");
    }
    Ok(())
}
