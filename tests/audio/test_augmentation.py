import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds
from scipy.signal import lfilter

import mgc_jax
from mgc_jax.audio import WAVEFORM_AUGMENTATIONS
from mgc_jax.audio.array_source import ArraySource
from mgc_jax.audio.augmentation import augment_waveform
from mgc_jax.audio.encoding import write_audio
from mgc_jax.data.protocols import create_split
from mgc_jax.data.sampling import create_examples, select_training_variants
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.errors import UserError
from tests.support.configs import SMALL_OVERRIDES

SAMPLE_RATE, TONE_HZ, SEGMENT_FRAMES = 22_050, 440, 32
AUGMENTED_OVERRIDES = SMALL_OVERRIDES | {"augment.waveform": WAVEFORM_AUGMENTATIONS}
TIMES = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
TONE = (np.sin(2 * np.pi * TONE_HZ * TIMES) * np.where(TIMES < 2, 0.02, 0.5)).astype(np.float32)


@pytest.fixture(scope="module")
def augmented_dataset(corpus):
    return mgc_jax.prepare("cnn", corpus, overrides=AUGMENTED_OVERRIDES)


@pytest.fixture(scope="module")
def plain_dataset(corpus):
    return mgc_jax.prepare("cnn", corpus, overrides=SMALL_OVERRIDES)


def augment_tone(name):
    source = ArraySource(TONE, SAMPLE_RATE)
    blocks = list(source.iter_blocks(SAMPLE_RATE))
    return np.concatenate(list(augment_waveform(name, blocks, SAMPLE_RATE, source)))


def measure_semitone_shift(samples):
    peak_hz = np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)
    return 12 * np.log2(peak_hz / TONE_HZ)


def measure_dynamic_range_db(samples):
    return 20 * np.log10(samples[-SAMPLE_RATE:].std() / samples[:SAMPLE_RATE].std())


def test_stretch_changes_duration():
    ratio = len(augment_tone("stretch")) / len(TONE)
    assert 1.04 < max(ratio, 1 / ratio) < 1.22


def test_pitch_shifts_frequency():
    assert 0.48 < abs(measure_semitone_shift(augment_tone("pitch"))) < 2.02


def test_noise_has_bounded_signal_to_noise_ratio():
    assert 19 < 20 * np.log10(TONE.std() / (augment_tone("noise") - TONE).std()) < 41


def test_compress_reduces_dynamic_range():
    assert measure_dynamic_range_db(augment_tone("compress")) < measure_dynamic_range_db(TONE) - 6


@pytest.mark.parametrize("name", ["pitch", "noise", "compress"])
def test_augmentation_preserves_duration(name):
    assert len(augment_tone(name)) == pytest.approx(len(TONE), rel=0.01)


@pytest.mark.parametrize("name", ["stretch", "noise", "compress"])
def test_augmentation_preserves_pitch(name):
    assert measure_semitone_shift(augment_tone(name)) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("name", WAVEFORM_AUGMENTATIONS)
def test_augmentation_is_deterministic(name):
    np.testing.assert_array_equal(augment_tone(name), augment_tone(name))


@pytest.mark.slow
def test_dataset_stores_every_variant_of_every_track(augmented_dataset):
    records = tfds.builder_from_directory(augmented_dataset.path).as_data_source(split="tracks")
    assert {(record["track"], record["variant"]) for record in records} == set(np.ndindex(48, 5))


@pytest.mark.slow
def test_variants_do_not_change_dataset_fingerprint(augmented_dataset, plain_dataset):
    assert augmented_dataset.fingerprint == plain_dataset.fingerprint


@pytest.mark.slow
def test_only_training_examples_use_requested_variants(augmented_dataset):
    dataset, names, variants = augmented_dataset, ["stretch", "noise"], [0, 4, 2]
    split, reader = create_split(dataset, SEGMENT_FRAMES), ShardReader(dataset)
    frames, offsets = reader.load_tracks(select_training_variants(dataset, split, names))
    train, validation = create_examples(dataset, split, SEGMENT_FRAMES, names, offsets)

    train_lengths = dataset.variant_frame_counts[variants][:, split.get_track_indices("train")]
    validation_lengths = dataset.frame_counts[split.get_track_indices("validation")]
    assert len(frames) == train_lengths.sum() + validation_lengths.sum()
    assert len(validation.windows) == 1
    last_track = split.segments["train"][-1, 0]
    for variant, (offset, length, start) in zip(variants, train.windows[:, -1], strict=True):
        [stored_frames] = reader.iter_tracks([last_track], variant)
        np.testing.assert_array_equal(frames[offset : offset + length], stored_frames)
        assert length - 40 < start <= length - SEGMENT_FRAMES


@pytest.mark.slow
def test_prepare_rejects_dataset_without_requested_variants(plain_dataset):
    with pytest.raises(UserError, match=r"augment\.waveform.*stretch"):
        mgc_jax.prepare("aecnn", plain_dataset, overrides=SMALL_OVERRIDES)


@pytest.mark.slow
def test_duplicates_and_variants_do_not_leak_random_labels(tmp_path):
    """A forest memorizes any recording, as the segment protocol shows."""
    rng = np.random.default_rng(0)
    for index, label in enumerate(rng.permutation(np.arange(120) % 4)):
        noise = lfilter(rng.normal(size=24), 1, rng.normal(size=int(1.5 * SAMPLE_RATE)))
        # Noise alone is not music, so two chords alternate over it.
        times = TIMES[: len(noise)]
        frequencies = rng.uniform(200, 4000, (4, 2))[:, (times * 4).astype(int) % 2]
        samples = noise + 4 * np.sin(2 * np.pi * frequencies * times).sum(axis=0)
        path = tmp_path / f"music/genre {label}/{index}.wav"
        write_audio(path, (samples / 60).astype(np.float32))
        shutil.copy(path, path.with_stem(f"{index + 500}"))

    def score_protocol(protocol):
        overrides = SMALL_OVERRIDES | {
            "augment.waveform": ["noise"],
            "model.trees": 30,
            "split.protocol": protocol,
        }
        source, workdir = tmp_path / "music", tmp_path / protocol
        run = mgc_jax.train("random_forest", source, workdir, overrides=overrides)
        return run.metrics["test"]["track"]

    scores = score_protocol("auto")
    assert scores["accuracy_ci"][0] < 0.25 < scores["accuracy_ci"][1]
    assert scores["accuracy"] < 0.42
    assert score_protocol("segment")["accuracy"] > 0.9
