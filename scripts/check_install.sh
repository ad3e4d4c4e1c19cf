#!/bin/sh
# Install the package as a user would, with freshly resolved dependencies, and use it outside the
# checkout. Usage: check_install.sh PYTHON WHEEL_OR_URL
set -eu
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
"$1" -m venv "$temporary_directory/venv"
"$temporary_directory/venv/bin/pip" install --quiet --no-compile "$2"

cd "$temporary_directory"
export MGC_CACHE_DIR="$temporary_directory/cache"
venv/bin/mgc train --config cnn_te --config.train.epochs=1
venv/bin/mgc predict cache/demo/*/demo/dub/*-00-0.flac --model runs/cnn_te-demo
venv/bin/mgc predict cache/demo/*/demo/dub/*-00-0.flac
venv/bin/python - <<'END'
from importlib.metadata import files

from mgc_jax.storage.paths import list_builtin_files

names = {file.parts[0] for file in files("mgc_jax")} - {".."}
assert {name for name in names if not name.endswith(".dist-info")} == {"mgc_jax"}, names
assert "gtzan" in list_builtin_files("data_prep")
END
