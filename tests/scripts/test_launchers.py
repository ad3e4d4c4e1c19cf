"""The launcher scripts, with stubs for the programs that they call."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from mgc_jax.cli.parser import parse_arguments
from tests.support.files import REPOSITORY_ROOT

WORKDIR = "gs://b/Rock 'n' $Roll"
FLAGS = "--config", "cnn", "--workdir", WORKDIR, "--config.model.channels=[4, 8]"
STUB_SOURCE = f"""#!{sys.executable} -S
import json, pathlib, sys
if "--wheel-dir" in sys.argv:
    pathlib.Path(sys.argv[sys.argv.index("--wheel-dir") + 1], "mgc_jax.whl").touch()
print(json.dumps(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def stub_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stubs")
    for name in "gcloud", "srun", "python":
        (directory / name).write_text(STUB_SOURCE)
        (directory / name).chmod(0o755)
    return directory


@pytest.fixture(scope="module")
def gcloud_calls(stub_directory):
    _, *calls = run_launcher(stub_directory, "tpu.sh", "pod", "zone", *FLAGS)  # pip comes first.
    return calls


def run_launcher(stub_directory, script_name, *arguments):
    """Return the arguments of each call to a stub, in order."""
    command = ["bash", REPOSITORY_ROOT / "scripts" / script_name, *arguments]
    environment = os.environ | {"PATH": f"{stub_directory}:{os.defpath}"}
    return list(map(json.loads, subprocess.check_output(command, env=environment).splitlines()))


def assert_trains_with_flags(command, *, distributed):
    args = parse_arguments(command[command.index("mgc_jax.main") + 1 :])
    assert args.workdir == WORKDIR
    assert args.overrides == {"model.channels": "[4, 8]"}
    assert args.distributed == distributed


def test_slurm_launcher_forwards_flags(stub_directory):
    [command] = run_launcher(stub_directory, "slurm.sh", *FLAGS)
    assert_trains_with_flags(command, distributed=False)


def test_tpu_launcher_targets_all_hosts(gcloud_calls):
    assert [call[-2:] for call in gcloud_calls] == [["--zone=zone", "--worker=all"]] * 3


def test_tpu_launcher_installs_uploaded_wheel(gcloud_calls):
    upload, install, _ = (call[3:] for call in gcloud_calls)  # After `compute tpus tpu-vm`.
    assert upload[0] == "scp"
    assert upload[1].endswith("/mgc_jax.whl")
    assert install[:2] == ["ssh", "pod"]
    assert "'./mgc_jax.whl[tpu]'" in install[2]


def test_tpu_launcher_quotes_flags_for_remote_shell(gcloud_calls):
    subcommand, _, remote_command = gcloud_calls[-1][3:6]
    assert subcommand == "ssh"
    assert_trains_with_flags(shlex.split(remote_command), distributed=True)
