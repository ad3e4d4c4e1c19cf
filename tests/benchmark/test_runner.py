import io
import json
import statistics
from collections import defaultdict
from contextlib import redirect_stdout
from types import SimpleNamespace

import pytest

from mgc_jax.benchmark import runner, timing
from mgc_jax.benchmark.flops import count_flops
from mgc_jax.cli import main
from mgc_jax.config import load_config
from mgc_jax.training.step_dispatch import StepDispatcher
from mgc_jax.training.train_state import create_model
from tests.support.configs import SMALL_OVERRIDES

OVERRIDES = SMALL_OVERRIDES | {"model.channels": (4,)}
BATCH_SIZES = 4, 24
WARM_UP_COUNT, ROUND_COUNT, TRACE_COUNT = 2, 3, 1  # The timed calls in each case, in this order.
CALLS_PER_CASE = WARM_UP_COUNT + ROUND_COUNT + TRACE_COUNT


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """One `mgc bench` over `BATCH_SIZES`, with the values that its timing functions returned."""
    trace_directory, return_values = tmp_path_factory.mktemp("traces"), defaultdict(list)
    arguments = ["bench", "--config", "cnn", "--json", "--trace", str(trace_directory)]
    arguments += [f"--config.{key}={value}" for key, value in OVERRIDES.items()]
    arguments += ["--batch-sizes", *map(str, BATCH_SIZES), "--precisions", "bfloat16"]
    arguments += ["--backends", "reference", "--devices", "1"]

    def record_calls(owner, name):
        original = getattr(owner, name)

        def call_and_record(*args):
            return_values[name].append(value := original(*args))
            return value

        patch.setattr(owner, name, call_and_record)

    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as stdout:
        patch.setitem(timing.INFERENCE_SEGMENTS, "cpu", 16)
        patch.setitem(timing.MATMUL_SIZES, "cpu", 256)
        record_calls(StepDispatcher, "dispatch_steps")
        record_calls(timing.StepTimer, "time_train_step")
        record_calls(timing.StepTimer, "time_inference_batch")
        record_calls(runner, "measure_matmul_rate")
        assert main(arguments) == 0
    cases = list(map(json.loads, stdout.getvalue().splitlines()))
    return SimpleNamespace(cases=cases, return_values=return_values, traces=trace_directory)


@pytest.mark.slow
def test_bench_reports_each_requested_case(sweep):
    keys = "batch_size", "precision", "backend", "device_count"
    settings = [[case[key] for key in keys] for case in sweep.cases]
    assert settings == [[batch_size, "bfloat16", "reference", 1] for batch_size in BATCH_SIZES]


@pytest.mark.slow
def test_bench_times_the_training_dispatcher(sweep):
    assert len(sweep.return_values["dispatch_steps"]) == len(BATCH_SIZES) * CALLS_PER_CASE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "method"), [("train", "time_train_step"), ("infer", "time_inference_batch")]
)
def test_bench_throughput_is_median_of_rounds_after_warm_up(sweep, task, method):
    seconds = sweep.return_values[method][WARM_UP_COUNT : WARM_UP_COUNT + ROUND_COUNT]
    expected_rate = BATCH_SIZES[0] / statistics.median(seconds)
    assert sweep.cases[0][f"{task}_segments_per_s"] == round(expected_rate, 1)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["train", "infer"])
def test_bench_matrix_share_is_flop_rate_over_matmul_rate(sweep, task):
    case, matmul_rate = sweep.cases[0], sweep.return_values["measure_matmul_rate"][0]
    flop_rate = case[f"{task}_segments_per_s"] * case[f"{task}_flops_per_segment"]
    expected_share = pytest.approx(flop_rate / matmul_rate, rel=0.01, abs=1e-4)
    assert case[f"{task}_matrix_share"] == expected_share


@pytest.mark.slow
def test_bench_reports_model_size_independently_of_batch_size(sweep):
    model = create_model(load_config("cnn", OVERRIDES), timing.GENRE_COUNT)
    expected = [model.parameter_count, *count_flops(model, batch_size=1)]
    keys = "parameters", "train_flops_per_segment", "infer_flops_per_segment"
    assert [[case[key] for key in keys] for case in sweep.cases] == [expected] * len(BATCH_SIZES)


@pytest.mark.slow
def test_bench_peak_memory_grows_with_batch_size(sweep):
    small_batch, large_batch = sweep.cases
    assert small_batch["peak_memory_mb"] < large_batch["peak_memory_mb"]


@pytest.mark.slow
def test_bench_writes_one_trace_per_case(sweep):
    paths = sweep.traces.rglob("*.trace.json.gz")
    names = sorted(path.relative_to(sweep.traces).parts[0] for path in paths)
    assert names == sorted(f"bfloat16-batch-{size}-devices-1-reference" for size in BATCH_SIZES)


@pytest.mark.parametrize(
    ("option", "valid_value", "invalid_value", "parameter"),
    [
        ("--devices", "1", "999", "devices"),
        ("--batch-sizes", "8", "0", "train.batch_size"),
        ("--precisions", "float32", "half", "train.precision"),
        ("--backends", "cpu", "cuda", "train.backend"),
    ],
)
def test_bench_rejects_invalid_case_before_timing_any(
    run_cli, option, valid_value, invalid_value, parameter
):
    result = run_cli("bench", "--config", "cnn", "--json", option, valid_value, invalid_value)
    assert result.status == 2
    assert result.stdout == ""
    assert parameter in result.stderr
    assert invalid_value in result.stderr
