"""The archives in `tests/stored`, and the arguments with which their contents were created.

`scripts/create_stored_fixtures.py` creates an archive. Never recreate an existing one, and do not
change the arguments below: the tests repeat them to resume the stored outputs.

Every archive has `music`. A `format-N` archive, where N is the run format, also has:
    `run`, `dataset`: two epochs of the tiny config, and its dataset.
    `models`: from format 3, a model file of each architecture, and their predictions.
    `folds`, `descriptors`: from format 3, a cross-validated run, and its dataset.
    `refitted`, `narrow`: from format 5, a refitted run, and its dataset.

A `release-VERSION` archive, and a `format-N` archive from format 6, has these workflows:
    `comparison`: of `tiny.py` and `svc`.
    `fine_tuned`: one epoch of `tiny.py`, initialized from `parent.safetensors`.
    `custom`: one epoch of the model class in `custom_model.py`.
    `scans`: outputs of `mgc predict`.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import mgc_jax
from tests.support.files import REPOSITORY_ROOT

STORED_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored"
FIRST_FORMAT_WITH_WORKFLOWS = 6

CROSS_VALIDATION_OVERRIDES: dict[str, Any] = {
    "split.folds": 2,
    "split.protocol": "segment",
    "segment_seconds": 0.4,
    "augment.waveform": ["noise"],
}
COMPARISON_CONFIGS: list[Any] = [("tiny.py", {"train.epochs": 1}), "svc"]

_MODEL_ARGUMENTS = ["--model", "parent.safetensors"]
_DETAIL_ARGUMENTS = ["--timeline", "--threshold", "0.3", "--embeddings"]
SCAN_ARGUMENTS = {
    "scans/plain.csv": _MODEL_ARGUMENTS,
    "scans/plain.jsonl": _MODEL_ARGUMENTS,
    "scans/detailed.csv": _MODEL_ARGUMENTS + _DETAIL_ARGUMENTS,
    "scans/detailed.jsonl": _MODEL_ARGUMENTS + _DETAIL_ARGUMENTS,
    "scans/shipped.csv": [],
}


def list_format_archives(min_format: int = 1) -> list[str]:
    """Return the names of the `format-N` archives with N >= `min_format`, in order of N."""
    numbers = sorted(
        int(path.name.removeprefix("format-").removesuffix(".tar.xz"))
        for path in STORED_DIRECTORY.glob("format-*.tar.xz")
    )
    return [f"format-{number}" for number in numbers if number >= min_format]


def list_workflow_archives() -> list[str]:
    """Return the names of the archives that have workflows."""
    releases = sorted(STORED_DIRECTORY.glob("release-*.tar.xz"))
    names = [path.name.removesuffix(".tar.xz") for path in releases]
    return names + list_format_archives(FIRST_FORMAT_WITH_WORKFLOWS)


def unpack_archive(name: str, directory: Path) -> Path:
    shutil.unpack_archive(STORED_DIRECTORY / f"{name}.tar.xz", directory, filter="data")
    return directory


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def read_json_lines(path: str | Path) -> list[Any]:
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def predict_dub_probabilities(model_path: str | Path) -> list[float]:
    """Return the probability of `dub` for each file under `music`, as in `models/answers.json`."""
    predictions = mgc_jax.load(model_path).predict("music")
    return [prediction.probabilities["dub"] for prediction in predictions]
