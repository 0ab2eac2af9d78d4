"""A clinic's webhook endpoint, on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def receiver(*statuses):
    """Answer with these statuses in turn, and then with 204."""
    messages, replies = [], iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            messages.append(SimpleNamespace(path=self.path, headers=dict(self.headers), body=body))
            self.send_response(next(replies, 204))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/hook", messages=messages)
        finally:
            server.shutdown()
