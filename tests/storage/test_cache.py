import shutil
from types import SimpleNamespace

import pytest

import mgc_jax
from mgc_jax.errors import UserError
from mgc_jax.storage.cache import list_cache_entries
from tests.support.configs import TINY_CONFIG
from tests.support.files import create_empty_files, read_all_files
from tests.support.processes import run_python

HASH = "0" * 16
FOREIGN_FILES = "datasets/user/a.wav", "downloads/b.zip", "compiled/c.o", "notes.txt"


@pytest.fixture
def populated_cache(isolated_cache):
    return create_empty_files(
        isolated_cache,
        f"archives/{HASH}/songs.zip/a.wav",
        f"datasets/{HASH}/shard",
        f"datasets/.partial-{HASH * 2}/shard",
        f"downloads/{HASH}-music.zip.part",
        f"tags/{HASH}.json",
        *FOREIGN_FILES,
    )


def set_free_bytes(monkeypatch, free_bytes):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_bytes))


def test_list_cache_entries_gives_kinds_and_names(populated_cache):
    (populated_cache / f"datasets/{HASH}/dataset.json").write_text('{"name": "songs"}')
    assert [(entry.kind, entry.name, entry.compute_size()) for entry in list_cache_entries()] == [
        ("datasets", "songs", 17),
        ("downloads", "music.zip.part", 0),
        ("archives", "songs.zip", 0),
        ("tags", "", 0),
        ("unfinished", "", 0),
    ]


def test_cache_clear_removes_only_given_kind(populated_cache, run_cli):
    assert run_cli("cache", "clear", "datasets").status == 0
    assert [entry.kind for entry in list_cache_entries()] == ["downloads", "archives", "tags"]


def test_cache_clear_keeps_foreign_files(populated_cache, run_cli):
    assert run_cli("cache", "clear").status == 0
    assert set(read_all_files(populated_cache)) == {populated_cache / n for n in FOREIGN_FILES}


@pytest.mark.slow
def test_cache_commands_cover_all_that_prepare_stores(corpus, tmp_path, isolated_cache, run_cli):
    mgc_jax.prepare(TINY_CONFIG, shutil.make_archive(tmp_path / "[red]songs", "zip", corpus))
    rows = [line.split() for line in run_cli("cache", "list").stdout.splitlines()]
    assert [row[0] for row in rows if "[red]songs.zip" in row] == ["datasets", "archives"]
    run_cli("cache", "clear")
    assert read_all_files(isolated_cache) == {}


@pytest.mark.slow
def test_list_cache_entries_matches_every_compiled_program(isolated_cache):
    program = """
import os
del os.environ["JAX_COMPILATION_CACHE_DIR"]
import jax
from mgc_jax.distributed.platform import enable_compilation_cache
enable_compilation_cache()
jax.jit(lambda x: x + 1)(0)
"""
    run_python("-c", program)
    [entry] = list_cache_entries(["compiled"])
    assert entry.paths == sorted(isolated_cache.glob("compiled/*"))


@pytest.mark.slow
def test_prepare_checks_disk_space_before_writing(corpus, isolated_cache, monkeypatch):
    """The frames take 400 kB."""
    set_free_bytes(monkeypatch, 300_000)
    with pytest.raises(UserError, match=r" 300\.0 kB.*MGC_CACHE_DIR"):
        mgc_jax.prepare(TINY_CONFIG, corpus)
    assert list(isolated_cache.glob("datasets/*")) == []
    set_free_bytes(monkeypatch, 500_000)
    assert len(mgc_jax.prepare(TINY_CONFIG, corpus).tracks) == 48
