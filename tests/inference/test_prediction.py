import math

import pytest

from mgc_jax import UserError
from mgc_jax.inference.prediction import PredictOptions


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"threshold": 60}, "threshold.* 60"),
        ({"threshold": math.nan}, "threshold.* nan"),
        ({"window": 0, "timeline": True}, "window.* 0"),
        ({"window": math.inf, "timeline": True}, "window.* inf"),
        ({"window": 10}, "window=10.*timeline"),
        ({"pictures": __file__}, "pictures.*test_prediction.py"),
    ],
)
def test_predict_options_reject_invalid_value(options, pattern):
    with pytest.raises(UserError, match=pattern):
        PredictOptions(**options)


@pytest.mark.parametrize(("threshold", "expected"), [(None, 0.6), (0, 0), (0.9, 0.9)])
def test_confidence_threshold_defaults_only_when_unset(threshold, expected):
    assert PredictOptions(threshold).confidence_threshold == expected
