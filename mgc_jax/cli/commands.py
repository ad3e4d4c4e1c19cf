"""The handler of each command: it calls the Python API and prints the result."""

import io
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from mgc_jax import api
from mgc_jax.cli import printing
from mgc_jax.errors import UserError
from mgc_jax.storage import cache
from mgc_jax.storage.paths import resolve_path
from mgc_jax.utils.logging import logger


def run_train(args: Namespace) -> None:
    from mgc_jax.distributed import multihost

    multihost.initialize_distributed(
        args.coordinator, args.process_count, args.process_id, detect=args.distributed
    )
    with _explain_resumption():
        run = api.train(
            args.config, args.data, args.workdir, overrides=args.overrides, init=args.init
        )
    if not multihost.is_primary_host():
        return
    printing.print_metrics(run.metrics)
    if run.report_file.exists():
        logger.info(f"The report is {run.location / run.report_file.name}")
    if args.data == "demo":
        logger.info(
            "That was a demonstration. For real music, give genre directories or a library:"
        )
        logger.info("  mgc train --config recommended --data path/to/music --workdir runs/music")
        logger.info("  mgc predict song.mp3 --model runs/music")


def run_compare(args: Namespace) -> None:
    configs = [(name, dict(map(_parse_override, overrides))) for name, *overrides in args.config]
    vary: dict[str, list[str]] = {}
    for key, *values in args.vary:
        vary.setdefault(key, []).extend(values)
    with _explain_resumption():
        comparison = api.compare(
            configs, args.data, args.workdir, seeds=args.seeds, overrides=args.overrides, vary=vary
        )
    printing.print_comparison(comparison)
    logger.info(f"The tables and comparison.html are in {comparison.path}")


def run_prepare(args: Namespace) -> None:
    from mgc_jax.config import count_refit_epochs, load_config
    from mgc_jax.data.caveats import list_caveats
    from mgc_jax.data.protocols import create_splits

    config = load_config(args.config, args.overrides)
    dataset = api.prepare(
        config,
        args.data,
        output=args.output,
        runner=args.runner,
        pipeline_options=args.pipeline_options,
    )
    try:
        splits = create_splits(config, dataset)
    except UserError as error:  # The dataset may still be usable for `evaluate`.
        logger.info(f"This dataset cannot be trained on. {error}")
        printing.print_dataset(dataset, None)
    else:
        for caveat in list_caveats(dataset, splits, has_refit=count_refit_epochs(config.train) > 0):
            logger.info(caveat.text)
        fold = ", in the first fold" if len(splits) > 1 else ""
        logger.info(f"Tracks by the {splits[0].protocol} protocol{fold}:")
        printing.print_dataset(dataset, splits[0])
    print(dataset.path)


def run_evaluate(args: Namespace) -> None:
    architecture = _load_architecture(args)
    metrics = api.evaluate(
        args.model, args.data, args.workdir, architecture=architecture, overrides=args.overrides
    )
    printing.print_metrics(metrics)


def run_predict(args: Namespace) -> None:
    if args.format == "csv" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # As in a file, so that paths stay exact.
    api.scan(
        args.paths,
        args.output,
        model=args.model,
        architecture=_load_architecture(args),
        format=args.format,
        threshold=args.threshold,
        timeline=args.timeline,
        window=args.window,
        embeddings=args.embeddings,
        pictures=args.pictures,
    )


def run_export(args: Namespace) -> None:
    print(api.export(args.run, args.output))


def run_cache(args: Namespace) -> None:
    for kind in args.kinds:
        if kind not in cache.ENTRY_PATTERNS:
            kinds = ", ".join(cache.ENTRY_PATTERNS)
            raise UserError(f"The cache has no {kind}. The kinds are: {kinds}.")
    entries = list(cache.list_cache_entries(args.kinds))
    heading = "Clearing from" if args.action == "clear" else "Stored in"
    logger.info(f"{heading} {cache.get_cache_directory()}:")
    printing.print_cache(entries)
    if args.action == "clear":
        for entry in entries:
            entry.remove()


def run_bench(args: Namespace) -> None:
    from mgc_jax.benchmark.runner import run_benchmark
    from mgc_jax.config import load_config

    config = load_config(args.config, args.overrides)
    trace_directory = None if args.trace is None else resolve_path(args.trace, allow_remote=False)
    logger.info("Compiling and timing. Leave the machine otherwise idle.")
    cases = run_benchmark(
        config,
        batch_sizes=args.batch_sizes,
        precisions=args.precisions,
        backends=args.backends,
        device_counts=args.devices,
        trace_directory=trace_directory,
    )
    if args.json:
        for results in cases:
            print(json.dumps(results), flush=True)
    else:
        printing.print_benchmark(list(cases))


@contextmanager
def _explain_resumption() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        logger.info("The same command resumes training from the last checkpoint.")
        raise


def _parse_override(argument: str) -> tuple[str, str]:
    key, separator, value = argument.partition("=")
    if not separator:
        raise UserError(f"{argument} is not KEY=VALUE. Give each config its own --config.")
    return key, value


def _load_architecture(args: Namespace) -> type | None:
    if not args.config:
        return None
    from mgc_jax.config import load_config

    return load_config(args.config).model.architecture
