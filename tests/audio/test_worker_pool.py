import time
from pathlib import Path

import pytest

from mgc_jax.audio import worker_pool
from mgc_jax.audio.errors import FailureCode
from mgc_jax.audio.worker_pool import map_files
from tests.support.processes import run_python
from tests.support.worker_tasks import SLOW_TASK_SECONDS, inject_fault

pytestmark = pytest.mark.slow


def test_worker_pool_isolates_crash(capfd):
    first, *results, second, last = map_files(
        inject_fault, ["segfault", *"abcdefghijkl", "segfault", "m"]
    )
    assert first.code == second.code == FailureCode.UNDECODABLE
    assert [*results, last] == list("abcdefghijklm")
    assert capfd.readouterr().err == ""


def test_worker_pool_times_out_only_without_heartbeats(monkeypatch):
    monkeypatch.setattr(worker_pool, "HEARTBEAT_TIMEOUT_SECONDS", SLOW_TASK_SECONDS - 1)
    slow, hung, stopped, last = map_files(inject_fault, ["slow", "hang", "sigstop", "a"])
    assert [slow, last] == ["slow", "a"]
    assert hung.code == FailureCode.IO_ERROR
    assert f"{SLOW_TASK_SECONDS - 1} s" in hung.reason
    assert stopped == hung


def test_worker_pool_isolates_kill_during_result():
    failure, result = map_files(inject_fault, ["partial_result", "a"])
    assert failure.code == FailureCode.IO_ERROR
    assert "killed" in failure.reason
    assert result == "a"


def test_worker_pool_propagates_task_exception():
    with pytest.raises(KeyError, match="exception"):
        list(map_files(inject_fault, ["exception"]))


def test_worker_pool_retries_after_crash(tmp_path):
    assert list(map_files(inject_fault, [tmp_path / "exit_once"])) == ["exit_once"]


def test_worker_pool_cancels_hung_tasks_on_close():
    results = map_files(inject_fault, ["a", "hang", "hang"])
    assert next(results) == "a"
    start_time = time.monotonic()
    results.close()
    assert list(map_files(inject_fault, ["a", "b", "c"])) == ["a", "b", "c"]
    assert time.monotonic() - start_time < worker_pool.HEARTBEAT_TIMEOUT_SECONDS


def test_worker_pool_resolves_paths_in_current_directory(tmp_path, monkeypatch):
    list(map_files(inject_fault, ["a"]))  # This worker keeps the previous directory.
    monkeypatch.chdir(tmp_path)
    assert list(map_files(Path.resolve, ["a"])) == [tmp_path.resolve() / "a"]


def test_worker_pool_runs_inside_multiprocessing_pool(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import multiprocessing, os\n"
        "def list_names(paths):\n"
        "    from mgc_jax.audio.worker_pool import map_files\n"
        "    return list(map_files(os.path.basename, paths))\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.apply(list_names, [['x/a']]))\n"
    )
    assert run_python(script) == "['a']\n"
