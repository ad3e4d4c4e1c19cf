"""Runs and datasets on `gs://`, against a mock server."""

import numpy as np
import pytest

import mgc_jax
from mgc_jax.data.input_pipeline import prefetch_segments
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.errors import TrainingError, UserError
from mgc_jax.features.segments import pack_windows
from mgc_jax.runs.remote_sync import open_run_for_reading, open_run_for_writing
from mgc_jax.storage import locks
from mgc_jax.storage.errors import BucketError
from mgc_jax.storage.paths import resolve_path
from mgc_jax.storage.transfer import list_files
from tests.support.bucket_server import serve_bucket
from tests.support.configs import TINY_CONFIG
from tests.support.files import create_empty_files, read_csv
from tests.support.runs import assert_same_run

RUN_PREFIX = "runs/a/"
RUN_URI, DATASET_URI = "gs://bucket/runs/a", "gs://bucket/data"


@pytest.fixture
def bucket():
    with serve_bucket() as server:
        yield server


def put_run_files(bucket, *names):
    for name in names:
        bucket.put_object(RUN_PREFIX + name, b"stored")


def test_sync_orders_changes_so_that_run_stays_resumable(bucket):
    put_run_files(bucket, "config.json", "unchanged", "report[1].html", "checkpoints/1/state")
    with open_run_for_writing(resolve_path(RUN_URI)) as run:
        bucket.operations.clear()
        for name in "report[1].html", "checkpoints/1/state":
            (run.path / name).unlink()
        create_empty_files(run.path, "metrics.json", "history.csv", "checkpoints/2/state")
        run.config_file.write_text("changed")
        run.sync()
    assert [operation for operation in bucket.operations if ".lock" not in operation[1]] == [
        ("delete", "runs/a/report[1].html"),
        ("put", "runs/a/config.json"),
        ("put", "runs/a/checkpoints/2/state"),
        ("put", "runs/a/history.csv"),
        ("put", "runs/a/metrics.json"),
        ("delete", "runs/a/checkpoints/1/state"),
    ]


def test_sync_uploads_nothing_after_lease_is_lost(bucket, monkeypatch):
    def write_after_takeover():
        with open_run_for_writing(resolve_path(RUN_URI)) as run:
            put_run_files(bucket, ".lock")
            run.config_file.touch()

    monkeypatch.setattr(locks, "LEASE_RENEWAL_SECONDS", 3600)
    with pytest.raises(TrainingError, match=RUN_URI):
        write_after_takeover()
    assert bucket.objects == {"runs/a/.lock": b"stored"}


def test_open_run_downloads_only_required_files(bucket):
    put_run_files(bucket, "config.json", "checkpoints/1/state", "dataset/shard")
    location = resolve_path(RUN_URI)
    assert list_files(open_run_for_reading(location).path) == ["config.json"]
    with open_run_for_writing(location) as run:
        assert list_files(run.path) == ["checkpoints/1/state", "config.json"]
    assert "runs/a/dataset/shard" in bucket.objects


@pytest.mark.parametrize("status", [403, 502])
@pytest.mark.parametrize("kind", ["list", "download"])
def test_open_run_leaves_run_unchanged_after_failed_read(bucket, status, kind):
    put_run_files(bucket, "config.json", "checkpoints/1/state")
    location, expected_objects = resolve_path(RUN_URI), dict(bucket.objects)
    bucket.inject_fault(status, kind, r"(a/|state)$")
    with pytest.raises(BucketError, match=RUN_URI), open_run_for_writing(location) as run:
        run.config_file.write_text("a new run")
    assert bucket.objects == expected_objects


@pytest.mark.parametrize("status", [401, 403, 429, 502])
def test_bucket_error_ends_command_with_one_line(bucket, run_cli, caplog, tmp_path, status):
    put_run_files(bucket, "config.json", "model.safetensors")
    bucket.inject_fault(status, "download")
    result = run_cli("export", RUN_URI, "--output", tmp_path / "model.safetensors")
    [line] = result.stderr.splitlines()
    assert result.status == 1
    assert RUN_URI in line
    assert [record.name for record in caplog.records if record.name != "mgc_jax"] == []


@pytest.mark.slow
def test_prepare_completes_dataset_after_failed_upload(corpus, bucket):
    bucket.inject_fault(503, "upload", "array_record")
    with pytest.raises(BucketError, match=DATASET_URI):
        mgc_jax.prepare(TINY_CONFIG, corpus, output=DATASET_URI)
    assert not [name for name in bucket.objects if "array_record" in name or "dataset.json" in name]

    bucket.faults.clear()
    mgc_jax.prepare(TINY_CONFIG, corpus, output=DATASET_URI)

    directory = mgc_jax.prepare(TINY_CONFIG, corpus).path
    for name in list_files(directory):
        assert bucket.objects[f"data/{name}"] == (directory / name).read_bytes()


