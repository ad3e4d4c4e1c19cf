"""Scan formats and file names for testing a scan's output."""

import os

from mgc_jax.inference.prediction import PredictOptions
from mgc_jax.inference.scan.formats import SCAN_FORMATS

# A spreadsheet formula; markup, control characters and CSV syntax; and invalid UTF-8.
SPECIAL_FILE_NAMES = ["=1+1.wav", '[red]:cat:\x1b[2J "é",\n.wav', os.fsdecode(b"\xff.wav")]


def create_scan_format(name, genres=("é", "a\nb"), is_calibrated=True, **options):
    return SCAN_FORMATS[name](list(genres), PredictOptions(**options), "model", is_calibrated, 0)
