"""A task for the worker pool. It is apart from its tests, so that workers do not import pytest."""

import ctypes
import os
import pickle
import signal
import time

from mgc_jax.audio import worker

SLOW_TASK_SECONDS = 3


def inject_fault(path):
    """Inject the fault that `path` is named for, if any, and return the name."""
    match path.name:
        case "segfault":
            ctypes.string_at(0)
        case "hang":
            ctypes.PyDLL(None).pause()  # In native code, and holding the GIL.
        case "sigstop":
            os.kill(os.getpid(), signal.SIGSTOP)
        case "slow":
            for _ in range(10 * SLOW_TASK_SECONDS):
                time.sleep(0.1)
                worker.send_heartbeat()
        case "exit_once" if not path.exists():
            path.touch()
            os._exit(1)
        case "partial_result":  # As when the system kills a worker that is sending its result.
            worker._parent_socket.sendall(pickle.dumps(bytes(10_000))[:5000])
            os.kill(os.getpid(), signal.SIGKILL)
        case "exception":
            raise KeyError(path.name)
    return path.name
