import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mgc_jax.errors import TrainingError
from mgc_jax.storage import locks
from mgc_jax.storage.locks import lock_directory, wait_for_lock
from mgc_jax.storage.paths import resolve_path

URI, LEASE_NAME = "gs://bucket/run", "run/.lock"
TIMEOUT_SECONDS = 30


class BusyError(Exception):
    pass


def test_lock_directory_excludes_second_holder_until_released(tmp_path):
    with (
        lock_directory(tmp_path, BusyError()),
        pytest.raises(BusyError),
        lock_directory(tmp_path, BusyError()),
    ):
        pass
    with lock_directory(tmp_path, BusyError()) as check_held:
        check_held()


def test_wait_for_lock_logs_and_blocks_until_released(tmp_path, monkeypatch):
    is_waiting, events = threading.Event(), []

    def record_message(message):
        events.append(message)
        is_waiting.set()

    def acquire_lock():
        with wait_for_lock(tmp_path / "lock", "second is waiting"):
            events.append("second acquired")

    monkeypatch.setattr(locks.logger, "info", record_message)
    with ThreadPoolExecutor() as executor:
        with wait_for_lock(tmp_path / "lock", "first is waiting"):
            future = executor.submit(acquire_lock)
            is_waiting.wait(TIMEOUT_SECONDS)
            events.append("first released")
        future.result()
    assert events == ["second is waiting", "first released", "second acquired"]


@pytest.mark.parametrize("name", ["run", "run[1]"])
def test_lease_is_removed_on_release(bucket, name):
    bucket.put_object("run1/.lock", b"the lease of another directory")
    with lock_directory(resolve_path(f"gs://bucket/{name}"), BusyError()) as check_held:
        check_held()
        assert f"{name}/.lock" in bucket.objects
    assert list(bucket.objects) == ["run1/.lock"]


@pytest.mark.slow
@pytest.mark.parametrize("has_expired_lease", [False, True])
def test_simultaneous_lease_acquisitions_have_one_winner(bucket, has_expired_lease):
    if has_expired_lease:
        bucket.put_object(LEASE_NAME, b"left by a killed process")
    initial_generation = bucket.get_generation(LEASE_NAME)
    directory, has_loser = resolve_path(URI), threading.Event()
    both_uploading = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def delay_first_uploads(request):
        if request.kind == "upload" and bucket.get_generation(LEASE_NAME) == initial_generation:
            both_uploading.wait()

    def acquire_lease():
        try:
            with lock_directory(directory, BusyError()) as check_held:
                has_loser.wait(5)
                check_held()
                return "won"
        except BusyError:
            has_loser.set()
            return "lost"

    bucket.on_request = delay_first_uploads
    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(acquire_lease) for _ in range(2)]
    assert sorted(future.result() for future in futures) == ["lost", "won"]


@pytest.mark.slow
def test_expired_lease_is_taken_over(bucket):
    bucket.put_object(LEASE_NAME, b"left by a killed process")
    start_time = time.monotonic()
    with lock_directory(resolve_path(URI), BusyError()) as check_held:
        check_held()
    assert time.monotonic() - start_time >= 6 * locks.LEASE_RENEWAL_SECONDS
    assert bucket.objects == {}


def test_lease_is_acquired_after_lost_reply(bucket):
    bucket.inject_fault(None, "upload", times=1)
    with lock_directory(resolve_path(URI), BusyError()) as check_held:
        check_held()
        assert bucket.operations == [("put", LEASE_NAME)]


@pytest.mark.slow
def test_lease_renewal_does_not_overwrite_takeover(bucket):
    has_takeover = threading.Event()

    def take_over_before_upload(request):
        if request.kind == "upload":
            bucket.put_object(LEASE_NAME, b"another holder")
            has_takeover.set()

    with lock_directory(resolve_path(URI), BusyError()):
        bucket.on_request = take_over_before_upload
        has_takeover.wait(TIMEOUT_SECONDS)
    assert bucket.objects == {LEASE_NAME: b"another holder"}


def test_failed_lease_release_keeps_error_of_body(bucket):
    def fail_during_outage():
        with lock_directory(resolve_path(URI), BusyError()):
            bucket.inject_fault(503)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_during_outage()


def test_lost_lease_fails_check_and_stays_with_new_holder(bucket, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_RENEWAL_SECONDS", 3600)
    with lock_directory(resolve_path(URI), BusyError()) as check_held:
        bucket.put_object(LEASE_NAME, b"another holder")
        with pytest.raises(TrainingError, match=URI):
            check_held()
    assert bucket.objects == {LEASE_NAME: b"another holder"}
