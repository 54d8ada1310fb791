"""the viewer in Chromium with 100,000 objects, against 1,000"""

import json
import math
import os
import random
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

from playwright.sync_api import Browser, expect, sync_playwright

from benchmarks.timing import medians, verdict
from examples.office import ROOMS, START
from tests.server.conftest import launch
from tools.broker import free_ports
from waylog import Memory
from waylog.server import service

SIZES = (1_000, 100_000)
OBJECTS_A_SITE, METRES_BETWEEN_SITES = 5, 6.0
THINGS = sorted({names[0] for _, things in ROOMS.values() for names in things})
PATIENCE_MS = 300_000


def visit(site: int, side: int, time: float, labels: list[str]) -> list[dict]:
    row, column = divmod(site, side)
    x, y = (METRES_BETWEEN_SITES * each for each in (side - 1 - column if row % 2 else column, row))
    return [
        {"type": "pose", "time": time, "x": x, "y": y},
        {"type": "labels", "time": time, "labels": labels},
    ]


def fill(memory: Memory, file: Path, objects: int) -> None:
    """A robot drives up and down a square lattice of sites."""
    chance, sites = random.Random(0), objects // OBJECTS_A_SITE
    side = math.ceil(math.sqrt(sites))
    visits = (visit(n, side, START + 2 * n, chance.sample(THINGS, OBJECTS_A_SITE)) for n in range(sites))
    file.write_text("".join(f"{json.dumps(event)}\n" for events in visits for event in events))
    memory.ingest(file)


def filled_home(folder: Path, objects: int) -> Path:
    """A new home of a size. With `VIEWER_HOMES` it is a copy of one that is made once, and kept there."""
    home = folder / str(objects)
    kept = Path(os.environ.get("VIEWER_HOMES", folder), str(objects))
    if not kept.exists():
        with open_memory(kept) as memory:
            fill(memory, folder / "campus.jsonl", objects)
    return home if kept == home else shutil.copytree(kept, home)


def open_memory(home: Path) -> Memory:
    return Memory(home, scope="campus", kafka="", milvus="")


@contextmanager
def serving(memory: Memory) -> Iterator[str]:
    stop, [port] = threading.Event(), free_ports(1)
    thread = threading.Thread(target=service.serve, args=[memory, service.AccessGuard(), port, stop])
    thread.start()
    try:
        time.sleep(2)
        yield f"http://127.0.0.1:{port}"
    finally:
        stop.set()
        thread.join()


class User:
    """Each action ends when the page has drawn its result."""

    def __init__(self, browser: Browser, memory: Memory, url: str) -> None:
        self._memory, self._url = memory, url
        self.objects = memory.status().objects
        self._halfway = START + self.objects // OBJECTS_A_SITE
        self.ids: Iterator[str] = iter(())
        self._chance, self._keys, self._things = random.Random(0), cycle("+-"), iter(THINGS)
        self._page = browser.new_page(viewport={"width": 1280, "height": 720})
        self._page.set_default_timeout(PATIENCE_MS)
        self._tools = self._page.context.new_cdp_session(self._page)

    def close(self) -> None:
        self._page.close()

    def cost(self, action: Callable[["User"], None]) -> float:
        """Processor seconds of the server and of the page."""
        self._page.wait_for_timeout(500)
        start = self._spent()
        action(self)
        self._page.evaluate("new Promise(requestAnimationFrame)")
        return self._spent() - start

    def choose_objects(self) -> None:
        self.ids = (each.id for each in self._memory.at(self._halfway).find("kettle", limit=20).objects)

    def open(self) -> None:
        self._page.goto(self._url)
        self._expect_all()

    def zoom(self) -> None:
        with self._page.expect_request_finished(lambda request: "left=" in request.url):
            self._page.locator("canvas").press(next(self._keys))

    def search(self, at: str = "") -> None:
        text = next(self._things)
        self._page.goto(f"{self._url}/#q={text}{at}")
        expect(self._page.locator("#panel h2")).to_contain_text(text)

    def search_the_past(self) -> None:
        self.search(f"&at={self._halfway}")

    def open_object(self, at: str = "") -> None:
        id = next(self.ids)
        self._page.goto(f"{self._url}/#view=object&id={id}{at}")
        expect(self._page.locator("#panel")).to_contain_text(id)

    def open_object_in_the_past(self) -> None:
        self.open_object(f"&at={self._halfway}")

    def see_a_new_object(self) -> None:
        self.objects += 1
        self._memory.append(*visit(self.objects % 1000 + 2, 1000, START + 10**6 + self.objects, ["giraffe"]))
        self._expect_all()

    def move_the_slider(self) -> None:
        shown, slider = self._page.locator("#shown"), self._page.locator("#time")
        before = shown.inner_text()
        step, last = (int(slider.get_attribute(name)) for name in ("step", "max"))
        slider.fill(str(self._chance.randrange(START, last, step)))
        expect(shown).not_to_have_text(before)
        expect(self._page.locator("#panel")).to_have_attribute("aria-busy", "false")

    def _expect_all(self) -> None:
        expect(self._page.locator("#shown")).to_have_text(f"{self.objects:,} objects in view")

    def _spent(self) -> float:
        self._tools.send("Performance.enable")
        metrics = {
            each["name"]: each["value"] for each in self._tools.send("Performance.getMetrics")["metrics"]
        }
        return time.process_time() + metrics["ProcessTime"]


@contextmanager
def new_server(browser: Browser, home: Path) -> Iterator[User]:
    """A user with a new page, before a server that has yet to read the map."""
    with open_memory(home) as memory, serving(memory) as url, closing(User(browser, memory, url)) as user:
        yield user


def first_page(browser: Browser, home: Path) -> float:
    with new_server(browser, home) as user:
        return user.cost(User.open)


def ratio(name: str, measures: Iterable[Callable[[], float]], rounds: int) -> float:
    small, large = medians(*measures, rounds=rounds)
    print(
        f"  {name}: {large * 1000:.0f} ms against {small * 1000:.0f} ms, {large / small:.1f} times",
        flush=True,
    )
    return large / small


def compare(browser: Browser, homes: list[Path]) -> dict[str, float]:
    first_page(browser, homes[0])  # Imports and the browser's start would flatter the smaller size.
    name = "first page of a new server"
    ratios = {name: ratio(name, (partial(first_page, browser, home) for home in homes), 3)}
    with ExitStack() as stack:
        users = [stack.enter_context(new_server(browser, home)) for home in homes]
        for user in users:
            user.choose_objects()
        for action, rounds in ROUNDS.items():
            for user in users:
                user.open()
            name = action.__name__.replace("_", " ")
            ratios[name] = ratio(name, (partial(user.cost, action) for user in users), rounds)
    return ratios


ROUNDS: dict[Callable[[User], None], int] = {
    User.open: 3,
    User.zoom: 15,
    User.search: 5,
    User.open_object: 5,
    User.move_the_slider: 5,
    User.see_a_new_object: 5,
    User.search_the_past: 5,
    User.open_object_in_the_past: 5,
}
TARGETS = "first page of a new server", "zoom", "see a new object", "search the past"


def main() -> None:
    expect.set_options(timeout=PATIENCE_MS)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        homes = [filled_home(Path(folder), size) for size in SIZES]
        print(f"  {SIZES[1]:,} objects against {SIZES[0]:,}, in processor time", flush=True)
        ratios = compare(launch(playwright), homes)
    for name in TARGETS:
        verdict(f"{name}, the larger size over the smaller", ratios[name], at_most=5)
