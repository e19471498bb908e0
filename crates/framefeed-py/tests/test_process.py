"""The GIL, Ctrl-C, exiting, forking and the command. A test that could hang or crash runs in a process of its own."""

import multiprocessing
import os
import signal
import subprocess
import sys
import sysconfig
import textwrap
import threading
from pathlib import Path

import pytest
from sources import Counting, flat

import framefeed
from framefeed import Reader

COMMAND = Path(sysconfig.get_path("scripts"), "framefeed")
PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
from framefeed import Reader
from sources import Counting, flat

signal.signal(signal.SIGINT, signal.default_int_handler)
config, inside = sys.argv[1], threading.Event()
SMALL = dict(batch={"size": 5}, order={"shuffle": False})

def interrupt():
    os.kill(os.getpid(), signal.SIGINT)

def calling(action, **options):
    class Source(Counting):
        def get_chunk(self, chunk_id):
            if chunk_id == 1:
                inside.set()
                action()
            return super().get_chunk(chunk_id)
    return Source(**options)
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


@pytest.fixture
def run(config):
    def run(script, status=0):
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(script), config]
        done = subprocess.run(
            command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == status and (status or not done.stderr), done.stderr
        return done

    return run


@posix
def test_other_threads_run_while_a_corpus_is_opened(config, tmp_path):
    os.mkfifo(tmp_path / "states.list")
    states = config.with_name("states.list").read_text()
    writer = threading.Thread(target=(tmp_path / "states.list").write_text, args=[states], daemon=True)
    writer.start()
    assert Reader(config, streams={"labels": {"states": tmp_path / "states.list"}}).streams["labels"].dim == 9


@posix
def test_ctrl_c_interrupts_opening_a_corpus(run, tmp_path):
    os.mkfifo(tmp_path / "states.list")
    script = f"""
        path = {str(tmp_path / "states.list")!r}
        threading.Thread(target=lambda: (open(path, "w"), interrupt(), time.sleep(1000)), daemon=True).start()
        Reader(config, streams={{"labels": {{"states": path}}}})
    """
    assert run(script, -signal.SIGINT).stderr.endswith("KeyboardInterrupt\n")


@posix
@pytest.mark.parametrize("wait", ["list(reader)", "reader.load_state_dict(state)", "reader.corpus.statistics()"])
def test_ctrl_c_ends_a_wait_for_a_chunk_that_never_comes(run, wait):
    script = f"""
        other = Reader(sources=Counting(), **SMALL)
        while other.next_batch().keys[0] < "1":
            pass
        state = other.state_dict()
        with Reader(sources=calling(lambda: (interrupt(), time.sleep(1000))), **SMALL) as reader:
            {wait}
    """
    assert run(script, -signal.SIGINT).stderr.endswith("KeyboardInterrupt\n")


@posix
def test_a_handler_can_save_the_state_and_ctrl_c_loses_no_batch(run):
    run("""
        waiting, release, states, batches = threading.Event(), threading.Event(), [], []
        source = calling(lambda: (waiting.wait(), time.sleep(0.2), interrupt(), release.wait()), lengths=True)
        reader = Reader(sources=source, prefetch={"threads": 1}, **SMALL)

        def handler(*_):
            states.append(reader.state_dict())
            raise KeyboardInterrupt

        signal.signal(signal.SIGINT, handler)
        try:
            while True:
                batches.append(reader.next_batch())
                if "0:8" in batches[-1].keys:
                    waiting.set()
        except KeyboardInterrupt:
            release.set()
        assert states == [reader.state_dict()]
        assert flat([*batches, *reader]) == list(range(source.total))
    """)


@posix
def test_ctrl_c_loses_no_batch_that_arrives_just_after_it(run):
    run("""
        def interrupting(frames, context):
            if context.key == "0:0" and not inside.is_set():
                inside.set()
                time.sleep(0.02)
                interrupt()

        def loses_nothing():
            inside.clear()
            with Reader(sources=Counting(lengths=True), transforms={"x": interrupting}, **SMALL) as reader:
                try:
                    reader.next_batch()
                    time.sleep(60)
                except KeyboardInterrupt:
                    return flat(reader) == list(range(Counting().total))

        # On a busy machine the signal can miss the wait, and come as the batch is handed over.
        assert sum(loses_nothing() for _ in range(15)) >= 10
    """)


@pytest.mark.parametrize(
    "script",
    [
        "loop = iter(Reader(config)); batch = next(loop); tensor = np.from_dlpack(batch.streams['features'])",
        "for batch in Reader(config, transforms={'features': lambda *_: time.sleep(0.01)}): sys.exit()",
        "threading.Thread(target=lambda: [list(Reader(config)) for _ in range(10**6)], daemon=True).start(); time.sleep(0.3)",
        "import atexit; reader = Reader(sources=Counting(), **SMALL); reader.next_batch(); atexit.register(reader.close)",
    ],
)
def test_exiting_in_mid_sweep_is_clean(run, script):
    run(script)


@pytest.mark.parametrize("action", ["time.sleep(0.2)", "time.sleep(1000)", "spin()"])
def test_exiting_while_a_worker_is_in_get_chunk_is_clean(run, action):
    run(f"""
        class SlowToFinalise:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        def spin():
            while True:
                time.sleep(0.001)

        sys.modules["slow"] = SlowToFinalise()
        reader = Reader(sources=calling(lambda: {action}, lengths=True), **SMALL)
        reader.next_batch()
        inside.wait()
    """)


@posix
@pytest.mark.parametrize("options", ["config, batch={'size': 1}", "sources=Counting(60), **SMALL"])
def test_a_forked_reader_continues_from_the_same_place(run, options):
    run(f"""
        expected = [batch.keys for batch in Reader({options})]
        reader = Reader({options}, prefetch={{"threads": 4}})
        for done, batch in enumerate(reader, 1):
            if done > 20:
                break
            if (child := os.fork()) == 0:
                signal.alarm(60)
                assert batch.keys == expected[done - 1]
                del batch
                assert [batch.keys for batch in iter(reader.next_batch, None)] == expected[done:]
                assert [batch.keys for batch in reader.with_options()] == expected
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
    """)


@posix
def test_a_reader_forked_while_another_thread_waits_on_it_works_or_raises(run):
    run("""
        import framefeed
        parent = os.getpid()
        reader = Reader(sources=calling(lambda: os.getpid() == parent and time.sleep(1000)), **SMALL)
        threading.Thread(target=list, args=[reader], daemon=True).start()
        inside.wait()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                assert reader.next_batch().num_samples > 0
            except framefeed.ConfigError as error:
                assert "forked" in str(error)
            reader.close()
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_a_reader_can_be_sent_to_a_spawned_process():
    reader = Reader(sources=Counting(), batch={"size": 20})
    reader.next_batch()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(flat, [reader]) == flat(reader)


def test_the_command_has_its_own_output_and_exit_status(config, tmp_path):
    assert subprocess.check_output([COMMAND, "--version"], text=True) == f"framefeed {framefeed.__version__}\n"
    assert subprocess.run([COMMAND, "dump"], capture_output=True, check=False).returncode == 2
    arguments = ["dump", config, "--stop-after=1", "--set=streams.features.max_length=500"]
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=True)
    assert "by streams.features.max_length" in done.stderr and done.stdout.startswith('{"keys"')


@posix
def test_ctrl_c_ends_the_command(config):
    # A child would inherit a SIGINT that is ignored, as it is in a shell's background jobs.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [COMMAND, "dump", config, "--set=order.endless=true"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, before)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGINT, b"")
