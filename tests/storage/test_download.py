import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from mgc_jax.data.sources.resolve import read_corpus
from mgc_jax.errors import UserError
from mgc_jax.storage.download import Download, DownloadError, download_to_cache
from tests.support.files import read_all_files

CONTENT = np.random.default_rng(0).bytes(300_000)


@pytest.fixture
def download(file_server):
    (file_server.directory / "a.bin").write_bytes(CONTENT)
    return Download(f"{file_server.url}/a.bin", file_server.compute_checksum("a.bin"))


@pytest.fixture
def interrupted_download(file_server, download):
    """Its first 1000 bytes are in the cache."""
    file_server.response_limits = [1000, 0]
    with pytest.raises(DownloadError, match=download.url):
        download_to_cache(download)
    return download


@pytest.fixture
def delays(monkeypatch):
    """The seconds of each sleep between attempts. The clock stays at the Unix epoch."""
    clock = SimpleNamespace(sleep=(delays := []).append, time=lambda: 0.0)
    monkeypatch.setattr("mgc_jax.storage.download.time", clock)
    return delays


def read_download(download):
    return (download_to_cache(download) / "a.bin").read_bytes()


def test_concurrent_downloads_transfer_once(file_server, download, isolated_cache):
    with ThreadPoolExecutor() as executor:
        assert list(executor.map(read_download, [download] * 3)) == [CONTENT] * 3
    assert file_server.start_offsets == [0]
    assert list(read_all_files(isolated_cache / "downloads").values()) == [CONTENT]


def test_download_retries_from_offset_after_disconnect(file_server, download):
    file_server.response_limits = [1000, 100_000]
    assert read_download(download) == CONTENT
    assert file_server.start_offsets == [0, 1000, 101_000]


@pytest.mark.parametrize(("supports_ranges", "expected_offset"), [(True, 1000), (False, 0)])
def test_download_resumes_after_failure(
    file_server, interrupted_download, supports_ranges, expected_offset
):
    file_server.supports_ranges = supports_ranges
    assert read_download(interrupted_download) == CONTENT
    assert file_server.start_offsets[-1] == expected_offset


@pytest.mark.parametrize(
    ("failures", "expected_delays"),
    [
        ([(429, "7"), (503, "120")], [7, 120]),
        ([(503, "Thu, 01 Jan 1970 00:00:30 GMT")], [30]),
        ([(429, None), (502, None), (503, "soon"), (500, "-1")], [1, 2, 4, 8]),
    ],
)
def test_download_retries_transient_status_after_delay(
    file_server, download, delays, failures, expected_delays
):
    file_server.failures = list(failures)
    assert read_download(download) == CONTENT
    assert delays == expected_delays


@pytest.mark.parametrize(
    ("failures", "expected_delays"),
    [([(429, "3")] * 6, [3] * 5), ([(503, "121")], []), ([(403, "3")], [])],
    ids=["too-many-retries", "delay-too-long", "permanent-status"],
)
def test_download_stops_retrying_and_keeps_partial_file(
    file_server, interrupted_download, delays, failures, expected_delays
):
    file_server.failures = list(failures)
    with pytest.raises(DownloadError, match=f"Error {failures[0][0]}"):
        download_to_cache(interrupted_download)
    assert delays == expected_delays
    assert read_download(interrupted_download) == CONTENT
    assert file_server.start_offsets[-1] == 1000


def test_download_reuses_complete_partial_file(file_server, interrupted_download, isolated_cache):
    [partial_path] = isolated_cache.glob("downloads/*.part")
    partial_path.write_bytes(CONTENT)
    file_server.start_offsets.clear()
    assert read_download(interrupted_download) == CONTENT
    assert file_server.start_offsets == [len(CONTENT)]


def test_download_keeps_partial_file_after_captive_portal(file_server, interrupted_download):
    file_server.supports_ranges, file_server.content_type = False, "text/html"
    with pytest.raises(DownloadError, match=interrupted_download.url):
        download_to_cache(interrupted_download)
    file_server.supports_ranges = True
    assert read_download(interrupted_download) == CONTENT
    assert file_server.start_offsets[-1] == 1000


def test_download_discards_file_with_wrong_checksum(file_server, download):
    (file_server.directory / "a.bin").write_bytes(b"<html>Sign in</html>")
    with pytest.raises(DownloadError, match=download.checksum.removeprefix("sha256:")):
        download_to_cache(download)
    (file_server.directory / "a.bin").write_bytes(CONTENT)
    assert read_download(download) == CONTENT


def test_download_extracts_selected_archive_members(file_server, tmp_path):
    (source := tmp_path / "source").mkdir()
    for name in "a.bin", "b.txt":
        (source / name).write_text(name)
    shutil.make_archive(file_server.directory / "a", "zip", source)
    checksum = file_server.compute_checksum("a.zip")
    directory = download_to_cache(Download(f"{file_server.url}/a.zip", checksum, only="*.bin"))
    assert read_all_files(directory) == {directory / "a.bin": b"a.bin"}


@pytest.mark.parametrize("name", ["gtzan", "fma_small", "fma_medium", "fma_large"])
def test_failed_corpus_download_names_status_and_data_option(file_server, name):
    with pytest.raises(UserError, match=f"{file_server.url}.*404.* {name}.*--data"):
        read_corpus(name)


@pytest.mark.parametrize(
    ("code", "pattern"),
    [
        ("", r"corpus\.py.*Recipe.* 0"),
        ("import nowhere", r"corpus\.py.*ModuleNotFoundError.*nowhere"),
        ("A = Recipe('songs', lambda root: 1 / 0)", "songs.*ZeroDivisionError"),
        ("A = Recipe('songs', lambda root: [])", "songs.*no tracks"),
        ("A = Recipe('songs', lambda root: [Track('a', 'b', part='xyz')])", "part.*xyz"),
        ("A = Recipe('songs', list, [Download('a.zip', 'abc')])", "checksum.*abc"),
    ],
)
def test_invalid_corpus_file_error_names_cause(tmp_path, code, pattern):
    imports = "from mgc_jax.data.sources.recipes import Download, Recipe, Track\n"
    (path := tmp_path / "corpus.py").write_text(imports + code)
    with pytest.raises(UserError, match=pattern):
        read_corpus(path)
