"""Each way of installing with pip gives a package that works outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE.parents[1]
USE = """
import importlib.metadata, pathlib, sys
import framefeed

assert pathlib.Path(framefeed.__file__).is_relative_to(sys.prefix)
assert {"py.typed", "_native.pyi"} <= {file.name for file in importlib.metadata.files("framefeed")}
assert {one.name for one in importlib.metadata.distributions()} - {"pip", "setuptools"} == {"framefeed", "numpy"}
assert "cp310-abi3" in importlib.metadata.distribution("framefeed").read_text("WHEEL")
assert sum(len(batch["labels"]) for batch in framefeed.Reader(next(pathlib.Path().glob("*/*.toml")))) > 60_000
"""


def built(folder, *arguments):
    subprocess.run([sys.executable, "-m", "maturin", *arguments, "--out", folder], cwd=PACKAGE, check=True)
    (file,) = folder.iterdir()
    return file


# The builds share their output. The sdist comes first, since cargo would take its old files for unchanged.
SOURCES = {
    "sdist": lambda folder: built(folder, "sdist"),
    "git": lambda _: f"git+{ROOT.as_uri()}#subdirectory=crates/framefeed-py",
    "folder": lambda _: PACKAGE,
    "wheel": lambda folder: built(folder, "build"),
}


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    """A folder to build in, with the checkout's compiled dependencies and none of its own crates."""

    def left_out(folder, names):
        programs = [name for name in names if "." not in name and Path(folder).name == "deps"]
        return programs + [name for name in names if re.search("framefeed|^incremental$|^examples$", name)]

    folder = tmp_path_factory.mktemp("target")
    if (ROOT / "target/debug").is_dir():
        shutil.copytree(ROOT / "target/debug", folder / "debug", ignore=left_out)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.install
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("source", SOURCES)
def test_the_installed_package_works_elsewhere(source, tmp_path, target, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(target))
    monkeypatch.setenv("CARGO_PROFILE_DEV_DEBUG", "false")
    monkeypatch.setenv("MATURIN_PEP517_ARGS", "--profile dev")
    scripts, elsewhere = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin"), tmp_path / "elsewhere"
    subprocess.run([sys.executable, "-m", "venv", scripts.parent], check=True)
    subprocess.run([scripts / "pip", "install", SOURCES[source](tmp_path / "built")], check=True)
    elsewhere.mkdir()
    subprocess.run([scripts / "framefeed", "demo"], cwd=elsewhere, check=True)
    subprocess.run([scripts / "python", "-I", "-c", USE], cwd=elsewhere, check=True)
