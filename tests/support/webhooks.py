"""A receiver of webhooks on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook:
    """`answer` gives the status for a message. With None, no reply comes until the server stops."""

    def __init__(self, answer=lambda _: 204):
        self.answer, self.received, self.tokens = answer, [], set()
        self._stopping = threading.Event()

    def __enter__(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.received.append(message)
                hook.tokens.add(self.headers["Authorization"])
                if status := hook.answer(message):
                    self.send_response(status)
                    self.end_headers()
                else:
                    hook._stopping.wait()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/secret-path"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()
