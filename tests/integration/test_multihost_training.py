"""`mgc train` in two processes on loopback."""

import json
import re
import shutil
import signal
from types import SimpleNamespace

import numpy as np
import pytest

import mgc_jax
from mgc_jax.runs.directory import RunDirectory
from tests.support.hosts import start_hosts, wait_for_exit
from tests.support.runs import read_losses
from tests.support.training_loop import MINIMAL_CONFIG, list_checkpoint_names

pytestmark = pytest.mark.slow

# Runs several commands, as starting the hosts costs more than training does. The first command
# joins them, and the last gives the exit status. `preempt` makes the worker receive SIGTERM.
PROGRAM = """
import gc, json, signal, sys
gc.set_threshold(200_000)
from mgc_jax.cli import main
from mgc_jax.training.validation import Validator

commands, flags = json.loads(sys.argv[1]), sys.argv[2:]
is_worker, dispatch_validation = flags[-1] == "--process-id=1", Validator.dispatch_validation

def preempt_and_validate(*args):
    signal.raise_signal(signal.SIGTERM)
    return dispatch_validation(*args)

for name, arguments in commands.items():
    is_preempted = is_worker and name == "preempt"
    Validator.dispatch_validation = preempt_and_validate if is_preempted else dispatch_validation
    status, flags = main(arguments + flags), []
    print(f"<{name} returned {status}>", flush=True)
gc.freeze()
sys.exit(status)
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("hosts")


@pytest.fixture(scope="module")
def results(corpus, directory):
    """The statuses and outputs of each command, by host. They continue a single-host run."""
    mgc_jax.train(MINIMAL_CONFIG, corpus, directory / "run", overrides={"train.epochs": 1})

    def serialize_commands(host):
        def create_command(name, *flags):
            arguments = "--config", MINIMAL_CONFIG, "--data", corpus, "--workdir", directory / name
            return ["train", *map(str, arguments), "--config.train.feed=streamed", *flags]

        commands = {
            "other_workdir": create_command(f"unshared/{host}"),
            "other_config": create_command("run", f"--config.seed={host}"),
            "preempt": create_command("run"),
            "resume": create_command("run"),
        }
        return [json.dumps(commands)]

    with start_hosts(PROGRAM, serialize_commands(0), serialize_commands(1)) as processes:
        result = wait_for_exit(processes)
    assert result.statuses == [0, 0], result.outputs
    matches = [re.findall(r"(?s)(.*?)<(\w+) returned (\d+)>", output) for output in result.outputs]
    return {
        names[0]: SimpleNamespace(statuses=list(map(int, statuses)), outputs=outputs)
        for outputs, names, statuses in (
            zip(*pair, strict=True) for pair in zip(*matches, strict=True)
        )
    }


def test_hosts_reject_unshared_workdir(results, directory):
    result = results["other_workdir"]
    assert result.statuses == [2, 2], result.outputs
    for output in result.outputs:
        assert re.search("unshared/1.*--workdir", output)
    assert list(directory.glob("unshared/*/*")) == []


def test_hosts_reject_different_configs(results):
    result = results["other_config"]
    assert result.statuses == [2, 2], result.outputs
    for output in result.outputs:
        assert re.search(r"seed\D+1\D+0", output)


def test_sigterm_on_worker_stops_all_hosts(results):
    assert results["preempt"].statuses == [128 + signal.SIGTERM] * 2, results["preempt"].outputs


def test_hosts_resume_from_checkpoint_saved_at_sigterm(results):
    assert re.search(r"Resuming\D+2\.", results["resume"].outputs[0])


def test_only_primary_host_logs(results):
    primary_output, worker_output = results["resume"].outputs
    assert "2 × cpu in 2 processes" in primary_output
    assert "epoch" not in worker_output


def test_resume_across_host_counts_matches_single_host_run(results, corpus, directory, tmp_path):
    run = RunDirectory(shutil.copytree(directory / "run", tmp_path / "resumed"))
    assert list_checkpoint_names(run)[-1] == "3"
    overrides = {"train.epochs": 4}
    mgc_jax.train(MINIMAL_CONFIG, corpus, run, overrides=overrides)
    expected = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path / "expected", overrides=overrides)
    np.testing.assert_allclose(
        np.double(read_losses(run)), np.double(read_losses(expected)), rtol=1e-3
    )
