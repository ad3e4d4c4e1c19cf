import logging

import pytest

from mgc_jax.utils.logging import create_progress_bar, logger, suppress_logging
from tests.support.processes import run_python


def test_logger_writes_plain_lines_to_stderr(capsys):
    message = "[red]100%s[/red] :cat: " + "long " * 40 + "line"
    logger.debug("hidden")
    logger.info(message)
    logger.warning("careful")
    assert capsys.readouterr() == ("", f"{message}\nWarning: careful\n")


def test_logger_escapes_control_characters(capsys):
    logger.info("a\x1b[2J\n\u202eé")
    assert capsys.readouterr().err == r"a\x1b[2J\n\u202eé" + "\n"


def test_application_can_silence_logger(capsys, caplog):
    with caplog.at_level(logging.ERROR, "mgc_jax"):
        logger.warning("hidden")
    assert capsys.readouterr().err == ""


def test_application_can_route_logger_to_root(capsys, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mgc_jax"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("mgc_jax"), "propagate", True)
    logger.info("routed")
    assert caplog.record_tuples == [("mgc_jax", logging.INFO, "routed")]
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_import_keeps_application_handler_and_level():
    program = """
import logging, sys
sys.stderr = sys.stdout
logging.getLogger("mgc_jax").addHandler(logging.StreamHandler())
logging.getLogger("mgc_jax").setLevel(logging.WARNING)
from mgc_jax.utils.logging import logger
logger.info("hidden")
logger.warning("routed")
"""
    assert run_python("-c", program) == "routed\n"


def test_suppress_logging_hides_all_but_errors_within_body(capsys):
    with suppress_logging():
        logger.warning("hidden")
        logger.error("error")
    logger.info("after")
    assert capsys.readouterr().err == "error\nafter\n"


@pytest.mark.parametrize(
    ("is_terminal", "level", "is_disabled"),
    [(True, logging.INFO, False), (True, logging.WARNING, True), (False, logging.INFO, True)],
)
def test_progress_bar_needs_terminal_and_info_level(
    caplog, monkeypatch, is_terminal, level, is_disabled
):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    with caplog.at_level(level, "mgc_jax"):
        assert create_progress_bar().disable is is_disabled
