"""Running users' Python files: configs and corpus files."""

import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mgc_jax.errors import UserError


@contextmanager
def run_python_file(path: Path, error_prefix: str) -> Iterator[dict[str, Any]]:
    """Run `path` and yield its globals. Modules beside it are importable within the body."""
    directory = str(path.parent.resolve())
    sys.path.append(directory)
    try:
        with wrap_user_errors(error_prefix):
            yield runpy.run_path(str(path), run_name="config")
    finally:
        sys.path.remove(directory)


@contextmanager
def wrap_user_errors(error_prefix: str) -> Iterator[None]:
    """Raise any exception from a user's code as a `UserError` that starts with `error_prefix`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{error_prefix}: {type(error).__name__}: {error}") from error
