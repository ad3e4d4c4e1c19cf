import pytest

from mgc_jax.data import input_pipeline
from mgc_jax.distributed import platform
from mgc_jax.runs.directory import RunDirectory
from tests.support.configs import TINY_CONFIG
from tests.support.runs import assert_same_run


@pytest.mark.slow
def test_run_resumed_with_streaming_matches_resident_run(
    trained_run, corpus, tmp_path, monkeypatch, run_cli
):
    command = "--config", TINY_CONFIG, "--data", corpus, "--workdir", tmp_path
    assert "Streaming" not in run_cli(*command, "--config.train.epochs=1").stderr
    monkeypatch.setattr(platform, "MAX_CPU_RESIDENT_BYTES", 100_000)
    monkeypatch.setattr(input_pipeline, "MAX_BLOCK_BYTES", 100_000)  # Three steps.

    result = run_cli(*command)

    assert result.status == 0, result.stderr
    assert "Streaming" in result.stderr
    assert_same_run(RunDirectory(tmp_path), trained_run)
