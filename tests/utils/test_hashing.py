import hashlib

from mgc_jax.utils.hashing import hash_json


def test_hash_json_is_sha256_prefix_of_sorted_ascii_json():
    expected = hashlib.sha256(rb'{"a": [1, null], "b": "\u00e9"}').hexdigest()[:16]
    assert hash_json({"b": "é", "a": (1, None)}) == expected