@pytest.mark.slow
def test_train_rejects_locked_bucket_directory(corpus, bucket):
    with locks.lock_directory(resolve_path(RUN_URI), RuntimeError()) as check_held:
        with pytest.raises(UserError, match=f"{RUN_URI}.*--workdir"):
            mgc_jax.train(TINY_CONFIG, corpus, RUN_URI)
        check_held()
    assert bucket.objects == {}


@pytest.mark.slow
def test_train_rejects_non_run_bucket_directory(corpus, bucket):
    bucket.put_object("photos/cat.jpg", b"cat")
    with pytest.raises(UserError, match=r"gs://bucket/photos.*--workdir"):
        mgc_jax.train(TINY_CONFIG, corpus, "gs://bucket/photos")
    assert bucket.objects == {"photos/cat.jpg": b"cat"}


@pytest.mark.slow
def test_prepare_rejects_non_dataset_bucket_directory(corpus, bucket):
    bucket.put_object("photos/cat.jpg", b"cat")
    with pytest.raises(UserError, match=r"gs://bucket/photos.*--output"):
        mgc_jax.prepare(TINY_CONFIG, corpus, output="gs://bucket/photos")
    assert bucket.objects == {"photos/cat.jpg": b"cat"}


@pytest.mark.slow
def test_bucket_run_resumes_after_failed_upload(trained_run, corpus, bucket, run_cli):
    mgc_jax.prepare(TINY_CONFIG, corpus, output=DATASET_URI)
    bucket.inject_fault(403, "upload", "checkpoints/3/history")
    result = run_cli("--config", TINY_CONFIG, "--data", DATASET_URI, "--workdir", RUN_URI)
    assert result.status == 1, result.stderr
    assert RUN_URI in result.stderr.splitlines()[-1]

    bucket.faults.clear()
    put_run_files(bucket, ".lock")  # As a killed process leaves it.
    run_cli("cache", "clear", "buckets")
    bucket.operations.clear()
    run = mgc_jax.train(TINY_CONFIG, DATASET_URI, RUN_URI)

    assert_same_run(run, trained_run)
    assert ("put", "runs/a/checkpoints/1/progress.json") not in bucket.operations
    assert {name: content for name, content in bucket.objects.items() if RUN_PREFIX in name} == {
        RUN_PREFIX + name: (run.path / name).read_bytes() for name in list_files(run.path)
    }


@pytest.mark.slow
def test_bucket_run_can_be_evaluated_exported_and_loaded(trained_run, bucket, tmp_path):
    for name in list_files(trained_run.path):
        bucket.put_object(RUN_PREFIX + name, (trained_run.path / name).read_bytes())
    assert mgc_jax.evaluate(RUN_URI)["test"] == trained_run.metrics["test"]
    exported_path = mgc_jax.export(RUN_URI, tmp_path / "exported")
    for model in RUN_URI, f"{RUN_URI}/model.safetensors", exported_path:
        assert mgc_jax.load(model).genres == trained_run.metrics["genres"]


@pytest.mark.slow
def test_segments_stream_from_bucket_dataset(corpus, bucket, run_cli):
    result = run_cli("prepare", "--config", TINY_CONFIG, "--data", corpus, "--output", DATASET_URI)
    assert result.stdout == f"{DATASET_URI}\n", result.stderr
    dataset = mgc_jax.prepare(TINY_CONFIG, DATASET_URI)
    reader = ShardReader(dataset)
    windows = pack_windows(reader.record_offsets[0], dataset.frame_counts, starts=5).reshape(
        6, 8, 3
    )

    [segments] = prefetch_segments(reader, windows, segment_frames=32, block_steps=6)

    local_tracks = ShardReader(mgc_jax.prepare(TINY_CONFIG, corpus)).iter_tracks(range(48))
    assert reader.is_remote
    np.testing.assert_array_equal(np.vstack(segments), [frames[5:37] for frames in local_tracks])


@pytest.mark.slow
def test_beam_prepares_from_bucket_into_bucket(trained_run, corpus, bucket):
    rows = read_csv(trained_run.split_table_file)
    for row in rows[1:]:
        bucket.put_object(f"music/{row['path']}", (corpus / row["path"]).read_bytes())
    lines = ["path,genre", *(f"{row['path']},{row['genre']}" for row in rows)]
    bucket.put_object("music/list.csv", "\n".join(lines).encode())

    dataset = mgc_jax.prepare(
        TINY_CONFIG, "gs://bucket/music/list.csv", output=DATASET_URI, runner="FnApiRunner"
    )

    local_dataset = mgc_jax.prepare(TINY_CONFIG, corpus)
    assert [file.path for file in dataset.manifest.skipped] == [rows[0]["path"]]
    assert dataset.tracks == local_dataset.tracks[1:]
    [frames] = ShardReader(dataset).iter_tracks([46])
    [expected_frames] = ShardReader(local_dataset).iter_tracks([47])
    np.testing.assert_array_equal(frames, expected_frames)
    assert [name for name in bucket.objects if "/." in name] == ["data/.inputs"]
