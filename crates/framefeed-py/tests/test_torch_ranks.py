"""Several processes on this machine, over gloo and the loopback interface."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import framefeed

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from launcher import launch

SCRIPTS = Path(__file__).with_name("torch_ranks")
EPOCHS, SAVE_EVERY = 3, 4

TRAINING = """
[streams.features]
{features}
normalize = {{ per = "utterance" }}
masks = {{ frequency = 1, frequency_width = 2 }}
context = [2, 2]

[streams.labels]
{labels}

[batch]
mode = "frames"
size = {size}
"""


@pytest.fixture(scope="module")
def meetings(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    script = config.with_name("train.scp").read_text().replace("...", str(config.parent))
    (folder / "partial.scp").write_text(script.replace("0001.chunk", "lost.chunk"))
    launch(2, SCRIPTS / "meet.py", config, folder)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def test_the_rank_comes_from_the_process_group(meetings, config):
    for rank, outcomes in enumerate(meetings):
        assert outcomes["together"] == [batch.keys for batch in framefeed.Reader(config, rank=rank, world=2)]
        assert outcomes["own group"] == [batch.keys for batch in framefeed.Reader(config)]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("no script", r"(DataError: rank 1 cannot open the corpus: )?FileError: .*absent\.scp"),
        ("no archive", r"DataError: the ranks do not have the same corpus: rank 0 .* rank 1 .*lost\.chunk"),
        ("other seed", r"ConfigError: order\.seed is 0 on rank 0, but 1 on rank 1"),
        ("early", r"ConfigError: every rank would read all the data"),
    ],
)
def test_every_rank_raises(meetings, case, message):
    for outcomes in meetings:
        assert re.match(message, outcomes[case])


def made_up(folder, frames=3000, size=256):
    framefeed.write_synthetic(folder, archives=2, archive_frames=frames, dim=8, states=12)
    labels = 'format = "mlf"\npath = "train.mlf"\nstates = "states.list"'
    return TRAINING.format(features='format = "htk"\npath = "train.scp"', labels=labels, size=size)


def yesno(folder):
    if "FRAMEFEED_DATA" not in os.environ:
        pytest.skip("FRAMEFEED_DATA is not set")
    data = Path(os.environ["FRAMEFEED_DATA"]).absolute() / "kaldi-yesno"
    features = f"format = 'kaldi'\npath = '{data / 'raw_mfcc_train_yesno.1.ark'}'"
    return TRAINING.format(
        features=features, labels=f"format = 'kaldi-alignment'\npath = '{data / 'ali.1.gz'}'\ndim = 49", size=512
    )


def train(config, folder, processes, *more, fatal_step=0):
    """Runs the example. Returns what it printed, and for each rank the frames, or sequences, of each step."""
    folder.mkdir(exist_ok=True)
    options = f"--epochs {EPOCHS} --save-every {SAVE_EVERY} --hidden 32 --cpu --checkpoint"
    script = [SCRIPTS / "watch_example.py", folder, str(fatal_step), config, *options.split(), folder / "run.pt", *more]
    output = launch(processes, *script, succeeds=not fatal_step)
    notes = [folder / str(rank) for rank in range(processes)]
    return output, [[line.split() for line in path.read_text().splitlines()] for path in notes]


def weights(folder):
    return torch.load(folder / "run.pt")["model"]


def every_frame(corpus):
    frames = [f"{key}:{frame}" for key, length in zip(corpus.keys, corpus.lengths) for frame in range(length)]
    return sorted(f"{sweep}:{frame}" for sweep in range(EPOCHS) for frame in frames)


@pytest.mark.parametrize("write_corpus", [made_up, yesno])
def test_the_example_learns_and_resumes(write_corpus, tmp_path):
    config = tmp_path / "train.toml"
    config.write_text(write_corpus(tmp_path))
    output, unbroken = train(config, tmp_path / "unbroken", 2)
    losses = [float(loss) for loss in re.findall(r"validation loss ([\d.]+)", output)]
    assert len(losses) == EPOCHS and losses == sorted(losses, reverse=True) and losses[-1] < 0.9 * losses[0]

    # In the second epoch, and some steps after a checkpoint.
    saved = (len(unbroken[0]) // EPOCHS // SAVE_EVERY + 1) * SAVE_EVERY
    _, before = train(config, tmp_path / "killed", 2, fatal_step=saved + 3)
    assert torch.load(tmp_path / "killed/run.pt")["step"] == saved
    for name in ("two", "three"):
        (tmp_path / name).mkdir()
        shutil.copy(tmp_path / "killed/run.pt", tmp_path / name)

    _, resumed = train(config, tmp_path / "two", 2)
    assert resumed == [steps[saved:] for steps in unbroken]
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "unbroken"), rtol=0, atol=0)

    _, after = train(config, tmp_path / "three", 3)
    trained = [steps[:saved] for steps in before] + after
    seen = sorted(frame for steps in trained for step in steps for frame in step)
    assert seen == every_frame(framefeed.Corpus(config, select={"part": [0.0, 0.8]}))


def test_unequal_and_empty_shares_give_the_gradient_of_one_process(tmp_path):
    """Two utterances make one step, in which the third rank has nothing."""
    config = tmp_path / "train.toml"
    config.write_text(made_up(tmp_path, frames=1, size=10_000).replace('"frames"', '"sequences"'))
    _, shares = train(config, tmp_path / "three", 3, "--valid", config)
    assert [len(steps[0]) for steps in shares] == [1, 1, 0] and len(set(framefeed.Corpus(config).lengths)) == 2
    train(config, tmp_path / "one", 1, "--valid", config)
    # Adam's steps hardly depend on the gradient's scale, but its moments do.
    shared, alone = (torch.load(tmp_path / name / "run.pt")["optimizer"]["state"] for name in ("three", "one"))
    torch.testing.assert_close(shared, alone, rtol=1e-3, atol=1e-7)
