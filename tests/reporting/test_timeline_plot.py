import numpy as np
from matplotlib import colormaps
from matplotlib.image import imread

from mgc_jax.features.config import FeatureConfig
from mgc_jax.inference.prediction import Prediction, Span
from mgc_jax.reporting.timeline_plot import write_timeline_plot


def test_timeline_plot_shows_each_genre_over_its_span(tmp_path):
    spans = [Span(0, 5, probabilities={"dub": 1.0}), Span(5, 10, probabilities={"techno": 1.0})]
    prediction = Prediction("$x_$ <b>演.wav", "ok", 10, "dub", 0.5, {"dub": 0.5, "techno": 0.5})
    frames = np.zeros((430, 128), np.float16)

    image = imread(write_timeline_plot(prediction, spans, frames, FeatureConfig(), tmp_path))

    row = image[len(image) // 4]  # Through the probabilities.
    np.testing.assert_allclose(row[len(row) // 4], colormaps["tab10"](0), atol=0.01)
    np.testing.assert_allclose(row[2 * len(row) // 3], colormaps["tab10"](1), atol=0.01)
