"""The base class of the tests' HTTP servers."""

import threading
from http.server import HTTPServer


class LoopbackServer(HTTPServer):
    """Listens on a free loopback port, and serves from a thread within a `with` block."""

    def __init__(self, handler_class):
        super().__init__(("127.0.0.1", 0), handler_class)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
