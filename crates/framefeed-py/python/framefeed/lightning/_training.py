"""The training data, and its place after the last batch that Lightning has trained on."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from ..torch import Loader
from ._metrics import Counting


class _Steps(Counting):
    """Lightning may fetch a batch ahead, so the place to save is that after the last one that it has trained on."""

    def __init__(self, place: dict[str, Any]) -> None:
        super().__init__()
        self.place = place
        self.ahead: deque[tuple[int, dict[str, Any]]] = deque()
        """The utterances of each batch that has been fetched, and the place after it."""

    def on_train_batch_start(self, trainer: object, module: Any, *_: object) -> None:
        if self.ahead:
            self.begin_step(module, utterances=self.ahead[0][0])

    def on_train_batch_end(self, *_: object) -> None:
        self.end_step()
        if self.ahead:
            self.place = self.ahead.popleft()[1]

    def on_train_epoch_end(self, *_: object) -> None:
        # A module may have ended the epoch at the start of a step.
        self.end_step()


class Training:
    """It has no length, since Lightning would take the first epoch's for all."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.steps = _Steps(loader.state_dict())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.steps.ahead.clear()
        self._loader.load_state_dict(self.steps.place)
        for batch in self._loader.dataset:
            self.steps.ahead.append((batch.num_sequences, batch.state))
            yield self._loader.convert(batch)

    def state_dict(self) -> dict[str, Any]:
        return self.steps.place

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._loader.load_state_dict(state)
        self.steps.place = self._loader.state_dict()


class TrainingInSteps(Training):
    def __len__(self) -> int:
        return int(self._loader.dataset.reader.options["order"]["epoch_steps"])
