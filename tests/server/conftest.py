import json
import logging
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx
import msgspec
import pytest

from tests.support import eventually
from waylog import Memory
from waylog.server import service

EXAMPLES = Path(__file__).parents[2] / "examples"
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.dns.disabled": True,  # The tests' servers have no names.
    "network.http.http3.enable": False,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
}
"""Beside those of Playwright, which turn off updates, reports, safe browsing and connectivity checks."""
QUIET_FIREFOX_VARIABLES = {"MOZ_CRASHREPORTER_DISABLE": "1", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
"""Without the second, a release of Firefox ignores `services.settings.server`."""


@dataclass
class Server:
    url: str
    client: httpx.Client
    process: subprocess.Popen | None = None
    stop: Callable[[], None] | None = None

    def get(self, name, /, **parameters):
        return self.client.get(f"/api/{name}", params=parameters).raise_for_status().json()

    def post(self, *events, headers=None, **parameters):
        body = b"\n".join(each if isinstance(each, bytes) else msgspec.json.encode(each) for each in events)
        headers = {"Content-Type": "application/x-ndjson", **(headers or {})}
        return self.client.post("/api/events", content=body, headers=headers, params=parameters)

    def append(self, *events):
        self.post(*events).raise_for_status()

    def stream(self, headers=None, **parameters):
        """What it has now."""
        response = self.client.get("/api/stream", params={"follow": False, **parameters}, headers=headers)
        return list(streamed(response.raise_for_status().iter_lines()))


@dataclass
class Streamed:
    name: str
    id: str
    data: dict


def streamed(lines):
    for name, id, data, _ in zip(*[(line.partition(": ")[2] for line in lines)] * 4, strict=True):
        yield Streamed(name, id, json.loads(data))


def connected(url, stack, process=None, stop=None):
    client = httpx.Client(base_url=url, timeout=120, trust_env=False)
    return Server(url, stack.enter_context(client), process, stop)


def started(place, *options, env=None):
    """The command, as a process of its own."""
    process = place.start("serve", "--port", 0, *options, env=env)
    line = process.stderr.readline()
    assert line.startswith("Serving"), line + process.stderr.read()
    return connected(re.search(r"http://\S+", line)[0], place.stack, process)


def launch(playwright, program="chromium"):
    """The system's own Chromium or Firefox, which is kept off the network."""
    path = shutil.which(program)
    assert path, f"this needs {program} on PATH"
    if program == "firefox-esr":
        options = {"firefox_user_prefs": QUIET_FIREFOX, "env": {**os.environ, **QUIET_FIREFOX_VARIABLES}}
        return playwright.firefox.launch(channel="moz-firefox", executable_path=path, **options)
    return playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def serve(caplog):
    """Starts a server in this process, which is quicker, and shares the model. It must log no error."""
    caplog.set_level(logging.INFO, service.logger.name)

    def start(place, scope=None, port=0, **guard):
        def urls():
            return [record.args["url"] for record in caplog.records if record.name == service.logger.name]

        stop, before = threading.Event(), len(urls())
        arguments = place.memory(scope=scope), service.AccessGuard(**guard), port, stop
        thread = threading.Thread(target=service.serve, args=arguments)
        thread.start()

        def end():
            stop.set()
            thread.join()

        place.stack.callback(end)
        return connected(eventually(lambda: urls()[before:])[0], place.stack, stop=end)

    yield start
    assert [each.getMessage() for each in caplog.get_records("call") if each.levelno >= logging.ERROR] == []


@pytest.fixture
def server(serve, local):
    return serve(local)


@pytest.fixture(scope="session")
def demo_home(tmp_path_factory):
    """As `make demo` leaves it."""
    folder = tmp_path_factory.mktemp("demo")
    with Memory(folder / "home", scope="default", kafka="", milvus="") as memory:
        for name in ("office", "inspection"):
            (folder / name).write_bytes(subprocess.check_output([sys.executable, EXAMPLES / f"{name}.py"]))
            assert memory.ingest(folder / name).rejected == 0
    return folder / "home"


@pytest.fixture
def demo(demo_home, local, serve):
    shutil.copytree(demo_home, local.home)
    return serve(local)
