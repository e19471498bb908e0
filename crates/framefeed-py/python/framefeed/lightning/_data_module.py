from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch.distributed as dist
from lightning.pytorch import LightningDataModule

from .._errors import ConfigError
from .._hooks import Prepare
from .._tables import Table, is_table
from ..torch import Batch, Loader
from ..torch._loader import lightning_seed
from ..torch._ranks import Share, has_ranks
from ._evaluation import Evaluation, EvaluationSteps, Prediction
from ._training import Training, TrainingInSteps

Arguments = Mapping[str, Any]
EvaluationSet = Arguments | Table | str | os.PathLike[str]


def _holds_rows(given: Sequence[object]) -> bool:
    """Whether a list is one table of utterances, rather than the arguments of several sets."""
    first, arguments = given[0] if given else None, {"config", "evaluate", "sources", "corpora", "streams"}
    return isinstance(first, Mapping) and not first.keys() & arguments


class DataModule(LightningDataModule):  # type: ignore[misc]
    """Gives each step a dict of tensors, and resumes from a checkpoint with the very next batch.

    Args:
        train: The arguments of `framefeed.torch.Loader`, which are those of `Dataset`, and `convert`.
        validation, test, predict: A table or the path of a corpus to read with the arguments of `train`, or the path of a
            config, or arguments of their own; or a list of such. They are read as with `evaluate`.
            `predict` defaults to `test`.
        prepare: The `prepare` of every set whose arguments name none.
    """

    def __init__(
        self,
        train: Arguments | None = None,
        validation: EvaluationSet | Sequence[EvaluationSet] = (),
        test: EvaluationSet | Sequence[EvaluationSet] = (),
        predict: EvaluationSet | Sequence[EvaluationSet] = (),
        *,
        prepare: Prepare | None = None,
    ) -> None:
        super().__init__()
        if train is not None and not isinstance(train, Mapping):
            raise ConfigError('`train` must be a dict of arguments, such as {"config": "train.toml"}')
        self._train, self._prepare = train, prepare
        self._validation, self._test = self._listed("validation", validation), self._listed("test", test)
        self._predict = self._listed("predict", predict) or self._test
        self._training: Training | None = None
        self._loaded: Mapping[str, Any] | None = None

    def _listed(self, name: str, given: Any) -> list[Arguments]:
        is_several = isinstance(given, list | tuple) and not _holds_rows(given)
        return [self._arguments(name, one) for one in (given if is_several else [given])]

    def _arguments(self, name: str, given: object) -> Arguments:
        train = self._train or {}
        if isinstance(given, str | os.PathLike):
            if Path(given).suffix == ".toml":
                return {"config": given} | {key: train[key] for key in ("convert", "device", "prepare") if key in train}
            given = {"evaluate": given}
        elif is_table(given):
            given = {"evaluate": given}
        if not isinstance(given, Mapping):
            raise ConfigError(f'`{name}` must be a dict of arguments, such as {{"config": "{name}.toml"}}, or a path')
        if "evaluate" not in given or given.keys() & {"config", "sources", "corpora"}:
            return given
        if not train and "streams" not in given:
            example = {"config": "train.toml", "evaluate": given["evaluate"]}
            raise ConfigError(f"without `train`, `{name}` must name the config too, as in {example}")
        return {**train, **given}

    def _loader(self, arguments: Arguments) -> Loader:
        if self._prepare is not None:
            arguments = {"prepare": self._prepare, **arguments}
        has_share = any(arguments.get(name) is not None for name in ("group", "rank", "world"))
        return _Loader(**{**arguments, **({} if has_share or self.trainer is None else _share_of(self.trainer))})

    def train_dataloader(self) -> Training:
        if self._train is None:
            raise ConfigError("training needs DataModule(train=...)")
        trainer = self.trainer
        # Another trainer starts another run.
        if self._training is None or (trainer is not None and self._training.steps not in trainer.callbacks):
            loader = self._loader(self._train)
            has_equal_epochs = "epoch_steps" in loader.dataset.reader.options["order"]
            self._training = (TrainingInSteps if has_equal_epochs else Training)(loader)
            if trainer is not None:
                trainer.callbacks.insert(0, self._training.steps)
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

    def val_dataloader(self) -> list[Evaluation]:
        return [self._evaluation(Evaluation, arguments) for arguments in self._validation]

    def test_dataloader(self) -> list[Evaluation]:
        return [self._evaluation(Evaluation, arguments) for arguments in self._test]

    def predict_dataloader(self) -> list[Evaluation]:
        return [self._evaluation(Prediction, {"convert": _with_keys, **arguments}) for arguments in self._predict]

    def _evaluation(self, kind: type[Evaluation], arguments: Arguments) -> Evaluation:
        loader, trainer = self._loader(arguments), self.trainer
        if trainer is not None and not any(isinstance(callback, EvaluationSteps) for callback in trainer.callbacks):
            trainer.callbacks.insert(0, EvaluationSteps())
        reader = loader.dataset.reader
        batches = loader._evaluation(Share(reader.rank, reader.world))
        return kind(batches, loader.convert, None if trainer is None else trainer.strategy)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned process has a rank of its own.
        return vars(self) | {"_training": None}


class _Loader(Loader):
    def _seed_of_framework(self) -> int | None:
        return lightning_seed()


def _share_of(trainer: Any) -> dict[str, Any]:
    """The arguments that give a loader the share which Lightning would give a `DataLoader`."""
    sampler = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": 1}
    rank, world = sampler["rank"], sampler["num_replicas"]
    if world > 1 and has_ranks():
        if (rank, world) == (dist.get_rank(), dist.get_world_size()):
            return {"group": dist.group.WORLD}
        mesh = getattr(trainer.strategy, "device_mesh", None)
        if mesh is not None and "data_parallel" in mesh.mesh_dim_names:
            return {"group": mesh.get_group("data_parallel")}
    return {"rank": rank, "world": world}


def _with_keys(batch: Batch) -> dict[str, Any]:
    return {"keys": batch.keys} | batch.as_dict()
