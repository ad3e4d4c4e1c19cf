import json
import signal

import jax
import pytest

from mgc_jax import UserError
from mgc_jax.distributed import multihost
from tests.support.hosts import start_hosts, wait_for_exit
from tests.support.processes import wait_for_line

INITIALIZE_PROGRAM = """
import json, sys
from mgc_jax.distributed import multihost
from mgc_jax.errors import Terminated, UserError

multihost.HEARTBEAT_TIMEOUT_SECONDS = int(sys.argv[1])
coordinator, count, host = (flag.partition("=")[2] for flag in sys.argv[2:])
host = int(host)
multihost.initialize_distributed(coordinator, int(count), host)
"""
COLLECTIVES_PROGRAM = """
def catch_error(tag, failing_host=None, error=None):
    try:
        with multihost.propagate_errors():
            if host == failing_host:
                raise error
            multihost.barrier(tag)
    except BaseException as raised:
        return [type(raised).__name__, str(raised)]

results = {
    "all_gather": multihost.all_gather("values", 10 + host),
    "broadcast": multihost.broadcast("value", 10 + host),
    "primary_error": catch_error("barrier", 0, Terminated("preempted")),
    "worker_error": catch_error("barrier", 1, UserError("invalid")),
    "unexpected_error": catch_error("barrier", 1, ValueError("bug")),
    "mismatch": catch_error(f"tag-{host}"),
}
print("results:", json.dumps(results))
"""
BLOCKED_PROGRAM = """
multihost.barrier("start")
print("started", flush=True)
if host:
    import signal
    signal.pause()
multihost.barrier("end")
"""


@pytest.fixture
def initialize_calls(monkeypatch):
    """Replaces `jax.distributed.initialize`, so that no cluster is detected or contacted."""
    calls = []

    def record_call(heartbeat_timeout_seconds, shutdown_timeout_seconds, **options):
        calls.append(options)

    monkeypatch.setattr(jax.distributed, "initialize", record_call)
    for name in "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES", "TPU_WORKER_HOSTNAMES":
        monkeypatch.delenv(name, raising=False)
    return calls


@pytest.fixture(scope="module")
def host_results():
    """The results of `COLLECTIVES_PROGRAM`, each as a list by host."""
    with start_hosts(INITIALIZE_PROGRAM + COLLECTIVES_PROGRAM, ["30"], ["30"]) as processes:
        result = wait_for_exit(processes)
    assert result.statuses == [0, 0], result.outputs
    lines = [output.partition("results:")[2].splitlines()[0] for output in result.outputs]
    primary, worker = map(json.loads, lines)
    return {name: [primary[name], worker[name]] for name in primary}


@pytest.mark.parametrize(
    ("environment", "process_count"),
    [
        ({}, None),
        ({"SLURM_STEP_NUM_TASKS": "1", "TPU_WORKER_HOSTNAMES": "localhost"}, None),
        ({"SLURM_STEP_NUM_TASKS": "4"}, 1),
    ],
)
def test_initialize_skips_single_process(initialize_calls, monkeypatch, environment, process_count):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    multihost.initialize_distributed(None, process_count, None)
    assert initialize_calls == []


@pytest.mark.parametrize(("task_count", "node_count", "device_ids"), [(4, 4, []), (8, 2, None)])
def test_initialize_detects_slurm(
    initialize_calls, monkeypatch, task_count, node_count, device_ids
):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", str(task_count))
    monkeypatch.setenv("SLURM_STEP_NUM_NODES", str(node_count))
    multihost.initialize_distributed(None, None, None)
    assert initialize_calls == [
        {"cluster_detection_method": "slurm", "local_device_ids": device_ids}
    ]


@pytest.mark.parametrize(("tpu_hostnames", "detect"), [("a,b", False), ("", True)])
def test_initialize_delegates_detection_to_jax(
    initialize_calls, monkeypatch, tpu_hostnames, detect
):
    monkeypatch.setenv("TPU_WORKER_HOSTNAMES", tpu_hostnames)
    multihost.initialize_distributed(None, None, None, detect=detect)
    assert initialize_calls == [{}]


def test_initialize_binds_loopback_coordinator_without_detection(initialize_calls):
    multihost.initialize_distributed("127.0.0.1:1234", 2, 1)
    [options] = initialize_calls
    assert options["coordinator_bind_address"] == "127.0.0.1:1234"
    assert options["cluster_detection_method"] == "deactivate"


@pytest.mark.parametrize(
    "arguments", [("127.0.0.1", 2, 0), ("127.0.0.1:1234", 2, 2), (None, 2, 0)], ids=str
)
def test_initialize_rejects_invalid_arguments(initialize_calls, arguments):
    with pytest.raises(UserError, match="--coordinator"):
        multihost.initialize_distributed(*arguments)
    assert initialize_calls == []


@pytest.mark.slow
def test_all_gather_returns_values_by_host(host_results):
    assert host_results["all_gather"] == [[10, 11], [10, 11]]


@pytest.mark.slow
def test_broadcast_returns_primary_host_value(host_results):
    assert host_results["broadcast"] == [10, 10]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("primary_error", [["Terminated", "preempted"], ["Terminated", "Host 0: preempted"]]),
        ("worker_error", [["UserError", "Host 1: invalid"], ["UserError", "invalid"]]),
        ("unexpected_error", [["TrainingError", "Host 1: bug"], ["ValueError", "bug"]]),
    ],
)
def test_propagate_errors_raises_on_other_host(host_results, name, expected):
    assert host_results[name] == expected


@pytest.mark.slow
def test_mismatched_collectives_raise_on_all_hosts(host_results):
    for error_type, message in host_results["mismatch"]:
        assert error_type == "TrainingError"
        assert "['tag-0', 'tag-1']" in message


@pytest.mark.slow
def test_primary_host_exits_after_heartbeat_timeout():
    with start_hosts(INITIALIZE_PROGRAM + BLOCKED_PROGRAM, ["4"], ["4"]) as (primary, worker):
        wait_for_line(worker, "started")
        worker.kill()
        result = wait_for_exit([primary, worker])
    assert result.statuses == [-signal.SIGABRT, -signal.SIGKILL], result.outputs
    assert "heartbeat" in result.outputs[0]
