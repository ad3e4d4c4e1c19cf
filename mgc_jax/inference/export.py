"""Exporting a finished run's model as one shareable file, with its training config and scores."""

import os
import re
from itertools import compress
from pathlib import Path
from typing import Any

from mgc_jax.data.caveats import CaveatCode
from mgc_jax.errors import UserError
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.metadata import RunMetadata
from mgc_jax.storage.migrations import get_caveat_codes

_FOREIGN_SUFFIX_PATTERN = re.compile(
    r"\.(onnx|ort|pt[he2l]?|torchscript|h(df)?5|keras|pb|tflite|mlmodel|mlpackage|ckpt|pkl|pickle"
    r"|joblib|np[yz]|gg(uf|ml)|engine|msgpack|json|csv|txt|zip|tar|gz)",
    re.IGNORECASE,
)


def check_export_path(output_path: Path) -> None:
    """Raise `UserError` if `output_path` exists, or its suffix suggests another format."""
    if _FOREIGN_SUFFIX_PATTERN.fullmatch(output_path.suffix):
        raise UserError(
            f"A model is exported only in the safetensors format, so --output must end in "
            f".safetensors, not {output_path.suffix}."
        )
    if os.path.exists(output_path):
        raise UserError(f"{output_path} already exists. Choose another --output, or delete it.")


def create_exported_model(run: RunDirectory) -> ModelFile:
    """Return the model of `run`. It names the corpus and genres, but no path or track."""
    metadata = RunMetadata.read(run)
    run.check_single_model()
    if not (run.metrics_file.is_file() and run.model_file.is_file()):
        raise UserError(f"The run in {run.path} has not finished. Run its `mgc train` again first.")
    scores = _remove_private_caveats(run.metrics)
    training = {
        "config": metadata.config,
        "data": {"name": scores["data"], "fingerprint": metadata.data.fingerprint},
        "init": metadata.init and metadata.init.fingerprint,
        **metadata.environment,
    }
    return ModelFile.read(run.model_file).with_metadata(training=training, scores=scores)


def _remove_private_caveats(metrics: dict[str, Any]) -> dict[str, Any]:
    is_shareable = [code != CaveatCode.CONFLICTING_LABELS for code in get_caveat_codes(metrics)]
    keys = metrics.keys() & {"caveats", "caveat_codes"}
    return metrics | {key: list(compress(metrics[key], is_shareable)) for key in keys}
