"""What each framework does with a `Loader`, beside a plain `DataLoader` where one can do the same.

Each check holds on any number of processes. As a script, it runs those of one framework.
"""

import os
import sys
import tempfile
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from framefeed import ConfigError, InMemory, Reader
from framefeed.torch import Loader

WORLD, RANK = int(os.environ.get("WORLD_SIZE", "1")), int(os.environ.get("RANK", "0"))
# Their batches hold 4, 1, 2, 1 and 1 utterances, so on two processes the shares are unequal.
LENGTHS = [5, 5, 5, 5, 20, 10, 10, 20, 20]
# Batches of one utterance cannot be cut, so the last two leave a process an empty share, or nothing at all.
CORPORA = [LENGTHS, LENGTHS[:7], [20] * 3, [20]]


def data(lengths=LENGTHS, layout="padded", **more):
    """Every value of an utterance is its number, from 1."""
    utterances = [np.full((length, 1), at + 1, np.float32) for at, length in enumerate(lengths)]
    source = InMemory({"x": utterances}, keys=[f"u{at + 1}" for at in range(len(lengths))])
    return {"sources": source, "batch": {"size": 20, "layout": layout}, **more}


def numbers(lengths=LENGTHS):
    return list(range(1, len(lengths) + 1))


def firsts(batch):
    return batch["x"][:, 0, 0]


def order_of(batches):
    return [int(first) for batch in batches for first in firsts(batch) if first]


def planned(seed):
    return order_of(
        batch for batch in Reader(**data(order={"seed": seed}), rank=RANK, world=WORLD) if batch.num_sequences
    )


def of_all_ranks(own):
    if WORLD == 1:
        return [own]
    found = [None] * WORLD
    torch.distributed.all_gather_object(found, own)
    return found


def accelerator(**options):
    from accelerate import Accelerator

    return Accelerator(cpu=True, **options)


def accelerate_adopts_a_loader_that_was_made_before_it():
    import accelerate

    loader = Loader(**data())
    accelerate.utils.set_seed(3)
    assert order_of(accelerator().prepare(loader)) == planned(3)


def accelerate_ends_a_schedule_with_the_epoch():
    def rates(make_loader, accumulation):
        own, loader = accelerator(gradient_accumulation_steps=accumulation), make_loader()
        model, steps, seen = torch.nn.Linear(1, 1), len(loader), []
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
        model, optimizer, loader, schedule = own.prepare(model, optimizer, loader, schedule)
        for _epoch in range(2):
            for _ in loader:
                with own.accumulate(model):
                    optimizer.step()
                    schedule.step()
                    seen.append((own.sync_gradients, schedule.get_last_lr()[0]))
        return steps, len(loader), seen

    for accumulation in (1, 3):
        ours = rates(lambda: Loader(**data([20] * 8)), accumulation)
        assert ours == rates(lambda: DataLoader(range(8)), accumulation)
    if WORLD > 1:
        from accelerate import DataLoaderConfiguration

        own, loader = accelerator(dataloader_config=DataLoaderConfiguration(split_batches=True)), Loader(**data())
        assert len(loader)
        with pytest.raises(ConfigError, match="slices"):
            own.prepare(loader)


def accelerate_gives_its_seed():
    from accelerate import DataLoaderConfiguration
    from accelerate.utils import set_seed

    own = accelerator()
    set_seed(5, device_specific=True)
    assert order_of(own.prepare(Loader(**data()))) == order_of(Loader(**data())) == planned(5) != planned(0)
    assert order_of(own.prepare(Loader(**data(order={"seed": 0})))) == planned(0)
    seeded = accelerator(dataloader_config=DataLoaderConfiguration(data_seed=8, use_seedable_sampler=True))
    assert order_of(seeded.prepare(Loader(**data()))) == planned(8)
    torch.manual_seed(2**40)
    assert order_of(own.prepare(Loader(**data()))) == planned(0)


