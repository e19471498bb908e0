//! The uploader by hand, on the simulated driver.
#![cfg(target_os = "linux")]

use std::borrow::Cow;
use std::sync::Arc;

use framefeed_core::bstr::BStr;
use framefeed_core::destination::{Cell, CompactStream, Destination, Expansion, Frames, Outgoing};
use framefeed_core::{
    Arrays, Buffer, ErrorKind, HeapAllocator, KeyLookup, Layout, Minibatch, Origin, Pool, Step, StreamBatch,
    StreamInfo,
};
use framefeed_cuda::cudarc::driver::{CudaSlice, result, sys};
use framefeed_cuda::{DeviceArray, Gpu, Uploader};
use framefeed_simulated_driver::{Schedule, Simulation};

const SCHEDULES: [Schedule; 3] = [Schedule::LateCopies, Schedule::LateConsumer, Schedule::Random];

struct NoKeys;

impl KeyLookup for NoKeys {
    fn key(&self, _: Origin) -> Cow<'_, BStr> {
        Cow::default()
    }
}

fn buffer<T: bytemuck::Pod>(pool: &Pool, values: &[T]) -> Buffer {
    let mut buffer = pool.take::<T>(values.len()).unwrap();
    buffer.as_mut_slice().copy_from_slice(values);
    buffer
}

fn batch(pool: &Pool, value: f32) -> Minibatch {
    let (info, layout) = (StreamInfo::dense("x", [2]).into(), Layout::packed(vec![1]).unwrap().into());
    let stream = StreamBatch::new(info, layout, Arrays::Dense { values: buffer(pool, &[value, -value]) });
    Minibatch::new(vec![stream], Vec::new(), Arc::new(NoKeys), 1, Step::default())
}

/// 30 arrays in turn, each from a pinned buffer that is used again as soon as the uploader lets go.
fn arrays(gpu: &Gpu) -> impl Iterator<Item = DeviceArray> {
    let uploader = Uploader::new(gpu).unwrap();
    let pool = Pool::new(uploader.allocator(), 8);
    (0..30).map(move |number| {
        uploader.upload(batch(&pool, number as f32)).unwrap().take_stream("x").unwrap().into_dense().unwrap()
    })
}

fn assert_numbered(slices: &[CudaSlice<f32>]) {
    assert_eq!(slices.len(), 30);
    for (number, slice) in slices.iter().enumerate() {
        let values = slice.stream().clone_dtoh(slice).unwrap();
        slice.stream().synchronize().unwrap();
        assert_eq!(values, [number as f32, -(number as f32)]);
    }
}

#[test]
fn an_array_waits_for_every_stream_that_it_was_lent_to() {
    for schedule in SCHEDULES {
        let _simulation = Simulation::start(schedule);
        let gpu = Gpu::open(0).unwrap();
        // Not `gpu`'s own context, whose bookkeeping would hide a missing wait.
        let other = Gpu::open(0).unwrap();
        let streams = [
            other.context().new_stream().unwrap(),
            other.context().new_stream().unwrap(),
            other.context().per_thread_stream(),
        ];
        let mut copies = [const { Vec::new() }; 3];
        for array in arrays(&gpu) {
            for (stream, copies) in streams.iter().zip(&mut copies) {
                array.lend_to(stream).unwrap();
                copies.push(stream.clone_dtod(&array.view::<f32>().unwrap()).unwrap());
            }
        }
        copies.iter().for_each(|copies| assert_numbered(copies));
    }
}

#[test]
fn an_array_gives_up_its_memory_with_no_copy() {
    use framefeed_cuda::cudarc::driver::DevicePtr;
    for schedule in SCHEDULES {
        let _simulation = Simulation::start(schedule);
        let gpu = Gpu::open(1).unwrap();
        let give_up = |array: DeviceArray| {
            let (pointer, slice) = (array.pointer(), array.into_slice::<f32>().unwrap());
            assert_eq!(slice.device_ptr(gpu.stream()).0, pointer);
            slice
        };
        assert_numbered(&arrays(&gpu).map(give_up).collect::<Vec<_>>());
    }
}

#[test]
fn a_wrong_type_storage_or_device_is_an_error() {
    let _simulation = Simulation::start(Schedule::Random);
    let uploader = Uploader::new(&Gpu::open(0).unwrap()).unwrap();
    let batch = uploader.upload(batch(&Pool::new(Arc::new(HeapAllocator), 0), 1.0)).unwrap();
    let stream = batch.stream("x").unwrap();
    let errors = [
        stream.class_ids().unwrap_err(),
        stream.dense().unwrap().view::<f64>().unwrap_err(),
        batch.lend_to(Gpu::open(1).unwrap().stream()).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Config));
    assert_eq!(stream.download().unwrap().matrix::<f32>().unwrap().as_slice().unwrap(), [1.0, -1.0]);
}

