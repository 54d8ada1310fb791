"""`waylog eval hidden`: each shell game is saved as a video and ingested, and its instruction is scored."""

import json
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from waylog.errors import UnavailableError, needs_extra
from waylog.evaluation.clips.renderer import HEIGHT, WIDTH
from waylog.evaluation.clips.shell_game import SHUFFLE_START_FRAME, ShellGame
from waylog.evaluation.scratch import temporary_memory

with needs_extra("vision", "Scoring clips"):
    import av
    import cv2

KINDS = ("plain", "hard")
OUTCOMES = ("correct", "wrong", "lost")
SCREENED_EVERY = 10
"""In one hard clip of so many, cups swap or stay behind a screen, so that nobody could know."""


def evaluate(seed: int, clips: int, *, mil: bool = True, save: Path | None = None) -> dict[str, Any]:
    """Score Waylog on `clips` plain shell games and as many hard ones, and the MIL tracker if asked."""
    waylog, baseline = ({kind: dict.fromkeys(OUTCOMES, 0) for kind in KINDS} for _ in range(2))
    with tempfile.TemporaryDirectory(prefix="waylog-") as temporary:
        for kind, number in product(KINDS, range(clips)):
            game = make_game(seed, kind, number)
            video, task = _save_clip(game, (save or Path(temporary)) / f"{kind}-{number}")
            waylog[kind][_outcome(game, _instruction(video, task))] += 1
            if mil:
                baseline[kind]["correct" if _mil_answer(game, video) == game.answer else "wrong"] += 1
    totals = {outcome: sum(waylog[kind][outcome] for kind in KINDS) for outcome in OUTCOMES}
    return {"total": 2 * clips, **totals, **waylog, "mil": baseline if mil else None}


def make_game(seed: int, kind: str, number: int) -> ShellGame:
    """Return the shell game that a seed gives for a kind, "plain" or "hard", and a clip number."""
    screened = kind == "hard" and number % SCREENED_EVERY == SCREENED_EVERY - 1
    return ShellGame(f"{seed} {kind} {number}", hard=kind == "hard", screened=screened)


def _save_clip(game: ShellGame, stem: Path) -> tuple[Path, Path]:
    """Write a game's video and its task file, and return their paths."""
    video, task = stem.with_suffix(".mp4"), stem.with_suffix(".json")
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        task.write_text(json.dumps(game.task, indent=1))
        game.save(video)
    except OSError as error:
        raise UnavailableError(f"Cannot save clips in {stem.parent}: {error.strerror}.") from None
    return video, task


def _instruction(video: Path, task: Path) -> str | None:
    """Ingest a clip with its task into a fresh memory, and return the instruction that ends up active."""
    with temporary_memory(is_generated=True) as memory:
        memory.ingest(video, task=task, start=0)
        active = memory.tasks().tasks[0].active
    return active.instruction if active else None


def _outcome(game: ShellGame, instruction: str | None) -> str:
    """Grade Waylog's instruction for a game as "correct", "wrong" or "lost".

    Giving no instruction claims that the ball is found, which is wrong.
    """
    if instruction and instruction.startswith("Look for the ball"):
        return "lost"
    return "correct" if instruction == f"Lift the {game.answer} cup." else "wrong"


def _mil_answer(game: ShellGame, video: Path) -> str:
    """Return the place at which OpenCV's MIL tracker, which REMM uses, leaves the ball's cup.

    It is given the cup's true box as the shuffle starts. The picture and the search window are both halved,
    which makes it four times as quick.
    """
    with av.open(video) as opened:
        frames = list(opened.decode(video=0))[SHUFFLE_START_FRAME:]
    first, *rest = (frame.reformat(WIDTH // 2, HEIGHT // 2, "gray").to_ndarray() for frame in frames)
    settings, start = cv2.TrackerMIL.Params(), game.target_at(SHUFFLE_START_FRAME).scaled(0.5)
    settings.samplerSearchWinSize /= 2
    tracker = cv2.TrackerMIL.create(settings)
    box = [round(value) for value in (start.left, start.top, start.width, start.height)]
    cv2.setRNGSeed(0)
    tracker.init(first, box)
    for pixels in rest:
        found, moved = tracker.update(pixels)
        box = list(moved) if found else box
    return game.place_of(2 * box[0] + box[2])
