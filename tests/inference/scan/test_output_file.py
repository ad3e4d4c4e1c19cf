import re

import pytest

from mgc_jax import UserError
from mgc_jax.inference.prediction import Prediction, Span
from mgc_jax.inference.scan.output_file import FileId, open_resumable_output
from tests.support.files import read_all_files
from tests.support.scans import SPECIAL_FILE_NAMES, create_scan_format

FILE_IDS = {name: FileId(str(index), "version") for index, name in enumerate(SPECIAL_FILE_NAMES)}


def format_outputs(scan_format):
    """Return the content of an output with no entry, with one, and so on."""
    spans = [Span(0.0, 1.0), Span(1.0, 2.0)] if scan_format.options.timeline else None
    entries = [
        scan_format.format_prediction(Prediction(name, "silent", timeline=spans), str(file_id))
        for name, file_id in FILE_IDS.items()
    ]
    header = scan_format.format_header()
    return [(header + "".join(entries[:count])).encode() for count in range(len(entries) + 1)]


def resume_output(path, scan_format):
    with open_resumable_output(path, scan_format, FILE_IDS) as (_, statuses):
        return statuses


def assert_resume_is_rejected(path, scan_format):
    files_before = read_all_files(path.parent)
    with pytest.raises(UserError, match=re.escape(str(path))):
        resume_output(path, scan_format)
    assert read_all_files(path.parent) == files_before


@pytest.mark.parametrize(
    ("format_name", "timeline"),
    [("csv", False), ("csv", True), ("jsonl", False)],  # Only in CSV does a timeline add lines.
)
def test_resume_keeps_complete_entries_after_truncation_at_any_byte(
    tmp_path, format_name, timeline
):
    scan_format, path = create_scan_format(format_name, timeline=timeline), tmp_path / "scan"
    outputs = format_outputs(scan_format)
    for byte_count in range(len(outputs[-1]) + 1):
        path.write_bytes(outputs[-1][:byte_count])
        resumed_names = list(resume_output(path, scan_format))
        assert resumed_names == SPECIAL_FILE_NAMES[: len(resumed_names)]
        assert path.read_bytes() == outputs[len(resumed_names)]
        assert len(resumed_names) >= sum(len(output) <= byte_count for output in outputs[1:])


@pytest.mark.parametrize("format_name", ["csv", "jsonl", "table"])
@pytest.mark.parametrize(
    "content", [b"path,genre\na,b\n", b"notes", b'{"path": "a"}', b"[1]\n", b"\xff\xfe\0", b"\n"]
)
def test_resume_rejects_unrelated_file(tmp_path, format_name, content):
    (path := tmp_path / "scan").write_bytes(content)
    assert_resume_is_rejected(path, create_scan_format(format_name))


@pytest.mark.parametrize("insertion", [b'"', b"notes\r\n"], ids=["unclosed_quote", "extra_row"])
@pytest.mark.parametrize("entry_count", [1, 3])
def test_resume_rejects_edited_csv(tmp_path, insertion, entry_count):
    scan_format, path = create_scan_format("csv"), tmp_path / "scan.csv"
    content = format_outputs(scan_format)[entry_count]
    path.write_bytes(content.replace(b"\r\n'=1", b"\r\n" + insertion + b"'=1"))
    assert_resume_is_rejected(path, scan_format)


@pytest.mark.parametrize("entry_count", [0, 1], ids=["new_output", "resumed_output"])
def test_output_is_locked_against_second_scan(tmp_path, entry_count):
    scan_format, path = create_scan_format("jsonl"), tmp_path / "scan.jsonl"
    path.write_bytes(format_outputs(scan_format)[entry_count])
    with open_resumable_output(path, scan_format, FILE_IDS):
        assert_resume_is_rejected(path, scan_format)
