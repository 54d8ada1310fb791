import pytest
from fastapi import HTTPException, Request

from tests.support import pose
from waylog.errors import WaylogError
from waylog.server.guard import AccessGuard


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "robot.example", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(WaylogError, match="needs a token"):
        AccessGuard(host)
    guard = AccessGuard(host, token="secret")

    def request(*headers):
        headers = [(b"host", b"robot.example:8750"), *headers]
        return Request({"type": "http", "method": "GET", "path": "/api/status", "headers": headers})

    guard.check(request((b"authorization", b"Bearer secret")))
    with pytest.raises(HTTPException, match="401"):
        guard.check(request())


@pytest.mark.parametrize("tokens", [("same", "same"), ("two words", None), (None, "naïve")])
def test_an_unfit_token_is_refused(tokens):
    with pytest.raises(WaylogError, match=r"(?i)token"):
        AccessGuard("127.0.0.1", *tokens)


@pytest.mark.slow
def test_every_route_needs_its_token(serve, local):
    server = serve(local, token="writer", read_token="reader")
    paths = server.client.get("/openapi.json").json()["paths"]
    routes = {(method, path) for path in paths.keys() - {"/healthz"} for method in paths[path]}
    assert {("post", "/api/events"), ("get", "/api/stream"), ("get", "/metrics")} < routes
    for method, path in routes:
        for headers in ({}, bearer("writer2"), {"Authorization": "Bearer"}):
            assert server.client.request(method, path, headers=headers).status_code == 401
        if method != "get" and path != "/api/find":  # A search by picture only reads.
            assert server.client.request(method, path, headers=bearer("reader")).status_code == 403
    assert server.post(pose(1), headers=bearer("writer")).status_code == 200
    assert server.client.get("/api/log?topic=poses", headers=bearer("reader")).text.count("\n") == 1
    for path in ("/", "/healthz", "/viewer/main.js"):
        assert server.client.get(path).status_code == 200


@pytest.mark.slow
def test_a_web_page_cannot_use_a_local_memory(server):
    port = server.url.rpartition(":")[2]
    for headers in (
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": f"site.example:{port}", "Origin": f"http://site.example:{port}"},
        {"Host": "127.0.0.1.site.example"},
        {"Host": "["},
    ):
        assert server.post(pose(1), headers=headers).status_code == 403, headers
        assert server.client.get("/api/status", headers=headers).status_code == 403, headers
    assert server.client.get("/api/log?topic=poses").text == ""
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert server.post(pose(1), headers=own).status_code == 200
    assert "frame-ancestors 'none'" in server.client.get("/").headers["Content-Security-Policy"]
