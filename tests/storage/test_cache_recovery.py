"""A cache that is read-only, missing or corrupt."""

import os
import stat

import numpy as np
import platformdirs
import pytest

from mgc_jax.errors import UserError
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.filterbanks import load_mel_filterbank
from mgc_jax.storage import cache
from tests.support.processes import run_python

CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[:-100],
    "zeroed": lambda content: content[:100] + bytes(len(content) - 200) + content[-100:],
}


@pytest.fixture
def private_directory(tmp_path, monkeypatch):
    """The expected fallback from a cache under a regular file, which even root cannot create."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("MGC_CACHE_DIR", str(tmp_path / "file/cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(cache, "_SHARED_MEMORY_DIRECTORY", str(tmp_path / "missing"))
    return tmp_path / f"mgc_jax-{os.getuid()}"


def test_unwritable_cache_falls_back_to_private_directory(private_directory):
    assert cache.get_cache_directory() == private_directory
    assert stat.S_IMODE(private_directory.stat().st_mode) == 0o700


def test_missing_home_falls_back_to_private_directory(private_directory, monkeypatch):
    def raise_error(_):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.delenv("MGC_CACHE_DIR")
    monkeypatch.setattr(platformdirs, "user_cache_dir", raise_error)
    assert cache.get_cache_directory() == private_directory


@pytest.mark.parametrize("flaw", ["shared", "symlink", "other_owner"])
def test_fallback_rejects_directory_that_is_not_private(private_directory, monkeypatch, flaw):
    if flaw == "shared":
        private_directory.mkdir()
        private_directory.chmod(0o777)
    elif flaw == "symlink":
        private_directory.symlink_to(private_directory.parent)
    else:
        monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
    with pytest.raises(UserError, match="MGC_CACHE_DIR"):
        cache.get_cache_directory()


def test_library_caches_are_redirected_if_home_is_unwritable(private_directory, monkeypatch):
    names = "MGC_CACHE_DIR", "TMPDIR"
    environment = {name: os.environ[name] for name in names} | {"HOME": os.environ[names[0]]}
    monkeypatch.setattr(os, "environ", environment)
    cache.redirect_library_caches()
    assert environment["XDG_CACHE_HOME"] == str(private_directory / "libraries")
    assert cache.get_cache_directory() == private_directory
    assert environment["MPLCONFIGDIR"] == str(private_directory / "libraries/matplotlib")


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=list(CORRUPTIONS))
def test_corrupt_filterbank_is_rebuilt(isolated_cache, corrupt):
    expected = load_mel_filterbank.__wrapped__(FeatureConfig())
    [path] = isolated_cache.glob("filters/*")
    content = cache.read_cache_file(path)
    path.write_bytes(corrupt(path.read_bytes()))
    np.testing.assert_array_equal(load_mel_filterbank.__wrapped__(FeatureConfig()), expected)
    assert cache.read_cache_file(path) == content


@pytest.mark.slow
def test_corrupt_compiled_program_is_rebuilt_without_warning(isolated_cache):
    program = """
import os
del os.environ["JAX_COMPILATION_CACHE_DIR"]
import jax
from mgc_jax.distributed.platform import enable_compilation_cache
from mgc_jax.storage.cache import get_cache_directory
enable_compilation_cache()
jax.monitoring.register_event_listener(lambda name, **_: print(name))
for is_corrupted in True, False, False:
    jax.clear_caches()
    assert int(jax.jit(lambda x: x + 1)(0)) == 1
    [path] = get_cache_directory().glob("compiled/*lambda*")
    if is_corrupted:
        os.truncate(path, 100)
"""
    assert run_python("-W", "error::UserWarning", "-c", program).count("cache_hits") == 1
