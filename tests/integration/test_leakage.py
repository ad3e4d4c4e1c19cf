"""With random labels, only a leak between related tracks can score above chance."""

import json

import numpy as np
import pytest
from scipy import stats

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.config import load_config
from mgc_jax.data.protocols import create_splits
from mgc_jax.data.shard_reader import ShardReader
from tests.support.configs import TINY_CONFIG
from tests.support.signals import generate_noise, synthesize_melody

GENRES = "blues", "jazz", "pop", "rock"
OVERRIDES = {"features.bands": 128}
FAMILIES_PER_KIND = 8


def create_family(kind, number, rng):
    """Return the path, samples and tags of each of two related tracks, which sound alike."""
    pitches_hz = 200 * 2 ** rng.uniform(0, 3.5, 4)
    song, other_song = (synthesize_melody(7, pitches_hz, rng) for _ in range(2))
    name, other_name = ("".join(rng.choice(list("abcdefghij"), 8)) for _ in range(2))
    names, songs, tags = [f"{name}.flac", f"{other_name}.flac"], [song, other_song], [{}, {}]
    match kind:
        case "artist_directory":
            names = [f"Band {number}/First/a.flac", f"Band {number}/Second/b.flac"]
        case "named_parts":
            names = [f"{name}_part0.flac", f"{name}_part1.flac"]
        case "numbered_parts":
            names = [f"song.{number:05}.0.wav", f"song.{number:05}.1.wav"]
        case "series":
            names = [f"{name}_000.flac", f"{name}_001.flac"]
        case "title_and_album":
            tags = [{"title": f"Title {name}", "album": "Sessions"}] * 2
        case "guest_artist":  # `write_family` turns the misspelled key into a second ARTIST.
            tags = [{"artist": name}, {"artist": other_name, "artisx": name}]
        case "reencoded":
            names[1], songs[1] = f"{other_name}.mp3", song
        case "padded":
            songs[1] = np.append(np.zeros(11_025, np.float32), song)
        case "excerpt":
            songs[1] = song[30_000:]
    return list(zip(names, songs, tags, strict=True))


def write_family(directories, family):
    for directory, (name, samples, tags) in zip(directories, family, strict=True):
        write_audio(directory / name, samples, **tags)
        content = (directory / name).read_bytes()
        (directory / name).write_bytes(content.replace(b"artisx=", b"artist="))


def predict_by_nearest_neighbor(dataset, train_indices, test_indices):
    """Return whether each test track has the genre of the training track that sounds nearest."""
    tracks = ShardReader(dataset).iter_tracks(range(len(dataset.tracks)))
    spectra = np.array([frames.astype(float).max(axis=0).clip(-10) for frames in tracks])
    distances = np.linalg.norm(spectra[test_indices, None] - spectra[train_indices], axis=-1)
    genres = np.array([track.genre for track in dataset.tracks])
    return genres[train_indices[distances.argmin(axis=1)]] == genres[test_indices]


def assert_chance_accuracy(is_correct):
    """The two tracks of a family are one trial."""
    result = stats.binomtest(int(is_correct.sum() // 2), len(is_correct) // 2, 1 / len(GENRES))
    assert result.pvalue > 0.01, is_correct.mean()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_default_split_scores_chance_on_random_labels(seed, tmp_path):
    kinds = ["artist_directory", "named_parts", "numbered_parts", "series", "title_and_album"]
    kinds += ["guest_artist", "reencoded", "padded", "excerpt"]
    rng, family_paths = np.random.default_rng(seed), []
    for number, kind in enumerate(kinds * FAMILIES_PER_KIND):
        genre, family = rng.choice(GENRES), create_family(kind, number, rng)
        write_family([tmp_path / genre] * 2, family)
        family_paths.append([f"{genre}/{name}" for name, _, _ in family])
    config = load_config(TINY_CONFIG, OVERRIDES | {"split.folds": 4})
    dataset = mgc_jax.prepare(config, tmp_path)

    paths, results = np.array([track.path for track in dataset.tracks]), []
    for split in create_splits(config, dataset):
        train, test = split.get_track_indices("train"), split.get_track_indices("test")
        assert [pair for pair in family_paths if np.isin(pair, paths[test]).sum() == 1] == []
        results.append(predict_by_nearest_neighbor(dataset, train, test))
    assert_chance_accuracy(np.concatenate(results))

    first_members = np.flatnonzero(np.isin(paths, [first for first, _ in family_paths]))
    second_members = np.setdiff1d(range(len(paths)), first_members)
    leaky_accuracy = predict_by_nearest_neighbor(dataset, first_members, second_members).mean()
    assert leaky_accuracy > 0.8  # So a leak would show.


@pytest.mark.slow
def test_given_split_keeps_test_set_and_drops_its_copies(tmp_path):
    rng, test_paths = np.random.default_rng(0), []
    kinds = ["named_parts", "title_and_album", "reencoded", "padded", "excerpt"]
    for number, genre in enumerate(GENRES * 5):
        family = create_family(kinds[number % 5], number, rng)
        write_family([tmp_path / "train" / genre, tmp_path / "test" / genre], family)
        write_family([tmp_path / "train" / genre] * 2, create_family("unrelated", number, rng))
        test_paths.append(f"test/{genre}/{family[1][0]}")
    config = load_config(TINY_CONFIG, OVERRIDES)
    dataset = mgc_jax.prepare(config, tmp_path)
    [split] = create_splits(config, dataset)

    train, test = split.get_track_indices("train", "validation"), split.get_track_indices("test")
    assert sorted(dataset.tracks[index].path for index in test) == sorted(test_paths)
    assert len(train) == 40
    assert_chance_accuracy(predict_by_nearest_neighbor(dataset, train, test))


@pytest.mark.slow
def test_format_3_dataset_is_annotated_from_its_frames(tmp_path):
    rng, corpus, output = np.random.default_rng(0), tmp_path / "music", tmp_path / "dataset"
    for number, genre in enumerate(GENRES * 3):
        family = create_family(["padded", "artist_directory"][number % 2], number, rng)
        write_family([corpus / genre] * 2, family)
    write_audio(corpus / "jazz" / "noise.flac", generate_noise(7))
    config = load_config(TINY_CONFIG, OVERRIDES)
    expected_tracks = mgc_jax.prepare(config, corpus, output=output).tracks
    for field_name in "overlap_id", "subdirectory", "non_music_intervals":
        assert any(getattr(track, field_name) for track in expected_tracks)

    manifest = json.loads((output / "dataset.json").read_text())
    del manifest["annotated"]
    (output / "dataset.json").write_text(json.dumps(manifest | {"format": 3}))
    records = [json.loads(line) for line in (output / "tracks.jsonl").read_text().splitlines()]
    for record in records:
        del record["overlap_id"], record["subdirectory"], record["non_music"]
    (output / "tracks.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))

    assert mgc_jax.prepare(config, output).tracks == expected_tracks
