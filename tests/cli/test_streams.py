"""The program with unusual standard streams."""

import os
import subprocess
import sys

import pytest

from tests.support.files import REPOSITORY_ROOT, create_empty_files

pytestmark = pytest.mark.slow


def list_cache(redirection="", **environment):
    return subprocess.run(
        ["sh", "-c", f'"$0" -m mgc_jax cache list {redirection}', sys.executable],
        cwd=REPOSITORY_ROOT,
        env=os.environ | environment,
        capture_output=True,
    )


@pytest.mark.parametrize(
    ("redirection", "status", "line_count"),
    [(">&-", 0, 1), ("<&- >&- 2>&-", 0, 0), (">/dev/full", 1, 2)],
)
def test_unwritable_output_gives_no_traceback(isolated_cache, redirection, status, line_count):
    result = list_cache(redirection)
    assert (result.returncode, len(result.stderr.splitlines())) == (status, line_count)


def test_output_escapes_characters_that_its_encoding_lacks(isolated_cache):
    create_empty_files(isolated_cache, f"downloads/{'0' * 16}-演.zip.part")
    result = list_cache(PYTHONIOENCODING="latin-1")
    assert result.returncode == 0
    assert rb"\u6f14.zip" in result.stdout
