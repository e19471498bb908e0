"""Streams of different lengths from a deserializer written in Python."""

import numpy as np
import pytest
from sources import Given

from framefeed import ConfigError, DataError, Reader, StreamInfo


def source(labels, lengths=None):
    given = Given(
        [StreamInfo("x", 1, per_frame=True), StreamInfo("y", 9, "classes", per_frame=True)],
        {"x": [np.arange(5.0)[:, None]], "y": [np.array(labels)]},
    )
    given.chunk_lengths = lambda _: lengths
    return given


@pytest.mark.parametrize("mode", ["sequences", "frames"])
def test_they_are_repeated_or_cut_to_fit(mode):
    settings = {"batch": {"mode": mode}, "order": {"shuffle": False}}
    (batch,) = Reader(sources=source([7, 8]), streams={"y": {"upsample": 3}}, **settings)
    assert batch["y"].tolist() == [7, 7, 7, 8, 8]
    (batch,) = Reader(sources=source([1, 2, 3, 4]), length_tolerance=1, **settings)
    assert batch["x"][:, 0].tolist() == [0, 1, 2, 3]


def test_one_length_for_all_streams_cannot_plan_that():
    with pytest.raises(ConfigError, match="each stream's own length"):
        Reader(sources=source([7, 8], [5]), streams={"y": {"upsample": 3}})
    with pytest.raises(DataError, match="has 4 samples, but 5 in the index"):
        list(Reader(sources=source([1, 2, 3, 4], [5]), length_tolerance=1, batch={"mode": "frames"}))
