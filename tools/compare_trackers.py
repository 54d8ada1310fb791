"""Scores the trackers of the `trackers` library on the shell games that `waylog eval hidden --save` keeps.

They get the boxes that Waylog's own tracker found, so only the keeping of identities is compared. The library
needs opencv-python, which cannot stand beside opencv-python-headless, so give it an environment of its own:

    pip install trackers==2.6.1 && pip install . && python -m tools.compare_trackers SEED FOLDER
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import msgspec
import numpy as np
import supervision
import trackers
from tabulate import tabulate

from waylog.evaluation.clips.hidden import KINDS, OUTCOMES, make_game
from waylog.evaluation.clips.shell_game import ROW, SHUFFLE_START_FRAME, ShellGame
from waylog.perception import pictures
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.tracker import Tracker
from waylog.schemas.watches import Watch

LOOSE = {"minimum_consecutive_frames": 1, "minimum_iou_threshold": -0.5, "iou": trackers.GIoU()}
"""Lets a track take a box that it does not overlap."""
TRACKERS = {
    "ByteTrack": trackers.ByteTrackTracker,
    "ByteTrack, loose": partial(trackers.ByteTrackTracker, **LOOSE),
    "OC-SORT": trackers.OCSORTTracker,
    "OC-SORT, loose": partial(trackers.OCSORTTracker, **LOOSE),
    "BoT-SORT": partial(trackers.BoTSORTTracker, enable_cmc=False),
    "C-BIoU": trackers.CBIoUTracker,
}


def sightings(game: ShellGame, video: Path) -> Iterator[list[Rect]]:
    """The cups' boxes in each frame, from the left, which says nothing of who is who."""
    watch = msgspec.convert(game.task["watch"][0], Watch)
    tracker = Tracker(watch.things)
    with av.open(video) as opened:
        for frame in opened.decode(video=0):
            things = tracker.follow(TrackingImage(pictures.encode_jpeg(frame.to_image())), frame.time, ())
            yield sorted(box for name in watch.covers if (box := things[name].seen_at))


def outcome(game: ShellGame, frames: list[list[Rect]], make: Callable) -> str:
    """If the ball's cup alone has lost its id, it is taken to be the one that is left over."""
    tracker, places = make(), []
    for boxes in frames:
        found = tracker.update(supervision.Detections(np.reshape(boxes, (-1, 4)), None, np.ones(len(boxes))))
        pairs = zip(found.tracker_id, found.xyxy, strict=True)
        places.append({n: game.place_of(Rect(*box).centre[0]) for n, box in pairs if n >= 0})
    start = game.place_of(game.target_at(SHUFFLE_START_FRAME).centre[0])
    ends = {place: places[-1].get(n) for n, place in places[SHUFFLE_START_FRAME - 1].items()}
    said = {ends[start]} if ends.get(start) else set(ROW) - set(ends.values())
    return "lost" if len(said) > 1 else "correct" if said == {game.answer} else "wrong"


def main(seed: int, folder: Path) -> None:
    counts = Counter[tuple[str, str, str]]()
    for video in sorted(folder.glob("*.mp4")):
        kind, number = video.stem.split("-")
        game = make_game(seed, kind, int(number))
        frames = list(sightings(game, video))
        counts.update((name, kind, outcome(game, frames, make)) for name, make in TRACKERS.items())
    columns = [(kind, each) for kind in KINDS for each in OUTCOMES]
    rows = [(name, *(counts[(name, *column)] for column in columns)) for name in TRACKERS]
    print(tabulate(rows, ("", *map(" ".join, columns))))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
