"""Limits on what each entry point imports, checked in a new interpreter."""

import json

import pytest

import mgc_jax
from tests.support.configs import TINY_CONFIG
from tests.support.processes import run_python

pytestmark = pytest.mark.slow

PRINT_PACKAGES_AT_EXIT = """
import atexit, runpy, sys
atexit.register(lambda: print(*{name.partition(".")[0] for name in sys.modules}))
"""
SHORTEN_BENCHMARK = """
from mgc_jax.benchmark import timing
from mgc_jax.training import step_dispatch
step_dispatch.DYNAMIC_DISPATCH_SECONDS = 0
timing.INFERENCE_SEGMENTS["cpu"], timing.MATMUL_SIZES["cpu"] = 16, 64
"""


def run_program(program, *arguments):
    """Return the standard output of `program`, and the top-level packages that it imported."""
    *lines, packages = run_python("-c", PRINT_PACKAGES_AT_EXIT + program, *arguments).splitlines()
    return "\n".join(lines), set(packages.split())


def run_command(*arguments, setup=""):
    return run_program(setup + "runpy.run_module('mgc_jax', run_name='__main__')", *arguments)


@pytest.mark.parametrize("module", ["mgc_jax", "mgc_jax.main"])
def test_module_runs_as_program(module):
    assert run_python("-m", module, "--version") == f"{mgc_jax.__version__}\n"


def test_help_imports_no_jax_or_numpy():
    stdout, packages = run_command("--help")
    assert "predict" in stdout
    assert not packages & {"jax", "numpy"}


def test_decoding_worker_imports_no_jax():
    _, packages = run_program("import mgc_jax.audio.worker, mgc_jax.features.extraction")
    assert "av" in packages
    assert "jax" not in packages


def test_bench_imports_no_audio_or_dataset_library():
    stdout, packages = run_command(
        "bench", "--config", TINY_CONFIG, "--json", setup=SHORTEN_BENCHMARK
    )
    assert json.loads(stdout)["batch_size"] == 16
    assert not packages & {"av", "librosa", "soxr", "tensorflow_datasets", "loky", "platformdirs"}


def test_predict_imports_no_training_or_plotting_library(trained_run, corpus):
    path = min(corpus.glob("dub/*"))
    stdout, packages = run_command("predict", path, "--model", trained_run.path)
    assert str(path) in stdout
    forbidden = {"tensorflow_datasets", "orbax", "grain", "librosa", "sklearn", "matplotlib"}
    assert not packages & forbidden
