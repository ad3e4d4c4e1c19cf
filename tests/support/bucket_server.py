"""The part of Cloud Storage's JSON API that gcsfs and ArrayRecord use, on loopback."""

import asyncio
import json
import re
import sys
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import count
from socketserver import ThreadingMixIn
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import fsspec
import pytest

from mgc_jax.storage import locks
from tests.support.loopback_server import LoopbackServer


@contextmanager
def serve_bucket():
    """Yield the server of `gs://bucket`, which is the only endpoint that either client contacts.

    The default gcsfs class makes no gRPC call when its endpoint is plain HTTP.
    """
    with BucketServer() as server, pytest.MonkeyPatch.context() as patch:
        environment = {
            "STORAGE_EMULATOR_HOST": server.url,
            "CLOUD_STORAGE_EMULATOR_ENDPOINT": server.url,  # ArrayRecord, which is then anonymous.
            "FSSPEC_GCS_TOKEN": "anon",  # For subprocesses.
            # Otherwise gcsfs may probe the metadata server, even when it is anonymous.
            "GCSFS_NO_TELEMETRY": "true",
            "NO_GCE_CHECK": "true",
            "no_proxy": "127.0.0.1",
        }
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "gcs", {"token": "anon"})
        patch.setattr("gcsfs.retry.asyncio", SimpleNamespace(sleep=lambda _: asyncio.sleep(0)))
        patch.setattr(locks, "LEASE_RENEWAL_SECONDS", 0.1)
        yield server


class Request(NamedTuple):
    kind: str  # One of "list", "metadata", "download", "upload" and "delete".
    name: str  # Of the object or, for a listing, the prefix.


@dataclass
class _Fault:
    status: int | None
    kind: str | None
    pattern: str
    skip_count: int
    remaining_count: float


