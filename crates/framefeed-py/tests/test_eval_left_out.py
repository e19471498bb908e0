"""The package's command is a build without the feature `eval`."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("arguments", [[], ["model.cntk", "test.toml", "-o", "out.ark"], ["--json"]])
def test_it_says_how_to_get_it(arguments):
    command = [sys.executable, "-m", "framefeed", "eval", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "--features eval" in done.stderr
