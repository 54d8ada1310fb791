"""the viewer in Chromium with 100,000 objects, against 1,000"""

import json
import math
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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
        self._ids = (each.id for each in memory.find("kettle", limit=20).objects)
        self._chance, self._keys, self._things = random.Random(0), cycle("+-"), iter(THINGS)
        self._page = browser.new_page(viewport={"width": 1280, "height": 720})
        self._page.set_default_timeout(PATIENCE_MS)
        self._tools = self._page.context.new_cdp_session(self._page)

    def cost(self, action: Callable[["User"], None]) -> float:
        """Processor seconds of the server and of the page."""
        self._page.wait_for_timeout(500)
        start = self._spent()
        action(self)
        self._page.evaluate("new Promise(requestAnimationFrame)")
        return self._spent() - start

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

    def open_object(self) -> None:
        id = next(self._ids)
        self._page.goto(f"{self._url}/#view=object&id={id}")
        expect(self._page.locator("#panel")).to_contain_text(id)

    def see_a_new_object(self) -> None:
        self.objects += 1
        self._memory.append(*visit(self.objects % 1000 + 2, 1000, START + 10**6 + self.objects, ["giraffe"]))
        self._expect_all()

    def move_the_slider(self) -> None:
        shown, slider = self._page.locator("#shown"), self._page.get_by_label("Time")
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


def compare(users: list[User]) -> None:
    def ratio(action: Callable[[User], None], rounds: int) -> float:
        small, large = medians(*(partial(user.cost, action) for user in users), rounds=rounds)
        name = action.__name__.replace("_", " ")
        print(
            f"  {name}: {large * 1000:.0f} ms against {small * 1000:.0f} ms, {large / small:.1f} times",
            flush=True,
        )
        return large / small

    expect.set_options(timeout=PATIENCE_MS)
    ratio(User.open, 1)  # Only the first has to read the map.
    zoom = ratio(User.zoom, 15)
    for action in (User.search, User.open_object, User.move_the_slider, User.see_a_new_object):
        for user in users:
            user.open()
        ratio(action, 5)
    ratio(User.search_the_past, 3)
    verdict("cost of a zoom at the larger size over the smaller", zoom, at_most=5)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright, ExitStack() as stack:
        browser, users = launch(playwright), []
        for size in SIZES:
            memory = stack.enter_context(Memory(Path(folder, str(size)), scope="campus", kafka="", milvus=""))
            fill(memory, Path(folder, "campus.jsonl"), size)
            users.append(User(browser, memory, stack.enter_context(serving(memory))))
        print(f"  {users[1].objects:,} objects against {users[0].objects:,}, in processor time", flush=True)
        compare(users)
