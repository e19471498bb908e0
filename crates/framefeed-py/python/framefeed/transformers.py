"""framefeed for the trainers of Hugging Face's Transformers.

data = framefeed.torch.Loader("train.toml", convert=to_model_inputs)
framefeed.transformers.Trainer(model, arguments, train_dataset=data).train(resume_from_checkpoint=True)
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import transformers

from ._errors import ConfigError, StateError
from .torch import Batch, Dataset, Loader

__all__ = ["Seq2SeqTrainer", "Trainer"]

# The entry of a checkpoint's `trainer_state.json`, and the one that marks a placeholder among a model's inputs.
_STATE, _PLACEHOLDER = "framefeed", "framefeed_placeholder"


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes a `framefeed.torch.Loader` for each dataset. A checkpoint holds its place, and a resume replays nothing.

    Training goes on through the sweeps until `max_steps`, and the config sets the size of a batch.
    Every process evaluates the whole of an `eval_dataset`, since batches of unequal sizes cannot be gathered.
    """

    def get_train_dataloader(self) -> Any:
        loader = self.train_dataset
        if not isinstance(loader, Loader):
            return super().get_train_dataloader()
        if self.args.max_steps <= 0:
            raise ConfigError("set max_steps: the number of batches in an epoch can differ from one to the next")
        self.args.ignore_data_skip = True
        self.remove_callback(_Place)
        self.add_callback(_Place(loader))
        return _Batches(loader.dataset, self._converter(loader), is_endless=True)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        loader = self.eval_dataset[eval_dataset] if isinstance(eval_dataset, str) else eval_dataset
        loader = self.eval_dataset if loader is None else loader
        return self._whole(loader) if isinstance(loader, Loader) else super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        is_ours = isinstance(test_dataset, Loader)
        return self._whole(test_dataset) if is_ours else super().get_test_dataloader(test_dataset)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(dataloader, _Batches):
            self.gather_function = lambda own: own
        return super().evaluation_loop(dataloader, *arguments, **options)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        is_placeholder = inputs.pop(_PLACEHOLDER, False)
        loss = super().compute_loss(model, inputs, *arguments, **options)
        return loss * 0 if is_placeholder else loss

    def _whole(self, loader: Loader) -> _Batches:
        dataset = Dataset(loader.dataset.reader.with_options(rank=0, world=1), rank=0, world=1)
        return _Batches(dataset, self._converter(loader), is_endless=False)

    def _converter(self, loader: Loader) -> Callable[[Batch], dict[str, Any]]:
        """As for any dataset, `remove_unused_columns` drops what the model does not name."""
        model = self.model.get_base_model() if hasattr(self.model, "get_base_model") else self.model
        named = {*inspect.signature(model.forward).parameters, *self.label_names}
        keeps_all = not self.args.remove_unused_columns

        def convert(batch: Batch) -> dict[str, Any]:
            inputs = {name: value for name, value in loader.convert(batch).items() if keeps_all or name in named}
            return inputs if batch.num_sequences else inputs | {_PLACEHOLDER: True}

        return convert


class Seq2SeqTrainer(Trainer, transformers.Seq2SeqTrainer):  # type: ignore[misc]
    """The same for models that generate, such as Whisper."""


class _Batches:
    """It has neither a length nor `set_epoch`, so the trainer leaves the counting of epochs to the dataset."""

    def __init__(self, dataset: Dataset, convert: Callable[[Batch], dict[str, Any]], is_endless: bool) -> None:
        self._dataset, self._convert, self._is_endless = dataset, convert, is_endless

    def __iter__(self) -> Iterator[dict[str, Any]]:
        goes_on = True
        while goes_on:
            goes_on = False
            for batch in self._dataset:
                goes_on = self._is_endless
                yield self._convert(batch)


class _Place(transformers.TrainerCallback):  # type: ignore[misc]
    """Keeps the loader's place in the trainer's own state, so that no checkpoint is without it."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def on_train_begin(self, args: object, state: Any, control: object, **_: object) -> None:
        saved: Mapping[str, Any] | None = state.stateful_callbacks.get(_STATE)
        if saved is not None:
            self._loader.load_state_dict(saved)
        elif state.global_step:
            raise StateError("the checkpoint has no place in the data: framefeed's Trainer did not write it")
        else:
            self._loader.set_epoch(0)

    def on_step_end(self, args: object, state: Any, control: object, **_: object) -> None:
        state.stateful_callbacks[_STATE] = self._loader.state_dict()
