"""An HTTP file server on loopback, with fault injection."""

import hashlib
import re
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

from mgc_jax.data.sources import recipes
from tests.support.loopback_server import LoopbackServer


class FileServer(LoopbackServer):
    """Serves the files of the new `directory`.

    Attributes:
        response_limits: for each coming response, the bytes to send before the connection closes.
        failures: for each coming response, an error status and its `Retry-After` header, or `None`.
        start_offsets: the offset within its file at which each response started.
        supports_ranges: whether a `Range` header is honored.
    """

    def __init__(self, directory):
        super().__init__(_RequestHandler)
        directory.mkdir()
        self.directory = directory
        self.response_limits, self.start_offsets, self.supports_ranges = [], [], True
        self.content_type, self.failures = "application/octet-stream", []

    def compute_checksum(self, name):
        return f"sha256:{hashlib.sha256((self.directory / name).read_bytes()).hexdigest()}"

    def patch_recipe_checksums(self, name, monkeypatch):
        """Make the built-in corpus `name` expect the checksums of the served files."""
        builtin_recipes = recipes.list_builtin_recipes()
        downloads = [
            replace(download, checksum=self.compute_checksum(download.name))
            for download in builtin_recipes[name].downloads
        ]
        builtin_recipes[name] = replace(builtin_recipes[name], downloads=downloads)
        monkeypatch.setattr(recipes, "list_builtin_recipes", lambda: builtin_recipes)


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path = server.directory / self.path[1:]
        if server.failures:
            return self._send_failure(*server.failures.pop(0))
        if not path.is_file():
            return self.send_error(404)
        header = self.headers.get("Range", "") if server.supports_ranges else ""
        byte_range = re.match(r"bytes=(\d+)-", header)
        start = int(byte_range[1]) if byte_range else 0
        server.start_offsets.append(start)
        if not (body := path.read_bytes()[start:]):
            return self.send_error(416)
        self.send_response(206 if byte_range else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", server.content_type)
        self.end_headers()
        self.wfile.write(body[: server.response_limits.pop(0)] if server.response_limits else body)

    def log_message(self, *_):
        pass

    def _send_failure(self, status, retry_after):
        self.send_response(status)
        if retry_after is not None:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
