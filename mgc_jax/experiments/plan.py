"""Resolving a request to train into a complete, immutable plan."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from mgc_jax._version import __version__
from mgc_jax.config import serialize_config
from mgc_jax.data.caveats import get_leakage_warning
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.protocols import create_splits
from mgc_jax.data.splits import Split
from mgc_jax.data.track_fingerprints import compute_track_fingerprints, match_fingerprints
from mgc_jax.distributed.sharding import create_mesh
from mgc_jax.errors import UserError
from mgc_jax.experiments.datasets import (
    find_recorded_dataset,
    get_dataset_settings,
    prepare_training_dataset,
)
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.models.functional import FunctionalModel
from mgc_jax.models.registry import FitMethod, get_model_spec
from mgc_jax.models.source_hash import hash_custom_code
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.metadata import (
    DataProvenance,
    InitProvenance,
    RunIdentity,
    RunMetadata,
    check_resumable,
)
from mgc_jax.training.estimator_fitter import EstimatorFitter
from mgc_jax.training.fitter import Fitter
from mgc_jax.training.gradient_fitter import GradientFitter
from mgc_jax.training.train_state import create_model, resolve_precision
from mgc_jax.training.warm_start import check_warm_start
from mgc_jax.utils.logging import logger

_FITTERS: dict[FitMethod, type[Fitter]] = {
    FitMethod.GRADIENT: GradientFitter,
    FitMethod.ESTIMATOR: EstimatorFitter,
}
_RECORDED_LIBRARIES = (
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "orbax-checkpoint",
    "numpy",
    "av",
    "librosa",
    "scikit-learn",
)


class PreparedData(NamedTuple):
    dataset: Dataset
    splits: list[Split]  # One for each fold.


@dataclass(frozen=True)
class RunPlan:
    """Everything that determines a run."""

    config: ConfigDict
    source: str
    dataset: Dataset
    splits: list[Split]
    model: FunctionalModel
    fitter_class: type[Fitter]
    custom_code_hash: str | None
    init: ModelFile | None
    init_provenance: InitProvenance | None

    def get_identity(self, fold: int | None = None) -> RunIdentity:
        init_fingerprint = self.init_provenance.fingerprint if self.init_provenance else None
        return RunIdentity(
            serialize_config(self.config),
            self.custom_code_hash,
            init_fingerprint,
            fold,
            self.dataset.fingerprint,
        )

    def create_metadata(self, fold: int | None = None) -> RunMetadata:
        versions = {name: version(name) for name in _RECORDED_LIBRARIES}
        return RunMetadata(
            config=serialize_config(self.config),
            custom_code_hash=self.custom_code_hash,
            init=self.init_provenance,
            fold=fold,
            leakage_warning=get_leakage_warning(self.splits[0].protocol),
            data=DataProvenance(self.source, str(self.dataset.path), self.dataset.fingerprint),
            precision=self.model.precision,
            device=jax.devices()[0].device_kind,
            device_count=jax.device_count(),
            process_count=jax.process_count(),
            versions={"mgc_jax": __version__} | versions,
        )


def resolve_run_plan(
    config: ConfigDict,
    source: str,
    run: RunDirectory,
    init_path: Path | None = None,
    prepared: PreparedData | None = None,
) -> RunPlan:
    """Return the plan to start `run`, or to continue it with its stored precision, data and splits.

    Everything that can be checked without the data is checked first, as preparing can take hours.

    Args:
        source: as `resolve_source` returns it.
        init_path: a model file to fine-tune.
        prepared: the data of `source`, if the caller has it already.
    """
    init = ModelFile.read(init_path) if init_path else None
    init_fingerprint = init.compute_fingerprint() if init else None
    custom_code_hash = hash_custom_code(config.model.architecture)
    stored = RunMetadata.read_if_started(run)
    if stored:
        identity = RunIdentity(serialize_config(config), custom_code_hash, init_fingerprint)
        check_resumable(run, stored, identity)
    precision = stored.precision if stored else resolve_precision(config)
    validate_training(config, precision, init)

    dataset = prepared.dataset if prepared else _resolve_dataset(config, source, run, stored)
    split_files = run.list_split_files(config.split.folds)
    if all(map(Path.exists, split_files)):  # Stored splits take precedence.
        splits = list(map(Split.read, split_files))
    elif prepared:
        splits = prepared.splits
    else:
        splits = create_splits(config, dataset, _find_pretraining_tracks(dataset, init))
    return RunPlan(
        config=config,
        source=source,
        dataset=dataset,
        splits=splits,
        model=create_model(config, len(splits[0].genres), precision),
        fitter_class=_get_fitter_class(config),
        custom_code_hash=custom_code_hash,
        init=init,
        init_provenance=InitProvenance(str(init_path), init_fingerprint)
        if init_fingerprint
        else None,
    )


def validate_training(
    config: ConfigDict, precision: str | None = None, init: ModelFile | None = None
) -> None:
    """Raise `UserError` unless the config's model runs, on these devices and from `init`."""
    create_model(config, num_classes=2, precision=precision).validate(config.train.batch_size)
    create_mesh(config.train.batch_size)
    fitter_class = _get_fitter_class(config)
    fitter_class.validate_config(config)
    if init and not fitter_class.supports_warm_start:
        name = config.model.architecture.__name__
        raise UserError(f"{name} is always fitted from scratch. Leave out --init.")
    if init:
        check_warm_start(init, config)


def _get_fitter_class(config: ConfigDict) -> type[Fitter]:
    return _FITTERS[get_model_spec(config.model.architecture).fit_method]


def _resolve_dataset(
    config: ConfigDict, source: str, run: RunDirectory, stored: RunMetadata | None
) -> Dataset:
    """An unfinished run keeps its dataset, even if its audio has changed since."""
    is_unfinished = stored and not stored.is_finished(run, config.train.epochs)
    if stored and is_unfinished and stored.data.source == source:
        dataset = find_recorded_dataset(run, stored, *get_dataset_settings(config))
        if dataset:
            logger.info(f"Using the dataset that the run recorded, {dataset.path}.")
            return dataset
    return prepare_training_dataset(config, source)


def _find_pretraining_tracks(dataset: Dataset, init: ModelFile | None) -> list[int]:
    if not init:
        return []
    fingerprints = compute_track_fingerprints(dataset.tracks, dataset.manifest.max_seconds)
    return np.flatnonzero(match_fingerprints(fingerprints, init.training_fingerprints)).tolist()
