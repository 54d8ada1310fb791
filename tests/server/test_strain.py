"""The server under odd requests, many clients, a stalled one, and kill -9."""

import http.client
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count, cycle, islice

import httpx
import pytest

from examples.office import START, patrol
from tests.server.conftest import started, streamed
from tests.support import caption, eventually, finish, frame, pose
from waylog.api.viewer import ViewerBackend
from waylog.schemas.fields import MAX_CAPTION_LENGTH
from waylog.server import service
from waylog.server.app import MAX_CONCURRENT_READS, STOPPED

pytestmark = pytest.mark.slow

PATHS = ["status", "objects", "find?text=cup", "near?x=1&y=2", "captions?text=kettle", "viewer/map", "tasks"]
PATHS += ["ask?question=where+is+the+sofa", "viewer/summary", "viewer/recent", f"objects?at={START + 60}"]


def test_schemathesis_finds_no_server_error(demo, tmp_path):
    ids = [each["id"] for each in demo.get("objects")["objects"]]
    settings = f"""
        hooks = "lines"
        [parameters]
        "query.follow" = false
        "query.object" = "{ids[0]}"
        "query.a" = "default"
        "body.object" = "{ids[1]}"
        """
    one_line = (
        'import schemathesis\nschemathesis.serializer.alias("application/x-ndjson", "application/json")'
    )
    (tmp_path / "lines.py").write_text(one_line)
    (tmp_path / "schemathesis.toml").write_text(settings)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = f"--checks {checks} --phases examples,coverage,fuzzing --max-examples 10 --seed 1"
    options += " --request-timeout 120"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{demo.url}/openapi.json", *options.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    operations = sum(map(len, demo.client.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {operations}\n" in result.stdout
    assert demo.get("edits")["edits"], "no edit got past the checks of its input"


def test_fifty_clients_get_no_error_during_an_ingest(local):
    server, counts, done = started(local), set(), threading.Event()

    def ask(number):
        for path in islice(cycle(PATHS), number, None):
            reply = server.client.get(f"/api/{path}").raise_for_status().json()
            counts.add(reply["captions"] if path in ("status", "viewer/summary") else 0)
            if done.wait(0.5):
                return

    with ThreadPoolExecutor(50) as pool:
        ingest = local.start("ingest", local.file(patrol(laps=20)), "--json")
        clients = [pool.submit(ask, number) for number in range(50)]
        try:
            total = finish(ingest)["appended"]["captions"]
        finally:
            done.set()
    assert [client.exception() for client in clients] == [None] * 50
    assert any(0 < each < total for each in counts), "no query met the ingest under way"
    assert server.get("status")["captions"] == total
    server.process.terminate()
    assert (server.process.communicate(timeout=60)[1], server.process.returncode) == ("", 0)


def test_an_acknowledged_event_survives_kill_9(local):
    server, acknowledged = started(local), set()

    def send(first):
        with suppress(httpx.TransportError):
            for n in count(first, 4):
                server.post(*frame(n, 20 * n, 0, "cup"), wait=first == 0).raise_for_status()
                acknowledged.add(n)

    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(send, first) for first in range(4)]
        try:
            eventually(lambda: len(acknowledged) > 100 and 0 in acknowledged)
        finally:
            server.process.kill()
    assert [sender.exception() for sender in senders] == [None] * 4

    server = started(local)
    eventually(lambda: not any(server.get("viewer/summary")["lag"].values()))
    objects = server.get("objects")["objects"]
    assert {each["first_seen"] for each in objects} >= acknowledged
    assert {each["sightings"] for each in objects} == {1}


def connect(server, place):
    """One connection, with no pool."""
    connection = http.client.HTTPConnection("127.0.0.1", httpx.URL(server.url).port, timeout=120)
    place.stack.enter_context(closing(connection)).connect()
    return connection


def test_an_idle_connection_lasts_longer_than_a_client_would_keep_it(server, local):
    """Or both would give it up at once, and a request sent just then would be lost."""
    connection = connect(server, local)
    for pause in (0, httpx.Limits().keepalive_expiry + 1):
        time.sleep(pause)
        connection.request("GET", "/api/objects")
        assert json.load(connection.getresponse())["objects"] == []


def test_a_stop_quietly_answers_the_requests_that_it_cuts_short(serve, local, monkeypatch):
    monkeypatch.setattr(service, "SHUTDOWN_SECONDS", 0.1)
    server, working, released = serve(local), threading.Event(), threading.Event()
    monkeypatch.setattr(service, "SHUTDOWN_SECONDS", 60)  # By now, it is only the wait for Uvicorn to end.
    monkeypatch.setattr(ViewerBackend, "summary", lambda _: (working.set(), released.wait()))
    local.stack.callback(released.set)

    half_sent, slow = connect(server, local), connect(server, local)
    headers = {"Content-Type": "application/x-ndjson", "Content-Length": "100", "Expect": "100-continue"}
    half_sent.request("POST", "/api/events", b"{", headers)
    half_sent.sock.recv(1, socket.MSG_PEEK)  # The server has asked for the body.
    slow.request("GET", "/api/viewer/summary")
    assert working.wait(120)
    server.stop()
    for reply in (half_sent.getresponse(), slow.getresponse()):
        assert (reply.status, reply.read()) == (503, b'{"error":"%s"}' % STOPPED.encode())


def test_readers_that_stall_hold_nobody_up_and_lose_nothing(server, local):
    def stalled():
        connection = connect(server, local)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        connection.request("GET", "/api/stream")
        return connection.getresponse()

    readers = [stalled() for _ in range(MAX_CONCURRENT_READS + 1)]
    text, total = "x" * MAX_CAPTION_LENGTH, 8 * 2**20 // MAX_CAPTION_LENGTH  # Twice what a socket buffers.
    server.append(*(event for n in range(total) for event in (pose(n), caption(n, text))))
    assert len(server.stream(offset=0)) == total + 1

    with server.client.stream("GET", "/api/stream") as prompt:
        server.append(*frame(total, 0, 0, "cup"))
        last = next(each for each in streamed(prompt.iter_lines()) if each.name == "mutation")
    assert last.data["value"]["after"]["label"] == server.get("find", text="cup")["objects"][0]["label"]

    data = (json.loads(line[6:]) for line in readers[0] if line.startswith(b'data: {"topic"'))
    assert [each["offset"] for each in islice(data, total + 1)] == list(range(total + 1))
    server.stop()  # It logs no error for the others, who are still stalled.
