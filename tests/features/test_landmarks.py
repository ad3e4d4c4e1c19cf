import numpy as np
import pytest

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.audio.encoding import write_audio
from mgc_jax.data.synthetic.synthesizer import STYLES, synthesize_track
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.extraction import extract_features
from mgc_jax.features.landmarks import LANDMARK_DTYPE, find_overlapping_tracks
from tests.support.signals import synthesize_music

SONG = synthesize_music(12)


def compute_landmarks(audio, features=FeatureConfig()):  # noqa: B008 (it is frozen)
    source = ArraySource(audio, 22_050) if isinstance(audio, np.ndarray) else audio
    result = extract_features(source, features, with_fingerprints=True)
    return np.frombuffer(result.landmarks, LANDMARK_DTYPE)


@pytest.mark.parametrize("features", [FeatureConfig(), FeatureConfig(kind="descriptors")])
@pytest.mark.parametrize(
    "copy",
    [np.append(np.zeros(11_111, np.float32), SONG), SONG[100_000:], SONG[33_333:177_777] / 10],
    ids=["padded", "trimmed", "quiet_excerpt"],
)
def test_landmarks_match_reencoded_copy_at_another_offset(copy, features, tmp_path):
    write_audio(tmp_path / "copy.mp3", copy)
    tracks = synthesize_music(12, seed=1), SONG, tmp_path / "copy.mp3"
    pairs = find_overlapping_tracks([compute_landmarks(track, features) for track in tracks])
    assert pairs.tolist() == [[1, 2]]


def test_landmarks_distinguish_songs_of_one_artist():
    songs = [
        synthesize_track(STYLES["techno"], 6, np.random.default_rng(0), np.random.default_rng(seed))
        for seed in range(12)
    ]
    assert find_overlapping_tracks(list(map(compute_landmarks, songs))).tolist() == []


def test_matching_accepts_tracks_without_landmarks():
    landmarks = compute_landmarks(SONG[:10_000])
    assert len(landmarks) == 0
    assert find_overlapping_tracks([landmarks, landmarks]).tolist() == []
