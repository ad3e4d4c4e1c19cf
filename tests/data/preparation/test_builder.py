import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from mgc_jax import UserError
from mgc_jax.audio.encoding import write_audio
from mgc_jax.data import shards
from mgc_jax.data.preparation import shard_tasks
from mgc_jax.data.preparation.prepare import prepare_dataset
from tests.support.configs import TINY_CONFIG
from tests.support.corpora import SMALL_FEATURES, assert_same_dataset
from tests.support.files import read_all_files
from tests.support.signals import generate_noise


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(shard_tasks, "TRACKS_PER_SHARD", 10)


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_text"),
    [(KeyboardInterrupt, 130, ""), (RuntimeError("No space left"), 1, "No space left")],
    ids=["interrupt", "full-disk"],
)
def test_build_resumes_after_finished_shards(
    small_corpus,
    decoded_paths,
    prepare_copy,
    monkeypatch,
    run_cli,
    error,
    expected_status,
    expected_text,
):
    create_writer = shards.ArrayRecordWriter

    def fail_at_third_shard(*arguments):
        if len(decoded_paths) == 20:
            raise error
        return create_writer(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(shards, "ArrayRecordWriter", fail_at_third_shard)
        result = run_cli("prepare", "--config", TINY_CONFIG, "--data", small_corpus)
    assert result.status == expected_status, result.stderr
    assert expected_text in result.stderr

    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)

    assert decoded_paths == sorted(small_corpus.glob("*/*"))
    assert_same_dataset(dataset, prepare_copy(small_corpus))


def test_build_decodes_only_new_and_changed_files(small_corpus, decoded_paths, prepare_copy):
    prepare_dataset(small_corpus, SMALL_FEATURES, augmentations=["noise"])
    decoded_paths.clear()
    new_path, changed_path = small_corpus / "dub/0.wav", small_corpus / "ska/00.wav"
    write_audio(new_path, generate_noise(seed=99))
    write_audio(changed_path, generate_noise(7))
    (small_corpus / "ska/01.wav").unlink()

    dataset = prepare_dataset(small_corpus, SMALL_FEATURES, augmentations=["noise"])

    assert decoded_paths == [new_path, changed_path]
    assert_same_dataset(dataset, prepare_copy(small_corpus, augmentations=["noise"]))


def test_concurrent_builds_decode_once(small_corpus, decoded_paths, prepare_copy):
    with ThreadPoolExecutor(2) as executor:
        first, second = executor.map(prepare_dataset, [small_corpus] * 2, [SMALL_FEATURES] * 2)
    assert first == second
    assert len(decoded_paths) == 24
    assert_same_dataset(first, prepare_copy(small_corpus))


def test_interrupted_copy_to_output_resumes(small_corpus, tmp_path):
    output = tmp_path / "output"
    prepare_dataset(small_corpus, SMALL_FEATURES, output=output)
    expected_files = read_all_files(output)
    for name in "dataset.json", "tracks.jsonl":
        (output / name).unlink()
    prepare_dataset(small_corpus, SMALL_FEATURES, output=output)
    assert read_all_files(output) == expected_files


@pytest.mark.parametrize("name", ["output", "music"], ids=["other-dataset", "other-files"])
def test_used_output_is_not_overwritten(small_corpus, tmp_path, name):
    prepare_dataset(small_corpus, SMALL_FEATURES, output=tmp_path / "output")
    (small_corpus / "dub/00.wav").unlink()
    output = tmp_path / name
    expected_files = read_all_files(output)
    with pytest.raises(UserError, match=f"{re.escape(str(output))} .*--output"):
        prepare_dataset(small_corpus, SMALL_FEATURES, output=output)
    assert read_all_files(output) == expected_files
