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


def turns_of(path, **keys):
    batches = framefeed.Reader(path, strict=True, streams={"turns": {"target": "supervisions"}}, **keys)
    return {key: turns for batch in batches for key, turns in zip(batch.keys, batch["turns"])}


def test_words_and_custom_fields_follow_a_cut_through_its_speed_and_its_mixture(turns, tmp_path):
    word = lhotse.supervision.AlignmentItem
    said = lhotse.SupervisionSegment("s", "meeting", 10, 2, text="a b", custom={"snr": 7})
    said = said.with_alignment("word", [word("a", 10, 0.5), word("b", 11, 1)])
    whole = turns[0].recording.to_cut()
    whole.supervisions = [said]
    cut = whole.truncate(offset=9, duration=4).with_id("plain")
    mixed = turns[0].drop_supervisions().mix(cut, offset_other_by=0.5).with_id("mixed")
    lhotse.CutSet([cut, cut.perturb_speed(0.5).with_id("slow"), mixed]).to_file(tmp_path / "cuts.jsonl")
    (tmp_path / "train.toml").write_text("corpora.x = { format = 'lhotse', path = 'cuts.jsonl' }\n[streams.audio]")

    found = turns_of(tmp_path / "train.toml")
    a, b = framefeed.Supervision(1, 1.5, text="a"), framefeed.Supervision(2, 3, text="b")
    assert found["plain"] == [framefeed.Supervision(1, 3, {"word": [a, b]}, text="a b", snr="7")]
    times = {key: [(own.start, own.end) for own in turn.words] for key, [turn] in found.items()}
    assert (times["slow"], times["mixed"]) == ([(2, 3), (4, 6)], [(1.5, 2), (2.5, 3.5)])
    source = framefeed.InMemory({"turns": [found["plain"]]}, framefeed.StreamInfo("turns", (), "spans"))
    assert next(iter(framefeed.Reader(sources=[source])))["turns"] == [found["plain"]]


def test_an_rttm_file_gives_cuts_the_turns_that_lhotse_gives_them(turns, tmp_path):
    lines = (f"SPEAKER meeting 1 {n * 0.7:.2f} {1 + n % 4} <NA> <NA> p{n % 3} <NA> <NA>\n" for n in range(38))
    (tmp_path / "all.rttm").write_text("".join(lines))
    whole = turns[0].recording.to_cut()
    whole.supervisions = list(lhotse.SupervisionSet.from_rttm(tmp_path / "all.rttm"))
    cuts = whole.cut_into_windows(5).to_eager()
    cuts += cuts.perturb_speed(0.9).to_eager()
    cuts.drop_supervisions().to_file(tmp_path / "cuts.jsonl")
    corpus = "corpora.x = { format = 'lhotse', path = 'cuts.jsonl', supervisions = 'all.rttm' }"
    (tmp_path / "train.toml").write_text(f"{corpus}\n[streams.audio]")

    found = turns_of(tmp_path / "train.toml")
    for cut in cuts:
        listed = sorted(cut.supervisions, key=lambda own: own.start)
        times = [second for own in listed for second in (max(own.start, 0), min(own.end, cut.duration))]
        assert [own.speaker for own in found[cut.id]] == [own.speaker for own in listed]
        assert [at for own in found[cut.id] for at in (own.start, own.end)] == pytest.approx(times, abs=1e-3)
