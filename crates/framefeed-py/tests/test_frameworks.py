"""Lightning, accelerate and Transformers' Trainer, as their users run them."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from framefeed import ConfigError, InMemory, Reader, StateError, StreamInfo

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

pytest.register_assert_rewrite("frameworks.semantics")
from frameworks import job, semantics
from launcher import launch

from framefeed.torch import Dataset, Loader

FRAMEWORKS = ["accelerate", "lightning", "transformers"]


@pytest.fixture(autouse=True)
def no_accelerator():
    """accelerate keeps its state for the whole process, and a loader would take a seed from it."""
    yield
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)
        state.GradientState._reset_state()


def result(folder, rank=0):
    return json.loads(Path(folder, f"rank{rank}.json").read_text())


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_one_process_resumes_to_the_same_weights(framework, tmp_path):
    job.run(framework, tmp_path / "whole")
    job.run(framework, tmp_path / "resumed", str(tmp_path / "whole/checkpoint-3"))
    whole, resumed = result(tmp_path / "whole"), result(tmp_path / "resumed")
    assert sorted(whole["seen"][: job.COUNT]) == [[number + 1] for number in range(job.COUNT)]
    assert resumed == {"seen": whole["seen"][3:], "weights": whole["weights"]}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_two_processes_share_the_data_and_resume_as_two_or_as_one(framework, tmp_path):
    launch(2, job.__file__, framework, tmp_path)
    whole = [result(tmp_path / "whole", rank) for rank in range(2)]
    steps = [one + other for one, other in zip(*(rank["seen"] for rank in whole), strict=True)]
    assert [len(step) for step in steps] == [2, 2, 2, 1] * 2
    assert set(Counter(number for step in steps for number in step).values()) == {2}
    assert whole[0]["weights"] == whole[1]["weights"] and np.isfinite(whole[0]["weights"]).all()
    for rank in range(2):
        assert result(tmp_path / "resumed", rank) == whole[rank] | {"seen": whole[rank]["seen"][3:]}

    job.run(framework, tmp_path / "alone", str(tmp_path / "whole/checkpoint-3"))
    assert result(tmp_path / "alone")["seen"][:5] == [[number] for step in steps[3:6] for number in step]


@pytest.mark.parametrize("check", [check for framework in FRAMEWORKS for check in semantics.checks(framework)])
def test_one_process_follows_the_framework(check):
    check()


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_two_processes_follow_the_framework(framework):
    launch(2, semantics.__file__, framework)


def test_a_seed_that_is_written_anywhere_holds(tmp_path, monkeypatch):
    def seed(*config, **options):
        return Loader(*config, **options).dataset.reader.options["order"]["seed"]

    monkeypatch.setenv("PL_GLOBAL_SEED", "5")
    (tmp_path / "own.toml").write_text("order = { seed = 0 }")
    reader = Reader(**semantics.data())
    assert seed(**semantics.data()) == seed(reader) == seed(reader.corpus) == 5
    assert seed(tmp_path / "own.toml", **semantics.data()) == seed(overrides=["order.seed=0"], **semantics.data()) == 0
    assert seed(reader.corpus, order={"seed": 0}) == seed(reader.with_options(order={"seed": 0})) == 0


def test_a_run_keeps_the_seed_that_it_began_with(monkeypatch):
    first = Loader(**semantics.data())
    batches = iter(first)
    next(batches)
    state = first.state_dict()
    monkeypatch.setenv("PL_GLOBAL_SEED", "5")
    resumed = Loader(**semantics.data())
    resumed.load_state_dict(state)
    assert semantics.order_of([*resumed, *resumed]) == semantics.order_of([*batches, *first])
    with pytest.raises(StateError, match="seed"):
        Loader(**semantics.data(order={"seed": 5})).load_state_dict(state)


@pytest.fixture
def recordings(tmp_path):
    """A config that trains on recordings of 0.25 and makes them quieter, and a validation set of 0.5 and 0.75."""
    import soundfile

    for name, level in {"train/a": 0.25, "dev/b": 0.5, "dev/c": 0.75}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / f"{name}.wav", np.full(800, level), 16000)
    config = '[corpora.train]\nformat = "folder"\npath = "train"\n[streams.audio]\naugment = { gain_db = [-12, -6] }'
    (tmp_path / "train.toml").write_text(config)
    (tmp_path / "dev.toml").write_text(f'evaluate = "dev"\n{config}')
    return tmp_path


def levels(batches):
    return [float(row[0]) for batch in batches for row in batch["audio"].reshape(-1, 800)]


def test_lightning_validates_with_the_training_config(recordings):
    from framefeed.lightning import DataModule

    train, dev = {"config": recordings / "train.toml"}, recordings / "dev"
    sets = [dev, {"evaluate": {"format": "folder", "path": dev}}, recordings / "dev.toml", train | {"evaluate": dev}]
    *others, own, augmented = DataModule(train, [*sets, train, train | {"augment": True}]).val_dataloader()
    assert [levels(loader) for loader in others * 2] == [[0.5, 0.75]] * 8
    assert levels(own) == [0.25] and levels(augmented)[0] < 0.13
    with pytest.raises(ConfigError, match="must name the config too"):
        DataModule(test=dev)


def test_transformers_evaluates_with_the_training_config(recordings):
    trainer = semantics.new_trainer(semantics.Echo(), remove_unused_columns=False)
    train, dev = Loader(recordings / "train.toml"), Loader(recordings / "dev.toml")
    found = [levels(trainer.get_eval_dataloader(loader)) for loader in (train, train.for_evaluation("dev"), dev)]
    assert found == [[0.25], [0.5, 0.75], [0.5, 0.75]] and levels(train)[0] < 0.13


@pytest.mark.parametrize(
    ("order", "options"),
    [
        ({}, {"max_epochs": 4}),
        ({"epoch_steps": 3}, {}),
        ({}, {"val_check_interval": 2}),
        ({}, {"limit_train_batches": 2}),
    ],
)
def test_lightning_resumes_from_every_checkpoint(order, options, tmp_path):
    from framefeed.lightning import DataModule

    def fit(folder, checkpoint=None):
        module, trainer = job.lightning_parts(tmp_path / folder, **options)
        trainer.fit(module, DataModule(job.data(size=50, **order), job.data()), ckpt_path=checkpoint)
        return list(zip(module.epochs, module.network.seen))

    whole = fit("whole")
    for checkpoint in sorted((tmp_path / "whole").iterdir()):
        step = int(checkpoint.stem.split("-")[1])
        assert fit("resumed", checkpoint) == whole[step:], checkpoint.name


def corpora(*firsts):
    """A corpus of six utterances from each of these numbers on."""

    def source(first):
        features = [np.full((10 + at, 4), first + at, np.float32) for at in range(6)]
        return InMemory({"x": features, "labels": [np.array([1, 2])] * 6}, StreamInfo("labels", 3, "classes"))

    tables = {f"from{first}": {"source": source(first)} for first in firsts}
    return {"corpora": tables, "batch": {"size": 30, "layout": "padded"}}


def test_lightning_resumes_with_one_corpus_removed_and_another_added(tmp_path):
    from framefeed.lightning import DataModule

    first, trainer = job.lightning_parts(tmp_path / "first", max_epochs=1)
    trainer.fit(first, DataModule(corpora(10, 20)))
    second, trainer = job.lightning_parts(tmp_path / "second", max_epochs=2)
    trainer.fit(second, DataModule(corpora(30, 20)), ckpt_path=tmp_path / "first" / "checkpoint-2.ckpt")
    steps = [(0, seen) for seen in first.network.seen[:2]] + list(zip(second.epochs, second.network.seen))
    for epoch in 0, 1:
        trained = sorted(number for at, seen in steps if at == epoch for number in seen if number >= 20)
        assert trained == [*range(20, 26), *range(30, 36)]
    assert all(number >= 20 for seen in second.network.seen for number in seen)


def test_a_worker_goes_on_with_other_corpora_and_the_largest_batches_move_nothing():
    first, second = Dataset(**corpora(10)), Dataset(**corpora(10, 20))
    batch = next(iter(first))
    second.load_state_dict(batch.state)
    assert max(own["x"].shape[1] for own in second.largest_batches()) == 15
    loader = torch.utils.data.DataLoader(second, batch_size=None, num_workers=1)
    for seen in job.numbers(batch["x"]), []:
        seen += [number for own in loader for number in job.numbers(own["x"])]
        assert sorted(seen) == [*range(10, 16), *range(20, 26)]


def test_lightning_gets_all_of_unequal_epochs_in_bf16_and_validates_after_each(tmp_path):
    from framefeed.lightning import DataModule

    module, trainer = job.lightning_parts(tmp_path, max_epochs=6, precision="bf16-true")
    trainer.fit(module, DataModule(train=job.data(size=45), validation=job.data()))
    assert len(set(Counter(module.epochs).values())) > 1
    for epoch in range(6):
        trained = [number for at, seen in zip(module.epochs, module.network.seen) if at == epoch for number in seen]
        assert sorted(trained) == list(range(1, job.COUNT + 1))
        assert [seen for at, seen in module.validated if at == epoch] == [
            seen for at, seen in module.validated if not at
        ]
    assert {"loss_epoch", "validation"} <= trainer.callback_metrics.keys()
    with pytest.raises(ConfigError, match="must be a dict of arguments"):
        DataModule("train.toml")


@pytest.mark.parametrize(("layout", "grid"), [("packed", (100,)), ("padded", (1, 100)), ("time-major", (100, 1))])
def test_an_empty_share_gets_a_placeholder_of_no_weight(layout, grid):
    from scipy.sparse import csr_array

    data = {"x": [np.ones((5, 2), np.float32)], "y": [np.array([2])], "s": [csr_array(np.eye(3, dtype=np.float32))]}
    options = {"sources": InMemory(data, StreamInfo("y", 3, "classes")), "batch": {"layout": layout}, "world": 2}
    (full,), (empty,) = (Dataset(rank=rank, placeholder=True, **options) for rank in range(2))
    assert (full.weights.tolist(), empty.weights.tolist(), empty.num_sequences) == ([2.0], [0.0], 0)
    assert empty["x"].shape == (*grid, 2) and empty.streams["x"].mask.shape == grid
    assert empty["y"].flatten().tolist() == [1] and empty["s"].to_dense().shape == (1, 3)
    assert {name: value.dim() for name, value in empty.as_dict().items()} == {
        name: value.dim() for name, value in full.as_dict().items()
    }
    (plain,) = Dataset(rank=1, **options)
    assert plain["x"].numel() == 0