def accelerate_gathers_each_utterance_once():
    own = accelerator()
    for lengths in CORPORA:
        loader = Loader(**data(lengths), convert=lambda batch: batch.as_dict() | {"keys": batch.keys})
        found, keys = [], []
        for batch in own.prepare(loader.for_evaluation()):
            values, is_real = own.gather_for_metrics((firsts(batch), firsts(batch) > 0))
            assert is_real.all()
            found += values.tolist()
            keys += own.gather_for_metrics(batch["keys"])
        assert (found, keys) == (numbers(lengths), [f"u{number}" for number in numbers(lengths)])
    plain = own.prepare(DataLoader(range(5), batch_size=2))
    assert torch.cat([own.gather_for_metrics(batch) for batch in plain]).tolist() == list(range(5))


def accelerate_shares_by_its_mesh():
    from torch.distributed.device_mesh import init_device_mesh

    own = accelerator()
    if WORLD > 1:
        own.state.device_mesh = init_device_mesh("cpu", (WORLD,), mesh_dim_names=("tp",))
    loader, seen, gathered = own.prepare(Loader(**data(evaluate=True))), [], []
    for batch in loader:
        seen += order_of([batch])
        gathered += own.gather_for_metrics(firsts(batch)).tolist()
    own.state.device_mesh = None
    assert seen == gathered == numbers()


class Echo(torch.nn.Module):
    """Its loss is the mean of the utterances' numbers."""

    def __init__(self):
        super().__init__()
        self.scale, self.seen = torch.nn.Parameter(torch.ones(1)), []

    def forward(self, x, labels):
        self.seen += order_of([{"x": x}])
        return {"loss": ((x[:, 0, 0] - 100 * (x[:, 0, 0] == 0)) * self.scale).mean(), "logits": x[:, :, 0]}


class WeightedEcho(Echo):
    def forward(self, x, labels, weights):
        return {"loss": (x[:, 0, 0] * self.scale * weights).sum(), "logits": x[:, :, 0]}


class CountingEcho(Echo):
    """It divides by the number of labels that the trainer has counted over all processes."""

    accepts_loss_kwargs = True

    def forward(self, x, labels, num_items_in_batch=None, **_):
        return {"loss": (x[:, 0, 0] * self.scale).sum() / num_items_in_batch, "logits": x[:, :, 0]}


class SummingEcho(Echo):
    config = type("Config", (), {"ctc_loss_reduction": "sum"})()

    def forward(self, x, labels):
        return {"loss": (x[:, 0, 0] * self.scale).sum(), "logits": x[:, :, 0]}


def labelled(lengths=LENGTHS, **more):
    return Loader(**data(lengths, **more), convert=lambda batch: batch.as_dict() | {"labels": firsts(batch).long()})


def new_trainer(model, metrics=None, make_data=None, kind=None, **options):
    from transformers import TrainingArguments

    from framefeed.transformers import Trainer

    quiet = {"report_to": [], "disable_tqdm": True, "save_strategy": "no"}
    backend = "gloo" if WORLD > 1 else None
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, use_cpu=True, ddp_backend=backend, **quiet, **options)
        return (kind or Trainer)(model, arguments, train_dataset=make_data and make_data(), compute_metrics=metrics)


def transformers_evaluates_as_with_a_plain_dataset():
    for lengths in CORPORA:
        rows = [{"x": torch.full((1, 1), float(number)), "labels": number} for number in numbers(lengths)]
        theirs = new_trainer(Echo(), per_device_eval_batch_size=1).predict(rows)
        assert theirs.metrics["test_loss"] == pytest.approx(np.mean(numbers(lengths)))
        for kind in (Echo, WeightedEcho, CountingEcho, SummingEcho):
            trainer, loader = new_trainer(kind()), labelled(lengths, order={"seed": 4})
            ours = trainer.predict(loader)
            assert ours.predictions[:, 0].tolist() == theirs.predictions[:, 0].tolist() == numbers(lengths)
            assert ours.label_ids.tolist() == numbers(lengths)
            assert trainer.evaluate(loader)["eval_loss"] == pytest.approx(theirs.metrics["test_loss"])


