"""Versioned JSON records.

A schema is a `msgspec.Struct`, whose `field(name=...)` pins any key that differs from its
attribute. The text goes through `json`, as msgspec's codec rejects undecodable file names.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mgc_jax.errors import UserError

type JsonObject = dict[str, Any]


@dataclass(frozen=True)
class StoredFormat:
    """A format's current version, and the function that upgrades a record of any older one."""

    version: int
    migrate: Callable[[JsonObject], JsonObject] = lambda record: record

    def encode(self, record: Any) -> JsonObject:
        """Return the schema instance or dictionary `record` as JSON values, with `format`."""
        return {"format": self.version} | msgspec.to_builtins(record)

    def decode(self, text: str | bytes, path: Path) -> JsonObject:
        """Return the record in `text`, migrated to the current version and without `format`.

        Raises:
            ValueError: if `text` is not a record with a version.
            UserError: naming `path`, if the version is newer than this release supports.
        """
        record = json.loads(text)
        version = record.pop("format", None) if isinstance(record, dict) else None
        if not isinstance(version, int):
            raise ValueError(f"expected an integer under the key format, got {version!r}")
        if not 1 <= version <= self.version:
            raise UserError(
                f"{path} has format {version}, and this mgc_jax reads up to {self.version}. "
                "Upgrade mgc_jax."
            )
        return self.migrate(record)


def encode_json(record: Any) -> str:
    """Return an unversioned schema instance as one line of JSON."""
    return json.dumps(msgspec.to_builtins(record))


def decode_json[T](text: str | bytes, schema: type[T]) -> T:
    """Parse `text` as `schema`, or raise `ValueError`."""
    return msgspec.convert(json.loads(text), schema)
