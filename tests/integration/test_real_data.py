"""Checks against real audio and published lists. docs/development.md gives the data's layout."""

from collections import defaultdict
from pathlib import Path

import librosa
import numpy as np
import pytest

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.errors import DecodeFailure, FailureCode
from mgc_jax.audio.file_source import FileSource
from mgc_jax.data.artists import parse_artist_keys
from mgc_jax.data.grouping import compute_track_groups
from mgc_jax.data.sources.resolve import read_corpus
from mgc_jax.data.track_fingerprints import compute_track_fingerprints, match_fingerprints
from mgc_jax.features.extraction import extract_features
from tests.support.spectrograms import FEATURES, compute_librosa_log_mel, compute_log_mel

pytestmark = pytest.mark.realdata


@pytest.fixture(scope="module")
def gtzan_tracks(real_data):
    """By file stem, such as `blues.00000`."""
    return {Path(track.path).stem: track for track in read_corpus(real_data / "gtzan").tracks}


@pytest.fixture(scope="module")
def gtzan_dataset(real_data):
    return mgc_jax.prepare("cnn_te", real_data / "gtzan")


@pytest.fixture(scope="module")
def gtzan_duplicate_groups(gtzan_dataset):
    tracks, groups = gtzan_dataset.tracks, defaultdict(list)
    for track, group_id in zip(tracks, compute_track_groups(tracks).recording_ids, strict=True):
        groups[group_id].append(track)
    return [group for group in groups.values() if len(group) > 1]


@pytest.fixture(scope="module")
def irregular_predictions(real_data, classifier):
    predictions = classifier.predict(real_data / "awkward")
    return {Path(prediction.path).name: prediction for prediction in predictions}


def group_stems_by_artist(credits_by_stem):
    """Return the stems of each artist that has more than one."""
    stems_by_artist = defaultdict(set)
    for stem, credit in credits_by_stem.items():
        for artist_key in parse_artist_keys(credit):
            stems_by_artist[artist_key].add(stem)
    return {frozenset(stems) for stems in stems_by_artist.values() if len(stems) > 1}


@pytest.mark.parametrize(
    ("split_name", "list_name"), [("train", "train"), ("validation", "valid"), ("test", "test")]
)
def test_gtzan_split_matches_published_list(real_data, gtzan_tracks, split_name, list_name):
    paths = (real_data / f"gtzan_lists/{list_name}_filtered.txt").read_text().split()
    stems = {stem for stem, track in gtzan_tracks.items() if track.part == split_name}
    assert stems == {Path(path).stem for path in paths}


def test_gtzan_artist_groups_match_published_list(real_data, gtzan_tracks):
    lines = (real_data / "gtzan_lists/artists.txt").read_text().splitlines()
    rows = [line.split(":::") for line in lines if line.strip() and not line.startswith("#")]
    published_credits = {Path(name.strip()).stem: credit for name, credit, *_ in rows}
    credits = {stem: gtzan_tracks[stem].artist for stem in published_credits}
    assert group_stems_by_artist(credits) == group_stems_by_artist(published_credits)


@pytest.mark.slow
def test_group_ids_find_gtzan_near_duplicates(gtzan_duplicate_groups):
    audio_hashes = [{track.audio_hash for track in group} for group in gtzan_duplicate_groups]
    assert sum(len(hashes) > 1 for hashes in audio_hashes) > 20


@pytest.mark.slow
def test_group_ids_have_no_false_positives_in_gtzan(gtzan_duplicate_groups):
    for group in gtzan_duplicate_groups:  # The fault-filtered split keeps at most one duplicate.
        paths = [track.path for track in group if track.split_name]
        assert len(paths) <= 1, paths


@pytest.mark.slow
def test_match_fingerprints_recognizes_transcoded_tracks(real_data, gtzan_dataset, tmp_path):
    originals = gtzan_dataset.tracks[::25]
    for index, track in enumerate(originals):
        samples = librosa.load(real_data / "gtzan" / track.path, sr=48_000)[0]
        write_audio(tmp_path / f"{index % 2}/{index:02}.m4a", samples / 3, sample_rate=48_000)
    transcoded = mgc_jax.prepare("cnn_te", tmp_path).tracks  # The 20 even indices come first.
    is_match = match_fingerprints(
        compute_track_fingerprints(transcoded, max_seconds=0),
        compute_track_fingerprints(originals[::2], max_seconds=0),
    )
    assert is_match[:20].sum() >= 18
    assert is_match[20:].tolist() == [False] * 20


@pytest.mark.parametrize("name", ["blues.00000.wav", "jazz.00010.au", "pop.00033.wav"])
def test_log_mel_matches_librosa(real_data, name):
    path = real_data / "lossless" / name
    log_mel = compute_log_mel(FileSource(path).iter_blocks(FEATURES.sample_rate))
    np.testing.assert_allclose(log_mel, compute_librosa_log_mel(librosa.load(path)[0]), atol=0.01)


@pytest.mark.parametrize(
    ("name", "expected_seconds"),
    [
        ("plain.m4a", 10),
        ("plain.opus", 10),
        ("aac_named.mp3", 10),
        ("cover_art.mp3", 10),
        ("vbr_no_length_header.mp3", 30),
        ("two_joined.mp3", 20),
        ("rate_changes.mp3", 15),
        ("centre_only_5.1_96k.flac", 4),
        ("truncated.mp3", 3.3),
    ],
)
def test_extract_features_decodes_irregular_file_completely(real_data, name, expected_seconds):
    result = extract_features(real_data / "awkward" / name, FEATURES)
    assert result.seconds == pytest.approx(expected_seconds, abs=0.1)
    assert not result.is_silent


def test_extract_features_reads_artist_from_file_with_cover_art(real_data):
    result = extract_features(real_data / "awkward/cover_art.mp3", FEATURES, with_fingerprints=True)
    assert result.artist == "Ensemble Émile"


@pytest.mark.parametrize("name", ["no_audio.mp3", "headerless.wav", "nan_sample.wav"])
def test_extract_features_reports_corrupt_file(real_data, name):
    result = extract_features(real_data / "awkward" / name, FEATURES)
    assert isinstance(result, DecodeFailure)
    assert result.code == FailureCode.UNDECODABLE


@pytest.mark.slow
def test_predict_gives_same_genre_for_each_codec(irregular_predictions):
    genres = {irregular_predictions[f"plain.{suffix}"].genre for suffix in ("mp3", "m4a", "opus")}
    assert len(genres) == 1


@pytest.mark.slow
def test_predict_reports_status_of_irregular_files(irregular_predictions):
    statuses = {name: prediction.status for name, prediction in irregular_predictions.items()}
    assert {name: status for name, status in statuses.items() if status != "ok"} == {
        "half_second.wav": "short",
        "silent.flac": "silent",
        "vbr_no_length_header.mp3": "no_music",  # It is noise, and then a steady tone.
        "empty.mp3": "error",
        "headerless.wav": "error",
        "nan_sample.wav": "error",
        "no_audio.mp3": "error",
    }
