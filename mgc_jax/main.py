"""`python -m mgc_jax.main`, which is the same program as `mgc`."""

import sys

from mgc_jax.cli import run_program

if __name__ == "__main__":
    sys.exit(run_program())
