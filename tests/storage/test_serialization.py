import json
from pathlib import Path

import msgspec
import pytest

from mgc_jax.errors import UserError
from mgc_jax.storage.serialization import StoredFormat, decode_json, encode_json

PATH = Path("record.json")
FORMAT = StoredFormat(2, lambda record: {"added": 0} | record)


class Record(msgspec.Struct):
    file_name: str = msgspec.field(name="file")


def test_encode_writes_version_and_pinned_keys():
    assert FORMAT.encode(Record("a")) == {"format": 2, "file": "a"}


def test_decode_migrates_older_version():
    assert FORMAT.decode('{"format": 1, "file": "a"}', PATH) == {"file": "a", "added": 0}


def test_decode_rejects_newer_version():
    with pytest.raises(UserError, match=r"record\.json.* 3\b"):
        FORMAT.decode('{"format": 3}', PATH)


@pytest.mark.parametrize("value", [[], {}, {"format": "1"}])
def test_decode_rejects_record_without_version(value):
    with pytest.raises(ValueError, match="format"):
        FORMAT.decode(json.dumps(value), PATH)


def test_json_round_trips_undecodable_file_name():
    assert decode_json(encode_json(Record("\udce9.mp3")), Record) == Record("\udce9.mp3")


def test_decode_json_rejects_wrong_type():
    with pytest.raises(ValueError, match="file"):
        decode_json('{"file": 1}', Record)