class BucketServer(ThreadingMixIn, LoopbackServer):
    """One bucket, in memory.

    Attributes:
        objects: the content of each object by name.
        operations: `("put" or "delete", name)` for each change, in order.
        requests: each `Request`, in order.
        on_request: called with each `Request` before it is handled, in its thread.
        page_size: the maximum number of entries in one page of a listing.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(_RequestHandler)
        self.daemon_threads = True
        self.objects, self.update_times, self.generations, self.pending_uploads = {}, {}, {}, {}
        self.operations, self.requests, self.faults = [], [], []
        self.on_request, self.page_size = lambda request: None, 5
        self.lock, self._generation_counter = threading.RLock(), count(1)

    def handle_error(self, request, client_address):
        """Ignore clients that reset their connections."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def inject_fault(self, status, kind=None, pattern="", *, skip=0, times=float("inf")):
        """Answer requests of `kind` whose name matches `pattern` with `status`.

        Args:
            status: if `None`, the connection closes halfway through the normal response.
            skip: the number of such requests that succeed first.
            times: the number that then fail.
        """
        self.faults.append(_Fault(status, kind, pattern, skip, times))

    def take_fault(self, request):
        with self.lock:
            for fault in self.faults:
                if fault.kind in (None, request.kind) and re.search(fault.pattern, request.name):
                    fault.skip_count -= 1
                    if fault.skip_count < 0 < fault.remaining_count:
                        fault.remaining_count -= 1
                        return fault
        return None

    def put_object(self, name, content):
        with self.lock:
            self.update_times[name], self.objects[name] = datetime.now(UTC), content
            self.generations[name] = next(self._generation_counter)
            self.operations.append(("put", name))

    def get_generation(self, name):
        return str(self.generations[name] if name in self.objects else 0)

    def get_metadata(self, name):
        timestamp = self.update_times[name].strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {
            "kind": "storage#object",
            "bucket": "bucket",
            "name": name,
            "generation": self.get_generation(name),
            "size": str(len(self.objects[name])),
            "timeCreated": timestamp,
            "updated": timestamp,
        }

    def list_objects(self, query):
        """Return one page. Its token is its last entry, and empty fields are left out."""
        prefix, is_prefix = query.get("prefix", ""), {}
        for name in self.objects:
            if name.startswith(prefix):
                end = name.find("/", len(prefix)) + 1 if query.get("delimiter") else 0
                is_prefix[name[:end] or name] = bool(end)
        entries = sorted(entry for entry in is_prefix if entry > query.get("pageToken", ""))
        page = entries[: min(self.page_size, int(query.get("maxResults", self.page_size)))]
        listing = {
            "kind": "storage#objects",
            "items": [self.get_metadata(entry) for entry in page if not is_prefix[entry]],
            "prefixes": [entry for entry in page if is_prefix[entry]],
            "nextPageToken": len(page) < len(entries) and page[-1],
        }
        return {key: value for key, value in listing.items() if value}


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        name, query = self._parse_url()
        if not name:
            return self._handle(Request("list", query.get("prefix", "")), self._list, query)
        kind = "download" if query.get("alt") == "media" else "metadata"
        return self._handle(Request(kind, name), self._read, query)

    def do_POST(self):
        _, query = self._parse_url()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "upload_id" in query:
            return self._handle(Request("upload", query["name"]), self._append_chunk, query, body)
        if query["uploadType"] == "resumable":
            name = query.get("name") or json.loads(body)["name"]
            return self._handle(Request("upload", name), self._start_upload, query)
        boundary = b"\n" + body.partition(b"\n")[0]
        metadata, content = (part.split(b"\n\n", 1)[1] for part in body.split(boundary)[:2])
        name = json.loads(metadata)["name"]
        return self._handle(Request("upload", name), self._write, query, content)

    def do_DELETE(self):
        name, query = self._parse_url()
        self._handle(Request("delete", name), self._delete, query)

    def log_message(self, *_):
        pass

    def _parse_url(self):
        """Return the object's name, which is empty for a listing or an upload, and the query."""
        url = urlsplit(self.path)
        return unquote(url.path.partition("/o/")[2]), dict(parse_qsl(url.query))

    def _handle(self, request, operation, *arguments):
        """Send the `(status, body, headers)` that `operation` returns, unless a fault applies."""
        server = self.server
        server.requests.append(request)
        server.on_request(request)
        if (fault := server.take_fault(request)) and fault.status:
            status, body, headers = _create_failure(fault.status)
        elif not re.search(r"/b/bucket\b", self.path):
            status, body, headers = _create_failure(404)
        else:
            with server.lock:
                status, body, headers = operation(request.name, *arguments)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if fault and not fault.status:
            body, self.close_connection = body[: len(body) // 2], True
        self.wfile.write(body)

    def _list(self, _, query):
        return 200, self.server.list_objects(query), {}

    def _read(self, name, query):
        content, generation = self.server.objects.get(name), self.server.get_generation(name)
        if content is None or query.get("generation", generation) != generation:
            return _create_failure(404)
        if not self._meets_precondition(name, query):
            return _create_failure(412)
        if query.get("alt") != "media":
            return 200, self.server.get_metadata(name), {}
        headers, size = {"x-goog-generation": generation}, len(content)
        if not (byte_range := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))):
            return 200, content, headers
        first, last = byte_range.groups()
        start = int(first) if first else max(0, size - int(last))
        stop = min(size, int(last) + 1) if first and last else size
        if start >= stop:
            return _create_failure(416)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        return 206, content[start:stop], headers

    def _start_upload(self, name, query):
        """The session's URL carries the precondition, which applies when the upload ends."""
        self.server.pending_uploads[upload_id := uuid.uuid4().hex] = b""
        session_query = urlencode(query | {"name": name, "upload_id": upload_id})
        return 200, b"", {"Location": f"{self.server.url}/upload/b/bucket/o?{session_query}"}

    def _append_chunk(self, name, query, chunk):
        uploads, upload_id = self.server.pending_uploads, query["upload_id"]
        pattern = r"bytes (?:(\d+)-\d+|\*)/(\d+|\*)"
        start, total = re.fullmatch(pattern, self.headers["Content-Range"]).groups()
        content = uploads[upload_id] = uploads[upload_id][: start and int(start)] + chunk
        if total != str(len(content)):
            return 308, b"", {"Range": f"bytes=0-{len(content) - 1}"}
        return self._write(name, query, content)

    def _write(self, name, query, content):
        if not self._meets_precondition(name, query):
            return _create_failure(412)
        self.server.put_object(name, content)
        return 200, self.server.get_metadata(name), {}

    def _delete(self, name, query):
        if self.server.pending_uploads.pop(query.get("upload_id"), None) is not None:
            return 499, b"", {}
        if name not in self.server.objects:
            return _create_failure(404)
        if not self._meets_precondition(name, query):
            return _create_failure(412)
        del self.server.objects[name]
        self.server.operations.append(("delete", name))
        return 204, b"", {}

    def _meets_precondition(self, name, query):
        return query.get("ifGenerationMatch") in (None, self.server.get_generation(name))


def _create_failure(status):
    return status, {"error": {"code": status, "message": HTTPStatus(status).phrase}}, {}