def transformers_shares_evaluation():
    model = Echo()
    new_trainer(model).evaluate(labelled())
    assert sorted(number for seen in of_all_ranks(model.seen) for number in seen) == numbers()


def transformers_computes_metrics_by_batch():
    calls = []

    def metrics(prediction, compute_result):
        assert len(prediction.losses) == len(prediction.label_ids)
        calls.append((prediction.label_ids.tolist(), compute_result))
        return {"count": sum(len(labels) for labels, _ in calls)} if compute_result else None

    trainer = new_trainer(Echo(), metrics, batch_eval_metrics=True, include_for_metrics=["loss"])
    assert trainer.evaluate(labelled())["eval_count"] == len(LENGTHS)
    assert [number for labels, _ in calls for number in labels] == numbers()
    assert [is_last for _, is_last in calls].count(True) == 1


def transformers_trains_on_the_mean_over_utterances():
    from framefeed.transformers import Trainer

    class OwnLoss(Trainer):
        def compute_loss(self, model, inputs, **_):
            return model(**inputs)["loss"]

    # With slices, two processes get 2 and 2, then 0 and 1 utterances. Otherwise they get 4 and 1.
    for order, expected in [({"split": "slices"}, [2.5, 5]), ({}, [3] if WORLD > 1 else [2.5, 5])]:
        for model, kind in [(Echo, None), (WeightedEcho, None), (CountingEcho, None), (Echo, OwnLoss)]:
            loader = partial(labelled, [5, 5, 5, 5, 20], order=order | {"shuffle": False})
            options = {"max_steps": len(expected), "logging_steps": 1, "learning_rate": 0, "max_grad_norm": 1e9}
            trainer = new_trainer(model(), None, loader, kind, **options)
            trainer.train()
            logged = [entry for entry in trainer.state.log_history if "loss" in entry]
            for name in ("loss", "grad_norm"):
                assert [entry[name] for entry in logged] == pytest.approx(expected), (model, name, logged)


def transformers_gives_its_seed():
    def order(loader, **seeds):
        model = Echo()
        new_trainer(model, None, lambda: loader, max_steps=12, **seeds).train()
        return model.seen

    loader = labelled()
    for expected, seeds in [(planned(7), {"seed": 7}), (planned(9), {"seed": 7, "data_seed": 9})]:
        assert order(loader, **seeds)[: len(expected)] == expected
    assert order(labelled(order={"seed": 0}), seed=7)[: len(planned(0))] == planned(0)


def new_lightning_trainer(**options):
    import lightning

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    shared = {"devices": WORLD, "strategy": "ddp" if WORLD > 1 else "auto", "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", max_epochs=1, **quiet | shared | options)


def new_module(on_step=False):
    import lightning
    import torchmetrics

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.scale, self.seen = torch.nn.Parameter(torch.ones(1)), []
            self.register_buffer("buffer", torch.ones(1))
            self.metric = torchmetrics.MeanMetric()

        def step(self, batch):
            x, lengths = batch["x"], batch["x_lengths"]
            values = x[:, 0, 0] if x.dim() == 3 else x[lengths.cumsum(0) - 1, 0]
            self.seen += values.tolist()
            log = partial(self.log, sync_dist=True, on_epoch=True, on_step=False)
            log("sized", values.mean(), batch_size=len(batch["weights"]))
            self.log_dict({"unsized": values.mean()}, sync_dist=True, on_epoch=True, on_step=False)
            log("count", float(len(values)), reduce_fx="sum")
            log("least", values.min(), reduce_fx=torch.min)
            log("not a number", (values / values).mean())
            self.metric.update(values)
            log("metric", self.metric)
            if on_step:
                self.log("each", values.mean(), sync_dist=True, on_step=True)
            return values

        def training_step(self, batch):
            return (self.step(batch) * self.scale).mean()

        def test_step(self, batch):
            self.log("weighted", (self.step(batch) * batch["weights"]).sum(), sync_dist=True)

        validation_step = test_step

        def predict_step(self, batch):
            return list(zip(batch["keys"], firsts(batch).tolist(), strict=True))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    return Module()


