"""The tags and declared durations of many files, without decoding them."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from mgc_jax.audio.container import AudioMetadata, open_container
from mgc_jax.audio.errors import DecodeError, DecodeFailure
from mgc_jax.audio.worker_pool import map_files
from mgc_jax.storage.atomic import write_text
from mgc_jax.storage.cache import get_cache_directory
from mgc_jax.storage.paths import get_file_signature
from mgc_jax.storage.serialization import encode_json
from mgc_jax.utils.hashing import hash_json
from mgc_jax.utils.logging import create_progress_bar

_CACHE_VERSION = 4


def read_metadata(paths: Sequence[Path]) -> list[AudioMetadata | DecodeFailure]:
    """Return the metadata of each of `paths`.

    The results are cached until a file changes, as a library on a slow drive takes minutes.
    """
    signatures = list(map(get_file_signature, paths))
    key = hash_json([_CACHE_VERSION, list(map(str, paths)), signatures])
    cache_path = get_cache_directory() / "tags" / f"{key}.json"
    with suppress(FileNotFoundError, TypeError, ValueError):
        return [
            msgspec.convert(row, DecodeFailure) if "code" in row else AudioMetadata(**row)
            for row in json.loads(cache_path.read_bytes())
        ]
    with create_progress_bar() as bar:
        pending_results = map_files(_read_file_metadata, paths)
        results = list(bar.track(pending_results, len(paths), description="Reading tags"))
    # A missing or forbidden file has no signature, so the key changes when it becomes readable.
    has_transient_failure = any(
        signature and isinstance(result, DecodeFailure) and result.is_transient
        for result, signature in zip(results, signatures, strict=True)
    )
    if not has_transient_failure:
        write_text(cache_path, encode_json(results))
    return results


def sample_evenly[T](items: Sequence[T], max_count: int) -> Sequence[T]:
    """Return at most `max_count` evenly spaced `items`, for reading only a sample's metadata."""
    return items[:: max(1, math.ceil(len(items) / max_count))]


def _read_file_metadata(path: Path) -> AudioMetadata | DecodeFailure:
    try:
        with open_container(path) as container:
            return container.read_metadata()
    except DecodeError as error:
        return error.failure
