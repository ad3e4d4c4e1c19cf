import errno

import pytest
from tensorboardX import summary

from mgc_jax.training import event_file
from tests.support.processes import run_python

FAILING_SAVE_PROGRAM = """
import os, resource, sys
from pathlib import Path
import numpy as np
from mgc_jax.models.functional import Variables
from mgc_jax.runs.history import History
from mgc_jax.training.checkpointing import Checkpoint, save_checkpoint
from mgc_jax.training.train_state import TrainState

os.dup2(1, 2)
params = {str(index): np.random.default_rng(0).random(10_000) for index in range(30)}
state = TrainState(Variables(params, {}), (), np.array(0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    save_checkpoint(Path(sys.argv[1]), Checkpoint(state, History([], "loss")))
except ValueError:
    print("failed")
"""


@pytest.mark.slow
def test_failed_checkpoint_save_prints_nothing(tmp_path):
    assert run_python("-c", FAILING_SAVE_PROGRAM, tmp_path) == "failed\n"


def test_event_file_raises_in_calling_thread_on_full_disk(tmp_path, monkeypatch):
    writer = event_file.RecordWriter("/dev/full")
    monkeypatch.setattr(event_file, "RecordWriter", lambda _: writer)
    events = event_file.EventFile(tmp_path)
    for operation in lambda: events.write_summaries([summary.scalar("loss", 1.0)]), events.close:
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            operation()
