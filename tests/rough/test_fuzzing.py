"""A short run of the fuzzer, and what longer ones have found."""

from random import Random

import pytest

from tests.support import pose
from tools import fuzz
from waylog import WaylogError
from waylog.schemas.codec import codec


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_spoiled_input_stops_nothing(target):
    counts = set()
    for seed in range(100):
        fuzz.fold(messages := fuzz.TARGETS[target](Random(seed)))
        counts.add(tuple(message.value for message in messages))
    assert len(counts) > 10  # It does spoil them, and in ways that get past the first check.


def test_the_fuzzers_own_events_are_sound():
    messages = fuzz.messages_of(fuzz.EVENTS.read_bytes(), "whole.jsonl")
    assert len(messages) > len(fuzz.EVENTS.read_bytes().splitlines())
    assert "refused" not in {codec.fields(message.value)["type"] for message in messages}


def test_half_a_character_in_an_exports_mark_costs_only_its_line(local, memory):
    assert memory.ingest(local.file([pose(1, exported="\ud800"), pose(2)])).rejected == 1
    assert memory.ingest(local.file([pose(3, exported={"\udc00": 1})])).appended == {"poses": 1}


def test_a_video_track_without_a_decoder_is_named(memory, tmp_path):
    _, matroska, _ = fuzz.samples("video")
    (tmp_path / "odd.mkv").write_bytes(matroska.replace(b"V_MJPEG", b"V_OTHER"))
    with pytest.raises(WaylogError, match="no decoder"):
        memory.ingest(tmp_path / "odd.mkv", pose=(0, 0, 0))
