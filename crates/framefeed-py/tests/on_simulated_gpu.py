"""A DLPack consumer written on the driver's API, and the checks that `test_cuda` runs with it."""

import ctypes
import os
import pickle
import sys
import traceback
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

import framefeed

LATE_COPIES, LATE_CONSUMER = 0, 1
CAPTURE_GLOBALLY = 0
SPLICED = {"streams": {"features": {"context": [2, 1]}}}
FRAMES = {"mode": "frames", "size": 4000}


class Counts(ctypes.Structure):
    _fields_ = [(name, c_uint64) for name in ("allocations", "waits", "bytes_sent", "launches", "faults", "held")]


def simulate(schedule, device=0):
    driver = ctypes.CDLL("libcuda.so")
    driver.simulation_counts.restype = Counts
    driver.simulation_start(schedule, c_uint64(1 << 32))
    driver.cuCtxSetCurrent(c_void_p(device + 1))
    return driver


def start_reading(driver, array, stream):
    """Queues a copy of `array` on `stream`, and lets go of the array at once, as a training step does."""
    address_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = array.__dlpack__(stream=stream)
    data = c_void_p.from_address(address_of(capsule, b"dltensor"))
    out = np.empty(array.shape, {"f32": np.float32, "i32": np.int32}[array.dtype])
    driver.cuMemcpyDtoHAsync_v2(c_void_p(out.ctypes.data), data, c_size_t(out.nbytes), c_void_p(stream))
    return out


def check_the_consumers_stream_waits_and_is_waited_for(config):
    for schedule in LATE_COPIES, LATE_CONSUMER:
        driver, own = simulate(schedule, device=1), c_void_p()
        driver.cuStreamCreate(byref(own), 1)
        for stream in own.value, 1, 2, None:
            host = framefeed.Reader(config, **SPLICED, batch=FRAMES, prefetch={"depth": 2})
            copies = []
            for batch in host.with_options(device="cuda:1"):
                assert batch.streams["features"].__dlpack_device__() == (2, 1)
                copies.append([start_reading(driver, batch[name], stream) for name in ("features", "labels")])
            driver.cuStreamSynchronize(c_void_p(stream))
            assert len(copies) == len(host) > 20
            for (features, labels), batch in zip(copies, host):
                assert np.array_equal(features, batch["features"]) and np.array_equal(labels, batch["labels"])
        assert driver.simulation_counts(True).faults == 0


def check_an_array_is_copied_to_the_cpu_only_when_asked(config):
    simulate(LATE_COPIES)
    options = {"batch": {"layout": "padded"}, **SPLICED}
    found = framefeed.Reader(config, device="cuda", **options).next_batch().streams["features"]
    expected = framefeed.Reader(config, **options).next_batch().streams["features"]
    assert found.data.device == "cuda:0"
    assert np.array_equal(np.from_dlpack(found, device="cpu"), expected.data)
    assert np.array_equal(found.lengths, expected.lengths)
    with pytest.raises(TypeError, match="DLPack"):
        np.asarray(found.data)
    with pytest.raises(BufferError):
        found.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="no CUDA stream"):
        found.__dlpack__(stream=0)


def check_rows_from_python_reach_the_device(_config):
    simulate(LATE_COPIES)
    rows = framefeed.InMemory({"x": np.arange(3000, dtype=np.float32).reshape(-1, 3)})
    for mode in "frames", "sequences":
        host = framefeed.Reader(sources=rows, batch={"mode": mode, "size": 64})
        found = [np.from_dlpack(batch["x"], device="cpu") for batch in host.with_options(device="cuda")]
        assert np.array_equal(np.concatenate(found), np.concatenate([batch["x"] for batch in host]))


