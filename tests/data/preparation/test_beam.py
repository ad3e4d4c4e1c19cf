from pathlib import Path

import pytest

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.preparation import shard_tasks
from tests.support.configs import TINY_CONFIG
from tests.support.corpora import assert_same_dataset
from tests.support.files import create_empty_files

pytestmark = pytest.mark.slow

IN_PROCESS_RUNNER = "FnApiRunner"  # The default runner downloads a binary.
THREAD_OPTIONS = "--", "--direct_num_workers=2", "--direct_running_mode=multi_threading"


@pytest.mark.parametrize("has_output", [False, True], ids=["cache", "output"])
def test_beam_matches_local_preparation(
    small_corpus, tmp_path, decoded_paths, prepare_copy, monkeypatch, run_cli, has_output
):
    monkeypatch.setattr(shard_tasks, "TRACKS_PER_SHARD", 2 if has_output else 10)
    create_empty_files(small_corpus, "dub/0-a.mp3", "dub/0-b.mp3")  # A shard of two is left empty.
    command = ["prepare", "--config", TINY_CONFIG, "--data", small_corpus]
    command += ["--runner", IN_PROCESS_RUNNER]
    if has_output:
        command += ["--output", tmp_path / "output", *THREAD_OPTIONS]

    result = run_cli(*command)

    assert result.status == 0, result.stderr
    assert run_cli(*command).stdout == result.stdout
    assert len(decoded_paths) == 26
    assert_same_dataset(Dataset.open(Path(result.stdout.strip())), prepare_copy(small_corpus))
