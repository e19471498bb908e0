"""framefeed for the trainers of Hugging Face's Transformers.

data = framefeed.torch.Loader("train.toml", convert=to_model_inputs)
trainer = framefeed.transformers.Trainer(model, args, train_dataset=data, eval_dataset=data.for_evaluation("dev.csv"))
trainer.train(resume_from_checkpoint=True)
"""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any

import torch
import transformers

from ._errors import ConfigError, StateError
from .torch import Batch, Dataset, Loader
from .torch._accelerate import AcceleratedLoop, share_of, teach_accelerator
from .torch._evaluation import FirstEpoch
from .torch._shadow import shadowed

__all__ = ["Seq2SeqTrainer", "Trainer"]

# The entry of a checkpoint's `trainer_state.json`.
_STATE = "framefeed"
# The label that Transformers does not count.
_IGNORED = -100


class _Inputs(dict[str, Any]):
    """A model's inputs, which remember how much of their step they are."""

    utterances = 1
    """It is 0 for a placeholder."""
    factor = 1.0
    """It turns a mean over them into one that, averaged over the processes, is the mean over the step."""


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes a `framefeed.torch.Loader` for each dataset. A checkpoint holds its place, and a resume replays nothing.

    Training goes on through the sweeps until `max_steps`, and the config sets the size of a batch.
    `evaluate` and `predict` share each utterance out once, unaugmented, and gather the results in listed order.
    """

    def get_train_dataloader(self) -> Any:
        loader = self.train_dataset
        if not isinstance(loader, Loader):
            return super().get_train_dataloader()
        if self.args.max_steps <= 0:
            raise ConfigError("set max_steps: the number of batches in an epoch can differ from one to the next")
        self.args.ignore_data_skip = True
        loader._follow(self.accelerator, self.args.seed if self.args.data_seed is None else self.args.data_seed)
        self.remove_callback(_Place)
        self.add_callback(_Place(loader))
        return _Training(loader.dataset, self._converter(loader))

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        loader = self.eval_dataset[eval_dataset] if isinstance(eval_dataset, str) else eval_dataset
        loader = self.eval_dataset if loader is None else loader
        return self._evaluation(loader) if isinstance(loader, Loader) else super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        is_ours = isinstance(test_dataset, Loader)
        return self._evaluation(test_dataset) if is_ours else super().get_test_dataloader(test_dataset)

    def train(self, *arguments: Any, **options: Any) -> Any:
        with shadowed(self, training_step=functools.partial(self._with_weighted_loss, self.training_step)):
            return super().train(*arguments, **options)

    def _with_weighted_loss(
        self, training_step: Callable[..., Any], model: Any, inputs: Any, num_items_in_batch: Any = None
    ) -> Any:
        if not isinstance(inputs, _Inputs):
            return training_step(model, inputs, num_items_in_batch)
        is_mean_of_batch = num_items_in_batch is None and not self._sums_loss
        factor, compute_loss = inputs.factor if is_mean_of_batch or not inputs.utterances else 1, self.compute_loss

        def weighted(*arguments: Any, **options: Any) -> Any:
            loss = compute_loss(*arguments, **options)
            return (loss[0] * factor, *loss[1:]) if isinstance(loss, tuple) else loss * factor

        with shadowed(self, compute_loss=weighted):
            return training_step(model, dict(inputs), num_items_in_batch)

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: Any) -> Any:
        def counted(inputs: Any) -> Any:
            if not isinstance(inputs, _Inputs) or inputs.utterances:
                return inputs
            names = [name for name in ("labels", "shift_labels") if torch.is_tensor(inputs.get(name))]
            return inputs | {name: torch.full_like(inputs[name], _IGNORED, dtype=torch.long) for name in names}

        return super()._get_num_items_in_batch(list(map(counted, batch_samples)), device)

    @property
    def _sums_loss(self) -> bool:
        return getattr(getattr(self.model, "config", None), "ctc_loss_reduction", None) == "sum"

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(dataloader, _Evaluation):
            return super().evaluation_loop(dataloader, *arguments, **options)
        teach_accelerator(Loader)
        gather = self.accelerator.gather_for_metrics
        self.gather_function = functools.partial(gather, use_gather_object=self.args.eval_use_gather_object)
        # The loop repeats a batch's loss for each of a fixed number of rows, which is done here instead.
        with (
            shadowed(self, prediction_step=functools.partial(self._with_loss_of_each, self.prediction_step)),
            shadowed(self.args, per_device_eval_batch_size=1, average_tokens_across_devices=False),
        ):
            return super().evaluation_loop(dataloader, *arguments, **options)

    def _with_loss_of_each(
        self, prediction_step: Callable[..., Any], model: Any, inputs: _Inputs, *arguments: Any, **options: Any
    ) -> Any:
        loss, logits, labels = prediction_step(model, dict(inputs), *arguments, **options)
        rows = max(inputs.utterances, 1)
        return None if loss is None else (loss / rows if self._sums_loss else loss).repeat(rows), logits, labels

    @functools.cached_property
    def _evaluated(self) -> weakref.WeakKeyDictionary[Loader, FirstEpoch]:
        """Each corpus is opened once, however often it is evaluated."""
        return weakref.WeakKeyDictionary()

    def _evaluation(self, loader: Loader) -> _Evaluation:
        if loader not in self._evaluated:
            self._evaluated[loader] = loader._evaluation(share_of(self.accelerator.state))
        return _Evaluation(self._evaluated[loader], self._converter(loader))

    def _converter(self, loader: Loader) -> Callable[[Batch], dict[str, Any]]:
        """As for any dataset, `remove_unused_columns` drops what the model does not name."""
        model = self.model.get_base_model() if hasattr(self.model, "get_base_model") else self.model
        named = {*inspect.signature(model.forward).parameters, *self.label_names}
        keeps_all = not self.args.remove_unused_columns

        def convert(batch: Batch) -> dict[str, Any]:
            inputs = _Inputs(
                (name, value) for name, value in loader.convert(batch).items() if keeps_all or name in named
            )
            is_weighted = any(value is batch.weights for value in inputs.values())
            inputs.utterances = batch.num_sequences
            inputs.factor = (
                1.0 if is_weighted and batch.num_sequences else round(batch._weight * batch.num_sequences, 12)
            )
            return inputs

        return convert


class Seq2SeqTrainer(Trainer, transformers.Seq2SeqTrainer):  # type: ignore[misc]
    """The same for models that generate, such as Whisper."""


class _Training:
    """It has neither a length nor `set_epoch`, so the trainer leaves the counting of epochs to the dataset."""

    def __init__(self, dataset: Dataset, convert: Callable[[Batch], dict[str, Any]]) -> None:
        self._dataset, self._convert = dataset, convert

    def __iter__(self) -> Iterator[dict[str, Any]]:
        goes_on = True
        while goes_on:
            goes_on = False
            for batch in self._dataset:
                goes_on = True
                yield self._convert(batch)


class _Evaluation:
    def __init__(self, batches: FirstEpoch, convert: Callable[[Batch], dict[str, Any]]) -> None:
        self._batches, self._convert = batches, convert

    @property
    def dataset(self) -> Sized | None:
        """The trainer takes its length for the number of utterances."""
        corpus = self._batches.corpus
        return corpus.lengths if corpus.has_lengths else None

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return AcceleratedLoop(iter(self._batches), self._convert)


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
