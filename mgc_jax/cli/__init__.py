"""The command line: arguments in, results on standard output, and an exit status."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from mgc_jax.cli.parser import parse_arguments
from mgc_jax.errors import Terminated, TrainingError, UserError
from mgc_jax.storage.cache import redirect_library_caches
from mgc_jax.utils.logging import logger

_USAGE_ERRORS = UserError, PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError


def run_program() -> int:
    """Run `main` in a process that does nothing else.

    Importing JAX creates a million long-lived objects, which the garbage collector would traverse
    repeatedly, and once more at exit.
    """
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, _raise_terminated)
    os.environ["JAX_ENABLE_X64"] = "0"  # Models compute in float32 or bfloat16.
    _configure_standard_streams()
    exit_status = main()
    try:
        sys.stdout.flush()
    except OSError:  # `main` has reported it, and Python would do so again at exit.
        _discard_standard_output()
    gc.freeze()
    return exit_status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, by default the process's, and return its exit status."""
    try:
        args = parse_arguments(sys.argv[1:] if argv is None else argv)
        if args.command != "bench":  # It runs without the packages that the cache needs.
            redirect_library_caches()
        args.handler(args)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has exited.
        _discard_standard_output()
        return 128 + signal.SIGPIPE
    except (UserError, TrainingError, OSError) as error:
        logger.error(f"mgc: {error}")
        return 2 if isinstance(error, _USAGE_ERRORS) else 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "out of memory" not in str(error).lower():  # XLA's.
            raise
        logger.error("mgc: Out of memory. Use a smaller train.batch_size, segment or model.")
        return 1
    except KeyboardInterrupt as interrupt:
        logger.error("mgc: Interrupted.")
        return 128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT)
    return 0


def _configure_standard_streams() -> None:
    """Replace closed streams with the null device, and escape what the output cannot encode."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # The lowest free descriptor is the closed one.
            setattr(sys, name, stream := Path(os.devnull).open(mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def _discard_standard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _raise_terminated(*_: object) -> None:
    raise Terminated
