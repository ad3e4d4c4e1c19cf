import pytest

from mgc_jax.cli.parser import parse_arguments


def test_options_without_command_select_train():
    assert parse_arguments(["--config", "cnn"]).command == "train"


def test_config_flags_become_overrides():
    args = parse_arguments(["train", "--config.seed=1", "--config", "cnn", "--config.a.b=c=d"])
    assert args.config == "cnn"
    assert args.overrides == {"seed": "1", "a.b": "c=d"}


def test_prepare_collects_pipeline_options_after_separator():
    args = parse_arguments(["prepare", "--config", "cnn", "--", "--config.a=1", "--region=x"])
    assert args.pipeline_options == ["--config.a=1", "--region=x"]
    assert args.overrides == {}


def test_no_arguments_print_help(capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        parse_arguments([])
    assert capsys.readouterr().out.startswith("usage: mgc")
