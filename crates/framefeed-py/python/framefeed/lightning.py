"""framefeed for Lightning.

data = framefeed.lightning.DataModule(train={"config": "train.toml"}, validation={"config": "dev.toml"})
lightning.Trainer(max_epochs=10).fit(model, data, ckpt_path="last")
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lightning.pytorch import Callback, LightningDataModule

from ._errors import ConfigError
from .torch import Loader

__all__ = ["DataModule"]

Arguments = Mapping[str, Any]


class DataModule(LightningDataModule):  # type: ignore[misc]
    """Gives each step a dict of tensors, and resumes from a checkpoint with the very next batch.

    Args:
        train: The arguments of `framefeed.torch.Loader`, which are those of `Dataset`, and `convert`.
        validation, test: The same, or a list of such. Each run reads their first epoch.
    """

    def __init__(
        self,
        train: Arguments | None = None,
        validation: Arguments | Sequence[Arguments] = (),
        test: Arguments | Sequence[Arguments] = (),
    ) -> None:
        super().__init__()
        self._train = _listed("train", () if train is None else [train])
        self._validation, self._test = _listed("validation", validation), _listed("test", test)
        self._training: _Training | None = None
        self._loaded: Mapping[str, Any] | None = None

    def train_dataloader(self) -> _Training:
        if not self._train:
            raise ConfigError("training needs DataModule(train=...)")
        trainer = self.trainer
        # Another trainer starts another run.
        if self._training is None or (trainer is not None and self._training.counter not in trainer.callbacks):
            loader = Loader(**self._train[0])
            has_equal_epochs = "epoch_steps" in loader.dataset.reader.options["order"]
            self._training = (_TrainingInSteps if has_equal_epochs else _Training)(loader)
            if trainer is not None:
                trainer.callbacks.insert(0, self._training.counter)
        if self._loaded is not None:
            self._training.load_state_dict(self._loaded)
            self._loaded = None
        return self._training

    # Lightning also saves the loader's own state, but it does not restore that from the end of an epoch.
    def state_dict(self) -> dict[str, Any]:
        return {} if self._training is None else self._training.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict and (self.trainer is None or self.trainer.state.fn == "fit"):
            self._loaded = state_dict
            if self._training is not None:
                self._training.load_state_dict(state_dict)

    def val_dataloader(self) -> list[_Evaluation]:
        return [_Evaluation(Loader(**arguments)) for arguments in self._validation]

    def test_dataloader(self) -> list[_Evaluation]:
        return [_Evaluation(Loader(**arguments)) for arguments in self._test]

    def __getstate__(self) -> dict[str, Any]:
        # A spawned process has a rank of its own.
        return vars(self) | {"_training": None}


def _listed(name: str, given: Arguments | Sequence[Arguments]) -> list[Arguments]:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(arguments, Mapping) for arguments in listed):
        raise ConfigError(f'`{name}` must be a dict of arguments, such as {{"config": "{name}.toml"}}')
    return listed  # type: ignore[return-value]


class _Counter(Callback):  # type: ignore[misc]
    """Lightning may fetch a batch ahead, so the place to save is that after the last one that it has trained on."""

    def __init__(self, place: dict[str, Any]) -> None:
        self.place = place
        self.ahead: deque[dict[str, Any]] = deque()

    def on_train_batch_end(self, *_: object) -> None:
        if self.ahead:
            self.place = self.ahead.popleft()


class _Training:
    """It has no length, since Lightning would take the first epoch's for all."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.counter = _Counter(loader.state_dict())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.counter.ahead.clear()
        self._loader.load_state_dict(self.counter.place)
        for batch in self._loader.dataset:
            self.counter.ahead.append(batch.state)
            yield self._loader.convert(batch)

    def state_dict(self) -> dict[str, Any]:
        return self.counter.place

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._loader.load_state_dict(state)
        self.counter.place = self._loader.state_dict()


class _TrainingInSteps(_Training):
    def __len__(self) -> int:
        return int(self._loader.dataset.reader.options["order"]["epoch_steps"])


class _Evaluation:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._loader.set_epoch(0)
        return iter(self._loader)
