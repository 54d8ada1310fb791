"""A webhook's far end, on loopback."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread


class Receiver(ThreadingHTTPServer):
    """It answers with `status`, but only while `answers` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?key=hush"
        self.status, self.answers, self.requests, self.taken = 200, Event(), [], []
        self.answers.set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        alert, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.requests.append((self.path, dict(self.headers)))
        self.server.answers.wait()
        if status == 200:
            self.server.taken.append(alert)
        if status:  # With none, the connection is dropped.
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *details):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        Thread(target=receiver.serve_forever, args=[0.01]).start()
        try:
            yield receiver
        finally:
            receiver.answers.set()
            receiver.shutdown()
