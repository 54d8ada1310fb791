"""`waylog eval hidden`: each shell game is saved as a video and ingested, and its instruction is scored."""

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from waylog.errors import WaylogError, needs_extra
from waylog.evaluation.clips.renderer import HEIGHT, WIDTH
from waylog.evaluation.clips.robot import temporary_memory
from waylog.evaluation.clips.shell_game import SHUFFLE_START_FRAME, ShellGame

with needs_extra("vision", "Scoring clips"):
    import av
    import cv2

KINDS = ("plain", "hard")
OUTCOMES = ("correct", "wrong", "lost")
SCREENED_EVERY = 10
"""In one hard clip of so many, cups swap or stay behind a screen, so that nobody could know."""


def evaluate(seed: int, clips: int, *, mil: bool = True, save: Path | None = None) -> dict[str, Any]:
    """So many plain clips, and as many hard ones."""
    scores = {name: {kind: Counter[str]() for kind in KINDS} for name in ("waylog", "mil")}
    with tempfile.TemporaryDirectory(prefix="waylog-") as temporary:
        for kind in KINDS:
            for number in range(clips):
                game = make_game(seed, kind, number)
                video, task = _save_clip(game, (save or Path(temporary)) / f"{kind}-{number}")
                scores["waylog"][kind][_outcome(game, _instruction(video, task))] += 1
                if mil:
                    scores["mil"][kind][
                        "correct" if _mil_outcome(game, video) == game.answer else "wrong"
                    ] += 1
    tables = {
        name: {kind: {each: counts[each] for each in OUTCOMES} for kind, counts in by_kind.items()}
        for name, by_kind in scores.items()
    }
    whole = sum(scores["waylog"].values(), Counter[str]())
    totals = {"total": 2 * clips, **{each: whole[each] for each in OUTCOMES}}
    return {**totals, **tables["waylog"], "mil": tables["mil"] if mil else None}


def make_game(seed: int, kind: str, number: int) -> ShellGame:
    screened = kind == "hard" and number % SCREENED_EVERY == SCREENED_EVERY - 1
    return ShellGame(f"{seed} {kind} {number}", hard=kind == "hard", screened=screened)


def _save_clip(game: ShellGame, stem: Path) -> tuple[Path, Path]:
    video, task = stem.with_suffix(".mp4"), stem.with_suffix(".json")
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        task.write_text(json.dumps(game.task, indent=1))
        game.save(video)
    except OSError as error:
        raise WaylogError(f"Cannot save clips in {stem.parent}: {error.strerror}.") from None
    return video, task


def _instruction(video: Path, task: Path) -> str | None:
    with temporary_memory() as memory:
        memory.ingest(video, task=task, start=0)
        active = memory.tasks().tasks[0].active
    return active.instruction if active else None


def _outcome(game: ShellGame, instruction: str | None) -> str:
    """Giving no instruction claims that the ball is found, which is wrong."""
    if instruction and instruction.startswith("Look for the ball"):
        return "lost"
    return "correct" if instruction == f"Lift the {game.answer} cup." else "wrong"


def _mil_outcome(game: ShellGame, video: Path) -> str:
    """REMM's tracker, given the true box of the ball's cup as the shuffle starts.

    The picture and its search are both halved, which makes it four times as quick.
    """
    with av.open(video) as opened:
        frames = list(opened.decode(video=0))[SHUFFLE_START_FRAME:]
    first, *rest = (each.reformat(WIDTH // 2, HEIGHT // 2, "gray").to_ndarray() for each in frames)
    settings, start = cv2.TrackerMIL.Params(), game.target_at(SHUFFLE_START_FRAME).scaled(0.5)
    settings.samplerSearchWinSize /= 2
    tracker = cv2.TrackerMIL.create(settings)
    box = [round(each) for each in (start.left, start.top, start.width, start.height)]
    cv2.setRNGSeed(0)
    tracker.init(first, box)
    for pixels in rest:
        found, moved = tracker.update(pixels)
        box = list(moved) if found else box
    return game.place_of(2 * box[0] + box[2])
