"""A track's genre probabilities over time, plotted above its spectrogram."""

import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.filterbanks import load_mel_filterbank
from mgc_jax.features.frame_buffer import Frames, iter_chunks
from mgc_jax.inference.prediction import Prediction, Span
from mgc_jax.storage.atomic import atomic_write
from mgc_jax.utils.hashing import hash_json
from mgc_jax.utils.text import escape_control_characters, format_duration

_MAX_IMAGE_COLUMNS = 1500
_DYNAMIC_RANGE_DB = 70
_MAX_GENRES = 10  # The size of the palette.
_TICK_INTERVALS_SECONDS = 0.1, 1, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10800
_TICKS_HZ = 250, 1000, 2000, 4000, 8000, 16000
_STYLE = {"text.parse_math": False, "text.usetex": False, "font.size": 9}  # Names are plain text.


def write_timeline_plot(
    prediction: Prediction,
    spans: Sequence[Span],
    frames: Frames,
    features: FeatureConfig,
    directory: Path,
) -> Path:
    """Write a PNG in `directory` and return its path, which has the input's name and a hash."""
    name = Path(escape_control_characters(prediction.path))
    identity = os.path.abspath(prediction.path), frames[:_MAX_IMAGE_COLUMNS].tobytes().hex()
    stem = name.stem.strip("<>.").encode()[:200].decode(errors="ignore")
    path = directory / f"{stem}-{hash_json(identity)[:8]}.png"
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(12, 5), dpi=110)
        genre_axes, spectrogram_axes = figure.subplots(2, sharex=True, height_ratios=[2, 3])
        # Computing the margins would take as long as the drawing.
        figure.subplots_adjust(left=0.06, right=0.84, bottom=0.06, top=0.93, hspace=0.08)
        result = f"{escape_control_characters(prediction.genre or '')}, {prediction.confidence:.0%}"
        genre_axes.set_title(f"{name.name[-100:]}: {result[:60]}", loc="left", fontsize=11)
        _plot_probabilities(genre_axes, prediction.probabilities, spans)
        _plot_spectrogram(spectrogram_axes, frames, features, prediction.seconds)
        with atomic_write(path) as temporary_path:
            figure.savefig(temporary_path, format="png", pil_kwargs={"compress_level": 1})
    return path


def _plot_probabilities(axes: Axes, probabilities: dict[str, float], spans: Sequence[Span]) -> None:
    """Stack the spans' probabilities, with the track's most probable genre at the bottom."""
    edges = [*(span.start for span in spans), spans[-1].end]
    genres = sorted(probabilities, key=lambda genre: -probabilities[genre])[:_MAX_GENRES]
    # If the palette is large enough, a genre has the same color in every plot.
    color_order = list(probabilities) if len(probabilities) <= _MAX_GENRES else genres
    colors = [colormaps["tab10"](color_order.index(genre)) for genre in genres]
    heights = [
        [span.probabilities.get(genre, 0) for span in [*spans, spans[-1]]] for genre in genres
    ]
    areas = axes.stackplot(edges, heights, colors=colors, step="post", linewidth=0)
    labels = [
        f" {escape_control_characters(genre)[:18]} {probabilities[genre]:.0%}" for genre in genres
    ]
    axes.figure.legend(areas, labels, loc="upper left", bbox_to_anchor=(0.845, 0.95), frameon=False)
    axes.set(ylim=(0, 1), ylabel="probability")
    axes.set_yticks([0, 0.5, 1], ["0", "50%", "100%"])


def _plot_spectrogram(axes: Axes, frames: Frames, features: FeatureConfig, seconds: float) -> None:
    chunks = iter_chunks(frames, math.ceil(len(frames) / _MAX_IMAGE_COLUMNS))
    mean_frames = np.stack([chunk.mean(0, np.float32) for _, chunk in chunks])
    image = features.frontend.to_log_mel(mean_frames, features).T
    axes.imshow(
        image,
        cmap="magma",
        vmin=float(image.max()) - _DYNAMIC_RANGE_DB,
        origin="lower",
        aspect="auto",
        extent=(0, max(seconds, 0.001), 0, features.bands),
    )
    bin_hz = features.sample_rate / features.fft_size
    centers_hz = load_mel_filterbank(features).argmax(axis=0) * bin_hz
    ticks_hz = [tick for tick in _TICKS_HZ if tick < centers_hz.max()]
    tick_labels = [f"{tick / 1000:g} kHz" for tick in ticks_hz]
    axes.set_yticks(np.searchsorted(centers_hz, ticks_hz), tick_labels)
    interval = next(interval for interval in _TICK_INTERVALS_SECONDS if seconds <= 12 * interval)
    times = np.arange(0, seconds, interval)
    time_labels = [format_duration(time) if interval >= 1 else f"{time:.1f} s" for time in times]
    axes.set_xticks(times, time_labels)
