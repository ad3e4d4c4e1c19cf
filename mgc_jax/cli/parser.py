"""The commands and their options."""

import argparse
from collections.abc import Callable, Sequence
from typing import NoReturn

from mgc_jax._version import __version__
from mgc_jax.cli import commands
from mgc_jax.errors import UserError

_OVERRIDE_PREFIX = "--config."
_DATA_HELP = (
    "a directory, archive or CSV manifest of music; gtzan, fma_small, fma_medium or fma_large, to "
    "download; a corpus file; a prepared dataset; or demo"
)
_CONFIG_HELP = "a file, or a name such as recommended or cnn_te"
_CUSTOM_CONFIG_HELP = "only for a model of your own class: its config"
_MODEL_HELP = "a run directory, a model file, or shipped"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Return the options, with the config `overrides` and the `handler` to call with them."""
    argv = list(argv) or ["--help"]
    if argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"):
        argv.insert(0, "train")
    overrides, pipeline_options = {}, []
    if argv[0] == "prepare" and "--" in argv:
        argv, pipeline_options = argv[: argv.index("--")], argv[argv.index("--") + 1 :]
    for flag in [argument for argument in argv if argument.startswith(_OVERRIDE_PREFIX)]:
        key, separator, value = flag.removeprefix(_OVERRIDE_PREFIX).partition("=")
        if not separator:
            raise UserError(f"Join {flag} to its value with an equals sign: {flag}=VALUE.")
        overrides[key] = value
        argv.remove(flag)
    args = _create_parser().parse_args(argv)
    if overrides and not args.accepts_overrides:
        raise UserError(
            f"`mgc {args.command}` takes no --config.KEY=VALUE, such as {min(overrides)}."
        )
    args.overrides, args.pipeline_options = overrides, pipeline_options
    return args


def _create_parser() -> _Parser:
    parser = _Parser(
        prog="mgc",
        description="Music genre classification in JAX. With options and no command, it trains.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add_command(
        name: str,
        summary: str,
        handler: Callable[[argparse.Namespace], None],
        add_options: Callable[[_Parser], None],
        example_override: str = "",
    ) -> None:
        command = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(handler=handler, accepts_overrides=bool(example_override))
        if example_override:
            command.epilog = f"--config.KEY=VALUE overrides a setting: --config.{example_override}."
        add_options(command)

    add_command(
        "train",
        "train and evaluate a model, or resume doing so",
        commands.run_train,
        _add_train_options,
        "train.epochs=5",
    )
    add_command(
        "compare",
        "train several configs on identical splits, and rank them",
        commands.run_compare,
        _add_compare_options,
        "split.folds=5",
    )
    add_command(
        "prepare",
        "turn music into a dataset, and print its path",
        commands.run_prepare,
        _add_prepare_options,
        "corpus.max_seconds=30",
    )
    add_command(
        "evaluate",
        "score a model on its own split, or on other music",
        commands.run_evaluate,
        _add_evaluate_options,
        "corpus.genres_from=tags",
    )
    add_command(
        "predict", "predict the genres of files", commands.run_predict, _add_predict_options
    )
    add_command(
        "export", "write a run's model as one file", commands.run_export, _add_export_options
    )
    add_command(
        "bench",
        "time the training step and inference on this machine",
        commands.run_bench,
        _add_bench_options,
        "segment_seconds=6",
    )
    add_command("cache", "list or clear the cache", commands.run_cache, _add_cache_options)
    return parser


def _add_train_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("--config", required=True, help=_CONFIG_HELP)
    add("--data", default="demo", help=f"{_DATA_HELP} (the default)")
    add("--workdir", help="the run directory, local or on gs:// (default: runs/CONFIG-DATA)")
    add("--init", metavar="MODEL", help=f"{_MODEL_HELP}, to fine-tune")
    add = parser.add_argument_group("several hosts (Slurm needs none of these)").add_argument
    add("--distributed", action="store_true", help="let JAX detect the cluster, as on a TPU pod")
    add("--coordinator", metavar="HOST:PORT", help="or give the primary host's address")
    add("--process-count", type=int, metavar="N", help="the number of processes (1: run alone)")
    add("--process-id", type=int, metavar="I", help="this process's index, from 0")


def _add_compare_options(parser: _Parser) -> None:
    add = parser.add_argument
    add(
        "--config",
        required=True,
        action="append",
        nargs="+",
        metavar=("CONFIG", "KEY=VALUE"),
        help=f"{_CONFIG_HELP}, and any overrides of its own; give it once for each",
    )
    add(
        "--vary",
        action="append",
        default=[],
        nargs="+",
        metavar=("KEY", "VALUE"),
        help="train every config with each value, as in --vary segment_seconds 3 6 10",
    )
    add("--seeds", type=int, default=1, metavar="N", help="runs of each config (default: 1)")
    add("--data", default="demo", help=f"{_DATA_HELP} (the default)")
    add("--workdir", help="for the runs and the tables (default: runs/compare-DATA)")


def _add_prepare_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("--config", required=True, help=_CONFIG_HELP)
    add("--data", default="demo", help=f"{_DATA_HELP} (the default)")
    add("--output", metavar="DIR", help="a new directory, local or on gs:// (default: the cache)")
    add("--runner", help="prepare on this Apache Beam runner, with pipeline options after --")


def _add_evaluate_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", help=_MODEL_HELP)
    add("--data", help=f"{_DATA_HELP} (default: the run's own split)")
    add("--workdir", help="a new directory for the metrics, predictions and report")
    add("--config", help=_CUSTOM_CONFIG_HELP)


def _add_predict_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="audio files or directories")
    add("--model", help=f"{_MODEL_HELP} (the default)")
    add(
        "--format",
        choices=["table", "csv", "jsonl"],
        help="default: the output's suffix if it is .csv or .jsonl, and otherwise table",
    )
    add("--output", help="a file to write; a CSV or JSON Lines scan in it is resumed")
    add("--threshold", type=float, metavar="P", help="predict unknown under this confidence (0-1)")
    add("--timeline", action="store_true", help="also predict the genre over time")
    add("--pictures", metavar="DIR", help="plot the genre over time, above each spectrogram")
    add("--window", type=float, metavar="SECONDS", help="span length (default: one segment)")
    add("--embeddings", action="store_true", help="add each file's embedding (CSV or JSON Lines)")
    add("--config", help=_CUSTOM_CONFIG_HELP)


def _add_export_options(parser: _Parser) -> None:
    parser.add_argument("run", metavar="RUN", help="a finished run's directory, or shipped")
    parser.add_argument("--output", required=True, help="a new file, such as mine.safetensors")


def _add_bench_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("--config", required=True, help=_CONFIG_HELP)
    add("--batch-sizes", type=int, nargs="+", default=[], metavar="N", help="time each of these")
    add("--precisions", nargs="+", default=[], metavar="P", help="auto, float32 or bfloat16")
    add("--backends", nargs="+", default=[], metavar="B", help="auto, reference, cpu or gpu")
    add("--devices", type=int, nargs="+", default=[], metavar="N", help="device counts to use")
    add("--json", action="store_true", help="print a JSON object on one line for each case")
    add("--trace", metavar="DIR", help="save a profile of each case, for Perfetto or XProf")


def _add_cache_options(parser: _Parser) -> None:
    parser.add_argument("action", choices=["list", "clear"])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="such as datasets (default: all)")
