"""Create an archive of the files that this version writes, for `tests/compatibility`.

Run it from the repository root when a stored format gets a new version:

    python -m scripts.create_stored_fixtures tests/stored/format-N.tar.xz

An archive records what one version wrote, so an existing archive is never overwritten.
"""

import argparse
import json
import os
import shutil
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mgc_jax
import mgc_jax.cli
from mgc_jax.data.synthetic.corpus import write_corpus
from tests.compatibility.archives import (
    COMPARISON_CONFIGS,
    CROSS_VALIDATION_OVERRIDES,
    SCAN_ARGUMENTS,
    predict_dub_probabilities,
)
from tests.support.configs import ARCHITECTURE_OPTIONS, TINY_CONFIG, create_small_overrides

# A scan identifies a moved file by its relative path, size and modification time in nanoseconds.
# A tar archive restores that time exactly only if it is a whole number of seconds.
MODIFICATION_TIME_SECONDS = 1_700_000_000

CUSTOM_MODEL_SOURCE = '''\
from flax import nnx

from mgc_jax.config import defaults
from mgc_jax.models.layers import ConvStack, Dense
from mgc_jax.models.model import Model


class PeakCnn(Model):
    """Convolution blocks, followed by global max pooling over time."""

    def __init__(self, genres, input_shape, *, channels, dtype, rngs):
        self.blocks = ConvStack(channels, input_shape, dtype=dtype, rngs=rngs)
        _, bands, width = self.blocks.shape
        self.norm = nnx.LayerNorm(bands * width, rngs=rngs)
        self.head = Dense(bands * width, genres, dtype=dtype, rngs=rngs)

    def embed(self, segments, key=None):
        peaks = self.blocks(segments, key).max(axis=1)
        return self.norm(peaks.reshape(len(peaks), -1))


def get_config():
    config = defaults()
    config.segment_seconds = 0.75
    config.features.bands = 32
    config.model.architecture = PeakCnn
    config.model.channels = (4,)
    config.train.batch_size = 16
    config.train.epochs = 1
    config.train.precision = "float32"
    return config
'''


def create_run(config: str, dataset_name: str, run_name: str, overrides: dict[str, Any]) -> None:
    """Train `config` into the directory `run_name`, and store its dataset in `dataset_name`."""
    mgc_jax.prepare(config, "music", overrides=overrides, output=dataset_name)
    mgc_jax.train(config, "music", run_name, overrides=overrides)
    normalize_runs(run_name, dataset_name)


def normalize_runs(directory: str, dataset_name: str = "dataset") -> None:
    """Remove absolute paths and the host name from every run under `directory`.

    If the archive has no dataset at `dataset_name`, a resumed run prepares one from `music`.
    """
    for config_path in Path(directory).rglob("config.json"):
        record = json.loads(config_path.read_text())
        record["data"] |= {"source": "music", "dataset": dataset_name}
        if record["init"]:
            record["init"]["model"] = os.path.relpath(record["init"]["model"])
        config_path.write_text(json.dumps(record, indent=2))
    for marker_path in Path(directory).rglob("commit_success.txt"):  # Written by Orbax.
        marker_path.write_text(marker_path.read_text().replace(f"{Path.cwd()}/", ""))
    for event_directory in list(Path(directory).rglob("tensorboard")):
        shutil.rmtree(event_directory)  # Event file names contain the host name.


def create_format_fixtures() -> None:
    """Create a plain, a cross-validated and a refitted run, and a model of each architecture."""
    create_run(TINY_CONFIG, "dataset", "run", {"train.epochs": 2})
    create_run("svc", "descriptors", "folds", CROSS_VALIDATION_OVERRIDES)
    refit_overrides = create_small_overrides("recommended") | {"train.epochs": 2}
    create_run("recommended", "narrow", "refitted", refit_overrides)

    probabilities = {}
    for name in ARCHITECTURE_OPTIONS:
        overrides = create_small_overrides(name) | {"train.epochs": 3}
        run = mgc_jax.train(name, "music", f"runs/{name}", overrides=overrides)
        model_path = mgc_jax.export(run, f"models/{name}")
        probabilities[name] = predict_dub_probabilities(model_path)
    shutil.rmtree("runs")
    Path("models/answers.json").write_text(json.dumps(probabilities))


def create_workflow_fixtures() -> None:
    """Create the outputs whose resumption depends on a stored hash or fingerprint."""
    shutil.copyfile(TINY_CONFIG, "tiny.py")
    mgc_jax.compare(COMPARISON_CONFIGS, "music", "comparison")
    normalize_runs("comparison")

    (parent_run,) = Path("comparison/runs").glob("tiny-*/seed-*")
    parent_path = mgc_jax.export(parent_run, "parent.safetensors")
    mgc_jax.train("tiny.py", "music", "fine_tuned", overrides={"train.epochs": 1}, init=parent_path)
    normalize_runs("fine_tuned")

    Path("custom_model.py").write_text(CUSTOM_MODEL_SOURCE)
    mgc_jax.train("custom_model.py", "music", "custom")
    normalize_runs("custom")

    for output, arguments in SCAN_ARGUMENTS.items():
        if status := mgc_jax.cli.main(["predict", "music", *arguments, "--output", output]):
            raise SystemExit(f"The scan to {output} exited with status {status}.")


def check_no_absolute_paths(directory: Path, prefixes: list[Path]) -> None:
    """Exit if a file under `directory` contains one of `prefixes`."""
    for path in filter(Path.is_file, directory.rglob("*")):
        content = path.read_bytes()
        for prefix in prefixes:
            if os.fsencode(prefix) in content:
                raise SystemExit(f"{path.relative_to(directory)} contains the path {prefix}.")


def remove_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def create_archive(archive_path: Path, *, workflows_only: bool) -> None:
    with TemporaryDirectory() as temporary_name:
        root = Path(temporary_name).resolve()
        os.environ["MGC_CACHE_DIR"] = str(root / "cache")
        (content_directory := root / "content").mkdir()
        with chdir(content_directory):
            write_corpus(
                Path("music"), style_count=3, artist_count=3, tracks_per_artist=1, seconds=1, seed=0
            )
            for path in Path("music").rglob("*.flac"):
                os.utime(path, (MODIFICATION_TIME_SECONDS, MODIFICATION_TIME_SECONDS))
            if not workflows_only:
                create_format_fixtures()
            create_workflow_fixtures()
        check_no_absolute_paths(content_directory, [root, Path(mgc_jax.__file__).parent])
        with tarfile.open(archive_path, "x:xz") as archive:
            archive.add(content_directory, ".", filter=remove_owner)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("archive", type=Path, help="the .tar.xz file to create")
    parser.add_argument(
        "--workflows-only",
        action="store_true",
        help="store only the scans, the fine-tuned run, the custom model and the comparison, as a "
        "release-VERSION archive does",
    )
    arguments = parser.parse_args()
    archive_path = arguments.archive.resolve()
    if not archive_path.name.endswith(".tar.xz"):
        parser.error(f"archive must end in .tar.xz, got {arguments.archive}")
    if archive_path.exists():
        parser.error(f"archive {arguments.archive} already exists")
    if not archive_path.parent.is_dir():
        parser.error(f"the directory of archive {arguments.archive} does not exist")
    create_archive(archive_path, workflows_only=arguments.workflows_only)


if __name__ == "__main__":
    main()