def check_the_corpus_stays_on_the_device_from_loop_to_loop(config):
    driver = simulate(LATE_CONSUMER)
    reader = framefeed.Reader(config, **SPLICED, batch=FRAMES, device="cuda")
    frames = sum(batch.num_samples for batch in reader)
    first = driver.simulation_counts(False)
    assert sum(batch.num_samples for batch in reader) == frames
    second = driver.simulation_counts(False)
    # A frame is 16 bytes, and so are its cell and its label together.
    assert (first.bytes_sent // frames, (second.bytes_sent - first.bytes_sent) // frames) == (32, 16)
    reader.close()
    assert driver.simulation_counts(True).held == 0


def check_a_reader_keeps_its_device_and_a_fork_refuses_its_arrays(config):
    simulate(LATE_COPIES)
    reader = framefeed.Reader(config, device="cuda:1", device_budget_mb=0)
    array = reader.next_batch()["features"]
    assert pickle.loads(pickle.dumps(reader)).device == reader.with_options(batch={"size": 9}).device == "cuda:1"
    reader.close()
    if (child := os.fork()) == 0:
        try:
            array.__dlpack__()
        except BufferError:
            os._exit(7)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def check_a_stream_may_be_destroyed_once_its_tensors_are_gone(config):
    for schedule in LATE_COPIES, LATE_CONSUMER:
        driver, own, copies = simulate(schedule), c_void_p(), []
        host = framefeed.Reader(config, batch=FRAMES, prefetch={"depth": 2})
        for batch in host.with_options(device="cuda"):
            for _ in range(10):
                driver.cuStreamCreate(byref(own), 1)
                copies.append(start_reading(driver, batch["features"], own.value))
                driver.cuStreamDestroy_v2(own)
        assert driver.simulation_counts(True).faults == 0
        expected = [batch["features"] for batch in host for _ in range(10)]
        assert all(np.array_equal(*pair) for pair in zip(copies, expected, strict=True))


def check_the_workers_leave_the_capture_of_a_graph_valid(config):
    driver, own = simulate(LATE_COPIES), c_void_p()
    driver.cuStreamCreate(byref(own), 1)
    reader = framefeed.Reader(config, **SPLICED, batch=FRAMES, device="cuda")
    assert driver.cuStreamBeginCapture_v2(own, CAPTURE_GLOBALLY) == 0
    assert sum(batch.num_samples for batch in reader) == reader.corpus.lengths.sum()
    assert driver.cuStreamEndCapture(own, byref(c_void_p())) == 0


def check_a_device_can_be_a_number(config):
    simulate(LATE_COPIES)
    assert framefeed.Reader(config, device=1).next_batch()["features"].device == "cuda:1"
    assert framefeed.Reader(config).with_options(device=np.int64(0)).device == "cuda:0"
    assert framefeed.Reader(framefeed.Corpus(config, device=1)).device == "cuda:1"
    for wrong in True, -1, 1.0:
        with pytest.raises(framefeed.ConfigError, match="is no device"):
            framefeed.Reader(config, device=wrong)


def in_a_child(check):
    if (child := os.fork()) == 0:
        try:
            check()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def check_a_forked_child_knows_its_place_and_is_told_why_it_cannot_read(config):
    simulate(LATE_COPIES)
    reader = framefeed.Reader(config, device="cuda")
    reader.next_batch()
    place = reader.state_dict(), reader.epoch, reader.sweep, reader.sample, reader.batch_size

    def check():
        for read in reader.next_batch, lambda: framefeed.Reader(config, device="cuda"):
            with pytest.raises(framefeed.DeviceError, match=r"forked.*spawn"):
                read()
        assert (reader.state_dict(), reader.epoch, reader.sweep, reader.sample, reader.batch_size) == place

    in_a_child(check)


def check_a_fork_is_named_when_another_library_had_started_the_driver(config):
    simulate(LATE_COPIES).cuInit(0)

    def check():
        with pytest.raises(framefeed.DeviceError, match=r"forked.*spawn"):
            framefeed.Reader(config, device="cuda")

    in_a_child(check)


def check_no_worker_calls_the_driver_while_the_process_exits(config):
    simulate(LATE_COPIES)
    options = {"batch": {"mode": "frames", "size": 4000}, "order": {"endless": True}, "prefetch": {"depth": 1000}}
    # It outlives the check, so its workers are filling that long queue at the exit.
    sys.reader = framefeed.Reader(config, streams={"features": {"context": [1, 1]}}, **options, device="cuda")
    assert sys.reader.next_batch().num_samples == 4000


def torch_check_a_bare_cuda_is_pytorchs_current_device(config):
    import torch

    from framefeed.torch import Dataset

    simulate(LATE_COPIES)
    torch.cuda.is_available, torch.cuda.current_device = lambda: True, lambda: 1
    for named, expected in ("cuda", "cuda:1"), ("cuda:0", "cuda:0"), ("cpu", "cpu"):
        file = Path(config).with_name("with_device.toml")
        file.write_text(f'device = "{named}"\n' + Path(config).read_text())
        datasets = [
            Dataset(file),
            Dataset(framefeed.Corpus(file)),
            Dataset(framefeed.Reader(file)),
            Dataset(config, device=torch.device(named)),
            Dataset(config, device="cuda:1", overrides=[f"device = {named}"]),
            Dataset(framefeed.Corpus(config, device="cuda"), device=named),
        ]
        assert [dataset.reader.device for dataset in datasets] == [expected] * len(datasets)
    assert Dataset(config, device=0).reader.device == "cuda:0"


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
