from __future__ import annotations

import copy
import json
import operator
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._batch import Batch
from ._corpus import Corpus, Report, device_name
from ._deserializer import Deserializer
from ._errors import ConfigError, StateError
from ._hooks import Prepare, Step, Transform
from ._loop import BatchLoop, Loop
from ._samples import computed
from ._stream import StreamInfo
from ._tables import Table

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


class Reader:
    """Delivers a corpus as minibatches, filled ahead of the caller on worker threads.

    Each `for` loop over it is the next sweep, newly shuffled, or the next epoch if `order` gives those a
    length. `next_batch` reads on across sweeps until the run ends. A reader that is pickled, or
    inherited through `fork`, opens its corpus again and continues from the same place.

    Args:
        config: A config file, the folder or the manifest of a corpus, a `Corpus` that is already open, or a table: a
            Hugging Face `Dataset`, a Lhotse `CutSet`, a table of pandas or Arrow, or a list of dicts.
        streams, order, batch, prefetch, settings: The config's tables and its top-level keys, such
            as `strict`. They are merged into the file's, and `None` removes a key. An entry of
            `streams` without a `format` is a stream of `sources`, or else a field of the corpora.
        evaluate: A validation or test set to read in place of the config's corpora, as a path, a table or a corpus's
            keys; or `True` for those corpora. Each utterance then comes once, in listed order and unaugmented.
        prepare: A function from the dict of an utterance's fields to new fields, or to `None` to leave it out.
        sources: Deserializers written in Python, joined by key. To mix them, or tables, give each as the
            `source` of an entry of `corpora`, beside its `weight`.
        waveform_steps, steps: Your own functions on whole sequences, by the name of their stream.
        transforms: Your own functions on whole sequences that are normalised, and have their deltas and masks.
        base: Where relative paths start. Default: the config's folder, or the working directory.
        overrides: Settings such as `"batch.size=256"`, as the command's `--set` takes them.
        device: `"cpu"`, or a GPU such as `"cuda:0"` or `0`, whose arrays go by DLPack. Default: the config's.
        rank, world: Which of the training processes this is, from 0, and their number.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Table | Corpus | None = None,
        *,
        streams: Mapping[str, Mapping[str, Any] | None] | None = None,
        prepare: Prepare | None = None,
        sources: Deserializer | Sequence[Deserializer] = (),
        waveform_steps: Mapping[str, Step | Sequence[Step]] | None = None,
        steps: Mapping[str, Step | Sequence[Step]] | None = None,
        transforms: Mapping[str, Transform | Sequence[Transform]] | None = None,
        order: Mapping[str, Any] | None = None,
        batch: Mapping[str, Any] | None = None,
        prefetch: Mapping[str, Any] | None = None,
        base: str | os.PathLike[str] | None = None,
        overrides: Sequence[str] = (),
        device: object = None,
        rank: int = 0,
        world: int = 1,
        **settings: Any,
    ) -> None:
        tables = _given(order=order, batch=batch, prefetch=prefetch, device=device_name(device))
        hooks = _given(prepare=prepare, waveform_steps=waveform_steps, steps=steps, transforms=transforms)
        if not isinstance(config, Corpus):
            settings |= _given(streams=streams) | tables | hooks
            corpus = Corpus(config, sources=sources, base=base, overrides=overrides, **settings)
            self._open(corpus, [], rank, world)
        elif streams or sources or any(hooks.values()) or base or overrides or settings:
            raise ConfigError("a corpus that is already open takes only order, batch, prefetch, device, rank and world")
        else:
            self._open(config, [tables], rank, world)

    def _open(self, corpus: Corpus, changes: list[dict[str, Any]], rank: int, world: int) -> None:
        try:
            rank, world = operator.index(rank), operator.index(world)
        except TypeError:
            raise ConfigError(f"rank and world must be integers, not {rank!r} and {world!r}") from None
        # The corpus comes first, and so is released first: that stops its deserializers being called.
        self._corpus: Corpus | None = corpus
        self._opened = _native.Reader(corpus._handle, changes, rank, world)
        self._changes, self._rank, self._world = copy.deepcopy(changes), rank, world
        self._streams = corpus.streams
        self._loop: weakref.ref[Loop[Any]] | None = None
        self._begun: int | None = None  # The epoch of which a loop has delivered only a part.
        self._placed = True  # Whether the place is an epoch's start, or a loaded state's.

    @property
    def _handle(self) -> _native.Reader:
        corpus = self.corpus
        if self._opened.is_inherited:
            fresh = _native.Reader(corpus._handle, self._changes, self._rank, self._world)
            fresh.restore(self._opened.state())
            self._opened = fresh
        return self._opened

    @property
    def _place(self) -> _native.Reader:
        """For asking where the reader stands. A forked child need not open it again for that, and on a GPU cannot."""
        if self._corpus is None:
            raise ConfigError("the reader is closed")
        return self._opened

    @property
    def _is_in_loop(self) -> bool:
        loop = None if self._loop is None else self._loop()
        return loop is not None and loop.is_running

    def with_options(
        self,
        *,
        order: Mapping[str, Any] | None = None,
        batch: Mapping[str, Any] | None = None,
        prefetch: Mapping[str, Any] | None = None,
        device: object = None,
        rank: int | None = None,
        world: int | None = None,
    ) -> Reader:
        """Another reader of the same open corpus, at the start of its run, with these options changed."""
        reader = Reader.__new__(Reader)
        changes = [*self._changes, _given(order=order, batch=batch, prefetch=prefetch, device=device_name(device))]
        reader._open(self.corpus, changes, self.rank if rank is None else rank, self.world if world is None else world)
        return reader

    def compute(
        self, stream: str, samples: Any, rate: int, *, key: str = "", channels_first: bool | None = None
    ) -> Any:
        """What a packed batch of just this audio would hold for `stream` in validation. It is never cropped.

        `samples`, `rate` and `channels_first` are as for `Features`. Normalisation by speaker needs the `key`.
        """
        return computed(self.corpus._handle, stream, samples, rate, key, channels_first)

    def __iter__(self) -> BatchLoop:
        """The next epoch, or the rest of one after `load_state_dict`, a seek or `next_batch`.

        What an earlier loop left unread is passed over. Loops go on past `order.sweeps`, but not
        past `order.max_samples`.
        """
        return BatchLoop(self)

    def next_batch(self) -> Batch | None:
        """The next batch, whatever its sweep; `None` once the run has ended.

        After an exception the reader stands at the last good batch, and tries again from there.
        """
        return self._deliver(lambda batch, _: batch)

    def _deliver(
        self, convert: Callable[[Batch, Any], T], *, loop: Loop[T] | None = None, with_state: bool = False
    ) -> T | None:
        """What `convert` makes of the next batch and, if asked for, of the state after it as JSON text.

        The reader moves only when that is ready. From then on nothing may be called, here or in the
        callers, since a signal's handler could run and the batch be lost.
        """
        while True:
            try:
                offer = self._handle.next(with_state)
            except StopIteration as error:
                # It would pass for the end of the data.
                raise RuntimeError("a deserializer or a transform raised StopIteration") from error
            if offer is None:
                return None
            batch = Batch(offer.batch, self._streams, self.corpus._link)
            converted, epoch, is_last = convert(batch, offer.state_after), batch.epoch, batch.end_of_epoch
            if offer.claim:
                self._begun, self._placed = None if loop is None or is_last else epoch, is_last
                if loop is not None:
                    loop.is_complete = is_last
                return converted

    def __len__(self) -> int:
        """The batches in the whole of the current `epoch`. It reads no data."""
        self.corpus._need_lengths("len()")
        return self._handle.batches_in_epoch(self.epoch)

    def __bool__(self) -> bool:
        return True

    def batches_left(self) -> int:
        """The batches from here to the end of the epoch."""
        self.corpus._need_lengths("counting batches")
        return self._handle.batches_left()

    def largest_batches(self) -> list[Batch]:
        """The few batches of the current sweep that need the most memory, to try a model on before it trains.

        They are those with the most utterances, with the most cells in each stream, and with the most cells times
        the longest utterance's length. Every rank gets equally many. The reader stays where it is.
        """
        self.corpus._need_lengths("largest_batches()")
        return [Batch(batch, self._streams, self.corpus._link) for batch in self._handle.largest_batches()]

    @property
    def epoch(self) -> int:
        """The epoch that the next batch of a loop belongs to. By default, an epoch is a sweep."""
        return self._place.epoch if self._begun is None else self._begun + (not self._is_in_loop)

    @property
    def sweep(self) -> int:
        """The sweep that `next_batch` reads from."""
        return self._place.sweep

    @property
    def sample(self) -> int:
        """The samples of all the sequences begun so far, by all ranks; by this one if it reads its own chunks."""
        return self._place.sample

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop that of `epoch`. A state just loaded from within that epoch keeps its place."""
        if not self._placed or self._handle.epoch != epoch:
            self.seek_epoch(epoch)

    def seek_epoch(self, epoch: int) -> None:
        """Goes to the start of an epoch."""
        self._seek("epoch", epoch)

    def seek_sweep(self, sweep: int) -> None:
        """Goes to the start of a sweep."""
        self._seek("sweep", sweep)

    def seek_sample(self, sample: int) -> None:
        """Goes to the first sequence that starts at or after `sample`, counted over all sweeps and ranks."""
        self.corpus._need_lengths("seeking to a sample")
        self._seek("sample", sample)

    def _seek(self, unit: str, place: int) -> None:
        self._handle.seek(unit, place)
        self._begun, self._placed = None, unit == "epoch"

    @property
    def batch_size(self) -> int:
        """The batch size that was last set, in samples."""
        return self._place.batch_size

    def set_batch_size(self, size: int) -> None:
        """Changes the batch size: from the next batch, or with `bucket` or bptt from the next sweep."""
        if size != self.batch_size:
            self._handle.set_batch_size(size)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch handed over, as plain JSON data: the command's `--save-state` format."""
        state: dict[str, Any] = json.loads(self._place.state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues from a saved state. One of another corpus or order raises `StateError` with the cause."""
        try:
            text = json.dumps(state, default=dict)
        except (TypeError, ValueError) as error:
            raise StateError(f"this is not a reader's state: {error}") from None
        self._handle.restore(text)
        self._begun, self._placed = None, True

    @property
    def corpus(self) -> Corpus:
        """The corpus, which other readers can share."""
        if self._corpus is None:
            raise ConfigError("the reader is closed")
        return self._corpus

    @property
    def streams(self) -> dict[str, StreamInfo]:
        """The streams, as minibatches have them."""
        return dict(self._streams)

    @property
    def report(self) -> Report:
        """What has been skipped, and why."""
        return self.corpus.report

    @property
    def evaluates(self) -> bool:
        """Whether it was opened with `evaluate`, and so delivers each utterance once, in listed order."""
        return self.corpus.evaluates

    @property
    def fingerprint(self) -> str:
        """The corpus's fingerprint. Ranks that are to train together must have the same."""
        return self.corpus.fingerprint

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        """The tables `order`, `batch` and `prefetch`, with their defaults filled in."""
        options: dict[str, dict[str, Any]] = json.loads(self._opened.options)
        return options

    @property
    def device(self) -> str:
        """`"cpu"`, or a GPU such as `"cuda:0"`."""
        return self._opened.device

    @property
    def rank(self) -> int:
        """Which of the training processes this is, from 0."""
        return self._rank

    @property
    def world(self) -> int:
        """The number of training processes."""
        return self._world

    def close(self) -> None:
        """Stops the threads, and releases the chunks and the corpus. Batches stay valid."""
        self._corpus = None
        self._opened.close(patiently=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        # An exception may be the Ctrl-C for a `get_chunk` that does not return.
        self._corpus = None
        self._opened.close(patiently=kind is None)

    def __getstate__(self) -> tuple[Any, ...]:
        # Pickled within a loop, it is a checkpoint: the copy has the rest of the epoch before it.
        flags = (None, True) if self._is_in_loop else (self._begun, self._placed)
        return (self.corpus, self._changes, self._rank, self._world), self._opened.state(), *flags

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        arguments, state, begun, placed = pickled
        self._open(*arguments)
        self._opened.restore(state)
        self._begun, self._placed = begun, placed

    def __repr__(self) -> str:
        return f"<framefeed.Reader of {list(self._streams)}, rank {self._rank} of {self._world}>"


def _given(**tables: Any) -> dict[str, Any]:
    return {name: table for name, table in tables.items() if table is not None}
