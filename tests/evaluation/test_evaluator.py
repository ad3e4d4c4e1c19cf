import msgspec
import numpy as np
import pytest

from mgc_jax.features.extraction import extract_features
from mgc_jax.inference.calibration import Calibration
from tests.support.files import read_csv


@pytest.mark.slow
def test_run_is_calibrated_on_validation_tracks_only(trained_run, classifier, corpus):
    metadata = classifier.description
    rows = [row for row in read_csv(trained_run.split_table_file) if row["split"] == "validation"]
    starts = metadata.segment_frames * np.arange(4)
    outputs = classifier.batcher.predict_tracks(
        (extract_features(corpus / row["path"], metadata.features).frames, starts) for row in rows
    )
    labels = np.array([classifier.genres.index(row["genre"]) for row in rows])
    expected = Calibration.fit([track.non_silent_probabilities for track in outputs], labels)
    assert metadata.is_calibrated
    assert msgspec.to_builtins(metadata.calibration) == pytest.approx(
        msgspec.to_builtins(expected), rel=0.01
    )
