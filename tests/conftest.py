"""Shared fixtures. Each imports what it needs, so the kernel tests run with no audio library."""

import gc
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.configs import TINY_CONFIG

# Compiling is most of the suite's time. The kernel parity tests set the usual level.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
gc.set_threshold(200_000)  # As the command does.


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        path = tmp_path_factory.mktemp("cache")
        patch.setenv("MGC_CACHE_DIR", str(path))
        patch.setenv("MGC_MIRROR", path.as_uri())  # So that no test can reach a real corpus.
        yield path


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One for all workers and their subprocesses, so that each program compiles once.

    To keep it between sessions, set `JAX_COMPILATION_CACHE_DIR`.
    """
    import jax

    base = tmp_path_factory.getbasetemp()
    path = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    path = os.environ.get("JAX_COMPILATION_CACHE_DIR", path)
    options = {"compilation_cache_dir": str(path), "persistent_cache_min_compile_time_secs": 0}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in options.items():
            patch.setenv(f"JAX_{name.upper()}", str(value))
            jax.config.update(f"jax_{name}", value)
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Three styles, each with eight artists of two tracks. It is read-only: see `corpus_copy`."""
    from mgc_jax.data.synthetic.corpus import write_corpus

    path = tmp_path_factory.mktemp("corpus") / "music"
    write_corpus(path, style_count=3, artist_count=8, seconds=3)
    return path


@pytest.fixture
def corpus_copy(corpus, tmp_path):
    return shutil.copytree(corpus, tmp_path / "music")


@pytest.fixture(scope="session")
def trained_run(corpus, tmp_path_factory):
    """The tiny config, trained on `corpus`. It is read-only: see `trained_run_copy`."""
    import mgc_jax

    return mgc_jax.train(TINY_CONFIG, corpus, tmp_path_factory.mktemp("runs") / "tiny")


@pytest.fixture
def trained_run_copy(trained_run, tmp_path):
    return shutil.copytree(trained_run.path, tmp_path / "run")


@pytest.fixture(scope="session")
def classifier(trained_run):
    import mgc_jax

    return mgc_jax.load(trained_run)


@pytest.fixture
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MGC_CACHE_DIR", str(path := tmp_path / "cache"))
    return path


@pytest.fixture
def file_server(tmp_path, monkeypatch, isolated_cache):
    """A loopback server, from which all downloads come."""
    from tests.support.file_server import FileServer

    with FileServer(tmp_path / "served") as server:
        monkeypatch.setenv("MGC_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def run_cli(capsys):
    from mgc_jax.cli import main

    def run_command(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(status=status, stdout=stdout, stderr=stderr)

    return run_command


@pytest.fixture(scope="session")
def real_data():
    path = Path(os.environ.get("MGC_TEST_DATA", "/nonexistent"))
    if not path.is_dir():
        pytest.skip("MGC_TEST_DATA names no directory")
    return path.resolve()
