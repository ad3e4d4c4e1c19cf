"""Stable hashes, for cache keys and fingerprints."""

import hashlib
import json

_encode_sorted = json.JSONEncoder(sort_keys=True).encode


def hash_json(value: object) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of `value` as JSON. Stored formats rely on it."""
    return hashlib.sha256(_encode_sorted(value).encode()).hexdigest()[:16]
