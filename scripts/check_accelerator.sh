#!/usr/bin/env bash
# Test and time the package on a bare accelerator image, within nine minutes and with no network.
# Run it from the checkout:
#
#     bash scripts/check_accelerator.sh [OUTPUT_DIRECTORY [MUSIC_DIRECTORY]]
#
# Each stage writes its log to OUTPUT_DIRECTORY incrementally, so a timeout keeps the output up to
# that point. Without MUSIC_DIRECTORY, the main job runs on synthetic music.
#
# To supply the packages that the image lacks, run this first with the image's version of Python:
#
#     pip wheel --no-deps --wheel-dir wheels --requirement scripts/accelerator_requirements.txt
#
# With no accelerator, it does a dry run of every stage at a small size, with meaningless timings.
[ -n "$BASH_VERSION" ] || exec bash "$0" "$@"
set -uo pipefail
output_directory=${1:-runs/accelerator-check}
time_limit=${TIME_LIMIT_SECONDS:-530}
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
mkdir -p "$output_directory" || exit

export PYTHONPATH="$PWD:$temporary_directory/site${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1
export MGC_CACHE_DIR="$temporary_directory/cache"
export XLA_PYTHON_CLIENT_PREALLOCATE=false  # Several processes share the device.
if wheels=$(compgen -G "${WHEEL_DIRECTORY:-wheels}/*.whl"); then
    xargs --delimiter='\n' python3 -m pip install --quiet --no-index --no-deps --no-compile \
        --target "$temporary_directory/site" <<<"$wheels" || exit
fi

job_args=(--workdir "$temporary_directory/run" ${2:+--data "$2"})
if [ "$(python3 -c 'import jax; print(jax.default_backend())')" = cpu ]; then
    echo "No accelerator: doing a dry run on the CPU."
    export TORCHDYNAMO_DISABLE=1
    test_args=(-k "linear or layer_norm")
    size_args=(--batch-size 2)
    benchmark_args=(--rounds 1 --segment-seconds 11 --precision float32)
    job_args+=(--tracks 40 --epochs 2 --config.train.backend=gpu --config.train.batch_size=8
        --config.segment_seconds=15 --config.features.bands=16 '--config.model.channels=(4,4,4,8)')
else
    test_args=()
    size_args=()
    benchmark_args=()
fi
benchmark=(python3 -m scripts.benchmark --backends gpu reference --precision bfloat16
    --jobs 4 "${size_args[@]}" "${benchmark_args[@]}")

status=0
# run_stage NAME MAX_SECONDS COMMAND...
run_stage() {
    local name=$1 seconds=$(($2 < time_limit - SECONDS ? $2 : time_limit - SECONDS))
    shift 2
    echo "== $name, at $SECONDS s"
    local result="FAILED or timed out"
    if ((seconds > 0)) && timeout --signal=KILL "$seconds" "$@" 2>&1 |
        tee "$output_directory/$name.log"; then
        result=passed
    else
        status=1
    fi
    echo "$name: $result, at $SECONDS s" >>"$output_directory/summary.log"
}

: >"$output_directory/summary.log"
run_stage parity 100 python3 -m pytest --quiet --numprocesses auto -m parity "${test_args[@]}" \
    tests/kernels
run_stage pytorch_cnn_te 200 "${benchmark[@]}" --config cnn_te
run_stage main_job 150 python3 -m scripts.epoch_benchmark "${job_args[@]}"
cp "$temporary_directory"/run/{history.csv,report.html} "$output_directory"
run_stage profile 60 python3 -m scripts.profile_kernels "${size_args[@]}" \
    --output "$temporary_directory/trace"
run_stage pytorch_others "$time_limit" "${benchmark[@]}" --config cnn crnn pcrnn aecnn
cat "$output_directory/summary.log"
exit $status
