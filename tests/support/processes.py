"""Running the package in other processes."""

import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.configs import TINY_CONFIG
from tests.support.files import REPOSITORY_ROOT


def run_python(*arguments, **environment):
    """Run a new interpreter, which must succeed, and return its standard output."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=_create_environment(**environment),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextmanager
def start_training_process(data, workdir, *flags, **environment):
    """Train the tiny config on CPUs, with standard error merged into standard output."""
    arguments = "--config", TINY_CONFIG, "--data", data, "--workdir", workdir
    with subprocess.Popen(
        [sys.executable, "-m", "mgc_jax.main", *arguments, *flags],
        env=_create_environment(JAX_PLATFORMS="cpu", no_proxy="127.0.0.1", **environment),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_line(process, prefix):
    """Read the output of `process` up to a line that starts with `prefix`, or fail."""
    lines = []
    for line in process.stdout:
        if line.startswith(prefix):
            return
        lines.append(line)
    raise AssertionError("".join(lines))


def _create_environment(**changes):
    paths = os.pathsep.join(filter(None, [str(REPOSITORY_ROOT), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": paths} | changes
