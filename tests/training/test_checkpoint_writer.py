import errno
import os
import threading
import time
from contextlib import closing

import pytest

from mgc_jax.errors import TrainingError
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.training import checkpoint_writer, checkpointing
from tests.support.training_loop import create_checkpoint, list_checkpoint_names

DISK_FULL_ERROR = ValueError(f"RESOURCE_EXHAUSTED: {os.strerror(errno.ENOSPC)}")  # TensorStore's.


class FakeStorage:
    """Saves a checkpoint as an empty directory, once `is_unblocked` is set."""

    def __init__(self, run):
        self.run, self.attempted_names, self.saved_names, self.errors = run, [], [], {}
        self.is_unblocked = threading.Event()
        self.is_unblocked.set()

    def save_checkpoint(self, directory, checkpoint):
        self.attempted_names.append(checkpoint.name)
        assert self.is_unblocked.wait(timeout=30)
        if checkpoint.name in self.errors:
            raise self.errors[checkpoint.name]
        (directory / checkpoint.name).mkdir(parents=True)

    def create_writer(self, interval_minutes=0, *, is_asynchronous=False):
        return checkpoint_writer.CheckpointWriter(
            self.run,
            create_checkpoint([]),
            interval_minutes,
            lambda checkpoint: self.saved_names.append(checkpoint.name),
            is_asynchronous=is_asynchronous,
        )


@pytest.fixture
def storage(tmp_path, monkeypatch):
    storage = FakeStorage(RunDirectory(tmp_path))
    monkeypatch.setattr(checkpointing, "save_checkpoint", storage.save_checkpoint)
    monkeypatch.setattr(checkpoint_writer, "MIN_ASYNCHRONOUS_INTERVAL_SECONDS", 0)
    return storage


def save_epochs(writer, losses):
    for epoch in range(1, len(losses) + 1):
        writer.maybe_save(create_checkpoint(losses[:epoch]), False)


def test_writer_retains_last_two_checkpoints_and_best(storage):
    with closing(storage.create_writer()) as writer:
        save_epochs(writer, [3, 1, 2, 2, 2])
    assert storage.saved_names == ["1", "2", "3", "4", "5"]
    assert list_checkpoint_names(storage.run) == ["2", "4", "5"]


@pytest.mark.parametrize(("interval_minutes", "expected"), [(0, []), (5, []), (1e-12, ["0+1"])])
def test_writer_saves_within_epoch_only_after_interval(storage, interval_minutes, expected):
    with closing(storage.create_writer(interval_minutes)) as writer:
        writer.maybe_save(create_checkpoint([], steps=1), False)
    assert storage.saved_names == expected


def test_writer_saves_before_returning_when_stopping(storage):
    with closing(storage.create_writer(is_asynchronous=True)) as writer:
        writer.maybe_save(create_checkpoint([], steps=1), True)
        assert storage.saved_names == ["0+1"]


def test_asynchronous_writer_queues_only_best_and_latest_during_save(storage):
    storage.is_unblocked.clear()
    with closing(storage.create_writer(is_asynchronous=True)) as writer:
        save_epochs(writer, [3, 2, 1, 2, 2])
        assert storage.saved_names == []
        storage.is_unblocked.set()
    assert storage.saved_names == ["1", "3", "5"]


def test_failed_save_raises_and_keeps_earlier_checkpoints(storage):
    storage.errors["3"] = DISK_FULL_ERROR
    with (
        pytest.raises(TrainingError, match="disk is full") as raised,
        closing(storage.create_writer()) as writer,
    ):
        save_epochs(writer, [4, 3, 2, 1])
    assert raised.value.__cause__ is DISK_FULL_ERROR
    assert list_checkpoint_names(storage.run) == ["1", "2"]


def test_failed_save_discards_queued_checkpoints(storage):
    storage.errors["1"] = DISK_FULL_ERROR
    storage.is_unblocked.clear()
    writer = storage.create_writer(is_asynchronous=True)

    def poll_writer():
        while True:
            writer.maybe_save(create_checkpoint([1, 2], steps=1), False)
            time.sleep(0.001)

    save_epochs(writer, [1, 2])
    storage.is_unblocked.set()
    with pytest.raises(TrainingError):
        poll_writer()
    writer.close()
    assert storage.attempted_names == ["1"]