def check_metrics(metrics, lengths):
    mean = np.mean(numbers(lengths))
    expected = {"sized": mean, "unsized": mean, "metric": mean, "count": len(lengths), "least": 1, "not a number": 1}
    assert {name: float(metrics[name]) for name in expected} == pytest.approx(expected)
    assert float(metrics.get("weighted", mean)) == pytest.approx(mean)


def lightning_logs_means_over_utterances():
    from framefeed.lightning import DataModule

    for lengths in CORPORA:
        for layout, on_step in [("padded", False), ("packed", True)]:
            module, trainer = DataModule(data(lengths, layout), test=data(lengths, layout)), new_lightning_trainer()
            check_metrics(trainer.test(new_module(on_step), module, verbose=False)[0], lengths)
            trainer = new_lightning_trainer(limit_val_batches=0)
            trainer.fit(new_module(on_step), module)
            check_metrics(trainer.callback_metrics, lengths)


def lightning_validates_each_utterance_once():
    from framefeed.lightning import DataModule

    model, trainer = new_module(), new_lightning_trainer(num_sanity_val_steps=0)
    model.training_step = lambda batch: model.scale.sum()
    trainer.fit(model, DataModule(data(), {"evaluate": True}))
    assert sorted(number for seen in of_all_ranks(model.seen) for number in seen) == numbers()
    check_metrics(trainer.callback_metrics, LENGTHS)


def lightning_predicts_in_order():
    from framefeed.lightning import DataModule

    for lengths in CORPORA:
        shares = of_all_ranks(new_lightning_trainer().predict(new_module(), DataModule(predict=data(lengths))))
        batches = [share[step] for step in range(len(shares[0])) for share in shares if step < len(share)]
        assert [row for batch in batches for row in batch] == [(f"u{number}", number) for number in numbers(lengths)]


def lightning_gives_its_seed():
    import lightning

    from framefeed.lightning import DataModule

    def order(arguments):
        model = new_module()
        new_lightning_trainer(limit_val_batches=0).fit(model, DataModule(arguments))
        return [number for number in model.seen if number]

    assert order(data()) == planned(0)
    lightning.seed_everything(6 + RANK, verbose=False)
    try:
        assert (order(data()), order(data(order={"seed": 0}))) == (planned(6), planned(0))
    finally:
        del os.environ["PL_GLOBAL_SEED"]


def lightning_shares_as_its_trainer_does():
    from lightning.pytorch.strategies import ModelParallelStrategy
    from torch.distributed.device_mesh import init_device_mesh

    from framefeed.lightning import DataModule

    module, model = DataModule(test=data()), new_module()
    new_lightning_trainer().test(new_module(), module, verbose=False)
    model.test_step = lambda batch: model.seen.extend(order_of([batch]))
    new_lightning_trainer(devices=1, strategy="auto").test(model, module, verbose=False)
    assert model.seen == numbers()
    if WORLD > 1:
        module.trainer = new_lightning_trainer(strategy=ModelParallelStrategy())
        for shape, expected in [
            ((1, 2), numbers()),
            ((2, 1), order_of(Reader(**data(evaluate=True), rank=RANK, world=2))),
        ]:
            mesh = init_device_mesh("cpu", shape, mesh_dim_names=("data_parallel", "tensor_parallel"))
            module.trainer.strategy._device_mesh = mesh
            assert order_of(module.test_dataloader()[0]) == expected


def checks(framework):
    return [check for name, check in globals().items() if name.startswith(f"{framework}_")]


if __name__ == "__main__":
    for check in checks(sys.argv[1]):
        check()
    torch.distributed.barrier()
