#!/usr/bin/env bash
# Install this checkout on every host of an existing TPU VM or pod, and train there:
#
#     bash scripts/tpu.sh NAME ZONE --config cnn_te --data gs://b/dataset --workdir gs://b/run
#
# Run it again to resume. It terminates the previous run, which saves a checkpoint first.
set -euo pipefail
name=${1:?NAME is required} zone=${2:?ZONE is required}
shift 2
run_on_all_hosts() { gcloud compute tpus tpu-vm "$@" --zone="$zone" --worker=all; }

wheel_directory=$(mktemp -d)
trap 'rm -rf "$wheel_directory"' EXIT
python -m pip wheel --quiet --no-deps --wheel-dir "$wheel_directory" "$(dirname "$0")/.."
wheel=$(basename "$wheel_directory"/*.whl)
run_on_all_hosts scp "$wheel_directory/$wheel" "$name:"

# The hosts' system Python is too old, so uv installs a newer one.
run_on_all_hosts ssh "$name" --command="set -e
    pkill -f '^mgc-venv/bin/python -m mgc_jax' || true
    while pgrep -f '^mgc-venv/bin/python -m mgc_jax' >/dev/null; do sleep 1; done
    python3 -m pip install --quiet --user uv
    python3 -m uv venv --quiet --allow-existing --python 3.14 mgc-venv
    python3 -m uv pip install --quiet --python mgc-venv --reinstall-package mgc_jax './$wheel[tpu]'"
run_on_all_hosts ssh "$name" \
    --command="mgc-venv/bin/python -m mgc_jax.main train --distributed $(printf '%q ' "$@")"
