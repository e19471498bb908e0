//! The evaluation reader's minibatches go to a device as any other's do.
#![cfg(target_os = "linux")]

use framefeed::ndarray::array;
use framefeed_cuda::{DeviceMatrix, Gpu, Uploader};
use framefeed_eval::{EvalReader, Records};
use framefeed_simulated_driver::{Schedule, Simulation};

#[test]
fn named_inputs_reach_device_matrices_and_device_batches() {
    let _simulation = Simulation::start(Schedule::LateCopies);
    let gpu = Gpu::open(0).unwrap();
    let mut reader = EvalReader::new(2).unwrap();
    reader.push("u", [Records::new("x", 2, vec![1.0_f64, 2.0, 3.0, 4.0, 5.0, 6.0])]).unwrap();

    let mut matrix = DeviceMatrix::new(&gpu);
    matrix.set(reader.next().unwrap().unwrap().stream("x").unwrap().matrix::<f64>().unwrap()).unwrap();
    assert_eq!(matrix.download().unwrap(), array![[1.0, 2.0], [3.0, 4.0]]);

    let batch = Uploader::new(&gpu).unwrap().upload(reader.next().unwrap().unwrap()).unwrap();
    let stream = batch.stream("x").unwrap();
    assert_eq!(stream.dense().unwrap().download().unwrap().as_slice::<f64>(), [5.0, 6.0]);
    assert_eq!(stream.layout().placement(0).begin(), -2);
}
