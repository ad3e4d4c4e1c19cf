"""The main loop of a worker process. It sends `None` as a heartbeat, and each task's result."""

import pickle
import signal
import socket
import time
from contextlib import suppress

_IDLE_TIMEOUT_SECONDS = 60
_HEARTBEAT_INTERVAL_SECONDS = 0.25
_WATCHDOG_TIMEOUT_SECONDS = 120  # A hung worker exits by itself, in case its parent has died.

_parent_socket: socket.socket | None = None
_last_heartbeat_time = 0.0


def run_worker(socket_descriptor: int) -> None:
    """Run tasks from the socket until it closes or the idle timeout passes."""
    global _parent_socket
    _parent_socket = socket.socket(fileno=socket_descriptor)
    tasks = _parent_socket.makefile("rb")
    with suppress(OSError, EOFError):
        _parent_socket.sendall(pickle.dumps(None))
        while True:
            _parent_socket.settimeout(_IDLE_TIMEOUT_SECONDS)
            function, path = pickle.load(tasks)
            _parent_socket.settimeout(None)
            signal.alarm(_WATCHDOG_TIMEOUT_SECONDS)
            try:
                result = function(path)
            except Exception as error:
                result = error
            signal.alarm(0)
            _parent_socket.sendall(pickle.dumps(result, pickle.HIGHEST_PROTOCOL))


def send_heartbeat() -> None:
    """Report that the current task is making progress. Outside a worker, this does nothing."""
    global _last_heartbeat_time
    now = time.monotonic()
    if _parent_socket and now > _last_heartbeat_time + _HEARTBEAT_INTERVAL_SECONDS:
        _last_heartbeat_time = now
        signal.alarm(_WATCHDOG_TIMEOUT_SECONDS)
        _parent_socket.sendall(pickle.dumps(None))
