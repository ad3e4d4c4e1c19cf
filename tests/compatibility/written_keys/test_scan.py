"""The columns and keys of a scan."""

import hashlib
import json

import pytest

from tests.compatibility.archives import read_json_lines
from tests.compatibility.written_keys.keys import (
    parse_keys,
    read_header,
)

pytestmark = pytest.mark.slow

SCAN_HEADER_PREFIX = "path,status,seconds,genre,confidence,reason,p_ambient,p_dub,p_techno,doubtful"
SCAN_KEYS = parse_keys("path status seconds genre confidence probabilities doubtful model stamp")


def hash_json(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


@pytest.fixture(scope="module")
def audio_path(small_corpus):
    return small_corpus / "dub" / "dub-0-00-0.flac"


@pytest.fixture
def write_scan(run_directory, audio_path, run_cli, tmp_path):
    """Return a function that scans `audio_path` with the run, and returns the output path."""

    def run_scan(output_name, *arguments):
        output = tmp_path / output_name
        model_arguments = "--model", run_directory
        result = run_cli("predict", audio_path, *arguments, *model_arguments, "--output", output)
        assert result.status == 0, result.stderr
        return output

    return run_scan


def test_scan_csv_header(write_scan):
    assert read_header(write_scan("scan.csv")) == f"{SCAN_HEADER_PREFIX},model,stamp"


def test_scan_csv_header_with_options(write_scan, tmp_path):
    output = write_scan("scan.csv", "--timeline", "--embeddings", "--pictures", tmp_path / "plots")
    embedding_columns = ",".join(f"e_{index}" for index in range(16))
    expected = f"{SCAN_HEADER_PREFIX},start,end,picture,{embedding_columns},model,stamp"
    assert read_header(output) == expected


def test_scan_jsonl_keys(write_scan):
    (record,) = read_json_lines(write_scan("scan.jsonl"))
    assert record.keys() == SCAN_KEYS


def test_scan_jsonl_keys_with_options(write_scan, tmp_path):
    options = "--timeline", "--embeddings", "--pictures", tmp_path / "plots"
    (record,) = read_json_lines(write_scan("scan.jsonl", *options))
    assert record.keys() == SCAN_KEYS | {"timeline", "embedding", "picture"}
    assert record["timeline"][0].keys() == parse_keys(
        "start end genre confidence probabilities doubtful status"
    )


def test_scan_jsonl_keys_for_undecodable_file(write_scan, tmp_path):
    (corrupt_path := tmp_path / "corrupt.flac").write_text("not audio")
    records = read_json_lines(write_scan("scan.jsonl", corrupt_path))
    (record,) = (record for record in records if record["status"] == "error")
    assert record.keys() == SCAN_KEYS | {"reason"}


def test_scan_model_field_lists_options(write_scan):
    options = "--embeddings", "--window", "2", "--timeline", "--threshold", "0.5"
    (record,) = read_json_lines(write_scan("scan.jsonl", *options))
    assert record["model"].partition(" ")[2] == "threshold=0.5 timeline window=2.0 embeddings"


def test_scan_stamp_hashes_path_size_and_modification_time(write_scan, audio_path):
    (record,) = read_json_lines(write_scan("scan.jsonl"))
    status = audio_path.stat()
    path_hash = hash_json(str(audio_path))[:12]
    signature_hash = hash_json([status.st_size, status.st_mtime_ns])[:8]
    assert record["stamp"] == f"{path_hash}:{signature_hash}"


def test_scan_model_field_is_shipped_model_fingerprint(audio_path, run_cli):
    result = run_cli("predict", audio_path, "--format", "jsonl")
    assert result.status == 0, result.stderr
    assert json.loads(result.stdout)["model"] == "8b33800f1d212cb0"
