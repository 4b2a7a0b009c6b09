"""A server on loopback that stands in for a webhook, or for a git host that is in trouble."""

import http.server
import json
import threading
from contextlib import contextmanager
from functools import partial


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self._refused():
            self.server.posts.append(body)
            self.send_response(204)
            self.end_headers()

    def do_GET(self):
        self.server.asked.set()
        self.server.answering.wait()
        if not self._refused():
            super().do_GET()

    def _refused(self):
        if not self.server.statuses:
            return False
        self.send_error(self.server.statuses.pop(0))
        return True

    def log_message(self, *_):
        pass


@contextmanager
def listening(folder):
    """It serves the folder and keeps `posts`, after it has given out all of `statuses`."""
    handler = partial(_Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.posts, server.statuses = [], []
        server.asked, server.answering = threading.Event(), threading.Event()
        server.answering.set()
        server.handle_error = lambda *_: None  # a client that was killed
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
