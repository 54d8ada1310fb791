"""A robot behind HTTP that honours ids, and a way to run Waylog against it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class HttpRobot:
    """`behave` is called once for each instruction, and returns its outcome, or None to leave it running."""

    def __init__(self, behave=lambda instruction: None):
        self.behave, self.outcomes, self.requests = behave, {}, []
        self.executed, self.notices, self.cancelled = [], [], []
        self.failing = lambda method: None

    def answer(self, method, path, body):
        self.requests.append(method)
        if status := self.failing(method):
            return status, {}
        id = path.rpartition("/")[2]
        if method == "POST":
            self.notices.append(body)
        elif method == "DELETE":
            self.cancelled.append(id)
        elif method == "PUT" and id not in self.outcomes:
            self.executed.append(body)
            self.outcomes[id] = {"status": "started"}
            if status := self.behave(body):
                self.stop(id, status)
        return (200, self.outcomes.get(id, {})) if method == "POST" or id in self.outcomes else (404, {})

    def stop(self, id, status):
        self.outcomes[id] = {"status": status, "stationary": True}

    @contextmanager
    def serving(self, listener=None):
        robot = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, reply = robot.answer(self.command, self.path, body and json.loads(body))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            do_GET = do_PUT = do_POST = do_DELETE = respond

            def log_message(self, *arguments):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=not listener) as server:
            if listener:
                server.socket.close()
                server.socket, server.server_port = listener, listener.getsockname()[1]
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()
