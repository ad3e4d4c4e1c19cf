import re
from pathlib import Path

from mgc_jax.reporting.comparison_report import render_html
from mgc_jax.reporting.run_report import render_run_report
from mgc_jax.runs.metadata import DataProvenance, RunMetadata
from tests.support.evaluations import (
    create_comparison,
    create_dataset,
    create_split,
    evaluate_predictions,
)
from tests.support.files import REPOSITORY_ROOT
from tests.support.html_page import HtmlPage

STYLESHEET = (REPOSITORY_ROOT / "mgc_jax/reporting/templates/style.css").read_text()


def render_all_pages():
    """Return both pages, with every optional section."""
    dataset = create_dataset()
    metadata = RunMetadata(
        config={"seed": 0},
        custom_code_hash=None,
        init=None,
        data=DataProvenance("music", "dataset", "fingerprint"),
        precision="float32",
        device="cpu",
        device_count=1,
        process_count=1,
        versions={},
    )
    columns = "train_loss", "validation_loss", "train_accuracy", "validation_accuracy"
    history = [dict.fromkeys(columns, value) for value in ("0.4", "0.6")]
    evaluation = evaluate_predictions(dataset, create_split(dataset, "segment"))
    comparison = create_comparison(Path(), {"svc": [(0, 3)]})
    return render_run_report(evaluation, "Model", metadata, history) + render_html(comparison)


def test_stylesheet_defines_exactly_the_classes_in_use():
    assert set(re.findall(r"\.([a-z][\w-]*)", STYLESHEET)) == HtmlPage(render_all_pages()).classes


def test_pages_define_exactly_the_css_variables_in_use():
    html = render_all_pages()
    assert set(re.findall(r"(--[\w-]+):", html)) == set(re.findall(r"var\((--[\w-]+)\)", html))
