"""What a dataset and its copies in a DataLoader's workers know of each other's place."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import torch

from .._errors import StateError

# In place of the next epoch: a loaded state has set the place, which only its own process knows.
LOADED = -1
_ROOM_FOR_STATE = 1 << 16


class SharedPlace:
    """Workers are copies, made anew for each loop or kept. They share a count of the moves that any copy has made,
    and where the next loop starts. A copy that has missed a move goes there."""

    def __init__(self) -> None:
        self._own_moves = 0
        with torch.inference_mode(False):
            # These are the moves, the next epoch, and the length of the state, if there is one.
            self._numbers = torch.tensor([0, LOADED, 0], device="cpu")
            self._state = torch.zeros(_ROOM_FOR_STATE, dtype=torch.uint8, device="cpu")
            self._share()

    def _share(self) -> None:
        for tensor in (self._numbers, self._state):
            tensor.share_memory_()  # type: ignore[no-untyped-call]

    @property
    def is_behind(self) -> bool:
        return int(self._numbers[0]) != self._own_moves

    @property
    def is_within_epoch(self) -> bool:
        """Whether the next loop goes on from a loaded state, or from where a loop has failed."""
        return int(self._numbers[1]) == LOADED or bool(self._numbers[2])

    @property
    def next_epoch(self) -> int:
        if (epoch := int(self._numbers[1])) == LOADED:
            raise StateError("a state was loaded after the persistent workers had started; make a new DataLoader")
        return epoch

    @property
    def state(self) -> dict[str, Any] | None:
        """The place within `next_epoch` at which a loop has failed."""
        length = int(self._numbers[2])
        return json.loads(self._state[:length].numpy().tobytes()) if length else None

    def announce(self, next_epoch: int, state: Mapping[str, Any] | None = None) -> None:
        text = b"" if state is None else json.dumps(state).encode()
        # Without its state, another copy repeats the epoch from its start, and so still loses nothing.
        text = text if len(text) <= _ROOM_FOR_STATE else b""
        self._state.numpy().data[: len(text)] = text
        self._own_moves = int(self._numbers[0]) + 1
        self._numbers[2], self._numbers[1], self._numbers[0] = len(text), next_epoch, self._own_moves

    def note_caught_up(self) -> None:
        self._own_moves = int(self._numbers[0])

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        # A plain pickle or a deep copy is a dataset of its own, whose workers must share these again.
        self._share()
