import re

import pytest

from mgc_jax.reporting.run_report import render_run_report
from tests.support.evaluations import create_dataset, create_split, evaluate_predictions
from tests.support.html_page import HtmlPage

MARKUP_NAME = '<img src=x onerror="alert(1)"> $a$ & {{b}}'


def render_page(dataset, protocol="artist", error_count=6):
    evaluation = evaluate_predictions(dataset, create_split(dataset, protocol), (0, error_count))
    return HtmlPage(render_run_report(evaluation, "Model"))


@pytest.mark.slow
def test_report_of_run_has_every_section(trained_run):
    text = HtmlPage(trained_run.report_file.read_text()).text
    scores = trained_run.metrics["test"]["track"]
    assert f"{scores['accuracy']:.1%}" in text
    assert "{:.1%} to {:.1%}".format(*scores["accuracy_ci"]) in text
    for label in "artist protocol", "Loss by epoch", "Confusion", "ROC", "Data", "learning_rate":
        assert label in text
    assert re.findall(r"\bnan\b|\bNone\b", trained_run.report_file.read_text()) == []


@pytest.mark.slow
def test_report_of_run_names_no_external_path(trained_run, tmp_path_factory):
    html = trained_run.report_file.read_text()
    assert not HtmlPage(html).attributes & {"src", "href"}
    assert str(tmp_path_factory.getbasetemp()) not in html


def test_report_escapes_genre_names():
    page = render_page(create_dataset([MARKUP_NAME, "dub"]))
    assert MARKUP_NAME in page.text
    assert not page.tags & {"img", "script"}


def test_report_lists_most_confident_errors_first():
    text = render_page(create_dataset(), error_count=20).text
    assert list(map(int, re.findall(r"track-(\d+)", text))) == list(range(79, 67, -1))


def test_report_omits_directories_above_corpus():
    text = render_page(create_dataset(path_prefix="/private/music/")).text
    assert "ambient/track-60.flac" in text
    assert "private" not in text


@pytest.mark.parametrize(("protocol", "has_warning"), [("artist", False), ("segment", True)])
def test_report_warns_of_leakage_under_segment_protocol(protocol, has_warning):
    assert ("leakage-warning" in render_page(create_dataset(), protocol).classes) == has_warning


def test_report_plots_only_most_common_genres():
    text = render_page(create_dataset([f"genre-{index:02}" for index in range(30)])).text
    assert len(re.findall(r"genre-\d+ AUC", text)) == 24
    assert "genre-29" in text
