"""The implementations of `mgc_jax.train` and `mgc_jax.compare`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from mgc_jax.config import ConfigLike, Overrides, get_config_name, load_config
from mgc_jax.data.sources.resolve import resolve_source
from mgc_jax.data.synthetic.corpus import DEMO_NAME
from mgc_jax.distributed.multihost import is_primary_host, propagate_errors
from mgc_jax.distributed.platform import enable_compilation_cache
from mgc_jax.evaluation.comparison import Comparison
from mgc_jax.experiments import multihost
from mgc_jax.experiments.compare import run_comparison
from mgc_jax.experiments.plan import resolve_run_plan
from mgc_jax.experiments.sweep import expand_variants
from mgc_jax.experiments.train import run_training
from mgc_jax.inference.loading import resolve_model_path
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.remote_sync import open_run_for_reading, open_run_for_writing
from mgc_jax.storage.paths import PathLike, resolve_path
from mgc_jax.utils.logging import logger, suppress_logging

MAX_DEMO_EPOCHS = 10


def start_training(
    config_source: ConfigLike,
    data: PathLike,
    workdir: PathLike | None,
    overrides: Overrides,
    init: PathLike | None,
) -> RunDirectory:
    """Run `mgc_jax.train` on this host, whether it is the primary or a worker."""
    with propagate_errors():
        config, source = load_training_config(config_source, overrides, data), resolve_source(data)
        location = resolve_path(
            workdir or f"runs/{get_config_name(config_source)}-{Path(source).name}"
        )
        enable_compilation_cache()
        multihost.warn_about_idle_accelerators()
        multihost.check_hosts_agree(config, location)
        if not is_primary_host():
            with suppress_logging():
                multihost.run_worker_loop(config, location)
            return open_run_for_reading(location)
        _log_if_demo(data, config.train.epochs)
        init_path = None if init is None else resolve_model_path(init)
        with open_run_for_writing(location) as run:
            run_training(resolve_run_plan(config, source, run, init_path), run)
        multihost.stop_workers()
    return run


def start_comparison(
    configs: Iterable[ConfigLike | tuple[ConfigLike, Overrides]],
    data: PathLike,
    workdir: PathLike | None,
    seed_count: int,
    overrides: Overrides,
    vary: Mapping[str, Sequence[Any]] | None,
) -> Comparison:
    """Run `mgc_jax.compare`."""
    variants = expand_variants(configs, overrides, vary, partial(load_training_config, data=data))
    _log_if_demo(data, max(variant.config.train.epochs for variant in variants))
    source = resolve_source(data)
    enable_compilation_cache()
    directory = resolve_path(workdir or f"runs/compare-{Path(source).name}", allow_remote=False)
    return run_comparison(variants, source, directory, seed_count)


def load_training_config(source: ConfigLike, overrides: Overrides, data: PathLike) -> ConfigDict:
    """Load a config. On the demo, its epochs are limited unless `overrides` sets them."""
    config = load_config(source, overrides)
    if data == DEMO_NAME and "train.epochs" not in (overrides or {}):
        config.train.epochs = min(config.train.epochs, MAX_DEMO_EPOCHS)
    return config


def _log_if_demo(data: PathLike, epochs: int) -> None:
    if data == DEMO_NAME:
        logger.info(
            f"This is a demonstration on synthetic music, which ends by epoch {epochs}. "
            "Its scores say nothing about real music."
        )
