"""An OpenAI-compatible server on loopback that answers from a script."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def says(content=None, **message):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": content, **message},
    }
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [choice],
    }


@contextmanager
def scripted(monkeypatch, *replies, models=()):
    """Yields the list of the requests that it gets. The last reply is repeated.

    A reply is a JSON body, raw bytes, a status code, a status code with an error's message, or a function
    from the request to one of those. `models` are the names that it lists.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            reply = replies[min(len(requests), len(replies)) - 1]
            reply = reply(request) if callable(reply) else reply
            reply = (reply, "scripted") if isinstance(reply, int) else reply
            status, body = (
                (reply[0], {"error": {"message": reply[1]}}) if isinstance(reply, tuple) else (200, reply)
            )
            with suppress(ConnectionError):  # The client may have timed out.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"id": name} for name in models]}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        try:
            yield requests
        finally:
            server.shutdown()
