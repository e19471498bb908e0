//! Device matrices, on the simulated driver.
#![cfg(target_os = "linux")]

use framefeed_core::half::{bf16, f16};
use framefeed_core::ndarray::{Array2, s};
use framefeed_core::sprs::CsMat;
use framefeed_core::{Element, ErrorKind};
use framefeed_cuda::{DeviceMatrix, DeviceSparseMatrix, DeviceValue, Gpu};
use framefeed_simulated_driver::{Schedule, Simulation};

fn round_trip<T: Element + DeviceValue>(gpu: &Gpu) {
    let host = Array2::from_shape_fn((4, 6), |(row, column)| T::from_f64((6 * row + column) as f64));
    let mut matrix = DeviceMatrix::new(gpu);
    for view in
        [host.slice(s![..0, ..]), host.view(), host.t(), host.slice(s![..;-2, 1..4]), host.slice(s![.., ..0])]
    {
        matrix.set(view).unwrap();
        assert_eq!((matrix.shape(), matrix.download().unwrap()), (view.dim(), view.to_owned()));
    }
}

#[test]
fn a_dense_matrix_reads_back_in_every_type_and_from_any_strides() {
    let _simulation = Simulation::start(Schedule::LateConsumer);
    let gpu = Gpu::open(1).unwrap();
    [round_trip::<f32>, round_trip::<f64>, round_trip::<f16>, round_trip::<bf16>]
        .iter()
        .for_each(|run| run(&gpu));
}

#[test]
fn a_matrix_grows_only_when_it_must() {
    let simulation = Simulation::start(Schedule::Random);
    let mut matrix = DeviceMatrix::<f32>::new(&Gpu::open(0).unwrap());
    matrix.set_slice((2, 3), &[1.0; 6]).unwrap();
    let allocations = simulation.counts().allocations;
    matrix.set_slice((1, 2), &[2.0; 2]).unwrap();
    matrix.set_slice((3, 2), &[3.0; 6]).unwrap();
    assert_eq!((simulation.counts().allocations, matrix.capacity()), (allocations, 6));
    matrix.set_slice((7, 1), &[4.0; 7]).unwrap();
    assert_eq!((matrix.capacity(), matrix.values().unwrap().len()), (7, 7));
}

#[test]
fn a_wrong_shape_changes_nothing_and_a_full_device_leaves_the_matrix_empty() {
    let _simulation = Simulation::with_memory(Schedule::Random, 100);
    let mut matrix = DeviceMatrix::<f32>::new(&Gpu::open(0).unwrap());
    matrix.set_slice((1, 1), &[5.0]).unwrap();
    for (shape, values) in
        [((2, 2), &[0.0; 3][..]), ((1, 2), &[0.0; 3]), ((usize::MAX, 2), &[]), ((usize::MAX, 0), &[])]
    {
        assert_eq!(matrix.set_slice(shape, values).unwrap_err().kind(), ErrorKind::Dimension);
    }
    assert_eq!(matrix.download().unwrap()[[0, 0]], 5.0);

    let error = matrix.set_slice((10, 10), &[0.0; 100]).unwrap_err().to_string();
    assert!(error.contains("CUDA: cannot allocate 400 bytes on cuda:0: out of memory"), "{error}");
    assert_eq!(matrix.download().unwrap().dim(), (0, 0));
}

#[test]
fn a_sparse_matrix_reads_back_from_csr_csc_and_a_run_of_rows() {
    let _simulation = Simulation::start(Schedule::LateConsumer);
    let host = CsMat::new((4, 5), vec![0, 2, 2, 3, 5], vec![0, 4, 1, 2, 3], vec![1.0f32, 2.0, 3.0, 4.0, 5.0]);
    let (by_column, zero) = (host.to_csc(), CsMat::zero((2, 3)));
    let mut matrix = DeviceSparseMatrix::new(&Gpu::open(0).unwrap());
    assert_eq!(matrix.download().unwrap().shape(), (0, 0));
    for view in [zero.view(), host.view(), by_column.view(), host.slice_outer(2..), host.slice_outer(1..2)] {
        matrix.set(view).unwrap();
        assert_eq!(matrix.download().unwrap().to_dense(), view.to_dense());
    }
    assert_eq!(matrix.capacity(), 5);

    matrix.set_slices((1, 3), &[0, 1], &[2], &[7.0]).unwrap();
    assert_eq!(matrix.set_slices((1, 3), &[0, 1], &[3], &[7.0]).unwrap_err().kind(), ErrorKind::Malformed);
    assert_eq!(matrix.set(CsMat::zero((1, 1 << 31)).view()).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(matrix.download().unwrap().get(0, 2), Some(&7.0));
}
