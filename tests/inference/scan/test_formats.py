import csv
import io
import re

import pytest

from mgc_jax.inference.prediction import Prediction, Span
from tests.support.scans import SPECIAL_FILE_NAMES, create_scan_format

PROBABILITIES = {"ambient": 0.3, "dub": 0.55, "techno": 0.15}
SPECIAL_GENRES = ["<b>x</b>", "[red]", "=A1\x1b"]


def format_scan(scan_format, *predictions):
    entries = "".join(scan_format.format_prediction(p, "id") for p in predictions)
    return scan_format.format_header() + entries + scan_format.format_footer()


def split_table_cells(text):
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def create_special_prediction(path):
    probabilities = dict(zip(SPECIAL_GENRES, [0.1, 0.2, 0.7], strict=True))
    return Prediction(path, "ok", 1.0, SPECIAL_GENRES[2], 0.7, probabilities)


@pytest.mark.parametrize(
    ("genre", "alternatives"),
    [("dub", "ambient 30%, techno 15%"), ("unknown", "dub 55%, ambient 30%")],
)
def test_table_marks_doubtful_prediction(genre, alternatives):
    prediction = Prediction("a.mp3", "ok", 3.0, genre, 0.55, PROBABILITIES, doubtful=True)
    text = create_scan_format("table", PROBABILITIES).format_prediction(prediction, "id")
    assert split_table_cells(text) == [[genre, "55% ?", alternatives, "a.mp3"]]


def test_table_lists_timeline_spans():
    spans = [Span(0.0, 12.0, status="silent"), Span(12.0, 75.0, "dub", 1.0, {"dub": 1.0})]
    prediction = Prediction("a.mp3", "ok", 75.0, "dub", 1.0, {"dub": 1.0}, timeline=spans)
    text = create_scan_format("table", timeline=True).format_prediction(prediction, "id")
    assert split_table_cells(text) == [
        ["dub", "100%", "a.mp3"],
        ["-", "0:00 to 0:12 (silent)"],
        ["dub", "100%", "0:12 to 1:15"],
    ]


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_table_footer_warns_only_if_uncalibrated(is_calibrated):
    footer = create_scan_format("table", is_calibrated=is_calibrated).format_footer()
    assert ("not calibrated" not in footer) == is_calibrated


def test_table_escapes_only_control_characters():
    prediction = create_special_prediction(SPECIAL_FILE_NAMES[1])
    text = format_scan(create_scan_format("table", SPECIAL_GENRES), prediction)
    assert r'[red]:cat:\x1b[2J "é",\n.wav' in text
    assert r"<b>x</b>, [red], =A1\x1b" in text
    assert "\x1b" not in text


def test_csv_escapes_formulas():
    prediction = create_special_prediction("=1+1.wav")
    text = format_scan(create_scan_format("csv", SPECIAL_GENRES), prediction)
    header, row = csv.reader(io.StringIO(text))
    assert row[header.index("path")] == "'=1+1.wav"
    assert [cell for cell in header + row if cell.startswith("=")] == []
