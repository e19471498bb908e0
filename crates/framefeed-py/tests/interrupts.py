"""Runs a signal's handler at every point at which the interpreter would run one."""

import _thread
import functools
import itertools
import signal
import sys

import pytest

needs_python_3_11 = pytest.mark.skipif(
    sys.version_info < (3, 11) or not hasattr(signal, "SIGUSR1"),
    reason="Python 3.10 also runs handlers between a function's return and its caller's assignment",
)


class Interrupter:
    """Within a `with` block a signal is always pending. The nth time, its handler calls `watch` and raises."""

    def __init__(self, nth, watch):
        self.left, self.watch, self.is_armed = nth, watch, False
        # Stepping an iterator sends the signal with no call, after which the handler would run within itself.
        self.signals = iter(functools.partial(_thread.interrupt_main, signal.SIGUSR1), "never")

    def handle(self, *_):
        if not self.is_armed:
            return
        self.left -= 1
        if self.left == 0:
            self.watch()
            raise KeyboardInterrupt
        for _ in self.signals:
            return

    def __enter__(self):
        self.before = signal.signal(signal.SIGUSR1, self.handle)
        self.is_armed = True
        for _ in self.signals:
            return self

    def __exit__(self, *_):
        signal.signal(signal.SIGUSR1, self.before)


def interrupt_everywhere(start):
    """Yields what each run collected, and what `watch` saw, with a KeyboardInterrupt one point later each time.

    `start()` gives `collect(found)`, which appends all the batches that are left, and `watch()`.
    """
    for nth in itertools.count(1):
        (collect, watch), found, seen = start(), [], []
        interrupter = Interrupter(nth, lambda found=found, seen=seen, watch=watch: seen.append((len(found), watch())))
        with interrupter:
            try:
                collect(found)
                interrupter.is_armed = False
            except KeyboardInterrupt:
                collect(found)
        yield found, seen
        if interrupter.left:
            assert nth > 20
            return
