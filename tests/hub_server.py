"""A model hub on loopback, which serves repositories from memory and lists the requests that it gets."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40


@dataclass
class Hub:
    repositories: dict = field(default_factory=dict)
    """By name, the bytes of each file."""
    requests: list = field(default_factory=list)
    broken: set = field(default_factory=set)
    """Files whose download fails."""
    url: str = ""

    def downloaded(self):
        return {
            path.split("/", 5)[5] for method, path in self.requests if method == "GET" and "/resolve/" in path
        }


@contextmanager
def serving():
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            hub.requests.append((self.command, path := self.path.partition("?")[0]))
            listing = re.fullmatch(r"/api/models/(.+?)(?:/revision/(\w+))?", path)
            name, revision, *file = (listing or re.match(r"/(.+?)/resolve/(\w+)/(.+)", path)).groups()
            commit, files = revision if len(revision or "") == 40 else COMMIT, hub.repositories.get(name)
            if files is None:
                self.reply(404, b"", commit, "RepoNotFound")
            elif listing:
                siblings = [{"rfilename": file, "size": len(data)} for file, data in files.items()]
                self.reply(
                    200, json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode(), commit
                )
            elif file[0] not in files:
                self.reply(404, b"", commit, "EntryNotFound")
            else:
                self.reply(
                    400 if file[0] in hub.broken and self.command == "GET" else 200, files[file[0]], commit
                )

        do_HEAD = do_GET

        def reply(self, status, body, commit, error=""):
            self.send_response(status)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("X-Error-Code", error)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield hub
        finally:
            server.shutdown()