#[test]
fn the_threads_current_context_is_left_as_it_was() {
    let _simulation = Simulation::start(Schedule::Random);
    let first = Gpu::open(0).unwrap();
    assert_eq!(result::ctx::get_current().unwrap(), None);
    first.context().bind_to_thread().unwrap();
    arrays(&Gpu::open(1).unwrap()).for_each(|array| drop(array.download().unwrap()));
    assert_eq!(result::ctx::get_current().unwrap(), Some(first.context().cu_ctx()));
    assert!(
        Gpu::open(2).unwrap_err().to_string().contains("CUDA: there is no device cuda:2; this machine has 2")
    );
}

#[test]
fn uploads_leave_the_capture_of_a_graph_valid_and_the_threads_mode_as_it_was() {
    let _simulation = Simulation::start(Schedule::LateCopies);
    let stream = Gpu::open(0).unwrap().context().new_stream().unwrap();
    let upload = || assert_eq!(arrays(&Gpu::open(0).unwrap()).count(), 30);
    let begin = || stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let end =
        || stream.end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);

    begin();
    std::thread::spawn(upload).join().unwrap();
    upload();
    assert!(end().is_ok());

    begin();
    upload();
    assert!(stream.context().default_stream().synchronize().is_err() && end().is_err());
}

#[test]
fn without_memory_pools_arrays_that_are_kept_for_a_while_cost_no_wait_for_the_device() {
    for schedule in SCHEDULES {
        let simulation = Simulation::without_pools(schedule);
        let gpu = Gpu::open(0).unwrap();
        let (mut arrays, mut copies) = (arrays(&gpu), Vec::new());
        for _ in 0..3 {
            let kept: Vec<_> = arrays.by_ref().take(10).collect();
            copies.extend(kept.iter().map(|array| gpu.stream().clone_dtod(&array.view().unwrap()).unwrap()));
        }
        assert_eq!(simulation.counts().device_waits, 0);
        drop(arrays);
        assert_numbered(&copies);
    }
}

fn expand(
    dim: usize,
    expansion: Expansion,
    frames: Frames,
    cells: &[Cell],
) -> framefeed_core::Result<Vec<f32>> {
    let pool = Pool::new(Arc::new(HeapAllocator), 0);
    let (info, layout) =
        (StreamInfo::dense("x", [dim]).into(), Layout::packed(vec![cells.len() as u32])?.into());
    let stream =
        CompactStream { info, layout, expansion: expansion.into(), frames, cells: buffer(&pool, cells) };
    let sent = Uploader::new(&Gpu::open(0)?)?
        .send(batch(&pool, 0.0).with_streams(vec![Outgoing::Compact(stream)]))?;
    Ok(sent.stream("x")?.dense()?.download()?.as_slice().to_vec())
}

fn carried(values: &[f32]) -> Frames {
    Frames::Carried(buffer(&Pool::new(Arc::new(HeapAllocator), 0), values))
}

#[test]
fn the_kernel_reads_no_frame_outside_its_table_and_refuses_sizes_that_disagree() {
    let _simulation = Simulation::start(Schedule::LateCopies);
    let cells = [
        Cell::of(0, 2, 0),
        Cell { frame: 0, before: 9, after: 0 },
        Cell { frame: 1, before: 0, after: 9 },
        Cell::GAP,
    ];
    let values = expand(3, Expansion::new(1, 1), carried(&[1.0, 2.0]), &cells).unwrap();
    assert_eq!(values, [1.0, 1.0, 2.0, 0.0, 1.0, 1.0, 2.0, 2.0, 0.0, 0.0, 0.0, 0.0]);

    let mut short_normalizer = Expansion::new(1, 0);
    short_normalizer.normalizer = Some(vec![0.0]);
    for expansion in [Expansion::new(0, 0), Expansion::new(2, 0), Expansion::new(1, 3), short_normalizer] {
        assert_eq!(expand(3, expansion, carried(&[1.0]), &cells).unwrap_err().kind(), ErrorKind::Config);
    }
    assert_eq!(
        expand(3, Expansion::new(1, 0), Frames::Stored(0), &cells).unwrap_err().kind(),
        ErrorKind::Config
    );
}

#[test]
fn a_batch_of_several_passes_is_written_whole() {
    let _simulation = Simulation::start(Schedule::LateCopies);
    let frames: Vec<f32> = (0..7001).map(|frame| frame as f32).collect();
    let cells: Vec<Cell> = (0..7001).map(|sample| Cell::of(0, 7001, sample)).collect();
    let values = expand(401, Expansion::new(1, 200), carried(&frames), &cells).unwrap();
    let expected =
        (0..7001).flat_map(|sample: i32| (-200..=200).map(move |at| (sample + at).clamp(0, 7000) as f32));
    assert!(values.into_iter().eq(expected));
}
