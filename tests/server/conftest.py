import re
import shutil
from dataclasses import dataclass
from subprocess import Popen

import httpx
import msgspec
import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@dataclass
class Server:
    process: Popen
    url: str
    client: httpx.Client

    def get(self, name, **parameters):
        return self.client.get(f"/api/{name}", params=parameters).raise_for_status().json()

    def post(self, *events, headers=None, **parameters):
        body = b"\n".join(each if isinstance(each, bytes) else msgspec.json.encode(each) for each in events)
        headers = {"Content-Type": "application/x-ndjson", **(headers or {})}
        return self.client.post("/api/events", content=body, headers=headers, params=parameters)


def serve(place, *options, env=None):
    process = place.start("serve", "--port", 0, *options, env=env)
    line = process.stderr.readline()
    assert (url := re.search(r"http://\S+", line)), line + process.stderr.read()
    client = httpx.Client(base_url=url[0], timeout=120, trust_env=False)
    return Server(process, url[0], place.stack.enter_context(client))


def launch(playwright):
    assert (path := shutil.which("chromium")), "these tests need chromium on PATH"
    return playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def server(local):
    return serve(local)
