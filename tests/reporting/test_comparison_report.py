from pathlib import Path

import pytest

from mgc_jax.reporting.comparison_report import create_tables, render_html, render_markdown
from tests.support.evaluations import create_comparison
from tests.support.html_page import HtmlPage

MARKUP_LABEL = "<b>custom segment_seconds=1.5"


@pytest.fixture(scope="module")
def comparison():
    return create_comparison(Path(), {MARKUP_LABEL: [(0, 3)], "svc": [(3, 9)]})


def test_html_escapes_labels(comparison):
    page = HtmlPage(render_html(comparison))
    assert MARKUP_LABEL in page.text
    assert "b" not in page.tags


def test_markdown_escapes_labels(comparison):
    assert r"| \<b\>custom segment_seconds=1.5 |" in render_markdown(comparison)


def test_tables_omit_columns_that_need_several_runs(comparison):
    _, test_table, *_ = create_tables(comparison)
    assert not {"95% CI, runs", "p, t-test"} & set(test_table.headings)
    assert [row[:2] for row in test_table.rows] == [(MARKUP_LABEL, "90.0"), ("svc", "70.0")]
