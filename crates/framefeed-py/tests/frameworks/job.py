"""Trains with a framework, and notes which utterances each step had. As a script, it runs and then resumes."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import ctc_loss

from framefeed import InMemory, StreamInfo
from framefeed.torch import Loader

# With 2 ranks, a step of each sweep has one batch too few.
COUNT, EPOCHS, STEPS = 7, 3, 8
DEVICE = "cpu"


def data(size=40, **order):
    """The first value of an utterance is its number."""
    features = [np.full((10 + 4 * at, 4), at + 1, np.float32) for at in range(COUNT)]
    tokens = [np.array([1, 2])] * COUNT
    source = InMemory({"x": features, "labels": tokens}, StreamInfo("labels", 3, "classes"))
    return {"sources": source, "batch": {"size": size, "layout": "padded"}, "order": order, "device": DEVICE}


def numbers(features):
    return [int(first) for first in features[:, 0, 0] if first]


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.front, self.lstm = nn.Conv1d(4, 4, 3, padding=1), nn.LSTM(4, 3, batch_first=True)
        self.seen = []

    def forward(self, x, x_lengths, labels, labels_lengths, weights):
        if self.training:
            self.seen.append(numbers(x))
        scores = self.lstm(self.front(x.mT).mT)[0].float().log_softmax(2).transpose(0, 1)
        return {"loss": (ctc_loss(scores, labels, x_lengths, labels_lengths, reduction="none") * weights).sum()}


def with_accelerate(folder, checkpoint):
    from accelerate import Accelerator

    accelerator, network = Accelerator(cpu=DEVICE == "cpu"), Network()
    loader = Loader(**data(size=1) | {"device": accelerator.device})
    model, optimizer, loader = accelerator.prepare(network, torch.optim.SGD(network.parameters(), 0.1), loader)
    accelerator.register_for_checkpointing(loader)
    if checkpoint:
        accelerator.load_state(checkpoint)
    while loader.epoch < 2:
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward(model(**batch)["loss"])
            optimizer.step()
            if len(network.seen) == 3 and not checkpoint:
                accelerator.save_state(folder / "checkpoint-3")
    return network


def with_transformers(folder, checkpoint):
    from transformers import TrainingArguments

    from framefeed.transformers import Trainer

    arguments = TrainingArguments(
        folder,
        max_steps=STEPS,
        save_steps=3,
        eval_strategy="steps",
        eval_steps=4,
        learning_rate=0.1,
        use_cpu=DEVICE == "cpu",
        ddp_backend="gloo" if "RANK" in os.environ else None,
        disable_tqdm=True,
        report_to=[],
    )
    network = Network()
    trainer = Trainer(network, arguments, train_dataset=Loader(**data(size=1)), eval_dataset=Loader(**data()))
    trainer.train(resume_from_checkpoint=checkpoint)
    assert [entry["step"] for entry in trainer.state.log_history if "eval_loss" in entry] == [4, 8]
    return network


def lightning_parts(folder, **options):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network, self.epochs, self.validated = Network(), [], []

        def training_step(self, batch):
            self.epochs.append(self.current_epoch)
            loss = self.network(**batch)["loss"]
            self.log("loss", loss, on_epoch=True)
            return loss

        def validation_step(self, batch):
            self.validated.append((self.current_epoch, numbers(batch["x"])))
            self.log("validation", self.network(**batch)["loss"], sync_dist=True)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    saving = {"dirpath": folder, "save_top_k": -1, "auto_insert_metric_name": False}
    callbacks = [
        ModelCheckpoint(filename="checkpoint-{step}", every_n_train_steps=1, **saving),
        ModelCheckpoint(filename="after-{step}", **saving),
    ]
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
    return Module(), lightning.Trainer(
        accelerator=DEVICE, callbacks=callbacks, **({"max_epochs": EPOCHS} | quiet | options)
    )


def with_lightning(folder, checkpoint):
    from framefeed.lightning import DataModule

    world = int(os.environ.get("WORLD_SIZE", "1"))
    module, trainer = lightning_parts(folder, devices=world, strategy="ddp" if world > 1 else "auto", max_epochs=2)
    trainer.fit(module, DataModule(data(size=1), data(size=1)), ckpt_path=checkpoint and f"{checkpoint}.ckpt")
    return module.network


def run(framework, folder, checkpoint=None):
    network = globals()[f"with_{framework}"](Path(folder), checkpoint)
    result = {"seen": network.seen, "weights": network.front.weight.flatten().tolist()}
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"rank{os.environ.get('RANK', '0')}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    framework, folder = sys.argv[1:]
    run(framework, f"{folder}/whole")
    torch.distributed.barrier()
    run(framework, f"{folder}/resumed", f"{folder}/whole/checkpoint-3")
    torch.distributed.barrier()
