"""Starting the processes of a multi-host run, on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from tests.support.files import REPOSITORY_ROOT


@contextmanager
def start_hosts(program, *host_arguments):
    """Run the Python source `program` on CPUs, once with each of `host_arguments`.

    Each process also gets `--coordinator=...`, `--process-count=...` and `--process-id=...` as its
    last three arguments. Standard error is merged into standard output.
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        coordinator = f"127.0.0.1:{server.getsockname()[1]}"
    flags = f"--coordinator={coordinator}", f"--process-count={len(host_arguments)}"
    environment = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "no_proxy": "127.0.0.1"}
    with ExitStack() as stack:
        processes = []
        for process_id, arguments in enumerate(host_arguments):
            process = subprocess.Popen(
                [sys.executable, "-c", program, *arguments, *flags, f"--process-id={process_id}"],
                cwd=REPOSITORY_ROOT,
                env=os.environ | environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def wait_for_exit(processes):
    outputs = [process.communicate(timeout=240)[0] for process in processes]
    return SimpleNamespace(statuses=[process.returncode for process in processes], outputs=outputs)
