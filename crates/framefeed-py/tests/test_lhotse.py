"""Cuts as Lhotse itself writes them."""

import wave

import pytest

import framefeed

lhotse = pytest.importorskip("lhotse")
pytestmark = pytest.mark.torch


@pytest.fixture
def turns(tmp_path):
    """A cut for each of 30 turns, each of which overlaps the next."""
    with wave.open(str(tmp_path / "meeting.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * 8000 * 32))
    supervisions = [
        lhotse.SupervisionSegment(f"s{n}", "meeting", n + 0.013, 1.3, text=f"turn {n}", speaker=f"p{n}")
        for n in range(30)
    ]
    recordings = lhotse.RecordingSet.from_recordings([lhotse.Recording.from_file(tmp_path / "meeting.wav")])
    whole = lhotse.CutSet.from_manifests(recordings, lhotse.SupervisionSet.from_segments(supervisions))
    return whole.trim_to_supervisions().to_eager()


def said(path, **keys):
    batches = framefeed.Reader(path, strict=True, **keys)
    return sorted(pair for batch in batches for pair in zip(batch["text"], batch["speaker"]))


def test_a_trimmed_cut_has_the_text_and_the_speaker_of_its_own_turn(turns, tmp_path):
    for cuts in [turns, turns.perturb_speed(0.9)]:
        cuts.to_file(tmp_path / "cuts.jsonl")
        assert said(tmp_path / "cuts.jsonl") == sorted((f"turn {n}", f"p{n}") for n in range(30))


def test_copies_at_other_speeds_are_in_the_part_of_their_original(turns, tmp_path):
    turns.to_file(tmp_path / "plain.jsonl")
    (turns + turns.perturb_speed(0.9) + turns.perturb_speed(1.1)).to_file(tmp_path / "all.jsonl")
    plain = said(tmp_path / "plain.jsonl", select={"part": [0, 0.5]})
    assert said(tmp_path / "all.jsonl", select={"part": [0, 0.5]}) == sorted(plain * 3)
